"""Formulas that depend on an edit are computed again, or else show no value."""

import pytest

from tests.tools.office.workbooks import SHEET, column, edit, find, furnish, patch, sales

STALE = -1


def with_formula(formula, **options):
    def extend(book, sheet):
        book.define_name("Quantities", "=Sales!$B$2:$B$5")
        book.define_name("Twice", "=SUM(Quantities)*2")
        book.define_name("Circle", "=Circle+Circle")
        sheet.write_formula("F2", formula, None, STALE)
        report = book.add_worksheet("Ann's")
        report.write_formula("A1", "=Sales!F2", None, STALE)
        report.write_row("B2", [100, "<>paid"])

    return sales(extend, **options)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("=D6", 39),
        ("=SUM(B:B)", 12),
        ("=Twice", 24),
        ("=Quantities*10", 40),
        ("=SUM('Sales:Ann''s'!B2)", 104),
        ('=A2&" "&B2/3', "Pens 1.33333333333333"),
        ("=B2>3", True),
        ('=TEXT(B2/32,"0%")&TEXT(A2,"@")', "13%Pens"),
        ('=COUNTIF(B2:B100,"")', 95),
        ("=SUMPRODUCT(ROW(A1:A100))+B2", 5054),
        ("=1/(B2-4)", "#DIV/0!"),
        ('=SUMIF(A2:A5,"P*",B2)', 9),
        ('=VLOOKUP("pens",A:D,4,FALSE)', 8),
        ("=SUM(OFFSET(A1,1,1,2,1))", 5),
        ('=INDIRECT("B"&2)', 4),
        ('=SUMPRODUCT(--ISNUMBER(SEARCH("n",A2:A5)),B2:B5)', 5),
        ("=SUMPRODUCT(1/COUNTIF(B2:B5,B2:B5))", 4),
        ("=SUMPRODUCT(ROUND(B2:B5/3,0))", 4),
        ("{=MAX(IF(C2:C5<3,B2:B5))}", 4),
        ("=_xlfn.XLOOKUP(4,B2:B5,A2:A5)", "Pens"),
        ("=VLOOKUP(99,B:C,2)", 0.5),
        ("=HLOOKUP(99,B2:E3,2,TRUE)", 10),
        ("=LOOKUP(9E+99,B:B)&LOOKUP(9E+99,B:B,A:A)&MATCH(9E+99,B:B)", "2Clips5"),
        ("=VLOOKUP(H9,B:C,2,FALSE)", "#N/A"),
        ('=TEXT(B2*1000,"£#,##0")', "£4,000"),
        ("=B2*1000+0.1+0.2-4000.3", 0),
        ('=SUMIF(E2:E5,"<>paid",B2:B5)&COUNTIFS(B2:B5,"<>"&A2,A2:A5,"<>ink")', "123"),
        ('=COUNTIF(B2:B9,"<>"&B2)&COUNTIF(B2:B9,"<>"&H9)', "74"),
        ("=SUMPRODUCT((MONTH(E2:E5)=1)*B2:B5)", 12),
        ('=COUNTIF(B2:B5,">300%")&COUNTIF(B2:B5,"<= 2")', "22"),
        ("=B2-B3-B4^2", -22),
        ("=IFERROR(WEEKDAY(E2)&DAY(E2)&B2,0)", "704"),
        ("=SUMIF(E2:E5,'Ann''s'!C2,B2:B5)", 12),
    ],
)
def test_what_depends_on_a_cell_is_computed_again(formula, expected):
    done = edit(with_formula(formula), values={(2, 2): 4})
    assert (column(done.data, "A", "Ann's"), done.notes) == ([expected], [])


@pytest.mark.parametrize(
    "formula",
    [
        "=MyMacro(B2)",
        "=IFERROR(MyMacro(B2),0)",
        "=[1]Rates!A1*B2",
        "=F2+B2",
        '=TEXT(E2,"mmm")&B2',
        '=COUNTIF(A2:A5,">=p")+B2',
        '=AVERAGEIF(E2:E5,"<>paid",B2:B5)',
        '=SUMPRODUCT((B:B="")*1)',
        "=LOOKUP(B2,'Ann''s'!B:B)",
        '=IFERROR(TEXT(B2/8,"# ?/?"),"")',
        "=Circle+B2",
        "{=AVERAGE(IF(C2:C5<3,B2:B5))}",
        "=" + "(" * 500 + "B2" + ")" * 500,
    ],
    ids=lambda formula: formula[:30],
)
def test_what_cannot_be_computed_shows_no_value(formula):
    data = patch(with_formula(formula), "xl/workbook.xml", "<calcPr[^>]*>", "")
    done = edit(data, values={(2, 2): 4})
    assert column(done.data, "F") == column(done.data, "A", "Ann's") == []
    assert column(done.data, "D")[-1] == 39
    assert "Ann's!A1, Sales!F2 could not be computed" in done.notes[0]
    assert find(done.data, "xl/workbook.xml", "//@fullCalcOnLoad") == ["1"]


@pytest.mark.parametrize("change", [{"values": {(2, 2): 4}}, {"deleted_rows": [4]}])
def test_a_formula_that_does_not_depend_on_the_edit_keeps_its_value(change):
    done = edit(with_formula("=MyMacro(B5)"), **change)
    assert (column(done.data, "F")[-1], done.notes) == (STALE, [])


@pytest.mark.parametrize("stored", ["<v>0</v>", "<v/>", ""])
def test_formulas_that_were_never_computed_do_not_count_as_zero(stored):
    data = patch(sales(), SHEET, "</f><v>[^<]*</v>", f"</f>{stored}")
    assert column(edit(data, values={(2, 2): 4}).data, "D")[-1] == 39


def test_formulas_that_each_read_another_numbered_sheet():
    def extend(book, sheet):
        for week in range(1, 5):
            book.add_worksheet(f"Week{week}").write("H9", week)
            sheet.write_formula(week, 5, f"=Week{week}!H9*$D$6", None, STALE)

    assert column(edit(sales(extend), values={(2, 2): 4}).data, "F")[1:] == [39, 78, 117, 156]


def test_dates_count_from_1904_where_the_workbook_says_so():
    data = with_formula("=YEAR(B2)*1000+EOMONTH(B2,0)", date_1904=True)
    assert column(edit(data, values={(2, 2): 4}).data, "F")[-1] == 1904_030


def test_a_subtotal_leaves_out_filtered_rows_and_other_subtotals():
    def extend(book, sheet):
        sheet.autofilter("A1:D5")
        sheet.filter_column("B", "x > 1")
        sheet.set_row(2, options={"hidden": True})
        sheet.write_formula("B6", "=SUBTOTAL(9,B3:B5)", None, 7)
        sheet.write_formula("B7", "=SUBTOTAL(9,B2:B6)", None, 10)

    assert column(edit(sales(extend), values={(2, 2): 4}).data, "B")[-2:] == [7, 11]


def test_a_spill_takes_the_cells_that_it_needs():
    def extend(book, sheet):
        sheet.write_dynamic_array_formula("F1:F2", "=FILTER(A2:A5,B2:B5>2)", None, "Pens")
        sheet.write("F2", "Paper")
        sheet.write("F4", "In the way")
        sheet.write_formula("G1", "=COUNTA(_xlfn.ANCHORARRAY(F1))", None, 2)

    more = edit(sales(extend), values={(3, 2): 9}).data
    assert (column(more, "F")[:3], column(more, "G")) == (["Pens", "Ink", "Paper"], [3])
    assert find(more, SHEET, "//c[@r='F1']/@cm | //c[@r='F1']/f/@ref") == ["1", "F1:F3"]
    fewer = edit(sales(extend), values={(2, 2): 0}).data
    assert column(fewer, "F") == ["Paper", None, None, "In the way"]
    blocked = edit(sales(extend), values={(3, 2): 9, (5, 2): 9})
    assert column(blocked.data, "F") == [None, None, None, "In the way"]
    assert "Sales!F1, Sales!G1 could not" in blocked.notes[0]


def test_a_chart_shows_the_new_values():
    data = edit(sales(furnish), values={(2, 2): 4}).data
    assert find(data, "xl/charts/chart1.xml", "//val//v") == ["8", "10", "20", "1"]


def test_an_array_that_was_never_computed_does_not_count_as_zeros():
    def extend(book, sheet):
        sheet.write_array_formula("F2:F5", "{=C2:C5*2}")
        sheet.write_formula("G2", "=F3+B2")

    assert column(edit(sales(extend), values={(2, 2): 4}).data, "G")[-1] == 24
