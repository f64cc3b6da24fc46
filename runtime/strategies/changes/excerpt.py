"""The lines of a file that the model writes again: all of a short one, or some of a long one."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate, groupby

from onbelay.runtime.prompt.ranking import Ranking

_BEFORE, _AFTER, _LONGEST_BLOCK = 3, 6, 40  # lines
_MOST_PLACES = 3
_HEADING = re.compile(r"\[[^\]]+\]+\s*$|#{1,6} ")


@dataclass(frozen=True)
class Excerpt:
    whole: str
    shown: list[int]

    @classmethod
    def around(
        cls, name: str, text: str, places: Sequence[int], most_whole: int, with_end: bool = False
    ) -> "Excerpt":
        """The blocks that have these lines, each with its headings. Without any, both ends."""
        lines = _lines_of(text)
        if len(text) <= most_whole:
            return cls(text, list(range(len(lines))))
        definitions, imports = _outline(text) if name.endswith(".py") else ([], [])
        shown = set(imports)
        for place in places:
            inside = [span for span in definitions if place in span and len(span) <= _LONGEST_BLOCK]
            block = inside[0] if inside else _block(lines, place)
            shown |= {*block, *_headings(lines, block[0], bool(definitions))}
        if not places or name.lower().endswith((".csv", ".tsv")):
            shown |= set(range(len(lines))[: 1 if places else _BEFORE])
        if not places or with_end:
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


def find_places(ranking: Ranking, text: str) -> list[int]:
    """The line that the goal's words mark best. Then those with its other rare words."""
    lines = text.splitlines()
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


def _block(lines: Sequence[str], place: int) -> range:
    """Up to the blank lines around it, if they are near, and all that is indented below it."""
    start, end = place, place + 1
    while start > max(place - _BEFORE, 0) and lines[start - 1].strip():
        start -= 1
    is_parent = end < len(lines) and _indent(lines[end]) > _indent(lines[place])
    is_heading = bool(_HEADING.match(lines[place]))
    while end < min(len(lines), place + _LONGEST_BLOCK):
        if is_parent and lines[end - 1].strip() and end > place + 1:
            is_over = _indent(lines[end - 1]) <= _indent(lines[place])
        elif is_heading:
            is_over = bool(_HEADING.match(lines[end]))
        else:
            is_over = not is_parent and (end > place + _AFTER or not lines[end].strip())
        if is_over:
            break
        end += 1
    return range(place if is_heading else start, end)


def _headings(lines: Sequence[str], start: int, is_code: bool) -> list[int]:
    found, depth = [], _indent(lines[start])
    for index in range(start, -1, -1):
        if lines[index].strip() and _indent(lines[index]) < depth:
            found.append(index)
            depth = _indent(lines[index])
        if not is_code and _HEADING.match(lines[index]):
            return [*found, index]
    return found


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def _outline(code: str) -> tuple[list[range], list[int]]:
    """The lines of each function, and those of the first imports."""
    with suppress(SyntaxError, ValueError, RecursionError):
        tree = ast.parse(code)
        functions = [
            n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)
        ]
        imports = [n for n in tree.body if isinstance(n, ast.Import | ast.ImportFrom)][:_AFTER]
        spans = [range(node.lineno - 1, node.end_lineno or 0) for node in [*functions, *imports]]
        return spans[: len(functions)], [line for span in spans[len(functions) :] for line in span]
    return [], []
