"""How much the model is shown and may write. Every budget comes from its window, and from here."""

from dataclasses import dataclass, field

from onbelay.runtime.actions import MOST_CALLS
from onbelay.runtime.limits import Limits

_SMALL = 4096  # the window that the strategies' prompts were measured in


@dataclass(frozen=True)
class Profile:
    """Budgets are in tokens, unless they say otherwise."""

    window: int
    limits: Limits = field(default_factory=Limits)

    @property
    def reply(self) -> int:
        """One decision of the general loop."""
        return self.limits.max_reply_tokens or max(self.window // 5, 1024)

    @property
    def thought(self) -> int:
        """What a model that thinks may write before such a decision."""
        return self.window // 16

    @property
    def prompt(self) -> int:
        """The rest of the window is kept for the reply."""
        return self.window - min(self.reply, self.window // 5)

    @property
    def result(self) -> int:
        """One result of a tool in the general loop, and one page of a file."""
        return min(self.limits.max_result_tokens or self.window // 7, self.window // 3)

    @property
    def overview(self) -> int:
        """The names of the files. Their tables get half as much again."""
        return self.window // 12 if self.window > _SMALL else min(self.window // 16, 160)

    @property
    def calls(self) -> int:
        """How many calls a step may make. Their results fit the window together."""
        return min(max(self.window // 2048, 2), MOST_CALLS)

    @property
    def reminder(self) -> int:
        """What the general loop repeats or adds: the goal, what was found, the names of tools."""
        return self.window // 20

    @property
    def summary(self) -> int:
        """The steps that no longer fit."""
        return max(self.window // 7, 600)

    @property
    def attachment(self) -> int:
        return self.window // 2

    # The rest is for strategies, or reaches their prompts too.

    @property
    def _short_window(self) -> int:
        """Reading takes most of a CPU's time, so short prompts grow only past a window of 8,192."""
        return max(min(self.window, _SMALL), self.window - _SMALL)

    def scale(self, size: int) -> int:
        """A size in any unit that suits windows up to 8,192. At 32,768, it is sevenfold."""
        return max(size * self._short_window // _SMALL, size)

    @property
    def short_reply(self) -> int:
        return self.limits.max_reply_tokens or min(self.scale(1024), self.reply)

    @property
    def short_result(self) -> int:
        return self.result if self.limits.max_result_tokens else self._short_window // 7

    @property
    def other_files(self) -> int:
        """The names that show a strategy's prompt what else there is."""
        return self.scale(60)

    @property
    def notes(self) -> int:
        """What is recalled from memory."""
        return min(self._short_window // 12, self.scale(340))

    @property
    def guidance(self) -> int:
        """The workspace's `AGENTS.md`."""
        return self._short_window // 8

    @property
    def history(self) -> int:
        """The earlier turns of a chat."""
        return min(self._short_window // 10, self.scale(400))

    @property
    def earlier_parts(self) -> int:
        """The results that one part of a plan gets from others."""
        return self._short_window // 4

    @property
    def piece(self) -> int:
        """How much of a long text is summarised in one call."""
        return self._short_window * 3 // 5 - 40

    @property
    def item(self) -> int:
        """How much of each file a map over files reads."""
        return self.scale(1500)

    @property
    def read_whole(self) -> int:
        """The characters of a text that is read whole, and not searched. They fit one result."""
        return max(min(self.scale(1500), self.short_result * 5 // 2), 1500)

    @property
    def rewritten_whole(self) -> int:
        """The characters of a file that an edit writes again whole. They fit one reply."""
        return max(2 * (min(self.scale(1024), self.short_reply) - 1024), 0) + 1000
