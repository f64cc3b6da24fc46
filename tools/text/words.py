"""Text to words and stems, in the form in which they are compared."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache

COMMON_WORDS = frozenset(
    """a about all also an and any are as at be been but by can could did do does for from had has
    have he her his how i if in into is it its many me more much my no not of on or our she should
    so than that the their them then there these they this to us was we were what when where which
    who whom why will with would you your 的 了 和 是 在 有 与 及 或 也 都 就 把 被 这 那
    吗 呢 什么 多少 哪 我 我们 你 他 她 它""".split()  # noqa: SIM905  (a list would fill a page)
)
_HAN = r"\u3400-\u9fff"
_LETTER = rf"(?:[^\W_{_HAN}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])"
_WORD = re.compile(rf"([{_HAN}]+)|({_LETTER}+(?:(?:'|(?<=\d)[.,](?=\d)){_LETTER}+)*)")
_SPACED_LETTER = r"[^\W\u3040-\u9fff]"  # of a script with spaces
_PLAIN_WORD = re.compile(rf"[{_HAN}]|[^\W{_HAN}]+")


def normalise(text: str) -> str:
    """The form in which texts are compared: one case, and one spelling of each character."""
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'").replace("\xad", "")


def without_accents(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))


def words(text: str) -> list[str]:
    """The words of a text, in lower case. Chinese is segmented with jieba's dictionary."""
    found: list[str] = []
    for chinese, word in _WORD.findall(normalise(text)):
        if chinese:
            import rjieba

            found += rjieba.cut(chinese)
        else:
            found.append(word)
    return found


def plain_words(text: str) -> list[str]:
    """Runs of letters and digits, in lower case. It needs no dictionary, so it is quick."""
    return _PLAIN_WORD.findall(text.casefold())


def stems(text: str) -> list[str]:
    """A text's telling words, cut to the start that they share with their other forms."""
    telling = (word.removesuffix("'s") for word in words(text))
    return list(dict.fromkeys(filter(None, (_stem(w) for w in telling if w not in COMMON_WORDS))))


@lru_cache(20_000)
def _stem(word: str) -> str:
    import snowballstemmer

    stem: str = snowballstemmer.stemmer("english").stemWord(word)
    is_of_y = stem.endswith("i") and word.startswith(f"{stem}e")  # "cities", as "city"
    return stem if word.startswith(stem) and not is_of_y else stem[:-1]


def has_stem(text: str, stem: str, shortest_start: int) -> bool:
    """Whether a word of a normalised text starts so. A shorter one must be the word's own stem.

    In a script without spaces, it may start anywhere.
    """
    if stem not in text or not stem.isascii():
        return stem in text
    start = rf"(?<![a-z0-9]){re.escape(stem)}"
    if len(stem) >= shortest_start:
        return bool(re.search(start + r"(?!\d)" * stem[-1].isdigit(), text))
    found = set(re.findall(rf"{start}[a-z0-9]*", text))
    return any(word in (stem, f"{stem}s") or _stem(word) == stem for word in found)


def bound_to_words(pattern: str, text: str) -> str:
    """The pattern for a text, kept from matching a part of a word, a number or a date."""
    before = f"(?<!{_SPACED_LETTER})" if re.match(_SPACED_LETTER, text[0]) else ""
    after = f"(?!{_SPACED_LETTER})" if re.match(_SPACED_LETTER, text[-1]) else ""
    before += r"(?<!\d[.,:/-])" if text[0].isdigit() else ""
    after += r"(?![.,:/-]\d)" if text[-1].isdigit() else ""
    return before + pattern + after


def quotes(texts: Iterable[str]) -> Callable[[str], bool]:
    """A test for whether a text has the first words of any of these, however many they are."""
    starts = {tuple(plain_words(text[:200])[:8]) for text in texts} - {()}
    firsts, lengths = {start[0] for start in starts}, {len(start) for start in starts}

    def test(text: str) -> bool:
        found = plain_words(text)
        places = (i for i, word in enumerate(found) if word in firsts)
        return any(tuple(found[i : i + n]) in starts for i in places for n in lengths)

    return test


def has_digits(text: str) -> bool:
    return any(map(str.isdigit, text))
