"""What a text states that its sources do not."""

import re
from collections.abc import Iterator
from itertools import combinations_with_replacement

from onbelay.tools.tables.values.dates import DATE_IN_DIGITS, DATE_IN_TEXT, spellings
from onbelay.tools.tables.values.units import unit_beside
from onbelay.tools.text.words import normalise

_NUMBER = re.compile(r"(?<![\d.])\d{1,18}(?:,\d{3}(?!\d))*(?:\.\d{1,18})?(?!\d)")
_ID = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|\b[A-Z]{1,6}-?\d{2,}\b", re.ASCII)
_TIME = re.compile(r"\b(\d\d?):(\d\d)\b")
_COUNTABLE = 10
_MOST_OPERANDS = 16


def figures(text: str, sources: str, operands: str, countable: int = _COUNTABLE) -> list[str]:
    """Numbers and ids that are not in the sources, even rounded.

    One step of arithmetic on `operands`, or two on the text's own figures, is checked here.
    Whole numbers up to `countable` are not checked at all.
    """
    folded, known = normalise(sources), set(_values(sources))
    text = _without_respelled_times(text, sources)
    units = _units(f"{operands}\n{text}")
    given = set(_values(DATE_IN_DIGITS.sub("", operands)))
    shown = {value for value in _values(text) if value in known or value in range(countable + 1)}
    known |= _derived(given, units) | _derived(shown, units)
    known |= _derived(shown | known.intersection(_values(text)), units)  # a sum of products
    found = [name for name in _ID.findall(text) if normalise(name) not in folded]
    for written in _NUMBER.findall(_ID.sub("", _without_known_dates(text, sources))):
        value, places = float(written.replace(",", "")), len(written.partition(".")[2])
        reach = 0.5001 * 10**-places
        small = not places and value <= countable
        scales = (1, 100) if re.search(rf"{re.escape(written)} ?(?:%|per ?cent)", text) else (1,)
        near = (abs(value - other * scale) <= reach for other in known for scale in scales)
        if not small and written not in folded.split() and not any(near):
            found.append(written)
    return list(dict.fromkeys(found))


def new_figures(text: str, sources: str) -> list[str]:
    """Numbers and ids that do not stand in the sources as they are."""
    known, folded = set(_values(sources)), normalise(sources)
    text = _without_known_dates(_without_respelled_times(text, sources), sources)
    numbers = (n for n in _NUMBER.findall(_ID.sub("", text)) if known.isdisjoint(_values(n)))
    return [*(name for name in _ID.findall(text) if normalise(name) not in folded), *numbers]


def occurs(value: str, sources: str) -> bool:
    """Whether an id stands in the sources, if only by its digits."""
    digits = re.findall(r"\d+", value)
    if digits:
        return set(digits) <= set(re.findall(r"\d+", sources))
    return normalise(value) in normalise(sources)


def _without_respelled_times(text: str, sources: str) -> str:
    """8:15 is no new figure where the sources have 8.15."""
    return _TIME.sub(lambda time: "" if f"{time[1]}.{time[2]}" in sources else time[0], text)


def _without_known_dates(text: str, sources: str) -> str:
    """2026-11-14 has no new figure where the sources have 14 November 2026."""
    if not DATE_IN_TEXT.search(text):
        return text
    written = {found[0] for found in DATE_IN_TEXT.finditer(sources)}
    days = {day for one in written for day in spellings(one).values()}
    return DATE_IN_TEXT.sub(
        lambda found: found[0] if days.isdisjoint(spellings(found[0]).values()) else "", text
    )


def _values(text: str) -> Iterator[float]:
    """Every way to read a text's numbers: 1,250 may be two cells, or have a decimal comma."""
    for written in _NUMBER.findall(text):
        yield float(written.replace(",", ""))
        yield from map(float, written.split(","))
    for whole, fraction in re.findall(r"(?<![\d,.])(\d[\d.]{0,20}),(\d{1,2})(?![\d,.]\d|\d)", text):
        yield float(f"{whole.replace('.', '')}.{fraction}")
    for found in DATE_IN_DIGITS.finditer(text):
        if "." in found[0]:  # above, 23.02.2026 was read as 23.02
            yield from map(float, found[0].split("."))


def _units(text: str) -> dict[float, set[str]]:
    found: dict[float, set[str]] = {}
    for number in _NUMBER.finditer(text):
        if unit := unit_beside(text, *number.span()):
            found.setdefault(float(number[0].replace(",", "")), set()).add(unit)
    return found


def _derived(values: set[float], units: dict[float, set[str]]) -> set[float]:
    """By one step of arithmetic. Amounts in different currencies have no sum."""

    def alike(*some: float) -> bool:
        named = [units[value] for value in some if value in units]
        return not named or bool(set.intersection(*named))

    if len(values) > _MOST_OPERANDS:  # nearly any number would pass
        return set()
    found = {value + 1 for value in values} | ({sum(values)} if alike(*values) else set())
    for a, b in combinations_with_replacement(sorted(values), 2):
        found |= {a + b, b - a, (a + b) / 2} if alike(a, b) else set()
        found |= {a * b, a * b / 100}
        found |= {a / b, b / a, (b - a) / a, (b - a) / b} if a else set()
    return found
