"""Running a query over the workspace's tables, under every reading that they leave open."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from onbelay.tools.disk.work_folder import work_folder
from onbelay.tools.errors import ToolError
from onbelay.tools.services import Services
from onbelay.tools.tables.cells import literal
from onbelay.tools.tables.description import NUMERIC
from onbelay.tools.tables.engine import (
    MEMORY_MB,
    Database,
    open_database,
)
from onbelay.tools.tables.querying.answer import RESULT, Answer
from onbelay.tools.tables.querying.loading import Loader, QuerySettings
from onbelay.tools.tables.querying.settling import try_readings
from onbelay.tools.tables.querying.sql import list_tables, normalise_sql, repair_query
from onbelay.tools.tables.querying.views import MIXED, NO_VALUE, Choice, Facts, View, collect_facts
from onbelay.tools.tables.schema.catalogue import as_sql, compact_key, is_table
from onbelay.tools.tables.schema.outline import column_name, outline
from onbelay.tools.text.display import plural, some
from onbelay.tools.workspace import Workspace

MOST_RESULT_ROWS = 20_000_000
SPLIT_BY_UNIT = "cannot be added up or compared, so each has its own rows."
REAL_VALUES = "The data has: "
_MOST_REPAIRS = 10
_LISTINGS = re.compile(
    r"^\s*show\s+(?:all\s+)?tables|from\s+(?:sqlite_master|information_schema)", re.I
)
_EVERY_COLUMN = re.compile(
    r"(?i)(?<!\()\*\s*(?:,|from|exclude|replace)|(?:^|\()\s*from|\bcolumns\s*\(|^\s*summarize|#\d"
)
# A column of few values ignores case in = and GROUP BY. Its collation would make LIKE do so too.
_LIKE_MINDS_CASE = """
    CREATE MACRO exact(text) AS text::VARCHAR COLLATE "binary";
    CREATE MACRO "~~"(a, b) AS system.main."~~"(exact(a), exact(b));
    CREATE MACRO "!~~"(a, b) AS system.main."!~~"(exact(a), exact(b));
    CREATE MACRO like_escape(a, b, c) AS system.main.like_escape(exact(a), exact(b), c)"""
# In a table without that column, the word would give the engine's own name, and no error.
_NO_USER = """CREATE MACRO "user"() AS error('There is no column user. Use a real column.')"""
Purpose = Literal["show", "save", "draw"]


@contextmanager
def run_query(
    sql: str, purpose: Purpose, workspace: Workspace, services: Services
) -> Iterator[Answer]:
    """Raises Ambiguous if the result depends on how a table is read."""
    with querying(workspace, QuerySettings.of(services)) as query, query.explaining(sql):
        yield query.run(sql, purpose)


@contextmanager
def querying(workspace: Workspace, settings: QuerySettings) -> Iterator["Query"]:
    with work_folder(settings.state) as spill, open_database(spill, settings.check) as database:
        yield Query(database, workspace, settings)


class Query:
    def __init__(self, database: Database, workspace: Workspace, settings: QuerySettings) -> None:
        self.database, self._workspace, self._settings = database, workspace, settings
        self.loader = Loader(workspace, settings)
        self.views: list[View] = []
        self.repairs: list[str] = []
        """Notes on what had to be changed for the SQL to run."""

    def run(self, sql: str, purpose: Purpose) -> Answer:
        if _LISTINGS.search(sql):
            lines = self._list_tables().split("\n")
            self.database.execute(f"CREATE TABLE {RESULT} AS SELECT unnest(?) AS value0", [lines])
            return Answer(self.database, ["tables"], [])
        sql = normalise_sql(sql, self._settings.today)
        self.open_tables(list_tables(self.database, sql), sql)
        sql, names = self.bind(sql)
        names = self._restore_headers(names, sql) if purpose == "save" else names
        answer = try_readings(
            self.views,
            lambda choice: self._execute_by_unit(sql, names, choice, purpose),
            lambda answer: self._fingerprint(answer, sql, purpose),
        )
        answer.notes += [*self.repairs, *self.notes(sql)]
        nothing = not any(cell for row in answer.shown("rowid < 2") for cell in row)
        if nothing and re.search(r"(?i)\bwhere\b", sql):
            answer.notes += self.hint_at_values(sql)
        return answer

    def open_tables(self, names: Iterable[tuple[str, str]], sql: str) -> None:
        """A view for each schema and name in the SQL. After this, no other file can be read."""
        self.loader.naming = sql
        for schema, name in names:
            if view := self.loader.find_view(schema, name):  # else it may be the name of a WITH
                view.create(self.database, {})
                self.views.append(view)
        if re.search(r"(?i)like|~~", sql) and "collate" not in sql.lower():
            self.database.execute(_LIKE_MINDS_CASE)
        if "user" in sql.lower():
            self.database.execute(_NO_USER)
        files = ", ".join(literal(loaded.file) for loaded in self.loader.used.values())
        self.database.execute(f"SET allowed_paths = [{files}]; SET enable_external_access = false")
        self.database.execute("SET old_implicit_casting = true; SET lock_configuration = true")

    @contextmanager
    def explaining(self, sql: str) -> Iterator[None]:
        """DuckDB's errors come out as ToolError."""
        import duckdb

        try:
            yield
        except duckdb.InterruptException:
            raise
        except duckdb.OutOfMemoryException:
            message = f"The query needs over {MEMORY_MB} MB of memory."
            raise ToolError("too_large", message, "Filter or group it more.") from None
        except duckdb.Error as error:
            raise self._explain(str(error), sql) from None

    def bind(self, sql: str) -> tuple[str, list[str]]:
        """The query with its slips mended, and the names of its columns."""
        import duckdb

        known = [column.name for view in self.views for column in view.every_column()]
        for _ in range(_MOST_REPAIRS):
            try:
                return sql, self.database.sql(sql).columns
            except duckdb.BinderException as error:
                better, note = repair_query(sql, str(error), known)
                if better == sql:
                    raise
                self.repairs += [note] if note and note not in self.repairs else []
                sql = better
        return sql, self.database.sql(sql).columns

    def _restore_headers(self, names: list[str], sql: str) -> list[str]:
        """Files that are read as one table get simple names for their columns. An alias stays."""
        headers = {
            name: column.name
            for view in self.views
            for name, found in view.columns().items()
            for _, column in found[:1]
            if view.is_union and not re.search(rf'(?i)\bas\s+"?{re.escape(name)}\b', sql)
        }
        return [headers.get(name, name) for name in names]

    def _fingerprint(self, answer: Answer, sql: str, purpose: Purpose) -> object:
        """A value that is shown or saved as it was written is the same under any reading."""
        # Saved among commas, the 1.234 of another file would no longer be in doubt.
        respelled = purpose == "save" and any(
            doubt.kind == "decimal" and loaded.description.separator != ","
            for view in self.views
            for doubt in view.doubts
            for loaded in view.tables.values()
        )
        cells = ["rowid"] if re.search(r"(?i)\border\s+by\b", sql) else []
        for index, kind in enumerate(answer.types):
            value = f"value{index}::VARCHAR"
            if NUMERIC.fullmatch(kind):
                value = f"printf('%.12g', value{index}::DOUBLE)"
            text = "NULL" if respelled else answer.column(index, "text")
            cells.append(f"coalesce({text}, {value})")
        return answer.fetch(f"SELECT count(*), sum(hash(row({', '.join(cells)}))) FROM {RESULT}")[0]

    def _execute_by_unit(
        self, sql: str, names: list[str], choice: Choice, purpose: Purpose
    ) -> Answer:
        """Where one total or ranking would mix units, there is one for each."""
        import duckdb

        try:
            return self.execute(sql, names, choice, purpose, by_unit=False)
        except duckdb.InvalidInputException as error:
            if MIXED not in str(error):
                raise
            mixed = str(error).partition(MIXED)[2].partition("\n")[0]
        answer = self.execute(sql, names, choice, purpose, by_unit=True)
        answer.notes.append(f"{mixed} {SPLIT_BY_UNIT}")
        return answer

    def execute(
        self, sql: str, names: list[str], choice: Choice, purpose: Purpose, by_unit: bool = False
    ) -> Answer:
        """Run a bound query under one choice of readings. Its result replaces the one before."""
        sql, names, beside = self._trace(sql, names, choice, purpose, by_unit) or (sql, names, [])
        result = self.database.sql(sql)
        stored = [f"value{i}" for i in range(len(names))] + [f"{what}{i}" for i, what in beside]
        # For a time with a zone, Python would need pytz.
        casts = ["::VARCHAR" if "TIME ZONE" in str(kind) else "" for kind in result.types]
        selected = [f"#{i + 1}{casts[i]} AS {name}" for i, name in enumerate(stored)]
        rows = result.limit(MOST_RESULT_ROWS + 1).select(", ".join(selected)).sql_query()
        self.database.execute(f"CREATE OR REPLACE TABLE {RESULT} AS {rows}")
        answer = Answer(self.database, names, beside)
        if answer.count > MOST_RESULT_ROWS:
            message = f"The result has over {MOST_RESULT_ROWS:,} rows."
            raise ToolError("too_large", message, "Filter or group it.")
        return answer

    def _trace(
        self, sql: str, names: list[str], choice: Choice, purpose: Purpose, by_unit: bool
    ) -> tuple[str, list[str], list[tuple[int, str]]] | None:
        """Make the views. Gives the query, its names and what it has beside them, if rewritten."""
        import duckdb

        facts = collect_facts(self.views, sql, purpose == "save", purpose == "show")
        special = [(name, f) for of in facts.values() for name, f in of.items() if f != Facts()]
        if special and not re.match(r"(?i)\s*(?:describe|show)\b", sql):
            from onbelay.tools.tables.querying.tracing import Untraceable, trace_query

            with suppress(Untraceable, duckdb.BinderException, duckdb.ParserException):
                by_name = {view.full_name: of for view, of in facts.items()}
                traced = trace_query(sql, by_name, by_unit)
                for view, of in facts.items():
                    view.create(self.database, choice, of)
                names = [*names, "unit"] if traced.adds_unit else names
                if len(self.database.sql(traced.sql).columns) == len(names) + len(traced.beside):
                    return traced.sql, names, traced.beside
            used = (f for name, f in special if _is_used(sql, name))
            if any({"unit", "zone"} & {*f.beside} or f.loses_by_parsing for f in used):
                raise ToolError(
                    "bad_sql",
                    "In this form of query, values would lose their spelling, currency or time "
                    "zone.",
                    "Write it as a plain SELECT that names its columns.",
                )
        for view in self.views if choice or special else ():
            view.create(self.database, choice)
        return None

    def notes(self, sql: str) -> list[str]:
        """What a reader should know of the tables, and of the columns that the query uses."""
        notes = []
        for view in self.views:
            notes += [note for name, note in view.differences() if _is_used(sql, name)]
            passed = self._workspace.passed_over.items() if view.is_union else ()
            whys = Counter(why for n, why in passed if is_table(n) and n.startswith(view.folder))
            notes += [
                f"{view.name}: {plural(n, f'{why} file')} left out." for why, n in whys.items()
            ]
        for table, loaded in self.loader.used.items():
            notes += [f"{table.label}: {note}" for note in loaded.description.notes]
            for column in loaded.description.columns:
                if _is_used(sql, column.name):
                    notes += [f"{table.label}, column {column.name}: {n}." for n in column.notes]
        return notes[:6] + ([f"There are {len(notes) - 6} more such notes."] if notes[6:] else [])

    def hint_at_values(self, sql: str) -> list[str]:
        condition = re.split(r"(?i)\bwhere\b", sql, maxsplit=1)[1]
        found = [
            f"{column.name} {some(list(column.values), 12) or f'{column.low} to {column.high}'}"
            for loaded in self.loader.used.values()
            for column in loaded.description.columns
            if (column.values or column.low) and _mentions(condition, column.name)
        ]
        notes = [f"{REAL_VALUES}{some(list(dict.fromkeys(found)), 4)}."] if found else []
        return notes + self._hint_at_dates(condition)

    def _hint_at_dates(self, sql: str) -> list[str]:
        """A date in doubt is shown as its file spells it, which the query may have copied."""
        return [
            f"{name} is a DATE: compare it with 'YYYY-MM-DD', or use month() and year()."
            for view in self.views
            for name, found in view.columns().items()
            if _mentions(sql, name) and any(c.is_date and view.in_doubt(t, c) for t, c in found)
        ]

    def _list_tables(self) -> str:
        catalogue, budget = self.loader.catalogue, self._settings.budget.scaled(0.6)
        lines = [line.text for line in outline(catalogue, self.loader.cache, budget)]
        lines += [fault.message for fault in list(catalogue.faults.values())[:3]]
        return "\n".join(filter(None, lines)) or "There are no tables."

    def _explain(self, error: str, sql: str) -> ToolError:
        message = error.partition("\n")[0][:300].rstrip(".!") + "."
        if MIXED in message:
            return ToolError(
                "mixed_units",
                f"The query mixes {message.partition(MIXED)[2][:-1]}, which cannot be added up or "
                "compared.",
                "A plain SELECT sum(column) gives a total for each.",
            )
        if NO_VALUE in message:
            return ToolError(
                "unreadable",
                f"{message.partition(NO_VALUE)[2][:-1]} has formulas that were never calculated.",
                "Open the workbook in a spreadsheet and save it, or use the other columns.",
            )
        if re.search(r"Table with name|No files found|Permission Error", message):
            return ToolError("no_such_table", message, f"The tables:\n{self._list_tables()}")
        hints = {
            some([column_name(c, found.description) for c in found.description.columns], 30): view
            for view in self.views
            for found in view.tables.values()
        }
        columns = [
            f"{as_sql(view.name)} has: {names}."
            for names, view in list(hints.items())[:3]
            if "olumn" in message
        ]
        place = re.search(r"(?m)^LINE (\d+): (.*)", error)
        if place and place[2] != sql.strip() and place[2].strip(". ") in sql:
            message += f" In line {place[1]}: {place[2].strip()}\n"
        hint = " ".join([*columns, *self.notes(sql), *self._hint_at_dates(sql)])
        return ToolError("bad_sql", message, hint)


def _is_used(sql: str, column: str) -> bool:
    return bool(_EVERY_COLUMN.search(sql)) or _mentions(sql, column)


def _mentions(sql: str, column: str) -> bool:
    return compact_key(column) in compact_key(sql)
