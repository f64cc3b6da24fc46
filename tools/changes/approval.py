"""Asking a person about a call or a draft, and the kinds of change that they are shown."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass

from onbelay.tools.calling.calls import Call, Record
from onbelay.tools.calling.invoke import await_value
from onbelay.tools.changes.change_set import Change, ChangeSet, Entry, moves
from onbelay.tools.changes.grant import Kind
from onbelay.tools.errors import Interrupt, SetupError

PAST_TENSE = {"create": "Created", "edit": "Changed", "move": "Moved", "delete": "Deleted"}
_YES_OR_NO = re.compile(r"(?i)\W*(?:(yes|y)|no|n|nope)?(?:,? (?:please|thanks|thank you))?\W*")


class Approval(Record):
    """A question for the approver."""

    call: Call
    reasons: tuple[str, ...]
    preview: str
    """A list of the changes with their diffs, or the input of a call that has not yet run."""
    paths: tuple[str, ...] = ()
    in_doubt: bool = False
    """The call may already have run. A yes runs it again, so no approver is given this one."""
    takes_feedback: bool = False
    """It is the review of a draft, so the reply may also say what should be different."""


Decision = bool | str | Sequence[str]
"""Yes or no. At a review also what should be different, or the only files that are accepted."""
Approver = Callable[[Approval], Decision | Awaitable[Decision]]


class Unanswered(Interrupt):
    """Approval is needed, and there is no one to ask."""

    def __init__(self, approval: Approval) -> None:
        name = approval.call.tool_name
        what = "The draft" if approval.paths and name == "draft" else name
        super().__init__(f"{what} needs approval: {'; '.join(approval.reasons)}.")


def read_reply(text: str) -> bool | str:
    """What a person typed at a review: a yes, a no (also no word at all), or feedback."""
    verdict = _YES_OR_NO.fullmatch(text)
    return bool(verdict[1]) if verdict else text.strip()


class Asker:
    """`given` is a person's answer to the approval that a resumed run was waiting for."""

    def __init__(self, approver: Approver | None, given: tuple[Approval, Decision] | None) -> None:
        self._approver, self._given = approver, given

    def __call__(self, approval: Approval) -> Decision:
        approver, given, self._given = self._approver, self._given, None
        if given and given[0] == approval:
            return given[1]
        if approver is None or approval.in_doubt:
            raise Unanswered(approval)
        reply = await_value(approver(approval))
        if not isinstance(reply, str | list | tuple | set) or reply in ([], (), set()):
            return bool(reply)
        if isinstance(reply, str):
            if approval.takes_feedback and isinstance(feedback := read_reply(reply), str):
                return feedback
        elif approval.paths:
            return tuple(map(str, reply))
        also = ", or what should be different" * approval.takes_feedback
        raise SetupError(f"The approver must return True or False{also}, not {reply!r}.")


def classify(changes: ChangeSet) -> Iterator[tuple[Kind, Change, str]]:
    """Each change that matters to a person: its kind, and where it ends up.

    Folders count only when they come or go empty. Otherwise they follow from their files. A file
    that was moved and edited is an edit under its old name, and a move.
    """
    listed = list(_split_at_moves(changes.changes))
    moved = moves(listed) | changes.renamed
    edited = {changes.renamed[c.path]: c for c in changes.changes if c.path in changes.renamed}
    targets = {source: target for target, source in moved.items()}
    parents = {change.path.rpartition("/")[0] for change in changes.changes}
    for change in listed:
        before, after = change.before, change.after
        if (after and change.path in moved) or (
            change.is_of_folder and not (before and after) and change.path in parents
        ):
            continue
        if new := edited.get(change.path):
            yield "edit", change.model_copy(update={"after": new.after}), change.path
        if before and change.path in targets:
            yield "move", change, targets[change.path]
        elif before is None:
            yield "create", change, change.path
        else:
            yield "edit" if after and after.kind == before.kind else "delete", change, change.path


def _split_at_moves(changes: Sequence[Change]) -> Iterator[Change]:
    """A name that one file leaves and another takes is two changes, as in a renumbering."""

    def identify(entry: Entry | None) -> object:
        return (entry.inode, entry.content) if entry and entry.kind == "file" else None

    moving = {identify(c.before) for c in changes} & {identify(c.after) for c in changes} - {None}
    for change in changes:
        before, after = change.before, change.after
        is_another = before and after and before.inode != after.inode
        if is_another and moving & {identify(before), identify(after)}:
            yield from (change.model_copy(update={side: None}) for side in ("after", "before"))
        else:
            yield change


@dataclass(frozen=True)
class Verdict:
    """What the checks have found of the change that is under way."""

    doubt: str
    """Why it is not checked. Empty if it is."""
    caveats: Sequence[str]
