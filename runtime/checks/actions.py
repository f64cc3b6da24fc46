"""Testing an action against what the run has really seen and done."""

import re
from typing import Protocol

from onbelay.runtime.actions import Action, AskHuman, FinalAnswer, calls_of
from onbelay.runtime.checks import claims
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.overview import MOST_NAMES
from onbelay.tools.calling.calls import Call, Failure
from onbelay.tools.calling.results import as_text
from onbelay.tools.tables.values.units import units_in
from onbelay.tools.text.display import some
from onbelay.tools.tool import Tool

DATA_SUFFIXES = (".txt", ".md", ".csv", ".json", ".ini", ".conf", ".cfg", ".toml", ".yaml", ".yml")
_ID_NAME = re.compile(r"(?i:(?:^|_)id)$|[a-z]I[dD]$")
_WRITTEN = {"write_file": "content", "write_report": "text", "edit_file": "new"}


class Check(Protocol):
    def __call__(self, action: Action, run: RunState, context: Context) -> Failure | None:
        """Why the action must not stand, in words for the model."""


def change_was_made(action: Action, run: RunState, context: Context) -> Failure | None:
    intent, dependencies = context.task.intent, context.dependencies
    wanted = intent.changing_jobs and not intent.is_open and dependencies.sees_files
    by_own_tool = run.tools_used().intersection(dependencies.own_tools)
    if isinstance(action, FinalAnswer) and wanted and not run.changed() and not by_own_tool:
        return Failure(error_code="not_done", message=prompts.NOT_DONE)
    return None


def chain_was_begun(action: Action, run: RunState, context: Context) -> Failure | None:
    """Told to follow a chain, a model may ask the user where it ends."""
    asks_at_once = isinstance(action, AskHuman) and not run.steps and context.is_for_own_tools
    if asks_at_once and context.is_chain:
        return Failure(error_code="not_done", message=prompts.NOT_BEGUN)
    return None


def inputs_have_a_source(action: Action, run: RunState, context: Context) -> Failure | None:
    made_up = [value for call in calls_of(action) for value in made_up_in(call, run, context)]
    message = prompts.NOT_GIVEN.format(claims=some(made_up))
    return Failure(error_code="not_given", message=message) if made_up else None


def figures_have_a_source(action: Action, run: RunState, context: Context) -> Failure | None:
    """Those written into a data file. With nothing read, it writes freely and not from data."""
    texts = (
        str(call.input.get(_WRITTEN.get(call.tool_name, ""), ""))
        for call in calls_of(action)
        if run.attempts() and str(call.input.get("path")).endswith(DATA_SUFFIXES)
    )
    made_up = [figure for text in texts for figure in unsupported(text, run, context)]
    message = prompts.UNSUPPORTED_FIGURE.format(claims=some(made_up))
    return Failure(error_code="unsupported_figure", message=message) if made_up else None


def inputs_are_no_stand_ins(action: Action, run: RunState, context: Context) -> Failure | None:
    own = [call for call in calls_of(action) if call.tool_name in context.dependencies.own_tools]
    sources = sources_of(run, context) if own else ""
    lacking = [
        f"the {name}"
        for call in own
        for name, value in call.input.items()
        if claims.is_a_stand_in(value, name, sources)
    ]
    message = prompts.NOT_GIVEN.format(claims=some(lacking))
    return Failure(error_code="stand_in", message=message) if lacking else None


def answer_has_a_source(action: Action, run: RunState, context: Context) -> Failure | None:
    if not isinstance(action, FinalAnswer):
        return None
    if all("stored" in tool.needs for tool in context.dependencies.tools.values()):
        return None
    answer = as_text(action.answer)
    invented = unsupported(answer, run, context)
    if run.attempts():
        invented += claims.strangers(answer, run.goal, sources_of(run, context))
    elif invented and not units_in(answer) and context.is_general_knowledge:
        return None  # what the model knows of the world has no source here
    message = prompts.UNSUPPORTED.format(claims=some(invented))
    return Failure(error_code="unsupported", message=message) if invented else None


CHECKS: tuple[Check, ...] = (
    change_was_made,
    chain_was_begun,
    inputs_have_a_source,
    figures_have_a_source,
    inputs_are_no_stand_ins,
    answer_has_a_source,
)


def objection(action: Action, run: RunState, context: Context) -> Failure | None:
    if not context.dependencies.aids.checks:
        return None
    return next(filter(None, (check(action, run, context) for check in CHECKS)), None)


def takes_an_id(tool: Tool) -> bool:
    return any(map(_ID_NAME.search, tool.parameters.get("required", ())))


def made_up_in(call: Call, run: RunState, context: Context) -> list[str]:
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
