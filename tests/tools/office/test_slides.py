"""Slides are read from the top down, and edited in place."""

import io

import pptx as library
import pytest

from onbelay import ToolError
from onbelay.tools.documents.reading import read_document
from tests.tools.documents.making import sample
from tests.tools.office.documents import (
    a_p,
    a_r,
    a_table,
    changed_parts,
    edited,
    pptx,
    select,
    shape,
    shown,
    zipped,
)


def group(*shapes, top=0, flip=""):
    """It shows what lies from 1000 to 2000 at half the size."""
    frame = (
        f'<a:xfrm {flip}><a:off x="0" y="{top}"/><a:ext cx="500" cy="500"/>'
        '<a:chOff x="0" y="1000"/><a:chExt cx="1000" cy="1000"/></a:xfrm>'
    )
    return f"<p:grpSp><p:grpSpPr>{frame}</p:grpSpPr>{''.join(shapes)}</p:grpSp>"


def at(text, top, left=0):
    return shape(text, at=(left, top))


@pytest.mark.parametrize(
    "shapes",
    [
        [at("c", 300), at("b", 200), at("a", 100)],
        [at("c", 300), at("b", 98, 500), at("a", 100)],
        [at("c", 900), group(at("b", 1900), at("a", 1000), top=100)],
        [group(at("c", 1900), at("a", 1000), top=100), at("b", 300, -20)],
        [group(at("b", 1000), at("a", 1900), flip='flipV="1"'), at("c", 900)],
        [at("c", 1000, 900), group(at("b", 1900), at("a", 1000), top=1000)],
        [shape("c", at=None, kind='idx="7"'), shape("b", at=None, kind='idx="1"'), at("a", 100)],
        [at("c", 300), at("b", 200), shape("a", at=(0, 900), kind='type="title"')],
    ],
    ids=["upwards", "level", "group", "among", "flipped", "beside", "inherited", "title"],
)
def test_a_slide_is_read_from_the_top_down(shapes):
    layout = shape(at=(0, 800), kind='idx="7"') + shape(at=None, kind='idx="1"')
    deck = pptx(*shapes, layout=layout, master=shape(at=(0, 400), kind='type="body"'))
    assert shown(deck) == "[slide 1]\na\nb\nc"


def test_an_open_document_slide_is_read_from_the_top_down():
    def frame(text, place):
        box = f"<d:text-box><d:p>{text}</d:p></d:text-box>"
        return f'<d:frame d:width="3cm" d:height="1cm" {place}>{box}</d:frame>'

    shapes = [
        "<d:notes><d:p>n</d:p></d:notes>",
        frame("d", 'd:transform="rotate (0.1) translate (1cm 15cm)"'),
        f"""<d:g>{frame("c", 'd:y="4in"')}{frame("b", 'd:y="50mm"')}</d:g>""",
        frame("a", 'd:y="1cm"'),
    ]
    content = f'<d:all xmlns:d="d"><d:body><d:page>{"".join(shapes)}</d:page></d:body></d:all>'
    text = read_document("a.odp", zipped({"content.xml": content})).text
    assert text == "[slide 1]\na\nb\nc\nd\n[Notes: n]"


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        ("August", "late September", "slides/slide1"),
        ("Mention ", "Something else entirely\nMind ", "notesSlides/notesSlide1"),
        ("Harvest\n", "Harvest\nPick early\n", "slides/slide1"),
        ("Plum | 3 |", "Plum | 4 | 5\nFig | | 1", "slides/slide2"),
        (
            "[Notes: Mention the frost.]",
            "[Notes: Mention the rain.\nAnd wind.]",
            "notesSlides/notesSlide1",
        ),
    ],
)
def test_an_edit_changes_one_part_of_a_deck(old, new, part):
    after = edited(before := sample("talk.pptx"), old, new)
    assert shown(after) == shown(before).replace(old, new)
    assert changed_parts(before, after) == {f"ppt/{part}.xml"}
    assert library.Presentation(io.BytesIO(after)).slides[0].shapes.title.text == "Harvest"


def test_words_keep_their_formats():
    after = edited(
        pptx(shape(a_p("On ", a_r("Mon", 'b="1"'), "day at 9"))), "Monday at", "Friday by"
    )
    assert select(after, "//a:t/text()") == ["On ", "Friday", " by 9"]
    assert select(after, "//a:r[a:rPr/@b]/a:t/text()") == ["Friday"]


def test_a_link_on_a_slide_leads_where_it_says():
    click = '<a:r><a:rPr><a:hlinkClick r:id="link"/></a:rPr><a:t>{}</a:t></a:r>'
    deck = pptx(
        shape(a_p("At ", *map(click.format, ["www.o", "ld.org"]))), address="https://old.org"
    )
    after = edited(deck, "old.org", "new.org today")
    assert select(after, "*[@Id='link']/@Target", "ppt/slides/_rels/slide1.xml.rels") == [
        "https://www.new.org"
    ]
    assert select(after, "//a:r[.//a:hlinkClick]/a:t/text()") == ["www.new.org"]


@pytest.mark.parametrize(
    ("old", "new"), [("[slide 1]\n", ""), ("a\n", "a\n[slide 2]\nb\n"), ("x | y", "x | y\nwords")]
)
def test_slides_are_neither_added_nor_deleted(old, new):
    with pytest.raises(ToolError, match=r"In a\.pptx"):
        edited(pptx(shape("a"), a_table(["x", "y"])), old, new)


@pytest.mark.parametrize("new", ["[Speaker notes: Mention rain.]", "Notes: Mention rain."])
def test_the_label_of_the_notes_is_never_written_into_a_deck(new):
    after = edited(before := sample("talk.pptx"), "[Notes: Mention the frost.]", new)
    assert shown(after) == shown(before).replace("the frost", "rain")
    with pytest.raises(ToolError, match="notes can be changed, but not added"):
        edited(before, "Harvest\n", "Harvest\n[Notes: More]\n")
