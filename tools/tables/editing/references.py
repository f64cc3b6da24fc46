"""Adding and removing a sheet's rows and columns. openpyxl leaves references to us."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from openpyxl.formula.tokenizer import Token, Tokenizer
from openpyxl.utils import column_index_from_string, get_column_letter

_CORNER = re.compile(r"(?:(\$?)([A-Z]{1,3}))?(?:(\$?)(\d+))?")
_BROKEN = "#REF!"


@dataclass(frozen=True)
class Axis:
    """What happens to the rows, or to the columns. They count from 1."""

    removed: Sequence[int]
    last: int
    """The table's last, after which `added` new ones go."""
    added: int

    def span(self, first: int, last: int, grows: bool) -> tuple[int, int]:
        """Where a stretch ends up. If it `grows`, one that ends with the table goes on doing so."""
        reaches_new = last > self.last or (grows and last == self.last)
        return (
            first - bisect_left(self.removed, first) + (self.added if first > self.last else 0),
            last - bisect_right(self.removed, last) + (self.added if reaches_new else 0),
        )


def shift(page: Any, rows: Axis, columns: Axis) -> list[str]:
    """Move the cells and all that refers to them. Returns what could not follow."""
    if not (rows.removed or rows.added or columns.removed or columns.added):
        return []
    lost = _rewrite_formulas(page, rows, columns)
    merged = [area.coord for area in page.merged_cells.ranges]
    for area in merged:
        page.unmerge_cells(area)
    moves_cells = rows.removed or columns.removed or (rows.added and page.max_row > rows.last)
    cells, page._cells = page._cells, {}  # its own methods move every cell for each row
    for (row, column), cell in cells.items():
        (top, bottom), (left, right) = (
            rows.span(row, row, False),
            columns.span(column, column, False),
        )
        if top == bottom and left == right:
            cell.row, cell.column = top, left
            page._cells[top, left] = cell
    for area in merged:
        if (moved := _moved(area, rows, columns, False)) != _BROKEN:
            page.merge_cells(moved)
    for ranged in (page.auto_filter, *page.tables.values()):
        for one in (ranged, getattr(ranged, "autoFilter", None)):
            if one is not None and one.ref and not columns.removed:
                one.ref = _moved(one.ref, rows, columns, True)
    for row in page.iter_rows():
        for cell in (cell for cell in row if getattr(cell, "hyperlink", None)):
            cell.hyperlink.ref = cell.coordinate
    by_position = {
        "conditional formats": page.conditional_formatting,
        "validation rules": page.data_validations.dataValidation,
        "named ranges": page.parent.defined_names or page.defined_names,
        "hidden rows": any(row.hidden for row in page.row_dimensions.values()),
    }
    lost += [f"places of {name}" for name, has in by_position.items() if has and moves_cells]
    return lost + (["columns of its Excel table"] if page.tables and columns.removed else [])


def _rewrite_formulas(page: Any, rows: Axis, columns: Axis) -> list[str]:
    lost = []
    for other in page.parent.worksheets:
        for cell in (c for row in other.iter_rows() for c in row if c.data_type == "f"):
            if other is page and (cell.row in rows.removed or cell.column in columns.removed):
                continue
            if not isinstance(cell.value, str):
                lost.append("array formulas")
                continue
            tokens = Tokenizer(cell.value).items
            for token in (token for token in tokens if token.subtype == Token.RANGE):
                title, mark, area = token.value.rpartition("!")
                if (title.strip("'").replace("''", "'") or other.title) == page.title:
                    # A sum below the table takes in a new row. A running sum inside it does not.
                    grows = other is not page or cell.row > rows.last or cell.column > columns.last
                    is_fixed = len(re.findall(r"\$\d", area)) == 2
                    grows = ":" in area and (grows or is_fixed)
                    token.value = title + mark + _moved(area, rows, columns, grows)
            formula = "=" + "".join(token.value for token in tokens)
            if formula.count(_BROKEN) > cell.value.count(_BROKEN):
                lost.append("formulas that use the removed cells")
            cell.value = formula
    return lost


def _moved(area: str, rows: Axis, columns: Axis, grows: bool) -> str:
    """`B2:B9`, `$A$1`, `C:C` or `2:5`. A name stays as it is."""
    corners = [found for part in area.split(":") if (found := _CORNER.fullmatch(part))]
    if len(corners) != area.count(":") + 1:
        return area
    if not corners[1:] and not (corners[0][2] and corners[0][4]):
        return area
    first, last = corners[0], corners[-1]
    letters, numbers = ["", ""], ["", ""]
    if first[2] and last[2]:
        start, end = column_index_from_string(first[2]), column_index_from_string(last[2])
        start, end = columns.span(start, end, False)
        if start > end:
            return _BROKEN
        letters = [first[1] + get_column_letter(start), last[1] + get_column_letter(end)]
    if first[4] and last[4]:
        start, end = rows.span(int(first[4]), int(last[4]), grows)
        if start > end:
            return _BROKEN
        numbers = [f"{first[3]}{start}", f"{last[3]}{end}"]
    return ":".join(map(str.__add__, letters[: len(corners)], numbers))
