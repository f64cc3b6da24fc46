"""Columns of a workbook change places, and no result changes unasked."""

import io
from itertools import permutations

import pytest

from onbelay.tools.errors import ToolError
from tests.tools.office.workbooks import (
    BY_LIBREOFFICE,
    SHEET,
    column,
    edit,
    find,
    furnish,
    opened,
    patch,
    sales,
    writing,
)

SWAP = {2: 3, 3: 2}
NET_FIRST = {4: 1, 1: 2, 2: 3, 3: 4}
TABLE = "xl/tables/table1.xml"


def with_formula(text, cell="G1"):
    return sales(lambda book, sheet: sheet.write_formula(cell, text))


@pytest.mark.parametrize("writer", ["XlsxWriter", "LibreOffice"])
def test_all_follows_a_moved_column(writer):
    shop = sales(furnish) if writer == "XlsxWriter" else BY_LIBREOFFICE.read_bytes()
    done = edit(shop, column_moves=NET_FIRST)
    data, sheet = done.data, opened(done.data)
    assert (done.concerns, done.notes) == ([], [])
    assert [cell.value for cell in sheet[2][:4]] == ["=C2*D2", "Pens", 3, 2]
    assert (sheet["A6"].value, sheet["A6"].number_format) == ("=SUM(A2:A5)", "0.00")
    assert (sheet["B6"].value, sheet["A8"].value) == ("Total", "Prices of May")
    assert column(data, "A", "My report", formulas=True)[::2] == ["=Sales!A6*2", "=Sales!B4"]
    assert column(data, "A", "My report") == [74, 10, "Paper"]
    assert sheet["B4"].comment.text == "From Acme" and sheet["B5"].hyperlink
    assert sheet.column_dimensions["D"].width > 19 > sheet.column_dimensions["C"].width
    assert "Sales!$D$2:$D$5" in find(data, "xl/workbook.xml", "//definedName")
    assert find(data, SHEET, "//mergeCell/@ref | //autoFilter/@ref") == ["A1:D5", "A8:C8"]
    assert find(data, SHEET, "//cfRule[@type='expression']/formula") == ["$C2>2"]
    assert find(data, SHEET, "//dataValidation/@sqref") == ["D2:D5"]
    assert find(data, "xl/charts/chart1.xml", "//f") == ["Sales!$B$2:$B$5", "Sales!$A$2:$A$5"]


@pytest.mark.parametrize("order", list(permutations([2, 3, 4]))[1:])
def test_no_order_changes_a_lookup_or_a_sum(order):
    text = '=VLOOKUP("Ink",A2:D5,3,0)+INDEX(A:D,2,4)*100+SUM(B2:D2)*1000+SUM(C:C)'
    moves = {old: new for new, old in enumerate(order, 2) if old != new}
    done = edit(with_formula(text), column_moves=moves)
    assert (done.concerns, column(done.data, "G")) == ([], [10 + 600 + 11000 + 16.5])


@pytest.mark.parametrize(
    ("text", "new", "asks"),
    [
        ("=SUM(B2:C2)", "=SUM(B2:C2)", False),
        ("=SUM(C2:D2)", "=SUM(B2:D2)", True),
        ("=INDEX(A2:D2,2)", "=INDEX(A2:D2,2)", True),
        ('=INDIRECT("B2")', '=INDIRECT("B2")', True),
    ],
)
def test_a_result_that_would_change_asks(text, new, asks):
    done = edit(with_formula(text), column_moves=SWAP)
    assert column(done.data, "G", formulas=True) == [new]
    assert done.concerns == ["may change the results of the formulas of Sales!G1 in"] * asks


def test_a_new_column_within_a_range_joins_it():
    change = {"added_columns": 1, "values": {(1, 5): "New"}, "column_moves": {5: 3, 3: 4, 4: 5}}
    done = edit(with_formula("=SUM(B2:C2)"), **change)
    assert column(done.data, "H", formulas=True) == ["=SUM(B2:D2)"]
    assert done.concerns == [] and "ranges take it in" in done.notes[0]


@pytest.mark.parametrize(
    ("extend", "moves", "why"),
    [
        (lambda s: s.write("G1", '=VLOOKUP("Ink",A2:D5,3,0)'), NET_FIRST, "must stay first"),
        (lambda s: s.write("D2", "=SUM(B2:C2)"), {4: 3, 3: 4}, "in its own range B2:C2"),
        (lambda s: s.merge_range("A6:B6", "Total"), SWAP, "merged cells A6:B6"),
        (lambda s: s.write_array_formula("B6:C6", "{=B2:C2}"), SWAP, "one formula"),
    ],
)
def test_what_cannot_follow_is_refused(extend, moves, why):
    with pytest.raises(ToolError, match=why):
        edit(sales(lambda book, sheet: extend(sheet)), column_moves=moves)


def test_a_merged_label_stays_in_sight():
    data = sales(lambda _, sheet: (sheet.merge_range("A6:C6", "Total"), sheet.write("G1", "=A6")))
    sheet = opened(edit(data, column_moves={1: 3, 3: 1}).data)
    assert (sheet["A1"].value, sheet["A6"].value, sheet["G1"].value) == ("Price", "Total", "=A6")


@pytest.mark.parametrize(
    ("area", "rule", "new", "asks"),
    [
        ("C2:D5", "=C2>1", ["B2:B5 D2:D5", "B2>1"], False),
        ("C2:C5", "=C2>B2", ["B2:B5", "B2>C2"], False),
        ("C2:D5", "=C2>B2", ["B2:B5 D2:D5", "B2>A2"], True),
    ],
)
def test_a_rule_goes_with_its_columns(area, rule, new, asks):
    data = sales(lambda _, s: s.conditional_format(area, {"type": "formula", "criteria": rule}))
    done = edit(data, column_moves=SWAP)
    assert find(done.data, SHEET, "//conditionalFormatting/@sqref | //formula") == new
    assert done.concerns == ["would change the cells read by the rule for C2 in"] * asks


def test_an_excel_table_keeps_its_columns_references_and_filter():
    with writing(file := io.BytesIO()) as book:
        sheet = book.add_worksheet("Sales")
        columns = [{"header": name} for name in ("Item", "Jan", "Feb", "Mar")]
        sheet.add_table("A1:D5", {"name": "S", "columns": columns, "data": [["x", 1, 2, 4]] * 4})
        sheet.write_formula("G1", "=SUM(S[[Jan]:[Mar]])+SUM(S[Jan])")
    mark = '<autoFilter ref="A1:D5"><filterColumn colId="1"/></autoFilter>'
    done = edit(patch(file.getvalue(), TABLE, "<autoFilter[^>]*>", mark), column_moves=SWAP)
    assert find(done.data, TABLE, "//tableColumn/@name") == ["Item", "Feb", "Jan", "Mar"]
    assert find(done.data, TABLE, "//@colId") == ["2"]
    assert column(done.data, "G", formulas=True) == ["=SUM(S[[Feb]:[Mar]])+SUM(S[Jan])"]
    assert (done.concerns, column(done.data, "G")) == ([], [32])
