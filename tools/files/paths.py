"""Which paths of a folder exist for an agent. Every path that a model gives comes through here."""

import difflib
import os
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from functools import lru_cache
from heapq import nlargest
from pathlib import Path

from wcmatch import glob

from onbelay.tools.access.credentials import is_profile, is_store
from onbelay.tools.access.permissions import Permissions, lineage
from onbelay.tools.access.reach import Reach
from onbelay.tools.changes.change_set import Blobs
from onbelay.tools.changes.draft import Draft, Listed
from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.files.hidden import KINDS, Kind, find_named_paths
from onbelay.tools.files.rough_text import RoughTexts
from onbelay.tools.files.walk import Skipped, Walk
from onbelay.tools.text.display import writable

_SHELL_RULES = glob.GLOBSTAR | glob.DOTGLOB | glob.IGNORECASE | glob.FORCEUNIX
_STATE = ("runs", "results", "stages", "tables", "locks", "evals", "memory")
_MOST_COMPARED = 2000
_NOWHERE = Path(os.devnull)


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
        self._prefix = self.root.as_posix().removesuffix("/") + "/"
        self._is_in_a_store = any(
            is_store(folder.as_posix(), True) or _is_profile(folder)
            for folder in (self.root, *self.root.parents)
        )
        self.reach: Reach | None = None
        self._reset()
        opened = (pattern[1:] for pattern in permissions.protected if pattern.startswith("!"))
        self._opened = "\n".join(p.lstrip("/") for p in (*opened, *(permissions.paths or ())))
        self.goal = self._opened
        """The user's own words, in which they may name hidden files."""

    def for_run(self) -> "Paths":
        """With a walk of its own, so that nothing is carried over from another run."""
        paths = copy(self)
        paths._reset()
        return paths

    def start_draft(self, blobs: Blobs, folder: Path) -> Draft:
        """From now on, all that is read through these paths shows the draft that this returns."""
        self.draft = Draft(self.root, blobs, folder, self.expect_change)
        self._walk.show(self.draft)
        return self.draft

    def at(self, name: str) -> Path:
        """Where the content of a resolved name now is, to be read only.

        Nothing is there if the draft deletes it. To list a folder, use `entries`.
        """
        return self.draft.at(name)

    def locate(self, name: str) -> str:
        """`at` for loops over all files, in which a Path would cost as much as the work."""
        return str(self.at(name)) if self.draft else self._prefix + name

    def exists(self, name: str) -> bool:
        """A link that leads nowhere counts."""
        return self.draft.is_link(name) or os.path.lexists(self.at(name))

    def restrict(self, names: Iterable[str]) -> None:
        """From now on, nothing else that exists can be seen or changed."""
        self.reach = Reach(self.root, names)
        self._walk.forget()

    def take_goal(self, text: str) -> None:
        """The hidden files that it names are from now on like any other."""
        if text not in self.goal:
            self.goal += f"\n{text}"

    def resolve(self, path: str | os.PathLike[str], *, follow: bool = True) -> str:
        """The real path from the root. With `follow` off, a final link stands for itself."""
        given = os.fspath(path)
        try:
            joined = self._match_stored_spelling(self.root / given.replace("\\", "/"))
            keep_last = not follow and joined.name not in ("", "..")
            real = self.draft.follow(joined.parent if keep_last else joined)
            real = real / joined.name if keep_last else real
            os.path.lexists(real) or real.exists()  # raises for a name that is too long
        except (OSError, ValueError, RuntimeError):
            raise ToolError("bad_path", f"{given[:80]!r} is not a usable path.", "") from None
        if not real.is_relative_to(self.root):
            raise ToolError(
                "outside_workspace", f"{given} is outside the workspace.", "Use a path inside it."
            )
        name = real.relative_to(self.root).as_posix()
        steps = lineage(name) if name != "." else []
        if any(self.hides(step, step != name or self.at(name).is_dir()) for step in steps):
            raise ToolError("protected", f"{given} is protected: it cannot be read or changed.")
        if not self.permissions.lists(name) and not self.at(name).is_dir():
            raise ToolError("not_allowed", f"{given} is not among the allowed paths.")
        if self.is_beyond_reach(name) and not self.at(name).is_dir():
            raise ToolError("not_allowed", f"{given} is not among the files given to this run.")
        return name

    def hides(self, name: str, is_folder: bool) -> bool:
        """Whether this very entry is protected."""
        return self._is_protected(name, is_folder, is_folder and _is_profile(self.at(name)))

    def hidden_part(self, name: str) -> str | None:
        """The hidden entry, cache or trash that it is or lies in, if no permission names that."""
        return next(
            (
                step
                for step in lineage(name)
                if self._walk.kind_of(step)
                and not any(find_named_paths(self._opened, step, self.root, self.at))
            ),
            None,
        )

    def entries(
        self,
        folder: str = ".",
        skipped: Skipped = lambda name, why: None,
        everything: bool = False,
        ignoring: bool = False,
        naming: str | None = None,
        entering: Collection[str] = (),
    ) -> Iterator[tuple[str, Listed]]:
        """Every visible entry, nearest first. Links to folders are not entered.

        Hidden files, caches and the trash come only if the goal, or else `naming`, names them, or
        their kind is in `entering`. With `everything` they all do, as do links that lead nowhere.
        With `ignoring`, what `.gitignore` lists is left out too.
        """
        entering = (*KINDS, "outside") if everything else entering
        naming = self.goal if naming is None else naming

        def note(name: str, why: str) -> None:  # for a restricted run, the rest does not exist
            skipped(name, "outside" if self.is_beyond_reach(name) else why)

        return self._walk.entries(folder, note, naming, entering, ignoring)

    def is_beyond_reach(self, name: str) -> bool:
        return self.reach is not None and not self.reach.has(name)

    def files(self, folder: str = ".") -> Iterator[str]:
        return (name for name, entry in self.entries(folder) if entry.is_file())

    def links_to(self, names: Collection[str]) -> Iterator[str]:
        links = (link for link, entry in self.entries() if entry.is_symlink())
        return (link for link in links if self._resolve_link(link) in names)

    def namesakes(self, wanted: str, kinds: Sequence[Kind] = ()) -> list[str]:
        """The files whose paths end so. If none does, those in these kinds of place, in turn."""
        ending = f"/{wanted}".casefold()
        for entering in (kinds[:count] for count in range(len(kinds) + 1)):
            files = (name for name, entry in self.entries(entering=entering) if entry.is_file())
            if found := [name for name in files if f"/{name}".casefold().endswith(ending)]:
                return found
        return []

    def closest(self, wanted: str) -> str:
        """A hint that names the existing files most like the one that was not found."""
        names, wanted = list(self.files()), wanted[:200]
        alike = self.namesakes(wanted.rpartition("/")[2], ["hidden"])
        if alike := alike[:3] or _find_similar_names(wanted, names):
            return f"Closest: {', '.join(alike)}."
        return f"Files include: {', '.join(names[:5])}." if names else "The workspace is empty."

    def expect_change(self, name: str) -> None:
        if self.reach and self.reach.keep(name):  # a folder that was left out now has its file
            self._walk.forget()
        self._walk.expect_change(name)

    def _reset(self) -> None:
        self.rough_texts = RoughTexts()
        self.draft = Draft(self.root, Blobs(_NOWHERE), _NOWHERE, self.expect_change)
        self._walk = Walk(self.root, self.draft, self._is_barred, self._resolve_link)

    def _match_stored_spelling(self, path: Path) -> Path:
        """A typed é and a stored one may differ in their bytes. The name that exists is meant."""
        if str(path).isascii() or self.root not in path.parents:
            return path
        parent = self._match_stored_spelling(path.parent)
        wanted = unicodedata.normalize("NFC", path.name)
        folder = parent.relative_to(self.root).as_posix()
        with suppress(OSError):
            is_there = self.exists(f"{folder}/{path.name}".removeprefix("./"))
            for base in () if is_there else self.draft.listing(folder):
                if unicodedata.normalize("NFC", base) == wanted:
                    return parent / base
        return parent / path.name

    def _is_protected(self, name: str, is_folder: bool, profile: bool) -> bool:
        if self.permissions.protects(name, is_folder) or name.casefold() in self._private:
            return True
        is_secret = profile or self._is_in_a_store or is_store(self._prefix + name, is_folder)
        return is_secret and not self.permissions.opens(name, is_folder)

    def _is_barred(self, name: str, is_folder: bool, profile: bool) -> bool:
        if self.is_beyond_reach(name):
            return True
        is_allowed = is_folder or self.permissions.lists(name)
        return not is_allowed or self._is_protected(name, is_folder, profile)

    def _resolve_link(self, link: str) -> str | None:
        with suppress(ToolError):
            if self.at(target := self.resolve(link)).exists():
                return target
        return None


def _is_profile(folder: Path) -> bool:
    return is_profile(lambda name: os.access(f"{folder}/{name}", os.F_OK))


def _find_similar_names(wanted: str, names: list[str]) -> list[str]:
    """Comparing is slow, so of many names only those that share most pieces with it are."""
    if names[_MOST_COMPARED:]:
        pieces = {wanted[start : start + 3] for start in range(len(wanted))[::-2][:16]}
        names = nlargest(_MOST_COMPARED, names, lambda name: sum(map(name.__contains__, pieces)))
    return difflib.get_close_matches(wanted, names, 3, 0.6)


def expanded(path: str | os.PathLike[str]) -> Path:
    """With `~` as the user's home. An unknown `~name` is left as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def inside(root: Path, paths: Iterable[Path]) -> list[str]:
    """The names of those that lie in the root. A link counts, and so does what it leads to."""
    ends = (end for path in paths for end in (path.parent.resolve() / path.name, path.resolve()))
    names = (end.relative_to(root).as_posix() for end in ends if end.is_relative_to(root))
    return list(dict.fromkeys(names))


def matches(name: str, pattern: str) -> bool:
    """Shell rules, ignoring case: `*` stays within one folder, and `**` crosses any number."""
    return matcher(pattern)(name)


@lru_cache(64)
def matcher(pattern: str) -> Callable[[str], bool]:
    return glob.compile(pattern, flags=_SHELL_RULES).match
