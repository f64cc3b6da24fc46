"""The further terms of a text whose words are not set apart by spaces."""

import re
import unicodedata
from collections.abc import Iterator

VERSION = 2
"""Of the way in which texts become terms. Notes with terms of an older one get new ones."""
# Thai and Lao, Tibetan, Burmese, Khmer, kana, Chinese characters, and Korean with its particles
_UNSPACED = re.compile(
    r"[\u0e00-\u0eff\u0f40-\u0fbc\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc\u3400-\u9fff"
    r"\uac00-\ud7a3]+"
)
_COMPOUND = re.compile(r"\b[^\W\d_]{11,60}\b")
_SHORTEST_PART = 5


def pairs(text: str) -> Iterator[str]:
    """Each two characters in a row. A word is found by its own."""
    for run in _UNSPACED.findall(unicodedata.normalize("NFKC", text)):
        yield from (run[place : place + 2] for place in range(max(len(run) - 1, 1)))


def without_unspaced(text: str) -> str:
    return _UNSPACED.sub(" ", unicodedata.normalize("NFKC", text))


def parts(text: str) -> str:
    """What a query may name of a note's long words, such as the Versicherung of a compound."""
    words = _COMPOUND.findall(without_unspaced(text))
    cuts = ((word, size) for word in words for size in range(_SHORTEST_PART, len(word) - 2))
    single = (sign for run in _UNSPACED.findall(text) for sign in run if sign >= "\u3400")
    return " ".join([*(f"{word[:size]} {word[-size:]}" for word, size in cuts), *single])
