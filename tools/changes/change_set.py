"""Change sets: what a call would do to the workspace, as data that can be shown and reversed."""

import hashlib
import os
import shutil
import stat
import tempfile
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, Literal

from pydantic import Field

from onbelay.tools.access.permissions import lineage
from onbelay.tools.calling.calls import Record
from onbelay.tools.changes.attributes import read_attributes

LARGEST_HASHED_TO_MOVE = 1_000_000
_UNREAD = "unread-"


class Entry(Record):
    """What is at a path. `content` is a file's SHA-256, or a link's target."""

    kind: Literal["file", "folder", "link", "special"]
    content: str = ""
    mode: int = 0
    mtime_ns: int | None = None
    owner: tuple[int, int] | None = None
    attributes: dict[str, str] | None = None
    size: int | None = None
    inode: int | None = None
    hard_linked: bool = False
    is_copy: bool = False
    """Whether it is a new file with the very content of another."""

    @classmethod
    def at(cls, path: Path, read: bool = True) -> "Entry | None":
        """With `read` off, a large file is known by its size and date, which will do for a move."""
        try:
            status = path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        kind: Literal["file", "folder", "link", "special"] = "special"
        content = ""
        if stat.S_ISLNK(status.st_mode):
            kind, content = "link", os.readlink(path)  # noqa: PTH115  (a Path would tidy it)
        elif stat.S_ISDIR(status.st_mode):
            kind = "folder"
        elif stat.S_ISREG(status.st_mode):
            unread = not read and status.st_size > LARGEST_HASHED_TO_MOVE
            kind, content = "file", f"{_UNREAD}{status.st_ino}" if unread else digest_of(path)
        return cls(
            kind=kind,
            content=content,
            mode=stat.S_IMODE(status.st_mode),
            mtime_ns=status.st_mtime_ns,
            owner=(status.st_uid, status.st_gid),
            attributes=read_attributes(path),
            size=status.st_size,
            inode=status.st_ino,
            hard_linked=kind == "file" and status.st_nlink > 1,
        )

    @property
    def is_unread(self) -> bool:
        return self.kind == "file" and self.content.startswith(_UNREAD)

    def as_unread(self) -> "Entry":
        return self.model_copy(update={"content": f"{_UNREAD}{self.inode}"})

    def holding(self, digest: str, size: int) -> "Entry":
        """The same file, newly written."""
        return self.model_copy(
            update={"content": digest, "size": size, "mtime_ns": None, "is_copy": False}
        )

    def as_copy(self) -> "Entry":
        """A new file or folder with its content, mode and attributes."""
        kept = self.model_dump(include={"kind", "content", "mode", "attributes", "size"})
        return Entry(**kept, is_copy=True)

    def has_content_of(self, other: "Entry") -> bool:
        if self.kind == other.kind and (self.is_unread or other.is_unread):
            return (self.size, self.mtime_ns) == (other.size, other.mtime_ns)
        return (self.kind, self.content) == (other.kind, other.content)


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def same(a: Entry | None, b: Entry | None) -> bool:
    """Equal in what a person could have edited. A mode of 0 is the system's default for it."""
    if a is None or b is None:
        return a is b
    modes_agree = a.mode == b.mode or not (a.mode and b.mode) or a.kind == "link"
    return a.has_content_of(b) and modes_agree


class Change(Record):
    path: str
    before: Entry | None
    after: Entry | None

    def reversed(self) -> "Change":
        return Change(path=self.path, before=self.after, after=self.before)

    @property
    def is_void(self) -> bool:
        """Two unread files may have one size and date, so they are told apart by their inodes."""
        unread = {entry.content for entry in (self.before, self.after) if entry and entry.is_unread}
        return same(self.before, self.after) and len(unread) < 2

    @property
    def is_of_folder(self) -> bool:
        return all(entry.kind == "folder" for entry in (self.before, self.after) if entry)

    def now(self, root: Path) -> Entry | None:
        """What is at its path. The file is read only if it has to be compared by its content."""
        if any(os.path.islink(f"{root}/{step}") for step in lineage(self.path)[:-1]):  # noqa: PTH114
            return None  # a link stands where its folder was, or is to be
        files = [entry for entry in (self.before, self.after) if entry and entry.kind == "file"]
        return Entry.at(root / self.path, read=not all(entry.is_unread for entry in files))


class ChangeSet(Record):
    changes: tuple[Change, ...]
    folder_dates: dict[str, int]
    """The modification times of the folders around the changes, which undo puts back."""
    renamed: dict[str, str] = Field(default_factory=dict)
    """Target to source, for each file that one call of a draft moved and another edited."""

    @classmethod
    def of(cls, root: Path, changes: Iterable[Change]) -> "ChangeSet":
        real = sorted((c for c in changes if not c.is_void), key=lambda c: c.path)
        folders = {change.path.rpartition("/")[0] or "." for change in real}
        dates = {
            name: (root / name).stat().st_mtime_ns for name in folders if (root / name).is_dir()
        }
        return cls(changes=tuple(real), folder_dates=dates)

    def with_renames(self, parts: Iterable["ChangeSet"]) -> "ChangeSet":
        """In the sum of these parts, such a file would look like a deletion and a new file."""
        origins: dict[str, str] = {}
        for part in parts:
            arrived = {new: origins.get(old, old) for new, old in moves(part.changes).items()}
            for change in part.changes:
                if not change.after:
                    origins.pop(change.path, None)
            origins |= arrived
        plain = {end for move in moves(self.changes).items() for end in move}
        gone = {c.path for c in self.changes if not c.after} - plain
        new = {c.path for c in self.changes if not c.before} - plain
        found = {target: old for target, old in origins.items() if target in new and old in gone}
        return self.model_copy(update={"renamed": found})


def moves(changes: Iterable[Change]) -> dict[str, str]:
    """Target to source, for each file that vanishes in one place and appears whole in another."""
    listed = [change for change in changes if not change.is_of_folder]
    gone = {c.path: c.before for c in listed if c.before and not c.after}
    arrived = {c.path: c.after for c in listed if c.after and not c.before}

    def itself(path: str, entry: Entry) -> object:  # a link's target is spelled anew as it moves
        return entry.inode, "" if entry.inode and entry.kind == "link" else entry.content

    def namesake(path: str, entry: Entry) -> object:
        return entry.content, path.rpartition("/")[2]

    found: dict[str, str] = {}
    for key in (itself, namesake, lambda path, entry: entry.content):
        sources: defaultdict[object, deque[str]] = defaultdict(deque)
        for path, entry in gone.items():
            sources[key(path, entry)].append(path)
        for path, entry in list(arrived.items()):
            if fitting := sources.get(key(path, entry)):
                found[path] = fitting.popleft()
                del arrived[path], gone[found[path]]
    return found


def retarget_link(entry: Entry, root: Path, old: str, new: str, pairs: Mapping[str, str]) -> Entry:
    """A link that moves from `old` to `new` leads to the same file, which may move with it."""
    if entry.kind != "link":
        return entry
    was, now = root / old, root / new
    target = Path(os.path.normpath(was.parent / entry.content))
    if target.is_relative_to(root):
        name = target.relative_to(root).as_posix()
        target = root / pairs.get(name, name)
    if Path(os.path.normpath(now.parent / entry.content)) == target:
        return entry
    absolute = Path(entry.content).is_absolute()
    content = str(target) if absolute else os.path.relpath(target, now.parent)
    return entry.model_copy(update={"content": content})


def flush_folder(folder: Path) -> None:
    """Make its new and removed names outlast a power cut, where the system allows that."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


class Blobs:
    """File contents by SHA-256: what is staged to be written, and what was overwritten."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, digest: str) -> Path:
        return self._folder / digest

    def holds(self, entry: Entry) -> bool:
        """Whether the copy of this file is there, and whole."""
        copy = self.path(entry.content)
        if entry.is_unread:
            return copy.exists() and copy.stat().st_size == entry.size
        return copy.exists() and digest_of(copy) == entry.content

    def keep_bytes(self, data: bytes) -> str:
        return self._keep(BytesIO(data))

    def keep_file(self, path: Path) -> str:
        with path.open("rb") as source:
            return self._keep(source)

    def keep_original(self, path: Path, entry: Entry) -> bool:
        """Copy a file that is about to be lost, and say whether it still is this entry."""
        digest = self.keep_file(path)
        if entry.is_unread:
            shutil.copyfile(self.path(digest), self.path(entry.content))
        return entry.is_unread or digest == entry.content

    def _keep(self, source: BinaryIO) -> str:
        self._folder.mkdir(parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(dir=self._folder)
        try:
            with os.fdopen(handle, "w+b") as copy:
                shutil.copyfileobj(source, copy)
                copy.flush()
                os.fsync(copy.fileno())
                copy.seek(0)
                digest = hashlib.file_digest(copy, "sha256").hexdigest()
            Path(name).replace(self.path(digest))
            flush_folder(self._folder)
        finally:
            Path(name).unlink(missing_ok=True)
        return digest
