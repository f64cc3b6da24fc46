"""The routes for skills: listing them, saving a run as one, and running one."""

from datetime import date

from fastapi import APIRouter
from pydantic import BaseModel

from onbelay.runtime.guidance import find_skills
from onbelay.runtime.journal.settings import Settings
from onbelay.runtime.journal.storage.place import Place
from onbelay.runtime.recall.chats import Chats
from onbelay.runtime.server.runs import Key
from onbelay.runtime.server.scheduler import Scheduler
from onbelay.runtime.skills.listing import SkillView, describe_skill
from onbelay.runtime.strategies.direct import NoModel
from onbelay.runtime.strategies.skills.following import goal_of, prepare_skill
from onbelay.runtime.ui.files import Folder
from onbelay.runtime.ui.turns import Turn, load_turn


class Saving(BaseModel):
    run_id: str
    values: dict[str, str] | None = None
    """For each name, its words in the goal. Without any, the model proposes some."""


class Proposed(BaseModel):
    values: dict[str, str]
    steps: str
    notes: list[str]


class Running(BaseModel):
    conversation: str
    values: dict[str, str] = {}


def make_router(scheduler: Scheduler, folder: Folder) -> APIRouter:
    router, place = APIRouter(prefix="/skills", tags=["skills"]), Place.of()

    @router.get("")
    def skills() -> list[SkillView]:
        return list(map(describe_skill, find_skills(folder.open().paths).by_name.values()))

    @router.post("")
    def propose(saving: Saving) -> Proposed:
        """What a run would be saved as. Nothing is written."""
        from onbelay.runtime.skills.saving import propose_skill

        scheduler.history(saving.run_id)  # which refuses one outside the folder
        draft = scheduler.take_turn(
            lambda: propose_skill(saving.run_id, saving.values, scheduler.parts["model"], place)
        ).result()
        return Proposed(values=draft.words, steps=draft.recipe.as_toml(), notes=draft.notes)

    @router.post("/{name}")
    def save(name: str, saving: Saving) -> SkillView:
        from onbelay.runtime.skills.saving import save_skill

        folder.require_writable()
        scheduler.history(saving.run_id)
        saved = scheduler.take_turn(
            lambda: save_skill(
                saving.run_id, name, values=saving.values or {}, model=scheduler.parts["model"]
            )
        ).result()
        scheduler.revision += 1
        return describe_skill(saved)

    @router.post("/{name}/run")
    def run(name: str, running: Running, idempotency_key: Key = "") -> Turn:
        """As a turn of a conversation."""
        (chats := Chats(place.home, folder.root)).run_ids(running.conversation)
        skill = find_skills(folder.open().paths).get(name)
        use = prepare_skill(skill, running.values, date.today(), place.home)
        agent = scheduler.make_agent(".", Settings(goal=""), None)
        agent.model = agent.model if use.recipe.may_need_a_model else NoModel([])
        job = scheduler.begin(
            agent, goal_of(use), True, idempotency_key, lambda watch: agent._follow(use, watch)
        )
        chats.add(running.conversation, job.run_id)
        scheduler.revision += 1
        return load_turn(scheduler, job.run_id)

    return router
