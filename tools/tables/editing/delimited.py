"""Writing an edit into a CSV or TSV file. Fields that it does not change keep their bytes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import NamedTuple

from onbelay.tools.errors import ToolError
from onbelay.tools.tables.description import Extent
from onbelay.tools.tables.editing.edit import Cells, Edit, value_error
from onbelay.tools.tables.grids import FORMULA, LONGEST_CELL, NATIVE, SEPARATOR_LINE
from onbelay.tools.tables.values.numbers import is_number
from onbelay.tools.text.file_form import TextForm


class _Record(NamedTuple):
    line: str
    end: str


def write_delimited(
    name: str, data: bytes, separator: str, extent: Extent, rows: range, edit: Edit
) -> bytes:
    """`rows` are the places from the table's first row of data to its last."""
    form = TextForm.of(name, data)
    text = form.text_to_edit(data)
    declared = re.match(rf"{SEPARATOR_LINE}\r?\n", text)
    top = declared[0] if declared else ""
    file = _File(name, text[len(top) :], separator, extent)
    return form.encode(top + file.apply(rows, edit))


class _File:
    def __init__(self, name: str, text: str, separator: str, extent: Extent) -> None:
        mark = re.escape(separator)
        field = rf' *"(?:[^"]|"")*+"[^{mark}\r\n]*|(?! *")[^{mark}\r\n]*'
        self._field = re.compile(f"(?:^|{mark})({field})")
        self._records = list(_split_records(name, text, f"(?:{field})(?:{mark}(?:{field}))*+"))
        self._is_one_column = separator == NATIVE
        self._separator = separator.replace(NATIVE, "\t" if name.lower().endswith(".tsv") else ",")
        self._extent, self._right = extent, max(extent.columns) + 1
        first, *others = self._split(self._records[extent.top].line)
        self._is_spaced = bool(others) and {f[:1] for f in others} == {" "} != {first[:1]}
        """Whether a space follows each separator."""

    def apply(self, rows: range, edit: Edit) -> str:
        records, extent = self._records, self._extent
        usual_end = next((record.end for record in records if record.end), "\n")
        removed, added = set(edit.removed), defaultdict(list)
        pattern = [
            f[: len(f) - len(f.lstrip(' "'))] for f in self._split(records[rows.stop - 1].line)
        ]
        for row in edit.added:
            added[row.after].append(_Record(self._make_line(row.cells, pattern, edit), usual_end))
        texts = {place: _texts(cells) for place, cells in (edit.cells | edit.totals).items()}
        texts |= dict.fromkeys(extent.headers, edit.headings)
        is_reshaped = edit.dropped or any(index >= self._right for index in edit.headings)
        own = {*range(extent.top, extent.start), *extent.headers, *extent.summaries}
        written = []
        for place, (line, end) in enumerate(records):
            is_own = bool(line) and (place in own or place in rows) and place not in edit.titles
            moves = edit.column_moves if is_own else {}
            if place in edit.order:
                line = records[edit.order[place]].line
            elif (
                moves
                or texts.get(place)
                or (is_reshaped and (place in own or self._is_in(place, rows)))
            ):
                line = self._change_line(line, texts.get(place, {}), edit, moves)
            written += [_Record(line, end)] * (place not in removed) + added.get(place, [])
        if extent.has_neighbours and (removed or added or edit.order):
            written = list(self._keep_neighbours(written, usual_end))
        ends = [end or usual_end for _, end in written]
        ends[-1:] = [end if records[-1].end else "" for end in ends[-1:]]
        return "".join(record.line + end for record, end in zip(written, ends, strict=True))

    def _is_in(self, place: int, rows: range) -> bool:
        """Blank lines and the titles of sections are not."""
        if self._extent.has_neighbours:  # whose columns must all move alike
            return place >= self._extent.top
        is_a_title = any(0 < section - place < 3 for section in self._extent.sections)
        line = self._records[place].line
        return place in rows and bool(line) and not (is_a_title and not self._split(line)[1:])

    def _split(self, line: str) -> list[str]:
        first = self._field.match(line)
        assert first
        return [first[1], *self._field.findall(f"x{line[first.end() :]}")[1:]]

    def _change_line(
        self, line: str, texts: Mapping[int, str], edit: Edit, moves: Mapping[int, int]
    ) -> str:
        fields = self._split(line)
        new = sorted(index for index in edit.headings if index >= self._right)
        width = self._right if new or moves else max(texts, default=-1) + 1
        fields += [""] * (width - len(fields))
        kept = [
            self._quote(texts[index], field) if index in texts else field
            for index, field in enumerate(fields[: self._right])
            if index not in edit.dropped
        ]
        if self._is_one_column and new:  # its commas were no separators until now
            kept = [f'"{f}"' if self._separator in f and '"' not in f else f for f in kept]
        kept += [self._quote(texts.get(index, ""), "") for index in new]
        return self._separator.join(self._move_fields(kept, moves) + fields[self._right :])

    def _move_fields(self, fields: list[str], moves: Mapping[int, int]) -> list[str]:
        moved = list(fields)
        for old, new in moves.items():
            moved[new] = fields[old]
        if self._is_spaced and 0 in moves:  # the space belongs to the separator, and stays
            moved[0], moved[moves[0]] = moved[0].removeprefix(" "), f" {fields[0]}"
        return moved

    def _make_line(self, cells: Cells, pattern: list[str], edit: Edit) -> str:
        """Its fields are quoted and padded like those of the last row."""
        texts = dict.fromkeys(self._extent.columns, "") | _texts(cells)
        blank = [f'{start}"' if start.endswith('"') else start for start in pattern]
        blank = [field if field.strip(" ") in ("", '""') else "" for field in blank]
        return self._change_line(self._separator.join(blank), texts, edit, edit.column_moves)

    def _quote(self, text: str, like: str) -> str:
        if len(text) > LONGEST_CELL or "\0" in text:
            raise value_error("A cell holds at most 1 MB of text, and no null character.")
        is_formula = re.match(FORMULA, text) and not is_number(text)
        text = f"'{text}" if is_formula else text
        lead = like[: len(like) - len(like.lstrip(" "))]
        is_bare_number = self._is_one_column and is_number(text)
        needs_quotes = set(text) & {'"', "\r", "\n", self._separator} and not is_bare_number
        if needs_quotes or like.lstrip(" ").startswith('"'):
            return lead + '"' + text.replace('"', '""') + '"'
        return lead + text

    def _keep_neighbours(self, written: list[_Record], usual_end: str) -> Iterator[_Record]:
        """Only this table's cells move. The lines keep those to its left and right."""
        left, blank = min(self._extent.columns), _Record("", usual_end)
        width = len(self._split(written[self._extent.headers[0]].line))
        right = self._right + width - len(self._split(self._records[self._extent.headers[0]].line))
        for old, new in zip_longest(self._records, written, fillvalue=blank):
            outer, inner = (self._split(one.line) + [""] * width for one in (old, new))
            fields = outer[:left] + inner[left:right] + outer[self._right :]
            if old.line == new.line:
                yield old
            elif any(fields) or not (new is blank or old is blank):
                yield _Record(self._separator.join(fields[:width]), old.end)


def _texts(cells: Cells) -> dict[int, str]:
    return {index: cell.text for index, cell in cells.items()}


def _split_records(name: str, text: str, line: str) -> Iterator[_Record]:
    record = re.compile(rf'([^"\r\n]*+|{line})(\r\n?|\n|\Z)')
    position = 0
    while position < len(text):
        if (found := record.match(text, position)) is None:
            raise ToolError("unreadable", f"{name} has a quote that is never closed. Mend that.")
        position = found.end()
        yield _Record(found[1], found[2])
