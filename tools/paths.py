"""Which paths of a folder exist for an agent. Every path that a model gives comes through here."""

import difflib
import os
import unicodedata
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from wcmatch import glob

from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.ignored import IGNORE_FILE, Ignored
from onbelay.tools.permissions import Permissions, lineage
from onbelay.tools.text import writable

LITTER = {"__pycache__", ".DS_Store", ".mypy_cache"}
"""What programs leave in a folder, and make again if it is gone."""
# Left out of listings, searches and the copy that code sees. A full path still reaches them.
CLUTTER = {"node_modules", ".venv", "venv", ".tox", *LITTER}
_SHELL_RULES = glob.GLOBSTAR | glob.DOTGLOB | glob.IGNORECASE | glob.FORCEUNIX
_STATE = ("runs", "results", "stages", "tables", "locks", "evals", "memory")


class Paths:
    def __init__(
        self,
        root: Path,
        permissions: Permissions,
        private: Iterable[Path] = (),
        sources: Iterable[Path] = (),
    ) -> None:
        """Our own folders and the tools' source files are protected if they lie in the root."""
        self.root, self.permissions = expanded(root).resolve(), permissions
        if not self.root.is_dir():
            raise SetupError(f"The workspace {root} is not a folder. Create it, or name another.")
        if writable(str(self.root)) != str(self.root):  # the journal could not record it
            raise SetupError(
                f"The path of the workspace, {str(self.root)!a}, is not valid text. Rename the "
                "folder."
            )
        for pattern in (*permissions.protected, *(permissions.paths or ())):
            whole = Path(pattern.removeprefix("!"))
            meant = whole.is_absolute() and not (self.root / pattern.lstrip("!/")).exists()
            if meant and self.root.name and whole.resolve().is_relative_to(self.root):
                raise SetupError(
                    f"The pattern {pattern!r} matches no path, as / stands for the workspace's "
                    f"root. Write /{whole.resolve().relative_to(self.root).as_posix()}."
                )
        self.private = [folder.resolve() for folder in private]
        kept = (folder / name for folder in self.private for name in _STATE)
        if self.root in self.private or any(map(self.root.is_relative_to, kept)):
            raise SetupError(
                f"The workspace {root} holds onbelay's own state or models. Choose another "
                "workspace, or another ONBELAY_HOME or ONBELAY_MODELS."
            )
        self._private = {name.casefold() for name in inside(self.root, [*self.private, *sources])}

    def resolve(self, path: str | os.PathLike[str], *, follow: bool = True) -> str:
        """The real path from the root. With `follow` off, a final link stands for itself."""
        given = os.fspath(path)
        try:
            joined = _as_stored(self.root / given.replace("\\", "/"), self.root)
            keep_last = not follow and joined.name not in ("", "..")
            real = _real(joined.parent) / joined.name if keep_last else _real(joined)
            os.path.lexists(real) or real.exists()  # raises for a name that is too long
        except (OSError, ValueError, RuntimeError):
            raise ToolError("bad_path", f"{given[:80]!r} is not a usable path.", "") from None
        if not real.is_relative_to(self.root):
            raise ToolError(
                "outside_workspace", f"{given} is outside the workspace.", "Use a path inside it."
            )
        name = real.relative_to(self.root).as_posix()
        steps = lineage(name) if name != "." else []
        if any(self.hides(step, step != name or real.is_dir()) for step in steps):
            raise ToolError("protected", f"{given} is protected: it cannot be read or changed.")
        if not self.permissions.lists(name) and not real.is_dir():
            raise ToolError("not_allowed", f"{given} is not among the allowed paths.")
        return name

    def hides(self, name: str, is_folder: bool) -> bool:
        return self.permissions.protects(name, is_folder) or name.casefold() in self._private

    def entries(
        self,
        folder: str = ".",
        skipped: Callable[[str, str], None] = lambda name, why: None,
        everything: bool = False,
        ignoring: bool = False,
    ) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """Every visible entry, nearest first. Links to folders are not entered.

        `skipped` hears of the rest, as `protected`, `clutter`, `outside` or `unreadable`. With
        `everything`, clutter and links that lead nowhere are entries too. With `ignoring`, what
        `.gitignore` lists is skipped as `ignored`.
        """
        queue = deque([(folder, Ignored.at(self.root, folder) if ignoring else None)])
        while queue:
            parent, ignored = queue.popleft()
            try:
                with os.scandir(self.root / parent) as listing:
                    found = sorted(listing, key=lambda entry: entry.name)
            except OSError:
                skipped(parent, "unreadable")
                continue
            if ignored and any(entry.name == IGNORE_FILE for entry in found):
                ignored = ignored.with_file_in(parent)
            for entry in found:
                name = entry.name if parent == "." else f"{parent}/{entry.name}"
                is_folder = entry.is_dir(follow_symlinks=False)
                if self.hides(name, is_folder) or not (is_folder or self.permissions.lists(name)):
                    skipped(name, "protected")
                elif entry.name in CLUTTER and not everything:
                    skipped(name, "clutter")
                elif ignored and ignored.lists(name, is_folder):
                    skipped(name, "ignored")
                elif entry.is_symlink() and not everything and not self._leads_inside(name):
                    skipped(name, "outside")
                else:
                    yield name, entry
                    if is_folder:
                        queue.append((name, ignored))

    def files(self, folder: str = ".") -> Iterator[str]:
        return (name for name, entry in self.entries(folder) if entry.is_file())

    def closest(self, wanted: str) -> str:
        """A hint that names the existing files most like the one that was not found."""
        names = list(islice(self.files(), 2000))
        base = wanted.rpartition("/")[2].casefold()
        alike = [name for name in names if name.rpartition("/")[2].casefold() == base]
        alike = alike[:3] or difflib.get_close_matches(wanted[:200], names, 3, 0.6)
        if alike:
            return f"Closest: {', '.join(alike)}."
        return f"Files include: {', '.join(names[:5])}." if names else "The workspace is empty."

    def _leads_inside(self, name: str) -> bool:
        try:
            return (self.root / self.resolve(name)).exists()
        except ToolError:
            return False


def expanded(path: str | os.PathLike[str]) -> Path:
    """With `~` as the user's home. An unknown `~name` is left as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def inside(root: Path, paths: Iterable[Path]) -> list[str]:
    """The names of those that lie in the root. A link counts, and so does what it leads to."""
    ends = (end for path in paths for end in (path.parent.resolve() / path.name, path.resolve()))
    names = (end.relative_to(root).as_posix() for end in ends if end.is_relative_to(root))
    return list(dict.fromkeys(names))


def _as_stored(path: Path, root: Path) -> Path:
    """A typed é and a stored one may differ in their bytes. The name that exists is meant."""
    if str(path).isascii() or os.path.lexists(path) or root not in path.parents:
        return path
    parent, wanted = _as_stored(path.parent, root), unicodedata.normalize("NFC", path.name)
    with suppress(OSError):
        for entry in () if os.path.lexists(parent / path.name) else parent.iterdir():
            if unicodedata.normalize("NFC", entry.name) == wanted:
                return entry
    return parent / path.name


def _real(path: Path) -> Path:
    real = path.resolve()
    if real.resolve() != real:  # after a loop of links, `resolve` leaves the rest unresolved
        raise ValueError(path)
    return real


def matches(name: str, pattern: str) -> bool:
    """Shell rules, ignoring case: `*` stays within one folder, and `**` crosses any number."""
    return glob.globmatch(name, pattern, flags=_SHELL_RULES)
