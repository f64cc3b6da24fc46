"""Whether whole rows and columns move, or only a table's cells, so that its neighbours stay."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from onbelay.tools.office.xlsx.formulas.cell_formulas import Formula, find_formulas
from onbelay.tools.office.xlsx.formulas.tokens import TOKEN, reference_of, sheet_of
from onbelay.tools.office.xlsx.moves import Reorder, Shift, Sort
from onbelay.tools.office.xlsx.parts.areas import LAST_COLUMN, LAST_ROW, Area, column_letters
from onbelay.tools.office.xlsx.parts.workbook import Workbook, list_cells
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet


def plan_rows(
    book: Workbook,
    sheet: Worksheet,
    table: Area,
    *,
    removed: Iterable[int] = (),
    added: Iterable[int] = (),
    extends: bool = True,
) -> Shift:
    removed, added = sorted(set(removed)), sorted(added)
    top = removed[0] if removed else added[0] + 1
    region = Area(top, 1, LAST_ROW, LAST_COLUMN)
    if any(_has_neighbour(book, sheet, table, row) for row in removed) or any(
        _has_neighbour(book, sheet, table, row) and _has_neighbour(book, sheet, table, row + 1)
        for row in set(added)
    ):
        last = find_block_end(sheet, table, max([table.bottom, *added]), len(added) + 1)
        region = Area(top, table.left, last, table.right)
        first = find_block_end(sheet, table, table.bottom, 1) + 1
        for row in sheet.rows_in(Area(first, 1, last, 1)):
            filled = set(sheet.filled_columns(row))
            if {table.left - 1, table.left} <= filled or {table.right, table.right + 1} <= filled:
                why = f"the table has no room to grow between its neighbours, at row {row}"
                raise book.refusal(why, "Add empty rows below it in Excel.")
    pushed_off = Area(LAST_ROW - len(added) + 1, 1, LAST_ROW, 1)
    if table.bottom + len(added) > LAST_ROW or any(
        map(sheet.filled_columns, sheet.rows_in(pushed_off))
    ):
        raise book.refusal(f"a sheet holds {LAST_ROW:,} rows at most", "Use another sheet.")
    return Shift(True, table, region, removed, added, extends)


def plan_columns(
    book: Workbook, sheet: Worksheet, table: Area, *, removed: Iterable[int] = (), added: int = 0
) -> Shift:
    """`table` has its header in it."""
    removed = sorted(set(removed))
    if table.right + added > LAST_COLUMN:
        raise book.refusal(f"a sheet holds {LAST_COLUMN:,} columns at most", "Use another sheet.")
    left = removed[0] if removed else table.right + 1
    block = table._replace(
        top=_top_of_header(sheet, table), bottom=find_block_end(sheet, table, table.bottom, 1)
    )
    others = (set(sheet.filled_columns(row)) for row in sheet.rows if row not in block.rows)
    edge = {table.right, table.right + 1}
    if not any(not filled.isdisjoint(removed) or (added and edge <= filled) for filled in others):
        region = Area(1, left, LAST_ROW, LAST_COLUMN)
        return Shift(False, table, region, removed, [table.right] * added)
    needed = range(table.right + 1, table.right + added + 2)
    if added and any(
        n in needed for row in sheet.rows_in(block) for n in sheet.filled_columns(row)
    ):
        why = "the table has no room to grow between its neighbours"
        raise book.refusal(why, "Add empty columns beside it in Excel.")
    return Shift(False, table, block._replace(left=left), removed, [table.right] * added)


def plan_reorder(
    sheet: Worksheet, table: Area, targets: Mapping[int, int], titles: Iterable[int]
) -> Reorder:
    """`table` has its header and its totals in it. Titles, remarks and other tables stay."""
    bottom = find_block_end(sheet, table, table.bottom, 1)
    while bottom > table.bottom and _is_a_remark(sheet, table.in_row(bottom)):
        bottom -= 1
    columns = range(min(targets), max(targets) + 1)
    filled = [row for row in sheet.rows if any(n in columns for n in sheet.filled_columns(row))]
    top = table.top if any(row < table.top for row in filled) else 1
    bottom = bottom if any(row > bottom for row in filled) else LAST_ROW
    move = Reorder(Area(top, columns[0], bottom, columns[-1]), targets, frozenset(titles))
    exceptions = {}
    for area in filter(move.affects, sheet.merged):  # it shows its first cell, which must stay so
        first = min(area.columns, key=move.move_line)
        exceptions[area.corner] = move.move_line(first)
        exceptions[area.top, first] = move.move_line(area.left)
    return replace(move, exceptions=exceptions)


def _is_a_remark(sheet: Worksheet, row: Area) -> bool:
    first, *others = [column for column in sheet.filled_columns(row.top) if column in row.columns]
    cell = sheet.cell((row.top, first))
    return not others and cell.kind != "n" and cell.formula is None


def plan_sort(book: Workbook, sheet: Worksheet, table: Area, order: Sequence[int]) -> Sort:
    targets = {old: new for old, new in zip(order, sorted(order), strict=True) if old != new}
    region = table._replace(top=min(order), bottom=max(order))
    tall = [area for area in sheet.merged if area.top < area.bottom]
    for area in filter(region.overlaps, tall):
        why = f"rows with the merged cells {area} cannot be sorted"
        raise book.refusal(why, "Unmerge them in Excel.")
    whole = region._replace(left=1, right=LAST_COLUMN)
    is_alone = not any(_has_neighbour(book, sheet, table, row) for row in targets)
    staying = _find_running_columns(book, sheet, table, set(order))
    return Sort(
        whole if is_alone and not any(map(whole.overlaps, tall)) else region, targets, staying
    )


def _find_running_columns(
    book: Workbook, sheet: Worksheet, table: Area, rows: set[int]
) -> frozenset[int]:
    staying: set[int] = set()
    counts: Counter[int] = Counter()
    known: dict[object, bool] = {}
    for formula in find_formulas(sheet):
        row, column = formula.place
        if formula.array and formula.array.top < formula.array.bottom:
            staying.update(formula.array.columns if formula.array.overlaps(table) else ())
        elif row in rows and column in table.columns:
            if (key := (column, formula.shape)) not in known:
                known[key] = _reads_other_rows(formula, sheet, table)
            counts[column] += known[key]
    running = {column for column, count in counts.items() if 2 * count >= len(rows)}
    cells = ((row, column) for row in rows for column in running)
    if typed := [(sheet, p) for p in cells if not sheet.has_formula(p) and sheet.cell(p).stored]:
        book.concerns.append(f"would sort the rows without the values of {list_cells(typed)} in")
    if staying := staying | running:
        letters = ", ".join(map(column_letters, sorted(staying)))
        book.notes.append(
            f"Column {letters} has formulas that read other rows, so it stayed in place and was "
            "computed again."
        )
    return frozenset(staying)


def _reads_other_rows(formula: Formula, sheet: Worksheet, table: Area) -> bool:
    for token in TOKEN.finditer(formula.text):
        found = reference_of(token)
        if found and sheet_of(token) in ("", sheet.title) and found.area.overlaps(table):
            is_own_row = found.area.top == found.area.bottom == formula.place[0]
            if not is_own_row and not (found.fixed[0] and found.fixed[2]):
                return True
    return False


def _has_neighbour(book: Workbook, sheet: Worksheet, table: Area, row: int) -> bool:
    if any(not table.left <= column <= table.right for column in sheet.filled_columns(row)):
        return True
    areas = (other.area for other in book.tables_in(sheet))
    return any(row in area.rows and not area.overlaps(table) for area in areas)


def _top_of_header(sheet: Worksheet, table: Area) -> int:
    """Merged cells right above a header group its columns, or give it a title."""
    top = table.top
    for area in sorted(sheet.merged, key=lambda area: -area.bottom):
        is_within = table.left <= area.left and area.right <= table.right
        if is_within and area.top < top <= area.bottom + 1:
            top = area.top
    return top


def find_block_end(sheet: Worksheet, table: Area, last: int, gap: int) -> int:
    """The last row from `last` on, in the table's columns, before so many empty ones."""
    row = last
    while (row := row + 1) <= last + gap:
        if any(column in table.columns for column in sheet.filled_columns(row)):
            last = row
    return last
