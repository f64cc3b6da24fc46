"""From a file's new text to the calls that make it, and from calls to one change."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from onbelay.runtime.actions import MOST_CALLS
from onbelay.runtime.context import Context
from onbelay.runtime.strategies.steps import Failed, Steps, ToGeneralLoop, call, make_calls
from onbelay.tools.access.secrets import REDACTED
from onbelay.tools.calling.calls import Call
from onbelay.tools.text.alignment import shared_ends

_MOST_PLACES = 30
SECOND_ATTEMPT = "a second attempt made the same change"


@dataclass(frozen=True)
class FileEdit:
    """To one file."""

    calls: Sequence[Call]
    finding: str
    """What makes it checked, unless there are doubts."""
    doubts: Sequence[str]


def calls_for_rewrite(name: str, old: str, new: str) -> list[Call]:
    """One for each place, from the last to the first. Each is for the text after the others."""
    lines, wanted = old.splitlines(keepends=True), new.splitlines(keepends=True)
    if len(lines) == len(wanted) and sum(map(str.__ne__, lines, wanted)) > _MOST_PLACES:
        return [_call_between(name, lines, wanted)]
    steps = SequenceMatcher(None, lines, wanted).get_opcodes()
    if (places := [step[1:] for step in steps if step[0] != "equal"])[_MOST_PLACES:]:
        return [_call_between(name, lines, wanted)]
    calls = []
    for start, end, first, last in reversed(places):
        after = [*lines[:start], *wanted[first:last], *lines[end:]]
        calls.append(_call_between(name, lines, after))
        lines = after
    return calls


def _call_between(name: str, old: list[str], new: list[str]) -> Call:
    """The changed lines, with as many beside them as make their place plain."""
    head, tail = shared_ends(old, new)
    text, more = "".join(old), 1
    while True:
        was, now = ("".join(lines[head : len(lines) - tail]) for lines in (old, new))
        is_plain = text.find(was) == text.rfind(was) if was else not tail
        if is_plain or not (head or tail):
            return call("edit_file", path=name, old=was, new=now)
        start = max(head - more, 0)
        if head and not (tail and REDACTED in "".join(old[start:head])):
            head = start
        else:
            tail = max(tail - more, 0)
        more += 1


def make_changes(context: Context, calls: Sequence[Call]) -> Steps:
    """Ends the run, with all of the changes or with none."""
    if not all(context.dependencies.has_built_in(one.tool_name) for one in calls):
        raise ToGeneralLoop
    if calls[1:] and context.dependencies.has_built_in("change_files"):
        calls = [call("change_files", calls=[one.model_dump() for one in calls])]
    if calls[MOST_CALLS:]:
        raise ToGeneralLoop
    said = (attempt.text for attempt in (yield from make_calls(context, calls)))
    raise Failed("\n".join(dict.fromkeys(said)) or "Nothing changed.")
