"""Rewriting a query so that it keeps units and zones apart, and says where its values came from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import sqlglot
from sqlglot import exp
from sqlglot.expressions import Expr
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope, walk_in_scope

from onbelay.tools.tables.grids import quoted
from onbelay.tools.tables.querying.guards import group_by_unit, guard_select, order_by_instant
from onbelay.tools.tables.querying.origins import (
    FIELDS,
    Origin,
    call,
    find_origin,
    is_aggregate,
    merge,
)
from onbelay.tools.tables.querying.views import Facts, beside_name, qualify_name
from onbelay.tools.tables.values.dates import ZONED

_OPAQUE = (exp.Columns, exp.TableColumn, exp.PositionalColumn, exp.Pivot, exp.Summarize)


class Untraceable(Exception):
    """The query has a form in which values cannot be followed."""


@dataclass(frozen=True)
class Traced:
    sql: str
    beside: list[tuple[int, str]]
    """For each added column: which column it stands beside, and `text`, `unit` or `zone`."""
    adds_unit: bool
    """Whether the query's own columns got one more, which names each row's unit."""


def trace_query(sql: str, views: Mapping[str, Mapping[str, Facts]], by_unit: bool) -> Traced:
    """With `by_unit`, totals and rankings are made for each unit. Without, mixing is an error."""
    try:
        tree = _qualify_query(sqlglot.parse_one(sql, dialect="duckdb"), views)
        tracer = _Tracer(views)
        scopes = list(traverse_scope(tree))
        width = len(tree.selects)
        for scope in scopes:
            tracer.visit(scope, by_unit and scope is scopes[-1])
        adds_unit = len(tree.selects) > width
        beside = tracer.expose(tree)
        return Traced(tree.sql(dialect="duckdb", comments=False), beside, adds_unit)
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise Untraceable from error


def _qualify_query(tree: Expr, views: Mapping[str, Mapping[str, Facts]]) -> exp.Select:
    """One SELECT, in which every column names its table and no star is left."""
    tree = _lift_set_modifiers(tree)
    _mark_zones(tree)
    for table in tree.find_all(exp.Table):
        if table.db and table.name:
            table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this.copy()))
            table.set("this", exp.to_identifier(qualify_name(table.db, table.name), quoted=True))
            table.set("db", None)
    schema: dict[str, object] = {
        quoted(name): dict.fromkeys(map(quoted, columns), "UNKNOWN")
        for name, columns in views.items()
    }
    tree = qualify(tree, dialect="duckdb", schema=schema, validate_qualify_columns=False)
    selects = list(tree.find_all(exp.Select))
    if not isinstance(tree, exp.Select) or tree.find(*_OPAQUE) or any(s.is_star for s in selects):
        raise Untraceable
    for select in selects:
        _spell_out_keys(select)
    return tree


def _mark_zones(tree: Expr) -> None:
    """A time with a zone in the query becomes like one in a table: a clock's time, and its zone."""
    for literal in list(tree.find_all(exp.Literal)):
        if found := ZONED.fullmatch(f"'{literal.name}'"):
            offset = datetime.strptime(found[2].ljust(5, "0") if found[2][1:] else "Z", "%z")
            time = exp.cast(exp.Literal.string(found[1]), "TIMESTAMP", dialect="duckdb")
            time.meta["zone"] = (offset.utcoffset() or timedelta()) // timedelta(minutes=1)
            (literal.parent if isinstance(literal.parent, exp.Cast) else literal).replace(time)


def _lift_set_modifiers(tree: Expr) -> Expr:
    """The order, the limit and the DISTINCT of a UNION move to a SELECT around it."""
    for union in reversed(list(tree.find_all(exp.SetOperation))):
        distinct = isinstance(union, exp.Union) and union.args.get("distinct")
        clauses = filter(union.args.get, ("order", "limit", "offset"))
        moved = {key: union.args[key].pop() for key in clauses}
        if distinct or moved or union is tree:
            outer = exp.Select(expressions=[exp.Star()], **moved).distinct(distinct=bool(distinct))
            nested = isinstance(union.parent, exp.SetOperation)
            union.replace(exp.Subquery(this=outer) if nested else outer)
            if distinct:
                union.set("distinct", False)
            outer.from_(union.subquery("united", copy=False), copy=False)
            tree = outer if union is tree else tree
    return tree


def _spell_out_keys(select: exp.Select) -> None:
    """GROUP BY ALL, ORDER BY ALL and an order by alias get the expressions that they stand for."""
    named = {column.alias_or_name: column.unalias() for column in reversed(select.selects)}
    values = [column.unalias() for column in select.selects]
    if (group := select.args.get("group")) and group.args.get("all"):
        keys = [v.copy() for v in values if v.find(exp.Column) and not _has_aggregate(v)]
        select.set("group", exp.Group(expressions=keys) if keys else None)
    if order := select.args.get("order"):
        first = order.expressions[0]
        if isinstance(first.this, exp.Var) and first.name.upper() == "ALL":
            ordered = [exp.Ordered(**first.args | {"this": value.copy()}) for value in values]
            order.set("expressions", ordered)
        for column in [node for node in walk_in_scope(order) if isinstance(node, exp.Column)]:
            value = named.get(column.name)
            if not column.table and value and value.find(exp.Column, exp.Star):
                column.replace(exp.paren(value))


def _has_aggregate(node: Expr) -> bool:
    return any(is_aggregate(inner) for inner in walk_in_scope(node))


class _Tracer:
    def __init__(self, views: Mapping[str, Mapping[str, Facts]]) -> None:
        self._views = {
            name.casefold(): {column.casefold(): facts for column, facts in columns.items()}
            for name, columns in views.items()
        }
        self._outputs: dict[int, list[tuple[str, Origin]]] = {}
        """Of each query that was visited: its columns, with SQL that is valid inside it."""
        self._exposed: set[int] = set()

    def visit(self, scope: Scope, by_unit: bool) -> None:
        """After the scopes that it reads."""
        query = scope.expression

        def of(node: Expr) -> Origin:
            return find_origin(node, lambda leaf: self._follow_leaf(scope, leaf))

        if isinstance(query, exp.SetOperation):
            self._outputs[id(query)] = self._merge_union(query)
        elif isinstance(query, exp.Select):
            order_by_instant(query, of)
            unit = group_by_unit(query, of) if by_unit else None
            order = query.args.get("order")
            unit = unit or (of(order.expressions[0].this).unit if by_unit and order else None)
            if unit and not any(of(column).unit for column in query.selects):
                query.select(exp.alias_(unit, "unit"), copy=False)
            group = query.args.get("group")
            outputs = [(column.alias_or_name, of(column)) for column in query.selects]
            if group:  # $5 and €5 are two groups
                outputs = [
                    (c.alias_or_name, _follow_key(c.unalias(), of(c))) for c in query.selects
                ]
                keys = [of(key).only("unit", "zone") for key in group.expressions]
                for sql in [sql for key in keys for sql in key.beside.values()]:
                    group.append("expressions", sql.copy())
            guard_select(query, of, by_unit)
            self._outputs[id(query)] = outputs

    def expose(
        self, query: Expr, wanted: list[tuple[str, Origin]] | None = None
    ) -> list[tuple[int, str]]:
        """Add the columns that stand beside a query's own. A UNION's part gets those `wanted`."""
        query = query.unnest()
        outputs = self._get_outputs(query)
        wanted = wanted or outputs
        beside = [
            (i, what) for i, (_, origin) in enumerate(wanted) for what in sorted(origin.beside)
        ]
        if id(query) in self._exposed or not beside:
            return beside
        self._exposed.add(id(query))
        if isinstance(query, exp.Union):
            for part in (query.left, query.right):
                self.expose(part, None if query.args.get("by_name") else wanted)
        elif isinstance(query, exp.Select):
            _keep_distinct(query, [origin for _, origin in outputs])
            for index, what in beside:
                name, origin = outputs[index]
                sql = origin.beside.get(what, exp.null())
                query.select(exp.alias_(sql, beside_name(name, what), quoted=True), copy=False)
        else:  # EXCEPT and INTERSECT would compare the added columns too
            raise Untraceable
        return beside

    def _get_outputs(self, query: Expr) -> list[tuple[str, Origin]]:
        if id(query.unnest()) not in self._outputs:
            raise Untraceable
        return self._outputs[id(query.unnest())]

    def _merge_union(self, union: exp.SetOperation) -> list[tuple[str, Origin]]:
        left, right = self._get_outputs(union.left), self._get_outputs(union.right)
        if not union.args.get("by_name"):
            return [(name, merge([a, b])) for (name, a), (_, b) in zip(left, right, strict=False)]
        both = [*left, *right]
        return [(name, merge(o for other, o in both if other == name)) for name in dict(both)]

    def _follow_leaf(self, scope: Scope, node: Expr) -> Origin:
        if isinstance(node, exp.Column):
            return self._follow_column(scope, node)
        if isinstance(node, FIELDS):
            return self._follow_field(node)
        query = node.unnest()
        origin = self._get_outputs(query)[0][1].only("unit", "zone")
        if origin.beside and not isinstance(query, exp.Select):
            raise Untraceable

        def alone(sql: Expr) -> Expr:
            copy = query.copy()
            copy.set("expressions", [sql])
            return exp.Subquery(this=copy)

        return origin.mapped(alone)

    def _follow_field(self, field: Expr) -> Origin:
        """The amount of a record such as `{"amount": 5, "currency": "EUR"}` has that currency."""
        every = (facts for columns in self._views.values() for facts in columns.values())
        currencies = dict(pair for facts in every for pair in facts.priced_fields)
        beside = field.copy()
        key = beside.expressions[-1] if isinstance(beside, exp.Bracket) else beside.expression
        key = key.expressions[-1] if isinstance(key, exp.JSONPath) else key
        if (currency := currencies.get(key.name.casefold())) is None:
            return Origin()
        key.set("this", currency)
        return Origin({"unit": call("upper", exp.cast(beside, "TEXT"))})

    def _follow_column(self, scope: Scope, column: exp.Column) -> Origin:
        name, owner = column.name.casefold(), scope
        if not column.table:
            if any(columns.get(name, Facts()) != Facts() for columns in self._views.values()):
                raise Untraceable
            return Origin()
        while column.table not in owner.sources and owner.parent:
            owner = owner.parent
        source, joined = owner.sources.get(column.table), {}
        if isinstance(source, exp.Table):
            if source.alias_column_names:
                raise Untraceable
            facts = self._views.get(source.name.casefold(), {}).get(name, Facts())
            origin = Origin({}, facts.is_measure, facts.unordered, facts.secret, facts.has_words)
            kept = list(facts.beside)
            if facts.is_bare_amount and (unit := self._find_currency(owner)):
                joined["unit"] = unit
        elif isinstance(source, Scope) and isinstance(source.expression, exp.Query):
            self.expose(source.expression)
            outputs = self._get_outputs(source.expression)
            origin = next((o for other, o in outputs if other.casefold() == name), Origin())
            kept = list(origin.beside)
        else:
            return Origin()
        own = {w: exp.column(beside_name(column.name, w), column.table, quoted=True) for w in kept}
        return replace(origin, beside={**own, **joined})

    def _find_currency(self, scope: Scope) -> Expr | None:
        for alias, source in scope.sources.items():
            table = source.name.casefold() if isinstance(source, exp.Table) else ""
            for name, facts in self._views.get(table, {}).items():
                if facts.names_currencies:
                    return call("upper", exp.column(name, alias, quoted=True))
        return None


def _follow_key(value: Expr, origin: Origin) -> Origin:
    """A key is spelled as one of its group's rows spells it."""
    text = origin.beside.get("text")
    if text is None or origin.secret or value.find(exp.Window):
        return origin.only("unit", "zone")
    if not _has_aggregate(value):
        text = call("if", value.is_(exp.null()), exp.null(), exp.Min(this=text.copy()))
    return replace(origin, beside=origin.beside | {"text": text})


def _keep_distinct(select: exp.Select, origins: list[Origin]) -> None:
    """Two spellings of one value are still one value."""
    distinct = select.args.get("distinct")
    if not distinct or distinct.args.get("on"):
        return
    keys = []
    for column, origin in zip(select.selects, origins, strict=True):
        value = column.unalias()
        keys += [value] if value.find(exp.Column, exp.Star) else []
        keys += origin.only("unit", "zone").beside.values()
        if text := origin.beside.get("text"):
            keys.append(
                text if origin.secret else call("if", value.is_(exp.null()), text, exp.null())
            )
    distinct.set("on", exp.Tuple(expressions=[key.copy() for key in keys]))
