"""Text is replaced wherever a reader sees it."""

import io

import openpyxl
import pptx as library
import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from onbelay.tools.office.replacing import replace_text
from tests.scripts import contents, fill, use
from tests.tools.documents.making import saved
from tests.tools.office.documents import (
    ITEM,
    TRACKING,
    a_p,
    a_table,
    changed_parts,
    docx,
    edited,
    note,
    p,
    parts_of,
    pptx,
    r,
    select,
    shape,
    shown,
    table,
    xml,
)


def box(text, copy):
    return (
        f'<w:r><mc:AlternateContent><mc:Choice Requires="wps"><w:drawing><wps:txbx><w:txbxContent>'
        f"{p(text)}</w:txbxContent></wps:txbx></w:drawing></mc:Choice><mc:Fallback><w:pict>"
        f"<v:textbox><w:txbxContent>{p(*copy)}</w:txbxContent></v:textbox></w:pict></mc:Fallback>"
        "</mc:AlternateContent></w:r>"
    )


def chart(title="Acme sales"):
    def series(tag, cache, value):
        return f'<c:{tag}><c:{cache}><c:pt idx="0"><c:v>{value}</c:v></c:pt></c:{cache}></c:{tag}>'

    points = series("cat", "strCache", "Acme") + series("val", "numCache", "40")
    heading = f"<c:title>{a_p(title[:2], title[2:])}</c:title>"
    return xml("c:chartSpace", f"<c:chart>{heading}<c:ser>{points}</c:ser></c:chart>")


def everywhere(settings=""):
    watermark = '<w:r><w:pict><v:textpath string="Acme draft"/></w:pict></w:r>'
    return docx(
        p("To ", r("Ac", "<w:b/>"), '<w:proofErr w:type="spellEnd"/>', "me", note(1), " Ltd"),
        p(box("Boxed Acme", ["Boxed A", "cme"]), box("More", ["Acme alone"])),
        table(["Acme", table(["a", "Acme"]) + p()]),
        p('<w:r><w:commentReference w:id="5"/></w:r>'),
        notes=["Noted Acme"],
        settings=settings,
        more={
            "word/comments.xml": xml("w:comments", f'<w:comment w:id="5">{p("Acme?")}</w:comment>'),
            "word/header1.xml": xml("w:hdr", p("Head Acme", watermark)),
            "word/header2.xml": xml("w:hdr", p("Head ", "Acme")),
            "word/footer1.xml": xml("w:ftr", p("Acme foot")),
            "word/charts/chart1.xml": chart(),
            "word/diagrams/data1.xml": xml("dgm:dataModel", a_p("Step Acme")),
            "word/diagrams/drawing1.xml": xml("dgm:drawing", a_p("Step Acme")),
        },
    )


def deck():
    grouped = f"<p:grpSp>{shape('In Acme', at=(0, 500))}</p:grpSp>"
    return pptx(
        *(shape(a_p("Ac", "me rules")), grouped, a_table(["Acme", "b"])),
        notes=["Say Acme"],
        layout=shape("Laid out by Acme"),
        master=shape("© Acme"),
        more={"ppt/charts/chart1.xml": chart()},
    )


def holders(data, word):
    seen = f"contains(., '{word}')"
    path = f"//*[self::w:t or self::a:t or self::c:v][{seen}] | //@string[{seen}]"
    return {part for part in parts_of(data) if select(data, path, part)}


@pytest.mark.parametrize(
    "before", [everywhere(), everywhere(TRACKING), deck()], ids=["docx", "tracked", "pptx"]
)
def test_every_place_is_changed_and_no_other_part(before):
    after = edited(before, "Acme", "Zenith", every=True)
    assert shown(after) == shown(before).replace("Acme", "Zenith")
    assert not holders(after, "cme") and changed_parts(before, after) == holders(before, "cme")


@pytest.mark.parametrize(
    ("before", "old", "parts"),
    [
        (everywhere(), "Head Acme", {"header1", "header2"}),
        (everywhere(), "Boxed Acme", {"document"}),
        (everywhere(), "Noted Acme", {"footnotes"}),
        (everywhere(), "Acme sales", {"chart1"}),
        (everywhere(), "[Diagram: Step Acme]", {"data1", "drawing1"}),
        (deck(), "by Acme", {"slideLayout1"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_place_is_changed_with_its_copies(before, old, parts):
    after = edited(before, old, old.replace("Acme", "Zenith"))
    assert shown(after) == shown(before).replace(old, old.replace("Acme", "Zenith"))
    assert {name.rpartition("/")[2][:-4] for name in changed_parts(before, after)} == parts
    assert old != "Boxed Acme" or len(select(after, "//w:t[contains(., 'Zenith')]")) == 2


def test_a_name_is_found_across_a_note_and_any_space_and_never_in_our_marks():
    before = docx(p(ITEM, "Acme", note(1), " Ltd"), p("Acme\xa0 Ltd 1"), notes=["n"])
    after = edited(edited(before, "Acme Ltd", "Zen Co", every=True), "1", "2", every=True)
    assert shown(after) == "1. Zen[1] Co\nZen Co 2\n1. n"


def test_whole_words_leave_longer_ones():
    made = replace_text("a.docx", docx(p("20, 120 and 20.5")), "20", "25", whole_words=True)
    assert shown(made.data) == "25, 120 and 20.5"


def test_what_is_left_in_a_file_is_said():
    before = docx(
        p("40", "<m:oMath><m:t>40</m:t></m:oMath>"), more={"word/charts/chart1.xml": chart()}
    )
    notes = " ".join(replace_text("a.docx", before, "40", "50").notes)
    assert "figure of a chart" in notes and "formula" in notes


def test_a_chart_and_the_workbook_behind_it_change_together():
    presentation, figures = library.Presentation(), CategoryChartData()
    figures.categories = ["Acme", "Other"]
    figures.add_series("Rain", (3, 5))
    shapes = presentation.slides.add_slide(presentation.slide_layouts[6]).shapes
    shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 9000, 9000, figures)
    after = edited(saved(presentation), "Acme", "Zenith")
    book = next(data for name, data in parts_of(after).items() if name.endswith(".xlsx"))
    assert "Zenith | 3" in shown(after)
    assert openpyxl.load_workbook(io.BytesIO(book)).active["A2"].value == "Zenith"


def workbook(*cells):
    book = openpyxl.Workbook()
    book.active.append(["Firm"] * len(cells))
    book.active.append(cells)
    return saved(book)


@pytest.mark.parametrize("name", ["a.docx", "a.pptx", "a.xlsx"])
def test_edit_file_wants_every_for_a_text_that_stands_twice(folder, name):
    data = {"a.docx": everywhere(), "a.pptx": deck(), "a.xlsx": workbook("Acme", "Old Acme")}[name]
    fill(folder, {name: data})
    change = {"path": name, "old": "Acme", "new": "Zenith"}
    assert use(folder, "edit_file", **change).error_code == "ambiguous"
    assert use(folder, "edit_file", **change | {"old": "Acne"}).error_code == "no_match"
    assert contents(folder) == {name: data}
    assert "replacements" in use(folder, "edit_file", **change, every=True).content
    assert b"Acme" not in b"".join(parts_of(contents(folder)[name]).values())


@pytest.mark.parametrize("change", [("edit_file", "a.docx"), ("write_file", "b.docx")])
def test_a_placeholder_for_a_secret_is_never_written(folder, change):
    fill(folder, {"a.docx": docx(p("Hello"))})
    text = "password = [REDACTED]"
    given = {"old": "Hello", "new": text} if change[0] == "edit_file" else {"content": text}
    assert use(folder, change[0], path=change[1], **given).error_code == "would_lose_content"
