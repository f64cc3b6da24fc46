"""An xlsx workbook, edited with openpyxl. What that would lose is named, so that the run asks."""

import io
import re
import warnings
import zipfile
from contextlib import suppress
from copy import copy
from datetime import datetime, time
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, MergedCell
from openpyxl.formula.translate import Translator

from onbelay.tools.documents.conversion import LARGEST_UNPACKED
from onbelay.tools.errors import ToolError
from onbelay.tools.tables.catalogue import key
from onbelay.tools.tables.cells import as_csv
from onbelay.tools.tables.editing.references import Axis, shift
from onbelay.tools.tables.editing.sheet import MOST_CELLS, Edit, Sheet
from onbelay.tools.tables.editing.spelling import Value
from onbelay.tools.tables.grids import NATIVE, UNCALCULATED, cell_of

# By the start of their path in the archive. openpyxl drops these, or writes them more plainly.
_NOT_KEPT = {
    "xl/charts/": "charts",
    "xl/drawings/drawing": "drawings",
    "xl/pivotTables/": "pivot tables",
    "xl/slicers/": "slicers",
    "xl/threadedComments/": "threaded comments",
    "xl/ctrlProps/": "form controls",
    "xl/embeddings/": "embedded objects",
    "xl/connections": "data connections",
    "xl/richData/": "pictures in cells",
}
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_SAMPLE = 50  # rows


class Workbook:
    def __init__(self, path: str, table: str, data: bytes) -> None:
        with warnings.catch_warnings(record=True) as dropped:
            warnings.simplefilter("always")
            self._book = _opened(path, data, rich_text=True, keep_vba=path.lower().endswith("m"))
            values = _opened(path, data, data_only=True)
        parts = zipfile.ZipFile(io.BytesIO(data)).namelist()
        self._not_kept = [
            w for start, w in _NOT_KEPT.items() if any(p.startswith(start) for p in parts)
        ]
        if any("will be removed" in str(warning.message) for warning in dropped):
            self._not_kept.append("extended formats")
        self._pages: dict[str, Any] = {}
        self.sheets: list[Sheet] = []
        filled = [page for page in self._book.worksheets if page.dimensions != "A1:A1"]
        for page in filled:
            name = key(page.title) if filled[1:] else table
            with suppress(ToolError):
                self.sheets.append(Sheet.of(name, _cells(page, values[page.title])))
                self._pages[name] = page
        if not self.sheets:
            raise ToolError("unreadable", f"{path} has no table of up to {MOST_CELLS:,} cells.")

    def edited(self, sheet: Sheet, edit: Edit) -> bytes:
        page = self._pages[sheet.name]
        places = [place for place, _ in edit.rows if place is not None]
        if places != sorted(places):
            raise ToolError(
                "not_supported", "A workbook's rows are not sorted. Export them instead."
            )
        added = [values for place, values in edit.rows if place is None]
        dropped = sorted(set(range(len(sheet.columns))) - {old for old, _ in edit.columns})
        new_columns = sum(old is None for old, _ in edit.columns)
        down = Axis([place + 1 for place in edit.removed(sheet)], sheet.end + 1, len(added))
        across = Axis([index + 1 for index in dropped], len(sheet.columns), new_columns)
        lost = [*self._not_kept, *shift(page, down, across)]
        if down.removed and _has_a_neighbour(sheet):
            lost.append("cells beside the table")
        if page.tables and edit.headings(sheet):
            lost.append("columns of its Excel table")
        end = down.last - len(down.removed)
        rows: list[tuple[int, int | None, dict[int, Value]]] = [
            (down.span(place + 1, place + 1, False)[0], place, values)
            for place, values in edit.rows
            if place is not None and values
        ]
        for number, values in enumerate(added, end + 1):
            if places:
                _continue_row(page, end, number)
            rows.append((number, None, values))
        if sheet.header is not None:
            for index, name in edit.headings(sheet).items():
                _write(page, sheet.header + 1, index, name, edit.columns[index][0] is None)
        for number, place, values in rows:
            for index, value in values.items():
                cell = page.cell(number, index + 1)
                if cell.data_type == "f" and place is None:
                    continue
                if cell.data_type == "f":
                    lost.append("formulas that get a value")
                stored = _stored(sheet, edit, place, index, value)
                if "%" in cell.number_format and isinstance(stored, int | float) and stored > 1:
                    edit.concerns.append(f"would show {stored} as {stored * 100:g}% in")
                _write(page, number, index, stored, edit.columns[index][0] is None)
        if lost:
            edit.concerns.append(f"cannot keep the {', '.join(dict.fromkeys(lost))} in")
        pages = self._book.worksheets
        if any(cell.data_type == "f" for one in pages for row in one.iter_rows() for cell in row):
            edit.notes.append("Its formulas get their values when it is next opened.")
        self._book.calculation.fullCalcOnLoad = True
        self._book.save(file := io.BytesIO())
        return file.getvalue()


def workbook_text(path: str, data: bytes) -> str:
    """All cells, with formulas as they are written, for comparing two versions."""
    with warnings.catch_warnings(action="ignore"):
        pages = _opened(path, data).worksheets
    rows = ([cell_of(v).strip(NATIVE) for v in row] for page in pages for row in _rows(page, True))
    return as_csv(rows)


def _opened(path: str, data: bytes, **options: bool) -> openpyxl.Workbook:
    try:
        if (
            sum(p.file_size for p in zipfile.ZipFile(io.BytesIO(data)).infolist())
            > LARGEST_UNPACKED
        ):
            raise ValueError("it unpacks to over 200 MB")
        return openpyxl.load_workbook(io.BytesIO(data), **options)
    except Exception as error:  # parsers fail on damaged files in every way
        raise ToolError("unreadable", f"{path} cannot be opened: {error}.") from None


def _rows(page: Any, values_only: bool) -> Any:
    if page.max_row * page.max_column > MOST_CELLS:
        raise ToolError("too_large", f"{page.title} has over {MOST_CELLS:,} cells.")
    return page.iter_rows(min_row=1, min_col=1, values_only=values_only)


def _cells(page: Any, calculated: Any) -> list[list[str]]:
    rows = [
        [
            UNCALCULATED if value is None and cell.data_type == "f" else cell_of(value)
            for cell, value in zip(cells, values, strict=True)
        ]
        for cells, values in zip(_rows(page, False), _rows(calculated, True), strict=True)
    ]
    for cells, texts in zip(_rows(page, False), rows, strict=True):  # a sum needs no label
        sums = (
            re.match(rf"=SUM\(\$?{c.column_letter}\$?\d+:", str(c.value))
            for c in cells
            if c.data_type == "f"
        )
        if any(sums):
            texts[0] = "Total"
    return rows


def _has_a_neighbour(sheet: Sheet) -> bool:
    """Whether more cells stand beyond an empty column."""
    columns = zip(*sheet.rows.values(), strict=True)
    filled = "".join("x" if any(column) else " " for column in columns)
    named = zip(filled, sheet.columns, strict=True)
    return " " in "".join("x" if not n.startswith("column") else f for f, n in named).strip()


def _stored(sheet: Sheet, edit: Edit, place: int | None, index: int, value: Value) -> object:
    """A number or a date, unless the column has its own as text."""
    old = edit.columns[index][0]
    spelling = sheet.spellings[old] if old is not None else None
    is_code = re.match(r"0\d", edit.spelled(sheet, place, index, value))
    if isinstance(value, int | float) and not (is_code or (spelling and spelling.example)):
        return float(f"{value:.15g}") if isinstance(value, float) else value
    others = (
        {row[old] for row in islice(sheet.rows.values(), _SAMPLE)} - {""}
        if old is not None
        else set()
    )
    if others and others <= {"true", "false"} and str(value).lower() in _TRUTHS:
        return _TRUTHS[str(value).lower()]
    if others and isinstance(value, str) and _ISO.match(value) and all(map(_ISO.match, others)):
        with suppress(ValueError):
            return datetime.fromisoformat(value).replace(tzinfo=None)
    return edit.spelled(sheet, place, index, value) or None


def _write(page: Any, row: int, index: int, value: object, is_new_column: bool) -> None:
    cell = page.cell(row, index + 1)
    if isinstance(cell, MergedCell):
        raise ToolError("not_supported", f"{cell.coordinate} is part of a merged cell.")
    if is_new_column and index:
        cell._style = copy(page.cell(row, index)._style)
        cell.number_format = "General"
    was = cell.number_format
    cell.value = ILLEGAL_CHARACTERS_RE.sub("", value) if isinstance(value, str) else value
    if isinstance(value, datetime) and value.time() == time() and was == "General":
        cell.number_format = "yyyy-mm-dd"
    if isinstance(value, str):
        cell.data_type = "s"  # also if it starts like a formula


def _continue_row(page: Any, source: int, target: int) -> None:
    """A new row gets the formats and formulas of the one above."""
    for above in page[source]:
        cell = page.cell(target, above.column)
        cell._style = copy(above._style)
        if above.data_type == "f" and isinstance(above.value, str):
            cell.value = Translator(above.value, above.coordinate).translate_formula(
                cell.coordinate
            )
