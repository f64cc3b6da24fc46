"""From a run's state to the next action."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Protocol

from onbelay.models.grammar.shape import Shape
from onbelay.models.model import Completion, Model, Request
from onbelay.runtime import fitness, goals
from onbelay.runtime.actions import Action, AskHuman, FinalAnswer, GiveUp, calling, calls_of
from onbelay.runtime.aids import Aids
from onbelay.runtime.briefing import Briefing, Task
from onbelay.runtime.checks.checker import Checker
from onbelay.runtime.journal import wire
from onbelay.runtime.journal.events import Decided, Escalated, Event, Rejected, RunStarted
from onbelay.runtime.journal.progress import check_progress, staleness
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.limits import Limits
from onbelay.runtime.menu import Menu
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.client import ModelClient
from onbelay.runtime.prompt.window import Context
from onbelay.runtime.recall.relevance import cited
from onbelay.runtime.shortcuts import Shortcuts
from onbelay.runtime.steering import Moves, Steering
from onbelay.runtime.topic import Topic
from onbelay.tools.budget import Budget
from onbelay.tools.calls import Call, Failure
from onbelay.tools.changes.approval import Asker
from onbelay.tools.errors import SetupError
from onbelay.tools.executor import Toolbox
from onbelay.tools.mandate import Mandate
from onbelay.tools.results import Store
from onbelay.tools.text import writable

_LEAST_STEPS_FOR_RULES = 4


class Decider(Protocol):
    mandate: Mandate

    def start(self) -> RunStarted: ...

    def check(self, run: RunState) -> None:
        """Raises Stop if the run gets nowhere."""

    def decide(self, run: RunState) -> Iterator[Event]:
        """Ends with Decided or Rejected. Each event is applied to `run` before the next is made."""


@dataclass(frozen=True)
class Dependencies:
    """What every decision of one run has to work with."""

    client: ModelClient
    box: Toolbox
    limits: Limits
    aids: Aids
    larger: Model | None
    results: Store
    ask: Asker


class ModelDecider:
    """Raises SetupError at once for a goal that cannot be used."""

    def __init__(self, task: Task, means: Dependencies) -> None:
        self._task, self._means, model = task, means, means.client.model
        self._client, self._box, self._limits = means.client, means.box, means.limits
        self._larger = None if means.larger is model else means.larger
        if not task.goal.strip():
            raise SetupError("The goal is empty. Say what you want done.")
        if not Budget(model.context, model.count).fits(task.goal):
            raise self._too_large()
        self._briefing = Briefing(task, model, means.box, means.aids)
        self.mandate, self._start = self._briefing.mandate, self._briefing.start()
        self.is_typed, self.has_own_tools = bool(task.output), bool(self._briefing.own)
        self._is_general = cache(self._ask_if_general)
        self._checker = Checker(self._briefing, self._is_general)
        self._context = Context(model, self._box.tools, self._limits.max_reply_tokens)
        if model.measure(self._context.messages(RunState(self._start))) > self._context.room:
            raise self._too_large()

    def start(self) -> RunStarted:
        return self._start

    def check(self, run: RunState) -> None:
        check_progress(run)

    def first_look(self) -> tuple[Call, ...]:
        return self._shortcuts.first_look() if self._has_rules else ()

    def _too_large(self) -> SetupError:
        return SetupError(
            f"The goal, the instructions and the tools do not fit the window of "
            f"{self._client.context} tokens. Put long text in a file and name it in the goal, or "
            "raise the context."
        )

    def decide(self, run: RunState) -> Iterator[Event]:
        if self._has_rules and (action := self._shortcuts.next_action(run)):
            action = self._cited(self._checker.with_every_unit(action, run))
            yield Decided(action=action, by_rule=True, usage=self._client.take_side_usage())
            return
        if self._larger and run.steps and _went_wrong(run):
            yield self._escalate(self._larger)
        if trimmed := self._context.trim(run):
            yield trimmed
        moves = Steering(self._briefing, run, self._topic).moves()
        if self._has_rules and moves.only_call:
            usage = self._client.take_side_usage()
            yield Decided(action=calling([moves.only_call]), by_rule=True, usage=usage)
            return
        verdict = self._ask_model(run, moves)
        if self._larger and isinstance(verdict, Decided) and isinstance(verdict.action, GiveUp):
            yield self._escalate(self._larger).model_copy(update={"usage": verdict.usage})
            yield from self.decide(run)
        else:
            yield verdict

    @property
    def _has_rules(self) -> bool:
        most = min(self._limits.max_steps, self._limits.max_tool_calls or self._limits.max_steps)
        return self._briefing.aids.first_look and most >= _LEAST_STEPS_FOR_RULES

    def _cited(self, action: Action) -> Action:
        task = self._task
        if isinstance(action, FinalAnswer) and isinstance(action.answer, str) and not task.output:
            return FinalAnswer(answer=cited(action.answer, task.goal, task.known))
        return action

    @cached_property
    def _shortcuts(self) -> Shortcuts:
        return Shortcuts(
            self._briefing, self._client, self._checker, self._topic, self._means.results
        )

    @cached_property
    def _topic(self) -> Topic:
        briefing = self._briefing
        if briefing.each and not briefing.overview.tables:
            return "documents"
        wanted = briefing.sees_files and briefing.aids.names and not briefing.builds_on_parts
        return briefing.subject.topic(self._is_general, self._fits_tables) if wanted else "unknown"

    def _escalate(self, model: Model) -> Escalated:
        self._client.model, self._larger = model, None
        self._context = Context(model, self._box.tools, self._limits.max_reply_tokens)
        return Escalated(model=model.name)

    def _ask_model(self, run: RunState, moves: Moves) -> Decided | Rejected:
        task, number = self._task, run.decisions
        menu = Menu(self._briefing, self._box.paths, run)
        request = Request(
            self._context.messages(run),
            menu.schema(moves),
            self._limits.max_reply_tokens,
            task.temperature,
            None if task.seed is None else task.seed + number,
            decision=number,
        )
        reply = self._client.complete(request)
        first = not run.attempts() and moves.give_up and self._briefing.aids.checks
        if first and (
            better := fitness.without_strays(moves, reply, self._briefing)
            or fitness.corrected(moves, reply, self._briefing, self._client)
        ):
            other = self._client.complete(replace(request, schema=menu.schema(better)))
            reply = replace(other, usage=other.usage + reply.usage)
        verdict = self._judge(reply, run)
        return verdict.model_copy(update={"usage": verdict.usage + self._client.take_side_usage()})

    def _ask_if_general(self) -> bool:
        question = prompts.GENERAL.format(goal=self._task.goal)
        return self._client.choose(question, ["general knowledge", "private"]) != "private"

    def _fits_tables(self) -> bool:
        return fitness.fits_tables(self._briefing, self._client)

    def _judge(self, reply: Completion, run: RunState) -> Decided | Rejected:
        code = "cut" if reply.cut else "invalid_action"
        try:
            action = self._filtered(wire.read(reply.value, self._briefing.built_in))
            if reply.cut and not isinstance(action, FinalAnswer | GiveUp | AskHuman):
                raise ValueError
            if isinstance(action, FinalAnswer) and self._task.output and not reply.cut:
                code = "invalid_answer"
                action = FinalAnswer(answer=_fitting(action.answer, self._task.output))
        except ValueError as error:
            message = prompts.CUT if reply.cut else str(error)
            return self._rejected(reply, Failure(error_code=code, message=message))
        written, action = action, self._checker.grounded(action, run)
        left_out = [call for call in calls_of(written) if call not in calls_of(action)]
        if not reply.cut and (objection := self._checker.objection(action, run, self._topic)):
            if (ending := self._checker.last_word(action, objection, run)) is None:
                return self._rejected(reply, objection)
            action = ending
        action = self._checker.with_every_unit(self._checker.honest(action, run, self._topic), run)
        if isinstance(action, FinalAnswer) and (denial := self._shortcuts.denial(run)):
            action = GiveUp(reason=denial)
        return Decided(
            action=self._cited(action),
            usage=reply.usage,
            cut=reply.cut,
            left_out=tuple(left_out),
            loops_broken=reply.loops_broken,
            thought=self._box.policy.filter_answer(reply.thought) if reply.thought else "",
        )

    def _rejected(self, reply: Completion, failure: Failure) -> Rejected:
        text = self._box.policy.filter_answer(writable(reply.text))
        return Rejected(text=text[:200] if reply.cut else text, error=failure, usage=reply.usage)

    def _filtered(self, action: Action) -> Action:
        clean = self._box.policy.filter_answer
        match action:
            case FinalAnswer(answer=dict(answers)) if [*answers] == self._briefing.parts != []:
                return FinalAnswer(answer=clean(goals.joined(answers)))
            case FinalAnswer():
                return FinalAnswer(answer=clean(action.answer))
            case GiveUp():
                return GiveUp(reason=clean(action.reason))
            case AskHuman():
                return AskHuman(question=clean(action.question))
        return action


def _went_wrong(run: RunState) -> bool:
    step = run.steps[-1]
    failed = not step.by_rule and not all(a.succeeded for a in step.attempts.values())
    return bool(failed or step.rejection or staleness(run))


def _fitting(answer: Any, output: Shape) -> Any:
    """The answer as data that fits. A script may give an object as a string of JSON."""
    if isinstance(answer, str) and output.schema.get("type") in ("object", "array"):
        with suppress(ValueError, RecursionError):
            answer = json.loads(answer)
    output.parse(answer)
    return answer
