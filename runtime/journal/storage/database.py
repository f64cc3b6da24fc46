"""The journal's database: SQLite, or PostgreSQL.

Each statement commits by itself, so a frozen process holds no lock on a row, and each may be sent
twice without harm, so one whose answer was lost is simply sent again.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from onbelay.runtime.journal.errors import JournalError

MIGRATIONS = (
    """
    CREATE TABLE events (
        id {key}, run_id TEXT NOT NULL, type TEXT NOT NULL, data TEXT NOT NULL
    );
    CREATE INDEX events_by_run ON events (run_id, id);
    CREATE INDEX events_by_type ON events (type, id);
    """,
    """
    ALTER TABLE events ADD COLUMN token TEXT;
    CREATE UNIQUE INDEX events_once ON events (token);
    CREATE INDEX events_by_run_and_type ON events (run_id, type, id);
    CREATE TABLE leases (
        id {key}, run_id TEXT NOT NULL UNIQUE, queue TEXT, epoch INTEGER NOT NULL DEFAULT 0,
        holder TEXT, expires DOUBLE PRECISION NOT NULL DEFAULT 0,
        deaths INTEGER NOT NULL DEFAULT 0, calls INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX leases_by_queue ON leases (queue, id);
    CREATE TABLE files (
        run_id TEXT NOT NULL, name TEXT NOT NULL, part INTEGER NOT NULL, parts INTEGER NOT NULL,
        data {bytes} NOT NULL, PRIMARY KEY (run_id, name, part)
    );
    """,
    "",  # 3 has further events and fields, which a release that reads only 2 would misread
    "",  # in 4, a call only drafts its changes. A reader of 3 could not undo them
)
"""From each format to the next, starting with none. The same statements run on both databases."""
FORMAT = len(MIGRATIONS)


class Database(ABC):
    now: str
    """SQL for the seconds since 1970, by the one clock that all processes share."""
    row_lock = ""
    """Ends a SELECT whose rows must not change until its statement is done."""
    _connection: Any

    def __init__(self, name: object) -> None:
        """Brings the open connection's tables to the present format. `name` is for errors."""
        self._turn = threading.RLock()
        try:
            if self._read_format() < FORMAT:
                self._migrate()
            if (found := self._read_format()) > FORMAT:
                raise JournalError(
                    f"{name} has format {found}, and this onbelay reads up to format {FORMAT}. "
                    "Upgrade onbelay, or use another ONBELAY_HOME or ONBELAY_JOURNAL."
                )
        except BaseException:
            self.close()
            raise

    @abstractmethod
    def _read_format(self) -> int: ...

    @abstractmethod
    def _migrate(self) -> None:
        """Under a lock, as another process may be doing the same."""

    @abstractmethod
    def execute(self, sql: str, *values: object) -> list[Any]: ...

    def without_sync(self) -> AbstractContextManager[None]:
        """For a write that a power cut may take back, as long as all later ones go with it.

        A server offers none: its writer outlives a crash, and would not know of the loss.
        """
        return nullcontext()

    def lock_folder(self, root: Path, check: Callable[[], None]) -> AbstractContextManager[None]:
        """A lock among machines on a folder and all below. `check` is called while waiting."""
        return nullcontext()

    def compact(self) -> None:  # noqa: B027
        """Give back the space of deleted rows. A server does that by itself."""

    def close(self) -> None:
        with self._turn:
            self._connection.close()
