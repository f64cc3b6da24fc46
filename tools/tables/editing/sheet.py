"""One table of a file as it is edited, and what an edit does to it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from onbelay.tools.errors import ToolError
from onbelay.tools.tables.editing.spelling import Spelling, Value, spellings_of
from onbelay.tools.tables.grids import NATIVE, Grid
from onbelay.tools.tables.layout import Layout
from onbelay.tools.tables.totals import LABEL

MOST_CELLS = 2_000_000
_SPACES = " \t\u00a0"  # and not the mark of a native number, which Python takes for one


@dataclass(frozen=True)
class Sheet:
    """A row is known by its place in the file, from 0."""

    name: str
    """What SQL calls it."""
    columns: list[str]
    header: int | None
    rows: dict[int, list[str]]
    """Without empty rows and `totals`."""
    totals: list[int]
    separator: str

    @classmethod
    def of(cls, name: str, cells: list[list[str]], separator: str = "") -> "Sheet":
        if sum(map(len, cells)) > MOST_CELLS:
            raise ToolError("too_large", f"{name} has over {MOST_CELLS:,} cells, too many to edit.")
        try:
            layout = Layout(Grid(iter(cells), separator))
            body = dict(enumerate(layout.body(), layout.start))
        except ValueError as error:
            raise ToolError("unreadable", f"{name} cannot be edited: {error}.") from None
        filled = {place: row for place, row in body.items() if any(map(str.strip, row))}
        first = min(filled, default=0)
        for place, row in filled.items():  # a footer, or the next table, is left as it is
            is_apart = place - 1 not in filled and place > first
            if is_apart and (row == layout.header or (row[1:] and not "".join(row[1:]).strip())):
                filled = {other: cells for other, cells in filled.items() if other < place}
                break
        totals = [place for place, row in filled.items() if _is_a_total(row)]
        for place in totals:
            del filled[place]
        return cls(name, layout.names, layout.header_row, filled, totals, separator)

    @cached_property
    def spellings(self) -> list[Spelling]:
        columns = [
            [row[i].strip(_SPACES) for row in self.rows.values()] for i in range(len(self.columns))
        ]
        return spellings_of(columns, self.separator)

    def values(self, place: int) -> list[Value]:
        pairs = zip(self.spellings, self.rows[place], strict=True)
        return [spelling.read(cell.strip(_SPACES)) for spelling, cell in pairs]

    @property
    def end(self) -> int:
        """The place of the last row, or of the header if there is none."""
        return max(self.rows, default=self.header or 0)


@dataclass
class Edit:
    columns: list[tuple[int | None, str]]
    """Each with the index that it had, unless it is new."""
    rows: list[tuple[int | None, dict[int, Value]]]
    """Each with the place that it had, and its new values by the index in `columns`."""
    stated: dict[float, str] = field(default_factory=dict)
    """The numbers that the statements give, as they spell them. Any other was computed."""
    concerns: list[str] = field(default_factory=list)
    """Reasons to ask first. The file's name completes each."""
    notes: list[str] = field(default_factory=list)

    def removed(self, sheet: Sheet) -> list[int]:
        return sorted(sheet.rows.keys() - {place for place, _ in self.rows})

    def headings(self, sheet: Sheet) -> dict[int, str]:
        """Those that are new or renamed."""
        named = enumerate(self.columns)
        return {i: name for i, (old, name) in named if old is None or sheet.columns[old] != name}

    def spelled(self, sheet: Sheet, place: int | None, index: int, value: Value) -> str:
        old = self.columns[index][0]
        stated = self.stated.get(abs(value), "") if isinstance(value, int | float) else ""
        if old is None:
            return _spelling_for_new(sheet).write(value, "", stated)
        like = "" if place is None else sheet.rows[place][old].strip(_SPACES)
        return sheet.spellings[old].write(value, like, stated)

    def changed_rows(self, sheet: Sheet) -> Iterator[tuple[list[str], list[str]]]:
        """The cells before and after. A row that is added or removed has none on one side."""

        def plain(place: int | None) -> list[str]:
            return [] if place is None else [cell.strip(NATIVE) for cell in sheet.rows[place]]

        for place, values in self.rows:
            if values:
                before = plain(place)
                after = [
                    before[old] if before and old is not None else "" for old, _ in self.columns
                ]
                for index, value in values.items():
                    after[index] = self.spelled(sheet, place, index, value)
                yield before, after
        yield from ((plain(place), []) for place in self.removed(sheet))

    def is_empty(self, sheet: Sheet) -> bool:
        same_rows = self.rows == [(place, {}) for place in sheet.rows]
        return same_rows and self.columns == list(enumerate(sheet.columns))


def _is_a_total(row: list[str]) -> bool:
    return bool(re.fullmatch(LABEL, next(filter(None, map(str.strip, row)))))


def _spelling_for_new(sheet: Sheet) -> Spelling:
    return Spelling(point="," if any(one.point == "," for one in sheet.spellings) else ".")
