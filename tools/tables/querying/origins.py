"""Following a value through a query, so that its source text, its unit and its zone go with it.

A view has these beside its columns. Each expression gets SQL for them from its operands.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from sqlglot import exp
from sqlglot.expressions import Expr

from onbelay.tools.tables.values.units import MONEY

_OTHER_AGGREGATES = {
    *("fsum", "kahan_sum", "sumkahan", "mean", "favg", "mad", "product", "geomean", "wavg"),
    *("geometric_mean", "weighted_avg", "sem", "reservoir_quantile", "histogram"),
}
_COUNTS = (exp.Count, exp.CountIf, exp.ApproxDistinct, exp.Corr)
PICKS = (
    *(exp.Lag, exp.Lead, exp.First, exp.Last, exp.FirstValue, exp.LastValue, exp.NthValue),
    *(exp.AnyValue, exp.ArgMax, exp.ArgMin),
)
"""The aggregates that give one of their values, whatever its size."""
FIELDS = (exp.Dot, exp.Bracket, exp.StructExtract, exp.JSONExtract, exp.JSONExtractScalar)
WRAPPERS = (exp.Filter, exp.Window, exp.IgnoreNulls, exp.RespectNulls)
_UNITLESS = (exp.Predicate, exp.Connector, exp.Not, exp.Sign, exp.Length, *_COUNTS)
_EXCHANGE_RATE = re.compile(
    r"(?i)fx|exchange|kurs|conversion|^rate$|rate.*(usd|eur)|(usd|eur).*rate"
)


@dataclass(frozen=True)
class Origin:
    beside: dict[str, Expr] = field(default_factory=dict)
    """SQL for the value's `text`, `unit` and `zone`, as far as it has them."""
    is_measure: bool = False
    """Its unit is no currency."""
    unordered: str = ""
    """The name of its column, if that stands for numbers or dates and is text."""
    secret: str = ""
    has_words: bool = False
    """Some of its cells may hold a word in place of a number or a date."""

    @property
    def unit(self) -> Expr | None:
        return self.beside.get("unit")

    @property
    def zone(self) -> Expr | None:
        return self.beside.get("zone")

    def only(self, *kept: str) -> "Origin":
        return replace(self, beside={k: sql for k, sql in self.beside.items() if k in kept})

    def mapped(self, change: Callable[[Expr], Expr]) -> "Origin":
        return replace(self, beside={k: change(sql.copy()) for k, sql in self.beside.items()})


def merge(origins: Iterable[Origin]) -> Origin:
    """For a value that is one of several."""
    every = list(origins)
    beside: dict[str, Expr] = {}
    for what in ("text", "unit", "zone"):
        if found := [origin.beside[what].copy() for origin in every if what in origin.beside]:
            beside[what] = call("coalesce", *found) if found[1:] else found[0]
    return Origin(
        beside,
        any(origin.is_measure for origin in every),
        max((origin.unordered for origin in every), default=""),
        max((origin.secret for origin in every), default=""),
    )


def call(function: str, *arguments: Expr) -> Expr:
    return exp.Anonymous(this=function, expressions=[argument.copy() for argument in arguments])


def replace_operand(wrapper: Expr, inner: Expr) -> Expr:
    """A copy of a node, with another first operand."""
    copy = wrapper.copy()
    copy.set("this", inner)
    return copy


def is_aggregate(node: Expr) -> bool:
    named = isinstance(node, exp.Anonymous) and node.name.lower() in _OTHER_AGGREGATES
    return named or isinstance(node, exp.AggFunc)


def get_operand(aggregate: Expr) -> Expr:
    """What an aggregate is taken of, without DISTINCT or ORDER BY."""
    found = aggregate.expressions[:1] if isinstance(aggregate, exp.Anonymous) else [aggregate.this]
    node = found[0] if found and isinstance(found[0], Expr) else exp.null()
    while isinstance(node, exp.Distinct | exp.Order):
        node = node.expressions[0] if isinstance(node, exp.Distinct) else node.this
    return node


def to_utc(value: Expr, zone: Expr) -> Expr:
    minutes = call("to_minutes", call("coalesce", zone, exp.Literal.number(0)))
    moment = exp.paren(exp.Sub(this=exp.paren(value), expression=minutes))
    moment.meta["instant"] = True
    return moment


def find_origin(node: Expr, leaf: Callable[[Expr], Origin]) -> Origin:
    """`leaf` gives the origin of a column, a record's field or a subquery."""

    def of(inner: Expr) -> Origin:
        return find_origin(inner, leaf)

    if "instant" in node.meta:
        return Origin()
    if "zone" in node.meta:
        return Origin({"zone": exp.Literal.number(node.meta["zone"])})
    if isinstance(node, (exp.Column, exp.Query, *FIELDS)):
        return leaf(node)
    if isinstance(node, exp.Alias | exp.Paren):
        return of(node.this)
    if isinstance(node, _UNITLESS):
        return Origin()
    if isinstance(node, WRAPPERS):
        return of(node.this).mapped(lambda sql: replace_operand(node, sql))
    if is_aggregate(node):
        return _follow_aggregate(node, of(get_operand(node)))
    if isinstance(node, exp.Case | exp.If):
        return _follow_choice(node, of)
    if isinstance(node, exp.Mul | exp.Div):
        return _follow_product(node, of(node.this), of(node.expression))
    operands = [of(child) for child in node.iter_expressions()]
    found = merge(operands).only("unit", "zone")
    if isinstance(node, exp.Coalesce | exp.Nullif):
        return found
    shifted = isinstance(node, exp.Add | exp.Sub) and sum(bool(o.zone) for o in operands) == 1
    still_time = isinstance(node, exp.Cast) and "TIMESTAMP" in node.to.sql()
    kept = found if shifted or still_time else found.only("unit")
    return Origin(kept.beside, kept.is_measure)


def _follow_aggregate(node: Expr, inner: Origin) -> Origin:
    if isinstance(node, PICKS):

        def picked(sql: Expr) -> Expr:
            copy = node.copy()
            get_operand(copy).replace(sql)
            copy.set("default", None)
            return copy

        return inner.only("unit", "zone").mapped(picked)
    found = inner.only("unit").mapped(lambda sql: exp.Min(this=sql))
    if isinstance(node, exp.Min | exp.Max) and not inner.secret:
        rank = to_utc(get_operand(node).copy(), inner.zone) if inner.zone else get_operand(node)
        of_row = inner.only("text", "zone").mapped(
            lambda sql: call(f"arg_{node.key}_null", sql, rank)
        )
        return replace(found, beside=found.beside | of_row.beside)
    return found


def _follow_choice(node: exp.Case | exp.If, of: Callable[[Expr], Origin]) -> Origin:
    def branches(choice: Expr) -> list[Expr]:
        if isinstance(choice, exp.If):
            return [branch for key in ("true", "false") if (branch := choice.args.get(key))]
        taken = [when.args["true"] for when in choice.args["ifs"]]
        return taken + ([default] if (default := choice.args.get("default")) else [])

    origins = [of(branch).only("unit", "zone") for branch in branches(node)]
    found = merge(origins)
    if _names_a_currency(node) and any(b.find(exp.Mul, exp.Div) for b in branches(node)):
        return Origin()  # it converts
    beside = {}
    for what in found.beside:
        beside[what] = choice = node.copy()
        for branch, origin in zip(branches(choice), origins, strict=True):
            branch.replace(origin.beside.get(what, exp.null()).copy())
    return replace(found, beside=dict(beside))


def _follow_product(node: exp.Mul | exp.Div, left: Origin, right: Origin) -> Origin:
    """A price times a quantity is still money. Times an exchange rate, it is converted."""
    sides = [(left, node.expression)]
    if isinstance(node, exp.Mul):
        sides.append((right, node.this))
    elif right.unit and not right.is_measure:
        return Origin()
    kept = [
        Origin(origin.only("unit").beside, origin.is_measure)
        for origin, other in sides
        if origin.unit and not (origin.is_measure and other.find(exp.Column))
    ]
    converts = any(origin.unit and _is_exchange_rate(other) for origin, other in sides)
    return kept[0] if kept and not converts else Origin()


def _is_exchange_rate(node: Expr) -> bool:
    named = any(_EXCHANGE_RATE.search(column.name) for column in node.find_all(exp.Column))
    return named or _names_a_currency(node)


def _names_a_currency(node: Expr) -> bool:
    texts = (literal.name for literal in node.find_all(exp.Literal) if literal.is_string)
    return any(re.fullmatch(MONEY, text.upper()) for text in texts)
