"""The right to advance one run. One process has it at a time.

Each taker raises the run's epoch, and every write names the epoch that it was made under. So a
process that froze and lost the lease cannot write when it wakes.
"""

import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from time import time
from typing import Self

from filelock import FileLock, Timeout

from onbelay.runtime.journal.errors import JournalError, RunTaken
from onbelay.runtime.journal.events import (
    CallFinished,
    Decided,
    Event,
    RunFinished,
    RunStarted,
    RunUndone,
    StepStarted,
)
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.journal.storage.database import Database
from onbelay.runtime.journal.storage.files import Files
from onbelay.runtime.journal.storage.place import Place
from onbelay.runtime.journal.store import Journal, database_of, serialise_event
from onbelay.runtime.limits import Status
from onbelay.tools.changes.locks import locked

SECONDS = 30.0
"""A holder that is silent for this long may be replaced."""
_NO_EFFECT = (RunStarted, StepStarted, Decided)
"""These need not wait for the disk: nothing is done on them before a later event has."""


class Lease:
    """Held in a `with` block. Blocks may nest, and the outermost lets it go."""

    def __init__(self, place: Place, run_id: str, seconds: float = SECONDS) -> None:
        self.place, self.run_id, self._seconds = place, run_id, seconds
        self._held: ExitStack | None = None
        self._epoch, self._depth, self._over = 0, 0, False
        self.deaths = 0
        """Of holders in a row, with no call finished in between."""

    @classmethod
    def on(cls, place: Place, run: str) -> Self:
        """`run` is an id, the start of one, or `last`."""
        with Journal(place.home, place.url) as journal:
            return cls(place, journal.find(run))

    def __enter__(self) -> Self:
        """Raises RunTaken if a living process has it."""
        if self._held is None:
            with ExitStack() as stack:
                self._journal = stack.enter_context(Journal(self.place.home, self.place.url))
                self._database = database_of(self._journal)
                with self._database.without_sync():  # a power cut ends all its holders too
                    self._take(stack.enter_context(_hold_life_lock(self.place.home)))
                self.files = Files(self._database, self.place, self.run_id, self._epoch)
                stack.callback(self._release)
                stack.enter_context(_repeat_every(self._seconds / 4, self.check))
                self._held = stack.pop_all()
        self._depth += 1
        return self

    def __exit__(self, *exception: object) -> None:
        self._depth -= 1
        if self._held and not self._depth:
            held, self._held = self._held, None
            held.close()

    def _take(self, name: str) -> None:
        execute, now, run_id = self._database.execute, self._database.now, self.run_id
        query = f"SELECT epoch, holder, expires - {now}, deaths, calls, queue FROM leases"
        query += " WHERE run_id = ?"
        while not (rows := execute(query, run_id)):
            execute("INSERT INTO leases (run_id) VALUES (?) ON CONFLICT DO NOTHING", run_id)
        [(epoch, holder, left, deaths, calls, queue)] = rows
        self.is_in_queue = queue is not None
        if not is_free(self._database, self.place.home, holder, left):
            raise RunTaken(
                f"Another process is working on run {run_id}. Wait for it, or stop it. If it has "
                f"frozen or its machine is gone, try again in {left + 1:.0f} seconds."
            )
        if holder:
            count = "SELECT count(*) FROM events WHERE run_id = ? AND type = 'call_finished'"
            [(finished,)] = execute(count, run_id)
            self.deaths, calls = 1 + deaths * (finished == calls), finished
        self._epoch = epoch + 1
        execute(
            f"""UPDATE leases SET epoch = ?, holder = ?, expires = {now} + ?, deaths = ?, calls = ?
            WHERE run_id = ? AND epoch = ?""",
            *(self._epoch, name, self._seconds, self.deaths, calls, run_id, epoch),
        )
        if execute("SELECT holder FROM leases WHERE run_id = ?", run_id) != [(name,)]:
            raise self._taken_error()
        if holder:
            _holder_file(self.place.home, holder).unlink(missing_ok=True)

    def check(self) -> None:
        """Renew it. Raises RunTaken if it has gone to another process."""
        if not self._database.execute(
            f"""UPDATE leases SET expires = {self._database.now} + ?
            WHERE run_id = ? AND epoch = ? RETURNING 1""",
            *(self._seconds, self.run_id, self._epoch),
        ):
            raise self._taken_error()

    def events(self) -> list[Event]:
        return self._journal.events(self.run_id)

    def append(self, event: Event) -> None:
        """The files that an event speaks of are stored before it."""
        if isinstance(event, CallFinished) and event.drafted:
            self.files.upload_blobs()
        if isinstance(event, CallFinished) and event.outcome.stored_as:
            self.files.upload_result(event.outcome.stored_as)
        values = (event.type, serialise_event(event), secrets.token_hex(12))
        with self._database.without_sync() if isinstance(event, _NO_EFFECT) else nullcontext():
            written = self._database.execute(
                f"""INSERT INTO events (run_id, type, data, token)
                SELECT run_id, ?, ?, ? FROM leases
                WHERE run_id = ? AND epoch = ?{self._database.row_lock}
                ON CONFLICT DO NOTHING RETURNING 1""",
                *(*values, self.run_id, self._epoch),
            )
        if not written:
            self.check()  # if that passes, a first sending got through
        if (
            isinstance(event, RunFinished | RunUndone)
            and getattr(event, "status", "") != "cancelled"
        ):
            self.leave_queue()

    def finish(self, run: RunState, status: Status, reason: str) -> None:
        """End a run from outside its loop."""
        end = RunFinished(status=status, reason=run.with_files(reason), totals=run.totals)
        self.append(end.model_copy(update={"run_id": self.run_id, "step": run.count, "at": time()}))
        self.leave_queue()

    def leave_queue(self) -> None:
        self._over = True

    @contextmanager
    def locked(
        self, root: Path, names: Sequence[str], check: Callable[[], None] = lambda: None
    ) -> Iterator[None]:
        with locked(root, names, self.place.home, check), self._database.lock_folder(root, check):
            yield

    def secure(self) -> None:
        self.files.upload_blobs()
        self.check()

    def _release(self) -> None:
        with suppress(JournalError), self._database.without_sync():  # or it runs out by itself
            self.check()
            self.files.drop_copies()
            self._database.execute(
                f"""UPDATE leases SET holder = NULL, expires = 0{", queue = NULL" * self._over}
                WHERE run_id = ? AND epoch = ?""",
                *(self.run_id, self._epoch),
            )

    def _taken_error(self) -> RunTaken:
        return RunTaken(f"Another process has taken over run {self.run_id}, so this one stops.")


def is_free(database: Database, home: Path, holder: str | None, seconds_left: float) -> bool:
    if holder and seconds_left > 0:
        if not _is_dead(home, holder):
            return False
        database.execute("UPDATE leases SET expires = 0 WHERE holder = ?", holder)  # for all to see
    return True


def _holder_file(home: Path, holder: str) -> Path:
    return home / "locks" / f"holder-{holder.encode().hex()}"


def _is_dead(home: Path, holder: str) -> bool:
    """That can be known only of a holder that used this state folder."""
    if not _holder_file(home, holder).exists():
        return False
    try:
        with FileLock(_holder_file(home, holder), blocking=False):
            return True
    except Timeout:
        return False


@contextmanager
def _hold_life_lock(home: Path) -> Iterator[str]:
    """A name, and a lock on it that the system frees when this process ends in any way."""
    name = secrets.token_hex(8)
    try:
        with FileLock(_holder_file(home, name), thread_local=False):
            yield name
    finally:
        _holder_file(home, name).unlink(missing_ok=True)


@contextmanager
def _repeat_every(seconds: float, beat: Callable[[], None]) -> Iterator[None]:
    over = threading.Event()

    def keep_beating() -> None:
        while not over.wait(seconds):
            with suppress(JournalError):  # the run's next write reports it
                beat()

    threading.Thread(target=keep_beating, name="onbelay-lease", daemon=True).start()
    try:
        yield
    finally:
        over.set()
