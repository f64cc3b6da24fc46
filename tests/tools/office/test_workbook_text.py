"""Text is replaced wherever a reader of a workbook sees it."""

import pytest

from onbelay.tools.office.replacing import replace_text
from tests.tools.office.test_moves import TABLE, excel_table
from tests.tools.office.workbooks import (
    BY_LIBREOFFICE,
    SHEET,
    changed_parts,
    column,
    edit,
    find,
    furnish,
    opened,
    parts,
    patch,
    repack,
    sales,
)


def replace(data, old, new):
    made = replace_text("shop.xlsx", data, old, new, whole_words=True)
    return made.data, made.count, made.notes + made.concerns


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


def test_a_signed_workbook_is_asked_about():
    data = repack(parts(sales()) | {"_xmlsignatures/sig1.xml": b"<Signature/>"})
    assert replace(data, "Ink", "Dye")[2] == ["it would break the digital signature in shop.xlsx"]


def test_threaded_comments_follow_and_macros_stay():
    thread, macros = "xl/threadedComments/threadedComment1.xml", "xl/vbaProject.bin"
    comment = '<threadedComment ref="A4"><text>Acme @Ann</text><mentions/></threadedComment>'
    link = f'<Relationship Id="t" Type="x/threadedComment" Target="/{thread}"/></Relationships>'
    data = patch(sales(furnish), "xl/worksheets/_rels/sheet1.xml.rels", "</Relationships>", link)
    data = repack(parts(data) | {thread: f"<all>{comment}</all>".encode(), macros: b"Acme"})
    after = edit(replace(data, "Acme", "Zenith")[0], deleted_rows=[2]).data
    assert find(after, thread, "//@ref | //text | //mentions") == ["A3", "Zenith @Ann"]
    assert parts(after)[macros] == b"Acme"
