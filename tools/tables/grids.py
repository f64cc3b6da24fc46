"""A file's cells, as rows of strings."""

import csv
import datetime
import io
import re
import sqlite3
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TextIO

from onbelay.tools.documents import LARGEST_UNPACKED
from onbelay.tools.errors import ToolError
from onbelay.tools.tables.cells import every_digit
from onbelay.tools.tables.workbook import Markup
from onbelay.tools.text import encoding_of

DELIMITED = {".csv", ".tsv"}
WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
DATABASES = {".sqlite", ".sqlite3", ".db"}
JSON = {".json", ".jsonl", ".ndjson"}
SUFFIXES = DELIMITED | WORKBOOKS | DATABASES | JSON | {".parquet", ".log"}
NATIVE = "\x1f"
"""Starts a cell that the file itself stores as a number, so its point is no thousands mark."""
UNCALCULATED = "#UNCALCULATED"
"""Stands for a formula whose value the workbook does not hold."""
FORMULA = r"(?s)'*(?:[=\t\r]|@.*[(|!]|[-+](?:.*[^-0-9 .,%]|.*[0-9] *-+ *[0-9]))"
"""How a text starts that a spreadsheet would run, or that was made harmless with a `'`."""
DECLARED = r'(?i:"?sep=(.)"? *)'
"""A first line that names the separator."""
LONGEST_CELL = 1_000_000
_CHUNK = 1 << 18
_END = "\x1e"
_BARE_NUMBER = re.compile(r"[-\d. ]+(,\d+)?")


@dataclass(frozen=True)
class Grid:
    rows: Iterator[list[str]]
    separator: str = ""
    has_layout: bool = True
    """If not, the first row is the header and all the others are data."""
    notes: tuple[str, ...] = ()


def open_text(path: Path) -> TextIO:
    """The encoding is judged by the first part that is not plain ASCII."""
    with path.open("rb") as file:
        chunks = iter(lambda: file.read(_CHUNK) + file.readline(_CHUNK), b"")
        first = next(chunks, b"")
        telling = next((chunk for chunk in chain([first], chunks) if not chunk.isascii()), first)
    return path.open(encoding=encoding_of(telling), newline="")


@contextmanager
def delimited(path: Path) -> Iterator[Grid]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    with open_text(path) as file:
        sample = file.read(_CHUNK)
        if "\0" in sample:
            raise ValueError("it is a binary file. Save it as CSV, or give it its real extension")
        file.seek(0)
        if declared := re.fullmatch(DECLARED, sample[:20].partition("\n")[0].rstrip("\r")):
            file.readline()
        separator = declared[1] if declared else separator_of(sample)
        yield Grid(_rows(file, separator), separator)


def _rows(file: TextIO, separator: str) -> Iterator[list[str]]:
    # An open quote would swallow all that follows it. It then swallows the end mark too.
    reader = csv.reader(chain(file, [_END]), delimiter=separator, skipinitialspace=True)
    count = 0
    try:
        for count, row in enumerate(reader, 1):  # noqa: B007
            if row and row[-1].endswith(_END):
                if row == [_END]:
                    return
                break
            yield row
    except csv.Error:
        raise ValueError(
            f"row {count + 1} has a quote that is never closed, or a cell over 1 MB. Mend that row"
        ) from None
    raise ValueError(f"row {count} has a quote that is never closed. Mend that row")


def separator_of(sample: str) -> str:
    """The one that cuts the most rows into equally many cells. A comma loses a tie."""
    lines = [line for line in sample.splitlines()[:200] if line.strip()]
    if (
        lines[1:]
        and not set(lines[0]) & set(",;\t|")
        and all(map(_BARE_NUMBER.fullmatch, lines[1:]))
    ):
        return NATIVE  # one column, perhaps with decimal commas

    def score(separator: str) -> int:
        reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator)
        widths = [len(row) for _, row in zip(range(200), reader, strict=False) if row]
        counts = Counter(width for width in widths if width > 1)
        if not counts or (widths[0] == 1 and counts.total() * 2 < len(widths)):
            return 0
        return max(counts.values())

    best = max("\t;|,", key=score)
    return best if score(best) else NATIVE


def parts(path: Path) -> list[str]:
    """The sheets or tables that a file holds. A file that is one table gives one empty name."""
    if path.suffix.lower() in DATABASES:
        with closing(_connect(path)) as database:
            query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
            return [name for (name,) in database.execute(query) if not name.startswith("sqlite_")]
    if path.suffix.lower() in WORKBOOKS:
        from python_calamine import CalamineWorkbook

        _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            large = path.stat().st_size > 2_000_000  # too slow to look into for an overview
            return [n for n in book.sheet_names if large or book.get_sheet_by_name(n).width]
    return [""]


def _check_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > LARGEST_UNPACKED:
                raise ToolError("too_large", f"{path.name} unpacks to over 200 MB. Save it as CSV.")


@contextmanager
def sheet(path: Path, name: str) -> Iterator[Grid]:
    from python_calamine import CalamineWorkbook

    markup = Markup.of(path, name)
    uncalculated, signs = markup.uncalculated(), markup.signs()
    notes = ("Its formulas that give an error count as empty.",) if markup.has_errors else ()
    with CalamineWorkbook.from_path(path) as book:
        found = book.get_sheet_by_name(name)
        whole = found.merged_cell_ranges or uncalculated or signs
        rows = found.to_python(skip_empty_area=False) if whole else []
        for (top, left), sign in signs.items():
            value = rows[top][left] if top < len(rows) and left < len(rows[top]) else None
            if isinstance(value, int | float) and not isinstance(value, bool):
                rows[top][left] = _priced(value, sign)
        for top, left in uncalculated:
            rows += [[] for _ in range(top + 1 - len(rows))]
            rows[top] += [""] * (left + 1 - len(rows[top]))
            rows[top][left] = UNCALCULATED
        if uncalculated:
            width = max(map(len, rows))
            rows = [row + [""] * (width - len(row)) for row in rows]
        # A label that is merged down several rows holds for each. An amount must count once.
        for (top, left), (bottom, right) in found.merged_cell_ranges or ():
            if rows and left == right and top < len(rows) and left < len(rows[top]):
                for row in rows[top + 1 : bottom + 1] if top else ():
                    is_amount = (top, left) in signs or isinstance(rows[top][left], int | float)
                    row[left] = "" if is_amount else rows[top][left]
        cells = (list(map(cell_of, row)) for row in rows or found.iter_rows())
        yield Grid(cells, notes=notes)


def _priced(amount: float, sign: str) -> str:
    """Never with three decimals, so that its point is not taken for a thousands mark."""
    digits = every_digit(repr(amount))
    return f"{sign} {digits}0" if re.search(r"\.\d{3}$", digits) else f"{sign} {digits}"


@contextmanager
def database_table(path: Path, name: str) -> Iterator[Grid]:
    with closing(_connect(path)) as database:
        cursor = database.execute("SELECT * FROM " + quoted(name))
        header = [column[0] for column in cursor.description]
        yield Grid(chain([header], (list(map(cell_of, row)) for row in cursor)), has_layout=False)


def references(path: Path, name: str) -> dict[str, str]:
    """A database table's foreign keys: what each column points to."""
    with suppress(sqlite3.Error), closing(_connect(path)) as database:
        query = 'SELECT "from", "table", "to" FROM pragma_foreign_key_list(?)'
        rows = database.execute(query, [name])
        return {column: f"{table}({to})" if to else table for column, table, to in rows}
    return {}


def _connect(path: Path) -> sqlite3.Connection:
    # Plain read-only would leave -wal and -shm files behind. If they exist, they hold rows.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    return sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)


def cell_of(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float() if value.is_integer() and abs(value) < 1e18:
            return f"{NATIVE}{int(value)}"
        case int() | float():
            return f"{NATIVE}{value!r}"
        case bytes():
            return f"({len(value)} bytes)"
        case datetime.datetime() if value.time() == datetime.time():
            return str(value.date())
    return str(value)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
