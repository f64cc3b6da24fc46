"""A run's changes so far, as a layer over the workspace. The real files stay as they are.

It is a fold over change sets. Its folder holds only copies, each made when it is first read.
"""

import hashlib
import os
import shutil
import stat
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from onbelay.tools.access.permissions import lineage
from onbelay.tools.changes.change_set import Blobs, Change, ChangeSet, Entry, digest_of, moves
from onbelay.tools.disk.stamps import stamp

Locate = Callable[[str], Path]
"""From a name to where its content is: `paths.at`, or `root.joinpath` for the real file."""
_MOST_LINKS = 40


class Draft:
    def __init__(
        self, root: Path, blobs: Blobs, folder: Path, notify: Callable[[str], None]
    ) -> None:
        """`folder` is the draft's alone, and may be lost. `notify` hears of each changed name."""
        self._notify = notify
        self._root, self.blobs, self._folder = root, blobs, folder
        self._fold = str.casefold if _ignores_case(root) else str
        self._changes: dict[str, Change] = {}
        self._children: defaultdict[str, set[str]] = defaultdict(set)
        """The changed names in each folder. Both go by folded names."""
        self._origins: dict[tuple[int | None, str], str] = {}
        """The real files that it has touched, by inode and content, and by content alone."""
        self._shared: dict[int | None, tuple[Entry, Entry]] = {}
        """By inode, the first and the latest state of each edited file that has several names."""
        self._has_links = False
        self._lock = threading.Lock()
        self.version = 0
        """Rises with every change."""

    def __bool__(self) -> bool:
        return bool(self._changes)

    def __contains__(self, name: str) -> bool:
        return self._fold(name) in self._changes

    def __iter__(self) -> Iterator[str]:
        return (change.path for change in self._changes.values())

    def change_of(self, name: str) -> Change | None:
        """Where the file system ignores case, its path is the first spelling that was changed."""
        return self._changes.get(self._fold(name))

    def add(self, changes: ChangeSet) -> None:
        """Put a call's changes on top. Their `before` entries are as this draft showed them."""
        edited = set()
        for change in changes.changes:
            name, before, after = change.path, change.before, self._as_first_seen(change.after)
            if after and not after.mode:  # or a later change of mode would not count as one
                after = after.model_copy(update={"mode": _default_mode(after)})
            if before and before.hard_linked and before.inode in self._shared:
                before = self._shared[before.inode][0]
            if earlier := self.change_of(name):
                name, before = earlier.path, earlier.before
            if (was := change.before) and was.hard_linked and after and after.inode == was.inode:
                first = self._shared.get(was.inode, (was,))[0]
                if not was.has_content_of(after):
                    self._shared[was.inode] = first, after
                    edited.add(was.inode)
            self._put(Change(path=name, before=before, after=after))
        for change in list(self._changes.values()) if edited else ():
            if change.after and change.after.inode in edited:
                self._put(change.model_copy(update={"after": self._as_shared(change.after)}))
        self.version += 1

    def change_set(self) -> ChangeSet:
        """The net change, from the real files as the run first saw them."""
        net = ChangeSet.of(self._root, map(_without_default_mode, self._changes.values()))
        moved = moves(net.changes)
        for after in (change.after for change in net.changes if change.path not in moved):
            # A file that took another's place is no plain move, so its diff needs its content.
            is_small_file = after and after.kind == "file" and not after.is_unread
            if after and is_small_file and not self.blobs.path(after.content).exists():
                with suppress(OSError):
                    self.blobs.keep_file(self._locate_content(after))
        return net

    def clear(self) -> None:
        """Forget all, once it has been applied or refused."""
        self._changes, self._children, self._origins, self._shared = {}, defaultdict(set), {}, {}
        self._has_links, self.version = False, self.version + 1
        shutil.rmtree(self._folder, ignore_errors=True)

    def at(self, name: str) -> Path:
        """Where the content is, to be read only. A final link is followed."""
        path = self._root / name
        if not self._changes:
            return path
        if self._read_link(path) is not None:
            try:
                if not (path := self.follow(path)).is_relative_to(self._root):
                    return path
            except (ValueError, RuntimeError):  # a loop of links
                return self._folder / "none"
            name = path.relative_to(self._root).as_posix()
        if not self._covers(name):
            real = Entry.at(path, read=False) if self._is_shared(path) else None
            return self._materialise(name, self._as_shared(real)) if real else path
        if (entry := self._drafted_entry(name)) is None:
            return self._folder / "none" / path.name
        if entry.kind == "file":
            return self._materialise(name, entry)
        if not path.is_dir() or path.is_symlink():
            (path := self._folder / "empty").mkdir(0o700, parents=True, exist_ok=True)
        return path

    def entry(self, name: str, read: bool = True) -> Entry | None:
        """As `Entry.at` would give it, were the draft applied."""
        if not self._covers(name):
            real = Entry.at(self._root / name, read)
            return real and self._as_shared(real)
        entry = self._drafted_entry(name)
        if entry and entry.is_unread and read:
            return entry.model_copy(update={"content": digest_of(self._locate_content(entry))})
        return entry

    def is_link(self, name: str) -> bool:
        return self._read_link(self._root / name) is not None

    def follow(self, path: Path) -> Path:
        """`Path.resolve`, with the links as the draft has them. Raises ValueError for a loop."""
        if not self._has_links:
            real = path.resolve()
            if real.resolve() != real:  # after a loop of links, the rest is left unresolved
                raise ValueError(path)
            return real
        real, left, links = Path(), list(reversed(path.parts)), 0
        while left:
            step = real.parent if (part := left.pop()) == ".." else real / part
            if (target := self._read_link(step)) is None:
                real = step
            elif (links := links + 1) > _MOST_LINKS:
                raise ValueError(path)
            else:
                left += reversed(Path(target).parts)
        return real

    def listing(self, folder: str) -> dict[str, "Listed"]:
        """What `os.scandir` would find, were the draft applied."""
        with os.scandir(self.at(folder)) as real:
            found: dict[str, Listed] = {entry.name: entry for entry in real}
        changed = sorted(self._children.get(self._fold(folder), ()))
        stored = {self._fold(base): base for base in found} if changed else {}
        for name in (self._changes[key].path for key in changed):
            base = stored.get(self._fold(last := name.rpartition("/")[2]), last)
            found.pop(base, None)
            if entry := self._drafted_entry(name):
                found[base] = DraftedEntry(base, name, entry.kind, self)
        return found

    def _put(self, change: Change) -> None:
        name, before = change.path, change.before
        siblings = self._children[(key := self._fold(name)).rpartition("/")[0] or "."]
        self._notify(name)
        if (earlier := self._changes.pop(key, None)) and earlier.after:
            shutil.rmtree(self._locate_copy(name, earlier.after).parent, ignore_errors=True)
        if before and before.kind == "file":
            self._origins[before.inode, before.content] = self._origins[None, before.content] = name
        self._has_links |= any(entry and entry.kind == "link" for entry in (before, change.after))
        if change.is_void:
            siblings.discard(key)
        else:
            self._changes[key] = change
            siblings.add(key)

    def _is_shared(self, path: Path) -> bool:
        return bool(self._shared) and (stamp(path) or (None,))[0] in self._shared

    def _as_shared(self, entry: Entry) -> Entry:
        """An edit through one name of a file is an edit of its other names too."""
        if not entry.hard_linked or entry.inode not in self._shared:
            return entry
        latest = self._shared[entry.inode][1]
        return entry.holding(latest.content, latest.size or 0)

    def _covers(self, name: str) -> bool:
        """Whether the real file says nothing: the name is changed, or lies below a changed link."""
        if name in self or not self._has_links:
            return name in self
        above = (change.before for change in map(self.change_of, lineage(name)) if change)
        return any(entry and entry.kind == "link" for entry in above)

    def _drafted_entry(self, name: str) -> Entry | None:
        if (change := self.change_of(name)) is None:
            return None
        if change.before and change.is_of_folder and not change.after:
            with suppress(OSError):  # as in `apply`, a folder stays while anything is left in it
                inside = (f"{name}/{path.name}" for path in (self._root / name).iterdir())
                if any(inner not in self or self._drafted_entry(inner) for inner in inside):
                    return change.before
        return change.after

    def _read_link(self, path: Path) -> str | None:
        if self._has_links and path.is_relative_to(self._root):
            name = path.relative_to(self._root).as_posix()
            if self._covers(name):
                entry = self._drafted_entry(name)
                return entry.content if entry and entry.kind == "link" else None
        try:
            return os.readlink(path)  # noqa: PTH115  (a Path would tidy it)
        except (OSError, ValueError):
            return None

    def _as_first_seen(self, entry: Entry | None) -> Entry | None:
        """A file that was moved unread stays so known, or a further move would not count as one."""
        unread = entry and entry.inode and entry.as_unread()
        if unread and (name := self._origins.get((unread.inode, unread.content))):
            first = self.change_of(name)
            if first and first.before and first.before.has_content_of(unread):
                return unread
        return entry

    def _locate_content(self, entry: Entry) -> Path:
        """The real file that it was moved from, or else what the run wrote."""
        blob, origin = self.blobs.path(entry.content), None
        if entry.mtime_ns is not None:
            origin = self._origins.get((entry.inode, entry.content))
        if origin is None and not blob.exists():
            origin = self._origins.get((None, entry.content))
        return self._root / origin if origin else blob

    def _locate_copy(self, name: str, entry: Entry) -> Path:
        version = ascii((name, entry.content, entry.inode, entry.mtime_ns))
        key = hashlib.sha256(version.encode()).hexdigest()[:24]
        return self._folder / key / name.rpartition("/")[2]

    def _materialise(self, name: str, entry: Entry) -> Path:
        """Under the file's own last name, as readers go by that."""
        source, copy = self._locate_content(entry), self._locate_copy(name, entry)
        if source.name == copy.name:
            return source
        with self._lock:
            if os.path.lexists(copy) or not source.exists():
                return copy
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            copy.parent.mkdir(exist_ok=True)
            if source != self.blobs.path(entry.content):
                with suppress(OSError):  # Windows lets few users make links
                    copy.symlink_to(source)
                    return copy
            shutil.copy2(source, unfinished := self._folder / "unfinished")
            unfinished.chmod(stat.S_IRUSR | stat.S_IWUSR)
            return unfinished.replace(copy)


def _ignores_case(root: Path) -> bool:
    if (swapped := root.name.swapcase()) == root.name:
        return sys.platform != "linux"
    other = root.with_name(swapped)
    return other.exists() and not other.is_symlink() and other.samefile(root)


def _without_default_mode(change: Change) -> Change:
    """A new file gets its mode from the system, for which its folder may have rules."""
    after = change.after
    is_new = after and not (change.before or after.inode or after.is_copy)
    if not after or not is_new or after.mode != _default_mode(after):
        return change
    return change.model_copy(update={"after": after.model_copy(update={"mode": 0})})


def _default_mode(entry: Entry) -> int:
    return (0o777 if entry.kind == "folder" else 0o666) & ~_umask()


@cache
def _umask() -> int:
    os.umask(mask := os.umask(0o077))  # it can only be read by setting it
    return mask


@dataclass(frozen=True)
class DraftedEntry:
    """Stands in for the `os.DirEntry` of a name in a draft."""

    name: str
    whole_name: str
    kind: str
    draft: Draft

    def is_symlink(self) -> bool:
        return self.kind == "link"

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        if follow_symlinks and self.is_symlink():
            return self.draft.at(self.whole_name).is_dir()
        return self.kind == "folder"

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        if follow_symlinks and self.is_symlink():
            return self.draft.at(self.whole_name).is_file()
        return self.kind == "file"

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        """Always of the content."""
        return self.draft.at(self.whole_name).stat()


Listed = os.DirEntry[str] | DraftedEntry
