"""A question as SQL, asked in the plain form that models are trained on.

Inside a JSON string, a small model cannot settle on how to end, and adds conditions instead.
"""

import re
from calendar import monthrange
from collections.abc import Sequence

from onbelay.runtime.briefing import Briefing
from onbelay.runtime.journal.state import Attempt
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.client import ModelClient
from onbelay.runtime.recall.relevance import listed
from onbelay.tools.tables.catalogue import key
from onbelay.tools.tables.cells import literal
from onbelay.tools.tables.description import Column
from onbelay.tools.tables.grids import quoted
from onbelay.tools.tables.outline import MOST_COLUMNS, Line, column_name
from onbelay.tools.tables.sql import fuller
from onbelay.tools.text import stems

_FENCE = "```sql\n"
_QUERY = _FENCE + r"(SELECT|WITH)[^;`]+(;\n|```)"
_MOST_TOKENS = 200
_UNSUMMED = re.compile(r"(?is)select (\w+) from (?!.*\b(?:order|group|limit)\b)")
_HOW_MUCH = re.compile(r"(?i)how much (?:did|have|has)|\btotal\b")
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_FIRST_DAY = re.compile(
    r"""(?i)([\w."]+) = '([12]\d{3})-(0[1-9]|1[0-2])-01'"""
    r"""(?: (?:and|or) \1 = '\2-\3-(?:2[89]|3[01])')?"""
)
_NAMES_A_DAY = re.compile(r"(?i)\b(?:0?1(?:st)?|first|day|start|beginning)\b|\d\s*[日号]")
_TERMS = ("fact", "part", "turn", "input")
_MOST_VALUES = 8
_TYPES = {"VARCHAR": "TEXT", "BIGINT": "INT", "": "TEXT"}


def write_query(briefing: Briefing, client: ModelClient, failed: Sequence[Attempt]) -> str | None:
    goal = _question(briefing)
    tables = "\n".join(_definition(line, set(stems(goal))) for line in briefing.overview.tables)
    notes = listed([note for note in briefing.task.known if note.kind in _TERMS])
    given = {"today": briefing.today, "notes": notes, "goal": goal}
    turns = [prompts.SQL.format(tables=briefing.filtered(tables), **given)]
    for attempt in failed:
        if attempt.outcome and (result := attempt.outcome.result).status == "error":
            turns += [f"{_FENCE}{attempt.call.input['sql']};\n```"]
            turns += [prompts.SQL_AGAIN.format(error=result.message)]
    text = client.say(prompts.SQL_SYSTEM + briefing.instructions, turns, _QUERY, _MOST_TOKENS)
    lines = (line.strip() for line in (text or "").removeprefix(_FENCE).strip("`;\n ").split("\n"))
    sql = fuller(("\n" if "--" in (text or "") else " ").join(lines))
    return _whole_month(_summed(sql, briefing), briefing.task.goal) or None


def _summed(sql: str, briefing: Briefing) -> str:
    """Asked how much, a small model lists the amounts and then adds them up wrongly."""
    columns = (column for line in briefing.overview.tables for column in line.description.columns)
    amounts = {key(column.name) for column in columns if column.type == "DOUBLE"}
    listed = _UNSUMMED.match(sql)
    if listed and key(listed[1]) in amounts and _HOW_MUCH.search(briefing.task.goal):
        return f"SELECT sum({listed[1]}), count(*) AS rows{sql[listed.end(1) :]}"
    return sql


def _whole_month(sql: str, goal: str) -> str:
    """Asked about a month, a small model takes its first day, or its first and its last."""

    def widened(match: re.Match[str]) -> str:
        column, year, month = match[1], int(match[2]), int(match[3])
        named = re.search(rf"(?i)\b{_MONTHS[month - 1]}|(?<!\d){month}\s*月", goal)
        if not named or _NAMES_A_DAY.search(goal):
            return match[0]
        start, days = f"{year}-{month:02}", monthrange(year, month)[1]
        return f"{column} >= '{start}-01' AND {column} < DATE '{start}-01' + {days}"

    return _FIRST_DAY.sub(widened, sql)


def _question(briefing: Briefing) -> str:
    """The goal without where to save the rows, which the model would put into the query."""
    goal, tables = briefing.task.goal, briefing.overview.tables
    for name in briefing.mandate.destinations:
        saving = r"(?:,? (?:and|then) (?:put|save|write|store|export) (?:them|it|that))?"
        goal = re.sub(rf"{saving} (?:to|into|in|as) {re.escape(name)}", "", goal)
        goal = re.sub(r"(?i)\b(?:export|save|write|put)\b", "get", goal)
    if tables[1:] and re.search(r"(?i)n't\b|\b(?:never|not|no|without)\b|没有|从未", goal):
        goal += prompts.SQL_ABSENT
    wanted = set(stems(goal))
    for column in (column for line in tables for column in line.description.columns):
        named = [value for value in column.values if wanted.intersection(stems(value))]
        if named[1:] and re.search(r"(?i)differen|compar|\bthan\b|\bvs\b|versus|比", goal):
            return goal + prompts.SQL_COMPARE.format(column=column.name)
    return goal


def _definition(line: Line, wanted: set[str]) -> str:
    def name(plain: str) -> str:
        return plain if plain.isascii() or plain[0] == '"' else quoted(plain)

    def values(column: Column) -> str:
        repeats = len(column.values) * 2 <= (line.description.rows or 0)
        named = [value for value in column.values if wanted.intersection(stems(value))]
        if repeats and 0 < len(column.values) <= _MOST_VALUES:
            return f" CHECK IN ({', '.join(map(literal, dict.fromkeys([*named, *column.values])))})"
        return f" /* such as {', '.join(map(literal, named[:3]))} */" if named else ""

    columns = (
        f"  {name(column_name(column, line.description))} "
        f"{_TYPES.get(column.type, column.type)}{values(column)}"
        for column in line.description.columns[:MOST_COLUMNS]
    )
    return f"CREATE TABLE {name(line.name)} (\n" + ",\n".join(columns) + "\n);"
