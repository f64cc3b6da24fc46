"""Advancing queued runs, one at a time, with a model that is loaded once."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from onbelay.models.model import Model
from onbelay.runtime.journal.errors import JournalError, RunTaken, Unreadable
from onbelay.runtime.journal.events import Resumed, RunFinished
from onbelay.runtime.journal.lease import Lease
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.journal.storage.place import Place
from onbelay.runtime.journal.store import Journal
from onbelay.runtime.loop import Observer
from onbelay.runtime.recall.memory import Memory
from onbelay.runtime.workers.queue import list_waiting
from onbelay.runtime.workers.resume import resume_recorded
from onbelay.tools.errors import SetupError
from onbelay.tools.tool import Tool

MOST_DEATHS = 3


@dataclass(frozen=True)
class Worker:
    model: Model
    tools: Sequence[Tool] | None
    memory: Memory | None
    observers: Sequence[Observer]
    place: Place
    queue: str
    lease_seconds: float
    say: Callable[[str], None]
    stopping: threading.Event = field(default_factory=threading.Event)
    """Once it is set, the run under way goes back to the queue after its step."""
    _unreadable: set[str] = field(default_factory=set)

    def list_waiting(self) -> list[str]:
        with Journal(self.place.home, self.place.url) as journal:
            return [run for run in list_waiting(journal, self.queue) if run not in self._unreadable]

    def drain(self) -> None:
        try:
            while not self.stopping.is_set() and any(map(self._take_run, self.list_waiting())):
                pass
        except JournalError as error:
            self.say(f"{error} Trying again.")

    def _take_run(self, run_id: str) -> bool:
        with ExitStack() as stack:
            try:
                lease = stack.enter_context(Lease(self.place, run_id, self.lease_seconds))
            except RunTaken:
                return False
            try:
                self._advance(lease)
            except RunTaken as taken:
                self.say(str(taken))
            except Unreadable as error:
                self._unreadable.add(run_id)
                self.say(f"Run {run_id}: left for another worker. {error}")
        return True

    def _advance(self, lease: Lease) -> None:
        run, reason = RunState.of(lease.events()), None
        if not lease.is_in_queue or run.taken_back or (run.end and run.end.status != "cancelled"):
            lease.leave_queue()
        elif lease.deaths >= MOST_DEATHS:
            where = _describe_position(run)
            reason = f"Set aside: {lease.deaths} workers in a row died or froze {where}."
        else:
            try:
                self._follow(lease, run)
            except JournalError:
                raise
            except Exception as error:  # the next worker would only meet it again
                reason = str(error) if isinstance(error, SetupError) else repr(error)
                run = RunState.of(lease.events())
        if reason:
            if not (run.end and run.end.status == "failed"):
                lease.finish(run, "failed", reason)
            self.say(f"Run {lease.run_id}: failed. {reason}")

    def _follow(self, lease: Lease, run: RunState) -> None:
        assert run.settings
        memory = self.memory if run.settings.memory else None
        options = {"memory": memory, "observers": self.observers}
        with closing(
            resume_recorded(lease, run, run.settings, self.model, self.tools, options)
        ) as events:
            for event in events:
                if isinstance(event, Resumed):
                    how = f"going on after step {event.step}" if run.resumed else "begun"
                    self.say(f"Run {lease.run_id}: {how}")
                elif isinstance(event, RunFinished):
                    self.say(f"Run {lease.run_id}: {event.status}")
                elif event.type == "step_started" and self.stopping.is_set():
                    self.say(f"Run {lease.run_id}: back in the queue")
                    break


def _describe_position(run: RunState) -> str:
    caught = [attempt.call.tool_name for attempt in run.attempts() if attempt.outcome is None]
    return f"in a call to {caught[0]}" if caught else f"at step {run.count + 1}"
