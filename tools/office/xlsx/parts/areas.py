"""Rectangles of cells, and how they are written. Rows and columns count from 1."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from onbelay.tools.documents.sparse_sheets import column_of

LAST_ROW, LAST_COLUMN = 1_048_576, 16_384
Place = tuple[int, int]
"""A row and a column."""
_CORNER = re.compile(r"(\$?)([A-Za-z]{0,3})(\$?)(\d*)")


class Area(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def of(cls, place: Place) -> "Area":
        return cls(*place, *place)

    def __str__(self) -> str:
        first, last = name_cell(self.corner), name_cell((self.bottom, self.right))
        return first if first == last else f"{first}:{last}"

    @property
    def corner(self) -> Place:
        return self.top, self.left

    @property
    def rows(self) -> range:
        return range(self.top, self.bottom + 1)

    @property
    def columns(self) -> range:
        return range(self.left, self.right + 1)

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top + 1, self.right - self.left + 1

    def in_row(self, row: int) -> "Area":
        """The same columns, in that row alone."""
        return self._replace(top=row, bottom=row)

    def places(self) -> Iterator[Place]:
        return ((row, column) for row in self.rows for column in self.columns)

    def holds(self, place: Place) -> bool:
        return self.top <= place[0] <= self.bottom and self.left <= place[1] <= self.right

    def overlaps(self, other: "Area") -> bool:
        shares_rows = self.top <= other.bottom and other.top <= self.bottom
        return shares_rows and self.left <= other.right and other.left <= self.right


WHOLE_SHEET = Area(1, 1, LAST_ROW, LAST_COLUMN)


class Reference(NamedTuple):
    """An area as a formula has it: `$B$2:B9`, `C:C` or `2:5`."""

    area: Area
    fixed: tuple[bool, ...]
    """For each side of the area, whether it stays when the formula is copied."""
    has_rows: bool
    has_columns: bool
    is_range: bool

    @classmethod
    def parse(cls, text: str) -> "Reference | None":
        """None if it names no cells, as `ZZZ9` or `#REF!`."""
        start, colon, end = text.partition(":")
        first = _CORNER.fullmatch(start)
        last = _CORNER.fullmatch(end) if colon else first
        if not first or not last:
            return None
        has_rows, has_columns = bool(first[4] and last[4]), bool(first[2] and last[2])
        if not (has_rows or has_columns) or not (colon or (has_rows and has_columns)):
            return None
        top, bottom, left, right = (1, True), (LAST_ROW, True), (1, True), (LAST_COLUMN, True)
        if has_rows:
            mark = 3 if has_columns else 1
            top, bottom = (int(first[4]), bool(first[mark])), (int(last[4]), bool(last[mark]))
        if has_columns:
            left = column_number(first[2]), bool(first[1])
            right = column_number(last[2]), bool(last[1])
        if top[0] > bottom[0]:
            top, bottom = bottom, top
        if left[0] > right[0]:
            left, right = right, left
        if top[0] < 1 or bottom[0] > LAST_ROW or right[0] > LAST_COLUMN:
            return None
        area = Area(top[0], left[0], bottom[0], right[0])
        return cls(area, (top[1], left[1], bottom[1], right[1]), has_rows, has_columns, bool(colon))

    def format(self, area: Area) -> str:
        """Another area, written in the same way."""
        first = self._format_corner(area.top, area.left, *self.fixed[:2])
        if not self.is_range and area.shape == (1, 1):
            return first
        return f"{first}:{self._format_corner(area.bottom, area.right, *self.fixed[2:])}"

    def copy_by(self, down: int, across: int) -> Area:
        """What it means in a copy of its formula. Past an edge of the sheet, it wraps around."""
        (top, left, bottom, right), fixed = self.area, self.fixed
        return Area(
            top if fixed[0] else (top + down - 1) % LAST_ROW + 1,
            left if fixed[1] else (left + across - 1) % LAST_COLUMN + 1,
            bottom if fixed[2] else (bottom + down - 1) % LAST_ROW + 1,
            right if fixed[3] else (right + across - 1) % LAST_COLUMN + 1,
        )

    def _format_corner(
        self, row: int, column: int, is_row_fixed: bool, is_column_fixed: bool
    ) -> str:
        letters = "$" * is_column_fixed + column_letters(column) if self.has_columns else ""
        return f"{letters}{'$' * is_row_fixed}{row}" if self.has_rows else letters


def parse_areas(text: str | None) -> list[Area]:
    """The areas in an attribute such as `ref` or `sqref`."""
    return [found.area for part in (text or "").split() if (found := Reference.parse(part))]


def name_cell(place: Place) -> str:
    return f"{column_letters(place[1])}{place[0]}"


@cache
def column_letters(number: int) -> str:
    rest, last = divmod(number - 1, 26)
    return (column_letters(rest) if rest else "") + chr(ord("A") + last)


@cache
def column_number(letters: str | bytes) -> int:
    return column_of(letters.encode() if isinstance(letters, str) else letters) + 1
