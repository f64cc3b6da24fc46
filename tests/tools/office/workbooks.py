"""Workbooks as XlsxWriter writes them, and ways to look into them that are not our own."""

import io
import re
import warnings
import zipfile
from contextlib import contextmanager
from pathlib import Path

import openpyxl
import xlsxwriter
from lxml import etree
from PIL import Image

from onbelay.tools.office.xlsx.editing import SheetEdit, edit_sheet

SHEET = "xl/worksheets/sheet1.xml"
SALES = [("Pens", 3, 2.0), ("Ink", 1, 10.0), ("Paper", 5, 4.0), ("Clips", 2, 0.5)]
BY_LIBREOFFICE = Path(__file__).parent / "samples" / "shop.xlsx"


@contextmanager
def writing(file, **options):
    with xlsxwriter.Workbook(file, {"in_memory": True, **options}) as book:
        yield book


def sales(extend=lambda book, sheet: None, **options):
    """Rows 2 to 5 of A to D, with `=B*C` in D and its sum in D6."""
    with writing(file := io.BytesIO(), **options) as book:
        sheet = book.add_worksheet("Sales")
        sheet.write_row(0, 0, ["Item", "Qty", "Price", "Net"], book.add_format({"bold": True}))
        money = book.add_format({"num_format": "0.00"})
        for row, (item, quantity, price) in enumerate(SALES, 2):
            sheet.write_row(row - 1, 0, [item, quantity, price])
            sheet.write_formula(f"D{row}", f"=B{row}*C{row}", money, quantity * price)
        sheet.write("A6", "Total")
        sheet.write_formula("D6", "=SUM(D2:D5)", money, 37)
        extend(book, sheet)
    return file.getvalue()


def picture():
    Image.new("RGB", (12, 12), "red").save(file := io.BytesIO(), "PNG")
    return file


def furnish(book, sheet):
    """Nearly all that a sheet can have."""
    sheet.set_header("&L&G&CAcme prices", {"image_left": "logo.png", "image_data_left": picture()})
    sheet.insert_image("G4", "photo.png", {"image_data": picture()})
    sheet.insert_textbox("G12", "Ask Acme")
    sheet.insert_checkbox("A9", True)
    sheet.insert_button("G20", {"caption": "Call Acme"})
    sheet.write_comment("A4", "From Acme")
    sheet.write_url("A5", "https://shop.example/clips", string="Clips")
    sheet.merge_range("A8:C8", "Prices of May", book.add_format())
    sheet.set_column("C:C", 20)
    sheet.set_row(3, 30)
    sheet.autofilter("A1:D5")
    sheet.print_area("A1:D6")
    sheet.set_h_pagebreaks([4])
    rule = {"type": "formula", "criteria": "=$B2>2", "format": book.add_format({"italic": True})}
    sheet.conditional_format("A2:D5", rule)
    sheet.conditional_format("D2:D5", {"type": "data_bar", "data_bar_2010": True})
    sheet.data_validation("C2:C5", {"validate": "decimal", "criteria": ">", "value": 0})
    book.define_name("Prices", "=Sales!$C$2:$C$5")
    report = book.add_worksheet("My report")
    report.write_formula("A1", "=Sales!D6*2", None, 74)
    report.write_formula("A2", "=MAX(Prices)", None, 10)
    report.write_formula("A3", "=Sales!A4", None, "Paper")
    report.write_dynamic_array_formula("C1:C4", "=Sales!C2:C5*2", None, 4)
    report.write_column("C2", [20, 8, 1])
    report.add_sparkline("E1", {"range": "Sales!D2:D5"})
    chart = book.add_chart({"type": "column"})
    chart.add_series({"categories": "=Sales!$A$2:$A$5", "values": "=Sales!$D$2:$D$5"})
    chart.set_title({"name": "Acme in May"})
    report.insert_chart("G1", chart)
    notes = book.add_worksheet("Notes")
    notes.write("A1", "Nothing here reads the sales")
    notes.write_formula("A2", "=LEN(A1)", None, 28)


def edit(data, **change):
    where = {"sheet": "Sales", "rows": range(2, 6), "columns": range(1, 5), "header": 1}
    done = edit_sheet("shop.xlsx", data, SheetEdit(**where | change))
    for name, content in parts(done.data).items():
        if name.endswith((".xml", ".rels")):
            etree.fromstring(content)
    return done


def parts(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def changed_parts(old, new):
    old, new = parts(old), parts(new)
    return {name for name in old | new if old.get(name) != new.get(name)}


def repack(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def patch(data, part, pattern, new):
    files = parts(data)
    files[part], count = re.subn(pattern.encode(), new.encode(), files[part], flags=re.DOTALL)
    assert count
    return repack(files)


def find(data, part, path):
    """Texts by XPath, with no namespaces to mind."""
    root = etree.fromstring(parts(data)[part])
    for element in root.iter():
        element.tag = etree.QName(element).localname
    return [one if isinstance(one, str) else one.text for one in root.xpath(path)]


def opened(data, title=None, **options):
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(data), **options)
    return book[title] if title else book.worksheets[0]


def column(data, letter, title=None, formulas=False):
    cells = [cell.value for cell in opened(data, title, data_only=not formulas)[letter]]
    while cells and cells[-1] is None:
        cells.pop()
    return cells
