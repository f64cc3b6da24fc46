"""Carrying out statements on a table's copy. A query decides which rows each takes, and values."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal

from sqlglot import exp
from sqlglot.expressions import Expr

from onbelay.tools.access.secrets import REDACTED
from onbelay.tools.errors import ToolError
from onbelay.tools.tables.editing.edit import NewCell, sql_error, value_error
from onbelay.tools.tables.editing.row_moves import describe_move, order_rows
from onbelay.tools.tables.editing.spelling import ISO
from onbelay.tools.tables.editing.statements import (
    AddColumn,
    DropColumn,
    MoveColumn,
    MoveRow,
    RenameColumn,
    Statement,
    SwapColumns,
    apply_to_text,
    bind_row_numbers,
    get_target,
    list_assignments,
    may_give_null,
    select_matched,
    select_values,
)
from onbelay.tools.tables.editing.table_copy import AFTER, BEFORE, SECTION, TableCopy
from onbelay.tools.tables.editing.totals import Summaries
from onbelay.tools.tables.engine import fetch_column
from onbelay.tools.tables.grids import NATIVE
from onbelay.tools.tables.querying.answer import RESULT, Answer, Cell
from onbelay.tools.tables.querying.query import Purpose, Query
from onbelay.tools.tables.querying.sql import list_tables
from onbelay.tools.tables.querying.views import Choice, View
from onbelay.tools.tables.schema.catalogue import Table
from onbelay.tools.tables.values.numbers import SIGN
from onbelay.tools.text.display import plural, some

MOST_CHANGED_CELLS = 1_000_000


class Runner:
    def __init__(
        self, query: Query, choice: Choice, table: Table, names: Sequence[str], copy: TableCopy
    ) -> None:
        """`names` are what the statements call the table."""
        self._query, self._choice, self._copy = query, choice, copy
        self._table, self._names = table, names
        self._other_views = [view for view in query.views if view.name not in names]
        self._stated: dict[Decimal, str] = {}
        self.order: list[int] = []
        """The numbers of the rows, if they are to be sorted."""
        self.moves: list[str] = []
        """What was swapped or moved, in words."""
        self.notes: list[str] = []
        self.concerns: list[str] = []

    def run(self, statements: Sequence[Statement], rowids: Sequence[int]) -> None:
        """Those of one edit. `rowids` are the `Trial.rowids` of the edit before."""
        if moves := [one for one in statements if isinstance(one, MoveRow)]:
            self.order = order_rows(self._copy, moves, rowids)
            self.moves += map(describe_move, moves)
        else:
            for statement in statements:
                self._run(statement)

    def _run(self, statement: Statement) -> None:
        if isinstance(statement, Expr):
            given = (one.name for one in statement.find_all(exp.Literal) if one.is_number)
            self._stated = {Decimal(text): text for text in given if re.fullmatch(r"[\d.]+", text)}
        match statement:
            case AddColumn():
                self._copy.add_column(statement.name, statement.type)
            case DropColumn():
                self._copy.drop_column(self._column(statement.name))
            case RenameColumn():
                self._copy.rename_column(self._column(statement.name), statement.new_name)
            case MoveColumn():
                self._move_column(statement)
            case SwapColumns():
                self._swap_columns(statement)
            case exp.Update():
                self._update(statement)
            case exp.Insert():
                self._insert(statement)
            case exp.Delete():
                self._match(statement, (), "draw")
                self._copy.delete_rows(f"SELECT value0 FROM {RESULT}")
            case exp.Select():
                self._sort(statement)

    def _column(self, name: str) -> int:
        if (index := self._copy.find_column(name)) == SECTION:
            raise value_error(
                f"{name} stands for the titles of the tables, and is no column there."
            )
        return index

    def _move_column(self, move: MoveColumn) -> None:
        order, index = self._copy.list_columns(), self._column_to_move(move.name)
        if not 0 < move.position <= len(order):
            raise sql_error(f"Give a position from 1 to {len(order)}, the number of columns.")
        order.remove(index)
        order.insert(move.position - 1, index)
        self._copy.order_columns(order)
        self.moves.append(f"column {self._copy.columns[index].name} moved to {move.position}")

    def _swap_columns(self, swap: SwapColumns) -> None:
        copy, (a, b) = self._copy, map(self._column_to_move, (swap.name, swap.other))
        copy.order_columns([{a: b, b: a}.get(index, index) for index in copy.list_columns()])
        self.moves.append(f"columns {copy.columns[a].name} and {copy.columns[b].name} swapped")

    def _column_to_move(self, name: str) -> int:
        """A number that names no column, as a year might, is a position."""
        positions = {str(n): index for n, index in enumerate(self._copy.list_columns(), 1)}
        is_a_name = any(column.name == name for column in self._copy.columns.values())
        return positions[name] if name in positions and not is_a_name else self._column(name)

    def _select(self, select: Expr, purpose: Purpose, without: Collection[int] = ()) -> Answer:
        """Run as any query is, over the copy as it is now, `without` the rows of these numbers."""
        query, copy = self._query, self._copy
        own = [View("", name, {self._table: copy.as_loaded(without)}, ()) for name in self._names]
        query.views = [*own, *self._other_views]
        for view in query.views:
            view.create(query.database, self._choice)
        written = bind_row_numbers(select, self._names, copy.row_name).sql("duckdb")
        for _, name in list_tables(query.database, written):  # raises unless it only reads
            if name.lower() in (BEFORE, AFTER, RESULT):  # these hold the secrets that views hide
                raise sql_error(f"There is no table {name}.")
        sql, names = query.bind(written)
        answer = query.execute(sql, names, self._choice, purpose)
        if answer.count * (len(names) - 1) > MOST_CHANGED_CELLS:
            raise ToolError("too_large", f"That sets over {MOST_CHANGED_CELLS:,} cells at once.")
        return answer

    def _match(self, statement: Expr, values: Sequence[Expr], purpose: Purpose) -> Answer:
        answer = self._select(select_matched(statement, self._copy.row_name, values), purpose)
        where = statement.args.get("where")
        if not answer.count and (where or self._copy.count):
            condition = where.this.sql("duckdb") if where else "any values"
            message = f"No row of {get_target(statement).name} has {condition}."
            hints = [
                *self._query.hint_at_values(f"where {condition}"),
                *self._query.notes(condition),
            ]
            raise ToolError("no_match", message, " ".join(hints))
        return answer

    def _update(self, update: exp.Update) -> None:
        assigned = list_assignments(update)
        columns = [self._column(name) for name, _ in assigned]
        if len(set(columns)) < len(columns):
            raise sql_error("That sets one column twice.")
        answer = self._match(update, [value for _, value in assigned], "save")
        fills_gaps = bool(update.find(exp.Is, exp.Coalesce))
        for place, (index, (_, value)) in enumerate(zip(columns, assigned, strict=True), 1):
            self._set_column(index, value, _cell_sql(answer, place), fills_gaps)

    def _set_column(self, index: int, value: Expr, fields: str, fills_gaps: bool) -> None:
        """`fields` is SQL for the value in the result. Cells that hold it already are left."""
        column, spelling = self._copy.columns[index], self._copy.spelling(index)
        on_text = column.is_number and apply_to_text(value, column.name, f"t{index}")
        rows = self._copy.fetch(
            f"""SELECT value0, v{index}, coalesce(t{index}, ''),
            {f"{on_text}, NULL, NULL, NULL" if on_text else fields}
            FROM {RESULT} JOIN {AFTER} ON number = value0"""
        )
        cells: dict[int, NewCell] = {}
        seen: dict[int, object] = {}
        may_empty, rounds = may_give_null(value), not value.find(exp.Round)
        is_computed, is_formatted = bool(value.find(exp.Column)), bool(value.find(exp.TimeToStr))
        emptied, spared, words = 0, 0, set()
        for number, old, text, *parts in rows:
            given = self._check_value(Cell(*parts), value)
            if seen.setdefault(number, given.value) != given.value:
                raise value_error(f"That gives one row several values for {column.name}.")
            if given.value is None and given.text is None and not may_empty:
                spared += old is not None
                continue
            is_a_new_form = isinstance(old, date) and (
                is_formatted or (is_computed and not ISO.match(str(given.value)))
            )
            if isinstance(given.value, str) and (on_text or is_a_new_form):
                cell = spelling.keep(given.value, text)
            elif old is not None and given.value in (old, str(old)) and given.text in (None, text):
                continue
            else:
                cell = spelling.write(given, text, self._stated, rounds)
            is_same_number = text.startswith(NATIVE) and cell.value == old
            if cell.text != text and not (is_same_number and not re.search(SIGN, cell.text)):
                cells[number] = cell
                emptied += is_computed and not cell.text
                words |= {repr(text)} if fills_gaps and text and old is None else set()
        self._copy.set_cells(index, cells)
        name = column.name
        if spared:
            self.notes.append(
                f"The statement gives no value for {plural(spared, 'cell')} of {name}, so "
                f"{'they were' if spared > 1 else 'it was'} left as before."
            )
        if words:
            self.notes.append(f"In {name}, {some(sorted(words), 3)} was replaced as if empty.")
        if spelling.is_rounded:
            self.notes.append(f"New values of {name} were rounded to its usual decimals.")
        if emptied:
            self.concerns.append(f"empties {plural(emptied, 'filled cell')} of {name} in")

    def _check_value(self, given: Cell, source: Expr) -> Cell:
        if REDACTED in str(given.value) and REDACTED not in source.sql():
            raise ToolError(
                "not_allowed", "That copies secrets, which are hidden.", "Leave them out."
            )
        is_own_currency = any(c.names_currencies for c in self._copy.columns.values())
        return replace(given, unit=None) if is_own_currency and given.unit else given

    def _insert(self, insert: exp.Insert) -> None:
        copy, source = self._copy, insert.expression
        if source is None:
            raise sql_error("Give the new row's VALUES.")
        if isinstance(source, exp.Values):
            # Side by side, as DuckDB would give the values under each other one type.
            widths = {len(row.expressions) for row in source.expressions}
            select: Expr = select_values([v for row in source.expressions for v in row.expressions])
            if any(one.parent_select is select for one in select.find_all(exp.AggFunc)):
                # VALUES ('Average', avg(price)) can only be about the table itself.
                select.set("from_", exp.From(this=get_target(insert).copy()))
        else:
            widths, select = set(), source.unnest().copy()
        if clause := insert.args.get("with_"):
            select.set("with_", clause.copy())
        # An average must not count the total that the statement before has added.
        new = copy.list_new_rows() if select.find(exp.Table) else {}
        answer = self._select(select, "save", Summaries(copy).find_summaries(new) if new else ())
        listed = [one.name for one in insert.this.expressions]
        listed = answer.names if insert.args.get("by_name") else listed
        columns = [copy.find_column(name) for name in listed] or [*copy.columns]
        widths = widths or {len(answer.names)}
        if not listed and SECTION in columns and widths == {len(columns) - 1}:
            columns.remove(SECTION)
        if widths != {len(set(columns))} or len(set(columns)) < len(columns):
            names = ", ".join(copy.columns[index].name for index in columns)
            raise value_error(f"Give one value for each of these columns, once: {names}.")
        fields = ", ".join(_cell_sql(answer, place) for place in range(len(answer.names)))
        flat = [field for row in copy.fetch(f"SELECT {fields} FROM {RESULT}") for field in row]
        given = [self._check_value(Cell(*flat[i : i + 4]), insert) for i in range(0, len(flat), 4)]
        if not given:
            raise ToolError("no_match", "No row of that SELECT is there to be added.", "")
        numbers = copy.add_rows(len(given) // len(columns))
        for place, index in enumerate(columns):
            spelling = copy.spelling(index)
            cells = (spelling.write(one, "", self._stated) for one in given[place :: len(columns)])
            copy.set_cells(index, {n: c for n, c in zip(numbers, cells, strict=True) if c.text})

    def _sort(self, sort: exp.Select) -> None:
        """Rows that tie keep their order."""
        sort = sort.copy()
        names = [exp.column(column.name, quoted=True) for column in self._copy.columns.values()]
        keys = sort.args["order"].expressions
        for one in keys:
            if one.this.is_int and 0 < int(one.name) <= len(names):
                one.set("this", names[int(one.name) - 1].copy())
        if isinstance(keys[0].this, exp.Var):  # ORDER BY ALL
            keys = [exp.Ordered(**keys[0].args | {"this": name}) for name in names]
        number = exp.Ordered(this=exp.column(self._copy.row_name, quoted=True))
        sort.args["order"].set("expressions", [*keys, number])
        self._match(sort, (), "draw")
        self.order = fetch_column(self._copy.database, f"SELECT value0 FROM {RESULT}")


def _cell_sql(answer: Answer, place: int) -> str:
    """The four fields of a Cell."""
    beside = (answer.column(place, what) for what in ("text", "unit", "zone"))
    # As a DOUBLE, a REAL would get digits that it never had.
    cast = "::VARCHAR::DOUBLE" if answer.types[place] == "FLOAT" else ""
    return ", ".join([f"value{place}{cast}", *beside])
