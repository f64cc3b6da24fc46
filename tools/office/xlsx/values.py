"""Putting values into cells. One that a cell cannot hold is refused, and never altered."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from onbelay.tools.office.xlsx.formulas.cell_formulas import find_formulas
from onbelay.tools.office.xlsx.parts.areas import Area, Place, name_cell
from onbelay.tools.office.xlsx.parts.cells import to_serial
from onbelay.tools.office.xlsx.parts.styles import Shown
from onbelay.tools.office.xlsx.parts.workbook import Workbook
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet

Plain = str | bool | int | float | Decimal | date | time | timedelta | None
LONGEST_TEXT = 32_767
_ILLEGAL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NEAR = 50  # rows in which the format of a column is looked for


@dataclass(frozen=True)
class Formatted:
    value: Plain
    code: str
    """A number format, such as `0%`."""


Value = Plain | Formatted


def check_text(book: Workbook, text: str, where: str) -> None:
    if found := _ILLEGAL.search(text):
        why = f"the text for {where} has the character U+{ord(found[0]):04X}, which no cell holds"
        raise book.refuse(why, "Leave that character out.")
    if len(text.encode("utf-16-le")) > 2 * LONGEST_TEXT:
        why = f"the text for {where} is longer than the {LONGEST_TEXT:,} characters of a cell"
        raise book.refuse(why, "Shorten it.")


def convert(book: Workbook, value: Value, place: Place) -> str | float | bool | None:
    """To what a cell stores."""
    value = value.value if isinstance(value, Formatted) else value
    if isinstance(value, str):
        check_text(book, value, name_cell(place))
        return value or None
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float | Decimal):
        number = float(f"{Decimal(value):.15g}")
        # A fraction is rounded, as Excel does. A whole number may be a code, and is not.
        if math.isfinite(number) and (
            isinstance(value, float) or value != int(value) or Decimal(repr(number)) == value
        ):
            return number
        why = "has more than the 15 digits of a cell" if math.isfinite(number) else "is no number"
    elif getattr(value, "tzinfo", None):
        why = "has a time zone, which no cell holds"
    elif (serial := to_serial(value, book.is_1904)) >= (0 if book.is_1904 else 1) or not isinstance(
        value, date
    ):
        return serial
    else:
        why = "is before the workbook's first date"
    raise book.refuse(f"{value}, the value for {name_cell(place)}, {why}", "Give it as text.")


def write_value(book: Workbook, sheet: Worksheet, place: Place, value: Value) -> None:
    """In place of a formula too. The cell keeps its style, unless that would hide what it holds."""
    styles, cell, stored = book.styles, sheet.cell(place), convert(book, value, place)
    if stored is None and not cell.content and cell.formula is None:
        return
    style = cell.style if cell.attributes or cell.content else _style_of_line(sheet, place)
    if isinstance(value, Formatted):
        style = styles.with_format(style, value.code)
    elif isinstance(stored, float):
        shown, code = _format_for(value)
        if not style and not cell.content:
            nearby = _style_nearby(sheet, place)
            style = nearby if styles.shows(nearby) == shown else 0
        if styles.shows(style) != shown and (shown, styles.shows(style)) != ("time", "duration"):
            style = styles.with_format(style, code)
    if style != cell.style:
        cell.attributes["s"] = str(style)
    cell.drop_formula()
    cell.store(stored)
    sheet.put(place, cell)


def check_places(book: Workbook, sheet: Worksheet, values: Mapping[Place, Value]) -> set[Place]:
    """Returns the places that need no writing, as they are hidden in a merged cell that changes."""
    rows: defaultdict[int, list[int]] = defaultdict(list)
    for row, column in sorted(values):
        rows[column].append(row)

    def places_in(area: Area) -> Iterator[Place]:
        for column, found in rows.items():
            if column in area.columns:
                inside = found[bisect_left(found, area.top) : bisect_right(found, area.bottom)]
                yield from ((row, column) for row in inside)

    for formula in find_formulas(sheet):
        if (array := formula.array) and array.shape != (1, 1) and (given := list(places_in(array))):
            is_emptied = len(given) == math.prod(array.shape) and all(
                values[p] is None for p in given
            )
            if not is_emptied:
                why = f"{name_cell(given[0])} is one of the cells {array}, which one formula fills"
                raise book.refuse(why, "Change the cells that it reads instead.")
    hidden: set[Place] = set()
    for area in sheet.merged:
        given = list(places_in(area))
        for place in (place for place in given if place != area.corner):
            if area.corner not in values or values[place] not in (None, values[area.corner]):
                why = f"{name_cell(place)} is hidden in the merged cell {area}"
                raise book.refuse(why, f"Change all of it alike, or only {name_cell(area.corner)}.")
            hidden.add(place)
        is_a_label = area.left == area.right and isinstance(values.get(area.corner), str)
        if is_a_label and len(given) < len(area.rows):
            book.concerns.append(f"would change the merged cell {area} for all of its rows in")
    return hidden


def _style_of_line(sheet: Worksheet, place: Place) -> int:
    """That of a cell that the file does not list."""
    row = sheet.row_attributes(place[0])
    if row.get("customFormat") in ("1", "true"):
        return int(row.get("s", 0))
    for column in sheet.root.iterfind("{*}cols/{*}col"):
        if int(column.get("min", 0)) <= place[1] <= int(column.get("max", 0)):
            return int(column.get("style", 0))
    return 0


def _style_nearby(sheet: Worksheet, place: Place) -> int:
    """That of the nearest number in its column, with no empty row between."""
    for step in (-1, 1):
        for row in range(place[0] + step, place[0] + step * _NEAR, step):
            cell = sheet.cell((row, place[1]))
            if cell.kind == "n" and cell.stored:
                return cell.style
            if not sheet.filled_columns(row):
                break
    return 0


def _format_for(value: Plain) -> tuple[Shown, str]:
    match value:
        case datetime() if value.time() != time():
            return "date", "yyyy-mm-dd hh:mm:ss"
        case date():
            return "date", "yyyy-mm-dd"
        case time():
            return "time", "hh:mm:ss"
        case timedelta():
            return "duration", "[h]:mm:ss"
    return "number", "General"
