"""Keeping a table's totals true: where new rows go, and what each total then is."""

import math
import re
import statistics
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from onbelay.tools.tables.cells import is_amount
from onbelay.tools.tables.description import PLACE
from onbelay.tools.tables.editing.edit import Cells, NewRow, value_error
from onbelay.tools.tables.editing.table_copy import AFTER, BEFORE, SECTION, TableCopy
from onbelay.tools.tables.engine import fetch_column
from onbelay.tools.tables.layout.totals import (
    ANY_LABEL,
    MAY_BE_A_MEAN,
    NAMES_TOO,
    parse_statistic,
    tolerance,
)
from onbelay.tools.tables.querying.answer import Cell

Figures = list[tuple[float, float]]
"""A column's numbers, each after its place and in that order."""
_FUNCTIONS: dict[str, Callable[[Sequence[float]], float]] = {
    "sum": math.fsum,
    "mean": statistics.fmean,
    "median": statistics.median,
    "count": len,
    "min": min,
    "max": max,
}
_MOST_GROUPS_BACK = 40
_SUBTOTAL = re.compile(r"(?i)\bsub|zwischen|sous|\bnet|小[计計]")


class Summaries:
    def __init__(self, copy: TableCopy) -> None:
        self._copy, extent = copy, copy.extent
        query = f"SELECT {PLACE} FROM {BEFORE} WHERE {PLACE} IN {[-1, *extent.summaries]}"
        data = set(fetch_column(copy.database, query))
        self.rows = {place: row for place, row in extent.summaries.items() if place not in data}
        """The texts of each row of totals or statistics."""
        self._borders = sorted({*self.rows, *extent.sections})
        self.notes: list[str] = []

    def group_of(self, place: int) -> int:
        """Rows with no total and no new section between them are one group."""
        return bisect_left(self._borders, place)

    def place_rows(self, rows: Mapping[int, Cells]) -> list[NewRow]:
        """A row of data goes above the totals, and a new total or average goes below them."""
        if not rows:
            return []
        end = max((last for last, _ in self._groups), default=self._copy.extent.start - 1)
        placed, summaries = [], self.find_summaries(rows)
        for number, cells in rows.items():
            own = {index: cell for index, cell in cells.items() if index != SECTION}
            is_summary = number in summaries
            after = max([end, *self.rows]) if is_summary else self._end_of_group(cells, end)
            placed.append(NewRow(after, own, is_summary, number))
        return sorted(placed, key=lambda row: (row.after, row.is_summary))

    def find_summaries(self, rows: Mapping[int, Cells]) -> set[int]:
        """The numbers of those new rows that are totals or statistics of the rows before them."""
        found: set[int] = set()
        data: list[Cells] = []
        for number, cells in rows.items():
            if self._is_a_summary({i: cell for i, cell in cells.items() if i != SECTION}, data):
                found.add(number)
            else:
                data.append(cells)
        return found

    @cached_property
    def _groups(self) -> list[tuple[int, dict[int, str]]]:
        """Each one's last place, and the texts that all of its rows share."""
        texts = [i for i, column in self._copy.original.items() if column.type == "VARCHAR"]
        texts = texts if self._borders else []
        shared = "".join(f", if(min(v{i}) = max(v{i}), min(v{i}), NULL)" for i in texts)
        rows = self._copy.fetch(
            f"""SELECT max({PLACE}){shared} FROM {BEFORE}
            ASOF JOIN (SELECT unnest({[-1, *self._borders]}) AS border) ON {PLACE} > border
            GROUP BY border ORDER BY border"""
        )
        return [(last, dict(zip(texts, values, strict=True))) for last, *values in rows]

    @cached_property
    def _is_an_invoice(self) -> bool:
        """Its one subtotal is followed by rows such as tax, and then by its total."""
        labels = [" ".join(filter(None, row)) for _, row in sorted(self.rows.items())]
        are_subtotals = [bool(_SUBTOTAL.search(label)) for label in labels]
        return are_subtotals == [True, False] and len(self._groups) == 2

    def _end_of_group(self, cells: Cells, end: int) -> int:
        """Where groups have a subtotal or a title each, a row joins the one that it names."""
        groups = self._groups
        if SECTION in cells:
            title = cells[SECTION].text.casefold()
            groups = [one for one in groups if (one[1].get(SECTION) or "").casefold() == title]
            if not groups:
                raise value_error(f"There is no section {cells[SECTION].text}.")
            end = groups[-1][0]
        elif self._is_an_invoice:
            return groups[0][0]
        for index, cell in cells.items() if groups[1:] else ():
            ends = {(shared.get(index) or "").casefold(): last for last, shared in groups}
            if len(ends) == len(groups) and "" not in ends:
                # The row of a new group stands below the last subtotal, which must not count it.
                below = next((place for place in self.rows if place > end), end)
                return ends.get(cell.text.casefold(), end if self._copy.extent.sections else below)
        return end

    def _is_a_summary(self, cells: Cells, new_data: Sequence[Cells]) -> bool:
        """A firm may be called Total, and a person Max."""
        labels = [cell.text for cell in cells.values() if isinstance(cell.value, str)]
        if len(labels) != 1:
            return False
        function = parse_statistic(labels[0])
        if function and labels[0] not in NAMES_TOO:
            return True
        function = "mean" if MAY_BE_A_MEAN.fullmatch(labels[0]) else function
        if not function and not re.fullmatch(ANY_LABEL, labels[0]):
            return False
        for index, cell in cells.items():
            if is_amount(cell.value) and self._copy.columns[index].is_number:
                values = [value for _, value in self._fetch_figures(AFTER, index)]
                new = (row[index].value for row in new_data if index in row)
                values += [value for value in new if isinstance(value, int | float)]
                if values[1:] and _is_about(cell.value, values, function or "sum", cell.text):  # type: ignore[arg-type]
                    return True
        return False

    def update(self, columns: Sequence[int], added: Sequence[NewRow]) -> dict[int, Cells]:
        """New figures in these columns, for the totals that were true before."""
        copy, found = self._copy, defaultdict[int, Cells](dict)
        for position, index in enumerate(copy.extent.columns if self.rows else ()):
            if index not in columns or not copy.original[index].is_number:
                continue
            before, after = self._fetch_figures(BEFORE, index), self._fetch_figures(AFTER, index)
            for row in added:
                if not row.is_summary and index in row.cells and is_amount(row.cells[index].value):
                    after.append((row.after + 0.5, row.cells[index].value))  # type: ignore[arg-type]
            after.sort()
            spelling = copy.spelling(index)
            figures = {p: spelling.read(texts[position]) for p, texts in self.rows.items()}
            first = min(self.rows)
            opening = figures[first] if before and first < before[0][0] else None
            for place, old in figures.items():
                if old is None or before == after:
                    continue
                text = self.rows[place][position] or ""
                new = self._recompute(place, old, text, before, after, opening)
                if new is None and (place != first or opening is None):
                    name = copy.columns[index].name
                    self.notes.append(
                        f"The total of {name} in row {place + 1} did not match its rows before, "
                        "and was left as it is."
                    )
                elif new is not None and not math.isclose(new, old, rel_tol=1e-12):
                    is_empty = math.isnan(new)
                    found[place][index] = spelling.write(Cell(None if is_empty else new), text, {})
        if found and min(self.rows) in found and self._is_an_invoice:
            self.notes.append(
                f"The subtotal in row {min(self.rows) + 1} has changed. If a row below it, such as "
                "a tax, depends on it, check that row."
            )
        return dict(found)

    def _recompute(
        self,
        place: int,
        old: float,
        text: str,
        before: Figures,
        after: Figures,
        opening: float | None,
    ) -> float | None:
        """By the rule that gave its old figure. None if none does, and NaN if it now has none."""
        named = next(filter(None, (parse_statistic(t or "") for t in self.rows[place])), None)
        for function in [named] if named else ["sum", "mean"]:
            for span in self._list_spans(place):
                values, new = _slice_figures(before, span), _slice_figures(after, span)
                is_telling = named or function == "sum" or len(set(values)) > 1
                if values and is_telling and _is_about(old, values, function, text):
                    if not new and function not in ("sum", "count"):
                        return math.nan
                    figure = _FUNCTIONS[function](new)
                    was_rounded = not math.isclose(old, _FUNCTIONS[function](values))
                    return round(figure, _count_decimals(text)) if was_rounded else figure
        values = [opening or 0, *_slice_figures(before, (-1, place))]
        if opening and values[1:] and _is_about(old, values, "sum", text):  # a closing balance
            return opening + math.fsum(_slice_figures(after, (-1, place)))
        return None

    def _list_spans(self, place: int) -> Iterator[tuple[float, float]]:
        """The rows that a total may be of, from the fewest to the most."""
        above = self._borders[: self.group_of(place)]
        if above and place - above[-1] == 1 and max(self.rows) == place:  # below a last subtotal
            above = []
        yield from ((border, place) for border in above[::-1][:_MOST_GROUPS_BACK])
        yield -1, place
        if place == min(self.rows):
            yield place, math.inf

    def _fetch_figures(self, relation: str, index: int) -> Figures:
        rows = f"FROM {relation} WHERE {PLACE} NOT NULL AND TRY_CAST(v{index} AS DOUBLE) NOT NULL"
        return self._copy.fetch(f"SELECT {PLACE}, v{index}::DOUBLE {rows} ORDER BY {PLACE}")


def _slice_figures(figures: Figures, span: tuple[float, float]) -> list[float]:
    start, end = (bisect_left(figures, (place, -math.inf)) for place in span)
    return [value for _, value in figures[start:end]]


def _count_decimals(text: str) -> int:
    found = re.search(r"[.,](\d\d?|\d{4,})\D*$", text)
    return len(found[1]) if found else 0


def _is_about(figure: float, values: Sequence[float], function: str, text: str) -> bool:
    """Whether a figure is that function of these values, as far as its text has digits."""
    digit = 10 ** -_count_decimals(text)
    reach = tolerance(len(values)) if function == "sum" else 0.5001 * digit
    return math.isclose(figure, _FUNCTIONS[function](values), rel_tol=1e-9, abs_tol=reach)
