"""A memory in a folder: the database, and an embedded Chroma that indexes its vectors.

Embedded Chroma is neither safe across processes nor after a crash. So it is used under a lock, is
opened anew once another process has written to it, and is rebuilt unless its files are exactly as
the last user left them.
"""

import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from onbelay.memory import chroma
from onbelay.memory.database import Database
from onbelay.memory.notes import Kind, Note, RecallError
from onbelay.memory.store import Embed, Entry, Found, Progress, Reach, Vectors

T = TypeVar("T")
NEWEST = 2000
"""So many chunks are compared exactly. That is quicker than starting Chroma, whose graph also
loses a lone vector among many that are alike."""
_EMBEDDED_AT_ONCE = 256
_OPEN: dict[Path, tuple[str, Any, Any]] = {}
"""The edition, client and collection by folder. A process gets only one engine for each."""


class FolderStore:
    def __init__(
        self,
        folder: Path,
        embed: Embed,
        wanted: str | None,
        default: str,
        say: Callable[[str], None],
    ) -> None:
        self._embed, self._default, self._say = embed, default, say
        self._index, self._lock = folder / "chroma", FileLock(folder / "chroma.lock")
        self._database = Database(folder / "notes.sqlite")
        self.holding, self.about = self._database.holding, self._database.about
        self.renew_terms = self._database.renew_terms
        if wanted and wanted != self.embedder():
            embed(wanted, ["…"])  # the old vectors stay until new ones can be made
            with self._lock:
                if not self.is_empty(None):
                    say(f"The embedder is now {wanted}, so all notes are indexed again.")
                self._database.change_embedder(wanted)

    def embedder(self) -> str:
        return self._database.setting("embedder") or self._default

    def is_empty(self, reach: Reach) -> bool:
        return not self._database.count(reach, 1)

    def put(self, entries: Sequence[Entry], replacing: Sequence[str] = ()) -> None:
        self._database.put(entries, replacing)

    def erase(self, ids: Sequence[str]) -> None:
        with self._lock:
            self._database.put([], ids)
            self._database.compact()
            # Chroma only marks a vector as deleted, and much of a text can be told from it.
            self._discard()

    def notes(self, kind: Kind | None = None, prefix: str = "") -> Iterator[Note]:
        return self._database.notes(kind, prefix)

    def fetch(self, keys: Sequence[str]) -> list[Found]:
        return self._database.fetch(keys)

    def embed_new(self, progress: Progress, most: int | None = None) -> int:
        total, done = self._database.backlog(), 0
        while done < (wanted := min(total, most or total)):
            with self._lock:  # taken for each batch, so that others can search meanwhile
                if not (batch := self._database.unembedded(min(wanted - done, _EMBEDDED_AT_ONCE))):
                    return 0
                keys, texts = zip(*batch, strict=True)
                self._database.embedded(keys, self._embed(self.embedder(), texts))
            done += len(batch)
            if total > _EMBEDDED_AT_ONCE and not most:
                progress(done, total)
        return total - done

    def update_index(self) -> None:
        self._with_index(lambda collection: None)

    def nearest(self, vector: Vectors, reach: Reach, most: int) -> list[str]:
        recent, vectors = self._database.newest(reach, NEWEST + 1)
        exact = [recent[i] for i in (-vectors @ vector).argsort()[:most]] if recent else []
        if len(recent) <= NEWEST:
            return exact

        def query(collection: Any) -> list[str]:
            found = collection.query([vector], n_results=most * 2, include=["metadatas"])
            pairs = zip(found["ids"][0], found["metadatas"][0], strict=True)
            keys = [key for key, data in pairs if reach is None or data["scope"] in reach]
            if reach and len(keys) < most // 3:  # Chroma's own filter is slow, so it comes second
                where = {"scope": {"$in": list(reach)}}
                keys = collection.query([vector], n_results=most, where=where, include=[])["ids"][0]
            return keys[:most]

        return self._with_index(query) + exact[: most // 4]

    def close(self) -> None:
        with self._lock:
            if self._index in _OPEN:
                intact = self._database.setting("index") == self._fingerprint()
                self._shut()
                if intact:
                    self._database.set("index", self._fingerprint())
            self._database.close()

    def _with_index(self, use: Callable[[Any], T]) -> T:
        with self._lock:
            for last_try in (False, True):
                try:
                    with self._checked() as collection:
                        return use(collection)
                except RecallError:
                    raise
                except BaseException as error:
                    # A panic in Chroma's Rust core is no Exception.
                    if isinstance(error, KeyboardInterrupt | SystemExit):
                        raise
                    if last_try:
                        raise RecallError(
                            f"The index in {self._index} cannot be used ({error}). No note is "
                            "lost. Check that the disk is not full."
                        ) from None
                    self._database.set("index", "damaged")
        raise AssertionError

    @contextmanager
    def _checked(self) -> Iterator[Any]:
        database = self._database
        if (left_as := database.setting("index")) != self._fingerprint() or not left_as:
            if left_as:
                self._say("The memory's index is not as it was left, so it is rebuilt.")
            self._discard()
        if self._index in _OPEN and _OPEN[self._index][0] != database.setting("edition"):
            self._shut()
        if self._index in _OPEN:
            _, client, collection = _OPEN[self._index]
        else:
            client = chroma.library().PersistentClient(self._index, chroma.settings())
            _OPEN[self._index] = ("", client, None)
            collection = chroma.collection(client, "notes")
        while batch := database.pending(chroma.BATCH):
            database.set("edition", secrets.token_hex(8))
            _update(collection, batch)
            database.indexed([key for key, _, _ in batch])
        _OPEN[self._index] = (database.setting("edition"), client, collection)
        yield collection
        if (now := self._fingerprint()) != database.setting("index"):
            database.set("index", now)

    def _discard(self) -> None:
        self._shut()
        self._database.set("index", "")
        self._database.set("edition", secrets.token_hex(8))
        self._database.unindex()
        shutil.rmtree(self._index, ignore_errors=True)
        with suppress(OSError):
            self._index.unlink()

    def _shut(self) -> None:
        if opened := _OPEN.pop(self._index, None):
            opened[1].close()

    def _fingerprint(self) -> str:
        files = sorted(path for path in self._index.rglob("*") if path.is_file())
        return " ".join(f"{f.name}:{f.stat().st_size}:{f.stat().st_mtime_ns}" for f in files)


def _update(collection: Any, batch: list[tuple[int, str, Vectors | None]]) -> None:
    if gone := [str(key) for key, _, vector in batch if vector is None]:
        collection.delete(gone)
    if new := [(str(key), v, {"scope": scope}) for key, scope, v in batch if v is not None]:
        collection.upsert(*map(list, zip(*new, strict=True)))
