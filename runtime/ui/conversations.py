"""The routes for conversations. They are the same ones that `onbelay chat` keeps."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict

from onbelay.runtime.aids import Effort
from onbelay.runtime.journal.errors import JournalError
from onbelay.runtime.journal.settings import Settings
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.journal.storage.place import Place
from onbelay.runtime.journal.store import Journal
from onbelay.runtime.recall.chats import MOST_RUNS, Chats, turns_of
from onbelay.runtime.server.errors import ApiError
from onbelay.runtime.server.runs import Key
from onbelay.runtime.server.scheduler import Scheduler
from onbelay.runtime.ui.files import Folder
from onbelay.runtime.ui.turns import Turn, load_turn
from onbelay.tools.text.display import one_line

_MOST_LISTED = 50


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid")
    goal: str
    effort: Effort | None = None


class Conversation(BaseModel):
    name: str
    title: str = ""
    turns: list[Turn] = []
    earlier: int = 0
    """How many turns came before these."""


def make_router(scheduler: Scheduler, folder: Folder) -> APIRouter:
    router = APIRouter(prefix="/conversations", tags=["conversations"])
    chats = Chats(Place.of().home, folder.root)

    def find_goals(name: str, journal: Journal) -> Iterator[str]:
        for run_id in chats.run_ids(name):
            with suppress(JournalError):
                job = scheduler.job(run_id)
                yield job.goal if job else RunState.of(journal.events(run_id)[:1]).start.goal

    @router.get("")
    def conversations() -> list[Conversation]:
        """The latest 50, without their turns."""
        with Journal() as journal:
            goals = ((name, next(find_goals(name, journal), "")) for name in chats.names())
            titled = (
                Conversation(name=name, title=one_line(goal, 80)) for name, goal in goals if goal
            )
            return list(islice(titled, _MOST_LISTED))

    @router.post("")
    def begin() -> Conversation:
        """A name for a new one, which is kept from its first message on."""
        return Conversation(name=chats.new_name())

    @router.get("/{name}")
    def conversation(name: str) -> Conversation:
        """Its last 50 turns."""
        run_ids, turns = chats.run_ids(name), []
        for run_id in run_ids[-MOST_RUNS:]:
            with suppress(ApiError):  # it was pruned, or never began
                turns.append(load_turn(scheduler, run_id))
        return Conversation(name=name, turns=turns, earlier=len(run_ids[:-MOST_RUNS]))

    @router.post("/{name}")
    def send(name: str, message: Message, idempotency_key: Key = "") -> Turn:
        """Start a run that knows the earlier turns. It goes on if the client leaves."""
        earlier = chats.load(name)
        readings = tuple(reading for run in reversed(earlier) for reading in run.readings)
        agent = scheduler.make_agent(".", Settings(goal="", readings=readings), message.effort)
        job = scheduler.start(agent, message.goal, True, idempotency_key, history=turns_of(earlier))
        chats.add(name, job.run_id)
        scheduler.revision += 1
        return load_turn(scheduler, job.run_id)

    return router
