"""How dates are spelled, in a column or a text."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import date

from onbelay.tools.tables.cells import literal
from onbelay.tools.tables.readings import Ambiguity

# Run by both Python and DuckDB. Its groups: hours, minutes, seconds, am or pm, and the zone.
TIME = (
    r"(?i)(?:T|,? +(?:at )?)([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}(?:[.][0-9]+)?))? *([ap]m)?"
    r" *(z|utc|gmt|[-+][0-9]{2}(?::?[0-9]{2})?)?$"
)
ZONED = re.compile(r"'(\d{4}-\d\d-\d\d[T ][\d:.]+) ?(Z|[-+](?:0\d|1[0-4])(?::?[0-5]\d)?)'")
"""A time with its zone, as it stands in SQL."""
_YEARS_AHEAD = 14
MONTH_NAMES = [
    names.split()
    for names in (
        "january february march april may june july august september october november december",
        "jan feb mar apr may jun jul aug sep oct nov dec",
        "jan feb mar apr may june july aug sept oct nov dec",
        "januar februar märz april mai juni juli august september oktober november dezember",
        "jan feb mär apr mai jun jul aug sep okt nov dez",
        "jan feb mrz apr mai jun jul aug sep okt nov dez",
        "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
        "janv févr mars avr mai juin juil août sept oct nov déc",
        "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
        "ene feb mar abr may jun jul ago sep oct nov dic",
    )
]
"""The twelve, in each language and length."""
MONTHS = {name: month for names in MONTH_NAMES for month, name in enumerate(names, 1)}
_FILLER = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]? |(?<=\d)(?:st|nd|rd|th|er)\b| (?:of|de)\b"
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年 ](\d\d?)[-/.月 ](\d\d?)日?")
# A short year needs slashes or full width, so that version 1.2.10 is no date.
_YEAR_LAST = re.compile(
    r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})|(\d\d?)/(\d\d?)/(\d\d)|(\d\d)[-.](\d\d)[-.](\d\d)"
)
_NAMED = re.compile(r"(?:(\d{1,4})[-/. ]*)?([^\W\d]+)[-/. ]*(?:(\d\d?)[-/., ]+)?(\d{4}|\d\d?)")
# These find what may be a date in running text. `spellings` says whether it is one.
DATE_IN_DIGITS = re.compile(
    r"(?<![\d.])(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){1,2})(?!\d)"
)
_DAY, _MONTH = r"\d\d?(?:st|nd|rd|th|er|\.)?", rf"(?i:{'|'.join(MONTHS)})\.?"
DATE_IN_TEXT = re.compile(
    rf"{DATE_IN_DIGITS.pattern}|\d{{4}}年\d\d?月\d\d?日|\b{_MONTH} {_DAY},? \d{{4}}\b"
    rf"|\b{_DAY}[- ](?:of |de )?{_MONTH},?[- ](?:de )?(?:\d\d){{1,2}}\b"
)


def spellings(text: str) -> dict[str, date]:
    """The day that a text stands for, by each order (`day` or `month` first) that can read it."""
    if len(text) == 10 and text[4] == text[7] == "-":  # the commonest, and much the quickest
        with suppress(ValueError):
            return dict.fromkeys(("day", "month"), date.fromisoformat(text))
    text = _FILLER.sub("", re.sub(TIME, "", text[:80]).lower())
    if match := _YEAR_FIRST.fullmatch(text):
        return _make_dates(day=match.groups(), month=match.groups())
    if match := _YEAR_LAST.fullmatch(text):
        a, b, year = filter(None, match.groups())
        return _make_dates(day=(year, b, a), month=(year, a, b))
    if (
        (match := _NAMED.fullmatch(text))
        and match[2] in MONTHS
        and bool(match[1]) != bool(match[3])
    ):
        day, year = match[1] or match[3], match[4]
        day, year = (year, day) if len(day) == 4 else (day, year)
        fields = (year, str(MONTHS[match[2]]), day)
        return _make_dates(day=fields, month=fields)
    return {}


def _make_dates(**orders: tuple[str, ...]) -> dict[str, date]:
    found = {}
    for order, (year, month, day) in orders.items():
        century = 0 if len(year) == 4 else 2000 if int(year) < 50 else 1900
        with suppress(ValueError):
            found[order] = date(int(year) + century, int(month), int(day))
    return found


Days = dict[str, date]


class Dates:
    """A column, known by its distinct days."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._days = {text: found for text in texts if (found := spellings(text))}
        self.proven = {order for found in self._days.values() if len(found) == 1 for order in found}
        self.doubtful = next((t for t, d in self._days.items() if len({*d.values()}) > 1), "")
        self.mixes_orders = len(self.proven) > 1 and bool(self.doubtful)

    def read(
        self, others: set[str], european: bool
    ) -> tuple[dict[str, Days], dict[str, Ambiguity]]:
        """Each text's day under each reading that is left open, and the doubts.

        `others` are the orders that the whole table proves.
        """
        orders = self.proven or others
        if len(orders) != 1:
            dotted = european and "." in self.doubtful
            orders = {"day", "month"} if self.doubtful and not dotted else {"day"}
        by_order = {
            f"{order}-first": {t: d.get(order) or min(d.values()) for t, d in self._days.items()}
            for order in sorted(orders)
        }
        if by_year := _read_year_first(by_order.values()):
            by_order["year-first"] = by_year
        doubts = {"order": _describe_ambiguity(by_order)} if len(by_order) > 1 else {}
        variants = {}
        for order, days in by_order.items():
            if len(by_century := _read_centuries(days)) > 1:
                doubts.setdefault("century", _describe_ambiguity(by_century))
            for century, moved in by_century.items():
                variants[f"{order if 'order' in doubts else ''} {century}".strip()] = moved
        return variants, doubts


def _describe_ambiguity(variants: dict[str, Days]) -> Ambiguity:
    texts = next(iter(variants.values()))
    example = max(texts, key=lambda text: len({days[text] for days in variants.values()}))
    meant = {name: days[example] for name, days in variants.items()}
    meanings = {name: f"{day.day} {day:%B %Y}" for name, day in meant.items()}
    return Ambiguity(example=example, meanings=meanings)


def _read_year_first(usual: Collection[Days]) -> Days:
    """26-01-15 may start with its year, if the days then lie closer together."""
    texts = next(iter(usual))
    fields = {text: re.fullmatch(r"(\d\d)[-/.](\d\d)[-/.](\d\d)", text) for text in texts}
    days = {t: day for t, m in fields.items() if m for day in _make_dates(year=m.groups()).values()}
    if len(days) < len(texts) or days in usual:
        return {}
    if len(days) == 1:
        return days if "-" in min(days) else {}

    def span(found: Days) -> int:
        return (max(found.values()) - min(found.values())).days

    return days if span(days) < min(map(span, usual)) else {}


def _read_centuries(days: Days) -> dict[str, Days]:
    """The year 26 is 2026 and 85 is 1985. 45 may be that of a birth or of a lease's end."""
    short = {text: day.year % 100 for text, day in days.items() if not re.search(r"\d{4}", text)}
    now = date.today().year % 100
    latest = now if any(year > now + _YEARS_AHEAD for year in short.values()) else 99
    doubtful = [text for text, year in short.items() if latest < year < 70]
    if not doubtful:
        return {"": days}

    def moved(century: int) -> Days:
        return days | {text: days[text].replace(year=century + short[text]) for text in doubtful}

    if min(short.values()) > now and max(short.values()) >= 70:
        return {"": moved(1900)}
    return {"1900s": moved(1900), "2000s": moved(2000)}


def add_time_sql(day: str, cell: str) -> str:
    """SQL that adds a cell's time of day to its day, as the clock showed it in its own zone."""
    hours, minutes, seconds, half = (_time_part_sql(cell, group) for group in range(1, 5))
    hour = f"if({half} IS NULL, {hours}::INT, {hours}::INT % 12 + if({half} = 'pm', 12, 0))"
    clock = f"coalesce({hour} * 3600 + {minutes}::INT * 60 + coalesce({seconds}::DOUBLE, 0), 0)"
    return f"{day}::TIMESTAMP + to_seconds({clock})"


def zone_sql(cell: str) -> str:
    """SQL for a cell's zone in minutes east of UTC, or NULL if it names none."""
    zone = _time_part_sql(cell, 5)
    offset = f"TRY_CAST(rpad(regexp_replace({zone}, '[^0-9]', '', 'g'), 4, '0') AS INT)"
    return f"if({zone}[1] = '-', -1, 1) * ({offset} // 100 * 60 + {offset} % 100)"


def _time_part_sql(cell: str, group: int) -> str:
    return f"nullif(lower(regexp_extract({cell}, {literal(TIME)}, {group})), '')"
