"""DuckDB, offline, bounded and stoppable."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection
    from duckdb.sqltypes import DuckDBPyType

Database: TypeAlias = "DuckDBPyConnection"
SqlType: TypeAlias = "DuckDBPyType"
MEMORY_MB = 500


def connect() -> Database:
    """For a quick look into a Parquet file, with SQL of our own."""
    import duckdb

    return duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})


@contextmanager
def open_database(spill: Path, check: Callable[[], None]) -> Iterator[Database]:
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


def fetch_column(database: Database, sql: str, *parameters: object) -> list[Any]:
    return [value for (value,) in database.execute(sql, parameters).fetchall()]


def fetch_row(database: Database, sql: str) -> tuple[Any, ...]:
    return database.execute(sql).fetchall()[0]


def fetch_types(database: Database, relation: str) -> dict[str, SqlType]:
    found = database.sql(f"FROM {relation}")
    return dict(zip(found.columns, found.types, strict=True))


def create_lookup(database: Database, name: str, values: Mapping[str, object], sql: str) -> None:
    """A table with each `key`, and what `sql` selects from its JSON `value`."""
    query = f"CREATE TABLE {name} AS SELECT key, {sql} FROM json_each(?)"
    database.execute(query, [json.dumps(values)])
