"""Keeping Excel tables true to their cells. Excel calls a file damaged if they disagree."""

import re
from collections.abc import Callable
from itertools import count

from onbelay.tools.documents.ooxml.elements import add_child
from onbelay.tools.office.xlsx.formulas.references import Site, rewrite_formulas
from onbelay.tools.office.xlsx.formulas.tokens import BROKEN, TOKEN, Token
from onbelay.tools.office.xlsx.layout.attachments import move_filters, move_range, remove
from onbelay.tools.office.xlsx.moves import Reorder, Shift
from onbelay.tools.office.xlsx.parts.areas import Area, name_cell
from onbelay.tools.office.xlsx.parts.cells import decode_text, encode_text
from onbelay.tools.office.xlsx.parts.excel_tables import ITEM, ExcelTable, quote_item, unquote_item
from onbelay.tools.office.xlsx.parts.workbook import Workbook
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet

_LONGEST_HEADING = 255


def drop_table_columns(book: Workbook, sheet: Worksheet, move: Shift) -> None:
    """Before the move: a reference by name breaks with its column, or narrows to what is left."""
    for table in book.tables_in(sheet):
        columns = zip(table.area.columns, table.headings, strict=False)
        kept = {h.lower(): None if move.removes((table.area.top, n)) else h for n, h in columns}
        if not all(kept.values()):
            _rename_references(book, table, kept, move.removes)


def move_tables(book: Workbook, sheet: Worksheet, move: Shift) -> None:
    for table in book.tables_in(sheet):
        old, body = table.area, move.move_area(table.body, grows=True)
        has_totals = table.body.bottom < old.bottom
        move_filters(table.root, move)
        move_range(table.root, move, grows=not (move.is_rows and has_totals))
        if table.body != body:
            why = f"the Excel table {table.name} would lose its header, its totals or all its cells"
            raise book.refusal(why, "Convert it to a range in Excel first.")
        if len(table.area.columns) != len(old.columns):
            _move_columns(book, table, old, move)


def reorder_tables(book: Workbook, sheet: Worksheet, move: Reorder) -> None:
    for table in (table for table in book.tables_in(sheet) if move.reaches(table.area)):
        old, headings = table.area, table.headings
        if move.widens(old) or old.top < move.region.top or old.bottom > move.region.bottom:
            why = f"the Excel table {table.name} would be cut apart"
            raise book.refusal(why, "Convert it to a range in Excel first.")
        places = dict(zip(headings, map(move.move_line, old.columns), strict=False))
        _rename_references(book, table, {one.lower(): one for one in headings}, places=places)
        move_filters(table.root, move)
        move_range(table.root, move)
        _move_columns(book, table, old, move)


def _move_columns(book: Workbook, table: ExcelTable, old: Area, move: Shift | Reorder) -> None:
    if table.root.get("tableType", "worksheet") != "worksheet":
        why = f"the columns of the Excel table {table.name} come from a query"
        raise book.refusal(why, "Change the query in Excel.")
    columns = table.columns
    parent, ids = columns[0].getparent(), count(max(int(one.get("id", 0)) for one in columns) + 1)
    moved = {move.move_line(number): one for number, one in zip(old.columns, columns, strict=False)}
    for column in columns:
        remove(column)
    for number in table.area.columns:
        if number in moved:
            parent.append(moved[number])
        else:
            new_id = next(ids)
            add_child(parent, "tableColumn", id=str(new_id), name=f"Column{new_id}")
    parent.set("count", str(len(parent)))


def sync_tables(book: Workbook, edited: set[Worksheet]) -> None:
    """Give each column the name in its header cell, and the label in its row of totals."""
    for table in (table for table in book.tables if table.sheet in edited):
        old = table.headings
        if table.body.top > table.area.top:
            pairs = zip(table.area.columns, old, strict=False)
            new = [_read_heading(book, table, number, was) for number, was in pairs]
            if len({heading.lower() for heading in new}) < len(new):
                why = f"two columns of the Excel table {table.name} would have the same name"
                raise book.refusal(why, "Choose another name.")
            if new != old:
                _rename_references(book, table, dict(zip(map(str.lower, old), new, strict=True)))
                for column, heading in zip(table.columns, new, strict=True):
                    column.set("name", encode_text(heading).replace("\n", "_x000a_"))
        if table.body.bottom < table.area.bottom:
            _sync_totals(book, table)


def _read_heading(book: Workbook, table: ExcelTable, column: int, was: str) -> str:
    """A header cell must hold its name as text."""
    place = table.area.top, column
    cell = table.sheet.cell(place)
    value = book.value(cell)
    heading = f"{value:.15g}" if isinstance(value, float) else str(value or was)
    if len(heading) > _LONGEST_HEADING:
        why = f"the heading in {name_cell(place)} is longer than {_LONGEST_HEADING} characters"
        raise book.refusal(why, "Choose a shorter one.")
    if value != heading and cell.formula is None:
        cell.store(heading)
        table.sheet.put(place, cell)
    return heading


def _sync_totals(book: Workbook, table: ExcelTable) -> None:
    for number, column in enumerate(table.columns, table.area.left):
        cell = table.sheet.cell((table.area.bottom, number))
        if cell.formula is None:
            column.attrib.pop("totalsRowFunction", None)
            for formula in column.findall("{*}totalsRowFormula"):
                column.remove(formula)
            if not isinstance(label := book.value(cell), str):
                column.attrib.pop("totalsRowLabel", None)
            elif label != decode_text(column.get("totalsRowLabel", "")):
                column.set("totalsRowLabel", encode_text(label))


def _rename_references(
    book: Workbook,
    table: ExcelTable,
    names: dict[str, str | None] | dict[str, str],
    goes: Callable[[tuple[int, int]], bool] = lambda place: False,
    places: dict[str, int] | None = None,
) -> None:
    """`names` has each column in order, in lower case, with its new name or None.

    `places` are those of the new names, if they get another order.
    """
    order = list(names)

    def rename(token: Token, site: Site) -> str:
        at = (site.sheet, site.areas[0].corner) if site.sheet and site.areas else None
        if not token["table"] or book.find_table(token["table"], at) is not table:
            return token[0]
        items = [unquote_item(item).lower() for item in ITEM.findall(token[0]) if item[0] != "#"]
        if not items or not set(items) <= names.keys():
            return token[0]
        ends = sorted(map(order.index, items))
        if not (left := list(filter(None, map(names.get, order[ends[0] : ends[-1] + 1])))):
            return BROKEN
        left = sorted(left, key=places.__getitem__) if places else left
        new = iter([left[0], left[-1]])
        return ITEM.sub(
            lambda item: item[0] if item[0][0] == "#" else _format_item(item, next(new)), token[0]
        )

    def rename_all(text: str, site: Site) -> str:
        if "[" not in text or (
            site.sheet is table.sheet
            and site.areas
            and all(goes(a.corner) and a.left == a.right for a in site.areas)
        ):
            return text
        return TOKEN.sub(lambda token: rename(token, site), text)

    rewrite_formulas(book, rename_all)


def _format_item(item: re.Match[str], heading: str) -> str:
    if unquote_item(item[0]) == heading:
        return item[0]
    needs_brackets = item.string[item.start() - 1] != "[" and not heading.isalnum()
    return f"[{quote_item(heading)}]" if needs_brackets else quote_item(heading)
