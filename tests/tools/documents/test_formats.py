"""Each format reads as its author sees it, or says what was not read."""

import io
from email.message import EmailMessage

import docx
import pptx
import pytest
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pypdf import PdfWriter

from onbelay import ToolError
from onbelay.tools.documents import conversion, ocr
from onbelay.tools.documents.numbering import numeral
from onbelay.tools.documents.reading import read_document
from tests.tools.documents.making import form, outlook, picture, repacked, sample, saved, word
from tests.tools.office import documents as made

COSTS = [
    ["Floor", "Room", "Use", "Cost"],
    ["Ground", "Hall", "", "40"],
    ["Ground", "", "Store", "25"],
]
METERS = [["Meter", "Day use", "Night use"], ["North wheel", "", "7"], ["South wheel", "3", ""]]
YIELDS = [["Tree", "Early", "Late"], ["Pear", "", "7"], ["Plum", "3", ""]]
CLAUSES = ["Clause 2. The yard", "2.1 Größe, śruba, дом, 契約.", "(a) No goats", "Clause 3. Notice"]
MARKED = ["[struck out: 900] 950", "10² stones", "Paid by transfer"]
AROUND = ["The boxed code is 4417", "Count them again", "Reference MW-77"]


def read(name, data=None):
    return read_document(name, sample(name) if data is None else data)


def text_of(name, data):
    return read(name, data.encode() if isinstance(data, str) else data).text


@pytest.mark.parametrize("suffix", ["docx", "odt", "rtf"])
def test_a_lease_from_libreoffice(suffix):
    document = read(f"lease.{suffix}")
    assert [text for text in [*CLAUSES, *MARKED, *AROUND] if document.text.count(text) != 1] == []
    assert "Unseen" not in document.text and not document.gap
    assert [row[1:] for row in document.tables[0]] == [row[1:] for row in COSTS]
    assert document.tables[1] == METERS and "North wheel | | 7" in " ".join(document.text.split())
    assert suffix == "rtf" or document.tables[0] == COSTS


def test_the_same_lease_as_pdf_and_epub():
    printed, book = read("lease.pdf"), read("lease.epub")
    assert printed.tables == [COSTS, METERS] and all(text in printed.text for text in MARKED)
    assert printed.text.index("[PDF page 2]") < printed.text.index("read in May")
    assert METERS in book.tables and all(text in book.text for text in MARKED)


def test_a_docx_in_the_strict_format():
    def strict(xml):
        for part in (b"officeDocument", b"wordprocessingml", b"drawingml"):
            usual = b"http://schemas.openxmlformats.org/%s/2006/" % part
            xml = xml.replace(usual, b"http://purl.oclc.org/ooxml/%s/" % part)
        return xml

    assert read("a.docx", repacked(sample("lease.docx"), strict)) == read("lease.docx")


def run(text, form=""):
    return f'<w:r><w:rPr>{form}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def cell(text):
    return f"<w:tc><w:p>{run(text)}</w:p></w:tc>"


@pytest.mark.parametrize(
    ("inside", "expected"),
    [
        (run("old", "<w:dstrike/>") + run(" new"), "[struck out: old] new"),
        (f"<w:del>{run('old')}</w:del><w:ins>{run('new')}</w:ins>", "new"),
        (f"<w:sdt><w:sdtContent>{run('filled in')}</w:sdtContent></w:sdt>", "filled in"),
        (f'<w:fldSimple w:instr="DATE">{run("1 May")}</w:fldSimple>', "1 May"),
        (run("H") + run("2", '<w:vertAlign w:val="subscript"/>') + run("O"), "H₂O"),
        (
            "<m:oMath><m:f><m:num><m:r><m:t>1</m:t></m:r></m:num>"
            "<m:den><m:r><m:t>2</m:t></m:r></m:den></m:f></m:oMath>",
            "(1)/(2)",
        ),
        (
            f"<w:r><w:drawing><wps:txbx><w:txbxContent><w:p>{run('boxed')}</w:p></w:txbxContent>"
            "</wps:txbx></w:drawing></w:r>",
            "boxed",
        ),
    ],
)
def test_what_a_word_paragraph_can_hold(inside, expected):
    assert text_of("a.docx", word(f"<w:p>{inside}</w:p>")) == expected


def test_numbers_from_a_style_and_a_row_that_starts_late():
    numbered = '<w:p><w:pPr><w:pStyle w:val="ListNumber"/></w:pPr>{}</w:p>'
    late = f'<w:tr><w:trPr><w:gridBefore w:val="1"/></w:trPr>{cell("7")}</w:tr>'
    table = f"<w:tbl><w:tr>{cell('a')}{cell('b')}</w:tr>{late}</w:tbl>"
    document = read("a.docx", word(numbered.format(run("One")), numbered.format(run("Two")), table))
    assert document.text.startswith("1. One\n2. Two") and document.tables == [
        [["a", "b"], ["", "7"]]
    ]


@pytest.mark.parametrize("name", ["talk.pptx", "talk.odp"])
def test_slides(name):
    document = read(name)
    first, _, second = document.text.partition("[slide 2]")
    assert "[struck out: July] August" in first and "Mention the frost" in first
    assert "Yields" in second and document.tables == [YIELDS]


def test_a_chart_and_merged_cells_on_a_slide():
    deck, figures = pptx.Presentation(), CategoryChartData()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    table = shapes.add_table(2, 3, 0, 0, 9000, 9000).table
    for (row, column), text in {
        (0, 0): "a",
        (0, 1): "b",
        (0, 2): "c",
        (1, 0): "x",
        (1, 2): "9",
    }.items():
        table.cell(row, column).text = text
    table.cell(1, 0).merge(table.cell(1, 1))
    figures.categories = ["May", "June"]
    figures.add_series("Rain", (3, 5))
    shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 9000, 9000, figures)
    merged, chart = read("a.pptx", saved(deck)).tables
    assert merged[1] == ["x", "", "9"] and chart == [["", "Rain"], ["May", "3"], ["June", "5"]]


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<table><tr><th>a<th>b<th>c<tr><td><td>1<td></table>", "a | b | c\n | 1 |"),
        ("<table><tr><td rowspan=2>x<td rowspan=2>5<td>p<tr><td>q</table>", "x | 5 | p\nx | | q"),
        ("<table><tr><td><table><tr><td>a<td>b<tr><td>1<td>2</table></table>", "a | b\n1 | 2"),
        ("<p>It is <del>3</del> 4<sup>th</sup><i hidden>no</i>", "It is [struck out: 3] 4th"),
        ("<ol start=4><li>Four<li>Five</ol>", "4. Four\n5. Five"),
        ("<p>Name <input value=Ada> <input type=checkbox checked>Paid", "Name Ada ☒ Paid"),
        ('<?xml version="1.0" encoding="utf-8"?><html><body>é</body></html>', "é"),
        ("", ""),
    ],
)
def test_web_pages(markup, expected):
    assert text_of("a.html", markup) == expected


def test_rtf_as_word_writes_it():
    source = (
        r"{\rtf1\ansi\ansicpg1251{\fonttbl{\f0 Arial;}}\'e4\'ee\'ec {\rtlch\strike\insrsid1 9}"
        r"{\v hidden} 8\u8364?\par}"
    )
    assert text_of("a.doc", source) == "дом [struck out: 9] 8€"


def letter(subject="Größe", **attachments):
    message = EmailMessage()
    message["Subject"], message["From"] = subject, "Mühle <mill@example.org>"
    message.set_content(
        "Die Miete beträgt 950 €. " * 5, charset="iso-8859-15", cte="quoted-printable"
    )
    for name, data in attachments.items():
        message.add_attachment(data, "application", "octet-stream", filename=name.replace("_", "."))
    return message


def test_an_email_with_its_attachments():
    message = letter(lease_docx=sample("lease.docx"), a_zip=b"PK\0\0", n_csv="größe\n4".encode())
    message.add_attachment(letter("Inner"))
    document = read("a.eml", message.as_bytes())
    for text in ("Subject: Größe", "From: Mühle", "beträgt 950 €. Die", "Clause 2.", "größe\n4"):
        assert text in document.text
    assert "Subject: Inner" in document.text and "=E4" not in document.text
    assert "a.zip" in document.gap and document.tables == [COSTS, METERS]


def test_attachments_end_at_a_stated_depth():
    message = letter("Deepest")
    for _ in range(5):
        message = letter(more_eml=message.as_bytes())
    document = read("a.eml", message.as_bytes())
    assert "Deepest" not in document.text and "nested 3 deep" in document.gap


def test_an_outlook_message():
    text = text_of("a.msg", outlook("Größe", "The rent is 950.\r\n", "note.txt", b"No goats."))
    assert text.endswith("Subject: Größe\nThe rent is 950.\n[Attachment: note.txt]\nNo goats.")


def test_a_filled_form():
    fields = [
        ("Tenant:", {"/FT": "/Tx", "/T": "Text1", "/V": "Zoë Müller"}),
        ("Pets", {"/FT": "/Btn", "/T": "pets", "/AS": "/Yes"}),
        ("Phone", {"/FT": "/Tx", "/T": "phone"}),
        ("Terms", {"/Subtype": "/Text", "/Contents": "Check this."}),
    ]
    lines = text_of("a.pdf", form(*fields)).split("\n")[-4:]
    assert lines == [
        "Tenant (Text1): Zoë Müller",
        "Pets: ☒ Yes",
        "Phone: (not filled in)",
        "[Comment: Check this.]",
    ]


def test_a_form_field_whose_value_is_null_is_not_filled_in():
    data = form(("Phone", {"/FT": "/Tx", "/T": "phone", "/V": "/nil"})).replace(b"/nil", b"null")
    assert text_of("a.pdf", data).endswith("Phone: (not filled in)")


def scans():
    image, document = picture("The gate code is 4417"), docx.Document()
    Image.open(io.BytesIO(image)).convert("RGB").save(scan := io.BytesIO(), "pdf")
    document.add_picture(io.BytesIO(image))
    return {"a.png": image, "a.pdf": scan.getvalue(), "a.docx": saved(document)}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.png", "a.pdf", "a.docx"])
def test_a_scan_is_read_by_ocr_or_names_the_extra(name, monkeypatch):
    document = read(name, scans()[name])
    assert "code is 4417" in document.text and "OCR" in document.notes[0]
    monkeypatch.setattr(ocr, "is_installed", lambda: False)
    with pytest.raises(ToolError, match=r"onbelay\[ocr\]"):
        read(name, scans()[name])


def locked_pdf():
    writer = PdfWriter(clone_from=io.BytesIO(sample("lease.pdf")))
    writer.encrypt("sesame")
    writer.write(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        *(
            (f"a.{s}", sample(f"lease.{s}")[:900], "damaged")
            for s in ("docx", "odt", "pdf", "epub")
        ),
        *((f"a.{s}", b"no", "damaged") for s in ("pptx", "rtf", "png")),
        ("a.pdf", locked_pdf(), "password-protected"),
        ("a.docx", outlook("a", "b", "c", b"d"), "password-protected"),
        ("a.doc", outlook("a", "b", "c", b"d"), "Save it as docx"),
        ("a.html", b"<div>" * 300, "nested over 250"),
        ("a.html", b"<table>" + b"<tr><td>a<td colspan=1000>b" * 3000, "2,000,000 cells"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(name, data, cause):
    with pytest.raises(ToolError, match=f"{name}.*{cause}"):
        read(name, data)


def test_an_archive_that_unpacks_to_too_much(monkeypatch):
    monkeypatch.setattr("onbelay.tools.documents.conversion.LARGEST_UNPACKED", 10**6)
    with pytest.raises(ToolError, match="more than 1 MB"):
        read("a.odt", made.zipped({"content.xml": bytes(2 * 10**6)}))


def open_document(inside):
    return made.zipped({"content.xml": f"<all><body>{inside}</body></all>"})


def book(inside):
    container = {"META-INF/container.xml": '<a><rootfile full-path="p"/></a>'}
    listing = '<a><item id="a" href="c"/><itemref idref="a"/></a>'
    return made.zipped(container | {"p": listing, "c": f"<html>{inside}</html>"})


WIDE = '<w:tc><w:tcPr><w:gridSpan w:val="999"/></w:tcPr></w:tc>'
REPEATED = '<table-cell number-columns-repeated="99">'


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.docx", lambda: made.docx("<w:p/>" * 11_000)),
        ("a.docx", lambda: made.docx(made.table([WIDE] * 11))),
        ("a.pptx", lambda: made.pptx("<p:sp/>" * 11_000)),
        ("a.odt", lambda: open_document("<p/>" * 6000)),
        ("a.odt", lambda: open_document(REPEATED * 6 + "</table-cell>" * 6)),
        ("a.epub", lambda: book("<p/>" * 6000)),
    ],
)
def test_a_small_file_that_would_fill_the_memory_is_refused(name, make, monkeypatch):
    monkeypatch.setattr(conversion, "MOST_ELEMENTS", 10_000)
    with pytest.raises(ToolError, match=f"{name} has over .* of markup"):
        read(name, make())


def test_a_million_empty_paragraphs_are_refused():
    with pytest.raises(ToolError, match="over 1,000,000 elements"):
        read("a.docx", made.docx("<w:p/>" * 10**6))


SYMBOL = '<w:rFonts w:ascii="Symbol"/>'
RTF = r"{\rtf1\ansi{\fonttbl{\f0 Arial;}{\f1\fcharset2 Symbol;}}\f0 %s\par}"
FIELD = r"{\field{\*\fldinst FORM%s {\*\formfield{%s}}}{\fldrslt }}"


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("a.docx", f"<w:p>{run('5 ')}{run('m', SYMBOL)}{run('g')}</w:p>", "5 μg"),
        ("a.rtf", RTF % r"5 {\f1 m}g of 10{\up8 6}", "5 μg of 10⁶"),
        ("a.rtf", RTF % ("Smoker " + FIELD % ("CHECKBOX", r"\ffres1")), "Smoker ☒"),
        ("a.rtf", RTF % (FIELD % ("DROPDOWN", r"\ffres1{\*\ffl Tin}{\*\ffl Gold}")), "Gold"),
        ("a.html", "<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "(1)/(2)"),
        ("a.html", "<ol type=a start=3><li>x<li><p>y</ol>", "c. x\nd. y"),
        ("a.html", "<ol reversed><li>x<li>y</ol>", "2. x\n1. y"),
        ("a.html", "<ruby>東<rt>とう</rt></ruby>京", "東京"),
        (
            "a.html",
            "<style>p{color:red} s,.old{text-decoration:line-through}</style><b class=old>9</b> 8",
            "[struck out: 9] 8",
        ),
        ("a.eml", "Subject: =?iso-8859-1?Q?5_=80?=\n\n", "Subject: 5 €"),
        ("a.eml", "Subject: =?windows-874?Q?=A1?=\n\n", "Subject: ก"),
    ],
)
def test_what_only_a_font_a_style_or_a_field_shows(name, data, expected):
    assert text_of(name, word(data) if name == "a.docx" else data) == expected


def test_clause_numbers_in_other_scripts():
    assert [numeral(n, "一") for n in (2, 10, 11, 20, 35)] == ["二", "十", "十一", "二十", "三十五"]
    assert [numeral(2, style) for style in ("а", "А", "①", "가", "?")] == ["б", "Б", "②", "나", "2"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Grüße aus München. Die Gebühr für März beträgt 50 Euro.", "mac-roman"),
        ("Grüße aus München. Die Gebühr für März beträgt 50 Euro.", "cp850"),
        ("Договор аренды помещения. Арендатор обязан оплатить счёт.", "koi8-r"),
        ("Договор аренды помещения. Арендатор обязан оплатить счёт.", "cp866"),
        ("家賃は毎月の末日までに支払うこと。", "euc-jp"),
    ],
)
def test_text_from_old_systems(text, encoding):
    assert text_of("a.txt", text.encode(encoding)) == text
