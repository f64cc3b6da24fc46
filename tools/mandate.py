"""What a goal asks to have changed. It is read from the goal alone, before any file is seen.

The rules know English and Chinese. They only decide what may happen without asking, so a goal
that they do not understand costs a question, never a file.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import get_args

from onbelay.tools import wording
from onbelay.tools.errors import ToolError
from onbelay.tools.paths import Paths
from onbelay.tools.scope import Group, groups
from onbelay.tools.text import stems
from onbelay.tools.wording import Kind

ALL_KINDS = frozenset[Kind](get_args(Kind))
_PICTURES = {".png", ".svg", ".jpg", ".jpeg"}
_NO_FILE = re.compile(r"\w\.\w|[A-Z]\w+\.js|.*\.(?:com|org|net|io)")  # e.g, Node.js


@dataclass(frozen=True)
class Mandate:
    kinds: frozenset[Kind] = frozenset()
    understood: bool = True
    """If not, every writing tool is offered, and every change asks."""
    existing: frozenset[str] = frozenset()
    """Files that the goal names, as it spells them. `missing` are those that it did not find."""
    missing: frozenset[str] = frozenset()
    destinations: frozenset[str] = frozenset()
    targets: frozenset[str] = frozenset()
    """The paths, in lower case, of the existing files that it names for a change."""
    spared: frozenset[str] = frozenset()
    """Likewise those that it names only to be read, or to be left alone."""
    groups: tuple[Group, ...] = ()
    """What it describes for moving or deleting, if that can be told from the files' names."""
    clues: frozenset[str] | None = None
    """If it may not mean an edit at all, words of which an edited file's name must have one."""

    @classmethod
    def of_goal(cls, goal: str, paths: Paths, files: list[str]) -> "Mandate":
        """`files` are the names in the workspace's overview; no content is needed."""
        clauses = list(wording.clauses(goal))
        kinds = {kind for clause in clauses for kind in clause.kinds}
        # Names with spaces or in Chinese have no clear edges, so the known ones are looked for.
        bases = {PurePosixPath(name).name for name in files if not wording.is_plain_name(name)}
        odd = {name for name in bases if "." in name and name.casefold() in goal.casefold()}
        mentions = [
            (next((whole for whole in sorted(odd) if whole.endswith(name)), name), role, clause)
            for clause in clauses
            for name, role in clause.names
        ]
        named = {name for name, _, _ in mentions}
        found = {name: _files_called(name, paths, files) for name in named | odd}
        existing = {name for name in found if found[name]}
        missing = {name for name in named - existing if not _NO_FILE.fullmatch(name)}
        destinations = {
            name for name, role, clause in mentions if role == "destination" and not clause.looks
        }
        destinations &= existing | missing
        if destinations & missing and "move" not in kinds:
            kinds.add("create")  # "summarise a.txt into b.md"
            if re.search(r"(?i)\b(?:save|write|store|output)\b", goal) and len(existing) == 1:
                kinds.discard("edit")  # "sort a.txt and save it as b.txt"

        def files_of(names: Iterable[str]) -> frozenset[str]:
            return frozenset(path for name in names for path in found[name])

        usable = [(name, c) for name, role, c in mentions if role in ("subject", "destination")]
        direct = files_of(name for name, clause in usable if clause.kinds - {"create"})
        # In "read a.txt and fix it", the order takes its file from the other clause.
        borrows = any(c.kinds - {"create"} and all(c is not o for _, o in usable) for c in clauses)
        others = files_of([*(name for name, _ in usable), *(odd - named)] if borrows else [])
        others -= files_of(name for name, role, _ in mentions if role == "spared")
        targets = direct | others | files_of(destinations)
        editing = [clause for clause in clauses if "edit" in clause.kinds]
        loose = all(clause.loose for clause in editing)
        described = groups(wording.without_names(goal), files) if kinds & {"move", "delete"} else ()
        if loose and described and not re.search(r"(?i)\b(?:from|in|inside|of)\b|[里中]", goal):
            kinds.discard("edit")  # "delete the plan"
        return cls(
            frozenset(kinds),
            bool(kinds) or any(clause.looks for clause in clauses),
            frozenset(existing),
            frozenset(missing),
            frozenset(destinations),
            targets,
            files_of(existing) - targets,
            described,
            frozenset(stems(goal)) if loose else None,
        )

    @property
    def offers(self) -> frozenset[Kind]:
        return self.kinds if self.understood else ALL_KINDS

    def names(self, path: str) -> bool:
        """Whether the goal names this existing file."""
        return path.casefold() in self.targets | self.spared

    def covers(self, kind: Kind, path: str) -> bool:
        """Whether the goal asked for this change. For a move, `path` is the source."""
        if kind == "create":
            free = not self.destinations or PurePosixPath(path).suffix.lower() in _PICTURES
            named = _is_named(path, self.missing)
            return ("create" in self.kinds and free) or (named and bool(self.kinds))
        if path.casefold() in self.targets:
            overwrites = kind == "edit" and _is_named(path, self.destinations)
            return kind in self.kinds or (overwrites and "create" in self.kinds)
        if kind not in self.kinds or path.casefold() in self.spared:
            return False
        if kind == "edit":
            fits = self.clues is None or not self.clues.isdisjoint(stems(path))
            return fits and not self.targets
        groups = [group for group in self.groups if group.suffixes or not self.targets]
        return any(group.holds(path) for group in groups) or not (self.targets or groups)


DIRECT = Mandate(ALL_KINDS)
"""For a call that a person made themselves."""


def _is_named(path: str, names: Collection[str]) -> bool:
    return any(f"/{path}".casefold().endswith(f"/{name}".casefold()) for name in names)


def _files_called(name: str, paths: Paths, files: list[str]) -> list[str]:
    """The file at this very path, or else those of this name in other folders."""
    try:
        if (paths.root / (exact := paths.resolve(name))).exists():
            return list({exact.casefold(), paths.resolve(name, follow=False).casefold()})
    except ToolError:
        pass
    return [file.casefold() for file in files if _is_named(file, [name])]
