"""Carrying out a move: the cells go to their new places, and all that refers to them follows."""

from onbelay.tools.office.xlsx import anchors, attachments, table_upkeep
from onbelay.tools.office.xlsx.areas import LAST_COLUMN, LAST_ROW, Area, Place, Reference
from onbelay.tools.office.xlsx.cell_formulas import find_formulas, unshare
from onbelay.tools.office.xlsx.cells import Cell
from onbelay.tools.office.xlsx.dependencies import Dependencies
from onbelay.tools.office.xlsx.formulas import (
    BROKEN,
    TOKEN,
    Token,
    reference_of,
    sheet_of,
    with_area,
)
from onbelay.tools.office.xlsx.moves import Move, Shift, Sort
from onbelay.tools.office.xlsx.recalculation import Changes
from onbelay.tools.office.xlsx.references import Site, rewrite_formulas
from onbelay.tools.office.xlsx.styles import Styles
from onbelay.tools.office.xlsx.workbook import Location, Workbook
from onbelay.tools.office.xlsx.worksheet import Worksheet


def apply_move(book: Workbook, sheet: Worksheet, move: Move, changes: Changes) -> None:
    changes.stale |= Dependencies(book).find_disturbed(sheet, move)
    _keep_merged_labels(book, sheet, move, changes)
    table_upkeep.drop_table_columns(book, sheet, move)
    rewrite_formulas(book, lambda text, site: _move_formula(text, site, sheet, move))
    _move_formula_ranges(book, sheet, move)
    attachments.move_attachments(book, sheet, move)
    anchors.move_anchors(book, sheet, move)
    table_upkeep.move_tables(book, sheet, move)
    if isinstance(move, Sort):
        _sort_cells(sheet, move)
    elif move.is_rows:
        _shift_rows(sheet, move)
    else:
        _shift_columns(sheet, move)
    changes.stale = _move_locations(changes.stale, sheet, move)
    changes.cells = _move_locations(changes.cells, sheet, move)
    changes.moved.append((sheet, move.region))
    changes.moves_formulas = True


def _move_locations(locations: set[Location], sheet: Worksheet, move: Move) -> set[Location]:
    moved = ((one, move.move_place(place) if one is sheet else place) for one, place in locations)
    return {(one, place) for one, place in moved if place}


def _keep_merged_labels(book: Workbook, sheet: Worksheet, move: Move, changes: Changes) -> None:
    """A merge has its value in its first cell. A label holds for all, an amount counts once."""
    styles = Styles(book)
    for area in sheet.merged:
        if isinstance(move, Shift) and move.takes_away(area.corner) and move.move_area(area):
            cell = sheet.cell(area.corner)
            if cell.formula is None and (cell.kind != "n" or styles.shows(cell.style) == "date"):
                edge = (
                    area._replace(right=area.left)
                    if move.is_rows
                    else area._replace(bottom=area.top)
                )
                if first := next(filter(move.move_place, edge.places()), None):
                    sheet.put(first, cell)
                    changes.cells.add((sheet, first))


def _move_formula(text: str, site: Site, sheet: Worksheet, move: Move) -> str:
    is_here = site.sheet is sheet
    if not is_here and "!" not in text:
        return text
    first: tuple[Place, Place] | None = None
    own_row = 0, 0
    if is_here and site.areas:
        if site.kind == "cell":
            place = site.areas[0].corner
            if isinstance(move, Sort) and place[1] in move.staying and move.region.holds(place):
                return text
            if move.move_place(place) is None:
                return text
            if isinstance(move, Sort) and move.region.holds(place):
                own_row = place[0], move.targets.get(place[0], place[0])
        elif not (moved := attachments.move_areas(site.areas, move)):
            return text
        elif site.kind == "rule":
            first = _first_cell(site.areas), _first_cell(moved)

    def move_token(token: Token) -> str:
        if not token["area"]:
            return token[0]
        is_of_sheet = sheet_of(token).lower() == sheet.title.lower() if token["sheet"] else is_here
        if not is_of_sheet or not (reference := reference_of(token)):
            return token[0]
        area = _move_reference(reference, site, move, is_here, first)
        if (
            area
            and area == reference.area
            and area.top == area.bottom == own_row[0]
            and move.region.holds(area.corner)
        ):
            area = area._replace(top=own_row[1], bottom=own_row[1])  # also in a column that stays
        if area == reference.area:
            return token[0]
        return with_area(token, reference.spell(area) if area else BROKEN)

    return TOKEN.sub(move_token, text)


def _move_reference(
    reference: Reference, site: Site, move: Move, is_here: bool, first: tuple[Place, Place] | None
) -> Area | None:
    """`first` is the first cell of a rule, before the move and after it."""
    area = reference.area
    axis = 1 if isinstance(move, Shift) and not move.is_rows else 0
    is_relative = not (reference.fixed[axis] and reference.fixed[axis + 2])
    if is_relative and first and (isinstance(move, Sort) or area[axis + 2] == first[0][axis]):
        by = first[1][axis] - first[0][axis]
        if isinstance(move, Sort) or area[axis] == area[axis + 2] or move.takes_away(first[0]):
            return reference.copy_by(0 if axis else by, by if axis else 0)
    if is_relative and (site.kind == "name" or (site.kind == "rule" and isinstance(move, Sort))):
        return area
    if axis:  # a new column joins the print area and the filter, and no sum
        return move.move_area(
            area, grows=site.kind == "name" and not site.label and area.left < area.right
        )
    is_down_a_column = area.top < area.bottom or (reference.is_range and area.left == area.right)
    # A running sum ends at its own row, wherever the table does.
    is_in_it = is_here and site.kind != "link" and any(one.top in area.rows for one in site.areas)
    is_running = is_in_it and not reference.fixed[2] and _is_in_table(site, move)
    return move.move_area(area, grows=is_down_a_column and not is_running)


def _is_in_table(site: Site, move: Move) -> bool:
    return isinstance(move, Shift) and any(map(move.table.overlaps, site.areas))


def _first_cell(areas: list[Area]) -> Place:
    return min(area.top for area in areas), min(area.left for area in areas)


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
            raise book.refuse(why, "Change the cells that it reads instead.")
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


def _shift_columns(sheet: Worksheet, move: Shift) -> None:
    for row in sheet.rows_in(move.region):
        old = sheet.cells(row)
        if not any(column in move.region.columns for column in old):
            continue
        cells = {column: xml for column, xml in old.items() if column not in move.region.columns}
        for column in old.keys() - cells.keys():
            if target := move.move_line(column):
                cells[target] = Cell.parse(old[column]).serialise((row, target))
        sheet.put_cells(row, cells)
