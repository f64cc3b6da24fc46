"""Changing the runs and paragraphs of WordprocessingML and DrawingML, which are built alike.

A run is cut where its text changes, and what was cut is put together again at the end.
"""

import re
import unicodedata
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterable
from copy import deepcopy
from itertools import accumulate

from lxml import etree

from onbelay.tools.documents.ooxml.blocks import Block, Piece
from onbelay.tools.documents.ooxml.elements import Element, local_name, set_text
from onbelay.tools.errors import ToolError
from onbelay.tools.office.runs import Splice

_Slice = tuple[Piece, int, int]


class ParagraphEditor(ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        self._origins: dict[Element, Element] = {}
        """Each element that was cut or made, with the one that it has its format from."""

    @abstractmethod
    def delete_paragraph(self, paragraph: Element) -> None: ...

    @abstractmethod
    def delete_row(self, row: Element) -> None: ...

    @abstractmethod
    def new_paragraph(self, model: Element) -> Element:
        """An empty paragraph, with the format of the model if there is one."""

    @abstractmethod
    def new_row(self, model: Element) -> Element:
        """A row with a cell for each of the model's, and one empty paragraph in each."""

    @abstractmethod
    def _new_run(self, text: str, model: Element, paragraph: Element) -> Element:
        """A run for a tab, a line break or text. With no model it has the paragraph's format."""

    @abstractmethod
    def _insert(self, run: Element, spot: Element) -> None:
        """Put a run just before the spot."""

    @abstractmethod
    def _delete_run(self, run: Element) -> None: ...

    @abstractmethod
    def _join(self, first: Element, second: Element) -> None:
        """Join two paragraphs that follow each other."""

    @abstractmethod
    def _split(self, spot: Element) -> bool:
        """Start a paragraph at the spot, if that can be done there."""

    def splice(self, block: Block, splices: Iterable[Splice]) -> None:
        """The splices are in order, and count in the block's text."""
        pieces = block.pieces
        starts = list(accumulate((len(piece.text) for piece in pieces), initial=0))
        has_breaks = any(piece.role == "sign" and piece.text == "\n" for piece in pieces)
        plain = next((piece for piece in pieces if _is_plain(piece)), None)
        for start, end, text in reversed(list(splices)):
            first, last = bisect_right(starts, start - 1) - 1, bisect_right(starts, end) - 1
            touched = [
                (pieces[n], max(start, starts[n]) - starts[n], min(end, starts[n + 1]) - starts[n])
                for n in range(max(first, 0), min(last + 1, len(pieces)))
                if max(start, starts[n]) < min(end, starts[n + 1])
            ]
            for piece, _, _ in touched:
                if piece.role == "fixed" or (piece.role == "end" and piece.joins is None):
                    why = f"In {self.name}, a formula, a field or the edge of a cell is in the way."
                    raise ToolError("not_supported", why, "Change only the words around it.")
            head, tail = start - starts[first], end - starts[last]
            before = (pieces[first], head, head) if start else None
            after = (pieces[last], tail, tail) if last < len(pieces) else None
            runs = {one: self._isolate(*one) for one in reversed(touched) if _is_text(one[0])}
            if text:
                host = _choose_host(touched, before, after)
                spot = self._insert_spot(block, host, runs, last)
                model = host[0] if host and _keeps_format(host[0], touched, text) else plain
            for run in runs.values():
                self._delete_run(run)
            for piece, _, _ in reversed(touched):
                while piece.role == "end" and self._join_next(piece):
                    pass
            if text:
                if model and model.within == "raised":
                    text = unicodedata.normalize("NFKC", text)
                self._write(spot, text, _run_of(model), has_breaks)

    def fill(self, paragraph: Element, text: str, model: Block | None) -> None:
        """A new paragraph gets the format of most of the model's text."""
        plain = filter(_is_plain, model.pieces if model else ())
        longest = max(plain, key=lambda piece: len(piece.text), default=None)
        append_runs(paragraph, [spot := etree.Element("spot")])
        self._write(spot, text, _run_of(longest), False)

    def tidy(self) -> None:
        """Drop what the cuts left empty, and join the runs that came from one."""
        for element in self._origins:
            for text in element.findall("{*}t"):
                if not text.text:
                    element.remove(text)
        for element in self._origins:
            while element in self._origins and not content_of(element):
                if (parent := element.getparent()) is not None:
                    parent.remove(element)
                element = parent
        for element, origin in self._origins.items():
            while (other := element.getnext()) is not None and self._origins.get(other) is origin:
                if other.tag != element.tag or local_name(other) != "r":
                    break
                element.extend(content_of(other))
                other.getparent().remove(other)
            _join_texts(element)

    def _join_next(self, end: Piece) -> bool:
        """Takes in one more of the paragraphs between. Says whether there are more."""
        second = next(end.element.itersiblings("{*}p"))
        while (first := second.getprevious()) is not None and local_name(first) != "p":
            second.insert(len(properties_of(second)), first)  # the end of a bookmark, say
        self._join(first, second)
        is_gone = second.getparent() is None
        end.element = first if is_gone else second
        return second is not end.joins

    def _insert_spot(
        self, block: Block, host: _Slice | None, runs: dict[_Slice, Element], index: int
    ) -> Element:
        """Puts an element where the new text belongs."""
        spot = etree.Element("spot")
        if host in runs:
            next(run for one, run in runs.items() if one[0].within == host[0].within).addnext(spot)
        elif host and host[0].role == "sign" and not host[1]:
            self._isolate(*host).addprevious(spot)
        elif host:
            self._isolate(*host).addnext(spot)
        else:
            later = (piece for piece in block.pieces[index:] if piece.element is not None)
            following = next(later, None)
            if following is None or following.role == "end":
                append_runs(following.element if following else block.paragraphs[-1], [spot])
            elif all(piece.element is None or not piece.text for piece in block.pieces[:index]):
                paragraph = paragraph_of(following.element)
                paragraph.insert(len(properties_of(paragraph)), spot)
            else:
                line = [following.element, *following.element.iterancestors()]
                line[line.index(paragraph_of(line[0])) - 1].addprevious(spot)
        return spot

    def _write(self, spot: Element, text: str, model: Element, has_breaks: bool) -> None:
        """Write text at the spot. In a paragraph with line breaks, a new line gets one too."""
        for part in filter(None, re.split(r"([\n\t])", text)):
            if part != "\n" or has_breaks or not self._split(spot):
                run = self._new_run(part, model, paragraph_of(spot))
                self._origins[run] = self._origins.get(model, run)
                self._insert(run, spot)
        spot.getparent().remove(spot)

    def _isolate(self, piece: Piece, start: int, end: int) -> Element:
        """A run that holds only this stretch of the piece."""
        element = piece.element
        if local_name(element.getparent()) != "r":
            return element
        if piece.role == "text":
            text, head = element.text or "", element
            element, tail = head.makeelement(head.tag), head.makeelement(head.tag)
            for one, own in ((tail, text[end:]), (element, text[start:end])):
                set_text(one, own)
                head.addnext(one)
            set_text(head, text[:start])
        return self.isolate_element(element)

    def isolate_element(self, element: Element) -> Element:
        """Cuts the run of an element so that it holds nothing else."""
        self._cut_after(element)
        if (before := element.getprevious()) is not None and not _is_property(before):
            self._cut_after(before)
        return element.getparent()

    def _cut_after(self, child: Element) -> None:
        """What follows the child goes to a copy of their parent."""
        parent = child.getparent()
        origin = self._origins.setdefault(parent, parent)
        if later := list(child.itersiblings()):
            other = self._copy_shell(parent)
            other.extend(later)
            parent.addnext(other)
            self._origins[other] = origin

    def _lift(self, element: Element, until: Element) -> None:
        """Make it a child of an ancestor, by cutting in two all that lies between."""
        while (parent := element.getparent()) is not until:
            self._cut_after(element)
            parent.addnext(element)

    def _copy_shell(self, element: Element) -> Element:
        shell = element.makeelement(element.tag, element.attrib)
        shell.extend(map(deepcopy, properties_of(element)))
        return shell


def _choose_host(
    touched: list[_Slice], before: _Slice | None, after: _Slice | None
) -> _Slice | None:
    """The stretch whose place and format new text takes."""
    replaced = [one for one in touched if _is_text(one[0])]
    if replaced:
        return next((one for one in replaced if _is_plain(one[0])), replaced[0])
    beside = [one for one in (before, after) if one and _is_text(one[0])]
    is_inside = before and after and before[0].within == after[0].within
    return next((one for one in beside if is_inside or one[0].within is None), None)


def _keeps_format(host: Piece, touched: list[_Slice], text: str) -> bool:
    """Whether new text takes the host's format. Raised or struck, it may say something else."""
    if any(piece.role == "mark" and piece.within == host.within for piece, _, _ in touched):
        return host.within not in ("struck", "raised")
    was_high, is_high = (not unicodedata.is_normalized("NFKC", one) for one in (host.text, text))
    return host.within != "symbol" and not (host.within == "raised" and was_high and not is_high)


def _is_text(piece: Piece) -> bool:
    return piece.role in ("text", "sign")


def _is_plain(piece: Piece) -> bool:
    return piece.role == "text" and piece.within is None


def _run_of(piece: Piece | None) -> Element:
    """The run that holds a piece's format. It keeps that after it is taken out of the tree."""
    if piece is None:
        return None
    parent = piece.element.getparent()
    return parent if parent is not None and local_name(parent) == "r" else piece.element


def _join_texts(run: Element) -> None:
    for text in run.findall("{*}t")[:0:-1]:
        if (before := text.getprevious()).tag == text.tag:
            set_text(before, before.text + text.text)
            run.remove(text)


def paragraph_of(element: Element) -> Element:
    return next(element.iterancestors("{*}p"))


def properties_of(element: Element) -> list[Element]:
    """The property elements that come before an element's content."""
    return [child for child in element[:2] if _is_property(child) and "endPara" not in child.tag]


def content_of(element: Element) -> list[Element]:
    return [child for child in element if not _is_property(child)]


def _is_property(element: Element) -> bool:
    return local_name(element).endswith(("Pr", "PrEx"))


def append_runs(paragraph: Element, runs: Iterable[Element]) -> None:
    paragraph.extend([*runs, *paragraph.findall("{*}endParaRPr")])
