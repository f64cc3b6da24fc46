"""From a table as it was saved to a typed Parquet file, and a description of it."""

import csv
import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from onbelay.tools.secrets import REDACTED, is_secret_field, redact
from onbelay.tools.tables import forms, grids, logs, nested
from onbelay.tools.tables.cells import literal
from onbelay.tools.tables.columns import Parsed, read_columns
from onbelay.tools.tables.description import FEW_VALUES, MAYBE_TOTAL, NUMERIC, Column, Description
from onbelay.tools.tables.engine import connection
from onbelay.tools.tables.grids import FORMULA, UNCALCULATED, Grid, quoted
from onbelay.tools.tables.hiding import hide_secrets
from onbelay.tools.tables.layout import Layout
from onbelay.tools.tables.readings import Ambiguity
from onbelay.tools.tables.totals import NonData, non_data
from onbelay.tools.tables.unit_columns import add_units, priced_fields

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SPACES = literal(" \t\r\n\u00a0\u3000\ufeff")
_AS_TOTAL = {"total-row": "a total, to be left out", "data-row": "a row like the others"}


@dataclass(frozen=True)
class _Source:
    """What is known of the view `source`, whose columns are `c0`, `c1` and so on, and `row`."""

    names: dict[str, str]
    textual: list[str]
    """The columns whose type is yet to be found."""
    separator: str = ","
    notes: list[str] = field(default_factory=list)
    maybe_totals: dict[int, str] = field(default_factory=dict)


def grid_of(path: Path, part: str) -> AbstractContextManager[Grid] | None:
    suffix = path.suffix.lower()
    if suffix in grids.DELIMITED:
        return grids.delimited(path)
    if suffix == ".txt" or logs.is_named_as_log(path.name):
        return logs.log(path)
    if suffix in grids.JSON and part:
        return nested.inner_list(path, part)
    if suffix in grids.WORKBOOKS:
        return grids.sheet(path, part)
    return grids.database_table(path, part) if suffix in grids.DATABASES else None


def convert(
    paths: Sequence[Path],
    part: str,
    target: Path,
    scratch: Path,
    check: Callable[[], None],
    hides_secrets: bool,
) -> Description:
    """Several paths are forms. Raises ValueError, or a parser's error, for an unreadable file."""
    path = paths[0]
    with connection(scratch, check) as database:
        if path.suffix.lower() == ".parquet":
            source = _load_parquet(database, path, scratch)
        elif opened := forms.forms(paths) if paths[1:] else grid_of(path, part):
            with opened as grid:
                source = _load_grid(database, grid, scratch, check)
        else:
            source = _load_json(database, path, scratch)
        hidden = hide_secrets(database, source.names if hides_secrets else {})
        columns = _parse(database, source)
        beside = {cell: _beside(cell, columns[cell], source, hidden) for cell in columns}
        selected = [f"list_contains({[-1, *source.maybe_totals]}, row) AS {MAYBE_TOTAL}"]
        for cell, column in columns.items():
            stored = column.variants | beside[cell]
            selected += [f"{sql} AS {quoted(f'{cell} {what}')}" for what, sql in stored.items()]
        joins = " ".join(column.join for column in columns.values()).strip()
        query = f"SELECT {', '.join(selected)} FROM data {joins} {'ORDER BY row' if joins else ''}"
        database.execute(f"COPY ({query}) TO {literal(target)} (FORMAT parquet)")
        database.execute(f"CREATE VIEW stored AS FROM read_parquet({literal(target)})")
        is_workbook = path.suffix.lower() in grids.WORKBOOKS
        described = [
            _describe(database, cell, source.names[cell], column, [*beside[cell]]).model_copy(
                update={
                    "secret": cell in hidden and is_secret_field(source.names[cell]),
                    "uncalculated": is_workbook and _has_formulas(database, cell),
                }
            )
            for cell, column in columns.items()
        ]
        ambiguities = {k: a for column in columns.values() for k, a in column.ambiguities.items()}
        for label in source.maybe_totals.values():
            example = f'the row "{label}", which is not the sum of the others,'
            ambiguities["total"] = Ambiguity(example=example, meanings=_AS_TOTAL)
        return Description(
            rows=database.sql("SELECT count(*) FROM stored").fetchall()[0][0],
            columns=tuple(described),
            notes=tuple(map(redact, source.notes) if hides_secrets else source.notes),
            separator=source.separator,
            ambiguities=ambiguities,
            proven=tuple(sorted({name for column in columns.values() for name in column.proven})),
            hides_secrets=bool(hidden),
        )


def _parse(database: "DuckDBPyConnection", source: _Source) -> dict[str, Parsed]:
    found = read_columns(database, {c: source.names[c] for c in source.textual}, source.separator)
    data = database.sql("FROM data")
    types = dict(zip(data.columns, map(str, data.types), strict=True))
    columns = {}
    for cell in source.names:
        is_number, is_text = bool(NUMERIC.fullmatch(types[cell])), types[cell] == "VARCHAR"
        columns[cell] = found.get(cell) or Parsed({"": cell}, is_number=is_number, is_text=is_text)
    add_units(database, source.names, columns)
    return columns


def _beside(cell: str, column: Parsed, source: _Source, hidden: list[str]) -> dict[str, str]:
    """SQL for what is stored beside each value."""
    found = {"unit": column.unit and f"if({column.sql} IS NULL, NULL, {column.unit})"}
    if cell in hidden:
        found["text"] = f"{cell}_source::VARCHAR"
    elif cell in source.textual and not column.is_text:
        found["text"] = cell
    elif column.is_number:
        found["text"] = f"chr(31) || {cell}::VARCHAR"
    return {what: sql for what, sql in (found | {"zone": column.zone}).items() if sql}


def _load_grid(
    database: "DuckDBPyConnection", grid: Grid, scratch: Path, check: Callable[[], None]
) -> _Source:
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
    other = non_data(database, [*names]) if grid.has_layout and names else NonData()
    kept = f"WHERE row NOT IN ({', '.join(map(str, other.left_out))})" if other.left_out else ""
    database.execute(f"CREATE VIEW source AS SELECT {', '.join([*names, 'row'])} FROM raw {kept}")
    return _Source(names, [*names], grid.separator, layout.notes + other.notes, other.doubtful)


def _load_parquet(database: "DuckDBPyConnection", path: Path, scratch: Path) -> _Source:
    shutil.copyfile(path, raw := scratch / "raw.parquet")  # its own name might be read as a pattern
    columns = database.sql(f"FROM read_parquet({literal(raw)})").columns
    names = {f"c{index}": name for index, name in enumerate(columns)}
    database.execute(
        f"""CREATE VIEW source AS SELECT *, row_number() OVER () AS row
        FROM read_parquet({literal(raw)}) AS file({", ".join(names)})"""
    )
    return _Source(names, [])


def _tidy(cell: str) -> str:
    """Trimmed, NULL if empty, with plain digits, and without the `'` that disarms a formula."""
    trimmed = f"nullif(trim({cell}, {_SPACES}), '')"
    return f"""CASE WHEN {cell}[1] = '''' AND regexp_matches({cell}, {literal(f"^{FORMULA}")})
        THEN {cell}[2:]
        WHEN regexp_full_match({cell}, '[!-~](?:.*[!-~])?') THEN {cell}
        WHEN regexp_full_match({trimmed}, '[，-：0-9,./:-]+')
        THEN translate({trimmed}, '，－．／０１２３４５６７８９：', ',-./0123456789:')
        ELSE {trimmed} END"""


def _load_json(database: "DuckDBPyConnection", path: Path, scratch: Path) -> _Source:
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
    textual, selected = [], []
    for (cell, name), kind in zip(names.items(), map(str, records.types), strict=True):
        value = quoted(name)
        if kind in ("VARCHAR", "JSON"):
            textual.append(cell)
            if kind == "JSON":  # numbers and strings
                mark = f"if(json_type({value}) = 'DOUBLE', chr(31), '')"
                value = f"{mark} || ({value} ->> '$')"
            value = f"nullif(trim({value}, ' '), '')"
        elif kind == "DOUBLE":  # one NaN would spoil every sum
            value = f"if(isnan({value}), NULL, {value})"
        selected.append(f"{value} AS {cell}")
    records.select(", ".join(selected)).write_parquet(str(raw))
    database.execute(f"CREATE VIEW source AS SELECT *, file_row_number AS row FROM {literal(raw)}")
    return _Source(names, textual)


def _has_formulas(database: "DuckDBPyConnection", cell: str) -> bool:
    query = f"FROM source WHERE {cell} = {literal(UNCALCULATED)} LIMIT 1"
    return bool(database.sql(query).fetchall())


def _describe(
    database: "DuckDBPyConnection", cell: str, name: str, column: Parsed, beside: list[str]
) -> Column:
    stored = {readings: f"{cell} {readings}" for readings in column.variants}
    table = database.sql(f"SELECT {quoted(next(iter(stored.values())))} AS value FROM stored")
    kind, values, low, high = str(table.types[0]), [], None, None
    if kind == "VARCHAR" and table.aggregate("approx_count_distinct(value) < 50").fetchall()[0][0]:
        values = [v for (v,) in table.filter("value NOT NULL").distinct().order("value").fetchall()]
    elif kind.startswith(("DATE", "TIMESTAMP")) and len(stored) == 1:
        [(low, high)] = table.aggregate("min(value)::TEXT, max(value)::TEXT").fetchall()
    few = len(values) <= FEW_VALUES and all(len(v) <= 40 and REDACTED not in v for v in values)
    return Column(
        name=name,
        type=kind,
        values=tuple(values) if few else (),
        low=low,
        high=high,
        notes=tuple(column.notes),
        stored=stored,
        beside={what: f"{cell} {what}" for what in beside},
        units=tuple(column.units),
        is_measure=column.is_measure,
        is_bare_amount=column.is_bare_amount,
        names_currencies=column.names_currencies,
        priced_fields=priced_fields(table.types[0]),
        zones=tuple(column.zones),
        unordered=column.unordered,
    )
