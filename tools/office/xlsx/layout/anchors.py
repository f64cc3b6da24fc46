"""What is pinned to cells, following them: drawings, controls, comments and pivot tables."""

import re

from onbelay.tools.documents.ooxml.elements import Element, link_id
from onbelay.tools.office.xlsx.layout.sheet_settings import move_range, remove
from onbelay.tools.office.xlsx.moves import Move, Sort
from onbelay.tools.office.xlsx.parts.areas import Place, parse_areas
from onbelay.tools.office.xlsx.parts.workbook import Location, Workbook, list_cells
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet

_SHAPE = re.compile(rb"<((?:\w+:)?shape)\s[^>]*(?<!/)>.*?</\1>", re.DOTALL)
_FIELD = re.compile(rb"(<(?:\w+:)?(Row|Column|Anchor)>)([-\d,\s]+)")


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


def _distance(corner: Place, height: int, move: Move) -> Place:
    """How far a thing goes, which keeps its size. In a sort, one that fits a row goes with it."""
    row, column = corner
    if isinstance(move, Sort):
        return (move.move_place(corner)[0] - row if height <= 1 else 0), 0
    if not move.region.holds(corner):
        return 0, 0
    if move.is_rows:
        return move.move_span(row, row)[0] - row, 0
    return 0, move.move_span(column, column)[0] - column


def _move_anchor(anchor: Element, move: Move) -> None:
    """Its rows and columns count from 0."""
    rows, columns = (anchor.findall(f"*/{{*}}{name}") for name in ("row", "col"))
    if rows and columns:
        top, left = int(rows[0].text), int(columns[0].text)
        down, across = _distance((top + 1, left + 1), int(rows[-1].text) - top, move)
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
        down, across = _distance((anchor[2] + 1, anchor[0] + 1), anchor[6] - anchor[2], move)
    else:
        return shape
    steps = {b"Row": [down], b"Column": [across], b"Anchor": [across, 0, down, 0] * 2}

    def move_field(found: re.Match[bytes]) -> bytes:
        pairs = zip(fields[found[2]], steps[found[2]], strict=False)
        return found[1] + b", ".join(b"%d" % max(0, number + step) for number, step in pairs)

    return _FIELD.sub(move_field, shape) if down or across else shape
