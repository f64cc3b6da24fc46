"""A run as its caller holds it."""

import asyncio
import contextvars
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

from onbelay.models.grammar.shape import Shape
from onbelay.runtime.actions import FinalAnswer
from onbelay.runtime.journal.events import Event, RunFinished
from onbelay.runtime.journal.lease import Lease
from onbelay.runtime.journal.result import Output, Result
from onbelay.runtime.journal.state import RunState
from onbelay.tools.calling.invoke import CALLERS_LOOP
from onbelay.tools.disk.caches import drop_stale
from onbelay.tools.errors import SetupError

T = TypeVar("T")


@dataclass(frozen=True)
class Work:
    """A run that is put together. One that has nothing left to do has no events."""

    state: RunState
    output: Shape | None = None
    events: Generator[Event, None, None] | None = None
    on_done: Callable[[], None] = lambda: None
    cancel: Callable[[], None] = lambda: None


class Run(Generic[Output]):
    """A run's events. It starts with the first `next`, and closing it cancels the run."""

    def __init__(self, lease: Lease, prepare: Callable[[], Work]) -> None:
        self._work: list[Work] = []  # the generator must not refer to this object, or outlive it
        self._events = _held(lease, prepare, self._work)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        return next(self._events)

    def close(self) -> None:
        self._events.close()

    def result(self) -> Result[Output]:
        """Run to the end, if it is not there yet, and return the result."""
        for _ in self:
            pass
        if not self._work or (state := self._work[0].state).end is None:
            raise SetupError("This run has no result: it never started, or its journal failed.")
        output, action = self._work[0].output, state.decided and state.decided.action
        if output and state.end.status == "done" and isinstance(action, FinalAnswer):
            return state.result(output.parse(action.answer))
        return state.result()


class AsyncRun(Generic[Output]):
    """A run's events, for `async for`. The run has a thread, and its async tools the caller's loop.

    Cancelling the task that awaits it cancels the run, and so does `aclose`.
    """

    def __init__(self, start: Callable[[], Run[Output]]) -> None:
        self._start, self._context = start, contextvars.copy_context()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="onbelay-run")
        self._run: Run[Output] | None = None
        self._is_over = False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        try:
            event = None if self._is_over else await self._in_thread(self._next)
        except BaseException:
            await self.aclose()
            raise
        if event is None:
            await self.aclose()
            raise StopAsyncIteration
        return event

    async def result(self) -> Result[Output]:
        """Run to the end, if it is not there yet, and return the result."""
        async for _ in self:
            pass
        if self._run is None:
            raise SetupError("This run has no result: it never started.")
        return self._run.result()

    async def aclose(self) -> None:
        if self._is_over:
            return
        self._is_over = True
        for work in self._run._work if self._run else ():
            work.cancel()
        closed = self._in_thread(lambda: self._run.close() if self._run else None)
        self._thread.shutdown(wait=False)
        await asyncio.shield(closed)

    def _next(self) -> Event | None:
        self._run = self._run or self._start()
        return next(self._run, None)

    def _in_thread(self, work: Callable[[], T]) -> "asyncio.Future[T]":
        loop = asyncio.get_running_loop()

        def on_this_loop() -> T:
            CALLERS_LOOP.set(loop)
            return work()

        return loop.run_in_executor(self._thread, self._context.run, on_this_loop)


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
    if work.state.has_changed_files:
        drop_stale(lease.place.home)
    if work.state.end and work.state.end.status == "done":
        work.on_done()
    yield event
