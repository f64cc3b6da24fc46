"""The journal's database: SQLite, or PostgreSQL.

Each statement commits by itself, so a frozen process holds no lock on a row, and each may be sent
twice without harm, so one whose answer was lost is simply sent again.
"""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock

from onbelay.runtime.journal.errors import JournalError
from onbelay.runtime.journal.storage.formats import FORMAT, MIGRATIONS, too_new
from onbelay.runtime.journal.storage.place import Place, keep_private


class Database(Protocol):
    now: str
    """SQL for the seconds since 1970, by the one clock that all processes share."""
    row_lock: str
    """Ends a SELECT whose rows must not change until its statement is done."""

    def execute(self, sql: str, *values: object) -> list[Any]: ...

    def unhurried(self) -> AbstractContextManager[None]:
        """For a write that a power cut may take back, as long as all later ones go with it."""

    def exclusive(self, root: Path, check: Callable[[], None]) -> AbstractContextManager[None]:
        """A lock among machines on a folder and all below. `check` is called while waiting."""

    def compact(self) -> None: ...

    def close(self) -> None: ...


def connect(place: Place) -> Database:
    with _explained(place.home):
        place.seal()
    if place.url is None:
        return Sqlite(place.home)
    try:
        from onbelay.runtime.journal.storage.postgres import Postgres
    except ImportError:
        raise JournalError(
            "A journal in PostgreSQL needs the workers extra: pip install 'onbelay[workers]'."
        ) from None
    return Postgres(place.url)


class Sqlite:
    now, row_lock = "((julianday('now') - 2440587.5) * 86400)", ""

    def __init__(self, home: Path) -> None:
        self._home, self._turn = home, threading.RLock()
        with _explained(home):
            # The heartbeat has a thread of its own, and a run may be advanced from several.
            self._connection = sqlite3.connect(
                home / "journal.sqlite", timeout=30, isolation_level=None, check_same_thread=False
            )
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise

    def _prepare(self) -> None:
        if self._format() < FORMAT:
            with FileLock(self._home / "journal.lock", mode=0o600):
                for suffix in ("", "-wal", "-shm"):
                    keep_private(self._home / f"journal.sqlite{suffix}")
                if (found := self._format()) < FORMAT:
                    steps = "".join(MIGRATIONS[found:])
                    self._connection.execute("PRAGMA journal_mode = WAL")
                    self._connection.executescript(
                        f"BEGIN IMMEDIATE; {steps.format(key='INTEGER PRIMARY KEY', bytes='BLOB')}"
                        f"PRAGMA user_version = {FORMAT}; COMMIT;"
                    )
        if (found := self._format()) > FORMAT:
            raise too_new(self._home / "journal.sqlite", found)

    def _format(self) -> int:
        return int(self._connection.execute("PRAGMA user_version").fetchone()[0])

    def execute(self, sql: str, *values: object) -> list[Any]:
        with self._turn, _explained(self._home):
            return self._connection.execute(sql, values).fetchall()

    @contextmanager
    def unhurried(self) -> Iterator[None]:
        with self._turn:
            self.execute("PRAGMA synchronous = NORMAL")
            try:
                yield
            finally:
                self.execute("PRAGMA synchronous = FULL")

    def exclusive(self, root: Path, check: Callable[[], None]) -> AbstractContextManager[None]:
        return nullcontext()

    def compact(self) -> None:
        self.execute("VACUUM")
        self.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._turn:
            self._connection.close()


@contextmanager
def _explained(home: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
            raise JournalError(
                f"Another process keeps the journal in {home} locked. If it is suspended, let it "
                "go on or end it."
            ) from None
        cause = error.strerror if isinstance(error, OSError) else error
        raise JournalError(
            f"The journal in {home} cannot be used: {cause}. Check that the folder is "
            "writable and the disk not full, or set ONBELAY_HOME to another folder."
        ) from None
    except sqlite3.DatabaseError:
        raise JournalError(
            f"{home / 'journal.sqlite'} is damaged. Move it away to start a new journal, or set "
            "ONBELAY_HOME to another folder."
        ) from None
