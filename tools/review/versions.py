"""A file as it was or as it would be, in the form in which a person compares the two."""

import re
import zipfile
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from onbelay.tools.access.redaction import Redaction
from onbelay.tools.changes.change_set import Entry
from onbelay.tools.documents.reading import LARGEST_READ, SLIDES, WORD, read_document
from onbelay.tools.errors import ToolError
from onbelay.tools.tables.cells import as_csv, format_stored
from onbelay.tools.tables.grids import DELIMITED, WORKBOOKS, Grid, detect_separator
from onbelay.tools.tables.reading import sheets
from onbelay.tools.text.decoding import decode

_SAMPLE = 100_000  # characters
UNREADABLE = (ToolError, OSError, ValueError)
"""What `read_version` raises for a file that is binary, large or gone."""


def read_version(
    name: str, entry: Entry | None, file: Path
) -> tuple[dict[str, str], dict[str, str]]:
    """Its text by sheet. Any other file has one text, with no name. A text file also has a form."""
    if entry is None or entry.kind != "file":
        return {}, {}
    if file.stat().st_size > LARGEST_READ:
        raise ToolError("too large")
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in WORKBOOKS:
        return _read_sheets(file), _count_formulas(file)
    if suffix in (*WORD, *SLIDES):
        return {"": read_document(name, file.read_bytes(), source=True).text}, {}
    text, encoding = decode(name, data := file.read_bytes())
    form = {"line ends": "CRLF" if "\r\n" in text else "LF"} if "\n" in text else {}
    form["byte order mark"] = "yes" if data.startswith(BOM_UTF8) else "no"
    if suffix in DELIMITED and text.strip():
        form["separator"] = repr(detect_separator(text[:_SAMPLE]))
    if not text.isascii() or encoding != "utf-8":  # of code pages, which one is only a guess
        form["encoding"] = (
            encoding.removesuffix("-sig") if encoding.startswith("utf-") else "a code page"
        )
    return {"": text}, form


def describe_forms(had: dict[str, str], gets: dict[str, str]) -> list[str]:
    return [
        f"{key} {had[key]} -> {gets[key]}" for key in had if had[key] != gets.get(key, had[key])
    ]


def redact_versions(redaction: Redaction, name: str, *versions: str) -> list[list[str]]:
    """Their lines. One may have lost the heading or the label by which its secret was known."""
    texts = [redaction.source(name, version) for version in versions]
    return [text.splitlines() for text in map(redaction.masker([name]), texts)]


def _count_formulas(file: Path) -> dict[str, str]:
    """A formula and its value look the same in a cell."""
    if sheets.detect_format(file) != "xlsx":
        return {}
    with zipfile.ZipFile(file) as book:
        parts = (book.read(name) for name in book.namelist() if "worksheets/" in name)
        return {"formulas": str(sum(len(re.findall(rb"<(?:\w+:)?f[ >]", part)) for part in parts))}


def _read_sheets(file: Path) -> dict[str, str]:
    from python_calamine import CalamineError

    texts = {}
    try:
        with sheets.open_workbook(file) as book:
            titles = book.sheet_names
        for title in titles:
            with sheets.open_sheet(file, title) as grid:
                texts[title] = format_grid(grid)
    except CalamineError as error:
        raise ValueError(error) from None
    return texts


def format_grid(grid: Grid) -> str:
    return format_rows(list(map(format_stored, row)) for row in grid.rows)


def format_rows(rows: Iterable[Sequence[str]]) -> str:
    """As CSV, with each row on one line."""
    return as_csv(["↵".join(cell.splitlines()) for cell in row] for row in rows)
