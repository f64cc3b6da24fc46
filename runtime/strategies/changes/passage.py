"""A passage that is copied or moved word for word. The model picks its first and last line."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from onbelay.runtime.checks.faults import Rejection
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.changing import PICK_LINES, PICK_PLACE, TO_PICK_LINES
from onbelay.runtime.prompt.forms import Form, one_of
from onbelay.runtime.strategies.changes.calls import calls_for_rewrite, make_changes
from onbelay.runtime.strategies.changes.create import new_paths
from onbelay.runtime.strategies.changes.rewrite import read_text
from onbelay.runtime.strategies.pipeline import Candidate, Vote, propose
from onbelay.runtime.strategies.steps import Steps, Work, call
from onbelay.tools.calling.calls import Call
from onbelay.tools.documents.reading import PAGE_MARK
from onbelay.tools.text.display import one_line
from onbelay.tools.text.sections import find_sections

_MOST_LINES, _LINES_BEFORE = 40, 5
_LONGEST_LINE = 50  # characters
_END, _TOP = "the end", "the top"


def copy_passage(context: Context, run: RunState) -> Steps:
    found, source = context.task.interpretation, next(iter(context.meant_files), None)
    if not source or source.is_data or context.box.policy.result_filters:
        return
    text = yield from read_text(context, source.name)
    if not any(map(_is_filled, lines := text.splitlines(keepends=True))):
        return
    vote = yield from _pick_lines(context, source.name, lines)
    passage = PAGE_MARK.sub("", "".join(lines[vote.value.start : vote.value.stop])).strip("\n")
    rest = "".join([*lines[: vote.value.start], *lines[vote.value.stop :]])
    texts = {source.name: rest} if found.function == "move_passage" else {}
    before, calls, exists = {source.name: text}, [], context.box.paths.exists
    if exists(target := found.to):
        before[target] = yield from read_text(context, target)
        texts[target] = _insert(context, target, texts.get(target, before[target]), passage)
    else:
        named = [path for path in (yield from new_paths(context)) if not exists(path)]
        calls = _write_new([*named, target][0], passage)
    calls += [one for name in texts for one in calls_for_rewrite(name, before[name], texts[name])]
    context.passed("code copied the text word for word")
    is_named = {*before} <= {*context.task.intent.named} and source.name not in texts
    guess = f"One attempt chose to {found.function[:4]} it from {source.name} to {target}."
    context.conclude("two attempts picked the same lines", [*vote.doubts(), guess * (not is_named)])
    yield from make_changes(context, calls)


def _pick_lines(context: Context, name: str, lines: Sequence[str]) -> Work[Vote[range]]:
    """One attempt may name a heading, and code finds its end. The other names both ends."""
    is_word = name.lower().endswith(".docx") and context.may_open_files
    sections = find_sections(lines, context.box.paths.at(name).read_bytes() if is_word else b"")
    shown = _numbered(context, lines, sections)

    def verify(reply: str) -> Candidate[range]:
        first, *last = (int(n) - 1 for n in re.findall(r"(?m)^\w+: (\d+)", reply))
        span = range(first, last[0] + 1) if last else sections[first]
        if not (filled := [index for index in span if _is_filled(lines[index])]):
            raise Rejection(prompts.NO_LINES)
        return Candidate(range(first, filled[-1] + 1))

    ends = f'"First: " LINE "\\nLast: " LINE\nLINE: {one_of(shown.values())}'
    headings = "".join(f"{one_of([f'Section: {shown[n]}'])} | " for n in sections if n in shown)
    ask = partial(TO_PICK_LINES.format, lines="\n".join(shown.values()))
    either, by_ends = (Form(80, grammar=f"start: {one}{ends}") for one in (headings, ""))
    explained = ask(goal=context.task.explained)
    forms = [either, *(replace(form, question=explained) for form in (by_ends, either))]
    return (yield from propose(context, PICK_LINES, ask(goal=context.task.goal), forms, verify))


def _numbered(context: Context, lines: Sequence[str], headings: Collection[int]) -> dict[int, str]:
    """The start of each line. Of a long text: headings, and from where the goal marks it best."""
    filled = [index for index, line in enumerate(lines) if _is_filled(line)]
    most, scores = context.client.profile.scale(_MOST_LINES), context.ranking.line_scores(lines)
    best = max(range(len(filled)), key=lambda place: (scores[filled[place]], place), default=0)
    start = max(min(best - _LINES_BEFORE, len(filled) - most), 0)
    likeliest = sorted(headings, key=lambda index: -scores[index])[:most]
    texts = {
        i: f"# {lines[i].lstrip('# ')}" if i in headings else lines[i]
        for i in sorted({*filled[start : start + most], *likeliest})
    }
    return {i: f"{i + 1} {one_line(text, _LONGEST_LINE)}" for i, text in texts.items()}


def _is_filled(line: str) -> bool:
    return bool(PAGE_MARK.sub("", line).strip())


def _insert(context: Context, name: str, text: str, passage: str) -> str:
    lines = [f"{line}\n" for line in text.removesuffix("\n").split("\n")] if text else []
    shown = _numbered(context, lines, ())
    places = {f"at {_END}": len(lines), f"at {_TOP}": 0}
    places |= {f"after line {index + 1}": index + 1 for index in shown}
    asked = PICK_PLACE.format(name=name, lines="\n".join(shown.values()), goal=context.task.goal)
    place = places[context.client.choose(asked, list(places))]
    above, below = "".join(lines[:place]), "".join(lines[place:])
    gap = "\n" * ("\n\n" in text)  # if it has blank lines between its paragraphs
    return f"{above}{gap * bool(above)}{passage}\n{gap * bool(below.split(chr(10))[0])}{below}"


def _write_new(path: str, passage: str) -> list[Call]:
    """A new Word file would read the passage as Markdown, so it is appended to an empty one."""
    if not path.lower().endswith(".docx"):
        return [call("write_file", path=path, content=f"{passage}\n")]
    empty = call("write_file", path=path, content="")
    return [empty, call("edit_file", path=path, old="", new=passage)]
