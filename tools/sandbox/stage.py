"""The copy of a workspace that code works on, and the changes found in it afterwards."""

import os
import re
import shutil
import stat
import sys
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from onbelay.tools.access.permissions import lineage
from onbelay.tools.access.sandbox_settings import MB, Sandbox
from onbelay.tools.changes.apply import Conflict
from onbelay.tools.changes.change_set import Change, Entry, digest_of, moves, retarget_link
from onbelay.tools.changes.draft import Listed
from onbelay.tools.errors import ToolError
from onbelay.tools.files.hidden import LITTER, drop_cache_names
from onbelay.tools.sandbox.exposure import find_reachable
from onbelay.tools.sandbox.origins import find_origins
from onbelay.tools.text.display import some
from onbelay.tools.workspace import Workspace, in_cloud

_MOST_HIDDEN = 2000
_COPIES_FOLDERS = re.compile(r"copytree|\bcp\b[^|;&\n]* -(?:\w*[rRa]|-recursive)")
_NOT_COUNTED = ("unreadable", "outside")


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    if stat.S_ISDIR(status.st_mode):
        return (status.st_mode,)
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Stage:
    """If the workspace is too large to copy, `folder` is the real one, and not `writable`."""

    def __init__(
        self,
        workspace: Workspace,
        place: Path,
        limits: Sandbox,
        code: str = "",
        is_trial: bool = False,
    ) -> None:
        """The copy has the hidden files that the goal or the `code` names. A trial's has all."""
        self._workspace, self._root, self._code = workspace, workspace.paths.root, code
        self._draft = workspace.paths.draft
        self._left_out: dict[str, str] = {}
        self._originals: dict[str, tuple[Listed, os.stat_result]] = {}
        self.names: list[str] = []
        """Of the files that code can read."""
        if is_trial:
            self.writable = self._survey(limits, "", ("hidden",))
            self.writable = self.writable or self._survey(limits, "\n".join(self._list_hidden()))
        else:  # code also names a cache, such as .venv, in order to pass over it
            naming = f"{workspace.paths.goal}\n{code}"
            texts = dict.fromkeys([naming, drop_cache_names(naming)])
            self.writable = any(self._survey(limits, text) for text in texts)
        self.notes = [
            f"{name} is an unreadable folder."
            for name, why in self._left_out.items()
            if why == "unreadable" and self._draft.at(name).is_dir()
        ]
        workspace.passed_over |= {
            name: why for name, why in self._left_out.items() if why not in _NOT_COUNTED
        }
        self.folder = place if self.writable else self._root
        self.hidden = [] if self.writable else list(self._left_out)
        if self.writable:
            self._links: dict[str, Path] = {}
            self._copies = self._copy()
        elif len(self.hidden) > _MOST_HIDDEN:
            raise ToolError(
                "too_large",
                f"Code cannot run here: the workspace is too large to copy, and has over "
                f"{_MOST_HIDDEN} protected or hidden paths. Use a smaller folder.",
            )
        else:
            self.notes.append(
                f"The workspace is over {limits.copy_mb} MB or {limits.copy_files} files, so code "
                "can only read it."
            )
            self._check_draft_is_not_needed()

    def _check_draft_is_not_needed(self) -> None:
        """The real folder lacks the run's changes, so code would read what they have replaced."""
        if not (changed := list(self._draft)):
            return
        unseen = f"Code cannot see this run's changes to {some(changed)}"
        if find_reachable(changed, self._code):
            raise ToolError(
                "too_large",
                f"{unseen}, as the workspace is too large to copy.",
                "Use the other tools on those files, or name only unchanged ones in the code.",
            )
        self.notes.append(f"{unseen}.")
        self.hidden = [name for name in self.hidden if os.path.lexists(self._root / name)]

    def _survey(self, limits: Sandbox, naming: str, entering: Collection[str] = ()) -> bool:
        """Note what code is to see, and say whether that can be copied."""
        self._left_out, self._originals, self.names, size, count = {}, {}, [], 0, 0
        paths, skip = self._workspace.paths, self._left_out.__setitem__
        for name, entry in paths.entries(".", skip, naming=naming, entering=entering):
            count += 1
            if not (entry.is_file() or entry.is_dir()):
                self._left_out[name] = "unreadable"
                continue
            with suppress(FileNotFoundError):
                if count <= limits.copy_files:
                    status = entry.stat() if name in self._draft else (self._root / name).lstat()
                    self._originals[name] = entry, status
                    size += status.st_size
                if entry.is_file() and not (sys.platform != "linux" and in_cloud(entry.stat())):
                    self.names.append(name)
        return count <= limits.copy_files and size <= limits.copy_mb * MB

    def _list_hidden(self) -> list[str]:
        skipped: dict[str, str] = {}
        deque(self._workspace.paths.entries(".", skipped.__setitem__, naming=""), 0)
        return [n for n, why in skipped.items() if why == "hidden" and self._draft.at(n).is_file()]

    def _copy(self) -> dict[str, os.stat_result]:
        self.folder.mkdir()
        self._usual_mode, copies = self.folder.stat().st_mode & 0o777, {}
        for name, (entry, status) in self._originals.items():
            real, copy, mode = self._root / name, self.folder / name, status.st_mode
            if name in self._draft and (drafted := self._draft.entry(name, read=False)):
                mode = drafted.mode
            try:
                if entry.is_symlink():
                    self._links[name] = Path(os.path.relpath(self._draft.follow(real), real.parent))
                    copy.symlink_to(self._links[name])
                elif entry.is_dir():
                    copy.mkdir()
                    copy.chmod(mode & 0o777 | stat.S_IRWXU)
                elif in_cloud(status):
                    self.notes.append(f"{name} is a cloud placeholder, and was left out.")
                    continue
                else:
                    shutil.copyfile(self._draft.at(name), copy, follow_symlinks=name in self._draft)
                    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
                    copy.chmod(mode & 0o777 | stat.S_IRUSR)
            except (PermissionError, FileNotFoundError):
                self.notes.append(f"{name} is locked or unreadable, and was left out.")
                continue
            copies[name] = copy.lstat()
        return copies

    def prepare_trial(self, linked: Collection[str]) -> None:
        """Put the files that the call has staged into the copy, and links to these folders."""
        if not self.writable:
            raise ToolError("too_large", "The workspace is too large to copy for a trial.")
        if unseen := [name for name in self._draft if name.partition("/")[0] in linked]:
            raise ToolError(
                "not_supported", f"Tests cannot see this run's changes to {some(unseen)}."
            )
        for change in self._workspace.change_set().changes:
            if change.after and change.after.kind == "file":
                (copy := self.folder / change.path).parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(self._workspace.read_bytes(change.path))
        for name in linked:
            (self.folder / name).symlink_to(self._root / name)

    def collect(self, read: Collection[str], real_modes: bool) -> None:
        """Stage in the workspace what differs in the copy. Nothing may be running in it.

        A new file counts as a copy only of one that the code may have `read`.
        """
        if not self.writable:
            return
        now = dict(self._walk())
        touched = [
            name
            for name in sorted(now.keys() | self._copies.keys())
            if name not in now
            or name not in self._copies
            or _stamp(now[name]) != _stamp(self._copies[name])
            if not (name in now and self._is_left_out_folder(name, now[name]))
        ]
        before = {name: self._entry_before(name) for name in touched}
        made = [name for name in touched if name in now]
        for name in made:
            if stat.S_ISREG(mode := now[name].st_mode) and not mode & stat.S_IRUSR:
                (self.folder / name).chmod(mode & 0o777 | stat.S_IRUSR)
        came_from = find_origins(made, self._draft.at, self.folder, self._copies, now, read)
        pairs = {origin: name for name, origin in came_from.items()}
        changes = []
        for name in touched:
            after = None
            if name in now:
                model = came_from.get(name, name)
                after = self._entry_after(name, now[name], model, model not in now, real_modes)
                after = retarget_link(after, self._root, model, name, pairs)
            changes.append(Change(path=name, before=before[name], after=after))
        arrived = moves(changes)
        for change in changes:
            if change.after and change.after.kind == "file" and change.path not in arrived:
                self._workspace.blobs.keep_file(self.folder / change.path)
            self._workspace.stage(change.path, change.before, change.after)
        for name, why in self._left_out.items():
            new_parent = pairs.get(name.rpartition("/")[0])
            if top := next(
                (f for f in lineage(name)[:-1] if f in self._copies and f not in now), ""
            ):
                emptied = any(source.startswith(f"{top}/") for source in arrived.values())
                # A folder with nothing but hidden files looks empty, and may be cleared as such.
                is_meant = top.rpartition("/")[2] in self._code and not emptied
                self._follow_folder(name, why, new_parent, emptied, is_meant)
            elif new_parent and why == "hidden" and _COPIES_FOLDERS.search(self._code):
                self._copy_along(name, new_parent)

    def _is_left_out_folder(self, name: str, status: os.stat_result) -> bool:
        """Code may make a folder that exists, but that its copy lacked. That is no change."""
        is_new_folder = name not in self._copies and stat.S_ISDIR(status.st_mode)
        return is_new_folder and self._draft.at(name).is_dir() and not self._draft.is_link(name)

    def _copy_along(self, name: str, new_parent: str) -> None:
        """For a hidden entry, when the code has copied its folder."""
        workspace, parent = self._workspace, name.rpartition("/")[0]
        inside = workspace.paths.entries(name, entering=("hidden",))
        for old in [name, *(inner for inner, _ in inside)]:
            new, path = new_parent + old.removeprefix(parent), self._draft.at(old)
            if path.is_file():
                workspace.copy(workspace.paths.resolve(old), new)
            elif path.is_dir():
                workspace.make_folder(new)

    def _follow_folder(
        self, name: str, why: str, new_parent: str | None, moved: bool, deleted: bool
    ) -> None:
        """For what the copy lacks, when the code has moved or deleted its folder."""
        workspace, (parent, _, base) = self._workspace, name.rpartition("/")
        if workspace.paths.is_beyond_reach(name):
            raise ToolError("not_allowed", f"{parent} holds files that were not given to this run.")
        barred = [name] if why in ("protected", "unreadable") else []
        listed = workspace.paths.entries(name, lambda inner, why: barred.append(inner), True)
        is_folder = self._draft.at(name).is_dir() and not self._draft.is_link(name)
        names = [name, *(inner for inner, _ in listed)] if is_folder and not barred else [name]
        if barred and (moved or new_parent):
            raise ToolError(
                "protected", f"{parent} holds {barred[0]}, so it cannot be moved whole."
            )
        if new_parent:
            workspace.move_all({old: new_parent + old.removeprefix(parent) for old in names})
        elif (base in LITTER or (deleted and why == "hidden")) and not barred:
            for old in names:
                workspace.stage(old, self._draft.entry(old), None)
        else:
            workspace.skipped.append(f"{name} is out of reach, and stays.")

    def _walk(self) -> Iterator[tuple[str, os.stat_result]]:
        for parent, folders, files in os.walk(self.folder):
            folders[:] = [name for name in folders if name != "__pycache__"]
            for name in folders + files:
                path = Path(parent, name)
                yield path.relative_to(self.folder).as_posix(), path.lstat()

    def _entry_before(self, name: str) -> Entry | None:
        """The workspace's entry, which must still be as it was when it was copied."""
        if name not in self._copies:
            if self._workspace.paths.resolve(name, follow=False) != name:
                raise ToolError("bad_path", f"{name!r} is not a usable path.", "Use another.")
            if self._workspace.paths.exists(name):
                raise ToolError(
                    "exists",
                    f"{name} exists, though the code could not see it, so nothing was changed.",
                    "Read it first, or use another name.",
                )
            return None
        entry = self._draft.entry(name)
        if name in self._draft:  # its real file is compared when the draft is applied
            return entry
        if entry is None or _stamp((self._root / name).lstat()) != _stamp(self._originals[name][1]):
            raise Conflict([name])
        return entry

    def _entry_after(
        self, name: str, status: os.stat_result, model: str, moved: bool, real_modes: bool
    ) -> Entry:
        """`model` is the real path that it takes after: its origin, or else its own."""
        path, copied = self.folder / name, self._copies.get(model)
        if copied and stat.S_IFMT(copied.st_mode) != stat.S_IFMT(status.st_mode):
            copied = None
        real = self._entry_before(model) if copied else None
        if real and real.kind == "link" and path.readlink() == self._links[model]:
            return real if moved or model == name else real.as_copy()
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            raise ToolError("not_allowed", f"Code may not make links or pipes, such as {name}.")
        # The owner is never locked out, and no set-id bit comes through.
        mode = status.st_mode & 0o777 | (0o700 if path.is_dir() else 0o400)
        path.chmod(mode)
        if real is None or copied is None:
            real = Entry(kind="folder" if path.is_dir() else "file", mode=mode)
        else:
            same_file = copied.st_ino == status.st_ino
            real = real if moved or same_file or model == name else real.as_copy()
            # A file that was written anew has the default mode, which nobody chose.
            usual, given = self._usual_mode, copied.st_mode & 0o777
            unchosen = {given} if same_file else {given, given & usual, usual, usual & 0o666}
            if real_modes and mode not in unchosen:
                real = real.model_copy(update={"mode": mode})
        if real.kind == "folder":
            return real
        digest = digest_of(path)
        return real if digest == real.content else real.holding(digest, status.st_size)
