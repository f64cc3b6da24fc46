"""A new Word document, from Markdown or from a plain letter."""

import io
import re
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml.ns import nsdecls, qn
from docx.oxml.parser import OxmlElement, parse_xml
from docx.shared import Inches, Pt, RGBColor
from markdown_it import MarkdownIt
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode

from onbelay.tools.office.runs import clean_for_xml

_LITERAL = re.compile(
    r"(?<=[A-Za-z]:)\\\S*|\\\\\w\S*|\\(?=\W\w*\\)\S*"  # a path in Windows
    r"|(?<=[A-Za-z\d)])\*{1,2}(?=[A-Za-z\d(])"  # a product
    r"|_{3,}"  # a blank to fill in
)
_LOOSE_BOLD = re.compile(r"\*\*([^\s*][^*\n]*(?: |[^\w\s*](?=\*\*\w)))\*\*(?!\*)")
_TASK = re.compile(r"(?m)^( *[-*+] )\[([ xX])\](?= )")
_ALIGNMENTS = {"center": WD_ALIGN_PARAGRAPH.CENTER, "right": WD_ALIGN_PARAGRAPH.RIGHT}
_FORMATS = {"strong": "bold", "em": "italic", "s": "strike"}
_CODE_FONT, _INDENT = "Consolas", 0.25  # inches


def new_document(text: str) -> bytes:
    """Each line stays a line, as in a letter."""
    # Tags, indented lines and lines like `[1]: Smith` are text in a letter.
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.disable(["code", "reference"]).inline.ruler.before("escape", "literal", _keep_literal)
    parser.inline.ruler.before("emphasis", "loose_bold", _read_loose_bold)
    text = clean_for_xml(text)
    text = _TASK.sub(lambda found: found[1] + ("☐" if found[2] == " " else "☒"), text)
    writer = _Writer(text.split("\n"))
    writer.add_blocks(SyntaxTreeNode(parser.parse(text)), "", 0)
    properties = writer.document.core_properties
    properties.author = properties.comments = ""
    writer.document.save(file := io.BytesIO())
    return file.getvalue()


def _keep_literal(state: StateInline, silent: bool) -> bool:
    found = _LITERAL.match(state.src, state.pos, state.posMax)
    if not found or (found[0][0] == "*" and _may_be_emphasis(state.src, state.pos, found[0])):
        return False
    state.pending += "" if silent else found[0]
    state.pos = found.end()
    return True


def _read_loose_bold(state: StateInline, silent: bool) -> bool:
    """Markdown itself leaves the stars of `**Name: **Ann` and `**Name:**Ann`."""
    found = _LOOSE_BOLD.match(state.src, state.pos, state.posMax)
    if not found or silent or state.src.count("**", 0, state.pos) % 2:
        return False
    state.push("strong_open", "strong", 1)
    state.push("text", "", 0).content = found[1]
    state.push("strong_close", "strong", -1)
    state.pos = found.end()
    return True


def _may_be_emphasis(text: str, position: int, stars: str) -> bool:
    """Stars in a word may be, as in un**believ**able. Between figures, they multiply."""
    around = text[position - 1] + text[position + len(stars)]
    return (stars == "**" and not around.isdigit()) or bool(
        re.search(r"(^|\s)\*\w", text[:position])
    )


class _Writer:
    def __init__(self, lines: list[str]) -> None:
        self.document: Any = docx.Document()
        self._lines = lines
        link = self.document.styles.add_style("Hyperlink", WD_STYLE_TYPE.CHARACTER)
        link.font.underline, link.font.color.rgb = True, RGBColor(0x05, 0x63, 0xC1)

    def add_blocks(self, parent: SyntaxTreeNode, style: str, depth: int) -> None:
        for node in parent.children:
            line = self._lines[node.map[0]] if node.map else ""
            match node.type:
                case "heading":
                    self._add_lines(node, [f"Heading {node.tag[1]}"] * 2)
                case "paragraph":
                    self._add_lines(node, [style, style])
                case "blockquote":
                    self.add_blocks(node, "Quote", depth)
                case "bullet_list" | "ordered_list":
                    self._add_list(node, depth)
                case "table":
                    self._add_table(node)
                case "fence":
                    self._paragraph(style).add_run(node.content.rstrip("\n")).font.name = _CODE_FONT
                case "hr" if "_" in line:  # a line to sign on
                    self._paragraph(style).add_run(line.strip())
                case "hr":
                    rule = f'<w:pBdr {nsdecls("w")}><w:bottom w:val="single" w:sz="6"/></w:pBdr>'
                    self._paragraph("")._p.get_or_add_pPr().append(parse_xml(rule))

    def _paragraph(self, style: str) -> Any:
        return self.document.add_paragraph(style=style or None)

    def _add_lines(self, node: SyntaxTreeNode, styles: list[str]) -> Any:
        """The styles are those of the first line and of later ones. Returns the first paragraph."""
        paragraphs = [self._paragraph(styles[0])]
        for inline, formats, address in _iter_inline(node, (), ""):
            if inline.type in ("softbreak", "hardbreak"):
                number = node.map[0] + len(paragraphs) if node.map else 0
                is_outside = styles[1].startswith("List") and not self._lines[number][0].isspace()
                paragraphs[-1].paragraph_format.space_after = Pt(0)
                paragraphs.append(self._paragraph("" if is_outside else styles[1]))
            else:
                self._add_run(paragraphs[-1], inline, formats, address)
        return paragraphs[0]

    def _add_run(
        self, paragraph: Any, inline: SyntaxTreeNode, formats: tuple[str, ...], address: str
    ) -> None:
        is_code = inline.type == "code_inline"
        run = paragraph.add_run(
            inline.content if is_code else re.sub("<br ?/?>", "\n", inline.content)
        )
        for look in formats:
            setattr(run.font, look, True)
        if is_code:
            run.font.name = _CODE_FONT
        if address:
            key = paragraph.part.relate_to(address, RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
            run.style = "Hyperlink"
            paragraph._p.append(link := OxmlElement("w:hyperlink", {qn("r:id"): key}))
            link.append(run._r)

    def _add_list(self, node: SyntaxTreeNode, depth: int) -> None:
        level = f" {min(depth + 1, 3)}" if depth else ""
        is_numbered, inside = node.type == "ordered_list", f"List Continue{level}"
        style = f"List {'Number' if is_numbered else 'Bullet'}{level}"
        key, before = 0, -2
        for item in node.children:
            starts_with_text = item.children and item.children[0].type == "paragraph"
            first = item.children.pop(0) if starts_with_text else None
            paragraph = self._add_lines(first, [style, inside]) if first else self._paragraph(style)
            if is_numbered:
                # Items that all have one number count on. Any other number is the writer's own.
                if int(item.info) - before not in (0, 1):
                    key = self._add_numbering(int(item.info), item.markup, depth)
                before = int(item.info)
                numbers = paragraph._p.get_or_add_pPr().get_or_add_numPr()
                numbers.get_or_add_ilvl().val, numbers.get_or_add_numId().val = 0, key
            self.add_blocks(item, inside, depth + 1)

    def _add_numbering(self, start: int, sign: str, depth: int) -> int:
        root = self.document.part.numbering_part.element
        key = 1 + max(map(int, root.xpath("w:abstractNum/@w:abstractNumId")))
        left, hanging = Inches(_INDENT * (depth + 1)).twips, Inches(_INDENT).twips
        definition = f"""<w:abstractNum {nsdecls("w")} w:abstractNumId="{key}"><w:lvl w:ilvl="0">
            <w:start w:val="{start}"/><w:numFmt w:val="decimal"/><w:lvlText w:val="%1{sign}"/>
            <w:pPr><w:ind w:left="{left}" w:hanging="{hanging}"/></w:pPr></w:lvl></w:abstractNum>"""
        root.find(qn("w:num")).addprevious(parse_xml(definition))
        return int(root.add_num(key).numId)

    def _add_table(self, node: SyntaxTreeNode) -> None:
        rows = [row for section in node.children for row in section.children]
        table = self.document.add_table(0, len(rows[0].children), "Table Grid")
        for number, row in enumerate(rows):
            cells = table.add_row().cells
            for given, cell in zip(row.children, cells, strict=True):
                paragraph = cell.paragraphs[0]
                side = str(given.attrs.get("style", "")).removeprefix("text-align:")
                paragraph.alignment = _ALIGNMENTS.get(side)
                for leaf in _iter_inline(given, () if number else ("bold",), ""):
                    self._add_run(paragraph, *leaf)
            # Markdown drops the cells that a row has more than its header.
            line = self._lines[row.map[0]] if row.map else ""
            for surplus in escapedSplit(line.strip(" >").strip("|"))[len(cells) :]:
                paragraph.add_run(f" | {surplus.strip()}" if surplus.strip() else "")


def _iter_inline(node: SyntaxTreeNode, formats: tuple[str, ...], address: str) -> Any:
    """Each piece of text or line break, with its formats and the address of its link."""
    for child in node.children:
        if child.type == "link" and child.markup == "autolink" and "@" in child.children[0].content:
            child.children[0].token.content = f"<{child.children[0].content}>"  # type: ignore[union-attr]
        if child.children:
            own = (*formats, _FORMATS[child.type]) if child.type in _FORMATS else formats
            yield from _iter_inline(
                child, own, str(child.attrs.get("href") or child.attrs.get("src") or address)
            )
        elif child.type in ("softbreak", "hardbreak") or (child.token and child.content):
            yield child, formats, address
