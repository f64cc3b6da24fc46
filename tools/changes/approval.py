"""Which calls and changes need a person's yes, and what that person is shown."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from onbelay.tools.calls import Call, Record
from onbelay.tools.changes.change_set import Change, ChangeSet, moves
from onbelay.tools.changes.grant import Grant, Kind
from onbelay.tools.errors import Interrupt, SetupError
from onbelay.tools.invoke import invoke
from onbelay.tools.paths import Paths
from onbelay.tools.text import plural, some

MOST_UNASKED_FILES = 20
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


Approver = Callable[[Approval], bool | str | Awaitable[bool | str]]
Applied = Sequence[tuple[ChangeSet, bool]]
"""What a run has applied so far, and for each whether a person was asked."""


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

    def __init__(
        self, approver: Approver | None, given: tuple[Approval, bool | str] | None
    ) -> None:
        self._approver, self._given = approver, given

    def __call__(self, approval: Approval) -> bool | str:
        """A text is feedback, which only a review gets."""
        approver, given, self._given = self._approver, self._given, None
        if given and given[0] == approval:
            return given[1]
        if approver is None or approval.in_doubt:
            raise Unanswered(approval)
        reply = invoke(lambda _: approver(approval), None, lambda: None, False)  # it may be async
        if not isinstance(reply, str):
            return bool(reply)
        if approval.takes_feedback and isinstance(feedback := read_reply(reply), str):
            return feedback
        also = ", or what should be different" * approval.takes_feedback
        raise SetupError(f"The approver must return True or False{also}, not {reply!r}.")


def classify(changes: ChangeSet) -> Iterator[tuple[Kind, Change, str]]:
    """Each change that matters to a person: its kind, and where it ends up.

    Folders count only when they come or go empty. Otherwise they follow from their files. A file
    that was moved and edited is an edit under its old name, and a move.
    """
    moved = moves(changes.changes) | changes.renamed
    edited = {changes.renamed[c.path]: c for c in changes.changes if c.path in changes.renamed}
    targets = {source: target for target, source in moved.items()}
    parents = {change.path.rpartition("/")[0] for change in changes.changes}
    for change in changes.changes:
        before, after = change.before, change.after
        if change.path in moved or (
            change.is_of_folder and not (before and after) and change.path in parents
        ):
            continue
        if new := edited.get(change.path):
            yield "edit", change.model_copy(update={"after": new.after}), change.path
        if change.path in targets:
            yield "move", change, targets[change.path]
        elif before is None:
            yield "create", change, change.path
        else:
            yield "edit" if after and after.kind == before.kind else "delete", change, change.path


@dataclass(frozen=True)
class Verdict:
    """What the checks have found of the change that is under way."""

    doubt: str
    """Why it is not checked. Empty if it is."""
    caveats: Sequence[str]


class Gate:
    """Judges a run's draft."""

    def __init__(self, paths: Paths, grant: Callable[[], Grant]) -> None:
        self._paths, self._grant = paths, grant

    def reasons(
        self, changes: ChangeSet, parts: Sequence[ChangeSet], earlier: Applied
    ) -> list[str]:
        """`changes` is the sum of `parts`."""
        found = [(kind, change) for kind, change, _ in classify(changes)]
        reasons = []
        if deleted := [change for kind, change in found if kind == "delete"]:
            reasons.append(f"it deletes {_counted(deleted)}")
            gone = {change.path for change in deleted}
            if links := [link for link in self._paths.links_to(gone) if link not in gone]:
                reasons.append(f"a link is no copy, and {some(links)} would then lead nowhere")
        # In the sum, a file that is deleted and then made anew looks like an edit.
        dropped = _paths_of("delete", parts)
        if anew := [c.path for kind, c in found if kind == "edit" and c.path in dropped]:
            reasons.append(f"it deletes {some(anew)}, and puts another file there")
        unasked = (made for made, _ in takewhile(lambda one: not one[1], reversed(earlier)))
        count = len({c.path for made in (changes, *unasked) for _, c, _ in classify(made)})
        if count > MOST_UNASKED_FILES:
            reasons.append(f"the run would have changed {plural(count, 'file')}")
        own = _paths_of("create", [made for made, _ in earlier])
        others = [(kind, c) for kind, c in found if kind != "delete" and c.path not in own]
        if beyond := [c.path for kind, c in others if not self._covers(kind, c)]:
            reasons.append(f"the goal did not ask to change {some(beyond)}")
        return reasons

    def doubts(self, changes: ChangeSet, doubt: str, earlier: Applied) -> Iterator[str]:
        """Further reasons, for what a model has proposed.

        A goal may name a hidden folder in order to spare it, so that is no leave to change it.
        """
        gone = {change.path for change in changes.changes if not change.after}
        own = _paths_of("create", [made for made, _ in earlier])
        parts = (
            self._paths.hidden_part(change.path)
            for change in changes.changes
            if not change.is_of_folder
            and change.path not in own
            and change.path.casefold() not in self._grant().only
        )
        # What is hidden in a folder goes along with it.
        if hidden := sorted({p for p in parts if p and p.rpartition("/")[0] not in gone}):
            yield f"it changes what is hidden, a cache or the trash ({some(hidden)})"
        if doubt and not self._paths.permissions.apply_unchecked:
            yield f"it is not checked ({doubt})"

    def _covers(self, kind: Kind, change: Change) -> bool:
        new = change.after if kind == "create" else None
        if new and (new.is_copy or new.kind == "folder"):
            kind = "copy"
        return self._grant().covers(kind, change.path)


def _paths_of(wanted: Kind, sets: Sequence[ChangeSet]) -> set[str]:
    return {c.path for changes in sets for kind, c, _ in classify(changes) if kind == wanted}


def _counted(changes: list[Change]) -> str:
    names = [change.path for change in changes]
    folders = sum(change.is_of_folder for change in changes)
    counts = {"file": len(changes) - folders, "empty folder": folders}
    amount = " and ".join(plural(count, what) for what, count in counts.items() if count)
    return f"{amount} ({some(names)})" if names[1:] else names[0]
