"""The reasons for which a draft may not apply unasked."""

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from onbelay.tools.changes.approval import classify
from onbelay.tools.changes.change_set import Change, ChangeSet
from onbelay.tools.changes.grant import Grant, Kind
from onbelay.tools.files.paths import Paths
from onbelay.tools.text.display import plural, some

MOST_UNASKED_FILES = 20
Applied = Sequence[tuple[ChangeSet, bool]]
"""What a run has applied so far, and for each whether a person was asked."""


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
            real = self._paths.for_run()  # in the draft, those links already lead nowhere
            if links := [link for link in real.links_to(gone) if link not in gone]:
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
