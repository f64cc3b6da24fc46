"""A run as a client sees it."""

from typing import Any, Literal

from anyio.to_thread import run_sync
from pydantic import BaseModel

from onbelay.models.model import Usage
from onbelay.runtime.journal.events import Evidence
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.limits import Status
from onbelay.runtime.server.scheduler import Job, Scheduler, waiting_id
from onbelay.runtime.traces.narrate import describe_verdict
from onbelay.tools.changes.approval import Approval


class RunView(BaseModel):
    run_id: str
    status: Literal["queued", "running", "unfinished"] | Status
    answer: str | None = None
    reason: str | None = None
    question: str | None = None
    choices: tuple[str, ...] = ()
    """Some answers to the question."""
    approval: Approval | None = None
    wait_id: str | None = None
    turns_left_out: int = 0
    checked: bool = False
    verdict: str | None = None
    """Of a run that is done: whether it is checked, and why."""
    evidence: tuple[Evidence, ...] = ()
    steps: int = 0
    usage: Usage = Usage()


def view_run(scheduler: Scheduler, run_id: str) -> RunView:
    job, history = scheduler.job(run_id), scheduler.history(run_id)
    return view_state(run_id, job, RunState.of(history) if history else None)


def view_state(run_id: str, job: Job | None, run: RunState | None) -> RunView:
    known: dict[str, Any] = {"run_id": run_id} | (
        {"steps": run.count, "usage": run.usage} if run else {}
    )
    if job and not job.over:
        return RunView(status="running" if job.started else "queued", **known)
    if job and job.error:
        return RunView(status="failed", reason=str(job.error), **known)
    if run is None or run.end is None:
        return RunView(status="unfinished" if run else "cancelled", **known)
    known["turns_left_out"] = run.start.grounds.turns_left_out if run.start.grounds else 0
    known |= {"checked": run.end.checked, "evidence": run.end.evidence}
    known["verdict"] = describe_verdict(run.end) if run.end.status == "done" else None
    if wait_id := waiting_id(run):
        approval = run.asked and run.asked.approval
        known |= {"question": run.question, "approval": approval, "wait_id": wait_id}
        known["choices"] = run.choices
    return RunView(status=run.end.status, answer=run.end.answer, reason=run.end.reason, **known)


async def view_job(scheduler: Scheduler, job: Job) -> RunView:
    """Raises the job's error, if it has one."""
    if job.error:
        raise job.error
    return await run_sync(view_run, scheduler, job.run_id)
