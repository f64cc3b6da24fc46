"""The order in which a slide is read: from the top down, and from the left on one level."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

_LEVEL = 0.25  # of the lower height: tops that differ by less are level
_MOST_COMPARED = 500


@dataclass(eq=False)
class Shape:
    element: Any
    left: float
    top: float
    width: float
    height: float
    members: list["Shape"] = field(default_factory=list)
    """Of a group, placed as on the slide."""

    @classmethod
    def group(cls, members: list["Shape"]) -> "Shape":
        left, top = min(one.left for one in members), min(one.top for one in members)
        right = max(one.left + one.width for one in members)
        bottom = max(one.top + one.height for one in members)
        return cls(None, left, top, right - left, bottom - top, members)

    def holds_middle_of(self, other: "Shape") -> bool:
        across, down = other.left + other.width / 2, other.top + other.height / 2
        return 0 < across - self.left < self.width and 0 < down - self.top < self.height


def sort_for_reading(shapes: list[Shape]) -> Iterator[Any]:
    """A group is read as one, unless another shape stands among its members."""
    loose = list(_ungroup_overlapped(shapes, shapes[:_MOST_COMPARED]))
    levels: list[list[Shape]] = []
    for shape in sorted(loose, key=lambda shape: shape.top):
        first = levels[-1][0] if levels else None
        if first and shape.top - first.top <= _LEVEL * min(first.height, shape.height):
            levels[-1].append(shape)
        else:
            levels.append([shape])
    for level in levels:
        for shape in _sort_level(level):
            yield from sort_for_reading(shape.members) if shape.members else [shape.element]


def _sort_level(level: list[Shape]) -> list[Shape]:
    """Shapes that start above each other stay in that order."""
    ordered = sorted(level, key=lambda shape: shape.left)
    first = ordered[0]
    is_one_column = ordered[-1].left < first.left + first.width / 2
    return level if is_one_column else ordered


def _ungroup_overlapped(shapes: Iterable[Shape], around: list[Shape]) -> Iterator[Shape]:
    for shape in shapes:
        others = [other for other in around if other is not shape] if shape.members else []
        if any(map(shape.holds_middle_of, others)):
            yield from _ungroup_overlapped(shape.members, others)
        else:
            yield shape
