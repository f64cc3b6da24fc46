"""Where the lines that an edit adds go, and which paragraph or row each is modelled on."""

import re
from collections.abc import Callable, Sequence

from onbelay.tools.documents.ooxml.blocks import NOTES, Block, Content
from onbelay.tools.documents.ooxml.elements import Element, local_name
from onbelay.tools.office.block_editing import BlockEditor
from onbelay.tools.office.line_changes import marker_pattern, strip_number

_HEADING = re.compile(r"(?i)heading|title|berschrift|titre|t.?tulo")


class Inserter:
    def __init__(
        self, content: Content, editor: BlockEditor, touch: Callable[[str], None], may_move: bool
    ) -> None:
        """`touch` hears of a part before it changes."""
        self._content, self._editor, self._touch, self._may_move = content, editor, touch, may_move
        self._places = {block: index for index, block in enumerate(content.blocks)}
        self._lists: dict[str, list[Block]] = {}
        for block in content.blocks:
            if block.number and not local_name(block.paragraphs[0].getparent()).endswith("note"):
                self._lists.setdefault(marker_pattern(block.number), []).append(block)

    def append(self, lines: Sequence[str]) -> None:
        """Add lines at the end of the body, before its notes and headers."""
        body, end = self._content.body, self._content.end
        if body and (end is None or _fits_row(body[-1], lines[0])):
            self.add(lines, body[-1], True, {}, False)
        elif end is None:
            raise self._editor.refusal("there is no text to add to")
        else:
            for line in reversed(lines):
                model = self._choose_model(line, body[-1], False) if body else None
                self._editor.add_paragraph(line, [end], model, True)

    def add(
        self,
        lines: Sequence[str],
        beside: Block,
        is_after: bool,
        spare: dict[str, Block],
        keeps_list: bool,
    ) -> None:
        """A line that `spare` has is moved here, and taken out of it.

        With `keeps_list`, a line after an item of a list is one too, though it has no bullet.
        """
        following = self._find_neighbour(beside, 1)
        if is_after and _is_text(following) and (not beside.paragraphs or _is_title(beside)):
            beside, is_after = following or beside, False
        if not beside.paragraphs or any(re.fullmatch(r"\[slide \d+\]", line) for line in lines):
            raise self._editor.refusal("text can be added only beside a paragraph or a row")
        if "drawingml" in beside.paragraphs[0].tag and any(x.startswith(NOTES) for x in lines):
            raise self._editor.refusal("speaker's notes can be changed, but not added")
        self._touch(beside.part)
        nearest_first = list(lines if is_after else reversed(lines))
        rows = next((n for n, one in enumerate(nearest_first) if not _fits_row(beside, one)), None)
        for distance, line in reversed(list(enumerate(nearest_first))):
            is_row = rows is None or distance < rows
            if is_row:
                self._check_no_merge(beside if not is_after else following)
            places = [self._find_anchor(one, is_row, is_after) for one in (beside, *beside.twins)]
            if self._try_move(spare.get(self.strip_marker(line)), places, is_row, is_after):
                del spare[self.strip_marker(line)]
            elif is_row:
                is_header = is_after and _is_header(beside) and _is_same_table(beside, following)
                model = following if is_header and following else beside
                self._editor.add_row(line, beside, model, is_after)
            else:
                self._editor.add_paragraph(
                    line, places, self._choose_model(line, beside, keeps_list), is_after
                )

    def strip_marker(self, line: str) -> str:
        """The line without the number or the bullet that it would get."""
        return strip_number("|".join(self._lists), line)

    def _try_move(
        self, block: Block | None, places: list[Element], is_row: bool, is_after: bool
    ) -> bool:
        if block is None or bool(block.cells) != is_row:
            return False
        elements = [block.element] if is_row else block.paragraphs
        is_tied = elements[0].find(".//{*}sectPr") is not None or any(
            one.get("rowSpan") or one.get("vMerge") or local_name(one) == "vMerge"
            for one in elements[0].iter("{*}tc", "{*}vMerge")
        )
        is_near = elements[0].getparent() is places[0].getparent() and not places[1:]
        if self._may_move and is_near and not is_tied:
            for element in reversed(elements) if is_after else elements:
                (places[0].addnext if is_after else places[0].addprevious)(element)
            return True
        marks = (piece for piece in block.pieces if piece.role == "mark" and piece.text)
        if any(piece.element is not None for piece in marks):
            raise self._editor.refusal("a line with a note or a picture cannot be moved there")
        return False

    def _find_anchor(self, block: Block, is_row: bool, is_after: bool) -> Element:
        if is_row or not block.cells:
            return block.element if is_row else block.paragraphs[-1 if is_after else 0]
        is_inside = _is_same_table(block, self._find_neighbour(block, 1 if is_after else -1))
        if is_inside or "drawingml" in block.element.tag:
            raise self._editor.refusal(f"a new row needs {len(block.cells)} cells, with | between")
        return _table_of(block)

    def _check_no_merge(self, below: Block | None) -> None:
        if below and any(cell.above for cell in below.cells):
            raise self._editor.refusal("a row cannot be added between cells that are merged")

    def _choose_model(self, line: str, beside: Block, keeps_list: bool) -> Block | None:
        place = self._places[beside]
        for number, items in self._lists.items():
            if re.match(number, line) and (own := [i for i in items if i.part == beside.part]):
                return min(own, key=lambda item: abs(self._places[item] - place - 0.4))
        if beside.paragraphs and "drawingml" in beside.paragraphs[0].tag:
            return beside
        near = (one for one in (beside, self._find_neighbour(beside, 1)) if one and _is_text(one))
        fitting = (one for one in near if not one.number or (keeps_list and one is beside))
        return next((one for one in fitting if not _is_heading(one)), None)

    def _find_neighbour(self, block: Block, step: int) -> Block | None:
        """The block before or after it in the same part, or else the first of a slide."""
        index = self._places[block] + step
        other = self._content.blocks[index] if 0 <= index < len(self._places) else None
        return other if other and block.part in (other.part, "") else None


def _is_text(block: Block | None) -> bool:
    return block is not None and bool(block.paragraphs) and not block.cells


def _fits_row(block: Block, line: str) -> bool:
    return bool(block.cells) and "|" in line


def _table_of(row: Block) -> Element:
    return next(row.element.iterancestors("{*}tbl"))


def _is_same_table(row: Block, other: Block | None) -> bool:
    return other is not None and bool(other.cells) and _table_of(other) is _table_of(row)


def _is_header(row: Block) -> bool:
    return _table_of(row).find(".//{*}tr") is row.element


def _is_heading(block: Block) -> bool:
    paragraph = block.paragraphs[-1]
    styles = (value for one in paragraph.iterfind("{*}pPr/{*}pStyle") for value in one.values())
    return paragraph.find("{*}pPr/{*}outlineLvl") is not None or any(map(_HEADING.search, styles))


def _is_title(block: Block) -> bool:
    """Whether it is a slide's title."""
    shape = next(block.paragraphs[0].iterancestors("{*}sp"), block.paragraphs[0])
    return any(one.get("type") in ("title", "ctrTitle") for one in shape.iterfind("*/{*}nvPr/*"))
