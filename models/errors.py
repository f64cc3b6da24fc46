"""What can go wrong between a model's name and a valid value."""

from typing import Any


class ModelError(Exception):
    """A model could not be found, loaded or run. The message names the cause and the cure."""


class UnusableFile(ModelError):
    """A model's file cannot be loaded, or lacks a part."""

    def __init__(self, message: str, cause: str) -> None:
        super().__init__(message)
        self.cause = cause


class SchemaError(ModelError):
    """A schema is malformed, or no grammar can be made from it."""


class ContextOverflow(ModelError):
    """A prompt leaves no room for a reply in the model's window."""


class InvalidOutput(ModelError):
    """The model kept breaking a rule of the schema that a grammar cannot hold."""


class NoReply(ModelError):
    """A script was asked for a reply that it does not have."""


class AmbiguousDate(ModelError):
    """A date in the text may have its day or its month first, and nothing says which."""

    CHOICE = "Is the day first, or the month?"

    def __init__(self, written: str) -> None:
        self.question = f"The date {written} can be read in two ways. {self.CHOICE}"
        super().__init__(f'{self.question} Pass readings=["day-first"] or ["month-first"].')


class OutputCut(ModelError):
    """The reply was stopped early. `partial` is what there was, closed into JSON (or None)."""

    def __init__(self, message: str, partial: Any) -> None:
        super().__init__(message)
        self.partial = partial
