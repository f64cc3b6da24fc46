"""A change inside files. The model writes the text again, and code finds what has changed."""

import os
import re
from collections import defaultdict
from collections.abc import Generator
from dataclasses import dataclass
from difflib import SequenceMatcher

from onbelay.runtime.actions import Action, AskHuman, GiveUp
from onbelay.runtime.checks import claims
from onbelay.runtime.checks.actions import DATA_SUFFIXES, sources_of
from onbelay.runtime.checks.edits import fault_in_edit, loses_most_words
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.fences import fenced, written
from onbelay.runtime.strategies.strategy import (
    Steps,
    ToGeneralLoop,
    call,
    chosen_file,
    labelled,
    made,
    reads,
    told,
    within,
)
from onbelay.tools.calls import Call
from onbelay.tools.secrets import REDACTED
from onbelay.tools.text import plain_words, some, stems

_WHOLE, _LONGEST_WHOLE = 900, 3000  # characters
_AROUND = 5  # lines
_MOST_REGION_LINES = 30
_MOST_FILES = 5
_SOURCE_ROOM = 700
_NOT_TEXT = (".pdf", ".docx")


@dataclass(frozen=True)
class Rewrite:
    name: str
    old: str
    new: str


def edit(context: Context, run: RunState) -> Steps:
    intent, ranking = context.task.intent, context.ranking
    # What a user's filter has masked must not be copied into a file.
    if not context.dependencies.has_built_in("edit_file") or context.box.policy.result_filters:
        return
    named = [file for file in ranking.named if file.name in intent.to_change]
    free = [file for file in ranking.files if file.name not in intent.to_read] or ranking.files
    if len(named) < len(intent.to_change) or named[_MOST_FILES:]:
        return
    named = _one_for_each_name(context, named)
    if not named and not context.task.known and len(stems(context.task.goal)) < 2 < len(free):
        yield AskHuman(question="What should I change, and in which file?")
    if not (file := named[0] if named else _likeliest(context, free)):
        return
    beside = [f for f in ranking.named if f not in named] or [
        f for f in ranking.files if f.name_terms - file.terms
    ]
    sources = within((f for f in beside if f is not file), _SOURCE_ROOM)[:2]
    shown = labelled((yield from made(context, reads(sources))))
    if (first := (yield from _rewritten(context, run, file, shown))) is None:
        if not re.search(r"\d", context.task.goal) and not run.answers:
            yield AskHuman(question=f"What exactly should change in {file.name}, and to what?")
        yield GiveUp(reason=f"Nothing was changed: the model found no way to edit {file.name}.")
        return
    rewrites = [first]
    for other in (named[1:] if named else _also_affected(context, file, first, free))[:_MOST_FILES]:
        if rewrite := (
            yield from _rewritten(context, run, other, "" if other in sources else shown)
        ):
            rewrites.append(rewrite)
        elif named:
            raise ToGeneralLoop
    yield from made(context, map(as_call, rewrites))


def _one_for_each_name(context: Context, files: list[RankedFile]) -> list[RankedFile]:
    """A bare name may be that of files in several folders."""
    namesakes = defaultdict(list)
    for file in files:
        is_spelled_out = "/" in file.name and file.name in context.task.goal
        namesakes[file.name if is_spelled_out else file.name.rpartition("/")[2]].append(file)
    chosen = (chosen_file(context, same, prompts.PICK_TO_EDIT) for same in namesakes.values())
    return [file for file in chosen if file]


def _likeliest(context: Context, files: list[RankedFile]) -> RankedFile | None:
    """Where the goal's words lead to a file that is only to be read, those that it leads on to."""
    ranking = context.ranking
    if ranking.named and not any(file.score for file in files):
        files = [file for file in ranking.linked_to(ranking.named[0]) if file in files][:2]
        files = files or ranking.named
    return chosen_file(context, files, prompts.PICK_TO_EDIT)


def _rewritten(
    context: Context, run: RunState, file: RankedFile, sources: str
) -> Generator[Action, list[Attempt], Rewrite | None]:
    """None if two tries failed their checks."""
    text = yield from _text(context, file)
    lines = text.splitlines(keepends=True)
    start, end = _region(context, lines)
    region, goal = "".join(lines[start:end]), context.task.goal
    header = prompts.HEADER.format(header=lines[0].strip()) if start and file.is_data else ""
    before = told(context, "turn") + (f"{sources}\n\n" if sources else "") + header
    turns = [prompts.EDIT.format(sources=before, name=file.name, fenced=fenced(region), goal=goal)]
    for _ in range(2):
        reply = _by_line(context, file, region) if turns[-1] == prompts.UNCHANGED else None
        if (reply := reply or written(context, prompts.EDIT_SYSTEM, turns, draft=region)) is None:
            raise ToGeneralLoop
        changed = reply if region.endswith("\n") else reply.removesuffix("\n")
        if not fault_in_edit("", region, changed):
            changed = _with_dropped_lines(context, region, changed)
        new = "".join([*lines[:start], changed, *lines[end:]])
        fault = fault_in_edit("", region, changed) or fault_in_edit(file.name, text, new)
        if file.name not in context.task.intent.to_change and loses_most_words(region, changed):
            fault = prompts.LOST_LINES
        if fault is None:
            is_renaming = changed.count("\n") == region.count("\n") and not file.is_data
            if is_renaming and _replaced(context, region, changed) & set(plain_words(new)):
                raise ToGeneralLoop  # the old word stands outside the region too
            if unknown := _not_given(context, run, file, region, changed):
                yield AskHuman(question=f"What should the new value in {file.name} be? {unknown}")
            return Rewrite(file.name, text, new)
        turns += [fenced(reply), fault]
    return None


def _with_dropped_lines(context: Context, old: str, new: str) -> str:
    """Beside the change that was asked for, a small model leaves out comments."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    steps = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    if all(kind in ("equal", "delete") for kind, *_ in steps):
        return new
    wanted, lines = set(stems(context.task.goal)), []
    for kind, start, end, new_start, new_end in steps:
        dropped = before[start:end] if kind == "delete" else []
        is_moved = any(line.strip() and line in after for line in dropped)
        is_slip = dropped and not is_moved and wanted.isdisjoint(stems("".join(dropped)))
        lines += dropped if is_slip else after[new_start:new_end]
    return "".join(lines)


def _by_line(context: Context, file: RankedFile, text: str) -> str | None:
    """A small model copies a line that it should leave out. Asked about it alone, it does not."""
    lines = text.splitlines(keepends=True)
    scores = context.ranking.line_scores(lines)
    if not lines[1:] or scores.count(max(scores)) > 1:
        return None
    place = scores.index(max(scores))
    if not (file.terms - file.name_terms).intersection(stems(lines[place])):
        return None  # a heading, which only says what the file is
    question = prompts.ONE_LINE.format(line=lines[place].strip(), goal=context.task.goal)
    if context.client.choose(question, ["changed", "removed"]) != "removed":
        return None
    return "".join(lines[:place] + lines[place + 1 :])


def _text(context: Context, file: RankedFile) -> Generator[Action, list[Attempt], str]:
    """The call shows the trace and the user's rules what was read."""
    if file.suffix in _NOT_TEXT:
        raise ToGeneralLoop
    markup = {"source": True} if file.suffix in (".html", ".htm") else {}
    for read in (yield from made(context, [call("read_file", path=file.name, **markup)])):
        if read.succeeded and read.outcome:
            text = context.ranking.text_of(file.name, source=True)
            if text is not None or read.outcome.complete:
                return read.text if text is None else text
    raise ToGeneralLoop


def _region(context: Context, lines: list[str]) -> tuple[int, int]:
    """All of a short file. Of a long one, the lines around those that the goal's words mark."""
    length = sum(map(len, lines))
    if length <= _WHOLE:
        return 0, len(lines)
    scores = context.ranking.line_scores(lines)
    least = max(scores) * 0.7
    best = [i for i, score in enumerate(scores) if score >= least > 0]
    if best and best[-1] - best[0] < _MOST_REGION_LINES - 2 * _AROUND:
        return max(best[0] - _AROUND, 0), best[-1] + _AROUND + 1
    if length <= _LONGEST_WHOLE:
        return 0, len(lines)
    raise ToGeneralLoop


def _not_given(context: Context, run: RunState, file: RankedFile, old: str, new: str) -> str:
    """A request with no figure cannot be met by one that the model has made up."""
    if not context.dependencies.aids.checks or re.search(r"\d", context.task.goal):
        return ""
    if file.suffix in DATA_SUFFIXES and (
        made_up := claims.new_figures(new, f"{old}\n{sources_of(run, context)}")
    ):
        return f"Nothing gives it, and the model would have written {some(made_up)}."
    return ""


def _replaced(context: Context, old: str, new: str) -> set[str]:
    """The goal's words that an edit has taken out."""
    gone = set(plain_words(old)) - set(plain_words(new))
    return {word for word in gone & set(plain_words(context.task.goal)) if not word.isdigit()}


def _also_affected(
    context: Context, file: RankedFile, rewrite: Rewrite, files: list[RankedFile]
) -> list[RankedFile]:
    """Files that still have a name which the goal replaces: its code, or those it speaks of."""
    replaced = _replaced(context, rewrite.old, rewrite.new)
    is_code = file.suffix not in DATA_SUFFIXES and not file.is_data
    return [
        other
        for other in files
        if other is not file and replaced.intersection(plain_words(other.text or ""))
        if (is_code and other.suffix == file.suffix) or other.name_terms - file.name_terms
    ]


def as_call(rewrite: Rewrite) -> Call:
    """The changed lines, with as many beside them as make their place plain."""
    old, new = rewrite.old.splitlines(keepends=True), rewrite.new.splitlines(keepends=True)
    head = len(os.path.commonprefix([old, new]))  # noqa: RUF071
    tail = len(os.path.commonprefix([old[head:][::-1], new[head:][::-1]]))  # noqa: RUF071
    while True:
        was, now = ("".join(lines[head : len(lines) - tail]) for lines in (old, new))
        is_plain = rewrite.old.find(was) == rewrite.old.rfind(was) if was else not tail
        if is_plain or not (head or tail):
            return call("edit_file", path=rewrite.name, old=was, new=now)
        if head and not (tail and REDACTED in old[head - 1]):
            head -= 1
        else:
            tail -= 1
