"""A run's state, which is a fold over its events, and the result that it ends in."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from onbelay.models.model import Usage
from onbelay.runtime import events
from onbelay.runtime.events import Event, State, Status
from onbelay.runtime.wire import written
from onbelay.tools.calls import Call, Failure, Outcome
from onbelay.tools.changes import ChangeSet
from onbelay.tools.results import as_text
from onbelay.tools.tool import Tool


@dataclass(frozen=True)
class Result:
    run_id: str
    status: Status
    answer: str | None
    """The answer (as JSON, if it is typed). At a limit or without progress, what was found."""
    reason: str | None
    """Why the run is not done, or the question for a person."""
    steps: int
    usage: Usage
    output: Any = None
    """The typed answer, if `output=` was given and the run is done."""

    def as_json(self) -> dict[str, Any]:
        data = {key: value for key, value in vars(self).items() if key != "output"}
        return data | {"usage": asdict(self.usage) | {"tokens": self.usage.tokens}}


@dataclass
class Attempt:
    """A call, and as much as is known of what came of it."""

    call: Call
    outcome: Outcome | None = None
    changes: ChangeSet | None = None

    @property
    def succeeded(self) -> bool:
        return self.outcome is not None and self.outcome.result.status == "ok"


@dataclass
class Step:
    number: int
    text: str
    attempts: dict[str | None, Attempt] = field(default_factory=dict)
    rejection: Failure | None = None
    by_rule: bool = False

    @property
    def slip(self) -> str | None:
        """The code of its error, if nothing in it succeeded."""
        results = [attempt.outcome.result for attempt in self.attempts.values() if attempt.outcome]
        errors = [result.error_code for result in results if result.status == "error"]
        if self.rejection:
            return self.rejection.error_code
        return errors[0] if errors and len(errors) == len(results) else None


@dataclass
class RunState:
    start: events.RunStarted
    state: State = "waiting"
    steps: list[Step] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    dropped: int = 0
    end: events.RunFinished | None = None
    undone: bool = False

    @classmethod
    def of(cls, history: Iterable[Event]) -> Self:
        first, *rest = history
        assert isinstance(first, events.RunStarted)
        run = cls(first)
        for event in rest:
            run.apply(event)
        return run

    def apply(self, event: Event) -> None:
        self.state = event.state
        match event:
            case events.ContextTrimmed():
                self.dropped = event.dropped
            case events.Decided():
                self.steps.append(Step(event.step, written(event.action), by_rule=event.by_rule))
                self.usage += event.usage
            case events.Escalated():
                self.usage += event.usage
            case events.Rejected():
                self.steps.append(Step(event.step, event.text, rejection=event.error))
                self.usage += event.usage
            case events.CallStarted():
                self.steps[-1].attempts[event.call_id] = Attempt(event.call)
            case events.ChangesAccepted():
                self.steps[-1].attempts[event.call_id].changes = event.changes
            case events.CallFinished():
                self.steps[-1].attempts[event.call_id].outcome = event.outcome
                self.usage += event.usage
            case events.RunFinished():
                self.end = event
            case events.RunUndone():
                self.undone = True

    def attempts(self, after_step: int = 0) -> list[Attempt]:
        return [attempt for step in self.steps[after_step:] for attempt in step.attempts.values()]

    @property
    def has_slipped(self) -> bool:
        return any(step.slip for step in self.steps)

    def read_whole(self) -> set[str]:
        """Files whose whole text is in the prompt, and has not been changed by the run since."""
        read: set[str] = set()
        for attempt in self.attempts(self.dropped):
            if attempt.outcome and attempt.succeeded:
                if attempt.changes:
                    read -= {change.path for change in attempt.changes.changes}
                path = str(attempt.call.input.get("path"))
                whole = attempt.outcome.complete and not path.lower().endswith((".html", ".htm"))
                if attempt.call.tool_name == "read_file" and whole:
                    read.add(path)
        return read

    def leads(self, files: Iterable[str]) -> bool:
        """Whether, after reading, the results name one of these files that is still unread."""
        reading = any(attempt.call.tool_name == "read_file" for attempt in self.attempts())
        text, unread = self.results_text() if reading else "", set(files) - self.read_whole()
        return any(name.rpartition("/")[2] in text for name in unread)

    def tools_used(self) -> set[str]:
        return {attempt.call.tool_name for attempt in self.attempts() if attempt.succeeded}

    def lacks(self, tools: Iterable[Tool]) -> list[str]:
        """The required tools that have not yet succeeded."""
        return [t.name for t in tools if t.required and t.name not in self.tools_used()]

    def results(self) -> list[str]:
        results = (attempt.outcome.result for attempt in self.attempts() if attempt.outcome)
        return [as_text(result.content) for result in results if result.status == "ok"]

    def results_text(self, longest: float = math.inf) -> str:
        return "\n".join(text for text in self.results() if len(text) <= longest)

    def result(self, output: Any = None) -> Result:
        end = self.end
        assert end is not None
        steps = len(self.steps)
        return Result(end.run_id, end.status, end.answer, end.reason, steps, self.usage, output)
