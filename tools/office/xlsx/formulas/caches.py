"""The copies of cells that charts and pivot tables keep."""

from collections import defaultdict

from onbelay.tools.documents.ooxml.elements import Element, add_child, link_id, local_name
from onbelay.tools.office.xlsx.formulas.precedents import Range, expand_formula, find_precedents
from onbelay.tools.office.xlsx.formulas.recalculation import Changes
from onbelay.tools.office.xlsx.formulas.tokens import BROKEN
from onbelay.tools.office.xlsx.parts.areas import WHOLE_SHEET, Area, Place, parse_areas
from onbelay.tools.office.xlsx.parts.cells import CellError, format_value
from onbelay.tools.office.xlsx.parts.workbook import Workbook
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet

_CACHES = ("{*}numCache", "{*}strCache", "{*}multiLvlStrCache", "{*}lvl")


def refresh_caches(book: Workbook, changes: Changes) -> None:
    changed: defaultdict[Worksheet, list[Place]] = defaultdict(list)
    for sheet, place in changes.cells:
        changed[sheet].append(place)

    def is_touched(ranges: list[Range]) -> bool:
        return any(
            any(map(area.holds, changed[sheet]))
            or any(one is sheet and _reaches(area, moved) for one, moved in changes.moved)
            for sheet, area in ranges
        )

    for chart in book.charts:
        for formula in list(chart.iter("{*}f")):
            ranges = _find_ranges(book, formula.text or "")
            if is_touched(ranges) or BROKEN in (formula.text or ""):
                for cache in list(formula.getparent().iterchildren(*_CACHES)):
                    _refresh_series(book, cache, ranges)
    for cache in book.pivot_caches:
        sources = cache.iter("{*}worksheetSource", "{*}rangeSet")
        if any(is_touched(_find_pivot_ranges(book, source)) for source in sources):
            cache.set("refreshOnLoad", "1")
            book.notes.append(
                "Its pivot tables show their old figures until it is opened in a spreadsheet "
                "program, which then refreshes them."
            )


def _reaches(area: Area, moved: Area) -> bool:
    """Whether an area touches the moved cells. One that ends just before may have shrunk."""
    return area._replace(bottom=area.bottom + 1, right=area.right + 1).overlaps(moved)


def _find_ranges(book: Workbook, formula: str) -> list[Range]:
    sheet = book.sheets[0]
    text = expand_formula(book, (sheet, (1, 1)), formula.removeprefix("[0]!"))
    return find_precedents(book, sheet, text) if text else []


def _find_pivot_ranges(book: Workbook, source: Element) -> list[Range]:
    if link_id(source):  # it is in another file
        return []
    if sheet := book.find_sheet(source.get("sheet", "")):
        return [(sheet, area) for area in parse_areas(source.get("ref")) or [WHOLE_SHEET]]
    name = source.get("name", "")
    table = book.find_table(name, None)
    return [(table.sheet, table.area)] if table else _find_ranges(book, name)


def _refresh_series(book: Workbook, cache: Element, ranges: list[Range]) -> None:
    """A cache that cannot be written anew is removed: the chart is then drawn from the cells."""
    kind = {"numCache": float, "strCache": str}.get(local_name(cache))
    points: dict[int, str | float | CellError] = {}
    size = 0
    for sheet, area in ranges if all(1 in area.shape for _, area in ranges) else ():
        for (row, column), cell in sheet.cells_in(area):
            if (value := book.value(cell)) is not None:
                points[size + row - area.top + column - area.left] = value
        size += max(area.shape)
    if not size or not kind or (kind is str and any(type(v) is not str for v in points.values())):
        cache.getparent().remove(cache)
        return
    texts = {
        str(index): format_value(value)
        for index, value in points.items()
        if type(value) in (kind, CellError)
    }
    old = {point.get("idx"): point.findtext("{*}v") for point in cache.iterfind("{*}pt")}
    if old == texts and all(one.get("val") == str(size) for one in cache.iterfind("{*}ptCount")):
        return
    last = cache.findall("{*}extLst")
    cache[:] = cache.findall("{*}formatCode")
    add_child(cache, "ptCount", val=str(size))
    for index, text in texts.items():
        add_child(add_child(cache, "pt", idx=index), "v").text = text
    cache.extend(last)
