"""Refusing a sheet whose few cells lie far apart.

Its reader would hold every cell up to the farthest with a value, also the empty ones.
"""

import re
import zipfile
from functools import lru_cache, reduce
from pathlib import Path
from typing import IO

from onbelay.tools.documents.conversion import parsed_xml

_R = rb"""r\s*=\s*["']"""
_FAR = re.compile(_R + rb"(?:[A-Za-z]{2}|[A-Za-z](?:[2-9]\d{5}|\d{7}))")
_FILLED = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\b%s([A-Za-z]+)(\d+)["'][^>]*(?<!/)>(?!</)""" % _R)
_UNNAMED = re.compile(rb"<(?:\w+:)?c(?:/?>|\s(?!r=)(?![^>]*\b%s))" % _R)
_ROW_NUMBER = re.compile(rb"""<(?:\w+:)?row\s[^>]*?\b%s(\d+)["'][^>]*(?<!/)>""" % _R)
_MOST_SPANNED, _MOST_PER_FILLED = 6_000_000, 4  # cells


def check_spans(file: Path | IO[bytes]) -> None:
    """Raises ValueError if a sheet of an xlsx or ods file would fill the reader's memory."""
    with zipfile.ZipFile(file) as archive:
        for part in archive.namelist():
            if part == "content.xml":
                _check_repeats(archive.read(part))
            elif part.endswith(".xml") and b"sheetData" in (cells := archive.read(part)):
                check_span(cells)


def _check_repeats(content: bytes) -> None:
    """In an ods file, one element may stand for any number of cells."""
    from onbelay.tools.documents.open_document import attribute

    for table in parsed_xml(content).iter("{*}table") if b"-repeated=" in content else ():
        top = height = width = count = 0
        for row in table.iter("{*}table-row"):
            top, left = top + int(attribute(row, "number-rows-repeated", "1")), 0
            for cell in row:
                left += int(attribute(cell, "number-columns-repeated", "1"))
                if len(cell) or attribute(cell, "value-type"):
                    height, width, count = top, max(width, left), count + 1
        _check_area(height, width, count)


def check_span(cells: bytes) -> None:
    """The same check as `check_spans`, for the XML of one xlsx sheet."""
    if not _FAR.search(cells) and not _UNNAMED.search(cells):
        return
    height = width = 0
    for letters, number in (found.groups() for found in _FILLED.finditer(cells)):
        height, width = max(height, int(number)), max(width, column_of(letters) + 1)
    if _UNNAMED.search(cells):  # such a cell follows the one before it
        rows = cells.split(b"row>")
        height = max(height, len(rows), *map(int, _ROW_NUMBER.findall(cells)))
        width += max(len(re.findall(rb"[<:]c[\s/>]", row)) for row in rows)
    _check_area(height, width, cells.count(b"</c>") + cells.count(b":c>"))


def _check_area(height: int, width: int, cells: int) -> None:
    """Raises ValueError for a sheet that is far larger than the cells that its file spells out."""
    if height * width > max(_MOST_SPANNED, _MOST_PER_FILLED * cells):
        raise ValueError(
            f"its few cells are spread over {height:,} rows and {width:,} columns. Delete those "
            "that stand far off"
        )


@lru_cache(20_000)
def column_of(letters: bytes) -> int:
    """The number of a column, counted from 0."""
    return reduce(lambda total, letter: total * 26 + letter - ord("@"), letters.upper(), 0) - 1
