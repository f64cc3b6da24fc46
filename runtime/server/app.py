"""The application, and the socket that it listens on."""

import ipaddress
import socket
from importlib.metadata import version
from types import FrameType

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from onbelay.models.errors import SchemaError
from onbelay.runtime.journal.errors import RunTaken
from onbelay.runtime.server import completions, runs
from onbelay.runtime.server.access import Gate, Rules
from onbelay.runtime.server.errors import Problem, Refusal
from onbelay.runtime.server.patience import ImpatientProtocol
from onbelay.runtime.server.scheduler import Scheduler
from onbelay.tools.errors import SetupError
from onbelay.tools.text.display import writable


def application(scheduler: Scheduler, rules: Rules) -> FastAPI:
    app = FastAPI(
        title="onbelay",
        version=version("onbelay"),
        docs_url=None,  # that page would load its scripts from the internet
        redoc_url=None,
        responses={"4XX": {"model": Problem}},
    )
    app.include_router(runs.routes(scheduler))
    app.include_router(completions.routes(scheduler))
    for kind in (Refusal, RequestValidationError, HTTPException, SetupError, SchemaError, RunTaken):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Gate, rules=rules)
    if rules.origins:
        every = {"allow_methods": ["*"], "allow_headers": ["*"]}
        app.add_middleware(CORSMiddleware, allow_origins=rules.origins, **every)  # type: ignore[arg-type]
    return app


def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        return error.response()
    if isinstance(error, HTTPException):
        return Refusal(
            error.status_code, "bad_request", f"{error.detail}. See /openapi.json."
        ).response()
    cause = str(error)
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}. See /openapi.json."
    return Refusal(400, "bad_request", writable(cause)).response()


def listen(host: str, port: int, has_token: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(
            host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )[0]
        if not has_token and not ipaddress.ip_address(address[0]).is_loopback:
            raise SetupError(f"Other machines could reach {host}. Leave out --no-token.")
        return socket.create_server(address, family=family)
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
    Server(uvicorn.Config(app, http=ImpatientProtocol, **quiet)).run([listener])  # type: ignore[arg-type]
