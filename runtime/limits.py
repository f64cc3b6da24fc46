"""How much a run may spend, and the guard that stops it in the middle of a step."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from onbelay.tools.errors import Interrupt, SetupError

Status = Literal["done", "gave_up", "limit", "no_progress", "needs_human", "cancelled", "failed"]


@dataclass(frozen=True, kw_only=True)
class Limits:
    max_steps: int = 20
    """Decisions, the final answer among them."""
    max_seconds: float | None = None
    """Time spent waiting for an approver does not count."""
    max_tokens: int | None = None
    """Tokens read and written. Cached ones are free."""
    max_tool_calls: int | None = None
    max_reply_tokens: int | None = None
    """For one decision. By default a fifth of the window, and at least 1,024."""
    max_result_tokens: int | None = None
    """For one tool result in the prompt. By default a seventh of the window."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not value > 0 and (name, value) != ("max_tool_calls", 0):
                raise SetupError(f"The limit {name} must be above 0, not {value}.")


class Stop(Interrupt):
    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status: Status = status


def limit_reached(amount: str, name: str) -> Stop:
    return Stop("limit", f"The limit of {amount} was reached. {how_to_raise(name)}")


def how_to_raise(name: str) -> str:
    return f"Raise it with --{name.replace('_', '-')}, or {name} in Limits."


class Guard:
    """Asked several times a second, from inside the model and the tools."""

    def __init__(self, limits: Limits, tokens: int = 0, seconds: float = 0.0) -> None:
        """`tokens` and `seconds` were spent before a resume."""
        self.limits, self._started = limits, time.monotonic() - seconds
        self.cancelled = threading.Event()
        self.tokens = tokens

    def check(self, tokens_under_way: int = 0) -> None:
        seconds, tokens = self.limits.max_seconds, self.limits.max_tokens
        if self.cancelled.is_set():
            raise Stop("cancelled", "The run was cancelled.")
        if seconds is not None and time.monotonic() - self._started > seconds:
            raise limit_reached(f"{seconds:g} seconds", "max_seconds")
        if tokens is not None and self.tokens + tokens_under_way >= tokens:
            raise limit_reached(f"{tokens} tokens", "max_tokens")

    @contextmanager
    def paused(self) -> Iterator[None]:
        since = time.monotonic()
        try:
            yield
        finally:
            self._started += time.monotonic() - since
