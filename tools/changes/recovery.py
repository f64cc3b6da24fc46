"""The journalled state of a call, from which another process can finish it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pydantic import Field

from onbelay.tools.calling.calls import Outcome, Record
from onbelay.tools.changes.approval import Approval
from onbelay.tools.changes.change_set import ChangeSet
from onbelay.tools.changes.changed_rows import ChangedRows


class Drafted(Record):
    """What a call added to the draft, with what the review has to know of it."""

    changes: ChangeSet
    concerns: tuple[str, ...] = ()
    """What it would lose, for which the review asks."""
    notes: tuple[str, ...] = ()
    doubt: str | None = None
    """Why it is not checked, or empty if it is. None if it needs no check."""
    rows: tuple[ChangedRows, ...] = Field(default=(), exclude=True)
    """They may hold secrets, so they stay out of the journal."""


@dataclass(frozen=True)
class Staged:
    """In journals 2 and 3, a call whose changes wait for an approval of their own."""

    outcome: Outcome
    changes: ChangeSet


@dataclass(frozen=True)
class Trail:
    """How far a call came."""

    approval: Approval | None = None
    """The last that was asked for."""
    approved: bool | None = None


class Hold(Protocol):
    """This process's right to change the workspace for a run."""

    def locked(
        self, root: Path, names: Sequence[str], check: Callable[[], None]
    ) -> AbstractContextManager[None]: ...

    def secure(self) -> None:
        """Store the copies for undo, and raise if the run has passed to another process."""
