"""Running a query over the workspace's tables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from onbelay.tools.errors import ToolError
from onbelay.tools.sandbox.stage import work_folder
from onbelay.tools.services import Services
from onbelay.tools.tables.cache import Cache, Loaded, explained
from onbelay.tools.tables.catalogue import Catalogue, Table, as_sql, key
from onbelay.tools.tables.engine import MEMORY_MB, connection
from onbelay.tools.tables.grids import literal, quoted
from onbelay.tools.tables.outline import column_name, outline
from onbelay.tools.tables.sql import mended, tables_named, tidied
from onbelay.tools.text import some
from onbelay.tools.workspace import Workspace

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MOST_ROWS = 100_000
_MOST_CHARACTERS = 20_000_000
_MOST_MENDS = 10
_LISTINGS = re.compile(
    r"^\s*show\s+(?:all\s+)?tables|from\s+(?:sqlite_master|information_schema)", re.I
)


@dataclass(frozen=True)
class Answer:
    names: list[str]
    rows: list[tuple[Any, ...]]
    notes: list[str]
    cut: bool = False


class Query:
    def __init__(self, workspace: Workspace, services: Services) -> None:
        self._workspace, self._services = workspace, services
        self._catalogue = Catalogue(workspace.paths.root, workspace.walk("."))
        self._cache = Cache(services.state, services.check)
        self._used: dict[Table, Loaded] = {}
        self._called: dict[Table, str] = {}
        self._joined: list[list[Table]] = []

    def run(self, sql: str) -> Answer:
        import duckdb

        if _LISTINGS.search(sql):
            return Answer(["tables"], [(line,) for line in self._tables().split("\n")], [])
        sql = tidied(sql, self._services.today)
        with (
            work_folder(self._services.state) as spill,
            connection(spill, self._services.check) as database,
        ):
            try:
                self._open_tables(database, sql)
                names, rows, cut = self._fetch(database, sql)
            except duckdb.InterruptException:
                raise
            except duckdb.OutOfMemoryException:
                message = f"The query needs over {MEMORY_MB} MB of memory."
                raise ToolError("too_large", message, "Filter or group it more.") from None
            except duckdb.Error as error:
                raise self._explain(str(error), sql) from None
        notes = [f"Only the first {len(rows)} rows were taken."] * cut + self._notes(sql)
        if not any(cell for row in rows[:2] for cell in row) and re.search(r"(?i)\bwhere\b", sql):
            notes += self._real_values(sql)
        return Answer(names, rows, notes, cut)

    def _open_tables(self, database: "DuckDBPyConnection", sql: str) -> None:
        """A view for each table that the query names. After this, no other file can be read."""
        for schema, name in tables_named(database, sql):
            schema = "" if schema == "main" else schema
            tables = self._catalogue.find(f"{schema}.{name}" if schema else name)
            if not tables and re.search(r"[./\\]", name):
                self._workspace.existing_file(name)  # says if it is outside, protected or missing
            if not tables:
                continue  # it may be the name of a WITH
            if schema:
                database.execute(f"CREATE SCHEMA IF NOT EXISTS {quoted(schema)}")
            self._joined += [tables] * (len(tables) > 1)
            self._called |= dict.fromkeys(tables, as_sql(name))
            parts = [self._select(table, len(tables) > 1) for table in tables]
            view = ".".join(map(quoted, filter(None, [schema, name])))
            database.execute(
                f"CREATE OR REPLACE VIEW {view} AS {' UNION ALL BY NAME '.join(parts)}"
            )
        files = ", ".join(literal(loaded.file) for loaded in self._used.values())
        database.execute(f"SET allowed_paths = [{files}]; SET enable_external_access = false")
        database.execute("SET old_implicit_casting = true; SET lock_configuration = true")

    def _select(self, table: Table, among_others: bool) -> str:
        workspace = self._workspace
        names = [workspace.existing_file(file) for file in table.files]
        workspace.consult(f"{names[0]}-wal")
        workspace.shown += [(name, None, 1) for name in names]
        with explained(table.label):
            loaded = self._cache.load([workspace.paths.root / name for name in names], table.part)
        self._used[table] = loaded
        # North, north and NORTH are one region.
        columns = [
            f"{quoted(c.name)}{' COLLATE NOCASE' * bool(c.values)} AS "
            + quoted(key(c.name) or c.name if among_others else c.name)
            for c in loaded.description.columns
        ]
        if among_others and all(key(c.name) != "file" for c in loaded.description.columns):
            columns.append(f"{literal(table.label)} AS file")
        return f"SELECT {', '.join(columns)} FROM read_parquet({literal(loaded.file)})"

    def _fetch(
        self, database: "DuckDBPyConnection", sql: str
    ) -> tuple[list[str], list[tuple[Any, ...]], bool]:
        import duckdb

        known = [c.name for loaded in self._used.values() for c in loaded.description.columns]
        for left in reversed(range(_MOST_MENDS)):
            try:
                result = database.sql(sql)
                break
            except duckdb.BinderException as error:
                if not left or (better := mended(sql, str(error), known)) is None:
                    raise
                sql = better
        names = result.columns
        if any("TIME ZONE" in str(kind) for kind in result.types):  # Python would need pytz
            casts = ("::VARCHAR" * ("TIME ZONE" in str(kind)) for kind in result.types)
            selected = ", ".join(f"#{i}{cast}" for i, cast in enumerate(casts, 1))
            sql = result.select(selected).sql_query()
        rows: list[tuple[Any, ...]] = []
        size, cursor = 0, database.execute(sql)
        while (
            size < _MOST_CHARACTERS and len(rows) < MOST_ROWS and (batch := cursor.fetchmany(100))
        ):
            rows += batch
            size += len(str(batch))
        return names, rows, bool(cursor.fetchmany(1))

    def _mentions(self, sql: str, column: str) -> bool:
        return key(column).replace("_", "") in key(sql).replace("_", "")

    def _notes(self, sql: str) -> list[str]:
        """What is in doubt about the tables, and about the columns that the query uses."""
        every, notes = re.search(r"(?i)(?<!\()\*\s*(?:,|from|exclude)|^\s*from", sql), []
        for tables in self._joined:
            notes += [
                n for name, n in self._differences(tables) if every or self._mentions(sql, name)
            ]
        for table, loaded in self._used.items():
            notes += [f"{table.label}: {note}" for note in loaded.description.notes]
            for column in loaded.description.columns:
                if every or self._mentions(sql, column.name):
                    notes += [f"{table.label}, column {column.name}: {n}." for n in column.notes]
        return notes[:6] + [f"There are {len(notes) - 6} more such notes."] * bool(notes[6:])

    def _differences(self, tables: list[Table]) -> Iterator[tuple[str, str]]:
        """For files that are read as one: each column that is not alike in all, and how."""
        columns = {t: {key(c.name): c for c in self._used[t].description.columns} for t in tables}
        for name in dict.fromkeys(name for found in columns.values() for name in found):
            if lacking := [table.label for table in tables if name not in columns[table]]:
                yield name, f"There is no column {name} in {some(lacking, 3)}."
            units = {u for found in columns.values() if name in found for u in found[name].units}
            if len(units) > 1:
                yield name, f"Column {name} mixes {' and '.join(sorted(units))}, not converted."

    def _real_values(self, sql: str) -> list[str]:
        condition = re.split(r"(?i)\bwhere\b", sql, maxsplit=1)[1]
        found = [
            f"{column.name} {some(list(column.values), 12) or f'{column.low} to {column.high}'}"
            for loaded in self._used.values()
            for column in loaded.description.columns
            if (column.values or column.low) and self._mentions(condition, column.name)
        ]
        return [f"The data has: {some(list(dict.fromkeys(found)), 4)}."] if found else []

    def _tables(self) -> str:
        catalogue, budget = self._catalogue, self._services.budget.scaled(0.6)
        lines = [line.text for line in outline(catalogue, self._cache, budget)]
        lines += [fault.message for fault in list(catalogue.faults.values())[:3]]
        return "\n".join(filter(None, lines)) or "There are no tables."

    def _explain(self, error: str, sql: str) -> ToolError:
        message = error.partition("\n")[0][:300].rstrip(".!") + "."
        if re.search(r"Table with name|No files found|Permission Error", message):
            return ToolError("no_such_table", message, f"The tables:\n{self._tables()}")
        hints = {
            some([column_name(c, found.description) for c in found.description.columns], 30): table
            for table, found in self._used.items()
        }
        columns = [
            f"{self._called[table]} has: {names}."
            for names, table in list(hints.items())[:3]
            if "olumn" in message
        ]
        return ToolError("bad_sql", message, " ".join([*columns, *self._notes(sql)]))
