"""Writing values to a sheet's cells. One that a cell cannot hold is refused, and never altered."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from onbelay.tools.office.xlsx.formulas.cell_formulas import find_formulas, unshare
from onbelay.tools.office.xlsx.formulas.recalculation import Changes, recalculate, report_uncomputed
from onbelay.tools.office.xlsx.layout.table_ranges import sync_tables
from onbelay.tools.office.xlsx.links import read_links, update_links
from onbelay.tools.office.xlsx.moves import Move
from onbelay.tools.office.xlsx.parts.areas import Area, Place, name_cell, parse_areas
from onbelay.tools.office.xlsx.parts.cells import to_serial
from onbelay.tools.office.xlsx.parts.styles import FormatKind
from onbelay.tools.office.xlsx.parts.workbook import Workbook, list_cells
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
        raise book.refusal(why, "Leave that character out.")
    if len(text.encode("utf-16-le")) > 2 * LONGEST_TEXT:
        why = f"the text for {where} is longer than the {LONGEST_TEXT:,} characters of a cell"
        raise book.refusal(why, "Shorten it.")


def to_stored(book: Workbook, value: Value, place: Place) -> str | float | bool | None:
    """The value as a cell stores it."""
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
    elif isinstance(value, date) and to_serial(value, book.is_1904) < (0 if book.is_1904 else 1):
        why = "is before the workbook's first date"
    else:
        return to_serial(value, book.is_1904)
    raise book.refusal(f"{value}, the value for {name_cell(place)}, {why}", "Give it as text.")


def write_value(book: Workbook, sheet: Worksheet, place: Place, value: Value) -> None:
    """Replace a cell's value or formula. Its style stays, unless that would hide the value."""
    styles, cell, stored = book.styles, sheet.cell(place), to_stored(book, value, place)
    if stored is None and not cell.content and cell.formula is None:
        return
    style = cell.style if cell.attributes or cell.content else _inherited_style(sheet, place)
    if isinstance(value, Formatted):
        style = styles.with_format(style, value.code)
    elif isinstance(stored, float):
        shown, code = _choose_format(value)
        if not style and not cell.content:
            nearby = _find_nearby_style(sheet, place)
            style = nearby if styles.format_kind(nearby) == shown else 0
        kind = styles.format_kind(style)
        if kind != shown and (shown, kind) != ("time", "duration"):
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
        array = formula.array
        if not array or array.shape == (1, 1) or not (given := list(places_in(array))):
            continue
        if len(given) < math.prod(array.shape) or any(values[p] is not None for p in given):
            why = f"{name_cell(given[0])} is one of the cells {array}, which one formula fills"
            raise book.refusal(why, "Change the cells that it reads instead.")
    hidden: set[Place] = set()
    for area in sheet.merged:
        given = list(places_in(area))
        for place in (place for place in given if place != area.corner):
            if area.corner not in values or values[place] not in (None, values[area.corner]):
                why = f"{name_cell(place)} is hidden in the merged cell {area}"
                cure = f"Change all of it alike, or only {name_cell(area.corner)}."
                raise book.refusal(why, cure)
            hidden.add(place)
        is_a_label = area.left == area.right and isinstance(values.get(area.corner), str)
        if is_a_label and len(given) < len(area.rows):
            book.concerns.append(f"would change the merged cell {area} for all of its rows in")
    return hidden


def _inherited_style(sheet: Worksheet, place: Place) -> int:
    """The style of a cell that the file does not list: its row's, or else its column's."""
    row = sheet.row_attributes(place[0])
    if row.get("customFormat") in ("1", "true"):
        return int(row.get("s", 0))
    for column in sheet.root.iterfind("{*}cols/{*}col"):
        if int(column.get("min", 0)) <= place[1] <= int(column.get("max", 0)):
            return int(column.get("style", 0))
    return 0


def _find_nearby_style(sheet: Worksheet, place: Place) -> int:
    """The style of the nearest number in the column, with no empty row between."""
    for step in (-1, 1):
        for row in range(place[0] + step, place[0] + step * _NEAR, step):
            cell = sheet.cell((row, place[1]))
            if cell.kind == "n" and cell.stored:
                return cell.style
            if not sheet.filled_columns(row):
                break
    return 0


def _choose_format(value: Plain) -> tuple[FormatKind, str]:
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


class CellWriter:
    def __init__(self, book: Workbook, sheet: Worksheet, changes: Changes) -> None:
        self._book, self._sheet, self._changes = book, sheet, changes
        self._offered: dict[Place, Value] = {}
        """Values for cells that have a formula, which may come to the same."""
        self._new_formulas: set[Place] = set()
        self._replaced: set[Place] = set()

    def write(self, values: Mapping[Place, Value]) -> None:
        hidden = check_places(self._book, self._sheet, values) if values else set()
        with_formula = {place for place in values if self._sheet.has_formula(place)}
        self._offered |= {
            place: values[place] for place in with_formula if values[place] is not None
        }
        self._put({p: v for p, v in values.items() if p not in hidden and p not in self._offered})

    def add_formulas(self, new_formulas: Iterable[Place]) -> None:
        self._new_formulas.update(new_formulas)
        self._changes.stale |= {(self._sheet, place) for place in self._new_formulas}

    def follow(self, move: Move) -> None:
        moved = ((move.move_place(place), value) for place, value in self._offered.items())
        self._offered = {place: value for place, value in moved if place}
        self._new_formulas = set(filter(None, map(move.move_place, self._new_formulas)))
        self._replaced = set(filter(None, map(move.move_place, self._replaced)))

    def finish(self) -> None:
        """Compute the formulas, and replace those that do not come to the value given for them."""
        book, sheet = self._book, self._sheet
        self._changes.stale |= {
            (sheet, place) for place in self._offered if sheet.cell(place).stored in (None, "0")
        }
        while True:
            sync_tables(book, {sheet})
            recalculate(book, self._changes)
            if not (differing := [place for place in self._offered if not self._agrees(place)]):
                break
            self._put({place: self._offered.pop(place) for place in differing})
        report_uncomputed(book, self._changes)
        if old := [(sheet, place) for place in self._replaced - self._new_formulas]:
            book.concerns.append(f"would overwrite the formulas of {list_cells(old)} in")
        if new := [(sheet, place) for place in self._replaced & self._new_formulas]:
            book.notes.append(f"{list_cells(new)} got the value given, not the formula above.")
        self._widen_dimension()

    def _put(self, values: Mapping[Place, Value]) -> None:
        book, sheet = self._book, self._sheet
        if replaced := set(filter(sheet.has_formula, values)):
            unshare(
                sheet, {one.shared_from for one in find_formulas(sheet) if one.place in replaced}
            )
            self._replaced |= replaced
            self._changes.moves_formulas = True
        linked = read_links(sheet).keys() & values.keys()
        was = {place: book.value(sheet.cell(place)) for place in sorted(linked)}
        for place, value in values.items():
            write_value(book, sheet, place, value)
            self._changes.cells.add((sheet, place))
        if was:
            update_links(book, sheet, was)

    def _agrees(self, place: Place) -> bool:
        given = to_stored(self._book, self._offered[place], place)
        result = self._book.value(self._sheet.cell(place))
        if isinstance(given, float) and isinstance(result, float):
            return math.isclose(given, result, rel_tol=1e-13)
        return given == result and type(given) is type(result)

    def _widen_dimension(self) -> None:
        """Some readers stop at the size that a sheet states."""
        for sheet in self._book.sheets:
            places = [place for one, place in self._changes.cells if one is sheet]
            for size in sheet.root.iterfind("{*}dimension") if places else ():
                ends = [
                    end for area in parse_areas(size.get("ref")) for end in (area[:2], area[2:])
                ]
                rows, columns = zip(*ends, *places, strict=True)
                size.set("ref", str(Area(min(rows), min(columns), max(rows), max(columns))))
