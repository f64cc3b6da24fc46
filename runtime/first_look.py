"""The first step, where a rule can take it: a model would spend seconds on it."""

from datetime import date

from onbelay.runtime import goals
from onbelay.runtime.actions import Action, AskHuman, GiveUp, calling
from onbelay.runtime.briefing import Briefing
from onbelay.runtime.prompt import prompts
from onbelay.runtime.recall import dictation
from onbelay.runtime.topic import Topic
from onbelay.tools.calls import Call
from onbelay.tools.changes.sightings import stamp
from onbelay.tools.tables.grids import quoted
from onbelay.tools.tables.outline import Line
from onbelay.tools.text import some

_MOST_READ = 3
_SHORT = 2000  # bytes: about one page
_LONGEST_QUERY = 300


def first_action(briefing: Briefing, topic: Topic) -> Action | None:
    subject, kinds = briefing.subject, briefing.mandate.kinds
    if not briefing.own and briefing.sees_files and not briefing.task.clarified:
        if not dictation.split(briefing.task.goal)[1]:
            return GiveUp(reason=prompts.NO_MEMORY)
        if subject.vague and not briefing.task.known:
            return AskHuman(question=prompts.WHAT)
        if subject.which and kinds and kinds <= {"move", "delete"}:
            return AskHuman(question=prompts.WHICH.format(names=some(subject.files, 8)))
    calls = [call for call in _calls(briefing, topic) if call.tool_name in briefing.built_in]
    return calling(calls) if calls else None


def _calls(briefing: Briefing, topic: Topic) -> list[Call]:
    subject, facts, kinds = briefing.subject, briefing.facts, briefing.mandate.kinds
    filing = kinds and kinds <= {"move", "delete"}
    if topic == "general" or briefing.builds_on_parts or (filing and "by_text" not in facts):
        return []
    if topic == "tables" and "edit" not in kinds:
        tables = briefing.overview.tables
        tables = [t for t in tables if t.tables[0].file in subject.files] or tables
        sql = _rows(tables[0], briefing.task.goal, briefing.day)
        wanted = "analysis" in facts and len(tables) == 1
        return [Call(tool_name="query_database", input={"sql": sql})] * wanted
    whole = "edit" in kinds or "summary" in facts
    files = subject.named or (subject.files if whole and not subject.files[1:] else [])
    if not files and not subject.files[1:] and not facts & {"counting", "superlative"}:
        tiny = [name for name in subject.files if _size(briefing, name) <= _SHORT // 3]
        files = tiny if tiny == briefing.overview.documents else []
    short = "chain" in facts or all(_size(briefing, name) <= _SHORT for name in files)
    if files and short and len(files) <= _MOST_READ:
        return [Call(tool_name="read_file", input={"path": name}) for name in files]
    exact = "counting" in facts or ("edit" in kinds and "adding" not in facts)
    query = (exact and subject.literal) or subject.query.strip()
    if "trouble" in facts and not exact and any(n.endswith(".log") for n in subject.files):
        query += " error"  # a log's word for it
    if "listing" in facts and "superlative" in facts:
        return [Call(tool_name="list_files")]
    if facts & {"summary", "words"} or not query or len(query) > _LONGEST_QUERY:
        return []
    if files:
        return [
            Call(tool_name="search_files", input={"query": query, "path": n})
            for n in files[:_MOST_READ]
        ]
    searchable = briefing.overview.documents and briefing.overview.complete
    return [Call(tool_name="search_files", input={"query": query})] * bool(searchable)


def _size(briefing: Briefing, name: str) -> int:
    return (stamp(briefing.root / name) or (0, 0))[1]


def _rows(table: Line, goal: str, today: date) -> str:
    """All of a table, or of the period that the goal names. A long result comes with a digest."""
    dated = [column for column in table.description.columns if column.low]
    periods = list(goals.periods(goal, today))
    sql = f"SELECT * FROM {table.name}"
    if len(dated) == len(periods) == 1:
        name, (_, first, last) = dated[0].name, periods[0]
        day = (name if name.isidentifier() else quoted(name)) + "::DATE" * (dated[0].type != "DATE")
        sql += f" WHERE {day} BETWEEN '{first}' AND '{last}'"
    return sql
