"""A model that takes no memory and no time until it is used."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from onbelay.models.errors import ModelError
from onbelay.models.model import Completion, Message, Model, Request


class LazyModel(Model):
    """Its `name` is known from the start, as its `recipe` may be. Anything else loads it."""

    def __init__(
        self, name: str, recipe: Mapping[str, Any] | None, load: Callable[[], Model]
    ) -> None:
        self.name, self._recipe, self._load = name, recipe, load
        self._loaded: Model | None = None
        self._is_closed, self._lock = False, threading.Lock()

    @property
    def _model(self) -> Model:
        with self._lock:
            if self._is_closed:
                raise ModelError(f"{self.name} was closed. Load it again.")
            if self._loaded is None:
                self._loaded = self._load()
            return self._loaded

    @cached_property
    def recipe(self) -> Mapping[str, Any]:  # type: ignore[override]
        return self._recipe or self._model.recipe

    @cached_property
    def context(self) -> int:  # type: ignore[override]
        return self._model.context

    @cached_property
    def gives_odds(self) -> bool:  # type: ignore[override]
        return self._model.gives_odds

    @cached_property
    def calls_tools(self) -> bool:  # type: ignore[override]
        return self._model.calls_tools

    @cached_property
    def copied_fields(self) -> dict[str, bool] | None:
        return self._model.copied_fields

    def complete(self, request: Request) -> Completion:
        return self._model.complete(request)

    def candidates(self, requests: Sequence[Request]) -> list[Completion]:
        return self._model.candidates(requests)

    def count(self, text: str) -> int:
        return self._model.count(text)

    def measure(self, messages: Sequence[Message]) -> int:
        return self._model.measure(messages)

    def forget(self) -> None:
        if self._loaded:
            self._loaded.forget()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        if self._loaded:
            self._loaded.close()
