"""An edit to a Word document changes its words, and nothing around them."""

import pytest

from onbelay import ToolError
from onbelay.tools.office.replacing import replace_text
from tests.scripts import answer, call, contents, fill, play, use
from tests.tools.documents.making import repacked, sample
from tests.tools.office.documents import (
    ITEM,
    PICTURE,
    TRACKING,
    changed_parts,
    control,
    docx,
    edited,
    field,
    note,
    p,
    parts_of,
    r,
    rejected,
    select,
    shown,
    table,
    xml,
)

BODY, LINKS = "word/document.xml", "word/_rels/document.xml.rels"
MARKED = '<w:bookmarkStart w:id="1" w:name="b"/>{}<w:bookmarkEnd w:id="1"/>'
COMMENTED = (
    '<w:commentRangeStart w:id="5"/>{}<w:commentRangeEnd w:id="5"/>'
    '<w:r><w:commentReference w:id="5"/></w:r>'
)
COMMENT = {"word/comments.xml": xml("w:comments", f'<w:comment w:id="5">{p("Sure?")}</w:comment>')}
ANCHORS = "//w:footnoteReference | //w:bookmarkStart | //w:commentRangeEnd | //w:fldChar | //w:pict"
BOTH_WAYS = pytest.mark.parametrize("settings", ["", TRACKING], ids=["plain", "tracked"])


def rich(settings):
    second = ["Pay ", r("by", "<w:b/>"), " ", field(" DATE ", "May"), note(2), PICTURE]
    return docx(
        p("The rent", note(1), COMMENTED.format(r(" is due."))),
        p(),
        p(MARKED.format("".join(one if one[0] == "<" else r(one) for one in second))),
        settings=settings,
        notes=["Net.", "Or June."],
        more=COMMENT,
    )


@BOTH_WAYS
@pytest.mark.parametrize(
    ("old", "new", "wanted"),
    [
        ("\nPay", " Pay", "The rent[1] is due.[C1] Pay by May[2]"),
        ("due.\nPay", "due, so pay", "The rent[1] is due[C1], so pay by May[2]"),
        (
            "The rent[1] is due.[C1]\nPay by May[2]",
            "The rent is due. Pay by May",
            "The rent[1] is due. [C1]Pay by May[2]",
        ),
        ("rent[1] is", "rent[1]\nis", "The rent[1]\nis due.[C1]\nPay by May[2]"),
        ("Pay by May", "Pay\n\nby May", "The rent[1] is due.[C1]\nPay\nby May[2]"),
        ("rent is due", "fee is late", "The fee[1] is late.[C1]\nPay by May[2]"),
    ],
)
def test_joined_or_split_paragraphs_keep_all_that_they_hold(settings, old, new, wanted):
    before = rich(settings)
    after = edited(before, old, new)
    assert shown(after).replace(" [C1]", "[C1] ") == (
        f"{wanted}\n1. Net.\n2. Or June.\nComment [C1]\nSure?".replace(" [C1]", "[C1] ")
    )
    assert [x.tag for x in select(after, ANCHORS)] == [x.tag for x in select(before, ANCHORS)]
    assert select(after, "//w:r[w:rPr/w:b]/w:t/text()") == ["by"]
    assert changed_parts(before, after) == {BODY}
    assert not settings or shown(rejected(after)) == shown(before)


def test_a_paragraph_that_goes_with_its_footnote_is_asked_about(folder):
    fill(folder, {"a.docx": (before := rich(""))})
    edit = call("edit_file", path="a.docx", old="Pay by May[2]\n", new="")
    assert play(folder, [edit, answer()])[0].status == "needs_human"
    use(folder, "edit_file", **edit["input"])
    after = contents(folder)["a.docx"]
    assert shown(after) == "The rent[1] is due.[C1]\n1. Net.\nComment [C1]\nSure?"
    assert select(after, "//w:pict") and select(after, "//w:bookmarkEnd")
    assert changed_parts(before, after) == {BODY, "word/footnotes.xml"}


def test_lines_that_change_places_take_their_notes_along():
    before = docx(p("One", note(1)), p("Two", note(2)), p("Three"), notes=["First", "Second"])
    after = edited(before, "One[1]\nTwo[2]\nThree", "Two[2]\nThree\nOne[1]")
    assert shown(after) == "Two[1]\nThree\nOne[2]\n1. Second\n2. First"


def test_in_a_long_edit_each_paragraph_keeps_its_own_format():
    before = docx(*(p(r(f"Item {n} is old", "<w:b/>" * (n % 2))) for n in range(130)))
    wanted = shown(before).replace("old", "new").replace("Item 5 ", "More\nItem 5 ")
    after = edited(before, shown(before), wanted)
    bold = select(after, "//w:r[w:rPr/w:b]/w:t/text()")
    assert shown(after) == wanted and bold == [f"Item {n} is new" for n in range(1, 130, 2)]


def test_a_section_ends_where_it_did():
    end = "<w:pPr><w:sectPr/></w:pPr>"
    after = edited(docx(p("Aa"), p(end, "Bb cc"), p("Dd")), "Aa\nBb cc", "Aa Bb\ncc")
    assert select(after, "//w:p[w:pPr/w:sectPr]//w:t/text()") == ["cc"]
    assert len(select(edited(after, "cc\n", ""), "//w:sectPr")) == 2


LINKED = {
    "element": lambda text, to: (
        f'<w:hyperlink r:id="link">{r(text[:5])}{r(text[5:])}</w:hyperlink>'
    ),
    "field": lambda text, to: field(f' HYPERLINK "{to}" \\o "tip"', text),
    "simple": lambda text, to: f"<w:fldSimple w:instr='HYPERLINK \"{to}\"'>{r(text)}</w:fldSimple>",
}


def leads_to(data):
    """The addresses of the links that have text."""
    keys = select(data, "//w:hyperlink[.//w:t]/@r:id")
    found = [select(data, f"string(*[@Id='{key}']/@Target)", LINKS) for key in keys]
    code = "".join(select(data, "//w:instrText/text() | //w:fldSimple[.//w:t]/@w:instr"))
    return found + code.split('"')[1:2]


@BOTH_WAYS
@pytest.mark.parametrize("kind", LINKED)
@pytest.mark.parametrize(
    ("text", "address", "old", "new", "wanted"),
    [
        ("https://old.org/a", "https://old.org/a", "old.org/a", "new.com", "https://new.com"),
        ("www.old.org", "http://www.old.org/", "org", "org/shop", "http://www.old.org/shop"),
        ("old.org", "https://old.org", "See old.org.", "Try b.co.uk!", "https://b.co.uk"),
        ("ann@old.org", "mailto:ann@old.org?cc=x", "ann", "bo", "mailto:bo@old.org?cc=x"),
        ("ann@old.org", "mailto:ann@old.org", "ann@old.org", "new.org", "https://new.org"),
        ("a.org/b", "https://a.org/b/?C=1", "a.org", "c.org", "https://c.org/b/?C=1"),
        ("our site", "https://old.org", "our site", "the shop", "https://old.org"),
        ("old.org", "https://old.org", "old.org", "our site", "https://old.org"),
    ],
)
def test_a_link_leads_where_it_says(settings, kind, text, address, old, new, wanted):
    before = docx(p("See ", LINKED[kind](text, address), "."), address=address, settings=settings)
    after = edited(before, old, new)
    assert (shown(after), leads_to(after)) == (shown(before).replace(old, new), [wanted])
    assert not settings or shown(rejected(after)) == shown(before)
    old_code = "".join(select(after, "//w:delInstrText/text() | //w:fldSimple/@w:instr"))
    is_retargeted = settings and wanted != address
    assert not is_retargeted or address in (old_code if kind != "element" else str(parts_of(after)))


def test_a_link_that_shares_its_address_stays_and_text_beside_a_link_is_no_link():
    link = LINKED["element"]
    before = docx(p(link("old.org", "")), p(link("our site", "")), address="https://old.org")
    after = edited(edited(before, "old.org", "new.org"), "site", "site, daily")
    assert leads_to(after) == ["https://new.org", "https://old.org"]
    assert "".join(select(after, "//w:hyperlink//w:t/text()")) == "new.orgour site"


@BOTH_WAYS
@pytest.mark.parametrize("kind", ["ins", "moveTo"])
@pytest.mark.parametrize("new", ["within 45 days", "within\n45 days", "within 30 long days"])
def test_an_edit_is_never_put_down_to_someone_else(settings, kind, new):
    theirs = f'<w:{kind} w:id="7" w:author="Ann">{r("within 30 days")}</w:{kind}>'
    after = edited(docx(p("Pay ", theirs), settings=settings), "within 30 days", new)
    hers = "".join(select(after, "//*[@w:author='Ann']//w:t/text()"))
    assert shown(after) == f"Pay {new}" and "45" not in hers and "long" not in hers
    assert bool(select(after, "//w:ins[@w:author='onbelay']//w:t")) == bool(settings)
    ids = select(after, "//*[@w:author]/@w:id")
    assert len(ids) == len(set(ids))


def test_a_formula_goes_with_its_paragraph_as_a_tracked_change():
    before = docx(
        p("So ", "<m:oMath><m:r><m:t>x</m:t></m:r></m:oMath>"), p("End"), settings=TRACKING
    )
    after = edited(before, "So x\n", "")
    assert shown(after) == "End" and select(after, "//m:oMath/w:del/m:r/m:t/text()") == ["x"]


def test_our_own_tracked_words_are_simply_changed():
    before = docx(p("Pay 900 now"), settings=TRACKING)
    after = edited(edited(before, "900", "950"), "950", "990")
    assert select(after, "//w:delText/text() | //w:ins//w:t/text()") == ["900", "990"]
    off = docx(p("Pay 900"), settings='<w:trackRevisions w:val="false"/>')
    assert not select(edited(off, "900", "950"), "//w:ins")


def tables(settings=""):
    inner = table(["x", "1"], ["y", ""]) + p()
    return docx(
        table(
            ["Item", "Note", "Cost"],
            [control(f"<w:tc>{p('Tea')}</w:tc>"), "a | b", p(control(r("2")))],
            ["Cake", inner, p("4") + p("net")],
            ["Jam", "", ""],
        ),
        p("End"),
        settings=settings,
    )


@BOTH_WAYS
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Tea | a ¦ b | 2", "Coffee | a ¦ c | 3"),
        ("a ¦ b", "a ¦ b ¦ c"),
        ("x, 1", "x, 7"),
        ("y,  | 4 net", "y, 9 | 5 gross"),
        ("4 net", "free"),
        ("Jam | |", "Jam | | 6"),
        ("Jam | |", "Jam | |\nBun | new | 1\nThat is all"),
        ("Cost\n", "Cost\nBun | | 1\n"),
        ("Tea | a ¦ b | 2\n", ""),
        ("Item", "Menu\nItem"),
        ("Cake | x, 1; y,  | 4 net\nJam | |", "Jam | |\nCake | x, 1; y,  | 4 net"),
    ],
)
def test_any_table_can_be_edited(settings, old, new):
    before = tables(settings)
    after = edited(before, old, new)
    assert shown(after) == shown(before).replace(old, new)
    assert changed_parts(before, after) == {BODY} and "¦".encode() not in parts_of(after)[BODY]
    assert not settings or shown(rejected(after)) == shown(before)


@pytest.mark.parametrize(("old", "new"), [("a | b", "a | c"), ("a | b | 2", "a | c | 2")])
def test_a_bar_in_a_cell_may_be_written_as_it_is(old, new):
    assert "Tea | a ¦ c | 2" in shown(edited(tables(), old, new))


@BOTH_WAYS
@pytest.mark.parametrize(
    ("old", "new", "wanted"),
    [
        ("1. Tea\n2. Jam", "1. Tea\n2. Bun\n3. Jam", "1. Tea\n2. Bun\n3. Jam"),
        ("Tea", "Tea\nBun", "1. Tea\n2. Bun\n3. Jam"),
        ("2. Jam\n", "2. Jam\nThanks\n", "1. Tea\n2. Jam\nThanks"),
        ("2. Jam\n", "2. Jam\nA. Smith\n", "1. Tea\n2. Jam\nA. Smith"),
        ("1. Tea\n2. Jam", "1. Jam", "1. Jam"),
        ("Tea\n2. Jam", "Tea and Jam", "1. Tea and Jam"),
        ("", "3. Bun\nThanks", "1. Tea\n2. Jam\n3. Bun\nThanks"),
    ],
)
def test_the_numbers_of_a_list_are_never_typed(settings, old, new, wanted):
    after = edited(docx(p(ITEM, "Tea"), p(ITEM, "Jam"), settings=settings), old, new)
    assert shown(after) == wanted and not select(
        after, "//w:t[contains(., '2') or contains(., '3')]"
    )


def test_each_line_that_is_shown_can_be_matched_and_changed():
    before = sample("lease.docx")
    lines = shown(before).split("\n")
    for line in (one for one in lines if not one.startswith("Comment [")):
        after = edited(before, f"{line}\n", f"{line} Really\n")
        assert shown(after) == shown(before).replace(line, f"{line} Really")
        assert len(changed_parts(before, after)) <= 3 and "styles" not in str(
            changed_parts(before, after)
        )


def test_a_document_in_the_strict_format_stays_in_it():
    def strict(content):
        for part in (b"officeDocument", b"wordprocessingml"):
            usual = b"http://schemas.openxmlformats.org/%s/2006/" % part
            content = content.replace(usual, b"http://purl.oclc.org/ooxml/%s/" % part)
        return content

    after = edited(repacked(rich(TRACKING), strict), "The rent", "A\nfee")
    assert (
        shown(after).startswith("A\nfee[1]")
        and b"wordprocessingml/2006" not in parts_of(after)[BODY]
    )


def test_what_is_written_beside_a_format_does_not_take_it_on():
    high = r("2", '<w:vertAlign w:val="superscript"/>')
    before = docx(p(r("900", "<w:strike/>"), " for 5 m", high), p("A", "<w:r><w:br/></w:r>", "B"))
    after = edited(edited(before, "m²", "m³ of 40"), "[struck out: 900]", "[struck out: 900] 950")
    after = edited(after, "A\nB", "A\nC\tD\nB")
    assert shown(after) == "[struck out: 900] 950 for 5 m³ of 40\nA\nC\tD\nB"
    assert shown(edited(before, "[struck out: 900] for 5 m²", "950 for 52")).startswith(
        "950 for 52\n"
    )
    assert [len(select(after, f"//w:{name}")) for name in ("p", "br", "tab")] == [2, 2, 1]


def test_a_content_control_keeps_what_is_written_into_it():
    settings = '<w:showingPlcHdr/><w:dataBinding w:xpath="/a"/>'
    made = replace_text("a.docx", docx(p(control(r("Name"), settings))), "Name", "Ann Lee")
    assert select(made.data, "//w:sdt//w:t/text()") == ["Ann Lee"]
    assert not select(made.data, "//w:sdtPr/*") and "no longer follows" in made.notes[0]


def test_text_is_appended_to_the_body_also_of_an_empty_document():
    assert shown(edited(docx(), "", "One\nTwo \x01")) == "One\nTwo \\x01"
    assert "May[2]\nBye\n1. Net." in shown(edited(rich(""), "", "Bye"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Clause 3.", "Clause 9.", "list's number"),
        ("Ground | Hall | | 40", "Ground | Hall", "a row has 4 cells"),
        ("Ground | Hall | | 40\n", "", "merged"),
        ("Ground | | Store", "First | | Store", "merged"),
        ("Comment [C1]\n", "", "cannot be added, deleted"),
    ],
)
def test_what_cannot_be_done_is_refused(old, new, cause):
    with pytest.raises(ToolError, match=cause):
        edited(sample("lease.docx"), old, new)


def test_a_locked_document_is_asked_about():
    lock = '<w:documentProtection w:edit="readOnly" w:enforcement="1"/>'
    assert "locked" in replace_text("a.docx", docx(p("a"), settings=lock), "a", "b").concerns[0]
