"""A new workbook from CSV, in the form in which read_file shows one."""

import csv
import io
import re
from contextlib import suppress
from datetime import date

import openpyxl

from onbelay.tools.errors import ToolError
from onbelay.tools.tables.grids import detect_separator
from onbelay.tools.text.display import spelled_out

_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(\.\d+)?")  # 007 and a card's number stay text
_TITLE = re.compile(r"[^\\/*?:\[\]]{1,31}")


def build_workbook(text: str) -> bytes:
    """A line `[Sheet NAME]` starts a sheet. Numbers, ISO dates and formulas are stored as such."""
    first, *rest = re.split(r"(?m)^\[Sheet (.+)\]\r?$\n?", text)
    parts = ["Sheet1", first, *rest] if first.strip() or not rest else rest
    book = openpyxl.Workbook(write_only=True)
    for title, body in zip(parts[::2], parts[1::2], strict=True):
        if not _TITLE.fullmatch(title) or title.lower() in map(str.lower, book.sheetnames):
            hint = "Give each its own, of up to 31 characters and without \\ / * ? : [ ]."
            raise ToolError("bad_content", f"{title} cannot be a sheet's name.", hint)
        sheet = book.create_sheet(title)
        for row in csv.reader(io.StringIO(body, newline=""), delimiter=detect_separator(body)):
            sheet.append([_parse_cell(cell) for cell in row])
    book.save(file := io.BytesIO())
    return file.getvalue()


def _parse_cell(cell: str) -> object:
    if number := _NUMBER.fullmatch(cell):
        return float(cell) if number[1] else int(cell)
    if re.fullmatch(r"\d{4}-\d\d-\d\d", cell):
        with suppress(ValueError):
            return date.fromisoformat(cell)
    return spelled_out(cell) or None
