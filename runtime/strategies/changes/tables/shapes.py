"""The everyday shapes of an edit to a table. The model names one, and its SQL can be no other."""

from collections.abc import Mapping

from onbelay.runtime.prompt.forms import escape_pattern

_QUOTED = r"""'[^'`]*'|"[^"`\n]*" """.strip()  # a value or a name may hold a semicolon
REST = rf"""([^;`'"]|{_QUOTED})+;"""
_NAME, _LABEL, _ROW = r'("[^"\n]{1,80}"|\w{1,80})', r"'[^'\n]{1,60}'", "[1-9][0-9]{0,6}"
_MOST_STATEMENTS = 8


def list_shapes(table: str, columns: Mapping[str, bool]) -> dict[str, str]:
    """The pattern of each. `columns` says for each name, as SQL has it, whether it has numbers."""
    table, names = escape_pattern(table), [escape_pattern(name) for name in columns]
    column = f"({'|'.join(names)})"
    several, altered = f"{column}(, {column})*", f"ALTER TABLE {table}"
    totals = [
        rf"((sum|avg|min|max|count|median)\({name}\)|NULL)" if has_numbers else "NULL"
        for name, has_numbers in zip(names, columns.values(), strict=True)
    ]
    totals[0] = f"({_LABEL}|{totals[0]})" if next(iter(columns.values())) else _LABEL
    return {
        "Change values": f"UPDATE {table} SET {column} ={REST}",
        "Empty a column": f"UPDATE {table} SET {column} = NULL;",
        "Add a row": rf"INSERT INTO {table} (\({several}\) )?(VALUES|SELECT){REST}",
        "Add a summary row": f"INSERT INTO {table} SELECT {', '.join(totals)} FROM {table};",
        "Add a column": f"{altered} ADD COLUMN {_NAME} [A-Z]{{3,9}};(\nUPDATE {table} SET{REST})?",
        "Delete rows": f"DELETE FROM {table}( WHERE{REST}|;)",
        "Delete duplicates": rf"DELETE FROM {table} WHERE rowid NOT IN "
        rf"\(SELECT (min|max)\(rowid\) FROM {table} GROUP BY {several}\);",
        "Delete a column": f"{altered} DROP COLUMN {column};",
        "Rename a column": f"{altered} RENAME COLUMN {column} TO {_NAME};",
        "Sort the rows": rf"SELECT \* FROM {table} ORDER BY{REST}",
        "Swap rows": f"SWAP ROWS {_ROW} AND {_ROW};",
        "Swap columns": f"SWAP COLUMNS {column} AND {column};",
        "Move a row": f"MOVE ROW {_ROW} TO {_ROW};",
        "Move a column": f"MOVE COLUMN {column} TO {_ROW};",
    }


def pattern_of(shapes: Mapping[str, str], may_mix: bool) -> str:
    """Left free to mix them, a small model goes on to changes that nobody asked for."""
    named = [f"{name}:\n{pattern}" for name, pattern in shapes.items()]
    kinds = ["|".join(named)] if may_mix else named
    return "|".join(f"({one})(\n({one})){{0,{_MOST_STATEMENTS - 1}}}" for one in kinds)
