"""Word documents: the body, then the notes, the comments, the headers and the charts."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace

from onbelay.tools.documents.conversion import Conversion
from onbelay.tools.documents.ooxml.blocks import (
    Block,
    Content,
    cell_block,
    label_blocks,
    merged_cell,
    pair_twins,
    paragraph_blocks,
    row_blocks,
)
from onbelay.tools.documents.ooxml.drawings import read_drawing
from onbelay.tools.documents.ooxml.elements import Element, add_child, attribute_of, local_name
from onbelay.tools.documents.ooxml.package import Package
from onbelay.tools.documents.ooxml.word_runs import RunReader
from onbelay.tools.documents.ooxml.word_styles import Numbering, Styles, index_children, value_of

_WRAPPERS = ("sdt", "sdtContent", "customXml", "ins", "moveTo")
_MOST_COLUMNS = 1000


def read(data: bytes, conversion: Conversion) -> str:
    return read_content(Package(conversion.name, data, conversion.admit), conversion).text


def read_content(package: Package, conversion: Conversion) -> Content:
    reader = _WordReader(package, conversion)
    main = reader.main
    body = package.tree(main).find("{*}body")
    blocks = reader.read_story(body, main)
    last = next((one for one in reversed(body) if local_name(one) != "sectPr"), None)
    if last is None:  # Word itself shows an empty paragraph
        body.insert(0, last := add_child(body, "p"))
    content = Content(list(blocks), reader.unshown, blocks, last)
    content.blocks += reader.read_notes()
    margins: dict[tuple[str, ...], list[Block]] = {}
    for part in sorted({*find_parts(package, "header"), *find_parts(package, "footer")}):
        own = reader.read_story(package.tree(part), part)
        first = margins.setdefault(tuple(block.text for block in own), own)
        if first is own or not pair_twins(first, own):
            content.blocks += own
    for part in package.matching(r"word/(charts/chart|diagrams/data)\d*\.xml"):
        content.blocks += label_blocks(read_drawing(package.tree(part), conversion), part)
    return content


def main_part(package: Package) -> str:
    found = package.related("", "officeDocument") or package.matching(r"word/document\d*\.xml")
    return found[0] if found else package.main_part


def find_parts(package: Package, kind: str) -> list[str]:
    """The document's parts of one kind, such as `header`."""
    return package.related(main_part(package), kind) or package.matching(rf"word/{kind}\d*\.xml")


def _iter_content(parent: Element) -> Iterator[Element]:
    """Paragraphs, tables, rows or cells, also those inside content controls."""
    for child in parent:
        if (name := local_name(child)) in _WRAPPERS:
            yield from _iter_content(child)
        elif name == "AlternateContent" and len(child):
            yield from _iter_content(child[-1])
        else:
            yield child


class _WordReader:
    def __init__(self, package: Package, conversion: Conversion) -> None:
        self._package, self._conversion = package, conversion
        self.main = self._part = main_part(package)
        self._styles = Styles(self._first_tree("styles"))
        self._numbering = Numbering(self._first_tree("numbering"), self._styles)
        self._runs = RunReader(self._styles, self._describe)
        self._notes = {
            (kind, key): (part, note)
            for kind in ("footnote", "endnote", "comment")
            for part in find_parts(package, f"{kind}s")[:1]
            for key, note in index_children(package.tree(part), kind, "id").items()
        }
        self._cited: dict[bool, dict[tuple[str, str], str]] = {False: {}, True: {}}
        """The numbers of notes, and those of comments."""
        self._floating: list[Element] = []
        self.unshown: list[Block] = []

    def read_story(self, root: Element, part: str, number: str = "") -> list[Block]:
        self._part, self._runs = part, RunReader(self._styles, self._describe)
        return list(self._read_blocks(root, number))

    def read_notes(self) -> Iterator[Block]:
        for is_comment, cited in self._cited.items():
            for key, number in list(cited.items()):
                part, note = self._notes[key]
                yield from label_blocks(f"Comment [{number}]" * is_comment)
                yield from self.read_story(note, part, f"{number}." * (not is_comment))
        for key, (part, note) in self._notes.items():
            if key not in self._cited[key[0] == "comment"]:
                self.unshown += self._fork().read_story(note, part)

    def _first_tree(self, kind: str) -> Element:
        return next(map(self._package.tree, find_parts(self._package, kind)), None)

    def _read_blocks(self, parent: Element, number: str = "") -> Iterator[Block]:
        joined: list[Element] = []  # by a tracked deletion of their ends
        for child in _iter_content(parent):
            name = local_name(child)
            if name == "p" and (joined or len(child)):
                joined.append(child)
                if _is_deleted(child.find("{*}pPr/{*}rPr")):
                    continue
            if joined and name in ("p", "tbl"):
                yield from self._read_paragraph(joined, number)
                joined, number = [], ""
            if name == "tbl":
                yield from self._read_table(child)
            elif name == "altChunk":
                self._describe(child)
        if joined:
            yield from self._read_paragraph(joined, number)

    def _read_paragraph(self, paragraphs: list[Element], number: str) -> Iterator[Block]:
        number = number or self._numbering.mark(paragraphs[-1])
        pieces = [piece for paragraph in paragraphs for piece in self._runs.pieces(paragraph)]
        floating, self._floating = self._floating, []
        yield from paragraph_blocks(pieces, self._part, paragraphs, number)
        for holder in floating:
            yield from self._read_drawing(holder)

    def _describe(self, element: Element) -> str:
        name = local_name(element)
        key = name.removesuffix("Reference"), attribute_of(element, "id") if element.attrib else ""
        if key in self._notes:
            cited = self._cited[key[0] == "comment"]
            initials = attribute_of(self._notes[key][1], "initials")[:5] or "C"
            number = initials * (key[0] == "comment") + str(len(cited) + 1)
            return f"[{cited.setdefault(key, number)}]"
        if name in ("altChunk", "subDoc") or element.find(".//{*}OLEObject") is not None:
            self._conversion.gaps.append("an embedded file")
        if name not in ("drawing", "pict", "object", "AlternateContent"):
            return ""
        self._floating.append(element)
        about = element.find(".//{*}docPr") if element.find(".//{*}blip") is not None else None
        told = "" if about is None else about.get("descr", "").strip() or about.get("title", "")
        return f"[Picture: {' '.join(told.split())}]" if told.strip() else ""

    def _read_drawing(self, holder: Element) -> list[Block]:
        """Word stores a text box twice, for new programs and for old ones."""
        first, *others = list(holder) if local_name(holder) == "AlternateContent" else [holder]
        copies = [self._fork()._read_text_boxes(other) for other in others]
        blocks = self._read_text_boxes(first)
        for own in copies:
            if not blocks:
                blocks = own
            elif not pair_twins(blocks, own):
                self.unshown += own
        images = first.iter("{*}blip", "{*}imagedata") if self._conversion.reads_pictures else ()
        ids = (to for one in images for key, to in one.items() if key.endswith(("}embed", "}id")))
        for target in filter(None, (self._package.target(self._part, one) for one in ids)):
            blocks += label_blocks(self._conversion.read_picture(self._package.get(target)))
        return blocks

    def _read_text_boxes(self, holder: Element) -> list[Block]:
        blocks: list[Block] = []
        for child in holder:
            is_box = local_name(child) == "txbxContent"
            blocks += self._read_blocks(child) if is_box else self._read_text_boxes(child)
        return blocks

    def _fork(self) -> "_WordReader":
        """A reader whose numbers and tables do not count."""
        other = copy(self)
        other._conversion = replace(self._conversion, tables=[], reads_pictures=False)
        other._numbering, other._floating = self._numbering.fork(), []
        other._runs = RunReader(self._styles, other._describe)
        return other

    def _read_table(self, table: Element) -> list[Block]:
        rows = [
            (row, [cell for cell in _iter_content(row) if local_name(cell) == "tc"])
            for row in _iter_content(table)
            if local_name(row) == "tr" and not _is_deleted(row.find("{*}trPr"))
        ]
        if not any(cells[1:] for _, cells in rows):  # it only arranges the page
            return [one for _, cells in rows for cell in cells for one in self._read_blocks(cell)]
        tables, known = self._conversion.tables, len(self._conversion.tables)
        grid: list[tuple[Element, list[Block]]] = []
        for row, elements in rows:
            above = grid[-1][1] if grid else []
            cells = self._blank_cells(row, "trPr", "gridBefore", 0)
            for element in elements:
                if value_of(element, "tcPr", "vMerge") in ("", "continue") and above[len(cells) :]:
                    cells.append(merged_cell(element, above[len(cells)]))
                else:
                    cells.append(cell_block(element, list(self._read_blocks(element)), self._part))
                cells += self._blank_cells(element, "tcPr", "gridSpan", 1)
            grid.append((row, cells))
        inner = [tables.pop() for _ in tables[known:]]
        blocks = row_blocks(grid, self._part, self._conversion)
        tables += reversed(inner)
        return blocks

    def _blank_cells(self, element: Element, properties: str, name: str, own: int) -> list[Block]:
        """Empty cells for the columns that a row skips, or that a cell covers beside its own."""
        count = min(int(value_of(element, properties, name) or own), _MOST_COLUMNS) - own
        self._conversion.spend(elements=max(count, 0))
        return [Block([]) for _ in range(count)]


def _is_deleted(properties: Element) -> bool:
    return properties is not None and any(
        local_name(one) in ("del", "moveFrom") for one in properties
    )
