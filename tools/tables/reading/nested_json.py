"""The lists inside a JSON file, each as a flat table that repeats what stands above it."""

import json
from collections import defaultdict
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from onbelay.tools.files.long_text import open_text
from onbelay.tools.tables.grids import Grid, format_cell

LARGEST = 20_000_000
_DEEPEST = 12
_LEAST_ALIKE = 3
Row = dict[str, Any]
Keys = tuple[str, ...]
"""Those that lead to a value."""


def flatten(record: Any, prefix: str = "") -> Row:
    """With `a_b` for the field b of its field a."""
    if not isinstance(record, dict):
        return {prefix.rstrip("_") or "value": record}
    fields = (flatten(value, f"{prefix}{name}_") for name, value in record.items())
    return {name: value for field in fields for name, value in field.items()}


def find_inner_lists(path: Path) -> dict[str, list[Row]]:
    """By name. There are none if the file's own table is flat already."""
    tables: defaultdict[Keys, list[Row]] = defaultdict(list)
    if path.stat().st_size > LARGEST:
        return {}
    with open_text(path) as file, suppress(ValueError, RecursionError):
        is_lines = path.suffix.lower() != ".json"
        lines = (json.loads(line) for line in file if line.strip())
        data: Any = list(lines) if is_lines else json.load(file)
        _collect_rows(data, (), {}, tables)
        tops = [one for one in tables if not any(one[:n] in tables for n in range(len(one)))]
        if len(tops) == 1 and isinstance(data[tops[0][0]] if tops[0] else data, list):
            del tables[tops[0]]  # the file's own table
    last = [place[-1] if place else "entries" for place in tables]
    return {
        name if last.count(name) == 1 else "_".join(place): rows
        for name, (place, rows) in zip(last, tables.items(), strict=True)
    }


def _collect_rows(value: Any, place: Keys, above: Row, tables: dict[Keys, list[Row]]) -> None:
    if len(place) > _DEEPEST:
        return
    if (records := _list_records(value, is_in_a_record=bool(above))) is None:
        for name, inner in value.items() if isinstance(value, dict) else ():
            _collect_rows(inner, (*place, name), above, tables)
        return
    for record in records:
        own = flatten(record) if isinstance(record, dict) else {(*place, "value")[-2]: record}
        own = {name: cell for name, cell in own.items() if not isinstance(cell, list)}
        tables[place].append(above | own)
        prefix = f"{place[-1]}_" if place else "parent_"
        parent = above | {prefix + name: cell for name, cell in own.items()}
        for name, inner in record.items() if isinstance(record, dict) else ():
            _collect_rows(inner, (*place, name), parent, tables)


def _list_records(value: Any, is_in_a_record: bool) -> list[Any] | None:
    """A list's items, or the values of an object that has like objects under its keys."""
    if isinstance(value, list):
        has_objects = any(isinstance(item, dict) for item in value)
        return value if value and (has_objects or is_in_a_record) else None
    if not isinstance(value, dict) or len(value) < _LEAST_ALIKE:
        return None
    shapes = [set(item) if isinstance(item, dict) else set() for item in value.values()]
    if not set.intersection(*shapes):
        return None
    return [{"key": name} | item for name, item in value.items()]


def read_inner_list(path: Path, name: str) -> Grid:
    rows = find_inner_lists(path)[name]
    names = list(dict.fromkeys(field for row in rows for field in row))
    cells = ([format_cell(row.get(field)) for field in names] for row in rows)
    return Grid(chain([names], cells), ",", has_layout=False)
