"""What a run has changed, or would change, file by file."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from onbelay.runtime.journal.state import RunState
from onbelay.runtime.journal.storage.place import Place, StrPath
from onbelay.runtime.journal.store import Journal
from onbelay.tools.access.redaction import Redaction
from onbelay.tools.changes.approval import classify
from onbelay.tools.changes.change_set import Blobs, Change, ChangeSet, Entry, same
from onbelay.tools.changes.draft import Draft
from onbelay.tools.changes.grant import Kind
from onbelay.tools.errors import SetupError
from onbelay.tools.review.comparison import Comparison, compare
from onbelay.tools.review.report import ChangeReport


@dataclass(frozen=True)
class ChangedFile:
    kind: Kind
    path: str
    target: str
    """Where it ends up, which is `path` unless it is moved."""


class RunChanges:
    """A run's draft, if it has one, and else all that it applied. Secrets are hidden."""

    def __init__(self, run: RunState, place: Place) -> None:
        self.is_draft = bool(run.draft)
        self.root, self._folder = Path(run.start.workspace), place.folder(run.start.run_id)
        self._blobs = Blobs(self._folder / "blobs")
        applied = [one.changes for one in run.applications if one.is_whole]
        self._parts = run.drafted_sets() or applied

    @classmethod
    def of(cls, run: str, *, home: StrPath | None = None) -> Self:
        """`run` is an id, the start of one, or `last`."""
        with Journal(home) as journal:
            return cls(RunState.of(journal.events(run)), Place.of(home))

    @cached_property
    def net(self) -> ChangeSet:
        if not self.is_draft and len(self._parts) == 1:
            return self._parts[0]
        draft = Draft(self.root, self._blobs, self._folder / "unused", lambda name: None)
        for part in self._parts:
            draft.add(part)
        return draft.change_set().with_renames(self._parts)

    @cached_property
    def files(self) -> list[ChangedFile]:
        """A file that is both edited and moved comes twice."""
        return [ChangedFile(kind, change.path, to) for kind, change, to in classify(self.net)]

    def find_stale(self) -> list[str]:
        """The files of a draft that someone else has changed since. It can then not be applied."""
        changes = (c for c in self.net.changes if self.is_draft and not c.is_of_folder)
        return [c.path for c in changes if not same(c.now(self.root), c.before)]

    def diff(self) -> Iterator[str]:
        """The lines of the whole diff."""

        def locate(name: str) -> Path:
            return self.locate(name, self._edits[name].before)

        return ChangeReport(self.net, locate, self._blobs, Redaction()).whole()

    def compare(self, path: str) -> Comparison:
        """The old and new lines, rows or paragraphs of a file that is made, edited or deleted."""
        change = self.change_of(path)
        old, new = (self.locate(path, side) for side in (change.before, change.after))
        if change.before and change.before.kind == "file" and not old.exists():
            return Comparison("text", notes=["It has changed since, and no copy of it was kept."])
        return compare(change, old, new, Redaction())

    def change_of(self, path: str) -> Change:
        if path not in self._edits:
            raise SetupError(f"The run does not change what is in {path}. See its `files`.")
        return self._edits[path]

    def locate(self, name: str, entry: Entry | None) -> Path:
        """Where this version's content is. The old one is copied only when a draft is applied."""
        copy, real = self._blobs.path(entry.content if entry else "none"), self.root / name
        is_there = entry and not copy.exists() and same(Entry.at(real, not entry.is_unread), entry)
        return real if is_there else copy

    @cached_property
    def _edits(self) -> dict[str, Change]:
        return {change.path: change for kind, change, _ in classify(self.net) if kind != "move"}
