"""A text cut into passages that are short enough to show."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

SIZE = 240  # characters
_HEADING = re.compile(r"#{1,6} +(.{1,120})|(\[[^\]\n]{1,80}\]+)\s*$")
_SENTENCE_END = re.compile(
    r"(?<=[^\W\d_]{3}[.!?])\s+(?![a-z\d])|(?<=[\d)\]\"”][.!?])\s+(?=[A-Z])|(?<=[。！？])"
)
_PAGE = re.compile(r"(?m)^\[(?:PDF )?(page|slide) (\d+)\]$")


@dataclass(frozen=True)
class Passage:
    line: int
    text: str
    heading: str = ""
    """The last one above it."""
    sentences: tuple[str, ...] = ()
    """Of a paragraph that is too long to be shown whole."""


def passages_of(text: str) -> Iterator[Passage]:
    """A short text is one. A heading starts one."""
    heading = ""
    for number, block in _split_blocks(text):
        is_long = len(block) > 1.5 * SIZE
        sentences = tuple(filter(None, _SENTENCE_END.split(block))) if is_long else ()
        own = [found for line in block.split("\n") if (found := _HEADING.match(line))]
        yield Passage(number, block, "" if _HEADING.match(block) else heading, sentences)
        if own and not _PAGE.match(own[-1][0]):
            heading = own[-1][1] or own[-1][2]


def _split_blocks(text: str) -> Iterator[tuple[int, str]]:
    if len(text) <= SIZE:
        yield 1, text.rstrip()
        return
    first, lines, size = 1, list[str](), 0
    for number, line in enumerate(text.split("\n"), 1):
        after_a_gap = bool(lines) and not lines[-1].strip()
        starts_one = after_a_gap and (size > 60 or line[:1] in ("#", "["))
        if line.strip() and size and (size + len(line) > SIZE or starts_one):
            yield first, "\n".join(lines).rstrip()
            first, lines, size = number, [], 0
        lines.append(line)
        size += len(line)
    yield first, "\n".join(lines).rstrip()


def span_of(quote: str, text: str) -> tuple[int, int] | None:
    """Where the words stand, whatever the white space between them."""
    found = re.search(r"\s+".join(map(re.escape, quote.split())), text) if quote.strip() else None
    return found and found.span()


def place_in(text: str, position: int) -> str:
    """The page or slide, or else the line."""
    if pages := _PAGE.findall(text, 0, position):
        return " ".join(pages[-1])
    return f"line {text.count(chr(10), 0, position) + 1}"
