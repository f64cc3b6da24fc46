"""The workspace as one call sees it: reads are checked, and writes are only staged."""

import os
import stat
from collections.abc import Iterator

from onbelay.tools.arguments import Provided
from onbelay.tools.changes import Blobs, Change, ChangeSet, Entry
from onbelay.tools.documents import Document, decode, read_document
from onbelay.tools.errors import ToolError
from onbelay.tools.paths import Paths, matches
from onbelay.tools.permissions import lineage
from onbelay.tools.sightings import Sightings, Stamp, stamp

LARGEST_READ = 100_000_000
_MAC_DATALESS, _WINDOWS_REMOTE = 0x40000000, 0x441000  # the content is still in the cloud
StrPath = str | os.PathLike[str]


def in_cloud(status: os.stat_result) -> bool:
    return bool(
        getattr(status, "st_flags", 0) & _MAC_DATALESS
        or getattr(status, "st_file_attributes", 0) & _WINDOWS_REMOTE
    )


class Workspace(Provided):
    """Give a tool a `workspace: Workspace` parameter to get one.

    Paths are relative to the root and cannot leave it. Changes reach the disk only after the
    tool has returned and they are approved, and `undo` can take them back.
    """

    stages_changes = True

    def __init__(self, paths: Paths, sightings: Sightings, blobs: Blobs) -> None:
        self.paths, self.blobs, self._sightings = paths, blobs, sightings
        self._staged: dict[str, Change] = {}
        self._read: set[str] = set()
        self.consulted: dict[str, Stamp] = {}
        """What the call's result depends on."""
        self.shown: list[tuple[str, int | None, int]] = []
        """The files in the call's result: name, page (None for an extract) and pages."""
        self.skipped: list[str] = []
        """What a walk could not look into, and why."""

    def read_bytes(self, path: StrPath) -> bytes:
        name = self.paths.resolve(path)
        after = self._staged[name].after if name in self._staged else None
        if after and after.kind == "file" and self.blobs.path(after.content).is_file():
            return self.blobs.path(after.content).read_bytes()
        file = self.paths.root / self.existing_file(path)
        if file.stat().st_size > LARGEST_READ:
            raise ToolError(
                "too_large",
                f"{name} is over {LARGEST_READ // 10**6} MB, the limit for reading a file whole.",
                "Use query_database or code on it.",
            )
        self._read.add(name)
        try:
            return file.read_bytes()
        except OSError as error:
            raise ToolError(
                "unreadable", f"{name} is locked or unreadable ({error.strerror})."
            ) from None

    def read_text(self, path: StrPath) -> str:
        """A text file's content, in whatever encoding it was saved."""
        return decode(os.fspath(path), self.read_bytes(path))[0]

    def write_text(self, path: StrPath, text: str) -> None:
        self.write_bytes(path, text.encode(errors="replace"))

    def write_bytes(self, path: StrPath, data: bytes) -> None:
        name = self.paths.resolve(path)
        before = self._original(name)
        if before and before.kind != "file":
            raise ToolError("not_a_file", f"{name} is not a file.", "Give a file's path.")
        if before and not before.mode & stat.S_IWUSR:
            raise ToolError("read_only", f"{name} is marked read-only.")
        if before and name in self._read and self.consulted[name] != self._stamp(name):
            raise ToolError("conflict", f"{name} changed while it was being read.", "Try again.")
        if before and name not in self._read:
            self._sightings.check_overwrite(name)
        self._make_room(name)
        update = {"content": self.blobs.keep_bytes(data), "mtime_ns": None}
        self.stage(name, before, (before or Entry(kind="file")).model_copy(update=update))

    def move(self, source: StrPath, target: StrPath) -> None:
        """Move or rename a file. The target must not exist."""
        old, new = (
            self.paths.resolve(source, follow=False),
            self.paths.resolve(target, follow=False),
        )
        entry = self._removable(old)
        if old == new:
            return
        if self._current(new):
            raise ToolError(
                "exists",
                f"{old} would overwrite another file at {new}, so nothing was moved.",
                "Give it another name or folder.",
            )
        self._make_room(new)
        self.stage(old, self._original(old), None)
        self.stage(new, self._original(new), entry)

    def delete(self, path: StrPath) -> None:
        """Delete a file."""
        name = self.paths.resolve(path, follow=False)
        self._removable(name)
        self.stage(name, self._original(name), None)

    def glob(self, pattern: str) -> list[str]:
        """The files that a path, folder or shell pattern stands for.

        A pattern without a folder that matches nothing at the top is tried at every depth.
        """
        plain = self.paths.resolve(pattern or ".", follow=False)
        if os.path.lexists(self.paths.root / plain):
            name = self.paths.resolve(plain)
            return list(self.walk(name)) if (self.paths.root / name).is_dir() else [plain]
        fixed = [step for step in lineage(plain)[:-1] if not set(step) & set("*?[")]
        start = fixed[-1] if fixed and (self.paths.root / fixed[-1]).is_dir() else "."
        names = list(self.walk(start))
        return [name for name in names if matches(name, plain)] or [
            name for name in names if set(plain) & set("*?") and matches(name, f"**/{plain}")
        ]

    def closest(self, path: StrPath) -> str:
        """A hint for a `ToolError` that names the files most like a missing one."""
        return self.paths.closest(os.fspath(path))

    # The rest is for built-in tools and the executor.

    def document(self, path: str, source: bool = False) -> Document:
        return read_document(path, self.read_bytes(path), source)

    def existing_file(self, path: StrPath) -> str:
        """The real name of a file whose content is at hand, or an error that says why not."""
        name = self.paths.resolve(path)
        file = self.paths.root / name
        self.consult(name)
        if file.is_dir():
            raise ToolError("not_a_file", f"{name} is a folder.", "Use list_files.")
        stub = os.path.lexists(file.with_name(f".{file.name}.icloud")) or file.suffix == ".icloud"
        if stub or (file.exists() and in_cloud(file.stat())):
            raise ToolError("unreadable", f"{name} is a cloud placeholder. Download it first.")
        if not file.exists():
            raise ToolError("not_found", f"There is no file {name}.", self.closest(name))
        if not file.is_file():
            raise ToolError("not_a_file", f"{name} is a pipe, socket or device.")
        return name

    def consult(self, name: str) -> None:
        self.consulted.setdefault(name, self._stamp(name))

    def make_folder(self, name: str, mode: int = 0) -> None:
        for folder in lineage(name):
            entry = self._current(folder)
            if entry is None:
                made = Entry(kind="folder", mode=mode if folder == name else 0)
                self.stage(folder, self._original(folder), made)
            elif entry.kind != "folder":
                raise ToolError("exists", f"{folder} is a file, not a folder.", "Use another path.")

    def stage(self, name: str, before: Entry | None, after: Entry | None) -> None:
        if name.encode(errors="replace").decode() != name:  # the journal could not record it
            raise ToolError("bad_path", f"The name {name!a} is not valid text. Rename it by hand.")
        self._staged[name] = Change(path=name, before=before, after=after)

    def change_set(self) -> ChangeSet:
        return ChangeSet.of(self.paths.root, self._staged.values())

    def walk(self, folder: str) -> Iterator[str]:
        def note(name: str, why: str) -> None:
            if why == "unreadable":
                self.skipped.append(f"{name} is an unreadable folder.")

        self.consult(folder)
        for name, entry in self.paths.entries(folder, note):
            if entry.is_dir(follow_symlinks=False):
                self.consult(name)
            elif entry.is_file():
                yield name

    def _stamp(self, name: str) -> Stamp:
        return stamp(self.paths.root / name)

    def _original(self, name: str) -> Entry | None:
        return (
            self._staged[name].before if name in self._staged else Entry.at(self.paths.root / name)
        )

    def _current(self, name: str) -> Entry | None:
        return (
            self._staged[name].after if name in self._staged else Entry.at(self.paths.root / name)
        )

    def _removable(self, name: str) -> Entry:
        entry = self._current(name)
        if entry is None:
            raise ToolError("not_found", f"There is no file {name}.", self.closest(name))
        if entry.kind not in ("file", "link"):
            raise ToolError("not_a_file", f"{name} is not a file.", "Give a file's path.")
        self.stage(name, self._staged[name].before if name in self._staged else entry, entry)
        return entry

    def _make_room(self, name: str) -> None:
        if parent := name.rpartition("/")[0]:
            self.make_folder(parent)
