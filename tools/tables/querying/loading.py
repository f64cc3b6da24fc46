"""From the names in a query to converted tables, with the readings that hold for them."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import islice
from pathlib import Path

from onbelay.tools.calling.budget import Budget
from onbelay.tools.errors import ToolError
from onbelay.tools.services import Services
from onbelay.tools.tables.converting.cache import Cache, Loaded, explained
from onbelay.tools.tables.querying.views import View, qualify_name
from onbelay.tools.tables.reading.series import LEAST_FILES, name_series
from onbelay.tools.tables.readings import find_agreed
from onbelay.tools.tables.schema.catalogue import Catalogue, Table
from onbelay.tools.workspace import Workspace

_MOST_NEIGHBOURS, _LARGEST_NEIGHBOUR = 60, 2_000_000


@dataclass(frozen=True)
class QuerySettings:
    """What SQL over tables needs of a run's services."""

    state: Path
    readings: Sequence[str]
    today: date | None
    budget: Budget
    check: Callable[[], None]

    @classmethod
    def of(cls, services: Services) -> "QuerySettings":
        readings = services.readings()
        return cls(services.state, readings, services.today, services.step_budget(), services.check)


class Loader:
    def __init__(self, workspace: Workspace, settings: QuerySettings) -> None:
        self._workspace, self._readings = workspace, settings.readings
        self.cache = Cache(settings.state, workspace.converter, workspace.redaction.enabled)
        self.used: dict[Table, Loaded] = {}
        self.naming = ""
        """The SQL, which may name hidden files."""

    @cached_property
    def catalogue(self) -> Catalogue:
        workspace = self._workspace
        files = workspace.walk(".", naming=self.naming)
        return Catalogue(workspace.paths.at, files, workspace.converter)

    def find_view(self, schema: str, name: str) -> View | None:
        tables = self.catalogue.find(qualify_name(schema, name))
        if not tables and re.search(r"[./\\]", name):
            self._workspace.existing_file(name)  # says if it is outside, protected or missing
        if not tables:
            return None
        loaded = self._load_series(tables, name) or {t: self._load(t) for t in tables}
        return self.make_view("" if schema == "main" else schema, name, loaded)

    def make_view(self, schema: str, name: str, tables: dict[Table, Loaded]) -> View:
        return View(schema, name, tables, [*self._readings, *self._ask_neighbours(tables)])

    def _load(self, table: Table) -> Loaded:
        with explained(table.label):
            return self.use(table, self.cache.load(self._locate(table.files), table.part))

    def _load_series(self, tables: list[Table], name: str) -> dict[Table, Loaded]:
        if len(tables) < LEAST_FILES or any(table.part or table.forms for table in tables):
            return {}
        files = tuple(table.file for table in tables)
        with explained(name):
            loaded = self.cache.load_series(self._locate(files), files)
        table = Table(name, "series", forms=files)
        return {table: self.use(table, loaded)} if loaded else {}

    def _locate(self, files: Sequence[str]) -> list[Path]:
        workspace = self._workspace
        names = [workspace.existing_file(file) for file in files]
        workspace.consult(f"{names[0]}-wal")
        workspace.shown += [(name, None, 1) for name in names]
        return [workspace.paths.at(name) for name in names]

    def use(self, table: Table, loaded: Loaded) -> Loaded:
        self.used[table] = loaded
        self._workspace.redaction.has_hidden |= loaded.description.hides_secrets
        return loaded

    def _ask_neighbours(self, tables: dict[Table, Loaded]) -> list[str]:
        """Of monthly or numbered files with the same columns, one may settle a doubt for all."""
        table, loaded = next(iter(tables.items()))
        if not loaded.description.ambiguities or table.forms:
            return []
        own, proven = [column.name for column in loaded.description.columns], set[str]()
        files = (f for f in self.catalogue.files if name_series(f) == name_series(table.file))
        for file in islice(files, _MOST_NEIGHBOURS):
            with suppress(ToolError), explained(file):
                [path] = self._locate([file])
                if path.stat().st_size <= _LARGEST_NEIGHBOUR:
                    other = self.cache.load([path], table.part).description
                    proven.update(other.proven if [c.name for c in other.columns] == own else ())
        return find_agreed(proven)
