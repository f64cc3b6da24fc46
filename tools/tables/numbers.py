"""How a column's numbers are spelled, and the SQL that reads them.

The patterns here are run by both Python and DuckDB.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from onbelay.tools.tables.grids import NATIVE, literal

_SPACES = " \u00a0\u202f\u2009"
_MONEY = (
    "(?:US|AU?|CA?|NZ|HK|R)?[$]|[€£¥￥₹₩₽₺元]|kr[.]?|Fr[.]|Rs[.]?|zł|Kč|"
    "USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|INR|SEK|NOK|DKK|PLN|BRL|MXN|ZAR|HKD|SGD"
)
_CODES = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "￥": "¥", "INR": "₹"}


def _spelling(point: str, mark: str) -> str:
    gap, sign = f"[{_SPACES}]*", "[-+−–]?"
    grouped = f"[1-9][0-9]{{0,2}}(?:[{mark}'’{_SPACES}][0-9]{{3}})+"
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" * (mark == ",")
    digits = f"(?:(?:[0-9]+|{grouped}{lakhs})(?:[{point}][0-9]+)?|[{point}][0-9]+)"
    amount = f"{sign}{gap}(?:{_MONEY})?{gap}{sign}{digits}(?:[{point}][-–]+)?{gap}(?:{_MONEY}|%)?"
    return f"{amount}-?|(?:{_MONEY})?{gap}[(]{amount}[)]"


_POINT, _COMMA = _spelling(".", ","), _spelling(",", ".")
_MACHINE = f"{NATIVE}.*|-?[0-9](?:[.,][0-9]+)?[eE][-+][0-9]+|-?[0-9][.][0-9]+[eE][0-9]+"
_PLAIN = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_IDENTIFIER = re.compile(r"0[0-9]+|\+[0-9 ]{9,}|[0-9]{19,}")  # postcodes, telephones, accounts


def is_number(text: str) -> bool:
    return len(text) < 60 and any(re.fullmatch(p, text) for p in (_POINT, _COMMA, _MACHINE))


def number_sql(cell: str, point: str) -> str:
    """NULL for what is no number. `point` is `.`, `,`, or empty to judge each cell by itself."""
    if not point:
        return f"coalesce({number_sql(cell, '.')}, {number_sql(cell, ',')})"
    plain = f"regexp_replace({cell}, '(kr|Fr|Rs)[.]|[.,][-–]+', '', 'g')"  # 900,- is not negative
    bare = f"regexp_replace({plain}, '[^0-9{point}]', '', 'g')"
    return f"""CASE
        WHEN regexp_full_match({cell}, {literal(_POINT if point == "." else _COMMA)})
        THEN if(regexp_matches({plain}, '[-−–(]'), '-', '') || replace({bare}, ',', '.')
        WHEN regexp_full_match({cell}, {literal(_MACHINE)})
        THEN replace(ltrim({cell}, chr(31)), ',', '.') END"""


@dataclass(frozen=True)
class Numbers:
    """A column, known by one example of each shape that its numbers have."""

    examples: Sequence[str]

    @property
    def identifiers(self) -> bool:
        return any(map(_IDENTIFIER.fullmatch, self.examples))

    @property
    def points(self) -> set[str]:
        """The decimal marks that some value proves."""
        fits = map(_fits, self._spelled)
        return {points[0] for points in fits if len(points) == 1}

    @property
    def doubtful(self) -> str | None:
        """A value such as 1,234, which can be read in two ways."""
        marked = (text for text in self._spelled if re.search("[0-9][.,][0-9]", text))
        return next((text for text in marked if len(_fits(text)) == 2), None)

    @property
    def units(self) -> list[str]:
        found = {sign for text in self._spelled for sign in re.findall(f"{_MONEY}|%", text)}
        return sorted({_CODES.get(sign, sign) for sign in found})

    @property
    def _spelled(self) -> list[str]:
        return [text for text in self.examples if not re.fullmatch(_MACHINE, text)]

    def read(self, cell: str, separator: str, others: set[str]) -> tuple[str | None, list[str]]:
        """The SQL, or None if the column must stay text, and what a reader should know.

        `others` are the decimal marks that the whole table proves.
        """
        proven, doubtful, notes = self.points or others, self.doubtful, []
        point = next(iter(proven)) if len(proven) == 1 else "" if self.points else "."
        if doubtful and not point:
            return None, [f"it stays text, as it has both decimal commas and points ({doubtful})"]
        if doubtful and len(proven) != 1:
            whole = any(not re.search("[0-9][.,]", text) for text in self._spelled)
            european = separator == ";" and ("," in doubtful or whole)
            european |= whole and "€" in doubtful and "." in doubtful
            point = "," if european else "."
            unusual = re.search(_MONEY, doubtful) or (whole and doubtful.endswith("00"))
            if separator != "," or "," in doubtful or unusual:
                value = re.sub(f"[^0-9{point}]", "", doubtful).replace(",", ".")
                notes.append(f"{doubtful} is ambiguous, and was read as {value}")
        if len(units := self.units) > 1:
            notes.append(f"it mixes {' and '.join(units)}, which were not converted")
        elif units == ["%"]:
            notes.append("it is in percent (5% is 5)")
        fractions = any(
            re.search(f"[{point or '.,'}][0-9]", text)
            if text in self._spelled
            else not text.lstrip(f"{NATIVE}-").isdigit()
            for text in self.examples
        ) or any(len(re.sub("[^0-9]", "", text)) > 18 for text in self.examples)
        plain = point == "." and all(map(_PLAIN.fullmatch, self.examples))
        kind = "DOUBLE" if fractions else "BIGINT"
        # A bare cast would take "nan" and "inf", which spoil every sum.
        text = f"if({cell}[-1] <= '9', {cell}, NULL)" if plain else number_sql(cell, point)
        return f"TRY_CAST({text} AS {kind})", notes


def _fits(text: str) -> list[str]:
    return [point for point, form in ((".", _POINT), (",", _COMMA)) if re.fullmatch(form, text)]
