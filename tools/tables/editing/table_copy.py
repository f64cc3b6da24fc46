"""A table in the engine while it is edited: the rows and types that a query sees, and changes."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from functools import cached_property
from typing import Any

from onbelay.tools.tables.cells import is_amount
from onbelay.tools.tables.converting.cache import Loaded
from onbelay.tools.tables.description import MAYBE_TOTAL, PLACE, Column, Extent
from onbelay.tools.tables.editing.date_spelling import DateSpelling
from onbelay.tools.tables.editing.edit import Cells, NewCell, sql_error
from onbelay.tools.tables.editing.spelling import Sample, Spelling, find_decimal_marks, select_dates
from onbelay.tools.tables.engine import (
    Database,
)
from onbelay.tools.tables.grids import quoted
from onbelay.tools.tables.schema.catalogue import compact_key
from onbelay.tools.text.display import some

BEFORE, AFTER = "__before", "__after"
"""Each has a row's `number` from 1, its place, and a value `v3` and a text `t3` for column 3."""
SECTION = 1_000_000
"""The column with the titles of sections, which has no place in the file."""
_SAMPLED_ROWS, _MOST_SHAPES, _MOST_DAYS = 20_000, 200, 60
_FEW_COLUMNS = 5
_WIDER = {("BIGINT", "DOUBLE"): "DOUBLE", ("DATE", "TIMESTAMP"): "TIMESTAMP"}


class TableCopy:
    """Columns are known by their places in the file, and rows by their numbers."""

    def __init__(self, database: Database, loaded: Loaded, readings: Collection[str]) -> None:
        assert loaded.description.extent
        self.database, self._loaded, self._readings = database, loaded, readings
        self.extent: Extent = loaded.description.extent
        self.original: dict[int, Column] = {}
        selected = ["row_number() OVER () AS number", PLACE]
        places = [*self.extent.columns, SECTION]
        for index, column in zip(places, loaded.description.columns, strict=False):
            value = quoted(column.variants(readings)[0])
            beside = {what: quoted(name) for what, name in column.beside.items()}
            beside.setdefault("text", f"{value}::VARCHAR")
            selected += [f"{value} AS v{index}"]
            selected += [f"{sql} AS {what[0]}{index}" for what, sql in beside.items()]
            self.original[index] = _map_to_copy(column, index, [*beside])
        kept = f"WHERE NOT {MAYBE_TOTAL}" if "total-row" in readings else ""
        rows = f"SELECT {', '.join(selected)} FROM {loaded.relation} {kept}"
        database.execute(f"CREATE OR REPLACE VIEW {BEFORE} AS {rows}")
        database.execute(f"CREATE OR REPLACE TABLE {AFTER} AS FROM {BEFORE}")
        self.count: int = self.fetch(f"SELECT count(*) FROM {AFTER}")[0][0]
        """Of the rows that it had. Those with a higher number are new."""
        self.columns = dict(self.original)
        self.changes: dict[int, Cells] = defaultdict(dict)
        is_taken = any(column.name.lower() == "rowid" for column in self.columns.values())
        self.row_name = "rowid_" if is_taken else "rowid"
        """What SQL calls a row's number."""
        self._last_row = self.count
        self._spellings: dict[int, Spelling] = {}

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self.database.execute(sql).fetchall()

    def list_new_rows(self) -> dict[int, Cells]:
        """By their numbers."""
        new = self.fetch(f"SELECT number FROM {AFTER} WHERE number > {self.count} ORDER BY 1")
        return {number: self.changes[number] for (number,) in new}

    def as_loaded(self, without: Collection[int] = ()) -> Loaded:
        """As it is now, for a view. `without` has the numbers of rows to leave out."""
        rows = f"(FROM {AFTER} WHERE number NOT IN {[*without]})" if without else AFTER
        number = Column(name=self.row_name, type="BIGINT", stored={"": "number"})
        now = {"columns": (*self.columns.values(), number), "ambiguities": {}}
        description = self._loaded.description.model_copy(update=now)
        return replace(self._loaded, description=description, copy=rows)

    def find_column(self, name: str) -> int:
        """One that can be changed, under any spelling that a query accepts for it."""
        names = {index: column.name for index, column in self.columns.items()}
        found = [i for i, own in names.items() if own.casefold() == name.casefold()]
        found = found or [i for i, own in names.items() if compact_key(own) == compact_key(name)]
        if len(found) != 1:
            raise sql_error(f"There is no column {name}. There are: {some([*names.values()], 30)}.")
        return found[0]

    def add_column(self, name: str, kind: str) -> None:
        """`kind` is a DuckDB type, or UNKNOWN. Its first values may give it another."""
        self._check_name(name, None)
        index = max([*self.extent.columns, *self.columns.keys() - {SECTION}]) + 1
        self.columns[index] = _map_to_copy(Column(name=name, type=kind), index, ["text"])
        stored = "VARCHAR" if kind == "UNKNOWN" else kind
        self.database.execute(f"ALTER TABLE {AFTER} ADD COLUMN v{index} {stored}")
        self.database.execute(f"ALTER TABLE {AFTER} ADD COLUMN t{index} VARCHAR")

    def rename_column(self, index: int, name: str) -> None:
        self._check_name(name, index)
        self.columns[index] = self.columns[index].model_copy(update={"name": name})

    def drop_column(self, index: int) -> None:
        if not self.columns.keys() - {index, SECTION}:
            raise sql_error("That is the table's only column.")
        del self.columns[index]
        self._spellings.pop(index, None)
        for cells in self.changes.values():
            cells.pop(index, None)
        if index not in self.original:  # the next new column may get its place
            for stored in (f"v{index}", f"t{index}"):
                self.database.execute(f"ALTER TABLE {AFTER} DROP COLUMN {stored}")

    def list_columns(self) -> list[int]:
        """Those of the file, in the order that they now have."""
        return [index for index in self.columns if index != SECTION]

    def order_columns(self, order: Sequence[int]) -> None:
        """Later statements see them so. That of sections keeps its position."""
        new = iter(order)
        indexes = [index if index == SECTION else next(new) for index in self.columns]
        self.columns = {index: self.columns[index] for index in indexes}

    def _check_name(self, name: str, own: int | None) -> None:
        taken = [column.name for index, column in self.columns.items() if index != own]
        if not name:
            raise sql_error("A column needs a name.")
        if name.isspace() or name.casefold() in map(str.casefold, [*taken, self.row_name]):
            raise sql_error(f"There is a column {name} already.")

    def delete_rows(self, query: str) -> None:
        """Those whose numbers a query gives."""
        self.database.execute(f"DELETE FROM {AFTER} WHERE number IN ({query})")

    def add_rows(self, count: int) -> range:
        numbers = range(self._last_row + 1, self._last_row + 1 + count)
        rows = f"FROM range({numbers.start}, {numbers.stop})"
        self.database.execute(f"INSERT INTO {AFTER} (number) {rows}")
        self._last_row += count
        return numbers

    def set_cells(self, index: int, cells: Mapping[int, NewCell]) -> None:
        """In one column, by the numbers of their rows."""
        kind = self._widen(index, {_infer_type(cell.value) for cell in cells.values() if cell.text})
        rows = [{"n": n, "v": cell.value, "t": cell.text or None} for n, cell in cells.items()]
        shape = json.dumps([{"n": "BIGINT", "v": "VARCHAR", "t": "VARCHAR"}])
        self.database.execute(
            f"""UPDATE {AFTER} SET v{index} = TRY_CAST(v AS {kind}), t{index} = t
            FROM (SELECT unnest(from_json(?, '{shape}'), recursive := true)) WHERE number = n""",
            [json.dumps(rows, default=str)],
        )
        for number, cell in cells.items():
            self.changes[number][index] = cell

    def _widen(self, index: int, kinds: set[str]) -> str:
        """Give a column a type that holds its new values, so that later statements see them."""
        column = self.columns[index]
        kind = column.type
        if kinds and not self.fetch(f"SELECT count(v{index}) FROM {AFTER}")[0][0]:
            kind = min(kinds - {"VARCHAR"} or kinds)
        kind = next((_WIDER[kind, other] for other in kinds if (kind, other) in _WIDER), kind)
        if kind != column.type:
            self.database.execute(f"ALTER TABLE {AFTER} ALTER v{index} TYPE {kind}")
            self.columns[index] = column.model_copy(update={"type": kind})
        return "VARCHAR" if kind == "UNKNOWN" else kind

    def spelling(self, index: int) -> Spelling:
        """As the column was before the edit."""
        if index not in self._spellings:
            column = self.columns[index]
            samples = self._samples(index) if index in self.original else []
            if index in self.original and not samples:
                column = column.model_copy(update={"type": "UNKNOWN"})
            self._spellings[index] = Spelling(column, samples, *self._usual_forms)
        return self._spellings[index]

    @cached_property
    def _usual_forms(self) -> tuple[str, DateSpelling]:
        """The table's decimal mark and form of dates, for a column that shows none of its own."""
        with_fractions = [i for i, column in self.original.items() if column.type == "DOUBLE"]
        with_dates = [i for i, column in self.original.items() if column.is_date]
        numbers = [one for index in with_fractions[:_FEW_COLUMNS] for one in self._samples(index)]
        commas = "decimal-comma" in {*self._readings, *self._loaded.description.proven}
        point = max(find_decimal_marks(numbers), default="," if commas else ".")
        return point, DateSpelling(select_dates(self._samples(with_dates[0])) if with_dates else ())

    def _samples(self, index: int) -> list[Sample]:
        """Of a column's first rows: a cell of each shape, or a few different days."""
        column = self.original[index]
        shape, most = f"regexp_replace(t{index}, '[0-9]', '0', 'g')", _MOST_SHAPES
        if column.is_date:
            shape, most = f"v{index}::DATE", _MOST_DAYS
        count = 1 if column.type == "VARCHAR" else _SAMPLED_ROWS
        return self.fetch(
            f"""SELECT max(t{index}), arg_max(v{index}, t{index})
            FROM (FROM {BEFORE} WHERE v{index} NOT NULL LIMIT {count})
            GROUP BY {shape} ORDER BY hash(max(t{index})) LIMIT {most}"""
        )


def _map_to_copy(column: Column, index: int, beside: Sequence[str]) -> Column:
    names = {"stored": {"": f"v{index}"}, "beside": {what: f"{what[0]}{index}" for what in beside}}
    return column.model_copy(update=names)


def _infer_type(value: object) -> str:
    if is_amount(value):
        return "BIGINT" if isinstance(value, int) else "DOUBLE"
    if isinstance(value, date):
        return "TIMESTAMP" if isinstance(value, datetime) else "DATE"
    return "BOOLEAN" if isinstance(value, bool) else "VARCHAR"
