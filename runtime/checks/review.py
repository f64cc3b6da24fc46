"""The review of a run's draft: whether it has to ask, the question, and applying it."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass

from onbelay.runtime.checks.evidence import doubt_about
from onbelay.runtime.checks.gate import Gate
from onbelay.runtime.journal import events
from onbelay.runtime.journal.events import Event
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.limits import Guard, Stop
from onbelay.tools.access.redaction import Redaction
from onbelay.tools.calling.calls import Call, Failure
from onbelay.tools.changes.apply import Conflict, after_crash, apply
from onbelay.tools.changes.approval import Approval, Asker
from onbelay.tools.changes.change_set import Blobs, ChangeSet, same
from onbelay.tools.changes.recovery import Hold
from onbelay.tools.changes.selection import select_changes
from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.files.paths import Paths
from onbelay.tools.review.report import ChangeReport
from onbelay.tools.text.display import some, writable


@dataclass(frozen=True)
class Review:
    run: RunState
    paths: Paths
    blobs: Blobs
    redaction: Redaction
    gate: Gate
    ask: Asker
    guard: Guard
    hold: Hold
    more_reasons: Callable[[ChangeSet], Iterable[str]]

    def settle(self) -> Generator[Event, None, None]:
        """Apply the draft, unless a person sends it back. After a resume it goes on where it was.

        Each event is applied to `run` before the next is made.

        Raises:
            Stop: A person refused it, or it cannot be written.
            Unanswered: It has to ask, and there is no one to ask.
        """
        run = self.run
        if run.draft and run.approved is None and not run.applying:
            yield from self._ask_if_due()
        if run.approved is False:
            more = " more" * bool(run.applied)
            raise Stop("gave_up", f"The user declined this, so nothing{more} was changed.")
        if run.draft and run.decided:
            yield from self._apply()
        if run.only:  # the answer, and any further step, would count on the rest
            raise Stop("gave_up", "The user accepted only some of the changes.")

    def close(self) -> None:
        """Remove the draft's copies. A resume makes it anew from the journal."""
        self.paths.draft.clear()

    def _net(self) -> ChangeSet:
        net = self.paths.draft.change_set().with_renames(self.run.drafted_sets())
        return select_changes(net, self.run.only) if self.run.only else net

    def _ask_if_due(self) -> Iterator[Event]:
        approval = self.run.asked.approval if self.run.asked else self._question()
        if approval is None:
            return
        yield events.ApprovalAsked(approval=approval)
        with self.guard.paused():
            reply = self.ask(approval)
        feedback = writable(reply) if isinstance(reply, str) else None
        only = () if isinstance(reply, bool | str) else self._check_selection(reply)
        approved = reply is not False and not isinstance(reply, str)
        yield events.ApprovalAnswered(approved=approved, feedback=feedback, only=only)
        self.paths.take_goal(feedback or "")
        if reply is not False:
            self.guard.check()

    def _check_selection(self, names: Sequence[str]) -> tuple[str, ...]:
        """None of them, if they are the whole draft."""
        try:
            chosen = select_changes(net := self._net(), names)
        except SetupError as error:
            raise Stop("needs_human", str(error)) from None
        return () if chosen.changes == net.changes else tuple(names)

    def _question(self) -> Approval | None:
        run, changes, root = self.run, self._net(), self.paths.root
        if not changes.changes:
            return None
        # Nobody is asked about a draft that cannot apply, and whose diffs would mislead.
        stale = [c for c in changes.changes if not c.is_of_folder]
        if edited := [c.path for c in stale if not same(c.now(root), c.before)]:
            raise Stop("failed", _reason(Conflict(edited)))
        parts = [attempt.drafted for attempt in run.draft if attempt.drafted]
        earlier = [(made.changes, made.was_asked) for made in run.applications if made.is_whole]
        reasons = self.gate.reasons(changes, run.drafted_sets(), earlier)
        reasons += [concern for part in parts for concern in part.concerns]
        reasons += self.more_reasons(changes)
        if any(part.doubt is not None for part in parts):
            reasons += self.gate.doubts(changes, doubt_about(run.draft, run), earlier)
        paths = tuple(change.path for change in changes.changes)
        if run.was_sent_back:
            reasons.insert(0, "you sent it back")
        if not reasons and run.settings and run.settings.relayed:
            reasons = [f"it changes {some(list(paths))}"]
        if not reasons:
            return None
        shown = ChangeReport(changes, root.joinpath, self.blobs, self.redaction, run.changed_rows())
        notes = dict.fromkeys(note for part in parts for note in part.notes)
        calls = [attempt.call for attempt in run.draft]
        several = Call(tool_name="draft", input={"calls": [call.model_dump() for call in calls]})
        return Approval(
            call=several if calls[1:] else calls[0],
            reasons=tuple(dict.fromkeys(reasons)),
            preview=writable("\n".join([shown.preview(), *notes])),
            paths=paths,
            takes_feedback=not run.start.is_direct,
        )

    def _apply(self) -> Iterator[Event]:
        if self.paths.permissions.read_only and not self.run.applying:
            raise Stop("failed", "This run is now read-only, so its draft was not applied.")
        if (begun := self.run.applying) is None:
            yield events.ChangesAccepted(changes=(changes := self._net()))
        try:
            self._write(begun or changes, after_a_crash=bool(begun))
        except (ToolError, OSError) as error:
            if begun:
                what = _reason(error) if not isinstance(error, Conflict) else _unfinished(error)
                raise Stop("failed", what) from None
            code = error.code if isinstance(error, ToolError) else "write_failed"
            yield events.ApplyFinished(error=Failure(error_code=code, message=_reason(error)))
            raise Stop("failed", _reason(error)) from None
        self.paths.draft.clear()
        yield events.ApplyFinished()

    def _write(self, changes: ChangeSet, after_a_crash: bool) -> None:
        root, todo = self.paths.root, changes.changes
        with self.hold.locked(root, [change.path for change in todo], self.guard.check):
            left = after_crash(root, todo, self.blobs) if after_a_crash else todo
            apply(root, left, self.blobs, self.hold.secure)


def _reason(error: ToolError | OSError) -> str:
    if isinstance(error, Conflict):
        return (
            f"Someone else changed {some(list(error.paths))} in the meantime, so nothing was "
            "written. Run the goal again, on the files as they are now."
        )
    if isinstance(error, OSError):
        return f"The draft could not be written: {error.strerror}. Mend that, and resume the run."
    return error.message


def _unfinished(conflict: Conflict) -> str:
    return (
        f"The run stopped while it applied its draft, and {some(list(conflict.paths))} changed "
        "since. Look at the files, or take the rest back with `onbelay undo`."
    )
