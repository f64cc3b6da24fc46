"""The rows that a query gave, compared with another's and with what is said of them."""

import csv
import io
import re
from dataclasses import dataclass
from functools import cached_property

from onbelay.runtime.checks import sums
from onbelay.runtime.strategies.answers.sql import Query
from onbelay.tools.tables.querying.query import REAL_VALUES
from onbelay.tools.text.words import plain_words

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_AMOUNT = re.compile(r"(\W{0,3})(\d+(?:\.\d+)?)\W{0,3}")
_WRITTEN = re.compile(
    r"((?<![\w-])[-−]\W?)?(\d{1,3}(?:[,. \u202f]\d{3})+(?:[.,]\d+)?|\d+(?:[.,]\d+)?)"
)
_NOTE = re.compile(r"\[.* .*\]")
_ROUNDING = 0.005
_NARROW = 3  # columns


@dataclass(frozen=True)
class Rows:
    query: Query
    text: str
    """As `query_database` gave it: CSV, and then any notes."""
    page: str
    """The same within the budget for a result."""

    @cached_property
    def table(self) -> str:
        lines = self.text.split("\n")
        while lines[2:] and _NOTE.fullmatch(lines[-1]):
            lines.pop()
        return "\n".join(lines)

    @cached_property
    def rows(self) -> list[list[str]]:
        return [row or [""] for row in csv.reader(io.StringIO(f"{self.table}\n"))][1:]

    @property
    def are_bare_numbers(self) -> bool:
        """Several, with nothing to say what each one is of."""
        return bool(self.rows[2:]) and all(_NUMBER.fullmatch(",".join(row)) for row in self.rows)

    @property
    def shown(self) -> str:
        """For the user. A single row has each value after its name."""
        notes = self.text.removeprefix(self.table).split("\n")[1:]
        names = next(csv.reader(io.StringIO(self.table)))
        pairs = [f"{name}: {cell}" for name, cell in zip(names, self.rows[0], strict=False)]
        lines = [self.table] if self.rows[1:] else pairs
        return "\n".join([*lines, *(n for n in notes if not n.startswith(f"[{REAL_VALUES}"))])

    def agrees_with(self, other: "Rows") -> bool:
        """Names do not count. A list or a ranking may come with further columns."""
        narrow, wide = sorted((self, other), key=lambda one: len(one._columns))
        if not all(column in wide._columns for column in narrow._columns):
            return False
        if self.query.is_ordered and other.query.is_ordered:
            return set(map(_comparable, narrow.rows[0])) <= set(map(_comparable, wide.rows[0]))
        more = (column for column in wide._columns if column not in narrow._columns)
        is_a_total = wide.query.has_total and any(_NUMBER.fullmatch(c[0]) for c in more)
        return narrow.query.has_total or not is_a_total

    @cached_property
    def _columns(self) -> list[list[str]]:
        rows = {tuple(map(_comparable, row)) for row in self.rows}
        return [sorted(column) for column in zip(*rows, strict=False)]

    def is_told_by(self, answer: str) -> bool:
        """Whether it has all of a single column. Of a single row, its names or else its figures."""
        cells = [cell for row in self.rows for cell in row]
        if self.rows[0][_NARROW:]:
            return any(_has(answer, cell) for cell in cells if cell)
        names = [cell for cell in cells if not _AMOUNT.fullmatch(cell)]
        return all(_has(answer, cell) for cell in names or cells)


def _comparable(cell: str) -> str:
    if "." not in cell or not _NUMBER.fullmatch(cell) or abs(float(cell)) < 1:
        return cell
    return f"{float(cell):.2f}".rstrip("0").rstrip(".")


def _has(answer: str, cell: str) -> bool:
    if not (number := _AMOUNT.fullmatch(cell)):
        return set(plain_words(cell)) <= set(plain_words(answer))
    value = float(number[2])
    for sign, written in _WRITTEN.findall(answer):
        for mark, other in (".,", ",."):
            plain = re.sub(f"[{other} \u202f]", "", written).replace(mark, ".")
            if not _NUMBER.fullmatch(plain) or bool(sign) != ("-" in number[1]):
                continue
            is_close = "." in plain or abs(float(plain) - value) <= _ROUNDING * value
            if is_close and sums.is_rounded(plain, value):
                return True
    return False
