"""Telling total rows and footnotes from data. A customer may well be called Total."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from onbelay.tools.tables.grids import literal
from onbelay.tools.tables.numbers import is_number, number_sql
from onbelay.tools.text import some

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_WORD = "(?:grand |sub-? ?|overall )?total(?:s|e|es)?|sum|summe|gesamt(?:summe)?|totaal|[合总小]计"
LABEL = f"(?i)(?:{_WORD})[ :：]*"
_LONGER_LABEL = f"(?i)(?:{_WORD})[ :(].*|.* (?:{_WORD}):?"
_MOST_SUSPECTS = 2000
_TAIL = 10


def non_data(database: "DuckDBPyConnection", cells: Sequence[str]) -> tuple[list[int], list[str]]:
    """The rows of the view `raw` to leave out, and notes that say so."""
    first, every = f"coalesce({', '.join(cells)})", ", ".join(cells)
    tail = database.sql(f"SELECT row, {every} FROM raw ORDER BY row DESC LIMIT {_TAIL}").fetchall()
    footnotes = _footnotes(tail)
    rest = tail[len(footnotes) :]
    last = rest[0][0] if rest else -1
    labelled = f"regexp_full_match({first}, {literal(f'{LABEL}|{_LONGER_LABEL}')})"
    suspects = database.sql(
        f"""SELECT row, {first}, {every} FROM raw WHERE row <= {last}
        AND ({labelled} OR row = {last} AND {cells[0]} IS NULL)
        ORDER BY row DESC LIMIT {_MOST_SUSPECTS}"""
    ).fetchall()[::-1]
    adding = _adding_up(database, cells, [suspect[0] for suspect in suspects])
    totals, notes = [], []
    for row, label, *values in suspects:
        plain = re.fullmatch(LABEL, label)
        gaps = len(rest) > 1 and any(
            value is None and all(other[i] is not None for other in rest if other[0] != row)
            for i, value in enumerate(values, 1)
        )
        label_only = all(v is None or v == label or is_number(v) for v in values)
        if row in adding and (gaps or row == last or (plain and label_only)):
            totals.append(row)
        elif plain and gaps:
            totals.append(row)
            notes.append(f'Its row "{label}" does not match the sum of the rows above.')
        elif plain and row == last:
            notes.append(
                f'Its last row, "{label}", is not the sum of the others, so it is counted.'
            )
    if totals:
        notes.insert(0, f"Its total {'rows are' if totals[1:] else 'row is'} left out.")
    if footnotes:
        shown = some([text[:40] for text in footnotes.values()], 2)
        notes.append(f"Left out as a footnote: {shown}")
    return [*totals, *footnotes], list(dict.fromkeys(notes))[:4]


def _footnotes(tail: list[tuple[object, ...]]) -> dict[int, str]:
    """Last rows with some words in the first cell and nothing else, below rows that have more."""
    found: dict[int, str] = {}
    for row, first, *others in tail:
        if any(others):
            return found
        if len(others) < 2 and " " not in str(first):
            break
        found[int(str(row))] = str(first)
    return {}


def _adding_up(database: "DuckDBPyConnection", cells: Sequence[str], rows: list[int]) -> set[int]:
    """The rows with a number that is the sum of all above it, or of those since the last total."""
    if not rows:
        return set()
    sums = ", ".join(
        f"sum(TRY_CAST({number_sql(cell, point)} AS DOUBLE))" for cell in cells for point in ".,"
    )
    blocks = database.sql(
        f"""SELECT mark, row = mark AS own, {sums} FROM raw
        ASOF JOIN (SELECT unnest({rows}) AS mark) ON row <= mark GROUP BY ALL ORDER BY mark, own"""
    ).fetchall()
    found = set()
    overall = section = [0.0] * (2 * len(cells))
    for mark, own, *values in blocks:
        if own and any(
            value and math.isclose(value, total, rel_tol=1e-9, abs_tol=0.011)
            for totals in (overall, section)
            for value, total in zip(values, totals, strict=True)
        ):
            found.add(mark)
            section = [0.0] * len(values)
        else:
            overall, section = (
                [total + (value or 0) for total, value in zip(totals, values, strict=True)]
                for totals in (overall, section)
            )
    return found
