"""Beside the change that was asked for, a small model drops lines. Code puts them back."""

import re

from onbelay.runtime.intent.approach import EditKind
from onbelay.tools.text.alignment import origins
from onbelay.tools.text.words import stems

_FEW_LINES = 3
_DEFINITION = re.compile(r"\s*(?:def|class|function|import|from) ")


def without_label(name: str, text: str, old: str = "") -> str:
    """A model may start inside the fence with the file's name, as the prompt has it above."""
    first, _, rest = text.partition("\n")
    is_label = first.strip("#/;:* ") in (name, name.rpartition("/")[2])
    return rest if is_label and rest.strip() and first not in old.split("\n") else text


def mended(goal: str, old: str, new: str, kind: EditKind, is_code: bool) -> str:
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    was, now = ([line.rstrip() for line in lines] for lines in (before, after))
    shares_a_line = any(set(was) & set(now))
    if kind == "add" and not shares_a_line and (is_code or len(after) < len(before)):
        is_anew = was and now and was[0].partition("(")[0] == now[0].partition("(")[0]
        if not is_anew:  # it wrote only what is to be added
            return old + ("\n\n" if is_code else "") + new
    if kind == "change" and (block := _block_of(was, now)):
        inside = mended(goal, "".join(before[block]), new, kind, is_code)
        return "".join([*before[: block.start], inside, *before[block.stop :]])
    is_reordered = sorted(filter(None, was)) == sorted(filter(None, now))
    if is_reordered or len(set(was) - set(now)) > max(_FEW_LINES, len(before) // 2):
        return new  # the checks judge a text that is written anew, or cut short
    came_from, wanted = origins(was, now), set(stems(goal))
    written = {line for line, i in zip(now, came_from, strict=True) if i is None or line != was[i]}

    def is_a_slip(line: str, is_definition: bool) -> bool:
        if not written or (line and line in written):  # it only removes lines, or has moved this
            return False
        is_statement = is_code and line.strip()[:1] not in "#/\"'"
        is_asked = kind in ("remove", "several") or not wanted.isdisjoint(stems(line))
        if is_statement:
            return kind == "add" and is_definition
        return kind == "add" or not is_asked

    def slips(start: int, end: int) -> list[str]:
        is_definition = any(map(_DEFINITION.match, was[start:end]))
        return [before[i] for i in range(start, end) if is_a_slip(was[i], is_definition)]

    lines, done = [], 0
    for line, index in zip(after, came_from, strict=True):
        if index is not None:
            lines += slips(done, index)
            done = index + 1
        lines.append(before[index] if index is not None and was[index] == line.rstrip() else line)
    return "".join(lines + slips(done, len(before)))


def _block_of(was: list[str], now: list[str]) -> slice | None:
    """Where the model has written only one section, from its heading on: that section's lines."""
    if not (now[1:] and all(now) and was.count(now[0]) == 1 and "" in was):
        return None
    start = was.index(now[0])
    end = [*was, ""].index("", start)
    is_whole = start == 0 or not was[start - 1]
    has_others = not set(now).isdisjoint(set(was) - set(was[start:end]))
    return slice(start, end) if is_whole and not has_others and len(now) <= end - start else None
