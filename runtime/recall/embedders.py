"""Embedders by name, each loaded once in a process."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

from onbelay.memory.notes import RecallError
from onbelay.memory.store import Vectors
from onbelay.models.catalogue.entries import EMBEDDERS
from onbelay.models.catalogue.store import locate


def is_here(name: str) -> bool:
    return name in EMBEDDERS and locate(name).exists()


def embed(name: str, texts: Sequence[str]) -> Vectors:
    """It never downloads."""
    if not is_here(name):
        raise RecallError(how_to_get(name))
    return _loaded(locate(name))(texts)


def how_to_get(name: str) -> str:
    return (
        f"The embedder {name} is not on this machine. Run `onbelay models pull {name}` where there "
        f"is a network. Its folder can be copied to {locate(name)}."
    )


def understands(name: str, text: str) -> bool:
    """To an English embedder, all texts in another script look alike."""
    letters = [letter for letter in text[:500] if letter.isalpha()]
    foreign = sum(letter > "\u024f" for letter in letters)
    return EMBEDDERS[name].multilingual or foreign * 4 <= len(letters)


def compare(
    query: str, texts: Sequence[str], check: Callable[[], None] = lambda: None
) -> list[float] | None:
    """How alike each text is to the query. None if no embedder for it is on this machine."""
    if not (name := next((n for n in EMBEDDERS if is_here(n) and understands(n, query)), None)):
        return None
    asked, known = embed(name, [query])[0], {}
    for text in set(texts):
        check()
        known[text] = float(embed(name, [text])[0] @ asked)
    return [known[text] for text in texts]


@lru_cache(2)
def _loaded(folder: Path) -> Callable[[Sequence[str]], Vectors]:
    from onbelay.memory.embedder import Embedder

    return Embedder(folder)
