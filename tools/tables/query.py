"""Running a query over the workspace's tables, under every reading that they leave open."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice, product
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from onbelay.tools.calls import Ambiguous, Doubt
from onbelay.tools.errors import ToolError
from onbelay.tools.services import Services
from onbelay.tools.tables.answer import RESULT, Answer
from onbelay.tools.tables.cache import Cache, Loaded, explained
from onbelay.tools.tables.catalogue import Catalogue, Table, as_sql, is_table, key
from onbelay.tools.tables.cells import literal
from onbelay.tools.tables.description import NUMERIC
from onbelay.tools.tables.engine import MEMORY_MB, connection
from onbelay.tools.tables.outline import column_name, outline
from onbelay.tools.tables.readings import READINGS
from onbelay.tools.tables.series import LEAST_FILES, series_of
from onbelay.tools.tables.sql import mended, tables_named, tidied
from onbelay.tools.tables.views import MIXED, NO_VALUE, Choice, Facts, View, facts_of, traced_name
from onbelay.tools.text import plural, some
from onbelay.tools.work_folder import work_folder
from onbelay.tools.workspace import Workspace

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MOST_RESULT_ROWS = 20_000_000
SPLIT_BY_UNIT = "cannot be added up or compared, so each has its own rows."
REAL_VALUES = "The data has: "
_MOST_MENDS = 10
_MOST_NEIGHBOURS, _LARGEST_NEIGHBOUR = 60, 2_000_000
_MOST_CHOICES = 36
_LISTINGS = re.compile(
    r"^\s*show\s+(?:all\s+)?tables|from\s+(?:sqlite_master|information_schema)", re.I
)
_EVERY_COLUMN = re.compile(
    r"(?i)(?<!\()\*\s*(?:,|from|exclude|replace)|(?:^|\()\s*from|\bcolumns\s*\(|^\s*summarize|#\d"
)
Purpose = Literal["show", "save", "draw"]


@contextmanager
def answered(
    sql: str, purpose: Purpose, workspace: Workspace, services: Services
) -> Iterator[Answer]:
    """Raises Ambiguous if the result depends on how a table is read."""
    import duckdb

    with work_folder(services.state) as spill, connection(spill, services.check) as database:
        query = _Query(database, purpose, workspace, services)
        try:
            yield query.run(sql)
        except duckdb.InterruptException:
            raise
        except duckdb.OutOfMemoryException:
            message = f"The query needs over {MEMORY_MB} MB of memory."
            raise ToolError("too_large", message, "Filter or group it more.") from None
        except duckdb.Error as error:
            raise query.explain(str(error), sql) from None


class _Query:
    def __init__(
        self,
        database: "DuckDBPyConnection",
        purpose: Purpose,
        workspace: Workspace,
        services: Services,
    ) -> None:
        self._database, self._purpose = database, purpose
        self._workspace, self._services = workspace, services
        self._catalogue = Catalogue(workspace.paths.root, workspace.walk("."), services.converter)
        self._cache = Cache(services.state, services.converter, services.redaction.enabled)
        self._used: dict[Table, Loaded] = {}
        self._views: list[View] = []

    def run(self, sql: str) -> Answer:
        if _LISTINGS.search(sql):
            lines = self._tables().split("\n")
            self._database.execute(f"CREATE TABLE {RESULT} AS SELECT unnest(?) AS value0", [lines])
            return Answer(self._database, ["tables"], [])
        sql = tidied(sql, self._services.today)
        self._open_tables(sql)
        sql, names = self._bound(sql)
        answer = self._settled(sql, names)
        answer.notes += self._notes(sql)
        nothing = not any(cell for row in answer.shown("rowid < 2") for cell in row)
        if nothing and re.search(r"(?i)\bwhere\b", sql):
            answer.notes += self._real_values(sql)
        return answer

    def _open_tables(self, sql: str) -> None:
        """A view for each table that the query names. After this, no other file can be read."""
        database = self._database
        for schema, name in tables_named(database, sql):
            tables = self._catalogue.find(traced_name(schema, name))
            if not tables and re.search(r"[./\\]", name):
                self._workspace.existing_file(name)  # says if it is outside, protected or missing
            if tables:  # else it may be the name of a WITH
                loaded = self._as_a_series(tables, name) or {t: self._load(t) for t in tables}
                readings = [*self._services.readings(), *self._proven_beside(loaded)]
                view = View("" if schema == "main" else schema, name, loaded, readings)
                view.create(database, {}, None)
                self._views.append(view)
        files = ", ".join(literal(loaded.file) for loaded in self._used.values())
        database.execute(f"SET allowed_paths = [{files}]; SET enable_external_access = false")
        database.execute("SET old_implicit_casting = true; SET lock_configuration = true")

    def _load(self, table: Table) -> Loaded:
        with explained(table.label):
            return self._use(table, self._cache.load(self._paths(table.files), table.part))

    def _as_a_series(self, tables: list[Table], name: str) -> dict[Table, Loaded]:
        if len(tables) < LEAST_FILES or any(table.part or table.forms for table in tables):
            return {}
        files = tuple(table.file for table in tables)
        with explained(name):
            loaded = self._cache.load_series(self._paths(files), self._workspace.paths.root)
        table = Table(name, "series", forms=files)
        return {table: self._use(table, loaded)} if loaded else {}

    def _paths(self, files: Sequence[str]) -> list[Path]:
        workspace = self._workspace
        names = [workspace.existing_file(file) for file in files]
        workspace.consult(f"{names[0]}-wal")
        workspace.shown += [(name, None, 1) for name in names]
        return [workspace.paths.root / name for name in names]

    def _use(self, table: Table, loaded: Loaded) -> Loaded:
        self._used[table] = loaded
        self._services.redaction.has_hidden |= loaded.description.hides_secrets
        return loaded

    def _proven_beside(self, tables: dict[Table, Loaded]) -> list[str]:
        """Of monthly or numbered files with the same columns, one may settle a doubt for all."""
        table, loaded = next(iter(tables.items()))
        if not loaded.description.ambiguities or table.forms:
            return []
        own, proven = [column.name for column in loaded.description.columns], set[str]()
        files = (f for f in self._catalogue.files if series_of(f) == series_of(table.file))
        for file in islice(files, _MOST_NEIGHBOURS):
            with suppress(ToolError), explained(file):
                [path] = self._paths([file])
                if path.stat().st_size <= _LARGEST_NEIGHBOUR:
                    other = self._cache.load([path], table.part).description
                    proven.update(other.proven if [c.name for c in other.columns] == own else ())
        agreed = (proven.intersection(names) for names in READINGS.values())
        return [name for names in agreed if len(names) == 1 for name in names]

    def _bound(self, sql: str) -> tuple[str, list[str]]:
        """The query with its slips mended, and the names of its columns."""
        import duckdb

        known = [c.name for loaded in self._used.values() for c in loaded.description.columns]
        for _ in range(_MOST_MENDS):
            try:
                return sql, self._database.sql(sql).columns
            except duckdb.BinderException as error:
                if (better := mended(sql, str(error), known)) is None:
                    raise
                sql = better
        return sql, self._database.sql(sql).columns

    def _settled(self, sql: str, names: list[str]) -> Answer:
        """The result, if it is the same under all the readings."""
        import duckdb

        doubts = {doubt: found for view in self._views for doubt, found in view.doubts.items()}
        combinations = product(*(ambiguity.meanings for ambiguity in doubts.values()))
        choices = [
            dict(zip(doubts, one, strict=True))
            for one, _ in zip(combinations, range(_MOST_CHOICES + 1), strict=False)
        ]
        if not doubts:
            return self._apart(sql, names, {})
        marks: list[object] = []
        answer = None
        for choice in choices if len(choices) <= _MOST_CHOICES else []:
            try:
                answer = self._apart(sql, names, choice)
                marks.append(self._fingerprint(answer, sql))
            except (duckdb.ConversionException, duckdb.InvalidInputException):
                marks.append("error")
        for doubt, ambiguity in doubts.items():
            others = [tuple(name for other, name in c.items() if other != doubt) for c in choices]
            if not marks or len(set(zip(others, marks, strict=True))) > len(set(others)):
                question = ambiguity.question(doubt.subject)
                raise Ambiguous(
                    Doubt(
                        subject=doubt.subject, question=question, readings=tuple(ambiguity.meanings)
                    )
                )
        return answer or self._apart(sql, names, choices[0])

    def _fingerprint(self, answer: Answer, sql: str) -> object:
        """A value that is shown or saved as it was written is the same under any reading."""
        # Saved among commas, the 1.234 of another file would no longer be in doubt.
        respelled = self._purpose == "save" and any(
            doubt.kind == "decimal" and loaded.description.separator != ","
            for view in self._views
            for doubt in view.doubts
            for loaded in view.tables.values()
        )
        cells = ["rowid"] if re.search(r"(?i)\border\s+by\b", sql) else []
        for index, kind in enumerate(answer.types):
            value = f"value{index}::VARCHAR"
            if NUMERIC.fullmatch(kind):
                value = f"printf('%.12g', value{index}::DOUBLE)"
            cells.append(
                value if respelled else f"coalesce({answer.column(index, 'text')}, {value})"
            )
        return answer.fetch(f"SELECT count(*), sum(hash(row({', '.join(cells)}))) FROM {RESULT}")[0]

    def _apart(self, sql: str, names: list[str], choice: Choice) -> Answer:
        """Where one total or ranking would mix units, there is one for each."""
        import duckdb

        try:
            return self._execute(sql, names, choice, by_unit=False)
        except duckdb.InvalidInputException as error:
            if MIXED not in str(error):
                raise
            mixed = str(error).partition(MIXED)[2].partition("\n")[0]
        answer = self._execute(sql, names, choice, by_unit=True)
        answer.notes.append(f"{mixed} {SPLIT_BY_UNIT}")
        return answer

    def _execute(self, sql: str, names: list[str], choice: Choice, by_unit: bool) -> Answer:
        facts = facts_of(self._views, sql, self._purpose == "save", self._purpose == "show")
        beside: list[tuple[int, str]] = []
        if traced := self._traced(sql, names, choice, facts, by_unit):
            sql, names, beside = traced
        else:
            for view in self._views if choice else ():
                view.create(self._database, choice, None)
        result = self._database.sql(sql)
        stored = [f"value{i}" for i in range(len(names))] + [f"{what}{i}" for i, what in beside]
        # For a time with a zone, Python would need pytz.
        casts = ["::VARCHAR" if "TIME ZONE" in str(kind) else "" for kind in result.types]
        selected = [f"#{i + 1}{casts[i]} AS {name}" for i, name in enumerate(stored)]
        rows = result.limit(MOST_RESULT_ROWS + 1).select(", ".join(selected)).sql_query()
        self._database.execute(f"CREATE OR REPLACE TABLE {RESULT} AS {rows}")
        answer = Answer(self._database, names, beside)
        if answer.count > MOST_RESULT_ROWS:
            message = f"The result has over {MOST_RESULT_ROWS:,} rows."
            raise ToolError("too_large", message, "Filter or group it.")
        return answer

    def _traced(
        self,
        sql: str,
        names: list[str],
        choice: Choice,
        facts: list[dict[str, Facts]],
        by_unit: bool,
    ) -> tuple[str, list[str], list[tuple[int, str]]] | None:
        """The query, its names and what it has beside them. None if it can run as it is."""
        import duckdb

        special = [each for columns in facts for each in columns.values() if each != Facts()]
        if not special or re.match(r"(?i)\s*(?:describe|show)\b", sql):
            return None
        from onbelay.tools.tables.tracing import Untraceable, trace

        views = dict(zip(self._views, facts, strict=True))
        try:
            traced = trace(
                sql, {traced_name(v.schema, v.name): f for v, f in views.items()}, by_unit
            )
            for view, columns in views.items():
                view.create(self._database, choice, columns)
            names = [*names, "unit"] if traced.adds_unit else names
            if len(self._database.sql(traced.sql).columns) == len(names) + len(traced.beside):
                return traced.sql, names, traced.beside
        except (Untraceable, duckdb.BinderException, duckdb.ParserException):
            pass
        used = (f for of in facts for name, f in of.items() if _is_used(sql, name))
        if any({"unit", "zone"} & {*f.beside} or f.loses_by_parsing for f in used):
            raise ToolError(
                "bad_sql",
                "In this form of query, values would lose their spelling, currency or time zone.",
                "Write it as a plain SELECT that names its columns.",
            )
        for view in views:
            view.create(self._database, choice, None)
        return None

    def _notes(self, sql: str) -> list[str]:
        """What a reader should know of the tables, and of the columns that the query uses."""
        notes = []
        for view in self._views:
            notes += [note for name, note in view.differences() if _is_used(sql, name)]
            passed = (name for name in self._workspace.passed_over if is_table(name))
            if view.is_union and (left_out := [n for n in passed if n.startswith(view.folder)]):
                notes.append(f"{view.name}: {plural(len(left_out), 'protected file')} left out.")
        for table, loaded in self._used.items():
            notes += [f"{table.label}: {note}" for note in loaded.description.notes]
            for column in loaded.description.columns:
                if _is_used(sql, column.name):
                    notes += [f"{table.label}, column {column.name}: {n}." for n in column.notes]
        return notes[:6] + ([f"There are {len(notes) - 6} more such notes."] if notes[6:] else [])

    def _real_values(self, sql: str) -> list[str]:
        condition = re.split(r"(?i)\bwhere\b", sql, maxsplit=1)[1]
        found = [
            f"{column.name} {some(list(column.values), 12) or f'{column.low} to {column.high}'}"
            for loaded in self._used.values()
            for column in loaded.description.columns
            if (column.values or column.low) and _mentions(condition, column.name)
        ]
        notes = [f"{REAL_VALUES}{some(list(dict.fromkeys(found)), 4)}."] if found else []
        return notes + self._dates_as_written(condition)

    def _dates_as_written(self, sql: str) -> list[str]:
        """A date in doubt is shown as its file spells it, which the query may have copied."""
        return [
            f"{name} is a DATE: compare it with 'YYYY-MM-DD', or use month() and year()."
            for view in self._views
            for name, found in view.columns().items()
            if _mentions(sql, name)
            and any(c.type in ("DATE", "TIMESTAMP") and view.in_doubt(t, c) for t, c in found)
        ]

    def _tables(self) -> str:
        catalogue, budget = self._catalogue, self._services.budget.scaled(0.6)
        lines = [line.text for line in outline(catalogue, self._cache, budget)]
        lines += [fault.message for fault in list(catalogue.faults.values())[:3]]
        return "\n".join(filter(None, lines)) or "There are no tables."

    def explain(self, error: str, sql: str) -> ToolError:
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
            return ToolError("no_such_table", message, f"The tables:\n{self._tables()}")
        hints = {
            some([column_name(c, found.description) for c in found.description.columns], 30): view
            for view in self._views
            for found in view.tables.values()
        }
        columns = [
            f"{as_sql(view.name)} has: {names}."
            for names, view in list(hints.items())[:3]
            if "olumn" in message
        ]
        return ToolError(
            "bad_sql",
            message,
            " ".join([*columns, *self._notes(sql), *self._dates_as_written(sql)]),
        )


def _is_used(sql: str, column: str) -> bool:
    return bool(_EVERY_COLUMN.search(sql)) or _mentions(sql, column)


def _mentions(sql: str, column: str) -> bool:
    return key(column).replace("_", "") in key(sql).replace("_", "")
