"""Finding text in a Word, PowerPoint or Excel file wherever a reader sees it, and replacing it."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from onbelay.tools.documents.ooxml import slides
from onbelay.tools.documents.ooxml.blocks import Block
from onbelay.tools.documents.ooxml.drawings import read_drawing
from onbelay.tools.documents.ooxml.elements import find_all
from onbelay.tools.documents.reading import EXCEL
from onbelay.tools.errors import ToolError
from onbelay.tools.office.document import OfficeDocument
from onbelay.tools.office.line_changes import Group
from onbelay.tools.office.runs import (
    Splice,
    clean_for_xml,
    narrow_splices,
    replace_in_drawing,
    replace_in_runs,
)
from onbelay.tools.office.xlsx.formulas.tokens import rename_sheets
from onbelay.tools.office.xlsx.parts.workbook import Workbook
from onbelay.tools.office.xlsx.replacing import replace_in_workbook
from onbelay.tools.text.words import bound_to_words

_DRAWINGS = r"(word|ppt)/(charts/chart\w*|diagrams/data\d*|drawings/\w+|comments/\w+)\.xml"
_CHART_TEXTS = ("strCache", "strLit", "multiLvlStrCache", "txData")
# The text of watermarks, and the descriptions of pictures.
_TEXT_ATTRIBUTES = {"textpath": "string", "docPr": "descr", "cNvPr": "descr"}


@dataclass
class Replacement:
    data: bytes
    count: int
    text: str = ""
    """As it was shown before."""
    notes: list[str] = field(default_factory=list)
    concerns: list[str] = field(default_factory=list)


def replace_text(
    name: str, data: bytes, old: str, new: str, every: bool = True, whole_words: bool = False
) -> Replacement:
    """An empty `old` appends. Without `every`, text that stands twice is only counted."""
    old, new = re.sub("[\xa0\u202f]", " ", old.replace("\r\n", "\n")), clean_for_xml(new)
    # Between two words, nobody can tell one space from two, or from one that does not break.
    source = r"[^\S\n]+".join(map(re.escape, re.split(r"(?<=\S) (?=\S)", old)))
    pattern = re.compile(bound_to_words(source, old) if whole_words and old else source)
    if name.lower().endswith(EXCEL):
        if not old:
            raise ToolError("not_supported", f"Text cannot be appended to {name}.", "Give `old`.")
        count = replace_in_workbook(book := Workbook(name, data), pattern, new)
        concerns = [f"it {concern} {name}" for concern in book.concerns]
        return Replacement(book.save() if count else data, count, "", book.notes, concerns)
    document = OfficeDocument(name, data)
    blocks, text = document.content.blocks, f"{document.content.text}\n"
    shown = [(*found.span(), new) for found in re.finditer(re.escape(old), text)] if old else []
    if not old:
        document.append(new)
        count = 1
    elif every or not shown:
        count = _replace_everywhere(document, pattern, new, every)
    else:
        count = 0
    # It may have been copied with the marks that we add, such as a clause's number.
    if not count and shown and not (whole_words or (every and old.isalnum())):
        count = len(shown)
        if every or count == 1:
            _splice(document, blocks, shown, old, new)
    if not count or (count > 1 and not every):
        return Replacement(data, count, text, document.notes)
    changed = document.save()
    if changed == data and old.split() != new.split():
        why = "that is a list's number, or a mark that stands for a note, a picture or a format"
        raise document.editor.refusal(why, "Change the words beside it.")
    return Replacement(changed, count, text, document.notes, document.concerns)


def _replace_everywhere(
    document: OfficeDocument, pattern: re.Pattern[str], new: str, every: bool
) -> int:
    package, content, name = document.package, document.content, document.name
    around = slides.read_layout_blocks(package, content) if document.is_slides else content.unshown
    found = [(own, list(_find_splices(own, pattern, new))) for own in (content.blocks, around)]
    count = sum(len(splices) for _, splices in found)
    for blocks, splices in found if every or count == 1 else ():
        _splice(document, blocks, splices, "", new)
    for part in package.matching(_DRAWINGS):
        count += _replace_in_part(document, part, pattern, new)
    for part, root in list(package.trees.items()):
        for tag, key in _TEXT_ATTRIBUTES.items():
            for element in (one for one in find_all(root, tag) if pattern.search(one.get(key, ""))):
                document.touch(part)
                element.set(key, pattern.sub(lambda _: new, element.get(key)))
                count += every or not count
    fixed = (p.text for b in content.blocks if b.paragraphs for p in b.pieces if p.role == "fixed")
    if any(map(pattern.search, fixed)):
        document.notes.append(f"In {name}, it also stands in a formula or a field, which was left.")
    if "an embedded file" in document.conversion.gaps:
        document.notes.append(f"A file that is embedded in {name} was not searched.")
    return count


def _find_splices(blocks: Sequence[Block], pattern: re.Pattern[str], new: str) -> Iterator[Splice]:
    """Search the text without our marks. The splices count in the text with them."""
    texts, places, place = [], [], 0
    for block in blocks:
        for piece in block.pieces:
            if piece.text and piece.role != "mark":
                texts.append("\0" if piece.role == "fixed" else piece.text)
                places.append(place)
            place += len(piece.text)
        texts.append("\n")
        places.append(place)
        place += 1
    starts, bare = list(accumulate(map(len, texts), initial=0)), "".join(texts)

    def shown(position: int) -> int:
        index = bisect_right(starts, position) - 1
        return places[index] + position - starts[index]

    for found in pattern.finditer(bare if "¦" in pattern.pattern else bare.replace("¦", "|")):
        yield shown(found.start()), shown(found.end() - 1) + 1, new


def _splice(
    document: OfficeDocument, blocks: Sequence[Block], splices: Sequence[Splice], old: str, new: str
) -> None:
    for group in document.splice(blocks, splices):
        _rewrite_drawing(document, group, old, new)


def _rewrite_drawing(document: OfficeDocument, group: Group, old: str, new: str) -> None:
    """The words of a chart, a diagram or a comment, which is shown as a whole."""
    block, wanted = group.blocks[0], "\n".join(group.lines)
    if block.part:
        words = ((block.text[a:b], text) for a, b, text in narrow_splices(block.text, wanted))
        is_short = old.strip() == old and "[" not in old and "|" not in old
        for was, now in [(old, new)] if old and is_short else [pair for pair in words if pair[0]]:
            pattern = re.escape(was) if is_short else bound_to_words(re.escape(was), was)
            _replace_in_part(document, block.part, re.compile(pattern), now)
        if read_drawing(document.package.tree(block.part), document.conversion) == wanted:
            return
    why = "slides, comments and a chart's figures cannot be added, deleted or changed"
    raise document.editor.refusal(why, "Change only their words.")


def _replace_in_part(
    document: OfficeDocument, part: str, pattern: re.Pattern[str], new: str
) -> int:
    """A diagram also has a drawing of itself, and a chart a workbook that it is made from."""
    package, root = document.package, document.package.tree(part)
    document.touch(part)
    texts = [one for holder in find_all(root, *_CHART_TEXTS) for one in find_all(holder, "v")]
    texts += [*root.iterfind(".//{*}tx/{*}v"), *root.iterfind(".//{*}strDim/{*}lvl/{*}pt")]
    count = replace_in_drawing(root, pattern, new)
    count += sum(replace_in_runs([one], pattern, new) for one in [*texts, *find_all(root, "text")])
    for drawing in package.matching(part.replace("/data", "/drawing")) if "/data" in part else ():
        _replace_in_part(document, drawing, pattern, new)
    for embedded in package.related(part, "package") if count else ():
        if embedded.lower().endswith(EXCEL):
            book = Workbook(f"A chart's workbook in {document.name}", package.read(embedded))
            if replace_in_workbook(book, pattern, new):
                package.write(embedded, book.save())
                for source in find_all(root, "f"):
                    source.text = rename_sheets(source.text or "", book.renamed)
    figures = (one for holder in find_all(root, "numCache") for one in find_all(holder, "v"))
    if any(pattern.fullmatch(one.text or "") for one in figures):
        document.notes.append(
            f"In {document.name}, it is also a figure of a chart, which was left."
        )
    return count
