"""Which moves are open with a user's own tools, or on a chain. A small model errs among many.

Left alone, it asks the user what a tool could tell it, gives up after one error, and stops at any
link. Each move is closed only while there is an obvious thing to try.
"""

from onbelay.runtime.actions import MOST_CALLS
from onbelay.runtime.checks.actions import takes_an_id
from onbelay.runtime.context import Context
from onbelay.runtime.journal.progress import staleness
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.strategies.chain import next_links
from onbelay.runtime.strategies.general.menu import Moves
from onbelay.tools.text.key_sentences import PARTICULAR
from onbelay.tools.text.words import normalise
from onbelay.tools.tool import Tool

_NOTHING = ("[]", "{}", "null", "")


class Steering:
    def __init__(self, context: Context, tools: list[Tool], run: RunState) -> None:
        self._context, self._tools, self._run = context, tools, run
        self._intent = context.task.intent

    def moves(self) -> Moves:
        context, run, tools = self._context, self._run, self._tools
        may_answer = not run.lacks(tools)
        repeats = run.attempts(run.steps[-1:]) if staleness(run) else []
        repeats += _failing_alike(run)
        tools = [t for t in tools if all(a.call.tool_name != t.name for a in repeats)]
        all_own = all(not tool.needs for tool in tools)
        most = MOST_CALLS if all_own else 1
        finders = self._finders(tools)
        if finders and "not_given" in self._slips and is_fruitless(run) and not run.answers:
            return Moves(finders, answer=False, ask=False)
        if self._should_retry():
            # None of a user's tools may fit a goal that the model answered out of thin air.
            unfit = not run.attempts() and all_own and may_answer
            return Moves(tools, False, unfit or self._last_slip == "not_done", False, most)
        if context.dependencies.aids.first_look and (on_a_chain := self._on_a_chain(tools)):
            return on_a_chain
        known = f"{run.typed} {' '.join(note.text for note in context.task.known)}"
        looks_first = finders and not (run.steps or PARTICULAR.search(known))
        return Moves(tools, may_answer, ask=not looks_first, most_calls=most)

    def _on_a_chain(self, tools: list[Tool]) -> Moves | None:
        context, run = self._context, self._run
        links, last = next_links(context, run), run.attempts()[-3:]
        went_on = len(last) == 3 and len({a.call.tool_name for a in last if a.succeeded}) == 1
        if not (links or went_on) or not context.is_chain:
            return None
        name, may_answer = last[-1].call.tool_name, not run.lacks(tools)
        if not links:  # or it starts again from the top
            rest = [t for t in tools if t.name != name and {"python", "dropped"} >= {*t.needs}]
            rest = tools if self._intent.changing_jobs else rest
            return Moves(rest, may_answer, ask=False, most_calls=1)
        if not self._intent.changing_jobs and len(context.dependencies.own_tools) < 2:
            tools = [tool for tool in tools if tool.name == name] or tools
        may_stop = may_answer and "follow_until" in context.approaches
        return Moves(tools, may_stop, ask=False, most_calls=1, onward=tuple(links))

    def _finders(self, tools: list[Tool]) -> list[Tool]:
        """Where some of the user's tools need an id: those that need none, and are yet untried."""
        own = [tool for tool in tools if not tool.needs]
        if not any(map(takes_an_id, own)) or sum(map(bool, self._slips)) > 2:
            return []
        tried = {attempt.call.tool_name for attempt in self._run.attempts()}
        return [t for t in own if t.risk == "read" and not takes_an_id(t) and t.name not in tried]

    @property
    def _slips(self) -> list[str | None]:
        return [step.slip for step in self._run.steps]

    @property
    def _last_slip(self) -> str | None:
        steps = self._run.steps
        return steps[-1].slip if steps and not steps[-1].by_rule else None

    def _should_retry(self) -> bool:
        """After the first slip of a kind that can be mended."""
        slip = self._last_slip
        return bool(slip) and self._slips.count(slip) == 1 and self._mendable()

    def _mendable(self) -> bool:
        step = self._run.steps[-1]
        if step.rejection:
            return step.rejection.error_code in ("unsupported", "not_done", "required")
        attempts = step.attempts.values()
        return step.slip != "repeated" and all(
            attempt.outcome.mendable or _shows_a_match(attempt)
            for attempt in attempts
            if attempt.outcome
        )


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


def _failing_alike(run: RunState) -> list[Attempt]:
    """The last two calls, if they got the very same error."""
    last = run.attempts(step for step in run.steps if step.number > run.forgiven)[-2:]
    results = [
        attempt.outcome.result for attempt in last if attempt.outcome and not attempt.succeeded
    ]
    return last if len(results) == 2 and results[0] == results[1] else []
