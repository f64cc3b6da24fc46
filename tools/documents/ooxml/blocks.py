"""The text of a Word or PowerPoint file, with the place in its XML that each piece comes from.

Reading joins the pieces, and editing follows them back. So both work on the same text.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from onbelay.tools.documents.conversion import Conversion, merged_cell_text
from onbelay.tools.documents.formatting import to_superscript
from onbelay.tools.documents.ooxml.elements import Element

NOTES = "[Notes: "
_IN_A_CELL = str.maketrans("|\n\t", "¦  ")
_SPACES = str.maketrans("\xa0\u202f\n\r", "    ")


@dataclass(slots=True, eq=False)
class Piece:
    text: str
    role: Literal["text", "sign", "end", "mark", "fixed"] = "mark"
    """`text` has a character for each one of its element, and a `sign` is an element such as a
    tab. An `end` stands between paragraphs. A `mark`, such as a note's number, only stands for
    something that an edit leaves alone. What is `fixed`, such as a formula, cannot be edited."""
    element: Element = None
    within: object = None
    """The link, field or format that text written beside it must stay out of."""
    joins: Element = None
    """Of an `end`: the paragraph that its own can be joined to."""


@dataclass(slots=True, eq=False)
class Block:
    """A paragraph, a table's row or one of its cells. One with no paragraphs is made by us."""

    pieces: list[Piece]
    part: str = ""
    paragraphs: list[Element] = field(default_factory=list)
    number: str = ""
    """The bullet or the number that it starts with."""
    element: Element = None
    """Of a row or a cell."""
    cells: list["Block"] = field(default_factory=list)
    above: "Block | None" = None
    """The cell that this one is merged into."""
    twins: list["Block"] = field(default_factory=list)
    """Copies that are not shown and change with it, such as the header of the first page."""

    @property
    def text(self) -> str:
        return "".join([piece.text for piece in self.pieces])


@dataclass
class Content:
    blocks: list[Block]
    unshown: list[Block] = field(default_factory=list)
    """What a reader sees around the text, such as the layouts of slides."""
    body: list[Block] = field(default_factory=list)
    """The blocks after which text is appended."""
    end: Element = None
    """The body's last element, which may have no text."""

    @property
    def text(self) -> str:
        return "\n".join(block.text for block in self.blocks)


def label_blocks(text: str, part: str = "") -> list[Block]:
    """A block for text that we add. `part` is its source, if it has one, as a chart's text does."""
    return [Block([Piece(text, "fixed")], part)] if text.strip() else []


def text_piece(element: Element, within: object = None) -> Piece:
    return Piece((element.text or "").translate(_SPACES), "text", element, within)


def paragraph_blocks(
    pieces: Iterable[Piece], part: str, paragraphs: list[Element], number: str = ""
) -> list[Block]:
    """A paragraph's block, if it has text. A line break that only makes a blank line is dropped."""
    kept: list[Piece] = []
    is_blank = True
    for piece in pieces:
        if piece.text != "\n" or not is_blank:
            kept.append(piece)
            is_blank = piece.text == "\n" or (is_blank and not piece.text.strip())
    while is_blank and kept and not kept[-1].text.strip():
        kept.pop()
    if not kept:
        return []
    if number:
        number += " " * (not next(piece.text for piece in kept if piece.text)[0].isspace())
        kept.insert(0, Piece(number))
    return [Block(kept, part, paragraphs, number)]


def raise_pieces(pieces: list[Piece]) -> list[Piece]:
    """Mark pieces as superscript, such as the 2 of 10²."""
    plain = "".join(piece.text for piece in pieces)
    high = to_superscript(plain)
    if len(high) != len(plain):
        return enclose(pieces, "^(", ")", "raised")
    start = 0
    for piece in pieces:
        piece.text, piece.within = high[start : (start := start + len(piece.text))], "raised"
    return pieces


def strike_pieces(pieces: list[Piece]) -> list[Piece]:
    has_text = any(piece.text.strip() for piece in pieces)
    return enclose(pieces, "[struck out: ", "]", "struck") if has_text else pieces


def enclose(pieces: list[Piece], opening: str, closing: str, within: object) -> list[Piece]:
    enclosed = [Piece(opening), *pieces, Piece(closing)]
    for piece in enclosed:
        piece.within = within if piece.within is None else piece.within
    return enclosed


def can_join(first: Element, second: Element) -> bool:
    """Whether only paragraphs lie between two paragraphs, and no section ends there."""
    while first is not None and first is not second:
        is_block = isinstance(first.tag, str) and first.tag.endswith(("}tbl", "}sdt", "}altChunk"))
        if is_block or first.find("{*}pPr/{*}sectPr") is not None:
            return False
        first = first.getnext()
    return first is not None


def chain_blocks(blocks: list[Block], gap: str) -> Iterator[Piece]:
    """The pieces of several blocks, with an end between each two."""
    for index, block in enumerate(blocks):
        if index and (before := blocks[index - 1]).paragraphs and block.paragraphs:
            last, first = before.paragraphs[-1], block.paragraphs[0]
            between = "; " if before.cells and block.cells else gap
            yield Piece(between, "end", last, joins=first if can_join(last, first) else None)
        elif index:
            yield Piece(gap)
        for place, cell in enumerate(block.cells):  # of a table inside a cell
            if place:
                last = (block.cells[place - 1].paragraphs or block.paragraphs)[-1]
                yield Piece(", ", "end", last)
            yield from cell.pieces
        if not block.cells:
            yield from block.pieces if block.paragraphs else [Piece(block.text)]


def cell_block(element: Element, blocks: list[Block], part: str) -> Block:
    pieces = list(chain_blocks(blocks, " "))
    for piece in pieces:
        piece.text = piece.text.translate(_IN_A_CELL)
    paragraphs = [paragraph for block in blocks for paragraph in block.paragraphs]
    return Block(pieces, part, paragraphs or list(element.iter("{*}p"))[:1], element=element)


def merged_cell(element: Element, above: Block) -> Block:
    above = above.above or above
    return Block([Piece(merged_cell_text(above.text))], element=element, above=above)


def row_blocks(
    rows: list[tuple[Element, list[Block]]], part: str, conversion: Conversion
) -> list[Block]:
    """A line for each row that has text. The table is also kept for queries."""
    width = max((len(cells) for _, cells in rows), default=0)
    conversion.spend(elements=width * len(rows))
    blocks, texts = [], []
    for element, cells in rows:
        cells += (Block([]) for _ in range(width - len(cells)))
        texts.append([cell.text for cell in cells])
        paragraphs = [paragraph for cell in cells for paragraph in cell.paragraphs]
        if "".join(texts[-1]).strip():
            pieces = list(cells[0].pieces)
            for cell, text in zip(cells[1:], texts[-1][1:], strict=True):
                pieces += [Piece(" | " if text else " |", "end"), *cell.pieces]
            blocks.append(Block(pieces, part, paragraphs, element=element, cells=cells))
    conversion.add_table([[text.replace("¦", "|") for text in row] for row in texts])
    return blocks


def pair_twins(blocks: list[Block], copies: list[Block]) -> bool:
    """Make the copies twins of the blocks, if they have the same text."""

    def outline(some: list[Block]) -> list[tuple[str, int, bool]]:
        return [(block.text, len(block.cells), bool(block.paragraphs)) for block in some]

    if is_same := outline(blocks) == outline(copies):
        for block, copy in zip(blocks, copies, strict=True):
            block.twins += [copy, *copy.twins]
    return is_same
