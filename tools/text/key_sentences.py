"""The few sentences of a long text that carry its particulars: figures, ids and paths."""

import re
from collections import Counter
from collections.abc import Collection

from onbelay.tools.text.words import stems

PARTICULAR = re.compile(
    r"(?<![\w./@-])(?:[\w./@:-]{0,80}\d(?:[\w./@:-]{0,80}\w)?"
    r"(?:(?<=\d)(?:[,']\d+(?:\.\d+)?| \d{3}\b(?![.:/-]\d)))*%?"
    r"|[\w./@-]{1,80}\.[a-z]{2,4}\b)",
    re.ASCII,
)
_BREAK = re.compile(r'\n|\\n|(?<=[.!?;])\s+(?=[A-Z"])|(?<=[。！？])|, (?="[\w ]+": )')
_LABELLED = re.compile(r'^\W*[^\W\d][\w ]{1,30}"? ?[:=：] ?\S.{0,60}$')
_LONGEST_SCANNED = 1_000_000
_PIECE = re.compile(r".{1,200}(?:$|(?<!\d) | (?!\d))|.{1,200}(?!\d)|.{1,200}")
_FEW = 4


def sentences(text: str) -> list[str]:
    parts = (part.strip(" \t{}") for part in _BREAK.split(text))
    return list(dict.fromkeys(piece for part in parts if part for piece in _split_long(part)))


def _split_long(sentence: str) -> list[str]:
    """A long one is split between words, and never within a figure."""
    pieces = _PIECE.findall(sentence)
    return [
        f"{'…' * bool(i)}{p.strip()}{'…' * bool(pieces[i + 1 : i + 2])}"
        for i, p in enumerate(pieces)
    ]


def find_standouts(text: str) -> list[str]:
    """The sentences that are unlike the rest, if there are only a few."""
    if text[_LONGEST_SCANNED:]:
        return []
    parts = sentences(text)
    forms = Counter(map(_take_opening, parts))
    rare = [part for part in parts if forms[_take_opening(part)] <= 2]
    groups = ([part for part in rare if mark.search(part)] for mark in (PARTICULAR, _LABELLED))
    chosen = {part for group in groups if len(group) <= _FEW for part in group}
    return [part for part in rare if part in chosen]


def gist(text: str, wanted: Collection[str], usual: Collection[str]) -> list[str]:
    """The sentences most worth keeping, in order.

    `wanted` are the goal's stems, and `usual` the sentences that other texts have too.
    """
    parts = sentences(text)
    forms = Counter(map(_take_opening, parts))

    def worth(part: str) -> float:
        telling = 4 if PARTICULAR.search(part) else bool(_LABELLED.match(part))
        asked = min(sum(stem in wanted for stem in stems(part)), 3)
        return (1 + telling + 2 * asked) / forms[_take_opening(part)] / (4 if part in usual else 1)

    scores = {part: worth(part) for part in parts}
    best = sorted(parts, key=lambda part: -scores[part])[:_FEW]
    return [part for part in parts if part in best and scores[part] >= scores[best[0]] / 2]


def _take_opening(sentence: str) -> str:
    """How it opens, whatever its figures."""
    return " ".join(re.sub(r"\S*\d\S*", "0", sentence[:80].lower()).split()[:2])
