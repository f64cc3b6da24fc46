"""Checking a query, and mending the slips that have only one meaning."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

from onbelay.tools.errors import ToolError
from onbelay.tools.tables import grids
from onbelay.tools.tables.cells import literal
from onbelay.tools.tables.engine import (
    Database,
    fetch_column,
)
from onbelay.tools.tables.grids import quoted
from onbelay.tools.tables.schema.catalogue import compact_key

LONGEST = 20_000
_MOST_STATEMENTS = 8
_STRING = r"'(?:[^']|'')*'"
_NAME = r'"(?:[^"]|"")*"'
_COLUMN = rf"(?:\w+\.)?(?:\w+|{_NAME})"
_SUFFIX = "|".join(suffix[1:] for suffix in sorted(grids.SUFFIXES))
# Of PostgreSQL's to_char.
_DATE_PARTS = {"YYYY": "%Y", "YY": "%y", "MM": "%m", "DD": "%d", "MONTH": "%B", "MON": "%b"}
_DATE_PARTS |= {"DAY": "%A", "DY": "%a", "HH24": "%H", "MI": "%M", "SS": "%S"}
_DATE_PART = f"(?i:{'|'.join(_DATE_PARTS)})"
_OTHER_DIALECTS = re.compile(
    rf"\bread_(?:csv|json|parquet|xlsx)(?:_auto)?\s*\(\s*'(?P<read>[^']*)'[^()]*\)"
    rf"|(?P<keyword>\b(?:from|join|update|into|table)\s+)"
    rf"(?P<path>[\w./*-]+\.(?:{_SUFFIX})|order|group)(?![\w.])"
    rf"|(?P<lead>\b(?:where|and|or|not|when)[\s(]+)(?P<cell>{_COLUMN}|trim\({_COLUMN}\))"
    r"(?=\s*(?:=|<>|!=)\s*''(?!'))"
    r"|\b(?P<owner>order|group)(?=\.\w)"
    r"|(?P<part>\bextract\(\w+ from )(?='\d{4}-\d\d-\d\d'\))"
    r"|(?P<today>\bcurrent_date\b(?:\(\))?|\b(?:curdate|today)\(\)|\bdate\('now'\))"
    r"|\bto_char\((?P<date>(?:[^()]|\([^()]*\))+?),\s*"
    rf"'(?P<form>(?:{_DATE_PART}|[-/.,: ])+)'\)"
    r"|(?P<cast>::\s*|\bas\s+(?=\w+\s*\)))(?:numeric|decimal)\b(?!\s*\()"
    r"|(?<![\w\])'\"])\[(?![^][]* for )(?P<bracketed>[^\W\d][^][,'\":]*)\]"
    rf"|`(?P<ticked>[^`]*)`|{_STRING}|{_NAME}",
    re.IGNORECASE,
)
_PURE_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "json_each", "json_tree"}
_READ_ONLY = "Only one SELECT is allowed: tables cannot be changed."


def normalise_sql(sql: str, today: date | None, longest: int = LONGEST) -> str:
    """Files are read our way however they are named, and other dialects' habits are taken."""

    def mend(match: re.Match[str]) -> str:
        if match["today"]:
            return f"DATE '{today}'" if today else "current_date"
        if match["cell"]:  # an empty cell is NULL, and people call it ''
            return f"{match['lead']}coalesce({match['cell']}::VARCHAR, '')"
        if match["part"]:
            return f"{match[0]}DATE "
        if match["date"]:
            form = re.sub(_DATE_PART, lambda part: _DATE_PARTS[part[0].upper()], match["form"])
            return f"strftime({normalise_sql(match['date'], today, longest)}, '{form}')"
        if match["cast"]:  # DuckDB's own would keep only three decimals
            return f"{match['cast']}DECIMAL(24,8)"
        name = next(filter(None, match.group("read", "path", "owner", "ticked", "bracketed")), "")
        return (match["keyword"] or "") + quoted(name) if name else match[0]

    if len(sql) > longest:
        raise ToolError("too_large", f"The query is over {longest} characters.", "Shorten it.")
    return _OTHER_DIALECTS.sub(mend, sql.encode(errors="replace").decode())


def split_statements(sql: str) -> list[str]:
    """A weak caller puts two questions in one call."""
    if len(sql) > LONGEST or "--" in sql or "/*" in sql:
        return [sql]
    parts = re.findall(rf"(?:{_STRING}|{_NAME}|[^;])+", sql)
    found = [part.strip() for part in parts if part.strip()]
    selects = all(re.match(r"(?i)select|with|from", part) for part in found)
    return found if selects and 1 < len(found) <= _MOST_STATEMENTS else [sql]


def list_tables(database: Database, sql: str) -> list[tuple[str, str]]:
    """Each schema and table in a query. Raises unless it only reads."""
    statements = database.extract_statements(sql)
    if [statement.type.name for statement in statements] != ["SELECT"]:
        raise ToolError("read_only", _READ_ONLY, "")
    tree = json.loads(fetch_column(database, "SELECT json_serialize_sql(?)", sql)[0])
    if tree["error"]:
        raise ToolError("read_only", _READ_ONLY, "")
    names = []
    for node in _walk_nodes(tree):
        kind = str(node.get("type"))
        if kind.endswith("_QUERY_NODE"):  # a COPY or DELETE inside WITH
            raise ToolError("read_only", _READ_ONLY, "")
        if kind == "TABLE_FUNCTION":
            if (function := node["function"].get("function_name")) not in _PURE_TABLE_FUNCTIONS:
                raise ToolError("not_allowed", f"{function} is not allowed.", "Name a table.")
        elif kind in ("BASE_TABLE", "SHOW_REF") and node.get("table_name"):
            names.append((node.get("schema_name", ""), node["table_name"]))
    return list(dict.fromkeys(names))


def _walk_nodes(tree: Any) -> Iterator[dict[str, Any]]:
    waiting = [tree]
    while waiting:
        if isinstance(item := waiting.pop(), dict):
            yield item
            waiting += item.values()
        elif isinstance(item, list):
            waiting += item


def repair_query(sql: str, error: str, columns: Sequence[str]) -> tuple[str, str]:
    """For a query that failed with this error: the query with its one repair, if any, and a note.

    Another spelling of a column needs no note, as the tables are shown with such names.
    """
    if "must appear in the GROUP BY" in error and not re.search(r"(?i)group by|limit", sql):
        unordered = re.sub(r"(?is)\s+order by [^()]*$", "", sql)
        return unordered, "The ORDER BY was left out, as the result is one row."
    missing = re.search(r'[Cc]olumn (?:named )?"(.+?)"', error.partition("\n")[0])
    if missing is None:
        return sql, ""
    wrong = missing[1]
    alike = {name for name in columns if compact_key(name) == compact_key(wrong) and name != wrong}
    if len(alike) == 1:
        pattern, right = rf"(?<!\w){re.escape(wrong)}(?![\w(])", quoted(alike.pop())
        found = rf"(?P<hit>{re.escape(quoted(wrong))}|{pattern})|{_STRING}|{_NAME}"
        return re.sub(found, lambda m: right if m["hit"] else m[0], sql, flags=re.IGNORECASE), ""
    found = rf"(?P<lead>(?:[=<>]|\b(?:i?like|between|and|in\s*\())\s*){re.escape(quoted(wrong))}"
    note = f"There is no column {quoted(wrong)}, so that was taken for the text {literal(wrong)}."
    return re.sub(found, lambda m: m["lead"] + literal(wrong), sql, flags=re.IGNORECASE), note
