"""Writing an edit's values to a sheet, where some cells have formulas, links or merges."""

import math
from collections.abc import Iterable, Mapping

from onbelay.tools.office.xlsx.formulas.cell_formulas import find_formulas, unshare
from onbelay.tools.office.xlsx.formulas.recalculation import Changes, recalculate, report_uncomputed
from onbelay.tools.office.xlsx.layout.table_ranges import sync_tables
from onbelay.tools.office.xlsx.links import read_links, update_links
from onbelay.tools.office.xlsx.moves import Move
from onbelay.tools.office.xlsx.parts.areas import Area, Place, parse_areas
from onbelay.tools.office.xlsx.parts.workbook import Workbook, list_cells
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet
from onbelay.tools.office.xlsx.values import Value, check_places, convert, write_value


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

    def adopt(self, new_formulas: Iterable[Place]) -> None:
        self._new_formulas.update(new_formulas)
        self._changes.stale |= {(self._sheet, place) for place in self._new_formulas}

    def follow(self, move: Move) -> None:
        moved = ((move.move_place(place), value) for place, value in self._offered.items())
        self._offered = {place: value for place, value in moved if place}
        self._new_formulas = set(filter(None, map(move.move_place, self._new_formulas)))
        self._replaced = set(filter(None, map(move.move_place, self._replaced)))

    def settle(self) -> None:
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
        given = convert(self._book, self._offered[place], place)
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
