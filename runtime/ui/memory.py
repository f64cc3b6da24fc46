"""The routes for what the agent remembers."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from onbelay.memory.notes import Kind
from onbelay.runtime.journal.storage.place import Place
from onbelay.runtime.recall import chats
from onbelay.runtime.recall.memory import Memory, scope
from onbelay.runtime.server.errors import ApiError
from onbelay.runtime.server.scheduler import Scheduler
from onbelay.tools.text.display import cut_to

_PAGE, _LONGEST = 100, 2000


class NoteView(BaseModel):
    id: str
    text: str
    kind: Kind
    at: float
    everywhere: bool


class Notes(BaseModel):
    notes: list[NoteView]
    total: int


def make_router(scheduler: Scheduler, root: Path) -> APIRouter:
    router = APIRouter(prefix="/notes", tags=["memory"])

    def memory() -> Memory:
        if not isinstance(found := scheduler.parts.get("memory"), Memory):
            raise ApiError(
                404, "no_memory", "The memory is off. Start without --no-memory to use it."
            )
        return found

    @router.get("")
    def notes(start: Annotated[int, Query(ge=0)] = 0) -> Notes:
        """What the user has said to remember, and then the summaries of runs."""
        kinds: tuple[Kind, ...] = ("preference", "fact", "summary")
        every = (note for kind in kinds for note in memory().notes(kind))
        here = [note for note in every if note.workspace in (None, scope(root))]
        shown = [
            NoteView(
                id=n.id,
                text=cut_to(n.text, _LONGEST),
                kind=n.kind,
                at=n.at,
                everywhere=not n.workspace,
            )
            for n in here[start : start + _PAGE]
        ]
        return Notes(notes=shown, total=len(here))

    @router.delete("/{note_id}")
    def forget(note_id: str) -> dict[str, list[str]]:
        """Erase a note, with the summaries that drew on it."""
        gone = memory().forget(note_id)
        chats.forget_lines(Place.of().home, [note.text for note in gone])
        return {"forgotten": [note.id for note in gone]}

    return router
