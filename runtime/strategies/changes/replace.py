"""One name or value for another, wherever it stands. The model names the two, and code does it."""

from collections.abc import Sequence

from onbelay.runtime.checks.faults import Rejection
from onbelay.runtime.context import Context
from onbelay.runtime.prompt import examples
from onbelay.runtime.prompt.folder.ranking import RankedFile
from onbelay.runtime.prompt.forms import Form
from onbelay.runtime.strategies.changes.calls import make_changes
from onbelay.runtime.strategies.changes.testing import TESTS_PASS, check_by_tests
from onbelay.runtime.strategies.pipeline import Candidate, propose
from onbelay.runtime.strategies.steps import Failed, Steps, call
from onbelay.tools.builtin.replacing import find_holders
from onbelay.tools.tables.grids import DELIMITED
from onbelay.tools.text.display import one_line, some
from onbelay.tools.text.words import stems

_PAIR = r'''start: "Replace \"" /[^"\n]{1,200}/ "\" with \"" /[^"\n]{0,200}/ "\""'''
_MOST_NAMED = 20


def replace_everywhere(context: Context, best: RankedFile) -> Steps:
    """Returns if the model names nothing that stands in both the goal and a file."""
    if not context.may_open_files:
        return
    goal, line = context.task.goal, one_line(context.ranking.closest_line(best), 160)

    def verify(reply: str) -> Candidate[list[str]]:
        old, new = pair = reply.split('"')[1:4:2]
        if not new or old == new or old not in goal or new not in goal:
            raise Rejection(reply)
        return Candidate(pair)

    question = examples.TO_REPLACE.format(line=line, goal=one_line(goal, 600))
    asked = (examples.REPLACEMENT, question, [Form(200, grammar=_PAIR)])
    try:
        old, new = (yield from propose(context, *asked, verify, retries=0)).value
    except Failed:
        return
    workspace = context.dependencies.workspace()
    holders = find_holders(workspace, workspace.glob("."), old, new, context.client.guard.check)
    meant = _meant(context, best, list(holders.texts), f"{old} {new}")
    if not meant or (meant == [best.name] and best.suffix in DELIMITED):  # a statement suits it
        return
    change = {"old": old, "new": new, "every": True, "whole_words": True}
    calls = [call("edit_file", path=name, **change) for name in meant]
    if best.is_code and context.dependencies.aids.checks:
        try:
            context.conclude(TESTS_PASS, [(yield from check_by_tests(context, best.name, calls))])
        except Rejection as rejection:
            raise Failed(rejection) from None
    if others := [name for name in holders.texts if name not in meant]:
        context.caveat(f"{old} also stands in {some(others, _MOST_NAMED)}.")
    for note in holders.describe_left(old, with_unsearched=not context.task.intent.to_change):
        context.caveat(note)
    yield from make_changes(context, calls)


def _meant(context: Context, best: RankedFile, holders: Sequence[str], both: str) -> list[str]:
    """A name in code changes in all code of its language. Else the goal may mark some files."""
    intent = context.task.intent
    if best.is_code and all(word.isidentifier() for word in both.split()):
        return [n for n in holders if n.endswith(best.suffix) or n in intent.to_change]
    if intent.to_change:
        return [name for name in holders if name in intent.to_change]
    wanted = set(stems(context.task.goal)) - set(stems(both))
    free = [name for name in holders if name not in intent.to_read]
    return [name for name in free if wanted.intersection(stems(name))] or free
