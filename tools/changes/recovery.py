"""What is kept of a call under way, so that another process can finish it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from onbelay.tools.calls import Outcome
from onbelay.tools.changes.approval import Approval
from onbelay.tools.changes.change_set import ChangeSet


@dataclass(frozen=True)
class Staged:
    """A call that has run, with its changes not yet made."""

    outcome: Outcome
    changes: ChangeSet


@dataclass(frozen=True)
class Trail:
    """How far a call came."""

    approval: Approval | None = None
    """The last that was asked for."""
    approved: bool | None = None
    staged: Staged | None = None
    accepted: bool = False
    """Whether its changes may have been made, or some of them."""


class Hold(Protocol):
    """This process's right to change the workspace for a run."""

    def locked(
        self, root: Path, names: Sequence[str], check: Callable[[], None]
    ) -> AbstractContextManager[None]: ...

    def secure(self) -> None:
        """Store the copies for undo, and raise if the run has passed to another process."""
