"""The copy of a workspace that code works on, and the changes found in it afterwards."""

import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from onbelay.tools.apply import Conflict
from onbelay.tools.changes import Change, Entry, moves
from onbelay.tools.errors import ToolError
from onbelay.tools.permissions import lineage
from onbelay.tools.sandbox.settings import MB, Sandbox
from onbelay.tools.workspace import Workspace, in_cloud

_MOST_HIDDEN = 2000


@contextmanager
def work_folder(state: Path) -> Iterator[Path]:
    """A folder for one call. Those that killed processes left behind are removed."""
    parent = state / "stages"
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for old in parent.iterdir():
        owner = old.name.partition("-")[0]
        if owner.isdigit() and not psutil.pid_exists(int(owner)):
            _remove(old)
    folder = Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=parent))
    try:
        yield folder
    finally:
        _remove(folder)


def _remove(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):  # code made it too deep, or took away its permissions
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            with suppress(OSError):
                subprocess.run([*command, folder], capture_output=True, check=False)


def _mark(status: os.stat_result) -> tuple[int, ...]:
    if stat.S_ISDIR(status.st_mode):
        return (status.st_mode,)
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Stage:
    """If the workspace is too large to copy, `folder` is the real one, and not `writable`."""

    def __init__(self, workspace: Workspace, place: Path, limits: Sandbox) -> None:
        self._workspace, self._root = workspace, workspace.paths.root
        self.hidden: list[str] = []
        self.notes: list[str] = []
        self._originals: dict[str, os.stat_result] = {}
        size = count = 0
        for name, entry in workspace.paths.entries(".", self._skip):
            count += 1
            if not (entry.is_file() or entry.is_dir()):
                self.hidden.append(name)
            elif count <= limits.copy_files:
                with suppress(FileNotFoundError):
                    self._originals[name] = entry.stat(follow_symlinks=False)
                    size += self._originals[name].st_size
        self.writable = count <= limits.copy_files and size <= limits.copy_mb * MB
        self.folder = place if self.writable else self._root
        if self.writable:
            self._left_out, self.hidden = self.hidden, []
            self._copies = self._copy()
        elif len(self.hidden) > _MOST_HIDDEN:
            raise ToolError(
                "too_large",
                f"Code cannot run here: the workspace is too large to copy, and has over "
                f"{_MOST_HIDDEN} protected paths to hide. Use a smaller folder.",
            )
        else:
            self.notes.append(
                f"The workspace is over {limits.copy_mb} MB or {limits.copy_files} files, so code "
                "can only read it."
            )

    def _skip(self, name: str, why: str) -> None:
        self.hidden.append(name)
        if why == "unreadable":
            self.notes.append(f"{name} is an unreadable folder.")

    def _copy(self) -> dict[str, os.stat_result]:
        self.folder.mkdir()
        copies = {}
        for name, status in self._originals.items():
            source, copy = self._root / name, self.folder / name
            try:
                if stat.S_ISDIR(status.st_mode):
                    copy.mkdir()
                elif stat.S_ISLNK(status.st_mode):
                    copy.symlink_to(os.path.relpath(source.resolve(), source.parent))
                elif in_cloud(status):
                    self.notes.append(f"{name} is a cloud placeholder, and was left out.")
                    continue
                else:
                    shutil.copyfile(source, copy, follow_symlinks=False)
                    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
                    copy.chmod(status.st_mode & 0o777 | stat.S_IRUSR)
            except (PermissionError, FileNotFoundError):
                self.notes.append(f"{name} is locked or unreadable, and was left out.")
                continue
            copies[name] = copy.lstat()
        return copies

    def collect(self, real_modes: bool) -> None:
        """Stage in the workspace what differs in the copy. Nothing may be running in it."""
        if not self.writable:
            return
        now = dict(self._walk())
        touched = [
            name
            for name in sorted(now.keys() | self._copies.keys())
            if name not in now
            or name not in self._copies
            or _mark(now[name]) != _mark(self._copies[name])
        ]
        before = {name: self._original(name) for name in touched}
        by_inode = {self._copies[name].st_ino: name for name in touched if name in self._copies}
        changes = []
        for name in touched:
            after = None
            if name in now:
                after = self._result(name, before[name], real_modes)
                origin = before.get(by_inode.get(now[name].st_ino, ""))
                if origin and (origin.kind, origin.content) == ("file", after.content):
                    moved = before[name] is None or not real_modes
                    after = origin if moved else after  # a moved file keeps its date and owner
            changes.append(Change(path=name, before=before[name], after=after))
        arrived = moves(changes)
        for name in self._left_out:
            top = next((f for f in lineage(name)[:-1] if f in self._copies and f not in now), None)
            if top and "__pycache__" not in name:
                if any(source.startswith(f"{top}/") for source in arrived.values()):
                    raise ToolError(
                        "protected", f"{top} holds {name}, so it cannot be moved whole."
                    )
                self._workspace.skipped.append(f"{name} is out of reach, and stays.")
        for change in changes:
            if change.after and change.after.kind == "file" and change.path not in arrived:
                self._workspace.blobs.keep_file(self.folder / change.path)
            self._workspace.stage(change.path, change.before, change.after)

    def _walk(self) -> Iterator[tuple[str, os.stat_result]]:
        for parent, folders, files in os.walk(self.folder):
            folders[:] = [name for name in folders if name != "__pycache__"]
            for name in folders + files:
                path = Path(parent, name)
                yield path.relative_to(self.folder).as_posix(), path.lstat()

    def _original(self, name: str) -> Entry | None:
        """The real entry, which must still be as it was when it was copied."""
        if name not in self._copies:
            if self._workspace.paths.resolve(name, follow=False) != name:
                raise ToolError("bad_path", f"{name!r} is not a usable path.", "Use another.")
            return None
        entry = Entry.at(self._root / name)
        if entry is None or _mark((self._root / name).lstat()) != _mark(self._originals[name]):
            raise Conflict([name])
        return entry

    def _result(self, name: str, before: Entry | None, real_modes: bool) -> Entry:
        path = self.folder / name
        status = path.lstat()
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            raise ToolError("not_allowed", f"Code may not make links or pipes, such as {name}.")
        # The owner is never locked out, and no set-id bit comes through.
        mode = status.st_mode & 0o777 | (0o700 if path.is_dir() else 0o400)
        path.chmod(mode)
        entry = Entry.at(path)
        assert entry is not None
        kept = before if before and before.kind == entry.kind else Entry(kind=entry.kind)
        copied = self._copies.get(name)
        chosen = real_modes and (copied is None or copied.st_mode != status.st_mode)
        update = {"content": entry.content, "mtime_ns": None, "mode": mode if chosen else kept.mode}
        return kept.model_copy(update=update)
