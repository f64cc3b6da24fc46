"""A trace as data, and as lines for a person."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from onbelay.runtime.journal.events import Event
from onbelay.runtime.journal.steps import ModelCall, StepTrace, trace_steps
from onbelay.runtime.traces.narrate import mark_lines, narrate

INTERNAL: dict[str, Any] = {
    **dict.fromkeys(("exchanges", "seen", "grounds"), True),
    "start": {"grounds"},
}


def trace_as_data(history: Sequence[Event]) -> list[dict[str, Any]]:
    """The events. The one that starts a step carries all that is known of the step."""
    steps = {step.step: step for step in trace_steps(history)}
    return [
        event.model_dump(mode="json", exclude=INTERNAL)
        | {"state": event.state, "step_id": event.step_id}
        | (to_jsonable_python(steps[event.step]) if event.type == "step_started" else {})
        for event in history
    ]


def trace_as_lines(history: Sequence[Event], prompts: bool) -> Iterator[str]:
    steps = {step.step: step for step in trace_steps(history)}
    last = {event.step: event for event in history if event.state != "finished"}
    for event in history:
        step = steps.get(event.step)
        if prompts and step and event.type == "step_started":
            yield from _quote_model_calls(step.model_calls)
        yield from narrate(event, whole=True)
        if step and event is last[event.step]:
            yield f"   ({step.step_id}: {format_cost(step)})"


def _quote_model_calls(calls: Iterable[ModelCall]) -> Iterator[str]:
    for call in calls:
        yield f"{'Side prompt' if call.side_call else 'Prompt'}:\n     | {mark_lines(call.prompt)}"
        yield f"Output:\n     | {mark_lines(call.output)}"


def format_cost(step: StepTrace) -> str:
    phases = [
        f"{name} {seconds:.2f} s" for name, seconds in step.seconds.items() if seconds >= 0.005
    ]
    window = [f"{step.context.used} of {step.context.size} tokens"] * bool(step.context.size)
    return ", ".join(window + phases) or "no time"
