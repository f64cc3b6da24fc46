"""Changing a table that stands in a sheet. Only the parts that this concerns are written."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from onbelay.tools.office.xlsx.cell_writer import CellWriter, Formatted, Value
from onbelay.tools.office.xlsx.formulas.caches import refresh_caches
from onbelay.tools.office.xlsx.formulas.recalculation import Changes, rebuild_calc_chain
from onbelay.tools.office.xlsx.layout import new_cells
from onbelay.tools.office.xlsx.layout.column_moves import move_columns
from onbelay.tools.office.xlsx.layout.moving import apply_move
from onbelay.tools.office.xlsx.layout.planning import (
    plan_columns,
    plan_reorder,
    plan_rows,
    plan_sort,
)
from onbelay.tools.office.xlsx.links import copy_links_down
from onbelay.tools.office.xlsx.moves import Move, Shift
from onbelay.tools.office.xlsx.parts.areas import Area, Place
from onbelay.tools.office.xlsx.parts.workbook import Workbook
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet

__all__ = ["Edited", "Formatted", "SheetEdit", "Value", "edit_sheet"]
NewRow = tuple[int, Mapping[int, Value]]
"""The row that it goes after, and its values by column."""


@dataclass(frozen=True)
class SheetEdit:
    """Rows and columns count from 1, and are those from before the edit."""

    sheet: str
    rows: range
    """From the first row of data to the last."""
    columns: range
    header: int | None = None
    values: Mapping[Place, Value] = field(default_factory=dict)
    """A formula stays if it comes to the value that is given for its cell."""
    deleted_rows: Collection[int] = ()
    order: Sequence[int] = ()
    """Rows in their new order. They take the places that the same rows had."""
    new_rows: Sequence[Mapping[int, Value]] = ()
    """A column that is left out gets the formula of the row above, if that has one."""
    new_row_places: Sequence[int] = ()
    """The row that each goes after. By default, the last."""
    summary_rows: Sequence[NewRow] = ()
    """New rows that are no data, such as an average: no range takes them in."""
    dropped_columns: Collection[int] = ()
    added_columns: int = 0
    """They go after the last, and have the numbers that follow it."""
    column_moves: Mapping[int, int] = field(default_factory=dict)
    """From number to number, once columns are added and dropped."""
    own_rows: Collection[int] = ()
    """Rows above and below the data that move with its columns, such as totals."""
    title_rows: Collection[int] = ()
    """Rows among the data that do not."""


@dataclass(frozen=True)
class Edited:
    data: bytes
    notes: list[str]
    concerns: list[str]
    """What would be lost, each as a phrase that the file's name completes."""


def edit_sheet(name: str, data: bytes, edit: SheetEdit) -> Edited:
    book = Workbook(name, data)
    if not (sheet := book.find_sheet(edit.sheet)):
        raise book.refusal(f"it has no sheet {edit.sheet}", "Name one that it has.")
    _SheetEditor(book, sheet, edit).run()
    return Edited(book.save(), list(dict.fromkeys(book.notes)), list(dict.fromkeys(book.concerns)))


class _SheetEditor:
    """Lines are added before others are removed, so that a range always has something to hold."""

    def __init__(self, book: Workbook, sheet: Worksheet, edit: SheetEdit) -> None:
        self.book, self.sheet, self.edit = book, sheet, edit
        self.changes = Changes()
        self.writer = CellWriter(book, sheet, self.changes)
        top, columns = edit.header or edit.rows.start, edit.columns
        self.table = Area(top, columns.start, max(top, edit.rows.stop - 1), columns.stop - 1)
        self.insertions: list[Shift] = []
        self.own_rows, self.title_rows = list(edit.own_rows), list(edit.title_rows)

    def run(self) -> None:
        book, sheet, edit = self.book, self.sheet, self.edit
        edited_rows = {*edit.deleted_rows, *(row for row, _ in edit.values)}
        strings = sheet.find_shared_strings(sheet.rows if edit.dropped_columns else edited_rows)
        if edit.added_columns:
            self._move(plan_columns(book, sheet, self.table, added=edit.added_columns))
            new_cells.copy_formats_across(book.styles, sheet, self.table, edit.added_columns)
            self.table = self.table._replace(right=self.table.right + edit.added_columns)
        self.writer.write(edit.values)
        deleted = self._add_data_rows()
        summaries = [(self._place_summary(row), values) for row, values in edit.summary_rows]
        self._add_rows(summaries, is_data=False, copies_formulas=False)
        if list(edit.order) != sorted(edit.order):
            self._move(plan_sort(book, sheet, self.table, list(map(self._current_row, edit.order))))
        if deleted:
            self._move(plan_rows(book, sheet, self.table, removed=map(self._current_row, deleted)))
        if edit.dropped_columns:
            self._move(plan_columns(book, sheet, self.table, removed=edit.dropped_columns))
        self.writer.finish()
        if edit.column_moves:
            self._move_columns()
        refresh_caches(book, self.changes)
        if self.changes.moves_formulas:
            rebuild_calc_chain(book)
        if strings:
            book.strings.erase(strings, book.sheets)

    def _add_data_rows(self) -> set[int]:
        """Returns the rows to delete. A table that is cleared keeps one empty row, so that its
        ranges, rules and formats last, and the next new row replaces that one."""
        edit, deleted = self.edit, set(self.edit.deleted_rows)
        places = list(edit.new_row_places or [edit.rows.stop - 1] * len(edit.new_rows))
        if not edit.rows and places and self._is_blank(edit.rows.start):
            self.table = self.table._replace(bottom=edit.rows.start)
            places, deleted = [edit.rows.start] * len(places), {edit.rows.start}
        if edit.rows and not places and deleted.issuperset(edit.rows):
            self._add_rows([(edit.rows[-1], {})], is_data=True, copies_formulas=False)
        self._add_rows(
            list(zip(places, edit.new_rows, strict=True)), is_data=True, copies_formulas=True
        )
        return deleted

    def _add_rows(self, rows: Sequence[NewRow], *, is_data: bool, copies_formulas: bool) -> None:
        if not rows:
            return
        book, sheet = self.book, self.sheet
        rows = sorted(rows, key=lambda row: row[0])
        move = plan_rows(book, sheet, self.table, added=[row for row, _ in rows], extends=is_data)
        self._move(move)
        self.insertions.append(move)
        numbers = [after + count for count, (after, _) in enumerate(rows, 1)]
        sources = {
            number: move.move_span(after, after)[0]
            for number, (after, _) in zip(numbers, rows, strict=True)
            if after != self.edit.header
        }
        new_cells.copy_formats_down(sheet, move, sources)
        if copies_formulas:
            self.writer.add_formulas(new_cells.copy_formulas_down(book, sheet, self.table, sources))
        pairs = zip(numbers, rows, strict=True)
        values = {(row, n): value for row, (_, given) in pairs for n, value in given.items()}
        self.writer.write({place: value for place, value in values.items() if value is not None})
        new_cells.copy_merges_down(sheet, self.table, sources)
        copy_links_down(book, sheet, sources)

    def _move(self, move: Move) -> None:
        apply_move(self.book, self.sheet, move, self.changes)
        self.writer.follow(move)
        if isinstance(move, Shift) and move.is_rows:
            bottom = move.move_span(self.table.top, self.table.bottom, grows=True)[1]
            self.table = self.table._replace(bottom=max(bottom, self.table.top))
            self.own_rows = list(filter(None, map(move.move_line, self.own_rows)))
            self.title_rows = list(filter(None, map(move.move_line, self.title_rows)))

    def _move_columns(self) -> None:
        """It comes last and by itself, so that a result that it changes can be told."""
        table, rows = self.table, [self.table.top, self.table.bottom, *self.own_rows]
        block = Area(min(rows), table.left, max(rows), table.right - len(self.edit.dropped_columns))
        move = plan_reorder(self.sheet, block, self.edit.column_moves, self.title_rows)
        move_columns(self.book, self.sheet, move, self.changes)

    def _current_row(self, row: int) -> int:
        """Where an old row stands, now that others were added."""
        for move in self.insertions:
            row = move.move_span(row, row)[0]
        return row

    def _is_blank(self, row: int) -> bool:
        return not any(column in self.table.columns for column in self.sheet.filled_columns(row))

    def _place_summary(self, row: int) -> int:
        """Below the new rows of data, and below an Excel table, whose every row counts as data."""
        for move in self.insertions:
            row = move.move_span(row, row, grows=True)[1]
        row = max(row, self.table.bottom)
        areas = (table.area for table in self.book.tables_in(self.sheet))
        return max([row, *(a.bottom for a in areas if row in a.rows and a.overlaps(self.table))])
