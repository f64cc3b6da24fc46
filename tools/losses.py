"""Edits that look like accidents, whatever the goal allows."""

from collections.abc import Callable, Iterator
from pathlib import Path

from onbelay.tools.changes import Blobs, ChangeSet
from onbelay.tools.secrets import redact
from onbelay.tools.text import some

_TRIFLE = 1000  # bytes
_LARGEST_COMPARED = 1_000_000


def losses(changes: ChangeSet, root: Path, blobs: Blobs, seen: Callable[[str], bool]) -> list[str]:
    """Reasons to ask. `seen` tells whether the model was shown all of a file."""
    found: dict[str, list[str]] = {}
    for change in changes.changes:
        before, after = change.before, change.after
        if before and after and before.kind == after.kind == "file":
            old, new = root / change.path, blobs.path(after.content)
            if before.content != after.content and old.is_file() and new.is_file():
                for loss in _losses(old, new, seen(change.path)):
                    found.setdefault(loss, []).append(change.path)
    return [f"it {loss} {some(names)}" for loss, names in found.items()]


def _losses(old: Path, new: Path, seen: bool) -> Iterator[str]:
    was, now = old.stat().st_size, new.stat().st_size
    if was and not now:
        yield "empties"
    elif not seen and now * 2 < was > now + _TRIFLE:
        yield "drops most of"
    elif not seen and max(was, now) <= _LARGEST_COMPARED:
        before, after = (file.read_bytes().decode(errors="replace") for file in (old, new))
        if any(redact(line) != line for line in set(before.splitlines()) - set(after.splitlines())):
            yield "changes a line with a secret in"
