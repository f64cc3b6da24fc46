"""Fitting text into a number of tokens, in time that does not depend on the text's length."""

from collections.abc import Callable
from dataclasses import dataclass

from onbelay.tools.errors import ToolError

_WIDEST_TOKEN = 8  # characters, on average over a page


@dataclass(frozen=True)
class Page:
    """A part of a long text, as a tool's result."""

    text: str
    number: int
    total: int


@dataclass(frozen=True)
class Budget:
    tokens: int
    count: Callable[[str], int]

    def fits(self, text: str) -> bool:
        return len(text) <= self.tokens * _WIDEST_TOKEN and self.count(text) <= self.tokens

    def scaled(self, factor: float) -> "Budget":
        return Budget(max(int(self.tokens * factor), 1), self.count)

    def head(self, text: str) -> str:
        """The start of the text that fits, ending at a line's end if one is near."""
        if self.fits(text):
            return text
        part = text[: self.tokens * _WIDEST_TOKEN]
        while (used := self.count(part)) > self.tokens:
            part = part[: min(len(part) * self.tokens // used, len(part) - 1)]
        return part[: _break_before(part, len(part), len(part) // 4)]

    def page(self, text: str, number: int) -> Page:
        """Pages are equal in characters, at the density of the first, so any is found at once."""
        whole = self.fits(text)
        size = max(len(text), 1) if whole else max(len(self.scaled(0.85).head(text)), 4)
        total = max(-(-len(text) // size), 1)
        if not 1 <= number <= total:
            raise ToolError("no_such_page", f"There is no page {number}.", f"The last is {total}.")
        start, end = (
            _break_before(text, edge * size, size // 4) if edge < total else len(text)
            for edge in (number - 1, number)
        )
        return Page(text[start:end], number, total)


def _break_before(text: str, position: int, slack: int) -> int:
    for mark in ("\n", " ", "。"):
        if (found := text.rfind(mark, max(position - slack, 0), position)) >= 0:
            return found + 1
    return position
