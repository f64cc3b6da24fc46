"""Tables that stand under or beside each other in one sheet or file.

Those with the same header are one table, with a column for their titles. One with another header
is a table of its own, named by its title.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, groupby, pairwise

from onbelay.tools.tables.grids import NATIVE, Grid
from onbelay.tools.tables.layout.headers import Layout, classify, filled, is_wordy
from onbelay.tools.tables.layout.totals import LABEL

SECTION = "section"
_MOST_WAITING = 20  # rows
_NO_HEADING = re.compile(r"(?i)n/?a|tb[acd]|pending|unknown|none|[-–—?]+")
_STARTS_A_REMARK = re.compile(r"(?i)\(?\d\d?[.)]|\*+|\w+ed by:?")
_Numbered = tuple[int, list[str]]


class Stack:
    def __init__(self, grid: Grid, wanted: str = "") -> None:
        """`wanted` is the name of a later table. By default it is the first."""
        first = Layout(grid)
        beside = _split_side_by_side(first) if grid.has_layout else {}
        self.top, self.start, self.left = first.top, first.start, grid.left
        """These and `headers` are the wanted table's places in the file, from 0."""
        self.headers = [] if first.header_row is None else [first.header_row]
        self.sections: list[int] = []
        self.has_neighbours, self._shift = bool(beside), 0
        if beside:
            columns = beside.get(wanted) or next(iter(beside.values()))
            rows = chain([first.headings], (row for _, row in first.number_rows()))
            self.left, self._shift = self.left + columns.start, first.start - 1
            first = Layout(replace(grid, rows=(row[columns] for row in rows)))
            wanted = "" if wanted in beside else wanted
        self.layout = first
        self.names = {_key(first.header): ""} | {("", name): name for name in [*beside][1:]}
        """Of the tables that have been passed, by their headers."""
        self.titles: dict[str, None] = {}
        """Of the wanted table's sections that have been passed."""
        self._wanted, self._rows = wanted, self._label_rows(first, grid.has_layout)
        if wanted:
            start = next((one for one in self._rows if one[0] == wanted), None)
            if start is None:
                raise ValueError(f"it has no table {wanted}")
            self.layout = Layout(Grid(iter([self._header]), has_layout=False))
            self._rows = chain([start], self._rows)
            self.top, self.headers, self.sections = self.sections[0], self.sections[:1], []
            self.start = self.top + 1

    def body(self) -> Iterator[list[str]]:
        """Each row, and then the title of its section and its place."""
        header = self.layout.header
        first_heading = header[0] if header[1:] and self.headers else None
        for name, title, number, row in self._rows:
            if name == self._wanted:
                self.titles[title] = None
                cells, place = self.layout.fit_row(number, row), number - 1 + self._shift
                if cells[0].strip() == first_heading and _key(cells) == _key(header):
                    self.headers.append(place)
                yield [*cells, title, str(place)]

    def list_names(self) -> list[str]:
        for _ in self._rows:
            pass
        return list(self.names.values())

    def _label_rows(
        self, first: Layout, has_layout: bool
    ) -> Iterator[tuple[str, str, int, list[str]]]:
        """The name of each row's table, the title of its section, its number and its cells."""
        name, title, self._header = "", first.title or "table 1", first.header
        rows = first.number_rows()
        if not has_layout or len(filled(first.header)) < 2:
            yield from ((name, title, *one) for one in rows)
            return
        waiting: list[_Numbered] = []
        last: list[str] = []
        is_spaced, sections = False, 1
        for (number, row), (_, following) in pairwise(chain(rows, [(0, [])])):
            if len(row) - row.count("") < 2 and len(waiting) < _MOST_WAITING:
                waiting.append((number, row))
                continue
            if waiting:
                own, before = _find_title(waiting, bool(first.title))
                is_same = _key(row) == _key(self._header)
                is_apart = bool(own) or (not is_spaced and not is_same)
                if last and is_apart and (is_same or _is_a_header(row, last, following, own)):
                    yield from ((name, title, *one) for one in before)
                    sections, self._header, waiting, last = sections + 1, row, [], []
                    title = own or f"table {sections}"
                    free = f"{title} {sections}" if title in self.names.values() else title
                    name = self.names.setdefault(_key(row), free)
                    if name == self._wanted:
                        self.sections.append(number - 1 + self._shift)
                    continue
                is_spaced |= not filled(waiting[-1][1]) and number - first.start < 4
                yield from ((name, title, *one) for one in waiting)
                waiting = []
            last = row
            yield name, title, number, row
        yield from ((name, title, *one) for one in waiting)


def _split_side_by_side(layout: Layout) -> dict[str, slice]:
    """Each table's columns, by its first heading. Empty if the gaps only space out one table."""
    rows = layout.first_rows
    used = set().union(filled(layout.header), *map(filled, rows))
    places = range(len(layout.header))
    runs = [[*run] for is_used, run in groupby(places, used.__contains__) if is_used]
    if len(runs) < 2 or min(map(len, runs)) < 2 or not all(layout.header[run[0]] for run in runs):
        return {}
    lengths = {sum(not filled(row).isdisjoint(run) for row in rows) for run in runs}
    headings = [{layout.header[place].casefold() for place in run} - {""} for run in runs]
    has_labels = all(
        classify(row[run[0]]) != "number" for run in runs for row in rows if run[0] in filled(row)
    )
    if not (has_labels and (len(lengths) > 1 or headings[0] & headings[1])):
        return {}
    return {layout.names[run[0]]: slice(run[0], run[-1] + 1) for run in runs}


def _key(header: list[str]) -> tuple[str, ...]:
    return tuple(" ".join(cell.split()).casefold() for cell in header if cell.strip())


def _find_title(waiting: list[_Numbered], first_has_one: bool) -> tuple[str, list[_Numbered]]:
    """Of rows with at most one cell: a title, and the rows that belong to the table above."""
    gap = next((place for place, (_, row) in enumerate(waiting) if not filled(row)), None)
    if gap is None and not first_has_one:
        return "", waiting
    start = len(waiting) - 1 if gap is None else gap
    texts = [" ".join(" ".join(row).split()) for _, row in waiting[start:]]
    return next(filter(None, texts), "").replace("/", " ")[:60], waiting[:start]


def _is_a_header(row: list[str], last: list[str], following: list[str], title: str) -> bool:
    """It has words where the rows before and after have figures."""
    row, last, following = (
        [cell.strip(f"{NATIVE} ") for cell in r] for r in (row, last, following)
    )
    first = next(filter(None, row), "")
    if not is_wordy(row) or re.fullmatch(LABEL, first) or (first.endswith(":") and not title):
        return False
    if not title and not all(classify(cell) == "word" for cell in row if cell):
        return False
    has_values = any(
        cell and (cell in around or _NO_HEADING.fullmatch(cell))
        for cell, *around in zip(row, last, following, strict=False)
    )
    if has_values or filled(following) - filled(row) - {0} or _STARTS_A_REMARK.fullmatch(first):
        return False
    figures = [place for place, cell in enumerate(last) if cell and classify(cell) != "word"]
    reaches_further = max(filled(row), default=0) >= len(last)
    has_words_there = all(
        place >= len(row) or any(map(str.isalpha, row[place])) or title for place in figures
    )
    if is_wordy(following):  # a table of words is told only by its title and its width
        return bool(title and filled(following)) and (filled(row) != filled(last) or bool(figures))
    return reaches_further or (has_words_there and bool(figures or title))
