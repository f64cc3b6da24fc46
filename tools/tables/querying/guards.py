"""Keeping one SELECT from mixing units or zones, and from using what cannot be trusted."""

import re
from collections.abc import Callable, Iterator

from sqlglot import exp
from sqlglot.expressions import Expr
from sqlglot.optimizer.scope import walk_in_scope

from onbelay.tools.errors import ToolError
from onbelay.tools.tables.grids import NATIVE
from onbelay.tools.tables.querying.origins import (
    FIELDS,
    PICKS,
    WRAPPERS,
    Origin,
    call,
    get_operand,
    is_aggregate,
    replace_operand,
    to_utc,
)
from onbelay.tools.tables.querying.views import MIXED
from onbelay.tools.tables.values.units import MONEY, name_unit

_RANKINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.Greatest, exp.Least)
_OF_TWO_TIMES = (exp.Sub, exp.EQ, exp.NEQ, exp.DateDiff, *_RANKINGS)
_COUNTS_SECONDS = re.compile(r"(?i)age|date_?sub|epoch\w*|unix_\w+|\w+_to_unix")
_GROUPINGS = (exp.Rollup, exp.Cube, exp.GroupingSets)
FindOrigin = Callable[[Expr], Origin]
Rewrite = tuple[Expr, Callable[[Expr], Expr]]
"""A node, and what makes its replacement."""


def guard_select(select: exp.Select, of: FindOrigin, by_unit: bool) -> None:
    """With `by_unit`, a ranking is made for each unit."""
    edits = [edit for node in walk_in_scope(select) for edit in _plan_rewrites(node, of)]
    _rewrite_order(select, of, by_unit)
    for node, make in sorted(edits, key=lambda edit: -edit[0].depth):
        place = exp.paren(exp.null())
        node.replace(place)
        place.set("this", make(node))


def order_by_instant(select: exp.Select, of: FindOrigin) -> None:
    """In windows and aggregates. It comes first, as what stands beside their values copies them."""
    for node in [node for node in walk_in_scope(select) if isinstance(node, exp.Ordered)]:
        if not isinstance(_grandparent(node), exp.Select) and (zone := of(node.this).zone):
            node.set("this", to_utc(node.this, zone))


def group_by_unit(select: exp.Select, of: FindOrigin) -> Expr | None:
    """Give each unit its own row, where that only adds rows. Returns SQL for a row's unit."""
    summed = [
        get_operand(node)
        for node in walk_in_scope(select)
        if is_aggregate(node)
        and not isinstance(_include_wrappers(node), exp.Window)
        and of(node).unit
    ]
    sources = (
        of(column).unit for value in summed for column in value.find_all(exp.Column, *FIELDS)
    )
    units = {unit.sql(): unit for unit in sources if unit}
    order = select.args.get("order")
    ranked = order and of(order.expressions[0].this).unit and _can_rank_apart(select)
    if not units or select.args.get("having") or (select.args.get("limit") and not ranked):
        return None
    unit = call("coalesce", *units.values())
    if not select.args.get("group") and not select.find(exp.Count):
        select.having(call("count", call("coalesce", *summed)) > 0, copy=False)
    select.group_by(unit.copy(), copy=False)
    if not order:
        keys = [key for key in select.args["group"].expressions if not isinstance(key, _GROUPINGS)]
        select.order_by(*(exp.Ordered(this=key.copy()) for key in keys), copy=False)
    return unit


def _plan_rewrites(node: Expr, of: FindOrigin) -> Iterator[Rewrite]:
    if isinstance(node, exp.Column):
        _check_secret(node, of(node))
    elif is_aggregate(node):
        yield from _rewrite_aggregate(node, of)
    elif isinstance(node, exp.Ordered) and not isinstance(_grandparent(node), exp.Select):
        yield from _rewrite_inner_order(node, of)
    elif isinstance(node, exp.Like | exp.ILike):
        yield from _rewrite_like(node, of(node.this))
    elif _asks_for_words(node) and (origin := of(node.this)).has_words:
        text = exp.Collate(this=_source_text(origin), expression=exp.var("NOCASE"))
        yield node.this, lambda _: text
    elif isinstance(node, exp.AtTimeZone):
        if zone := of(node.this).zone:
            utc = exp.Literal.string("UTC")
            yield node.this, lambda value: call("timezone", utc, to_utc(value, zone))
    elif isinstance(node, exp.Substring | exp.Left | exp.Right):
        if (origin := of(node.this)).unit and "text" in origin.beside:  # it cuts off the sign
            yield node.this, lambda _: _source_text(origin)
    elif _counts_seconds(node):
        for child in node.iter_expressions():
            yield from _rewrite_as_instant(child, of(child))
    elif isinstance(node, (exp.Add, *_OF_TWO_TIMES)):
        operands = [(child, of(child)) for child in node.iter_expressions()]
        if isinstance(node, _RANKINGS):
            for _, origin in operands:
                _check_order(origin)
        if sum(bool(origin.zone) for _, origin in operands) > 1:
            for child, origin in operands:
                yield from _rewrite_as_instant(child, origin)
        units = [origin.unit for _, origin in operands if origin.unit]
        if units[1:] and not isinstance(node, exp.EQ | exp.NEQ):
            yield node, _require_equal(call("least", *units), call("greatest", *units))


def _source_text(origin: Origin) -> Expr:
    return call("ltrim", origin.beside["text"], exp.Literal.string(NATIVE))


def _asks_for_words(node: Expr) -> bool:
    """`due = 'tbc'` is about the cell's text, which the parsed date no longer shows."""
    if not isinstance(node, exp.EQ | exp.NEQ | exp.In) or not isinstance(node.this, exp.Column):
        return False
    given = node.expressions or [node.expression]
    return all(one and one.is_string and not re.search(r"\d", one.name) for one in given)


def _counts_seconds(node: Expr) -> bool:
    if isinstance(node, exp.Extract):
        return node.name.lower() == "epoch"
    if not isinstance(node, exp.Func):
        return False
    name = node.name if isinstance(node, exp.Anonymous) else node.sql_name()
    return bool(_COUNTS_SECONDS.fullmatch(name))


def _rewrite_like(like: Expr, origin: Origin) -> Iterator[Rewrite]:
    """`price LIKE '$%'` asks for a currency, which the parsed number no longer shows."""
    sign = like.expression.name.strip("% ")
    if origin.unit and re.fullmatch(MONEY, sign):
        compare = exp.NEQ if like.args.get("negate") else exp.EQ
        test = compare(this=origin.unit.copy(), expression=exp.Literal.string(name_unit(sign)))
        yield like, lambda _: test


def _rewrite_aggregate(node: Expr, of: FindOrigin) -> Iterator[Rewrite]:
    ranks = isinstance(node, exp.ArgMax | exp.ArgMin)
    value = node.expression if ranks else get_operand(node)
    origin = of(value)
    if ranks or isinstance(node, exp.Min | exp.Max):
        _check_order(origin)
    if ranks:
        yield from _rewrite_as_instant(value, origin)
    elif isinstance(node, exp.Min | exp.Max) and origin.zone:
        picked = call(f"arg_{node.key}", value, to_utc(value, origin.zone))
        node.replace(picked)
    if origin.unit and (ranks or (of(node).unit and not isinstance(node, PICKS))):
        ends = (_copy_wrappers(node, end(this=origin.unit.copy())) for end in (exp.Min, exp.Max))
        yield _include_wrappers(node), _require_equal(*ends)


def _rewrite_inner_order(node: exp.Ordered, of: FindOrigin) -> Iterator[Rewrite]:
    """The order of a window, or of an aggregate's values."""
    origin, window = of(node.this), _grandparent(node)
    _check_order(origin)
    if origin.unit and isinstance(window, exp.Window):
        yield window, _require_one_unit(origin.unit, window.args.get("partition_by") or [])


def _rewrite_order(select: exp.Select, of: FindOrigin, by_unit: bool) -> None:
    order, limit = select.args.get("order"), select.args.get("limit")
    for place, key in enumerate(list(order.expressions) if order else []):
        origin, value = of(key.this), key.this
        if limit:
            _check_order(origin)
        if origin.zone:
            key.set("this", to_utc(value, origin.zone))
        elif order and origin.unit and not place:
            if limit and by_unit and _can_rank_apart(select):
                rank = _make_window(exp.RowNumber(), [origin.unit])
                rank.set("order", order.copy())
                ranked = exp.LTE(this=rank, expression=limit.pop().expression)
                select.qualify(ranked, value.copy().is_(exp.null()).not_(), copy=False)
            elif limit:
                key.set("this", _require_one_unit(origin.unit, [])(value))
                continue
            order.set("expressions", [exp.Ordered(this=origin.unit.copy()), *order.expressions])


def _can_rank_apart(select: exp.Select) -> bool:
    return not any(select.args.get(clause) for clause in ("offset", "distinct", "qualify"))


def _rewrite_as_instant(node: Expr, origin: Origin) -> Iterator[Rewrite]:
    if zone := origin.zone:
        yield node, lambda value: to_utc(value, zone)


def _require_one_unit(unit: Expr, partition: list[Expr]) -> Callable[[Expr], Expr]:
    ends = (_make_window(end(this=unit.copy()), partition) for end in (exp.Min, exp.Max))
    return _require_equal(*ends)


def _require_equal(low: Expr, high: Expr) -> Callable[[Expr], Expr]:
    message = call("concat", exp.Literal.string(MIXED), low, exp.Literal.string(" and "), high)
    differ = exp.NEQ(this=low, expression=high)
    return lambda value: exp.case().when(differ, call("error", message)).else_(value)


def _include_wrappers(aggregate: Expr) -> Expr:
    """With its FILTER and its OVER."""
    while isinstance(aggregate.parent, WRAPPERS) and aggregate.arg_key == "this":
        aggregate = aggregate.parent
    return aggregate


def _copy_wrappers(aggregate: Expr, other: Expr) -> Expr:
    """Another aggregate, over the same rows."""
    while isinstance(aggregate.parent, WRAPPERS) and aggregate.arg_key == "this":
        aggregate = aggregate.parent
        if isinstance(aggregate, exp.Filter | exp.Window):
            other = replace_operand(aggregate, other)
    return other


def _make_window(function: Expr, parts: list[Expr]) -> Expr:
    return exp.Window(this=function, partition_by=[part.copy() for part in parts], over="OVER")


def _grandparent(node: Expr) -> Expr | None:
    return node.parent and node.parent.parent


def _check_order(origin: Origin) -> None:
    if origin.unordered:
        raise ToolError(
            "bad_sql",
            f"The column {origin.unordered} is text, in which 9 would come after 10.",
            "Convert it with TRY_CAST or strptime before you compare it.",
        )


def _check_secret(column: exp.Column, origin: Origin) -> None:
    """All its values look alike, so whatever is computed from them would be false."""
    if origin.secret and not isinstance(column.parent, exp.Alias | exp.Select | exp.Is | exp.Count):
        raise ToolError(
            "not_allowed",
            f"The column {origin.secret} holds secrets, which are hidden and cannot be compared.",
            "Leave it out.",
        )
