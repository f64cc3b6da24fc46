"""A workbook's sheets, and what other programs save under a workbook's name."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

from onbelay.tools.documents.conversion import COMPOUND_FILE, check_unpacked
from onbelay.tools.documents.sparse_sheets import check_span, check_spans
from onbelay.tools.tables.grids import UNCALCULATED, Grid, format_cell
from onbelay.tools.tables.reading import number_formats
from onbelay.tools.tables.reading.number_formats import Place
from onbelay.tools.tables.reading.sheet_xml import SheetXml


def detect_format(path: Path) -> str:
    """Many programs export `html` or delimited `text`, and call it xls."""
    with path.open("rb") as file:
        start = file.read(200)
    if start.startswith(b"PK"):
        return "ods" if b"opendocument" in start or path.suffix.lower() == ".ods" else "xlsx"
    if start.startswith(COMPOUND_FILE):
        return "xls"
    if re.match(rb"[\s\0\xef\xbb\xbf\xff\xfe]*<", start):
        return "html"
    return "text" if re.search(rb"[\t,;|\n]", start) else "unknown"


@contextmanager
def open_workbook(path: Path) -> Iterator[Any]:
    from python_calamine import CalamineWorkbook

    if zipfile.is_zipfile(path):
        check_unpacked(path.name, str(path))
        if detect_format(path) == "ods":
            check_spans(path)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        yield book


def is_too_spread(path: Path, name: str) -> bool:
    try:
        if detect_format(path) == "xlsx":
            check_span(SheetXml.of(path, name).cells)
    except ValueError:
        return True
    return False


@contextmanager
def open_sheet(path: Path, name: str) -> Iterator[Grid]:
    with ExitStack() as stack:
        book, kind = stack.enter_context(open_workbook(path)), detect_format(path)
        markup = SheetXml.of(path, name) if kind == "xlsx" else SheetXml()
        check_span(markup.cells)
        if markup.lacks_values:
            from onbelay.tools.office.xlsx.formulas.recalculation import fill_in_values

            computed = BytesIO(fill_in_values(path.name, path.read_bytes(), name))
            markup = SheetXml.of(computed, name)
            computed.seek(0)
            book = stack.enter_context(book.from_filelike(computed))
        formats, uncalculated = markup.formats(), markup.uncalculated()
        found = book.get_sheet_by_name(name, load_merged_cells=kind != "ods")
        if kind == "ods":
            formats, merged = number_formats.read_ods_formats(path, name)
        else:
            formats = number_formats.read_xls_formats(path, name) if kind == "xls" else formats
            merged = found.merged_cell_ranges or []
        rows = found.to_python(skip_empty_area=False) if merged or uncalculated or formats else []
        _fill_down(rows, merged)
        for (top, left), code in formats.items():
            value = rows[top][left] if top < len(rows) and left < len(rows[top]) else None
            if isinstance(value, int | float) and not isinstance(value, bool):
                rows[top][left] = number_formats.apply_format(value, code) or value
        _mark_uncalculated(rows, uncalculated)
        cells = (list(map(format_cell, row)) for row in rows or found.iter_rows())
        yield Grid(
            cells,
            notes=markup.notes,
            has_formulas=bool(uncalculated),
            left=found.start[1] if found.start and not rows else 0,
            sums=markup.sums(),
        )


def _fill_down(rows: list[list[Any]], merged: Any) -> None:
    """A label that is merged down several rows holds for each. An amount must count once."""
    reached: dict[int, int] = {}  # in each column, as areas of a damaged file may overlap
    for (top, left), (bottom, right) in sorted(merged):
        if reached.get(left, 0) < top < len(rows) and left == right < len(rows[top]):
            reached[left] = bottom
            for row in rows[top + 1 : bottom + 1]:
                row[left] = "" if isinstance(rows[top][left], int | float) else rows[top][left]


def _mark_uncalculated(rows: list[list[Any]], places: list[Place]) -> None:
    if places:
        rows += [[] for _ in range(max(top for top, _ in places) + 1 - len(rows))]
        width = max(*map(len, rows), *(left + 1 for _, left in places))
        for row in rows:
            row += [""] * (width - len(row))
    for top, left in places:
        rows[top][left] = UNCALCULATED
