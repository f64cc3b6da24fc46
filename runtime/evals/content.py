"""What a file holds, apart from how it was saved, so that equal results compare as equal."""

import re
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path, PurePosixPath

from onbelay.tools.documents.reading import read_document
from onbelay.tools.errors import ToolError
from onbelay.tools.tables.converting.cache import explained
from onbelay.tools.tables.grids import DATABASES, DELIMITED, NATIVE, WORKBOOKS
from onbelay.tools.tables.sheet_text import read_sheets

Sheets = dict[str, list[tuple[str, ...]]]


def sheets_of(name: str, data: bytes) -> Sheets | None:
    """The rows that are not empty, by sheet. None if it is no table that can be read."""
    if (suffix := PurePosixPath(name).suffix.lower()) in DELIMITED | WORKBOOKS | DATABASES:
        with tempfile.TemporaryDirectory() as folder, suppress(ToolError), explained(name):
            (path := Path(folder, f"table{suffix}")).write_bytes(data)
            return {
                title: [*filter(None, map(_values, grid.rows))] for title, grid in read_sheets(path)
            }
    return None


def text_of(name: str, data: bytes) -> str | None:
    """None if it has none that can be read without OCR."""
    with suppress(ToolError):
        return read_document(name, data, source=True).text or None
    rows = (row for sheet in (sheets_of(name, data) or {}).values() for row in sheet)
    return "\n".join(map("\t".join, rows)) or None


def content_of(name: str, data: bytes, loosely: bool = False) -> object:
    """Cells, or else lines, or else bytes. `loosely` drops sheets' names, headers and order."""
    if (sheets := sheets_of(name, data)) is not None:
        return [Counter(_below_header(rows)) for rows in sheets.values()] if loosely else sheets
    text = text_of(name, data)
    return data if text is None else lines_of(text)


def lines_of(text: str) -> list[str]:
    return [line.rstrip() for line in text.rstrip().splitlines()]


def _below_header(rows: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    return rows[1:] if rows[1:] and not any(cell[-1:].isdigit() for cell in rows[0]) else rows


def _values(row: list[str]) -> tuple[str, ...]:
    """12.50 is 12.5, and the last digits of a float depend on the order of a sum."""
    cells = [cell.removeprefix(NATIVE) for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return tuple(f"{float(c):.13g}" if re.fullmatch(r"-?\d+\.\d+", c) else c for c in cells)
