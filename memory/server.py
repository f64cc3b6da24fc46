"""A memory on a Chroma server, which holds all of it. Nothing is kept on this machine."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

import httpx2
import numpy as np

from onbelay.memory import chroma
from onbelay.memory.notes import Kind, Note, RecallError
from onbelay.memory.store import Embed, Entry, Found, Progress, Reach, Terms, Vectors

FORMAT = 1
_SECONDS = 60


class ServerStore:
    """One record for each chunk. The first of a note's records also has the note, as JSON."""

    def __init__(self, url: str, embed: Embed, wanted: str | None, default: str) -> None:
        self._url, self._embed = url.rstrip("/"), embed
        with self._explained():
            # Chroma's client would wait for ever.
            with httpx2.Client(transport=httpx2.HTTPTransport(), timeout=5) as direct:
                direct.get(f"{self._url}/api/v2/heartbeat").raise_for_status()
            self._client = chroma.connect(self._url)
            self._client._server._session.timeout = _SECONDS
            self._records = chroma.collection(
                self._client, "onbelay", format=FORMAT, embedder=wanted or default
            )
        about = self._records.metadata or {}
        if about.get("format") != FORMAT:
            raise RecallError(
                f"The memory at {url} has format {about.get('format')}, and this onbelay reads "
                f"format {FORMAT}. Upgrade it."
            )
        self._embedder = str(about["embedder"])
        if wanted and wanted != self._embedder:
            raise RecallError(
                f"The memory at {url} was made with {self._embedder}, not {wanted}. Keep to that, "
                "or export its notes and import them into a new server."
            )

    def embedder(self) -> str:
        return self._embedder

    def is_empty(self, reach: Reach) -> bool:
        return not self._keys({"first": True}, reach, 1)

    def put(self, entries: Sequence[Entry], replacing: Sequence[str] = ()) -> None:
        # A note's first record comes last, so that it is listed only once it is whole.
        rows = {
            f"{entry.note.id}:{number}": (chunk.text, _metadata(entry, number))
            for entry in entries
            for number, chunk in reversed(list(enumerate(entry.chunks)))
        }
        for keys in _batches(list(rows), 256):
            texts, about = map(list, zip(*map(rows.__getitem__, keys), strict=True))
            vectors = self._embed(self._embedder, texts)
            with self._explained():
                self._records.upsert(keys, vectors, about, texts)
        for ids in _batches([*replacing, *(entry.note.id for entry in entries)], 256):
            old = set(self._keys({"id": {"$in": ids}}, None, None)) - rows.keys()
            for keys in _batches(list(old), chroma.BATCH):
                with self._explained():
                    self._records.delete(keys)

    def erase(self, ids: Sequence[str]) -> None:
        self.put([], ids)

    def embed_new(self, progress: Progress, most: int | None = None) -> int:
        return 0

    def renew_terms(self, version: int, terms: Terms) -> None:
        about = dict(self._records.metadata)
        if about.get("terms") == version:
            return
        notes = {note.id: note for note in self.notes()}
        with self._explained():
            for offset in range(0, self._records.count(), chroma.BATCH):
                page = self._records.get(None, None, chroma.BATCH, offset, include=["documents"])
                texts = zip(page["ids"], page["documents"], strict=True)
                owned = ((key, notes.get(key.rpartition(":")[0]), text) for key, text in texts)
                new = {key: _listed(terms(note, text)) for key, note, text in owned if note}
                if new:
                    self._records.update([*new], metadatas=[{"terms": t} for t in new.values()])
            self._records.modify(metadata=about | {"terms": version})

    def update_index(self) -> None:
        """`put` leaves nothing to do."""

    def notes(self, kind: Kind | None = None, prefix: str = "") -> Iterator[Note]:
        where = {"$and": [{"first": True}, {"kind": kind}]} if kind else {"first": True}
        for offset in count(0, chroma.BATCH):
            with self._explained():
                page = self._records.get(None, where, chroma.BATCH, offset, include=["metadatas"])
                notes = [Note.model_validate_json(about["note"]) for about in page["metadatas"]]
            if not notes:
                return
            yield from (note for note in notes if note.id.startswith(prefix))

    def find_nearest(self, vector: Vectors, reach: Reach, most: int) -> list[str]:
        where = None if reach is None else {"scope": {"$in": list(reach)}}
        with self._explained():
            return list(self._records.query([vector], n_results=most, where=where)["ids"][0])

    def find_by_term(self, term: int, reach: Reach, most: int) -> list[str]:
        return self._keys({"terms": {"$contains": f"{term:x}"}}, reach, most)

    def find_by_topic(self, topic: int, reach: Reach) -> list[str]:
        return self._keys({"topic": f"{topic:x}"}, reach, None)

    def fetch(self, keys: Sequence[str]) -> list[Found]:
        if not keys:
            return []
        wanted = list({*keys, *(f"{key.partition(':')[0]}:0" for key in keys)})
        with self._explained():
            got = self._records.get(wanted, include=["metadatas", "documents", "embeddings"])
            notes = {
                about["id"]: Note.model_validate_json(about["note"])
                for about in got["metadatas"]
                if about["first"]
            }
        rows = zip(got["ids"], got["metadatas"], got["documents"], got["embeddings"], strict=True)
        return [
            Found(notes[a["id"]], text, np.asarray(vector, np.float32))
            for key, a, text, vector in rows
            if key in keys and a["id"] in notes
        ]

    def close(self) -> None:
        self._client.close()

    def _keys(self, where: dict[str, Any], reach: Reach, most: int | None) -> list[str]:
        where = where if reach is None else {"$and": [where, {"scope": {"$in": list(reach)}}]}
        with self._explained():
            return list(self._records.get(where=where, limit=most, include=[])["ids"])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Chroma's client raises plain Exceptions too
            cause = str(error).partition("\n")[0] or type(error).__name__
            raise RecallError(
                f"The Chroma server at {self._url} cannot be used ({cause}). Check the address, "
                "and that `chroma run` is running there."
            ) from None


def _metadata(entry: Entry, number: int) -> dict[str, Any]:
    note = entry.note
    return {
        "id": note.id,
        "kind": note.kind,
        "scope": note.workspace or "",
        "topic": f"{entry.topic or 0:x}",
        "terms": _listed(entry.chunks[number].terms),
        "first": not number,
        "note": "" if number else note.model_dump_json(),
    }


def _listed(terms: Sequence[int]) -> list[str]:
    return [f"{term:x}" for term in terms] or ["0"]


def _batches(items: list[str], size: int) -> Iterator[list[str]]:
    return (items[start : start + size] for start in range(0, len(items), size))
