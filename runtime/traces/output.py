"""A trace as data, and as lines for a person."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from onbelay.runtime.journal.events import Event
from onbelay.runtime.journal.steps import ModelCall, StepTrace, steps_of
from onbelay.runtime.traces.narrate import marked, narrate

INTERNAL: dict[str, Any] = {
    **dict.fromkeys(("exchanges", "seen", "grounds"), True),
    "start": {"grounds"},
}


def as_data(history: Sequence[Event]) -> list[dict[str, Any]]:
    """The events. The one that starts a step carries all that is known of the step."""
    steps = {step.step: step for step in steps_of(history)}
    return [
        event.model_dump(mode="json", exclude=INTERNAL)
        | {"state": event.state, "step_id": event.step_id}
        | (to_jsonable_python(steps[event.step]) if event.type == "step_started" else {})
        for event in history
    ]


def as_lines(history: Sequence[Event], prompts: bool) -> Iterator[str]:
    steps = {step.step: step for step in steps_of(history)}
    last = {event.step: event for event in history if event.state != "finished"}
    for event in history:
        step = steps.get(event.step)
        if prompts and step and event.type == "step_started":
            yield from _said(step.model_calls)
        yield from narrate(event, whole=True)
        if step and event is last[event.step]:
            yield f"   ({step.step_id}: {cost(step)})"


def _said(calls: Iterable[ModelCall]) -> Iterator[str]:
    for call in calls:
        yield f"{'Side prompt' if call.side_call else 'Prompt'}:\n     | {marked(call.prompt)}"
        yield f"Output:\n     | {marked(call.output)}"


def cost(step: StepTrace) -> str:
    phases = [
        f"{name} {seconds:.2f} s" for name, seconds in step.seconds.items() if seconds >= 0.005
    ]
    window = [f"{step.context.used} of {step.context.size} tokens"] * bool(step.context.size)
    return ", ".join(window + phases) or "no time"
