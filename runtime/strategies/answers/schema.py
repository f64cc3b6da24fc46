"""The tables that a question may be about, as the model is shown them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from onbelay.runtime.context import Context
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.folder.ranking import RankedFile
from onbelay.tools.errors import ToolError
from onbelay.tools.tables import grids
from onbelay.tools.tables.cells import as_csv, literal
from onbelay.tools.tables.converting.cache import Cache, explained
from onbelay.tools.tables.description import Column, Description
from onbelay.tools.tables.reading.logs import MESSAGE, PATTERN
from onbelay.tools.tables.schema.catalogue import Table, as_sql, is_data, is_reserved, key
from onbelay.tools.tables.schema.outline import MOST_COLUMNS, Line, column_name
from onbelay.tools.tables.schema.profile import Profile
from onbelay.tools.text.alignment import shared_ends
from onbelay.tools.text.display import one_line
from onbelay.tools.text.words import plain_words, stems

_MOST_DETAILED = 4
_MOST_TABLES = 12
_MOST_NAMED = 3  # values
_LONGEST_LIST = 70  # characters
_TYPES = {"VARCHAR": "TEXT", "BIGINT": "INT", "": "TEXT"}


@dataclass(frozen=True)
class Shown:
    name: str
    relation: str
    """What a query must call it. For several files, that is a pattern."""
    tables: Sequence[Table]
    description: Description
    profile: Profile | None
    references: dict[str, str] = field(default_factory=dict)

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {key(column.name): column for column in self.description.columns}

    @property
    def is_a_log(self) -> bool:
        return not is_data(self.tables[0].file) and {MESSAGE, PATTERN} <= self.columns.keys()

    @cached_property
    def inner_fields(self) -> dict[str, tuple[str, str]]:
        """Of nested records: the SQL and the type of each field, by its flat name."""
        import duckdb

        def fields(path: list[str], kind: Any) -> Iterator[tuple[str, tuple[str, str]]]:
            if kind.id != "struct":
                yield key(" ".join(path)), (".".join(map(grids.quoted, path)), str(kind))
            for name, inner in kind.children if kind.id == "struct" else ():
                yield from fields([*path, name], inner)

        nested = (c for c in self.description.columns if re.fullmatch(r"STRUCT.*\)", c.type))
        return dict(pair for c in nested for pair in fields([c.name], duckdb.sqltype(c.type)))


class Schema:
    def __init__(self, context: Context, file: RankedFile) -> None:
        self._context, self._wanted = context, set(stems(context.task.goal))
        lines = [one for line in self._lines(file) for one in self._apart(line)]
        shown = {table.relation: table for table in map(self._shown, lines[::-1])}
        self.tables = list(shown.values())[::-1]

    @cached_property
    def text(self) -> str:
        """With many tables, only the likeliest come with their types and values."""
        ranked = sorted(self.tables, key=lambda table: -len(self.terms_in(table)))
        likely = [table for table in ranked if self.terms_in(table) or not ranked[2:]]
        detailed = (likely or ranked)[: self._context.client.profile.scale(_MOST_DETAILED)]
        texts = (self._definition(table, table in detailed) for table in self.tables)
        return str(self._context.box.policy.filter_result("\n".join(texts)))

    def terms_in(self, table: Shown) -> set[str]:
        """The goal's words that are in its names and values."""
        values = (v for (one, _), found in self._near.items() if one == table.name for v in found)
        names = " ".join([table.name, *table.columns, *table.inner_fields, *values])
        return self._wanted.intersection(stems(names))

    @cached_property
    def given(self) -> str:
        """What holds for all rows, so that a query need not ask for it: a file's name, a year."""
        columns = (column for table in self.tables for column in table.columns.values())
        years = (c.low[:4] for c in columns if c.low and c.high and c.low[:4] == c.high[:4])
        return " ".join([*(one.file for table in self.tables for one in table.tables), *years])

    @cached_property
    def named_values(self) -> list[str]:
        """The tables' values that stand in the goal."""
        return [v for found in self._near.values() for v in found if self._is_named(v)]

    def _is_named(self, value: str) -> bool:
        words = " ".join(plain_words(value))
        return f" {words} " in f" {self._goal_words} " and bool(value[1:] and stems(value))

    @cached_property
    def _goal_words(self) -> str:
        return " ".join(plain_words(self._context.task.goal))

    @cached_property
    def _near(self) -> dict[tuple[str, str], list[str]]:
        """By table and column: the values that stand in the goal, or else share most with it."""
        every = {
            (table.name, column): values
            for table in self.tables
            for column, values in (table.profile.values if table.profile else {}).items()
        }
        whole = {place: list(filter(self._is_named, values)) for place, values in every.items()}
        names = (name for table in self.tables for name in (table.name, *table.columns))
        known = stems(" ".join([*names, *(value for found in whole.values() for value in found)]))
        left = {stem for stem in self._wanted.difference(known) if stem[2:] or not stem.isalpha()}
        return {
            place: (sorted(whole[place], key=len)[::-1] or _sharing(values, left))[:_MOST_NAMED]
            for place, values in every.items()
        }

    def _lines(self, file: RankedFile) -> list[Line]:
        """The file's own, those that the goal's words point to, and those that join to them."""

        def names(line: Line) -> set[str]:
            return {key(c.name) for c in line.description.columns} | {f"{line.name[:-1]}_id"}

        lines = list(file.tables)
        lines += (n for one in self._context.meant_files for n in one.tables if n not in lines)
        for other in self._context.ranking.files:
            for line in other.tables if other.is_data or not file.is_data else ():
                joins = any(names(line) & names(own) for own in file.tables) and other.is_data
                if line not in lines and (other.score or joins):
                    lines.append(line)
        scale = self._context.client.profile.scale
        return lines[: min(max(scale(_MOST_DETAILED) + 1, len(file.tables)), scale(_MOST_TABLES))]

    def _apart(self, line: Line) -> list[Line]:
        """Files with the same columns are one table, unless the model has chosen some of them."""
        names = [file.name for file in self._context.meant_files if file.is_data]
        chosen = [table for name in names for table in line.tables if table.file == name]
        if not chosen or len(chosen) == len(line.tables):
            return [line]
        return [replace(line, tables=[table]) for table in chosen]

    def _shown(self, line: Line) -> Shown:
        catalogue = self._context.overview.catalogue
        tables = self._meant([*dict.fromkeys([*line.tables, *catalogue.rotations(line.tables[0])])])
        name = relation = catalogue.name_of(tables[0])
        if tables[1:]:
            if pattern := self._pattern_of(tables):
                stem = _common_start([key(t.file.rpartition("/")[2]) for t in tables])
                name, relation = stem.rstrip("_0123456789") or line.name.strip('"'), pattern
            else:
                tables = tables[:1]
        profile, description, box = None, line.description, self._context.box
        cache = Cache(box.state, self._context.dependencies.converter, box.policy.redact_secrets)
        with suppress(ToolError), explained(name):
            if self._context.may_open_files:
                at, files = box.paths.at, [t.file for t in tables if not t.part]
                whole = cache.load_series([at(file) for file in files], files)
                each = (cache.load([at(file) for file in t.files], t.part) for t in tables)
                loaded = [whole] if whole else list(each)
                profile = Profile(loaded)
                is_merged = tables == line.tables and tables[1:] and description.rows
                description = description if is_merged else loaded[0].description
        path = box.paths.at(tables[0].file)
        keys = grids.references(path, tables[0].part) if path.suffix in grids.DATABASES else {}
        return Shown(_unreserved(name), relation, tables, description, profile, keys)

    def _meant(self, tables: list[Table]) -> list[Table]:
        """Of tables with the same columns, the goal may single out one."""
        named = [table for table in tables if table.file in self._context.task.intent.named]
        older = [t.file for t in tables if named and t.file.startswith(f"{named[0].file}.")]
        if len(named) == 1 and older:
            options = [f"only {named[0].file}", f"also {', '.join(older)}"]
            return (
                named if self._context.choose(prompts.PICK_LOGS, options) == options[0] else tables
            )
        terms = [self._wanted.intersection(stems(f"{t.file} {t.part}")) for t in tables]
        common = set.intersection(*terms)
        marked = [table for table, own in zip(tables, terms, strict=True) if own - common]
        return one if len(one := named or marked) == 1 else tables

    def _pattern_of(self, tables: Sequence[Table]) -> str | None:
        """One that stands for these tables, and for no others."""
        files = [table.file for table in tables]
        start = _common_start(files)
        end = _common_start([file[len(start) :][::-1] for file in files])[::-1]
        with suppress(ToolError):
            if set(self._context.overview.catalogue.find(f"{start}*{end}")) == set(tables):
                return f"{start}*{end}"
        return None

    def _definition(self, table: Shown, is_detailed: bool) -> str:
        columns = table.description.columns[:MOST_COLUMNS]
        lines = [line for column in columns for line in self._column(table, column, is_detailed)]
        if table.tables[1:] and "file" not in table.columns:
            lines.append(f"file TEXT /* such as {literal(table.tables[0].label)} */")
        if not is_detailed:
            return f"CREATE TABLE {_quoted(table.name)} ({', '.join(lines)});"
        body = ",\n".join(f"  {line}" for line in lines)
        return f"CREATE TABLE {_quoted(table.name)} (\n{body}\n);{self._example(table)}"

    def _column(self, table: Shown, column: Column, is_detailed: bool) -> list[str]:
        name = _quoted(_unreserved(column_name(column, table.description)))
        inner = table.inner_fields.items()
        if own := {n: kind for n, (sql, kind) in inner if sql.startswith(f'"{column.name}".')}:
            return [f"{flat} {_TYPES.get(kind, kind)}" for flat, kind in own.items()]
        if column.type.endswith("]") and self.tables[1:]:
            return []  # it is a table of its own
        if column.name == PATTERN and table.is_a_log:
            return []  # a query that groups by the message gets it
        target = table.references.get(column.name)
        ending = f" REFERENCES {target}" if target else ""
        if not is_detailed:
            return [name + ending]
        kind = _TYPES.get(column.type, column.type)
        return [f"{name} {kind}{ending or self._values(table, column)}"]

    def _values(self, table: Shown, column: Column) -> str:
        near = self._near.get((table.name, key(column.name)), [])
        every = list(dict.fromkeys([*near, *column.values]))
        repeats = column.values and len(column.values) * 2 <= (table.description.rows or 0)
        if repeats and len("".join(every)) <= _LONGEST_LIST // (2 if near else 1):
            return f" CHECK IN ({', '.join(map(literal, every))})"
        if column.low:
            return f" /* {column.low} to {column.high} */"
        shown = near or every[: 2 if repeats else 0]
        if column.name == MESSAGE and table.profile and table.is_a_log:
            starts = {tuple(text.split()[:2]): text for text in [*table.profile.kinds(), *near[:1]]}
            shown = list(starts.values())
        examples = ", ".join(literal(one_line(value, 80)) for value in shown)
        return f" /* such as {examples} */" if shown else ""

    def _example(self, table: Shown) -> str:
        """It shows what a column holds where its name does not."""
        texts = (c for c in table.description.columns if c.type == "VARCHAR")
        is_plain = all(self._values(table, column) for column in texts) or table.is_a_log
        if not table.profile or is_plain or table.inner_fields or self.tables[2:]:
            return ""
        row = [one_line(cell or "", 60) for cell in table.profile.first_row()[:MOST_COLUMNS]]
        return f"\n-- One row: {one_line(as_csv([row]), 240)}" if row else ""


def _sharing(values: Sequence[str], terms: set[str]) -> list[str]:
    """Those that have most of the terms, shortest first."""
    holding = (value for value in values if any(term in value.casefold() for term in terms))
    shared = {value: len(terms.intersection(stems(value))) for value in holding}
    most = max(shared.values(), default=0)
    return sorted((value for value, count in shared.items() if count == most > 0), key=len)


def _common_start(texts: Sequence[str]) -> str:
    return texts[0][: shared_ends(min(texts), max(texts))[0]]


def _unreserved(name: str) -> str:
    """A model leaves off the quotes that a name such as `order` needs, so it sees `order_`."""
    bare = name.strip('"')
    return f"{bare}_" if is_reserved(bare) else name


def _quoted(name: str) -> str:
    return name if name[:1] == '"' else as_sql(name) if name.isascii() else grids.quoted(name)
