"""Tables in a few words each, for the first prompt and for hints."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from onbelay.tools.calling.budget import Budget
from onbelay.tools.disk.work_folder import work_folder
from onbelay.tools.errors import ToolError
from onbelay.tools.tables.cells import literal
from onbelay.tools.tables.converting.cache import Cache, explained
from onbelay.tools.tables.description import FEW_VALUES, Column, Description
from onbelay.tools.tables.engine import connect
from onbelay.tools.tables.grids import DATABASES, JSON, WORKBOOKS, copy_first_lines
from onbelay.tools.tables.layout.headers import Layout
from onbelay.tools.tables.reading.forms import read_forms
from onbelay.tools.tables.reading.sources import WITH_TABLES, open_grid
from onbelay.tools.tables.schema.catalogue import Catalogue, Table, as_sql, key
from onbelay.tools.text.display import some
from onbelay.tools.text.words import stems

MOST_TABLES = 24
_MOST_LOADED_FORMS = 300
_LARGEST_LOADED = 2_000_000
_MOST_DOCUMENTS, _LARGEST_DOCUMENT, _SHORT_TABLE = 12, 300_000, 10
_HEAD = 250_000
MOST_COLUMNS = 30


def column_name(column: Column, description: Description) -> str:
    """Its simplest name."""
    simple = key(column.name)
    unique = [key(other.name) for other in description.columns].count(simple) == 1
    return as_sql(simple if unique and simple.isidentifier() else column.name)


def _describe_column(column: Column, description: Description, goal: str) -> str:
    """A model copies what it is shown into its WHERE, so values come only where they matter."""
    name, wanted = column_name(column, description), set(stems(goal))
    if named := [v for v in column.values if stems(v) and set(stems(v)) <= wanted]:
        return f"{name} e.g. {' or '.join(map(literal, named))}"
    repeats = len(column.values) < (description.rows or 0)
    if column.values and repeats and (len(column.values) <= 3 or not goal.isascii()):
        return f"{name} e.g. {' or '.join(map(literal, column.values))}"
    return f"{name} {column.type}" if column.type.startswith(("STRUCT", "DATE", "TIME")) else name


@dataclass(frozen=True)
class Line:
    text: str
    name: str
    tables: list[Table]
    description: Description

    @property
    def stems(self) -> list[str]:
        names = (" ".join([c.name, *c.values]) for c in self.description.columns)
        return stems(" ".join([self.name, *names]))


def joins(lines: list[Line]) -> list[str]:
    """Where a column such as customer_id points to a table of customers."""
    return [
        f"{line.name}.{name} = {other.name}.{target}"
        for line in lines
        for name in (column_name(column, line.description) for column in line.description.columns)
        for other in lines
        for target in (column_name(c, other.description) for c in other.description.columns[:1])
        if other is not line and name.endswith("_id") and target in ("id", name)
        if other.name.startswith(name.removesuffix("_id")[:-1])
    ]


def outline(
    catalogue: Catalogue,
    cache: Cache,
    budget: Budget,
    goal: str = "",
    named: Sequence[str] = (),
    most: int = MOST_TABLES,
) -> list[Line]:
    """The tables of the first files. Those with the same columns share a line."""
    groups: dict[tuple[str, ...], list[tuple[Table, Description]]] = defaultdict(list)
    files = [*catalogue.files[:200], *catalogue.long_texts]
    tables = chain(
        (table for file in files for table in catalogue.tables_in(file)),
        _search_documents(catalogue, cache, named),
    )
    for table in islice(tables, most):
        with suppress(ToolError), explained(table.file):
            found = _describe([catalogue.at(file) for file in table.files], table.part, cache)
            groups[tuple(key(column.name) for column in found.columns)].append((table, found))
    lines: list[Line] = []
    for group in groups.values():
        (table, found), *others = group
        is_json = Path(table.file).suffix.lower() in JSON and not table.part
        if goal and is_json and found.rows == 1 and not others[1:]:
            continue  # settings
        line = _make_line(catalogue, group, goal)
        if budget.fits("\n".join(each.text for each in [*lines, line])):
            lines.append(line)
    return lines


def _search_documents(catalogue: Catalogue, cache: Cache, named: Sequence[str]) -> Iterator[Table]:
    """A short table is better read than queried, unless a model may lose its place at a gap."""
    documents = catalogue.documents[:_MOST_DOCUMENTS]
    small = (n for n in documents if catalogue.at(n).stat().st_size <= _LARGEST_DOCUMENT)
    for file in dict.fromkeys([*(name for name in named if name in catalogue.documents), *small]):
        for table in catalogue.tables_in(file):
            with open_grid([catalogue.at(file)], table.part, cache.converter) as grid:
                rows = list(grid.rows) if grid else []
            if rows[_SHORT_TABLE:] or not all(map(all, rows[1:])):
                yield table


def _describe(paths: list[Path], part: str, cache: Cache) -> Description:
    """Of a large file that was never queried, only the header is read."""
    path = paths[0]
    if len(paths) > _MOST_LOADED_FORMS:
        return _describe_header(Layout(read_forms(paths[1:4])).names)
    if loaded := cache.find(paths, part):
        return loaded.description
    if path.stat().st_size <= _LARGEST_LOADED or path.suffix.lower() in WITH_TABLES:
        return cache.load(paths, part).description
    names: list[str] = []
    if path.suffix.lower() == ".parquet":
        with connect() as database:
            names = database.read_parquet(str(path)).columns
    elif path.suffix.lower() not in WORKBOOKS:
        with work_folder(cache.state) as scratch:
            is_database = path.suffix.lower() in DATABASES
            start = path if is_database else copy_first_lines(path, scratch, _HEAD)
            with open_grid([start], part, cache.converter) as grid:
                names = Layout(grid).names if grid else []
    return _describe_header(names)


def _describe_header(names: list[str]) -> Description:
    return Description(rows=None, columns=tuple(Column(name=name, type="") for name in names))


def _make_line(catalogue: Catalogue, group: list[tuple[Table, Description]], goal: str) -> Line:
    tables = [table for table, _ in group]
    description = _merge_descriptions([found for _, found in group])
    names = [as_sql(catalogue.name_of(table)) for table in tables]
    columns = [_describe_column(c, description, goal) for c in description.columns[:MOST_COLUMNS]]
    columns += [column.name for column in description.columns[MOST_COLUMNS:]]
    folders = {table.file.rpartition("/")[0] for table in tables}
    shown = some(names, 4)
    if group[1:] and len(folders) == 1 and (folder := key(folders.pop())):
        with suppress(ToolError):
            if set(tables) <= set(whole := catalogue.find(folder)):
                tables, names = whole, [as_sql(folder)]
                shown = names[0]
    text = f"{shown}({some(columns, MOST_COLUMNS) or '…'})"
    return Line(text, names[0], tables, description)


def _merge_descriptions(descriptions: list[Description]) -> Description:
    """Of tables with the same columns."""
    columns = []
    for same in zip(*(description.columns for description in descriptions), strict=True):
        values = sorted({value for column in same for value in column.values})
        known = all(column.values for column in same) and len(values) <= FEW_VALUES
        dates = sorted(filter(None, (end for column in same for end in (column.low, column.high))))
        ends = {"low": dates[0], "high": dates[-1]} if dates else {}
        columns.append(same[0].model_copy(update={"values": tuple(values) * known, **ends}))
    return Description(rows=sum(d.rows or 0 for d in descriptions), columns=tuple(columns))
