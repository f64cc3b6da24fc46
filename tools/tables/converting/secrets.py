"""Hiding a table's secrets before anything is made of it."""

import json
import re
from collections.abc import Mapping
from itertools import pairwise

from onbelay.tools.access.secrets import (
    HINT,
    REDACTED,
    is_secret_field,
    may_be_secret_field,
    redact_value,
)
from onbelay.tools.tables.cells import literal, unpivot_sql
from onbelay.tools.tables.engine import Database, create_lookup, fetch_column, fetch_types
from onbelay.tools.tables.grids import NATIVE

_VALUE = re.compile("(?i)value|wert|valeur|valor|值")


def names_a_value(name: str) -> bool:
    """As the second column of a list of settings does."""
    return bool(_VALUE.fullmatch(name))


def hide_secrets(database: Database, names: Mapping[str, str]) -> list[str]:
    """Make the view `data` from the view `source`, and give the cells that differ in it.

    What such a cell held stays beside it, as `{cell}_source`.
    """
    types = {cell: str(kind) for cell, kind in fetch_types(database, "source").items()}
    shown: dict[str, str] = {}
    joins = []
    texts = unpivot_sql("source", [cell for cell in names if types[cell] == "VARCHAR"])
    query = f"SELECT DISTINCT cell FROM {texts} WHERE regexp_matches(value, ?)"
    hinted = set(fetch_column(database, query, HINT))
    for cell, name in names.items():
        kind = types[cell]
        if is_secret_field(name) and kind != "BOOLEAN":
            shown[cell] = f"if({cell} IS NULL, NULL, {literal(REDACTED)})"
        elif kind == "VARCHAR" and cell not in hinted and not may_be_secret_field(name):
            continue
        elif kind == "VARCHAR" or kind.endswith("]") or kind.startswith(("STRUCT", "MAP", "JSON")):
            text = cell if kind == "VARCHAR" else f"to_json({cell})::VARCHAR"
            if _look_up_secrets(database, cell, name, text):
                joins.append(f"LEFT JOIN hidden_{cell} ON hidden_{cell}.key = {text}")
                hidden = f"hidden_{cell}.shown"
                hidden = hidden if kind == "VARCHAR" else f"TRY_CAST({hidden}::JSON AS {kind})"
                shown[cell] = f"if(hidden_{cell}.key IS NULL, {cell}, {hidden})"
    cells = list(names)
    for label, cell in pairwise(cells):
        paired = len(cells) == 2 or names_a_value(names[cell])
        textual = types[label] == types[cell] == "VARCHAR"
        if paired and textual and (labels := _find_secret_labels(database, label, cell)):
            named = f"{label} IN ({', '.join(map(literal, labels))}) AND {cell} IS NOT NULL"
            shown[cell] = f"if({named}, {literal(REDACTED)}, {shown.get(cell, cell)})"
    selected = [f"{shown.get(column, column)} AS {column}" for column in types]
    selected += [f"source.{cell} AS {cell}_source" for cell in shown]
    order = "ORDER BY row" if joins else ""
    database.execute(
        f"CREATE VIEW data AS SELECT {', '.join(selected)} FROM source {' '.join(joins)} {order}"
    )
    return list(shown)


def _look_up_secrets(database: Database, cell: str, name: str, text: str) -> bool:
    """Make the table `hidden_{cell}` of the values that hold a secret, if there are any."""
    hint = "." if may_be_secret_field(name) else HINT
    suspects = database.execute(
        f"SELECT DISTINCT {text} FROM source WHERE regexp_matches({text}, ?)", [hint]
    )
    found = {}
    while batch := suspects.fetchmany(10_000):
        for (written,) in batch:
            value = written if text == cell else json.loads(written)
            if (hidden := redact_value({name: value})[name]) != value:
                found[written] = hidden if text == cell else json.dumps(hidden)
    if found:
        create_lookup(database, f"hidden_{cell}", found, "value ->> '$' AS shown")
    return bool(found)


def _find_secret_labels(database: Database, label: str, cell: str) -> list[str]:
    """In a list of settings, the names of the secret ones. Beside figures alone they are topics."""
    query = f"SELECT DISTINCT {label} FROM source WHERE regexp_matches({label} || ':', ?)"
    labels = list(filter(is_secret_field, fetch_column(database, query, HINT)))
    words = f"FROM source WHERE NOT regexp_full_match({cell}, '{NATIVE}?[-0-9.,% ]+') LIMIT 1"
    return labels if labels and database.execute(words).fetchall() else []
