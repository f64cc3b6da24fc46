"""The last word of a run, where code knows better than the model what happened."""

from collections import Counter

from onbelay.runtime.actions import Action, FinalAnswer, GiveUp
from onbelay.runtime.checks import claims
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import examples, prompts
from onbelay.runtime.prompt.client import ModelClient
from onbelay.tools.access.permissions import lineage
from onbelay.tools.calling.results import as_text
from onbelay.tools.changes.change_set import ChangeSet
from onbelay.tools.review.report import ChangeReport
from onbelay.tools.tables.querying.query import SPLIT_BY_UNIT
from onbelay.tools.text.display import one_line, some

_LONGEST_JUDGED = 320  # characters
DRY_RUN = "This was a dry run, so none of that was applied."
_NO_CHANGE = "In the end, every file is as it was."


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
    rows = rows_with_every_unit(said, run)
    return FinalAnswer(answer=context.box.policy.filter_answer(rows)) if rows else answer


def rows_with_every_unit(answer: str, run: RunState) -> str | None:
    """The last result, to stand in for an answer that lacks one of its units."""
    rows = "".join(run.results()[-1:])
    return rows if lacks_a_unit(answer, rows) else None


def lacks_a_unit(answer: str, rows: str) -> bool:
    """A model gives one currency's total as the whole."""
    figures = rows.partition("\n")[2].partition("\n[")[0]
    return SPLIT_BY_UNIT in rows and bool(claims.figures(figures, answer, "", 0))


def outcome_of_changes(run: RunState, context: Context) -> FinalAnswer | GiveUp:
    """What was changed. If a change failed in the last step that tried any, the job is not done."""
    clean = context.box.policy.filter_answer
    if failed := _failed_changes(run, context):
        return GiveUp(reason=clean("\n".join(failed)))
    lines = _reports(run, context)
    checks = [check for step in run.steps[-1:] for check in step.checks if lines]
    lines += [check.source for check in checks if check.kind == "caveat"]
    lines += [left] if lines and (left := left_unchanged(run, context)) else []
    lines += afterword(run) if _NO_CHANGE not in lines[:1] else []
    return FinalAnswer(answer=clean("\n".join(lines)))


def left_unchanged(run: RunState, context: Context) -> str:
    """A sentence on the files that the goal names for changing, and that are as they were."""
    intent = context.task.intent
    if "organise" in intent.jobs or intent.is_open:
        return ""
    # In an edit, a name that no file has may be only an example.
    due = (p for p in intent.to_change if "create" in intent.jobs or context.box.paths.exists(p))
    names = {path.rpartition("/")[2] for path in due}
    left = {name for name in names if not any(path.endswith(name) for path in run.changed())}
    return f"Not changed: {some(sorted(left))}." if left else ""


def _failed_changes(run: RunState, context: Context) -> list[str]:
    tools = context.box.tools
    for step in reversed(run.steps):
        if step.number <= run.spare_steps and run.sent_back:  # the user has said how to go on
            break
        changing = [
            attempt
            for attempt in step.attempts.values()
            if (tool := tools.get(attempt.call.tool_name)) and tool.risk != "read"
            if attempt.error_code != "repeated"
        ]
        if failed := [f"Not done: {attempt.text}" for attempt in changing if attempt.error_code]:
            return list(dict.fromkeys(failed))
        if changing:
            break
    return []


def afterword(run: RunState) -> list[str]:
    """For an answer, which is given only once the draft is applied.

    A part of a plan has no id. It leaves this to the whole.
    """
    if not (run.changed() and run.start.run_id):
        return []
    return [DRY_RUN if run.is_dry else prompts.UNDO.format(run=run.start.run_id)]


def _reports(run: RunState, context: Context) -> list[str]:
    """Where several calls changed one file, only the sum of their changes is told."""
    times = Counter(path for attempt in run.draft for path in attempt.paths)
    alone = [one for one in run.draft if all(times[path] == 1 for path in one.paths)]
    lines = [_report(attempt, context) for attempt in run.applied + alone]
    told = {folder for attempt in alone for path in attempt.paths for folder in lineage(path)}
    if shared := times.keys() - told:
        workspace = context.dependencies.workspace()
        changes = (c for c in workspace.paths.draft.change_set().changes if c.path in shared)
        net = ChangeSet(changes=tuple(changes), folder_dates={}).with_renames(run.drafted_sets())
        report = ChangeReport(
            net,
            workspace.paths.root.joinpath,
            workspace.blobs,
            workspace.redaction,
            run.changed_rows(),
        )
        lines.append(context.box.policy.filter_result(report.summary()))
        others = (one.drafted for one in run.draft if one.drafted and one.paths[0] in shared)
        lines += [note for drafted in others if net.changes for note in drafted.notes]
    return list(dict.fromkeys(filter(None, lines))) or [_NO_CHANGE] * bool(shared)


def _report(attempt: Attempt, context: Context) -> str:
    """With what a built-in tool has noted below its first line. Of a table, that is news too."""
    report = attempt.outcome.report if attempt.outcome else ""
    tool = context.box.tools.get(attempt.call.tool_name)
    is_whole = tool is None or tool.runs_code or not tool.needs or tool.name == "replace_in_files"
    if report and is_whole:
        return report
    is_news = not report or (
        tool and "edit" not in tool.needs and {"table", "each"} & {*tool.needs}
    )
    return "\n".join(filter(None, [report, *attempt.text.split("\n")[0 if is_news else 1 :]]))
