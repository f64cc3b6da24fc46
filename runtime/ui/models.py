"""The page's model, which loads behind it and can be changed."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from onbelay.models.catalogue.entries import EMBEDDERS
from onbelay.models.catalogue.listing import KnownModel, list_known_models
from onbelay.models.catalogue.store import Reporter
from onbelay.models.errors import ModelError
from onbelay.models.lazy import LazyModel
from onbelay.models.model import Model
from onbelay.runtime.server.errors import ApiError
from onbelay.runtime.server.scheduler import Scheduler
from onbelay.tools.text.display import writable


class ModelState(BaseModel):
    name: str = ""
    phase: Literal["loading", "downloading", "converting", "ready", "failed"] = "loading"
    done: int = 0
    total: int = 0
    """Bytes, while it downloads."""
    error: str | None = None


class Choice(BaseModel):
    name: str
    download: bool = False
    """Whether the user has agreed to a download."""


class ModelSwitch:
    def __init__(
        self, scheduler: Scheduler, load: Callable[[str, str | None, Reporter], Model]
    ) -> None:
        self._scheduler, self._load = scheduler, load
        self.state = ModelState()
        self.urls: dict[str, str | None] = {}
        """Of the models that have been chosen."""

    def choose(self, name: str, url: str | None = None) -> None:
        """Runs that already wait keep the earlier model, and later ones wait for this one."""
        parts, url = self._scheduler.parts, self.urls.setdefault(name, url)
        state = self.state = ModelState(name=writable(name))
        load = partial(self._load_and_report, name, url, state)
        # A script takes no time, and a run has to see that it is one.
        model = load() if name.startswith("script:") else LazyModel(name, None, load)
        earlier, parts["model"] = parts.get("model"), model

        def replace() -> None:
            if earlier:
                earlier.close()
            if state is self.state:
                with suppress(ModelError):
                    model.count("")

        self._scheduler.take_turn(replace)

    def _load_and_report(self, name: str, url: str | None, state: ModelState) -> Model:
        def progress(label: str, done: int, total: int) -> None:
            if state is not self.state:
                raise ModelError(f"The download of {name} was stopped. Send the message again.")
            state.phase = "converting" if label in ("converting", "quantising") else "downloading"
            state.done, state.total = done, total
            if done == total:
                state.phase = "loading"

        state.phase, state.error = "loading", None
        try:
            model = self._load(name, url, Reporter(progress=progress))
        except Exception as error:
            state.phase, state.error = "failed", writable(str(error))
            raise
        state.phase = "ready"
        return model

    def stop(self) -> None:
        """End a download. The next one goes on where it was."""
        self.state = ModelState()

    def close(self) -> None:
        if model := self._scheduler.parts.get("model"):
            model.close()


def make_router(switch: ModelSwitch) -> APIRouter:
    router = APIRouter(prefix="/models", tags=["models"])

    @router.get("")
    def models() -> list[KnownModel]:
        """Those of `onbelay models list`, and the one that the command named."""
        known = {model.name: model for model in list_known_models() if model.name not in EMBEDDERS}
        named = {name: KnownModel(name, 0, True, "") for name in switch.urls}
        return sorted((named | known).values(), key=lambda model: not model.downloaded)

    @router.post("/choose")
    def choose(choice: Choice) -> ModelState:
        """Use a listed model from now on. The default stays as it is."""
        if not (model := next((one for one in models() if one.name == choice.name), None)):
            raise ApiError(404, "no_such_model", "There is no such model. Choose a listed one.")
        if not (model.downloaded or choice.download):
            cause = (
                f"{model.name} is not on this machine. Agree to its download, or choose another."
            )
            raise ApiError(409, "not_downloaded", cause)
        if switch.state.name != model.name or switch.state.error:
            switch.choose(model.name)
        return switch.state

    return router
