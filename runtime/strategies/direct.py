"""One call that a person makes themselves. It is a run like any other, so it can be undone."""

import json
from collections.abc import Iterator
from pathlib import Path

from onbelay.models.model import Completion, Request
from onbelay.models.scripted import ScriptedModel
from onbelay.runtime.actions import CallTool, FinalAnswer, GiveUp
from onbelay.runtime.journal import wire
from onbelay.runtime.journal.events import NO_MODEL, Decided, Event, RunStarted
from onbelay.runtime.journal.state import RunState
from onbelay.tools.errors import SetupError, ToolError


class NoModel(ScriptedModel):
    """Estimates tokens for the result budget, and refuses to write."""

    def complete(self, request: Request) -> Completion:
        raise ToolError("no_model", "This tool needs a model. Give one with --model.")


class DirectDecider:
    def __init__(self, call: CallTool, workspace: Path) -> None:
        self._call, self._workspace = call, workspace

    @classmethod
    def again(cls, run: RunState) -> "DirectDecider":
        if not run.steps:
            raise SetupError("That call never began. Make it again.")
        call = wire.read(json.loads(run.steps[0].text))
        assert isinstance(call, CallTool)
        return cls(call, Path(run.start.workspace))

    def start(self) -> RunStarted:
        goal = f"Call {self._call.tool_name}."
        return RunStarted(goal=goal, model=NO_MODEL, workspace=str(self._workspace))

    def check(self, run: RunState) -> None:
        """One call cannot be stuck."""

    def decide(self, run: RunState) -> Iterator[Event]:
        outcome = run.attempts()[0].outcome if run.steps else None
        if outcome is None:
            yield Decided(action=self._call)
        elif outcome.result.status == "ok":
            yield Decided(action=FinalAnswer(answer=outcome.result.content))
        else:
            yield Decided(action=GiveUp(reason=outcome.result.message))
