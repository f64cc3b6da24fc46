"""The public face of long-term memory."""

import os
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Self

from onbelay.memory import terms
from onbelay.memory.notes import LONGEST_NOTE, Hit, Kind, Note, RecallError
from onbelay.memory.search import Searcher, successor
from onbelay.memory.statements import is_preference
from onbelay.memory.store import MemoryStore, Reach
from onbelay.models.catalogue.entries import DEFAULT_EMBEDDER, EMBEDDERS
from onbelay.models.catalogue.store import Reporter, pull
from onbelay.models.errors import ModelError
from onbelay.runtime.journal.storage.place import state_folder
from onbelay.runtime.recall import documents, embedders
from onbelay.tools.text.display import writable
from onbelay.tools.text.words import quotes, stems

StrPath = str | os.PathLike[str]
MOST_HITS = 1000
_LONGEST_QUERY = 2000
_BATCH = 500
_EMBEDDED_IN_PASSING = 16


class Memory:
    """Notes that outlive a run. Threads and processes may share them.

    Args:
        location: A folder, or the URL of a Chroma server. By default ONBELAY_MEMORY, or else
            `memory` in the state folder.
        embedder: `minilm` or `minilm-multilingual`. By default the one that the memory has.
        reporter: Hears of downloads, progress and repairs.

    Its methods raise RecallError.
    """

    def __init__(
        self,
        location: StrPath | None = None,
        *,
        embedder: str | None = None,
        reporter: Reporter | None = None,
    ) -> None:
        given = os.fspath(location or os.environ.get("ONBELAY_MEMORY") or state_folder() / "memory")
        self.folder = None if "://" in given else Path(given).expanduser().resolve()
        self.location = str(self.folder or given)
        if embedder not in (None, *EMBEDDERS):
            raise RecallError(
                f"There is no embedder {embedder}. There are: {', '.join(EMBEDDERS)}."
            )
        self._wanted, self.reporter = embedder, reporter or Reporter()
        self._turn, self._searcher = threading.RLock(), Searcher(stems)

    def add(self, text: str, *, workspace: StrPath | None = None) -> Note:
        """Keep a fact or a preference: for one workspace, or by default for all."""
        note = new_note(text, workspace, "user")
        self.put([note])
        return note

    def put(self, notes: Iterable[Note]) -> int:
        """Keep notes as they are, such as those of an export. Returns how many."""
        total, waiting = 0, iter(notes)
        with self._open(fetching=True) as store:
            while batch := list(islice(waiting, _BATCH)):
                store.put([self._searcher.entry(n if n.id else n.named()) for n in batch])
                total += len(batch)
            self._catch_up(store)
        return total

    def search(self, query: str, *, workspace: StrPath | None = None, limit: int = 5) -> list[Hit]:
        """The best first, among the global notes and a workspace's, or by default among all."""
        if not query.strip() or not 0 < limit <= MOST_HITS:
            raise RecallError(f"Give words to look for, and a limit from 1 to {MOST_HITS}.")
        with self._open() as store:
            if store.is_empty(reach(workspace)):
                return []
            self.fetch_embedder()
            store.embed_new(self._progress)
        return self.find(query, reach(workspace), limit)[0]

    def notes(self, kind: Kind | None = None) -> list[Note]:
        """Newest first."""
        with self._open() as store:
            return sorted(store.notes(kind), key=lambda note: -note.at)

    def superseded(self, note: Note) -> Note | None:
        """The newer note that has taken this one's place, if any."""
        with self._open() as store:
            return successor(store, note)

    def forget(self, *ids: str) -> list[Note]:
        """Erase notes, by their ids or the starts of them, with the summaries that drew on them."""
        with self._open() as store:
            notes = [_only(list(islice(store.notes(prefix=start), 100)), start) for start in ids]
        return self.erase(notes)

    def index(self, folder: StrPath, *, workspace: StrPath | None = None) -> documents.Indexed:
        """Make a folder's documents findable. Only files that have changed are read again."""
        with self._open(fetching=True) as store:
            done = documents.index(
                Path(folder), scope(workspace), store, self._searcher, self.reporter
            )
            self._catch_up(store)
        return done

    def close(self) -> None:
        with self._turn:
            if store := vars(self).pop("_store", None):
                store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # The rest is for runs and the command line. Only `fetch_embedder` downloads.

    @property
    def embedder(self) -> str:
        with self._open() as store:
            return store.embedder()

    def fetch_embedder(self) -> None:
        name = self._wanted or self.embedder
        try:
            pull(name, self.reporter)
        except ModelError as error:
            cause = str(error).partition(". ")[0]
            raise RecallError(f"{cause}. {embedders.how_to_get(name)}") from None

    def is_empty(self, within: Reach) -> bool:
        with self._open() as store:
            return store.is_empty(within)

    @property
    def is_in_use(self) -> bool:
        """Whether it holds more than the summaries that every run leaves."""
        kinds: tuple[Kind, ...] = ("fact", "preference", "passage")
        with self._open() as store:
            return any(next(store.notes(kind), None) for kind in kinds)

    def warm(self, workspace: StrPath) -> None:
        """Do in the background what a first search would wait for. That search reports errors."""

        def work() -> None:
            with suppress(RecallError):
                if not self.is_empty(reach(workspace)):
                    self.find("warm", reach(workspace), 1)

        threading.Thread(target=work, name="onbelay-memory").start()

    def find(self, query: str, within: Reach, limit: int) -> tuple[list[Hit], str]:
        """The hits, and why only words were compared in some or all notes, if so."""
        query, gap = query[:_LONGEST_QUERY].encode(errors="replace").decode(), ""
        with self._open() as store:
            name, vector = store.embedder(), None
            if not embedders.is_here(name):
                gap = f"Only words were compared. {embedders.how_to_get(name)}"
            elif embedders.understands(name, query):
                if left := store.embed_new(self._progress, _EMBEDDED_IN_PASSING):
                    gap = f"{left} pieces are not yet indexed. Any `memory search` mends that."
                vector = embedders.embed(name, [query])[0]
            hits = self._searcher.search(store, query, vector, within, limit)
            changed = store.embedder() != name  # by another process, meanwhile
        return self.find(query, within, limit) if changed else (hits, gap)

    def jot(self, note: Note) -> None:
        """Keep a note durably, and leave its indexing to the next search."""
        with self._open() as store:
            store.put([self._searcher.entry(note)])

    def erase(self, notes: Sequence[Note]) -> list[Note]:
        gone = {note.id: note for note in notes}
        quoted = quotes([note.text for note in notes if note.kind != "passage"])
        with self._open() as store:
            for summary in sorted(store.notes("summary"), key=lambda note: note.at):
                if quoted(summary.text) or not gone.keys().isdisjoint(summary.draws_on):
                    gone[summary.id] = summary
            if gone:
                store.erase(list(gone))
        return list(gone.values())

    def _catch_up(self, store: MemoryStore) -> None:
        store.embed_new(self._progress)
        store.update_index()

    def _progress(self, done: int, total: int) -> None:
        self.reporter.progress("indexing", done, total)

    @contextmanager
    def _open(self, fetching: bool = False) -> Iterator[MemoryStore]:
        try:
            with self._turn:
                if fetching:
                    self.fetch_embedder()
                yield self._store
        except OSError as error:
            raise RecallError(
                f"The memory in {self.location} cannot be used: {error.strerror or error}. Check "
                "that the folder is writable and the disk not full."
            ) from None

    @cached_property
    def _store(self) -> MemoryStore:
        store: MemoryStore
        if self.folder is None:
            from onbelay.memory.server import ServerStore

            store = ServerStore(self.location, embedders.embed, self._wanted, DEFAULT_EMBEDDER)
        else:
            from onbelay.memory.embedded import FolderStore

            if self._wanted:
                self.fetch_embedder()
            for folder in (self.folder.parent, self.folder):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            store = FolderStore(
                self.folder, embedders.embed, self._wanted, DEFAULT_EMBEDDER, self.reporter.say
            )
        store.renew_terms(terms.VERSION, self._searcher.hashes)
        return store


def new_note(text: str, workspace: StrPath | None, source: str, kind: Kind | None = None) -> Note:
    text = writable(text.strip())
    if not text:
        raise RecallError("The note is empty. Say what to remember.")
    if text[LONGEST_NOTE:]:
        raise RecallError(
            f"The note has over {LONGEST_NOTE:,} characters. Save it as a file, and index that."
        )
    kind = kind or ("preference" if is_preference(text) else "fact")
    note = Note(text=text, kind=kind, workspace=scope(workspace), source=source, at=time.time())
    return note.named()


def scope(workspace: StrPath | None) -> str | None:
    if workspace is None:
        return None
    return str(Path(workspace).expanduser().resolve()).encode(errors="replace").decode()


def reach(workspace: StrPath | None) -> Reach:
    return None if (name := scope(workspace)) is None else ["", name]


def _only(notes: list[Note], start: str) -> Note:
    if whole := [note for note in notes if note.id == start]:
        return whole[0]
    if len(notes) != 1 or len(start) < 4:
        cause = "Give more of the id" if notes else "There is no note"
        raise RecallError(f"{cause} {start!r}. See `onbelay memory list` or `search`.")
    return notes[0]
