"""Learning from a column's dates how it spells them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, time
from itertools import islice, product

from onbelay.tools.tables.values.dates import MONTH_NAMES, TIME, spellings

Field = Callable[[date], str]
"""Writes one part of a date."""
_MOST_FORMS = 200
_UNPADDED = re.compile(r"(?<!\d)\d(?!\d)|\d(?:st|nd|rd|th)")
_ENDINGS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def _in_each_case(write: Field) -> list[Field]:
    return [lambda day: write(day).capitalize(), write, lambda day: write(day).upper()]


def _month(names: list[str]) -> Field:
    return lambda day: names[day.month - 1]


# Each with the parts of a date that it gives. Where several fit, the first is taken.
_FIELDS: list[tuple[str, Field]] = [
    ("y", lambda day: f"{day.year:04}"),
    ("d", lambda day: f"{day.day:02}"),
    ("m", lambda day: f"{day.month:02}"),
    ("d", lambda day: str(day.day)),
    ("m", lambda day: str(day.month)),
    ("y", lambda day: f"{day.year % 100:02}"),
    ("ymd", lambda day: f"{day.year:04}{day.month:02}{day.day:02}"),
    ("ymd", lambda day: str((day - date(1899, 12, 30)).days)),
    *(("m", one) for names in MONTH_NAMES for one in _in_each_case(_month(names))),
    ("", lambda day: _ENDINGS.get(day.day, "th")),
    *(("", one) for one in _in_each_case(lambda day: _WEEKDAYS[day.weekday()])),
    *(("", one) for one in _in_each_case(lambda day: _WEEKDAYS[day.weekday()][:3])),
]


class DateSpelling:
    def __init__(self, samples: Sequence[tuple[str, date]] = ()) -> None:
        """Each sample is a cell's text, and the day that it was read as."""
        days = {(re.sub(TIME, "", text), _drop_time(day)) for text, day in samples}
        fits = Counter(form for text, day in sorted(days) for form in _find_forms(text, day))
        most = max(fits.values(), default=0)
        self._forms = [form for form, count in fits.items() if count == most]
        self._is_unpadded = any(_UNPADDED.search(text) for text, _ in days)

    def write(self, value: date, like: str) -> str:
        """With a time of day as the cell `like` has it."""
        return self.write_day(_drop_time(value)) + _write_time(value, re.search(TIME, like))

    def write_day(self, day: date) -> str:
        """As YYYY-MM-DD, where the column's own form might be read as another day."""
        texts = [
            "".join(part if isinstance(part, str) else part(day) for part in form)
            for form in self._forms
        ]
        if self._is_unpadded:  # a 25 does not show how the 5th is written, and a month of 1 does
            texts.sort(key=lambda text: sum(map(str.isdigit, text)))
        orders = {tuple(map(int, re.findall(r"\d+", text))) for text in texts}
        is_plain = len(orders) == 1 and (texts[0].isdigit() or day in spellings(texts[0]).values())
        return texts[0] if is_plain else day.isoformat()


def _drop_time(value: date) -> date:
    return value.date() if isinstance(value, datetime) else value


def _find_forms(text: str, day: date) -> Iterator[tuple[str | Field, ...]]:
    """Each way of writing dates that gives this text for this day."""
    choices: list[Sequence[tuple[str, str | Field]]] = [
        [(parts, write) for parts, write in _FIELDS if write(day) == token] or [("", token)]
        for token in re.findall(r"\d+|[^\W\d]+|\W+", text)
    ]
    for form in islice(product(*choices), _MOST_FORMS):
        if sorted("".join(parts for parts, _ in form)) == ["d", "m", "y"]:
            yield tuple(write for _, write in form)


def _write_time(value: date, like: re.Match[str] | None) -> str:
    clock = value.time() if isinstance(value, datetime) else time()
    if like is None:
        return f" {clock}" if clock != time() else ""
    hour = (clock.hour + 11) % 12 + 1 if like[4] else clock.hour
    width = 1 if len(like[1]) == 1 or (like[4] and like[1][0] != "0") else 2
    seconds = clock.isoformat()[5:] if like[3] or clock.second or clock.microsecond else ""
    rest = like.string[like.end(3 if like[3] else 2) :]  # am or pm, and the zone
    if like[4]:
        half = "pm" if clock.hour > 11 else "am"
        rest = rest.replace(like[4], half.upper() if like[4].isupper() else half, 1)
    lead = like.string[like.start() : like.start(1)]
    return f"{lead}{hour:0{width}}:{clock.minute:02}{seconds}{rest}"
