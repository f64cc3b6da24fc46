"""An SQLite database in memory, in which a model's statements can reach nothing else."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from onbelay.tools.errors import ToolError
from onbelay.tools.tables.grids import LONGEST_CELL
from onbelay.tools.text.words import normalise

ANY_CASE = "COLLATE any_case"
_SECONDS = 30
_BARRED = (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_PRAGMA, sqlite3.SQLITE_RECURSIVE)


@contextmanager
def scratch_database(check: Callable[[], None]) -> Iterator[sqlite3.Connection]:
    """SQLite's errors come out as ToolError."""
    deadline = time.monotonic() + _SECONDS

    def is_over() -> bool:
        check()
        return time.monotonic() > deadline

    def compared(first: str, second: str) -> int:
        first, second = normalise(first), normalise(second)
        return (first > second) - (first < second)

    with closing(sqlite3.connect(":memory:")) as database:
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 10 * LONGEST_CELL)
        database.create_collation("any_case", compared)
        database.set_authorizer(lambda action, *_: int(action in _BARRED))
        database.set_progress_handler(is_over, 100_000)
        try:
            yield database
        except sqlite3.Error as error:
            check()
            raise ToolError("bad_sql", f"{error}.", mendable=True) from None
