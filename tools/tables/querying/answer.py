"""A query's whole result, held in a table while the answer is in use."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from onbelay.tools.tables.cells import cell_text, format_digits, format_exact
from onbelay.tools.tables.engine import (
    Database,
)
from onbelay.tools.tables.grids import NATIVE
from onbelay.tools.tables.values.units import attach_unit, find_header_unit, name_unit

RESULT = "__result"
MOST_ROWS = 100_000
_MOST_CHARACTERS = 20_000_000


@dataclass(frozen=True)
class Cell:
    value: Any
    text: str | None = None
    """As its file has it."""
    unit: str | None = None
    """Unless its column's name or another cell of its row gives it."""
    zone: int | None = None

    @property
    def saved(self) -> str:
        return self.spelled(format_exact(self.value))

    def spelled(self, value: str) -> str:
        """The source's text, or else this spelling of the value with its unit or zone."""
        if self.text is not None:
            return format_digits(self.text[1:]) if self.text.startswith(NATIVE) else self.text
        if self.zone is not None and value:
            hours, minutes = divmod(abs(self.zone), 60)
            return f"{value}{'-' if self.zone < 0 else '+'}{hours:02}:{minutes:02}"
        is_named = isinstance(self.value, str) and self.unit and self.unit in value
        return attach_unit(value, self.unit) if value and not is_named else value


@dataclass
class Answer:
    database: Database
    names: list[str]
    beside: list[tuple[int, str]]
    """The columns `text3`, `unit3` and so on that stand beside `value3`."""
    notes: list[str] = field(default_factory=list)

    def column(self, index: int, what: str) -> str:
        return f"{what}{index}" if (index, what) in self.beside else "NULL::VARCHAR"

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self.database.sql(sql).fetchall()

    @cached_property
    def count(self) -> int:
        return int(self.fetch(f"SELECT count(*) FROM {RESULT}")[0][0])

    @cached_property
    def types(self) -> list[str]:
        return [str(kind) for kind in self.database.sql(f"FROM {RESULT}").types[: len(self.names)]]

    @cached_property
    def rows(self) -> list[tuple[Any, ...]]:
        """The first, as they are to be shown."""
        return self.shown("true")

    def shown(self, condition: str) -> list[tuple[Any, ...]]:
        if not self.beside:
            return list(self._stored(condition))
        return [
            tuple(cell.spelled(cell_text(cell.value)) or cell.value for cell in row)
            for row in self.cells(condition)
        ]

    def cells(self, condition: str = "true") -> Iterator[list[Cell]]:
        width, in_header = len(self.names), list(map(find_header_unit, self.names))
        for row in self._stored(condition):
            extras: list[dict[str, Any]] = [{} for _ in range(width)]
            for (index, what), extra in zip(self.beside, row[width:], strict=True):
                if what != "unit" or not (
                    extra == in_header[index] or _has_unit(row[:width], extra)
                ):
                    extras[index][what] = extra
            yield [Cell(value, **extra) for value, extra in zip(row, extras, strict=False)]

    def _stored(self, condition: str) -> Iterator[tuple[Any, ...]]:
        cursor = self.database.execute(f"FROM {RESULT} WHERE {condition} LIMIT {MOST_ROWS}")
        size = 0
        while size < _MOST_CHARACTERS and (batch := cursor.fetchmany(100)):
            size += len(str([row[: len(self.names)] for row in batch]))
            yield from batch


def _has_unit(row: tuple[Any, ...], unit: str | None) -> bool:
    return any(isinstance(v, str) and unit in (v.lower(), name_unit(v[:9])) for v in row)
