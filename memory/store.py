"""What a place that keeps notes must do: this machine's folder, or a Chroma server."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from onbelay.memory.notes import Kind, Note

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vectors = NDArray[np.float32]
else:  # numpy is slow to import, and a run with an empty memory needs none
    Vectors = Any

MOST_VERSIONS = 20
Embed = Callable[[str, Sequence[str]], Vectors]
"""Takes an embedder's name and texts."""
Terms = Callable[[Note, str], Sequence[int]]
"""Takes a note and the text of one of its chunks."""
Progress = Callable[[int, int], None]
Reach = Sequence[str] | None
"""The workspaces to look in, with "" for global notes. None is everywhere."""


@dataclass(frozen=True)
class Chunk:
    text: str
    terms: Sequence[int]
    """Hashes, so that the keyword index holds no text."""


@dataclass(frozen=True)
class Entry:
    note: Note
    topic: int | None
    chunks: Sequence[Chunk]


@dataclass(frozen=True)
class Found:
    note: Note
    text: str
    vector: Vectors | None


class MemoryStore(Protocol):
    def embedder(self) -> str:
        """The name of the one that made all its vectors."""

    def is_empty(self, reach: Reach) -> bool: ...

    def put(self, entries: Sequence[Entry], replacing: Sequence[str] = ()) -> None:
        """Durable when it returns. Notes with the same ids go, as do those in `replacing`."""

    def erase(self, ids: Sequence[str]) -> None:
        """Remove notes, and whatever is left of them."""

    def embed_new(self, progress: Progress, most: int | None = None) -> int:
        """Make what was put findable by meaning. Returns the number of chunks left to do."""

    def renew_terms(self, version: int, terms: Terms) -> None:
        """Give each chunk new ones, unless it has those of this version."""

    def update_index(self) -> None:
        """Do now what the next search would have to."""

    def notes(self, kind: Kind | None = None, prefix: str = "") -> Iterator[Note]:
        """Those whose ids start with `prefix`, in any order."""

    def find_nearest(self, vector: Vectors, reach: Reach, most: int) -> list[str]:
        """Keys of chunks."""

    def find_by_term(self, term: int, reach: Reach, most: int) -> list[str]: ...

    def find_by_topic(self, topic: int, reach: Reach) -> list[str]: ...

    def fetch(self, keys: Sequence[str]) -> list[Found]: ...

    def close(self) -> None: ...
