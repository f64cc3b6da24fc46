"""DuckDB, offline, bounded and stoppable."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MEMORY_MB = 500


@contextmanager
def connection(spill: Path, check: Callable[[], None]) -> Iterator["DuckDBPyConnection"]:
    import duckdb

    settings = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "memory_limit": f"{MEMORY_MB}MB",
        "threads": 2,  # each one needs memory of its own
        "temp_directory": str(spill / "spill"),
        "max_temp_directory_size": "8GB",
    }
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            try:
                check()
            except BaseException:
                with suppress(duckdb.Error):
                    database.interrupt()

    with duckdb.connect(config=settings) as database:  # type: ignore[arg-type]
        database.execute("SET enable_progress_bar = false")
        watcher = threading.Thread(target=watch, name="onbelay-sql", daemon=True)
        watcher.start()
        try:
            yield database
        except duckdb.InterruptException:
            check()
            raise
        finally:
            done.set()
            watcher.join()
