"""Questions to tables, charts of them, and reports."""

import re
from pathlib import PurePosixPath
from urllib.parse import quote

from onbelay.tools.calling.results import Digested
from onbelay.tools.errors import ToolError
from onbelay.tools.services import Services
from onbelay.tools.tables.cells import as_csv
from onbelay.tools.tables.querying.answer import Answer
from onbelay.tools.tables.querying.digest import summarise_rows
from onbelay.tools.tables.querying.loading import QuerySettings
from onbelay.tools.tables.querying.query import querying, run_query
from onbelay.tools.tables.querying.sql import split_statements
from onbelay.tools.tables.saving.charts import plan_chart, render_chart
from onbelay.tools.tables.saving.files import FORMATS, format_result
from onbelay.tools.tool import tool
from onbelay.tools.workspace import Workspace

NO_ROWS = "No rows."
_AGGREGATE = re.compile(r"(?i)\b(?:sum|avg|min|max)\s*\(")
_SECONDS = 600  # the first query reads the whole file, at about 1 GB a minute


@tool(risk="read", pure=True, needs=("table",), timeout=_SECONDS)
def query_database(sql: str, *, workspace: Workspace, services: Services) -> str | Digested:
    """Run a DuckDB SELECT on the tables.

    The file takings.csv is the table takings. Example: {"sql": "SELECT count(*) FROM takings"}

    Args:
        sql: One SELECT. SHOW TABLES lists the tables, and 'logs/*.csv' is several files as one.

    Returns:
        The rows as CSV. Notes in brackets say what was unusual in the file.
    """
    texts = []
    for one in (several := split_statements(sql)):
        with run_query(one, "show", workspace, services) as answer:
            text = _format_answer(answer, one)
            if len(answer.rows) < answer.count:
                text += f"\n[Only the first {len(answer.rows)} rows can be read.]"
            if len(several) == 1 and answer.rows and not services.step_budget().fits(text):
                return Digested(text, "\n".join([*_list_notes(answer), summarise_rows(answer)]))
        texts.append(text)
    return "\n".join(texts)


def _format_answer(answer: Answer, sql: str) -> str:
    """The sum of no rows is one NULL, which a weak caller reports as the answer."""
    summed = answer.rows == [(None,)] and (answer.names[0].endswith(")") or _AGGREGATE.search(sql))
    empty = not answer.rows or summed
    return "\n".join(
        [NO_ROWS if empty else as_csv([answer.names, *answer.rows]), *_list_notes(answer)]
    )


@tool(risk="write", needs=("table",), timeout=_SECONDS)
def draw_chart(sql: str, path: str, *, workspace: Workspace, services: Services) -> str:
    """Save a chart of a SELECT that gives labels and numbers.

    Example: {"sql": "SELECT day, sum(visits) FROM log GROUP BY day", "path": "visits.png"}

    Args:
        sql: Its first column labels the points. Dates give a line, and anything else bars.
        path: A .png or .svg file.
    """
    form = PurePosixPath(path).suffix.lower()[1:]
    if form not in ("png", "svg"):
        raise ToolError("bad_path", f"{path} is no picture's name.", "End it with .png or .svg.")
    with run_query(sql, "draw", workspace, services) as answer:
        chart = plan_chart(answer)
    workspace.write_bytes(path, render_chart(chart, form))
    lacking = form == "png" and chart.needs_other_fonts
    fonts = ["[Some characters cannot be drawn in a .png. Use .svg.]"] * lacking
    return "\n".join([f"Drew {chart.title} in {path}.", *_list_notes(answer), *fonts])


@tool(risk="write", needs=("table",), timeout=_SECONDS)
def write_report(
    path: str, chart_sql: str, text: str, *, workspace: Workspace, services: Services
) -> str:
    """Write a Markdown report, with a chart of a SELECT that gives labels and numbers.

    Args:
        path: A .md file. The chart is saved beside it.
        chart_sql: Such as SELECT day, sum(visits) FROM log GROUP BY day.
        text: The whole report. The chart is added below it.
    """
    report = PurePosixPath(workspace.paths.resolve(path))
    if report.suffix.lower() not in (".md", ".markdown", ".txt"):
        raise ToolError("bad_path", f"{path} is no Markdown file.", "End its name with .md.")
    with run_query(chart_sql, "draw", workspace, services) as answer:
        chart = plan_chart(answer)
    form = "svg" if chart.needs_other_fonts else "png"
    image = report.with_name(f"{report.stem}-chart.{form}")
    # A picture that the model links to does not exist, or would be fetched from the network.
    text = re.sub(r"!\[[^\]\n]*\]\([^)\n]*\)", "", text)
    text = re.sub(r"(?im)^(?:[-* ]*chart: )?\[insert .*(?:chart|graph).*\]$", "", text).strip()
    caption = re.sub(r"[^\w ,.-]", " ", chart.title)
    workspace.write_bytes(str(image), render_chart(chart, form))
    workspace.write_text(str(report), f"{text}\n\n![{caption}]({quote(image.name)})\n")
    return "\n".join([f"Wrote {report}, with a chart of {chart.title}.", *_list_notes(answer)])


@tool(risk="write", needs=("table",), timeout=_SECONDS)
def save_query(sql: str, path: str, *, workspace: Workspace, services: Services) -> str:
    """Save the rows of a SELECT as a file.

    Args:
        sql: One SELECT.
        path: A .csv, .tsv, .xlsx, .json, .jsonl, .md, .html or .txt file.
    """
    from onbelay.tools.tables.saving.kept_rows import describe_kept_rows

    if (suffix := PurePosixPath(path).suffix.lower()) not in FORMATS:
        raise ToolError("bad_path", f"{path} cannot hold rows.", f"Use: {', '.join(FORMATS)}.")
    with querying(workspace, QuerySettings.of(services)) as query, query.explaining(sql):
        answer = query.run(sql, "save")
        content, disarmed = format_result(answer, suffix)
        rows = describe_kept_rows(query, sql, answer.count)
    if workspace.paths.resolve(path) in (name for name, _, _ in workspace.shown):
        raise ToolError(
            "would_lose_content", f"{path} would lose its own layout.", "Save under another name."
        )
    if isinstance(content, bytes):
        workspace.write_bytes(path, content)
    else:
        workspace.write_text(path, content)
    notes = ["[Text that starts like a formula got a ' in front.]"] if disarmed else []
    return "\n".join([f"Saved {rows} to {path}.", *_list_notes(answer), *notes])


def _list_notes(answer: Answer) -> list[str]:
    return [f"[{note}]" for note in answer.notes]
