"""Two versions of a text as a diff that says where each change stands."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, groupby, zip_longest

from onbelay.tools.text.alignment import shared_ends
from onbelay.tools.text.display import cut_to, one_line
from onbelay.tools.text.headings import find_header, find_headings

_AROUND, _LONGEST_TURN = 3, 8  # lines
_MOST_ALIGNED = 5000  # lines. Beyond that, aligning them all takes too long
_LONGEST_SHARED = 120  # characters

Place = tuple[int, int, int, int]
"""The start and end of some old lines, and of those that replace them."""


def format_hunks(old: Sequence[str], new: Sequence[str], is_delimited: bool) -> Iterator[str]:
    """Each has the lines around it, and the headings or the header row that it stands under."""
    places = find_changed_places(old, new)
    starts = [not i or place[0] - places[i - 1][1] > 2 * _AROUND for i, place in enumerate(places)]
    numbers = accumulate(starts)
    for _, group in groupby(zip(numbers, places, strict=True), lambda pair: pair[0]):
        yield from _format_hunk(old, new, [place for _, place in group], is_delimited)


def find_changed_places(old: Sequence[str], new: Sequence[str]) -> list[Place]:
    head, tail = shared_ends(old, new)
    was, now = old[head : len(old) - tail], new[head : len(new) - tail]
    places: list[Place] = []
    i = j = 0
    while i < len(was) or j < len(now):  # a long text is aligned one window at a time
        matcher = SequenceMatcher(None, was[i : i + _MOST_ALIGNED], now[j : j + _MOST_ALIGNED])
        steps = matcher.get_opcodes()
        is_last = i + _MOST_ALIGNED >= len(was) and j + _MOST_ALIGNED >= len(now)
        if not is_last and steps[1:] and steps[-1][0] != "equal":
            steps.pop()  # it may come from where the window ends
        places += [
            (head + i + a, head + i + b, head + j + c, head + j + d)
            for tag, a, b, c, d in steps
            if tag != "equal"
        ]
        i, j = i + steps[-1][2], j + steps[-1][4]
    return places


def _format_hunk(
    old: Sequence[str], new: Sequence[str], places: list[Place], is_delimited: bool
) -> Iterator[str]:
    start, end, first, _ = places[0]
    lines, place = (old, start) if end > start else (new, first)
    headings = [] if is_delimited else [one_line(one, 80) for one in find_headings(lines, place)]
    yield f"@@ line {first + 1} @@ {' > '.join(headings)}".rstrip()
    done = max(start - _AROUND, 0)
    header = find_header(lines, place, is_delimited)
    if header < place - _AROUND:
        yield f" {lines[header]}"
        yield from [" …"] * (header + 1 < place - _AROUND)
    for start, end, first, last in places:
        yield from (f" {cut_to(line, _LONGEST_SHARED)}" for line in old[done:start])
        yield from _format_changed_lines(old[start:end], new[first:last])
        done = end
    yield from (f" {cut_to(line, _LONGEST_SHARED)}" for line in old[done : done + _AROUND])


def _format_changed_lines(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    """In turns, so that a diff that is cut short still has both sides."""
    step = 1 if len(old) == len(new) else _LONGEST_TURN
    for start in range(0, max(len(old), len(new)), step):
        pairs = list(zip_longest(old[start : start + step], new[start : start + step]))
        yield from (f"-{_trim_shared_ends(was, now)}" for was, now in pairs if was is not None)
        yield from (f"+{_trim_shared_ends(now, was)}" for was, now in pairs if now is not None)


def _trim_shared_ends(line: str, other: str | None) -> str:
    head, tail = (max(shared - _LONGEST_SHARED, 0) for shared in shared_ends(line, other or ""))
    return f"{'…' * bool(head)}{line[head : len(line) - tail]}{'…' * bool(tail)}"
