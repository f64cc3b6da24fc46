"""The steps that test, before any other, whether what a run relied on still holds."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import sqlglot
from sqlglot import exp

from onbelay.runtime.skills.literals import list_texts
from onbelay.tools.skills.expectations import digest, find_related, first_line
from onbelay.tools.skills.placeholders import QUOTED
from onbelay.tools.skills.recipe import Step
from onbelay.tools.tables.cells import literal as quote
from onbelay.tools.tables.schema.catalogue import is_data, key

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
            if related := [digest(one) for one in near if one not in passages]:
                given["related"] = related
            found.append(Step(tool="expect_text", input=given))
        folders = [posixpath.dirname(path) for path in self._passages]
        for folder in filter(None, folders):
            if folders.count(folder) > 1:  # its files are cases, and more will come
                self.add_folder(folder, self._start.list_folder(folder))
        work = [pair for step in steps for pair in list_texts(step.input)]
        self._add_headers(" ".join(text for field, text in work if field == "code"))
        self._add_series(" ".join(text for field, text in work if field in QUOTED))
        return [*found, *self._others]

    def _add_headers(self, code: str) -> None:
        for name in self._start.names:
            if name.lower().endswith((".csv", ".tsv")) and name in code:
                given = {"path": name, "line": first_line(self._start.read(name))}
                self._add(Step(tool="expect_header", input=given))

    def _add_series(self, programs: str) -> None:
        """If they name each of a series of files, the next one may belong there too."""
        series = defaultdict[str, list[str]](list)
        for name in self._start.names:
            series[re.sub(r"\d+", "*", name)].append(name)
        for among, names in series.items():
            if names[1:] and all(is_named(name, programs) for name in names):
                given = {"folder": ".", "only": names, "among": among}
                self._add(Step(tool="expect_files", input=given, on_failure="ask"))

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


def is_named(path: str, text: str) -> bool:
    """As a file, or as its table."""
    return f"_{key(posixpath.splitext(posixpath.basename(path))[0])}_" in f"_{key(text)}_"
