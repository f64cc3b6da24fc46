"""Facts about all of a query's rows. A model that sees only the first few would miss these."""

import re

from onbelay.tools.tables.cells import as_csv, cell_text, literal
from onbelay.tools.tables.description import FEW_VALUES, NUMERIC
from onbelay.tools.tables.querying.answer import RESULT, Answer
from onbelay.tools.tables.values.units import attach_unit
from onbelay.tools.text.display import some

_LABELS = re.compile(r"(?:^|[\W_])(?:id|no|number|code|zip|year)$", re.IGNORECASE)
_MOST_UNUSUAL = 6
_MOST_COLUMNS = 40
_FENCE = 4  # times the spread of the middle half
Unusual = tuple[str, str, str]
"""SQL for which rows, for why, and for their order."""


def find_amounts(answer: Answer) -> list[int]:
    """The columns that are worth adding up. One that is shown as written is in doubt."""
    return [
        index
        for index, (name, kind) in enumerate(zip(answer.names, answer.types, strict=True))
        if NUMERIC.fullmatch(kind) and not _LABELS.search(name)
        if (index, "text") not in answer.beside
    ]


def choose_unit(answer: Answer, index: int) -> str:
    """SQL for the unit by which a column's values are added up."""
    unit = answer.column(index, "unit")
    [(count, only)] = answer.fetch(f"SELECT count(DISTINCT {unit}), min({unit}) FROM {RESULT}")
    if count > 1:
        return f"coalesce({unit}, 'of no stated unit')"
    return literal(only or "")


def summarise_rows(answer: Answer) -> str:
    names = answer.names[:_MOST_COLUMNS]
    numeric = [index for index in find_amounts(answer) if index < _MOST_COLUMNS]
    lines, unusual = [f"All {answer.count} rows:"], _find_duplicates(answer)
    for index in numeric:
        facts, outliers = _summarise_column(answer, index)
        lines += facts
        unusual += outliers
    breakdowns: list[list[str]] = []
    for index, name in enumerate(names):
        [(empty,)] = answer.fetch(f"SELECT count(*) - count(value{index}) FROM {RESULT}")
        if empty * 20 > answer.count:
            lines.append(f"{name} is empty in {empty} rows")
        elif empty:
            unusual.append((f"value{index} IS NULL", literal(f"no {name}"), "rowid"))
        if answer.types[index] == "VARCHAR" and len(breakdowns) < 2:
            found = [line for i in numeric[:-3:-1] for line in _sum_by_label(answer, index, i)]
            breakdowns += [found] if found else []
    by_amount = [line for lines in zip(*breakdowns, strict=False) for line in lines]
    return "\n".join(lines + _list_unusual(answer, unusual) + by_amount)


def _summarise_column(answer: Answer, index: int) -> tuple[list[str], list[Unusual]]:
    name, value, unit = answer.names[index], f"value{index}::DOUBLE", choose_unit(answer, index)
    lines, unusual = [], []
    for found, count, negative, total, (low, middle, high), least, most in answer.fetch(
        f"""SELECT {unit}, count(*), count_if({value} < 0), fsum({value}),
        quantile_cont({value}, [0.25, 0.5, 0.75]), min({value}), max({value})
        FROM {RESULT} WHERE isfinite({value}) GROUP BY 1 ORDER BY 2 DESC, 1"""
    ):
        facts = {"sum": total, "median": middle, "min": least, "max": most}
        told = ", ".join(f"{fact} {cell_text(figure)}" for fact, figure in facts.items())
        lines.append(f"{name} in {found}: {told}" if found else f"{name}: {told}")
        if count >= 8:
            alike, reach = f"{unit} = {literal(found)}", _FENCE * (high - low) or abs(middle) / 2
            if negative * 20 <= count:
                unusual.append((f"{alike} AND {value} < 0", literal(f"negative {name}"), "rowid"))
            far = f"{alike} AND {value} NOT BETWEEN {low - reach!r} AND {high + reach!r}"
            why = f"if({value} > {middle!r}, 'very high ', 'very low ') || {literal(name)}"
            unusual.append((far, why, f"abs({value} - ({middle!r})) DESC"))
    return lines, unusual


def _find_duplicates(answer: Answer) -> list[Unusual]:
    """Unless the rows are so alike that repeats are usual."""
    alike = f"SELECT max(rowid) AS last, count(*) AS copies FROM {RESULT} GROUP BY hash({RESULT})"
    [(kinds, repeated)] = answer.fetch(f"SELECT count(*), count_if(copies > 1) FROM ({alike})")
    if not repeated or repeated * 20 > kinds:
        return []
    return [(f"rowid IN (SELECT last FROM ({alike}) WHERE copies > 1)", "'duplicate'", "rowid")]


def _list_unusual(answer: Answer, unusual: list[Unusual]) -> list[str]:
    reasons: dict[int, str] = {}
    for rows, why, order in unusual:
        if len(reasons) < _MOST_UNUSUAL:
            query = f"SELECT rowid, {why} FROM {RESULT} WHERE {rows} ORDER BY {order}"
            for number, reason in answer.fetch(f"{query} LIMIT {_MOST_UNUSUAL}"):
                reasons.setdefault(number, reason)
    if not reasons:
        return []
    shown = sorted(list(reasons)[:_MOST_UNUSUAL])
    any_reason = " OR ".join(f"({rows})" for rows, _, _ in unusual)
    [(count,)] = answer.fetch(f"SELECT count(*) FROM {RESULT} WHERE {any_reason}")
    head = f"Unusual rows ({len(shown)} of {count}):" if count > len(shown) else "Unusual rows:"
    return [head, *(f"{as_csv(answer.shown(f'rowid = {n}'))[:200]} ({reasons[n]})" for n in shown)]


def _sum_by_label(answer: Answer, label: int, amount: int) -> list[str]:
    sums = answer.fetch(
        f"""SELECT coalesce(min(value{label}), '(empty)'), {choose_unit(answer, amount)},
        fsum(value{amount}::DOUBLE) FROM {RESULT} WHERE isfinite(value{amount}::DOUBLE)
        GROUP BY lower(value{label}), 2 ORDER BY 2, 3 DESC LIMIT {FEW_VALUES + 1}"""
    )
    parts = [f"{text} {attach_unit(cell_text(total), unit)}" for text, unit, total in sums]
    head = f"{answer.names[amount]} by {answer.names[label]}"
    return [f"{head}: {some(parts, FEW_VALUES)}"] if 1 < len(parts) <= FEW_VALUES else []
