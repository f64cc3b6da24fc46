"""Rows as a CSV file that reads back as they were, and that a spreadsheet will not run."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from onbelay.tools.errors import ToolError
from onbelay.tools.secrets import REDACTED, redact
from onbelay.tools.tables.answer import Answer, Cell
from onbelay.tools.tables.cells import is_amount, saved_text
from onbelay.tools.tables.grids import FORMULA
from onbelay.tools.tables.numbers import Numbers, read_number

_FORMULA = re.compile(FORMULA)


def csv_file(rows: Iterable[Sequence[Any]]) -> tuple[str, bool]:
    """The text, and whether any of it had to get a `'` in front."""
    text, disarmed = io.StringIO(), False
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        written = []
        for given in row:
            cell = given if isinstance(given, Cell) else Cell(given)
            spelled = cell.spelled(saved_text(cell.value))
            if not is_amount(cell.value) and _FORMULA.match(spelled):
                spelled, disarmed = f"'{spelled}", True
            written.append(spelled)
        if any("\r" in cell for cell in written):  # the writer quotes only the line end it uses
            csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL).writerow(written)
        else:
            writer.writerow(written)
    return text.getvalue(), disarmed


def saved(answer: Answer) -> tuple[str, bool]:
    """A whole result, as `csv_file` gives it."""
    rows = list(answer.cells())
    if len(rows) < answer.count:
        raise ToolError("too_large", f"That is over {len(rows)} rows.", "Save fewer.")
    for index in range(len(answer.names)):
        if _would_be_misread([row[index] for row in rows]):
            for row in rows:
                row[index] = _with_decimal_point(row[index])
    text, disarmed = csv_file([answer.names, *rows])
    hidden = sum(
        REDACTED in str(c.value) and REDACTED not in (c.text or REDACTED)
        for row in rows
        for c in row
    )
    if hidden and redact(text, "saved.csv").count(REDACTED) < hidden:
        raise ToolError(
            "not_allowed",
            "The rows hold secrets, which would no longer be known as such in the new file.",
            "Keep the names of their columns, or leave them out.",
        )
    return text, disarmed


def _would_be_misread(cells: list[Cell]) -> bool:
    """Its file proved that 1.234 is a whole number. These cells alone may not."""
    texts = {cell.text: cell.value for cell in cells if cell.text and is_amount(cell.value)}
    numbers = Numbers(list(texts))
    if (doubtful := numbers.doubtful) is None or numbers.points:
        return False
    return float(read_number(doubtful, ".")) != abs(float(texts[doubtful]))


def _with_decimal_point(cell: Cell) -> Cell:
    if not cell.text or not is_amount(cell.value):
        return cell
    return replace(cell, text=cell.text.replace(".", "").replace(",", "."))
