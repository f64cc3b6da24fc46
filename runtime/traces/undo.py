"""Taking back what a run did to its workspace."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from onbelay.memory.notes import RecallError
from onbelay.runtime.journal.errors import UndoError
from onbelay.runtime.journal.events import RunUndone, UndoStarted
from onbelay.runtime.journal.lease import Lease
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.journal.storage.place import Place
from onbelay.runtime.recall.memory import Memory
from onbelay.tools.changes.apply import (
    Conflict,
    Damaged,
    after_crash,
    apply,
    is_half_written,
    redate,
)
from onbelay.tools.changes.approval import classify
from onbelay.tools.changes.change_set import Blobs, Change, ChangeSet, Entry, moves, same
from onbelay.tools.disk.caches import drop_stale
from onbelay.tools.text.display import some


@dataclass(frozen=True)
class Undone:
    restored: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()
    """Paths that someone else has changed, which were left alone."""
    withdrawn: bool = False
    """Whether it had changed nothing yet, and was only taken out of its queue."""


def undo(
    run: str,
    *,
    home: str | os.PathLike[str] | None = None,
    journal: str | None = None,
    keep_edits: bool = False,
    confirm: Callable[[str], bool] = lambda listing: True,
) -> Undone:
    """Restore every byte, date and permission that a run changed: all of them, or none.

    Args:
        run: Its id, the start of its id, or `last`.
        journal: The URL of a journal in PostgreSQL.
        keep_edits: Leave alone what someone else has changed since, and restore the rest.
        confirm: Gets a list of what would be done, and says yes or no.

    Raises:
        UndoError: A later edit would be lost, or `confirm` said no.
        RunTaken: The run is still going.
    """
    with Lease.on(Place.of(home, journal), run) as lease:
        state = RunState.of(lease.events())
        run_id, root = state.start.run_id, Path(state.start.workspace)
        blobs = Blobs(lease.place.folder(run_id) / "blobs")
        lease.files.download()
        changes, dates, edited = _sum_changes(state, root, blobs)
        if state.undone or not changes:
            _drop_summary(state)
            if withdrawn := lease.is_in_queue and not state.undone:
                reason = "It was taken out of the queue."
                lease.finish(state, "cancelled", reason)
            return Undone(withdrawn=withdrawn)
        if not root.is_dir():
            raise UndoError(f"The workspace {root} is gone. Put it back there first.")
        try:
            back = [change.reversed() for change in changes]
            if state.taken_back:  # an earlier undo made some of these
                begun = [c for c in back if state.undoing is None or c.path in state.undoing]
                with lease.locked(root, []):
                    left = after_crash(root, begun, blobs)
                names = {change.path for change in begun}
                back = [change for change in back if change.path not in names] + left
            if (damaged := _find_damaged(back, blobs)) and not keep_edits:
                raise Damaged(sorted(damaged))
            edited |= damaged | _find_edited(back, root)
            while more := _find_other_ends(back, edited, blobs) - edited:
                edited |= more
            if edited and not keep_edits:
                raise Conflict(sorted(edited))
            back = [change for change in back if change.path not in edited]
            plan = ChangeSet.of(root, back)
            if plan.changes and not confirm(_list_plan(plan)):
                raise UndoError("Nothing was undone.")
            paths = tuple(change.path for change in plan.changes)

            def begin() -> None:
                lease.secure()
                lease.append(UndoStarted(run_id=run_id, at=time.time(), paths=paths))

            with lease.locked(root, paths):
                apply(root, plan.changes, blobs, begin if paths else lease.secure)
                # Also of files that the run changed and then changed back.
                old = {c.path: c.after.mtime_ns for c in back if c.after and c.after.mtime_ns}
                for name, mtime_ns in (old | dates).items():
                    with suppress(OSError):
                        redate(root / name, mtime_ns)
        except Damaged as error:
            raise UndoError(
                f"Nothing was undone. {error.message} --keep-edits restores only the rest."
            ) from None
        except Conflict as conflict:
            raise UndoError(
                f"Nothing was undone: {some(list(conflict.paths))} changed after the run wrote "
                "there. Undo later runs first, or use --keep-edits to restore only the rest."
            ) from None
        except OSError as error:
            raise UndoError(f"Nothing was undone: {error}.") from None
        if plan.changes or not edited:
            count, partly = len(plan.changes), bool(edited)
            lease.append(RunUndone(run_id=run_id, at=time.time(), paths=count, partly=partly))
        _drop_summary(state)
        drop_stale(lease.place.home)
        return Undone(paths, tuple(sorted(edited)))


def _drop_summary(run: RunState) -> None:
    if run.start.memory is None:
        return
    with Memory(run.start.memory) as memory:
        try:
            source = f"run {run.start.run_id}"
            memory.erase([note for note in memory.notes("summary") if note.source == source])
        except RecallError as error:
            memory.reporter.say(f"The run's summary is still in the memory. {error}")


def _sum_changes(
    run: RunState, root: Path, blobs: Blobs
) -> tuple[list[Change], dict[str, int], set[str]]:
    """Each path's first and last state, the folders' first dates, and paths edited in between."""
    made: list[Change] = []
    dates: dict[str, int] = {}
    for application in run.applications:
        dates = application.changes.folder_dates | dates
        for change in application.changes.changes:
            if application.is_whole or same(change.now(root), change.after):
                made.append(change)
            elif is_half_written(root, change, blobs):
                made.append(change.model_copy(update={"after": change.now(root)}))
    net: dict[str, Change] = {}
    edited = set()
    made = _fill_in_contents(made)
    written = {change.after.content for change in made if change.after}
    for change in made:
        if earlier := net.get(change.path):
            by_other_name = (
                change.before and change.before.hard_linked and change.before.content in written
            )
            if not same(earlier.after, change.before) and not by_other_name:
                edited.add(change.path)
            change = change.model_copy(update={"before": earlier.before})
        net[change.path] = change
    return _share_hard_links([*net.values()], made), dates, edited


def _fill_in_contents(changes: list[Change]) -> list[Change]:
    """A file that was moved unread, and then changed, is known by its content throughout."""
    originals = (change.before for change in changes if change.before)
    digests = {(e.inode, e.size, e.mtime_ns): e.content for e in originals if not e.is_unread}

    def known(entry: Entry | None) -> Entry | None:
        if entry is None or not entry.is_unread:
            return entry
        content = digests.get((entry.inode, entry.size, entry.mtime_ns), entry.content)
        return entry.model_copy(update={"content": content})

    return [Change(path=c.path, before=known(c.before), after=known(c.after)) for c in changes]


def _share_hard_links(net: list[Change], made: list[Change]) -> list[Change]:
    """An edit through one name of a file is an edit of its other names too."""
    first = {c.before.inode: c.before for c in reversed(made) if c.before and c.before.hard_linked}
    last = {c.after.inode: c.after for c in made if c.after and c.after.inode in first}

    def shared(entry: Entry | None, states: dict[int | None, Entry]) -> Entry | None:
        return states.get(entry.inode, entry) if entry and entry.hard_linked else entry

    return [
        Change(path=c.path, before=shared(c.before, first), after=shared(c.after, last))
        for c in net
    ]


def _find_edited(back: list[Change], root: Path) -> set[str]:
    """Also a path that is already as it was: a later run may have moved the file away."""
    states = ((change, change.now(root)) for change in back)
    return {
        change.path
        for change, now in states
        if not same(now, change.before) and not (change.is_of_folder and same(now, change.after))
    }


def _find_damaged(back: list[Change], blobs: Blobs) -> set[str]:
    """Paths whose old content is neither in the workspace nor whole among the copies."""
    at_hand = {change.before.content for change in back if change.before}
    files = {c.path: c.after for c in back if c.after and c.after.kind == "file"}
    return {name for name, e in files.items() if e.content not in at_hand and not blobs.holds(e)}


def _find_other_ends(back: list[Change], edited: set[str], blobs: Blobs) -> set[str]:
    """Of each move that one of these paths is part of."""
    intact = [change for change in back if change.path not in edited]
    stranded = {c.after.content for c in back if c.path in edited and c.after} - {""}
    stranded -= {change.after.content for change in intact if change.after}
    links = {end for move in moves(back).items() if edited.intersection(move) for end in move}
    holders = {c.path for c in intact if c.before and c.before.content in stranded}
    return links | holders | _find_damaged(intact, blobs)


def _list_plan(plan: ChangeSet) -> str:
    verbs = {"create": "bring back", "edit": "restore", "delete": "remove", "move": "move"}
    return "\n".join(
        f"{verbs[kind]} {change.path}" + (f" -> {target}" if kind == "move" else "")
        for kind, change, target in classify(plan)
    )
