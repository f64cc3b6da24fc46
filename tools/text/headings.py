"""The headings that a line of a text stands under, for a person who sees only that line."""

import re
from collections.abc import Iterator, Sequence

_FARTHEST = 5000  # lines
_LONGEST_TITLE = 60
_RANKED = re.compile(r"(#{1,6}) \S|\s*<h([1-6])\b", re.IGNORECASE)
_SECTION = re.compile(r"\[.+\]$|[=*-]{2,} *\w.* *[=*-]{2,}$")
_UNDERLINE = re.compile(r"([=~-])\1{2,}\s*$")
_SETTING = re.compile(r"[:=|] *\S|^[-*+•] ")
_LONGEST_RECORD = 50  # lines


def find_headings(lines: Sequence[str], place: int) -> list[str]:
    """From the outermost. They are found by their form: marks, indentation, a gap above them."""
    parents = list(_find_parents(lines, place))
    found = [*parents, *_find_titles(lines, parents[-1] if parents else place)]
    # A record that opens with a bare bracket is known by its first field.
    found = [index + (lines[index].strip() == "{") for index in reversed(found)]
    return [lines[i].strip() for i in dict.fromkeys(found) if i < place and lines[i].strip("[ ")]


def find_header(lines: Sequence[str], place: int, is_delimited: bool) -> int:
    """The index of the header row of the line's table, or of the first line of its record."""
    if is_delimited:
        widths = [_count_filled_cells(line) for line in lines[: min(place + 1, 50)]]
        return next(i for i, width in enumerate(widths) if width * 3 >= max(widths) * 2)
    if "|" in lines[place]:
        return next((index for index in _indexes_above(place) if "|" not in lines[index]), -1) + 1
    start = next((index for index in _indexes_above(place + 1) if not lines[index].strip()), -1) + 1
    has_title = any(
        _rank_heading(lines, index) for index in range(max(start - 2, 0), place)[-_LONGEST_RECORD:]
    )
    return (
        place if has_title or place - start > _LONGEST_RECORD or lines[place][:1] == " " else start
    )


def _count_filled_cells(line: str) -> int:
    return sum(bool(cell.strip('" ')) for cell in re.split(r"[,;\t|]", line))


def _indexes_above(place: int) -> range:
    return range(place - 1, max(place - _FARTHEST, -1), -1)


def _find_parents(lines: Sequence[str], place: int) -> Iterator[int]:
    def indent(index: int) -> int:
        return len(lines[index]) - len(lines[index].lstrip())

    depth = indent(place)
    for index in _indexes_above(place) if depth else ():
        if lines[index].strip() and indent(index) < depth:
            depth = indent(index)
            yield index


def _find_titles(lines: Sequence[str], place: int) -> Iterator[int]:
    """The nearest, and each of a higher rank above it."""
    rank = _rank_heading(lines, place) or 9  # its like above it are its siblings
    for index in _indexes_above(place):
        if (found := _rank_heading(lines, index)) and found < rank:
            rank = found
            yield index


def _rank_heading(lines: Sequence[str], index: int) -> int | None:
    line, below = lines[index].rstrip(), "".join(lines[index + 1 : index + 2])
    if marked := _RANKED.match(line):
        return len(marked[1]) if marked[1] else int(marked[2])
    if _SECTION.match(line) or (line and _UNDERLINE.match(below)):
        return 7
    stands_out = not (index and lines[index - 1].strip()) or line.isupper() or line.endswith(":")
    is_short = line[:1].isalnum() and len(line) <= _LONGEST_TITLE and line[-1] not in ".,;!?"
    is_title = is_short and not _SETTING.search(line)
    return 8 if is_title and (stands_out or _SETTING.search(below)) else None
