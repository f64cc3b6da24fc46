"""Units that stand apart from their numbers: in the header, or in a column of their own."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from onbelay.tools.tables.cells import literal
from onbelay.tools.tables.description import NUMERIC
from onbelay.tools.tables.values.columns import Parsed
from onbelay.tools.tables.values.units import MONEY, unit_in_header, unit_named, unit_sql

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection
    from duckdb.sqltypes import DuckDBPyType

_MOST_UNITS = 200
_SAMPLE = 200
_CURRENCY = re.compile(
    r"(?i)currency|currencies|(?<![a-z])(?:curr?|ccy)(?![a-z])|w..?hrung|devise|moneda|divisa|valuta|"
    r"币|通貨"
)
_UNIT = re.compile(r"(?i)units?|uom|einheit|unit[ée]|unidad|单位")
_MEASURES = re.compile(
    r"(?i)(?:[kmµ]?g|t|lbs?|oz|[mcd]?l|gal|[kcm]?m[2²3³]?|mi|ft|in|yd|[km]?wh?|[kmgt]b|m?s|sec|min|h|"
    r"hrs?|(?:gram|kilo|litre|liter|metre|meter|mile|hour|minute|day|piece|pack|cup)s?|pcs?|ea|each|"
    r"box(?:es)?|stk|stück|公斤|千克|克|吨|升|米|个|件|箱)\.?"
)
_AMOUNT = re.compile(
    r"(?i)amount|amt|price|total|cost|value|paid|pay|fee|balance|revenue|sales|salary|spen[dt]|"
    r"debit|credit|budget|expense|income|charge|refund|profit|discount|shipping|commission|bonus|"
    r"deposit|interest|wage|fare|(?<![a-z])(?:net|gross|tax|vat|sum|tips?|rent|due|loss)(?![a-z])|"
    r"betrag|preis|summe|umsatz|montant|prix|importe|precio|金额|价"
)
_NO_AMOUNT = re.compile(
    r"(?i)(?<![a-z])(?:id|no|number|year|qty|quantity|count|units|rate|pct|percent|"
    r"weight|kg|km|hours|days|score|rating|lat|lon|lng)(?![a-z])|%"
)


def add_units(
    database: "DuckDBPyConnection",
    names: Mapping[str, str],
    columns: Mapping[str, Parsed],
    samples: Mapping[str, list[str]],
) -> None:
    """To the columns of numbers whose cells name none."""
    for cell, column in columns.items():
        if column.is_number and (unit := unit_in_header(names[cell])):
            column.unit = f"coalesce({column.unit or 'NULL'}, {literal(unit)})"
            column.units = sorted({unit, *column.units})
    cells = list(columns)
    bare = [cell for cell in cells if columns[cell].is_number and not columns[cell].unit]
    amounts = [cell for cell in bare if not _NO_AMOUNT.search(names[cell])]
    owners: dict[str, list[tuple[float, str, list[str]]]] = {cell: [] for cell in bare}
    for place, cell in enumerate(cells):
        if not columns[cell].is_text:
            continue
        if _UNIT.fullmatch(names[cell]):
            measured = [other for other in cells[max(place - 1, 0) : place] if other in bare]
        elif _CURRENCY.search(names[cell]) or any(
            re.fullmatch(MONEY, s) for s in samples[cell][:1]
        ):
            beside = [other for other in cells[max(place - 1, 0) : place + 2] if other in amounts]
            named = [other for other in amounts if _AMOUNT.search(names[other])]
            measured = (
                [*named, *(c for c in amounts if _has_cents(database, columns[c]))]
                if named
                else beside
            )
        else:
            continue
        query = f"SELECT DISTINCT upper({cell}) FROM data WHERE {cell} NOT NULL LIMIT {_MOST_UNITS}"
        spellings = [text for (text,) in database.sql(query).fetchall()]
        if spellings and len(spellings) < _MOST_UNITS and _are_units(names[cell], spellings):
            columns[cell].names_currencies = len(spellings) > 1 and not _UNIT.fullmatch(names[cell])
            for other in measured:
                owners[other].append((abs(cells.index(other) - place + 0.5), cell, spellings))
    for cell, found in owners.items():
        columns[cell].is_bare_amount = (
            not found and cell in amounts and bool(_AMOUNT.search(names[cell]))
        )
        if found:
            _, owner, spellings = min(found)
            if _UNIT.fullmatch(names[owner]):
                unit, units = f"lower({owner})", {spelling.lower() for spelling in spellings}
                columns[cell].is_measure = True
            else:
                unit, units = (
                    unit_sql(f"upper({owner})", spellings),
                    set(map(unit_named, spellings)),
                )
            columns[cell].unit, columns[cell].units = unit, sorted(units)


def priced_fields(kind: "DuckDBPyType") -> dict[str, str]:
    """In nested records, each amount's field and that of its currency."""
    if kind.id not in ("struct", "list"):
        return {}
    fields: dict[str, Any] = dict(kind.children)
    found = {name: unit for inner in fields.values() for name, unit in priced_fields(inner).items()}
    for currency in (n for n in fields if fields[n].id == "varchar" and _CURRENCY.search(n)):
        numbers = (name for name in fields if NUMERIC.fullmatch(str(fields[name])))
        found |= {name.casefold(): currency for name in numbers if _AMOUNT.search(name)}
    return found


def _has_cents(database: "DuckDBPyConnection", column: Parsed) -> bool:
    first = f"SELECT {column.sql}::DOUBLE AS n FROM data LIMIT {_SAMPLE}"
    query = f"SELECT bool_and(n = round(n, 2)) AND bool_or(n <> round(n, 1)) FROM ({first})"
    return bool(database.sql(query).fetchall()[0][0])


def _are_units(name: str, spellings: list[str]) -> bool:
    if _UNIT.fullmatch(name):  # not the units of a building or of a firm
        shape = _MEASURES.pattern
    else:
        shape = r"\D{1,30}" if _CURRENCY.search(name) else MONEY
    return sum(bool(re.fullmatch(shape, s)) for s in spellings) * 3 >= len(spellings) * 2
