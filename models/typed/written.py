"""Dates, times and amounts as people write them. Libraries convert them."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal

from onbelay.models.errors import AmbiguousDate

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_IN_DIGITS = re.compile(r"(?<![\d./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)(?!\d)")
_YEAR = re.compile(r"(?<!\d)(?:1[5-9]|2[01])\d\d(?!\d)")
_NUMBER = re.compile(r"\d{1,20}(?:[.,'’]\d{1,20}|[ \xa0\u202f]\d{3}(?!\d)){0,8}")
_MOST_WORDS, _MOST_DATES = 5, 40


def moment(written: str, text: str, readings: Sequence[str]) -> datetime | None:
    """`text` is what it stands in, whose other dates may prove the order of day and month.

    Raises AmbiguousDate if nothing does.
    """
    if not (found := _IN_DIGITS.search(written)) or _ISO.match(written):
        year = max(dict.fromkeys(_YEAR.findall(text)), key=text.count, default=None)
        year = None if _YEAR.search(written) else year
        # The library stumbles over some words before the day, as in "Montag, den 2. Mai".
        return _parsed(written, None, year) or _parsed(re.sub(r"^\D+", "", written), None, year)
    first, second = _parsed(written, "DMY"), _parsed(written, "MDY")
    if max(int(found[1]), int(found[3])) > 12 or first == second:
        return first if int(found[3]) <= 12 else second
    pairs = [(int(one[1]), int(one[3])) for one in _IN_DIGITS.finditer(text) if one[2] == found[2]]
    proven = {DAY_FIRST if a > 12 else MONTH_FIRST for a, b in pairs if max(a, b) > 12}
    proven |= {DAY_FIRST} if found[2] == "." else set()  # no country has points and the month first
    stated = [one for one in readings if one in (DAY_FIRST, MONTH_FIRST)]
    if not (order := [*proven] if len(proven) == 1 else stated):
        raise AmbiguousDate(found[0])
    return first if order[0] == DAY_FIRST else second


def clock(written: str) -> str | None:
    found = _parsed(written, None, parts=[])
    return found.timetz().isoformat() if found else None


def _parsed(
    written: str,
    order: str | None,
    year: str | None = None,
    parts: Sequence[str] = ("day", "month"),
) -> datetime | None:
    import dateparser

    settings: dict[str, object] = {"REQUIRE_PARTS": list(parts), "PARSERS": ["absolute-time"]}
    settings |= {"DATE_ORDER": order} if order else {}
    settings |= {"RELATIVE_BASE": datetime(int(year), 1, 1)} if year else {}
    settings |= {"DATE_ORDER": "YMD"} if _YEAR.match(written) else {}
    try:
        found: datetime | None = dateparser.parse(written[:80], settings=settings)
    except (ValueError, OverflowError):
        return None
    return found


def spelling_of(day: date, text: str) -> str | None:
    """Where a model has converted a date itself: the words that it came from."""
    if day.isoformat() in text:
        return day.isoformat()
    for found in _IN_DIGITS.finditer(text):
        if {int(found[1]), int(found[3])} == {day.day, day.month} and found[0].endswith(
            f"{day:%y}"
        ):
            return found[0]
    for words in _near(str(day.day), text):
        parsed = _parsed(words, None, str(day.year))
        if parsed and parsed.date() == day:
            return words
    return None


def _near(number: str, text: str) -> Iterator[str]:
    """The runs of words that have this day of a month at or near their start, longest first."""
    words = text.split()
    places = [i for i, word in enumerate(words) if re.search(rf"(?<!\d)0?{number}(?!\d)", word)]
    for place in places[:_MOST_DATES]:
        for length in range(_MOST_WORDS, 0, -1):
            for start in (place, max(place - 1, 0)):
                yield " ".join(words[start : start + length]).strip(".,;:()")


def amount(value: float, text: str) -> tuple[float, str] | None:
    """The number that the model meant, and its spelling. It may have misread a separator."""
    from price_parser.parser import parse_number

    wanted, misread = abs(Decimal(str(value))), []
    for written in _NUMBER.findall(text):
        plain = re.sub(r"['’\s]", "", written)
        if (number := parse_number(plain)) is None:
            continue
        if wanted == number or (re.fullmatch(r"\d+\.\d+", plain) and wanted == Decimal(plain)):
            return value, written
        groups = re.split("[.,]", plain)
        if groups[1:] and wanted in (Decimal("".join(groups)), Decimal(".".join(groups[:2]))):
            misread.append((float(number) * (-1 if value < 0 else 1), written))
    return misread[0] if len(set(misread)) == 1 else None
