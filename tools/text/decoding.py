"""Bytes to text, in the encoding that fits them best."""

import re
from contextlib import suppress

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
