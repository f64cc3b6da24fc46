"""Runs that wait for the one model, and take their turns in order.

A run that needs a person gives up its turn. Its state is in the journal, and an answer resumes it.
"""

import asyncio
import hashlib
import logging
import threading
import time
from collections.abc import AsyncGenerator, Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from onbelay.models.errors import ModelError
from onbelay.models.grammar.shape import Shape
from onbelay.models.model import Progress
from onbelay.runtime.agent import Agent, OnProgress
from onbelay.runtime.agent_file import AgentFile
from onbelay.runtime.aids import Effort
from onbelay.runtime.journal.errors import JournalError
from onbelay.runtime.journal.events import Event
from onbelay.runtime.journal.lease import Lease
from onbelay.runtime.journal.settings import Settings
from onbelay.runtime.journal.state import ENDED, RunState
from onbelay.runtime.journal.storage.place import Place
from onbelay.runtime.journal.store import Journal, new_run_id
from onbelay.runtime.limits import Limits
from onbelay.runtime.profile import Profile
from onbelay.runtime.recall.remembering import Remembering
from onbelay.runtime.run import Run
from onbelay.runtime.server.errors import ApiError
from onbelay.runtime.traces.changes import RunChanges
from onbelay.tools.access.sandbox_settings import Sandbox
from onbelay.tools.changes.selection import select_changes
from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.files.paths import Paths

R = TypeVar("R")
T = TypeVar("T", Limits, Sandbox)
_KEPT_UNJOURNALLED = 200
_POLL_SECONDS = 0.05


@dataclass
class Job:
    """One turn of a run at the model."""

    run_id: str
    agent: Agent
    detached: bool
    goal: str
    events: list[Event] = field(default_factory=list)
    earlier: int = 0
    """How many of the events are from earlier turns."""
    progress: Progress | None = None
    started: bool = False
    over: bool = False
    cancelled: bool = False
    error: ApiError | None = None
    followers: int = 0
    queued_at: float = field(default_factory=time.time)

    def cancel(self) -> None:
        self.cancelled = True
        self.over |= not self.started
        self.agent.cancel()

    async def follow(self, seen: int = 0) -> AsyncGenerator[Event | Progress | None, None]:
        """Its events from number `seen` on, with progress between them, and None while idle.

        When its last follower leaves, the run is cancelled.
        """
        self.followers, shown = self.followers + 1, None
        try:
            while not self.over or self.events[seen:]:
                if self.events[seen:]:
                    seen += 1
                    yield self.events[seen - 1]
                else:
                    yield (shown := self.progress) if shown != self.progress else None
                    await asyncio.sleep(_POLL_SECONDS)
        finally:
            self.followers -= 1
            if not (self.over or self.followers or self.detached):
                self.cancel()


def waiting_id(run: RunState) -> str | None:
    """A name for this one wait for a person."""
    return f"{run.end.at * 1e6:.0f}"[-8:] if run.end and run.end.status == "needs_human" else None


def _lower_limits(settings: T, wishes: Mapping[str, Any]) -> T:
    numbers: dict[str, Any] = {key: n for key, n in wishes.items() if isinstance(n, int | float)}
    most = {key: n for key, n in vars(settings).items() if n is not None}
    return replace(settings, **{key: min(n, most.get(key, n)) for key, n in numbers.items()})


class Scheduler:
    def __init__(self, file: AgentFile, parts: dict[str, Any], most_waiting: int) -> None:
        """`parts` are the arguments for each run's `Agent`."""
        self._file, self.parts, self._most = file, parts, most_waiting
        self._paths = Paths(Path(parts["workspace"]), parts["permissions"], [])
        self._jobs: dict[str, Job] = {}
        self._turns = ThreadPoolExecutor(1, thread_name_prefix="onbelay-scheduler")
        self._lock = threading.RLock()
        self.refusals: dict[str, str] = {}
        """By run, why its latest resume did not begin. Its sender may not have waited for that."""
        self.revision = 0
        """Rises whenever a run or a file may have changed, so that a client knows to look again."""

    def make_agent(self, workspace: str, wishes: Settings, effort: Effort | None) -> Agent:
        """A request, or the run that it resumes, may narrow what the server allows."""
        parts = self.parts | self._file.options(self._folder(workspace))
        if wishes.limits.get("max_reply_tokens"):
            most = Profile(parts["model"].context, parts["limits"]).reply
            parts["limits"] = replace(parts["limits"], max_reply_tokens=most)
        parts["limits"] = _lower_limits(parts["limits"], wishes.limits)
        parts["sandbox"] = _lower_limits(parts["sandbox"] or Sandbox(), wishes.sandbox)
        if wishes.permissions.get("read_only"):
            parts["permissions"] = replace(parts["permissions"], read_only=True)
        parts["readings"] = [*dict.fromkeys([*wishes.readings, *parts["readings"]])]
        parts["effort"] = effort or parts["effort"]
        own = wishes.instructions.removeprefix(parts["instructions"].strip())
        parts["instructions"] += f"\n{own.lstrip()}"
        return Agent(**parts)

    @property
    def has_memory(self) -> bool:
        return self.parts.get("memory") is not None

    def recall(self, query: str, workspace: str, limit: int) -> list[dict[str, Any]]:
        """The notes that a run in this folder could be given."""
        agent = self.make_agent(workspace, Settings(goal=""), None)
        notes = Remembering(self.parts["memory"], agent._box, "")
        return notes.search(query, limit)

    def _folder(self, workspace: str) -> Path:
        root, permissions = self._paths.root, self._file.permissions
        try:
            folder = (root / self._paths.resolve(workspace or ".")).resolve()
        except ToolError:
            folder = None
        if folder is None or not folder.is_relative_to(root) or not folder.is_dir():
            raise ApiError(
                403, "bad_workspace", "The workspace must be a folder in the server's root."
            )
        if permissions.depends_on_root and folder != root:
            raise ApiError(403, "bad_workspace", "This agent's permissions hold only for the root.")
        return folder

    def start(
        self, agent: Agent, goal: str, detached: bool = False, key: str = "", **options: Any
    ) -> Job:
        """A request that is sent again with the same `key` gets the run that it has started."""
        if not goal.strip():
            raise ApiError(400, "empty_goal", "The goal is empty. Say what you want done.")
        if options.get("output") is not None:
            Shape(options["output"]).check_grammar()
        stream = partial(agent.stream, goal, **options)
        return self.begin(agent, goal, detached, key, lambda watch: stream(on_progress=watch))

    def begin(
        self, agent: Agent, goal: str, detached: bool, key: str, make: Callable[[OnProgress], Run]
    ) -> Job:
        """Of any kind of run."""
        named = hashlib.sha256(ascii((self._paths.root, key)).encode()).hexdigest()[:12]
        job = Job(run_id := named if key else new_run_id(), agent, detached, goal)
        agent._new_id = lambda: run_id
        with self._lock:
            with suppress(ApiError):
                if key and (self.job(run_id) or self.history(run_id)):
                    return self.job(run_id) or replace(job, over=True)
            return self._queue(job, make)

    def resume(self, run_id: str, wait_id: str | None, detached: bool = False, **reply: Any) -> Job:
        """A reply that is sent twice must not settle the run's next approval too."""
        with self._lock:
            return self._resume(run_id, wait_id, detached, reply)

    def _resume(
        self, run_id: str, wait_id: str | None, detached: bool, reply: dict[str, Any]
    ) -> Job:
        if not (history := self.history(run_id)):
            raise ApiError(409, "not_waiting", "The run has not begun.")
        run = RunState.of(history)
        takes_text = run.question or (run.asked and run.asked.approval.takes_feedback)
        waits = {"approve": run.asked, "answer": takes_text} if waiting_id(run) else {}
        if run.keeps_a_draft and run.end and run.end.status in ENDED:
            waits = {"answer": True}
        if not all(map(waits.get, reply)) or wait_id not in (None, waiting_id(run)):
            raise ApiError(409, "not_waiting", "The run does not wait for that. Look at it again.")
        if isinstance(only := reply.get("approve"), list):
            select_changes(RunChanges(run, Place.of()).net, only)
        settings = run.settings or Settings(goal="")
        agent = self.make_agent(run.start.workspace, settings, settings.effort)
        return self._queue(
            Job(run_id, agent, detached, run.start.goal, history, len(history)),
            lambda watch: agent.stream_resumed(run_id, **reply, on_progress=watch),
        )

    def dismiss(self, run_id: str) -> None:
        """End a run that waits for a person."""
        with Lease(Place.of(), run_id) as lease:
            if waiting_id(run := RunState.of(lease.events())):
                lease.finish(run, "cancelled", "The run was cancelled.")

    def job(self, run_id: str) -> Job | None:
        return self._jobs.get(run_id)

    def history(self, run_id: str) -> list[Event]:
        """Of any run in the root, also one from before a restart."""
        job = self.job(run_id)
        if job and not (job.over and job.events):
            return list(job.events)
        try:
            with Journal() as journal:
                events = journal.events(run_id)
            start = RunState.of(events[:1]).start
            if start.run_id == run_id and Path(start.workspace).is_relative_to(self._paths.root):
                return events
        except JournalError:
            pass
        raise ApiError(404, "no_such_run", "There is no run with that id in this server's root.")

    def _queue(self, job: Job, begin: Callable[[OnProgress], Run]) -> Job:
        with self._lock:
            live = [other.run_id for other in self._jobs.values() if not other.over]
            if job.run_id in live:
                raise ApiError(409, "under_way", "The run is under way. Wait, or cancel it.")
            if len(live) > self._most:
                raise ApiError(429, "queue_full", f"{len(live)} runs are ahead. Try again later.")
            for name in list(self._jobs)[:-_KEPT_UNJOURNALLED]:
                if self._jobs[name].over:
                    del self._jobs[name]
            self._jobs[job.run_id] = job
            self.refusals.pop(job.run_id, None)
            self._turns.submit(self._work, job, begin)
            self.revision += 1
        return job

    def _work(self, job: Job, begin: Callable[[OnProgress], Run]) -> None:
        job.started = True
        try:
            if job.cancelled:
                return
            with closing(begin(lambda progress: setattr(job, "progress", progress))) as run:
                for event in run:
                    job.events.append(event)
                    if job.cancelled:  # it may have come before the run could hear it
                        job.agent.cancel()
        except (SetupError, ModelError) as error:
            job.error = ApiError(400, "unusable", str(error))
        except Exception as error:
            logging.getLogger("onbelay").error("Run %s failed: %r", job.run_id, error)
            job.error = ApiError(500, "failed", str(error))
        finally:
            if job.error and 0 < job.earlier == len(job.events):
                self.refusals[job.run_id] = str(job.error)
            job.over = True
            self.revision += 1
            if job.events and (not job.error or len(job.events) == job.earlier):
                with self._lock:
                    if self._jobs.get(job.run_id) is job:
                        del self._jobs[job.run_id]

    def take_turn(self, work: Callable[[], R]) -> "Future[R]":
        """Other work on the model, after the runs that wait and before any later one."""
        return self._turns.submit(work)

    def cancel_all(self) -> None:
        for job in list(self._jobs.values()):
            job.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel_all()
        self._turns.shutdown()
