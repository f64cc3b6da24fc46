"""From the new lines of a stretch of a document to what becomes of each paragraph and row."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import partial
from itertools import pairwise

from onbelay.tools.documents.ooxml.blocks import NOTES, Block, can_join
from onbelay.tools.office.runs import MOST_COMPARED, split_tokens
from onbelay.tools.text.alignment import origins, shared_ends

_NOTE_WEIGHT = 1000  # a note's mark alone shows where its paragraph went
_COUNTERS = (
    *(r"\d+", r"\b(?:[ivxlc]+|[a-z])\b", r"\b(?:[IVXLC]+|[A-Z])\b"),
    *(r"[〇一二三四五六七八九十]+", r"\b[^\x00-\x7f]\b|[①-⑳]"),
)
_FEW_LINES = 50


@dataclass
class Group:
    """Blocks that become these lines. With no lines they go, and with no blocks those are new."""

    blocks: list[Block] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)


def marker_pattern(number: str) -> str:
    """What the next items of its list start with."""
    if number.strip() == "-":
        return r" *[-*•] "
    parts = re.findall(rf"{'|'.join(_COUNTERS)}|\w+|.", number.strip())
    patterns = (next((c for c in _COUNTERS if re.fullmatch(c, p)), re.escape(p)) for p in parts)
    return "".join(f"(?:{one})" for one in patterns) + r"(?: |(?=\t))"


def strip_number(pattern: str, line: str) -> str:
    return line[found.end() :] if (found := re.match(pattern, line)) else line


def group_lines(blocks: Sequence[Block], lines: Sequence[str]) -> list[Group]:
    """Match the new lines to the old blocks, in the new order. Deleted blocks come last."""
    owners = [n for n, block in enumerate(blocks) for _ in block.text.split("\n")]
    old = [line for block in blocks for line in block.text.split("\n")]
    bare = partial(strip_number, "|".join({marker_pattern(b.number) for b in blocks if b.number}))
    sources: list[list[int]] = [[] for _ in lines]
    taken: set[int] = set()
    for was, now in _pair_lines(list(map(bare, old)), list(map(bare, lines))):
        block, own = blocks[index := owners[was]], sources[now]
        is_whole = block.cells or not block.paragraphs  # it cannot be split
        if (is_whole and was in taken) or (block.cells and "|" not in lines[now]):
            continue
        if _are_joinable(blocks[min([index, *own]) : max([index, *own]) + 1]):
            sources[now] = [min([index, *own]), max([index, *own])]
            taken.add(was)
    groups: list[Group] = []
    last, place = -1, 0
    for line, own in zip(lines, sources, strict=True):
        if own and own[0] <= last:
            groups[place].lines += [one for later in groups[place + 1 :] for one in later.lines]
            del groups[place + 1 :]
        elif not own and groups and _is_unclosed_notes(groups[-1]):
            pass
        else:
            groups.append(Group())
        groups[-1].lines.append(line)
        if own:
            groups[-1].blocks += blocks[max(own[0], last + 1) : own[1] + 1]
            last, place = max(last, own[1]), len(groups) - 1
    kept = {block for group in groups for block in group.blocks}
    return groups + [Group([block]) for block in blocks if block not in kept]


def _is_unclosed_notes(group: Group) -> bool:
    """The notes of a slide go on to their closing bracket."""
    is_notes = bool(group.blocks) and group.blocks[0].pieces[0].text == NOTES
    return is_notes and not group.lines[-1].endswith("]")


def _are_joinable(blocks: Sequence[Block]) -> bool:
    return all(
        a.paragraphs and b.paragraphs and not (a.cells or b.cells)
        and can_join(a.paragraphs[-1], b.paragraphs[0])
        for a, b in pairwise(blocks)
    )  # fmt: skip


def _pair_lines(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    """Each old line with each new one that it went into, the surer pairs first. None cross."""
    head, tail = shared_ends(old, new)
    yield from ((n, n) for n in range(head))
    yield from ((len(old) - n, len(new) - n) for n in range(1, tail + 1))
    was, now = range(head, len(old) - tail), range(head, len(new) - tail)
    matcher = SequenceMatcher(
        None, [old[n] for n in was], [new[n] for n in now], autojunk=len(now) > MOST_COMPARED
    )
    unequal = []
    for step, start, end, first, last in matcher.get_opcodes():
        if step == "equal":
            yield from zip(was[start:end], now[first:last], strict=True)
        else:
            unequal.append((was[start:end], now[first:last]))
    gone = {old[n] for lines, _ in unequal for n in lines}
    moved = {new[n] for _, lines in unequal for n in lines if new[n] in gone}
    for before, after in unequal:
        yield from _pair_changed(
            {n: old[n] for n in before if old[n] not in moved},
            {n: new[n] for n in after if new[n] not in moved},
        )


def _pair_changed(old: dict[int, str], new: dict[int, str]) -> Iterator[tuple[int, int]]:
    """Pair lines by the words that they share. Those that share few are paired in their order."""
    if len(old) == len(new) and not 1 < len(old) < _FEW_LINES:
        yield from zip(old, new, strict=True)
        return
    was, now = _split_words(old), _split_words(new)
    if min(len(old), len(new)) > _FEW_LINES:  # the time grows with the square of their number
        first, second = _middle_pair(was, now) or (sorted(x)[len(x) // 2] for x in (old, new))
        for is_before in (True, False):
            yield from _pair_changed(
                {n: line for n, line in old.items() if (n < first) == is_before},
                {n: line for n, line in new.items() if (n < second) == is_before},
            )
        return
    sizes: list[Counter[int]] = [Counter(), Counter()]
    for size, words in zip(sizes, (was, now), strict=True):
        for line, word in words:
            size[line] += len(word)
    matcher = SequenceMatcher(
        None, [word for _, word in was], [word for _, word in now], len(now) > MOST_COMPARED
    )
    shared: Counter[tuple[int, int]] = Counter()
    for start, first, length in matcher.get_matching_blocks():
        for (line, word), (other, _) in zip(
            was[start : start + length], now[first : first + length], strict=True
        ):
            is_mark = word == NOTES or re.fullmatch(r"\[\w*\d\]", word)
            shared[line, other] += _NOTE_WEIGHT if is_mark else len(word)
    sure = [(a, b) for (a, b), n in shared.most_common() if 2 * n >= min(sizes[0][a], sizes[1][b])]
    yield from sure
    ends = (max(old, default=0) + 1, max(new, default=0) + 1)
    starts = (min(old, default=0) - 1, min(new, default=0) - 1)
    for (start, first), (end, last) in pairwise([starts, *sorted(sure), ends]):
        before = [n for n in range(start + 1, end) if n in old]
        after = [n for n in range(first + 1, last) if n in new]
        found = origins([old[n] for n in before], [new[n] for n in after])
        yield from (
            (before[n], line) for n, line in zip(found, after, strict=True) if n is not None
        )


def _split_words(lines: dict[int, str]) -> list[tuple[int, str]]:
    found = ((n, word) for n, line in lines.items() for word in split_tokens(line, [NOTES]))
    return [(n, word) for n, word in found if word.strip(" |")]


def _middle_pair(was: list[tuple[int, str]], now: list[tuple[int, str]]) -> tuple[int, int] | None:
    """Two lines near the middle that share a word which no other line has."""
    counts, places = Counter(word for _, word in [*was, *now]), {word: n for n, word in now}
    inner = was[len(was) // 3 : len(was) * 2 // 3]
    pairs = [(n, places[word]) for n, word in inner if counts[word] == 2 and word in places]
    pairs = [pair for pair in pairs if pair[0] > was[0][0]]
    return pairs[len(pairs) // 2] if pairs else None
