"""A file's cells, as rows of strings."""

import csv
import datetime
import io
import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path
from typing import TextIO

from onbelay.tools.files.long_text import open_text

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
SEPARATOR_LINE = r'(?i:"?sep=(.)"? *)'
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
    has_formulas: bool = False
    """That were never calculated."""
    left: int = 0
    """How many empty columns of its sheet stand before its first."""
    sums: frozenset[tuple[int, int]] = frozenset()
    """The row and column of each formula that sums up cells above it."""


@contextmanager
def open_delimited(path: Path, separator: str = "") -> Iterator[Grid]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    with open_text(path) as file:
        sample = file.read(_CHUNK)
        if "\0" in sample:
            raise ValueError("it is a binary file. Save it as CSV, or give it its real extension")
        file.seek(0)
        if declared := re.fullmatch(SEPARATOR_LINE, sample[:20].partition("\n")[0].rstrip("\r")):
            file.readline()
        separator = declared[1] if declared else separator or detect_separator(sample)
        yield Grid(_read_rows(file, separator), separator)


def _read_rows(file: TextIO, separator: str) -> Iterator[list[str]]:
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


def detect_separator(sample: str) -> str:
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
        every = [len(row) for row in islice(reader, 200)]
        widths = list(filter(None, every))
        counts = Counter(width for width in widths if width > 1)
        is_rare = counts.total() * 2 < len(widths) and not _has_table_block(every)
        return 0 if not counts or (widths[0] == 1 and is_rare) else max(counts.values())

    best = max("\t;|,", key=score)
    return best if score(best) else NATIVE


def _has_table_block(widths: list[int]) -> bool:
    """Whether some lines are a table: equally wide, and wide or set off by blank lines."""
    runs = [(0, 0), *((width, len([*run])) for width, run in groupby(widths)), (0, 0)]
    return any(
        count > 2 and (width > 2 or (width == 2 and not (above[0] or below[0])))
        for above, (width, count), below in zip(runs, runs[1:], runs[2:], strict=False)
    )


def copy_first_lines(path: Path, scratch: Path, size: int) -> Path:
    with path.open("rb") as file:
        head = file.read(size)
    end = max(head.rfind(b"\n"), head.rfind(b"\r")) + 1 or len(head)
    end += head[end : end + 1] == b"\0" and end % 2  # the other half of a character in UTF-16
    (start := scratch / path.name).write_bytes(head[:end])
    return start


def has_tabs(path: Path) -> bool:
    """Whether a text is a table: nearly all of its first lines have equally many tabs."""
    with path.open("rb") as file:
        start = file.read(20_000)
    lines = [line for line in start.replace(b"\0", b"").splitlines()[:50] if line.strip()]
    counts = Counter(line.count(b"\t") for line in lines if line.strip().count(b"\t"))
    most = max(counts.values(), default=0)
    return most >= 2 and most >= 0.7 * len(lines) - 1 and not re.match(rb"\W*\d", lines[0])


def list_database_tables(path: Path) -> list[str]:
    with closing(_connect(path)) as database:
        query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
        return [name for (name,) in database.execute(query) if not name.startswith("sqlite_")]


@contextmanager
def open_database_table(path: Path, name: str) -> Iterator[Grid]:
    with closing(_connect(path)) as database:
        cursor = database.execute("SELECT * FROM " + quoted(name))
        header = [column[0] for column in cursor.description]
        rows = (list(map(format_cell, row)) for row in cursor)
        yield Grid(chain([header], rows), has_layout=False)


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


def format_cell(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float() if value.is_integer() and abs(value) < 1e18:
            return f"{NATIVE}{int(value)}"
        case int() | float():
            return f"{NATIVE}{value!r}"
        case datetime.timedelta() if value.days > 0:
            minutes, seconds = divmod(round(value.total_seconds()), 60)
            return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case bytes():
            return f"({len(value)} bytes)"
        case datetime.datetime() if value.time() == datetime.time():
            return str(value.date())
    return str(value)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
