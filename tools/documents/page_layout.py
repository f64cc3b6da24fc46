"""Words with their places on a page, as lines. Lines whose gaps line up are a table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median

_CELL_GAP = 0.9  # times the height of the letters
_ROW_GAP = 2.5
_LONGEST_CELL = 30  # characters, as the median of a column: more is a column of prose
_BULLET = 2  # characters


@dataclass(frozen=True)
class Word:
    """A block, such as a table with rules, is one word that has several lines."""

    text: str
    left: float
    right: float
    top: float
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def join(self, other: "Word") -> "Word":
        top, bottom = min(self.top, other.top), max(self.bottom, other.bottom)
        return Word(
            f"{self.text} {other.text}", self.left, max(self.right, other.right), top, bottom
        )


Line = list[Word]
"""Its cells: runs of words with no wide gap."""


def lay_out_words(words: Iterable[Word], table: Callable[[list[list[str]]], str]) -> str:
    parts = []
    for run in _group_by_columns(_group_into_lines(words)):
        if not run[1:]:
            parts.append(" ".join(cell.text for cell in run[0]))
            continue
        rows = _build_rows(run)
        columns = [[cell for cell in column if cell] for column in zip(*rows, strict=True)]
        widths = [median(map(len, column)) for column in columns]
        if min(widths) > _LONGEST_CELL:  # the columns of a page, which are read one by one
            parts += (line for column in columns for line in column)
        elif len(columns) == 2 and widths[0] <= _BULLET and widths[1] > _BULLET * 5:
            parts += (" ".join(filter(None, row)) for row in rows)
        else:
            parts.append(table(_join_wrapped_rows(rows)))
    return "\n".join(parts)


def _join_wrapped_rows(rows: list[list[str]]) -> list[list[str]]:
    """In a table of figures, a line with no first cell and no figure goes on from the one above."""
    columns = enumerate(zip(*rows[1:], strict=True))
    figures = [
        n for n, cells in columns if any(cells) and not any(map(str.isalpha, "".join(cells)))
    ]
    joined = rows[:1]
    for row in rows[1:]:
        if figures and not any(row[place] for place in (0, *figures)):
            joined[-1] = [f"{a} {b}".strip() for a, b in zip(joined[-1], row, strict=True)]
        else:
            joined.append(row)
    return joined


def _group_into_lines(words: Iterable[Word]) -> list[Line]:
    lines: list[list[Word]] = []
    for word in sorted(words, key=lambda word: word.top + word.bottom):
        first = lines[-1][0] if lines else None
        if first and "\n" not in first.text + word.text and _is_same_line(first, word):
            lines[-1].append(word)
        else:
            lines.append([word])
    return [_group_into_cells(sorted(line, key=lambda word: word.left)) for line in lines]


def _is_same_line(first: Word, second: Word) -> bool:
    shared = min(first.bottom, second.bottom) - max(first.top, second.top)
    return shared > min(first.height, second.height) / 2


def _group_into_cells(words: Sequence[Word]) -> Line:
    cells = [words[0]]
    for word in words[1:]:
        if word.left - cells[-1].right < _CELL_GAP * word.height:
            cells[-1] = cells[-1].join(word)
        else:
            cells.append(word)
    return cells


def _group_by_columns(lines: Sequence[Line]) -> Iterator[list[Line]]:
    """Lines in a row that keep to the same columns. Any other line is a run by itself."""
    run: list[Line] = []
    spans: list[tuple[float, float]] = []
    for line in lines:
        wider = _merge_spans([*spans, *((cell.left, cell.right) for cell in line)])
        is_near = run and line[0].top - run[-1][0].bottom < _ROW_GAP * line[0].height
        if is_near and len(wider) >= len(spans) > 1 and "\n" not in line[0].text:
            run.append(line)
            spans = wider
        else:
            yield from _split_trailing_lines(run)
            run, spans = [line], [(cell.left, cell.right) for cell in line]
    yield from _split_trailing_lines(run)


def _split_trailing_lines(run: list[Line]) -> Iterator[list[Line]]:
    """A short line below a table fits its first column, but is no row."""
    end = max((index for index, line in enumerate(run, 1) if line[1:]), default=0)
    yield from filter(None, [run[:end], *([line] for line in run[end:])])


def _merge_spans(spans: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for left, right in sorted(spans):
        if merged and left <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(right, merged[-1][1])
        else:
            merged.append((left, right))
    return merged


def _build_rows(run: Sequence[Line]) -> list[list[str]]:
    spans = _merge_spans((cell.left, cell.right) for line in run for cell in line)
    rows = [
        [" ".join(c.text for c in line if left <= c.left <= right) for left, right in spans]
        for line in run
    ]
    # A heading on the left of its column, over numbers on the right, gives two that are one.
    for index in reversed(range(1, len(spans))):
        before, own = ([row[place] for row in rows] for place in (index - 1, index))
        if before[0] and not any(before[1:]) and not own[0]:
            for row in rows:
                row[index - 1 : index + 1] = [row[index - 1] or row[index]]
    return rows
