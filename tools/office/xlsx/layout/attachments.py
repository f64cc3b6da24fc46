"""Moving what is attached to cells: rules, merges, links, filters, drawings and comments."""

import re
from copy import deepcopy
from itertools import groupby

from onbelay.tools.documents.ooxml.elements import Element, link_id, local_name
from onbelay.tools.office.xlsx.moves import Move, Reorder, Shift, Sort
from onbelay.tools.office.xlsx.parts.areas import LAST_COLUMN, LAST_ROW, Area, Place, parse_areas
from onbelay.tools.office.xlsx.parts.workbook import Location, Workbook, list_cells
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet

_NEED_A_CHILD = {"mergeCells", "hyperlinks", "dataValidations", "conditionalFormattings", "cols"}
_NEED_A_CHILD |= {"ignoredErrors", "protectedRanges", "sparklineGroups", "ext", "extLst"}
_NEED_A_CHILD |= {"rowBreaks", "colBreaks", "cellWatches", "sortState"}
_SHAPE = re.compile(rb"<((?:\w+:)?shape)\s[^>]*(?<!/)>.*?</\1>", re.DOTALL)
_FIELD = re.compile(rb"(<(?:\w+:)?(Row|Column|Anchor)>)([-\d,\s]+)")


def move_sheet_settings(sheet: Worksheet, move: Move) -> None:
    root = sheet.root
    for element in root.xpath("//*[@sqref][local-name() != 'selection']"):
        if areas := move_areas(parse_areas(element.get("sqref")), move, grows=_shifts_rows(move)):
            _set_areas(element, "sqref", areas)
        else:
            remove(element)
    for element in list(root.iter("{*}sqref")):
        grows = _shifts_rows(move) and local_name(element.getparent()) != "sparkline"
        if areas := move_areas(parse_areas(element.text), move, grows):
            element.text = " ".join(map(str, areas))
        else:
            remove(element.getparent())
    for merge in root.findall("{*}mergeCells/{*}mergeCell"):
        if not move_range(merge, move) or ":" not in merge.get("ref"):
            remove(merge)
    _move_links(sheet, move)
    if isinstance(move, Reorder):
        move_filters(root, move)
        _reorder_widths(root, move)
    if isinstance(move, Shift):
        move_filters(root, move)
        _move_breaks(root, move)
        _move_frozen_panes(root, move)
        for size in root.iterfind("{*}dimension"):
            move_range(size, move, grows=True)
        if not move.is_rows:
            _move_widths(root, move)


def move_areas(areas: list[Area], move: Move, grows: bool = False) -> list[Area]:
    """A rule for some of the rows or columns that change places goes with them."""
    moved: list[Area] = []
    for area in areas:
        if isinstance(move, Reorder):
            moved += _reorder_area(area, move)
        elif isinstance(move, Shift) or area.top == area.bottom:
            moved += filter(None, [move.move_area(area, grows)])
        elif area.overlaps(move.region) and not _spans_rows(area, move.region):
            moved += _sort_area(area, move)
        else:
            moved.append(area)
    return moved


def move_range(element: Element, move: Move, grows: bool = False, attribute: str = "ref") -> bool:
    """Returns whether any of it is left."""
    areas = [move.move_area(area, grows) for area in parse_areas(element.get(attribute))]
    if any(areas):
        _set_areas(element, attribute, list(filter(None, areas)))
    return any(areas)


def move_filters(root: Element, move: Shift | Reorder) -> None:
    """Move the filters and the sort order of a sheet or of an Excel table."""
    for element in list(root.iter("{*}autoFilter")):
        for old in parse_areas(element.get("ref")):
            new = move.move_area(old, grows=True)
            stays = not move.reaches(old) if isinstance(move, Reorder) else new == old
            for column in element.findall("{*}filterColumn") if new and not move.is_rows else ():
                line = old.left + int(column.get("colId", 0))
                if new and (target := line if stays else move.move_line(line)):
                    column.set("colId", str(target - new.left))
                else:
                    element.remove(column)
        if element.get("ref") and not move_range(element, move, grows=True):
            remove(element)
    for element in reversed(list(root.iter("{*}sortState", "{*}sortCondition"))):
        grows = move.is_rows or local_name(element) == "sortState"
        if not move_range(element, move, grows):
            remove(element)


def remove(element: Element) -> None:
    """Remove an element, and each parent that may not be left empty."""
    if (parent := element.getparent()) is None:
        return
    parent.remove(element)
    if parent.get("count", "").isdecimal():  # lxml's len() walks all the children
        parent.set("count", str(max(0, int(parent.get("count")) - 1)))
    is_empty = next(iter(parent), None) is None
    if is_empty and local_name(parent) == "sparklines":
        remove(parent.getparent())
    elif is_empty and local_name(parent) in _NEED_A_CHILD:
        remove(parent)


def remove_links(sheet: Worksheet, links: list[Element]) -> None:
    for link in links:
        remove(link)
    drop_unused_addresses(sheet, set(map(link_id, links)))


def drop_unused_addresses(sheet: Worksheet, link_ids: set[str]) -> None:
    """Several links may share one relationship."""
    sheet.package.unrelate(
        sheet.part, link_ids - set(map(link_id, sheet.root.iter("{*}hyperlink")))
    )


def _shifts_rows(move: Move) -> bool:
    return isinstance(move, Shift) and move.is_rows


def _set_areas(element: Element, attribute: str, areas: list[Area]) -> None:
    if areas != parse_areas(element.get(attribute)):
        element.set(attribute, " ".join(map(str, areas)))


def _spans_rows(area: Area, other: Area) -> bool:
    return area.top <= other.top and other.bottom <= area.bottom


def _sort_area(area: Area, move: Sort) -> list[Area]:
    inside = range(max(area.top, move.region.top), min(area.bottom, move.region.bottom) + 1)
    rows = sorted(move.move_area(area.in_row(row)).top for row in inside)
    spans = [(area.top, inside.start - 1), (inside.stop, area.bottom), *_find_runs(rows)]
    return [area._replace(top=top, bottom=bottom) for top, bottom in sorted(spans) if top <= bottom]


def _reorder_area(area: Area, move: Reorder) -> list[Area]:
    if not move.widens(area):
        return [move.move_area(area)]
    runs = _find_runs(sorted(map(move.move_line, area.columns)))
    return [area._replace(left=left, right=right) for left, right in runs]


def _find_runs(numbers: list[int]) -> list[tuple[int, int]]:
    """The first and the last of each stretch without a gap."""
    runs = (list(run) for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return [(run[0][1], run[-1][1]) for run in runs]


def _move_links(sheet: Worksheet, move: Move) -> None:
    gone = []
    for link in sheet.root.findall("{*}hyperlinks/{*}hyperlink"):
        if not (areas := move_areas(parse_areas(link.get("ref")), move)):
            gone.append(link)
        for area in areas[1:]:
            link.addnext(twin := deepcopy(link))
            twin.set("ref", str(area))
        if areas:
            _set_areas(link, "ref", areas[:1])
    remove_links(sheet, gone)


def _move_breaks(root: Element, move: Shift) -> None:
    is_whole = move.region.bottom == LAST_ROW and move.region.right == LAST_COLUMN
    for breaks in root.findall("{*}rowBreaks" if move.is_rows else "{*}colBreaks") * is_whole:
        seen = {0}
        for one in list(breaks):
            line = move.move_span(1, int(one.get("id", 0)))[1]
            one.set("id", str(line))
            if line in seen:
                remove(one)
            seen.add(line)
        if "manualBreakCount" in breaks.attrib:
            breaks.set("manualBreakCount", str(len(breaks.xpath("*[@man='1' or @man='true']"))))


def _move_frozen_panes(root: Element, move: Shift) -> None:
    split = "ySplit" if move.is_rows else "xSplit"
    for pane in root.iter("{*}pane"):
        lines = int(float(pane.get(split, 0))) if pane.get("state", "").startswith("frozen") else 0
        if lines and 0 < (moved := move.move_span(1, lines)[1]) != lines:
            pane.set(split, str(moved))


def _move_widths(root: Element, move: Shift) -> None:
    """A width is for a whole column, and so goes with the table's part of it."""
    for column in root.findall("{*}cols/{*}col"):
        first, last = int(column.get("min", 1)), int(column.get("max", 1))
        if move.added and move.region.right < LAST_COLUMN:
            continue
        first, last = move.move_span(first, last)
        column.attrib.update({"min": str(first), "max": str(last)})
        if first > last:
            remove(column)


def _reorder_widths(root: Element, move: Reorder) -> None:
    for parent in root.findall("{*}cols"):
        pieces = []
        for column in parent.findall("{*}col"):
            old = range(int(column.get("min", 1)), int(column.get("max", 1)) + 1)
            for first, last in _find_runs(sorted(map(move.move_line, old))):
                pieces.append(piece := deepcopy(column))
                piece.attrib.update({"min": str(first), "max": str(last)})
        parent[:] = sorted(pieces, key=lambda piece: int(piece.get("min")))


def move_anchors(book: Workbook, sheet: Worksheet, move: Move) -> None:
    for root in (sheet.root, *book.related_trees(sheet.part, "drawing")):
        for start in root.iter("{*}from"):
            if start.getparent().get("editAs") != "absolute":
                _move_anchor(start.getparent(), move)
    gone: list[Location] = []
    for root in book.related_trees(sheet.part, "comments", "threadedComment"):
        for comment in list(root.iter("{*}comment", "{*}threadedComment")):
            if not move_range(comment, move):
                gone += [(sheet, area.corner) for area in parse_areas(comment.get("ref"))]
                remove(comment)
    if gone:
        book.notes.append(f"The comments on {list_cells(gone)} went with their cells.")
    book.rewrite_vml(sheet.part, _SHAPE, lambda shape: _move_shape(shape[0], move))
    for root in book.related_trees(sheet.part, "pivotTable"):
        for location in root.iterfind("{*}location"):
            move_range(location, move)
    for root in book.pivot_caches:
        for source in root.iter("{*}worksheetSource", "{*}rangeSet"):
            if book.find_sheet(source.get("sheet", "")) is sheet and not link_id(source):
                _move_pivot_source(book, source, move)


def _move_pivot_source(book: Workbook, source: Element, move: Move) -> None:
    for area in parse_areas(source.get("ref")):
        moved = move.move_area(area)
        if not moved or len(moved.columns) < len(area.columns):
            book.concerns.append("would take a field from a pivot table in")
        move_range(source, move, grows=True)


def _measure_shift(corner: Place, end: Place, move: Move) -> Place:
    """How far a thing goes, which keeps its size. If lines change places, it must fit in one."""
    row, column = corner
    if isinstance(move, Reorder):
        return 0, (move.move_place(corner)[1] - column if end[1] - column <= 1 else 0)
    if isinstance(move, Sort):
        return (move.move_place(corner)[0] - row if end[0] - row <= 1 else 0), 0
    if not move.region.holds(corner):
        return 0, 0
    if move.is_rows:
        return move.move_span(row, row)[0] - row, 0
    return 0, move.move_span(column, column)[0] - column


def _move_anchor(anchor: Element, move: Move) -> None:
    """Its rows and columns count from 0."""
    rows, columns = (anchor.findall(f"*/{{*}}{name}") for name in ("row", "col"))
    if rows and columns:
        corner, end = ((int(rows[i].text) + 1, int(columns[i].text) + 1) for i in (0, -1))
        down, across = _measure_shift(corner, end, move)
        for elements, distance in ((rows, down), (columns, across)):
            for element in elements:
                element.text = str(int(element.text) + distance)


def _move_shape(shape: bytes, move: Move) -> bytes:
    """A comment's box or a control."""
    fields = {
        name: list(map(int, re.findall(rb"-?\d+", text))) for _, name, text in _FIELD.findall(shape)
    }
    anchor = fields.get(b"Anchor", [])  # column, offset, row, offset, and the same for its end
    if b'"Note"' in shape and fields.get(b"Row") and fields.get(b"Column"):
        row, column = fields[b"Row"][0] + 1, fields[b"Column"][0] + 1
        if not (place := move.move_place((row, column))):
            return b""
        down, across = place[0] - row, place[1] - column
    elif len(anchor) == 8:
        corner, end = ((anchor[i + 2] + 1, anchor[i] + 1) for i in (0, 4))
        down, across = _measure_shift(corner, end, move)
    else:
        return shape
    steps = {b"Row": [down], b"Column": [across], b"Anchor": [across, 0, down, 0] * 2}

    def move_field(found: re.Match[bytes]) -> bytes:
        pairs = zip(fields[found[2]], steps[found[2]], strict=False)
        return found[1] + b", ".join(b"%d" % max(0, number + step) for number, step in pairs)

    return _FIELD.sub(move_field, shape) if down or across else shape
