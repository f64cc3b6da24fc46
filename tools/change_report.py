"""A change set as a person is shown it: before an approval, and in the answer."""

import difflib
from pathlib import Path

from onbelay.tools.changes.approval import PAST_TENSE, classify
from onbelay.tools.changes.change_set import Blobs, Change, ChangeSet, Entry
from onbelay.tools.documents.reading import read_document
from onbelay.tools.errors import ToolError
from onbelay.tools.redaction import Redaction
from onbelay.tools.text import decode

_LARGEST_DIFF = 1_000_000
_LARGEST_PACKED_DIFF = 200_000
_PREVIEW_LINES = 200
_MOST_FILES, _MOST_LINES, _LONGEST_LINE = 20, 12, 200


def preview(changes: ChangeSet, root: Path, blobs: Blobs, redaction: Redaction) -> str:
    found = list(classify(changes))
    lines = [
        f"{kind} {change.path}" + (f" -> {target}" if kind == "move" else "")
        for kind, change, target in found
    ]
    diffs: list[str] = []
    for kind, change, _ in found:
        if kind in ("create", "edit") and len(diffs) <= _PREVIEW_LINES:
            diffs += _diff(change, root, blobs, redaction)
    cut = ["(the rest of the diff is not shown)"] if diffs[_PREVIEW_LINES:] else []
    return "\n".join(lines + diffs[:_PREVIEW_LINES] + cut)


def report(changes: ChangeSet, root: Path, blobs: Blobs, redaction: Redaction) -> str:
    """Each file, with the first of its changed lines."""
    found, lines = list(classify(changes)), []
    for kind, change, target in found[:_MOST_FILES]:
        lines.append(
            f"{PAST_TENSE[kind]} {change.path}{f' to {target}' if kind == 'move' else ''}."
        )
        diff = _diff(change, root, blobs, redaction)[2:] if kind in ("create", "edit") else []
        changed = [f"{line[0]} {line[1:]}".rstrip() for line in diff if line[0] in "+-"]
        for line in changed[:_MOST_LINES]:
            lines.append(f"{line[:_LONGEST_LINE]}…" if line[_LONGEST_LINE:] else line)
        if rest := changed[_MOST_LINES:]:
            lines.append(f"… and {len(rest)} more")
    if more := found[_MOST_FILES:]:
        lines.append(f"The same was done to {len(more)} more.")
    return "\n".join(lines)


def _diff(change: Change, root: Path, blobs: Blobs, redaction: Redaction) -> list[str]:
    name, before, after = change.path, change.before, change.after
    if before and after and before.content == after.content:
        return [f"{name}: mode {before.mode:o} -> {after.mode:o}"]
    try:
        old = _text(name, before, root / name)
        new = _text(name, after, blobs.path(after.content if after else ""))
    except (ToolError, OSError):
        return [f"{name}: binary or large, so no diff is shown"]
    # A line may have lost the heading or the label by which its secret was known.
    read_as = f"{name}.csv" if name.lower().endswith((".xlsx", ".xlsm")) else name
    versions = [redaction.source(read_as, version) for version in (old, new)]
    a, b = map(redaction.masker([read_as]), versions)
    lines = list(difflib.unified_diff(a.splitlines(), b.splitlines(), name, name, lineterm="", n=2))
    return lines or ([f"{name}: only hidden values or line ends change"] if old != new else [])


def _text(name: str, entry: Entry | None, file: Path) -> str:
    if entry is None or entry.kind != "file":
        return ""
    is_packed = name.lower().endswith((".docx", ".xlsx", ".xlsm"))
    if file.stat().st_size > (_LARGEST_PACKED_DIFF if is_packed else _LARGEST_DIFF):
        raise ToolError("too large")
    if not is_packed:
        return decode(name, file.read_bytes())[0]
    if name.lower().endswith(".docx"):
        return read_document(name, file.read_bytes(), source=True).text
    from onbelay.tools.tables.editing.workbook import workbook_text

    return workbook_text(name, file.read_bytes())
