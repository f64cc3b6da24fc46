"""The column that is filled: its table's rows as a query sees them, and the edit that writes it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from onbelay.tools.access.secrets import REDACTED
from onbelay.tools.errors import ToolError
from onbelay.tools.tables.cells import format_digits, literal
from onbelay.tools.tables.description import PLACE
from onbelay.tools.tables.editing.statements import AddColumn, parse_statements
from onbelay.tools.tables.editing.table_copy import AFTER, SECTION, TableCopy
from onbelay.tools.tables.editing.table_file import TableFile, Trial
from onbelay.tools.tables.grids import NATIVE, quoted
from onbelay.tools.tables.querying.query import querying
from onbelay.tools.tables.querying.settling import try_readings
from onbelay.tools.tables.querying.views import Choice
from onbelay.tools.tables.schema.catalogue import Table, compact_key
from onbelay.tools.text.display import some


class Row(NamedTuple):
    """Its secrets are hidden."""

    rowid: int
    number: int
    """In the file, from 1."""
    value: str
    """What the column holds now."""
    cells: tuple[str, ...]
    """Those that the new value comes from."""


class Target:
    def __init__(self, file: TableFile, table: str, column: str, using: Sequence[str]) -> None:
        """Raises Ambiguous if it is in doubt which rows are data."""
        self._file, self._table = file, _find_table(file, table, using)
        with querying(file.workspace, file.settings) as query, query.explaining(""):
            loaded = query.loader.use(self._table, file.load(self._table))
            view = query.loader.make_view("", "target", {self._table: loaded})

            def attempt(choice: Choice) -> list[Row]:
                copy = TableCopy(query.database, loaded, view.readings(self._table, choice))
                return self._read(copy, column, using)

            self.rows = try_readings([view], attempt, len)

    def _read(self, copy: TableCopy, column: str, using: Sequence[str]) -> list[Row]:
        sources = list(dict.fromkeys(map(copy.find_column, using)))
        self._is_new = all(
            compact_key(c.name) != compact_key(column) for c in copy.columns.values()
        )
        if self._is_new:
            copy.add_column(column, "VARCHAR")
        if (own := copy.find_column(column)) == SECTION:
            raise ToolError("bad_value", f"{column} stands for the tables' titles.", "Use another.")
        if stale := [copy.columns[i].name for i in (own, *sources) if copy.columns[i].uncalculated]:
            message = f"{stale[0]} has formulas that were never calculated."
            raise ToolError("unreadable", message, "Open the workbook and save it.")
        self.name, self.using = copy.columns[own].name, [copy.columns[i].name for i in sources]
        self._row_name = copy.row_name
        texts = ", ".join(
            f"if(contains(v{i}::VARCHAR, '{REDACTED}'), v{i}::VARCHAR, t{i})"
            for i in (own, *sources)
        )
        found = copy.fetch(f"SELECT number, {PLACE} + 1, {texts} FROM {AFTER} ORDER BY 1")
        return [
            Row(rowid, number, _spell(value), tuple(map(_spell, cells)))
            for rowid, number, value, *cells in found
        ]

    def write(self, values: Mapping[int, str], path: str) -> Trial:
        """Stage the table at `path`, with these values by their rows' ids."""
        file, name = self._file, self._file.name_of(self._table)
        # As two literals, since a statement of a million values would take minutes to parse.
        ids, texts = (literal(json.dumps(list(part))) for part in (values, values.values()))
        statements = parse_statements(
            f"""UPDATE {quoted(name)} SET {quoted(self.name)} = __new.__text FROM (
                SELECT unnest(from_json({ids}, '["BIGINT"]')) AS __id,
                unnest(from_json({texts}, '["VARCHAR"]')) AS __text
            ) AS __new WHERE {quoted(name)}.{self._row_name} = __new.__id"""
        )
        added = [AddColumn(name, self.name, "VARCHAR")] * self._is_new
        trial = file.try_edit([*added, *statements], self._table.part)
        if trial.is_empty:
            return trial
        file.name = path  # a copy is edited as its source, whose stated readings hold for it
        return file.write(replace(trial, changed_rows=replace(trial.changed_rows, path=path)))


def _find_table(file: TableFile, name: str, using: Sequence[str]) -> Table:
    """With no name, the only one that has the columns will do."""
    found = file.find(name) if name else file.tables
    if found[1:]:
        wanted = set(map(compact_key, using))
        columns = {table: file.load(table).description.columns for table in found}
        found = [t for t in found if wanted <= {compact_key(c.name) for c in columns[t]}]
    if len(found) != 1:
        known = some([file.name_of(table) for table in file.tables], 30)
        raise ToolError("not_found", f"Say which one table of {file.name}.", f"There are: {known}.")
    return found[0]


def _spell(text: str | None) -> str:
    return format_digits(text[1:]) if text and text.startswith(NATIVE) else (text or "").strip()
