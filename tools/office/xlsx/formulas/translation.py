"""A formula in the terms that IronCalc computes rightly, or the verdict that there are none.

IronCalc silently takes the first cell where most functions of single values are given a range, and
miscounts computed arrays in most statistics.
"""

import re
from datetime import date, datetime
from typing import Literal, NamedTuple

from onbelay.tools.office.xlsx.formulas.calls import CallTranslator, Uncomputable
from onbelay.tools.office.xlsx.formulas.precedents import Range, find_token_ranges
from onbelay.tools.office.xlsx.formulas.tokens import (
    TOKEN,
    Token,
    function_of,
    quote_sheet,
    reference_of,
)
from onbelay.tools.office.xlsx.parts.areas import Area
from onbelay.tools.office.xlsx.parts.cells import to_serial
from onbelay.tools.office.xlsx.parts.workbook import Location

_ODD, _EVEN = range(1, 255, 2), range(2, 255, 2)
_SINGLE_VALUES = {
    **dict.fromkeys(
        """
        IF IFERROR IFNA IFS SWITCH NOT N T ABS INT ROUND ROUNDUP ROUNDDOWN TRUNC MOD QUOTIENT
        POWER SQRT EXP LN LOG LOG10 SIGN CEILING FLOOR MROUND EVEN ODD YEAR MONTH DAY HOUR MINUTE
        SECOND WEEKDAY WEEKNUM ISOWEEKNUM DATE TIME DATEDIF DAYS EDATE EOMONTH YEARFRAC DATEVALUE
        TIMEVALUE LEN LEFT RIGHT MID UPPER LOWER PROPER TRIM CLEAN TEXT VALUE NUMBERVALUE
        SUBSTITUTE REPLACE FIND SEARCH EXACT REPT CONCATENATE CODE CHAR TEXTBEFORE TEXTAFTER
        ISNUMBER ISTEXT ISNONTEXT ISBLANK ISERROR ISERR ISNA ISEVEN ISODD ISLOGICAL PMT PV FV
        """.split(),  # noqa: SIM905
        range(255),
    ),
    **dict.fromkeys(["COUNTIF", "SUMIF", "AVERAGEIF", "LARGE", "SMALL"], range(1, 2)),
    **dict.fromkeys(["SUMIFS", "AVERAGEIFS", "MAXIFS", "MINIFS"], _EVEN),
    **dict.fromkeys(
        ["MATCH", "XMATCH", "XLOOKUP", "LOOKUP", "RANK", "RANK.EQ", "CHOOSE"], range(1)
    ),
    **dict.fromkeys(["VLOOKUP", "HLOOKUP"], range(0, 3, 2)),
    "COUNTIFS": _ODD,
    "INDEX": range(1, 3),
}
"""The arguments of each function that take one value."""
_GIVE_ARRAYS = {"FILTER", "SORT", "SORTBY", "UNIQUE", "TRANSPOSE", "SEQUENCE", "FREQUENCY", "MMULT"}
_GIVE_ARRAYS |= {"TAKE", "DROP", "VSTACK", "HSTACK", "TOCOL", "TOROW", "TEXTSPLIT", "MAP", "BYROW"}
_TAKE_ARRAYS = {"SUM", "SUMPRODUCT", "MAX", "MIN", "COUNTA", "AND", "OR", "ROWS", "COLUMNS"}
_TAKE_ARRAYS |= {"INDEX", "MATCH", "VLOOKUP", "LARGE", "SMALL", "IRR", *_GIVE_ARRAYS}
_READ_NO_CELLS = {"ROWS", "COLUMNS", "INDEX", "OFFSET"}
_COUNT_BLANKS = {"COUNTBLANK", "COUNTIF", "COUNTIFS"}
_TO_THE_END = 65_536  # the last row of the old format
_DATE_IN_TEXT = re.compile(r"\d[-/.]\d+[-/.]\d|yy|mmm|dd", re.IGNORECASE)
_LONGEST, _DEEPEST = 16_384, 100


class Term(NamedTuple):
    text: str
    kind: Literal["value", "range", "array"] = "value"
    cells: Range | None = None


class Translation:
    def __init__(self, calls: CallTranslator, at: Location, text: str, is_array: bool) -> None:
        """`text` is expanded. Raises Uncomputable."""
        self._calls, self._book, self._at = calls, calls.book, at
        self._tokens, self._depth = TOKEN.finditer(text), 0
        self._asks_for_blanks = '=""' in text
        self.cost = 0
        """How many cells it reads."""
        self.has_arrays = False
        self.term, end = self._read_expression("", intersects=not is_array)
        if end or not text or len(text) > _LONGEST:
            raise Uncomputable

    def _read_expression(self, function: str, intersects: bool) -> tuple[Term, str]:
        """Up to the comma or bracket that ends it. Where it `intersects`, a range is the one cell
        of it that is in line with the formula."""
        terms, end, self._depth = [], "", self._depth + 1
        for token in self._tokens:
            if token["mark"] in (",", ")"):
                end = token[0]
                break
            if self._depth > _DEEPEST:
                raise Uncomputable
            terms.append(self._read_term(token, function, intersects))
        self._depth -= 1
        if len(terms) == 1:
            return terms[0], end
        if not self._depth and (difference := _round_final_difference(terms)):
            return difference, end
        text = "".join([term.text for term in terms])
        return Term(text, "value" if all(t.kind == "value" for t in terms) else "array"), end

    def _read_term(self, token: Token, function: str, intersects: bool) -> Term:
        match token.lastgroup:
            case "area":
                return self._read_range(token, function, intersects)
            case "call" if not token["sheet"]:
                return self._read_call(function_of(token), intersects)
            case "mark" if token[0] == "(":
                inner, end = self._read_expression("", intersects)
                if end == ")":
                    return Term(f"({inner.text})", inner.kind)
            case "mark" if token[0] == "{":
                items = iter(lambda: next(self._tokens, "}")[0], "}")
                return Term("{" + "".join(items) + "}", "array")
            case "mark" if token[0] != ":":
                return Term(token[0])
            case "error" if token["error"] != "#NAME?":
                return Term(token["error"])
            case "name" if re.match(r"(?i)(?:true|false)$|_xlpm\.", token[0]):
                return Term(token[0])
            case "text" | "number" if not (self._book.is_1904 and _DATE_IN_TEXT.search(token[0])):
                return Term(token[0])
        raise Uncomputable

    def _read_range(self, token: Token, function: str, intersects: bool) -> Term:
        reference, (own, (row, column)) = reference_of(token), self._at
        sheets = [sheet for sheet, _ in find_token_ranges(self._book, own, token)]
        if not reference or not sheets or (sheets[1:] and (intersects or not function)):
            raise Uncomputable
        area = reference.area
        if intersects and reference.is_range:
            place = (
                row if area.top < area.bottom else area.top,
                column if area.left < area.right else area.left,
            )
            if not area.holds(place):
                return Term("#VALUE!")
            area = Area.of(place)
        if function not in _READ_NO_CELLS and reference.is_range:
            filled = area._replace(bottom=max(area.top, min(area.bottom, self._calls.last_row + 1)))
            if area.bottom >= _TO_THE_END and function not in _COUNT_BLANKS:
                if not function and self._asks_for_blanks:
                    raise Uncomputable
                area = filled  # IronCalc would walk a million empty cells
            height, width = (filled if function.startswith("COUNTIF") else area).shape
            self.cost += height * (1 if function == "VLOOKUP" else width)
        cells = (
            f"{area}:{area}"
            if reference.is_range and area.shape == (1, 1) and not intersects
            else str(area)
        )
        text = ",".join([f"{quote_sheet(one.title)}!{cells}" for one in sheets])
        return Term(text, "value" if area.shape == (1, 1) else "range", (sheets[0], area))

    def _read_call(self, name: str, intersects: bool) -> Term:
        singles, end = _SINGLE_VALUES.get(name, range(0)), ","
        terms: list[Term] = []
        while end == ",":
            is_single = name == "SINGLE" or (intersects and len(terms) in singles)
            term, end = self._read_expression(name, is_single)
            terms.append(term)
        if name == "SINGLE" and terms[0].kind == "value":
            return Term(f"({terms[0].text})")
        if name in ("TODAY", "NOW"):  # IronCalc would need the name of the time zone
            now = datetime.now() if name == "NOW" else date.today()
            return Term(repr(to_serial(now, self._book.is_1904)))
        many = [n for n, term in enumerate(terms) if term.kind != "value"]
        whole = [terms[n].kind for n in many if n not in singles]
        if ("array" in whole and name not in _TAKE_ARRAYS) or (whole and name in ("LET", "LAMBDA")):
            raise Uncomputable
        texts = [term.text for term in terms]
        mapped = [] if name in ("IF", "IFERROR") else [n for n in many if n in singles]
        arguments = [f"v_{n}" if n in mapped else text for n, text in enumerate(texts)]
        ranges = {n: term.cells for n, term in enumerate(terms) if term.cells}
        call = self._calls.translate(name, arguments, ranges)
        if not end or len(call) > 8 * _LONGEST:  # some calls repeat their arguments
            raise Uncomputable
        if mapped:
            arrays, names = ",".join(texts[n] for n in mapped), ",".join(f"v_{n}" for n in mapped)
            call = f"MAP({arrays},LAMBDA({names},{call}))"
            self.cost *= self._calls.last_row if whole else 1
        is_array = name in _GIVE_ARRAYS or len(whole) < len(many)
        is_array |= bool(many) and name in ("ROW", "COLUMN")
        self.has_arrays |= is_array or "array" in whole
        return Term(call, "array" if is_array else "value")


def _round_final_difference(terms: list[Term]) -> Term | None:
    """Where a formula ends by subtracting nearly equal numbers, Excel gives exactly 0."""
    texts = [term.text for term in terms]
    signs = [n for n in range(1, len(texts)) if texts[n] in "+-" and texts[n - 1] not in "+-*/^"]
    is_plain = all(term.kind == "value" and term.text not in "&=<>" for term in terms)
    if not (is_plain and signs and texts[signs[-1]] == "-"):
        return None
    left, right = "".join(texts[: signs[-1]]), "".join(texts[signs[-1] + 1 :])
    return Term(f"LAMBDA(a_,b_,IF(ABS(a_-b_)*5E14<ABS(a_),0,a_-b_))({left},{right})")
