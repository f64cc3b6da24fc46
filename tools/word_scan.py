"""A quick look at which of some words each of many files has, to tell which are worth reading."""

import html
import io
import math
import os
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress

from onbelay.tools.documents.reading import DOCUMENTS, PAGES, PICTURES
from onbelay.tools.errors import ToolError
from onbelay.tools.long_text import LARGE
from onbelay.tools.stamps import stamp_of
from onbelay.tools.text import decode, normalise
from onbelay.tools.workspace import Workspace, in_cloud

PACKAGES = (".docx", ".docm", ".pptx", ".xlsx", ".xlsm", ".odt", ".odp", ".ods", ".epub")
_NOT_PLAIN = (*DOCUMENTS, *PICTURES, *PACKAGES, ".doc", ".icloud")
_PART_WITH_TEXT = re.compile(
    r"word/(?:document|header|footer|footnotes|endnotes|comments)\d*\.xml|content\.xml"
    r"|ppt/(?:slides|notesSlides)/\w+\.xml|xl/(?:sharedStrings|worksheets/\w+)\.xml|.*\.x?html"
)
_MOST_UNPACKED = 3_000_000
_TAG = re.compile(r"<[^<>]*>")
_HEAD = 8192
_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)


def rough_text(path: str, size: int) -> str:
    """A file's words, normalised, in no order, and with its secrets. It is never to be shown.

    Raises OSError, and ToolError for a binary file.
    """
    is_package = path.lower().endswith(PACKAGES)
    handle = os.open(path, _FLAGS)  # a file object would cost as much again
    try:
        data = os.read(handle, min(size, _HEAD))
        if b"\0" in data and not is_package:
            decode(path, data)
        data += os.read(handle, size) if size > _HEAD else b""
    finally:
        os.close(handle)
    text = _unpacked(data) if is_package else _decoded(path, data)
    if is_package or path.lower().endswith(PAGES):  # a tag may part two words, or stand in one
        text = html.unescape(
            f"{_TAG.sub(' ', text)} {_TAG.sub('', text)} {text * (not is_package)}"
        )
    return text.lower() if text.isascii() else normalise(text)


def words_held(
    names: Iterable[str], words: Collection[str], workspace: Workspace, check: Callable[[], None]
) -> tuple[dict[str, frozenset[str]], list[str]]:
    """The words that stand anywhere in each text or its name, and the files that need a reader."""
    held, unknown, root = {}, [], str(workspace.paths.root)
    for name in names:
        check()
        path = f"{root}/{name}"
        try:
            status = os.stat(path)  # noqa: PTH116  (a Path costs as much again)
            if status.st_size > LARGE or name.lower().endswith(_NOT_PLAIN) or in_cloud(status):
                unknown.append(name)
                continue
            workspace.consulted.setdefault(name, stamp_of(status))
            text = f"{normalise(name)} {rough_text(path, status.st_size)}"
            held[name] = frozenset([word for word in words if word in text])
        except OSError:
            unknown.append(name)
        except ToolError as error:
            workspace.skipped.append(error.message.replace(path, name))
    return held, unknown


def weights_of(held: Mapping[str, frozenset[str]]) -> dict[str, float]:
    """For each file, by the words that it has. One weighs more the fewer files have it."""
    groups, spread = Counter(held.values()), Counter[str]()
    for terms, count in groups.items():
        spread.update(dict.fromkeys(terms, count))
    weights = {
        terms: math.fsum(math.log(1 + len(held) / spread[term]) for term in terms)
        for terms in groups
    }
    return {name: weights[terms] for name, terms in held.items()}


def _decoded(path: str, data: bytes) -> str:
    with suppress(UnicodeDecodeError):
        if b"\0" not in data and b"\x1b$" not in data:  # as UTF-16 and ISO-2022-JP have
            return data.decode()
    return decode(path, data)[0]


def _unpacked(data: bytes) -> str:
    parts, room = [], _MOST_UNPACKED
    # A damaged archive fails in many ways. Its reader says so, if it is ever read.
    with suppress(Exception), zipfile.ZipFile(io.BytesIO(data)) as package:
        for name in filter(_PART_WITH_TEXT.fullmatch, package.namelist()):
            with package.open(name) as part:
                parts.append(part.read(room))
            room -= len(parts[-1])
    return b" ".join(parts).decode(errors="replace")
