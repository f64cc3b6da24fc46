"""The application, and the socket that it listens on."""

import asyncio
import ipaddress
import socket
from importlib.metadata import version
from types import FrameType
from typing import Any

import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from uvicorn.protocols.http.h11_impl import H11Protocol

from onbelay.memory.notes import RecallError
from onbelay.models.errors import ModelError, SchemaError
from onbelay.runtime.journal.errors import JournalError
from onbelay.runtime.server import runs
from onbelay.runtime.server.access import AccessMiddleware, AccessRules
from onbelay.runtime.server.errors import ApiError, Problem
from onbelay.runtime.server.scheduler import Scheduler
from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.text.display import writable

HEADER_SECONDS = 10
_REFUSED = (
    *(ApiError, RequestValidationError, HTTPException, SetupError, SchemaError, JournalError),
    *(ToolError, ModelError, RecallError),
)


def make_app(scheduler: Scheduler, rules: AccessRules, *more: APIRouter) -> FastAPI:
    app = FastAPI(
        title="onbelay",
        version=version("onbelay"),
        docs_url=None,  # that page would load its scripts from the internet
        redoc_url=None,
        responses={"4XX": {"model": Problem}},
    )
    for router in (runs.make_router(scheduler), *more):
        app.include_router(router)
    for kind in _REFUSED:
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(AccessMiddleware, rules=rules)
    if rules.origins:
        every = {"allow_methods": ["*"], "allow_headers": ["*"]}
        app.add_middleware(CORSMiddleware, allow_origins=rules.origins, **every)  # type: ignore[arg-type]
    return app


def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, ApiError):
        return error.response()
    status, cause = 400, str(error)
    if isinstance(error, HTTPException):
        status, cause = error.status_code, f"{error.detail}. See /openapi.json."
    elif isinstance(error, ToolError):
        cause = error.message
    elif isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}. See /openapi.json."
    return ApiError(status, "bad_request", writable(cause)).response()


def listen(host: str, port: int, has_token: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(
            host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )[0]
        if not has_token and not ipaddress.ip_address(address[0]).is_loopback:
            raise SetupError(f"Other machines could reach {host}. Leave out --no-token.")
        listener = socket.create_server(address, family=family)
        # Its connections inherit this. Without it, each reply waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    except (OSError, UnicodeError) as error:
        raise SetupError(
            f"Port {port} of {host} cannot be used ({error}). Choose another --port or --host."
        ) from None


def serve_on(listener: socket.socket, app: FastAPI, scheduler: Scheduler) -> None:
    """Until Ctrl-C or SIGTERM. Runs under way are then cancelled, and can be resumed."""

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            scheduler.cancel_all()
            self.should_exit = True

    quiet = {"log_level": "error", "lifespan": "off", "ws": "none", "timeout_graceful_shutdown": 5}
    Server(uvicorn.Config(app, http=_HeaderTimeoutProtocol, **quiet)).run([listener])  # type: ignore[arg-type]


class _HeaderTimeoutProtocol(H11Protocol):
    """uvicorn would wait for ever for the rest of a request's header."""

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._await_header()

    def on_response_complete(self) -> None:
        self._await_header()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._deadline:
            self._deadline.cancel()
        super().connection_lost(exc)

    def _await_header(self) -> None:
        def drop(earlier: object = self.cycle) -> None:
            if self.cycle is earlier:  # which a whole header replaces
                self.transport.close()

        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(HEADER_SECONDS, drop)
