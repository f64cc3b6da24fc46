"""PowerPoint files: each slide from the top down, then its charts, notes and comments."""

from collections.abc import Iterator
from itertools import groupby

from onbelay.tools.documents.conversion import Conversion
from onbelay.tools.documents.numbering import ListCounter, numeral
from onbelay.tools.documents.ooxml.blocks import (
    NOTES,
    Block,
    Content,
    Piece,
    cell_block,
    chain_blocks,
    label_blocks,
    merged_cell,
    paragraph_blocks,
    raise_pieces,
    row_blocks,
    strike_pieces,
    text_piece,
)
from onbelay.tools.documents.ooxml.drawings import read_drawing
from onbelay.tools.documents.ooxml.elements import Element, link_id, local_name
from onbelay.tools.documents.ooxml.package import Package
from onbelay.tools.documents.slide_order import Shape, sort_for_reading

_STYLES = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_STYLES |= {"circle": "①", "ea1": "一"}
_BRACKETS = {"ParenR": "{})", "ParenBoth": "({})"}
_MOST_IN_A_LAYOUT = 200
_TRUE = ("1", "true")
_Box = tuple[float, float, float, float]
"""Left, top, width and height."""


def read(data: bytes, conversion: Conversion) -> str:
    return read_content(Package(conversion.name, data, conversion.admit), conversion).text


def read_content(package: Package, conversion: Conversion) -> Content:
    main, content = package.main_part, Content([])
    listed = package.tree(main).iterfind("{*}sldIdLst/{*}sldId")
    slides = list(dict.fromkeys(package.target(main, link_id(one)) for one in listed))
    seen: set[str] = set()
    for number, part in enumerate(slides, 1):
        conversion.report(number, len(slides))
        root = package.tree(part)
        content.blocks += label_blocks(f"[slide {number}]")
        content.blocks += label_blocks("(hidden)" * (root.get("show") in ("0", "false")))
        shapes = sort_for_reading(_place_shapes(root.find("{*}cSld/{*}spTree"), package, part))
        content.body = [
            block
            for shape in sorted(shapes, key=lambda shape: _kind_of(shape) != "title")
            for block in _read_shape(shape, part, conversion)
        ]
        content.blocks += [*content.body, *_read_related(part, package, conversion, seen)]
        if root.find(".//{*}AlternateContent//{*}sp") is not None:
            conversion.gaps.append(f"a formula or a special shape on slide {number}")
    return content


def read_layout_blocks(package: Package, content: Content) -> list[Block]:
    """The paragraphs of layouts, masters and whatever else was not read as a slide's text."""
    shown = {paragraph for block in content.blocks for paragraph in block.paragraphs}
    return [
        block
        for part in package.matching(r"ppt/(slide|notes|handout)\w*/[^/]+\.xml")
        for frame in package.tree(part).iter("{*}txBody")
        if shown.isdisjoint(frame)
        for block in _read_frame(frame.getparent(), part)
    ]


def _place_shapes(group: Element, package: Package, part: str) -> list[Shape]:
    shapes = []
    for child in group:
        if local_name(child) == "grpSp" and (members := _place_shapes(child, package, part)):
            shapes.append(_place_group(child.find("{*}grpSpPr/{*}xfrm"), members))
        elif local_name(child) != "AlternateContent" and any(t.text for t in child.iter("{*}t")):
            shapes.append(Shape(child, *_find_box(child, package, part)))
    return shapes


def _place_group(frame: Element, members: list[Shape]) -> Shape:
    """Convert the members' places from the group's scale, which may be flipped or turned over."""
    outer, inner = _read_box(frame, "off", "ext"), _read_box(frame, "chOff", "chExt")
    if outer and inner and inner[2] and inner[3]:
        is_turned = 90 < int(frame.get("rot", 0)) / 60_000 % 360 < 270
        flips = [(frame.get(name) in _TRUE) != is_turned for name in ("flipH", "flipV")]

        def place(axis: int, start: float, length: float) -> tuple[float, float]:
            scale, start = outer[axis + 2] / inner[axis + 2], start - inner[axis]
            start = inner[axis + 2] - start - length if flips[axis] else start
            return outer[axis] + start * scale, length * scale

        for one in (waiting := list(members)):
            one.left, one.width = place(0, one.left, one.width)
            one.top, one.height = place(1, one.top, one.height)
            waiting += one.members
    return Shape.group(members)


def _read_box(frame: Element, corner: str, size: str) -> _Box | None:
    at, extent = (None if frame is None else frame.find(f"{{*}}{one}") for one in (corner, size))
    if at is None or extent is None:
        return None
    return float(at.get("x")), float(at.get("y")), float(extent.get("cx")), float(extent.get("cy"))


def _find_box(shape: Element, package: Package, part: str) -> _Box:
    """A placeholder may take its place from the slide's layout, and that from the master."""
    for kind in ("slideLayout", "slideMaster", ""):
        frames = [*shape.iterfind("{*}spPr/{*}xfrm"), *shape.iterfind("{*}xfrm")]
        if frames and (box := _read_box(frames[0], "off", "ext")):
            return box
        if (own := shape.find("*/{*}nvPr/{*}ph")) is None or not package.related(part, kind):
            break
        part = package.related(part, kind)[0]
        for model in package.tree(part).find("{*}cSld/{*}spTree")[:_MOST_IN_A_LAYOUT]:
            if (other := model.find("*/{*}nvPr/{*}ph")) is None:
                continue
            is_same = other.get("idx", "0") == own.get("idx", "0")
            if is_same if kind == "slideLayout" else _kind_of(model) == _kind_of(shape):
                shape = model
                break
    return 0, 0, 0, 0


def _kind_of(shape: Element) -> str:
    """The kind of placeholder that a shape is, or an empty string."""
    own = shape.find("*/{*}nvPr/{*}ph")
    kind = "" if own is None else own.get("type", "body")
    return {"ctrTitle": "title", "subTitle": "body", "obj": "body"}.get(kind, kind)


def _read_shape(shape: Element, part: str, conversion: Conversion) -> list[Block]:
    if (table := shape.find(".//{*}tbl")) is None:
        return _read_frame(shape, part)
    grid: list[tuple[Element, list[Block]]] = []
    for row in table.iterfind("{*}tr"):
        above, cells = grid[-1][1] if grid else [], []
        for column, cell in enumerate(row.iterfind("{*}tc")):
            if cell.get("hMerge") in _TRUE:
                cells.append(Block([], element=cell))
            elif cell.get("vMerge") in _TRUE and above[column:]:
                cells.append(merged_cell(cell, above[column]))
            else:
                cells.append(cell_block(cell, _read_frame(cell, part), part))
        grid.append((row, cells))
    return row_blocks(grid, part, conversion)


def _read_frame(holder: Element, part: str) -> list[Block]:
    blocks, counter = [], ListCounter()
    for paragraph in holder.iterfind("{*}txBody/{*}p"):
        pieces, mark = list(_read_runs(paragraph)), ""
        if pieces and (number := paragraph.find("{*}pPr/{*}buAutoNum")) is not None:
            level, kind = int(number.getparent().get("lvl", 0)), number.get("type", "")
            counter.advance(level, int(number.get("startAt", 1)))
            style = next((one for start, one in _STYLES.items() if kind.startswith(start)), "1")
            form = next((one for end, one in _BRACKETS.items() if kind.endswith(end)), "{}.")
            mark = form.format(numeral(counter.at(level, 1), style))
        blocks += paragraph_blocks(pieces, part, [paragraph], mark)
    return blocks


def _read_runs(paragraph: Element) -> Iterator[Piece]:
    for (is_raised, is_struck), runs in groupby(paragraph, _read_format):
        pieces = []
        for run in runs:
            name, text = local_name(run), run.find("{*}t")
            if name == "br":
                pieces.append(Piece("\n", "sign", run))
            elif name == "fld":
                pieces.append(Piece(run.findtext("{*}t", ""), "fixed", run))
            elif text is not None and text.text:
                link = run.find("{*}rPr/{*}hlinkClick")
                pieces.append(text_piece(text, None if link is None else f"link {link_id(link)}"))
        pieces = raise_pieces(pieces) if is_raised else pieces
        yield from strike_pieces(pieces) if is_struck else pieces


def _read_format(run: Element) -> tuple[bool, bool]:
    form = run.find("{*}rPr")
    if form is None:
        return False, False
    return form.get("baseline", "0")[0] not in "0-", form.get("strike", "noStrike") != "noStrike"


def _read_related(
    slide: str, package: Package, conversion: Conversion, seen: set[str]
) -> Iterator[Block]:
    """A slide's pictures, charts, comments and notes. Only pictures are given more than once."""
    for link in package.relationships(slide).values():
        if not (part := link.part) or (part in seen and link.kind != "image"):
            continue
        seen.add(part)
        match link.kind:
            case "image" if conversion.reads_pictures:
                yield from label_blocks(conversion.read_picture(package.get(part)))
            case "chart" | "diagramData" | "comments":
                yield from label_blocks(read_drawing(package.tree(part), conversion), part)
            case "notesSlide":
                shapes = (sp for sp in package.tree(part).iter("{*}sp") if _kind_of(sp) == "body")
                if blocks := [block for one in shapes for block in _read_frame(one, part)]:
                    pieces = [Piece(NOTES), *chain_blocks(blocks, "\n"), Piece("]")]
                    yield Block(pieces, part, [one.paragraphs[0] for one in blocks])
            case "oleObject" | "package" | "video" | "audio":
                conversion.gaps.append("an embedded file")
