"""Writing an edit into a workbook: what each new cell stores, so that it reads as was meant."""

import io
import re
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import Any

from onbelay.tools.office.xlsx.editing import Formatted, SheetEdit, edit_sheet
from onbelay.tools.tables.description import Extent
from onbelay.tools.tables.editing.edit import Cells, Edit, NewCell
from onbelay.tools.tables.grids import NATIVE
from onbelay.tools.tables.reading.number_formats import apply_format
from onbelay.tools.tables.reading.sheet_xml import SheetXml
from onbelay.tools.tables.values.dates import TIME
from onbelay.tools.tables.values.numbers import SIGN
from onbelay.tools.tables.values.units import name_unit


def write_workbook(
    name: str, data: bytes, title: str, extent: Extent, rows: range, edit: Edit
) -> tuple[bytes, list[str], list[str]]:
    """The new file, notes for the answer, and reasons to ask first."""
    has_values = edit.cells or edit.totals or edit.added
    formats = SheetXml.of(io.BytesIO(data), title).formats() if has_values else {}
    right = max(extent.columns) + 1
    new = sorted(index for index in edit.headings if index >= right)
    numbers = {index: index + 1 for index in extent.columns}
    numbers |= {index: number for number, index in enumerate(new, right + 1)}
    codes: dict[int, dict[str, str]] = {index: {} for index in numbers}
    for column, code in {(column, code) for (row, column), code in formats.items() if row in rows}:
        if column in extent.columns:
            codes[column][_find_unit(apply_format(1, code) or "")] = code

    def stored(place: int, cells: Cells) -> dict[int, Any]:
        """`place` is that of the row whose formats the cells have."""
        return {
            numbers[index]: _convert_cell(cell, formats.get((place, index), ""), codes[index])
            if index < right
            else _convert_cell(replace(cell, like=""), "", {})
            for index, cell in cells.items()
        }

    values = {
        (place + 1, column): value
        for place, cells in (edit.cells | edit.totals).items()
        for column, value in stored(place, cells).items()
    }
    for place in extent.headers:
        values |= {(place + 1, numbers[index]): text for index, text in edit.headings.items()}
    added = [row for row in edit.added if not row.is_summary]
    change = SheetEdit(
        sheet=title,
        rows=range(rows.start + 1, rows.stop + 1),
        columns=range(min(extent.columns) + 1, right + 1),
        header=extent.headers[0] + 1 if extent.headers else None,
        values=values,
        deleted_rows=[place + 1 for place in edit.removed],
        order=[place + 1 for _, place in sorted(edit.order.items())],
        new_rows=[stored(row.after, row.cells) for row in added],
        new_row_places=[row.after + 1 for row in added],
        summary_rows=[(r.after + 1, stored(r.after, r.cells)) for r in edit.added if r.is_summary],
        dropped_columns=[index + 1 for index in edit.dropped],
        added_columns=len(new),
        column_moves={old + 1: new + 1 for old, new in edit.column_moves.items()},
        own_rows=[place + 1 for place in (extent.top, *extent.summaries)],
        title_rows=[place + 1 for place in edit.titles],
    )
    done = edit_sheet(name, data, change)
    return done.data, done.notes, done.concerns


def _convert_cell(cell: NewCell, code: str, codes: dict[str, str]) -> object:
    """`code` is the cell's format, if that shows more than a value. `codes` are its column's."""
    value = cell.value
    if isinstance(value, str):
        is_padded = code and value.isdecimal() and apply_format(int(value), code) == value
        return int(value) if is_padded else value
    if isinstance(value, date):
        if cell.like.startswith(NATIVE):  # a count of days, or 20260131
            return int(cell.text) if cell.text.isdecimal() else value
        clock = re.search(TIME, cell.text)
        is_text = cell.like and not re.fullmatch(r"\d{4}-\d\d-\d\d(?: [\d:.]+)?", cell.like)
        return cell.text if is_text or (clock and clock[5]) else value
    if not isinstance(value, int | float) or isinstance(value, bool):
        return value
    if cell.like and not cell.like.startswith(NATIVE) and not (code or codes):
        return cell.text  # the column has its numbers as text
    shown = _find_unit(apply_format(1, code) or "")
    unit = _find_unit(cell.text) or ("" if _find_unit(cell.like) else shown)
    number = float(Decimal(repr(value)) / 100) if unit == "%" else value
    if unit == shown:
        return number
    plain = {"": "General", "%": "0.00%"}.get(unit, f'"{unit}"#,##0.00')
    return Formatted(number, codes.get(unit, plain))


def _find_unit(text: str) -> str:
    found = re.search(SIGN, text)
    return name_unit(found[0]) if found else ""
