"""Looking over a table. Code fetches its rows, which come with a digest, for the general loop."""

from datetime import date, timedelta

from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.strategies.sources import choose_file
from onbelay.runtime.strategies.steps import Steps, ToGeneralLoop, call, make_calls
from onbelay.tools.tables.grids import quoted
from onbelay.tools.tables.schema.outline import Line

_DAY = timedelta(days=1)
_ALL, _OTHER = "none", "a named date, month or year"


def analysis(context: Context, run: RunState) -> Steps:
    tables = [file for file in context.ranking.files if file.is_data]
    if not tables or {"analyse", "draw_chart"}.isdisjoint(context.approaches):
        return
    if not (tables[0].score or all(not file.score for file in context.ranking.files)):
        return
    if "analyse" in context.approaches and _is_by_a_document(context):
        return
    file = choose_file(context, tables, prompts.PICK_TO_READ)
    if file and "analyse" in context.approaches and (sql := _rows(context, file.tables[0])):
        yield from make_calls(context, [call("query_database", sql=sql)])
    raise ToGeneralLoop("query_database", *_other_tools(context))


def _other_tools(context: Context) -> list[str]:
    intent = context.task.intent
    if not intent.changing_jobs:
        return ["run_python"]
    if "analyse" not in context.approaches:
        return ["draw_chart"]
    is_text = all(path.endswith((".md", ".txt")) for path in intent.to_change)
    return ["write_report"] if is_text else ["write_report", "draw_chart", "write_file"]


def _is_by_a_document(context: Context) -> bool:
    """A question that names one is a query with that document's rule, and no open search."""
    documents = (file for file in context.ranking.files if file.text and not file.tables)
    return not context.task.intent.changing_jobs and any(file.name_terms for file in documents)


def _rows(context: Context, table: Line) -> str | None:
    """All of them, or those of the period that the goal names relative to today."""
    sql = f"SELECT * FROM {table.name}"
    dated = [column for column in table.description.columns if column.low]
    if len(dated) != 1:
        return sql
    known = periods(context.task.day)
    options = [_ALL, *known, _OTHER]
    if (
        period := context.choose(f"{prompts.PICK_PERIOD} {', '.join(options)}", options)
    ) not in known:
        return sql if period == _ALL else None
    name, (first, last) = dated[0].name, known[period]
    day = name if name.isidentifier() else quoted(name)
    cast = "" if dated[0].type == "DATE" else "::DATE"
    return f"{sql} WHERE {day}{cast} BETWEEN '{first}' AND '{last}'"


def periods(today: date) -> dict[str, tuple[date, date]]:
    """Each with its first and last day."""
    monday, first = today - timedelta(today.weekday()), today.replace(day=1)
    before = first.replace(month=(today.month - 1) // 3 * 3 + 1) - _DAY
    return {
        "yesterday": (today - _DAY, today - _DAY),
        "this week": (monday, monday + 6 * _DAY),
        "last week": (monday - 7 * _DAY, monday - _DAY),
        "this month": (first, (first + 31 * _DAY).replace(day=1) - _DAY),
        "last month": ((first - _DAY).replace(day=1), first - _DAY),
        "last quarter": (date(before.year, before.month - 2, 1), before),
        "this year": (date(today.year, 1, 1), date(today.year, 12, 31)),
        "last year": (date(today.year - 1, 1, 1), date(today.year - 1, 12, 31)),
    }
