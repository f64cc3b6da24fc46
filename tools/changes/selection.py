"""The part of a draft that a person accepts."""

from collections.abc import Collection

from onbelay.tools.access.permissions import lineage
from onbelay.tools.changes.approval import classify
from onbelay.tools.changes.change_set import ChangeSet
from onbelay.tools.errors import SetupError
from onbelay.tools.text.display import some


def select_changes(changes: ChangeSet, names: Collection[str]) -> ChangeSet:
    """Those to the named files, with the folders that they need or leave empty.

    A move goes by either of its names. Raises SetupError if they cannot be made without others.
    """
    wanted, listed = set(names), [(change, target) for _, change, target in classify(changes)]
    sources = {change.path for change, _ in listed}
    new_names = wanted - sources
    named = {c.path for c, target in listed if c.path in wanted or target in new_names}
    taken = named | {target for change, target in listed if change.path in named}
    if not wanted or wanted - taken:
        cause = f"has no change to {some(sorted(wanted - taken))}" if wanted else "is not empty"
        raise SetupError(f"The draft {cause}. Accept some of {some(sorted(sources))}, or decline.")
    above = {folder for path in taken for folder in lineage(path)[:-1]}
    mine = [change for change in changes.changes if change.path in taken]
    inodes = {c.before.inode for c in mine if c.before and c.before.hard_linked}
    left = [(change, target) for change, target in listed if change.path not in named]
    tied = [
        change.path
        for change, target in left
        if change.path in above
        or target in taken
        or taken.intersection(lineage(change.path))
        or (change.before and change.before.inode in inodes)
    ]
    if tied:
        raise SetupError(
            f"These changes cannot be made without those to {some(tied)}. Accept them together, "
            "or leave them all out."
        )
    occupied = {folder for change, _ in left for folder in lineage(change.path)[:-1]}
    folders = [
        c for c in changes.changes if c.path in above and (c.after or c.path not in occupied)
    ]
    return ChangeSet(
        changes=tuple(sorted({c.path: c for c in mine + folders}.values(), key=lambda c: c.path)),
        folder_dates=changes.folder_dates,
        renamed={new: old for new, old in changes.renamed.items() if new in taken},
    )
