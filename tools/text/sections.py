"""A document's sections, each from its heading up to the next of the same or a higher rank."""

import io
import re
from collections.abc import Sequence
from itertools import pairwise

_LONGEST_TITLE = 60
_MARKED = re.compile(r"(#{1,6}) \S|\s*<h([1-6])\b", re.IGNORECASE)
_NUMBERED = re.compile(r"(\d+(?:\.\d+)*)[.)]? +\S")
_STYLE = re.compile(r"Heading (\d)")
_ENDS = tuple(".,;!?…。")


def find_sections(lines: Sequence[str], word_file: bytes = b"") -> dict[int, range]:
    """By the index of each heading. Styles and marks count first, then numbers, then looks."""
    texts = [line.rstrip() for line in lines]
    ranks = _styled(texts, word_file) or _marked(texts) or _numbered(texts) or _titles(texts)
    ends, open_ones = dict.fromkeys(ranks, len(lines)), list[int]()
    for index, rank in ranks.items():
        while open_ones and ranks[open_ones[-1]] >= rank:
            ends[open_ones.pop()] = index
        open_ones.append(index)
    return {index: range(index, end) for index, end in ends.items()}


def _styled(lines: Sequence[str], word_file: bytes) -> dict[int, int]:
    if not word_file:
        return {}
    import docx

    ranks = {
        paragraph.text.strip(): int(level[1])
        for paragraph in docx.Document(io.BytesIO(word_file)).paragraphs
        if paragraph.style and (level := _STYLE.fullmatch(paragraph.style.name or ""))
    }
    # Word's own number for a heading is a part of its line, but not of its paragraph.
    found = (ranks.get(line.strip()) or ranks.get(line.partition(" ")[2]) for line in lines)
    return {index: rank for index, rank in enumerate(found) if rank and lines[index]}


def _marked(lines: Sequence[str]) -> dict[int, int]:
    ranks, is_code = {}, False
    for index, line in enumerate(lines):
        is_code ^= line.lstrip().startswith(("```", "~~~"))
        if not is_code and (mark := _MARKED.match(line)):
            ranks[index] = len(mark[1]) if mark[1] else int(mark[2])
    return ranks


def _numbered(lines: Sequence[str]) -> dict[int, int]:
    numbers = {index: _NUMBERED.match(lines[index]) for index in _titles(lines)}
    return {index: number[1].count(".") + 1 for index, number in numbers.items() if number}


def _titles(lines: Sequence[str]) -> dict[int, int]:
    """Short lines that are no sentences, and stand above a line that is one or goes on."""
    filled = [index for index, line in enumerate(lines) if line]
    short = {
        index
        for index in filled
        if lines[index][0].isalnum() and not lines[index][0].islower()
        if len(lines[index]) <= _LONGEST_TITLE and not lines[index].endswith(_ENDS)
    }
    return {
        index: 1
        for index, below in pairwise(filled)
        if index in short and not (below in short and _is_sibling(lines[index], lines[below]))
    }


def _is_sibling(line: str, below: str) -> bool:
    """As the items of a list are. Only `2.1` may stand right below the heading `2`."""
    number = _NUMBERED.match(line)
    return not (number and below.startswith(f"{number[1]}.") and _NUMBERED.match(below))
