"""What a new row takes over from the one above it, and a new column from the one to its left."""

from collections.abc import Mapping
from copy import deepcopy

from onbelay.tools.office.xlsx.formulas.cell_formulas import find_formulas
from onbelay.tools.office.xlsx.formulas.tokens import copy_formula
from onbelay.tools.office.xlsx.moves import Shift
from onbelay.tools.office.xlsx.parts.areas import LAST_COLUMN, Area, Place, parse_areas
from onbelay.tools.office.xlsx.parts.cells import Cell, format_attributes
from onbelay.tools.office.xlsx.parts.styles import Styles
from onbelay.tools.office.xlsx.parts.workbook import Workbook
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet

_ROW_FORMATS = ("s", "customFormat", "ht", "customHeight", "outlineLevel")


def copy_formats_down(sheet: Worksheet, move: Shift, sources: Mapping[int, int]) -> None:
    """`sources` has, for each new row, the row that it continues."""
    for row, source in sources.items():
        if len(move.region.columns) == LAST_COLUMN:
            formats = {k: v for k, v in sheet.row_attributes(source).items() if k in _ROW_FORMATS}
            sheet.put_row(row, f'<row r="{row}"{format_attributes(formats)}/>'.encode())
        above = sheet.cells_in(move.table.in_row(source))
        styled = {
            column: Cell({"s": str(cell.style)}).serialise((row, column))
            for (_, column), cell in above
            if cell.style
        }
        sheet.put_cells(row, sheet.cells(row) | styled)


def copy_formulas_down(
    book: Workbook, sheet: Worksheet, table: Area, sources: Mapping[int, int]
) -> list[Place]:
    """Give new rows the formulas and sparklines above. Returns the cells that got a formula."""
    above: dict[int, dict[int, tuple[str, Cell]]] = {row: {} for row in sources.values()}
    for excel_table in book.tables_in(sheet):
        body = excel_table.body
        for column, element in zip(body.columns, excel_table.columns, strict=False):
            if (text := element.findtext("{*}calculatedColumnFormula")) and column in table.columns:
                for row in (row for row in above if row in body.rows):
                    above[row][column] = copy_formula(text, row - body.top, 0), Cell()
    for formula in find_formulas(sheet):
        row, column = formula.place
        is_single = formula.source and (not formula.array or formula.array.shape == (1, 1))
        if row in above and column in table.columns and is_single:
            above[row][column] = formula.text, sheet.cell(formula.place)
    filled = []
    for row, source in sources.items():
        for column, (text, model) in above[source].items():
            cell = sheet.cell(place := (row, column))
            cell.formula = copy_formula(text, row - source, 0)
            if model.array:
                cell.formula_attributes = {"t": "array", "ref": str(Area.of(place))}
                cell.attributes |= {k: v for k, v in model.attributes.items() if k == "cm"}
            sheet.put(place, cell)
            filled.append(place)
    _copy_sparklines(sheet, sources)
    return filled


def copy_merges_down(sheet: Worksheet, table: Area, sources: Mapping[int, int]) -> None:
    """Copy the merges within one row, unless they would hide values of the new row."""
    models = set(sources.values())
    for merge in sheet.root.findall("{*}mergeCells/{*}mergeCell"):
        for area in parse_areas(merge.get("ref")):
            if area.top == area.bottom and area.top in models and area.left in table.columns:
                for row in (row for row, source in sources.items() if source == area.top):
                    if not set(sheet.filled_columns(row)) & set(area.columns[1:]):
                        merge.addnext(twin := deepcopy(merge))
                        twin.set("ref", str(area.in_row(row)))
                merge.getparent().set("count", str(len(merge.getparent())))


def copy_formats_across(styles: Styles, sheet: Worksheet, table: Area, added: int) -> None:
    """Fonts, fills and borders. A number format is for what its own column holds."""
    for (row, _), cell in list(sheet.cells_in(table._replace(left=table.right))):
        if style := styles.with_format(cell.style, "General"):
            for column in range(table.right + 1, table.right + added + 1):
                sheet.put((row, column), Cell({"s": str(style)}))


def _copy_sparklines(sheet: Worksheet, sources: Mapping[int, int]) -> None:
    for line in list(sheet.root.iter("{*}sparkline")):
        for area in parse_areas(line.findtext("{*}sqref")) if line.findtext("{*}f") else ():
            for row in (row for row, source in sources.items() if source == area.top):
                line.getparent().append(twin := deepcopy(line))
                twin.find("{*}sqref").text = str(area.in_row(row))
                twin.find("{*}f").text = copy_formula(line.findtext("{*}f"), row - area.top, 0)
