"""Running UPDATE, INSERT, DELETE and ALTER TABLE on a copy of a sheet, to see what they change."""

import difflib
import math
import re
import sqlite3
from collections.abc import Callable

from sqlglot import exp

from onbelay.tools.errors import ToolError
from onbelay.tools.tables.catalogue import key
from onbelay.tools.tables.cells import literal
from onbelay.tools.tables.editing.sheet import Edit, Sheet
from onbelay.tools.tables.editing.spelling import Value
from onbelay.tools.tables.grids import UNCALCULATED, quoted
from onbelay.tools.tables.scratch import ANY_CASE, parsed, scratch_database
from onbelay.tools.text import normalise, some

_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div)
_ORDERING = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)
_AS_TEXT = (exp.EQ, exp.NEQ, exp.In, exp.Like, exp.Is, exp.Group, exp.Select)
_MOST_COMPARED = 5000


def edit_of(sheet: Sheet, sql: str, check: Callable[[], None] = lambda: None) -> Edit:
    """A SELECT with an ORDER BY sorts the rows. Raises ToolError if a statement matches no row."""
    with scratch_database(check) as database:
        copy = _Copy(sheet, database)
        statements = parsed(sql)
        for statement in statements:
            copy.run(statement)
        edit = copy.edit()
    given = (one.this for tree in statements for one in tree.find_all(exp.Literal))
    edit.stated = {float(text): text for text in given if re.fullmatch(r"\d+(?:\.\d+)?", text)}
    if len(sheet.rows) > 1 and not edit.rows:
        edit.concerns.append("removes every row of")
    return edit


class _Copy:
    def __init__(self, sheet: Sheet, database: sqlite3.Connection) -> None:
        self._sheet, self._database, self._table = sheet, database, quoted(sheet.name)
        self._columns: list[tuple[int | None, str]] = list(enumerate(sheet.columns))
        self._original = {place: sheet.values(place) for place in sheet.rows}
        self._places = dict(enumerate(sheet.rows, 1))  # by rowid, for the rows that were there
        self._order, self._computes, self._concerns = "_rowid_", False, list[str]()
        types = ("NUMERIC" if s.kind == "number" else f"TEXT {ANY_CASE}" for s in sheet.spellings)
        columns = (f"{quoted(n)} {kind}" for n, kind in zip(sheet.columns, types, strict=True))
        database.execute(f"CREATE TABLE {self._table} ({', '.join(columns)})")
        slots = ", ".join("?" * len(sheet.columns))
        database.executemany(f"INSERT INTO {self._table} VALUES ({slots})", self._original.values())

    def run(self, statement: exp.Expression) -> None:
        self._resolve_names(statement)
        match statement:
            case exp.Select() if order := statement.args.get("order"):
                self._order = ", ".join([*(o.sql("sqlite") for o in order.expressions), "_rowid_"])
            case exp.Alter():
                self._database.execute(statement.sql("sqlite"))
                self._follow_columns()
            case exp.Update() | exp.Delete() | exp.Insert():
                self._change_rows(statement)
            case _:
                raise _mistake("Only UPDATE, INSERT, DELETE and ALTER TABLE change a table.")

    def _change_rows(self, statement: exp.Expression) -> None:
        if where := statement.args.get("where"):
            self._resolve_values(where)
        for column in list(statement.find_all(exp.Column)):
            if isinstance(column.parent, _ARITHMETIC + _ORDERING) and column.name in self._numeric:
                # SQLite takes "n/a" for 0 in a sum, and for more than any number in a comparison.
                name = column.sql("sqlite")
                column.replace(parsed(f"IIF(typeof({name}) = 'text', NULL, {name})")[0])
                self._computes = True
        for division in statement.find_all(exp.Div):  # SQLite would drop the remainder
            division.set("this", exp.cast(division.this, "REAL"))
        count = self._database.execute(statement.sql("sqlite")).rowcount
        if count < 1:
            condition = where.this.sql("sqlite") if where else "any values"
            raise ToolError("no_match", f"No row of {self._sheet.name} has {condition}.", "")
        left = {rowid for (rowid,) in self._database.execute(f"SELECT _rowid_ FROM {self._table}")}
        self._places = {rowid: place for rowid, place in self._places.items() if rowid in left}

    @property
    def _numeric(self) -> set[str]:
        kinds = [spelling.kind for spelling in self._sheet.spellings]
        return {name for old, name in self._columns if old is not None and kinds[old] == "number"}

    def _resolve_names(self, statement: exp.Expression) -> None:
        """SQLite takes a quoted name that it does not know for a string."""
        names = {key(name): name for _, name in self._columns} | {n: n for _, n in self._columns}
        aliases = {"rowid", *(alias.alias for alias in statement.find_all(exp.Alias))}
        for table in statement.find_all(exp.Table):
            if key(table.name) != key(self._sheet.name):
                raise _mistake(f"There is only the table {self._sheet.name}.")
            table.set("this", exp.to_identifier(self._sheet.name, quoted=True))
        listed = statement.this.expressions if isinstance(statement.this, exp.Schema) else []
        for given in listed:
            given.set("this", names.get(given.name) or names.get(key(given.name)) or given.name)
            given.set("quoted", True)
        for column in statement.find_all(exp.Column):
            if column.arg_key == "to":  # a column's new name
                continue
            if name := names.get(column.name) or names.get(key(column.name)):
                column.set("this", exp.to_identifier(name, quoted=True))
                self._check_use(column)
            elif column.name.lower() not in aliases:
                known = some([name for _, name in self._columns], 30)
                raise _mistake(f"There is no column {column.name}. There are: {known}.")

    def _check_use(self, column: exp.Column) -> None:
        old = next(old for old, name in self._columns if name == column.name)
        holder = column.parent.parent if column.parent else None
        is_assigned = column.arg_key == "this" and isinstance(holder, exp.Update)
        if old is None or is_assigned or column.find_ancestor(exp.Alter):
            return
        kind = self._sheet.spellings[old].kind
        if any(row[old] == UNCALCULATED for row in self._sheet.rows.values()):
            message = f"The formulas in {column.name} were never calculated."
            raise ToolError("uncalculated", f"{message} Open the workbook and save it.")
        if kind == "unclear" and not isinstance(column.parent, _AS_TEXT):
            message = f"The numbers or dates in {column.name} can be read in two ways."
            raise ToolError("unclear", f"{message} Name the rows and the new values instead.")
        if kind != "number" and isinstance(column.parent, _ARITHMETIC):
            raise _mistake(f"{column.name} holds no numbers.")

    def _resolve_values(self, where: exp.Expression) -> None:
        """A value that no row has stands for the only one that contains it, or nearly is it.

        That is a guess, so the run asks.
        """
        for test in list(where.find_all(exp.EQ, exp.In)):
            if not isinstance(column := test.this, exp.Column) or column.name.lower() == "rowid":
                continue
            query = f"SELECT DISTINCT {quoted(column.name)} FROM {self._table}"
            known = [value for (value,) in self._database.execute(query) if isinstance(value, str)]
            for given in test.expressions or [test.expression]:
                if given is not None and given.is_string and given.this:
                    if (meant := _meant(given.this, known)) != given.this:
                        self._concerns.append(
                            f"takes {literal(given.this)} for {literal(meant)} in"
                        )
                    given.set("this", meant)
                elif given is not None and given.is_string:  # an empty cell is NULL
                    test.set("this", exp.func("coalesce", column.copy(), given.copy()))

    def _follow_columns(self) -> None:
        names = [
            one[0] for one in self._database.execute(f"SELECT * FROM {self._table}").description
        ]
        if len(names) == len(self._columns):
            self._columns = [(old, n) for (old, _), n in zip(self._columns, names, strict=True)]
        else:
            before = {name: old for old, name in self._columns}
            self._columns = [(before.get(name), name) for name in names]

    def edit(self) -> Edit:
        rows: list[tuple[int | None, dict[int, Value]]] = []
        query = f"SELECT _rowid_, * FROM {self._table} ORDER BY {self._order}"
        for rowid, *values in self._database.execute(query):
            place = self._places.get(rowid)
            before = self._original[place] if place is not None else None
            changed = {
                index: value
                for index, ((old, _), value) in enumerate(zip(self._columns, values, strict=True))
                if value != (before[old] if before and old is not None else None)
                if not (self._computes and value is None and before)
            }
            if any(isinstance(value, bytes) or value in (math.inf, -math.inf) for value in values):
                raise _mistake("A cell holds only text or a number.")
            rows.append((place, changed))
        return Edit(self._columns, rows, concerns=self._concerns)


def _meant(given: str, known: list[str]) -> str:
    plain = {normalise(value): value for value in known}
    if normalise(given) in plain:
        return given
    words = set(key(given).split("_"))
    alike = [value for value in known if words <= set(key(value).split("_"))]
    if not alike and not any(map(str.isdigit, given)):  # a number that nearly matches is another
        near = difflib.get_close_matches(normalise(given), list(plain)[:_MOST_COMPARED], 2, 0.93)
        alike = [plain[value] for value in near]
    if alike[1:]:
        raise ToolError("ambiguous", f"Which do you mean by {literal(given)}: {some(alike)}?")
    return alike[0] if alike else given


def _mistake(message: str) -> ToolError:
    return ToolError("bad_sql", message, mendable=True)
