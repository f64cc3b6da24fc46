"""A CSV or TSV file, cut into fields as they stand, so that those not edited keep their bytes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from onbelay.tools.errors import ToolError
from onbelay.tools.tables.editing.sheet import Edit, Sheet
from onbelay.tools.tables.editing.spelling import Value
from onbelay.tools.tables.grids import DECLARED, FORMULA, NATIVE, separator_of
from onbelay.tools.tables.numbers import is_number
from onbelay.tools.text_form import TextForm


@dataclass(frozen=True)
class _Record:
    fields: list[str]
    end: str


class Delimited:
    def __init__(self, path: str, table: str, data: bytes) -> None:
        self._form = TextForm.of(path, data)
        text = self._form.text_to_edit(data)
        declared = re.match(rf"{DECLARED}\r?\n", text)
        self._top, text = (declared[0], text[declared.end() :]) if declared else ("", text)
        separator = declared[1] if declared else separator_of(text[:250_000])
        self._separator = separator.replace(NATIVE, "\t" if path.lower().endswith(".tsv") else ",")
        self._records = list(_records(path, text, separator))
        cells = [list(map(_unquoted, record.fields)) for record in self._records]
        self.sheets = [Sheet.of(table, cells, separator)]

    def edited(self, sheet: Sheet, edit: Edit) -> bytes:
        records = self._records
        if sheet.totals:
            edit.notes.append("Its row of totals was left as it is.")
        usual_end = next((record.end for record in records if record.end), "\n")
        # The rows fill the places of those that are left, so that a sort moves only rows.
        places = sorted(place for place, _ in edit.rows if place is not None)
        slots, added = dict(zip(places, edit.rows, strict=False)), edit.rows[len(places) :]
        lines: list[tuple[str, str]] = []
        for place, record in enumerate(records):
            if place in slots:
                lines.append((self._row(sheet, edit, *slots[place]), record.end))
            elif place == sheet.header:
                lines.append((self._line(record.fields, edit, edit.headings(sheet)), record.end))
            elif place in sheet.totals:
                lines.append((self._line(record.fields, edit, {}), record.end))
            elif place not in sheet.rows:
                lines.append((self._separator.join(record.fields), record.end))
            if place == sheet.end:
                lines += [(self._row(sheet, edit, *row), usual_end) for row in added]
        text = "".join(line + (end or usual_end) for line, end in lines[:-1])
        text += "".join(line + (end if records[-1].end else "") for line, end in lines[-1:])
        return self._form.encode(self._top + text)

    def _row(self, sheet: Sheet, edit: Edit, place: int | None, values: dict[int, Value]) -> str:
        texts = {i: edit.spelled(sheet, place, i, value) for i, value in values.items()}
        if place is None:
            texts = dict.fromkeys(range(len(edit.columns)), "") | texts
        return self._line(self._records[sheet.end if place is None else place].fields, edit, texts)

    def _line(self, fields: list[str], edit: Edit, texts: dict[int, str]) -> str:
        """These fields in the edit's columns, with new texts quoted like what they replace."""
        width = len(self.sheets[0].columns)
        if not texts and [old for old, _ in edit.columns] == list(range(width)):
            return self._separator.join(fields)
        fields = fields + [""] * (width - len(fields))
        written = []
        for index, (old, _) in enumerate(edit.columns):
            field = "" if old is None else fields[old]
            written.append(self._field(texts[index], field) if index in texts else field)
        return self._separator.join(written + fields[width:])

    def _field(self, text: str, like: str) -> str:
        text = f"'{text}" if re.match(FORMULA, text) and not is_number(text) else text
        lead = like[: len(like) - len(like.lstrip(" "))]
        needs_quotes = set(text) & {'"', "\r", "\n", self._separator}
        if needs_quotes or like.lstrip(" ").startswith('"'):
            return lead + '"' + text.replace('"', '""') + '"'
        return lead + text


def _records(path: str, text: str, separator: str) -> Iterator[_Record]:
    plain = f"[^{re.escape(separator)}\r\n]*"
    field = re.compile(
        f'( *"(?:[^"]|"")*+"{plain}|(?! *"){plain})({re.escape(separator)}|\r\n?|\n|\\Z)'
    )
    position, fields = 0, list[str]()
    while position < len(text) or fields:
        if (found := field.match(text, position)) is None:
            raise ToolError("unreadable", f"{path} has a quote that is never closed. Mend that.")
        position = found.end()
        fields.append(found[1])
        if found[2] != separator:
            yield _Record(fields, found[2])
            fields = []


def _unquoted(field: str) -> str:
    if not (field := field.lstrip(" ")).startswith('"'):
        return field
    inside, _, rest = field[1:].rpartition('"')
    return inside.replace('""', '"') + rest
