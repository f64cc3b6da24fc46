"""A file's tables as the writer of an edit sees them, and the real values behind a near miss."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlglot
from sqlglot import exp

from onbelay.tools.errors import ToolError
from onbelay.tools.tables.cells import literal
from onbelay.tools.tables.description import Column
from onbelay.tools.tables.editing.statements import parse_statements
from onbelay.tools.tables.editing.table_file import TableFile
from onbelay.tools.tables.grids import UNCALCULATED, quoted
from onbelay.tools.tables.querying.query import querying
from onbelay.tools.tables.schema.catalogue import Table, key
from onbelay.tools.text.display import some
from onbelay.tools.text.words import normalise

_MOST_CELLS = 2_000_000
_MOST_COMPARED = 5000


@dataclass(frozen=True)
class Preview:
    name: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    """With secrets hidden. A value that can be read in two ways is as the file spells it."""


def previews_of(file: TableFile) -> list[Preview]:
    """Of the tables that can be read. Raises ToolError if none can."""
    previews, faults = [], []
    for table in file.tables:
        try:
            previews.append(_preview(file, table))
        except ToolError as error:
            faults.append(error)
    if not previews:
        raise faults[0]
    return previews


def _preview(file: TableFile, table: Table) -> Preview:
    loaded = file.load(table)
    columns = loaded.description.columns
    with querying(file.workspace, file.settings) as query:
        view, shown = query.loader.make_view("", "preview", {table: loaded}), []
        for column in columns:
            value = column.variants(view.readings(table, {}))[0]
            value = quoted(column.beside["text"] if view.in_doubt(table, column) else value)
            is_text = column.type == "VARCHAR"
            shown.append(f"nullif({value}, {literal(UNCALCULATED)})" if is_text else value)
        most = _MOST_CELLS // len(columns)
        rows = f"SELECT {', '.join(shown)} FROM {loaded.relation} LIMIT {most}"
        return Preview(file.name_of(table), columns, query.database.execute(rows).fetchall())


def repair_values(sql: str, preview: Preview) -> tuple[str, list[tuple[str, str]]]:
    """In conditions, a value that no row has becomes the only one that contains it or nearly is it.

    Gives the new SQL, and each value with its replacement. Raises ToolError if several fit.
    """
    places = {key(column.name): place for place, column in enumerate(preview.columns)}
    repairs: dict[str, str] = {}
    trees = (one for one in parse_statements(sql) if isinstance(one, exp.Expr))
    for where in (where for tree in trees for where in tree.find_all(exp.Where)):
        for test in where.find_all(exp.EQ, exp.In):
            if not isinstance(test.this, exp.Column) or key(test.this.name) not in places:
                continue
            cells = (row[places[key(test.this.name)]] for row in preview.rows)
            known = list(dict.fromkeys(cell for cell in cells if isinstance(cell, str)))
            for given in test.expressions or filter(None, [test.expression]):
                if given.is_string and (meant := _closest(given.name, known)) != given.name:
                    repairs[given.name] = meant
    in_condition, pieces, end = False, [], 0
    for token in sqlglot.tokenize(sql, "duckdb"):
        if token.token_type in (sqlglot.TokenType.WHERE, sqlglot.TokenType.SEMICOLON):
            in_condition = token.token_type == sqlglot.TokenType.WHERE
        if in_condition and token.token_type == sqlglot.TokenType.STRING and token.text in repairs:
            pieces += [sql[end : token.start], literal(repairs[token.text])]
            end = token.end + 1
    return "".join([*pieces, sql[end:]]), list(repairs.items())


def _closest(given: str, known: list[str]) -> str:
    if given in known or not key(given):
        return given
    words = set(key(given).split("_"))
    alike = [value for value in known if normalise(value) == normalise(given)]
    alike = alike or [value for value in known if words <= set(key(value).split("_"))]
    if not alike and not any(map(str.isdigit, given)):  # a number that nearly matches is another
        plain = {normalise(value): value for value in known[:_MOST_COMPARED]}
        alike = [
            plain[near] for near in difflib.get_close_matches(normalise(given), plain, 2, 0.93)
        ]
    if alike[1:]:
        raise ToolError("ambiguous", f"Which do you mean by {literal(given)}: {some(alike)}?")
    return alike[0] if alike else given
