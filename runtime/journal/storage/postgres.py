"""The journal's connection to PostgreSQL, which outlasts a restart of the server."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from onbelay.runtime.journal.errors import JournalError
from onbelay.runtime.journal.storage.database import FORMAT, MIGRATIONS, Database

PATIENCE = 120.0
"""Seconds for which a server that went away is waited for."""
_PAUSE = 0.25
_SOCKET = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000}


class Postgres(Database):
    _connection: psycopg.Connection[Any]
    now, row_lock = "extract(epoch FROM clock_timestamp())", " FOR SHARE"

    def __init__(self, url: str) -> None:
        self._held: dict[int, str] = {}
        try:
            self._options: dict[str, Any] = _SOCKET | conninfo_to_dict(url)
        except psycopg.Error:  # its message would quote the password
            raise JournalError(
                "The journal's URL cannot be read. Write it as postgresql://USER@HOST:PORT/NAME."
            ) from None
        self._name = "/".join(str(self._options.get(key, "")) for key in ("host", "dbname"))
        with self._explain_errors():
            self._connect()
            super().__init__(f"The journal in {self._name}")

    def _connect(self) -> None:
        self._connection = psycopg.connect(autocommit=True, **self._options)
        self._connection.execute("SET search_path TO onbelay")
        for key, kind in self._held.items():
            self._connection.execute(f"SELECT pg_advisory_lock{kind}(%s)", [key])

    def _migrate(self) -> None:
        with self._connection.transaction():
            self._connection.execute("SELECT pg_advisory_xact_lock(%s)", [_lock_key("format")])
            self._connection.execute(
                "CREATE SCHEMA IF NOT EXISTS onbelay;"
                "CREATE TABLE IF NOT EXISTS formats (format INTEGER NOT NULL)"
            )
            for number in range(self._read_format(), FORMAT):
                step = MIGRATIONS[number].format(key="BIGSERIAL PRIMARY KEY", bytes="BYTEA")
                self._connection.execute(f"{step} INSERT INTO formats VALUES ({number + 1})")

    def _read_format(self) -> int:
        if self._connection.execute("SELECT to_regclass('formats')").fetchall() == [(None,)]:
            return 0
        return self._connection.execute("SELECT max(format) FROM formats").fetchall()[0][0] or 0

    def execute(self, sql: str, *values: object) -> list[Any]:
        with self._turn, self._explain_errors():
            deadline = time.monotonic() + PATIENCE
            while True:
                try:
                    if self._connection.broken:
                        self._connect()
                    cursor = self._connection.execute(sql.replace("?", "%s"), values)
                    return cursor.fetchall() if cursor.description else []
                except psycopg.OperationalError:
                    if not self._connection.broken or time.monotonic() > deadline:
                        raise
                    time.sleep(_PAUSE)

    @contextmanager
    def lock_folder(self, root: Path, check: Callable[[], None]) -> Iterator[None]:
        with ExitStack() as stack:
            for folder in [*reversed(root.parents), root]:
                key, kind = _lock_key(str(folder)), "" if folder == root else "_shared"
                while not self.execute(f"SELECT pg_try_advisory_lock{kind}(?)", key)[0][0]:
                    check()
                    time.sleep(0.02)
                self._held[key] = kind
                stack.callback(self._unlock, key)
            yield

    def _unlock(self, key: int) -> None:
        kind = self._held.pop(key)
        with suppress(JournalError):  # it went with the connection
            self.execute(f"SELECT pg_advisory_unlock{kind}(?)", key)

    @contextmanager
    def _explain_errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise JournalError(
                f"The journal in {self._name} cannot be used: {cause}. Check that PostgreSQL is "
                "running, and that ONBELAY_JOURNAL names a database that this user may change."
            ) from None


def _lock_key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(ascii(name).encode()).digest()[:8], signed=True)
