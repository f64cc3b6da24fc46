"""Writing Word documents: a new one from plain text, or changed lines in an old one."""

import io
import os
import re
from copy import deepcopy
from difflib import SequenceMatcher
from typing import Any

import docx

from onbelay.tools.documents import CELL_MARK, read_document, word_blocks
from onbelay.tools.errors import ToolError
from onbelay.tools.text import spelled_out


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
        read_document(name, data)  # which says why it cannot be read
        self._name, self._document = name, docx.Document(io.BytesIO(data))
        blocks = [(block, text) for block, text in word_blocks(self._document.element) if text]
        self._owners = [block for block, text in blocks for _ in text.split("\n")]
        self.text = "".join(f"{text}\n" for _, text in blocks)

    def edited(self, text: str) -> bytes:
        """A new line takes the format of the one before it."""
        old, new = self.text.split("\n")[:-1], text.removesuffix("\n").split("\n")
        kept: dict[Any, list[str]] = {block: [] for block in self._owners}
        added, end = [], 0
        for index, line in zip(_origins(old, new), new, strict=True):
            if index is not None:
                kept[self._owners[index]].append(line)
                end = index + 1
            elif line:
                added.append((end, line))
        if not self._owners:
            raise ToolError("not_supported", f"{self._name} has no text to edit.")
        for end, line in reversed(added):
            neighbour = self._owners[max(end - 1, 0)]
            self._write(block := deepcopy(neighbour), line)
            neighbour.addnext(block) if end else neighbour.getparent().insert(0, block)
        for block, lines in kept.items():
            if lines:
                self._write(block, "\n".join(lines))
            elif block.xpath(".//w:sectPr | .//w:drawing"):
                self._write(block, "")
            else:
                block.getparent().remove(block)
        return _saved(self._document)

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


def _origins(old: list[str], new: list[str]) -> list[int | None]:
    """For each new line, the old one that it is, or that it is most like."""
    found: list[int | None] = [None] * len(new)
    for _, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
        while start < end and first < last:
            surplus = (last - first) - (end - start)
            pairs = [(start + n, first) for n in range(1, 1 - surplus)]
            pairs = [(start, first), *pairs, *((start, first + n) for n in range(1, surplus + 1))]
            a, b = max(
                pairs, key=lambda p: SequenceMatcher(None, old[p[0]], new[p[1]]).quick_ratio()
            )
            found[b], start, first = a, a + 1, b + 1
    return found


def _set_text(paragraph: Any, new: str) -> None:
    """Only the runs that hold changed characters are touched, so the others keep their format."""
    runs = [run for run in paragraph.xpath(".//w:r[not(ancestor::w:del)]") if run.text]
    if (old := "".join(run.text for run in runs)) == new:
        return
    head = len(os.path.commonprefix([old, new]))  # noqa: RUF071
    tail = len(os.path.commonprefix([old[head:][::-1], new[head:][::-1]]))  # noqa: RUF071
    middle, start = new[head : len(new) - tail], 0
    for run in runs or [paragraph.add_r()]:
        text, end = run.text, start + len(run.text)
        if end > head or end == len(old):
            changed = (
                text[: max(head - start, 0)] + middle + text[max(len(old) - tail - start, 0) :]
            )
            if changed != text:
                run.text = changed
            middle = ""
        start = end


def _saved(document: Any) -> bytes:
    document.save(file := io.BytesIO())
    return file.getvalue()
