"""A Word or PowerPoint file, open for changes to the text that `read_file` shows."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise

from onbelay.tools.documents.conversion import Conversion
from onbelay.tools.documents.ooxml import slides, word
from onbelay.tools.documents.ooxml.blocks import Block
from onbelay.tools.documents.ooxml.elements import Element
from onbelay.tools.documents.ooxml.package import Package
from onbelay.tools.documents.reading import SLIDES, reporting_errors
from onbelay.tools.office.block_editing import BlockEditor
from onbelay.tools.office.line_changes import Group, group_lines
from onbelay.tools.office.line_insertion import Inserter
from onbelay.tools.office.runs import Splice, apply_splices
from onbelay.tools.office.slide_paragraphs import SlideEditor
from onbelay.tools.office.snapshot import Snapshot
from onbelay.tools.office.word_paragraphs import WordEditor
from onbelay.tools.text.display import some


class OfficeDocument:
    """A document that takes one edit, and is then saved."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name, self.is_slides = name, name.lower().endswith(SLIDES)
        self.conversion = conversion = Conversion(name, reads_pictures=False)
        with reporting_errors(conversion):
            self.package = Package(name, data, conversion.admit)
            reader = slides if self.is_slides else word
            self.content = reader.read_content(self.package, conversion)
            words = None if self.is_slides else WordEditor(self.package)
        self.notes: list[str] = []
        self.concerns: list[str] = []
        self._tracker = words if words and words.is_tracking else None
        self._paragraphs = words or SlideEditor(name)
        self.editor = BlockEditor(self._paragraphs)
        self._inserter = Inserter(self.content, self.editor, self.touch, may_move=not self._tracker)
        self._snapshots: dict[Element, Snapshot] = {}
        if words and words.is_locked:
            self.concerns.append(f"it changes {name}, which is locked against editing")
        if self.package.is_signed:
            self.concerns.append(f"it breaks the digital signature of {name}")

    def touch(self, part: str) -> None:
        """Call this before changing a part's tree, so that the change is followed up and saved."""
        if part and (root := self.package.tree(part)) not in self._snapshots:
            self._snapshots[root] = Snapshot(self.package, part)

    def append(self, text: str) -> None:
        if body := self.content.body:
            self.touch(body[-1].part)
        elif not self.is_slides:
            self.touch(word.main_part(self.package))
        if lines := _split_lines(text):
            self._inserter.append(lines)

    def splice(self, blocks: Sequence[Block], splices: Sequence[Splice]) -> Iterator[Group]:
        """The splices count in the blocks' text, with a line break after each block.

        Gives what would have to change in blocks that we made, such as a chart's figures.
        """
        hunks = list(_find_hunks(blocks, splices))
        for block in (block for own, _ in hunks for block in own):
            for copy in (block, *block.twins):
                self.touch(copy.part)
        # Lines are added first, while all that they go beside is still there.
        later: list[Group] = []
        direct: list[tuple[Block, list[Splice]]] = []
        for own, inside in hunks:
            text = apply_splices("".join(f"{block.text}\n" for block in own), inside)
            if not own[1:] and self._stays_one_line(own[0], inside, text):
                direct.append((own[0], inside))
            else:
                later += self._add_lines(own, group_lines(own, _split_lines(text)), inside)
        for block, inside in direct:
            self.editor.splice(block, inside)
        below = dict(pairwise(blocks))
        for group in later:
            if not group.blocks[0].paragraphs:
                yield group
            elif group.lines:
                self.editor.rewrite(group.blocks, group.lines)
            else:
                self.editor.delete(group.blocks[0], below.get(group.blocks[0]))

    def save(self) -> bytes:
        self._paragraphs.tidy()
        addresses: list[str] = []
        for snapshot in list(self._snapshots.values()):
            addresses += snapshot.update_links(self._tracker)
            self.notes += snapshot.update_controls()
            for kind, part, note in list(snapshot.find_lost_notes()):
                self.touch(part)
                note.getparent().remove(note)
                self.concerns.append(f"it deletes a {kind} of {self.name} with its paragraph")
            if snapshot.has_lost_pictures:
                self.concerns.append(f"it deletes a picture of {self.name} with its row")
        self._paragraphs.tidy()
        if addresses:
            targets = some(list(dict.fromkeys(addresses)))
            self.notes.append(f"Links in {self.name} follow their new text, to {targets}.")
        if self._tracker:
            changed = self.package.changed_parts()
            has_drawing = any("/charts/" in part or "/diagrams/" in part for part in changed)
            but = ", but for charts and diagrams, where Word tracks nothing" * has_drawing
            self.notes.append(f"{self.name} tracks changes, so this one is tracked{but}.")
        return self.package.save()

    def _stays_one_line(self, block: Block, splices: Sequence[Splice], text: str) -> bool:
        """Whether the line stays one line, so that each splice can be made where it is."""
        size, old = len(block.text), block.text
        if not block.paragraphs or splices[0][0] < len(block.number) or splices[-1][1] > size:
            return False
        if block.cells:
            at_edge = (new for start, end, new in splices if end == size or not start or "|" in new)
            adds_line = any("\n" in new for new in at_edge)
            return not adds_line and self.editor.is_within_cells(block, splices)
        is_one_line = not any("\n" in old[start:end] + new for start, end, new in splices)
        return is_one_line and bool(text.removeprefix(block.number).strip())

    def _add_lines(
        self, blocks: Sequence[Block], groups: list[Group], splices: Sequence[Splice]
    ) -> list[Group]:
        """Returns the changes that are left to make."""
        bare = self._inserter.strip_marker
        gone = [group for group in groups if not group.lines]
        spare = {bare(group.blocks[0].text): group.blocks[0] for group in gone}
        offered = set(spare.values())
        keeps_list = all(bare(line) == line for _, _, new in splices for line in _split_lines(new))
        kept = [block for group in groups if group.lines for block in group.blocks]
        beside, is_after = (kept or blocks)[0], False
        for is_new, same in groupby(groups, lambda group: not group.blocks):
            own = list(same)
            if is_new:
                lines = [line for group in own for line in group.lines]
                self._inserter.add(lines, beside, is_after, spare, keeps_list)
            elif staying := [group for group in own if group.lines]:
                beside, is_after = staying[-1].blocks[-1], True
        moved = offered - set(spare.values())
        return [
            group
            for group in groups
            if group.blocks and group.blocks[0] not in moved
            if group.blocks[1:] or group.lines != group.blocks[0].text.split("\n")
        ]


def _split_lines(text: str) -> list[str]:
    """Empty paragraphs are neither shown nor added."""
    return list(filter(str.strip, text.split("\n")))


def _find_hunks(
    blocks: Sequence[Block], splices: Sequence[Splice]
) -> Iterator[tuple[Sequence[Block], list[Splice]]]:
    """Each run of blocks that is concerned, with its splices counted from its start."""
    starts = list(accumulate((len(block.text) + 1 for block in blocks), initial=0))
    found: list[tuple[int, int, list[Splice]]] = []
    for start, end, new in splices:
        first, last = bisect_right(starts, start) - 1, bisect_right(starts, end) - 1
        ends_a_line = new.endswith("\n") or (not new and start == starts[first])
        if end == starts[last] and (ends_a_line or last == len(blocks)):
            last -= 1
        inside: list[Splice] = []
        if found and found[-1][1] >= first:
            first, _, inside = found.pop()
        inside.append((start - starts[first], end - starts[first], new))
        found.append((first, last, inside))
    return ((blocks[first : last + 1], inside) for first, last, inside in found)
