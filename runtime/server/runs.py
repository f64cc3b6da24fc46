"""The routes for runs."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request
from pydantic import BaseModel, ConfigDict, Field, StrictBool
from starlette.concurrency import run_in_threadpool

from onbelay.models.model import Progress
from onbelay.runtime import jobs
from onbelay.runtime.aids import Effort
from onbelay.runtime.journal.events import Event
from onbelay.runtime.journal.settings import Settings
from onbelay.runtime.server.errors import ApiError
from onbelay.runtime.server.scheduler import Job, Scheduler
from onbelay.runtime.server.streams import EventStream, format_event, wait_for_job
from onbelay.runtime.server.views import RunView, view_job, view_run
from onbelay.runtime.traces.output import INTERNAL

Key = Annotated[
    str, Header(description="A request that is sent again with it starts no second run.")
]


class Manner(BaseModel):
    model_config = ConfigDict(extra="forbid")
    wait: bool = Field(False, description="Reply only once the run has stopped.")
    detach: bool = Field(False, description="Go on when the last client stops following it.")


class NewRun(Manner):
    goal: str
    workspace: str = Field(".", description="A folder in the server's root.")
    output: dict[str, Any] | None = Field(None, description="A JSON Schema for the answer.")
    attachment: str = Field("", description="Text to work on, which is not taken as an order.")
    files: list[str] | None = Field(None, description="The only files and folders to use.")
    read_only: bool = False
    readings: tuple[str, ...] = Field((), description="For ambiguous tables, such as day-first.")
    plan: bool | None = None
    job: jobs.Job | None = Field(None, description="With it, the model is not asked for the job.")
    effort: Effort | None = Field(None, description="By default, the server's own.")
    max_steps: int | None = Field(None, ge=1, description="At most the server's own limit.")


class Verdict(Manner):
    approve: StrictBool
    wait_id: str = Field(description="From the run's state: it names the approval that was seen.")
    only: list[str] | None = Field(None, min_length=1, description="Approve only these files.")


class Answer(Manner):
    answer: str = Field(pattern=r"\S")
    wait_id: str | None = None


def make_router(scheduler: Scheduler) -> APIRouter:
    router = APIRouter(prefix="/runs", tags=["runs"])

    async def reply(job: Job, manner: Manner, request: Request) -> RunView:
        if manner.wait:
            await wait_for_job(job, request)
        return await view_job(scheduler, job)

    async def resumed(run_id: str, manner: Manner, request: Request, **given: Any) -> RunView:
        job = await run_in_threadpool(
            scheduler.resume, run_id, getattr(manner, "wait_id", None), manner.detach, **given
        )
        return await reply(job, manner, request)

    @router.post("")
    async def start(new: NewRun, request: Request, idempotency_key: Key = "") -> RunView:
        """Start a run. It waits in the queue until the model is free."""

        def queue() -> Job:
            limits, permissions = {"max_steps": new.max_steps}, {"read_only": new.read_only}
            wishes = Settings(
                goal="", limits=limits, permissions=permissions, readings=new.readings
            )
            agent = scheduler.make_agent(new.workspace, wishes, new.effort)
            given = new.model_dump(include={"output", "files", "attachment", "plan", "job"})
            return scheduler.start(agent, new.goal, new.detach, idempotency_key, **given)

        return await reply(await run_in_threadpool(queue), new, request)

    @router.get("/{run_id}")
    def state(run_id: str) -> RunView:
        """How far a run is, its result, or what it waits for."""
        return view_run(scheduler, run_id)

    @router.get("/{run_id}/events", response_class=EventStream, status_code=200)
    def events(run_id: str, last_event_id: Annotated[int, Header(ge=0)] = 0) -> EventStream:
        """A run's events from its start, or after Last-Event-ID, until it stops."""
        job = scheduler.job(run_id)
        return EventStream(
            _stream_events(job, [] if job else scheduler.history(run_id), last_event_id)
        )

    @router.post("/{run_id}/approve")
    async def approve(run_id: str, verdict: Verdict, request: Request) -> RunView:
        """Say yes or no to the approval that a run waits for. It then goes on."""
        return await resumed(
            run_id, verdict, request, approve=(verdict.approve and verdict.only) or verdict.approve
        )

    @router.post("/{run_id}/answer")
    async def answer(run_id: str, given: Answer, request: Request) -> RunView:
        """Answer a run's question, or say what should be different in its draft. It goes on."""
        return await resumed(run_id, given, request, answer=given.answer)

    @router.post("/{run_id}/resume")
    async def resume(run_id: str, request: Request, manner: Manner | None = None) -> RunView:
        """Go on with a run that was cancelled or interrupted."""
        return await resumed(run_id, manner or Manner(wait=False, detach=False), request)

    @router.post("/{run_id}/cancel")
    async def cancel(run_id: str, request: Request) -> RunView:
        """Stop a run, or take it out of the queue. Changes that it has made stay."""
        if job := scheduler.job(run_id):
            job.cancel()
            await wait_for_job(job, request)
        found = await run_in_threadpool(view_run, scheduler, run_id)
        if found.wait_id:
            await run_in_threadpool(scheduler.dismiss, run_id)
            found = await run_in_threadpool(view_run, scheduler, run_id)
        scheduler.revision += 1
        if found.status == "unfinished":
            raise ApiError(409, "not_here", "This server is not advancing the run.")
        return found

    return router


async def _stream_events(
    job: Job | None, history: list[Event], seen: int
) -> AsyncGenerator[str, None]:
    for number, event in enumerate(history[seen:], seen + 1):
        yield _format_numbered(event, number)
    if job:
        async with aclosing(job.follow(seen)) as news:
            async for item in news:
                if isinstance(item, Progress):
                    shown = {key: value for key, value in vars(item).items() if key != "text"}
                    yield format_event({"type": "progress", **shown}, event="progress")
                else:
                    yield _format_numbered(item, seen := seen + 1) if item else ""
        if job.error:
            yield format_event({"type": "error", **job.error.problem.model_dump()}, event="error")


def _format_numbered(event: Event, number: int) -> str:
    return format_event(
        event.model_dump(mode="json", exclude=INTERNAL), event=event.type, id=number
    )
