"""The first step, where a rule can take it: a model would spend seconds on it."""

import re
from datetime import date
from pathlib import Path

from onbelay.runtime import goals
from onbelay.runtime.briefing import Briefing
from onbelay.tools.calls import Call
from onbelay.tools.sightings import stamp
from onbelay.tools.tables.grids import quoted
from onbelay.tools.tables.outline import Line
from onbelay.tools.text import stems

_MOST_READ = 3
_SHORT = 2000  # bytes: about one page
_ARITHMETIC = re.compile(r"\d\s*(?:[*×÷^+]|/ |% of|times|divided|plus|minus)\s*\d")


def first_calls(briefing: Briefing, root: Path, today: date) -> list[Call]:
    offered = {tool.name for tool in briefing.tools if tool.needs}
    return [call for call in _calls(briefing, root, today) if call.tool_name in offered]


def _calls(briefing: Briefing, root: Path, today: date) -> list[Call]:
    goal, mandate, overview = briefing.task.goal, briefing.mandate, briefing.overview
    facts, wanted = briefing.facts, set(stems(goal))
    if mandate.kinds & {"move", "delete"} and not mandate.kinds & {"edit", "create"}:
        return []
    tables = [line for line in overview.tables if wanted & set(stems(line.text))]
    if "analysis" in facts and len(candidates := tables or overview.tables) == 1:
        return [Call(tool_name="query_database", input={"sql": _rows(candidates[0], goal, today)})]
    readable = overview.files if "edit" in mandate.kinds else overview.documents
    named = [name for name in readable if mandate.names(name)][:_MOST_READ]
    short = [name for name in named if (stamp(root / name) or (0, 0))[1] <= _SHORT]
    if named and named == short:
        return [Call(tool_name="read_file", input={"path": name}) for name in named]
    tabled = {table.file for line in overview.tables for table in line.tables}
    query = goal
    for name in mandate.existing | mandate.missing:
        query = query.replace(name, "")
    if facts & {"summary", "words", "listing"} or tabled.intersection(named) or len(goal) > 300:
        return []
    if named:
        return [Call(tool_name="search_files", input={"query": query, "path": n}) for n in named]
    prose = [name for name in overview.documents if name not in tabled]
    if not prose or mandate.existing or not overview.complete or _ARITHMETIC.search(goal):
        return []
    # Search is for what the tables' names and values do not cover.
    in_tables = wanted & set(stems(" ".join(line.text for line in tables)))
    if len(in_tables) * 3 >= len(wanted):
        return []
    return [Call(tool_name="search_files", input={"query": query.strip() or goal})]


def _rows(table: Line, goal: str, today: date) -> str:
    """All of a table, or of the period that the goal names. A long result comes with a digest."""
    dated = [column.name for column in table.description.columns if column.low]
    periods = list(goals.periods(goal, today))
    sql = f"SELECT * FROM {table.name}"
    if len(dated) == len(periods) == 1:
        column = dated[0] if dated[0].isidentifier() else quoted(dated[0])
        timed = any(c.type != "DATE" for c in table.description.columns if c.low)
        sql += f" WHERE {column}{'::DATE' * timed} BETWEEN '{periods[0][1]}' AND '{periods[0][2]}'"
    return sql
