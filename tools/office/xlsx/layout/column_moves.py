"""Giving columns another order. That should change no result, so the user is asked if it would."""

import math

from onbelay.tools.office.xlsx.formulas.cell_formulas import find_formulas
from onbelay.tools.office.xlsx.formulas.dependencies import Dependencies
from onbelay.tools.office.xlsx.formulas.precedents import find_token_ranges, read_precedents
from onbelay.tools.office.xlsx.formulas.recalculation import (
    Changes,
    recalculate,
    report_uncomputed,
)
from onbelay.tools.office.xlsx.formulas.references import Site, rewrite_formulas
from onbelay.tools.office.xlsx.formulas.tokens import TOKEN, reference_of
from onbelay.tools.office.xlsx.layout.formula_moves import reads_by_distance
from onbelay.tools.office.xlsx.layout.moving import apply_move
from onbelay.tools.office.xlsx.moves import Reorder
from onbelay.tools.office.xlsx.parts.areas import Area, Reference
from onbelay.tools.office.xlsx.parts.workbook import Location, Workbook, list_cells
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet


def move_columns(book: Workbook, sheet: Worksheet, move: Reorder, changes: Changes) -> None:
    """The formulas that it may disturb are computed before and after, and compared."""
    _check_blocks(book, sheet, move)
    _check_other_formulas(book, sheet, move)
    graph = Dependencies(book)
    disturbed = graph.find_affected(sheet, move) | _find_disturbed(book, sheet, move)
    changes.stale |= disturbed
    recalculate(book, changes)  # a stored result may be out of date, or missing
    results = {cell for formula in disturbed for cell in graph.result_cells(formula)}
    before = {at: book.value(at[0].cell(at[1])) for at in results}
    apply_move(book, sheet, move, changes)
    recalculate(book, changes)
    report_uncomputed(book, changes)
    changed: list[Location] = []
    for (one, place), old in before.items():
        new = book.value(one.cell(move.move_place(place) if one is sheet else place))
        changed += [] if _is_same(old, new) else [(one, place)]
    if changed:
        book.concerns.append(f"may change the results of the formulas of {list_cells(changed)} in")


def _is_same(old: object, new: object) -> bool:
    """A sum in another order has other last digits. What has no value cannot be compared."""
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, rel_tol=1e-12, abs_tol=1e-9)
    return old is not None and old == new


def _check_blocks(book: Workbook, sheet: Worksheet, move: Reorder) -> None:
    for area in sheet.merged:
        sticks_out = area.top < move.region.top or area.bottom > move.region.bottom
        if move.widens(area) or (sticks_out and move.affects(area)):
            why = f"the merged cells {area} would be cut apart"
            raise book.refusal(why, "Unmerge them in Excel.")
    for formula in find_formulas(sheet):
        if formula.array and move.affects(formula.array):
            why = f"{formula.array} is filled by one formula, which this would cut apart"
            raise book.refusal(why, "Move the columns in Excel.")


def _find_disturbed(book: Workbook, sheet: Worksheet, move: Reorder) -> set[Location]:
    """The formulas with a range that does not move as a whole."""
    disturbed: set[Location] = set()
    widened: list[Location] = []
    for own in book.sheets:
        for formula in find_formulas(own):
            at, ranges = (own, formula.place), read_precedents(book, own, formula)
            areas = [area for read, area in ranges if read is sheet and move.affects(area)]
            disturbed.update([at] if areas else [])
            wider = [area for area in areas if move.widens(area)]
            widened += [at] if wider else []
            for area in wider if own is sheet else ():
                if move.move_area(area).holds(move.move_place(formula.place)):
                    why = f"the formula of {list_cells([at])} would stand in its own range {area}"
                    raise book.refusal(why, "Choose a position outside that range.")
    if widened:
        book.notes.append(
            f"A column has come between those that the formulas of {list_cells(widened)} read, "
            "so their ranges take it in."
        )
    return disturbed


def _check_other_formulas(book: Workbook, sheet: Worksheet, move: Reorder) -> None:
    """Names, rules and charts have no result to compare."""
    labels: list[str] = []

    def check(text: str, site: Site) -> str:
        for token in TOKEN.finditer(text) if site.label else ():
            reference = reference_of(token)
            is_read = sheet in dict(find_token_ranges(book, site.sheet or sheet, token))
            if reference and is_read and not _can_follow(reference, site, sheet, move):
                labels.append(site.label)
        return text

    rewrite_formulas(book, check)
    if labels:
        book.concerns.append(
            f"would change the cells read by {', '.join(dict.fromkeys(labels))} in"
        )


def _can_follow(reference: Reference, site: Site, sheet: Worksheet, move: Reorder) -> bool:
    area = reference.area
    if not reads_by_distance(reference, site):
        return not move.widens(area)
    if not site.areas:  # a name, which may be used anywhere
        return False
    left, right = min(one.left for one in site.areas), max(one.right for one in site.areas)
    if site.sheet is sheet and area.left == area.right == left:  # each cell's own column
        return True
    top, bottom = min(one.top for one in site.areas), max(one.bottom for one in site.areas)
    read = Area(area.top, area.left, area.bottom + bottom - top, area.right + right - left)
    return not any(map(move.reaches, [read, *(site.areas if site.sheet is sheet else ())]))
