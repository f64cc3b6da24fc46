"""What is known of a converted table, and where its Parquet file keeps each thing."""

import re
from collections.abc import Collection

from pydantic import Field

from onbelay.tools.calling.calls import Record
from onbelay.tools.tables.readings import Ambiguity

FEW_VALUES = 12
NUMERIC = re.compile(r"U?(?:TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL[^\[]*")
MAYBE_TOTAL = "maybe_total"
"""The stored column that marks the rows which may be totals."""
PLACE = "place"
"""The stored column with each row's place in its file, from 0."""


class Column(Record):
    name: str
    type: str
    values: tuple[str, ...] = ()
    """All of them, if it is text and they are few."""
    low: str | None = None
    high: str | None = None
    notes: tuple[str, ...] = ()
    stored: dict[str, str] = Field(default_factory=dict)
    """Its values' stored column, by the readings that it is for, with spaces between them."""
    beside: dict[str, str] = Field(default_factory=dict)
    """The stored columns of each value's source `text`, its `unit` and its `zone`, if any."""
    units: tuple[str, ...] = ()
    is_measure: bool = False
    """Its units are no currencies."""
    is_bare_amount: bool = False
    """It is named as money, and has no currency."""
    names_currencies: bool = False
    """It has several."""
    priced_fields: dict[str, str] = Field(default_factory=dict)
    """Of nested records: each field with an amount, and the field that names its currency."""
    zones: tuple[int, ...] = ()
    """In minutes east of UTC."""
    unordered: bool = False
    """It stands for numbers or dates, and had to stay text."""
    secret: bool = False
    uncalculated: bool = False

    @property
    def is_number(self) -> bool:
        return bool(NUMERIC.fullmatch(self.type))

    @property
    def is_date(self) -> bool:
        return self.type in ("DATE", "TIMESTAMP")

    @property
    def first_variant(self) -> str:
        return next(iter(self.stored.values()))

    def variants(self, readings: Collection[str]) -> list[str]:
        """The stored columns that agree best with these readings."""
        agreement = {
            s: sum(r in readings for r in names.split()) for names, s in self.stored.items()
        }
        return [stored for stored, count in agreement.items() if count == max(agreement.values())]


class Extent(Record):
    """Where a table stands in its file, for writing an edit back. Places count from 0."""

    top: int
    """The place of its first header row."""
    start: int
    """The place below its header and its row of units."""
    headers: tuple[int, ...]
    """The row with its names, and those that repeat it."""
    sections: tuple[int, ...]
    """The headers that start a further section."""
    columns: tuple[int, ...]
    """The place of each column. That of sections, which comes last, has none."""
    summaries: dict[int, tuple[str | None, ...]]
    """The typed cells of each row of totals or statistics, and of each that may be one."""
    has_neighbours: bool
    """Another table stands beside it."""


class Description(Record):
    rows: int | None
    columns: tuple[Column, ...]
    notes: tuple[str, ...] = ()
    separator: str = ""
    ambiguities: dict[str, Ambiguity] = Field(default_factory=dict)
    """By the kind of doubt."""
    proven: tuple[str, ...] = ()
    """The readings that its own values prove."""
    hides_secrets: bool = False
    extent: Extent | None = None
