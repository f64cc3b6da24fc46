"""Testing an action against what the run has really seen and done."""

import re

from onbelay.runtime.actions import Action, FinalAnswer, calls_of
from onbelay.runtime.checks import claims
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.folder.overview import MOST_NAMES
from onbelay.tools.calling.calls import Call, Failure
from onbelay.tools.calling.results import as_text
from onbelay.tools.tables.values.units import units_in
from onbelay.tools.text.display import some

_DATA_SUFFIXES = (".txt", ".md", ".csv", ".json", ".ini", ".conf", ".cfg", ".toml", ".yaml", ".yml")
_ID_NAME = re.compile(r"(?i:(?:^|_)id)$|[a-z]I[dD]$")
_WRITTEN = {"write_file": "content", "write_report": "text", "edit_file": "new"}


def objection(action: Action, run: RunState, context: Context) -> Failure | None:
    """Why the action must not stand, in words for the model."""
    if not context.dependencies.aids.checks:
        return None
    if isinstance(action, FinalAnswer):
        return _lacks_the_change(run, context) or _lacks_a_source(action, run, context)
    made_up = [value for call in calls_of(action) for value in _made_up_ids(call, run, context)]
    message = prompts.NOT_GIVEN.format(claims=some(made_up))
    return Failure(error_code="not_given", message=message) if made_up else None


def doubt_about_figures(action: Action, run: RunState, context: Context) -> str | None:
    """Those written into a data file. With nothing read, it writes freely and not from data."""
    texts = (
        str(call.input.get(_WRITTEN.get(call.tool_name, ""), ""))
        for call in calls_of(action)
        if run.attempts() and str(call.input.get("path")).endswith(_DATA_SUFFIXES)
    )
    made_up = [figure for text in texts for figure in unsupported(text, run, context)]
    return f"No result shows {some(made_up)}." if made_up else None


def _lacks_the_change(run: RunState, context: Context) -> Failure | None:
    intent, dependencies = context.task.intent, context.dependencies
    wanted = intent.changing_jobs and not intent.is_open and dependencies.sees_files
    if wanted and not (run.changed() or run.tools_used().intersection(dependencies.own_tools)):
        return Failure(error_code="not_done", message=prompts.NOT_DONE)
    return None


def _lacks_a_source(action: FinalAnswer, run: RunState, context: Context) -> Failure | None:
    if all("stored" in tool.needs for tool in context.dependencies.tools.values()):
        return None
    if not (invented := unsupported(answer := as_text(action.answer), run, context)):
        return None
    if not run.attempts() and not units_in(answer) and context.is_general_knowledge:
        return None  # what the model knows of the world has no source here
    message = prompts.UNSUPPORTED.format(claims=some(invented))
    return Failure(error_code="unsupported", message=message)


def _made_up_ids(call: Call, run: RunState, context: Context) -> list[str]:
    """Ids given to a user's tool that have no source."""
    if call.tool_name not in context.dependencies.own_tools:
        return []
    ids = [str(value) for name, value in call.input.items() if _ID_NAME.search(name)]
    sources = sources_of(run, context).replace(str(context.task.day), "", 1)  # which has no id
    return [value for value in ids if not claims.occurs(value, sources)]


def unsupported(text: str, run: RunState, context: Context) -> list[str]:
    operands = f"{_told(run, context)}\n{run.results_text(200)}"
    return claims.figures(text, sources_of(run, context), operands)


def sources_of(run: RunState, context: Context) -> str:
    queries = (str(attempt.call.input.get("sql", "")) for attempt in run.attempts())
    names = context.overview.by_name[:MOST_NAMES]  # among thousands, any figure would stand
    given = [context.box.instructions, str(context.task.day), *names, *queries]
    return "\n".join([*given, _told(run, context), run.results_text()])


def _told(run: RunState, context: Context) -> str:
    return "\n".join([run.typed, context.task.goal, *(note.text for note in context.task.known)])
