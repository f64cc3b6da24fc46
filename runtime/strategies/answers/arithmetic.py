"""A sum. The model sets it up, once in words and once as a program, and code computes both."""

import json
import re
from dataclasses import dataclass
from fractions import Fraction

from onbelay.runtime.actions import FinalAnswer
from onbelay.runtime.checks import sums
from onbelay.runtime.checks.claims import new_figures
from onbelay.runtime.checks.faults import Rejection
from onbelay.runtime.context import Context
from onbelay.runtime.journal.events import Evidence
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.examples import ANSWER, ARITHMETIC, NO_SUM, PROGRAM, REPLY_KIND, STEPS
from onbelay.runtime.prompt.forms import Form
from onbelay.runtime.strategies.pipeline import Candidate, propose
from onbelay.runtime.strategies.sources import show_notes
from onbelay.runtime.strategies.steps import Failed, Steps, Work
from onbelay.tools.text.display import some

_LONGEST_GOAL = 1200  # characters
_TO_THE_ANSWER = rf""" steps " " /[$£€]?-?[0-9]{{1,18}}(,[0-9]{{3}})*(\.[0-9]{{1,12}})?/
steps[lazy]: /[^`]*{ANSWER.strip()}/"""
_LINE = r"[a-z_][a-z_0-9]* = [a-z_0-9 .,()*/%+-]+(#[^\n]*)?\n"
_CAREFULLY = "Let's read the question closely. "
_FORMS = (
    Form(500, grammar=f"start: {json.dumps(STEPS)}{_TO_THE_ANSWER}"),
    Form(300, f"{PROGRAM}({_LINE})+(print[^\n]*\n)?```"),
    Form(500, grammar=f"start: {json.dumps(_CAREFULLY)}{_TO_THE_ANSWER}"),
)


@dataclass(frozen=True)
class Working:
    text: str
    value: Fraction
    is_program: bool = False


def arithmetic(context: Context, run: RunState) -> Steps:
    """For a goal that has its figures in it."""
    task = context.task
    if task.output or task.intent.named or task.notes("turn") or task.goal[_LONGEST_GOAL:]:
        return
    if context.box.instructions or task.notes("preference"):  # they may say how to answer
        return
    if "look_up" in task.intent.jobs and (task.known or context.overview.files):
        return
    is_a_sum = context.client.classify(REPLY_KIND, task.goal) == "number"
    if is_a_sum and (working := (yield from work_out(context, show_notes(context) + task.goal))):
        yield FinalAnswer(answer=working.text)


def work_out(context: Context, question: str) -> Work[Working | None]:
    """None if it is no sum, or if no working holds."""
    starts = [start.strip() for start in (NO_SUM, STEPS, PROGRAM)]
    if context.client.classify(ARITHMETIC, question, starts) == NO_SUM:
        return None
    try:
        vote = yield from propose(context, ARITHMETIC, question, _FORMS, _verify, _agree)
    except Failed:
        return None
    workings = [candidate.value for candidate in vote.supporters(vote.best)]
    proof = max(workings, key=lambda one: one.is_program)
    context.checks.append(Evidence(kind="sum", source=sums.shown(proof.value), text=proof.text))
    used = " ".join(one.text for one in workings)
    unused = [n for n in new_figures(context.task.goal, used) if not _is_a_share(n, used)]
    left_out = f"The sum does not use {some(unused)}." if unused else None
    finding = "it was set up in two ways, and code got the same result from both"
    context.conclude(finding, [*vote.doubts("workings"), left_out])
    return min(workings, key=lambda one: one.is_program)


def _verify(reply: str) -> Candidate[Working]:
    if reply.startswith(PROGRAM):
        return Candidate(_run_program(reply))
    if right := sums.first_slip(reply):
        raise Rejection(prompts.MISCALCULATED.format(right=right))
    text = reply.removeprefix(STEPS).removeprefix(_CAREFULLY).strip()
    return Candidate(Working(text, Fraction(re.sub("[$£€,]", "", reply.rpartition(ANSWER)[2]))))


def _run_program(code: str) -> Working:
    values: dict[str, Fraction] = {}
    lines = []
    for line in re.findall(r"(?m)^\w+ = [^#\n]*[^#\s]", code):
        name, _, expression = line.partition(" = ")
        try:
            values[name] = sums.value_of(expression, values)
        except ValueError:
            raise Rejection(prompts.NO_ARITHMETIC) from None
        is_given = re.fullmatch(r"[\d.]+", expression)
        lines.append(line if is_given else f"{line} = {sums.shown(values[name])}")
    if not lines or is_given:  # it has only stated a result
        raise Rejection(prompts.NO_ARITHMETIC)
    return Working("\n".join(lines), values.get("answer", values[name]), is_program=True)


def _agree(one: Working, other: Working) -> bool:
    """One may be rounded to cents."""
    return abs(one.value - other.value) <= min(Fraction("0.0051"), abs(one.value) / 100)


def _is_a_share(number: str, working: str) -> bool:
    """15 per cent may be written as 0.15, 1.15 or 0.85."""
    share = float(number.replace(",", "")) / 100 if number[0].isdigit() else 0
    return any(not new_figures(f"{n:g}", working) for n in (share, 1 + share, 1 - share))
