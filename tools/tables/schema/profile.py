"""What a table really holds, for writing a query and for checking one."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from onbelay.tools.tables.converting.cache import Loaded
from onbelay.tools.tables.engine import connect, fetch_column
from onbelay.tools.tables.grids import quoted
from onbelay.tools.tables.reading.logs import MESSAGE, PATTERN
from onbelay.tools.tables.schema.catalogue import key

MOST_VALUES = 5000
_MOST_ROWS = 200_000


class Profile:
    """Of tables that are read as one. Their columns are named by their keys."""

    def __init__(self, tables: Sequence[Loaded]) -> None:
        self._tables = tables
        every = (column for table in tables for column in table.description.columns)
        self.columns = {key(c.name): c for c in every if key(c.name) and not c.secret}
        self._is_whole = sum(table.description.rows or 0 for table in tables) <= _MOST_ROWS

    @cached_property
    def values(self) -> dict[str, list[str]]:
        """The first distinct ones of each text column."""
        texts = [name for name, column in self.columns.items() if column.type == "VARCHAR"]
        with connect() as database:
            return {name: fetch_column(database, self._distinct(name)) for name in texts}

    def has_all_values(self, column: str) -> bool:
        return self._is_whole and len(self.values[column]) < MOST_VALUES

    def first_row(self) -> list[Any]:
        table = self._tables[0]
        cells = ", ".join(f"{quoted(c.first_variant)}::TEXT" for c in table.description.columns)
        rows = _fetch(f"SELECT {cells} FROM {table.relation} LIMIT 1")
        return list(rows[0]) if rows else []

    def kinds(self) -> list[str]:
        """Of a log: a message of each of its commonest kinds."""
        query = f"""SELECT min({MESSAGE}) FROM ({self._rows([MESSAGE, PATTERN])})
            GROUP BY string_split({PATTERN}, ' ')[:2] ORDER BY count(*) DESC, 1 LIMIT 3"""
        return [message for (message,) in _fetch(query) if message]

    def _distinct(self, column: str) -> str:
        name = quoted(column)
        return f"""SELECT DISTINCT {name} FROM ({self._rows([column])})
            WHERE length({name}) <= 200 ORDER BY 1 LIMIT {MOST_VALUES}"""

    def _rows(self, columns: Sequence[str]) -> str:
        def select(table: Loaded) -> str:
            stored = {key(c.name): c.first_variant for c in table.description.columns}
            cells = ", ".join(
                f"{quoted(stored[name]) if name in stored else 'NULL'}::TEXT AS {quoted(name)}"
                for name in columns
            )
            return f"SELECT {cells} FROM {table.relation}"

        return f"{' UNION ALL '.join(map(select, self._tables))} LIMIT {_MOST_ROWS}"


def _fetch(sql: str) -> list[tuple[Any, ...]]:
    with connect() as database:
        return database.execute(sql).fetchall()
