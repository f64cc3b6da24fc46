"""A text that tells a query's rows, as a pattern that any later rows can fill."""

from collections import Counter
from collections.abc import Iterator, Mapping
from decimal import Decimal

from onbelay.runtime.skills.literals import mentions, replace_whole
from onbelay.tools.skills.placeholders import Rows, fill
from onbelay.tools.skills.values import NUMBER

_STYLES = (",.2f", ".2f", ",", ",.1f", ".1f", ",.0f", ".0f")


def fit_to_rows(text: str, name: str, rows: Rows, goal: str) -> str:
    """Several rows have to stand on lines of one form, one after the other and all of them."""
    if len(rows) == 1:
        cells = {c: cell for c, cell in _list_cells(rows).items() if not mentions(goal, cell)}
        return next(_mark_cells(text, name, cells), text)
    lines = text.split("\n")
    for start, line in enumerate(lines if rows else ()):
        block = "\n".join(lines[start : start + len(rows)])
        for pattern in _mark_cells(line, name, _list_cells(rows)):
            if pattern != line and fill("text", pattern, {name: rows}) == block:
                return "\n".join([*lines[:start], pattern, *lines[start + len(rows) :]])
    return text


def _list_cells(rows: Rows) -> dict[str, str]:
    """Those of the first row. Of two columns that are alike, a text may tell either."""
    columns = {name: tuple(row[name] for row in rows) for name in rows[0] if name}
    counts = Counter(columns.values())
    return {name: cells[0] for name, cells in columns.items() if cells[0] and counts[cells] == 1}


def _mark_cells(text: str, name: str, cells: Mapping[str, str]) -> Iterator[str]:
    """With a placeholder for each cell that it has once. There is one for each style of number."""
    for preferred in ("", *_STYLES):
        marked = text
        for column, cell in sorted(cells.items(), key=lambda pair: -len(pair[1])):
            styles = (preferred, "", *_STYLES) if NUMBER.fullmatch(cell) else ("",)
            for style in styles:
                placeholder = "{{" + f"{name}.{column}" + f":{style}" * bool(style) + "}}"
                tried = replace_whole(
                    marked, format(Decimal(cell), style) if style else cell, placeholder
                )
                if tried.count(placeholder) == 1:
                    marked = tried
                    break
        yield marked
