"""A query that the model wrote, as the engine takes it."""

import re
from dataclasses import dataclass
from typing import TypeVar

import sqlglot
from sqlglot import exp

from onbelay.runtime.strategies.answers.schema import Schema
from onbelay.tools.tables.querying.sql import LONGEST
from onbelay.tools.tables.schema.catalogue import is_reserved, key

_DIALECT = "duckdb"
_ROWS_SHOWN = 3


_Node = TypeVar("_Node", bound=exp.Expr)


@dataclass(frozen=True)
class Query:
    sql: str
    tree: exp.Expr | None = None
    """None if it cannot be parsed. That is left to the engine, whose errors say more."""

    def find_all(self, *kinds: type[_Node]) -> list[_Node]:
        return list(self.tree.find_all(*kinds)) if self.tree else []

    @property
    def has_total(self) -> bool:
        return bool(self.tree and self.tree.find(exp.AggFunc))

    @property
    def is_ordered(self) -> bool:
        return bool(self.tree and self.tree.args.get("order"))


def translate(sql: str, schema: Schema) -> Query:
    """From PostgreSQL and the names that were shown, to DuckDB's. Its meaning stays."""
    if (tree := _parse(sql[:LONGEST])) is None:
        return Query(sql)
    written, shown = tree.copy(), {key(table.name): table for table in schema.tables}
    for own in tree.find_all(exp.CTE):
        if not any(key(one.name) == key(own.alias) for one in own.find_all(exp.Table)):
            shown.pop(key(own.alias), None)
    fields = {n: field for t in shown.values() for n, (field, _) in t.inner_fields.items()}
    for column in list(tree.find_all(exp.Column)):
        if field := fields.get(key(column.name)):
            owner = f"{column.table}." if column.table else ""
            column.replace(sqlglot.parse_one(owner + field, read=_DIALECT))
    real = {column.name for table in schema.tables for column in table.description.columns}
    for name in tree.find_all(exp.Identifier):
        if name.name.endswith("_") and is_reserved(name.name[:-1]) and name.name not in real:
            name.replace(exp.to_identifier(name.name[:-1], quoted=True))
    for table in tree.find_all(exp.Table):
        if (meant := shown.get(key(table.name))) and meant.relation != meant.name:
            table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
            table.set("this", exp.to_identifier(meant.relation, quoted=True))
    # The parser gives a bare DECIMAL the same size as one that is written with it.
    for cast in () if re.search(r"\( ?18, ?3 ?\)", sql) else tree.find_all(exp.Cast):
        if cast.to.is_type("decimal") and cast.to.sql() in ("DECIMAL", "DECIMAL(18, 3)"):
            cast.set("to", exp.DataType.build("double"))  # DuckDB's would keep three places
    for formatted in list(tree.find_all(exp.ToChar)):
        parts = [part.sql("postgres") for part in formatted.iter_expressions()]
        formatted.replace(sqlglot.parse_one(f"to_char({', '.join(parts)})", read="postgres"))
    return Query(sql if tree == written else tree.sql(_DIALECT), tree)


def rows_behind(sql: str) -> str | None:
    """For a total over some rows: a query for the first of them, with how many there are."""
    tree = _parse(sql)
    if not isinstance(tree, exp.Select) or tree.args.get("group") or not tree.args.get("from_"):
        return None
    if not any(one.find(exp.AggFunc) and not one.find(exp.Select) for one in tree.expressions):
        return None
    tree = tree.select("*", "count(*) OVER () AS rows_in_all", append=False).limit(_ROWS_SHOWN)
    tree.set("order", None)
    tree.set("distinct", None)
    return tree.sql(_DIALECT)


def with_ties(sql: str) -> str | None:
    """For the top rows of a ranking: a query that also gives those that tie with the last."""
    tree = _parse(sql)
    if not isinstance(tree, exp.Select) or tree.args.get("offset") or tree.args.get("qualify"):
        return None
    order, limit = tree.args.get("order"), tree.args.get("limit")
    if (
        not (order and limit)
        or tree.args.get("distinct")
        or any(o.this.is_int for o in order.expressions)
    ):
        return None
    tree.set("limit", None)
    test = f"rank() OVER ({order.sql(_DIALECT)}) <= {limit.expression.sql(_DIALECT)}"
    return tree.qualify(test, dialect=_DIALECT).sql(_DIALECT)


def _parse(sql: str) -> exp.Expr | None:
    try:
        return sqlglot.parse_one(sql, read=_DIALECT)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
