"""A sum. The model sets it up, once in words and once as a program, and code computes both."""

import json
import re
from dataclasses import dataclass, replace
from fractions import Fraction

from onbelay.runtime.actions import FinalAnswer
from onbelay.runtime.checks import claims, sums
from onbelay.runtime.checks.agreement import Poll
from onbelay.runtime.context import Context
from onbelay.runtime.journal.events import Evidence
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt.client import Form
from onbelay.runtime.prompt.examples import ANSWER, ARITHMETIC, NO_SUM, PROGRAM, REPLY_KIND, STEPS
from onbelay.runtime.strategies.steps import Steps, told
from onbelay.tools.text.display import some

_LONGEST_GOAL = 1200  # characters
_MOST_SLIPS = 3
_TO_THE_ANSWER = rf""" steps " " /[$£€]?-?[0-9]{{1,18}}(,[0-9]{{3}})*(\.[0-9]{{1,12}})?/
steps[lazy]: /[^`]*{ANSWER.strip()}/"""
_LINE = r"[a-z_][a-z_0-9]* = [a-z_0-9 .,()*/%+-]+(#[^\n]*)?\n"
_CAREFULLY = "Let's read the question closely. "


def _in_words(start: str) -> Form:
    return Form(500, grammar=f"start: {json.dumps(start, ensure_ascii=False)}{_TO_THE_ANSWER}")


_FORMS = (
    _in_words(STEPS),
    Form(300, f"{PROGRAM}({_LINE})+(print[^\n]*\n)?```"),
    _in_words(_CAREFULLY),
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
    if context.client.classify(REPLY_KIND, task.goal) != "number":
        return
    if working := worked(context, told(context) + task.goal):
        yield FinalAnswer(answer=context.box.policy.filter_answer(working.text))


def given_figures(context: Context, run: RunState) -> Steps:
    """A look-up in an empty folder may be a plain sum."""
    if not context.task.known and not context.overview.files:
        yield from arithmetic(context, run)


def worked(context: Context, question: str) -> Working | None:
    """None if it is no sum."""
    starts = " | ".join(json.dumps(start.strip()) for start in (NO_SUM, STEPS, PROGRAM))
    if context.client.ask(ARITHMETIC, question, grammar=f"start: {starts}") in (NO_SUM, None):
        return None
    poll = Poll[Working](context.effort, _agree)
    for forms in poll.rounds(_FORMS):
        replies = context.client.attempts(ARITHMETIC, [question], forms)
        found = (_working(context, question, *pair) for pair in zip(forms, replies, strict=True))
        poll.results[:0] = filter(None, found)  # a tie goes to the later, longer working
    if not (majority := poll.majority):
        return None
    proof = next((one for one in majority if one.is_program), majority[0])
    context.checks.append(Evidence(kind="sum", source=sums.shown(proof.value), text=proof.text))
    every = " ".join(one.text for one in majority)
    unused = [n for n in claims.new_figures(context.task.goal, every) if not _is_a_share(n, every)]
    left_out = f"The sum does not use {some(unused)}." if unused else None
    finding = "it was set up in two ways, and code got the same result from both"
    context.conclude(finding, [poll.doubt("workings"), left_out])
    return min(majority, key=lambda one: one.is_program)


def _agree(one: Working, other: Working) -> bool:
    """One may be rounded to cents."""
    return abs(one.value - other.value) <= min(Fraction("0.0051"), abs(one.value) / 100)


def _is_a_share(number: str, working: str) -> bool:
    """15 per cent may be written as 0.15, 1.15 or 0.85."""
    share = float(number.replace(",", "")) / 100 if number[0].isdigit() else 0
    return any(not claims.new_figures(f"{n:g}", working) for n in (share, 1 + share, 1 - share))


def _working(context: Context, question: str, form: Form, said: str | None) -> Working | None:
    """Where the model miscalculates, code puts in the result, and it goes on from there."""
    if said and said.startswith(PROGRAM):
        return _program(said.removeprefix(PROGRAM).removesuffix("```"))
    for _ in range(_MOST_SLIPS):
        if said is None:
            break
        if (mended := sums.up_to_a_slip(said)) is None:
            text = said.removeprefix(STEPS).removeprefix(_CAREFULLY).strip()
            return Working(text, Fraction(re.sub("[$£€,]", "", said.rpartition(ANSWER)[2])))
        again = replace(_in_words(mended), seed=form.seed)
        [said] = context.client.attempts(ARITHMETIC, [question], [again])
    return None


def _program(code: str) -> Working | None:
    values: dict[str, Fraction] = {}
    lines = []
    for line in re.findall(r"(?m)^\w+ = [^#\n]*[^#\s]", code):
        name, _, expression = line.partition(" = ")
        try:
            values[name] = sums.value_of(expression, values)
        except ValueError:
            return None
        is_given = re.fullmatch(r"[\d.]+", expression)
        lines.append(line if is_given else f"{line} = {sums.shown(values[name])}")
    if not lines or is_given:  # it has only stated a result
        return None
    return Working("\n".join(lines), values.get("answer", values[name]), is_program=True)
