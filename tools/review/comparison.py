"""Two versions of a file side by side: lines with their changed words, or rows with their cells."""

import csv
import operator
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Literal

from onbelay.tools.access.redaction import Redaction
from onbelay.tools.changes.change_set import Change
from onbelay.tools.documents.reading import SLIDES, WORD
from onbelay.tools.review import versions
from onbelay.tools.tables.grids import DELIMITED, WORKBOOKS, Grid, open_delimited
from onbelay.tools.tables.layout.headers import Layout
from onbelay.tools.text.diffs import find_changed_places
from onbelay.tools.text.display import plural

Form = Literal["text", "table", "paragraphs"]
Pair = tuple[int | None, int | None]
"""The places of an old item and of the new one that stands for it."""
Parts = list[tuple[str, bool]]
"""A row's cells, or a line in pieces, each with whether it has changed."""
Rows = Sequence[Sequence[str]]
_SAMPLE = 100  # rows
_MOST_KEYS = 12  # the first columns
_AROUND = 2  # unchanged rows
_MOST_ALIGNED_WORDS = 2000


@dataclass(frozen=True)
class Row:
    """A line, a paragraph or a row. An added one has no `old`, and a removed one no `new`."""

    number: int
    """From 1, in the new version if it is there."""
    old: Parts | None
    new: Parts | None


@dataclass(frozen=True)
class _Side:
    real: Sequence[Sequence[str]]
    shown: Sequence[Sequence[str]]
    """The same, with secrets hidden."""


class SheetDiff:
    """One sheet of a workbook, or the whole of another file."""

    def __init__(self, title: str, old: _Side, new: _Side, form: Form) -> None:
        self.title, self._old, self._new, self._form = title, old, new, form
        (old_top, was), (new_top, now) = (
            read_header(side.shown) if form == "table" else (None, [""]) for side in (old, new)
        )
        self._columns = _pair_columns(was, now, old.real, new.real)
        self.columns = [
            (None if i is None else was[i], None if j is None else now[j]) for i, j in self._columns
        ]
        """Each one's old and new heading. None where it is added or removed."""
        pairs = [pair for pair in self._pair_rows() if pair != (old_top, new_top)]
        both = [(i, j) for i, j in pairs if i is not None and j is not None]
        self._moved = {pair for pair, last in zip(both[1:], both, strict=False) if pair < last}
        """Rows that now come after one that they came before."""
        differs = list(map(self._differs, pairs))
        near = range(-_AROUND, _AROUND + 1)
        kept = {place + step for place, is_new in enumerate(differs) if is_new for step in near}
        self._pairs = [pair for place, pair in enumerate(pairs) if place in kept]
        self.summary = self._summarise(
            [p for p, is_new in zip(pairs, differs, strict=True) if is_new]
        )

    def __len__(self) -> int:
        return len(self._pairs)

    def rows(self, start: int = 0, stop: int | None = None) -> list[Row]:
        """Those that differ, and a few around each."""
        return [self._make_row(i, j) for i, j in self._pairs[start:stop]]

    def _pair_rows(self) -> list[Pair]:
        """By the columns that both have. Rows that differ go by the likeliest key among those."""
        shared = [(i, j) for i, j in self._columns if i is not None and j is not None]
        was = [[_cell(row, i) for i, _ in shared] for row in self._old.real]
        now = [[_cell(row, j) for _, j in shared] for row in self._new.real]
        stretches = list(_align([*map("\x1f".join, was)], [*map("\x1f".join, now)]))
        partners = _match_by_key(was, now, stretches[1::2]) if self._form == "table" else {}
        pairs, taken = list[Pair](), set(partners.values())
        for old, new in stretches:
            left = iter([i for i in old if i not in taken])
            own: list[Pair] = [(partners[j] if j in partners else next(left, None), j) for j in new]
            removed = deque(left)
            for i, j in own:  # a removed row stands before the one that followed it
                while removed and i is not None and removed[0] < i:
                    pairs.append((removed.popleft(), None))
                pairs.append((i, j))
            pairs += [(i, None) for i in removed]
        return pairs

    def _cells(self, old: int | None, new: int | None) -> tuple[list[str], list[str]]:
        was, now = ([] if n is None else s.real[n] for s, n in ((self._old, old), (self._new, new)))
        return [_cell(was, i) for i, _ in self._columns], [_cell(now, j) for _, j in self._columns]

    def _differs(self, pair: Pair) -> bool:
        old, new = pair
        if old is None or new is None or (old, new) in self._moved:
            return True
        return self._old.real[old] != self._new.real[new] and operator.ne(*self._cells(*pair))

    def _make_row(self, old: int | None, new: int | None) -> Row:
        marks = [a != b for a, b in zip(*self._cells(old, new), strict=True)]
        was, now = (
            None
            if number is None
            else [
                (_cell(side.shown[number], column[place]), mark)
                for column, mark in zip(self._columns, marks, strict=True)
            ]
            for place, (side, number) in enumerate(((self._old, old), (self._new, new)))
        )
        if self._form != "table" and was and now and was != now:
            was, now = _mark_words(was[0][0], now[0][0])
        return Row((old or 0 if new is None else new) + 1, was, now)

    def _summarise(self, pairs: list[Pair]) -> str:
        noun = {"text": "line", "table": "row", "paragraphs": "paragraph"}[self._form]
        changed = [pair for pair in pairs if None in pair or operator.ne(*self._cells(*pair))]
        has_both = self._old.real and self._new.real
        columns = [pair for pair in self.columns if pair[0] != pair[1] and has_both]
        kinds = Counter(
            (what, "added" if old is None else "removed" if new is None else verb)
            for what, verb, some in (("column", "renamed", columns), (noun, "changed", changed))
            for old, new in some
        )
        said = [f"{plural(count, what)} {verb}" for (what, verb), count in kinds.items()]
        places = [i for i, j in self._columns if i is not None and j is not None]
        said += ["columns in another order"] * (places != sorted(places))
        return ", ".join(said + ["rows in another order"] * bool(self._moved))


@dataclass(frozen=True)
class Comparison:
    form: Form
    sheets: list[SheetDiff] = field(default_factory=list)
    """Those that differ."""
    notes: list[str] = field(default_factory=list)


def compare(change: Change, old: Path, new: Path, redaction: Redaction) -> Comparison:
    """`old` and `new` hold the content of its two sides."""
    name, before, after = change.path, change.before, change.after
    suffix, notes = PurePosixPath(name).suffix.lower(), []
    if before and after and before.mode != after.mode:
        notes.append(f"Its permissions change from {before.mode:o} to {after.mode:o}.")
    try:
        was, had = versions.read_version(name, before, old)
        now, gets = versions.read_version(name, after, new)
    except versions.UNREADABLE:
        return Comparison("text", notes=[*notes, "It is binary or large, so it is not shown."])
    notes += [f"Its form changes: {form}." for form in versions.describe_forms(had, gets)]
    form: Form = "paragraphs" if suffix in (*WORD, *SLIDES) else "text"
    form = "table" if suffix in WORKBOOKS else form
    if suffix in DELIMITED:
        with suppress(ValueError):  # one that is no table is compared as text
            cells = _read_delimited(was, old), _read_delimited(now, new)
            if cells[0] != cells[1]:
                (was, now), form = cells, "table"
    sheets = []
    for title in was | now:
        texts = was.get(title, ""), now.get(title, "")
        if texts[0] != texts[1] or (title and (title not in was or title not in now)):
            label = f"{name}.csv" if form == "table" else name
            shown = versions.redact_versions(redaction, label, *texts)
            old_side, new_side = _make_sides([text.splitlines() for text in texts], shown, form)
            sheets.append(SheetDiff(title, old_side, new_side, form))
        if title and was and now and (title in was) != (title in now):
            notes.append(f"The sheet {title} is {'added' if title in now else 'removed'}.")
    if before and after and not (notes or any(sheets) or any(s.summary for s in sheets)):
        notes.append("The change is not in its words or its cells, so it is not shown.")
    return Comparison(form, sheets, notes)


def read_header(rows: Sequence[Sequence[str]]) -> tuple[int | None, list[str]]:
    """Its place, if a table has one, and a heading for every column."""
    width, top = max(map(len, rows), default=0), None
    with suppress(ValueError):
        top = Layout(Grid(map(list, rows))).header_row
    return top, [_cell([] if top is None else rows[top], place) for place in range(width)]


def read_rows(lines: Sequence[str]) -> list[list[str]]:
    """Of CSV with each row on one line."""
    # One reader would let a quote that a hidden value has left open swallow further lines.
    return [next(csv.reader([line])) if '"' in line else line.split(",") for line in lines]


def _read_delimited(texts: dict[str, str], file: Path) -> dict[str, str]:
    if not texts:
        return {}
    with open_delimited(file) as grid:
        return {"": versions.format_grid(grid)}


def _make_sides(real: list[list[str]], shown: list[list[str]], form: Form) -> Iterator[_Side]:
    # A hidden value may span lines. The two are then compared as they are shown.
    real = real if [*map(len, real)] == [*map(len, shown)] else shown
    for lines, visible in zip(real, shown, strict=True):
        if form == "table":
            rows = read_rows(lines)
            yield _Side(rows, rows if lines == visible else read_rows(visible))
        else:
            kept = [n for n, line in enumerate(lines) if line.strip() or form == "text"]
            yield _Side([[lines[n]] for n in kept], [[visible[n]] for n in kept])


def _align(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[range, range]]:
    """Both in stretches, which are in turn equal and different."""
    i = j = 0
    for start, end, first, last in find_changed_places(old, new):
        yield from ((range(i, start), range(j, first)), (range(start, end), range(first, last)))
        i, j = end, last
    yield range(i, len(old)), range(j, len(new))


def _match_by_key(was: Rows, now: Rows, stretches: list[tuple[range, range]]) -> dict[int, int]:
    """For a new row in these stretches, the old one with its value in the most telling column."""
    old, new = ([place for pair in stretches for place in pair[side]] for side in (0, 1))

    def match(key: Callable[[Sequence[str]], object]) -> dict[int, int]:
        ours, theirs = (
            Counter(key(rows[n]) for n in some) for rows, some in ((was, old), (now, new))
        )
        places = {key(was[i]): i for i in old}
        found = ((j, key(now[j])) for j in new)
        return {j: places[value] for j, value in found if ours[value] == theirs[value] == 1}

    def likeness(pairs: dict[int, int]) -> int:
        return sum(sum(map(operator.eq, was[i], now[j])) for j, i in pairs.items())

    columns = range(min(len(was[0]), _MOST_KEYS)) if old and new else ()
    keys = [operator.itemgetter(column) for column in columns]
    return max(map(match, keys), key=likeness, default={})


def _pair_columns(old: list[str], new: list[str], was: Rows, now: Rows) -> list[Pair]:
    """By their headings, then by their first values. The rest in turn count as renamed."""

    def values(rows: Rows, place: int) -> set[str]:
        return {_cell(row, place) for row in rows[:_SAMPLE]} - {""}

    left, partners = list(range(len(old))), dict[int, int]()
    tests: list[Callable[[int, int], bool]] = [
        lambda i, j: old[i] == new[j],
        lambda i, j: 2 * len(values(was, i) & values(now, j)) >= len(values(now, j)) > 0,
        lambda i, j: i == j,
    ]
    for is_same, j in product(tests, range(len(new))):
        if j not in partners and (fitting := [i for i in left if is_same(i, j)]):
            left.remove(partners.setdefault(j, fitting[0]))
    pairs: list[Pair] = [(partners.get(j), j) for j in range(len(new))]
    for i in left:
        pairs.insert(i, (i, None))
    return pairs


def _cell(row: Sequence[str], place: int | None) -> str:
    return row[place] if place is not None and place < len(row) else ""


def _mark_words(old: str, new: str) -> tuple[Parts, Parts]:
    was, now = (re.findall(r"\w+(?:[.,]\d+)*|\s+|.", line) for line in (old, new))
    if max(len(was), len(now)) > _MOST_ALIGNED_WORDS:
        return [(old, True)], [(new, True)]
    steps = SequenceMatcher(None, was, now).get_opcodes()
    return (
        [("".join(was[a:b]), tag != "equal") for tag, a, b, _, _ in steps if a < b],
        [("".join(now[c:d]), tag != "equal") for tag, _, _, c, d in steps if c < d],
    )
