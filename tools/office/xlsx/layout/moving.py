"""Carrying out a move: the cells go to their new places, and all that refers to them follows."""

from onbelay.tools.office.xlsx.formulas.cell_formulas import find_formulas, unshare
from onbelay.tools.office.xlsx.formulas.dependencies import Dependencies
from onbelay.tools.office.xlsx.formulas.recalculation import Changes
from onbelay.tools.office.xlsx.formulas.references import rewrite_formulas
from onbelay.tools.office.xlsx.formulas.tokens import BROKEN
from onbelay.tools.office.xlsx.layout import attachments, table_ranges
from onbelay.tools.office.xlsx.layout.formula_moves import move_formula, renumber_columns
from onbelay.tools.office.xlsx.layout.planning import find_block_end
from onbelay.tools.office.xlsx.moves import Move, Reorder, Shift, Sort
from onbelay.tools.office.xlsx.parts.areas import LAST_COLUMN, LAST_ROW, Area, Place, Reference
from onbelay.tools.office.xlsx.parts.cells import Cell
from onbelay.tools.office.xlsx.parts.workbook import Location, Workbook
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet


def apply_move(book: Workbook, sheet: Worksheet, move: Move, changes: Changes) -> None:
    changes.stale |= Dependencies(book).find_affected(sheet, move)
    if isinstance(move, Shift) and move.removed:
        _keep_labels(book, sheet, move, changes)
    if not isinstance(move, Sort) and not move.is_rows:
        rewrite_formulas(book, lambda text, site: renumber_columns(book, text, site, sheet, move))
    if isinstance(move, Shift) and not move.is_rows:
        table_ranges.drop_table_columns(book, sheet, move)
    rewrite_formulas(book, lambda text, site: move_formula(text, site, sheet, move))
    _move_formula_ranges(book, sheet, move)
    attachments.move_sheet_settings(sheet, move)
    attachments.move_anchors(book, sheet, move)
    if isinstance(move, Sort):
        _sort_cells(sheet, move)
    elif isinstance(move, Reorder):
        table_ranges.reorder_tables(book, sheet, move)
        _shift_columns(sheet, move)
    else:
        table_ranges.move_tables(book, sheet, move)
        (_shift_rows if move.is_rows else _shift_columns)(sheet, move)
    changes.stale = _move_locations(changes.stale, sheet, move)
    changes.cells = _move_locations(changes.cells, sheet, move)
    changes.moved.append((sheet, move.region))
    changes.moves_formulas = True


def _move_locations(locations: set[Location], sheet: Worksheet, move: Move) -> set[Location]:
    moved = ((one, move.move_place(place) if one is sheet else place) for one, place in locations)
    return {(one, place) for one, place in moved if place}


def _keep_labels(book: Workbook, sheet: Worksheet, move: Shift, changes: Changes) -> None:
    """A label that holds for more than the cell that goes is handed to the next one: that of a
    merge, and one such as "Total" below the data. An amount goes with its own cell."""
    spans, table = sheet.merged, move.table
    if not move.is_rows:
        below = range(table.bottom + 1, find_block_end(sheet, table, table.bottom, 1) + 1)
        spans += [Area(row, table.left, row, table.right) for row in below]
    for area in spans:
        if move.removes(area.corner) and move.move_area(area):
            cell = sheet.cell(area.corner)
            is_label = cell.kind != "n" or book.styles.format_kind(cell.style) == "date"
            edge = area._replace(right=area.left) if move.is_rows else area.in_row(area.top)
            heir = next(filter(move.move_place, edge.places()), None)
            is_free = heir and heir[1] not in sheet.filled_columns(heir[0])
            if heir and is_free and is_label and cell.formula is None:
                sheet.put(heir, cell)
                changes.cells.add((sheet, heir))


def _move_formula_ranges(book: Workbook, sheet: Worksheet, move: Move) -> None:
    """The ranges that shared and array formulas name in their attributes."""
    origins: set[Place | None] = set()
    for formula in find_formulas(sheet):
        if formula.shared_from and move.move_place(formula.place) != formula.place:
            origins.add(formula.shared_from)
        if not formula.array:
            continue
        area, place = move.move_area(formula.array), move.move_place(formula.place)
        if (area.corner if area else None) != place:
            why = f"{formula.array} is filled by one formula, which this would cut apart"
            raise book.refusal(why, "Change the cells that it reads instead.")
        cell = sheet.cell(formula.place)
        for name in cell.formula_attributes.keys() & {"ref", "r1", "r2"}:
            if old := Reference.parse(cell.formula_attributes[name]):
                cell.formula_attributes[name] = str(move.move_area(old.area) or BROKEN)
        sheet.put(formula.place, cell)
    unshare(sheet, origins)


def _sort_cells(sheet: Worksheet, move: Sort) -> None:
    columns = move.region.columns
    if len(columns) < LAST_COLUMN:
        sheet.move_cells(
            move.targets, lambda column: column in columns and column not in move.staying
        )
        return
    sheet.move_rows(move.targets)
    if move.staying:
        sheet.move_cells({new: old for old, new in move.targets.items()}, move.staying.__contains__)


def _shift_rows(sheet: Worksheet, move: Shift) -> None:
    moved = ((row, move.move_line(row)) for row in sheet.rows_in(move.region))
    targets = {row: target if target and target <= LAST_ROW else None for row, target in moved}
    if len(move.region.columns) == LAST_COLUMN:
        sheet.move_rows(targets)
    else:
        sheet.move_cells(targets, move.region.columns.__contains__)


def _shift_columns(sheet: Worksheet, move: Shift | Reorder) -> None:
    for row in sheet.rows_in(move.region):
        old = sheet.cells(row)
        if not any(column in move.region.columns for column in old):
            continue
        cells = {column: xml for column, xml in old.items() if column not in move.region.columns}
        for column in old.keys() - cells.keys():
            if target := move.move_place((row, column)):
                cells[target[1]] = Cell.parse(old[column]).serialise(target)
        sheet.put_cells(row, cells)
