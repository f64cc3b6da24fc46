"""Changes that would lose or spoil something, whatever the goal allows."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from onbelay.tools.access.secrets import find_secrets
from onbelay.tools.changes.change_set import ChangeSet
from onbelay.tools.changes.draft import Draft
from onbelay.tools.errors import ToolError
from onbelay.tools.text.decoding import decode
from onbelay.tools.text.display import some
from onbelay.tools.text.words import plain_words

_TRIFLE = 1000  # bytes
_FEW_LINES = 2
_LARGEST_COMPARED = 10_000_000


@dataclass(frozen=True)
class Knowledge:
    """What the call that staged some changes knew of the files."""

    saw_whole: Callable[[str, str], bool]
    replaced: Collection[str] = ()
    """The files that it wrote whole, without reading them in the same call."""
    code: str | None = None
    """If it ran code, its input. What that names is not lost unseen."""


def find_losses(changes: ChangeSet, draft: Draft, knowledge: Knowledge) -> list[str]:
    """Reasons to ask."""
    found: dict[str, list[str]] = {}
    for change in changes.changes:
        before, after = change.before, change.after
        if before and after and before.kind == after.kind == "file":
            old, new = draft.at(change.path), draft.blobs.path(after.content)
            if before.content != after.content and old.is_file() and new.is_file():
                seen = knowledge.saw_whole(change.path, before.content)
                if loss := next(_compare(change.path, old, new, seen, knowledge), None):
                    found.setdefault(loss, []).append(change.path)
    return [f"it {loss} {some(names)}" for loss, names in found.items()]


def _compare(name: str, old: Path, new: Path, seen: bool, knowledge: Knowledge) -> Iterator[str]:
    was, now = old.stat().st_size, new.stat().st_size
    if was and not now:
        yield "empties"
    if seen:
        if name in knowledge.replaced and now * 2 < was and _drops_lines(old, new):
            yield "drops most of"
        return
    if now * 2 < was > now + _TRIFLE:
        yield "drops most of"
    unseen = "replaces content that the run has not read in"
    before, after = read_small_text(old), read_small_text(new)
    if before is None or after is None:
        if name in knowledge.replaced or (knowledge.code is not None and now < was):
            yield unseen
        return
    if any(before[start:end] not in after for start, end in find_secrets(before, name)[:1000]):
        yield "changes a line with a secret in"
    if name in knowledge.replaced and not _line_set(before) <= _line_set(after):
        yield unseen
    if knowledge.code is not None:
        # Code may reword or sort what it has not shown. It may not drop lines, or most words.
        held = set(plain_words(before)) - set(plain_words(knowledge.code))
        lost = held - set(plain_words(after))
        if lost and (len(_line_set(after)) < len(_line_set(before)) or len(lost) * 2 > len(held)):
            yield unseen


def _drops_lines(old: Path, new: Path) -> bool:
    before, after = (_line_set(read_small_text(file) or "") for file in (old, new))
    return len(before) - len(after) > _FEW_LINES


def read_small_text(file: Path, largest: int = _LARGEST_COMPARED) -> str | None:
    with suppress(ToolError, OSError):
        if file.stat().st_size <= largest:
            return decode(file.name, file.read_bytes())[0]
    return None


def _line_set(text: str) -> set[str]:
    return {line.strip() for line in text.splitlines()} - {""}
