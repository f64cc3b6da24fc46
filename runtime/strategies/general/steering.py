"""Which moves are open with a user's own tools, or on a chain. A small model errs among many.

Left alone, it gives up after one error, and stops at any link. Each move is closed only while
there is an obvious thing to try.
"""

import re

from onbelay.runtime.actions import MOST_CALLS
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import own_tools
from onbelay.runtime.strategies.chain import next_links
from onbelay.runtime.strategies.general.menu import Moves
from onbelay.tools.calling.calls import Failure
from onbelay.tools.text.words import normalise
from onbelay.tools.tool import Tool

_NOTHING = ("[]", "{}", "null", "")
_MOST_COMPARED = 6  # tools


def steer(context: Context, tools: list[Tool], run: RunState) -> Moves:
    may_answer, all_own = not run.lacks(tools), all(not tool.needs for tool in tools)
    most = MOST_CALLS if all_own else 1
    if _should_retry(run):
        # None of a user's tools may fit a goal that the model answered out of thin air.
        unfit = not run.attempts() and all_own and may_answer
        return Moves(tools, False, unfit or run.steps[-1].slip == "not_done", False, most)
    if context.dependencies.aids.first_look and (moves := _on_a_chain(context, tools, run)):
        return moves
    return Moves(tools, may_answer, most_calls=most)


def _on_a_chain(context: Context, tools: list[Tool], run: RunState) -> Moves | None:
    links, last = next_links(context, run), run.attempts()[-3:]
    went_on = len(last) == 3 and len({a.call.tool_name for a in last if a.succeeded}) == 1
    if not (links or went_on) or not context.is_chain:
        return None
    name, may_answer = last[-1].call.tool_name, not run.lacks(tools)
    changes = context.task.intent.changing_jobs
    if not links:  # or it starts again from the top
        rest = [t for t in tools if t.name != name and {"python", "dropped"} >= {*t.needs}]
        return Moves(tools if changes else rest, may_answer, ask=False, most_calls=1)
    if not changes and len(context.dependencies.own_tools) < 2:
        tools = [tool for tool in tools if tool.name == name] or tools
    may_stop = may_answer and "follow_until" in context.approaches
    return Moves(tools, may_stop, ask=False, most_calls=1, onward=tuple(links))


def _should_retry(run: RunState) -> bool:
    """After the model's first slip of a kind that can be mended."""
    slips = [step.slip for step in run.steps]
    if not (slips and slips[-1]) or run.steps[-1].by_rule or slips.count(slips[-1]) > 1:
        return False
    if rejection := run.steps[-1].rejection:
        return rejection.error_code in ("unsupported", "not_done", "required")
    made = run.attempts(run.steps[-1:])
    mendable = (one.outcome.mendable or _shows_a_match(one) for one in made if one.outcome)
    return slips[-1] != "repeated" and all(mendable)


def objection_to_tools(tools: list[Tool], called: set[str], context: Context) -> Failure | None:
    """A small model takes the nearest of a user's tools, also if none does what the goal asks.

    Asked of each tool alone, it knows better. It hears so once, and may stand by its call.
    """
    own = [tool for tool in tools if not tool.needs]
    is_due = context.is_for_own_tools and context.effort != "low" and not context.task.known
    if not (is_due and len(own) <= _MOST_COMPARED and called <= {tool.name for tool in own}):
        return None
    gives: list[str] = []
    for tool in sorted(own, key=lambda tool: tool.name not in called):  # a call may only look up
        asked = own_tools.TO_FIT.format(goal=context.task.goal, **vars(tool))
        said = context.client.ask(own_tools.FIT, asked, grammar=own_tools.FIT_GRAMMAR)
        if not (unfit := re.fullmatch(own_tools.UNFIT_REPLY, said or "")):
            return None
        wants, gives = unfit["wants"], [*gives, unfit["gives"]]
    message = own_tools.UNFIT.format(wants=wants, gives=", ".join(gives))
    return Failure(error_code="unfit", message=message)


def is_fruitless(run: RunState) -> bool:
    """Whether there is a last step, and it failed or found nothing."""
    last = run.attempts(run.steps[-1:])
    return bool(run.steps) and all(a.text in _NOTHING or not a.succeeded for a in last)


def _shows_a_match(attempt: Attempt) -> bool:
    """An error has the value twice if it quotes it, and then lists the right name for it."""
    message = normalise(attempt.text).replace("_", " ")
    given = (
        normalise(v).replace("_", " ") for v in attempt.call.input.values() if isinstance(v, str)
    )
    return attempt.error_code == "tool_failed" and any(
        v[2:] and message.count(v) > 1 for v in given
    )
