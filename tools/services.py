"""What a run lends to the built-in tools."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Protocol

from onbelay.tools.arguments import Provided
from onbelay.tools.budget import Budget
from onbelay.tools.results import Store
from onbelay.tools.sandbox.settings import Sandbox


class Writer(Protocol):
    """A model, for tools that need one."""

    @property
    def context(self) -> int: ...

    def write(self, prompt: str, field: str, max_tokens: int) -> tuple[str, bool]:
        """Text for the named field of a JSON reply, and whether it was cut."""


@dataclass(frozen=True)
class Services(Provided):
    state: Path
    budget: Budget
    results: Store
    writer: Writer
    sandbox: Sandbox
    today: date | None
    check: Callable[[], None]
    """Long work calls this often. It raises Interrupt once the call is cancelled or timed out."""
