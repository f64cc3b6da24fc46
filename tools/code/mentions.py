"""Which of a file's definitions a text names, such as a goal or the output of a test."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from onbelay.tools.code.grammars import grammar_for
from onbelay.tools.code.outline import Definition, Outline, outline_of
from onbelay.tools.text.words import COMMON_WORDS, plain_words

_WORD = re.compile(r"[^\W\u3040-\u9fff]+")  # Chinese has no spaces to set a name apart
_QUOTED_PHRASE = re.compile(r"""(?<!\w)(?:"[^"\n]*"|'[^'\n]*'|“[^”\n]*”)(?!\w)""")
_PATH = re.compile(r"(?a)(?<![\w./-])[\w./-]+\.\w+")
_MOST_JOINED = 4


class Spelling(IntEnum):
    """How a text writes a name. Only the last cannot be chance."""

    WORD = 0  # total
    WORDS = 1  # gross price
    CODE = 2  # gross_price, grossPrice, total(), `total`, Cart.total


@dataclass(frozen=True)
class Mention:
    definition: Definition
    spelling: Spelling

    @property
    def is_sure(self) -> bool:
        return self.spelling is Spelling.CODE


@dataclass(frozen=True)
class _Phrase:
    text: str
    spelling: Spelling
    words: range


def find_mentions(text: str, outline: Outline) -> list[Mention]:
    """The likeliest first. Of several with one name, only those in a named class, if any are."""
    by_key = defaultdict(list)
    for definition in outline.definitions:
        by_key[_key(definition.name)].append(definition)
    found: dict[Definition, Spelling] = {}
    taken: set[int] = set()
    for phrase in _phrases(text):
        alike = by_key.get(_key(phrase.text), [])
        if alike and taken.isdisjoint(phrase.words):
            taken.update(phrase.words)
            for one in [one for one in alike if one.name == phrase.text] or alike:
                found.setdefault(one, phrase.spelling)
    placed = {one for one in found if any(parent in found for parent in one.parents)}
    names = {one.name for one in placed}
    # In `Cart.total`, the class only says which total is meant.
    qualifiers = {p for one in placed for p in one.parents if found.get(p, 0) <= found[one]}
    kept = [d for d in found if d not in qualifiers and (d in placed or d.name not in names)]
    namesakes, words = Counter(one.name for one in kept), set(plain_words(text))

    def doubt(one: Definition) -> tuple[int, int, int]:
        body = " ".join(outline.lines[one.lines.start : one.lines.stop])
        return -found[one], namesakes[one.name], -len(words.intersection(plain_words(body)))

    return [Mention(one, found[one]) for one in sorted(kept, key=doubt)]


def find_definers(text: str, files: Mapping[str, str]) -> Iterator[tuple[str, set[str]]]:
    """Each file that defines a name in the text, with the files that it should rank above.

    A name that may be ordinary words counts only against source files, and a single word only
    against those that have it.
    """
    keys = {_key(phrase.text) for phrase in _phrases(text)}
    found = {
        name: find_mentions(text, outline_of(name, code))
        for name, code in files.items()
        if grammar_for(name) and not keys.isdisjoint(map(_key, set(_WORD.findall(code))))
    }
    for name, (best, *_) in ((name, some) for name, some in found.items() if some):
        as_good = {n for n, some in found.items() if some and some[0].spelling >= best.spelling}
        others = (n for n in files if n not in as_good and (best.is_sure or grammar_for(n)))
        word = best.definition.name if best.spelling is Spelling.WORD else ""
        yield name, {other for other in others if word in files[other]}


def _key(name: str) -> str:
    """The same for grossPrice, gross_price and gross price."""
    return re.sub(r"[\W_]", "", name).casefold()


@lru_cache(4)
def _phrases(text: str) -> list[_Phrase]:
    """The runs of words that could be a name, the surest and longest first."""
    # Neither a file's name nor a quoted message is the name of a definition.
    text = _PATH.sub(lambda path: "," if grammar_for(path[0]) else path[0], text)
    text = _QUOTED_PHRASE.sub(lambda quote: "," if " " in quote[0] else quote[0], text)
    words, phrases = list(_WORD.finditer(text)), []
    for first, word in enumerate(words):
        if _is_written_as_code(word):
            phrases.append(_Phrase(word[0], Spelling.CODE, range(first, first + 1)))
        elif word[0].casefold() not in COMMON_WORDS:
            phrases.append(_Phrase(word[0], Spelling.WORD, range(first, first + 1)))
        for last in range(first + 1, min(first + _MOST_JOINED, len(words))):
            if text[words[last - 1].end() : words[last].start()] not in (" ", "-"):
                break
            joined = text[word.start() : words[last].end()]
            phrases.append(_Phrase(joined, Spelling.WORDS, range(first, last + 1)))
    return sorted(phrases, key=lambda phrase: (-phrase.spelling, -len(phrase.words)))


def _is_written_as_code(word: re.Match[str]) -> bool:
    before, after = word.string[: word.start()][-2:], word.string[word.end() :][:3]
    return bool(
        re.search(r"_|[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}", word[0])
        or re.search(r"(?:`|\w\.|::)\Z", before)
        or re.match(r"[`(]|(?:\.|::)\w", after)
    )
