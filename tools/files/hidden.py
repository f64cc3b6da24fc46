"""Hidden files, caches and the trash: what they are, and when a text names one."""

import os
import re
import stat
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal

from onbelay.tools.changes.draft import Listed, Locate

Kind = Literal["hidden", "cache", "trash"]
KINDS: tuple[Kind, ...] = ("hidden", "cache", "trash")
LITTER = {"__pycache__", ".DS_Store", ".mypy_cache"}
"""What programs leave in a folder, and make again if it is gone."""
_CACHES = {"node_modules", ".venv", "venv", ".tox", ".cache", "AppData", *LITTER}
_MARKS_OF_A_CACHE = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta")
_IN_A_MAC_LIBRARY = ("Application Support", "Caches", "Preferences", "Containers", "Keychains")
_TRASH = re.compile(r"\.trash(?:es|-\d+)?|\$recycle\.bin|recycler|[#@]recycle", re.IGNORECASE)
_HIDDEN_ON_THEIR_SYSTEM = {"desktop.ini", "Thumbs.db", "__MACOSX", "System Volume Information"}
_HAS_ATTRIBUTES = sys.platform != "linux"
_QUOTES = "\"'`“”‘’„«»"
_BEFORE = rf"(?<![^\s{_QUOTES}(\[{{<>=,;:*@|\u3000-\u9fff\uff00-\uffef])"
_ENDS = re.compile(r"(?![^\W\u3040-\u9fff]|[.-]\w)")
_LONGEST_PATH = 300


def kind_of_entry(entry: Listed) -> Kind | None:
    """By its name and its attributes."""
    kind = kind_of_name(entry.name)
    return "hidden" if not kind and _HAS_ATTRIBUTES and _has_hidden_attribute(entry) else kind


def kind_of_name(name: str) -> Kind | None:
    if name in _CACHES:
        return "cache"
    if _TRASH.fullmatch(name):
        return "trash"
    # An .icloud file stands for a visible one, of which a result has to say that it is not here.
    is_dotted = name[0] == "." and not name.endswith(".icloud")
    return "hidden" if is_dotted or name in _HIDDEN_ON_THEIR_SYSTEM else None


def is_hidden(path: str) -> bool:
    """By its own name or that of a folder above it."""
    return any(map(kind_of_name, path.split("/")))


def kind_of_folder(path: str, holds: Collection[str]) -> Kind | None:
    """By its absolute path and the names in it."""
    name = path.rpartition("/")[2]
    if path.endswith("/share/Trash") or (name == "Trash" and "files" in holds and "info" in holds):
        return "trash"
    if path.rpartition("/")[0].endswith("/snap") and "common" in holds:  # a program's own home
        return "cache"
    marks = _MARKS_OF_A_CACHE + (_IN_A_MAC_LIBRARY if name == "Library" else ())
    return "cache" if path.endswith("/go/pkg") or any(m in holds for m in marks) else None


def _has_hidden_attribute(entry: Listed) -> bool:
    try:
        status = entry.stat(follow_symlinks=False)
    except OSError:
        return False
    return bool(
        getattr(status, "st_flags", 0) & stat.UF_HIDDEN
        or getattr(status, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_HIDDEN
    )


def find_named_paths(text: str, name: str, root: Path, at: Locate) -> Iterator[str]:
    """What a text names of a hidden entry: all of it, or paths inside it.

    A name that is also a plain word, such as Library, counts only in a path or in quotes.
    """
    if (base := name.rpartition("/")[2]) not in text:
        return
    parts, text = name.split("/"), text.replace("\\", "/")
    forms = [f"{start}/{name}" for start in (root.as_posix(), "~", ".")]
    forms += ["/".join(parts[index:]) for index in range(len(parts))] + [f"*/{base}"]
    for found in re.finditer(f"{_BEFORE}(?:{'|'.join(map(re.escape, forms))})", text):
        rest = text[found.end() : found.end() + _LONGEST_PATH]
        is_a_word = found[0].isalpha() and (found[0].islower() or found[0].istitle())
        is_quoted = text.endswith(tuple(_QUOTES), 0, found.start()) and rest[:1] in _QUOTES
        if _ENDS.match(rest) and (not is_a_word or is_quoted or rest.startswith("/")):
            yield _find_longest_path(at, name, rest)


def drop_cache_names(text: str) -> str:
    """Without the usual names of caches, unless a path leads on from them."""
    return re.sub(rf"(?:{'|'.join(map(re.escape, _CACHES))})(?!/?\w)", "", text)


def _find_longest_path(at: Locate, name: str, rest: str) -> str:
    """A name may have spaces, so only the disk can tell where a path in a sentence ends."""
    while rest.startswith("/"):
        part = rest[1:].partition("/")[0]
        starts = (part[:end] for end in range(len(part), 0, -1) if _ENDS.match(part, end))
        step = next(
            (s for s in starts if s.strip(". ") and os.path.lexists(at(f"{name}/{s}"))), None
        )
        if step is None:  # a pattern, or a file that is yet to be made
            break
        name, rest = f"{name}/{step}", rest[len(step) + 1 :]
    return name
