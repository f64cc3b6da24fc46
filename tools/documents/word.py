"""Word documents, by mammoth. What it would drop is first written into the document as text."""

import base64
import re
from collections import defaultdict
from typing import Any

import mammoth
from lxml import etree

from onbelay.tools.documents.conversion import Conversion, local_name, packed, parsed_xml, unpacked
from onbelay.tools.documents.drawings import chart_text, diagram_text
from onbelay.tools.documents.numbering import Counter, numeral
from onbelay.tools.documents.pages import page_text
from onbelay.tools.documents.symbols import as_shown

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_STYLES = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
_STYLES |= {"decimalZero": "01", "russianLower": "а", "russianUpper": "А", "hebrew1": "א"}
_STYLES |= {"arabicAlpha": "أ", "arabicAbjad": "ا", "ganada": "가", "thaiLetters": "ก"}
_STYLES |= {"aiueo": "ア", "aiueoFullWidth": "ア", "iroha": "イ", "irohaFullWidth": "イ"}
_STYLES |= {"decimalEnclosedCircle": "①", "decimalEnclosedCircleChinese": "①"}
_STYLES |= {"ideographTraditional": "甲", "japaneseCounting": "一"}
_STYLES |= {f"{a}Counting{b}": "一" for a in ("chinese", "taiwanese") for b in ("", "Thousand")}
_STYLE_MAP = "comment-reference => sup\np => p:fresh"
_BACK_LINK = re.compile(r'<a href="#\w+-ref-[^"]*">↑</a>')
_MOST_STYLES = 20  # that are based on each other
_MATH = {"num": "({})/", "den": "({})", "sup": "^({})", "sub": "_({})", "rad": "√({})", "d": "({})"}


def read(data: bytes, conversion: Conversion) -> str:
    files = unpacked(conversion.name, data)
    main = next(name for name in files if re.fullmatch(r"word/document\d*\.xml", name))
    styles = _Styles(files.get("word/styles.xml"))
    numbering = _Numbering(files.get("word/numbering.xml"), styles)
    for part in (main, "word/footnotes.xml", "word/endnotes.xml", "word/comments.xml"):
        if part in files:
            root = parsed_xml(files[part])
            _write_out(root, numbering, styles, conversion)
            files[part] = etree.tostring(root)
    markup = mammoth.convert_to_html(
        packed(files),
        style_map=_STYLE_MAP,
        include_embedded_style_map=False,
        convert_image=mammoth.images.img_element(_as_inline),
    ).value
    parts = [page_text(_BACK_LINK.sub("", markup), conversion)]
    for name, content in sorted(files.items()):
        if re.fullmatch(r"word/(?:header|footer)\d*\.xml", name):
            paragraphs = parsed_xml(content).iter(f"{W}p")
            parts += ("".join(t.text or "" for t in p.iter(f"{W}t")) for p in paragraphs)
        elif re.fullmatch(r"word/charts/chart\d*\.xml", name):
            parts.append(chart_text(content, conversion))
        elif re.fullmatch(r"word/diagrams/data\d*\.xml", name):
            parts.append(diagram_text(content))
    return "\n".join(dict.fromkeys(filter(str.strip, parts)))


def _as_inline(image: Any) -> dict[str, str]:
    with image.open() as file:
        return {"src": f"data:image;base64,{base64.b64encode(file.read()).decode()}"}


def _write_out(
    root: Any, numbering: "_Numbering", styles: "_Styles", conversion: Conversion
) -> None:
    _choose_alternatives(root)
    for paragraph in root.iter(f"{W}p"):
        if paragraph.find(f"{W}pPr/{W}rPr/{W}del") is None and (mark := numbering.mark(paragraph)):
            paragraph.insert(int(paragraph.find(f"{W}pPr") is not None), _run(f"{mark} "))
    for element in list(root.iter(etree.Element)):
        parent = element.getparent()
        match local_name(element):
            case "r" if element.tag == f"{W}r":
                _settle_format(element, styles)
            case "fldSimple" | "ruby" | "rubyBase" | "dir" | "bdo":
                element.tag = f"{W}smartTag"  # whose content mammoth reads
            case "rt":
                element.clear()
            case "oMathPara" | "oMath" if local_name(parent) != "oMathPara":
                parent.replace(element, _run(_formula(element)))
            case "ddList":
                entries = [entry.get(f"{W}val") for entry in element.iter(f"{W}listEntry")]
                chosen = entries[int(_value(element, "result") or 0) :][:1]
                next(element.iterancestors(f"{W}r")).addprevious(_run("".join(chosen)))
            case "gridBefore":
                blank = etree.Element(f"{W}tc")
                span = etree.SubElement(etree.SubElement(blank, f"{W}tcPr"), f"{W}gridSpan")
                span.set(f"{W}val", element.get(f"{W}val"))
                parent.addnext(blank)
            case "txbxContent" if (holder := _holder_of_box(element)) is not None:
                for block in reversed(element):
                    holder.addnext(block)
            case "altChunk" | "OLEObject" | "subDoc":
                conversion.gaps.append("an embedded file")


def _choose_alternatives(root: Any) -> None:
    """A text box stands twice, for new programs and for old ones."""
    for both in list(root.iter("{*}AlternateContent")):
        if both.find("{*}Fallback") is None and len(both):
            both[0].tag = both.tag.replace("AlternateContent", "Fallback")
        for choice in both.findall("{*}Choice"):
            both.remove(choice)


def _holder_of_box(box: Any) -> Any:
    """The paragraph that holds a text box of the newer kind, which mammoth does not read."""
    is_new = local_name(box.getparent()) == "txbx"
    return next(box.iterancestors(f"{W}p"), None) if is_new else None


def _settle_format(run: Any, styles: "_Styles") -> None:
    """mammoth knows only a run's own format, and neither hidden text nor a double line."""
    paragraph = next(run.iterancestors(f"{W}p"), run)
    names = (_value(run, "rPr", "rStyle"), _value(paragraph, "pPr", "pStyle"))
    holders = [run, *(style for name in names for style in styles.chain(name))]
    formats = [found for one in holders if (found := one.find(f"{W}rPr")) is not None]

    def setting(name: str) -> str | None:
        found = (one.find(W + name) for one in formats)
        value = next((one.get(f"{W}val", "1") for one in found if one is not None), None)
        return None if value in ("0", "false", "off") else value

    if not formats:
        return
    hidden, alignment = setting("vanish"), setting("vertAlign")
    if re.match(r"[1-9]", setting("position") or "") and setting("sz"):  # raised and made smaller
        alignment = alignment or "superscript"
    fonts = (font.get(f"{W}ascii") for one in formats for font in one.iterfind(f"{W}rFonts"))
    if font := next(filter(None, fonts), None):
        for text in run.iterfind(f"{W}t"):
            text.text = as_shown(text.text or "", font)
    is_struck = setting("strike") or setting("dstrike")
    for old in run.findall(f"{W}rPr"):
        run.remove(old)
    run.insert(0, own := etree.Element(f"{W}rPr"))
    if hidden:
        etree.strip_elements(run, f"{W}t")
    if is_struck:
        etree.SubElement(own, f"{W}strike")
    if alignment:
        etree.SubElement(own, f"{W}vertAlign").set(f"{W}val", alignment)


def _formula(element: Any) -> str:
    inside = (element.text or "") if local_name(element) == "t" else "".join(map(_formula, element))
    return _MATH.get(local_name(element), "{}").format(inside) if inside else ""


def _run(text: str) -> Any:
    run = etree.Element(f"{W}r")
    etree.SubElement(run, f"{W}t").text = text
    return run


def _value(element: Any, *path: str) -> str | None:
    found = element.find("/".join(W + step for step in path))
    return None if found is None else str(found.get(f"{W}val"))


def _by_id(root: Any, tag: str, key: str) -> dict[str, Any]:
    return {} if root is None else {one.get(W + key): one for one in root.iterfind(W + tag)}


class _Styles:
    def __init__(self, data: bytes | None) -> None:
        self._styles = _by_id(parsed_xml(data) if data else None, "style", "styleId")

    def chain(self, name: str | None) -> list[Any]:
        """A style, and those that it is based on."""
        found: list[Any] = []
        while name in self._styles and len(found) < _MOST_STYLES:
            found.append(self._styles[name])
            name = _value(found[-1], "basedOn")
        return found


class _Numbering:
    """Takes a document's paragraphs in their order."""

    def __init__(self, data: bytes | None, styles: _Styles) -> None:
        root, self._styles = parsed_xml(data) if data else None, styles
        self._lists = _by_id(root, "num", "numId")
        self._definitions = _by_id(root, "abstractNum", "abstractNumId")
        self._counters: dict[Any, Counter] = defaultdict(Counter)
        self._begun: set[tuple[str, int]] = set()

    def mark(self, paragraph: Any) -> str:
        holders = [paragraph, *self._styles.chain(_value(paragraph, "pPr", "pStyle"))]
        name, depth = (
            next(filter(None, (_value(one, "pPr", "numPr", key) for one in holders)), "0")
            for key in ("numId", "ilvl")
        )
        if (definition := self._definition(name)) is None:
            return ""
        overrides = _by_id(self._lists[name], "lvlOverride", "ilvl")
        levels = _by_id(definition, "lvl", "ilvl")
        levels |= {n: own for n, o in overrides.items() if (own := o.find(f"{W}lvl")) is not None}
        if depth not in levels:
            return ""
        if _value(levels[depth], "numFmt") == "bullet":
            return "-"
        level, counter = int(depth), self._counters[definition]
        restart = _value(overrides[depth], "startOverride") if depth in overrides else None
        restarts = restart is not None and (name, level) not in self._begun
        counter.advance(level, int(restart or _value(levels[depth], "start") or 0), restarts)
        self._begun.add((name, level))
        is_legal = levels[depth].find(f"{W}isLgl") is not None

        def number(place: re.Match[str]) -> str:
            own = levels.get(str(int(place[1]) - 1), levels[depth])
            style = "1" if is_legal else _STYLES.get(_value(own, "numFmt") or "", "1")
            count = counter.at(int(place[1]) - 1, int(_value(own, "start") or 0))
            return "" if _value(own, "numFmt") == "none" else numeral(count, style)

        return re.sub(r"%(\d)", number, _value(levels[depth], "lvlText") or "")

    def _definition(self, name: str) -> Any:
        if name not in self._lists:
            return None
        definition = self._definitions.get(_value(self._lists[name], "abstractNumId") or "")
        if definition is not None and (link := _value(definition, "numStyleLink")):
            linked = (d for d in self._definitions.values() if _value(d, "styleLink") == link)
            return next(linked, None)
        return definition
