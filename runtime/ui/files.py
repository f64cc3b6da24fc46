"""The routes for the folder's files: listing them, looking into one, and adding one."""

import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path
from typing import IO, Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from onbelay.runtime.journal.settings import Settings
from onbelay.runtime.server.errors import ApiError
from onbelay.runtime.server.scheduler import Scheduler
from onbelay.runtime.ui.access import UPLOAD
from onbelay.runtime.ui.previews import Preview, preview
from onbelay.runtime.ui.suggestions import suggest
from onbelay.tools.access.redaction import Redaction
from onbelay.tools.changes.draft import Listed
from onbelay.tools.documents.cache import Converter
from onbelay.tools.executor import Toolbox
from onbelay.tools.files.hidden import is_hidden
from onbelay.tools.files.paths import expanded
from onbelay.tools.text.display import is_writable
from onbelay.tools.text.words import normalise
from onbelay.tools.workspace import Workspace

LARGEST_UPLOAD = 100_000_000
_PAGE = 200


class File(BaseModel):
    path: str
    size: int | None
    """None for a folder."""


class Listing(BaseModel):
    files: list[File]
    more: bool


class Folder:
    """The workspace, as a run's tools see it."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._lock = scheduler, threading.Lock()
        self.root = expanded(scheduler.parts["workspace"]).resolve()

    @cached_property
    def _box(self) -> Toolbox:
        return self._scheduler.make_agent(".", Settings(goal=""), None)._box

    def open(self) -> Workspace:
        box = self._box
        return Workspace(box.paths.for_run(), Redaction(), Converter(box.state))

    def require_writable(self) -> None:
        if self._box.paths.permissions.read_only:
            raise ApiError(403, "read_only", "The folder is read-only. Start without --read-only.")

    def list_entries(self, folder: str, find: str, start: int) -> Listing:
        """A folder's own entries, folders first. With `find`, all below it that have its words."""
        paths, words = self._box.paths, normalise(find).split()
        with self._lock:  # its walk is kept, so that a large folder is read once
            name = paths.resolve(folder or ".")
            entries = (one for one in paths.entries(name) if is_writable(one[0]))
            found: Iterator[tuple[str, Listed]]
            if words:
                found = (one for one in entries if all(w in normalise(one[0]) for w in words))
            else:
                own = takewhile(lambda one: (one[0].rpartition("/")[0] or ".") == name, entries)
                found = iter(sorted(own, key=lambda one: (not one[1].is_dir(), one[0].casefold())))
            page = [path for path, _ in islice(found, start, start + _PAGE + 1)]
        return Listing(files=[*self._describe(page[:_PAGE])], more=len(page) > _PAGE)

    def _describe(self, names: list[str]) -> Iterator[File]:
        for name in names:
            with suppress(OSError):
                file = self.root / name
                yield File(path=name, size=None if file.is_dir() else file.stat().st_size)

    def find_place_for(self, path: str) -> Path:
        self.require_writable()
        name = self.open().paths.resolve(path, follow=False)
        if not is_writable(name) or is_hidden(name):
            raise ApiError(400, "bad_name", "A file with that name would be hidden. Rename it.")
        if self._box.paths.exists(name):
            raise ApiError(
                409, "exists", f"{name} is already there, and was kept. Rename the new one."
            )
        return self.root / name


def make_router(scheduler: Scheduler, folder: Folder) -> APIRouter:
    router = APIRouter(prefix=UPLOAD, tags=["files"])

    @router.get("")
    def files(
        path: str = ".", find: str = "", start: Annotated[int, Query(ge=0, le=10**9)] = 0
    ) -> Listing:
        """What is in a folder, or with `find`, the names below it that have those words."""
        return folder.list_entries(path, find, start)

    @router.get("/preview")
    def look_into(path: str) -> Preview:
        return preview(folder.open(), path)

    @router.get("/suggestions")
    def suggestions() -> list[str]:
        """Goals that suit the folder."""
        return suggest(folder.open())

    @router.post("")
    async def upload(path: str, request: Request) -> File:
        """Add a file. The body is its content, of up to 100 MB. Nothing is overwritten."""
        too_large = ApiError(
            413, "too_large", "It is over 100 MB. Copy it into the folder yourself."
        )
        if int(request.headers.get("content-length", 0)) > LARGEST_UPLOAD:
            raise too_large
        file = await run_in_threadpool(folder.find_place_for, path)
        try:
            with tempfile.TemporaryFile() as whole:  # so that half a file never shows
                async for chunk in request.stream():
                    if whole.write(chunk) and whole.tell() > LARGEST_UPLOAD:
                        raise too_large
                await run_in_threadpool(_create, file, whole)
        except (OSError, ClientDisconnect) as error:
            cause = getattr(error, "strerror", None) or "the connection was lost"
            raise ApiError(
                400, "not_saved", f"It was not saved ({cause}). Mend that, and try again."
            ) from None
        scheduler.revision += 1
        return File(path=file.relative_to(folder.root).as_posix(), size=file.stat().st_size)

    return router


def _create(file: Path, content: IO[bytes]) -> None:
    content.seek(0)
    new = file.open("xb")
    try:
        with new:
            shutil.copyfileobj(content, new)
    except OSError:
        file.unlink()
        raise
