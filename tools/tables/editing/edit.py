"""What an edit does to a table's file. Rows and columns are known by their places, from 0."""

from dataclasses import dataclass, field
from datetime import date, time

from onbelay.tools.errors import ToolError

Value = str | int | float | bool | date | time | None


@dataclass(frozen=True, slots=True)
class NewCell:
    text: str
    """Spelled like its column. Empty for an empty cell."""
    value: Value
    """As a query will read it: 5% is 5."""
    like: str = ""
    """The cell that it is spelled after."""


Cells = dict[int, NewCell]
"""By their columns."""


@dataclass(frozen=True)
class NewRow:
    after: int
    cells: Cells
    is_summary: bool
    """Such as an average, which no total counts."""
    number: int
    """Its rowid, by which a later statement can move it."""


@dataclass(frozen=True)
class Edit:
    headings: dict[int, str] = field(default_factory=dict)
    """Of the columns that are renamed or new. New ones follow the table's last."""
    dropped: list[int] = field(default_factory=list)
    cells: dict[int, Cells] = field(default_factory=dict)
    totals: dict[int, Cells] = field(default_factory=dict)
    removed: list[int] = field(default_factory=list)
    added: list[NewRow] = field(default_factory=list)
    order: dict[int, int] = field(default_factory=dict)
    """Of a sort or of moved rows, which come alone: for each place, the row that goes there."""
    column_moves: dict[int, int] = field(default_factory=dict)
    """From place to place, once columns are added and dropped."""
    titles: list[int] = field(default_factory=list)
    """The lines between sections, which a move of columns leaves as they are."""


def sql_error(message: str) -> ToolError:
    return ToolError("bad_sql", message, mendable=True)


def value_error(message: str) -> ToolError:
    return ToolError("bad_value", message, mendable=True)
