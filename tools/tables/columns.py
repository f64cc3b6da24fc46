"""Giving each column of text its type. The type must hold for every row, not for a sample."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING

from onbelay.tools.tables.dates import TIME, Dates, spellings, with_time
from onbelay.tools.tables.grids import NATIVE, literal
from onbelay.tools.tables.numbers import Numbers, is_number
from onbelay.tools.text import some

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_BLANK = re.compile(r"[$€£]? *[-–—]+|n/?a|#n/a|null|none|nan|\\n", re.IGNORECASE)
_ABOUT_DATES = re.compile(r"(?<![a-z])(?:date|datum)(?![a-z])|日期", re.IGNORECASE)
_ABOUT_VERSIONS = re.compile(r"version|release|section|chapter|版本", re.IGNORECASE)
_MEASURE = re.compile(r"[\d.,]+ ?[^\W\d]{1,4}|(?:\d+ days?, )?\d+:\d\d(?::\d\d)?")
_MAY_BE_A_VALUE = re.compile(r"(?s)(?!#DIV/0!).*\d")
_SAMPLE = 200
_MOST_KINDS = 100_000


@dataclass
class Reading:
    sql: str
    notes: list[str] = field(default_factory=list)
    join: str = ""
    units: list[str] = field(default_factory=list)


def read_columns(
    database: "DuckDBPyConnection", names: Mapping[str, str], separator: str
) -> dict[str, Reading]:
    """For each text column of the view `data`, by its name there. `names` gives its real name."""
    readings = {cell: Reading(f"ltrim({cell}, chr(31))") for cell in names}
    numbers: dict[str, Numbers] = {}
    dates: dict[str, Dates] = {}
    for cell, name in names.items():
        query = f"SELECT {cell} FROM data WHERE {cell} IS NOT NULL LIMIT {_SAMPLE}"
        sample = [text for (text,) in database.sql(query).fetchall() if not _BLANK.fullmatch(text)]
        notes = readings[cell].notes
        if sample and all(text.lower() in ("true", "false") for text in sample):
            query = f"SELECT bool_and(lower({cell}) IN ('true', 'false')) FROM data"
            if database.sql(query).fetchall()[0][0]:
                readings[cell].sql = f"{cell}::BOOLEAN"
        elif sum(bool(spellings(text)) for text in sample) * 2 > len(sample):
            day = f"regexp_replace({cell}, {literal(TIME)}, '')"
            kinds = _kinds(database, cell, day, day)
            if _settled(kinds, {text for text in kinds if spellings(text)}, "date", notes):
                dates[cell] = Dates(kinds)
        elif _ABOUT_VERSIONS.search(name) and any(re.search(r"\.\d*0$", text) for text in sample):
            continue  # 1.10 is not 1.1
        elif sum(map(is_number, sample)) * 2 >= len(sample):
            shape = f"translate({cell}, '123456789', '000000000'), regexp_matches({cell}, '^\\D*0')"
            kinds = _kinds(database, cell, cell, shape)
            found = Numbers([text for text in kinds if is_number(text)])
            if not found.identifiers and _settled(kinds, {*found.examples}, "number", notes):
                numbers[cell] = found
        elif _ABOUT_DATES.search(name) and re.search(r"\d\D+\d+\D+\d", sample[0]):
            notes.append(f"it stays text, as {sample[0][:40]} is in no known form of date")
        elif all(map(_MEASURE.fullmatch, sample)) and len({len(text) for text in sample}) > 1:
            notes.append(
                f"it is text such as {sample[0]!r}, which does not sort or add up as numbers"
            )
    points = {point for column in numbers.values() for point in column.points}
    for cell, column in numbers.items():
        sql, notes = column.read(cell, separator, points)
        readings[cell].sql, readings[cell].units = sql or readings[cell].sql, column.units
        readings[cell].notes += notes
        if sql and _ABOUT_DATES.search(names[cell]):
            _numbers_as_dates(database, readings[cell])
    orders = {order for found_dates in dates.values() for order in found_dates.proven}
    for cell, found_dates in dates.items():
        days, notes = found_dates.read(orders, european=separator == ";" or points == {","})
        readings[cell].notes += notes
        if days:
            _look_up_days(database, cell, days, readings[cell])
    return readings


def _kinds(database: "DuckDBPyConnection", cell: str, example: str, key: str) -> dict[str, int]:
    """An example of each kind of value, and how many there are of it. Empty if too varied."""
    rows = database.sql(
        f"""SELECT min({example}), count(*) FROM data WHERE {cell} IS NOT NULL
        GROUP BY {key} ORDER BY 1 LIMIT {_MOST_KINDS}"""
    ).fetchall()
    return {} if len(rows) == _MOST_KINDS else {t: n for t, n in rows if not _BLANK.fullmatch(t)}


def _settled(kinds: dict[str, int], good: set[str], noun: str, notes: list[str]) -> bool:
    """A few words such as "pending" count as empty. Anything with a digit may be a real value."""
    odd = [text for text in kinds if text not in good]
    count = sum(kinds[text] for text in odd)
    if not good or not odd:
        return bool(good)
    shown = some([repr(text.strip(NATIVE)[:30]) for text in odd], 3)
    if count * 3 <= sum(kinds.values()) and not any(map(_MAY_BE_A_VALUE.match, odd)):
        notes.append(f"{shown} is no {noun}, and counts as empty ({count} of the rows)")
        return True
    notes.append(f"it stays text, as {shown} is no {noun}")
    return False


def _numbers_as_dates(database: "DuckDBPyConnection", reading: Reading) -> None:
    low, high = database.sql(f"SELECT min({reading.sql}), max({reading.sql}) FROM data").fetchall()[
        0
    ]
    compact = f"try_strptime({reading.sql}::VARCHAR, '%Y%m%d')"
    if isinstance(low, int) and low > 19000000 and high < 22000000:
        query = f"SELECT count({compact}) = count({reading.sql}) FROM data"
        if database.sql(query).fetchall()[0][0]:
            reading.sql = f"{compact}::DATE"
    elif isinstance(low, int) and low > 20000 and high < 70000:
        reading.sql = f"DATE '1899-12-30' + {reading.sql}::INT"
        reading.notes.append("its numbers were read as Excel's count of days")


def _look_up_days(
    database: "DuckDBPyConnection", cell: str, days: dict[str, date], reading: Reading
) -> None:
    day = f"regexp_replace({cell}, {literal(TIME)}, '')"
    if all(text == str(found) for text, found in days.items()):
        reading.sql = f"TRY_CAST({day} AS DATE)"
    else:
        database.execute(
            f"""CREATE TABLE days_{cell} AS
            SELECT key, (value ->> '$')::DATE AS day FROM json_each(?)""",
            [json.dumps(days, default=str)],
        )
        reading.sql = f"days_{cell}.day"
        reading.join = f"LEFT JOIN days_{cell} ON days_{cell}.key = {day}"
    zones = database.sql(
        f"""SELECT DISTINCT regexp_extract({cell}, {literal(TIME)}, 5) FROM data
        WHERE contains({cell}, ':') AND NOT regexp_matches({cell}, '[T ]0?0:00(:00)?$')"""
    ).fetchall()
    if zones:
        reading.sql = with_time(reading.sql, cell, in_utc=len(zones) > 1)
        reading.notes += ["it has several time zones, so it is in UTC"] * (len(zones) > 1)
