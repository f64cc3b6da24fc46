"""Replacing text wherever a reader of a workbook sees it."""

import re

from lxml import etree

from onbelay.tools.documents.ooxml.elements import Element, local_name, remove_all
from onbelay.tools.office.runs import replace_in_drawing, replace_in_runs
from onbelay.tools.office.xlsx.cell_writer import check_text
from onbelay.tools.office.xlsx.formulas.caches import refresh_caches
from onbelay.tools.office.xlsx.formulas.cell_formulas import find_formulas
from onbelay.tools.office.xlsx.formulas.recalculation import Changes, recalculate, report_uncomputed
from onbelay.tools.office.xlsx.formulas.references import rewrite_formulas
from onbelay.tools.office.xlsx.formulas.tokens import rename_sheets, rewrite_literals
from onbelay.tools.office.xlsx.layout.table_ranges import sync_tables
from onbelay.tools.office.xlsx.links import read_links, update_links
from onbelay.tools.office.xlsx.parts.areas import WHOLE_SHEET, name_cell
from onbelay.tools.office.xlsx.parts.cells import Cell, encode_text, escape, read_text, unescape
from onbelay.tools.office.xlsx.parts.workbook import Location, Workbook, list_cells

_HEADER_CODE = re.compile(r'(&(?:"[^"]*"|K[\dA-Fa-f]{2}[\dA-Fa-f+-]{4}|\d+|.))', re.DOTALL)
_KEEPS_A_WORD = '"KBIUESXY0123456789'  # codes of formats, which may stand within one
_SHOWN_ATTRIBUTES = {
    "dataValidation": ("prompt", "promptTitle", "error", "errorTitle"),
    "hyperlink": ("tooltip",),
    "cfRule": ("text",),
    "filter": ("val",),
    "cNvPr": ("descr", "title"),  # what a screen reader says for a drawing
}
_BAD_TITLE = re.compile(r"[\[\]:*?/\\]|^'|'$|^$|^.{32}")
_VML_TEXT = re.compile(rb"<((?:\w+:)?textbox)\b.*?</\1>", re.DOTALL)


def replace_in_workbook(book: Workbook, pattern: re.Pattern[str], new: str) -> int:
    """Returns the number of replacements."""
    check_text(book, new, "the replacement")
    replacer = _Replacer(book, pattern, new)
    replacer.run()
    return replacer.count


class _Replacer:
    def __init__(self, book: Workbook, pattern: re.Pattern[str], new: str) -> None:
        self.book, self.pattern, self.new = book, pattern, new
        self.count, self.changes = 0, Changes()

    def run(self) -> None:
        book = self.book
        links = {
            sheet: {place: book.value(sheet.cell(place)) for place in read_links(sheet)}
            for sheet in book.sheets
        }
        self._replace_in_cells()
        self.changes.stale.update(
            rewrite_formulas(book, lambda text, _: rewrite_literals(text, self._replace))
        )
        for sheet in book.sheets:
            changed = {
                p: was for p, was in links[sheet].items() if (sheet, p) in self.changes.cells
            }
            update_links(book, sheet, changed)
            self._replace_around_cells(sheet.root, sheet.part)
        for part in book.package.related(book.part, "chartsheet"):
            self._replace_around_cells(book.package.edit(part), part)
        for chart in book.charts:
            self.count += replace_in_drawing(chart, self.pattern, self.new)
            for text in chart.xpath("//*[local-name()='v'][not(ancestor::*/*[local-name()='f'])]"):
                if local_name(text.getparent().getparent()) != "numLit":
                    text.text = self._replace(text.text or "")
        self._replace_in_titles()
        sync_tables(book, {sheet for sheet, _ in self.changes.cells})
        recalculate(book, self.changes)
        report_uncomputed(book, self.changes)
        refresh_caches(book, self.changes)
        results = ((sheet, one.place) for sheet in book.sheets for one in find_formulas(sheet))
        if left := [at for at in results if at not in self.changes.cells and self._has_match(at)]:
            book.notes.append(f"The formulas of {list_cells(left)} still give the old text.")

    def _has_match(self, at: Location) -> bool:
        cell = at[0].cell(at[1])
        return cell.kind == "str" and bool(self.pattern.search(cell.stored or ""))

    def _replace(self, text: str) -> str:
        text, count = self.pattern.subn(lambda _: self.new, text)
        self.count += count
        return text

    def _replace_in_string(self, root: Element) -> int:
        texts = [text for text in root.iter("{*}t") if local_name(text.getparent()) != "rPh"]
        return replace_in_runs(texts, self.pattern, encode_text(self.new))

    def _replace_in_xml(self, xml: bytes, where: str) -> tuple[bytes, int]:
        """Replace in a shared or an inline string. It is parsed only if it has the text."""
        if not self.pattern.search(read_text(xml.decode())):
            return xml, 0
        prefixes = set(re.findall(rb"[<\s](?!xml)(\w+):\w", xml))
        declared = b"".join(b' xmlns:%s="urn:%s"' % (prefix, prefix) for prefix in prefixes)
        root = self.book.package.parse_xml(b"<all%s>%s</all>" % (declared, xml))
        count = self._replace_in_string(root)
        xml = etree.tostring(root, encoding="UTF-8").partition(b">")[2].removesuffix(b"</all>")
        check_text(self.book, read_text(xml.decode()), where)
        return xml, count

    def _replace_in_cells(self) -> None:
        book, strings = self.book, self.book.strings
        replaced = (
            self._replace_in_xml(strings.element(n), "a cell") for n in range(len(strings.items))
        )
        shared = {index: one for index, one in enumerate(replaced) if one[1]}
        numbers: list[Location] = []
        has_digits = any(map(str.isdigit, self.pattern.pattern))
        for sheet in book.sheets:
            for row, xml in list(sheet.rows.items()):
                may_match = has_digits or b"<is" in xml or b'"str"' in xml
                if may_match or not shared.keys().isdisjoint(sheet.find_shared_strings([row])):
                    for place, cell in sheet.cells_in(WHOLE_SHEET.in_row(row)):
                        count = self._replace_in_cell((sheet, place), cell, shared)
                        if count:
                            self.count += count
                            self.changes.cells.add((sheet, place))
                        elif cell.kind == "n" and self.pattern.search(cell.stored or ""):
                            numbers.append((sheet, place))
        strings.rewrite({index: xml for index, (xml, _) in shared.items()})
        if numbers:
            book.notes.append(f"The numbers in {list_cells(numbers)} are no text, and were left.")

    def _replace_in_cell(
        self, at: Location, cell: Cell, shared: dict[int, tuple[bytes, int]]
    ) -> int:
        if cell.kind == "s":
            return shared.get(int(cell.stored or -1), (b"", 0))[1]
        if cell.kind == "inlineStr":
            xml, count = self._replace_in_xml(cell.content.encode(), name_cell(at[1]))
            cell.content = xml.decode()
        elif cell.kind == "str" and cell.formula is None:  # as some libraries write text
            text, count = self.pattern.subn(lambda _: self.new, cell.stored or "")
            cell.store(text, "str")
        else:
            return 0
        if count:
            at[0].put(at[1], cell)
        return count

    def _replace_around_cells(self, root: Element, part: str) -> None:
        """Headers, footers, comments, text boxes, the labels of controls, and messages."""
        book = self.book
        for header in root.iterfind(".//{*}headerFooter/*"):
            self._replace_in_header(header)
        for tree in (root, *book.related_trees(part, "table", "drawing")):
            for element in tree.iter(*(f"{{*}}{name}" for name in _SHOWN_ATTRIBUTES)):
                for name in set(element.attrib) & set(_SHOWN_ATTRIBUTES[local_name(element)]):
                    element.set(name, self._replace(element.get(name)))
        for comments in book.related_trees(part, "comments"):
            self.count += sum(map(self._replace_in_string, comments.iter("{*}comment")))
        for thread in book.related_trees(part, "threadedComment"):
            for text in thread.iter("{*}text"):  # each has a plain twin, which was counted
                if replace_in_runs([text], self.pattern, self.new):
                    remove_all(text.getparent(), "mentions")  # which count its characters
        for drawing in book.package.related(part, "drawing"):
            charts = book.package.related(drawing, "chart")
            shapes = [
                one for chart in charts for one in book.package.related(chart, "chartUserShapes")
            ]
            for one in (drawing, *shapes, *book.package.related(drawing, "diagramData")):
                self.count += replace_in_drawing(book.package.edit(one), self.pattern, self.new)
            for copy in book.related_trees(drawing, "diagramDrawing"):
                replace_in_drawing(copy, self.pattern, self.new)
        book.rewrite_vml(part, _VML_TEXT, self._replace_in_label)

    def _replace_in_label(self, box: re.Match[bytes]) -> bytes:
        def replace(found: re.Match[str]) -> str:
            text = self._replace(old := unescape(found[0]))
            return found[0] if text == old else escape(text)

        xml = box[0].decode(errors="surrogateescape")
        return re.sub(r"(?<=>)[^<]+", replace, xml).encode(errors="surrogateescape")

    def _replace_in_header(self, header: Element) -> None:
        """Its text is cut by codes, such as `&L` for the left part and `&B` for bold."""
        pieces = _HEADER_CODE.split(header.text or "")
        runs = [etree.Element("t") for _ in pieces]
        for number, (run, piece) in enumerate(zip(runs, pieces, strict=True)):
            is_format = number % 2 and piece[1] in _KEEPS_A_WORD
            run.text = "" if is_format else "&" if piece == "&&" else "\n" if number % 2 else piece
        if count := replace_in_runs(runs, self.pattern, self.new):
            self.count += count
            for number, run in enumerate(runs):
                if not number % 2 or pieces[number] == "&&":
                    text, before = run.text or "", pieces[number - 1] if number else ""
                    is_after_size = before[1:].isdigit() and text[:1].isdigit()
                    pieces[number] = " " * is_after_size + text.replace("&", "&&")
            header.text = "".join(pieces)

    def _replace_in_titles(self) -> None:
        book, titles = self.book, self.book.renamed
        for tab in book.tabs:
            old = tab.get("name", "")
            title, count = self.pattern.subn(lambda _: self.new, old)
            taken = {other.get("name", "").lower() for other in book.tabs if other is not tab}
            if count and (_BAD_TITLE.search(title) or title.lower() in taken):
                book.notes.append(f"The sheet {old} kept its name, as none can be called {title}.")
            elif count:
                self.count += count
                book.retitle(tab, title)
        if not titles:
            return
        rewrite_formulas(book, lambda text, _: rename_sheets(text, titles))
        for cache in book.pivot_caches:
            for source in cache.iterfind(".//*[@sheet]"):
                source.set("sheet", titles.get(source.get("sheet").lower(), source.get("sheet")))
