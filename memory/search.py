"""Finding notes by meaning and by words together. Embeddings alone blur ids and names."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Callable
from pathlib import PurePath

from onbelay.memory.notes import Hit, Note
from onbelay.memory.passages import passages
from onbelay.memory.statements import Statement
from onbelay.memory.store import Chunk, Entry, Found, MemoryStore, Reach, Vectors
from onbelay.memory.terms import pairs, parts, without_unspaced

_CANDIDATES = 40
_COMMON = 300
"""A term in this many chunks says little, and its chunks are not all fetched."""
_RARE = 20
_MOST_TERMS = 24
_COMPOUND = re.compile(r"\b\w{1,40}(?:[-./@:]\w{1,40}){1,8}\b", re.ASCII)


class Searcher:
    def __init__(self, stems: Callable[[str], list[str]]) -> None:
        self._stems = stems

    def entry(self, note: Note) -> Entry:
        texts = [note.text] if note.kind == "passage" else [t for _, t in passages(note.text)]
        chunks = [Chunk(text, self.hashes(note, text)) for text in dict.fromkeys(texts)]
        statement = _statement(note)
        topic = note.replaces or (statement and statement.topic)
        return Entry(note, _hash(topic) if topic else None, chunks)

    def hashes(self, note: Note, text: str) -> list[int]:
        """Of the terms of a note's chunk."""
        return [*map(_hash, self._terms_in(note, text))]

    def search(
        self, store: MemoryStore, query: str, vector: Vectors | None, reach: Reach, limit: int
    ) -> list[Hit]:
        """The best first, and each note once. Without a vector, only words are compared."""
        terms = sorted(self._terms(query), key=lambda term: not _is_id(term))[:_MOST_TERMS]
        holders = {term: store.find_by_term(_hash(term), reach, _COMMON) for term in terms}
        weights = {term: math.log(1 + _COMMON / (len(keys) + 1)) for term, keys in holders.items()}
        rare = {term for term in terms if 0 < len(holders[term]) <= _RARE}
        ids = set(filter(_is_id, rare))
        tally: Counter[str] = Counter()
        for term, keys in holders.items():
            tally.update(dict.fromkeys(keys, round(100 * weights[term]) * (1 + (term in ids))))
        most = max(_CANDIDATES, limit)
        keys = [key for key, _ in tally.most_common(most)]
        keys += [] if vector is None else store.find_nearest(vector, reach, most)

        def hit(found: Found) -> Hit:
            held = weights.keys() & self._terms_in(found.note, found.text)
            coverage = sum(map(weights.__getitem__, held)) / (sum(weights.values()) or 1)
            known = vector is not None and found.vector is not None
            similarity = float(vector @ found.vector) if known else None  # type: ignore[operator]
            by_id = len(ids & held) / (len(ids) or 1)
            # Among many notes, some are always closer in meaning than the one with the very word.
            has_rare_words = len(held) == len(weights) and not rare.isdisjoint(held)
            score = (similarity or 0) + 0.3 * coverage + max(by_id, has_rare_words)
            return Hit(found.note, found.text, score, similarity, coverage, by_id == 1)

        best: dict[str, Hit] = {}
        hits = map(hit, store.fetch(list(dict.fromkeys(keys))))
        for one in sorted(hits, key=lambda one: (-one.score, -one.note.at)):
            if len(best) == limit:
                break
            if newer := successor(store, one.note, reach):  # it takes the older one's place
                one = Hit(newer, newer.text, one.score, one.similarity, one.coverage, False)
            best.setdefault(one.note.id, one)
        return list(best.values())

    def _terms_in(self, note: Note, text: str) -> list[str]:
        name = PurePath(note.source).stem if note.place else ""
        return self._terms(f"{name} {text} {parts(text)}")

    def _terms(self, text: str) -> list[str]:
        """INV-204 is also found whole, and as INV204."""
        joined = [re.sub(r"[\W_]", "", word).lower() for word in _COMPOUND.findall(text)]
        return list(dict.fromkeys([*joined, *self._stems(without_unspaced(text)), *pairs(text)]))


def successor(store: MemoryStore, note: Note, reach: Reach = None) -> Note | None:
    """The newest note that supersedes this one, within `reach` or else where it holds itself."""
    reach = reach or ["", note.workspace or ""]
    if note.is_stated:
        corrections = [one.note for one in store.fetch(store.find_by_topic(_hash(note.id), reach))]
        if later := [other for other in corrections if other.at > note.at]:
            newest = max(later, key=lambda other: other.at)
            return successor(store, newest, reach) or newest
    if (statement := _statement(note)) is None:
        return None
    found = store.fetch(store.find_by_topic(_hash(statement.topic), reach))
    newest = note
    for other in sorted((one.note for one in found), key=lambda other: other.at):
        old, new = _statement(newest), _statement(other)
        if not (old and new and other.at > newest.at and new.supersedes(old)):
            continue
        wider = newest.workspace and not other.workspace  # the workspace may be an exception
        trusted = newest.is_the_agents or not other.is_the_agents
        if trusted and (new.announces_change or not wider):
            newest = other
    return None if newest is note else newest


def _statement(note: Note) -> Statement | None:
    return Statement.of(note.text) if note.is_stated else None


def _is_id(term: str) -> bool:
    return len(term) > 2 and bool(re.search(r"\d", term)) and not re.fullmatch(r"20\d\d", term)


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest()) + 1
