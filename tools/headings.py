"""The headings that a line of a text stands under, for a person who sees only that line."""

import re
from collections.abc import Iterator, Sequence

_FARTHEST = 5000  # lines
_LONGEST_TITLE = 60
_RANKED = re.compile(r"(#{1,6}) \S|\s*<h([1-6])\b", re.IGNORECASE)
_SECTION = re.compile(r"\[.+\]$|[=*-]{2,} *\w.* *[=*-]{2,}$")
_UNDERLINE = re.compile(r"([=~-])\1{2,}\s*$")
_SENTENCE_OR_SETTING = re.compile(r"[.,;!?]$|[:=|] *\S|^[-*+•] ")


def headings_of(lines: Sequence[str], place: int) -> list[str]:
    """From the outermost. They are found by their form: marks, indentation, a gap above them."""
    parents = list(_parents(lines, place))
    found = [*parents, *_titles(lines, parents[-1] if parents else place)]
    return [lines[index].strip() for index in reversed(found)]


def header_of(lines: Sequence[str], place: int, is_delimited: bool) -> int | None:
    """The index of the header row, if the line is a row of a table."""
    if is_delimited:
        widths = [_filled_cells(line) for line in lines[: min(place + 1, 50)]]
        return next((i for i, width in enumerate(widths) if width * 3 >= max(widths) * 2), None)
    rows = (index for index in _above(place + 1) if "|" not in lines[index])
    start = next(rows, -1) + 1
    return start if start < place else None


def _filled_cells(line: str) -> int:
    return sum(bool(cell.strip('" ')) for cell in re.split(r"[,;\t|]", line))


def _above(place: int) -> range:
    return range(place - 1, max(place - _FARTHEST, -1), -1)


def _parents(lines: Sequence[str], place: int) -> Iterator[int]:
    def indent(index: int) -> int:
        return len(lines[index]) - len(lines[index].lstrip())

    depth = indent(place)
    for index in _above(place) if depth else ():
        if lines[index].strip() and indent(index) < depth:
            depth = indent(index)
            yield index


def _titles(lines: Sequence[str], place: int) -> Iterator[int]:
    """The nearest, and each of a higher rank above it."""
    rank = _rank(lines, place) or 9  # its like above it are its siblings
    for index in _above(place):
        if (found := _rank(lines, index)) and found < rank:
            rank = found
            yield index


def _rank(lines: Sequence[str], index: int) -> int | None:
    line = lines[index].rstrip()
    if marked := _RANKED.match(line):
        return len(marked[1]) if marked[1] else int(marked[2])
    if _SECTION.match(line) or (line and _UNDERLINE.match("".join(lines[index + 1 : index + 2]))):
        return 7
    stands_out = not (index and lines[index - 1].strip()) or line.isupper() or line.endswith(":")
    is_short = line[:1].isalnum() and len(line) <= _LONGEST_TITLE
    return 8 if stands_out and is_short and not _SENTENCE_OR_SETTING.search(line) else None
