"""Telling the lines of remarks below a table from its last rows."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from onbelay.tools.tables.grids import UNCALCULATED
from onbelay.tools.tables.values.dates import spellings
from onbelay.tools.tables.values.numbers import is_number

MOST_LINES = 40
_MARKED = re.compile(r"[:：*]|^[#†‡]|^\(?\d\d?[.)](?: |$)")
_CAPTION = re.compile(
    r"(?i)(?:\w+ed (?:by|on|at)|last \w+ed|last update|as of|notes?|sources?"
    r"|contact|date|signed|signature|printed|updated|generated|exported)"
)
Cells = Sequence[str | None]


def find_remarks(rows: Sequence[tuple[int, Cells]], is_a_label: Callable[[str], bool]) -> list[str]:
    """The texts of those last rows that are no data. Each row comes with its place in the file.

    `is_a_label` tells the labels of totals, which are no remarks.
    """
    cells = [row for _, row in rows]
    after_gaps = [i for i, (a, b) in enumerate(pairwise(rows), 1) if b[0] > a[0] + 1]
    end = len(rows)
    if len(after_gaps) < len(rows) - 1:  # else a blank line follows every row
        apart = (i for i in after_gaps if _is_footnote_block(cells[i:], cells[:i], is_a_label))
        end = next(apart, end)
    end -= _count_footnotes(cells[:end], is_a_label)
    return [" ".join(filter(None, row)) for row in cells[end:]]


def _is_a_figure(text: str) -> bool:
    return is_number(text) or bool(spellings(text)) or text == UNCALCULATED


def _is_footnote_block(
    block: Sequence[Cells], table: Sequence[Cells], is_a_label: Callable[[str], bool]
) -> bool:
    """Whether no row of a block below a blank line could be one of the table's."""
    columns = [[text for text in column if text] for column in zip(*table, strict=True)]
    has_figures = [sum(map(_is_a_figure, column)) * 2 > len(column) for column in columns]
    usual = sorted(sum(map(bool, row)) for row in table)[len(table) // 2]

    def is_a_remark(row: Cells) -> bool:
        filled = {index: text for index, text in enumerate(row) if text}
        first, *others = filled.values()
        if _is_a_figure(first) or (is_a_label(first) and any(map(_is_a_figure, others))):
            return False
        if not others:
            return usual > 1 or has_figures[0] or _is_a_sentence(first, columns[0])
        if first.endswith((":", "：")):
            return not any(text.endswith((":", "：")) for text in columns[0])
        figures = [has_figures[index] for index, text in filled.items() if _is_a_figure(text)]
        if any(figures):
            return False
        is_misplaced = bool(figures) or any(has_figures[index] for index in filled)
        is_short = len(filled) < usual
        is_marked = _MARKED.search(first) or _CAPTION.fullmatch(first)
        return (is_misplaced or is_short) and bool(
            has_figures[0]
            or is_marked
            or _is_a_sentence(first, columns[0])
            or (is_short and figures)
            or is_a_label(table[-1][0] or "")  # no data follows a total and a blank line
        )

    return all(map(is_a_remark, block))


def _is_a_sentence(text: str, column: Sequence[str]) -> bool:
    return len(text.split()) > max(2, max((len(other.split()) for other in column), default=0) + 1)


def _collapse_row(row: Cells, above: Sequence[Cells]) -> Cells:
    """A lone sentence in any column, or a caption and its value, is like a first cell."""
    row = [None if text == UNCALCULATED else text for text in row]
    first, *others = [text for text in row if text] or [""]
    if first and not others:
        column = [other[row.index(first)] or "" for other in above]
        return [first] if _is_a_sentence(first, column) else row
    is_a_caption = len(others) == 1 < len(row) - 1 and _CAPTION.fullmatch(first.rstrip(":："))
    return [f"{first}: {others[0]}"] if is_a_caption else row


def _count_footnotes(rows: Sequence[Cells], is_a_label: Callable[[str], bool]) -> int:
    """Last rows with only a first cell, which is unlike the one above. A lone name is data."""
    tail = [_collapse_row(rows[i], rows[:i]) for i in reversed(range(len(rows)))]
    lone = next((index for index, row in enumerate(tail) if any(row[1:])), 0)
    above = tail[lone][0] or "" if tail else ""
    unlike = not above or _is_a_figure(above) or is_a_label(above)
    for count, (first, *_) in enumerate(tail[:lone]):
        if first is None or _is_a_figure(first):
            return count
        is_a_rule = not any(map(str.isalnum, first))
        if not (unlike or is_a_rule or _is_a_sentence(first, [above]) or _MARKED.search(first)):
            return count
    return lone
