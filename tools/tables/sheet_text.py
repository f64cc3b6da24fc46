"""A workbook or a database as text: the cells of each sheet as CSV, under its name."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath

from onbelay.tools.documents.cache import Converter
from onbelay.tools.documents.reading import Document
from onbelay.tools.tables.cells import format_stored
from onbelay.tools.tables.converting.cache import explained
from onbelay.tools.tables.grids import DATABASES, WORKBOOKS, Grid
from onbelay.tools.tables.reading import sources
from onbelay.tools.workspace import Workspace

_MOST_OF_A_SHEET, _MOST_OF_A_DATABASE = 20_000, 20  # rows


def read_any_file(workspace: Workspace, path: str, source: bool = False) -> Document:
    """As `Workspace.document`, which refuses workbooks and databases."""
    if (suffix := PurePosixPath(path).suffix.lower()) not in WORKBOOKS | DATABASES:
        return workspace.document(path, source)
    is_book = suffix in WORKBOOKS
    kind, most = ("Sheet", _MOST_OF_A_SHEET) if is_book else ("Table", _MOST_OF_A_DATABASE)
    name, texts, cut = workspace.existing_file(path), [], []
    workspace.consult(f"{name}-wal")
    with explained(name):
        for title, grid in read_sheets(workspace.paths.at(name)):
            text = workspace.redaction.source(f"{name}.csv", _format_rows(grid, most))
            texts.append(f"[{kind} {title or name}]\n{text}")
            cut += [] if next(grid.rows, None) is None else [title or name]
    gap = f"{', '.join(cut)} after row {most}. Use query_database" if cut else ""
    return Document("\n".join(texts), gap=gap)


def read_sheets(path: Path) -> Iterator[tuple[str, Grid]]:
    """Each whole, also where it holds several tables."""
    for part in sources.list_parts(path, Converter()):
        if not sources.name_in_stack(path, part):
            with sources.open_grid([path], part, Converter()) as grid:
                yield part, grid or Grid(iter(()))


def _format_rows(grid: Grid, most: int) -> str:
    """Empty rows and columns stay, so that a cell's address can be counted."""
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    for row in islice(grid.rows, most):
        writer.writerow([""] * grid.left + [*map(format_stored, row)] if any(row) else [])
    return text.getvalue().rstrip("\n")
