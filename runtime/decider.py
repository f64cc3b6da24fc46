"""From a run's state to the model's next action."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any, Protocol

from onbelay.models.model import Completion, Model, Request
from onbelay.models.schema import Shape
from onbelay.runtime import goals, prompts
from onbelay.runtime.actions import Action, AskHuman, FinalAnswer, GiveUp, parse_action
from onbelay.runtime.context import Context
from onbelay.runtime.events import ContextTrimmed, Decided, Event, Rejected, RunStarted
from onbelay.runtime.limits import Limits
from onbelay.runtime.menu import TEXT, action_schema, record, tools_for_goal
from onbelay.runtime.overview import MOST_NAMES, describe_files, describe_tables, first_files
from onbelay.runtime.signatures import signature, type_text
from onbelay.runtime.state import RunState
from onbelay.runtime.voice import Voice
from onbelay.tools.budget import Budget
from onbelay.tools.calls import Failure
from onbelay.tools.errors import SetupError
from onbelay.tools.executor import Toolbox
from onbelay.tools.mandate import Mandate
from onbelay.tools.sandbox.choice import has_commands
from onbelay.tools.tables.catalogue import is_table
from onbelay.tools.workspace import Workspace

_OVERVIEW_TOKENS = 160


class Decider(Protocol):
    mandate: Mandate

    def start(self) -> RunStarted: ...

    def decide(self, run: RunState) -> Iterator[Event]:
        """Ends with Decided or Rejected. Each event is applied to `run` before the next is made."""


@dataclass(frozen=True)
class Task:
    goal: str
    output: Shape | None = None
    temperature: float = 0.0
    seed: int | None = None


class ModelDecider:
    """Raises SetupError at once for a goal that cannot be used."""

    def __init__(
        self, task: Task, model: Model, voice: Voice, toolbox: Toolbox, limits: Limits
    ) -> None:
        self._task, self._model, self._voice = task, model, voice
        self._box, self._limits = toolbox, limits
        self._context = Context(model, toolbox.tools, limits.max_reply_tokens)
        if not task.goal.strip():
            raise SetupError("The goal is empty. Say what you want done.")
        if not Budget(model.context, model.count).fits(task.goal):
            raise self._too_large()
        allowed = [tool for tool in toolbox.tools.values() if not toolbox.refusal(tool)]
        self._sees_files = any(Workspace in tool.arguments.provided.values() for tool in allowed)
        files = first_files(toolbox.paths)[0] if self._sees_files else []
        self.mandate = Mandate.of_goal(task.goal, toolbox.paths, files)
        self._facts = goals.cues(task.goal) | set(self.mandate.offers) | {"python"}
        if any(map(is_table, files)) or len(files) > MOST_NAMES:
            self._facts.add("table")
        if any("shell" in tool.needs for tool in allowed) and has_commands(toolbox.sandbox):
            self._facts.add("shell")
        self._tools = tools_for_goal(allowed, self._facts)
        self._parts = [] if task.output or self.mandate.kinds else goals.parts(task.goal)
        self._start = self._opening(files)
        if model.measure(self._context.messages(RunState(self._start))) > self._context.room:
            raise self._too_large()

    def start(self) -> RunStarted:
        return self._start

    def _opening(self, files: list[str]) -> RunStarted:
        goal, output = self._task.goal, self._task.output
        budget = Budget(min(_OVERVIEW_TOKENS, self._model.context // 16), self._model.count)
        overview = describe_files(files, goal, budget) if self._sees_files else ""
        if any("table" in tool.needs for tool in self._tools):
            root, state = self._box.paths.root, self._box.state
            overview += describe_tables(root, files, goal, state, budget.scaled(1.5))
        # A result that is cut says itself how to get the rest.
        listed = [tool for tool in self._tools if "stored" not in tool.needs]
        system = (prompts.SYSTEM if listed else prompts.SYSTEM_WITHOUT_TOOLS).format(
            tools="\n".join(map(signature, listed)),
            answer=type_text(output.schema) if output else "TEXT",
        )
        overview = self._box.policy.filter_result(overview)
        today = date.today()
        periods = "".join(
            prompts.PERIOD.format(name=name.capitalize(), first=first, last=last)
            for name, first, last in goals.periods(goal, today)
        )
        return RunStarted(
            goal=goal,
            model=self._model.name.encode(errors="replace").decode(),
            workspace=str(self._box.paths.root),
            system=system,
            opening=prompts.OPENING.format(
                today=today, periods=periods, overview=overview, goal=goal
            ),
        )

    def _too_large(self) -> SetupError:
        return SetupError(
            f"The goal and the tools' descriptions do not fit the window of {self._model.context} "
            "tokens. Put long text in a file and name it in the goal, or raise the context."
        )

    def decide(self, run: RunState) -> Iterator[Event]:
        if (dropped := self._context.steps_to_drop(run)) != run.dropped:
            yield ContextTrimmed(dropped=dropped)
        task, number = self._task, len(run.steps)
        reply = self._voice.complete(
            Request(
                self._context.messages(run),
                self._schema(run),
                self._limits.max_reply_tokens,
                task.temperature,
                None if task.seed is None else task.seed + number,
                decision=number,
            )
        )
        yield self._judge(reply)

    def _schema(self, run: RunState) -> dict[str, Any]:
        files, complete = first_files(self._box.paths) if self._sees_files else ([], False)
        facts = {"file"} if files or not complete or self.mandate.missing else set()
        if any(attempt.outcome and attempt.outcome.stored_as for attempt in run.attempts()):
            facts.add("stored")
        # A name from the goal may always be given, so that the model can learn that it is missing.
        named = self.mandate.missing | self.mandate.existing
        names = list(dict.fromkeys([*files, *sorted(named)])) if complete else None
        answer = self._task.output.schema if self._task.output else TEXT
        if self._parts:
            answer = record(dict.fromkeys(self._parts, TEXT))
        return action_schema(self._tools, run, facts, names, answer)

    def _judge(self, reply: Completion) -> Decided | Rejected:
        code = "cut" if reply.cut else "invalid_action"
        try:
            action = self._filtered(parse_action(reply.value))
            if reply.cut and not isinstance(action, FinalAnswer | GiveUp | AskHuman):
                raise ValueError
            if isinstance(action, FinalAnswer) and self._task.output and not reply.cut:
                code = "invalid_answer"
                action = FinalAnswer(answer=_fitting(action.answer, self._task.output))
        except ValueError as error:
            failure = Failure(error_code=code, message=prompts.CUT if reply.cut else str(error))
            text = self._box.policy.filter_answer(reply.text.encode(errors="replace").decode())
            return Rejected(
                text=text[:200] if reply.cut else text, error=failure, usage=reply.usage
            )
        return Decided(
            action=action,
            usage=reply.usage,
            cut=reply.cut,
            loops_broken=reply.loops_broken,
            thought=self._box.policy.filter_answer(reply.thought) if reply.thought else "",
        )

    def _filtered(self, action: Action) -> Action:
        clean = self._box.policy.filter_answer
        match action:
            case FinalAnswer(answer=dict(answers)) if [*answers] == self._parts != []:
                return FinalAnswer(answer=clean(goals.joined(answers)))
            case FinalAnswer():
                return FinalAnswer(answer=clean(action.answer))
            case GiveUp():
                return GiveUp(reason=clean(action.reason))
            case AskHuman():
                return AskHuman(question=clean(action.question))
        return action


def _fitting(answer: Any, output: Shape) -> Any:
    """The answer as data that fits. A script may give an object as a string of JSON."""
    if isinstance(answer, str) and output.schema.get("type") in ("object", "array"):
        with suppress(ValueError, RecursionError):
            answer = json.loads(answer)
    output.parse(answer)
    return answer
