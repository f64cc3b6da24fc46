"""Rows and columns of a workbook are added, dropped and sorted, and all else follows."""

import io

import pytest

from onbelay.tools.errors import ToolError
from tests.tools.office.workbooks import (
    BY_LIBREOFFICE,
    SALES,
    SHEET,
    column,
    edit,
    find,
    furnish,
    opened,
    parts,
    patch,
    repack,
    sales,
    writing,
)

GLUE = {1: "Glue", 2: 2, 3: 30}
REPORT, CHART, TABLE = "xl/worksheets/sheet2.xml", "xl/charts/chart1.xml", "xl/tables/table1.xml"


@pytest.fixture(params=["XlsxWriter", "LibreOffice"])
def shop(request):
    return sales(furnish) if request.param == "XlsxWriter" else BY_LIBREOFFICE.read_bytes()


def names(data):
    return set(find(data, "xl/workbook.xml", "//definedName"))


def test_all_follows_a_deleted_row(shop):
    done = edit(shop, deleted_rows=[2])
    data, sheet = done.data, opened(done.data)
    assert done.concerns == []
    assert column(data, "D", formulas=True) == ["Net", "=B2*C2", "=B3*C3", "=B4*C4", "=SUM(D2:D4)"]
    assert column(data, "A", "My report") == [62, 10, "Paper"]
    assert column(data, "C", "My report") in ([20, 8, 1], [20, 8, 1, "#N/A"])  # a spill, or fixed
    assert names(data) == {"Sales!$A$1:$D$4", "Sales!$A$1:$D$5", "Sales!$C$2:$C$4"}
    assert (sheet["A3"].comment.text, sheet.row_dimensions[3].height) == ("From Acme", 30)
    assert sheet["A4"].hyperlink.target == "https://shop.example/clips"
    assert find(data, SHEET, "//mergeCell/@ref | //autoFilter/@ref") == ["A1:D4", "A7:C7"]
    assert find(data, SHEET, "//conditionalFormatting/@sqref | //sqref") == [
        "A2:D4",
        *["D2:D4"] * 2,
    ]
    assert find(data, SHEET, "//cfRule[@type='expression']/formula") == ["$B2>2"]
    assert find(data, SHEET, "//dataValidation/@sqref | //brk/@id") == ["C2:C4", "3"]
    assert find(data, "xl/drawings/drawing1.xml", "//*[pic]/from/row") == ["2"]
    assert find(data, "xl/drawings/vmlDrawing1.vml", "//Row") == ["2"]
    assert find(data, REPORT, "//sparkline/f") == ["Sales!D2:D4"]
    assert find(data, CHART, "//f") == ["Sales!$A$2:$A$4", "Sales!$D$2:$D$4"]
    assert find(data, CHART, "//pt/v") == ["Ink", "Paper", "Clips", "10", "20", "1"]


def test_a_deleted_row_takes_its_comment_and_link_and_asks_about_what_read_it(shop):
    done = edit(shop, deleted_rows=[4, 5])
    assert done.concerns == ["would turn the formulas of My report!A3 into #REF! in"]
    assert done.notes == ["The comments on Sales!A4 went with their cells."]
    assert column(done.data, "A", "My report") == [32, 10, "#REF!"]
    everything = b"".join(parts(done.data).values())
    assert not any(text in everything for text in (b"From Acme", b"shop.example", b'"Note"'))


def test_a_new_row_continues_the_table(shop):
    done = edit(shop, new_rows=[GLUE])
    data = done.data
    assert (done.notes, done.concerns) == ([], [])
    assert column(data, "D", formulas=True)[-2:] == ["=B6*C6", "=SUM(D2:D6)"]
    assert column(data, "A", "My report") == [194, 30, "Paper"]
    assert opened(data)["D6"].number_format == "0.00"
    assert names(data) == {"Sales!$A$1:$D$6", "Sales!$A$1:$D$7", "Sales!$C$2:$C$6"}
    assert find(data, SHEET, "//dataValidation/@sqref | //sqref") == ["C2:C6", "D2:D6"]
    assert find(data, CHART, "//val//v") == ["6", "10", "20", "1", "60"]


def test_a_row_of_averages_is_no_data():
    done = edit(sales(furnish), summary_rows=[(5, {1: "Average", 4: 9.25})])
    assert column(done.data, "D", formulas=True)[-2:] == [9.25, "=SUM(D2:D5)"]
    assert find(done.data, SHEET, "//autoFilter/@ref") == ["A1:D5"]


def test_all_follows_a_dropped_column(shop):
    done = edit(shop, dropped_columns=[2])
    assert done.concerns[0].startswith("would turn the formulas of Sales!D2, Sales!D3")
    assert column(done.data, "C", formulas=True)[4:] == ["=#REF!*B5", "=SUM(C2:C5)"]
    assert "Sales!$B$2:$B$5" in names(done.data)
    assert opened(done.data).column_dimensions["B"].width > 19
    assert find(done.data, SHEET, "//mergeCell/@ref | //autoFilter/@ref") == ["A1:C5", "A8:B8"]


def test_a_dropped_column_spares_what_stands_below_the_table(shop):
    data = edit(shop, dropped_columns=[1]).data
    assert column(data, "A")[:8] == ["Qty", 3, 1, 5, 2, "Total", None, "Prices of May"]
    assert column(data, "C", formulas=True)[1] == "=A2*B2"


def test_a_new_column_looks_like_its_neighbour(shop):
    data = edit(shop, added_columns=1, values={(1, 5): "Tax", (2, 5): 0.125}).data
    sheet = opened(data)
    assert (sheet["E1"].font.b, sheet["E2"].number_format) == (True, "General")
    assert sheet.auto_filter.ref == "A1:E5"
    assert "Sales!$A$1:$E$6" in names(data)


def test_sorted_rows_take_along_what_they_have(shop):
    done = edit(shop, order=[5, 3, 2, 4])
    data, sheet = done.data, opened(done.data)
    assert (done.notes, done.concerns) == ([], [])
    assert column(data, "D") == ["Net", 1, 10, 6, 20, 37]
    assert column(data, "D", formulas=True)[1:] == [
        *(f"=B{n}*C{n}" for n in range(2, 6)),
        "=SUM(D2:D5)",
    ]
    assert (sheet["A5"].comment.text, sheet.row_dimensions[5].height) == ("From Acme", 30)
    assert sheet["A2"].hyperlink.target == "https://shop.example/clips"
    assert find(data, SHEET, "//cfRule[@type='expression']/formula") == ["$B2>2"]
    assert column(data, "A", "My report") == [74, 10, "Paper"]
    assert column(data, "C", "My report") == [1, 20, 4, 8]


def running(book, sheet):
    sheet.write("E1", "So far")
    for row, total in zip(range(2, 6), [6, 16, 36, 37], strict=True):
        sheet.write_formula(f"E{row}", f"=E{row - 1}+D{row}" if row > 2 else "=D2", None, total)
        sheet.write_formula(f"F{row}", f"=SUM($D$2:D{row})/SUM($D$2:$D$5)", None, total / 37)


def test_running_sums_stay_right():
    done = edit(sales(running), columns=range(1, 7), order=[5, 4, 3, 2])
    assert column(done.data, "E") == ["So far", 1, 21, 31, 37]
    assert "Column E, F" in done.notes[0]
    data = edit(sales(running), columns=range(1, 7), new_rows=[GLUE]).data
    assert column(data, "E")[-2:] == [37, 97]
    assert column(data, "F")[-2:] == pytest.approx([37 / 97, 1])


def test_a_rule_for_some_rows_goes_with_them():
    rule = {"validate": "custom", "value": "=B2>0"}
    data = sales(lambda book, sheet: sheet.data_validation("B2:B3", rule))
    data = edit(data, order=[4, 2, 5, 3]).data
    assert find(data, SHEET, "//dataValidation/@sqref | //formula1") == ["B3 B5", "B3>0"]


def beside(book, sheet):
    sheet.write_column("G1", ["Cost", 1, 2, 3, 4, 5, 6])
    sheet.write_formula("G8", "=SUM(G2:G7)+D6", None, 58)


@pytest.mark.parametrize(
    ("change", "net"),
    [
        ({"deleted_rows": [3]}, [6, 20, 1, 27]),
        ({"new_rows": [GLUE]}, [6, 10, 20, 1, 60, 97]),
        ({"order": [5, 4, 3, 2]}, [1, 20, 10, 6, 37]),
    ],
)
def test_a_table_beside_it_stays(change, net):
    data = edit(sales(beside), **change).data
    assert column(data, "D")[1:] == net
    assert column(data, "G") == ["Cost", 1, 2, 3, 4, 5, 6, 21 + net[-1]]


@pytest.mark.slow
def test_a_formatted_cell_in_the_last_row_is_no_obstacle():
    data = sales(
        lambda book, sheet: sheet.write_blank("A1048576", "", book.add_format({"bold": 1}))
    )
    data = edit(data, new_rows=[GLUE]).data
    assert find(data, SHEET, "//row[last()]/@r | //c[@r='D7']/v") == ["7", "97"]
    with pytest.raises(ToolError, match="1,048,576 rows"):
        edit(sales(lambda book, sheet: sheet.write("A1048576", "x")), new_rows=[GLUE])


def excel_table():
    with writing(file := io.BytesIO()) as book:
        sheet = book.add_worksheet("Sales")
        columns = [{"header": "Item", "total_string": "Total"}, {"header": "Qty"}]
        columns += [{"header": "Price"}]
        columns += [{"header": "Net", "formula": "=[@Qty]*[@Price]", "total_function": "sum"}]
        options = {"name": "Sold", "data": SALES, "columns": columns, "total_row": True}
        sheet.add_table("A1:D6", options)
        book.add_worksheet("Report").write_formula("A1", "=SUM(Sold[[Qty]:[Price]])", None, 27.5)
    return file.getvalue()


def test_an_excel_table_grows_and_shrinks():
    data = edit(excel_table(), new_rows=[GLUE, GLUE], deleted_rows=[2]).data
    assert find(data, TABLE, "//@ref") == ["A1:D7", "A1:D6"]
    assert column(data, "D")[-3:] == [60, 60, 151]
    assert column(data, "A", "Report") == [86.5]


def test_an_excel_table_keeps_the_names_of_its_columns():
    values = {(1, 2): "How [many]", (1, 5): "Note", (6, 1): "Sum"}
    data = edit(excel_table(), values=values, added_columns=1).data
    assert find(data, TABLE, "//tableColumn/@name") == [
        "Item",
        "How [many]",
        "Price",
        "Net",
        "Note",
    ]
    assert find(data, TABLE, "//@ref | //@totalsRowLabel") == ["A1:E6", "A1:E5", "Sum"]
    assert column(data, "A", "Report", formulas=True) == ["=SUM(Sold[[How '[many']]:[Price]])"]
    assert column(edit(data, values={(2, 2): 4}).data, "D")[-1] == 39
    with pytest.raises(ToolError, match="same name"):
        edit(excel_table(), values={(1, 2): "price"})


def test_a_column_of_an_excel_table_is_dropped():
    done = edit(excel_table(), dropped_columns=[2])
    assert find(done.data, TABLE, "//tableColumn/@name") == ["Item", "Price", "Net"]
    assert column(done.data, "A", "Report") == [16.5]
    assert (column(done.data, "C")[1], len(done.concerns)) == ("#REF!", 1)
    assert edit(excel_table(), dropped_columns=[4]).concerns == []


def test_a_table_that_is_cleared_can_be_filled_again():
    done = edit(excel_table(), deleted_rows=range(2, 6))
    assert (column(done.data, "D"), done.concerns) == (["Net", None, 0], [])
    data = edit(done.data, rows=range(2, 2), new_rows=[GLUE]).data
    assert column(data, "D") == ["Net", 60, 60]
    assert find(data, TABLE, "//@ref") == ["A1:D3", "A1:D2"]


def shared():
    data = patch(sales(), SHEET, r"<f>B[345]\*C.</f>", '<f t="shared" si="0"/>')
    return patch(data, SHEET, "<f>B2", '<f t="shared" ref="D2:D5" si="0">B2')


@pytest.mark.parametrize(
    ("change", "net"),
    [
        ({"values": {(4, 2): 1}}, [6, 10, 4, 1, 21]),
        ({"values": {(2, 4): 5, (3, 2): 2}}, [5, 20, 20, 1, 46]),
        ({"deleted_rows": [2]}, [10, 20, 1, 31]),
        ({"new_rows": [GLUE]}, [6, 10, 20, 1, 60, 97]),
        ({"order": [5, 4, 3, 2]}, [1, 20, 10, 6, 37]),
    ],
)
def test_shared_formulas_outlive_their_first_cell(change, net):
    data = edit(shared(), **change).data
    assert column(data, "D")[1:] == net
    assert column(edit(data, values={(3, 3): 0}).data, "D")[2] == 0


def with_part(data, kind, name, xml):
    link = f'<Relationship Id="rId99" Type="http://x.example/{kind}" Target="{name}"/></Rel'
    files = parts(patch(data, "xl/_rels/workbook.xml.rels", "</Rel", link))
    return repack(files | {f"xl/{name}": xml.encode()})


def test_the_chain_of_formulas_lists_those_that_are_left():
    chain = "".join(f'<c r="D{row}" i="1"/>' for row in range(2, 7))
    data = with_part(sales(), "calcChain", "calcChain.xml", f"<calcChain>{chain}</calcChain>")
    fewer = edit(data, deleted_rows=[2, 3]).data
    assert find(fewer, "xl/calcChain.xml", "//@r") == ["D2", "D3", "D4"]
    assert b"calcChain" not in edit(data, dropped_columns=[4]).data


def test_a_pivot_table_is_refreshed_when_it_is_opened():
    source = '<cacheSource><worksheetSource ref="A1:D5" sheet="Sales"/></cacheSource>'
    data = with_part(sales(), "pivotCacheDefinition", "pivot.xml", f"<cache>{source}</cache>")
    done = edit(data, new_rows=[GLUE])
    assert find(done.data, "xl/pivot.xml", "//@refreshOnLoad | //@ref") == ["1", "A1:D6"]
    assert "pivot tables" in done.notes[0]
    assert edit(data, values={(6, 1): "Sum"}).notes == []


def test_a_header_of_two_rows_and_the_label_of_the_totals_outlast_their_column():
    with writing(file := io.BytesIO()) as book:
        sheet = book.add_worksheet("Sales")
        sheet.merge_range("A1:B1", "Who", book.add_format())
        sheet.merge_range("C1:D1", "What", book.add_format())
        for row, cells in enumerate([["No", "Name", "Item", "Qty"], [1, "Ann", "Ink", 2]], 1):
            sheet.write_row(row, 0, cells)
        sheet.write_row(3, 0, ["Total", None, None, 2])
    data = edit(file.getvalue(), header=2, rows=range(3, 4), dropped_columns=[1]).data
    assert column(data, "A") == ["Who", "Name", "Ann", "Total"]
    assert find(data, SHEET, "//mergeCell/@ref") == ["B1:C1"]


def test_merged_rows_are_not_sorted_unless_they_stand_aside():
    def merged(area):
        return sales(lambda book, sheet: sheet.merge_range(area, "", book.add_format()))

    with pytest.raises(ToolError, match="A2:A3"):
        edit(merged("A2:A3"), order=[3, 2])
    assert column(edit(merged("F2:F3"), order=[3, 2]).data, "A")[1:3] == ["Ink", "Pens"]


def test_a_column_that_is_named_by_its_number_follows():
    def extend(book, sheet):
        book.define_name("Items", "=Sales!$A$2:$D$5")
        report = book.add_worksheet("Report")
        report.write_formula("A1", '=VLOOKUP(LEFT("Inks",3),Sales!A:D,3,FALSE)', None, 10)
        report.write_formula("A2", '=INDEX(Items,MATCH("Ink",Sales!A2:A5,0),3)', None, 10)
        report.write_formula("A3", '=VLOOKUP("Ink",Items,2,FALSE)', None, 1)

    done = edit(sales(extend), dropped_columns=[2])
    assert column(done.data, "A", "Report") == [10, 10, "#REF!"]
    assert "Report!A3" in done.concerns[0]


def test_a_running_balance_closes_over_deleted_rows():
    def extend(book, sheet):
        sheet.write_column("E1", ["Balance", 6])
        for row, balance in ((3, 16), (4, 36), (5, 37)):
            sheet.write_formula(f"E{row}", f"=E{row - 1}+D{row}", None, balance)

    done = edit(sales(extend), columns=range(1, 6), deleted_rows=[3, 4])
    assert (column(done.data, "E"), done.concerns) == (["Balance", 6, 7], [])
    assert "#REF!" in edit(sales(extend), columns=range(1, 6), deleted_rows=[2]).concerns[0]
