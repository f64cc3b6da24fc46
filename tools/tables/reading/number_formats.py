"""What a workbook's cell shows and its value lacks: a currency, a percentage or leading zeros."""

import io
import locale
import re
import zipfile
from decimal import Decimal
from pathlib import Path

from onbelay.tools.tables.cells import format_digits
from onbelay.tools.tables.values.units import MONEY

Place = tuple[int, int]
"""A row and a column, from 0."""
_LITERAL = re.compile(r'\[\$([^\]-]+)[^\]]*\]|"([^"]*)"|\[[^\]]*\]|[_*].|\\(.)|([$€£¥₹₩₽₺₪฿])')
_PADDED = re.compile(r'(?:0|[- ()/]|"[^"]*"|\\.)+')
_SHARED_SIGNS = {
    "$": ("AUD", "CAD", "NZD", "HKD", "SGD", "TWD", "MXN", "ARS", "CLP", "COP"),
    "¥": ("CNY",),
    "￥": ("CNY",),
    "kr": ("SEK", "NOK", "DKK"),
}
_QUOTED = re.compile(r'"([^"]*)"|\\(.)|(.)')


def adds_information(code: str) -> bool:
    return apply_format(1, code) is not None


def apply_format(value: float, code: str) -> str | None:
    """With every digit of the value. None if the format adds nothing to it."""
    code = code.partition(";")[0]
    signs = ("".join(parts).strip() for parts in _LITERAL.findall(code))
    if sign := next((sign for sign in signs if re.fullmatch(MONEY, sign)), ""):
        return f"{_resolve_currency(sign, code)} {_format_amount(Decimal(repr(value)))}"
    if "%" in _LITERAL.sub("", code):
        return f"{_format_amount((Decimal(f'{value:.15g}') * 100).normalize())}%"
    if _PADDED.fullmatch(code) and code.count("0") > 1 and value >= 0 and value == int(value):
        return _pad_digits(str(int(value)), code)
    return None


def _resolve_currency(sign: str, code: str) -> str:
    """Excel names a sign's country by a number or a tag, as in [$kr-41D] and [$$-en-AU]."""
    found = re.search(r"\[\$[^\]-]+-(?:([0-9A-Fa-f]+)|[^\]]*-([A-Z]{2}))\]", code)
    tag = found and (found[2] or locale.windows_locale.get(int(found[1], 16) & 0xFFFF))
    country, currencies = (tag or "")[-2:], _SHARED_SIGNS.get(sign.rstrip("."), ())
    return next((currency for currency in currencies if currency[:2] == country), sign)


def _format_amount(number: Decimal) -> str:
    """Never with three decimals, so that its point is not taken for a thousands mark."""
    digits = format_digits(str(number))
    return f"{digits}0" if re.search(r"\.\d{3}$", digits) else digits


def _pad_digits(digits: str, code: str) -> str:
    text = ""
    parts = _QUOTED.findall(code)
    first = next((place for place, part in enumerate(parts) if part[2] == "0"), 0)
    for place, (quoted, escaped, plain) in reversed(list(enumerate(parts))):
        if plain == "0":
            taken = digits if place == first else digits[-1:]
            text, digits = (taken or "0") + text, digits[:-1]
        else:
            text = quoted + escaped + plain + text
    return text


def read_xls_formats(path: Path, name: str) -> dict[Place, str]:
    import xlrd

    warnings = io.StringIO()  # which it would print
    with xlrd.open_workbook(str(path), warnings, formatting_info=True, on_demand=True) as book:
        codes = [book.format_map[style.format_key].format_str or "" for style in book.xf_list]
        special = {index: code for index, code in enumerate(codes) if adds_information(code)}
        sheet = book.sheet_by_name(name)
        places = ((row, column) for row in range(sheet.nrows) for column in range(sheet.ncols))
        styles = ((place, sheet.cell_xf_index(*place)) for place in places)
        return {place: special[style] for place, style in styles if style in special}


def read_ods_formats(path: Path, name: str) -> tuple[dict[Place, str], list[tuple[Place, Place]]]:
    """As the codes that Excel would have. Also the first and last cell of each merged area."""
    from onbelay.tools.documents.conversion import parsed_xml
    from onbelay.tools.documents.open_document import attribute

    with zipfile.ZipFile(path) as archive:
        tables = parsed_xml(archive.read("content.xml")).iter("{*}table")
    formats: dict[Place, str] = {}
    top, merged = 0, []
    for row in next(one for one in tables if attribute(one, "name") == name).iter("{*}table-row"):
        left, height = 0, int(attribute(row, "number-rows-repeated", "1"))
        for cell in row:
            width = int(attribute(cell, "number-columns-repeated", "1"))
            text = cell.findtext("{*}p", "")
            kind, code = attribute(cell, "value-type"), ""
            if kind == "percentage":
                code = "0%"
            elif kind in ("currency", "float") and (sign := re.search(MONEY, text)):
                code = f'"{sign[0]}"0'
            elif kind == "float" and re.fullmatch(r"0[\d -]+", text):
                code = re.sub(r"\d", "0", text)
            if code:
                formats |= {(top + r, left + c): code for r in range(height) for c in range(width)}
            if (down := int(attribute(cell, "number-rows-spanned", "1"))) > 1:
                across = int(attribute(cell, "number-columns-spanned", "1"))
                merged.append(((top, left), (top + down - 1, left + across - 1)))
            left += width
        top += height
    return formats, merged
