"""The words of a file, at a small part of the cost of reading it properly."""

import html
import io
import os
import re
import zipfile
from contextlib import suppress

from onbelay.tools.disk.stamps import Stamp, is_settled, stamp_of
from onbelay.tools.documents.reading import PAGES
from onbelay.tools.text.decoding import decode
from onbelay.tools.text.words import normalise

PACKAGES = (".docx", ".docm", ".pptx", ".xlsx", ".xlsm", ".odt", ".odp", ".ods", ".epub")
_PART_WITH_TEXT = re.compile(
    r"word/(?:document|header|footer|footnotes|endnotes|comments)\d*\.xml|content\.xml"
    r"|ppt/(?:slides|notesSlides)/\w+\.xml|xl/(?:sharedStrings|worksheets/\w+)\.xml|.*\.x?html"
)
_MOST_UNPACKED = 3_000_000
_TAG = re.compile(r"<[^<>]*>")
_MOST_KEPT = 64_000_000  # characters
_HEAD = 8192
_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)


class RoughTexts:
    """Files' words: normalised, in no order, and with their secrets. They are never to be shown.

    A run keeps them, as its searches go over the same files as its ranking.
    """

    def __init__(self) -> None:
        self._kept: dict[str, tuple[Stamp, str]] = {}
        self._room = _MOST_KEPT

    def read(self, path: str, status: os.stat_result) -> str:
        """Raises OSError, and ToolError for a binary file."""
        now, kept = stamp_of(status), self._kept.get(path)
        if kept and kept[0] == now:
            return kept[1]
        is_lasting, text = is_settled(now), _read_rough_text(path, status.st_size)
        if is_lasting and len(text) <= self._room:
            self._kept[path], self._room = (now, text), self._room - len(text)
        return text


def _read_rough_text(path: str, size: int) -> str:
    is_package = path.lower().endswith(PACKAGES)
    handle = os.open(path, _FLAGS)  # a file object would cost as much again
    try:
        data = os.read(handle, min(size, _HEAD))
        if b"\0" in data and not is_package:
            decode(path, data)
        data += os.read(handle, size) if size > _HEAD else b""
    finally:
        os.close(handle)
    text = _unpack_text(data) if is_package else _decode_quickly(path, data)
    if is_package or path.lower().endswith(PAGES):  # a tag may part two words, or stand in one
        text = html.unescape(
            f"{_TAG.sub(' ', text)} {_TAG.sub('', text)} {text * (not is_package)}"
        )
    return text.lower() if text.isascii() else normalise(text)


def _decode_quickly(path: str, data: bytes) -> str:
    with suppress(UnicodeDecodeError):
        if b"\0" not in data and b"\x1b$" not in data:  # as UTF-16 and ISO-2022-JP have
            return data.decode()
    return decode(path, data)[0]


def _unpack_text(data: bytes) -> str:
    parts, room = [], _MOST_UNPACKED
    # A damaged archive fails in many ways. Its reader says so, if it is ever read.
    with suppress(Exception), zipfile.ZipFile(io.BytesIO(data)) as package:
        for name in filter(_PART_WITH_TEXT.fullmatch, package.namelist()):
            with package.open(name) as part:
                parts.append(part.read(room))
            room -= len(parts[-1])
    return b" ".join(parts).decode(errors="replace")
