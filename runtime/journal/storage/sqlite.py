"""The journal in a SQLite file in the state folder."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from onbelay.runtime.journal.errors import JournalError
from onbelay.runtime.journal.storage.database import FORMAT, MIGRATIONS, Database
from onbelay.runtime.journal.storage.place import keep_private


class Sqlite(Database):
    _connection: sqlite3.Connection
    now = "((julianday('now') - 2440587.5) * 86400)"

    def __init__(self, home: Path) -> None:
        self._home, file = home, home / "journal.sqlite"
        with explain_errors(home):
            # The heartbeat has a thread of its own, and a run may be advanced from several.
            self._connection = sqlite3.connect(
                file, timeout=30, isolation_level=None, check_same_thread=False
            )
            super().__init__(file)

    def _read_format(self) -> int:
        return int(self._connection.execute("PRAGMA user_version").fetchone()[0])

    def _migrate(self) -> None:
        with FileLock(self._home / "journal.lock", mode=0o600):
            for suffix in ("", "-wal", "-shm"):
                keep_private(self._home / f"journal.sqlite{suffix}")
            if (found := self._read_format()) < FORMAT:
                steps = "".join(MIGRATIONS[found:]).format(key="INTEGER PRIMARY KEY", bytes="BLOB")
                self._connection.execute("PRAGMA journal_mode = WAL")
                self._connection.executescript(
                    f"BEGIN IMMEDIATE; {steps}PRAGMA user_version = {FORMAT}; COMMIT;"
                )

    def execute(self, sql: str, *values: object) -> list[Any]:
        with self._turn, explain_errors(self._home):
            return self._connection.execute(sql, values).fetchall()

    @contextmanager
    def without_sync(self) -> Iterator[None]:
        with self._turn:
            self.execute("PRAGMA synchronous = NORMAL")
            try:
                yield
            finally:
                self.execute("PRAGMA synchronous = FULL")

    def compact(self) -> None:
        self.execute("VACUUM")
        self.execute("PRAGMA wal_checkpoint(TRUNCATE)")


@contextmanager
def explain_errors(home: Path) -> Iterator[None]:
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
