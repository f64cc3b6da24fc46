"""How a column's numbers are spelled, and the SQL that reads them.

The patterns here are run by both Python and DuckDB.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from onbelay.tools.tables.cells import literal
from onbelay.tools.tables.grids import NATIVE
from onbelay.tools.tables.readings import Ambiguity
from onbelay.tools.tables.values.units import MONEY

POINTS = {"decimal-point": ".", "decimal-comma": ","}
SIGN = f"{MONEY}|%"
_SPACES = " \u00a0\u202f\u2009"


def _build_pattern(point: str, mark: str) -> str:
    gap, sign = f"[{_SPACES}]*", "[-+−–]?"
    grouped = f"[1-9][0-9]{{0,2}}(?:[{mark}'’{_SPACES}][0-9]{{3}})+"
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" * (mark == ",")
    digits = f"(?:(?:[0-9]+|{grouped}{lakhs})(?:[{point}][0-9]+)?|[{point}][0-9]+)"
    amount = f"{sign}{gap}(?:{MONEY})?{gap}{sign}{digits}(?:[{point}][-–]+)?{gap}(?:{MONEY}|%)?"
    return f"{amount}-?|(?:{MONEY})?{gap}[(]{amount}[)]"


_POINT, _COMMA = _build_pattern(".", ","), _build_pattern(",", ".")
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
        fits = map(_find_decimal_marks, self._spelled)
        return {points[0] for points in fits if len(points) == 1}

    @property
    def doubtful(self) -> str | None:
        """A value such as 1,234, which can be read in two ways."""
        return next(filter(is_doubtful, self.examples), None)

    @property
    def signs(self) -> set[str]:
        """Of currencies and percentages, as they are spelled."""
        return {sign for text in self._spelled for sign in re.findall(SIGN, text)}

    @property
    def _spelled(self) -> list[str]:
        return [text for text in self.examples if not re.fullmatch(_MACHINE, text)]

    def marks(self, separator: str, others: set[str]) -> list[str]:
        """The decimal marks that it may have. An empty one lets each value speak for itself.

        There is none if it must stay text. `others` are those that the whole table proves.
        """
        proven, doubtful = self.points or others, self.doubtful
        if len(self.points) > 1:
            return [] if doubtful else [""]
        if len(proven) == 1:
            return list(proven)
        if not doubtful:
            return ["."]
        small = any(not re.search("[0-9][.,]", text) for text in self._spelled)
        if "," in doubtful:
            english = re.search("(?<!R)[$]|[£¥￥₹]", doubtful) or (small and separator == ",")
        else:  # a program would write 1.2 beside 950, or else 950.000
            grouped = re.search(MONEY, doubtful) or (small and doubtful.endswith("0"))
            english = not grouped and separator != ";" and (separator == "," or not small)
        return ["."] if english else [".", ","]

    @property
    def ambiguity(self) -> Ambiguity:
        text = self.doubtful or ""
        meanings = {name: extract_digits(text, point) for name, point in POINTS.items()}
        return Ambiguity(example=text, meanings=meanings)

    def sql(self, cell: str, point: str) -> str:
        spelled = self._spelled
        fractions = any(
            re.search(f"[{point or '.,'}][0-9]", text)
            if text in spelled
            else not text.lstrip(f"{NATIVE}-").isdigit()
            for text in self.examples
        ) or any(len(re.sub("[^0-9]", "", text)) > 18 for text in self.examples)
        plain = point == "." and all(map(_PLAIN.fullmatch, self.examples))
        # A bare cast would take "nan" and "inf", which spoil every sum.
        text = f"if({cell}[-1] <= '9', {cell}, NULL)" if plain else number_sql(cell, point)
        if all(example.startswith(NATIVE) for example in self.examples):
            text = f"if({cell}[1] = chr(31), {cell}[2:], NULL)"
        return f"TRY_CAST({text} AS {'DOUBLE' if fractions else 'BIGINT'})"


def is_doubtful(text: str) -> bool:
    return bool(re.search("[0-9][.,][0-9]{3}", text)) and len(_find_decimal_marks(text)) == 2


def extract_digits(text: str, point: str) -> str:
    """Its digits, with a point for its decimal mark and without its sign."""
    return re.sub(f"[^0-9{point}]", "", text).replace(",", ".").strip(".")


def _find_decimal_marks(text: str) -> list[str]:
    return [point for point, form in ((".", _POINT), (",", _COMMA)) if re.fullmatch(form, text)]
