"""What is remembered."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field

LONGEST_NOTE = 2_000_000  # characters
Kind = Literal["fact", "preference", "summary", "passage"]
Stamps = dict[str, tuple[int, int] | None]


class RecallError(Exception):
    """The memory cannot be read or written. The message names the cause and the cure."""


class Note(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str = ""
    text: str = Field(min_length=1, max_length=LONGEST_NOTE)
    kind: Kind = "fact"
    workspace: str | None = None
    """None for a global note."""
    source: str = ""
    """`user`, `run ID`, `agent in run ID`, or the path of the file that it came from."""
    at: float = Field(0.0, ge=0, lt=1e11)
    """Seconds since 1970."""
    place: tuple[Literal["line", "page", "paragraph"], int] | None = None
    """Where a passage starts in its file."""
    files: Stamps = Field(default_factory=dict)
    """The size and date, by path, of the files that it holds for."""
    draws_on: tuple[str, ...] = ()
    """For a summary, the notes that its run was given. It is forgotten with them."""
    replaces: str | None = None
    """The id of the note that it corrects."""
    standing: bool = False
    """For a preference, whether it was said of every answer."""

    def named(self, *identity: object) -> Self:
        """With an id. Notes of one kind, workspace and identity replace each other."""
        parts = (self.kind, self.workspace, *(identity or [self.text]))
        return self.model_copy(
            update={"id": hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]}
        )

    @property
    def is_stated(self) -> bool:
        """Whether someone told it, so that a newer note can correct it."""
        return self.kind in ("fact", "preference")

    @property
    def is_the_agents(self) -> bool:
        """Whether the model wrote it, perhaps from a file."""
        return self.source.startswith("agent ")

    @property
    def outdated(self) -> bool:
        return stamps(self.files) != self.files


@dataclass(frozen=True)
class Hit:
    note: Note
    text: str
    """The part of the note that matched."""
    score: float
    similarity: float | None
    """Of meaning, up to 1. None if only words were compared."""
    coverage: float
    """The share of the query's words that it has, in which rare words weigh more."""
    exact: bool
    """Whether it has a rare id or number of the query."""


def stamps(paths: Iterable[str]) -> Stamps:
    found: Stamps = {}
    for path in paths:
        try:
            status = Path(path).stat()
            found[path] = (status.st_size, status.st_mtime_ns)
        except (OSError, ValueError):
            found[path] = None
    return found
