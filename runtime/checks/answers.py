"""The last word of a run, where code knows better than the model what happened."""

from onbelay.runtime.actions import Action, FinalAnswer, GiveUp
from onbelay.runtime.checks import claims
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import examples
from onbelay.runtime.prompt.client import ModelClient
from onbelay.tools.changes.approval import classify
from onbelay.tools.results import as_text
from onbelay.tools.tables.query import SPLIT_BY_UNIT
from onbelay.tools.text import one_line, some

_LONGEST_JUDGED = 320  # characters
_LONGEST_SHOWN = 400
_DONE = {"create": "Created", "edit": "Changed", "move": "Moved", "delete": "Deleted"}


def is_refusal(client: ModelClient, text: str) -> bool:
    """Whether a reply only says that it cannot, or does not know.

    A very small model says so of any reply. If it does of a plain one, its word does not count.
    """

    def says_so(reply: str) -> bool:
        return client.classify(examples.REFUSAL, reply) == "cannot"

    return says_so(one_line(text, _LONGEST_JUDGED)) and not says_so(examples.PLAIN_REPLY)


def honest(answer: FinalAnswer, run: RunState, context: Context) -> Action:
    """A change is reported from its change set, and an apology is no answer."""
    if context.task.output or not context.dependencies.aids.checks:
        return answer
    said, tried = as_text(answer.answer), run.attempts()
    if run.changed():
        tells = context.task.intent.jobs[-1:] in (("look_up",), ("use_tools",))
        ending = outcome_of_changes(run, context)
        if tells and isinstance(ending, FinalAnswer):
            return FinalAnswer(answer=f"{said}\n{ending.answer}")
        return ending
    own = context.dependencies.own_tools
    only_failed = tried and not any(a.succeeded or a.call.tool_name in own for a in tried)
    if only_failed or is_refusal(context.client, said):
        return GiveUp(reason=said)
    return with_every_unit(answer, run, context)


def with_every_unit(answer: FinalAnswer, run: RunState, context: Context) -> FinalAnswer:
    """A model gives one currency's total as the whole. Then the rows are the answer."""
    rows = "".join(run.results()[-1:])
    figures = rows.partition("\n")[2].partition("\n[")[0]
    if SPLIT_BY_UNIT in rows and claims.figures(figures, as_text(answer.answer), "", 0):
        return FinalAnswer(answer=context.box.policy.filter_answer(rows))
    return answer


def outcome_of_changes(run: RunState, context: Context) -> FinalAnswer | GiveUp:
    """What was changed. If a change failed in the last step that tried any, the job is not done."""
    tools, clean = context.box.tools, context.box.policy.filter_answer
    made = [attempt for attempt in run.attempts() if attempt.changes and attempt.succeeded]
    lines = list(dict.fromkeys(_report(attempt, context) for attempt in made))
    for step in reversed(run.steps):
        changing = [
            attempt
            for attempt in step.attempts.values()
            if (tool := tools.get(attempt.call.tool_name)) and tool.risk != "read"
            if attempt.error_code != "repeated"
        ]
        if failed := [f"Not done: {attempt.text}" for attempt in changing if attempt.error_code]:
            return GiveUp(reason=clean("\n".join([*lines, *dict.fromkeys(failed)])))
        if changing:
            break
    return FinalAnswer(answer=clean("\n".join(lines)))


def _report(attempt: Attempt, context: Context) -> str:
    assert attempt.changes
    tool, given = context.box.tools.get(attempt.call.tool_name), attempt.call.input
    if tool is None or tool.runs_code or not tool.needs or {"move", "delete"} & {*tool.needs}:
        paths: dict[str, list[str]] = {}
        for kind, change, target in classify(attempt.changes):
            paths.setdefault(kind, []).append(
                f"{change.path} to {target}" if kind == "move" else target
            )
        return " ".join(f"{_DONE[kind]} {some(names)}." for kind, names in paths.items())
    shown = [
        f"{mark}{line}"
        for mark, key in (("- ", "old"), ("+ ", "new"), ("", "content"))
        for line in str(given.get(key, "")).splitlines()
    ]
    is_brief = sum(map(len, shown)) <= _LONGEST_SHOWN
    return "\n".join([attempt.text, *shown]) if is_brief else attempt.text
