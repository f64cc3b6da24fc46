"""A run's events, gathered step by step."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from onbelay.models.model import Usage
from onbelay.runtime.actions import Action
from onbelay.runtime.journal import events
from onbelay.runtime.journal.events import Event
from onbelay.runtime.journal.exchanges import ExchangeReader
from onbelay.tools.calling.calls import Failure, Success

PHASES = ("reading", "writing", "tools", "waiting", "runtime")


@dataclass(frozen=True)
class ModelCall:
    model: str
    side_call: bool
    prompt: str
    output: str
    tokens: Usage


@dataclass
class ToolCall:
    call_id: str | None
    tool_name: str
    input: dict[str, Any]
    result: Success | Failure | None = None


@dataclass(frozen=True)
class Window:
    used: int = 0
    """Tokens in the step's prompt."""
    size: int = 0
    summarised: int = 0
    """Steps up to this one stood in it only as the summary."""
    summary: str = ""


@dataclass
class StepTrace:
    step_id: str
    step: int
    context: Window
    prompt: str | None = None
    """Of the last call to the model before the decision, as is `output`."""
    output: str | None = None
    action: Action | None = None
    calls: list[ToolCall] = field(default_factory=list)
    model_calls: list[ModelCall] = field(default_factory=list)
    tokens: Usage = field(default_factory=Usage)
    seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(PHASES, 0.0))


def trace_steps(history: Sequence[Event]) -> list[StepTrace]:
    steps: dict[int, StepTrace] = {}
    reader, summarised, summary = ExchangeReader(), 0, ""
    for before, event in zip([history[0], *history], history, strict=False):
        if isinstance(event, events.ContextTrimmed):
            summarised, summary = event.dropped, event.summary
        elif isinstance(event, events.PartStarted):
            summarised, summary = 0, ""
        if isinstance(event, events.StepStarted):
            context = Window(summarised=summarised, summary=summary)
            steps.setdefault(event.step, StepTrace(event.step_id, event.step, context))
        if step := steps.get(event.step):
            for said in map(reader.read, event.exchanges):
                known, usage = said.exchange, said.exchange.usage
                side = known.decision is None
                step.model_calls.append(
                    ModelCall(known.model, side, said.prompt, known.output, usage)
                )
                if not event.call_id:
                    step.prompt, step.output = said.prompt, known.output
                    step.context = Window(
                        usage.read + usage.cached, known.window, summarised, summary
                    )
            _add_event(step, event, event.at - before.at)
    return list(steps.values())


def _add_event(step: StepTrace, event: Event, seconds: float) -> None:
    step.tokens += getattr(event, "usage", Usage())
    match event:
        case events.Resumed() | events.UndoStarted() | events.RunUndone():
            return
        case events.Decided():
            step.action = event.action
        case events.CallStarted():
            step.calls.append(ToolCall(event.call_id, event.call.tool_name, event.call.input))
        case events.CallFinished():
            next(c for c in step.calls if c.call_id == event.call_id).result = event.outcome.result
    reading = sum(exchange.reading_seconds for exchange in event.exchanges)
    in_model = sum(exchange.usage.seconds for exchange in event.exchanges)
    in_model = in_model or getattr(event, "usage", Usage()).seconds * (not event.exchanges)
    step.seconds["reading"] += reading
    step.seconds["writing"] += in_model - reading
    rest = "tools" if event.call_id and event.type != "call_started" else "runtime"
    step.seconds["waiting" if event.type == "approval_answered" else rest] += max(
        seconds - in_model, 0
    )
