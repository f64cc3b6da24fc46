"""Several attempts at one job, and whether they came to the same result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Generic, TypeVar

from onbelay.runtime.aids import Effort
from onbelay.runtime.prompt.client import Form

T = TypeVar("T")
_ROUNDS: dict[Effort, tuple[int, ...]] = {"low": (1,), "normal": (2, 1), "high": (3, 2)}
"""The attempts that are made together at first, and then those that break a tie."""
_AGREED_SHARE = 0.8
ONE_ATTEMPT = "No second attempt confirmed it."
ALL_DIFFERED = "The {count} {what} differed, and this is one of them."


class Poll(Generic[T]):
    def __init__(self, effort: Effort, same: Callable[[T, T], bool]) -> None:
        self._rounds, self._same = _ROUNDS[effort], same
        self.results: list[T] = []
        """Of the attempts that gave one, in their order."""

    def rounds(self, forms: Sequence[Form]) -> Iterator[list[Form]]:
        """The caller adds each round's results. After the last form, the first two are sampled.

        Results that it has already count as the first attempts.
        """
        made = len(self.results)
        for number, end in enumerate(accumulate(self._rounds)):
            if number and (len(self.majority) == made or not self.results):
                return
            if numbers := range(made, end):
                yield [forms[n] if forms[n:] else replace(forms[n % 2], seed=n) for n in numbers]
            made = end

    @property
    def majority(self) -> list[T]:
        """The largest group of like results. In a tie, that of the earliest attempt."""
        groups = (
            [other for other in self.results if other is one or self._same(one, other)]
            for one in self.results
        )
        return max(groups, key=len, default=[])

    @property
    def is_agreed(self) -> bool:
        """Two against one settles which result is given, but it is no evidence."""
        return len(self.majority) >= max(2, _AGREED_SHARE * len(self.results))

    def doubt(self, what: str) -> str | None:
        """Why the result is not agreed, for the user."""
        if self.is_agreed:
            return None
        made, alike = len(self.results), len(self.majority)
        if made < 2:
            return ONE_ATTEMPT
        if alike == 1:
            return ALL_DIFFERED.format(count=made, what=what)
        return f"Only {alike} of {made} {what} gave this result."
