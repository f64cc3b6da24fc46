"""Rows as a file that reads back as they were, and that a spreadsheet will not run."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from onbelay.tools.access.secrets import REDACTED, redact
from onbelay.tools.errors import ToolError
from onbelay.tools.tables.cells import format_digits, is_amount
from onbelay.tools.tables.grids import FORMULA, NATIVE
from onbelay.tools.tables.querying.answer import MOST_ROWS, Answer, Cell
from onbelay.tools.tables.saving.formats import WRITERS
from onbelay.tools.tables.values.dates import TIME, spellings
from onbelay.tools.tables.values.numbers import Numbers, extract_digits, is_doubtful

FORMATS = (".csv", ".tsv", *WRITERS)
_FORMULA = re.compile(FORMULA)
_DIGITS = re.compile(r"[.,]?\d(?:[\d.,'’\s]*\d)?")


def format_csv(rows: Iterable[Sequence[Any]], separator: str = ",") -> tuple[str, bool]:
    """The text, and whether any of it had to get a `'` in front."""
    text, disarmed = io.StringIO(), False
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    quoting = csv.writer(text, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in rows:
        written = []
        for given in row:
            cell = given if isinstance(given, Cell) else Cell(given)
            spelled = cell.saved
            if not is_amount(cell.value) and _FORMULA.match(spelled):
                spelled, disarmed = f"'{spelled}", True
            written.append(spelled)
        if any("\r" in cell for cell in written):  # the writer quotes only the line end it uses
            quoting.writerow(written)
        else:
            writer.writerow(written)
    return text.getvalue(), disarmed


def format_result(answer: Answer, suffix: str) -> tuple[str | bytes, bool]:
    """A whole result in one of the `FORMATS`, and whether any text got a `'` in front."""
    rows = list(answer.cells()) if answer.count <= MOST_ROWS else []
    if len(rows) < answer.count:
        raise ToolError("too_large", f"That is over {MOST_ROWS:,} rows or 20 MB.", "Save fewer.")
    for index in range(len(answer.names)):
        cells = [row[index] for row in rows]
        if _numbers_would_be_misread(cells):
            cells = list(map(_use_decimal_point, cells))
        elif _dates_would_be_misread(cells):
            cells = list(map(_use_iso_date, cells))
        for row, cell in zip(rows, cells, strict=True):
            row[index] = cell
    if suffix in WRITERS:
        content, disarmed = WRITERS[suffix](answer.names, rows), False
    else:
        content, disarmed = format_csv([answer.names, *rows], "," if suffix == ".csv" else "\t")
    secrets = (cell for row in rows for cell in row if REDACTED in str(cell.value))
    hidden = sum(REDACTED not in cell.text for cell in secrets if cell.text)
    if hidden and (
        suffix in WRITERS or redact(str(content), f"saved{suffix}").count(REDACTED) < hidden
    ):
        raise ToolError(
            "not_allowed",
            "The rows hold secrets, which would no longer be known as such in the new file.",
            "Keep the names of their columns, or leave them out.",
        )
    return content, disarmed


def _numbers_would_be_misread(cells: list[Cell]) -> bool:
    """Its file proved that 1.234 is a whole number. These cells together may say otherwise."""
    spelled = {(c.text, abs(float(c.value))) for c in cells if c.text and is_amount(c.value)}
    doubtful = [(text, value) for text, value in spelled if is_doubtful(text)]
    if not doubtful:
        return False
    points = Numbers([text for text, _ in spelled]).points or {"."}
    return any(float(extract_digits(text, p)) != value for text, value in doubtful for p in points)


def _use_decimal_point(cell: Cell) -> Cell:
    if not cell.text or not is_amount(cell.value) or cell.text.startswith(NATIVE):
        return cell
    digits = _DIGITS.sub(format_digits(repr(abs(cell.value))), cell.text, count=1)
    return replace(cell, text=digits)


def _dates_would_be_misread(cells: list[Cell]) -> bool:
    """They may come from files with different orders of day and month."""
    dated = (cell for cell in cells if cell.text and isinstance(cell.value, date))
    days = {(re.sub(TIME, "", cell.text or ""), str(cell.value)[:10]) for cell in dated}
    orders = [{o for o, d in spellings(text).items() if str(d) == day} for text, day in days]
    return {"day"} in orders and {"month"} in orders


def _use_iso_date(cell: Cell) -> Cell:
    if not cell.text or not isinstance(cell.value, date):
        return cell
    time = re.search(TIME, cell.text)
    return replace(cell, text=f"{cell.value:%Y-%m-%d}{time[0] if time else ''}")
