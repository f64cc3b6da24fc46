"""Finding the header among a file's first rows, and the body below it."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, pairwise

from onbelay.tools.tables.dates import spellings
from onbelay.tools.tables.grids import FORMULA, NATIVE, UNCALCULATED, Grid
from onbelay.tools.tables.numbers import is_number
from onbelay.tools.tables.totals import LABEL

MOST_COLUMNS = 2000
_SAMPLE = 100


class Layout:
    def __init__(self, grid: Grid) -> None:
        self.notes = list(grid.notes)
        self._grid, self._head = grid, list(islice(grid.rows, _SAMPLE))
        rows = [[cell.strip().strip(NATIVE) for cell in row] for row in self._head]
        if not any(map(any, rows)):
            raise ValueError("it is empty")
        first, is_header = _find_header(rows) if grid.has_layout else (0, True)
        self.header_row = first if is_header else None
        self.start = first + is_header
        self.header = rows[first] if is_header else [""] * max(map(len, rows[first:]))
        if len(self.header) > MOST_COLUMNS:
            raise ValueError(f"it has over {MOST_COLUMNS} columns. Split it")
        if not is_header:
            self.notes.append("It has no header row, so its columns are numbered.")
        if any(len(_filled(row)) > 1 for row in rows[:first]):
            self.notes.append(
                f"Row {first + 1} was taken as its start, and what is above as a title."
            )
        below = rows[self.start : self.start + 2]
        if grid.has_layout and len(below) == 2 and _gives_units(*below):
            self.start += 1
            self.notes.append(f"Row {self.start} gives units: {' '.join(filter(None, below[0]))}")
        self.names = _distinct(self.header)

    def body(self) -> Iterator[list[str]]:
        """The rows below the header, all of its width."""
        width, short = len(self.header), False
        rows = chain(self._head[self.start :], self._grid.rows)
        for number, row in enumerate(rows, self.start + 1):
            if len(row) != width:
                if _filled(row[width:]):
                    raise ValueError(
                        f"row {number} has {len(row)} cells, and the header has {width}. Put "
                        "quotes around values that contain the separator"
                    )
                cut = len(row) < width and any(self.header[len(row) :]) and len(_filled(row)) > 1
                if cut and not short and not re.fullmatch(LABEL, row[0].strip()):
                    short = True
                    self.notes.append(f"Row {number} lacks its last cells, which count as empty.")
                row = (row + [""] * width)[:width]
            yield row


def _filled(row: list[str]) -> set[int]:
    return {index for index, cell in enumerate(row) if cell.strip()}


def _kind(cell: str) -> str:
    if re.fullmatch(r"(?:19|20)\d\d", cell):
        return "year"
    return (
        "number"
        if is_number(cell) or cell == UNCALCULATED
        else "date"
        if spellings(cell)
        else "word"
    )


def _find_header(rows: list[list[str]]) -> tuple[int, bool]:
    """The table's first row, and whether that is a header."""
    filled = [_filled(row) for row in rows]
    least = min(2, max(map(len, filled)))
    wide = [index for index, cells in enumerate(filled) if len(cells) >= least]
    counts = Counter(column for index in wide for column in filled[index])
    usual = {column for column, count in counts.items() if count * 2 > len(wide)}

    def wordy(index: int) -> bool:
        return all(_kind(cell) in ("word", "year") for cell in rows[index] if cell)

    # The corner above row labels is often left empty.
    corner = {min(usual)} if usual else set()
    full = [index for index in wide if usual - corner <= filled[index]] or wide
    first = full[0]
    if wordy(first):
        # A title with a comma, or lines such as "Owner,Bob", and then a gap.
        for index, following in pairwise(full[1:8]):
            if any(_kind(cell) == "number" for row in rows[:index] for cell in row if cell):
                break
            if (
                wordy(index)
                and not filled[index - 1]
                and filled[index + 1]
                and not wordy(following)
            ):
                return index, True
        return first, True
    if first and len(filled[first - 1]) >= max(least, len(usual) / 2) and wordy(first - 1):
        return first - 1, True  # a header with gaps
    for index in full[1:10]:  # what came before was a block of "Exported: date" lines
        if wordy(index) and not filled[index - 1] and not re.fullmatch(LABEL, rows[index][0]):
            return index, True
    below = rows[full[1]] if full[1:] else rows[first]
    pairs = [(_kind(a), _kind(b)) for a, b in zip(rows[first], below, strict=False) if a and b]
    return first, any(a != b and {a, b} != {"year", "number"} for a, b in pairs)


def _gives_units(row: list[str], following: list[str]) -> bool:
    """Short words above numbers, and nothing or brackets above all else."""
    pairs = [(a, _kind(b) == "number") for a, b in zip(row, following, strict=False) if a]
    return bool(pairs) and all(
        _kind(cell) == "word" and (cell[0] in "([" or (numeric and len(cell) <= 8))
        for cell, numeric in pairs
    )


def _distinct(header: list[str]) -> list[str]:
    names: dict[str, str] = {}
    for index, cell in enumerate(header, 1):
        written = cell.removeprefix("'") if re.match(FORMULA, cell) else cell
        name = base = " ".join(written.replace("\ufeff", "").split()) or f"column{index}"
        copy = 1
        while name.casefold() in names:
            name = f"{base}_{(copy := copy + 1)}"
        names[name.casefold()] = name
    return list(names.values())
