"""Caches in the state folder that are made from users' files, and go when those go or change."""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from onbelay.tools.disk.stamps import stamp

FORMAT = 7  # an entry of any other format is dropped
_FOLDERS = ("tables", "documents")
_TIDY_EVERY = 32  # entries, as each tidying looks at all
_LARGE = 1_000_000
_kept = 0


def describe_version(paths: Sequence[Path]) -> str:
    files = [(str(path), stamp(path), stamp(Path(f"{path}-wal"))) for path in paths]
    return json.dumps({"format": FORMAT, "files": files})


def locate_entry(folder: Path, identity: object, of_version: str) -> Path:
    keys = (hashlib.sha256(key.encode()).hexdigest() for key in (ascii(identity), of_version))
    return folder / "-".join(key[:24] for key in keys)


def store_entry(
    draft: Path, target: Path, of_version: str, most: int, in_use: Collection[Path] = ()
) -> None:
    """Put a folder with a file `content` in its place. The least recently used go to make room."""
    global _kept
    (draft / "version.json").write_text(of_version, "ascii")
    target.parent.mkdir(exist_ok=True)
    size = (draft / "content").stat().st_size
    shutil.rmtree(target, ignore_errors=True)  # older versions go with `drop_stale`
    with suppress(OSError):  # another process was quicker
        draft.rename(target)
    _kept += 1
    if size > min(_LARGE, most // _TIDY_EVERY) or _kept % _TIDY_EVERY == 0:
        _evict(target.parent, most, {target, *in_use})


def mark_used(entry: Path) -> None:
    os.utime(entry / "version.json")


def _evict(folder: Path, most: int, spared: Collection[Path]) -> None:
    found = ((stamp(e / "version.json"), stamp(e / "content"), e) for e in folder.iterdir())
    entries = [(used[2], content[1], entry) for used, content, entry in found if used and content]
    total = 0
    for _, size, entry in sorted(entries, reverse=True):
        total += size
        if total > most and entry not in spared:
            shutil.rmtree(entry, ignore_errors=True)


def drop_stale(state: Path) -> None:
    """Delete each copy whose file is gone or has changed."""
    for entry in chain.from_iterable((state / folder).glob("*") for folder in _FOLDERS):
        try:
            recorded = (entry / "version.json").read_text("ascii")
            paths = [Path(path) for path, *_ in json.loads(recorded)["files"]]
        except (OSError, ValueError):
            recorded, paths = "", []
        if recorded != describe_version(paths):
            shutil.rmtree(entry, ignore_errors=True)
