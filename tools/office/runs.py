"""Replacing text that a program has cut into runs, each with its own format."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate

from onbelay.tools.alignment import shared_ends
from onbelay.tools.office.package import Element, local_name

Splice = tuple[int, int, str]
"""The start and the end of a stretch of text, and what takes its place."""
_LETTER = r"[^\W\u3040-\u9fff²³¹⁰-₟]"
# An address, the mark of a note, a word, or any one character.
_TOKEN = re.compile(
    r"(?a:(?<![\w.+-])(?:\w+://|[\w.+-]+@|[\w-]+\.(?=[a-z]{2}))[^\s\[\]|]{0,2000}[\w/])"
    rf"|\[\w{{1,12}}\]|{_LETTER}+|.",
    re.DOTALL,
)
_MOST_COMPARED = 3000  # tokens: past that, only the rarer ones are lined up


def split_tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


def narrow_splices(old: str, new: str, offset: int = 0) -> Iterator[Splice]:
    """The words that differ. Those between them are left alone, and so keep their formats."""
    was, now = split_tokens(old), split_tokens(new)
    head, tail = shared_ends(was, now)
    starts = list(accumulate(map(len, was), initial=offset))[head:]
    was, now = was[head : len(was) - tail], now[head : len(now) - tail]
    matcher = SequenceMatcher(None, was, now, autojunk=len(now) > _MOST_COMPARED)
    for step, start, end, first, last in matcher.get_opcodes():
        if step != "equal":
            yield starts[start], starts[end], "".join(now[first:last])


def replace_in_runs(texts: Sequence[Element], pattern: re.Pattern[str], new: str) -> int:
    """`texts` are the text elements of one paragraph. Returns the number of replacements."""
    whole = "".join(element.text or "" for element in texts)
    if not (matches := list(pattern.finditer(whole))):
        return 0
    owners = [element for element in texts for _ in element.text or ""]
    letters = list(whole)
    for match in matches:
        for start, end, words in narrow_splices(match[0], new, match.start()):
            if start < end:
                letters[start:end] = [words, *[""] * (end - start - 1)]
            elif start > match.start():
                letters[start - 1] += words
            else:
                letters[start] = words + letters[start]
    parts: dict[Element, list[str]] = {}
    for owner, letter in zip(owners, letters, strict=True):
        parts.setdefault(owner, []).append(letter)
    for element, own in parts.items():
        set_text(element, "".join(own))
    return len(matches)


def replace_in_drawing(root: Element, pattern: re.Pattern[str], new: str) -> int:
    """In each DrawingML paragraph: those of shapes, of a chart's titles and of a diagram."""
    return sum(replace_in_runs(line, pattern, new) for line in _lines(root.iter("{*}p")))


def _lines(paragraphs: Iterable[Element]) -> Iterator[list[Element]]:
    for paragraph in paragraphs:
        line: list[Element] = []
        for element in paragraph.iter("{*}t", "{*}br"):
            if local_name(element) == "t":
                line.append(element)
            else:
                yield line
                line = []
        yield line


def set_text(element: Element, text: str) -> None:
    """Word and Excel drop spaces at its ends unless told not to. DrawingML must not be told."""
    element.text = text
    if text != text.strip() and "drawingml" not in element.tag:
        element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
