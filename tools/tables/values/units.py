"""Currencies, and the totals that keep them apart. Every sum of amounts takes its units from here.

The patterns are run by both Python and DuckDB.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable

from onbelay.tools.tables.cells import cell_text, literal

_CODES = (
    "USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|INR|SEK|NOK|DKK|PLN|BRL|MXN|ZAR|HKD|SGD|"
    "KRW|RUB|TRY|CZK|HUF|RON|UAH|ILS|AED|SAR|THB|VND|IDR|MYR|PHP|TWD|NGN|KES|ARS|CLP|COP"
)
MONEY = f"(?:US|AU?|CA?|NZ|HK|R|S)?[$]|[€£¥￥₹₩₽₺₴₪฿₫₱₦元円]|kr[.]?|Fr[.]|Rs[.]?|zł|Kč|{_CODES}"
_SPELLINGS = {
    **{"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "￥": "¥", "円": "¥"},
    **{"INR": "₹", "Rs": "₹", "Rs.": "₹", "KRW": "₩", "RUB": "₽", "TRY": "₺", "kr.": "kr"},
    **{"A$": "AUD", "AU$": "AUD", "C$": "CAD", "CA$": "CAD", "NZ$": "NZD", "HK$": "HKD"},
    **{"R$": "BRL", "S$": "SGD", "RMB": "CNY", "元": "CNY", "Fr.": "CHF", "zł": "PLN"},
    **{"Kč": "CZK", "₴": "UAH", "₪": "ILS", "฿": "THB", "₫": "VND", "₱": "PHP", "₦": "NGN"},
}
_WORDS = {
    "dollar": "$",
    "euro": "€",
    "yen": "¥",
    "rupee": "₹",
    "yuan": "CNY",
    "franc": "CHF",
    "pound": "£",
}
_SIGN = rf"(?<![A-Za-z])(?:{MONEY})(?![A-Za-z])"
_BEFORE = re.compile(rf"({_SIGN})[-−(\s]{{0,2}}$")
_AFTER = re.compile(rf"[ \u00a0\u202f]?(?:({_SIGN})(?! ?\d)|(?i:({'|'.join(_WORDS)})s?\b))")
_IN_HEADER = re.compile(
    rf"(?<![A-Za-z])(?:{MONEY}|(?i:usd|eur|gbp|jpy|chf|cny|cad|aud))(?![A-Za-z])"
)


def name_unit(spelling: str) -> str:
    """One name for each currency: `USD`, `usd` and `US$` are all `$`."""
    code = spelling.upper() if re.fullmatch(_CODES, spelling.upper()) else spelling
    return _SPELLINGS.get(code, code)


def find_header_unit(name: str) -> str | None:
    """As in `Price (€)` or `total_usd`."""
    found = {name_unit(sign) for sign in _IN_HEADER.findall(name)}
    return found.pop() if len(found) == 1 else None


def unit_beside(text: str, start: int, end: int) -> str | None:
    """The currency of the number at this place in a text."""
    if before := _BEFORE.search(text[max(start - 8, 0) : start]):
        return name_unit(before[1])
    if after := _AFTER.match(text, end):
        return name_unit(after[1]) if after[1] else _WORDS[after[2].lower()]
    return None


def find_only_unit(text: str, start: int, end: int) -> str | None:
    """For the only amount of a short text, whose currency may stand anywhere in it."""
    return unit_beside(text, start, end) or find_header_unit(text)


def units_in(text: str) -> set[str]:
    """The currencies that the numbers of a text have."""
    numbers = re.finditer(r"\d(?:[\d.,]*\d)?", text)
    return {unit for number in numbers if (unit := unit_beside(text, *number.span()))}


def unit_sql(spelling: str, spellings: Iterable[str]) -> str:
    """SQL that gives `name_unit` for an expression that has one of these values, or else NULL."""
    cases = (f"WHEN {literal(s)} THEN {literal(name_unit(s))}" for s in sorted(spellings))
    return f"CASE {spelling} {' '.join(cases)} END"


def attach_unit(number: str, unit: str | None) -> str:
    if not unit:
        return number
    if unit == "%":
        return f"{number}%"
    if len(unit) > 1 or unit.isalpha():
        return f"{number} {unit}"
    return f"-{unit}{number[1:]}" if number.startswith("-") else f"{unit}{number}"


def format_totals(amounts: Iterable[tuple[float, str | None]]) -> str:
    """One sum, or a sum for each unit if there are several."""
    by_unit = defaultdict(list)
    for value, unit in amounts:
        by_unit[unit].append(value)
    if len(by_unit.keys() - {None}) < 2:
        return cell_text(math.fsum(value for values in by_unit.values() for value in values))
    sums = (
        attach_unit(cell_text(math.fsum(values)), unit or "of no stated currency")
        for unit, values in by_unit.items()
    )
    return " and ".join(sums) + " (different currencies, which cannot be added)"
