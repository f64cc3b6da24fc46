"""Finding the header among a file's first rows, and the body below it."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice, pairwise, zip_longest

from onbelay.tools.tables.grids import FORMULA, NATIVE, UNCALCULATED, Grid
from onbelay.tools.tables.layout.totals import LABEL
from onbelay.tools.tables.values.dates import spellings
from onbelay.tools.tables.values.numbers import is_number

MOST_COLUMNS = 2000
_SAMPLE = 100


class Layout:
    def __init__(self, grid: Grid) -> None:
        self.notes = list(grid.notes)
        self._grid, self._head = grid, list(islice(grid.rows, _SAMPLE))
        rows = [[cell.strip().strip(NATIVE) for cell in row] for row in self._head]
        if not any(map(any, rows)):
            raise ValueError("it is empty")
        first, is_header = _find_header(_cut_first_table(rows)) if grid.has_layout else (0, True)
        top = first
        if grid.has_layout and is_header:
            top, first = _find_header_rows(rows, first)
        above = (" ".join(" ".join(row).split()) for row in rows[:top] if len(filled(row)) == 1)
        self.title = [*above, ""][-2:][0][:60]
        self.top, self.header_row = top, first if is_header else None
        self.start = first + is_header
        self.header = (
            rows[first] + [""] * (len(rows[top]) - len(rows[first]))
            if is_header
            else [""] * max(map(len, rows[first:]))
        )
        if len(self.header) > MOST_COLUMNS:
            raise ValueError(f"it has over {MOST_COLUMNS} columns. Split it")
        if not is_header:
            self.notes.append("It has no header row, so its columns are numbered.")
        if any(len(filled(row)) > 1 for row in rows[:top]):
            self.notes.append(
                f"Row {top + 1} was taken as its start, and what is above as a title."
            )
        below = rows[self.start : self.start + 2]
        if grid.has_layout and len(below) == 2 and _is_unit_row(*below):
            self.start += 1
            self.notes.append(f"Row {self.start} gives units: {' '.join(filter(None, below[0]))}")
        self.first_rows = rows[self.start :]
        self.headings = _join_headers(rows[top], self.header) if top < first else self.header
        """Each column's, which may be empty."""
        self.names = _make_unique_names(self.headings)
        self._has_short_rows = False

    def number_rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows below the header, as they are."""
        return enumerate(chain(self._head[self.start :], self._grid.rows), self.start + 1)

    def fit_row(self, number: int, row: list[str]) -> list[str]:
        """To the header's width."""
        if len(row) == (width := len(self.header)):
            return row
        if filled(row[width:]):
            raise ValueError(
                f"row {number} has {len(row)} cells, and the header has {width}. Put quotes around "
                "values that contain the separator"
            )
        is_cut = len(row) < width and any(self.header[len(row) :]) and len(filled(row)) > 1
        if is_cut and not self._has_short_rows and not re.fullmatch(LABEL, row[0].strip()):
            self._has_short_rows = True
            self.notes.append(f"Row {number} lacks its last cells, which count as empty.")
        return (row + [""] * width)[:width]


def filled(row: list[str]) -> set[int]:
    return {index for index, cell in enumerate(row) if cell and not cell.isspace()}


@lru_cache(10_000)
def classify(cell: str) -> str:
    if re.fullmatch(r"(?:19|20)\d\d", cell):
        return "year"
    if is_number(cell) or cell == UNCALCULATED:
        return "number"
    return "date" if spellings(cell) else "word"


def is_wordy(row: list[str]) -> bool:
    return all(classify(cell) in ("word", "year") for cell in row if cell)


def _cut_first_table(rows: list[list[str]]) -> list[list[str]]:
    """Up to the gap below a table, so that one further down cannot take its place."""
    start = 0
    for end in (index for index, row in enumerate(rows) if not any(row)):
        block, start = [row for row in rows[start:end] if len(filled(row)) > 1], end
        if len(block) < 3 or not is_wordy(block[0]) or any(row[0].endswith(":") for row in block):
            continue
        # In a block of details, such as an account's, a column has values of every kind.
        columns = zip(*([classify(cell) for cell in row] for row in block[1:]), strict=False)
        has_figures = any(len(set(kinds)) == 1 and kinds[0] != "word" for kinds in columns)
        has_a_title = any(len(filled(row)) == 1 for row in rows[: rows.index(block[0])])
        below = next((row for row in rows[end:] if len(filled(row)) > 1), [])
        if has_figures and is_wordy(below) and (has_a_title or len(filled(block[0])) > 2):
            return rows[:end]
    return rows


def _find_header_below_details(rows: list[list[str]]) -> int | None:
    """The header under lines such as "Account,1234", however many they are."""
    for index, (row, following) in enumerate(pairwise(rows)):
        if (width := len(filled(row))) > 2:
            has_details = any(len(filled(other)) == 2 for other in rows[:index])
            is_header = is_wordy(row) and not is_wordy(following) and max(filled(row)) < width
            return index if has_details and is_header and len(filled(following)) > 2 else None
    return None


def _find_header_rows(rows: list[list[str]], found: int) -> tuple[int, int]:
    """The first and the last. In a header of two rows, the upper one names groups of columns."""
    for top in (found - 1, found):
        if top < 0 or not rows[top + 2 :]:
            continue
        upper, lower, body = rows[top : top + 3]
        above, below = filled(upper), filled(lower)
        if min(len(above), len(below)) < 2 or not is_wordy(lower) or is_wordy(body):
            continue
        has_words_over_figures = any(
            classify(name) == "word" != classify(value)
            for name, value in zip(lower, body, strict=False)
            if name and value
        )
        spans = any(place - 1 in above for place in below - above) or _repeats(upper)
        is_completed = _repeats(lower) or above - below or 0 not in above or upper[0] == lower[0]
        is_named = all(classify(upper[place]) != "number" for place in above)
        if spans and is_completed and is_named and (has_words_over_figures or top < found):
            return top, top + 1
    return found, found


def _repeats(row: list[str]) -> bool:
    return len({cell for cell in row if cell}) < len(filled(row))


def _join_headers(upper: list[str], lower: list[str]) -> list[str]:
    names, group = [], ""
    for above, below in zip_longest(upper[: len(lower)], lower, fillvalue=""):
        group = above or (group if below else "")
        names.append(" ".join(dict.fromkeys(filter(None, (group, below)))))
        group = group if below and below != above else ""
    return names


def _find_header(rows: list[list[str]]) -> tuple[int, bool]:
    """The table's first row, and whether that is a header."""
    if below_details := _find_header_below_details(rows):
        return below_details, True
    cells_of = [filled(row) for row in rows]
    least = min(2, max(map(len, cells_of)))
    wide = [index for index, cells in enumerate(cells_of) if len(cells) >= least]
    counts = Counter(column for index in wide for column in cells_of[index])
    usual = {column for column, count in counts.items() if count * 2 > len(wide)}
    # The corner above row labels is often left empty.
    corner = {min(usual)} if usual else set()
    full = [index for index in wide if usual - corner <= cells_of[index]] or wide
    first = full[0]
    if is_wordy(rows[first]):
        # A title with a comma, or lines such as "Owner,Bob", and then a gap.
        for index, following in pairwise(full[1:8]):
            if any(classify(cell) == "number" for row in rows[:index] for cell in row if cell):
                break
            is_set_off = not cells_of[index - 1] and cells_of[index + 1]
            if is_set_off and is_wordy(rows[index]) and not is_wordy(rows[following]):
                return index, True
        return first, True
    enough = max(least, len(usual) / 2)
    if first and len(cells_of[first - 1]) >= enough and is_wordy(rows[first - 1]):
        return first - 1, True  # a header with gaps
    for index in full[1:10]:  # what came before was a block of "Exported: date" lines
        row = rows[index]
        if is_wordy(row) and not cells_of[index - 1] and not re.fullmatch(LABEL, row[0]):
            return index, True
    below = rows[full[1]] if full[1:] else rows[first]
    pairs = [
        (classify(a), classify(b)) for a, b in zip(rows[first], below, strict=False) if a and b
    ]
    return first, any(a != b and {a, b} != {"year", "number"} for a, b in pairs)


def _is_unit_row(row: list[str], following: list[str]) -> bool:
    """Short words above numbers, and nothing or brackets above all else."""
    pairs = [(a, classify(b) == "number") for a, b in zip(row, following, strict=False) if a]
    return bool(pairs) and all(
        classify(cell) == "word" and (cell[0] in "([" or (numeric and len(cell) <= 8))
        for cell, numeric in pairs
    )


def _make_unique_names(header: list[str]) -> list[str]:
    names: dict[str, str] = {}
    for index, cell in enumerate(header, 1):
        written = cell.removeprefix("'") if re.match(FORMULA, cell) else cell
        name = base = " ".join(written.replace("\ufeff", "").split()) or f"column{index}"
        copy = 1
        while name.casefold() in names:
            name = f"{base}_{(copy := copy + 1)}"
        names[name.casefold()] = name
    return list(names.values())
