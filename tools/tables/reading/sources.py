"""Which tables a file holds, and the cells of each."""

import json
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from onbelay.tools.documents.cache import Converter
from onbelay.tools.documents.conversion import Rows
from onbelay.tools.documents.reading import (
    BY_OCR,
    DOCUMENTS,
    LARGEST_READ,
    PAGES,
    Document,
    markdown_tables,
    read_document,
)
from onbelay.tools.errors import ToolError
from onbelay.tools.tables import grids
from onbelay.tools.tables.grids import Grid
from onbelay.tools.tables.layout.stacked import Stack
from onbelay.tools.tables.reading import forms, logs, nested_json, series, sheets

WITH_TABLES = (*DOCUMENTS, *PAGES, ".md")
"""Documents, whose tables are called table1, table2 and so on."""
_LARGEST_SEARCHED = 500_000  # bytes, for tables under the first
_LARGEST_OPENED = 2_000_000
_MOST_SEARCHED_ROWS = 5000
# A row with at most one cell, or an empty heading between two others.
_GAP = re.compile(rb"\n[^\n,;\t|]*[,;\t| \0]*\r?\0?\n[^\n]|\A[^\n]*?[^,;\t\n][,;\t]{2}")


def list_parts(path: Path, converter: Converter) -> list[str]:
    """A file's own table has an empty name. A table below a sheet's first is SHEET/NAME."""
    match _detect_kind(path):
        case "delimited":
            is_small = path.stat().st_size <= _LARGEST_SEARCHED
            if not (is_small and _GAP.search(path.read_bytes().rstrip())):
                return [""]
            with grids.open_delimited(path) as grid:
                return _list_stacked(grid)
        case "log":
            return [""] if logs.is_named_as_log(path.name) or logs.reads_like_a_log(path) else []
        case "json":
            return ["", *nested_json.find_inner_lists(path)]
        case "database":
            return grids.list_database_tables(path)
        case "document":
            return [f"table{n}" for n in range(1, len(_read_document(path, converter).tables) + 1)]
        case "workbook":
            return _list_sheets(path)
    return [""]


def open_grid(
    paths: Sequence[Path], part: str, converter: Converter
) -> AbstractContextManager[Grid | None]:
    """None for a format that DuckDB reads by itself.

    Several paths are forms, or a series if `part` lists their names in JSON.
    """
    if paths[1:]:
        grid = series.read_series(paths, json.loads(part)) if part else forms.read_forms(paths)
        return nullcontext(grid)
    match _detect_kind(path := paths[0]):
        case "delimited":
            return grids.open_delimited(path)
        case "log":
            return logs.open_log(path)
        case "json" if part:
            return nullcontext(nested_json.read_inner_list(path, part))
        case "database":
            return grids.open_database_table(path, part)
        case "workbook":
            return sheets.open_sheet(path, part.partition("/")[0])
        case "document":
            document = _read_document(path, converter)
            rows = document.tables[int(part.removeprefix("table")) - 1]
            notes = (BY_OCR if document.by_ocr else "", document.encoding_note)
            return nullcontext(Grid(iter(rows), notes=tuple(filter(None, notes))))
    return nullcontext()


def name_in_stack(path: Path, part: str) -> str:
    kind = _detect_kind(path)
    return part if kind == "delimited" else part.partition("/")[2] if kind == "workbook" else ""


def is_text(path: Path) -> bool:
    return _detect_kind(path) in ("delimited", "log", "json")


def _detect_kind(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix in grids.WORKBOOKS:
        return {"html": "document", "text": "delimited"}.get(sheets.detect_format(path), "workbook")
    if suffix in grids.DELIMITED or (suffix == ".txt" and grids.has_tabs(path)):
        return "delimited"
    if suffix in logs.UNMARKED or logs.is_named_as_log(path.name):
        return "log"
    if suffix in grids.JSON:
        return "json"
    return "database" if suffix in grids.DATABASES else "document" if suffix in WITH_TABLES else ""


def _list_stacked(grid: Grid) -> list[str]:
    with suppress(ValueError):  # its conversion will say why
        return Stack(grid).list_names()
    return [""]


def _list_sheets(path: Path) -> list[str]:
    with sheets.open_workbook(path) as book:
        if path.stat().st_size > _LARGEST_OPENED:  # too slow to look into for an overview
            return list(book.sheet_names)
        found = []
        for name in book.sheet_names:
            if sheets.is_too_spread(path, name):  # its conversion will say so
                found.append(name)
                continue
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = (list(map(grids.format_cell, row)) for row in sheet.iter_rows())
            is_searched = sheet.width and sheet.height <= _MOST_SEARCHED_ROWS
            below = _list_stacked(Grid(rows))[1:] if is_searched else []
            found += [name, *(f"{name}/{one}" for one in below)] if sheet.width else []
        return found


def _read_document(path: Path, converter: Converter) -> Document:
    if path.stat().st_size > LARGEST_READ:
        raise ToolError("too_large", f"{path.name} is over {LARGEST_READ // 10**6} MB. Split it.")
    if path.suffix.lower() in grids.WORKBOOKS:
        data = path.read_bytes()
        if b"urn:schemas-microsoft-com:office:spreadsheet" in data[:2000] and b"<Row" in data:
            return Document("", tables=_read_xml_sheets(data))
        return read_document(f"{path.name}.html", data)
    document = converter.document(path, path.name, path.read_bytes)
    is_markdown = path.suffix.lower() == ".md"
    return Document("", tables=markdown_tables(document.text)) if is_markdown else document


def _read_xml_sheets(data: bytes) -> list[Rows]:
    """Excel's XML of 2003, in which a cell after empty ones names its column."""
    from onbelay.tools.documents.conversion import parsed_xml
    from onbelay.tools.documents.open_document import attribute

    tables: list[Rows] = []
    for table in parsed_xml(data.strip()).iter("{*}Table"):
        tables.append([])
        for row in table.iter("{*}Row"):
            tables[-1].append(cells := list[str]())
            for cell in row.iter("{*}Cell"):
                cells += [""] * (min(int(attribute(cell, "Index", "1")), 20_000) - 1 - len(cells))
                is_number = any(attribute(value, "Type") == "Number" for value in cell)
                cells.append((grids.NATIVE if is_number else "") + cell.findtext("{*}Data", ""))
                cells += [""] * min(int(attribute(cell, "MergeAcross", "0")), 20_000)
    return [rows for rows in tables if rows]
