"""Whether a text states a number or a phrase, and not just a part of another."""

import csv
import re

from onbelay.runtime.evals.tasks import Fact
from onbelay.tools.text.words import normalise

_LETTER = "[a-z0-9\xdf-\u052f]"  # of the scripts that put spaces between words
_MINUS = r"(?<![a-z0-9-])-[$€£¥]?"
_NUMBER = re.compile(
    r"\d\d?:\d\d(?::\d\d)?(?!\d)|\d+(?:/\d+){2}"  # a time or a date, which is passed over
    rf"|(?P<minus>{_MINUS})?(?<![\d.a-z])(?<![a-z0-9]-)"
    r"(?P<digits>\.?\d++(?:[.,]\d++)*+(?:e[-+]?\d++)?+)(?!-\d)"
)
_SMALL = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
# Its first branch passes over the end of a larger number, such as twenty-one.
_SPELLED = re.compile(
    r"(?:(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand)(?: and)?[- ]\w+"
    rf"|(?P<minus>minus )?(?<!{_LETTER})(?P<word>{'|'.join(_SMALL)})"
    rf"(?!{_LETTER}| (?:hundred|thousand|[mb]illion))"
)


def holds(text: str, fact: Fact) -> bool:
    if isinstance(fact, tuple):
        return any(holds(text, option) for option in fact)
    if isinstance(fact, str):
        pattern = _bounded(_plain(fact))
        return any(re.search(pattern, form) for form in (_plain(text), _with_cells_apart(text)))
    reach = min(0.0051, abs(fact) / 20 + 1e-9)
    spelled = (found for found in _SPELLED.finditer(normalise(text)) if found["word"])
    small = [_SMALL.index(found["word"]) * (-1 if found["minus"] else 1) for found in spelled]
    return any(abs(number - fact) < reach for number in [*numbers_in(text), *small])


def numbers_in(text: str) -> list[float]:
    """Those in digits, with their signs."""
    return [
        -value if found["minus"] else value
        for found in _NUMBER.finditer(_with_cells_apart(text))
        for value in _read_digits(found["digits"] or "")
    ]


def _read_digits(digits: str) -> list[float]:
    """A version, such as 1.95.3, is no number, and 1,2,3 is three."""
    if re.fullmatch(r"(?:[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+|\d+|(?=\.))(?:\.\d+)?(?:e.+)?", digits):
        return [float(digits.replace(",", ""))]
    if re.fullmatch(r"(?:\d{1,3}(?:\.\d{3})+|\d+),\d\d?|0,\d+", digits):
        return [float(digits.replace(".", "").replace(",", "."))]
    return [n for part in digits.split(",") for n in _read_digits(part)] if "," in digits else []


def _bounded(phrase: str) -> str:
    before = f"(?<!{_LETTER})" if re.match(_LETTER, phrase) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, phrase[-1:]) else ""
    before += r"(?<!\d[.,])(?<!(?<![a-z0-9-])-)(?<!-[$€£¥])" if phrase[:1].isdigit() else ""
    after += r"(?![.,]0*[1-9]|,\d{3})" if phrase[-1:].isdigit() else ""
    return before + re.escape(phrase) + after


def _plain(text: str) -> str:
    """With one minus sign, and no thousands mark but the comma and the point."""
    text = re.sub(r"(?<=\d)['’\xa0\u2009\u202f](?=\d{3}(?!\d))", "", text)
    return normalise(text.replace("，", ", ").replace("−", "-"))


def _with_cells_apart(text: str) -> str:
    """In a row of CSV, such as Ann,1,950, a comma is no part of a number."""
    lines, width = _plain(text).splitlines(), 0
    for index, line in enumerate(lines):
        if "," in line and len(line) < csv.field_size_limit() and not line.endswith((".", "。")):
            cells = next(csv.reader([line]))
            if re.search(r'[^\d\s],[^\s"]|\d,[^\d\s]|^"[^"]*",\S', line):
                width = len(cells)
            lines[index] = "\t".join(cells) if len(cells) == width else line
        else:
            width = 0
    return "\n".join(lines)
