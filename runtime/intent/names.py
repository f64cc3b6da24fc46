"""The names of files that stand literally in a text."""

import mimetypes
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from onbelay.runtime.jobs import Intent
from onbelay.tools.errors import ToolError
from onbelay.tools.hidden import Kind
from onbelay.tools.paths import Paths
from onbelay.tools.text import normalise

_SHAPED_LIKE_A_NAME = re.compile(
    r"""(?<!\w)["'`“‘„«]([^"'`”’“»\n]{1,200}\.[a-z]\w{0,7})["'`”’“»]"""
    r"|(?<![\w./@*-])((?:(?![\u3040-\u9fff])[\w./-]){1,200}\.[a-z][a-z0-9]{0,7})(?![a-z0-9@])"
    r"|(?<=[\u3040-\u9fff])([a-z0-9_./-]{1,200}\.[a-z][a-z0-9]{0,7})(?![a-z0-9@])",
    re.IGNORECASE,
)
_UNLISTED_SUFFIXES = (
    ".md .toml .yaml .yml .ini .cfg .conf .log .jsonl .sql .docx .pptx .xlsx .ods .db .ts"
)
_LONGEST_SCANNED = 20_000
_FEW_FILES = 200


def named_files(text: str, paths: Paths, files: Sequence[str]) -> dict[str, list[str]]:
    """By name, in the order of the text: the paths that have it, or else the one it would have."""
    text = text[:_LONGEST_SCANNED]
    plain, found = normalise(text), dict[str, list[str]]()
    for match in _SHAPED_LIKE_A_NAME.finditer(text):
        name = (match[1] or match[2] or match[3]).removeprefix("./")
        if places := _places(name, paths, files):
            found[name] = places
    # A name with spaces, or with no suffix, has no shape to be known by.
    typed, standing = set(text.split()), defaultdict(list)
    for file in files:
        name = file.rpartition("/")[2]
        if normalise(name) in plain if "." in name else name in typed:
            standing[name].append(file)
    for name, places in standing.items():
        shaped = (whole := _SHAPED_LIKE_A_NAME.fullmatch(name)) and whole[2]
        if files[_FEW_FILES:] and not _stands_out(name, plain):
            places = [place for place in places if place == name]
        if places and not shaped:
            found = {other: at for other, at in found.items() if not name.endswith(other)}
            spelled_out = [place for place in places if "/" in place and place in text]
            at_the_top = [name] * (name.startswith(".") and name in places)
            found[name] = spelled_out or at_the_top or places
    return dict(sorted(found.items(), key=lambda item: plain.find(normalise(item[0]))))


def with_files_found(intent: Intent, paths: Paths) -> Intent:
    """A name that no listed file has may be that of a file which is left out of the listing.

    One to read may be hidden or in a cache. One to edit may only be in what `.gitignore` lists.
    The Grant is not made from this, so such an edit asks.
    """

    def found(names: Sequence[str], kinds: Sequence[Kind]) -> tuple[str, ...]:
        places = ([] if paths.exists(n) else paths.namesakes(n, kinds) for n in names)
        return tuple(path for name, at in zip(names, places, strict=True) for path in at or [name])

    to_change = found(intent.to_change, ()) if intent.jobs == ("edit",) else intent.to_change
    to_read = found(intent.to_read, ("hidden", "cache"))
    return intent.model_copy(update={"to_read": to_read, "to_change": to_change})


def _stands_out(name: str, text: str) -> bool:
    """Somewhere in a large folder, some file is called by a common word, or by a part of one."""
    is_whole = re.search(rf"(?<![a-z0-9]){re.escape(normalise(name))}(?![a-z0-9])", text)
    return bool(is_whole) and not (name.isalpha() and name.islower()) and not name.isdigit()


def protected_files(text: str, paths: Paths) -> list[str]:
    """Those in the text that exist and may not be read."""
    found = []
    for match in _SHAPED_LIKE_A_NAME.finditer(text[:_LONGEST_SCANNED]):
        try:
            paths.resolve(name := match[1] or match[2] or match[3])
        except ToolError as error:
            if error.code == "protected" and paths.at(name).exists():
                found.append(name)
    return list(dict.fromkeys(found))


def _places(name: str, paths: Paths, files: Sequence[str]) -> list[str]:
    with suppress(ToolError):
        exact = paths.resolve(name, follow=False)
        if paths.at(exact).is_file():
            return list(dict.fromkeys([paths.resolve(name), exact]))
        ending = normalise(f"/{name}")
        if elsewhere := [file for file in files if normalise(f"/{file}").endswith(ending)]:
            return elsewhere
        if _is_a_file_type(name):
            return [exact]
    return []


def _is_a_file_type(name: str) -> bool:
    """Unlike `db.internal`, `e.g` or `Node.js`."""
    path = PurePosixPath(name)
    known = {*mimetypes.MimeTypes().types_map[True], *_UNLISTED_SUFFIXES.split()}
    if path.name.startswith(".") and path.suffix:  # such as .env.example
        return True
    if PurePosixPath(path.stem).suffix.lower() in {*known, ".env"}:  # such as site.conf.orig
        return True
    return path.suffix.lower() in known and not (path.suffix == ".js" and path.stem.istitle())
