"""From a table as it was saved to a typed Parquet file, and a description of it."""

import csv
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from onbelay.tools.access.secrets import REDACTED, is_secret_field, redact
from onbelay.tools.documents.cache import Converter
from onbelay.tools.files.long_text import file_encoding_note, open_text
from onbelay.tools.tables import grids
from onbelay.tools.tables.cells import literal, unpivot_sql
from onbelay.tools.tables.converting import large_csv
from onbelay.tools.tables.converting.secrets import hide_secrets
from onbelay.tools.tables.description import (
    FEW_VALUES,
    MAYBE_TOTAL,
    NUMERIC,
    PLACE,
    Column,
    Description,
    Extent,
)
from onbelay.tools.tables.engine import (
    MEMORY_MB,
    Database,
    fetch_column,
    fetch_row,
    fetch_types,
    open_database,
)
from onbelay.tools.tables.grids import FORMULA, UNCALCULATED, Grid, quoted
from onbelay.tools.tables.layout.stacked import SECTION, Stack
from onbelay.tools.tables.layout.totals import NonData, find_non_data
from onbelay.tools.tables.reading import sources
from onbelay.tools.tables.readings import Ambiguity
from onbelay.tools.tables.values.columns import Parsed, fetch_samples, type_columns
from onbelay.tools.tables.values.dates import zone_sql
from onbelay.tools.tables.values.unit_columns import add_units, find_priced_fields
from onbelay.tools.text.display import some

_SPACES = literal(" \t\r\n\u00a0\u3000\ufeff")
_CELLS_AT_ONCE, _WIDE = 2_000_000, 100
_SLOW_WHEN_WIDE = "common_subexpressions,expression_rewriter,statistics_propagation,column_lifetime"
_AS_TOTAL = {"total-row": "a total, to be left out", "data-row": "a row like the others"}


@dataclass(frozen=True)
class _Source:
    """What is known of the view `source`, whose columns are `c0`, `c1` and so on, and `row`."""

    names: dict[str, str]
    textual: set[str]
    """The columns whose type is yet to be found."""
    separator: str = ","
    notes: list[str] = field(default_factory=list)
    maybe_totals: dict[int, str] = field(default_factory=dict)
    uncalculated: set[str] = field(default_factory=set)
    extent: Extent | None = None
    """With one, the view also has each row's place."""


def convert(
    paths: Sequence[Path], part: str, target: Path, scratch: Path, converter: Converter, hides: bool
) -> Description:
    """Raises ValueError, or a parser's error, for an unreadable file.

    With `hides`, secrets are hidden. A large, plain CSV file gets no extent.
    """
    path = paths[0]
    if not paths[1:] and not part and large_csv.may_be_plain(path):
        (folder := scratch / "start").mkdir()
        with suppress(ValueError):  # its first lines may end inside quotes
            head = grids.copy_first_lines(path, folder, large_csv.SAMPLE_BYTES)
            start = convert_by_rows([head], "", folder / "start.parquet", folder, converter, hides)
            with open_database(scratch, converter.check) as database:
                if whole := large_csv.convert_whole(database, path, start, target):
                    return _add_summary(database, whole, target)
    return convert_by_rows(paths, part, target, scratch, converter, hides)


def convert_by_rows(
    paths: Sequence[Path], part: str, target: Path, scratch: Path, converter: Converter, hides: bool
) -> Description:
    path = paths[0]
    with open_database(scratch, converter.check) as database:
        with sources.open_grid(paths, part, converter) as grid:
            if grid:
                wanted = "" if paths[1:] else sources.name_in_stack(path, part)
                source = _load_grid(database, grid, wanted, scratch, converter.check)
            elif path.suffix.lower() == ".parquet":
                source = _load_parquet(database, path, scratch)
            else:
                source = _load_json(database, path, scratch)
        if sources.is_text(path):
            source.notes.extend(islice(filter(None, map(file_encoding_note, paths)), 1))
        return _add_summary(database, _store(database, source, target, hides), target)


def _store(database: Database, source: _Source, target: Path, hides_secrets: bool) -> Description:
    hidden = hide_secrets(database, source.names if hides_secrets else {})
    columns = _type_source(database, source)
    beside = {column.cell: _companions_sql(column, source, hidden) for column in columns}
    selected = [f"list_contains({[-1, *source.maybe_totals]}, row) AS {MAYBE_TOTAL}"]
    selected += [PLACE] if source.extent else []
    for column in columns:
        stored = column.variants | beside[column.cell]
        selected += [f"{sql} AS {quoted(f'{column.cell} {what}')}" for what, sql in stored.items()]
    joins = " ".join(column.join for column in columns).strip()
    query = f"SELECT {', '.join(selected)} FROM data {joins} {'ORDER BY row' if joins else ''}"
    _write_parquet(database, query, target, len(selected))
    types = fetch_types(database, f"read_parquet({literal(target)})")

    def describe(column: Parsed) -> Column:
        cell = column.cell
        stored = {readings: f"{cell} {readings}" for readings in column.variants}
        kind = types[next(iter(stored.values()))]
        return Column(
            **vars(column),
            type=str(kind),
            stored=stored,
            beside={what: f"{cell} {what}" for what in beside[cell]},
            priced_fields=find_priced_fields(kind),
            secret=cell in hidden and is_secret_field(column.name),
            uncalculated=cell in source.uncalculated,
        )

    ambiguities = {k: a for column in columns for k, a in column.ambiguities.items()}
    for example in source.maybe_totals.values():
        ambiguities["total"] = Ambiguity(example=example, meanings=_AS_TOTAL)
    return Description(
        rows=None,
        columns=tuple(map(describe, columns)),
        notes=tuple(map(redact, source.notes) if hides_secrets else source.notes),
        separator=source.separator,
        ambiguities=ambiguities,
        proven=tuple(sorted({name for column in columns for name in column.proven})),
        hides_secrets=bool(hidden),
        extent=source.extent,
    )


def _write_parquet(database: Database, query: str, target: Path, width: int) -> None:
    """The writer holds a group of rows, and a dictionary for each column, in memory."""
    options = f"FORMAT parquet, ROW_GROUP_SIZE {min(max(_CELLS_AT_ONCE // width, 2048), 122_880)}"
    options += ", DICTIONARY_SIZE_LIMIT 0" if width > _WIDE else ""
    database.execute(f"COPY ({query}) TO {literal(target)} ({options})")


def _type_source(database: Database, source: _Source) -> list[Parsed]:
    types = {cell: str(kind) for cell, kind in fetch_types(database, "data").items()}
    samples = fetch_samples(database, [cell for cell in source.names if types[cell] == "VARCHAR"])
    columns = []
    for cell, name in source.names.items():
        column = Parsed(cell, name, samples.get(cell, []), {"": cell}, is_text=cell in samples)
        column.is_number = bool(NUMERIC.fullmatch(types[cell]))
        columns.append(column)
    type_columns(database, [c for c in columns if c.cell in source.textual], source.separator)
    add_units(database, columns)
    return columns


def _companions_sql(column: Parsed, source: _Source, hidden: list[str]) -> dict[str, str]:
    """SQL for what is stored beside each value."""
    cell, found = column.cell, {}
    if column.unit:
        found["unit"] = f"if({column.sql} IS NULL, NULL, {column.unit})"
    if cell in hidden:
        found["text"] = f"{cell}_source::VARCHAR"
    elif cell in source.textual and not column.is_text:
        found["text"] = cell
    elif column.is_number:
        found["text"] = f"chr(31) || {cell}::VARCHAR"
    return found | {"zone": zone_sql(cell)} if column.zones else found


def _load_grid(
    database: Database, grid: Grid, wanted: str, scratch: Path, check: Callable[[], None]
) -> _Source:
    stack = Stack(grid, wanted)
    layout, rows = stack.layout, stack.body()
    even, raw = scratch / "even.csv", scratch / "raw.parquet"
    with even.open("w", encoding="utf-8", newline="") as file:
        writer, position = csv.writer(file, quoting=csv.QUOTE_ALL), -1
        while position != (position := file.tell()):
            check()
            writer.writerows(islice(rows, 50_000))
    names = {f"c{index}": name for index, name in enumerate(layout.names)}
    if len(names) > _WIDE:  # each thread has buffers for every column
        database.execute(f"SET threads = 1; SET memory_limit = '{2 * MEMORY_MB}MB'")
        database.execute(f"SET disabled_optimizers = '{_SLOW_WHEN_WIDE}'")
    types = dict.fromkeys([*names, "title"], "VARCHAR") | {PLACE: "INTEGER"}
    source = f"""read_csv({literal(even)}, columns = {types}, delim = ',',
        quote = '"', escape = '"', new_line = '\\r\\n', header = false, auto_detect = false,
        max_line_size = {4 * grids.LONGEST_CELL}, buffer_size = {8 * grids.LONGEST_CELL})"""
    tidy = f"list_transform([{', '.join(names)}], lambda cell: {_clean_sql('cell')})"
    query = f"SELECT {tidy} AS cells, title, {PLACE} FROM {source}"
    if grid.has_layout:
        header = ", ".join(literal(text) if text else "NULL" for text in layout.header)
        repeats = f"cells IS NOT DISTINCT FROM [{header}]::VARCHAR[]" if len(names) > 1 else "false"
        query = f"FROM ({query}) WHERE list_count(cells) > 0 AND NOT ({repeats})"
    cells = ", ".join(f"cells[{place}] AS {cell}" for place, cell in enumerate(names, 1))
    _write_parquet(database, f"SELECT {cells}, title, {PLACE} FROM ({query})", raw, len(names))
    even.unlink()
    database.execute(f"CREATE VIEW raw AS SELECT *, file_row_number AS row FROM {literal(raw)}")
    unnamed = [cell for cell, text in zip(names, layout.headings, strict=True) if not text]
    for cell in set(unnamed) - _find_columns_with(database, unnamed, "true"):
        del names[cell]
    last_rows = "SELECT max(row) FROM raw GROUP BY title"
    ends = fetch_column(database, last_rows) if len(stack.titles) > 1 else []
    summed = {place for place, _ in grid.sums}
    other = NonData()
    if grid.has_layout and names:
        other = find_non_data(database, [*names], ends, summed)
    extent = _measure_extent(database, stack, [*names], other, grid) if grid.has_layout else None
    notes, selected = [*_describe_stack(stack, wanted), *layout.notes, *other.notes], [*names]
    with_formulas = [*names] if grid.has_formulas else []
    uncalculated = _find_columns_with(database, with_formulas, f"value = {literal(UNCALCULATED)}")
    if len(stack.titles) > 1:
        names[cell := f"c{len(layout.names)}"] = _name_section_column(layout.names)
        selected.append(f"title AS {cell}")
    kept = f"WHERE row NOT IN ({', '.join(map(str, other.left_out))})" if other.left_out else ""
    database.execute(
        f"CREATE VIEW source AS SELECT {', '.join([*selected, 'row', PLACE])} FROM raw {kept}"
    )
    return _Source(names, {*names}, grid.separator, notes, other.doubtful, uncalculated, extent)


def _measure_extent(
    database: Database, stack: Stack, cells: list[str], other: NonData, grid: Grid
) -> Extent:
    columns = [stack.left + int(cell[1:]) for cell in cells]
    rows = [*other.summaries, *other.doubtful]
    query = f"SELECT {', '.join([PLACE, *cells])} FROM raw WHERE row IN {rows} ORDER BY row"
    summaries = {
        place: tuple(
            None if (place, column) in grid.sums else text
            for column, text in zip(columns, texts, strict=True)
        )
        for place, *texts in (database.execute(query).fetchall() if rows else ())
    }
    return Extent(
        top=stack.top,
        start=stack.start,
        headers=tuple(sorted({*stack.headers, *stack.sections})),
        sections=tuple(stack.sections),
        columns=tuple(columns),
        summaries=summaries,
        has_neighbours=stack.has_neighbours,
    )


def _find_columns_with(database: Database, cells: list[str], test: str) -> set[str]:
    query = f"SELECT DISTINCT cell FROM {unpivot_sql('raw', cells)} WHERE {test}"
    return set(fetch_column(database, query) if cells else ())


def _name_section_column(taken: list[str]) -> str:
    return f"table_{SECTION}" if SECTION in map(str.casefold, taken) else SECTION


def _describe_stack(stack: Stack, wanted: str) -> Iterator[str]:
    if len(stack.titles) > 1:
        yield (
            f"It is {len(stack.titles)} tables under each other ({some([*stack.titles], 4)}). The "
            f"column {_name_section_column(stack.layout.names)} tells them apart."
        )
    if not wanted and (others := [name for name in stack.names.values() if name]):
        yield f"Other tables stand below or beside it, and are not part of it: {some(others, 4)}."


def _load_parquet(database: Database, path: Path, scratch: Path) -> _Source:
    shutil.copyfile(path, raw := scratch / "raw.parquet")  # its own name might be read as a pattern
    columns = database.sql(f"FROM read_parquet({literal(raw)})").columns
    names = {f"c{index}": name for index, name in enumerate(columns)}
    database.execute(
        f"""CREATE VIEW source AS SELECT *, row_number() OVER () AS row
        FROM read_parquet({literal(raw)}) AS file({", ".join(names)})"""
    )
    return _Source(names, set())


def _clean_sql(cell: str) -> str:
    """Trimmed, NULL if empty, with plain digits, and without the `'` that disarms a formula."""
    trimmed = f"nullif(trim({cell}, {_SPACES}), '')"
    return f"""CASE WHEN {cell}[1] = '''' AND regexp_matches({cell}, {literal(f"^{FORMULA}")})
        THEN {cell}[2:]
        WHEN regexp_full_match({cell}, '[!-~](?:.*[!-~])?') THEN {cell}
        WHEN regexp_full_match({trimmed}, '[，-：0-9,./:-]+')
        THEN translate({trimmed}, '，－．／０１２３４５６７８９：', ',-./0123456789:')
        ELSE {trimmed} END"""


def _load_json(database: Database, path: Path, scratch: Path) -> _Source:
    plain, raw = scratch / "plain.json", scratch / "raw.parquet"
    with open_text(path) as source, plain.open("w", encoding="utf-8", newline="") as file:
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
    return _Source(names, set(textual))


def _add_summary(database: Database, table: Description, file: Path) -> Description:
    """With its number of rows, the values of columns that have few, and the ends of its dates."""
    stored = f"read_parquet({literal(file)})"
    names = {column.first_variant: column for column in table.columns}
    texts = [name for name, column in names.items() if column.type == "VARCHAR"]
    dated = (name for name in names if names[name].type.startswith(("DATE", "TIMESTAMP")))
    dates = [name for name in dated if len(names[name].stored) == 1]
    ends = (f", {{low: min({name})::TEXT, high: max({name})::TEXT}}" for name in map(quoted, dates))
    rows, *found = fetch_row(database, f"SELECT count(*){''.join(ends)} FROM {stored}")
    facts = dict(zip(dates, found, strict=True))
    first = f"(FROM {stored} LIMIT 2000)"
    for relation in (first, stored) if rows > 2000 else (stored,):  # the first rows rule out most
        distinct = f"SELECT DISTINCT cell, value FROM {unpivot_sql(relation, texts)}"
        query = f"SELECT cell, min(value, {FEW_VALUES + 1}) FROM ({distinct}) GROUP BY cell"
        values = dict(database.execute(query).fetchall() if texts else ())
        texts = [name for name in texts if len(values.get(name, ())) <= FEW_VALUES]
    for name, few in values.items():
        if len(few) <= FEW_VALUES and all(len(one) <= 40 and REDACTED not in one for one in few):
            facts[name] = {"values": tuple(few)}
    unknown = {"values": (), "low": None, "high": None}
    columns = (names[name].model_copy(update=unknown | facts.get(name, {})) for name in names)
    return table.model_copy(update={"rows": rows, "columns": tuple(columns)})
