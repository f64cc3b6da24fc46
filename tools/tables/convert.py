"""From a table as it was saved to a typed Parquet file, and a description of it."""

import csv
import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from onbelay.tools.calls import Record
from onbelay.tools.tables import grids, texts
from onbelay.tools.tables.columns import Reading, read_columns
from onbelay.tools.tables.engine import connection
from onbelay.tools.tables.grids import Grid, literal, quoted
from onbelay.tools.tables.layout import Layout
from onbelay.tools.tables.totals import non_data

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

FEW_VALUES = 12
_SPACES = literal(" \t\r\n\u00a0\u3000\ufeff")


class Column(Record):
    name: str
    type: str
    values: tuple[str, ...] = ()
    """All of them, if it is text and they are few."""
    low: str | None = None
    high: str | None = None
    notes: tuple[str, ...] = ()
    units: tuple[str, ...] = ()


class Description(Record):
    rows: int | None
    columns: tuple[Column, ...]
    notes: tuple[str, ...] = ()


def grid_of(path: Path, part: str) -> AbstractContextManager[Grid] | None:
    suffix = path.suffix.lower()
    if suffix in grids.DELIMITED:
        return grids.delimited(path)
    if suffix == ".log":
        return texts.log(path)
    if suffix in grids.WORKBOOKS:
        return grids.sheet(path, part)
    return grids.database_table(path, part) if suffix in grids.DATABASES else None


def convert(
    paths: Sequence[Path], part: str, target: Path, scratch: Path, check: Callable[[], None]
) -> Description:
    """Several paths are forms. Raises ValueError, or a parser's error, for an unreadable file."""
    path = paths[0]
    with connection(scratch, check) as database:
        if path.suffix.lower() == ".parquet":
            shutil.copyfile(path, target)
            return _describe(database, target, {}, [])
        if opened := texts.forms(paths) if paths[1:] else grid_of(path, part):
            with opened as grid:
                names, notes = _load_grid(database, grid, scratch, check)
            textual, separator = names, grid.separator
        else:
            (names, textual), notes, separator = _load_json(database, path, scratch), [], ","
        found = read_columns(database, textual, separator)
        readings = {name: found.get(cell) or Reading(cell) for cell, name in names.items()}
        selected = ", ".join(f"{r.sql} AS {quoted(name)}" for name, r in readings.items())
        joins = " ".join(reading.join for reading in readings.values()).strip()
        query = f"SELECT {selected} FROM data {joins} {'ORDER BY row' if joins else ''}"
        database.execute(f"COPY ({query}) TO {literal(target)} (FORMAT parquet)")
        return _describe(database, target, readings, notes)


def _load_grid(
    database: "DuckDBPyConnection", grid: Grid, scratch: Path, check: Callable[[], None]
) -> tuple[dict[str, str], list[str]]:
    """Make the view `data`. Returns its columns' real names, and notes."""
    layout = Layout(grid)
    even, raw, rows = scratch / "even.csv", scratch / "raw.parquet", layout.body()
    with even.open("w", encoding="utf-8", newline="") as file:
        writer, position = csv.writer(file, quoting=csv.QUOTE_ALL), -1
        while position != (position := file.tell()):
            check()
            writer.writerows(islice(rows, 50_000))
    names = {f"c{index}": name for index, name in enumerate(layout.names)}
    trimmed = ", ".join(f"{_tidy(cell)} AS {cell}" for cell in names)
    source = f"""read_csv({literal(even)}, columns = {dict.fromkeys(names, "VARCHAR")}, delim = ',',
        quote = '"', escape = '"', new_line = '\\r\\n', header = false, auto_detect = false,
        max_line_size = {4 * grids.LONGEST_CELL}, buffer_size = {8 * grids.LONGEST_CELL})"""
    query = f"SELECT {trimmed} FROM {source}"
    if grid.has_layout:
        header = zip(names, layout.header, strict=True)
        repeat = " AND ".join(
            f"{cell} IS NOT DISTINCT FROM {literal(t)}" for cell, t in header if t
        )
        query = f"""FROM ({query}) WHERE coalesce({", ".join(names)}) IS NOT NULL
            AND NOT ({repeat if repeat and len(names) > 1 else "false"})"""
    database.execute(f"COPY ({query}) TO {literal(raw)} (FORMAT parquet)")
    even.unlink()
    database.execute(f"CREATE VIEW raw AS SELECT *, file_row_number AS row FROM {literal(raw)}")
    for cell, text in zip([*names], layout.header, strict=True):
        if not text and not database.sql(f"FROM raw WHERE {cell} NOT NULL LIMIT 1").fetchall():
            del names[cell]
    left_out, notes = non_data(database, [*names]) if grid.has_layout and names else ([], [])
    kept = f"WHERE row NOT IN ({', '.join(map(str, left_out))})" if left_out else ""
    database.execute(f"CREATE VIEW data AS FROM raw {kept}")
    return names, layout.notes + notes


def _tidy(cell: str) -> str:
    """Trimmed, NULL if empty, and with full-width digits as plain ones. Most cells need nothing."""
    trimmed = f"nullif(trim({cell}, {_SPACES}), '')"
    return f"""CASE WHEN regexp_full_match({cell}, '[!-~](?:.*[!-~])?') THEN {cell}
        WHEN regexp_full_match({trimmed}, '[，-：0-9,./:-]+')
        THEN translate({trimmed}, '，－．／０１２３４５６７８９：', ',-./0123456789:')
        ELSE {trimmed} END"""


def _load_json(
    database: "DuckDBPyConnection", path: Path, scratch: Path
) -> tuple[dict[str, str], dict[str, str]]:
    """Make the view `data`. Returns its columns' real names: all, and those that hold text."""
    plain, raw = scratch / "plain.json", scratch / "raw.parquet"
    with grids.open_text(path) as source, plain.open("w", encoding="utf-8", newline="") as file:
        shutil.copyfileobj(source, file)
    # With formats that never match, DuckDB leaves dates as text instead of guessing at them.
    records = database.sql(
        f"""FROM read_json({literal(plain)}, sample_size = -1, maximum_object_size = 50000000,
        dateformat = 'never %Y', timestampformat = 'never %Y')"""
    )
    kinds = dict(zip(records.columns, map(str, records.types), strict=True))
    lists = [name for name, kind in kinds.items() if kind.startswith("STRUCT") and kind[-1] == "]"]
    if len(lists) == 1 and path.suffix.lower() == ".json":
        with plain.open(encoding="utf-8") as file:
            wrapped = file.read(1000).lstrip().startswith("{")
        if wrapped and records.count("*").fetchall() == [(1,)]:  # {"count": 2, "items": [...]}
            records = records.select(f"unnest({quoted(lists[0])}, max_depth := 2)")
    names = {f"c{index}": name for index, name in enumerate(records.columns)}
    textual, selected = {}, []
    for (cell, name), kind in zip(names.items(), map(str, records.types), strict=True):
        value = quoted(name)
        if kind in ("VARCHAR", "JSON"):
            textual[cell] = name
            if kind == "JSON":  # numbers and strings
                mark = f"if(json_type({value}) = 'DOUBLE', chr(31), '')"
                value = f"{mark} || ({value} ->> '$')"
            value = f"nullif(trim({value}, ' '), '')"
        elif kind == "DOUBLE":  # one NaN would spoil every sum
            value = f"if(isnan({value}), NULL, {value})"
        selected.append(f"{value} AS {cell}")
    records.select(", ".join(selected)).write_parquet(str(raw))
    database.execute(f"CREATE VIEW data AS SELECT *, file_row_number AS row FROM {literal(raw)}")
    return names, textual


def _describe(
    database: "DuckDBPyConnection", file: Path, readings: dict[str, Reading], notes: list[str]
) -> Description:
    table = database.sql(f"FROM read_parquet({literal(file)})")
    columns = []
    for name, kind in zip(table.columns, map(str, table.types), strict=True):
        cell, values, low, high = quoted(name), [], None, None
        if (
            kind == "VARCHAR"
            and table.aggregate(f"approx_count_distinct({cell}) < 50").fetchall()[0][0]
        ):
            values = table.filter(f"{cell} NOT NULL").select(cell).distinct().order(cell).fetchall()
        elif kind.startswith(("DATE", "TIMESTAMP")):
            low, high = table.aggregate(f"min({cell})::TEXT, max({cell})::TEXT").fetchall()[0]
        few = tuple(value for (value,) in values) if len(values) <= FEW_VALUES else ()
        reading = readings.get(name) or Reading(cell)
        few = few if all(len(value) <= 40 for value in few) else ()
        said: dict[str, Any] = {"notes": tuple(reading.notes), "units": tuple(reading.units)}
        columns.append(Column(name=name, type=kind, values=few, low=low, high=high, **said))
    rows = table.count("*").fetchall()[0][0]
    return Description(rows=rows, columns=tuple(columns), notes=tuple(notes))
