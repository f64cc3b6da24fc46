"""The only code that writes to a workspace: it applies changes, forwards or in reverse."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from onbelay.tools.changes.attributes import read_attributes, set_attributes
from onbelay.tools.changes.change_set import (
    Blobs,
    Change,
    Entry,
    digest_of,
    flush_folder,
    moves,
    same,
)
from onbelay.tools.errors import ToolError
from onbelay.tools.text.display import some

_DRAFT = ".onbelay-"
_PIECE = 1 << 20


class Conflict(ToolError):
    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths
        super().__init__(
            "conflict",
            f"Someone else changed {some(list(paths))} in the meantime, so nothing was written.",
            "Read the new content first.",
        )


class Damaged(ToolError):
    def __init__(self, paths: Sequence[str]) -> None:
        super().__init__("damaged", f"The stored copy of {some(list(paths))} is lost or damaged.")


def apply(
    root: Path, changes: Sequence[Change], blobs: Blobs, secure: Callable[[], None] = lambda: None
) -> None:
    """Make all the changes or none, keeping a copy of all that is overwritten or deleted.

    The caller holds the lock. `secure` is called when the copies are made and nothing is changed.
    """
    todo = _prepare(root, changes, blobs)
    secure()
    try:
        _make_changes(root, todo, blobs)
    except BaseException:
        # If this fails too, the copies and the journal are still there for `undo`.
        with suppress(OSError, ToolError):
            back = after_crash(root, [change.reversed() for change in todo], blobs)
            _make_changes(root, _prepare(root, back, blobs), blobs)
        raise
    for folder in {(root / change.path).parent for change in todo}:
        flush_folder(folder)


def after_crash(root: Path, changes: Sequence[Change], blobs: Blobs) -> list[Change]:
    """What is left of changes that were being made. Drafts left behind are removed.

    Only here does a path count as done because it is already as it should be. At any other time,
    someone else has made it so, and that is a conflict.
    """
    for folder in {(root / change.path).parent for change in changes}:
        for draft in folder.glob(_DRAFT + "[0-9a-f]" * 32) if folder.resolve() == folder else ():
            draft.unlink()
    left = []
    for change in changes:
        now, after = change.now(root), change.after
        if same(now, after):
            continue
        kinds = {entry.kind for entry in (change.before, after) if entry}
        swapping = now is None and "folder" in kinds and len(kinds) == 2
        lacks_metadata = now and after and now.has_content_of(after)
        begun = swapping or lacks_metadata or is_half_written(root, change, blobs)
        left.append(change.model_copy(update={"before": now}) if begun else change)
    return left


def is_half_written(root: Path, change: Change, blobs: Blobs) -> bool:
    """Whether a file that is written in place holds only the start of one of its two contents."""
    path, ends = root / change.path, (change.before, change.after)
    if not _is_written_in_place(path, change):
        return False
    return any(_is_start_of(blobs.path(entry.content), path) for entry in ends if entry)


def _is_start_of(whole: Path, part: Path) -> bool:
    with suppress(OSError), whole.open("rb") as long, part.open("rb") as short:
        pieces = iter(lambda: short.read(_PIECE), b"")
        return all(long.read(len(piece)) == piece for piece in pieces) and bool(long.read(1))
    return False


def _prepare(root: Path, changes: Sequence[Change], blobs: Blobs) -> list[Change]:
    links = tuple(f"{c.path}/" for c in changes if c.before and c.before.kind == "link")
    parents = {(root / c.path).parent for c in changes if not c.path.startswith(links)}
    if rerouted := [str(parent) for parent in parents if parent.resolve() != parent]:
        raise Conflict(rerouted)
    states = [(change, change.now(root)) for change in changes]
    # Two runs may both need a folder.
    states = [(c, now) for c, now in states if not (c.is_of_folder and same(now, c.after))]
    if conflicts := [change.path for change, now in states if not same(now, change.before)]:
        raise Conflict(conflicts)
    todo = [change for change, _ in states]
    _check_one_content_each(root, todo)
    moved = _find_moved_files(todo)
    in_transit = {*moved, *moved.values()}
    staying = [change for change in todo if change.path not in in_transit]
    for name, entry in ((change.path, change.before) for change in staying):
        if entry and entry.kind == "file" and not blobs.keep_original(root / name, entry):
            raise Conflict([name])
    files = {c.path: c.after for c in staying if c.after and c.after.kind == "file"}
    if damaged := [name for name, entry in files.items() if not blobs.holds(entry)]:
        raise Damaged(damaged)
    return todo


def _check_one_content_each(root: Path, changes: Sequence[Change]) -> None:
    contents: dict[int, tuple[str, str]] = {}
    for change in changes:
        if change.after and _is_written_in_place(root / change.path, change):
            inode = (root / change.path).stat().st_ino
            other, content = contents.setdefault(inode, (change.path, change.after.content))
            if content != change.after.content:
                raise ToolError(
                    "conflict",
                    f"{other} and {change.path} are two names of one file, so nothing was written.",
                    "Change only one.",
                )


def _find_moved_files(changes: Sequence[Change]) -> dict[str, str]:
    """A link is made anew instead."""
    links = {change.path for change in changes if change.after and change.after.kind == "link"}
    return {target: source for target, source in moves(changes).items() if target not in links}


def _make_changes(root: Path, changes: Sequence[Change], blobs: Blobs) -> None:
    """Adds first and removes last, so that a full disk stops it before anything is lost."""
    moved = _find_moved_files(changes)
    sources = set(moved.values())
    ordered = sorted(changes, key=lambda change: change.path)
    folders = [(c, c.after) for c in ordered if c.after and c.after.kind == "folder"]
    others = [(c, c.after) for c in ordered if c.after and c.after.kind != "folder"]
    relinker = _HardLinks(root, blobs)

    def was_folder(change: Change) -> bool:
        return change.before is not None and change.before.kind == "folder"

    for change, entry in folders:
        if not was_folder(change):
            if change.before:
                (root / change.path).unlink()
            mode = entry.mode | 0o700 if entry.mode else 0o777
            (root / change.path).mkdir(mode, parents=True, exist_ok=True)
    for change, entry in others:
        if change.path in moved:
            (root / change.path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(root / moved[change.path], root / change.path)
            _set_metadata(root / change.path, entry, None)
        elif not was_folder(change) and not relinker.relink(change, entry):
            _write(root / change.path, change, entry, blobs)
    for change in reversed(ordered):
        if was_folder(change) and not (change.after and change.after.kind == "folder"):
            if not any((root / change.path).iterdir()):  # what others put there stays
                (root / change.path).rmdir()
        elif change.after is None and change.path not in sources:
            (root / change.path).unlink()
    for change, entry in others:
        if was_folder(change):
            _write(root / change.path, change, entry, blobs)
    for change, entry in reversed(folders):
        _set_metadata(root / change.path, entry, None if was_folder(change) else entry.attributes)


class _HardLinks:
    """Brings back a deleted name of a file that had several, as a name of that very file."""

    def __init__(self, root: Path, blobs: Blobs) -> None:
        self._root, self._blobs = root, blobs
        self._names: dict[int | None, Path] = {}

    def relink(self, change: Change, entry: Entry) -> bool:
        if change.before or not entry.hard_linked:
            return False
        self._names = self._names or dict(self._list_inodes(self._root))
        path = self._root / change.path
        other, self._names[entry.inode] = self._names.get(entry.inode), path
        with suppress(OSError):
            digest = digest_of(other) if other and other.is_file() else ""
            if other and digest and (digest == entry.content or self._blobs.path(digest).exists()):
                path.hardlink_to(other)
                if digest != entry.content:  # the run itself had edited it
                    _copy(self._blobs.path(entry.content), path, os.O_TRUNC, 0)
                    _set_metadata(path, entry, None)
                return True
        return False

    def _list_inodes(self, folder: Path) -> Iterator[tuple[int, Path]]:
        with suppress(OSError), os.scandir(folder) as listing:
            for entry in listing:
                if entry.is_dir(follow_symlinks=False):
                    yield from self._list_inodes(Path(entry))
                elif entry.is_file(follow_symlinks=False):
                    yield entry.inode(), Path(entry)


def _is_written_in_place(path: Path, change: Change) -> bool:
    """A file with a second name is not replaced, which would leave that name the old content."""
    before, after = change.before, change.after
    edited = (
        before and after and before.kind == after.kind == "file" and before.inode == after.inode
    )
    return bool(edited) and path.is_file() and path.lstat().st_nlink > 1


def _write(path: Path, change: Change, entry: Entry, blobs: Blobs) -> None:
    if _is_written_in_place(path, change):
        _copy(blobs.path(entry.content), path, os.O_TRUNC, 0)
        _set_metadata(path, entry, None)
        return
    # Unless the change is to them, the file keeps the attributes that it has now.
    kept = change.before and change.before.attributes == entry.attributes
    attributes = read_attributes(path) if kept else entry.attributes
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(_DRAFT + uuid.uuid4().hex)
    try:
        if entry.kind == "link":
            draft.symlink_to(entry.content)
        else:
            mode = 0o600 if entry.mode else 0o666
            _copy(blobs.path(entry.content), draft, os.O_CREAT | os.O_EXCL, mode)
        _set_metadata(draft, entry, attributes)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _copy(source: Path, target: Path, flags: int, mode: int) -> None:
    flags |= os.O_WRONLY | getattr(os, "O_BINARY", 0)
    with source.open("rb") as content, os.fdopen(os.open(target, flags, mode), "wb") as output:
        shutil.copyfileobj(content, output)
        output.flush()
        os.fsync(output.fileno())


def _set_metadata(path: Path, entry: Entry, attributes: dict[str, str] | None) -> None:
    """Give a path its owner, attributes, mode and date, as far as the system lets this user."""
    if entry.owner and hasattr(os, "lchown"):
        with suppress(PermissionError):
            os.lchown(path, *entry.owner)
    if attributes is not None:
        set_attributes(path, attributes)
    if entry.mode and entry.kind != "link" and path.stat().st_mode & 0o7777 != entry.mode:
        path.chmod(entry.mode)
    if entry.mtime_ns is not None:
        redate(path, entry.mtime_ns)


def redate(path: Path, mtime_ns: int) -> None:
    if path.lstat().st_mtime_ns != mtime_ns:
        # Windows cannot date a link, and only its owner can date a file.
        with suppress(NotImplementedError, PermissionError):
            os.utime(path, ns=(mtime_ns, mtime_ns), follow_symlinks=not path.is_symlink())
