"""How many of a table's rows a query has kept, so that a filter that is too tight shows."""

import sqlglot
from sqlglot import exp
from sqlglot.expressions import Expr

from onbelay.tools.tables.engine import fetch_column
from onbelay.tools.tables.grids import quoted
from onbelay.tools.tables.querying.query import Query
from onbelay.tools.tables.querying.views import View, qualify_name
from onbelay.tools.text.display import plural, some

_AGGREGATES = "SELECT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'"


class _MakesNewRows(Exception):
    """The result's rows are not those of its tables."""


def describe_kept_rows(query: Query, sql: str, count: int) -> str:
    """Such as "7 of the 17 rows of lambs.xlsx", or only "7 rows" of a join or a summary."""
    try:
        views = set(_find_sources(sqlglot.parse_one(sql, dialect="duckdb"), query, {}))
    except (_MakesNewRows, sqlglot.errors.SqlglotError, RecursionError):
        return plural(count, "row")
    total = sum(_count_rows(view, query) for view in views)
    may_have_totals = any("total-row" in d.meanings for v in views for d in v.doubts.values())
    if total < max(count, 2) or may_have_totals:
        return plural(count, "row")
    names = some(sorted(table.label for view in views for table in view.tables), 3)
    return f"{'all' if count == total else f'{count} of the'} {total} rows of {names}"


def _find_sources(tree: Expr, query: Query, named: dict[str, Expr]) -> list[View]:
    """The views whose rows it passes on. `named` has the queries of the WITHs around it."""
    if isinstance(tree, exp.Query):
        named = named | {one.alias.lower(): one.this for one in tree.ctes}
    if any(map(tree.args.get, ("joins", "group", "having", "laterals", "pivots"))):
        raise _MakesNewRows
    match tree:
        case exp.Union():
            return [
                v for side in (tree.left, tree.right) for v in _find_sources(side, query, named)
            ]
        case exp.SetOperation() | exp.Subquery():
            return _find_sources(tree.this, query, named)
        case exp.Select() if tree.args.get("from_") and not _changes_count(tree, query):
            return _find_sources(tree.args["from_"].this, query, named)
        case exp.Table() if inner := named.get(name := qualify_name(tree.db, tree.name).lower()):
            return _find_sources(inner, query, {n: q for n, q in named.items() if n != name})
        case exp.Table() if views := [v for v in query.views if v.full_name.lower() == name]:
            return views[:1]
    raise _MakesNewRows


def _changes_count(select: exp.Select, query: Query) -> bool:
    calls = [
        call
        for value in select.expressions
        for call in value.find_all(exp.AggFunc, exp.Explode, exp.Anonymous)
        if call.parent_select is select and not call.find_ancestor(exp.Window)
    ]
    # sqlglot does not know all of DuckDB's aggregates.
    unknown = [call.name.lower() for call in calls if isinstance(call, exp.Anonymous)]
    aggregates = fetch_column(query.database, _AGGREGATES) if unknown else []
    return len(unknown) < len(calls) or not set(unknown).isdisjoint(aggregates)


def _count_rows(view: View, query: Query) -> int:
    view.create(query.database, {})
    name = ".".join(map(quoted, filter(None, [view.schema, view.name])))
    return int(fetch_column(query.database, f"SELECT count(*) FROM {name}")[0])
