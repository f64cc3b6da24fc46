"""Where a sheet's cells end up when rows or columns are added, removed or reordered."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from onbelay.tools.office.xlsx.parts.areas import LAST_COLUMN, LAST_ROW, Area, Place


@dataclass(frozen=True)
class Shift:
    """Lines (rows, or else columns) are removed or added, and those after them make way."""

    is_rows: bool
    table: Area
    region: Area
    """The cells that move or go: whole lines, or only the table's part of them."""
    removed: Sequence[int] = ()
    added: Sequence[int] = ()
    """For each new line, the old one that it follows. Both lists are sorted."""
    extends: bool = True
    """Whether new lines are more of the table, which ranges that end before them take in."""

    def move_line(self, line: int) -> int | None:
        first, last = self.move_span(line, line)
        return first if first == last else None

    def move_span(self, first: int, last: int, grows: bool = False) -> tuple[int, int]:
        """The new first and last line of a span. If none is left, it ends before it starts."""
        limit, end = (
            (self.region.bottom, LAST_ROW) if self.is_rows else (self.region.right, LAST_COLUMN)
        )
        if first > limit or (first, last) == (1, end):
            return first, last
        new_first = first - bisect_left(self.removed, first) + bisect_left(self.added, first)
        taken_in = (bisect_right if grows and self.extends else bisect_left)(self.added, last)
        if last > limit:
            new_last = max(last, limit + len(self.added))
        elif last == end and first < end:  # "down to the end" stays so
            new_last = end
        else:
            new_last = last - bisect_right(self.removed, last) + taken_in
        return new_first, min(new_last, end)

    def move_area(self, area: Area, grows: bool = False) -> Area | None:
        if not self._covers(area):
            return area
        top, left, bottom, right = area
        if self.is_rows:
            grows = grows and left <= self.table.right and right >= self.table.left
            top, bottom = self.move_span(top, bottom, grows)
        else:
            grows = grows and top <= self.table.bottom and bottom >= self.table.top
            left, right = self.move_span(left, right, grows)
        return Area(top, left, bottom, right) if top <= bottom and left <= right else None

    def move_place(self, place: Place) -> Place | None:
        area = self.move_area(Area.of(place))
        return area.corner if area else None

    def affects(self, area: Area) -> bool:
        """Whether it has other contents afterwards, though references to it follow."""
        moved = self.move_area(area, grows=self.is_rows and area.top < area.bottom)
        if moved is None or moved.shape != area.shape:
            return True
        return moved == area and area.overlaps(self.region)

    def removes(self, place: Place) -> bool:
        return bool(self.removed) and self.move_place(place) is None

    def _covers(self, area: Area) -> bool:
        region, table = self.region, self.table
        if self.is_rows:
            return region.left <= area.left and area.right <= region.right
        if region.top <= area.top and area.bottom <= region.bottom:
            return True
        # `C:C` means the table's column, also if a title keeps the rest of it from moving.
        return table.left <= area.left and area.top <= table.top and area.bottom >= table.bottom


@dataclass(frozen=True)
class Sort:
    """Rows change places. What refers to one of them follows it, and longer ranges stay."""

    region: Area
    targets: Mapping[int, int]
    staying: frozenset[int]
    """Columns whose formulas read other rows, as a running balance does."""

    def move_area(self, area: Area, grows: bool = False) -> Area:
        top, left, bottom, right = area
        is_inside = self.region.left <= left and right <= self.region.right
        if top != bottom or not is_inside or (left == right and left in self.staying):
            return area
        return area.in_row(self.targets.get(top, top))

    def move_place(self, place: Place) -> Place:
        return self.move_area(Area.of(place)).corner

    def affects(self, area: Area) -> bool:
        is_inside = self.region.left <= area.left and area.right <= self.region.right
        return (area.top < area.bottom or not is_inside) and area.overlaps(self.region)

    def removes(self, place: Place) -> bool:
        """Whether what reads this cell from its own row is parted from it."""
        return place[1] in self.staying or not self.region.left <= place[1] <= self.region.right


@dataclass(frozen=True)
class Reorder:
    """Columns change places. A range of several then spans all of those that it had."""

    region: Area
    targets: Mapping[int, int]
    titles: frozenset[int]
    """Rows in the region that stay as they are."""
    exceptions: Mapping[Place, int] = field(default_factory=dict)
    """Cells that go to another column than the rest of their own."""
    is_rows: ClassVar[bool] = False

    def move_line(self, column: int) -> int:
        return self.targets.get(column, column)

    def move_area(self, area: Area, grows: bool = False) -> Area:
        if not self.reaches(area):
            return area
        if area.shape == (1, 1):
            return Area.of((area.top, self.exceptions.get(area.corner, self.move_line(area.left))))
        columns = [*map(self.move_line, (area.left, area.right, *self._columns_in(area)))]
        return area._replace(left=min(columns), right=max(columns))

    def move_place(self, place: Place) -> Place:
        return self.move_area(Area.of(place)).corner

    def reaches(self, area: Area) -> bool:
        is_a_title = area.top == area.bottom and area.top in self.titles
        return area.overlaps(self.region) and not is_a_title

    def widens(self, area: Area) -> bool:
        """Whether another column comes to stand between its own."""
        return self.move_area(area).shape != area.shape

    def affects(self, area: Area) -> bool:
        """Whether it does not simply move as a whole."""
        if not self.reaches(area):
            return False
        columns = (area.left, area.right, *self._columns_in(area))
        distances = {self.move_line(column) - column for column in columns}
        is_within = self.region.top <= area.top and area.bottom <= self.region.bottom
        is_whole = is_within and not any(row in area.rows for row in self.titles)
        return distances != {0} and (len(distances) > 1 or not is_whole)

    def removes(self, place: Place) -> bool:
        return False

    def _columns_in(self, area: Area) -> range:
        return range(max(area.left, self.region.left), min(area.right, self.region.right) + 1)


Move = Shift | Sort | Reorder
