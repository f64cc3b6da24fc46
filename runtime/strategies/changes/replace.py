"""One name or value for another, wherever it stands. The model names the two, and code does it."""

import re
from collections.abc import Mapping, Sequence

from onbelay.runtime.context import Context
from onbelay.runtime.prompt import examples, prompts
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.changes.calls import Failed, applied
from onbelay.runtime.strategies.changes.testing import fault_in_trial
from onbelay.runtime.strategies.steps import Steps, call
from onbelay.tools.builtin.replacing import Holders, find_holders
from onbelay.tools.tables.grids import DELIMITED
from onbelay.tools.text.alignment import shared_ends
from onbelay.tools.text.display import one_line, some
from onbelay.tools.text.words import bound_to_words, stems

_PAIR = r'''start: "Replace \"" /[^"\n]{1,200}/ "\" with \"" /[^"\n]{0,200}/ "\""'''
_MOST_SHOWN = 6
_MOST_NAMED = 20


def replaced_everywhere(context: Context, best: RankedFile) -> Steps:
    """Returns if the model names nothing that stands in both the goal and a file."""
    if not context.may_open_files:
        return
    goal, ranking = context.task.goal, context.ranking
    line = one_line(ranking.closest_line(best), 160)
    question = examples.TO_REPLACE.format(line=line, goal=one_line(goal, 600))
    said = context.client.ask(examples.REPLACEMENT, question, grammar=_PAIR) or '""""'
    old, new = said.split('"')[1:4:2]
    old, new = (old, new) if old in goal else _trimmed(old, new)
    if not (old and new) or old == new or old not in goal or new not in goal:
        return
    workspace = context.dependencies.workspace()
    holders = find_holders(workspace, workspace.glob("."), old, new, context.client.guard.check)
    meant = _meant(context, best, list(holders.texts), f"{old} {new}")
    if not meant or (meant == [best.name] and best.suffix in DELIMITED):  # a statement suits it
        return
    if not _is_for_every_place(context, old, {name: holders.texts[name] for name in meant}):
        return
    change = {"old": old, "new": new, "every": True, "whole_words": True}
    calls = [call("edit_file", path=name, **change) for name in meant]
    if best.is_code and (fault := (yield from fault_in_trial(context, best.name, calls))):
        raise Failed(fault)
    context.passed("only whole words were replaced")
    _name_what_is_left(context, old, holders, meant)
    yield from applied(context, calls)


def _name_what_is_left(context: Context, old: str, holders: Holders, meant: list[str]) -> None:
    if others := [name for name in holders.texts if name not in meant]:
        context.caveat(f"{old} also stands in {some(others, _MOST_NAMED)}.")
    for note in holders.describe_left(old, with_unsearched=not context.task.intent.to_change):
        context.caveat(note)


def _is_for_every_place(context: Context, old: str, texts: Mapping[str, str]) -> bool:
    """A bare number may stand for several things."""
    pattern = re.compile(bound_to_words(re.escape(old), old))
    lines = [
        f"{name}: {one_line(line, 60)}"
        for name, text in texts.items()
        for line in filter(pattern.search, text.split("\n"))
    ]
    if not (old.replace(".", "", 1).isdigit() and lines[1:]):
        return True
    shown = "\n".join(lines[:_MOST_SHOWN])
    question = prompts.PICK_REACH.format(goal=context.task.goal, old=old, lines=shown)
    return context.client.choose(question, ["in one place", "in every place"]) != "in one place"


def _trimmed(old: str, new: str) -> tuple[str, str]:
    """Without the first words that both have, such as a setting's name."""
    was, now = old.split(" "), new.split(" ")
    shared, _ = shared_ends(was[:-1], now[:-1])
    return (" ".join(was[shared:]), " ".join(now[shared:])) if shared else (old, new)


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
