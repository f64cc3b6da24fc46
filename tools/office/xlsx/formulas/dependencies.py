"""Which formulas depend on which cells. A formula that is filled down a column is read once."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from onbelay.tools.office.xlsx.formulas.cell_formulas import Formula, find_formulas
from onbelay.tools.office.xlsx.formulas.precedents import (
    Range,
    expand_formula,
    find_precedents,
    read_precedents,
)
from onbelay.tools.office.xlsx.moves import Move, Sort
from onbelay.tools.office.xlsx.parts.areas import Area, Place
from onbelay.tools.office.xlsx.parts.workbook import Location, Workbook
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet

_READS_A_POSITION = re.compile(r'\b(?:ROW|COLUMN|FORMULATEXT|CELL)\((?!"filename)', re.IGNORECASE)
_WIDEST_ROW = 64
_Block = tuple[Worksheet, int, int, int, int]
"""A sheet is cut into blocks of each power of two: the two powers, and a block's number by each."""
_FilledDown = tuple[Worksheet, int, dict[int, Formula]]
"""Formulas by their rows, which each read the row at that distance."""


class Dependencies:
    def __init__(self, book: Workbook) -> None:
        self._book = book
        self.formulas: dict[Worksheet, dict[Place, Formula]] = {}
        self._readers: defaultdict[Range, list[Location]] = defaultdict(list)
        self._filled_down: defaultdict[tuple[Worksheet, int], list[_FilledDown]] = defaultdict(list)
        self._positional: defaultdict[Worksheet, list[Location]] = defaultdict(list)
        for sheet in book.sheets:
            self.formulas[sheet] = {formula.place: formula for formula in find_formulas(sheet)}
            alike: defaultdict[object, dict[int, Formula]] = defaultdict(dict)
            for (row, column), formula in self.formulas[sheet].items():
                alike[column, formula.shape][row] = formula
            for formulas in alike.values():
                self._add(sheet, formulas)

    def find_dependents(self, changed: Iterable[Location]) -> set[Location]:
        """All formulas that these cells have a bearing on, however indirectly."""
        found: set[Location] = set()
        if not (self._readers or self._filled_down):
            return found
        blocks: defaultdict[_Block, list[Area]] = defaultdict(list)
        powers: defaultdict[Worksheet, set[tuple[int, int]]] = defaultdict(set)
        for sheet, area in self._readers:
            high = (area.top ^ area.bottom).bit_length()
            wide = (area.left ^ area.right).bit_length()
            powers[sheet].add((high, wide))
            blocks[sheet, high, wide, area.top >> high, area.left >> wide].append(area)
        waiting = list(changed)
        while waiting:
            sheet, (row, column) = waiting.pop()
            readers = list(self._readers_in_line(sheet, row, column))
            for high, wide in powers[sheet]:
                block = sheet, high, wide, row >> high, column >> wide
                if hits := [area for area in blocks.get(block, ()) if area.holds((row, column))]:
                    blocks[block] = [
                        area for area in blocks[block] if not area.holds((row, column))
                    ]
                    readers += [one for area in hits for one in self._readers[sheet, area]]
            for reader in readers:
                if reader not in found:
                    found.add(reader)
                    waiting += self.result_cells(reader)
        return found

    def find_affected(self, sheet: Worksheet, move: Move) -> set[Location]:
        """The formulas whose own inputs a move is about to change."""
        found = set(self._positional[sheet])
        for (read, area), readers in self._readers.items():
            if read is sheet and move.affects(area):
                found.update(readers)
        for (read, column), groups in self._filled_down.items():
            for own, distance, formulas in groups if read is sheet else ():
                for row, formula in formulas.items():
                    if move.removes((row + distance, column)):
                        found.add((own, formula.place))
        for place, formula in self.formulas[sheet].items():
            is_running = isinstance(move, Sort) and place[1] in move.staying
            if is_running or (formula.array and move.affects(formula.array)):
                found.add((sheet, place))
        return found

    def result_cells(self, location: Location) -> list[Location]:
        sheet, place = location
        array = self.formulas[sheet][place].array
        return [(sheet, one) for one, _ in sheet.cells_in(array)] if array else [location]

    def _readers_in_line(self, sheet: Worksheet, row: int, column: int) -> Iterator[Location]:
        for own, distance, formulas in self._filled_down.get((sheet, column), ()):
            if formula := formulas.get(row - distance):
                yield own, formula.place

    def _add(self, sheet: Worksheet, formulas: dict[int, Formula]) -> None:
        """The first and the last of like formulas tell what all of them read."""
        first, last = formulas[min(formulas)], formulas[max(formulas)]
        text = expand_formula(self._book, (sheet, first.place), first.text)
        at_first = find_precedents(self._book, sheet, text)
        for one in {sheet, *dict(at_first)} if _READS_A_POSITION.search(text) else ():
            self._positional[one] += [(sheet, formula.place) for formula in formulas.values()]
        at_last = at_first if first is last else read_precedents(self._book, sheet, last)
        down = last.place[0] - first.place[0]
        pairs = list(zip(at_first, at_last, strict=False))
        if len(at_first) != len(at_last) or any(
            a != b and not _is_in_line(a, b, down) for a, b in pairs
        ):
            for formula in formulas.values():
                for read in read_precedents(self._book, sheet, formula):
                    self._readers[read].append((sheet, formula.place))
            return
        for (read_sheet, area), other in dict.fromkeys(pairs):
            if (read_sheet, area) == other:
                self._readers[other] += [(sheet, formula.place) for formula in formulas.values()]
            else:
                for column in area.columns:
                    group = sheet, area.top - first.place[0], formulas
                    self._filled_down[read_sheet, column].append(group)


def _is_in_line(first: Range, last: Range, down: int) -> bool:
    top, left, bottom, right = first[1]
    is_a_short_row = top == bottom and right - left < _WIDEST_ROW
    return is_a_short_row and last == (first[0], Area(top + down, left, bottom + down, right))
