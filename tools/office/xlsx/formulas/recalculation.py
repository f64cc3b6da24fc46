"""Bringing the stored values of formulas up to date. What cannot be computed is left empty."""

from dataclasses import dataclass, field

from onbelay.tools.documents.ooxml.elements import add_child
from onbelay.tools.office.xlsx.formulas.cell_formulas import find_formulas
from onbelay.tools.office.xlsx.formulas.dependencies import Dependencies
from onbelay.tools.office.xlsx.formulas.precedents import Range
from onbelay.tools.office.xlsx.parts.areas import LAST_COLUMN, LAST_ROW, Area, name_cell
from onbelay.tools.office.xlsx.parts.cells import Stored
from onbelay.tools.office.xlsx.parts.workbook import Location, Workbook, list_cells

_MOST_ROUNDS = 8  # spills that change size, each because of the one before
_BEFORE_CALC_PR = ("sheets", "functionGroups", "externalReferences", "definedNames")


@dataclass
class Changes:
    """What an edit has done so far."""

    cells: set[Location] = field(default_factory=set)
    """Whose value changed."""
    stale: set[Location] = field(default_factory=set)
    """Formulas that are new, or that a move has given other inputs."""
    moved: list[Range] = field(default_factory=list)
    uncomputed: set[Location] = field(default_factory=set)
    moves_formulas: bool = False
    """Whether formulas may stand in other cells than before."""


def fill_in_values(name: str, data: bytes, title: str) -> bytes:
    """The workbook with values for those formulas of a sheet that were stored without one."""
    book = Workbook(name, data)
    unknown = {
        (sheet, formula.place)
        for sheet in book.sheets
        for formula in (find_formulas(sheet) if sheet.title == title else ())
        if book.is_unknown(book.value(sheet.cell(formula.place)))
    }
    recalculate(book, Changes(stale=unknown))
    return book.save()


def recalculate(book: Workbook, changes: Changes) -> None:
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        graph = Dependencies(book)
        stale = {(sheet, place) for sheet, place in changes.stale if place in graph.formulas[sheet]}
        results = (one for at in stale for one in graph.result_cells(at))
        stale |= graph.find_dependents([*changes.cells, *results])
        if not stale or not _compute(book, graph, stale, changes, may_resize=bool(rounds_left)):
            return


def _compute(
    book: Workbook, graph: Dependencies, stale: set[Location], changes: Changes, may_resize: bool
) -> bool:
    """Returns whether a spill changed its size, after which all must be computed again."""
    from onbelay.tools.office.xlsx.formulas.engine import LARGEST_ARRAY, compute

    results = compute(book, graph, stale)
    resized = {at: result.area for at, result in results.items() if not result.values}
    blocked = {
        at
        for at, area in resized.items()
        if not may_resize
        or area.shape[0] * area.shape[1] > LARGEST_ARRAY
        or not _resize_spill(at, area, changes)
    }
    if resized.keys() - blocked:
        return True
    blocked |= graph.find_dependents(one for at in blocked for one in graph.result_cells(at))
    changes.uncomputed = (stale - results.keys()) | blocked
    for at in stale:
        if at in changes.uncomputed:
            for one in graph.result_cells(at):
                _store(book, one, None, changes)
        else:
            for place, value in zip(results[at].area.places(), results[at].values, strict=True):
                _store(book, (at[0], place), value, changes)
    return False


def _resize_spill(at: Location, area: Area, changes: Changes) -> bool:
    """Give a spilling formula its new area. Returns False if something is in its way."""
    sheet, place = at
    anchor = sheet.cell(place)
    old = anchor.array or Area.of(place)
    new = (cell for one, cell in sheet.cells_in(area) if not old.holds(one))
    if area.bottom > LAST_ROW or area.right > LAST_COLUMN or any(map(area.overlaps, sheet.merged)):
        return False
    if any(cell.formula is not None or cell.stored is not None for cell in new):
        return False
    anchor.formula_attributes["ref"] = str(area)
    sheet.put(place, anchor)
    for one in {*area.places(), *(one for one, _ in sheet.cells_in(old))}:
        cell = sheet.cell(one)
        cell.store(None)
        sheet.put(one, cell)
        changes.cells.add((sheet, one))
    changes.stale.add(at)
    return True


def _store(book: Workbook, at: Location, value: Stored, changes: Changes) -> None:
    sheet, place = at
    cell = sheet.cell(place)
    old = book.value(cell)
    if old != value or type(old) is not type(value):
        cell.store(value, "str")
        sheet.put(place, cell)
        changes.cells.add(at)


def report_uncomputed(book: Workbook, changes: Changes) -> None:
    if not changes.uncomputed:
        return
    cells = list_cells(list(changes.uncomputed))
    book.notes.append(
        f"The formulas of {cells} could not be computed here, so they have no value until the "
        "workbook is opened in a spreadsheet program."
    )
    if (settings := book.root.find("{*}calcPr")) is None:
        before = list(book.root.iterchildren(*(f"{{*}}{name}" for name in _BEFORE_CALC_PR)))
        before[-1].addnext(settings := add_child(book.root, "calcPr"))
    settings.set("fullCalcOnLoad", "1")


def rebuild_calc_chain(book: Workbook) -> None:
    """List the cells that have formulas anew. Excel takes a listed cell with none for damage."""
    for link_id, link in book.package.relationships(book.part).items():
        if link.kind != "calcChain" or not link.part:
            continue
        ids = {tab.get("name"): tab.get("sheetId") for tab in book.tabs}
        entries = [
            f'<c r="{name_cell(formula.place)}" i="{ids[sheet.title]}"'
            + (' a="1"/>' if formula.array else "/>")
            for sheet in book.sheets
            for formula in find_formulas(sheet)
        ]
        if entries:
            chain = f'<calcChain xmlns="{book.package.namespace}">{"".join(entries)}</calcChain>'
            book.package.write(link.part, chain.encode())
        else:
            book.package.remove(link.part)
            book.package.unrelate(book.part, {link_id})
