"""What can go wrong between a model's name and a valid value."""

from typing import Any


class ModelError(Exception):
    """A model could not be found, loaded or run. The message names the cause and the cure."""


class SchemaError(ModelError):
    """A schema is malformed, or no grammar can be made from it."""


class ContextOverflow(ModelError):
    """A prompt leaves no room for a reply in the model's window."""


class InvalidOutput(ModelError):
    """The model kept breaking a rule of the schema that a grammar cannot hold."""


class OutputCut(ModelError):
    """The reply was stopped early. `partial` is what there was, closed into JSON (or None)."""

    def __init__(self, message: str, partial: Any) -> None:
        super().__init__(message)
        self.partial = partial
