"""The KV state of prompts that were lately read. They hold users' files, so they stay in memory."""

from collections.abc import Sequence

from onbelay.models.gguf.prefixes import shared_length

MOST_BYTES = 256 * 2**20


class RecentPrompts:
    def __init__(self) -> None:
        self._states: dict[tuple[int, ...], memoryview] = {}

    def keep(self, tokens: Sequence[int], state: memoryview) -> None:
        self._states.pop(tuple(tokens), None)
        self._states[tuple(tokens)] = state
        while sum(map(len, self._states.values())) > MOST_BYTES:
            del self._states[next(iter(self._states))]

    def take(self, prompt: Sequence[int], least: int) -> tuple[Sequence[int], memoryview] | None:
        """The one that shares the longest start with the prompt, if that has `least` tokens."""
        best = max(self._states, key=lambda tokens: shared_length(tokens, prompt), default=())
        return (best, self._states.pop(best)) if shared_length(best, prompt) >= least else None
