"""A large CSV that is as plain throughout as it is at its start, read by DuckDB in one pass.

Each value is checked on the way. At the first that is not plain, the general conversion takes over.
"""

from itertools import pairwise
from pathlib import Path

from onbelay.tools.access.secrets import HINT, may_be_secret_field
from onbelay.tools.tables import grids
from onbelay.tools.tables.cells import literal
from onbelay.tools.tables.converting.secrets import names_a_value
from onbelay.tools.tables.description import MAYBE_TOTAL, Column, Description
from onbelay.tools.tables.engine import Database
from onbelay.tools.tables.grids import quoted
from onbelay.tools.tables.layout.totals import ANY_LABEL, may_be_no_data

LEAST_BYTES = 10_000_000
SAMPLE_BYTES = 500_000
# For each type, what shows that a text is exactly its value. {0} is the text, and {1} the value.
_EXACT = {
    "BIGINT": "{1}::VARCHAR = {0}",
    "DOUBLE": "isfinite({1}) AND {0} = rtrim({0}, ' ')",
    "DATE": "strlen({0}) = 10 AND {1} BETWEEN '1000-01-01' AND '9999-12-31'",
    "TIMESTAMP": "strlen({0}) = 19 AND {1} IS NOT NULL",
    "BOOLEAN": "lower({0}) IN ('true', 'false')",
}
_UNTIDY = r"^[\s\x{a0}\x{3000}\x{feff}\x1f']|[\s\x{a0}\x{3000}\x{feff}]$|^[，-：]"


def convert_whole(
    database: Database, path: Path, start: Description, target: Path
) -> Description | None:
    """`start` describes the file's first rows. The columns' values and ends are left to fill in."""
    import duckdb

    with grids.open_delimited(path) as grid:
        header = [cell.strip() for cell in next(grid.rows)]
    if not _is_plain(start) or header != [column.name for column in start.columns]:
        return None
    cells = {f"c{index}": column for index, column in enumerate(start.columns)}
    selected = [f"false AS {MAYBE_TOTAL}"]
    for cell, column in cells.items():
        selected.append(f"{_checked_cast_sql(cell, column)} AS {quoted(column.stored[''])}")
        if column.type == "DOUBLE":
            selected.append(f"{cell} AS {quoted(column.beside['text'])}")
    source = f"""read_csv({literal(path)}, columns = {dict.fromkeys(cells, "VARCHAR")},
        delim = {literal(start.separator)}, quote = '"', escape = '"', header = true,
        auto_detect = false, max_line_size = {grids.LONGEST_CELL}, hive_partitioning = false)"""
    try:
        query = f"SELECT {', '.join(selected)} FROM {source}"
        options = "FORMAT parquet, DICTIONARY_SIZE_LIMIT 2000, WRITE_BLOOM_FILTER false"  # quicker
        database.execute(f"COPY ({query}) TO {literal(target)} ({options})")
    except (duckdb.InvalidInputException, duckdb.ConversionException, duckdb.IOException):
        return None
    # Any other value is saved just as its text was.
    columns = [
        c if c.type == "DOUBLE" else c.model_copy(update={"beside": {}}) for c in start.columns
    ]
    return start.model_copy(update={"columns": tuple(columns), "extent": None})


def may_be_plain(path: Path) -> bool:
    is_a_pattern = bool(set(str(path)) & set("*?["))  # as DuckDB would take it
    if path.suffix.lower() not in grids.DELIMITED or is_a_pattern:
        return False
    if (size := path.stat().st_size) < LEAST_BYTES:
        return False
    with path.open("rb") as file:
        file.seek(max(size - 2000, 0))
        last = file.read().decode(errors="replace").strip().rpartition("\n")[2]
    with grids.open_delimited(path) as grid:
        return not may_be_no_data(last.replace('"', "").split(grid.separator))


def _is_plain(start: Description) -> bool:
    def is_plain(column: Column) -> bool:
        has_more = column.notes or column.units or column.zones or may_be_secret_field(column.name)
        return not has_more and (column.type == "VARCHAR" or column.type in _EXACT)

    may_be_settings = any(
        label.type == value.type == "VARCHAR"
        and (not start.columns[2:] or names_a_value(value.name))
        for label, value in pairwise(start.columns)
    )
    is_odd = start.notes or start.ambiguities or start.hides_secrets or may_be_settings
    return not is_odd and all(map(is_plain, start.columns))


def _checked_cast_sql(cell: str, column: Column) -> str:
    """A row with no first cell may be a total."""
    if column.type == "VARCHAR":
        odd = f"{_UNTIDY}|{HINT}" + (f"|^(?:{ANY_LABEL})$" if cell in ("c0", "c1") else "")
        value, is_exact = cell, f"NOT regexp_matches({cell}, {literal(odd)})"
        is_exact += f" AND {cell} <> {literal(column.name)}" if cell == "c0" else ""
    else:
        value = f"TRY_CAST({cell} AS {column.type})"
        is_exact = _EXACT[column.type].format(cell, value)
    may_be_empty = "false" if cell == "c0" else f"{cell} IS NULL"
    return f"if({is_exact} OR {may_be_empty}, {value}, error('not plain'))"
