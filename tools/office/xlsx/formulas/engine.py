"""Computing some formulas with IronCalc, which is given only the cells that they read."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import ironcalc

from onbelay.tools.office.xlsx.formulas.calls import CallTranslator, Uncomputable
from onbelay.tools.office.xlsx.formulas.cell_formulas import Formula
from onbelay.tools.office.xlsx.formulas.dependencies import Dependencies
from onbelay.tools.office.xlsx.formulas.precedents import Range, expand_formula, find_precedents
from onbelay.tools.office.xlsx.formulas.translation import Translation
from onbelay.tools.office.xlsx.parts.areas import Area, Place
from onbelay.tools.office.xlsx.parts.cells import CellError, Stored
from onbelay.tools.office.xlsx.parts.workbook import Location, Workbook
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet

MOST_READS = 100_000_000  # of a cell by a formula: some 20 seconds
LARGEST_ARRAY = 2_000_000
_SURE_ERRORS = {"#DIV/0!", "#N/A", "#REF!", "#VALUE!"}  # others may be the engine's limits
_LONG_FRACTION = re.compile(r"(?<![\d.])(?=[\d.]{17,24}(?![\d.]))\d+\.\d+(?![\d.])")


class Result(NamedTuple):
    area: Area
    """For a formula that spills, the cells that it now needs."""
    values: list[Stored]
    """Row by row. Empty if the area is not the one that it had."""


def compute(book: Workbook, graph: Dependencies, wanted: set[Location]) -> dict[Location, Result]:
    """Leaves out those that cannot be computed, and all that depend on them."""
    if book.setting("calcPr", "fullPrecision") in ("0", "false"):  # each value is rounded as shown
        return {}
    try:
        results, failed = _Engine(book, graph).run(wanted)
    except BaseException as error:  # a panic of Rust is no Exception
        if type(error).__name__ not in ("WorkbookError", "PanicException"):
            raise
        return {}
    failed |= graph.find_dependents(one for at in failed for one in graph.result_cells(at))
    return {at: results[at] for at in wanted - failed}


class _Engine:
    def __init__(self, book: Workbook, graph: Dependencies) -> None:
        self._book, self._graph = book, graph
        self._model = ironcalc.create("workbook")
        self._numbers = {sheet: number for number, sheet in enumerate(book.sheets)}
        self._model.rename_sheet(0, book.sheets[0].title)
        for sheet in book.sheets[1:]:
            self._model.add_sheet(sheet.title)
        self._model.new_sheet()  # where the size of each array is worked out
        self._calls = CallTranslator(book)
        self._unknown_arrays = [
            ((sheet, place), formula.array)
            for sheet, formulas in graph.formulas.items()
            for place, formula in formulas.items()
            if formula.array
            and formula.array.shape != (1, 1)
            and self._needs_computing((sheet, place), book.value(sheet.cell(place)))
        ]
        self._entered: set[Location] = set()
        self._failed: set[Location] = set()
        self._doubtful: set[Location] = set()
        self._sizes: dict[Location, int] = {}
        self._reads, self._has_subtotals = 0, False

    def run(self, wanted: set[Location]) -> tuple[dict[Location, Result], set[Location]]:
        waiting, formulas = wanted, set()
        while waiting:
            formulas |= waiting
            waiting = set(self._enter_inputs(self._enter_formulas(waiting))) - formulas
        for sheet, number in self._numbers.items() if self._has_subtotals else ():
            for row in filter(sheet.is_hidden, sheet.rows):
                self._model.set_row_hidden(number, row, True)
        self._model.evaluate()
        results = {at: self._read_result(at) for at in wanted - self._failed}
        for at in formulas - wanted - self._failed:
            if not self._read_result(at).values:
                self._failed.add(at)
        return results, self._failed

    def _formula(self, at: Location) -> Formula:
        return self._graph.formulas[at[0]][at[1]]

    def _enter_formulas(self, locations: set[Location]) -> set[Range]:
        """Returns what they read."""
        alike: defaultdict[object, list[Location]] = defaultdict(list)
        for at in sorted(locations, key=lambda at: (self._numbers[at[0]], at[1])):
            formula = self._formula(at)
            alike[at[0], at[1][1], at if formula.array else formula.shape].append(at)
            self._entered.update(self._graph.result_cells(at))
        ranges: set[Range] = set()
        for group in alike.values():
            if (read := self._enter_filled_down(group)) is None:
                read = [one for at in group for one in self._enter_formula(at)]
            ranges.update(read)
        return ranges

    def _translate(self, at: Location) -> tuple[Translation, list[Range]]:
        formula = self._formula(at)
        text = expand_formula(self._book, at, formula.text)
        found = Translation(self._calls, at, text, bool(formula.array))
        self._has_subtotals |= "SUBTOTAL(" in found.term.text
        if found.has_arrays and found.cost > LARGEST_ARRAY * 5:  # each is held in memory
            raise Uncomputable
        return found, find_precedents(self._book, at[0], text)

    def _spend(self, reads: int) -> None:
        if self._reads + reads > MOST_READS:
            raise Uncomputable
        self._reads += reads

    def _enter_filled_down(self, group: list[Location]) -> list[Range] | None:
        """Like formulas in a column differ only in row numbers, so the first and the last one are
        translated, and the others filled in. None if these are not such."""
        (sheet, (top, column)), bottom = group[0], group[-1][1][0]
        if len(group) < 3 or bottom - top > 2 * len(group):
            return None
        try:
            (first, read_first), (last, read_last) = map(self._translate, (group[0], group[-1]))
            fill = _interpolate(first.term.text, last.term.text, bottom - top)
            # The number that differs may be that of a sheet, as in Week1 and Week2.
            is_alike = [one for one, _ in read_first] == [one for one, _ in read_last]
            if not (fill and is_alike) or first.has_arrays or first.term.kind != "value":
                return None
            self._spend((first.cost + last.cost) * len(group) // 2)
        except Uncomputable:
            self._failed.update(group)
            return []
        for _, (row, _) in group:
            self._model.update_cell_with_formula(
                self._numbers[sheet], row, column, f"={fill(row - top)}"
            )
        pairs = zip(read_first, read_last, strict=True)
        return [(one, start._replace(bottom=end.bottom)) for (one, start), (_, end) in pairs]

    def _enter_formula(self, at: Location) -> list[Range]:
        (sheet, place), array = at, self._formula(at).array
        height, width = array.shape if array else (1, 1)
        try:
            found, read = self._translate(at)
            self._spend(found.cost + height * width * (MOST_READS // LARGEST_ARRAY) * bool(array))
        except Uncomputable:
            self._failed.add(at)
            return []
        number, source = self._numbers[sheet], f"={found.term.text}"
        if array or found.term.kind != "value":
            self._model.set_user_array_formula(number, *place, width, height, source)
        else:
            self._model.update_cell_with_formula(number, *place, source)
        if found.has_arrays:
            self._doubtful.add(at)
        if array and (height * width > 1 or "cm" in sheet.cell(place).attributes):
            self._sizes[at] = row = len(self._sizes) + 1
            for column, function in enumerate(["ROWS", "COLUMNS"], 1):
                size = f"=IFERROR({function}({found.term.text}),1)"
                self._model.update_cell_with_formula(len(self._numbers), row, column, size)
        return read

    def _enter_inputs(self, ranges: Iterable[Range]) -> Iterator[Location]:
        """Yields the formulas among them whose stored value will not do."""
        for sheet, area in _join_ranges(ranges):
            number = self._numbers[sheet]
            for at, array in self._unknown_arrays:
                if at[0] is sheet and at not in self._entered and array.overlaps(area):
                    self._entered.update(self._graph.result_cells(at))
                    yield at
            for place, cell in sheet.cells_in(area):
                if (at := (sheet, place)) in self._entered:
                    continue
                self._entered.add(at)
                value = self._book.value(cell)
                if cell.formula is not None and self._needs_computing(at, value):
                    yield at
                else:
                    self._enter_value(number, place, value)

    def _needs_computing(self, at: Location, value: Stored) -> bool:
        is_subtotal = "SUBTOTAL(" in self._formula(at).source  # which another one leaves out
        return is_subtotal or self._book.is_unknown(value)

    def _enter_value(self, sheet: int, place: Place, value: Stored) -> None:
        match value:
            case bool():
                self._model.update_cell_with_bool(sheet, *place, value)
            case float():
                self._model.update_cell_with_number(sheet, *place, value)
            case str():
                self._model.update_cell_with_text(sheet, *place, value)
            case CellError(code):
                self._model.set_user_input(sheet, *place, code)

    def _read_result(self, at: Location) -> Result:
        area = needed = self._formula(at).array or Area.of(at[1])
        if row := self._sizes.get(at):
            height, width = (self._model.get_cell_value(len(self._numbers), row, n) for n in (1, 2))
            top, left = area.corner
            needed = Area(top, left, top + int(height or 1) - 1, left + int(width or 1) - 1)
        if needed != area and "cm" in at[0].cell(at[1]).attributes:  # it spills
            return Result(needed, [])
        # Within a fixed range, a single row or column repeats, and a longer result runs out.
        bottom = area.bottom if needed.top == needed.bottom else needed.bottom
        right = area.right if needed.left == needed.right else needed.right
        filled = Area(*area.corner, bottom, right)
        return Result(
            area,
            [
                self._read_value(at, place) if filled.holds(place) else CellError("#N/A")
                for place in area.places()
            ],
        )

    def _read_value(self, at: Location, place: Place) -> Stored:
        number = self._numbers[at[0]]
        value = self._model.get_cell_value(number, *place)
        if isinstance(value, float) and not math.isfinite(value):
            return CellError("#NUM!")
        if not isinstance(value, str):
            return 0.0 if value is None else value
        if self._model.get_cell_type(number, *place) != ironcalc.CellType.ErrorValue:
            # Where a number is joined to text, Excel writes 15 digits and IronCalc all 17.
            return _LONG_FRACTION.sub(lambda found: f"{float(found[0]):.15g}", value)
        # IronCalc lacks some uses of arrays, and cannot write an empty cell as a date.
        is_doubtful = at in self._doubtful or "TEXT(" in self._formula(at).source
        if value not in _SURE_ERRORS or (value == "#VALUE!" and is_doubtful):
            self._failed.add(at)
        return CellError(value)


def _interpolate(first: str, last: str, distance: int) -> Callable[[int], str] | None:
    """The texts between two whose numbers are equal, or that far apart."""
    starts, ends = re.split(r"(\d+)", first), re.split(r"(\d+)", last)
    if len(starts) != len(ends) or starts[::2] != ends[::2]:
        return None
    steps = [(one, one != end) for one, end in zip(starts, ends, strict=True)]
    if any(a != b and str(int(a) + distance) != b for a, b in zip(starts, ends, strict=True)):
        return None
    return lambda down: "".join([str(int(one) + down) if moves else one for one, moves in steps])


def _join_ranges(ranges: Iterable[Range]) -> Iterator[Range]:
    """Merge overlapping ranges, so that those of a running sum are read once."""
    by_columns: defaultdict[tuple[Worksheet, int, int], list[Area]] = defaultdict(list)
    for sheet, area in ranges:
        by_columns[sheet, area.left, area.right].append(area)
    for (sheet, left, right), areas in by_columns.items():
        top, bottom = 1, 0
        for area in sorted(areas):
            if area.top > bottom + 1:
                yield sheet, Area(top, left, bottom, right)
                top = area.top
            bottom = max(bottom, area.bottom)
        yield sheet, Area(top, left, bottom, right)
