"""The order that SWAP ROWS and MOVE ROW give a table's rows. It is then written as a sort is."""

from collections.abc import Sequence

from onbelay.tools.tables.description import PLACE
from onbelay.tools.tables.editing.edit import sql_error, value_error
from onbelay.tools.tables.editing.statements import MoveRow
from onbelay.tools.tables.editing.table_copy import BEFORE, TableCopy
from onbelay.tools.tables.editing.totals import Summaries
from onbelay.tools.tables.engine import fetch_column
from onbelay.tools.text.display import plural


def order_rows(copy: TableCopy, moves: Sequence[MoveRow], rowids: Sequence[int]) -> list[int]:
    """The numbers of the rows in their new order.

    `rowids` are those that the rows had in the edit before, if that added or deleted any. The
    first move goes by them, and each move numbers the rows anew.
    """
    if rowids and len(rowids) != copy.count:
        raise value_error(
            "After the other statements, a row reads as a total, a remark or an empty line, so "
            "the rows cannot be moved by number. Fill in more of its cells."
        )
    places = fetch_column(copy.database, f"SELECT {PLACE} FROM {BEFORE} ORDER BY number")
    summaries, positions = Summaries(copy), range(1, copy.count + 1)
    rowids = rowids or positions
    order, rowids = sorted(positions, key=lambda number: rowids[number - 1]), sorted(rowids)
    for move in moves:
        start = _find_row(rowids, move.number)
        end = _find_row(rowids if move.is_swap else positions, move.target)
        if len({summaries.group_of(places[order[index] - 1]) for index in (start, end)}) > 1:
            raise value_error(
                f"A total or a title stands between rows {move.number} and {move.target}. "
                "A row can only move within its group."
            )
        if move.is_swap:
            order[start], order[end] = order[end], order[start]
        else:
            order.insert(end, order.pop(start))
        rowids = positions
    return order


def describe_move(move: MoveRow) -> str:
    if move.is_swap:
        return f"rows {move.number} and {move.target} swapped"
    return f"row {move.number} moved to {move.target}"


def _find_row(rowids: Sequence[int], number: int) -> int:
    if number not in rowids:
        count = plural(len(rowids), "row")
        raise sql_error(f"There is no row {number}. The table has {count} of data, from 1.")
    return rowids.index(number)
