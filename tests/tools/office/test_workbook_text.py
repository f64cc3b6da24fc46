"""Text is replaced wherever a reader of a workbook sees it."""

import re

import pytest

from onbelay.tools.office.xlsx.replacing import replace_in_workbook
from tests.tools.office.test_moves import TABLE, excel_table
from tests.tools.office.workbooks import (
    BY_LIBREOFFICE,
    SHEET,
    changed_parts,
    column,
    find,
    furnish,
    opened,
    parts,
    sales,
)


def replace(data, old, new):
    return replace_in_workbook("shop.xlsx", data, re.compile(rf"(?<!\w){old}(?!\w)"), new)


@pytest.mark.parametrize("make", [lambda: sales(furnish), BY_LIBREOFFICE.read_bytes])
def test_no_part_keeps_the_old_name(make):
    data, count, notes = replace(make(), "Acme", "B & Q")
    assert [name for name, content in parts(data).items() if b"Acme" in content] == []
    assert (count >= 4, notes) == (True, [])
    assert "&CB && Q prices" in find(data, SHEET, "//oddHeader")[0]
    assert opened(data)["A4"].comment.text == "From B & Q"
    assert "xl/sharedStrings.xml" not in changed_parts(make(), data)


@pytest.mark.parametrize("options", [{}, {"constant_memory": True, "in_memory": False}])
def test_cells_and_the_formulas_that_read_them(options):
    def extend(book, sheet):
        sheet.write_rich_string("A8", "Buy Pa", book.add_format({"bold": True}), "per", " now")
        sheet.write_formula("A9", '=A4&"!"', None, "Paper!")
        sheet.write_formula("A10", '=COUNTIF(A2:A5,"Paper")', None, 1)
        sheet.write_url("A11", "https://Paper.example", string="Paper.example")

    data, count, _ = replace(sales(extend, **options), "Paper", "Card")
    assert column(data, "A")[7:] == ["Buy Card now", "Card!", 1, "Card.example"]
    assert (opened(data)["A11"].hyperlink.target, count) == ("https://Card.example", 4)


def test_a_heading_and_a_title_are_renamed_in_formulas():
    data, _, _ = replace(excel_table(), "Price", "Unit cost")
    assert "Unit cost" in find(data, TABLE, "//tableColumn/@name")
    assert column(data, "A", "Report", formulas=True) == ["=SUM(Sold[[Qty]:[Unit cost]])"]
    data, count, _ = replace(sales(furnish), "Sales", "Ann's sales")
    assert (opened(data).title, count) == ("Ann's sales", 1)
    assert column(data, "A", "My report", formulas=True)[0] == "='Ann''s sales'!D6*2"


def test_what_is_left_is_named():
    data = sales()
    assert replace(data, "Sales", "In/out")[::2] == (
        data,
        ["The sheet Sales kept its name, as none can be called In/out."],
    )
    assert "Sales!C3" in replace(data, "10", "12")[2][0]
