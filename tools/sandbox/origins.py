"""Which of the paths that code has made are moves or copies, and of what.

The code works on a copy, which has neither the owners nor the attributes of the real files. So a
moved or copied file takes them from its origin.
"""

import os
import posixpath
import stat
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from onbelay.tools.changes.change_set import digest_of
from onbelay.tools.changes.draft import Locate

Statuses = Mapping[str, os.stat_result]


def find_origins(
    made: Sequence[str],
    at: Locate,
    folder: Path,
    copied: Statuses,
    now: Statuses,
    read: Collection[str],
) -> dict[str, str]:
    """`copied` is what `folder` was given, and `now` what it holds after the code ran."""
    found = _find_file_origins(
        [name for name in made if stat.S_ISREG(now[name].st_mode)], at, folder, copied, now, read
    )
    children: defaultdict[str, set[str]] = defaultdict(set)
    for name in copied:
        children[posixpath.dirname(name)].add(name)
    arrivals: defaultdict[str, set[str]] = defaultdict(set)
    by_inode = {status.st_ino: name for name, status in copied.items()}
    for name in sorted(made, reverse=True):  # a folder after all that is in it
        moved = by_inode.get(now[name].st_ino)
        if moved and stat.S_IFMT(copied[moved].st_mode) != stat.S_IFMT(now[name].st_mode):
            moved = None
        if stat.S_ISDIR(now[name].st_mode) and name not in copied:
            sources = {posixpath.dirname(origin) for origin in arrivals[name]} - {""}
            whole = (s for s in sources if _nonempty_files(children[s], copied) <= arrivals[name])
            renamed = moved and (moved in sources or not children[moved])
            if origin := moved if renamed else min(whole, default=None):
                found[name] = origin
        elif stat.S_ISLNK(now[name].st_mode) and moved:
            found[name] = moved
        if name in found:
            arrivals[posixpath.dirname(name)].add(found[name])
    for name in sorted(made):  # what came with its folder, though it was then changed
        parent, base = posixpath.split(name)
        namesake = f"{found.get(parent)}/{base}"
        if parent in found and namesake in copied:
            found[name] = namesake
    return {
        name: origin
        for name, origin in found.items()
        if stat.S_IFMT(copied[origin].st_mode) == stat.S_IFMT(now[name].st_mode)
    }


def _nonempty_files(names: set[str], copied: Statuses) -> set[str]:
    return {name for name in names if stat.S_ISREG(copied[name].st_mode) and copied[name].st_size}


def _find_file_origins(
    made: Sequence[str],
    at: Locate,
    folder: Path,
    copied: Statuses,
    now: Statuses,
    read: Collection[str],
) -> dict[str, str]:
    by_size = defaultdict(list)
    for name, status in copied.items():
        if stat.S_ISREG(status.st_mode):
            by_size[status.st_size].append(name)

    @cache
    def by_content(size: int) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in by_size[size]:
            with suppress(OSError):
                names[digest_of(at(name))].append(name)
        return names

    found = {}
    for name in (name for name in made if now[name].st_size in by_size):
        alike = by_content(now[name].st_size).get(digest_of(folder / name), [])
        moved = [other for other in alike if copied[other].st_ino == now[name].st_ino]
        if name in copied or not now[name].st_size:  # an edit or an empty file is no copy
            alike = []
        namesakes = [o for o in alike if posixpath.basename(o) == posixpath.basename(name)]
        if fitting := moved or namesakes or [other for other in alike if other in read]:
            found[name] = fitting[0]
    gone = {copied[name].st_ino: name for name in copied if name not in now and name in read}
    for name in (name for name in made if name not in found and name not in copied):
        origin = gone.get(now[name].st_ino)
        if (
            origin
            and stat.S_ISREG(copied[origin].st_mode)
            and _resembles(at(origin), folder / name)
        ):
            found[name] = origin  # it was moved, and then changed
    return found


def _resembles(old: Path, new: Path) -> bool:
    """An inode's number is given out again, so it is no proof by itself."""
    with suppress(OSError), old.open("rb") as one, new.open("rb") as other:
        return bool((line := one.readline(4096)) and other.read(len(line)) == line)
    return False
