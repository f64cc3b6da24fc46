"""Values that are written into a workbook's cells."""

import io
import random
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest
from python_calamine import CalamineWorkbook

from onbelay.tools.errors import ToolError
from onbelay.tools.office.xlsx.editing import Formatted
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


def read(data):
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    return book.get_sheet_by_index(0, load_merged_cells=False).to_python(skip_empty_area=False)


def test_one_cell_changes_one_part_and_asks_nothing():
    data = sales(furnish)
    done = edit(data, values={(6, 2): 11})
    assert changed_parts(data, done.data) == {SHEET}
    assert list(parts(done.data)) == list(parts(data))
    assert (done.notes, done.concerns) == ([], [])
    assert column(done.data, "D") == ["Net", 6, 10, 20, 1, 37]


@pytest.mark.parametrize("seed", range(30))
def test_parts_that_an_edit_does_not_concern_keep_their_bytes(seed):
    chance = random.Random(seed)
    data = BY_LIBREOFFICE.read_bytes() if seed % 2 else sales(furnish)
    row = chance.randint(2, 5)
    kind, change = chance.choice(
        [
            ("number", {"values": {(row, chance.randint(2, 3)): chance.random()}}),
            ("text", {"values": {(row, 1): "Glue"}}),
            ("move", {"deleted_rows": chance.sample(range(2, 6), chance.randint(1, 4))}),
            ("move", {"new_rows": [{1: "Glue", 2: 1, 3: 7}], "new_row_places": [row]}),
            ("move", {"order": chance.sample(range(2, 6), 4)}),
            ("move", {"dropped_columns": [chance.randint(1, 4)]}),
            ("move", {"added_columns": 1, "values": {(1, 5): "Note"}}),
        ]
    )
    concerned = r"xl/(worksheets/sheet[12]|charts/chart\d)\.xml"
    if kind != "number":
        concerned += r"|xl/sharedStrings\.xml"
    if kind == "move":
        concerned += r"|xl/(workbook|styles|comments1|drawings/(vml)?[dD]rawing1)\.[xv]ml"
        concerned += r"|xl/worksheets/_rels/sheet1\.xml\.rels"
    changed = changed_parts(data, edit(data, **change).data)
    assert [part for part in changed if not re.fullmatch(concerned, part)] == []


@pytest.mark.parametrize("is_1904", [False, True])
def test_each_type_reads_back(is_1904):
    values = ["=1+1", " a <b> & _x0041_\r\n", "007", True, 2**40, -0.25, date(2026, 2, 1)]
    values += [datetime(2026, 2, 1, 9, 30), time(9, 30), timedelta(hours=30)]
    new_rows = [{1: value} for value in values]
    done = edit(sales(date_1904=is_1904), new_rows=new_rows)
    assert [row[0] for row in read(done.data)[5:15]] == values
    assert find(done.data, SHEET, "//c[@r='A6']/f") == []


def test_a_number_gets_the_format_that_it_needs():
    done = edit(sales(), values={(2, 2): Formatted(Decimal("0.05"), "0.0%"), (3, 3): None})
    assert opened(done.data)["B2"].number_format == "0.0%"
    assert opened(done.data)["C3"].value is None


@pytest.mark.parametrize(
    "value",
    [
        "x" * 32_768,
        "😀" * 20_000,
        "bell\a",
        "\ud800",
        float("nan"),
        float("inf"),
        Decimal("NaN"),
        10**400,
        4111_1111_1111_1111,
        date(1850, 1, 1),
        datetime(2026, 1, 1, tzinfo=UTC),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_value_that_no_cell_holds_is_refused(value):
    with pytest.raises(ToolError, match="A3"):
        edit(sales(), values={(3, 1): value})


def test_a_cell_within_a_merge_or_a_spill_is_refused():
    data = sales(furnish)
    with pytest.raises(ToolError, match="B8 is hidden in the merged cell A8:C8"):
        edit(data, values={(8, 2): "x"})
    with pytest.raises(ToolError, match="C2 is one of the cells C1:C4"):
        edit(data, sheet="My report", values={(2, 3): 1})


def test_a_merged_label_changes_for_all_of_its_rows():
    data = sales(lambda book, sheet: sheet.merge_range("A2:A3", "Pens", book.add_format()))
    done = edit(data, values={(2, 1): "Nibs", (3, 1): "Nibs"})
    assert (column(done.data, "A")[1:3], done.concerns) == (["Nibs", None], [])
    assert "A2:A3" in edit(data, values={(2, 1): "Nibs"}).concerns[0]
    assert column(edit(data, deleted_rows=[2]).data, "A")[1] == "Pens"


def test_a_merge_of_nearly_the_whole_sheet_costs_nothing():
    merge = '</sheetData><mergeCells count="1"><mergeCell ref="F1:XFD1048576"/></mergeCells>'
    data = patch(sales(), SHEET, "</sheetData>", merge)
    done = edit(data, values={(2, 2): 4}, deleted_rows=[3], new_rows=[{1: "Glue"}])
    assert find(done.data, SHEET, "//c[@r='D6']/v") == ["29"]


def test_a_formula_stays_if_it_comes_to_the_value_given():
    done = edit(sales(), values={(2, 2): 4, (2, 4): 8, (3, 4): 99})
    assert column(done.data, "D", formulas=True)[1:3] == ["=B2*C2", 99]
    assert column(done.data, "D")[-1] == 128
    assert done.concerns == ["would overwrite the formulas of Sales!D3 in"]


def test_a_column_is_emptied_and_its_text_leaves_the_file():
    done = edit(sales(), values={(row, 1): None for row in range(2, 6)})
    assert column(done.data, "A") == ["Item", None, None, None, None, "Total"]
    assert b"Paper" not in b"".join(parts(done.data).values())


@pytest.mark.parametrize(
    ("address", "old", "new", "expected"),
    [
        ("https://a.example/", "https://a.example", "https://b.example/#x", "https://b.example/#x"),
        ("http://www.a.example/#top", "www.a.example/#top", "b.example", "http://b.example"),
        ("mailto:ann@a.example", "ann@a.example", "bo@b.example", "mailto:bo@b.example"),
        ("https://a.example/", "Our shop", "b.example", "https://a.example/"),
        ("https://a.example/", "a.example", "Our shop", "https://a.example/"),
        ("https://a.example/", "a.example", None, None),
    ],
)
def test_a_link_leads_where_it_says(address, old, new, expected):
    data = sales(lambda book, sheet: sheet.write_url("A5", address, string=old))
    link = opened(edit(data, values={(5, 1): new}).data)["A5"].hyperlink
    assert (link and (link.target, link.location)) == (expected and (expected, None))


def without_strings():
    def inline(found):
        text = strings[int(found[1])].encode()
        return b't="inlineStr"><is><t>%s</t></is>' % text

    files, strings = parts(sales()), find(sales(), "xl/sharedStrings.xml", "//t")
    files[SHEET] = re.sub(rb't="s"><v>(\d+)</v>', inline, files[SHEET])
    del files["xl/sharedStrings.xml"]
    return repack(files)


def with_prefixes():
    data = patch(sales(), SHEET, r"<(/?)(?=\w)", r"<\1x:")
    return patch(data, SHEET, "xmlns=", "xmlns:x=")


def strict():
    usual = rb"http://schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006/"
    files = parts(sales()).items()
    return repack({n: re.sub(usual, rb"http://purl.oclc.org/ooxml/\1/", xml) for n, xml in files})


def in_utf16():
    files = parts(sales())
    files[SHEET] = files[SHEET].decode().replace("UTF-8", "UTF-16").encode("utf-16")
    return repack(files)


@pytest.mark.parametrize(
    "make",
    [
        lambda: patch(sales(), "xl/workbook.xml", "<calcPr[^>]*>", ""),
        lambda: patch(sales(), SHEET, r' r="(?!D6)\w+"', ""),
        lambda: patch(sales(), SHEET, r'<c (r="\w+") (s="\d")', r"<c \2 \1"),
        lambda: patch(sales(), SHEET, "><", ">\n  <"),
        lambda: patch(sales(), SHEET, '<c r="C4"', '</row><row r="4"><c r="C4"'),
        lambda: patch(sales(), SHEET, '"', "'"),
        lambda: patch(sales(), SHEET, "<sheetData>", "<sheetData><!-- <row> -->"),
        without_strings,
        with_prefixes,
        strict,
        in_utf16,
    ],
)
def test_what_other_programs_write_can_be_edited(make):
    change = {"values": {(2, 2): 4}, "deleted_rows": [3], "new_rows": [{1: "Glue", 2: 2, 3: 3}]}
    rows = read(edit(make(), **change).data)
    assert [(row[0], row[3]) for row in rows[1:]] == [
        ("Pens", 8),
        ("Paper", 20),
        ("Clips", 1),
        ("Glue", 6),
        ("Total", 35),
    ]


def test_a_date_is_written_to_a_workbook_without_styles():
    files = parts(patch(sales(), SHEET, r' s="\d"', ""))
    del files["xl/styles.xml"]
    data = patch(repack(files), "xl/_rels/workbook.xml.rels", "<Relationship [^>]*styles[^>]*>", "")
    assert read(edit(data, values={(2, 1): date(2026, 2, 1)}).data)[1][0] == date(2026, 2, 1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b"Item,Qty", "damaged"),
        (lambda: sales()[:-30], "damaged"),
        (lambda: b"\xd0\xcf\x11\xe0", "password"),
        (lambda: patch(sales(), SHEET, "</sheetData>.*", ""), "cut off"),
        (lambda: patch(sales(), SHEET, "<worksheet", "<!DOCTYPE a><worksheet"), "DOCTYPE"),
    ],
)
def test_a_file_that_cannot_be_read_gets_a_clear_error(make, message):
    with pytest.raises(ToolError, match=message):
        edit(make(), values={(2, 2): 4})


def test_a_file_that_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr("onbelay.tools.documents.conversion.LARGEST_UNPACKED", 1000)
    with pytest.raises(ToolError, match="unpacks to more than"):
        edit(sales(), values={(2, 2): 4})
