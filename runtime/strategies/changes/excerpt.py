"""The lines of a file that the model writes again: all of a short one, or some of a long one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate, groupby

from onbelay.runtime.prompt.folder.ranking import Ranking
from onbelay.tools.code.mentions import find_mentions
from onbelay.tools.code.outline import Outline, outline_of
from onbelay.tools.code.views import indent, lines_to_edit

_BEFORE, _AFTER, _LONGEST_BLOCK = 3, 6, 40  # lines
_MOST_PLACES = 3
_MORE_FOR_CODE = 1800  # characters beyond those of a short file, which still fit one reply
_HEADING = re.compile(r"\[[^\]]+\]+\s*$|#{1,6} ")


@dataclass(frozen=True)
class Excerpt:
    whole: str
    shown: list[int]

    @classmethod
    def around(
        cls,
        name: str,
        text: str,
        places: Sequence[int],
        most_whole: int,
        with_end: bool = False,
        names: str = "",
    ) -> "Excerpt":
        """The blocks at these places, and the code that `names` names. Without any, both ends."""
        lines = _lines_of(text)
        if len(text) <= most_whole:
            return cls(text, list(range(len(lines))))
        outline = _outline(name, text)
        shown, is_code = set[int](), bool(outline.definitions)
        named = [mention.definition for mention in find_mentions(names, outline)]
        for place in set(places) - {one.line for one in named}:
            block = outline.function_at(place, _LONGEST_BLOCK) or _block(lines, place, is_code)
            shown |= {*block, *_headings(lines, block[0], is_code)}
        shown = lines_to_edit(outline, named, most_whole + _MORE_FOR_CODE, shown)
        is_lost = not (places or named)
        if is_lost or name.lower().endswith((".csv", ".tsv")):
            shown |= set(range(len(lines))[: _BEFORE if is_lost else 1])
        if is_lost or with_end:
            shown |= set(range(len(lines))[-_BEFORE:])
        return cls(text, sorted(shown))

    @classmethod
    def pieces(cls, text: str, size: int) -> list["Excerpt"]:
        """All of it, in runs of lines with about that many characters."""
        starts = enumerate(accumulate(map(len, _lines_of(text)[:-1]), initial=0))
        runs = groupby(starts, key=lambda pair: pair[1] // size)
        return [cls(text, [index for index, _ in run]) for _, run in runs]

    @cached_property
    def lines(self) -> list[str]:
        return _lines_of(self.whole)

    @property
    def text(self) -> str:
        return "".join(self.lines[index] for index in self.shown)

    def replaced(self, new: str) -> str:
        """The whole text, with these lines in place of the excerpt."""
        old, wanted = [self.lines[i] for i in self.shown], new.splitlines(keepends=True)
        pieces, top = dict(enumerate(self.lines)), ""
        for _, start, end, first, last in SequenceMatcher(None, old, wanted, False).get_opcodes():
            given = wanted[first:last]
            for index in self.shown[start:end]:
                pieces[index] = given.pop(0) if given else ""
            if end:
                pieces[self.shown[end - 1]] += "".join(given)
            else:
                top = "".join(given)
        texts = list(pieces.values())
        texts.insert(self.shown[0] if self.shown else 0, top)
        text = "".join(texts)
        return text if self.whole.endswith("\n") or not self.whole else text.removesuffix("\n")


def find_places(ranking: Ranking, name: str, text: str, goal: str, most_whole: int) -> list[int]:
    """The definition that the goal names, or else the lines that its words mark."""
    lines = text.splitlines()
    if not (mentions := find_mentions(goal, _outline(name, text))):
        return _marked_lines(ranking, lines)
    best = mentions[0].definition
    body = lines[best.lines.start : best.lines.stop]
    if len("\n".join(body)) > most_whole + _MORE_FOR_CODE:
        return [best.line, *(best.lines[index] for index in _marked_lines(ranking, body))]
    # A plain word may be a name only by chance, so the goal's other words still count.
    places = [] if mentions[0].is_sure else _marked_lines(ranking, lines)[:1]
    held = frozenset[str]().union(*ranking.line_terms(body))
    return [best.line, *(n for n in places if ranking.line_terms([lines[n]])[0] - held)]


def _marked_lines(ranking: Ranking, lines: Sequence[str]) -> list[int]:
    """The line that the goal's words mark best. Then those with its other rare words."""
    scores, terms = ranking.line_scores(lines), ranking.line_terms(lines)
    places: list[int] = []
    covered: set[str] = set()
    for index in sorted(range(len(lines)), key=lambda index: -scores[index])[:_LONGEST_BLOCK]:
        is_telling = scores[index] > 0 and scores[index] * 2 >= max(scores)
        if is_telling and (terms[index] - covered or scores[index] == max(scores)):
            places.append(index)
            covered.update(*(terms[near] for near in _block(lines, index)))
    return places[:_MOST_PLACES]


def _lines_of(text: str) -> list[str]:
    return f"{text.removesuffix(chr(10))}\n".splitlines(keepends=True) if text else []


def _block(lines: Sequence[str], place: int, is_code: bool = False) -> range:
    """Up to the blank lines around it, if they are near, and all that is indented below it."""
    start, end = place, place + 1
    while start > max(place - _BEFORE, 0) and lines[start - 1].strip():
        start -= 1
    is_parent = end < len(lines) and indent(lines[end]) > indent(lines[place])
    is_heading = not is_code and bool(_HEADING.match(lines[place]))
    while end < min(len(lines), place + _LONGEST_BLOCK):
        if is_parent and lines[end - 1].strip() and end > place + 1:
            is_over = indent(lines[end - 1]) <= indent(lines[place])
        elif is_heading:
            is_over = bool(_HEADING.match(lines[end]))
        else:
            is_over = not is_parent and (end > place + _AFTER or not lines[end].strip())
        if is_over:
            break
        end += 1
    return range(place if is_heading else start, end)


def _headings(lines: Sequence[str], start: int, is_code: bool) -> list[int]:
    found, depth = [], indent(lines[start])
    for index in range(start, -1, -1):
        if lines[index].strip() and indent(lines[index]) < depth:
            found.append(index)
            depth = indent(lines[index])
        if not is_code and _HEADING.match(lines[index]):
            return [*found, index]
    return found


def _outline(name: str, text: str) -> Outline:
    """The parser ends a line only at a line feed, and an excerpt also at a form feed."""
    return outline_of(name, "\n".join(text.splitlines()))
