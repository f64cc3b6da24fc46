"""Giving each column of text its type. The type must hold for every row, not for a sample."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from onbelay.tools.tables.cells import literal, stacked
from onbelay.tools.tables.grids import NATIVE, UNCALCULATED
from onbelay.tools.tables.readings import Ambiguity
from onbelay.tools.tables.values.dates import TIME, Dates, Days, spellings, with_time, zone_sql
from onbelay.tools.tables.values.numbers import POINTS, SIGN, Numbers, is_number
from onbelay.tools.tables.values.units import unit_named, unit_sql
from onbelay.tools.text.display import some

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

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
    """A column, as SQL over the view `data`."""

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
    zone: str = ""
    zones: list[int] = field(default_factory=list)

    @property
    def sql(self) -> str:
        return next(iter(self.variants.values()))

    def become(self, variants: dict[str, str]) -> None:
        self.variants, self.is_text = variants, False

    def stay_text(self, why: str) -> None:
        self.notes.append(f"it stays text, as {why}")
        self.unordered = True


def samples_of(database: "DuckDBPyConnection", cells: Sequence[str]) -> dict[str, list[str]]:
    """The first values of each text column of the view `data`."""
    rows = database.execute(
        f"SELECT {', '.join(['row', *cells])} FROM data LIMIT {_SAMPLE}"
    ).fetchall()
    found = {cell: [r[i] for r in rows if r[i] is not None] for i, cell in enumerate(cells, 1)}
    sparse = [cell for cell in cells if len(found[cell]) * 4 < _SAMPLE == len(rows)]
    query = f"SELECT cell, min_by(value, row, {_SAMPLE}) FROM {stacked('data', sparse, 'row')}"
    return found | dict(database.execute(f"{query} GROUP BY cell").fetchall() if sparse else ())


def _likely_kind(name: str, sample: list[str]) -> str:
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


def read_columns(
    database: "DuckDBPyConnection",
    names: Mapping[str, str],
    samples: Mapping[str, list[str]],
    separator: str,
) -> dict[str, Parsed]:
    """For each text column of the view `data`, by its name there. `names` gives its real name."""
    columns = {cell: Parsed({"": f"ltrim({cell}, chr(31))"}, is_text=True) for cell in names}
    likely: dict[str, list[str]] = defaultdict(list)
    for cell, name in names.items():
        sample = [text for text in samples[cell] if not _BLANK.fullmatch(text)]
        likely[kind := _likely_kind(name, sample)].append(cell)
        if kind != "other":
            continue
        if _ABOUT_DATES.search(name) and re.search(r"\d\D+\d+\D+\d", sample[0]):
            columns[cell].stay_text(f"{sample[0][:40]} is in no known form of date")
        elif all(map(_MEASURE.fullmatch, sample)) and len({len(text) for text in sample}) > 1:
            columns[cell].stay_text(f"{sample[0]!r} does not sort or add up as a number")
    if likely["truth"]:
        query = f"""SELECT cell FROM {stacked("data", likely["truth"])}
            GROUP BY cell HAVING bool_and(lower(value) IN ('true', 'false'))"""
        for (cell,) in database.execute(query).fetchall():
            columns[cell].become({"": f"{cell}::BOOLEAN"})
    day = f"if(contains(value, ':'), regexp_replace(value, {literal(TIME)}, ''), value)"
    dates: dict[str, Dates] = {}
    for cell, kinds in _kinds(database, likely["date"], day, day).items():
        if _settled(kinds, {text for text in kinds if spellings(text)}, "date", columns[cell]):
            dates[cell] = Dates(kinds)
    shape = "translate(value, '123456789', '000000000'), regexp_matches(value, '^\\D*0')"
    numbers: dict[str, Numbers] = {}
    for cell, kinds in _kinds(database, likely["number"], "value", shape).items():
        found = Numbers([text for text in kinds if is_number(text)])
        if not found.identifiers and _settled(kinds, {*found.examples}, "number", columns[cell]):
            numbers[cell] = found
    points = {point for found in numbers.values() for point in found.points}
    for cell, found in numbers.items():
        _read_numbers(cell, found, found.marks(separator, points), columns[cell])
        if len(columns[cell].variants) == 1 and _ABOUT_DATES.search(names[cell]):
            _numbers_as_dates(database, columns[cell])
    orders = {order for days in dates.values() for order in days.proven}
    zones = _zones(database, [*dates])
    for cell, days in dates.items():
        column = columns[cell]
        if days.mixes_orders:
            column.stay_text(f"it mixes day-first and month-first dates ({days.doubtful})")
        else:
            variants, column.ambiguities = days.read(orders, separator == ";" or points == {","})
            _look_up_days(database, cell, variants, column)
            _add_times(cell, zones[cell], column)
        if "order" not in column.ambiguities:  # the 26 of 26-01-15 may be its year
            column.proven = {f"{order}-first" for order in days.proven}
    return columns


def _read_numbers(cell: str, numbers: Numbers, marks: list[str], column: Parsed) -> None:
    column.proven = {name for name, point in POINTS.items() if point in numbers.points}
    if not marks:
        column.stay_text(f"it has both decimal commas and points ({numbers.doubtful})")
        return
    if len(marks) == 1:
        column.become({"": numbers.sql(cell, marks[0])})
    else:
        column.become({name: numbers.sql(cell, point) for name, point in POINTS.items()})
        column.ambiguities["decimal"] = numbers.ambiguity
    column.is_number = True
    if signs := numbers.signs:
        column.unit = unit_sql(f"regexp_extract({cell}, {literal(SIGN)})", signs)
        column.units = sorted(set(map(unit_named, signs)))
    if column.units == ["%"]:
        column.notes.append("it is in percent (5% is 5)")
        column.is_measure = True


def _kinds(
    database: "DuckDBPyConnection", cells: Sequence[str], example: str, key: str
) -> dict[str, dict[str, int]]:
    """For each column, an example of each kind of value and its count. Empty if too varied."""
    found: dict[str, dict[str, int]] = {cell: {} for cell in cells}
    query = f"""SELECT cell, example, n FROM (
            SELECT cell, min({example}) AS example, count(*) AS n FROM {stacked("data", cells)}
            GROUP BY cell, {key}
        ) QUALIFY count(*) OVER (PARTITION BY cell) < {_MOST_KINDS} ORDER BY example"""
    for cell, text, count in database.execute(query).fetchall() if cells else ():
        if not _BLANK.fullmatch(text):
            found[cell][text] = count
    return found


def _settled(kinds: dict[str, int], good: set[str], noun: str, column: Parsed) -> bool:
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


def _numbers_as_dates(database: "DuckDBPyConnection", column: Parsed) -> None:
    number = column.sql
    [(low, high)] = database.execute(f"SELECT min({number}), max({number}) FROM data").fetchall()
    compact = f"try_strptime({number}::VARCHAR, '%Y%m%d')"
    if isinstance(low, int) and low > 19000000 and high < 22000000:
        if database.execute(f"SELECT count({compact}) = count({number}) FROM data").fetchall()[0][
            0
        ]:
            column.variants, column.is_number = {"": f"{compact}::DATE"}, False
    elif isinstance(low, int) and low > 20000 and high < 70000:
        column.variants, column.is_number = {"": f"DATE '1899-12-30' + {number}::INT"}, False
        column.notes.append("its numbers were read as Excel's count of days")


def _look_up_days(
    database: "DuckDBPyConnection", cell: str, variants: dict[str, Days], column: Parsed
) -> None:
    day = f"regexp_replace({cell}, {literal(TIME)}, '')"
    first = next(iter(variants.values()))
    if all(text == str(found) for text, found in first.items()):
        column.become({"": f"TRY_CAST(left({cell}, 10) AS DATE)"})
    else:
        by_text = {text: [str(days[text]) for days in variants.values()] for text in first}
        database.execute(
            f"CREATE TABLE days_{cell} AS SELECT key, value::DATE[] AS days FROM json_each(?)",
            [json.dumps(by_text)],
        )
        column.become({name: f"days_{cell}.days[{i}]" for i, name in enumerate(variants, 1)})
        column.join = f"LEFT JOIN days_{cell} ON days_{cell}.key = {day}"


def _zones(database: "DuckDBPyConnection", cells: Sequence[str]) -> dict[str, list[int | None]]:
    """Of the times of day in each column. None stands for a time that names no zone."""
    found: dict[str, list[int | None]] = {cell: [] for cell in cells}
    query = f"""SELECT DISTINCT cell, {zone_sql("value")} FROM {stacked("data", cells)}
        WHERE contains(value, ':') AND NOT regexp_matches(value, '^[^:]*[T ]0?0:00(:00)?$')"""
    for cell, zone in database.execute(query).fetchall() if cells else ():
        found[cell].append(zone)
    return found


def _add_times(cell: str, zones: list[int | None], column: Parsed) -> None:
    if zones:
        column.become({name: with_time(sql, cell) for name, sql in column.variants.items()})
        column.zones = sorted(zone for zone in zones if zone is not None)
        column.zone = zone_sql(cell) if column.zones else ""
