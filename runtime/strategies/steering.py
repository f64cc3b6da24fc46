"""Which moves are open at a step of the general loop. A small model chooses badly among many.

Left alone, it asks the user what a tool could tell it, gives up after one error, and searches
what it has just read. Each way out is closed only while there is an obvious thing to try.
"""

from dataclasses import dataclass

from onbelay.runtime.checks.actions import takes_an_id
from onbelay.runtime.context import Context
from onbelay.runtime.journal.progress import staleness
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.strategies.chain import next_links
from onbelay.tools.calls import Call
from onbelay.tools.key_sentences import PARTICULAR
from onbelay.tools.text import normalise
from onbelay.tools.tool import Tool

_MOST_FRUITLESS_STEPS = 5
_NOTHING = ("[]", "{}", "null", "")


@dataclass(frozen=True)
class Moves:
    tools: list[Tool]
    answer: bool = True
    give_up: bool = True
    ask: bool = True
    several: bool = True
    onward: tuple[Call, ...] = ()
    """On a chain, the only calls that their tool may get: the last one, with each new name."""

    @property
    def only_call(self) -> Call | None:
        """If nothing is left to choose but whether to go on, and going on only reads."""
        single = len(self.onward) == len(self.tools) == 1 and self.tools[0].risk == "read"
        return self.onward[0] if single and not self.answer else None


class Steering:
    def __init__(self, context: Context, tools: list[Tool], run: RunState) -> None:
        self._context, self._tools, self._run = context, tools, run
        self._intent = context.task.intent
        self._chosen = [a for step in run.steps if not step.by_rule for a in step.attempts.values()]

    def moves(self) -> Moves:
        context, run = self._context, self._run
        stored = any(attempt.outcome and attempt.outcome.stored_as for attempt in run.attempts())
        tools = [
            tool
            for tool in self._tools
            if (run.dropped if "dropped" in tool.needs else stored or "stored" not in tool.needs)
        ]
        may_answer = not run.lacks(tools)
        if not context.dependencies.aids.narrowing:
            return Moves(tools, may_answer)
        repeats = run.attempts(run.steps[-1:]) if staleness(run) else []
        repeats += _failing_alike(run)
        tools = [t for t in tools if all(a.call.tool_name != t.name for a in repeats)]
        all_own = all(not tool.needs for tool in tools)
        several = all_own or "organise" in self._intent.jobs
        finders = self._finders(tools)
        if finders and "not_given" in self._slips and is_fruitless(run) and not run.answers:
            return Moves(finders, answer=False, ask=False)
        if self._should_retry():
            # None of a user's tools may fit a goal that the model answered out of thin air.
            unfit = not run.attempts() and all_own and may_answer
            return Moves(tools, False, unfit or self._last_slip == "not_done", False, several)
        if context.dependencies.aids.first_look and (on_a_chain := self._on_a_chain(tools)):
            return on_a_chain
        if self._stuck():
            return Moves(tools, may_answer, several=several)
        if not context.dependencies.sees_files or self._intent.jobs[:1] == ("use_tools",):
            known = f"{run.typed} {' '.join(note.text for note in context.task.known)}"
            looks_first = finders and not (run.steps or PARTICULAR.search(known))
            return Moves(tools, may_answer, ask=not looks_first, several=several)
        return self._on_files(tools, may_answer, several)

    def _on_files(self, tools: list[Tool], may_answer: bool, several: bool) -> Moves:
        context, run, intent = self._context, self._run, self._intent
        if intent.is_open or intent.jobs == ("reply",):
            return Moves(tools, may_answer, several=several)
        untried = not self._chosen and bool(context.overview.files)
        if run.changed():
            return Moves(tools, may_answer, give_up=False, ask=False, several=several)
        if intent.changing_jobs:
            if any("report" in tool.needs for tool in tools) and run.results():
                tools = [t for t in tools if {"create", "query"} & set(t.needs) or not t.needs]
            return Moves(tools, False, not untried, bool(run.attempts()), several)
        looked = bool(run.attempts() or context.task.known) or not untried
        ask = not untried and not run.leads(context.overview.files)
        return Moves(tools, may_answer and looked, not untried, ask, several)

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
            return Moves(rest, may_answer, ask=False, several=False)
        if not self._intent.changing_jobs and len(context.dependencies.own_tools) < 2:
            tools = [tool for tool in tools if tool.name == name] or tools
        may_stop = may_answer and "follow_until" in context.approaches
        return Moves(tools, may_stop, ask=False, several=False, onward=tuple(links))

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

    def _stuck(self) -> bool:
        """From here on every way out is open, so that no wrong call is forced."""
        run = self._run
        steps = [step for step in run.steps if not step.by_rule]
        final = bool(self._last_slip) and not self._mendable()
        fruitless = len(steps) >= _MOST_FRUITLESS_STEPS and not run.changed()
        slips = sum(bool(step.slip) for step in steps)
        return slips >= 2 or final or fruitless or bool(staleness(run))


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
