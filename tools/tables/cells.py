"""A value as text: rounded to be shown, whole to be saved, or quoted for SQL."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import takewhile
from typing import Any

from onbelay.tools.tables.grids import NATIVE, quoted


def is_amount(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def cell_text(value: Any) -> str:
    """Twelve digits hide the noise of binary fractions. Cents are always kept."""
    if isinstance(value, float | Decimal) and 1e-6 <= (size := abs(float(value))) < 1e18:
        places = max(2, 11 - math.floor(math.log10(size)))
        return f"{value:.{places}f}".rstrip("0").rstrip(".")
    return "" if value is None else "0" if is_amount(value) and value == 0 else str(value)


def format_digits(number: str) -> str:
    """A number that a program printed, without an exponent or a needless `.0`."""
    exact = Decimal(number)
    if not exact.is_finite() or abs(exact.adjusted()) > 30:
        return number
    return format(exact, "f").removesuffix(".0")


def format_exact(value: Any) -> str:
    """Of a computed number, only binary noise is dropped: 0.1 + 0.2 is saved as 0.3."""
    if isinstance(value, float):
        short = f"{value:.12g}"
        return format_digits(short if float(short) == float(f"{value:.15g}") else repr(value))
    if isinstance(value, Decimal):
        return format_digits(str(value))
    return "" if value is None else str(value)


def format_stored(cell: str) -> str:
    """A cell of a grid, as a spreadsheet would show it."""
    if cell.startswith(NATIVE) and cell[1:].lstrip("-").replace(".", "", 1).isdigit():
        return format_exact(float(cell[1:])) if "." in cell else cell[1:]
    return cell.removeprefix(NATIVE)


def as_csv(rows: Iterable[Sequence[Any]]) -> str:
    """To be shown."""
    text = io.StringIO()
    cells = ([cell_text(v) if v is not None or row[1:] else "NULL" for v in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(cells)
    return text.getvalue().rstrip("\n")


def read_result(lines: list[str]) -> tuple[list[list[str]], int]:
    """The rows with which a query's result starts, and how many lines they take. Notes follow."""
    body = takewhile(lambda line: not (line[:1] == "[" and line[-1] == "]" and " " in line), lines)
    reader, table, length = csv.reader(f"{line}\n" for line in body), list[list[str]](), 0
    with suppress(csv.Error):
        for row in reader:
            if table and len(row or [""]) != len(table[0]):
                break
            table.append(row or [""])
            length = reader.line_num
    return table, length


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def unpivot_sql(relation: str, columns: Sequence[str], also: str = "") -> str:
    """SQL for text columns one under the other, as `cell` and `value`, without the NULLs.

    One query for all of them keeps a wide table from taking a query for each.
    """
    names = f"unnest([{', '.join(map(literal, columns))}]::VARCHAR[])"
    values = f"unnest([{', '.join(map(quoted, columns))}]::VARCHAR[])"
    if len(columns) == 1:
        names, values = literal(columns[0]), quoted(columns[0])
    every = f"SELECT {names} AS cell, {values} AS value, {also} FROM {relation}"
    return f"(FROM ({every}) WHERE value IS NOT NULL)"
