"""A model in a keeper. If that fails, the model is loaded here, and the call is made again."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from onbelay.models import errors
from onbelay.models.gguf.loading import Settings, load_file
from onbelay.models.kept import sockets
from onbelay.models.kept.wire import completion_from, receive, send
from onbelay.models.model import Completion, Message, Model, Progress, Request

_log = logging.getLogger("onbelay")


class _Lost(Exception):
    """The keeper has died, hangs or was stopped."""


def kept_or_own(name: str, settings: Settings, seconds: float) -> Model:
    """With `seconds` of 0, no keeper is started."""
    load = partial(load_file, name, settings)
    try:
        path = sockets.address(settings)
        presence = sockets.connect_or_start(path, settings) if seconds else sockets.connect(path)
    except OSError as error:
        if seconds:
            _log.warning("The model cannot be kept loaded: %s.", error)
        return load()
    try:
        context = _exchange(presence, "open", seconds)
    except _Lost:
        presence.close()
        model = load()  # which says why, if it is the model that is at fault
        _log.warning("The background process failed, so this command has loaded the model itself.")
        return model
    load = partial(load_file, name, replace(settings, context=context))  # if the keeper is lost
    model = KeptModel(name, context, path, presence, load)
    model.recipe = settings.recipe(name)
    return model


class KeptModel(Model):
    def __init__(
        self, name: str, context: int, path: Path, presence: Connection, load: Callable[[], Model]
    ) -> None:
        """While `presence` is open, the keeper does not count as idle."""
        self.name, self.context = name, context
        self._path, self._presence, self._load = path, presence, load
        self._own: Model | None = None
        self._loading = threading.Lock()

    def complete(self, request: Request) -> Completion:
        return self.candidates([request])[0]

    def candidates(self, requests: Sequence[Request]) -> list[Completion]:
        def watch(said: Any) -> None:
            place, progress = said or (0, {"phase": "reading", "done": 0, "total": 0})
            requests[place].watch(Progress(**progress))

        try:
            return list(map(completion_from, self._call("candidates", list(requests), watch)))
        except _Lost:
            return self._loaded_here().candidates(requests)

    def count(self, text: str) -> int:
        try:
            return int(self._call("count", text))
        except _Lost:
            return self._loaded_here().count(text)

    def measure(self, messages: Sequence[Message]) -> int:
        try:
            return int(self._call("measure", list(messages)))
        except _Lost:
            return self._loaded_here().measure(messages)

    def forget(self) -> None:
        try:
            self._call("forget", None)
        except _Lost:
            self._loaded_here().forget()

    def close(self) -> None:
        self._presence.close()
        if self._own:
            self._own.close()

    def _call(self, name: str, given: object, watch: Callable[[Any], None] = lambda _: None) -> Any:
        """Each call has a line of its own. Hanging up cancels it."""
        if self._own:
            raise _Lost
        if self._presence.closed:
            raise errors.ModelError(f"{self.name} was closed. Load it again.")
        try:
            connection = sockets.connect(self._path)
        except OSError:
            raise _Lost from None
        with connection:
            return _exchange(connection, name, given, watch)

    def _loaded_here(self) -> Model:
        with self._loading:
            if self._own is None:
                _log.warning("The background process has gone. Loading %s here.", self.name)
                self._own = self._load()
                self._presence.close()
            return self._own


def _exchange(
    connection: Connection, name: str, given: object, watch: Callable[[Any], None] = lambda _: None
) -> Any:
    try:
        send(connection, name, given)
    except OSError:
        raise _Lost from None
    while True:
        kind, content = _next(connection)
        if kind == "result":
            return content
        if kind == "error":
            raise getattr(errors, content[0])(content[1])
        watch(content)


def _next(connection: Connection) -> tuple[str, Any]:
    try:
        if connection.poll(sockets.SILENT_SECONDS):
            return receive(connection)
    except (OSError, EOFError):
        pass
    raise _Lost
