"""Giving paragraphs and rows their new text, and adding, moving and deleting them."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from onbelay.tools.documents.ooxml.blocks import NOTES, Block, chain_blocks
from onbelay.tools.documents.ooxml.elements import Element
from onbelay.tools.errors import ToolError
from onbelay.tools.office.line_changes import marker_pattern, strip_number
from onbelay.tools.office.paragraphs import ParagraphEditor
from onbelay.tools.office.runs import Splice, apply_splices, narrow_splices, widen_to_addresses

_CELL_EDGE = re.compile(r"(?:^| )\|(?= |$)")
_LABEL = re.compile(r"^(?:\[[^\]:\n]{1,30}|Notes): ?")


class BlockEditor:
    """Whatever is done to a block is done to its twins."""

    def __init__(self, editor: ParagraphEditor) -> None:
        self._editor = editor
        self._changed: set[Block] = set()

    def is_within_cells(self, row: Block, splices: Sequence[Splice]) -> bool:
        return _group_by_cell(row, splices) is not None

    def splice(self, block: Block, splices: Sequence[Splice]) -> None:
        """Changes within one paragraph, or each within one cell."""
        for copy in (block, *block.twins):
            inside = _group_by_cell(copy, splices) if copy.cells else {copy: splices}
            for one, own in (inside or {}).items():
                self._splice(one, own)

    def rewrite(self, blocks: Sequence[Block], lines: Sequence[str]) -> None:
        """Paragraphs are joined and split to fit the lines."""
        if blocks[0].cells:
            self._rewrite_row(blocks[0], lines[0])
            return
        old = {line for block in blocks for line in block.text.split("\n")[1:]}
        numbers = "|".join(marker_pattern(block.number) for block in blocks if block.number)
        text = "\n".join(one if one in old else strip_number(numbers, one) for one in lines)
        for copies in zip(*([block, *block.twins] for block in blocks), strict=False):
            paragraphs = [paragraph for copy in copies for paragraph in copy.paragraphs]
            whole = Block(list(chain_blocks(list(copies), "\n")), copies[0].part, paragraphs)
            self._splice(whole, [(len(copies[0].number), len(whole.text), text)])

    def delete(self, block: Block, below: Block | None) -> None:
        if block.cells and _is_merged(block, below):
            raise self.refusal("a row whose cells are merged with another's cannot be deleted")
        for copy in (block, *block.twins):
            if copy.cells:
                self._editor.delete_row(copy.element)
            for paragraph in () if copy.cells else copy.paragraphs:
                self._editor.delete_paragraph(paragraph)

    def add_row(self, line: str, beside: Block, model: Block, is_after: bool) -> None:
        texts = self._split_cells(model, line)
        for place, form in zip([beside, *beside.twins], [model, *model.twins], strict=False):
            row = self._editor.new_row(form.element)
            (place.element.addnext if is_after else place.element.addprevious)(row)
            cells = iter(row.findall("{*}tc"))
            for cell, text in zip(form.cells, texts, strict=True):
                paragraph = None if cell.element is None else next(cells).find(".//{*}p")
                if text and not (cell.paragraphs or cell.above):
                    raise self.refusal("a cell that another one covers cannot hold text")
                if text:
                    self._editor.fill(paragraph, text.replace("¦", "|"), cell)

    def add_paragraph(
        self, line: str, places: Sequence[Element], model: Block | None, is_after: bool
    ) -> None:
        text = strip_number(marker_pattern(model.number), line) if model and model.number else line
        for place in places:
            form = model.paragraphs[-1] if model else None
            paragraph = self._editor.new_paragraph(form)
            (place.addnext if is_after else place.addprevious)(paragraph)
            self._editor.fill(paragraph, text, model)

    def _splice(self, block: Block, splices: Sequence[Splice]) -> None:
        text, marks = block.text, {piece.text for piece in block.pieces if piece.role == "mark"}
        if NOTES in marks and splices and splices[0][0] < len(NOTES):  # it is ours, however spelled
            splices = [(0, len(text), _LABEL.sub(NOTES, apply_splices(text, splices)))]
        bar = "|" if block.element is None else "¦"  # as a cell shows it
        narrow = [
            (start, end, words.replace(bar, "|"))
            for first, last, new in widen_to_addresses(text, splices)
            for start, end, words in narrow_splices(
                text[first:last], new.replace("|", bar), first, marks
            )
        ]
        if narrow and not block.paragraphs:
            # A merged cell is shown in each of its rows, and so may be changed in each.
            if block.above not in self._changed:
                raise self.refusal("a merged cell is changed in its first row and column")
        elif narrow:
            self._changed.add(block)
            self._editor.splice(block, narrow)

    def _rewrite_row(self, row: Block, line: str) -> None:
        # A cell's own | is shown as ¦, and may be written as either.
        if len(_CELL_EDGE.split(line)) > len(row.cells) and "¦" in row.text:
            splices = list(narrow_splices(row.text.replace("¦", "|"), line.replace("¦", "|")))
            if self.is_within_cells(row, splices):
                self.splice(row, splices)
                return
        texts = self._split_cells(row, line)
        for copy in (row, *row.twins):
            for cell, text in zip(copy.cells, texts, strict=True):
                if text.strip() != cell.text.strip():
                    self._splice(cell, [(0, len(cell.text), text)])

    def _split_cells(self, row: Block, line: str) -> list[str]:
        first, *others = _CELL_EDGE.split(line)
        if len(others) + 1 != len(row.cells):
            why = f"a row has {len(row.cells)} cells, and the new one has {len(others) + 1}"
            raise self.refusal(why, "Keep each | between cells, and write ¦ for one in a cell.")
        return [first, *(text.removeprefix(" ") for text in others)]

    def refusal(self, why: str, hint: str = "Make another change.") -> ToolError:
        return ToolError("not_supported", f"In {self._editor.name}, {why}.", hint)


def _is_merged(row: Block, below: Block | None) -> bool:
    """Word's rows may leave a merged cell that goes on without them, and a slide's may not."""
    if "drawingml" in row.element.tag and any(cell.above for cell in row.cells):
        return True
    return below is not None and any(cell.above in row.cells for cell in below.cells)


def _group_by_cell(row: Block, splices: Sequence[Splice]) -> dict[Block, Sequence[Splice]] | None:
    places = list(zip(row.cells, _cell_starts(row), strict=True))
    found: dict[Block, list[Splice]] = {}
    for start, end, text in splices:
        cell, at = next((cell, at) for cell, at in reversed(places) if at <= start)
        if not cell.text or end > at + len(cell.text):
            return None
        found.setdefault(cell, []).append((start - at, end - at, text))
    return dict(found)


def _cell_starts(row: Block) -> Iterator[int]:
    sizes = [len(cell.text) for cell in row.cells]
    steps = (own + len(" | " if later else " |") for own, later in pairwise(sizes))
    return accumulate(steps, initial=0)
