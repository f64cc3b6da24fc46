"""Which line of an old text each line of a new one has come from."""

import os
from collections.abc import Sequence
from difflib import SequenceMatcher


def shared_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """How many items both have at their start, and how many of the rest at their end."""
    head = len(os.path.commonprefix([list(old), list(new)]))  # noqa: RUF071
    tail = len(os.path.commonprefix([list(old[head:][::-1]), list(new[head:][::-1])]))  # noqa: RUF071
    return head, tail


def origins(old: Sequence[str], new: Sequence[str]) -> list[int | None]:
    """For each new line, the old one that it is, or that it is most like. None if it is added."""

    def likeness(pair: tuple[int, int]) -> float:
        return SequenceMatcher(None, old[pair[0]], new[pair[1]]).quick_ratio()

    found: list[int | None] = [None] * len(new)
    for _, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
        while start < end and first < last:
            surplus = (last - first) - (end - start)
            skipping_old = ((start + n, first) for n in range(1, 1 - surplus))
            skipping_new = ((start, first + n) for n in range(1, surplus + 1))
            a, b = max([(start, first), *skipping_old, *skipping_new], key=likeness)
            found[b], start, first = a, a + 1, b + 1
    return found
