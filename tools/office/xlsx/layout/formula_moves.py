"""What a move makes of the references in a formula."""

from collections.abc import Iterator

from onbelay.tools.office.runs import apply_splices
from onbelay.tools.office.xlsx.formulas.precedents import expand_formula, find_precedents
from onbelay.tools.office.xlsx.formulas.references import Site
from onbelay.tools.office.xlsx.formulas.tokens import (
    BROKEN,
    TOKEN,
    Token,
    function_of,
    reference_of,
    sheet_of,
    with_area,
)
from onbelay.tools.office.xlsx.layout.attachments import move_areas
from onbelay.tools.office.xlsx.moves import Move, Reorder, Shift, Sort
from onbelay.tools.office.xlsx.parts.areas import Area, Place, Reference, column_letters
from onbelay.tools.office.xlsx.parts.workbook import Workbook
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet

_OldAndNew = tuple[Place, Place]
"""The first cell that a formula is for, before the move and after it."""


def move_formula(text: str, site: Site, sheet: Worksheet, move: Move) -> str:
    is_here = site.sheet is sheet
    if not is_here and "!" not in text:
        return text
    places = None
    if is_here and site.areas:
        if not (moved := move_areas(site.areas, move)):
            return text  # it goes itself
        places = _first_cell(site.areas), _first_cell(moved)

    def move_token(token: Token) -> str:
        is_of_sheet = sheet_of(token).lower() == sheet.title.lower() if token["sheet"] else is_here
        if not is_of_sheet or not (reference := reference_of(token)):
            return token[0]
        if isinstance(move, Sort):
            area = _sort_reference(reference, site, places, move)
        elif isinstance(move, Reorder):
            area = _reorder_reference(reference, site, places, move)
        else:
            area = _shift_reference(reference, site, places, move)
        if area == reference.area:
            return token[0]
        return with_area(token, reference.format(area) if area else BROKEN)

    return TOKEN.sub(move_token, text)


def _sort_reference(
    reference: Reference, site: Site, places: _OldAndNew | None, move: Sort
) -> Area | None:
    area, is_fixed = reference.area, reference.fixed[0] and reference.fixed[2]
    if site.kind in ("rule", "name") and not is_fixed:
        return reference.copy_by(places[1][0] - places[0][0], 0) if places else area
    if site.kind == "cell" and places and move.region.holds(places[0]):
        (row, column), (new_row, _) = places
        if column in move.staying:
            return area
        if area.top == area.bottom == row and area.left in move.staying:
            return area.in_row(new_row)
    return move.move_area(area)


def _reorder_reference(
    reference: Reference, site: Site, places: _OldAndNew | None, move: Reorder
) -> Area:
    area = reference.area
    if reads_by_distance(reference, site):
        return reference.copy_by(0, places[1][1] - places[0][1]) if places else area
    if site.kind == "rule" and site.areas and not reference.fixed[2]:
        # It is written for its first cell, which may stand above the table.
        height = max(one.bottom for one in site.areas) - _first_cell(site.areas)[0]
        moved = move.move_area(area._replace(bottom=area.bottom + height))
        return moved._replace(bottom=area.bottom)
    return move.move_area(area)


def reads_by_distance(reference: Reference, site: Site) -> bool:
    """Whether it means another column for each column that a name or a rule is used in."""
    is_wide = len({side for area in site.areas for side in (area.left, area.right)}) > 1
    is_fixed = reference.fixed[1] and reference.fixed[3]
    return not is_fixed and (site.kind == "name" or (site.kind == "rule" and is_wide))


def _shift_reference(
    reference: Reference, site: Site, places: _OldAndNew | None, move: Shift
) -> Area | None:
    area, axis = reference.area, 0 if move.is_rows else 1
    is_fixed = reference.fixed[axis] and reference.fixed[axis + 2]
    if site.kind == "name" and not is_fixed:
        return area
    if site.kind == "rule" and places and not is_fixed and area[axis + 2] == places[0][axis]:
        # It means each cell's own line, and goes on doing so if the first of them is removed.
        distance = places[1][axis] - places[0][axis]
        if area[axis] == area[axis + 2] or move.removes(places[0]):
            return (
                reference.copy_by(distance, 0) if move.is_rows else reference.copy_by(0, distance)
            )
    if not move.is_rows:  # a new column joins the print area and the filter, and no sum
        is_built_in = site.kind == "name" and not site.label
        return move.move_area(area, grows=is_built_in and area.left < area.right)
    if site.kind == "cell" and places and _reads_row_above(reference, places, move):
        return area.in_row(places[1][0] - 1)
    is_down_a_column = area.top < area.bottom or (reference.is_range and area.left == area.right)
    # A running sum ends at its own row, wherever the table does.
    is_in_table = places and site.kind != "link" and any(map(move.table.overlaps, site.areas))
    is_running = is_in_table and site.areas[0].top in area.rows and not reference.fixed[2]
    return move.move_area(area, grows=is_down_a_column and not is_running)


def _reads_row_above(reference: Reference, places: _OldAndNew, move: Shift) -> bool:
    """Whether it reads a removed row just above, as a running balance may. It takes the next."""
    area, (old, new) = reference.area, places
    is_above = area.top == area.bottom == old[0] - 1 and not reference.fixed[0]
    is_in_table = move.table.holds(old) and new[0] - 1 > move.table.top
    return is_above and is_in_table and move.removes(area.corner)


def renumber_columns(
    book: Workbook, text: str, site: Site, sheet: Worksheet, move: Shift | Reorder
) -> str:
    """VLOOKUP and INDEX name a column by its number in a range, which Excel leaves as it was."""
    if "VLOOKUP(" not in text.upper() and "INDEX(" not in text.upper():
        return text
    own = site.sheet or sheet
    splices = []
    for name, arguments in _find_calls(text):
        if name not in ("VLOOKUP", "INDEX") or len(arguments) < 3:
            continue
        table, number = arguments[name == "VLOOKUP"], arguments[2]
        if len(table) != 1 or len(number) != 1 or not number[0][0].isdecimal():
            continue
        expanded = expand_formula(book, (own, (1, 1)), table[0][0])
        for read, area in find_precedents(book, own, expanded)[:1]:
            column, moved = area.left + int(number[0][0]) - 1, move.move_area(area)
            if read is not sheet or column not in area.columns or not moved:
                continue
            if move.reaches(area) if isinstance(move, Reorder) else moved.shape != area.shape:
                keys = move.move_line(area.left)
                if name == "VLOOKUP" and isinstance(move, Reorder) and keys != moved.left:
                    why = f"column {column_letters(area.left)} must stay first for a VLOOKUP"
                    raise book.refusal(why, "Choose another position, or use XLOOKUP in Excel.")
                target = (name == "INDEX" or keys) and move.move_line(column)
                new = str(target - moved.left + 1) if target else BROKEN
                splices.append((*number[0].span(), new))
    return apply_splices(text, sorted(splices))


def _find_calls(text: str) -> Iterator[tuple[str, list[list[Token]]]]:
    """Each function, with those tokens of each argument that stand in no further brackets."""
    calls: list[tuple[str, list[list[Token]]]] = []
    for token in TOKEN.finditer(text):
        if calls and token["mark"] in (")", "}"):
            yield calls.pop()
        elif calls and token["mark"] == ",":
            calls[-1][1].append([])
        elif calls:
            calls[-1][1][-1].append(token)
        if token["call"] or token["mark"] in ("(", "{"):
            calls.append((function_of(token) if token["call"] else "", [[]]))


def _first_cell(areas: list[Area]) -> Place:
    return min(area.top for area in areas), min(area.left for area in areas)
