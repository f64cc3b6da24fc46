"""A CSV, TSV or xlsx file, read as a query reads it, and what statements would do to it."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path, PurePosixPath

from sqlglot import exp
from sqlglot.expressions import Expr

from onbelay.tools.changes.changed_rows import ChangedRows
from onbelay.tools.disk.work_folder import work_folder
from onbelay.tools.errors import ToolError
from onbelay.tools.tables.converting.cache import Loaded, explained
from onbelay.tools.tables.converting.convert import convert_by_rows
from onbelay.tools.tables.description import Extent
from onbelay.tools.tables.editing.delimited import write_delimited
from onbelay.tools.tables.editing.edit import Edit, sql_error
from onbelay.tools.tables.editing.effect import Effect, fingerprint_edit
from onbelay.tools.tables.editing.runner import Runner
from onbelay.tools.tables.editing.statements import (
    MoveRow,
    Statement,
    get_table_name,
    parse_statements,
)
from onbelay.tools.tables.editing.table_copy import BEFORE, TableCopy
from onbelay.tools.tables.grids import DELIMITED
from onbelay.tools.tables.querying.loading import Loader, QuerySettings
from onbelay.tools.tables.querying.query import Query, querying
from onbelay.tools.tables.querying.settling import try_readings
from onbelay.tools.tables.querying.sql import normalise_sql
from onbelay.tools.tables.querying.views import Choice
from onbelay.tools.tables.reading.sheets import detect_format
from onbelay.tools.tables.schema.catalogue import Catalogue, Table, key, rank_tables
from onbelay.tools.text.display import some
from onbelay.tools.workspace import Workspace

_LONGEST_SQL = 200_000  # characters, as it may hold many rows
# Of the notes that a query gives, those on lines that were passed over and on a guessed encoding.
_CONCERNS_AN_EDIT = re.compile("footnote|Other tables|encoding")


@dataclass(frozen=True)
class Trial:
    """What the statements of one edit do to a table."""

    table: Table
    extent: Extent
    rows: range
    """From the place of its first row of data to that of its last."""
    edit: Edit
    fingerprint: str
    changed_rows: ChangedRows
    changed_data: ChangedRows
    """Without the totals that follow."""
    notes: list[str]
    concerns: list[str]
    """Reasons to ask first. The file's name completes each."""
    is_repaired: bool
    rowids: Sequence[int]
    """If it adds or deletes rows: what the statements call each row of data that is then there."""

    @property
    def is_empty(self) -> bool:
        return self.edit == Edit()


def try_edits(
    path: str, sql: str, table: str, workspace: Workspace, settings: QuerySettings
) -> list[Trial]:
    """Stage each edit of the SQL in the workspace, in order, each on top of the one before.

    A trial that `is_empty` stages nothing. After an error, the earlier edits are still staged.
    Raises Ambiguous if an effect depends on how a table is read.
    """
    trials: list[Trial] = []
    for statements in parse_edits(sql, settings):
        with open_table_file(path, workspace, settings) as file:
            trial = file.try_edit(statements, table, trials[-1] if trials else None)
            trials.append(trial if trial.is_empty else file.write(trial))
    staged = [trial for trial in trials if not trial.is_empty]
    if staged[1:] and any(trial.edit.order or trial.edit.column_moves for trial in staged):
        # Several edits are shown as one diff, in which a move is hard to make out.
        steps = ", then ".join(trial.changed_rows.summary for trial in staged)
        workspace.notes.append(f"In {staged[0].table.file}: {steps}.")
    return trials


@contextmanager
def open_table_file(
    path: str, workspace: Workspace, settings: QuerySettings
) -> Iterator["TableFile"]:
    with work_folder(settings.state) as scratch:
        yield TableFile(workspace.paths.resolve(path), workspace, settings, scratch)


def parse_edits(sql: str, settings: QuerySettings) -> list[list[Statement]]:
    """Each list is one edit: a sort, a run of row moves, or a run of other statements."""

    def classify(statement: Statement) -> object:
        if isinstance(statement, MoveRow):
            return statement.table
        return id(statement) if isinstance(statement, exp.Select) else None

    statements = parse_statements(normalise_sql(sql, settings.today, _LONGEST_SQL))
    return [list(run) for _, run in groupby(statements, classify)]


class TableFile:
    def __init__(
        self, name: str, workspace: Workspace, settings: QuerySettings, scratch: Path
    ) -> None:
        self.name, self.workspace, self.settings = name, workspace, settings
        self._scratch, self._file = scratch, workspace.paths.at(name)
        suffix = PurePosixPath(name).suffix.lower()
        self.is_workbook = suffix in (".xlsx", ".xlsm")
        unsupported = f"{name} cannot be edited. Save it as xlsx or CSV."
        if not self.is_workbook and suffix not in DELIMITED:
            raise ToolError("not_supported", unsupported)
        self.data = workspace.read_bytes(name)
        if hashlib.sha256(self.data).hexdigest() != workspace.digests.get(name):
            self._file = scratch / "staged" / name  # an earlier edit of this call has changed it
            self._file.parent.mkdir(parents=True)
            self._file.write_bytes(self.data)
        if self.is_workbook and detect_format(self._file) != "xlsx":
            raise ToolError("not_supported", unsupported)
        catalogue = Catalogue(lambda _: self._file, [name], workspace.converter)
        self.tables = catalogue.tables_in(name)
        if not self.tables:
            raise catalogue.faults.get(name) or ToolError("unreadable", f"{name} has no table.")
        self._loaded: dict[Table, Loaded] = {}

    def name_of(self, table: Table) -> str:
        """The shortest that SQL may call it, within this file."""
        if table.alone:
            stem = key(PurePosixPath(self.name).stem)
            return stem if stem.isidentifier() else "sheet"
        return key(table.part) or table.part

    def find(self, name: str) -> list[Table]:
        """Those with the best claim to a name. Any that a query uses will do."""
        exact = [table for table in self.tables if name in (table.label, table.part)]
        own = [table for table in self.tables if self.name_of(table) == key(name)]
        return exact or own or rank_tables(self.tables, name)[1]

    def load(self, table: Table) -> Loaded:
        if table not in self._loaded:
            workspace, paths = self.workspace, [self._file]
            with explained(table.label):
                is_on_disk = not self._file.is_relative_to(self._scratch)
                cache = Loader(workspace, self.settings).cache
                loaded = cache.load(paths, table.part) if is_on_disk else None
                if loaded is None or loaded.description.extent is None:
                    (folder := self._scratch / str(len(self._loaded))).mkdir()
                    target, hides = folder / "content", workspace.redaction.enabled
                    described = convert_by_rows(
                        paths, table.part, target, folder, workspace.converter, hides
                    )
                    loaded = Loaded(target, described)
            self._loaded[table] = loaded
        return self._loaded[table]

    def try_edit(
        self, statements: Sequence[Statement], wanted: str = "", earlier: Trial | None = None
    ) -> Trial:
        """Writes nothing. `earlier` is the edit before it in the same call.

        Raises Ambiguous if the effect depends on how a table is read.
        """
        table = self._find_target(statements, wanted)
        rowids = earlier.rowids if earlier and earlier.table.part == table.part else ()
        trees = [one for one in statements if isinstance(one, Expr)]
        sql = "; ".join(tree.sql("duckdb") for tree in trees)
        with querying(self.workspace, self.settings) as query, query.explaining(sql):
            loaded = query.loader.use(table, self.load(table))
            tables = (one for tree in trees for one in tree.find_all(exp.Table))
            named = {(one.db, one.name) for one in tables if one.name}
            own = {get_table_name(one) or self.name_of(table) for one in statements}
            own |= {name for db, name in named if not db and self.find(name) == [table]}
            query.views = [view := query.loader.make_view("", min(own), {table: loaded})]
            query.open_tables(sorted(one for one in named if one[1] not in own), sql)
            self._check_others(query, table)

            def attempt(choice: Choice) -> Trial:
                copy = TableCopy(query.database, loaded, view.readings(table, choice))
                runner = Runner(query, choice, table, sorted(own), copy)
                runner.run(statements, rowids)
                return self._make_trial(table, copy, runner, query.repairs)

            return try_readings([*query.views], attempt, lambda trial: trial.fingerprint)

    def write(self, trial: Trial) -> Trial:
        """Stage the changed file. Gives the trial with the notes and concerns that this adds."""
        where, notes, concerns = (trial.extent, trial.rows, trial.edit), trial.notes, trial.concerns
        if self.is_workbook:
            from onbelay.tools.tables.editing.xlsx import write_workbook

            title = trial.table.part.partition("/")[0]
            data, more_notes, more_concerns = write_workbook(self.name, self.data, title, *where)
            notes, concerns = notes + more_notes, concerns + more_concerns
        else:
            separator = self.load(trial.table).description.separator
            data = write_delimited(self.name, self.data, separator, *where)
        self.workspace.write_bytes(self.name, data)
        self.workspace.changed_rows.append(trial.changed_rows)
        self.workspace.notes += notes
        self.workspace.concerns += [f"it {concern} {self.name}" for concern in concerns]
        return replace(trial, notes=notes, concerns=concerns)

    def _find_target(self, statements: Sequence[Statement], wanted: str) -> Table:
        names = list(dict.fromkeys(filter(None, [wanted, *map(get_table_name, statements)])))
        found = [t for t in self.tables if all(t in self.find(name) for name in names)]
        if len(found) == 1:
            return found[0]
        known = some([self.name_of(table) for table in self.tables], 30)
        if self.tables[1:]:
            raise ToolError(
                "not_found", f"Say which one table of {self.name}.", f"There are: {known}."
            )
        raise sql_error(f"{self.name} has only the table {known}.")

    def _check_others(self, query: Query, target: Table) -> None:
        """Other tables are read from the disk."""
        read = {file for table in query.loader.used if table != target for file in table.files}
        staged = {change.path for change in self.workspace.change_set().changes} if read else set()
        if stale := sorted(read & staged):
            message = f"{stale[0]} is changed by the same call, so it cannot be read yet."
            raise ToolError("conflict", message, "Make the changes one after the other.")

    def _make_trial(
        self, table: Table, copy: TableCopy, runner: Runner, repairs: list[str]
    ) -> Trial:
        effect = Effect(copy, runner.order, runner.moves)
        edit, concerns = effect.edit, runner.concerns
        if copy.count > 1 and len(edit.removed) == copy.count:
            concerns.append("removes every row of")
        has_groups = copy.extent.headers and copy.extent.top < copy.extent.headers[0]
        if edit.dropped and has_groups:
            concerns.append("may drop the name of a group of columns in")
        if edit.column_moves and has_groups:
            concerns.append("may part a column from the name of its group in")
        [(first, last)] = copy.fetch(f"SELECT min(place), max(place) FROM {BEFORE}")
        start = copy.extent.start
        read = filter(_CONCERNS_AN_EDIT.search, self.load(table).description.notes)
        notes = [*repairs, *runner.notes, *effect.notes[:3]]
        return Trial(
            table=table,
            extent=copy.extent,
            rows=range(start, start) if first is None else range(first, last + 1),
            edit=edit,
            fingerprint=fingerprint_edit(edit, self.is_workbook),
            changed_rows=effect.describe(table),
            changed_data=effect.describe(table, with_totals=False),
            notes=[*notes, *(f"{table.label}: {note}" for note in read)],
            concerns=concerns,
            is_repaired=bool(repairs),
            rowids=effect.list_rowids(),
        )
