"""The figures and names that a step has written into it, and where else they stand."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from onbelay.tools.skills.placeholders import PLACEHOLDER, QUOTED, map_texts
from onbelay.tools.skills.values import NUMBER
from onbelay.tools.text.words import COMMON_WORDS, has_digits, normalise

DATE = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)")
FIGURE = re.compile(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?(?!\d)")
EVERYDAY = {"0", "1", "2", "100", "0.0", "1.0", "100.0"}
"""Programs have these for reasons of their own."""
_NUMBERING = re.compile(r"^[#\s]*\d+(?:\.\d+)*[.)](?: |$)")


def list_texts(given: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Each text of an input, after the name of its field."""
    found: list[tuple[str, str]] = []

    def note(field: str, text: str) -> str:
        found.append((field, text))
        return text

    map_texts(given, note)
    return found


def find_literals(given: Mapping[str, Any]) -> Iterator[str]:
    """The strings and numbers of a program, and the figures and names that an edit brings in."""
    texts = list_texts(given)
    old = " ".join(text for field, text in texts if field == "old")
    for field, text in texts:
        if field == "new":
            yield from (one for one in list_particulars(text) if not mentions(old, one))
        elif field in QUOTED:
            strings = [found[0] for found in QUOTED[field].finditer(text) if found[0][0] in "'\""]
            words = (
                one.strip("'\"%").replace("''", "'")
                for one in strings
                if one[0] == "'" or field == "code"
            )
            yield from (
                one
                for one in words
                if one[2:] and "\n" not in one and one.lower() not in COMMON_WORDS
            )
            bare = QUOTED[field].sub(" ", PLACEHOLDER.sub(" ", text)).replace(",", " ")
            yield from FIGURE.findall(bare)


def list_particulars(text: str) -> list[str]:
    """Its figures, and the words that look like names or ids."""
    text = PLACEHOLDER.sub(" ", text)
    dates, text = DATE.findall(text), DATE.sub(" ", text)
    words = (
        word for word in re.findall(r"[^\W\d][\w@.-]*\w", text) if word.lower() not in COMMON_WORDS
    )
    names = [word for word in words if word[0].isupper() or has_digits(word) or "@" in word]
    return [*dates, *(one.replace(",", "") for one in FIGURE.findall(text)), *names]


def mentions(text: str, literal: str, shares: bool = False) -> bool:
    """A number counts by its value. With `shares`, 0.2, 0.8 and 1.2 may also come from 20."""
    if not NUMBER.fullmatch(literal):
        return bool(
            re.search(rf"(?<![^\W_]){re.escape(normalise(literal))}(?![^\W_])", normalise(text))
        )
    value, written = abs(float(literal)), FIGURE.findall(_NUMBERING.sub("", DATE.sub(" ", text)))
    parts = [value * 100, abs(value - 1) * 100] if shares and "." in literal and value < 2 else []
    commas = re.findall(r"\d+,\d{1,2}(?!\d)", text)
    found = [one.replace(",", "") for one in written] + [one.replace(",", ".") for one in commas]
    return any(abs(float(one) - wanted) < 1e-9 for one in found for wanted in (value, *parts))


def replace_whole(text: str, old: str, new: str) -> str:
    """Where it is no part of a longer word or number, nor of a placeholder."""
    before = r"(?<![^\W_])(?<!\d\.)" if old[0].isdigit() else r"(?<![^\W_])" * old[0].isalnum()
    after = r"(?![^\W_]|\.\d|,\d{3}\b)" if old[-1].isdigit() else r"(?![^\W_])" * old[-1].isalnum()
    pattern = rf"{PLACEHOLDER.pattern}|(?P<old>{before}{re.escape(old)}{after})"
    return re.sub(pattern, lambda found: new if found["old"] else found[0], text)
