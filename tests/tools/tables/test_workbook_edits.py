"""What an edit stores in a workbook's cells. The files are not written by their reader."""

import re
import zipfile
from datetime import date, datetime, time

import openpyxl
import pytest
import xlsxwriter

from onbelay import ToolError
from onbelay.tools.documents.conversion import Conversion
from onbelay.tools.documents.reading import workbook_text
from tests.scripts import answer, call, contents, play, use
from tests.tools.tables.test_layouts import rows_of
from tests.tools.tables.test_tables import ask

STOCK = [["item", "n"], ["Tea", 1], ["Pie", 6], ["Bun", 2]]


def save(folder, rows, finish=lambda book, sheet: None):
    """A cell is a value, or a value and its format. For a formula, the second is its value."""
    with xlsxwriter.Workbook(folder / "t.xlsx", {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet("My stock")
        for number, row in enumerate(rows):
            for column, cell in enumerate(row):
                value, more = cell if isinstance(cell, tuple) else (cell, None)
                if str(value).startswith("="):
                    sheet.write_formula(number, column, value, None, more or 0)
                else:
                    sheet.write(
                        number, column, value, more and book.add_format({"num_format": more})
                    )
        finish(book, sheet)


def edited(folder, sql, **options):
    result = use(folder, "edit_table", path="t.xlsx", sql=sql, **options)
    assert result.status == "ok", result
    return openpyxl.load_workbook(folder / "t.xlsx")["My stock"]


@pytest.mark.parametrize(
    ("old", "value", "new", "shown"),
    [
        ((0.05, "0%"), "v * 3", 0.15, "0%"),
        ((0.05, "0%"), "'7%'", 0.07, "0%"),
        ((0.05, "0%"), "replace(v, '%', '')", 5, "General"),
        ((2.5, '"£"0.00'), "v + 1", 3.5, '"£"0.00'),
        ((2.5, '"£"0.00'), "'€4'", 4, '"€"#,##0.00'),
        ((123, "00000"), "'00456'", 456, "00000"),
        ("007", "'008'", "008", "General"),
        ("£2.50", "v * 2", "£5.00", "General"),
        (5551, "'+441715551'", "+441715551", "General"),
        (2, "'2.50'", 2.5, "General"),
        ("x", "'=A1'", "=A1", "General"),
        (True, "false", False, "General"),
        (date(2026, 1, 2), "'2026-03-04'", datetime(2026, 3, 4), "dd/mm/yyyy"),
        ("25/01/2026", "'2026-03-04'", "04/03/2026", "General"),
        ((time(8, 30), "hh:mm"), "'9:15'", time(9, 15), "hh:mm"),
        ((time(8, 30), "hh:mm"), "TIME '09:15'", time(9, 15), "hh:mm"),
        ("08:30", "TIME '09:15'", "09:15", "General"),
        ((2.5, "0.00"), "NULL", None, "0.00"),
    ],
)
def test_a_value_is_stored_like_the_one_before(folder, old, value, new, shown):
    save(folder, [["item", "v"], ["Tea", old], ["Pie", old]])
    cell = edited(folder, f"UPDATE t SET v = {value} WHERE item = 'Tea'")["B2"]
    assert (cell.value, cell.number_format) == (new, shown) and cell.data_type != "f"


@pytest.mark.slow
def test_new_and_empty_cells_take_the_form_of_their_column(folder):
    save(folder, [["item", "off"], ["Tea", (0.05, "0%")], ["Pie"], ["Bun", (0.1, "0%")]])
    edited(folder, "UPDATE t SET off = 7 WHERE off IS NULL; INSERT INTO t VALUES ('Jam', 20)")
    page = edited(folder, "ALTER TABLE t ADD twice; UPDATE t SET twice = off * 2")
    assert [row[1:] for row in page.values][2::2] == [(0.07, 14), (0.2, 40)]
    assert rows_of(ask(folder, "SELECT sum(off) AS a, sum(twice) AS b FROM t")) == ["a,b", "42,84"]


@pytest.mark.parametrize(
    ("total", "after"), [(["Total", 9], 12), ([None, ("=SUM(B2:B4)", 0)], "=SUM(B2:B5)")]
)
def test_totals_follow_and_an_average_goes_last(folder, total, after):
    save(folder, [*STOCK, total])
    page = edited(
        folder, "INSERT INTO t VALUES ('Jam', 3); INSERT INTO t SELECT 'Average', avg(n) FROM t"
    )
    assert list(page.values)[4:] == [("Jam", 3), (total[0], after), ("Average", 3)]
    assert rows_of(ask(folder, "SELECT sum(n) AS n FROM t")) == ["n", "12"]


def test_a_row_joins_its_group_above_the_subtotal(folder):
    north, south = [["N", 1], ["N", 2], ["Subtotal", ("=SUM(B2:B3)", 3)]], [["S", 4], ["S", 8]]
    save(folder, [["area", "n"], *north, *south, ["Subtotal", 12], ["Total", 15]])
    page = edited(folder, "INSERT INTO t VALUES ('N', 5); DELETE FROM t WHERE n = 4")
    assert [n for _, n in page.values] == ["n", 1, 2, 5, "=SUM(B2:B4)", 8, 8, 16]


def test_a_sheet_is_sorted_with_its_formulas(folder):
    rows = [[*row, (f"=B{n}*2", row[1] * 2)] for n, row in enumerate(STOCK[1:], 2)]
    save(folder, [["item", "n", "twice"], *rows, ["Total", 9]])
    page = edited(folder, "SELECT * FROM t ORDER BY twice DESC")
    assert list(page.values)[1:] == [
        ("Pie", 6, "=B2*2"),
        ("Bun", 2, "=B3*2"),
        ("Tea", 1, "=B4*2"),
        ("Total", 9, None),
    ]


def test_a_formula_is_not_replaced_unasked_and_no_value_is_dropped(folder):
    save(folder, [["item", "n", "twice"], ["Tea", 1, ("=B2*2", 2)], ["Pie", 3, ("=B3*2", 6)]])
    before = contents(folder)
    steps = [call("edit_table", path="t.xlsx", sql="UPDATE t SET twice = 9"), answer()]
    assert play(folder, steps)[0].status == "needs_human" and contents(folder) == before
    control = use(folder, "edit_table", path="t.xlsx", sql="UPDATE t SET item = repeat('x', 40000)")
    assert control.status == "error" and contents(folder) == before
    page = edited(folder, "INSERT INTO t VALUES ('Jam', 4, 99), ('Bun', 5, NULL)")
    assert page["C4"].value == 99


@pytest.mark.slow
def test_a_far_formatted_cell_sends_no_change_to_another_sheet(folder):
    def finish(book, sheet):
        sheet.write_blank(1_048_575, 16_383, None, book.add_format({"bold": True}))
        other = book.add_worksheet("Other")
        for number, row in enumerate(STOCK):
            other.write_row(number, 0, row)

    save(folder, STOCK, finish)
    unnamed = use(folder, "edit_table", path="t.xlsx", sql="UPDATE t SET n = 0")
    assert unnamed.error_code == "not_found" and "my_stock, other" in unnamed.message
    use(folder, "edit_table", path="t.xlsx", sql="UPDATE my_stock SET n = 0")
    assert (
        ask(folder, "SELECT (SELECT sum(n) FROM my_stock) AS a, sum(n) AS b FROM other")
        == "a,b\n0,9"
    )


def test_a_label_that_is_merged_down_holds_for_its_rows(folder):
    rows = [["area", "item", "n"], ["", "Tea", 1], ["", "Pie", 2], ["S", "Bun", 4]]
    save(folder, rows, lambda book, sheet: sheet.merge_range("A2:A3", "N"))
    edited(folder, "UPDATE t SET area = 'North' WHERE area = 'N'")
    edited(folder, "DELETE FROM t WHERE item = 'Tea'")
    assert ask(folder, "FROM t") == "area,item,n\nNorth,Pie,2\nS,Bun,4"


def rewrite_sheet(folder, old, new):
    with zipfile.ZipFile(folder / "t.xlsx") as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    parts[name] = re.sub(old, new, parts[name := "xl/worksheets/sheet1.xml"])
    with zipfile.ZipFile(folder / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("</sheetData>", r'\g<0><mergeCells><mergeCell ref="D1:XFD1048576"/></mergeCells>'),
        ("</sheetData>", r'\g<0><mergeCells><mergeCell ref="D2:D1048576"/></mergeCells>'),
        ('<dimension ref="[^"]*"', '<dimension ref="A1:XFD1048576"'),
    ],
)
def test_a_vast_empty_area_costs_nothing(folder, old, new):
    save(folder, STOCK)
    rewrite_sheet(folder, old, new)
    assert use(folder, "edit_table", path="t.xlsx", sql="UPDATE t SET n = n + 1").status == "ok"
    assert ask(folder, "SELECT sum(n) AS n FROM t") == "n\n12"


@pytest.mark.parametrize(
    "cells",
    [
        '<c r="XFD1048576"><v>1</v></c>',
        '<c r="XFD1048576"><f>1</f></c>',
        '<c r = "XFD1048576"><v>1</v></c>',
        "<c/>" * 9000 + "<c><v>1</v></c>",
    ],
    ids=["value", "formula", "spaced", "unnamed"],
)
def test_cells_that_lie_far_apart_are_refused(folder, cells):
    save(folder, STOCK)
    rewrite_sheet(folder, "</sheetData>", rf'<row r="1048576">{cells}</row>\g<0>')
    assert "spread over 1,048,576 rows" in use(folder, "query_database", sql="FROM t").message
    with pytest.raises(ToolError, match="spread over"):
        workbook_text("t.xlsx", contents(folder)["t.xlsx"], Conversion("t.xlsx"))


def test_an_ods_cell_that_repeats_without_end_is_refused(folder):
    cell = '<t:table-cell t:number-columns-repeated="16384"><t:p>x</t:p></t:table-cell>'
    row = f'<t:table-row t:number-rows-repeated="1048576">{cell}</t:table-row>'
    with zipfile.ZipFile(folder / "t.ods", "w") as archive:
        archive.writestr("content.xml", f'<t:table xmlns:t="table">{row}</t:table>')
    assert "spread over 1,048,576 rows" in use(folder, "query_database", sql="FROM t").message
