"""From a table's changed copy to the edit of its file, and to the rows that a person is shown."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from onbelay.tools.access.secrets import REDACTED
from onbelay.tools.changes.changed_rows import MOST_SHOWN_ROWS, ChangedRow, ChangedRows
from onbelay.tools.tables.description import PLACE
from onbelay.tools.tables.editing.edit import Cells, Edit, value_error
from onbelay.tools.tables.editing.table_copy import AFTER, BEFORE, SECTION, TableCopy
from onbelay.tools.tables.editing.totals import Summaries
from onbelay.tools.tables.engine import fetch_column
from onbelay.tools.tables.grids import NATIVE, UNCALCULATED
from onbelay.tools.tables.schema.catalogue import Table
from onbelay.tools.tables.values.numbers import is_number
from onbelay.tools.text.display import plural, some


class Effect:
    def __init__(self, copy: TableCopy, order: Sequence[int], moves: Sequence[str]) -> None:
        """`order` has the numbers of the rows, if they are sorted. `moves` tell what was moved."""
        self._copy, self._summaries, self._moves = copy, Summaries(copy), moves
        self._columns = copy.list_columns()
        self.notes = self._summaries.notes
        self.edit = self._plan_sort(order) if order else self._plan_changes()

    def _plan_sort(self, order: Sequence[int]) -> Edit:
        """Each row stays in its group, above its own subtotal."""
        places = dict(self._copy.fetch(f"SELECT number, {PLACE} FROM {BEFORE}"))
        groups = defaultdict(list)
        for place in map(places.__getitem__, order):
            groups[self._summaries.group_of(place)].append(place)
        if len(groups) > 1 and not self._moves:
            self.notes.append(f"The rows were sorted within each of its {len(groups)} groups.")
        pairs = (pair for rows in groups.values() for pair in zip(sorted(rows), rows, strict=True))
        return Edit(order={place: row for place, row in sorted(pairs) if place != row})

    def _plan_changes(self) -> Edit:
        copy = self._copy
        headings = {
            index: copy.columns[index].name
            for index in self._columns
            if index not in copy.original or copy.original[index].name != copy.columns[index].name
        }
        if headings and not copy.extent.headers:
            if headings.keys() & copy.original.keys():
                raise value_error("The table has no header row, so its columns have no names.")
            self.notes.append("The table has no header row, so the new column has no name.")
        gone = f"SELECT {PLACE} FROM {BEFORE} ANTI JOIN {AFTER} USING (number) ORDER BY 1"
        removed = fetch_column(copy.database, gone)
        added = self._summaries.place_rows(copy.list_new_rows())
        cells: dict[int, Cells] = defaultdict(dict)
        touched = sorted({index for row in copy.changes.values() for index in row} - {SECTION})
        for index in touched:  # a cell may have been set, and set back
            old = f"old.t{index}" if index in copy.original else "NULL"
            for number, place in copy.fetch(
                f"""SELECT number, old.{PLACE} FROM {AFTER} AS new JOIN {BEFORE} AS old
                USING (number) WHERE new.t{index} IS DISTINCT FROM {old}"""
            ):
                cells[place][index] = copy.changes[number][index]
        dropped = [index for index in copy.extent.columns if index not in copy.columns]
        column_moves = self._plan_column_moves(dropped)
        return Edit(
            headings=headings,
            dropped=dropped,
            cells=dict(sorted(cells.items())),
            totals=self._summaries.update(self._columns if removed else touched, added),
            removed=removed,
            added=added,
            column_moves=column_moves,
            titles=self._find_titles() if column_moves else [],
        )

    def _plan_column_moves(self, dropped: Sequence[int]) -> dict[int, int]:
        right = max(self._copy.extent.columns) + 1
        old = [index for index in range(right) if index not in dropped]
        written = old + sorted(index for index in self._columns if index >= right)
        places = [written.index(index) for index in self._columns]
        moves = {a: b for a, b in zip(places, sorted(places), strict=True) if a != b}
        for place, texts in self._summaries.rows.items() if moves else ():
            cells = dict(zip(self._copy.extent.columns, texts, strict=True))
            first = [cells.get(index) for index in self._columns[:2]]
            if first[0] and not any(map(_is_a_word, first)) and any(map(_is_a_word, texts[:2])):
                self.notes.append(
                    f"The label of the total in row {place + 1} has left the first two columns, "
                    "so a query may take that row for data."
                )
                break
        return moves

    def _find_titles(self) -> list[int]:
        extent = self._copy.extent
        near = {section - distance for section in extent.sections for distance in (1, 2)}
        query = f"SELECT {PLACE} FROM {BEFORE} WHERE {PLACE} IN {[-1, *near]}"
        own = {*fetch_column(self._copy.database, query), *extent.summaries, *extent.headers}
        return sorted(place for place in near - own if place >= extent.start)

    def list_rowids(self) -> list[int]:
        """Of the rows of data as they then stand in the file. Empty if they are the same rows."""
        if not (self.edit.added or self.edit.removed):
            return []
        old = self._copy.fetch(f"SELECT {PLACE}, number FROM {AFTER} WHERE {PLACE} NOT NULL")
        new = [(row.after, row.number) for row in self.edit.added if not row.is_summary]
        return [number for _, number in sorted([*old, *new])]

    def describe(self, table: Table, with_totals: bool = True) -> ChangedRows:
        copy, edit = self._copy, self.edit
        changed = edit.cells | edit.totals if with_totals else edit.cells
        places = sorted({*changed, *edit.removed, *edit.order})[:MOST_SHOWN_ROWS]
        if (edit.dropped or edit.column_moves) and not places:
            first = f"SELECT {PLACE} FROM {BEFORE} LIMIT {MOST_SHOWN_ROWS}"
            places = fetch_column(copy.database, first)
        texts = self._fetch_texts([*places, *(edit.order[p] for p in places if p in edit.order)])
        removed, rows = set(edit.removed), []
        for place in places:
            new = self._format_row(texts[edit.order.get(place, place)], changed.get(place, {}))
            old = [*texts[place].values()]
            rows.append(ChangedRow(place + 1, old, None if place in removed else new))
        for count, row in enumerate(edit.added[: MOST_SHOWN_ROWS - len(rows)], 2):
            number = row.after - bisect_left(edit.removed, row.after + 1) + count
            rows.append(ChangedRow(number, None, self._format_row({}, row.cells)))
        return ChangedRows(
            path=table.file,
            sheet=table.part if not table.alone else "",
            old_header=[copy.original[index].name for index in copy.extent.columns],
            new_header=[copy.columns[index].name for index in self._columns],
            rows=rows,
            summary=self._summarise(),
        )

    def _fetch_texts(self, places: Iterable[int]) -> dict[int, dict[int, str]]:
        """The cells that these rows had, with their secrets hidden."""
        columns = self._copy.extent.columns
        shown = (f"if(contains(v{i}::VARCHAR, '{REDACTED}'), v{i}::VARCHAR, t{i})" for i in columns)
        query = f"SELECT {PLACE}, {', '.join(shown)} FROM {BEFORE} WHERE {PLACE} IN {[-1, *places]}"
        data = {place: texts for place, *texts in self._copy.fetch(query)}
        found: dict[int, dict[int, str]] = defaultdict(dict)
        for place, texts in (self._summaries.rows | data).items():
            for index, text in zip(columns, texts, strict=True):
                is_secret = text and place not in data and self._copy.original[index].secret
                plain = (text or "").lstrip(NATIVE).replace(UNCALCULATED, "")
                found[place][index] = REDACTED if is_secret else plain
        return found

    def _format_row(self, old: Mapping[int, str], new: Cells) -> list[str]:
        columns = self._copy.columns
        texts = {i: REDACTED if c.text and columns[i].secret else c.text for i, c in new.items()}
        return [texts.get(index, old.get(index, "")) for index in self._columns]

    def _summarise(self) -> str:
        edit, copy = self.edit, self._copy
        rows = plural(copy.count, "row")
        if edit.order:
            return some([*self._moves], 8) or f"{rows} sorted"
        counts = {"changed": len(edit.cells), "deleted": len(edit.removed)}
        parts = [f"{count} of {rows} {what}" for what, count in counts.items() if count]
        parts += [f"{plural(len(edit.added), 'row')} added"] * bool(edit.added)
        for index, name in edit.headings.items():
            old = copy.original.get(index)
            parts.append(f"column {old.name} renamed to {name}" if old else f"column {name} added")
        parts += [f"column {copy.original[index].name} dropped" for index in edit.dropped]
        parts += self._moves if edit.column_moves else []
        totals = sum(map(len, edit.totals.values()))
        return ", ".join(parts + [f"{plural(totals, 'total')} updated"] * bool(totals))


def _is_a_word(text: str | None) -> bool:
    return bool(text) and text != UNCALCULATED and not is_number(text or "")


def fingerprint_edit(edit: Edit, is_workbook: bool) -> str:
    """Equal for edits that write the same, whatever the case of a new heading.

    A text file holds only how its values are spelled.
    """

    def written(cells: Cells) -> list[object]:
        return [(i, c.text, c.value if is_workbook else None) for i, c in sorted(cells.items())]

    def of_rows(rows: Mapping[int, Cells]) -> list[object]:
        return [(place, written(cells)) for place, cells in sorted(rows.items())]

    added = [(row.after, written(row.cells)) for row in edit.added]
    headings = {place: name.casefold() for place, name in edit.headings.items()}
    rest = replace(edit, headings=headings, cells={}, totals={}, added=[])
    return repr((rest, of_rows(edit.cells | edit.totals), added))
