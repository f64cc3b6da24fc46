"""The rows that a query gave, compared with another's and with what is said of them."""

import csv
import re
from dataclasses import dataclass
from functools import cached_property

from onbelay.runtime.checks import sums
from onbelay.runtime.journal.state import Attempt
from onbelay.runtime.strategies.answers.queries import Query
from onbelay.tools.text import plain_words

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_AMOUNT = re.compile(r"\W{0,3}(\d+(?:\.\d+)?)\W{0,3}")
_WRITTEN = re.compile(r"\d{1,3}(?:[,. \u202f]\d{3})+(?:[.,]\d+)?|\d+(?:[.,]\d+)?")


@dataclass(frozen=True)
class Rows:
    query: Query
    attempt: Attempt

    @cached_property
    def table(self) -> str:
        """Without the notes below it."""
        return self.attempt.text.partition("\n[")[0]

    @cached_property
    def rows(self) -> list[list[str]]:
        return list(csv.reader(self.table.split("\n")))[1:]

    @property
    def are_bare_numbers(self) -> bool:
        """Several, with nothing to say what each one is of."""
        return bool(self.rows[2:]) and all(_NUMBER.fullmatch(",".join(row)) for row in self.rows)

    @property
    def in_short(self) -> str | None:
        """A single row, with each value after its name."""
        if self.rows[1:]:
            return None
        names = next(csv.reader([self.table.partition("\n")[0]]))
        pairs = (f"{name}: {cell}" for name, cell in zip(names, self.rows[0], strict=False))
        return "\n".join(pairs) + self.attempt.text.removeprefix(self.table)

    def agrees_with(self, other: "Rows") -> bool:
        """Names and order do not count, and one may have further columns."""
        narrow, wide = sorted((self._columns, other._columns), key=len)
        return bool(narrow) and all(column in wide for column in narrow)

    @cached_property
    def _columns(self) -> list[list[str]]:
        rows = {tuple(map(_comparable, row)) for row in self.rows}
        return [sorted(column) for column in zip(*rows, strict=False)]

    def is_told_by(self, answer: str) -> bool:
        """Whether it has each cell of a narrow result, and something of each row of a wide one."""
        enough = all if len(self.rows[0]) == 1 or (self.rows[1:] and not self.rows[0][2:]) else any
        return all(enough(_has(answer, cell) for cell in row) for row in self.rows)


def _comparable(cell: str) -> str:
    return f"{float(cell):.2f}" if _NUMBER.fullmatch(cell) and abs(float(cell)) >= 1 else cell


def _has(answer: str, cell: str) -> bool:
    if not (number := _AMOUNT.fullmatch(cell)):
        return set(plain_words(cell)) <= set(plain_words(answer))
    for written in _WRITTEN.findall(answer):
        for mark, other in (".,", ",."):
            plain = re.sub(f"[{other} \u202f]", "", written).replace(mark, ".")
            if _NUMBER.fullmatch(plain) and sums.is_rounded(plain, float(number[1])):
                return True
    return False
