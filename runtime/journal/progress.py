"""Reading a run's history for the signs that it should end, or that a call should not run."""

from collections.abc import Sequence

from onbelay.models.typed.extraction import REPAIRS
from onbelay.runtime.journal.state import RunState, Step
from onbelay.runtime.limits import Limits, Stop, limit_reached
from onbelay.tools.calling.calls import Call, Failure
from onbelay.tools.calling.results import as_text
from onbelay.tools.errors import ToolError
from onbelay.tools.text.display import plural

MOST_STALE_STEPS = 2
_REPLY = "The model's reply"


def check_progress(run: RunState) -> None:
    """If the general loop gets nowhere after a strategy has given up, that one's reason holds."""
    try:
        _check_steps(run)
    except Stop as stuck:
        if run.handed_over and run.handed_over.reason and not run.changed():
            raise Stop("gave_up", f"{run.handed_over.reason}\n{stuck}") from None
        raise


def _check_steps(run: RunState) -> None:
    for name, (failure, _) in _failures(run.steps[-1]).items() if run.steps else ():
        streak = _streak(run, name)
        if len(streak) > REPAIRS or streak[:2] == [False, False]:
            times = f"failed {len(streak)} times in a row"
            raise Stop("needs_human", f"{name} {times}. The last error: {failure.message}")
    if staleness(run) >= MOST_STALE_STEPS:
        raise Stop("no_progress", "The same calls kept giving the same results.")


def check_settled(run: RunState) -> None:
    if run.doubt:
        raise Stop("needs_human", run.doubt.question)


def check_room_for_step(run: RunState, limits: Limits) -> None:
    if run.count - run.spare_steps >= limits.max_steps:
        raise limit_reached(plural(limits.max_steps, "step"), "max_steps")


def check_room_for_calls(run: RunState, limits: Limits, wanted: int) -> None:
    most = limits.max_tool_calls
    if most is not None and run.calls + wanted > most:
        raise limit_reached(plural(most, "tool call"), "max_tool_calls")


def repeated_change(run: RunState, call: Call) -> ToolError | None:
    """An error if this very call made the run's latest change: an append must not happen twice."""
    made = [attempt.call for attempt in run.attempts() if attempt.paths]
    if made[-1:] == [call]:
        return ToolError("repeated", "That is already done.", "Go on, or answer.")
    return None


def staleness(run: RunState) -> int:
    return min(stale_steps(run.shown), run.count - run.forgiven)


def stale_steps(steps: Sequence[Step]) -> int:
    """How many of the latest steps brought no call with a result that was not seen before."""
    seen: set[str] = set()
    stale = 0
    for step in steps:
        marks = {attempt.mark for attempt in step.attempts.values()}
        repeats = all(
            failure.error_code == "repeated" for failure, _ in _failures(step, True).values()
        )
        only_repeats = repeats and not any(attempt.succeeded for attempt in step.attempts.values())
        stale = stale + 1 if marks and (marks <= seen or only_repeats) else 0
        seen |= marks
    return stale


def findings(run: RunState) -> str | None:
    """The latest results, for a run that ends without an answer."""
    found = {
        f"{attempt.call.tool_name} {as_text(attempt.call.input)[:200]}": as_text(result.content)
        for attempt in run.attempts()
        if attempt.outcome and (result := attempt.outcome.result).status == "ok"
        if not attempt.changes  # its result would read as if it were applied
    }
    lines = [f"{call}: {text[:600]}{'…' * bool(text[600:])}" for call, text in found.items()]
    return "\n".join(["Found so far:", *lines[-5:]]) if lines else None


def _failures(step: Step, repeats: bool = False) -> dict[str, tuple[Failure, bool]]:
    """By tool: its error in this step, and whether that can be mended."""
    if step.rejection:
        return {_REPLY: (step.rejection, True)}
    return {
        attempt.call.tool_name: (result, attempt.outcome.mendable)
        for attempt in step.attempts.values()
        if attempt.outcome and (result := attempt.outcome.result).status == "error"
        if repeats or result.error_code != "repeated"
    }


def _streak(run: RunState, name: str) -> list[bool]:
    """For each of the latest steps in which the tool failed, newest first: was it mendable?"""
    streak = []
    for step in reversed(run.steps):
        if step.number <= run.forgiven or (failure := _failures(step).get(name)) is None:
            break
        if not (step.by_rule and failure[1]):  # a strategy limits its own attempts
            streak.append(failure[1])
    return streak
