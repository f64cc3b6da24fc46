"""A change set as a person is shown it: before an approval, and in the answer."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import PurePosixPath

from onbelay.tools.access.redaction import Redaction
from onbelay.tools.changes.approval import PAST_TENSE, classify
from onbelay.tools.changes.change_set import Blobs, Change, ChangeSet, Entry
from onbelay.tools.changes.changed_rows import ChangedRows
from onbelay.tools.changes.draft import Locate
from onbelay.tools.review.versions import (
    UNREADABLE,
    describe_forms,
    format_rows,
    read_version,
    redact_versions,
)
from onbelay.tools.tables.grids import DELIMITED, WORKBOOKS
from onbelay.tools.text.diffs import format_hunks
from onbelay.tools.text.display import cut_to, plural

_LARGEST_TABLE_AS_TEXT = 1_000_000
_PREVIEW_LINES, _LEAST_PREVIEW_LINES, _MOST_PREVIEWED = 200, 12, 50
_MOST_FILES, _MOST_LINES, _LONGEST_LINE, _LONGEST_PREVIEWED = 20, 12, 400, 2000
_MOST_COUNTED = 1000  # lines of one diff


class ChangeReport:
    def __init__(
        self,
        changes: ChangeSet,
        old: Locate,
        blobs: Blobs,
        redaction: Redaction,
        tables: Sequence[ChangedRows] = (),
    ) -> None:
        self._found = list(classify(changes))
        self._changes = {change.path: change for kind, change, _ in self._found if kind != "move"}
        self._old, self._blobs, self._redaction, self._tables = old, blobs, redaction, tables
        self._diff = cache(self._make_diff)
        self._lengths: dict[str, str] = {}

    def preview(self) -> str:
        """A list of the changes, and then their diffs. The files share the room for those."""
        lines = [
            f"{kind} {change.path}" + (f" -> {target}" if kind == "move" else "")
            for kind, change, target in self._found
        ]
        written = [change.path for kind, change, _ in self._found if kind in ("create", "edit")]
        for name in written[:_MOST_PREVIEWED]:
            room = max(_PREVIEW_LINES // len(written), _LEAST_PREVIEW_LINES)
            diff = self._diff(name)
            lines += [f"--- {name}"] * (len(self._found) > 1)
            lines += (cut_to(line, _LONGEST_PREVIEWED) for line in diff[:room])
            if diff[room:]:
                lines.append(f"(the rest of the diff is not shown{self._lengths.get(name, '')})")
        if more := written[_MOST_PREVIEWED:]:
            lines.append(f"(no diff is shown for {plural(len(more), 'more file')})")
        return "\n".join(lines)

    def whole(self) -> Iterator[str]:
        """Each change, with nothing of its diff left out."""
        for kind, change, target in self._found:
            yield _format_heading(kind, change.path, target)
            yield from self._describe_change(change) if kind in ("create", "edit") else ()

    def summary(self) -> str:
        """Each file, with the first of its changed lines."""
        lines = []
        for kind, change, target in self._found[:_MOST_FILES]:
            lines.append(_format_heading(kind, change.path, target))
            diff = self._diff(change.path) if kind in ("create", "edit") else []
            changed = [f"{line[0]} {line[1:]}".rstrip() for line in diff if line[0] in "+-"]
            lines += (cut_to(line, _LONGEST_LINE) for line in changed[:_MOST_LINES])
            if rest := changed[_MOST_LINES:]:
                lines.append(f"… and {'over ' * (len(diff) == _MOST_COUNTED)}{len(rest)} more")
            if changed[_MOST_LINES:] or not changed:
                lines += (f"{_format_title(table)}." for table in self._tables_of(change.path))
        if more := self._found[_MOST_FILES:]:
            lines.append(f"… and {plural(len(more), 'more change')}.")
        return "\n".join(lines)

    def _tables_of(self, name: str) -> list[ChangedRows]:
        return [table for table in self._tables if table.path == name]

    def _make_diff(self, name: str) -> list[str]:
        return list(islice(self._describe_change(self._changes[name]), _MOST_COUNTED))

    def _describe_change(self, change: Change) -> Iterator[str]:
        name, before, after = change.path, change.before, change.after
        assert after
        suffix, tables = PurePosixPath(name).suffix.lower(), self._tables_of(name)
        if before and before.mode != after.mode:
            yield f"{name}: mode {before.mode:o} -> {after.mode:o}"
        if before and before.content == after.content:
            return
        if tables and (suffix in WORKBOOKS or (after.size or 0) > _LARGEST_TABLE_AS_TEXT):
            for table in tables:
                yield from self._describe_rows(table)
        else:
            # Of several edits to one table, only their sum is shown, which no count describes.
            sheets = Counter(table.sheet for table in tables)
            yield from (f"{_format_title(table)}:" for table in tables if sheets[table.sheet] == 1)
            yield from self._compare_versions(name, before, after)

    def _compare_versions(self, name: str, before: Entry | None, after: Entry) -> Iterator[str]:
        try:
            old, had = read_version(name, before, self._old(name))
            new, gets = read_version(name, after, self._blobs.path(after.content))
        except UNREADABLE:
            yield f"{name}: binary or large, so no diff is shown"
            return
        counts = [sum(len(text.splitlines()) for text in side.values()) for side in (old, new)]
        self._lengths[name] = f". It had {plural(counts[0], 'line')}, and gets {counts[1]}"
        if forms := describe_forms(had, gets):
            yield from (f"{name}: {form}" for form in forms)
        elif before and old == new:
            yield f"{name}: the change is not in its text or its cells, so no diff is shown"
        is_table = PurePosixPath(name).suffix.lower() in DELIMITED | WORKBOOKS
        for sheet in old | new:
            was, now = old.get(sheet, ""), new.get(sheet, "")
            if was != now:
                yield from [f"In sheet {sheet}:"] * bool(sheet)
                a, b = redact_versions(self._redaction, f"{name}.csv" if sheet else name, was, now)
                b = _mark_hidden(was.splitlines(), now.splitlines(), a, b)
                hidden = [] if forms else [f"{name}: only hidden values or line ends change"]
                yield from format_hunks(a, b, is_table) if a != b else hidden

    def _describe_rows(self, table: ChangedRows) -> Iterator[str]:
        old = [table.old_header, *(row.before for row in table.rows if row.before is not None)]
        new = [table.new_header, *(row.after for row in table.rows if row.after is not None)]
        texts = format_rows(old), format_rows(new)
        was, now = map(iter, redact_versions(self._redaction, f"{table.path}.csv", *texts))
        yield f"{_format_title(table)}:"
        old_header, new_header = next(was, ""), next(now, "")
        is_same = old_header == new_header
        yield from [f" {old_header}"] if is_same else [f"-{old_header}", f"+{new_header}"]
        for row in table.rows:
            yield f"@@ row {row.number} @@"
            yield from [f"-{next(was, '')}"] if row.before is not None else []
            yield from [f"+{next(now, '')}"] if row.after is not None else []


def _mark_hidden(was: list[str], now: list[str], old: list[str], new: list[str]) -> list[str]:
    """The `new` lines. One that only looks like an `old` one, as its secret is hidden, says so."""
    if len(now) != len(new):
        return new
    real, shown = set(was), set(old)
    return [
        f"{line} (the hidden value changes)" if line in shown and whole not in real else line
        for whole, line in zip(now, new, strict=True)
    ]


def _format_heading(kind: str, path: str, target: str) -> str:
    return f"{PAST_TENSE[kind]} {path}{f' to {target}' if kind == 'move' else ''}."


def _format_title(table: ChangedRows) -> str:
    return f"In sheet {table.sheet}, {table.summary}" if table.sheet else f"In all, {table.summary}"
