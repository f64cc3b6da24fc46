"""The page's application: the server's own, with the page's files and further routes."""

from pathlib import Path

from fastapi import APIRouter, FastAPI, Response
from pydantic import BaseModel

from onbelay.runtime.aids import Effort
from onbelay.runtime.server.app import make_app
from onbelay.runtime.server.errors import ApiError
from onbelay.runtime.server.scheduler import Scheduler
from onbelay.runtime.ui import conversations, files, history, memory, models, skills
from onbelay.runtime.ui.access import SIGN_IN, STATIC, PageRules
from onbelay.runtime.ui.models import ModelState, ModelSwitch

_PAGE = Path(__file__).with_name("page")
# Not the system's table of types, which on Windows often has a wrong one for scripts.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class Status(BaseModel):
    workspace: str
    read_only: bool
    effort: Effort
    model: ModelState
    revision: int
    """It rises when a run or a file may have changed."""


def make_page_app(scheduler: Scheduler, switch: ModelSwitch, rules: PageRules) -> FastAPI:
    router, folder = APIRouter(tags=["page"]), files.Folder(scheduler)
    static = {file.name: file for file in _PAGE.iterdir() if file.suffix in _TYPES}

    @router.get("/", include_in_schema=False)
    async def page() -> Response:
        return await part("index.html")

    @router.get(STATIC + "{name}", include_in_schema=False)
    async def part(name: str) -> Response:
        if name not in static:
            raise ApiError(404, "no_such_file", "The page has no such part. Reload it.")
        return Response(static[name].read_bytes(), 200, _HEADERS, _TYPES[static[name].suffix])

    @router.post(SIGN_IN)
    async def sign_in() -> dict[str, str | None]:
        """Give the token, for the key in the page's address."""
        return {"token": rules.token}

    @router.get("/status")
    async def status() -> Status:
        return Status(
            workspace=str(folder.root),
            read_only=scheduler.parts["permissions"].read_only,
            effort=scheduler.parts["effort"],
            model=switch.state,
            revision=scheduler.revision,
        )

    routers = [
        conversations.make_router(scheduler, folder),
        history.make_router(scheduler, folder),
        files.make_router(scheduler, folder),
        memory.make_router(scheduler, folder.root),
        skills.make_router(scheduler, folder),
        models.make_router(switch),
    ]
    return make_app(scheduler, rules, router, *routers)
