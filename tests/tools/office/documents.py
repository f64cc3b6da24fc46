"""Word and PowerPoint files from hand-written XML, and a look inside them."""

import io
import zipfile

from lxml import etree

from onbelay.tools.documents.reading import read_document
from onbelay.tools.office.replacing import replace_text

OFFICE = "http://schemas.openxmlformats.org"
LINKS = f"{OFFICE}/officeDocument/2006/relationships"
SPACES = {
    "w": f"{OFFICE}/wordprocessingml/2006/main",
    "a": f"{OFFICE}/drawingml/2006/main",
    "c": f"{OFFICE}/drawingml/2006/chart",
    "dgm": f"{OFFICE}/drawingml/2006/diagram",
    "p": f"{OFFICE}/presentationml/2006/main",
    "m": f"{OFFICE}/officeDocument/2006/math",
    "mc": f"{OFFICE}/markup-compatibility/2006",
    "wps": "http://schemas.microsoft.com/office/word/2010/wordprocessingShape",
    "v": "urn:schemas-microsoft-com:vml",
    "r": LINKS,
}
TRACKING = "<w:trackRevisions/>"
NUMBERING = (
    '<w:abstractNum w:abstractNumId="0"><w:lvl w:ilvl="0"><w:start w:val="1"/>'
    '<w:numFmt w:val="decimal"/><w:lvlText w:val="%1."/></w:lvl></w:abstractNum>'
    '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
)
ITEM = '<w:pPr><w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr></w:pPr>'
PICTURE = '<w:r><w:pict><v:rect style="width:9pt;height:9pt"/></w:pict></w:r>'


def xml(tag, inside):
    spaces = " ".join(f'xmlns:{key}="{to}"' for key, to in SPACES.items())
    return f"<{tag} {spaces}>{inside}</{tag}>"


def links(**targets):
    """Each is a kind and a target, by its id."""
    inside = "".join(
        f'<Relationship Id="{key}" Type="{LINKS}/{kind}" Target="{to}"'
        + ' TargetMode="External"' * (kind == "hyperlink")
        + "/>"
        for key, (kind, to) in targets.items()
    )
    return f'<Relationships xmlns="{OFFICE}/package/2006/relationships">{inside}</Relationships>'


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def package(main, kind, parts):
    types = (
        f'<Types xmlns="{OFFICE}/package/2006/content-types"><Default Extension="rels" '
        'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        '<Default Extension="xml" ContentType="application/xml"/>'
        f'<Override PartName="/{main}" ContentType="application/vnd.openxmlformats-'
        f'officedocument.{kind}.main+xml"/></Types>'
    )
    start = {"[Content_Types].xml": types, "_rels/.rels": links(a=("officeDocument", main))}
    return zipped(start | parts | {"custom/own.xml": "<own  a='1' ></own>"})


def docx(*blocks, settings="", notes=(), address="", more=()):
    texts = "".join(
        f'<w:footnote w:id="{n}">{p("<w:r><w:footnoteRef/></w:r>", r(text))}</w:footnote>'
        for n, text in enumerate(notes, 2)
    )
    kinds = {name: (name, f"{name}.xml") for name in ("settings", "footnotes", "numbering")}
    parts = {
        "word/document.xml": xml("w:document", f"<w:body>{''.join(blocks)}<w:sectPr/></w:body>"),
        "word/_rels/document.xml.rels": links(**kinds, link=("hyperlink", address or "a:b")),
        "word/settings.xml": xml("w:settings", settings),
        "word/footnotes.xml": xml("w:footnotes", texts),
        "word/numbering.xml": xml("w:numbering", NUMBERING),
    }
    return package("word/document.xml", "wordprocessingml.document", parts | dict(more))


def r(text, form=""):
    return f'<w:r><w:rPr>{form}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def p(*parts):
    return f"<w:p>{''.join(one if one.startswith('<') else r(one) for one in parts)}</w:p>"


def note(number):
    return f'<w:r><w:footnoteReference w:id="{number + 1}"/></w:r>'


def field(instruction, result):
    signs = [f'<w:r><w:fldChar w:fldCharType="{k}"/></w:r>' for k in ("begin", "separate", "end")]
    halves = (instruction[:14], instruction[14:])
    code = "".join(
        f'<w:r><w:instrText xml:space="preserve">{x}</w:instrText></w:r>' for x in halves
    )
    return signs[0] + code + signs[1] + r(result) + signs[2]


def cell(inside):
    if inside.startswith(("<w:tc>", "<w:sdt><w:sdtContent><w:tc>")):
        return inside
    return f"<w:tc>{inside if inside.startswith('<') else p(inside) if inside else p()}</w:tc>"


def table(*rows):
    grid = "<w:tblGrid>" + '<w:gridCol w:w="2000"/>' * len(rows[0]) + "</w:tblGrid>"
    inside = "".join(f"<w:tr>{''.join(map(cell, row))}</w:tr>" for row in rows)
    return f"<w:tbl><w:tblPr/>{grid}{inside}</w:tbl>"


def control(inside, settings=""):
    head = f"<w:sdtPr>{settings}</w:sdtPr>" if settings else ""
    return f"<w:sdt>{head}<w:sdtContent>{inside}</w:sdtContent></w:sdt>"


def a_r(text, form=""):
    return f'<a:r><a:rPr lang="en" {form}/><a:t>{text}</a:t></a:r>'


def a_p(*parts):
    runs = "".join(one if one.startswith("<") else a_r(one) for one in parts)
    return f'<a:p>{runs}<a:endParaRPr lang="en"/></a:p>'


def shape(*paragraphs, at=(0, 0), kind=""):
    """With no place, it has that of the layout's placeholder."""
    frame = at and f'<a:xfrm><a:off x="{at[0]}" y="{at[1]}"/><a:ext cx="90" cy="40"/></a:xfrm>'
    inside = "".join(one if one.startswith("<a:p>") else a_p(one) for one in paragraphs)
    return (
        f"<p:sp><p:nvSpPr><p:nvPr>{f'<p:ph {kind}/>' if kind else ''}</p:nvPr></p:nvSpPr>"
        f"<p:spPr>{frame or ''}</p:spPr><p:txBody><a:bodyPr/>{inside}</p:txBody></p:sp>"
    )


def a_table(*rows):
    cells = (
        "".join(f"<a:tc><a:txBody>{a_p(text)}</a:txBody><a:tcPr/></a:tc>" for text in row)
        for row in rows
    )
    inside = "".join(f'<a:tr h="9">{row}</a:tr>' for row in cells)
    place = '<p:xfrm><a:off x="0" y="9000"/><a:ext cx="9" cy="9"/></p:xfrm>'
    return f"<p:graphicFrame>{place}<a:graphic><a:tbl>{inside}</a:tbl></a:graphic></p:graphicFrame>"


def sheet(tag, *shapes):
    return xml(tag, f"<p:cSld><p:spTree>{''.join(shapes)}</p:spTree></p:cSld>")


def pptx(*shapes, notes=(), layout="", master="", address="", more=()):
    parts = {
        "ppt/presentation.xml": xml(
            "p:presentation", '<p:sldIdLst><p:sldId r:id="a"/></p:sldIdLst>'
        ),
        "ppt/_rels/presentation.xml.rels": links(a=("slide", "slides/slide1.xml")),
        "ppt/slides/slide1.xml": sheet("p:sld", *shapes),
        "ppt/slides/_rels/slide1.xml.rels": links(
            a=("slideLayout", "../slideLayouts/slideLayout1.xml"),
            b=("chart", "../charts/chart1.xml"),
            c=("notesSlide", "../notesSlides/notesSlide1.xml"),
            link=("hyperlink", address or "a:b"),
        ),
        "ppt/notesSlides/notesSlide1.xml": sheet("p:notes", shape(*notes, kind='type="body"')),
        "ppt/slideLayouts/slideLayout1.xml": sheet("p:sldLayout", layout),
        "ppt/slideLayouts/_rels/slideLayout1.xml.rels": links(
            a=("slideMaster", "../slideMasters/slideMaster1.xml")
        ),
        "ppt/slideMasters/slideMaster1.xml": sheet("p:sldMaster", master),
    }
    return package("ppt/presentation.xml", "presentationml.presentation", parts | dict(more))


def parts_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def name_of(data):
    return "a.pptx" if "ppt/presentation.xml" in parts_of(data) else "a.docx"


def shown(data):
    return read_document(name_of(data), data).text


def edited(data, old, new, every=False):
    made = replace_text(name_of(data), data, old, new, every)
    assert made.count == 1 or (every and made.count)
    return made.data


def changed_parts(old, new):
    before, after = parts_of(old), parts_of(new)
    assert list(before) == list(after)
    return {name for name in before if before[name] != after[name]}


def select(data, path, part=""):
    parts = parts_of(data)
    part = part or (
        "word/document.xml" if "word/document.xml" in parts else "ppt/slides/slide1.xml"
    )
    return etree.fromstring(parts[part]).xpath(path, namespaces=SPACES)


def rejected(data):
    """With the tracked changes of onbelay taken back."""
    parts = parts_of(data)
    for name in [name for name in parts if name.startswith("word/") and name.endswith(".xml")]:
        root = etree.fromstring(parts[name])
        ours = {
            kind: root.xpath(f"//w:{kind}[@w:author='onbelay']", namespaces=SPACES)
            for kind in ("ins", "del")
        }
        for one in ours["ins"]:
            one.tag = one.tag.replace("}ins", "}del")
        for one in ours["del"]:
            one.tag = one.tag.replace("}del", "}ins")
        parts[name] = etree.tostring(root).replace(b"w:delText", b"w:t")
    return zipped(parts)
