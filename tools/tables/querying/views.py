"""The views that a query reads: each a table or several, under one choice of readings."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from onbelay.tools.tables.cells import literal
from onbelay.tools.tables.converting.cache import Loaded
from onbelay.tools.tables.description import MAYBE_TOTAL, Column
from onbelay.tools.tables.engine import (
    Database,
)
from onbelay.tools.tables.grids import UNCALCULATED, quoted
from onbelay.tools.tables.readings import READINGS, Ambiguity, find_agreed, select_readings
from onbelay.tools.tables.schema.catalogue import Table, compact_key, key
from onbelay.tools.tables.values.dates import ZONED
from onbelay.tools.tables.values.units import MONEY
from onbelay.tools.text.display import some

# How the errors start that a query raises by itself.
MIXED = "It mixes "
NO_VALUE = "Never calculated: "
_ASKS_FOR_A_CURRENCY = re.compile(rf"(?i:like)\s+'[% ]*(?:{MONEY})[% ]*'")
_ASKS_FOR_AN_INSTANT = re.compile(r"(?i)epoch|time\s*zone")
_ASKS_FOR_A_WORD = re.compile(r"""(?i)("[^"]+"|\w+)\s*(?:=|<>|!=|(?:not\s+)?in\s*\()\s*'[^'\d]+'""")
_CUTS_TEXT = re.compile(r"(?i)\b(?:substr\w*|left|right)\s*\(")


@dataclass(frozen=True)
class Facts:
    """What a query must respect in a view's column."""

    beside: tuple[str, ...] = ()
    is_measure: bool = False
    unordered: str = ""
    secret: str = ""
    priced_fields: tuple[tuple[str, str], ...] = ()
    loses_by_parsing: bool = False
    """If it were saved without its source text."""
    is_bare_amount: bool = False
    names_currencies: bool = False
    """These two, in different tables, give an amount the currency of its joined row."""
    has_words: bool = False
    """It holds numbers or dates, and the query asks for a word such as tbc among them."""


@dataclass(frozen=True)
class OpenDoubt:
    subject: str
    kind: str


Choice = Mapping[OpenDoubt, str]


def beside_name(column: str, what: str) -> str:
    return f"{column}\x1f{what}"


def qualify_name(schema: str, name: str) -> str:
    """A view's name in one piece."""
    return f"{schema}.{name}" if schema not in ("", "main") else name


class View:
    def __init__(
        self, schema: str, name: str, tables: Mapping[Table, Loaded], stated: Sequence[str]
    ) -> None:
        self.schema, self.name, self.tables = schema, name, tables
        self.full_name = qualify_name(schema, name)
        self.is_union = len(tables) > 1 or any(table.is_a_series for table in tables)
        self.folder = posixpath.commonpath([posixpath.dirname(f) for t in tables for f in t.files])
        self.subject = (self.folder or name) if self.is_union else next(iter(tables)).label
        shared = find_agreed(name for one in tables.values() for name in one.description.proven)
        own = [r.rpartition("=")[2] for r in stated if r.rpartition("=")[0] == self.subject]
        self._settled: dict[Table, set[str]] = {table: set() for table in tables}
        self.doubts: dict[OpenDoubt, Ambiguity] = {}
        for table, loaded in tables.items():
            known = [*own, *shared, *select_readings(table.label, table.file, stated)]
            for kind, ambiguity in loaded.description.ambiguities.items():
                if reading := next((name for name in known if name in ambiguity.meanings), None):
                    self._settled[table].add(reading)
                else:
                    self.doubts.setdefault(OpenDoubt(self.subject, kind), ambiguity)

    def columns(self) -> dict[str, list[tuple[Table, Column]]]:
        """By their names in the view."""
        found: dict[str, list[tuple[Table, Column]]] = {}
        for table, loaded in self.tables.items():
            for column in loaded.description.columns:
                found.setdefault(self._name(column), []).append((table, column))
            if self.is_union:
                found.setdefault("file", [])
        return found

    def every_column(self) -> list[Column]:
        return [column for one in self.tables.values() for column in one.description.columns]

    def readings(self, table: Table, choice: Choice) -> set[str]:
        """Those that are settled, and the chosen ones where none is."""
        chosen = {name for doubt, name in choice.items() if doubt in self.doubts}
        settled = self._settled[table]
        open_kinds = [names for names in READINGS.values() if settled.isdisjoint(names)]
        return settled | {name for names in open_kinds for name in chosen.intersection(names)}

    def in_doubt(self, table: Table, column: Column) -> bool:
        return len(column.variants(self._settled[table])) > 1

    def create(
        self, database: Database, choice: Choice, facts: Mapping[str, Facts] | None = None
    ) -> None:
        """With `facts`, it has what stands beside the values too, for a traced query."""
        parts = [self._select(table, choice, facts or {}) for table in self.tables]
        name = quoted(self.full_name)
        if self.schema and facts is None:
            database.execute(f"CREATE SCHEMA IF NOT EXISTS {quoted(self.schema)}")
            name = f"{quoted(self.schema)}.{quoted(self.name)}"
        database.execute(f"CREATE OR REPLACE VIEW {name} AS {' UNION ALL BY NAME '.join(parts)}")

    def differences(self) -> Iterator[tuple[str, str]]:
        """For files that are read as one: each column that is not in all, and a note."""
        for name, found in self.columns().items():
            having = {table for table, _ in found}
            if found and (lacking := [table.label for table in self.tables if table not in having]):
                yield name, f"There is no column {name} in {some(lacking, 3)}."

    def _name(self, column: Column) -> str:
        return (key(column.name) or column.name) if self.is_union else column.name

    def _select(self, table: Table, choice: Choice, facts: Mapping[str, Facts]) -> str:
        loaded, readings = self.tables[table], self.readings(table, choice)
        selected = []
        for column in loaded.description.columns:
            name, value = self._name(column), quoted(column.variants(readings)[0])
            if column.uncalculated:
                text = quoted(column.beside["text"]) if "text" in column.beside else value
                error = f"error({literal(f'{NO_VALUE}{table.label}, column {column.name}')})"
                value = f"if({text} = {literal(UNCALCULATED)}, {error}, {value})"
            if column.values:  # North, north and NORTH are one region
                value += " COLLATE NOCASE"
            selected.append(f"{value} AS {quoted(name)}")
            for what in facts.get(name, Facts()).beside:
                sql = quoted(column.beside[what]) if what in column.beside else "NULL"
                kind = "INT" if what == "zone" else "VARCHAR"
                selected.append(f"{sql}::{kind} AS {quoted(beside_name(name, what))}")
        if self.is_union and all(key(c.name) != "file" for c in loaded.description.columns):
            selected.append(f"{literal(table.label)} AS file")
        kept = f"WHERE NOT {MAYBE_TOTAL}" if "total-row" in readings else ""
        return f"SELECT {', '.join(selected)} FROM {loaded.relation} {kept}"


def _loses_by_parsing(view: View, table: Table, column: Column) -> bool:
    has_more = column.notes or column.units or column.zones or column.secret
    return "text" in column.beside and bool(has_more or view.in_doubt(table, column))


def collect_facts(
    views: Sequence[View], sql: str, all_texts: bool, doubtful_texts: bool
) -> dict[View, dict[str, Facts]]:
    """For each view. Units and zones count only if the views have several between them."""
    every = [column for view in views for column in view.every_column()]
    several_currencies = len({u for c in every if not c.is_measure for u in c.units}) > 1
    several_currencies |= bool(_ASKS_FOR_A_CURRENCY.search(sql) or _CUTS_TEXT.search(sql))
    several_zones = len({zone for column in every for zone in column.zones}) > 1
    several_zones |= bool(ZONED.search(sql) or _ASKS_FOR_AN_INSTANT.search(sql))
    joins_currencies = len(views) > 1 and any(column.names_currencies for column in every)
    worded = {compact_key(name) for name in _ASKS_FOR_A_WORD.findall(sql)}

    def facts(view: View, name: str, found: list[tuple[Table, Column]]) -> Facts:
        columns = [column for _, column in found]
        units = {unit for column in columns for unit in column.units}
        is_measure = any(column.is_measure for column in columns)
        doubtful = doubtful_texts and any(view.in_doubt(table, c) for table, c in found)
        is_parsed = all(re.match("BIG|DOU|DAT|TIM", c.type) and "text" in c.beside for c in columns)
        has_words = bool(columns) and is_parsed and compact_key(name) in worded
        wanted = {
            "text": all_texts or has_words or doubtful or bool(units and _CUTS_TEXT.search(sql)),
            "unit": len(units) > 1 or (several_currencies and not is_measure),
            "zone": several_zones,
        }
        beside = tuple(w for w in wanted if wanted[w] and any(w in c.beside for c in columns))
        types = {column.type for column in columns}
        partly_text = "VARCHAR" in types and any(re.match("BIG|DOU|DAT|TIM", t) for t in types)
        return Facts(
            beside,
            is_measure and "unit" in beside,
            name if partly_text or any(column.unordered for column in columns) else "",
            name if any(column.secret for column in columns) else "",
            tuple(pair for column in columns for pair in column.priced_fields.items()),
            all_texts and any(_loses_by_parsing(view, table, column) for table, column in found),
            joins_currencies and any(column.is_bare_amount for column in columns),
            joins_currencies and any(column.names_currencies for column in columns),
            has_words,
        )

    return {v: {name: facts(v, name, found) for name, found in v.columns().items()} for v in views}
