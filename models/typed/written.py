"""Dates, times and amounts as people write them. Libraries convert them."""

import re
from calendar import isleap
from collections import Counter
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
_NUMBER = re.compile(r"\d{1,20}(?:[.,'’]\d{1,20}|[ \xa0\u202f]\d{3}(?!\d)){0,8}")
_MOST_WORDS, _MOST_DATES = 5, 40
_BESIDE = 12  # characters
_FACTORS = (7, 12, 24, 60, 1440, 3600, *(10**power for power in (1, 2, 3, 6, 9)))
_MEASURE = re.compile(r"(?<![\w.,])\d{1,9}(?:[.,]\d{1,2})?(?= ?[^\W\d])")
_MOST_PLACES = 9  # by which a change of unit moves the point


def moment(
    written: str, text: str, readings: Sequence[str], likely_year: int | None = None
) -> datetime | None:
    """`text` is what it stands in, whose other dates may prove the order of day and month.

    Raises AmbiguousDate if nothing does. Without a day and a month, it is None.
    """
    written = _SHORT_YEAR.sub(r" 20\1", written)
    year = None if _YEAR.search(written) else _year_of(written, text, likely_year)
    if year and not _IN_DIGITS.search(written) and (pair := _WITHOUT_YEAR.match(written)):
        written = f"{pair[1]}{pair[2]}{year}{written[pair.end() :]}"
    if not (found := _IN_DIGITS.search(written)) or _ISO.match(written):
        # The library stumbles over some words before the day, as in "Montag, den 2. Mai".
        parsed = _parsed(written, None, year) or _parsed(re.sub(r"^\D+", "", written), None, year)
        is_moved = year and parsed and f"{parsed:%m%d}" == "0229" and not isleap(int(year))
        return None if is_moved and f"{parsed:%y}" not in written else parsed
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


def _year_of(written: str, text: str, likely: int | None) -> str:
    """The one that follows it in the text, or else another of the text's, or else this one."""
    if found := re.search(rf"{re.escape(written)}\.?,? ({_YEAR.pattern})(?![.,]\d)", text):
        return found[1]
    years = Counter(_YEAR.findall(_NO_YEAR.sub(" ", text)))
    if str(likely) in years:
        return str(likely)
    return max(years, key=years.__getitem__, default=str(date.today().year))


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


@dataclass(frozen=True)
class Amount:
    """A number in the text, and how the model's value relates to it."""

    written: str
    number: Decimal
    phrase: str = ""
    """With what stands beside it, such as its unit."""
    is_scaled: bool = False
    """By a power of ten, as dollars are to cents."""
    may_be_misread: bool = False
    """With its separators dropped, or its first one taken for the point: 1.234 for 1.234,50."""


def amount(value: float, text: str) -> Amount | None:
    """The one number of the text that the value can come from."""
    from price_parser.parser import parse_number

    wanted, related = abs(Decimal(str(value))), {}
    for found in _NUMBER.finditer(text):
        plain = re.sub(r"['’\s]", "", written := found[0])
        if (number := parse_number(plain)) is None:
            continue
        if wanted == number or (re.fullmatch(r"\d+\.\d+", plain) and wanted == Decimal(plain)):
            return Amount(written, number)
        places = wanted.adjusted() - number.adjusted()
        is_scaled = abs(places) <= _MOST_PLACES and wanted == number.scaleb(places)
        phrase = _phrase(found)
        # Any round figure that a model makes up is some bare digit of the text, scaled.
        is_scaled &= not re.fullmatch(r"\d0*", plain) or bool(re.search("[$€£¥%]", phrase))
        groups = re.split("[.,]", plain)
        misread = wanted in (Decimal("".join(groups)), Decimal(".".join(groups[:2])))
        if is_scaled or misread:
            related[number] = Amount(written, number, phrase, is_scaled, misread)
    return next(iter(related.values())) if len(related) == 1 else None


def measure(value: float, text: str) -> Amount | None:
    """The first number with a word after it that a change of unit turns into the value."""
    wanted = abs(Decimal(str(value)))
    for found in _MEASURE.finditer(text) if wanted else ():
        number = Decimal(found[0].replace(",", "."))
        if any(wanted == number * factor or number == wanted * factor for factor in _FACTORS):
            return Amount(found[0], number, _phrase(found), is_scaled=True)
    return None


def _phrase(found: re.Match[str]) -> str:
    return " ".join(found.string[max(found.start() - _BESIDE, 0) : found.end() + _BESIDE].split())
