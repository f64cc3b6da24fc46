"""What a run has drafted, applied and undone: the part of its state that concerns files."""

from dataclasses import dataclass, field

from onbelay.runtime.journal import events
from onbelay.runtime.journal.attempts import Attempt
from onbelay.runtime.journal.events import Event
from onbelay.tools.calling.calls import Failure
from onbelay.tools.changes.change_set import ChangeSet
from onbelay.tools.changes.changed_rows import ChangedRows


@dataclass
class Application:
    """A draft that the run began to write to the workspace."""

    changes: ChangeSet
    was_asked: bool
    is_whole: bool = False
    """If not, a kill or a failed write may have left only some of its changes."""


@dataclass(kw_only=True)
class ChangeState:
    draft: list[Attempt] = field(default_factory=list)
    """The calls whose changes are not yet applied."""
    parts_in_draft: set[int] = field(default_factory=set)
    applied: list[Attempt] = field(default_factory=list)
    applications: list[Application] = field(default_factory=list)
    applying: ChangeSet | None = None
    approved: bool | None = None
    """A review's yes or no, until it has had its effect."""
    only: tuple[str, ...] = ()
    """The files that the review accepted, if it left out others. The run then ends."""
    was_sent_back: bool = False
    """Of the present draft."""
    undone: bool = False
    taken_back: bool = False
    """Whether it was undone, if only in part."""
    undoing: frozenset[str] | None = None
    """The paths that an undo has begun to restore. None if no undo has named its paths."""

    def apply(self, event: Event) -> None:
        match event:
            case events.ChangesAccepted():
                self.applying = event.changes
                self.applications.append(Application(event.changes, bool(self.approved)))
            case events.ApplyFinished():
                self._end_applying(event.error)
            case events.UndoStarted():
                self.undoing = frozenset(event.paths).union(self.undoing or ())
                self.taken_back = True
            case events.RunUndone():
                self.undone, self.taken_back = not event.partly, True

    def _end_applying(self, error: Failure | None) -> None:
        if self.applying and error is None:
            self.applications[-1].is_whole, self.was_sent_back = True, False
            self.applied, self.draft, self.parts_in_draft = self.applied + self.draft, [], set()
        elif self.applying and error and error.error_code == "conflict":  # it wrote nothing
            self.applications.pop()
        self.applying = self.approved = None
        self.only = () if error else self.only

    def changed(self) -> set[str]:
        """The paths that its calls have changed, in the draft too."""
        return {path for attempt in self.applied + self.draft for path in attempt.paths}

    def written(self) -> set[str]:
        """The paths that it has changed in the workspace."""
        whole = (one.changes for one in self.applications if one.is_whole)
        return {change.path for changes in whole for change in changes.changes}

    def drafted_sets(self) -> list[ChangeSet]:
        return [attempt.changes for attempt in self.draft if attempt.changes]

    def changed_rows(self) -> list[ChangedRows]:
        """Of each table in the draft whose every change is known as rows."""
        rows: list[ChangedRows] = []
        others: set[str] = set()
        for attempt in self.draft:
            rows += (own := attempt.drafted.rows if attempt.drafted else ())
            others |= set(attempt.paths) - {table.path for table in own}
        return [table for table in rows if table.path not in others]

    @property
    def has_changed_files(self) -> bool:
        return any(
            application.is_whole and application.changes.changes
            for application in self.applications
        )
