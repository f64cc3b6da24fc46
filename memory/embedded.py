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
from onbelay.memory.notes import RecallError
from onbelay.memory.store import Embed, Progress, Reach, Vectors

T = TypeVar("T")
NEWEST = 2000
"""So many chunks are compared exactly. That is quicker than starting Chroma, whose graph also
loses a lone vector among many that are alike."""
_EMBEDDED_AT_ONCE = 256
_OPEN: dict[Path, tuple[str, Any, Any]] = {}
"""The edition, client and collection by folder. A process gets only one engine for each."""


class FolderStore(Database):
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
        super().__init__(folder / "notes.sqlite")
        if wanted and wanted != self.embedder():
            embed(wanted, ["…"])  # the old vectors stay until new ones can be made
            with self._lock:
                if not self.is_empty(None):
                    say(f"The embedder is now {wanted}, so all notes are indexed again.")
                self.change_embedder(wanted)

    def embedder(self) -> str:
        return self.get_setting("embedder") or self._default

    def erase(self, ids: Sequence[str]) -> None:
        with self._lock:
            self.put([], ids)
            self._rows("VACUUM")  # pages that were split or moved may hold copies of deleted rows
            # Chroma only marks a vector as deleted, and much of a text can be told from it.
            self._discard_index()

    def embed_new(self, progress: Progress, most: int | None = None) -> int:
        total, done = self.count_unembedded(), 0
        while done < (wanted := min(total, most or total)):
            with self._lock:  # taken for each batch, so that others can search meanwhile
                if not (batch := self.list_unembedded(min(wanted - done, _EMBEDDED_AT_ONCE))):
                    return 0
                keys, texts = zip(*batch, strict=True)
                self.store_vectors(keys, self._embed(self.embedder(), texts))
            done += len(batch)
            if total > _EMBEDDED_AT_ONCE and not most:
                progress(done, total)
        return total - done

    def update_index(self) -> None:
        self._with_index(lambda collection: None)

    def find_nearest(self, vector: Vectors, reach: Reach, most: int) -> list[str]:
        recent, vectors = self.list_newest(reach, NEWEST + 1)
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
                intact = self.get_setting("index") == self._fingerprint()
                self._close_index()
                if intact:
                    self.set_setting("index", self._fingerprint())
            super().close()

    def _with_index(self, use: Callable[[Any], T]) -> T:
        with self._lock:
            for last_try in (False, True):
                try:
                    with self._open_index() as collection:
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
                    self.set_setting("index", "damaged")
        raise AssertionError

    @contextmanager
    def _open_index(self) -> Iterator[Any]:
        if (left_as := self.get_setting("index")) != self._fingerprint() or not left_as:
            if left_as:
                self._say("The memory's index is not as it was left, so it is rebuilt.")
            self._discard_index()
        if self._index in _OPEN and _OPEN[self._index][0] != self.get_setting("edition"):
            self._close_index()
        if self._index in _OPEN:
            _, client, collection = _OPEN[self._index]
        else:
            client = chroma.library().PersistentClient(self._index, chroma.settings())
            _OPEN[self._index] = ("", client, None)
            collection = chroma.collection(client, "notes")
        while batch := self.list_pending(chroma.BATCH):
            self.set_setting("edition", secrets.token_hex(8))
            _update(collection, batch)
            self.mark_indexed([key for key, _, _ in batch])
        _OPEN[self._index] = (self.get_setting("edition"), client, collection)
        yield collection
        if (now := self._fingerprint()) != self.get_setting("index"):
            self.set_setting("index", now)

    def _discard_index(self) -> None:
        self._close_index()
        self.set_setting("index", "")
        self.set_setting("edition", secrets.token_hex(8))
        self.mark_all_pending()
        shutil.rmtree(self._index, ignore_errors=True)
        with suppress(OSError):
            self._index.unlink()

    def _close_index(self) -> None:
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
