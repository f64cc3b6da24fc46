"""Server-sent events, and waiting for a run on behalf of a client that may leave."""

import json
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from onbelay.runtime.server.scheduler import Job

_QUIET_SECONDS = 10


def format_event(data: object, **fields: object) -> str:
    """The data is ASCII on one line, so nothing in it can pass for a field."""
    head = "".join(f"{key}: {value}\n" for key, value in fields.items())
    return f"{head}data: {json.dumps(data)}\n\n"


class EventStream(StreamingResponse):
    """An empty message stands for idle time. The source is closed when the client leaves."""

    media_type = "text/event-stream"

    def __init__(self, messages: AsyncGenerator[str, None]) -> None:
        self._messages = messages
        super().__init__(self._kept_alive(), headers={"Cache-Control": "no-store"})

    async def _kept_alive(self) -> AsyncIterator[str]:
        last = time.monotonic()
        async for text in self._messages:
            if text or time.monotonic() - last > _QUIET_SECONDS:
                last = time.monotonic()
                yield text or ":\n\n"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # From ASGI 2.4 on, Starlette would notice a client's leaving only at the next message.
        async with aclosing(self._messages):
            await super().__call__({**scope, "asgi": {"spec_version": "2.3"}}, receive, send)


async def wait_for_job(job: Job, request: Request) -> None:
    """Return when the job is over, or the client has left."""
    async with aclosing(job.follow()) as news:
        async for _ in news:
            if await request.is_disconnected():
                return
