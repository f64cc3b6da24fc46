"""A run as its caller holds it."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass

from onbelay.models.grammar.shape import Shape
from onbelay.runtime.actions import FinalAnswer
from onbelay.runtime.journal.events import Event, RunFinished
from onbelay.runtime.journal.lease import Lease
from onbelay.runtime.journal.state import Result, RunState
from onbelay.tools.errors import SetupError
from onbelay.tools.tables.cache import drop_stale


@dataclass(frozen=True)
class Work:
    """A run that is put together. One that has nothing left to do has no events."""

    state: RunState
    output: Shape | None = None
    events: Generator[Event, None, None] | None = None
    on_done: Callable[[], None] = lambda: None


class Run:
    """A run's events. It starts with the first `next`, and closing it cancels the run."""

    def __init__(self, lease: Lease, prepare: Callable[[], Work]) -> None:
        self._work: list[Work] = []  # the generator must not refer to this object, or outlive it
        self._events = _held(lease, prepare, self._work)

    def __iter__(self) -> "Run":
        return self

    def __next__(self) -> Event:
        return next(self._events)

    def close(self) -> None:
        self._events.close()

    def result(self) -> Result:
        """Run to the end, if it is not there yet, and return the result."""
        for _ in self:
            pass
        if not self._work or (state := self._work[0].state).end is None:
            raise SetupError("This run has no result: it never started, or its journal failed.")
        output, action = self._work[0].output, state.decided and state.decided.action
        if output and state.end.status == "done" and isinstance(action, FinalAnswer):
            return state.result(output.parse(action.answer))
        return state.result()


def state_of(run: Run) -> RunState:
    """Of a run that has begun. It is no part of the public class."""
    return run._work[0].state


def _held(
    lease: Lease, prepare: Callable[[], Work], made: list[Work]
) -> Generator[Event, None, None]:
    """The lease is let go before the last event, so that its reader can undo or resume the run."""
    with lease:
        made.append(work := prepare())
        if work.events is None:
            return
        with closing(work.events):
            for event in work.events:
                if isinstance(event, RunFinished):
                    break
                yield event
    if work.state.changed():
        drop_stale(lease.place.home)
    if work.state.end and work.state.end.status == "done":
        work.on_done()
    yield event
