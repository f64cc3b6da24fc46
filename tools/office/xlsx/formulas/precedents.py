"""The cells that a formula reads, through names and table references too."""

import re
from collections.abc import Iterator
from itertools import count

from onbelay.tools.office.xlsx.formulas.cell_formulas import Formula
from onbelay.tools.office.xlsx.formulas.tokens import (
    TOKEN,
    Token,
    copy_formula,
    function_of,
    quote_sheet,
    reference_of,
    sheet_of,
    with_area,
)
from onbelay.tools.office.xlsx.parts.areas import LAST_COLUMN, LAST_ROW, WHOLE_SHEET, Area
from onbelay.tools.office.xlsx.parts.workbook import Location, Workbook
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet

Range = tuple[Worksheet, Area]
_MOST_NAMES = 200  # in one formula, with those in other names
_ANYTHING = "INDIRECT(#NAME?)"  # reads every cell, and cannot be computed
_ARGUMENT = r"\s*((?:'(?:[^']|'')+'!|[\w.]+!)?[$A-Z\d:]+)\s*"
_SPILL = re.compile(rf"(?:_xlfn\.)?ANCHORARRAY\({_ARGUMENT}\)")
_SUMIF = re.compile(rf"""((?:SUM|AVERAGE)IF\({_ARGUMENT},(?:"[^"]*"|[^(),"])*,){_ARGUMENT}\)""")


def expand_formula(book: Workbook, at: Location, text: str) -> str:
    """The same formula with plain ranges in place of names, table references and spills."""
    text = _expand_names(book, at, text, count())

    def expand_spill(found: re.Match[str]) -> str:
        token = TOKEN.fullmatch(found[1])
        for sheet, area in find_token_ranges(book, at[0], token) if token else ():
            return _format_range(sheet, sheet.cell(area.corner).array or area)
        return found[0]

    def resize_sumif(found: re.Match[str]) -> str:
        """SUMIF adds up a range of the size of its first one, whatever size is written."""
        tokens = TOKEN.fullmatch(found[2]), TOKEN.fullmatch(found[3])
        tested, added = (reference_of(token) if token else None for token in tokens)
        if not (tested and added and tokens[1]) or tested.area.shape == added.area.shape:
            return found[0]
        (height, width), (top, left) = tested.area.shape, added.area.corner
        area = Area(top, left, min(top + height - 1, LAST_ROW), min(left + width - 1, LAST_COLUMN))
        return f"{found[1]}{with_area(tokens[1], str(area))})"

    text = _SPILL.sub(expand_spill, text) if "ANCHORARRAY" in text else text
    return _SUMIF.sub(resize_sumif, text) if "IF(" in text else text


def find_precedents(book: Workbook, sheet: Worksheet, text: str) -> list[Range]:
    """The ranges that an expanded formula reads. Ranges that it computes count as whole sheets."""
    ranges: list[Range] = []
    is_open = not text  # a data table
    for token in TOKEN.finditer(text):
        if token["area"]:
            ranges += find_token_ranges(book, sheet, token)
        elif token["call"] and function_of(token) == "INDIRECT":
            return [(one, WHOLE_SHEET) for one in book.sheets]
        elif token["mark"] == ":" or (token["call"] and function_of(token) == "OFFSET"):
            is_open = True
    if is_open:
        return [(one, WHOLE_SHEET) for one in dict.fromkeys([one for one, _ in ranges] or [sheet])]
    return ranges


def read_precedents(book: Workbook, sheet: Worksheet, formula: Formula) -> list[Range]:
    return find_precedents(book, sheet, expand_formula(book, (sheet, formula.place), formula.text))


def find_token_ranges(book: Workbook, sheet: Worksheet, token: Token) -> list[Range]:
    """The range that a reference means, in each of the sheets that it names."""
    reference = reference_of(token)
    sheets = book.find_sheets(sheet_of(token)) if token["sheet"] else [sheet]
    return [(one, reference.area) for one in sheets] if reference else []


def _expand_names(book: Workbook, at: Location, text: str, names_seen: Iterator[int]) -> str:
    sheet, (row, column) = at

    def expand_token(token: Token) -> str:
        word = token["table"] or token["name"] or token["call"]
        if not word or "[" in (token["sheet"] or ""):
            return token[0]
        scope = book.find_sheet(sheet_of(token)) or sheet
        name = book.names.get((scope, word.lower()), book.names.get((None, word.lower())))
        if name is not None and (not token["call"] or "LAMBDA(" in (name.text or "")):
            if next(names_seen) > _MOST_NAMES:
                return _ANYTHING
            meaning = copy_formula(name.text or "", row - 1, column - 1)  # as seen from A1
            meaning = _expand_names(book, at, meaning, names_seen)
            if token["call"]:
                return f"{meaning}("
            return meaning if TOKEN.fullmatch(meaning) else f"({meaning})"
        table = None if token["call"] else book.find_table(word, at)
        area = table and table.resolve(word, row)
        return _format_range(table.sheet, area) if table and area else token[0]

    return TOKEN.sub(expand_token, text) if book.names or book.tables else text


def _format_range(sheet: Worksheet, area: Area) -> str:
    return f"{quote_sheet(sheet.title)}!{area}"
