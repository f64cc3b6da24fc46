"""Writing Word documents: a new one from plain text, or changed lines in an old one."""

import io
import re
from collections.abc import Iterator
from copy import deepcopy
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Any

import docx
from docx.oxml.ns import qn
from docx.oxml.parser import OxmlElement

from onbelay.tools.alignment import origins
from onbelay.tools.documents.conversion import CELL_MARK, check_unpacked
from onbelay.tools.errors import ToolError
from onbelay.tools.text import spelled_out

_WORD = re.compile(r"\w+|\W")
_PARTS = " | ".join(
    f".//w:r[not(ancestor::w:del)]/w:{tag}"
    for tag in ("t", "tab", "br", "cr", "noBreakHyphen", "ptab")
)


def new_document(text: str) -> bytes:
    """Markdown's headings and bullets become Word's."""
    document = docx.Document()
    for line in filter(str.strip, spelled_out(text).split("\n")):
        if heading := re.match(r"(#{1,6}) +(.*)", line):
            document.add_heading(heading[2], len(heading[1]))
        elif bullet := re.match(r"[-*] +(.*)", line):
            document.add_paragraph(bullet[1], "List Bullet")
        else:
            document.add_paragraph(line)
    return _saved(document)


class Body:
    """A document's text without its headers and notes. A paragraph or a table's row is a line."""

    def __init__(self, name: str, data: bytes) -> None:
        try:
            check_unpacked(name, io.BytesIO(data))
            self._name, self._document = name, docx.Document(io.BytesIO(data))
        except ToolError:
            raise
        except Exception:  # parsers fail on damaged files in every way
            causes = "damaged, password-protected or in the strict format"
            raise ToolError("unreadable", f"{name} cannot be edited: it is {causes}.") from None
        blocks = [(block, text) for block, text in word_blocks(self._document.element) if text]
        self._owners = [block for block, text in blocks for _ in text.split("\n")]
        self.text = "".join(f"{text}\n" for _, text in blocks)

    def edited(self, text: str) -> bytes:
        old, new = self.text.split("\n")[:-1], text.removesuffix("\n").split("\n")
        kept: dict[Any, list[str]] = {block: [] for block in self._owners}
        added, end = [], 0
        for index, line in zip(origins(old, new), new, strict=True):
            if index is not None:
                kept[self._owners[index]].append(line)
                end = index + 1
            elif line:
                added.append((end, line))
        if not self._owners:
            raise ToolError("not_supported", f"{self._name} has no text to edit.")
        for end, line in reversed(added):
            self._add(end, line)
        for block, lines in kept.items():
            if lines:
                self._write(block, "\n".join(lines))
            elif block.xpath(".//w:sectPr | .//w:drawing"):
                self._write(block, "")
            else:
                block.getparent().remove(block)
        return _saved(self._document)

    def _add(self, place: int, line: str) -> None:
        """Before the line that had this place. It is like the one before, or else the one after."""
        before = self._owners[max(place - 1, 0)]
        is_row = before.tag.endswith("}tr")
        if is_row and CELL_MARK in line:
            block = deepcopy(before)
        else:
            near = self._owners[max(place - 1, 0) : place + 1]
            models = [one for one in near if one.tag.endswith("}p") and not _is_heading(one)]
            block = _paragraph_like(models[0] if models else None)
            before = before.getparent() if is_row else before
        self._write(block, line)
        (before.addnext if place else before.addprevious)(block)

    def _write(self, block: Any, text: str) -> None:
        if block.tag.endswith("}p"):
            _set_text(block, spelled_out(text))
            return
        cells, texts = block.xpath("./w:tc"), text.split(CELL_MARK)
        if len(cells) != len(texts):
            raise ToolError("not_supported", f"A row in {self._name} must keep its cells.")
        for cell, wanted in zip(cells, texts, strict=True):
            filled = [(part, has) for part, has in word_blocks(cell) if has]
            if wanted != " ".join(has for _, has in filled):
                if filled[1:]:
                    raise ToolError("not_supported", "A cell of several paragraphs is not edited.")
                self._write(filled[0][0] if filled else cell.xpath("./w:p")[0], wanted)


def word_blocks(element: Any) -> Iterator[tuple[Any, str]]:
    """Each paragraph and each row of a table, with its text.

    python-docx's own walk leaves out tracked insertions, content controls and inner tables.
    """
    for child in element:
        match str(child.tag).rpartition("}")[2]:
            case "p":
                runs = child.xpath(".//w:r[not(ancestor::w:del)]")
                yield child, "".join(run.text for run in runs)
            case "tr":
                cells = (cell for cell in child if not str(cell.tag).endswith("Pr"))
                texts = ([text for _, text in word_blocks(cell) if text] for cell in cells)
                yield child, CELL_MARK.join(map(" ".join, texts))
            case _:
                yield from word_blocks(child)


def _is_heading(block: Any) -> bool:
    return any(s.startswith(("Heading", "Title")) for s in block.xpath("./w:pPr/w:pStyle/@w:val"))


def _paragraph_like(model: Any) -> Any:
    """An empty one, with the format of the model and its first run."""
    paragraph = OxmlElement("w:p")
    run = paragraph.add_r()
    if model is not None:
        paragraph[:0] = map(deepcopy, model.xpath("./w:pPr[not(w:sectPr)]"))
        run[:0] = map(deepcopy, model.xpath("./w:r[w:t]/w:rPr")[:1])
    return paragraph


def _set_text(paragraph: Any, new: str) -> None:
    """Only the words that change are touched, so formats, pictures and page breaks stay."""
    parts = [part for part in paragraph.xpath(_PARTS) if str(part)]
    if not any(part.tag.endswith("}t") for part in parts):
        run = paragraph.r_lst[-1] if paragraph.r_lst else paragraph.add_r()
        parts.append(run.add_t(""))
    owners = [part for part in parts for _ in str(part)]
    old, words = (_WORD.findall(text) for text in ("".join(map(str, parts)), new))
    starts, texts = [0, *accumulate(map(len, old))], dict.fromkeys(parts, "")
    holder = next(part for part in parts if part.tag.endswith("}t"))
    for step, start, end, first, last in SequenceMatcher(None, old, words, False).get_opcodes():
        held = owners[starts[start] : starts[end]]
        holders = [part for part in held if part.tag.endswith("}t")] or [holder]
        if step == "equal":
            for part, character in zip(held, "".join(old[start:end]), strict=True):
                texts[part] += character
        else:
            texts[holders[0]] += "".join(words[first:last])
        holder = holders[-1]
    for part, text in texts.items():
        if part.tag.endswith("}t"):
            part.text = text
            part.set(qn("xml:space"), "preserve")
        elif not text:
            part.getparent().remove(part)


def _saved(document: Any) -> bytes:
    document.save(file := io.BytesIO())
    return file.getvalue()
