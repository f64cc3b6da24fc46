"""Units that stand apart from their numbers: in the header, or in a column of their own."""

import re
from collections.abc import Sequence
from typing import Any

from onbelay.tools.tables.cells import literal
from onbelay.tools.tables.description import NUMERIC
from onbelay.tools.tables.engine import (
    Database,
    SqlType,
    fetch_column,
    fetch_row,
)
from onbelay.tools.tables.values.columns import Parsed
from onbelay.tools.tables.values.units import MONEY, find_header_unit, name_unit, unit_sql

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


def add_units(database: Database, columns: Sequence[Parsed]) -> None:
    """To the columns of numbers whose cells name none."""
    for column in columns:
        if column.is_number and (unit := find_header_unit(column.name)):
            column.unit = f"coalesce({column.unit or 'NULL'}, {literal(unit)})"
            column.units = sorted({unit, *column.units})
    bare = {place: one for place, one in enumerate(columns) if one.is_number and not one.unit}
    amounts = [place for place in bare if not _NO_AMOUNT.search(bare[place].name)]
    named = [place for place in amounts if _AMOUNT.search(bare[place].name)]
    distances: dict[int, tuple[float, str]] = {}  # to the nearest column of units
    for place, column in enumerate(columns):
        if not (spellings := _list_units(database, column)):
            continue
        if is_measure := bool(_UNIT.fullmatch(column.name)):
            measured = [place - 1] if place - 1 in bare else []
            unit, units = f"lower({column.cell})", set(map(str.lower, spellings))
        else:
            column.names_currencies = len(spellings) > 1
            measured = [other for other in amounts if abs(other - place) == 1]
            if named:
                measured = [o for o in amounts if o in named or _has_cents(database, bare[o])]
            unit = unit_sql(f"upper({column.cell})", spellings)
            units = set(map(name_unit, spellings))
        for other in measured:
            distance, number = (abs(other - place + 0.5), column.cell), bare[other]
            if distance <= distances.setdefault(other, distance):
                distances[other] = distance
                number.unit, number.units, number.is_measure = unit, sorted(units), is_measure
    for place in named:
        bare[place].is_bare_amount = place not in distances


def _list_units(database: Database, column: Parsed) -> list[str]:
    """Its distinct values, if it is a column of currencies or of measures."""
    if not column.is_text:
        return []
    if _UNIT.fullmatch(column.name):  # not the units of a building or of a firm
        shape = _MEASURES.pattern
    elif _CURRENCY.search(column.name):
        shape = r"\D{1,30}"
    elif column.sample and re.fullmatch(MONEY, column.sample[0]):
        shape = MONEY
    else:
        return []
    query = f"SELECT DISTINCT upper({column.cell}) FROM data WHERE {column.cell} NOT NULL"
    found = fetch_column(database, f"{query} LIMIT {_MOST_UNITS}")
    fitting = sum(bool(re.fullmatch(shape, text)) for text in found)
    return found if len(found) < _MOST_UNITS and fitting * 3 >= len(found) * 2 else []


def find_priced_fields(kind: SqlType) -> dict[str, str]:
    """In nested records, each amount's field and that of its currency."""
    if kind.id not in ("struct", "list"):
        return {}
    fields: dict[str, Any] = dict(kind.children)
    found = dict(pair for inner in fields.values() for pair in find_priced_fields(inner).items())
    for currency in (n for n in fields if fields[n].id == "varchar" and _CURRENCY.search(n)):
        numbers = (name for name in fields if NUMERIC.fullmatch(str(fields[name])))
        found |= {name.casefold(): currency for name in numbers if _AMOUNT.search(name)}
    return found


def _has_cents(database: Database, column: Parsed) -> bool:
    first = f"SELECT {column.sql}::DOUBLE AS n FROM data LIMIT {_SAMPLE}"
    query = f"SELECT bool_and(n = round(n, 2)) AND bool_or(n <> round(n, 1)) FROM ({first})"
    return bool(fetch_row(database, query)[0])
