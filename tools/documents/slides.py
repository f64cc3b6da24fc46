"""PowerPoint files, by python-pptx."""

from collections.abc import Iterator
from typing import Any

import pptx

from onbelay.tools.documents.conversion import Conversion, packed, parsed_xml, unpacked
from onbelay.tools.documents.drawings import chart_text, diagram_text
from onbelay.tools.documents.numbering import Counter, numeral
from onbelay.tools.documents.pages import raised, spread, struck

_STYLES = {
    "alphaLc": "a",
    "alphaUc": "A",
    "romanLc": "i",
    "romanUc": "I",
    "circle": "①",
    "ea1": "一",
}
_BRACKETS = {"ParenR": "{})", "ParenBoth": "({})"}


def read(data: bytes, conversion: Conversion) -> str:
    slides = pptx.Presentation(packed(unpacked(conversion.name, data))).slides
    lines = []
    for number, slide in enumerate(slides, 1):
        conversion.report(number, len(slides))
        lines += [f"[slide {number}]", "(hidden)" if slide.element.get("show") == "0" else ""]
        for shape in sorted(slide.shapes, key=lambda shape: shape != slide.shapes.title):
            lines += _shape_lines(shape, conversion)
        if slide.element.find(".//{*}AlternateContent//{*}sp") is not None:
            conversion.gaps.append(f"a formula or a special shape on slide {number}")
        lines += _related(slide, conversion)
    return "\n".join(filter(str.strip, lines))


def _shape_lines(shape: Any, conversion: Conversion) -> Iterator[str]:
    for inner in getattr(shape, "shapes", ()):
        yield from _shape_lines(inner, conversion)
    if shape.has_text_frame:
        yield _frame_text(shape.text_frame)
    elif getattr(shape, "has_table", False):
        rows = [
            [
                (_frame_text(cell.text_frame), cell.span_width, cell.span_height)
                for cell in row.cells
                if not cell.is_spanned
            ]
            for row in shape.table.rows
        ]
        yield conversion.table(spread(rows))


def _frame_text(frame: Any) -> str:
    lines, counter = [], Counter()
    for paragraph in frame.paragraphs:
        parts = paragraph._p.xpath("./a:r | ./a:br | ./a:fld")
        text = "".join(map(_run_text, parts))
        if text and (number := paragraph._p.find("{*}pPr/{*}buAutoNum")) is not None:
            counter.advance(paragraph.level, int(number.get("startAt", 1)))
            kind = number.get("type", "")
            style = next((one for start, one in _STYLES.items() if kind.startswith(start)), "1")
            form = next((one for end, one in _BRACKETS.items() if kind.endswith(end)), "{}.")
            text = f"{form.format(numeral(counter.at(paragraph.level, 1), style))} {text}"
        lines.append(text)
    return "\n".join(filter(None, lines))


def _run_text(run: Any) -> str:
    text, form = run.findtext("{*}t", "\n"), run.find("{*}rPr")
    if form is None:
        return str(text)
    if form.get("baseline", "0")[0] not in "0-":
        text = raised(text)
    return str(text) if form.get("strike", "noStrike") == "noStrike" else struck(text)


def _related(slide: Any, conversion: Conversion) -> Iterator[str]:
    for link in (link for link in slide.part.rels.values() if not link.is_external):
        match link.reltype.rpartition("/")[2]:
            case "image":
                yield conversion.picture(link.target_part.blob)
            case "chart":
                yield chart_text(link.target_part.blob, conversion)
            case "diagramData":
                yield diagram_text(link.target_part.blob)
            case "comments":
                said = parsed_xml(link.target_part.blob).itertext()
                yield f"[Comment: {' '.join(filter(str.strip, said))}]"
            case "notesSlide" if (notes := slide.notes_slide.notes_text_frame) and notes.text:
                yield f"[Notes: {_frame_text(notes)}]"
            case "oleObject" | "package" | "video" | "audio":
                conversion.gaps.append("an embedded file")
