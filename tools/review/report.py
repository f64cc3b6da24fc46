"""A change set as a person is shown it: before an approval, and in the answer."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath

from onbelay.tools.access.redaction import Redaction
from onbelay.tools.changes.approval import PAST_TENSE, classify
from onbelay.tools.changes.change_set import Blobs, Change, ChangeSet, Entry
from onbelay.tools.changes.changed_rows import ChangedRows
from onbelay.tools.changes.draft import Locate
from onbelay.tools.documents.reading import LARGEST_READ, SLIDES, WORD, read_document
from onbelay.tools.errors import ToolError
from onbelay.tools.tables.cells import as_csv
from onbelay.tools.tables.grids import DELIMITED, NATIVE, WORKBOOKS
from onbelay.tools.tables.reading import sheets
from onbelay.tools.text.decoding import decode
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

    def summary(self) -> str:
        """Each file, with the first of its changed lines."""
        lines = []
        for kind, change, target in self._found[:_MOST_FILES]:
            lines.append(
                f"{PAST_TENSE[kind]} {change.path}{f' to {target}' if kind == 'move' else ''}."
            )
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
            old, had = _read_texts(name, before, self._old(name))
            new, gets = _read_texts(name, after, self._blobs.path(after.content))
        except (ToolError, OSError, ValueError):
            yield f"{name}: binary or large, so no diff is shown"
            return
        counts = [sum(len(text.splitlines()) for text in side.values()) for side in (old, new)]
        self._lengths[name] = f". It had {plural(counts[0], 'line')}, and gets {counts[1]}"
        if forms := [key for key in had if had[key] != gets.get(key, had[key])]:
            yield from (f"{name}: {key} {had[key]} -> {gets[key]}" for key in forms)
        elif before and old == new:
            yield f"{name}: the change is not in its text or its cells, so no diff is shown"
        is_table = PurePosixPath(name).suffix.lower() in DELIMITED | WORKBOOKS
        for sheet in old | new:
            was, now = old.get(sheet, ""), new.get(sheet, "")
            if was != now:
                yield from [f"In sheet {sheet}:"] * bool(sheet)
                a, b = self._redact(f"{name}.csv" if sheet else name, was, now)
                b = _mark_hidden(was.splitlines(), now.splitlines(), a, b)
                hidden = [] if forms else [f"{name}: only hidden values or line ends change"]
                yield from format_hunks(a, b, is_table) if a != b else hidden

    def _describe_rows(self, table: ChangedRows) -> Iterator[str]:
        old = [table.old_header, *(row.before for row in table.rows if row.before is not None)]
        new = [table.new_header, *(row.after for row in table.rows if row.after is not None)]
        was, now = map(iter, self._redact(f"{table.path}.csv", _to_csv(old), _to_csv(new)))
        yield f"{_format_title(table)}:"
        old_header, new_header = next(was, ""), next(now, "")
        is_same = old_header == new_header
        yield from [f" {old_header}"] if is_same else [f"-{old_header}", f"+{new_header}"]
        for row in table.rows:
            yield f"@@ row {row.number} @@"
            yield from [f"-{next(was, '')}"] if row.before is not None else []
            yield from [f"+{next(now, '')}"] if row.after is not None else []

    def _redact(self, name: str, *versions: str) -> list[list[str]]:
        """Their lines. One may have lost the heading or the label by which its secret was known."""
        texts = [self._redaction.source(name, version) for version in versions]
        return [text.splitlines() for text in map(self._redaction.masker([name]), texts)]


def _mark_hidden(was: list[str], now: list[str], old: list[str], new: list[str]) -> list[str]:
    """The `new` lines. One that only looks like an `old` one, as its secret is hidden, says so."""
    if len(now) != len(new):
        return new
    real, shown = set(was), set(old)
    return [
        f"{line} (the hidden value changes)" if line in shown and whole not in real else line
        for whole, line in zip(now, new, strict=True)
    ]


def _format_title(table: ChangedRows) -> str:
    return f"In sheet {table.sheet}, {table.summary}" if table.sheet else f"In all, {table.summary}"


def _read_texts(
    name: str, entry: Entry | None, file: Path
) -> tuple[dict[str, str], dict[str, str]]:
    """By sheet. Any other file has one text, with no name. A text file also has its form."""
    if entry is None or entry.kind != "file":
        return {}, {}
    if file.stat().st_size > LARGEST_READ:
        raise ToolError("too large")
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in WORKBOOKS:
        return _read_sheets(file), {}
    if suffix in (*WORD, *SLIDES):
        return {"": read_document(name, file.read_bytes(), source=True).text}, {}
    text, encoding = decode(name, file.read_bytes())
    form = {"line ends": "CRLF" if "\r\n" in text else "LF"} if "\n" in text else {}
    if not text.isascii() or encoding != "utf-8":  # of code pages, which one is only a guess
        form["encoding"] = encoding if encoding.startswith("utf-") else "a code page"
    return {"": text}, form


def _read_sheets(file: Path) -> dict[str, str]:
    from python_calamine import CalamineError

    texts = {}
    try:
        with sheets.open_workbook(file) as book:
            titles = book.sheet_names
        for title in titles:
            with sheets.open_sheet(file, title) as grid:
                texts[title] = _to_csv([cell.strip(NATIVE) for cell in row] for row in grid.rows)
    except CalamineError as error:
        raise ValueError(error) from None
    return texts


def _to_csv(rows: Iterable[Sequence[str]]) -> str:
    """As CSV, with each row on one line."""
    return as_csv([" ".join(cell.splitlines()) for cell in row] for row in rows)
