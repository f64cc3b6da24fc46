"""Tables in a few words each, for the first prompt and for hints."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from onbelay.tools.budget import Budget
from onbelay.tools.errors import ToolError
from onbelay.tools.tables.cache import Cache, explained
from onbelay.tools.tables.catalogue import Catalogue, Table, as_sql, key
from onbelay.tools.tables.convert import Column, Description, grid_of
from onbelay.tools.tables.grids import DELIMITED, JSON
from onbelay.tools.tables.layout import Layout
from onbelay.tools.text import some

_MOST_FILES = 12
_LARGEST_LOADED = 2_000_000
_MOST_COLUMNS = 30


def column_text(column: Column, description: Description, details: bool = True) -> str:
    """Its simplest name. With details, also its type, dates or few values."""
    simple = key(column.name)
    unique = [key(other.name) for other in description.columns].count(simple) == 1
    name = as_sql(simple if unique and simple.isidentifier() else column.name)
    if not details:
        return name
    if column.values and len(column.values) < (description.rows or 0):
        return f"{name} ({'|'.join(column.values)})"
    if column.low and column.high:
        return f"{name} {column.type} {column.low[:10]} to {column.high[:10]}"
    return f"{name} {column.type}" if column.type.startswith("STRUCT") else name


def outline(
    root: Path, catalogue: Catalogue, files: Iterable[str], cache: Cache, budget: Budget
) -> str:
    """The tables of the first files. Those with the same columns share a line."""
    groups: dict[tuple[str, ...], list[tuple[Table, Description]]] = defaultdict(list)
    for file in list(files)[:_MOST_FILES]:
        for table in catalogue.tables_in(file)[:_MOST_FILES]:
            with suppress(ToolError), explained(file):
                found = _glance(root / file, table.part, cache)
                if found.rows != 1 or Path(file).suffix.lower() not in JSON:  # else it is settings
                    names = tuple(key(column.name) for column in found.columns)
                    groups[names].append((table, found))
    lines: list[str] = []
    for group in groups.values():
        for details in (len(group) == 1, False):
            line = _line(catalogue, group, details)
            if budget.fits("\n".join([*lines, line])):
                lines.append(line)
                break
    return "\n".join(lines)


def _glance(path: Path, part: str, cache: Cache) -> Description:
    """Of a large file that was never queried, only the header is read."""
    if loaded := cache.find(path, part):
        return loaded.description
    if path.stat().st_size <= _LARGEST_LOADED:
        return cache.load(path, part).description
    names: list[str] = []
    if path.suffix.lower() == ".parquet":
        import duckdb

        with duckdb.connect() as database:
            names = database.read_parquet(str(path)).columns
    elif (path.suffix.lower() in DELIMITED or part) and (opened := grid_of(path, part)):
        with opened as grid:
            names = Layout(grid).names
    return Description(rows=None, columns=tuple(Column(name=name, type="") for name in names))


def _line(catalogue: Catalogue, group: list[tuple[Table, Description]], details: bool) -> str:
    names = some([as_sql(catalogue.name_of(table)) for table, _ in group], 4)
    folders = {table.file.rpartition("/")[0] for table, _ in group}
    if group[1:] and len(folders) == 1 and (folder := key(folders.pop())):
        with suppress(ToolError):
            if {table for table, _ in group} <= set(catalogue.find(folder)):
                names = f"{as_sql(folder)} (all of {names}, told apart by its column file)"
    description = group[0][1]
    columns = [column_text(column, description, details) for column in description.columns]
    return f"{names}: {some(columns, _MOST_COLUMNS) or 'a large table'}"
