"""Many small files with the same header as one grid. Converting each would take far longer."""

import re
from collections.abc import Sequence
from pathlib import Path

from onbelay.tools.tables import grids
from onbelay.tools.tables.grids import Grid
from onbelay.tools.tables.layout.headers import Layout
from onbelay.tools.tables.layout.totals import may_be_no_data
from onbelay.tools.tables.values.dates import MONTHS

LEAST_FILES = 12
_LARGEST_FILE = 200_000


def can_join(paths: Sequence[Path]) -> bool:
    return len(paths) >= LEAST_FILES and all(
        path.suffix.lower() in grids.DELIMITED and path.stat().st_size <= _LARGEST_FILE
        for path in paths
    )


def name_series(file: str) -> str:
    """What the names of monthly or numbered files have in common."""
    folder, _, name = file.lower().rpartition("/")
    words = re.findall(r"[^\W\d_]+", name)
    return f"{folder}/{' '.join(word for word in words if word not in MONTHS)}"


def read_series(paths: Sequence[Path], names: Sequence[str]) -> Grid:
    """With a column `file`. Raises ValueError unless each is only a header and plain rows."""
    with grids.open_delimited(paths[0]) as grid:
        layout, separator = Layout(grid), grid.separator
    if layout.header_row != 0 or layout.start != 1 or "file" in map(str.lower, layout.names):
        raise ValueError
    rows = [[*layout.header, "file"]]
    for path, name in zip(paths, names, strict=True):
        with grids.open_delimited(path, separator) as grid:
            header, *body = (row for row in grid.rows if any(row))
        if [cell.strip() for cell in header] != layout.header or not all(layout.header):
            raise ValueError
        if any(len(row) != len(header) or row == header or may_be_no_data(row) for row in body):
            raise ValueError
        rows += ([*row, name] for row in body)
    return Grid(iter(rows), separator, has_layout=False)
