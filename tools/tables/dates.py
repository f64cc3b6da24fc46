"""How a column's dates are spelled."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from itertools import islice

from onbelay.tools.tables.grids import literal

# Run by both Python and DuckDB. Its groups: hours, minutes, seconds, am or pm, and the zone.
TIME = (
    r"(?i)(?:T|,? +(?:at )?)([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}(?:[.][0-9]+)?))? *([ap]m)?"
    r" *(z|utc|gmt|[-+][0-9]{2}(?::?[0-9]{2})?)?$"
)
_MONTH_NAMES = (
    "january januar janvier janv enero ene jan",
    "february februar février févr febrero feb",
    "march märz mär mrz mars marzo mar",
    "april avril avr abril abr apr",
    "may mai mayo",
    "june juni juin junio jun",
    "july juli juillet juil julio jul",
    "august août agosto ago aug",
    "september septembre septiembre sept sep",
    "october oktober octobre octubre okt oct",
    "november novembre noviembre nov",
    "december dezember décembre diciembre dez déc dic dec",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_FILLER = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]? |(?<=\d)(?:st|nd|rd|th|er)\b| (?:of|de)\b"
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年 ](\d\d?)[-/.月 ](\d\d?)日?")
# A short year needs slashes or full width, so that version 1.2.10 is no date.
_YEAR_LAST = re.compile(
    r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})|(\d\d?)/(\d\d?)/(\d\d)|(\d\d)[-.](\d\d)[-.](\d\d)"
)
_NAMED = re.compile(r"(?:(\d{1,4})[-/. ]*)?([^\W\d]+)[-/. ]*(?:(\d\d?)[-/., ]+)?(\d{4}|\d\d?)")


def spellings(text: str) -> dict[str, date]:
    """The day that a text stands for, by each order (`day` or `month` first) that can read it."""
    text = _FILLER.sub("", re.sub(TIME, "", text[:80]).lower())
    if match := _YEAR_FIRST.fullmatch(text):
        return _valid(day=match.groups(), month=match.groups())
    if match := _YEAR_LAST.fullmatch(text):
        a, b, year = filter(None, match.groups())
        return _valid(day=(year, b, a), month=(year, a, b))
    if (
        (match := _NAMED.fullmatch(text))
        and match[2] in _MONTHS
        and bool(match[1]) != bool(match[3])
    ):
        day, year = match[1] or match[3], match[4]
        day, year = (year, day) if len(day) == 4 else (day, year)
        fields = (year, str(_MONTHS[match[2]]), day)
        return _valid(day=fields, month=fields)
    return {}


def _valid(**orders: tuple[str, ...]) -> dict[str, date]:
    found = {}
    for order, (year, month, day) in orders.items():
        century = 0 if len(year) == 4 else 2000 if int(year) < 50 else 1900
        with suppress(ValueError):
            found[order] = date(int(year) + century, int(month), int(day))
    return found


class Dates:
    """A column, known by its distinct days."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.days = {text: spellings(text) for text in texts}
        self.proven = {order for found in self.days.values() if len(found) == 1 for order in found}

    def read(self, others: set[str], european: bool) -> tuple[dict[str, date] | None, list[str]]:
        """Each text's day, or None if the column must stay text, and what a reader should know.

        `others` are the orders that the whole table proves.
        """
        known = {text: found for text, found in self.days.items() if found}
        if by_year := _year_first(known):
            text, day = next(iter(by_year.items()))
            return by_year, [f"{text} is ambiguous, and was read year first, as {day}"]
        doubtful = next((text for text, found in known.items() if len({*found.values()}) > 1), "")
        if len(self.proven) > 1 and doubtful:
            return None, [
                f"it stays text, as it mixes day-first and month-first dates ({doubtful})"
            ]
        orders, notes = self.proven or others, []
        order = min(orders, default="day")
        if doubtful and len(orders) != 1:

            def span(order: str) -> int:
                days = [found[order].toordinal() for found in known.values()]
                return max(days) - min(days)

            order = "day" if european or "." in doubtful else min("day", "month", key=span)
            notes.append(
                f"{doubtful} is ambiguous, and was read {order} first, as {known[doubtful][order]}"
            )
        days = {text: found.get(order) or min(found.values()) for text, found in known.items()}
        far = (
            t for t, day in days.items() if not 1970 <= day.year <= 2040 and str(day.year) not in t
        )
        notes += [f"{text} has no century, and was read as {days[text]}" for text in islice(far, 1)]
        return days, notes


def _year_first(known: dict[str, dict[str, date]]) -> dict[str, date]:
    """26-01-15 may start with its year. It does if the days then lie far closer together."""
    fields = {text: re.fullmatch(r"(\d\d)[-/.](\d\d)[-/.](\d\d)", text) for text in known}
    days = {t: day for t, m in fields.items() if m for day in _valid(year=m.groups()).values()}
    if len(days) < max(len(known), 2):
        return {}
    usual = [min(found.values()) for found in known.values()]
    span, other = max(days.values()) - min(days.values()), max(usual) - min(usual)
    return days if other.days > 366 and span * 3 < other else {}


def with_time(day: str, cell: str, in_utc: bool) -> str:
    """SQL that adds a cell's time of day to its day."""
    hours, minutes, seconds, half, zone = (
        f"nullif(lower(regexp_extract({cell}, {literal(TIME)}, {group})), '')"
        for group in range(1, 6)
    )
    hour = f"if({half} IS NULL, {hours}::INT, {hours}::INT % 12 + if({half} = 'pm', 12, 0))"
    clock = f"coalesce({hour} * 3600 + {minutes}::INT * 60 + coalesce({seconds}::DOUBLE, 0), 0)"
    if in_utc:
        offset = f"TRY_CAST(rpad(regexp_replace({zone}, '[^0-9]', '', 'g'), 4, '0') AS INT)"
        sign = f"if({zone}[1] = '-', -1, 1)"
        clock += f" - coalesce({sign} * ({offset} // 100 * 3600 + {offset} % 100 * 60), 0)"
    return f"{day}::TIMESTAMP + to_seconds({clock})"
