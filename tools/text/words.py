"""Bytes to text, and text to words."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache

from onbelay.tools.errors import ToolError

# What Windows, Excel and Notepad save.
_CODE_PAGES = (
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
    *("gb18030", "cp932", "cp949", "big5hkscs"),
)
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
ENCODINGS = (*_UNICODE, *_CODE_PAGES)
# What old Macs, DOS and Unix saved.
_RARE = (
    "mac-roman",
    "cp850",
    "cp866",
    "cp1257",
    "koi8-r",
    "iso8859-2",
    "euc_jis_2004",
    "iso2022_jp_2",
)
_WESTERN_ODDS, _RARE_ODDS = 1.45, 0.7
_SAMPLE = 1_000_000
_SURE = 0.5
_FEW_LETTERS = 40  # beyond ASCII: too few to tell a language by
# £3 or ½, which would be Ł3 or ˝ in cp1250.
_WESTERN_SIGN = re.compile(
    rb"(?<![A-Za-z\x80-\xff])(?:[\xa3\xa5] ?\d|[\xbc-\xbe](?![A-Za-z\x80-\xff]))"
)
_OTHER_SCRIPTS: tuple[str, ...] = (
    "cp1251",
    "cp1253",
    "cp1255",
    "cp1256",
    "cp874",
    "cp949",
    "big5hkscs",
)
_OTHER_SCRIPTS += ("cp866", "koi8-r", "euc_jis_2004")
"""Their words never consist of single bytes above ASCII, as that of Café does."""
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
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def encoding_of(data: bytes) -> str:
    """Where a few letters fit several code pages alike, the commonest wins."""
    return next(iter(_rank_encodings(data)))


def encoding_note(data: bytes) -> str:
    """A sentence that names the encoding taken, if another would fit and give other letters."""
    with suppress(UnicodeError):
        data.decode()
        return ""
    (best, odds), *others = _rank_encodings(data).items()
    sample = data[:_SAMPLE]
    if best.startswith("utf") or odds > _SURE:
        return ""
    is_short = len(sample) - len(sample.decode("ascii", "ignore")) < _FEW_LETTERS
    rivals = [name for name, own in others if own * 2 > odds] + [*_CODE_PAGES] * is_short
    taken = sample.decode(best, "replace")
    readings = (sample.decode(rival, "replace") for rival in rivals)
    if all(text == taken or text.count("\ufffd") > taken.count("\ufffd") for text in readings):
        return ""
    name = re.sub(r"^CP(?=125\d)", "Windows-", best.upper())
    return f"It fits several encodings, and was read as {name}."


def _rank_encodings(data: bytes) -> dict[str, float]:
    """With their odds, the likeliest first."""
    import chardet

    sample = data[:_SAMPLE]
    unlikely = ["cp1250", "iso8859-2"] if _WESTERN_SIGN.search(sample) else []
    if re.search(rb"[\d ]\xb1[\d ]", sample):  # ±, as no ą stands alone
        unlikely.append("iso8859-2")
    if not sample.isascii() and not re.search(rb"[\x80-\xff]{2}", sample):
        unlikely += _OTHER_SCRIPTS
    guesses = chardet.detect_all(
        data,
        ignore_threshold=True,
        max_bytes=max(len(data), 1),
        compat_names=False,
        include_encodings=(*ENCODINGS, *_RARE),
        exclude_encodings=unlikely or None,
    )
    letters = len(sample) - len(sample.decode("ascii", "ignore"))
    western = _WESTERN_ODDS + 4 / max(letters, 1) ** 3
    odds = dict.fromkeys(("cp1252", "cp1254"), western)  # they differ in six letters
    odds |= dict.fromkeys(_RARE, _RARE_ODDS)
    ranked: dict[str, float] = {}
    for guess in guesses:
        name = "utf-8" if guess["encoding"] in (None, "ascii") else str(guess["encoding"])
        ranked.setdefault(name, guess["confidence"] * odds.get(name, 1))
    return dict(sorted(ranked.items(), key=lambda pair: -pair[1]))


def decode(name: str, data: bytes) -> tuple[str, str]:
    """A text file's content and encoding."""
    encoding = encoding_of(data)
    text = data.decode(encoding, errors="replace")
    if "\0" in text[:8192]:
        raise ToolError("not_text", f"{name} is a binary file, not text.")
    return text, encoding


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


def is_writable(name: str) -> bool:
    """Whether a file's name has neither bad bytes nor control characters."""
    return not re.search(r"[\x00-\x1f\ud800-\udfff]", name)


def has_digits(text: str) -> bool:
    return any(map(str.isdigit, text))


def one_line(text: str, width: int = 200) -> str:
    line = " ".join(text[: width * 4].split())
    return line[: width - 1] + "…" if line[width:] or text[width * 4 :] else line


def fence_for(text: str) -> str:
    """A Markdown fence that nothing in the text can close."""
    return "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")


def some(names: list[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def writable(text: str) -> str:
    """Without the lone surrogates that stand for bad bytes in names and arguments."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def spelled_out(text: str) -> str:
    """With control characters, and those that reorder text, made visible."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))
