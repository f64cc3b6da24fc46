"""A run as one turn of a conversation: what was asked, what came of it, and what can be done."""

from pydantic import Field

from onbelay.runtime.journal.state import RunState
from onbelay.runtime.journal.storage.place import Place
from onbelay.runtime.prompt.prompts import UNDO
from onbelay.runtime.server.scheduler import Scheduler
from onbelay.runtime.server.views import RunView, view_state
from onbelay.runtime.traces.answers import split_answer, without_verdict
from onbelay.runtime.traces.changes import ChangedFile, RunChanges
from onbelay.runtime.ui.markdown import Node, to_nodes

_MOST_FILES = 6


class Turn(RunView):
    goal: str
    started: float
    seconds: float = 0
    """Of work, up to `as_of`."""
    as_of: float = 0
    said: list[str] = Field(default_factory=list)
    """The user's answers and corrections."""
    nodes: list[Node] = Field(default_factory=list)
    """The answer, as Markdown."""
    report: str | None = None
    """In place of `nodes`, the answer to a change, which has lines of a diff."""
    files: list[ChangedFile] = Field(default_factory=list)
    """The first of those that it changed, or that its draft would change."""
    file_count: int = 0
    is_draft: bool = False
    notes: list[str] = Field(default_factory=list)
    """What else there is to know of the draft."""
    problem: str | None = None
    """Why the last reply to it had no effect."""
    is_partial: bool = False
    """Whether the user accepted only some of the draft."""
    stale: list[str] = Field(default_factory=list)
    """Files of the draft that were changed since, so that it cannot be applied."""
    was_refused: bool = False
    taken_back: bool = False
    """Whether it was undone, if only in part."""
    undone: bool = False
    can_undo: bool = False
    can_save: bool = False
    """As a skill."""
    skill: str | None = None
    """The saved one that it followed."""
    guidance: tuple[str, ...] = ()
    can_resume: bool = False


def load_turn(scheduler: Scheduler, run_id: str) -> Turn:
    job, history = scheduler.job(run_id), scheduler.history(run_id)
    run = RunState.of(history) if history else None
    view = dict(view_state(run_id, job, run))
    if run is None:
        assert job
        return Turn(**view, goal=job.goal, started=job.queued_at, as_of=job.queued_at)
    turn = Turn(**view, goal=run.start.goal, started=run.start.at, seconds=run.seconds)
    turn.said = [*run.answers, *run.sent_back]
    if turn.status in ("queued", "running"):
        assert job
        turn.as_of = max(history[-1].at, job.queued_at)
        return turn
    if turn.approval:  # a draft's calls and its diff may be large, and have a route of their own
        call = turn.approval.call.model_copy(update={"input": {}})
        shown = "" if run.draft and turn.approval.paths else turn.approval.preview
        update = {"call": call, "preview": shown, "paths": turn.approval.paths[:1]}
        turn.approval = turn.approval.model_copy(update=update)
    if turn.answer and run.changed():
        report = without_verdict(turn.answer, run)
        turn.report = report.replace(UNDO.format(run=run_id), "").strip()
    elif turn.answer:
        turn.nodes = to_nodes(split_answer(turn.answer, run))
    changes = RunChanges(run, Place.of())
    turn.files, turn.file_count = changes.files[:_MOST_FILES], len({f.path for f in changes.files})
    turn.is_draft, turn.is_partial = changes.is_draft, bool(run.only)
    turn.notes = [*dict.fromkeys(n for one in run.draft if one.drafted for n in one.drafted.notes)]
    turn.problem = scheduler.refusals.get(run_id)
    turn.was_refused = run.approved is False
    turn.undone, turn.can_undo = run.undone, bool(run.applications) and not run.undone
    turn.taken_back, turn.guidance = run.taken_back, run.start.guidance
    turn.skill = run.skill.name if run.skill else None
    turn.can_save = turn.status == "done" and run.calls > 0 and not (run.taken_back or run.skill)
    turn.stale = [] if run.applying else changes.find_stale()[:_MOST_FILES]
    is_closed = run.is_over or run.taken_back or turn.stale or turn.status == "limit"
    turn.can_resume = not (is_closed or run.question or turn.approval)
    return turn
