"""The steps that test, before any other, whether what a run relied on still holds."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import sqlglot
from sqlglot import exp

from onbelay.runtime.skills.literals import list_texts
from onbelay.tools.skills.expectations import find_related
from onbelay.tools.skills.recipe import Step
from onbelay.tools.tables.cells import literal as quote
from onbelay.tools.tables.schema.catalogue import is_data

OnFailure = Literal["stop", "ask"]


@dataclass(frozen=True)
class Start:
    """The workspace as the run found it."""

    names: list[str]
    used: set[str]
    read: Callable[[str], str]
    """A file's text. It is empty if there is none."""

    def list_folder(self, folder: str) -> list[str]:
        return [name for name in self.names if not folder or name.startswith(f"{folder}/")]


class Guards:
    def __init__(self, start: Start) -> None:
        self._start = start
        self._passages: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._others: list[Step] = []

    def add_passages(self, path: str, passages: list[str]) -> None:
        self._passages[path] |= dict.fromkeys(passages)

    def add_file(self, path: str, on_failure: OnFailure) -> None:
        if path in self._start.names:
            given = {"path": path, "content": ""}
            self._add(Step(tool="expect_same", input=given, on_failure=on_failure))

    def add_folder(self, folder: str, only: list[str], on_failure: OnFailure = "stop") -> None:
        given = {"folder": folder or ".", "only": only}
        self._add(Step(tool="expect_files", input=given, on_failure=on_failure))

    def _add(self, guard: Step) -> None:
        if guard not in self._others:
            self._others.append(guard)

    def list_for(self, steps: list[Step]) -> list[Step]:
        """Columns and digests are left empty, for the first replay to fill in."""
        tables = dict.fromkeys(table for step in steps for table in self._list_tables(step))
        found = [Step(tool="expect_columns", input={"table": t, "columns": {}}) for t in tables]
        for path, passages in self._passages.items():
            given = {"path": path, "passages": [*passages]}
            near = find_related(passages, self._start.read(path))
            if related := [one for one in near if one not in passages]:
                given["related"] = related
            found.append(Step(tool="expect_text", input=given))
        folders = [posixpath.dirname(path) for path in self._passages]
        for folder in filter(None, folders):
            if folders.count(folder) > 1:  # its files are cases, and more will come
                self.add_folder(folder, self._start.list_folder(folder))
        return [*found, *self._others]

    def _list_tables(self, step: Step) -> Iterator[str]:
        """As SQL names them."""
        for field, text in list_texts(step.input):
            if field == "code":
                yield from (quote(n) for n in self._start.names if is_data(n) and n in text)
            elif field.endswith("sql"):
                with suppress(sqlglot.errors.SqlglotError):
                    for tree in filter(None, sqlglot.parse(text, "duckdb")):
                        own = {one.alias for one in tree.find_all(exp.CTE)}
                        tables = (one for one in tree.find_all(exp.Table) if one.name not in own)
                        yield from (exp.table_name(one, "duckdb") for one in tables if one.name)
