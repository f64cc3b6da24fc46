"""Calls of the functions that IronCalc computes wrongly, written so that it gives Excel's value."""

import re
from functools import cache, lru_cache

import ironcalc

from onbelay.tools.office.xlsx.formulas.precedents import Range
from onbelay.tools.office.xlsx.formulas.tokens import quote_sheet
from onbelay.tools.office.xlsx.parts.areas import Area, name_cell
from onbelay.tools.office.xlsx.parts.cells import DAYS_TO_1904
from onbelay.tools.office.xlsx.parts.workbook import Workbook
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet

_KNOW_THE_FILE = {"CELL", "INFO", "SHEET", "SHEETS", "FORMULATEXT", "ISFORMULA"}
_TAKE_DATES = dict.fromkeys(["YEAR", "MONTH", "DAY", "WEEKDAY", "WEEKNUM", "ISOWEEKNUM"], 1)
_TAKE_DATES |= {"EDATE": 1, "EOMONTH": 1, "WORKDAY": 1}
_TAKE_DATES |= dict.fromkeys(["DATEDIF", "DAYS360", "YEARFRAC", "NETWORKDAYS"], 2)
_GIVE_DATES = {"DATE", "DATEVALUE", "EDATE", "EOMONTH", "WORKDAY"}
_UNQUOTED_SIGN = re.compile(r'""[^"]*""|\[[^\]]*\]|\\.|([^\0-\x7f])')
_UNEQUAL_TO_TEXT = re.compile(r'"<>(?!-?[\d.]*"$)')
_MOST_UNEQUAL = 4  # criteria of one call, each of which doubles it


class Uncomputable(Exception):
    pass


class CallTranslator:
    def __init__(self, book: Workbook) -> None:
        self.book, self._find_keys = book, cache(_find_keys)
        self.last_row = max(
            next(filter(sheet.filled_columns, sorted(sheet.rows, reverse=True)), 1)
            for sheet in book.sheets
        )
        """No sheet has a filled cell below it."""

    def translate(self, name: str, arguments: list[str], ranges: dict[int, Range]) -> str:
        """`ranges` has those of the arguments that are plain ranges. Raises Uncomputable."""
        if name in _KNOW_THE_FILE or _probe(f"{name}()") == "#NAME?":
            raise Uncomputable
        if name in ("VLOOKUP", "HLOOKUP", "LOOKUP", "MATCH") and 1 in ranges:
            return self._rewrite_lookup(name, arguments, *ranges[1])
        if re.fullmatch("(SUM|COUNT|AVERAGE|MAX|MIN)IFS?", name):
            arguments = [self._inline_cell(one, ranges.get(n)) for n, one in enumerate(arguments)]
            unequal = [n for n, one in enumerate(arguments) if _UNEQUAL_TO_TEXT.match(one)]
            return _rewrite_conditional(name, list(map(_rewrite_bound, arguments)), unequal)
        sheets = dict(ranges.values()) or self.book.sheets
        if name == "SUBTOTAL" and any(map(self._is_filtered, sheets)):
            arguments[0] = f"MOD({arguments[0]},100)+100"  # so that filtered rows are left out
        if name in ("TEXT", "FIXED", "DOLLAR"):  # IronCalc rounds a half to even, and Excel up
            arguments[0] = f"LAMBDA(n_,IF(ISNUMBER(n_),n_*(1+1E-15),n_))({arguments[0]})"
        if name == "TEXT" and arguments[-1].startswith('"'):
            arguments[-1] = _rewrite_format(arguments[-1])
        if self.book.is_1904:
            return _rewrite_for_1904(name, arguments)
        if name in ("YEAR", "MONTH"):  # an empty cell is a day of January 1900
            arguments[0] = f"IF(({arguments[0]})=0,2,{arguments[0]})"
        if name == "WEEKDAY":  # and a Saturday
            arguments[0] = f"IF(({arguments[0]})=0,63,{arguments[0]})"
        call = f"{name}({','.join(arguments)})"
        return f"IF(({arguments[0]})=0,0,{call})" if name == "DAY" else call

    def _inline_cell(self, argument: str, cells: Range | None) -> str:
        """A cell that holds a comparison, such as `<>paid`, as that text."""
        if cells and cells[1].shape == (1, 1) and ":" not in argument.rpartition("!")[2]:
            cell = cells[0].cell(cells[1].corner)
            text = self.book.value(cell) if cell.formula is None else None
            if isinstance(text, str) and text.startswith(("<", ">")):
                return '"' + text.replace('"', '""') + '"'
        return argument

    def _rewrite_lookup(self, name: str, arguments: list[str], sheet: Worksheet, area: Area) -> str:
        """IronCalc takes an empty cell for a key of 0, except in an exact MATCH."""
        is_down = name == "VLOOKUP" or (name != "HLOOKUP" and area.shape[0] >= area.shape[1])
        line = area._replace(right=area.left) if is_down else area._replace(bottom=area.top)
        wanted, table, *rest = arguments
        order = "1" if name == "LOOKUP" else next(iter(rest[name != "MATCH" :]), "1")
        if order.upper() in ("", "0", "FALSE", "FALSE()"):
            order = "0"
        else:
            line, has_gaps = self._find_keys(sheet, line)
            order = order if name == "MATCH" else f"IF({order},1,0)"
            if has_gaps:
                raise Uncomputable
        keys = f"{name_cell(line.corner)}:{name_cell(line[2:])}"
        place = f"MATCH({wanted},{quote_sheet(sheet.title)}!{keys},{order})"
        if name == "MATCH":
            return place
        if name == "LOOKUP" and rest:
            return f"INDEX({rest[0]},{place})"
        other = rest[0] if rest else area.shape[is_down]
        return f"INDEX({table},{place},{other})" if is_down else f"INDEX({table},{other},{place})"

    def _is_filtered(self, sheet: Worksheet) -> bool:
        roots = [sheet.root, *(table.root for table in self.book.tables_in(sheet))]
        return any(root.find("{*}autoFilter/{*}filterColumn") is not None for root in roots)


def _find_keys(sheet: Worksheet, line: Area) -> tuple[Area, bool]:
    """A row or a column up to its last filled cell, and whether that has gaps."""
    cells = sheet.cells_in(line)
    filled = [place for place, cell in cells if cell.content or cell.formula is not None]
    keys = Area(*line.corner, *max(filled, default=line.corner))
    return keys, len(filled) < max(keys.shape)


def _rewrite_bound(criterion: str) -> str:
    """IronCalc misreads one such as `">5%"`, and minds case where it compares texts."""
    if not (found := re.fullmatch(r'"([<>]=?+)(?!>) *([^"]+)"', criterion)):
        return criterion
    if not isinstance(number := _probe(f'VALUE("{found[2]}")'), float):
        raise Uncomputable
    return f'"{found[1]}{number!r}"'


def _rewrite_conditional(name: str, arguments: list[str], unequal: list[int]) -> str:
    """To IronCalc, only a text meets `"<>paid"`. All other cells meet `"<>*"`, and are added."""
    if not unequal:
        return f"{name}({','.join(arguments)})"
    if not name.startswith(("SUM", "COUNT")) or len(unequal) > _MOST_UNEQUAL:
        raise Uncomputable
    place, *rest = unequal
    texts, others = (
        _rewrite_conditional(name, [*arguments[:place], one, *arguments[place + 1 :]], rest)
        for one in (arguments[place], '"<>*"')
    )
    skips_empty = f'AND(COUNTIF(XFD9:XFD9,{arguments[place]})=0,({arguments[place]})<>"<>")'
    return f"({texts}+IF({skips_empty},{others},0))"


def _rewrite_format(code: str) -> str:
    """IronCalc knows no fractions, and few signs of currencies unless they are quoted."""
    code = _UNQUOTED_SIGN.sub(lambda found: f"\\{found[1]}" if found[1] else found[0], code)
    if "?/" in code or _probe(f"TEXT(1,{code})") == "#VALUE!":
        raise Uncomputable
    return code


def _rewrite_for_1904(name: str, arguments: list[str]) -> str:
    """IronCalc counts its dates from 1900."""
    if name.endswith(".INTL") or (name in ("WORKDAY", "NETWORKDAYS") and arguments[2:]):
        raise Uncomputable
    dates = _TAKE_DATES.get(name, 0)
    arguments[:dates] = [f"({argument})+{DAYS_TO_1904}" for argument in arguments[:dates]]
    call = f"{name}({','.join(arguments)})"
    return f"({call}-{DAYS_TO_1904})" if name in _GIVE_DATES else call


@lru_cache(1000)
def _probe(formula: str) -> object:
    """What the engine lacks is asked beforehand, since IFERROR would hide the error."""
    model = ironcalc.create("probe")
    model.update_cell_with_formula(0, 1, 1, f"={formula}")
    model.evaluate()
    return model.get_cell_value(0, 1, 1)
