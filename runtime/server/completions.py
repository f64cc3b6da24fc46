"""OpenAI's chat completions, with the whole agent in the place of a model."""

import re
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from itertools import groupby
from typing import Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from onbelay.models.model import Progress
from onbelay.runtime.aids import Effort
from onbelay.runtime.journal.events import RunFinished
from onbelay.runtime.journal.settings import Settings
from onbelay.runtime.server.errors import ApiError
from onbelay.runtime.server.scheduler import Job, Scheduler
from onbelay.runtime.server.streams import EventStream, format_event, wait_for_job
from onbelay.runtime.server.views import RunView, view_job
from onbelay.runtime.traces.narrate import describe_evidence, narrate
from onbelay.tools.text.display import fence_for

NAME = "onbelay"
_EFFORTS: dict[str, Effort] = {"minimal": "low", "low": "low", "medium": "normal", "high": "high"}
_WAITING = re.compile(r"\(run ([0-9a-f]{12})/(\d{8})\)\s*$")
_HOW_TO_APPROVE = "Reply yes or no. Anything else starts a new run."
_VERDICT = re.compile(r"(?i)\s*(?:(yes|y)|no|n)(?:,? (?:please|thanks|thank you))?[.!\s]*")


class Part(BaseModel):
    type: str
    text: str = ""


class Said(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Part] | None = None

    @property
    def text(self) -> str:
        if not isinstance(self.content, list):
            return self.content or ""
        if other := [part.type for part in self.content if part.type != "text"]:
            raise ApiError(400, "unsupported", f"Only text is understood, and not {other[0]}.")
        return "\n".join(part.text for part in self.content)


class NamedSchema(BaseModel):
    shape: dict[str, Any] = Field(alias="schema")


class Format(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None


class Chat(BaseModel):
    """Other fields of OpenAI's request are taken, and have no effect."""

    messages: list[Said]
    model: str = NAME
    stream: bool | None = False
    stream_options: dict[str, Any] | None = None
    response_format: Format | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    seed: int | None = Field(None, lt=2**63, description="Below 0, any seed.")
    max_tokens: int | None = Field(None, description="Below 1, only the server's limit holds.")
    max_completion_tokens: int | None = Field(None, description="Likewise. It goes first.")
    n: Literal[1] | None = None
    tools: list[Any] | None = Field(None, description="Never called: the agent has its own.")
    tool_choice: Any = Field(None, description="One that demands a call is refused.")
    effort: Effort | None = None
    reasoning_effort: str | None = Field(None, description="OpenAI's name for the effort.")
    workspace: str = Field(".", description="A folder in the server's root.")

    @property
    def output(self) -> dict[str, Any] | None:
        match self.response_format:
            case Format(type="json_schema", json_schema=None):
                raise ApiError(400, "bad_request", "response_format needs json_schema.schema.")
            case Format(type="json_schema", json_schema=NamedSchema(shape=shape)):
                return shape
            case Format(type="json_object"):
                return {"type": "object"}
        return None


def make_router(scheduler: Scheduler) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["OpenAI"])
    card = {"id": NAME, "object": "model", "created": int(time.time()), "owned_by": NAME}

    @router.get("/models")
    def models() -> dict[str, Any]:
        """The agent, as the one model."""
        return {"object": "list", "data": [card]}

    @router.get(f"/models/{NAME}")
    def model() -> dict[str, Any]:
        return card

    @router.post("/chat/completions", response_model=None)
    async def complete(chat: Chat, request: Request) -> dict[str, Any] | EventStream:
        """Run the agent on the last message. The earlier ones are its history."""
        job = await run_in_threadpool(_start, scheduler, chat)
        head = {"id": f"chatcmpl-{job.run_id}", "created": int(time.time()), "model": NAME}
        if chat.stream:
            return EventStream(_stream_chunks(scheduler, job, chat, head))
        await wait_for_job(job, request)
        said, reason, more = _format_ending(await view_job(scheduler, job), chat)
        choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": reason}
        return head | {"object": "chat.completion", "choices": [choice]} | more

    return router


def _start(scheduler: Scheduler, chat: Chat) -> Job:
    if chat.tool_choice not in (None, "auto", "none"):
        cure = "Leave `tool_choice` out, or use `response_format`."
        raise ApiError(400, "unsupported", f"The agent calls only its own tools. {cure}")
    spoken = [said for said in chat.messages if said.role in ("user", "assistant")]
    if not spoken or spoken[-1].role != "user":
        raise ApiError(400, "bad_request", "The last message must be the user's.")
    goal, earlier = spoken[-1].text, spoken[:-1]
    if earlier and (waiting := _WAITING.search(earlier[-1].text[-40:])):
        run_id, wait_id = waiting.groups()
        if _HOW_TO_APPROVE in earlier[-1].text[-120:]:
            if verdict := _VERDICT.fullmatch(goal):
                return scheduler.resume(run_id, wait_id, approve=bool(verdict[1]))
        elif goal.strip():
            return scheduler.resume(run_id, wait_id, answer=goal)
    texts = ["\n".join(s.text for s in group) for _, group in groupby(earlier, lambda s: s.role)]
    texts = [""] * (spoken[0].role != "user") + texts + [""]
    system = "\n".join(s.text for s in chat.messages if s.role in ("system", "developer"))
    most = next((n for n in (chat.max_completion_tokens, chat.max_tokens) if n and n > 0), None)
    return scheduler.start(
        scheduler.make_agent(
            chat.workspace,
            Settings(goal="", instructions=system, limits={"max_reply_tokens": most}),
            chat.effort or _EFFORTS.get(chat.reasoning_effort or ""),
        ),
        goal,
        output=chat.output,
        history=list(zip(texts[::2], texts[1::2], strict=False)),
        temperature=chat.temperature or 0,
        seed=None if chat.seed is None else max(chat.seed, -1),
        relayed=True,
    )


def _format_ending(run: RunView, chat: Chat) -> tuple[dict[str, Any], str, dict[str, Any]]:
    """The message, the reason for its end, and the fields beside the choices."""
    text = run.answer
    if run.approval:
        fence = fence_for(run.approval.preview)
        shown = f"{fence}\n{run.approval.preview}\n{fence}"
        text = f"{run.reason}\n\n{shown}\n\n{_HOW_TO_APPROVE} (run {run.run_id}/{run.wait_id})"
    elif run.question:
        text = f"{run.question} (run {run.run_id}/{run.wait_id})"
    elif run.status != "done":
        text = "\n\n".join(filter(None, [run.answer, f"Not done ({run.status}): {run.reason}"]))
    refused = chat.output is not None and run.status != "done"
    read, written = run.usage.read + run.usage.cached, run.usage.forced + run.usage.generated
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return (
        {"content": None, "refusal": text} if refused else {"content": text},
        "length" if run.status == "limit" else "stop",
        {
            "usage": usage,
            NAME: run.model_dump(
                include={"run_id", "status", "turns_left_out", "checked", "evidence"}
            ),
        },
    )


async def _stream_chunks(
    scheduler: Scheduler, job: Job, chat: Chat, head: dict[str, Any]
) -> AsyncGenerator[str, None]:
    """Content cannot be taken back, so it comes once checked. Steps and drafts are reasoning."""
    head, draft = head | {"object": "chat.completion.chunk"}, ""

    def chunk(delta: dict[str, Any], reason: str | None = None, **more: Any) -> str:
        return format_event(
            head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]} | more
        )

    opening = chunk({"role": "assistant", "content": ""})
    async with aclosing(job.follow(job.earlier)) as news:
        async for item in news:
            if isinstance(item, Progress):
                grown = item.answer.startswith(draft)
                text = item.answer[len(draft) :] if grown else f"\n{item.answer}"
                draft = item.answer
            else:
                lines = [*narrate(item)] if item else []
                lines += describe_evidence(item) if isinstance(item, RunFinished) else ()
                text = "".join(f"{line}\n" for line in lines)
            yield opening + (chunk({"reasoning_content": text}) if text else "")
            opening = ""
    if job.error:
        yield format_event(job.error.problem.model_dump())
        return
    said, reason, more = _format_ending(await view_job(scheduler, job), chat)
    yield opening + chunk(said) + chunk({}, reason, **{NAME: more[NAME]})
    if (chat.stream_options or {}).get("include_usage"):
        yield format_event(head | {"choices": [], "usage": more["usage"]})
    yield "data: [DONE]\n\n"
