"""The SQLite file that is the truth of an embedded memory. Chroma's index is made from it."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from onbelay.memory.notes import Kind, Note, RecallError
from onbelay.memory.store import MOST_VERSIONS, Entry, Found, Reach, Terms, Vectors

FORMAT = 1
_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS notes (
    id TEXT PRIMARY KEY, kind TEXT NOT NULL, scope TEXT NOT NULL, topic INTEGER, data TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS notes_by_kind ON notes (kind);
CREATE INDEX IF NOT EXISTS notes_by_topic ON notes (topic) WHERE topic IS NOT NULL;
CREATE TABLE IF NOT EXISTS chunks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, note TEXT NOT NULL REFERENCES notes ON DELETE CASCADE,
    scope TEXT NOT NULL, text TEXT NOT NULL, vector BLOB
);
CREATE INDEX IF NOT EXISTS chunks_by_note ON chunks (note);
CREATE INDEX IF NOT EXISTS chunks_by_scope ON chunks (scope);
CREATE INDEX IF NOT EXISTS chunks_unembedded ON chunks (id) WHERE vector IS NULL;
CREATE TABLE IF NOT EXISTS terms (
    term INTEGER, chunk INTEGER REFERENCES chunks ON DELETE CASCADE, PRIMARY KEY (term, chunk)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS terms_by_chunk ON terms (chunk);
CREATE TABLE IF NOT EXISTS pending (chunk INTEGER PRIMARY KEY);  -- what the index has not heard of
CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON chunks
    BEGIN INSERT OR IGNORE INTO pending VALUES (new.id); END;
CREATE TRIGGER IF NOT EXISTS removed AFTER DELETE ON chunks
    BEGIN INSERT OR IGNORE INTO pending VALUES (old.id); END;
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._explained():
            self._connection = sqlite3.connect(
                path, timeout=120, isolation_level=None, check_same_thread=False
            )
            self._connection.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
            if (found := self._one("PRAGMA user_version")) == 0:
                self._connection.executescript(_TABLES)
            elif found != FORMAT:
                self._connection.close()
                raise RecallError(
                    f"{path} has format {found}, and this onbelay reads {FORMAT}. Upgrade it."
                )

    def get_setting(self, name: str) -> str:
        return str(self._one("SELECT max(value) FROM settings WHERE name = ?", name) or "")

    def set_setting(self, name: str, value: str) -> None:
        self._rows("REPLACE INTO settings VALUES (?, ?)", name, value)

    def put(self, entries: Sequence[Entry], replacing: Sequence[str] = ()) -> None:
        with self._transaction() as database:
            database.executemany("DELETE FROM notes WHERE id = ?", zip(replacing))
            for entry in entries:
                note, scope = entry.note, entry.note.workspace or ""
                database.execute("DELETE FROM notes WHERE id = ?", [note.id])
                row = (note.id, note.kind, scope, entry.topic, note.model_dump_json())
                database.execute("INSERT INTO notes VALUES (?, ?, ?, ?, ?)", row)
                for chunk in entry.chunks:
                    insert = "INSERT INTO chunks (note, scope, text) VALUES (?, ?, ?)"
                    key = database.execute(insert, (note.id, scope, chunk.text)).lastrowid
                    pairs = ((term, key) for term in chunk.terms)
                    database.executemany("INSERT OR IGNORE INTO terms VALUES (?, ?)", pairs)

    def renew_terms(self, version: int, terms: Terms) -> None:
        if self.get_setting("terms") == str(version):
            return
        with self._transaction() as database:
            database.execute("DELETE FROM terms")
            chunks = "SELECT chunks.id, data, text FROM chunks JOIN notes ON notes.id = note"
            for key, data, text in database.execute(chunks):
                pairs = ((term, key) for term in terms(self._note(data), text))
                database.executemany("INSERT OR IGNORE INTO terms VALUES (?, ?)", pairs)
            self.set_setting("terms", str(version))

    def notes(self, kind: Kind | None = None, prefix: str = "") -> Iterator[Note]:
        """In batches, so that a slow reader does not hold up writers."""
        last, of_kind = 0, "kind = ?" if kind else "? IS NULL"
        named = "+rowid > ? AND id BETWEEN ? AND ?" if prefix else "rowid > ?"
        ids = [prefix, prefix + "\U0010ffff"] if prefix else []
        query = f"SELECT rowid, data FROM notes WHERE {of_kind} AND {named} ORDER BY 1 LIMIT 1000"
        while rows := self._rows(query, kind, last, *ids):
            last = rows[-1][0]
            yield from (self._note(data) for _, data in rows)

    def find_by_term(self, term: int, reach: Reach, most: int) -> list[str]:
        query = f"""SELECT chunk FROM terms CROSS JOIN chunks ON id = chunk
            WHERE term = ? AND {_within(reach)} ORDER BY chunk DESC LIMIT {most}"""
        return [str(key) for (key,) in self._rows(query, term, *reach or ())]

    def find_by_topic(self, topic: int, reach: Reach) -> list[str]:
        query = f"""SELECT (SELECT min(id) FROM chunks WHERE note = notes.id)
            FROM notes INDEXED BY notes_by_topic WHERE topic = ? AND {_within(reach)}
            ORDER BY json_extract(data, '$.at') DESC LIMIT {MOST_VERSIONS}"""
        return [str(key) for (key,) in self._rows(query, topic, *reach or ())]

    def is_empty(self, reach: Reach) -> bool:
        return not self._rows(f"SELECT 1 FROM chunks WHERE {_within(reach)} LIMIT 1", *reach or ())

    def list_newest(self, reach: Reach, most: int) -> tuple[list[str], Vectors]:
        query = f"""SELECT id, vector FROM chunks WHERE vector IS NOT NULL AND id IN
            (SELECT id FROM chunks WHERE {_within(reach)} ORDER BY id DESC LIMIT {most})"""
        rows = self._rows(query, *reach or ())
        vectors = _numbers(b"".join(data for _, data in rows))
        return [str(key) for key, _ in rows], vectors.reshape(len(rows) or 1, -1)

    def fetch(self, keys: Sequence[str]) -> list[Found]:
        query = f"SELECT note, text, vector FROM chunks WHERE id IN ({_marks(keys)})"
        with self._transaction("DEFERRED"):
            rows, data_of = self._rows(query, *keys), "SELECT data FROM notes WHERE id = ?"
            notes = {
                name: self._note(self._one(data_of, name)) for name in {row[0] for row in rows}
            }
        return [Found(notes[name], text, _vector(data)) for name, text, data in rows]

    def list_unembedded(self, most: int) -> list[tuple[int, str]]:
        return self._rows(f"SELECT id, text FROM chunks WHERE vector IS NULL LIMIT {most}")

    def store_vectors(self, keys: Sequence[int], vectors: Vectors) -> None:
        rows = zip((vector.astype("<f2").tobytes() for vector in vectors), keys, strict=True)
        with self._transaction() as database:
            database.executemany("UPDATE chunks SET vector = ? WHERE id = ?", rows)

    def change_embedder(self, name: str) -> None:
        with self._transaction() as database:
            database.execute("UPDATE chunks SET vector = NULL")
            self.set_setting("embedder", name)
            self.set_setting("index", "")

    def count_unembedded(self) -> int:
        return int(self._one("SELECT count(*) FROM chunks WHERE vector IS NULL"))

    def list_pending(self, most: int) -> list[tuple[int, str, Vectors | None]]:
        """The key, scope and vector of chunks that are new. One that is gone has no vector."""
        query = f"""SELECT chunk, scope, vector FROM pending LEFT JOIN chunks ON id = chunk
            WHERE id IS NULL OR vector IS NOT NULL LIMIT {most}"""
        return [(key, scope, _vector(data)) for key, scope, data in self._rows(query)]

    def mark_indexed(self, keys: Sequence[int]) -> None:
        self._rows(f"DELETE FROM pending WHERE chunk IN ({_marks(keys)})", *keys)

    def mark_all_pending(self) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM pending")
            database.execute("INSERT INTO pending SELECT id FROM chunks")

    def close(self) -> None:
        self._connection.close()

    def _note(self, data: str) -> Note:
        with self._explained():
            return Note.model_validate_json(data)

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._explained():
            return self._connection.execute(query, values).fetchall()

    def _one(self, query: str, *values: object) -> Any:
        return self._rows(query, *values)[0][0]

    @contextmanager
    def _transaction(self, mode: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        with self._explained(), self._connection:
            self._connection.execute(f"BEGIN {mode}")
            yield self._connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise RecallError(
                f"{self._path} cannot be used: {error}. Check that its folder is writable and the "
                "disk not full."
            ) from None
        except (sqlite3.DatabaseError, ValidationError):
            raise RecallError(
                f"{self._path} is damaged. Restore it from a backup, or move it away to start with "
                "an empty memory."
            ) from None


def _marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


def _within(reach: Reach) -> str:
    return "1" if reach is None else f"scope IN ({_marks(reach)})"


def _vector(data: bytes | None) -> Vectors | None:
    return None if data is None else _numbers(data)


def _numbers(data: bytes) -> Vectors:
    import numpy as np

    return np.frombuffer(data, "<f2").astype(np.float32)
