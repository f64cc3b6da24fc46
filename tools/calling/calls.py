"""A call to a tool, and its result."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from onbelay.tools.errors import ToolError


class Record(BaseModel):
    """Frozen data that can be written to the journal."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Call(Record):
    tool_name: str
    input: dict[str, Any] = Field(default_factory=dict)


class Success(Record):
    status: Literal["ok"] = "ok"
    content: Any


class Failure(Record):
    status: Literal["error"] = "error"
    error_code: str
    message: str


class Doubt(Record):
    """A question of how to read a table, on which a result depends."""

    subject: str
    """The files that the answer is for."""
    question: str
    readings: tuple[str, ...]


class Ambiguous(ToolError):
    """The run asks, and makes the call again with the answer."""

    def __init__(self, doubt: Doubt) -> None:
        super().__init__("ambiguous_data", doubt.question)
        self.doubt = doubt


class Outcome(Record):
    """A result, which the model sees, and what only the runtime needs to know about it."""

    result: Success | Failure = Field(discriminator="status")
    mendable: bool = False
    complete: bool = True
    """False if there is more to read: another page, or a stored result."""
    stored_as: int | None = None
    fingerprint: str = ""
    """Of a stored result's whole text, whose number differs each time."""
    cached: bool = False
    attempts: int = 1
    seconds: float = 0.0
    doubt: Doubt | None = None
    report: str = ""
    """The files that the call changed, with a short diff."""
    withheld: tuple[str, ...] = ()
    """In journal 3, the paths that a dry run would have changed."""

    @classmethod
    def of_error(cls, error: ToolError) -> "Outcome":
        failure = Failure(error_code=error.code, message=error.message)
        return cls(result=failure, mendable=error.mendable)
