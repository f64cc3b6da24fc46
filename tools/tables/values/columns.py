"""Giving each column of text its type. The type must hold for every row, not for a sample."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from onbelay.tools.tables.cells import literal, unpivot_sql
from onbelay.tools.tables.engine import Database, create_lookup, fetch_column, fetch_row
from onbelay.tools.tables.grids import NATIVE, UNCALCULATED
from onbelay.tools.tables.readings import Ambiguity
from onbelay.tools.tables.values.dates import TIME, Dates, Days, add_time_sql, spellings, zone_sql
from onbelay.tools.tables.values.numbers import POINTS, SIGN, Numbers, is_number
from onbelay.tools.tables.values.units import name_unit, unit_sql
from onbelay.tools.text.display import some

_BLANK = re.compile(rf"[$€£]? *[-–—]+|n/?a|#n/a|null|none|nan|\\n|{UNCALCULATED}", re.IGNORECASE)
_ABOUT_DATES = re.compile(r"(?<![a-z])(?:date|datum)(?![a-z])|日期", re.IGNORECASE)
ABOUT_VERSIONS = re.compile(
    r"(?i)version|^(?:ver|build|revision)[.]?$|release|firmware|section|chapter|clause|版本"
)
_MEASURE = re.compile(r"[\d.,]+ ?[^\W\d]{1,4}|(?:\d+ days?, )?\d+:\d\d(?::\d\d)?")
_MAY_BE_A_VALUE = re.compile(r"(?s)(?!#DIV/0!).*\d")
_PLAIN_LINES = re.compile(r"(?:\x1f?-?\d{1,18}(?:\.\d{1,18})?(?:\n|$))+")
_ISO_LINES = re.compile(r"(?:\d{4}-[01]\d-[0-3]\d(?:\n|$))+")
_SAMPLE = 200
_MOST_KINDS = 100_000


@dataclass
class Parsed:
    """A column, as SQL over the view `data`. It becomes a Column, with the fields of that name."""

    cell: str
    """Its name in the view."""
    name: str
    sample: list[str]
    variants: dict[str, str]
    """Its values, by the readings that they are for. With nothing in doubt, that is ""."""
    notes: list[str] = field(default_factory=list)
    ambiguities: dict[str, Ambiguity] = field(default_factory=dict)
    proven: set[str] = field(default_factory=set)
    join: str = ""
    is_text: bool = False
    is_number: bool = False
    unordered: bool = False
    unit: str = ""
    units: list[str] = field(default_factory=list)
    is_measure: bool = False
    is_bare_amount: bool = False
    names_currencies: bool = False
    zones: list[int] = field(default_factory=list)

    @property
    def sql(self) -> str:
        return next(iter(self.variants.values()))

    def become(self, variants: dict[str, str]) -> None:
        self.variants, self.is_text = variants, False

    def stay_text(self, why: str) -> None:
        self.notes.append(f"it stays text, as {why}")
        self.unordered = True


def fetch_samples(database: Database, cells: Sequence[str]) -> dict[str, list[str]]:
    """The first values of each text column of the view `data`."""
    query = f"SELECT {', '.join(['row', *cells])} FROM data LIMIT {_SAMPLE}"
    rows = database.execute(query).fetchall()
    found = {cell: [r[i] for r in rows if r[i] is not None] for i, cell in enumerate(cells, 1)}
    sparse = [cell for cell in cells if len(found[cell]) * 4 < _SAMPLE == len(rows)]
    query = f"SELECT cell, min_by(value, row, {_SAMPLE}) FROM {unpivot_sql('data', sparse, 'row')}"
    return found | dict(database.execute(f"{query} GROUP BY cell").fetchall() if sparse else ())


def _guess_kind(name: str, sample: list[str]) -> str:
    joined = "\n".join(sample)
    if sample and all(text.lower() in ("true", "false") for text in sample):
        return "truth"
    if sample and not re.search(r"\d", joined):
        return "text"
    if _ISO_LINES.fullmatch(joined):
        return "date"
    are_plain = bool(_PLAIN_LINES.fullmatch(joined))
    if not are_plain and sum(bool(spellings(text)) for text in sample) * 2 > len(sample):
        return "date"
    if _are_versions(name, sample):
        return "text"
    return "number" if are_plain or sum(map(is_number, sample)) * 2 >= len(sample) else "other"


def _are_versions(name: str, sample: list[str]) -> bool:
    """Whether 1.10 is not 1.1: the name says so, or both stand among low numbers after a point."""
    if ABOUT_VERSIONS.search(name):
        return any(re.search(r"\.\d*0$", text) for text in sample)
    has_both = any(f"{text}0" in sample for text in sample if text.endswith((".1", ".2")))
    return has_both and all(re.fullmatch(r"\d+(?:\.[1-3]?\d)?", text) for text in sample)


def type_columns(database: Database, columns: Sequence[Parsed], separator: str) -> None:
    """Give each of these text columns the type that all of its values have."""
    likely: dict[str, dict[str, Parsed]] = defaultdict(dict)
    for column in columns:
        column.variants = {"": f"ltrim({column.cell}, chr(31))"}
        sample = [text for text in column.sample if not _BLANK.fullmatch(text)]
        likely[kind := _guess_kind(column.name, sample)][column.cell] = column
        if kind != "other":
            continue
        if _ABOUT_DATES.search(column.name) and re.search(r"\d\D+\d+\D+\d", sample[0]):
            column.stay_text(f"{sample[0][:40]} is in no known form of date")
        elif all(map(_MEASURE.fullmatch, sample)) and len({len(text) for text in sample}) > 1:
            column.stay_text(f"{sample[0]!r} does not sort or add up as a number")
    if truths := likely["truth"]:
        query = f"""SELECT cell FROM {unpivot_sql("data", [*truths])}
            GROUP BY cell HAVING bool_and(lower(value) IN ('true', 'false'))"""
        for cell in fetch_column(database, query):
            truths[cell].become({"": f"{cell}::BOOLEAN"})
    points = _type_numbers(database, likely["number"], separator)
    _type_dates(database, likely["date"], is_european=separator == ";" or points == {","})


def _type_numbers(database: Database, columns: Mapping[str, Parsed], separator: str) -> set[str]:
    """Gives the decimal marks that the table proves."""
    shape = "translate(value, '123456789', '000000000'), regexp_matches(value, '^\\D*0')"
    found: dict[str, Numbers] = {}
    for cell, kinds in _count_kinds(database, [*columns], "value", shape).items():
        numbers = Numbers([text for text in kinds if is_number(text)])
        if not numbers.identifiers and _accept_type(
            kinds, {*numbers.examples}, "number", columns[cell]
        ):
            found[cell] = numbers
    points = {point for numbers in found.values() for point in numbers.points}
    for cell, numbers in found.items():
        _read_numbers(column := columns[cell], numbers, numbers.marks(separator, points))
        if len(column.variants) == 1 and _ABOUT_DATES.search(column.name):
            _retype_as_dates(database, column)
    return points


def _type_dates(database: Database, columns: Mapping[str, Parsed], is_european: bool) -> None:
    day = f"if(contains(value, ':'), regexp_replace(value, {literal(TIME)}, ''), value)"
    found = {
        cell: Dates(kinds)
        for cell, kinds in _count_kinds(database, [*columns], day, day).items()
        if _accept_type(kinds, set(filter(spellings, kinds)), "date", columns[cell])
    }
    orders = {order for dates in found.values() for order in dates.proven}
    for cell, zones in _fetch_zones(database, [*found]).items():
        column, dates = columns[cell], found[cell]
        if dates.mixes_orders:
            column.stay_text(f"it mixes day-first and month-first dates ({dates.doubtful})")
        else:
            variants, column.ambiguities = dates.read(orders, is_european)
            _look_up_days(database, column, variants)
            if zones:
                column.become(
                    {name: add_time_sql(sql, cell) for name, sql in column.variants.items()}
                )
                column.zones = sorted(zone for zone in zones if zone is not None)
        if "order" not in column.ambiguities:  # the 26 of 26-01-15 may be its year
            column.proven = {f"{order}-first" for order in dates.proven}


def _read_numbers(column: Parsed, numbers: Numbers, marks: list[str]) -> None:
    column.proven = {name for name, point in POINTS.items() if point in numbers.points}
    if not marks:
        column.stay_text(f"it has both decimal commas and points ({numbers.doubtful})")
        return
    if len(marks) == 1:
        column.become({"": numbers.sql(column.cell, marks[0])})
    else:
        column.become({name: numbers.sql(column.cell, point) for name, point in POINTS.items()})
        column.ambiguities["decimal"] = numbers.ambiguity
    column.is_number = True
    if signs := numbers.signs:
        column.unit = unit_sql(f"regexp_extract({column.cell}, {literal(SIGN)})", signs)
        column.units = sorted(set(map(name_unit, signs)))
    if column.units == ["%"]:
        column.notes.append("it is in percent (5% is 5)")
        column.is_measure = True


def _count_kinds(
    database: Database, cells: Sequence[str], example: str, key: str
) -> dict[str, dict[str, int]]:
    """For each column, an example of each kind of value and its count. Empty if too varied."""
    found: dict[str, dict[str, int]] = {cell: {} for cell in cells}
    query = f"""SELECT cell, example, n FROM (
            SELECT cell, min({example}) AS example, count(*) AS n FROM {unpivot_sql("data", cells)}
            GROUP BY cell, {key}
        ) QUALIFY count(*) OVER (PARTITION BY cell) < {_MOST_KINDS} ORDER BY example"""
    for cell, text, count in database.execute(query).fetchall() if cells else ():
        if not _BLANK.fullmatch(text):
            found[cell][text] = count
    return found


def _accept_type(kinds: dict[str, int], good: set[str], noun: str, column: Parsed) -> bool:
    """A few words such as "pending" count as empty. Anything with a digit may be a real value."""
    odd = [text for text in kinds if text not in good]
    count = sum(kinds[text] for text in odd)
    if not good or not odd:
        return bool(good)
    shown = some([repr(text.strip(NATIVE)[:30]) for text in odd], 3)
    if count * 3 <= sum(kinds.values()) and not any(map(_MAY_BE_A_VALUE.match, odd)):
        column.notes.append(f"{shown} is no {noun}, and counts as empty ({count} of the rows)")
        return True
    column.stay_text(f"{shown} is no {noun}")
    return False


def _retype_as_dates(database: Database, column: Parsed) -> None:
    number = column.sql
    low, high = fetch_row(database, f"SELECT min({number}), max({number}) FROM data")
    compact = f"try_strptime({number}::VARCHAR, '%Y%m%d')"
    if isinstance(low, int) and low > 19000000 and high < 22000000:
        if fetch_row(database, f"SELECT count({compact}) = count({number}) FROM data")[0]:
            column.variants, column.is_number = {"": f"{compact}::DATE"}, False
    elif isinstance(low, int) and low > 20000 and high < 70000:
        column.variants, column.is_number = {"": f"DATE '1899-12-30' + {number}::INT"}, False
        column.notes.append("its numbers were read as Excel's count of days")


def _look_up_days(database: Database, column: Parsed, variants: dict[str, Days]) -> None:
    cell, first = column.cell, next(iter(variants.values()))
    if all(text == str(found) for text, found in first.items()):
        column.become({"": f"TRY_CAST(left({cell}, 10) AS DATE)"})
    else:
        by_text = {text: [str(days[text]) for days in variants.values()] for text in first}
        create_lookup(database, f"days_{cell}", by_text, "value::DATE[] AS days")
        day = f"regexp_replace({cell}, {literal(TIME)}, '')"
        column.become({name: f"days_{cell}.days[{i}]" for i, name in enumerate(variants, 1)})
        column.join = f"LEFT JOIN days_{cell} ON days_{cell}.key = {day}"


def _fetch_zones(database: Database, cells: Sequence[str]) -> dict[str, list[int | None]]:
    """Of the times of day in each column. None stands for a time that names no zone."""
    found: dict[str, list[int | None]] = {cell: [] for cell in cells}
    query = f"""SELECT DISTINCT cell, {zone_sql("value")} FROM {unpivot_sql("data", cells)}
        WHERE contains(value, ':') AND NOT regexp_matches(value, '^[^:]*[T ]0?0:00(:00)?$')"""
    for cell, zone in database.execute(query).fetchall() if cells else ():
        found[cell].append(zone)
    return found
