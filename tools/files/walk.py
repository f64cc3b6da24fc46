"""The one walk of a workspace. A folder is read once, and again only after it has changed."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from onbelay.tools.access.credentials import is_profile
from onbelay.tools.access.permissions import lineage
from onbelay.tools.changes.draft import Draft, Listed
from onbelay.tools.disk.stamps import Stamp, is_settled, stamp
from onbelay.tools.files.hidden import (
    KINDS,
    Kind,
    find_named_paths,
    kind_of_entry,
    kind_of_folder,
    kind_of_name,
)
from onbelay.tools.files.ignored import IGNORE_FILE, Ignored

Skipped = Callable[[str, str], None]
"""Hears of an entry that is left out, and why: `protected`, `hidden`, `cache`, `trash`, `ignored`,
`outside` or `unreadable`."""
_Row = tuple[str, Listed, bool, str | None]
"""An entry's path, the entry, whether it is a folder, and why it is left out by its name."""


@dataclass
class _Folder:
    stamp: Stamp
    """None if it changed so lately that a further change might not show in its times."""
    entries: dict[str, Listed]
    rows: list[_Row] | None = None
    ignored: dict[tuple[Stamp, ...], set[str]] = field(default_factory=dict)
    """What the `.gitignore` files list in it, by their versions."""


class _Visit(NamedTuple):
    name: str
    folder: _Folder | None
    ignored: Ignored | None
    why: str | None = None
    """If it is entered only for the sake of the `named` paths in it, why the rest is left out."""
    named: Sequence[str] = ()


class Walk:
    def __init__(
        self,
        root: Path,
        draft: Draft,
        is_barred: Callable[[str, bool, bool], bool],
        target_of: Callable[[str], str | None],
    ) -> None:
        """`is_barred` takes a path, whether it is a folder, and whether it is a program's profile.

        `target_of` gives the real path behind a link, if that may be used.
        """
        self._root, self._is_barred, self._target_of = root, is_barred, target_of
        self._draft = draft
        self._folders: dict[str, _Folder] = {}
        self._changing: set[str] = set()

    def expect_change(self, name: str) -> None:
        """Neither a draft nor some file systems date a folder's changes, so it is read anew."""
        self._changing.update([".", *lineage(name.casefold())])

    def show(self, draft: Draft) -> None:
        """Go on with a new draft. What was read while none had changes still holds."""
        if self._draft:
            self.forget()
        self._draft = draft

    def forget(self) -> None:
        """For when what is barred has changed."""
        self._folders = {}

    def entries(
        self, start: str, skipped: Skipped, naming: str, entering: Collection[str], ignoring: bool
    ) -> Iterator[tuple[str, Listed]]:
        """Nearest first. What is left out for a reason in `entering` comes all the same, and so
        does what the text `naming` names, unless it is protected or outside."""
        ignored = Ignored.at(self._draft, start) if ignoring else None
        queue = deque([_Visit(start, self._read(start), ignored)])
        while queue:
            parent, folder, ignored, parents_why, parents_named = queue.popleft()
            if folder is None:
                skipped(parent, "unreadable")
                continue
            if ignored and IGNORE_FILE in folder.entries:
                ignored = ignored.with_file_in(parent)
            listed = (
                self._find_ignored(parent, folder, ignored) if ignored and ignored.files else ()
            )
            for name, entry, is_folder, why in self._list_rows(parent, folder):
                inner = None
                if why != "protected" and is_folder:
                    inner = self._read(name)
                    why = self._kind_by_content(name, inner) or why
                elif why != "protected" and entry.is_symlink():
                    why = self._kind_of_link(name) or why
                why = None if why in entering else why
                if not (why := why or parents_why or ("ignored" if name in listed else None)):
                    if is_folder:
                        queue.append(_Visit(name, inner, ignored))
                    yield name, entry
                    continue
                own = find_named_paths(naming, name, self._root, self._draft.at)
                named = [p for p in (*parents_named, *own) if f"{p}/".startswith(f"{name}/")]
                if not named or why in ("protected", "outside"):
                    skipped(name, why)
                    continue
                if is_folder:
                    anew = ignored and Ignored(self._draft)
                    queue.append(_Visit(name, inner, anew, None if name in named else why, named))
                yield name, entry

    def kind_of(self, name: str) -> Kind | None:
        """Of this very entry, if it exists."""
        parent, _, base = name.rpartition("/")
        if not (folder := self._read(parent or ".")) or not (entry := folder.entries.get(base)):
            return None
        inner = self._read(name) if entry.is_dir(follow_symlinks=False) else None
        path = f"{self._root.as_posix()}/{name}"
        return kind_of_entry(entry) or (kind_of_folder(path, inner.entries) if inner else None)

    def _read(self, name: str) -> _Folder | None:
        now, known = stamp(self._draft.at(name)), self._folders.get(name)
        if known and now and known.stamp == now and name.casefold() not in self._changing:
            return known
        version = now if is_settled(now) else None
        try:
            entries = self._draft.listing(name)
        except OSError:
            return None
        if known and _describe_entries(known.entries) == _describe_entries(entries):
            known.stamp = version
            return known
        folder = self._folders[name] = _Folder(version, entries)
        return folder

    def _list_rows(self, parent: str, folder: _Folder) -> list[_Row]:
        if folder.rows is None:
            rows, start = list[_Row](), "" if parent == "." else f"{parent}/"
            for base in sorted(folder.entries):
                name, entry = start + base, folder.entries[base]
                is_folder = entry.is_dir(follow_symlinks=False)
                is_barred = self._is_barred(name, is_folder, False)
                why = "protected" if is_barred else kind_of_entry(entry)
                rows.append((name, entry, is_folder, why))
            folder.rows = rows
        return folder.rows

    def _find_ignored(self, parent: str, folder: _Folder, ignored: Ignored) -> set[str]:
        if ignored.versions not in folder.ignored:
            rows = self._list_rows(parent, folder)
            found = {name for name, _, is_folder, _ in rows if ignored.lists(name, is_folder)}
            folder.ignored[ignored.versions] = found
        return folder.ignored[ignored.versions]

    def _kind_by_content(self, name: str, folder: _Folder | None) -> str | None:
        if folder is None:
            return None
        if is_profile(folder.entries.__contains__) and self._is_barred(name, True, True):
            return "protected"
        return kind_of_folder(f"{self._root.as_posix()}/{name}", folder.entries)

    def _kind_of_link(self, name: str) -> str | None:
        """A link is as hidden as what it leads to."""
        if (target := self._target_of(name)) is None:
            return "outside"
        steps = set(lineage(target)) - {".", *lineage(name)}
        kinds = {kind_of_name(step.rpartition("/")[2]) for step in steps}
        return next((kind for kind in reversed(KINDS) if kind in kinds), None)


def _describe_entries(entries: dict[str, Listed]) -> list[tuple[str, type, bool, bool]]:
    return [
        (
            name,
            type(entry),
            entry.is_file(follow_symlinks=False),
            entry.is_dir(follow_symlinks=False),
        )
        for name, entry in entries.items()
    ]
