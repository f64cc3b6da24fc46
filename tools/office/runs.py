"""Replacing text that a program has cut into runs, each with its own format."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate

from onbelay.tools.documents.ooxml.elements import Element, local_name, set_text
from onbelay.tools.text.alignment import shared_ends

Splice = tuple[int, int, str]
"""The start and the end of a stretch of text, and what takes its place."""
_LETTER = r"[^\W\u3040-\u9fff²³¹⁰-₟]"
_RAISED = re.compile("[²³¹⁰-₟]+")
_ADDRESS = re.compile(
    r"(?a:(?<![\w.+-])(?:\w+://|[\w.+-]+@|[\w-]+\.(?=[\w-]*[a-z]))[^\s\[\]|]{0,2000}[\w/])"
)
# An address, the mark of a note, a word, or any one character.
_TOKEN = rf"{_ADDRESS.pattern}|\[\w{{1,12}}\]|{_LETTER}+|{_RAISED.pattern}|(?s:.)"
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
MOST_COMPARED = 1000  # words or lines: past that, only the rarer ones are lined up


def split_tokens(text: str, marks: Collection[str] = ()) -> list[str]:
    longest_first = sorted(filter(str.strip, marks), key=len, reverse=True)
    return re.findall("|".join([*map(re.escape, longest_first), _TOKEN]), text)


def narrow_splices(
    old: str, new: str, offset: int = 0, marks: Collection[str] = ()
) -> Iterator[Splice]:
    """The words that differ. Those between them are left alone, and so keep their formats.

    `marks` stand in the old text for other things. One that only moves is not written out.
    """
    was, now = split_tokens(old, marks), split_tokens(new, marks)
    head, tail = shared_ends(was, now)
    starts = list(accumulate(map(len, was), initial=offset))[head:]
    was, now = was[head : len(was) - tail], now[head : len(now) - tail]
    old_keys, new_keys = list(map(_comparison_key, was)), list(map(_comparison_key, now))
    steps = SequenceMatcher(None, old_keys, new_keys, len(now) > MOST_COMPARED).get_opcodes()
    gone = {one for step, a, b, _, _ in steps if step != "equal" for one in was[a:b]}
    for step, start, end, first, last in steps:
        if step == "equal":
            pairs = enumerate(zip(was[start:end], now[first:last], strict=True), start)
            yield from ((starts[n], starts[n + 1], b) for n, (a, b) in pairs if a != b)
        else:
            words = (one for one in now[first:last] if not (one in marks and one in gone))
            yield starts[start], starts[end], "".join(words)


def _comparison_key(token: str) -> object:
    """All addresses compare equal, so that a new one stays in its link. So do raised digits."""
    return next((kind for kind in (_ADDRESS, _RAISED) if kind.fullmatch(token)), token)


def widen_to_addresses(text: str, splices: Iterable[Splice]) -> Iterator[Splice]:
    """A change to a part of an address becomes one to all of it."""
    spans = [found.span() for found in _ADDRESS.finditer(text)]
    groups: list[tuple[int, int, list[Splice]]] = []
    for splice in splices:
        start, end, _ = splice
        inside: list[Splice] = []
        earliest = max(bisect_left(spans, (start,)) - 1, 0)
        for first, last in spans[earliest : bisect_left(spans, (end,))]:
            start, end = (min(start, first), max(end, last)) if last > start else (start, end)
        if groups and groups[-1][1] > start:
            start, _, inside = groups.pop()
        groups.append((start, end, [*inside, splice]))
    for start, end, inside in groups:
        moved = ((first - start, last - start, new) for first, last, new in inside)
        yield start, end, apply_splices(text[start:end], moved)


def apply_splices(text: str, splices: Iterable[Splice]) -> str:
    parts, place = [], 0
    for start, end, new in splices:
        parts += [text[place:start], new]
        place = end
    return "".join(parts) + text[place:]


def clean_for_xml(text: str) -> str:
    """Normalise line ends, and spell out the characters that XML cannot hold."""
    return _NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], re.sub(r"\r\n?", "\n", text))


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
    """Replace in each DrawingML paragraph: of shapes, of a chart's titles and of a diagram."""
    return sum(replace_in_runs(line, pattern, new) for line in _split_at_breaks(root.iter("{*}p")))


def _split_at_breaks(paragraphs: Iterable[Element]) -> Iterator[list[Element]]:
    for paragraph in paragraphs:
        line: list[Element] = []
        for element in paragraph.iter("{*}t", "{*}br"):
            if local_name(element) == "t":
                line.append(element)
            else:
                yield line
                line = []
        yield line
