"""Dates, times and amounts as people write them."""

import re
from calendar import isleap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

from onbelay.models.errors import AmbiguousDate

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_IN_DIGITS = re.compile(r"(?<![\d./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)(?!\d)")
_WITHOUT_YEAR = re.compile(r"\D*(\d\d?([./])\d\d?)\.?(?![\d./:])")
_SHORT_YEAR = re.compile(r"['’](\d\d)(?!\d)")
_YEAR = re.compile(r"(?<!\d)(?:1[5-9]|2[01])\d\d(?!\d)")
_NO_YEAR = re.compile(r"[$€£¥#] ?\d+|[A-Za-z]-?\d+|\d{4}[.,]\d\d(?![\d.])|\d+ ?[$€£¥%]")
_MOST_WORDS, _MOST_DATES, _MOST_YEARS = 5, 40, 4

_NUMBER = re.compile(r"\d{1,20}(?:[.,'’]\d{1,20}|[ \xa0\u202f]\d{3}(?!\d)){0,8}")
_FRACTION = re.compile(r"([.,])(\d{1,2}|\d{4,})$")  # three digits are a group of thousands
_UNIT = re.compile(r" ?(?:[^\W\d]|[$€£¥%])")
_POWERS = tuple(10**power for power in range(1, 10))
_TIME_FACTORS = (7, 12, 24, 60, 1440, 3600)


def parse_date(
    written: str, text: str, readings: Sequence[str], likely_year: int | None = None
) -> list[datetime]:
    """What it can mean: nothing without a day and a month, and several if its year is in doubt.

    `text` is what it stands in, whose other dates may prove the order of day and month. Raises
    AmbiguousDate if nothing does.
    """
    written = _SHORT_YEAR.sub(r" 20\1", written)
    years = [None] if _YEAR.search(written) else _list_years(written, text, likely_year)
    moments = (_parse_in_year(written, year, text, readings) for year in years)
    return list(dict.fromkeys(filter(None, moments)))


def _list_years(written: str, text: str, likely: int | None) -> list[int]:
    """The one that follows it in the text, or else the text's others, or else this one."""
    if found := re.search(rf"{re.escape(written)}\.?,? ({_YEAR.pattern})(?![.,]\d)", text):
        return [int(found[1])]
    years = list(dict.fromkeys(map(int, _YEAR.findall(_NO_YEAR.sub(" ", text)))))
    return [likely] if likely and likely in years else years[:_MOST_YEARS] or [date.today().year]


def _parse_in_year(
    written: str, year: int | None, text: str, readings: Sequence[str]
) -> datetime | None:
    if year and not _IN_DIGITS.search(written) and (pair := _WITHOUT_YEAR.match(written)):
        written = f"{pair[1]}{pair[2]}{year}{written[pair.end() :]}"
    if not (found := _IN_DIGITS.search(written)) or _ISO.match(written):
        # The library stumbles over some words before the day, as in "Montag, den 2. Mai".
        parsed = _parse(written, None, year) or _parse(re.sub(r"^\D+", "", written), None, year)
        is_moved = year and parsed and f"{parsed:%m%d}" == "0229" and not isleap(year)
        return None if is_moved and f"{parsed:%y}" not in written else parsed
    first, second = _parse(written, "DMY"), _parse(written, "MDY")
    if max(int(found[1]), int(found[3])) > 12 or first == second:
        return first if int(found[3]) <= 12 else second
    pairs = [(int(one[1]), int(one[3])) for one in _IN_DIGITS.finditer(text) if one[2] == found[2]]
    proven = {DAY_FIRST if a > 12 else MONTH_FIRST for a, b in pairs if max(a, b) > 12}
    proven |= {DAY_FIRST} if found[2] == "." else set()  # no country has points and the month first
    stated = [one for one in readings if one in (DAY_FIRST, MONTH_FIRST)]
    if not (order := [*proven] if len(proven) == 1 else stated):
        raise AmbiguousDate(found[0])
    return first if order[0] == DAY_FIRST else second


def parse_time(written: str) -> str | None:
    found = _parse(written, None, parts=[])
    return found.timetz().isoformat() if found else None


def _parse(
    written: str,
    order: str | None,
    year: int | None = None,
    parts: Sequence[str] = ("day", "month"),
) -> datetime | None:
    import dateparser

    settings: dict[str, object] = {"REQUIRE_PARTS": list(parts), "PARSERS": ["absolute-time"]}
    settings |= {"DATE_ORDER": order} if order else {}
    settings |= {"RELATIVE_BASE": datetime(year, 1, 1)} if year else {}
    settings |= {"DATE_ORDER": "YMD"} if _YEAR.match(written) else {}
    try:
        found: datetime | None = dateparser.parse(written[:80], settings=settings)
    except (ValueError, OverflowError):
        return None
    return found


def find_date(day: date, text: str, readings: Sequence[str]) -> str | None:
    """Where a model has converted a date itself: the words of the text that mean it."""
    if day.isoformat() in text:
        return day.isoformat()
    for words in _list_spellings(day, text):
        if any(meant.date() == day for meant in parse_date(words, text, readings, day.year)):
            return words
    return None


def _list_spellings(day: date, text: str) -> Iterator[str]:
    """The words that have its day and month. The text may give them another order or year."""
    for found in _IN_DIGITS.finditer(text):
        has_its_numbers = {int(found[1]), int(found[3])} == {day.day, day.month}
        if has_its_numbers and found[0].endswith(f"{day:%y}"):
            yield found[0]
    words = text.split()
    places = [i for i, word in enumerate(words) if re.search(rf"(?<!\d)0?{day.day}(?!\d)", word)]
    for place in places[:_MOST_DATES]:
        for length in range(_MOST_WORDS, 0, -1):
            for start in (place, max(place - 1, 0)):
                run = " ".join(words[start : start + length]).strip(".,;:()")
                if (parsed := _parse(run, None, day.year)) and parsed.date() == day:
                    yield run


@dataclass(frozen=True)
class Amount:
    """A number in the text, and how the model's value relates to it."""

    written: str
    number: Decimal
    is_equal: bool
    is_cut_short: bool = False
    """Whether its first separator was taken for the point: 1.234 for 1.234,50."""


def find_amount(value: float, text: str) -> Amount | None:
    """The number of the text that equals the value, or else the first that it can come from."""
    wanted, related = abs(Decimal(str(value))), None
    for found in _NUMBER.finditer(text):
        plain = re.sub(r"['’\s]", "", written := found[0])
        if (number := _parse_number(plain)) is None:
            continue
        if wanted == number or (re.fullmatch(r"\d+\.\d+", plain) and wanted == Decimal(plain)):
            return Amount(written, number, True)
        before = text[max(found.start() - 2, 0) : found.start()]
        has_unit = _UNIT.match(text, found.end()) or re.search("[$€£¥]", before)
        # Any round figure that a model makes up is some bare digit of the text, scaled.
        powers = _POWERS if has_unit or not re.fullmatch(r"\d0*", plain) else ()
        factors = [*powers, *(_TIME_FACTORS if has_unit else ())]
        is_scaled = any(wanted == number * by or number == wanted * by for by in factors)
        groups = re.split("[.,]", plain)
        is_cut_short = len(groups) > 2 and wanted == Decimal(".".join(groups[:2]))
        if not related and (is_scaled or is_cut_short):
            related = Amount(written, number, False, is_cut_short)
    return related


def _parse_number(plain: str) -> Decimal | None:
    """With either a point or a comma before its fraction. None for such as 1.2.3."""
    whole, point, fraction, *_ = [*_FRACTION.split(plain), "", ""]
    if point and point in whole:
        return None
    return Decimal(f"{re.sub('[.,]', '', whole)}.{fraction or 0}")
