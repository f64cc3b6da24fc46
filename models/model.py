"""What every model offers, real or scripted."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, Self, TypeVar, overload

from pydantic import BaseModel

from onbelay.models.errors import InvalidOutput, OutputCut
from onbelay.models.grammar.schema import Schema
from onbelay.models.grammar.shape import Shape

DEFAULT_CONTEXT = 4096
REPAIRS = 2
CANDIDATE_TEMPERATURE = 0.7
Typed = TypeVar("Typed", bound=BaseModel)


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Usage:
    """Tokens by what was done with them, and the seconds that it took."""

    read: int = 0
    cached: int = 0
    forced: int = 0
    generated: int = 0
    seconds: float = 0.0

    @property
    def tokens(self) -> int:
        """The tokens that cost time: all but the cached ones."""
        return self.read + self.forced + self.generated

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Progress:
    """Tokens done in a phase. While writing, `total` is the limit and `text` the reply so far.

    While mapping, `done` and `total` count files.
    """

    phase: Literal["reading", "writing", "mapping"]
    done: int
    total: int
    text: str = ""
    answer: str = ""
    """In a run, as much of an answer as is written. A check may still send it back."""


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    schema: Schema
    max_tokens: int = 1024
    temperature: float = 0.0
    seed: int | None = None
    decision: int | None = None
    """Which of a run's decisions this is, from 0. None for a side call, which has its own cache."""
    pattern: str | None = None
    """If given, the reply is no JSON but plain text that matches this regular expression."""
    watch: Callable[[Progress], None] = lambda progress: None
    """Called several times a second. Whatever it raises stops the model and reaches the caller."""
    prefixes: Path | None = None
    """A folder in which the KV state of the fixed messages is kept, also for other processes."""
    fixed: int = 1
    """How many messages at the start never change: the system message, and any examples."""
    grammar: str | None = None
    """If given, the reply is plain text that follows this Lark grammar."""
    draft: str = ""
    """What the reply is likely to copy from, such as a file's old text. It only saves time."""

    @property
    def is_plain_text(self) -> bool:
        return bool(self.pattern or self.grammar)


@dataclass(frozen=True)
class Fork:
    """A way that a reply could have gone instead."""

    start: str
    """The reply up to and including the token that was not chosen."""
    odds: float
    """That token's probability, over that of the chosen one."""


@dataclass(frozen=True)
class Completion:
    """A reply that follows the grammar. Rules beyond the grammar are the caller's to check."""

    text: str
    value: Any
    usage: Usage
    cut: bool = False
    loops_broken: int = 0
    thought: str = ""
    forks: Sequence[Fork] = ()
    """Of the first few tokens, where the kind of reply is chosen. The closest come first."""
    prompt: str = ""
    """As the model read it, with its chat template."""
    reading_seconds: float = 0.0


class Model(ABC):
    name: str
    context: int
    recipe: Mapping[str, Any] = MappingProxyType({})
    """The arguments with which `load_model` makes it again, in any folder."""

    @abstractmethod
    def complete(self, request: Request) -> Completion:
        """Write one reply."""

    def candidates(self, requests: Sequence[Request]) -> list[Completion]:
        """A reply to each. Where a model can, it reads once what the prompts share."""
        return [self.complete(request) for request in requests]

    @abstractmethod
    def count(self, text: str) -> int:
        """The tokens in a piece of content."""

    @abstractmethod
    def measure(self, messages: Sequence[Message]) -> int:
        """The tokens that these messages take up before the reply can start."""

    @abstractmethod
    def close(self) -> None:
        """Free the model's memory. It cannot be used afterwards."""

    def forget(self) -> None:  # noqa: B027
        """Empty the KV cache, if there is one, as if newly loaded."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @overload
    def generate(
        self,
        prompt: str,
        schema: type[Typed],
        *,
        max_tokens: int = ...,
        temperature: float = ...,
        seed: int | None = ...,
    ) -> Typed: ...

    @overload
    def generate(
        self,
        prompt: str,
        schema: Mapping[str, Any],
        *,
        max_tokens: int = ...,
        temperature: float = ...,
        seed: int | None = ...,
    ) -> Any: ...

    def generate(
        self,
        prompt: str,
        schema: type[BaseModel] | Mapping[str, Any],
        *,
        max_tokens: int = 1024,
        temperature: float = 0.0,
        seed: int | None = None,
    ) -> Any:
        """Return a value that is valid for `schema`, or raise.

        A JSON Schema gives plain data and a pydantic class gives an instance. Decoding is greedy
        unless `temperature` is above 0.

        Raises:
            OutputCut: The reply ran out of tokens. The error carries the partial value.
            InvalidOutput: A rule beyond the grammar was still broken after two repairs.
            SchemaError, ContextOverflow: The schema or the prompt cannot be used.
        """
        shape = Shape(schema)
        request = Request([Message("user", prompt)], shape.schema, max_tokens, temperature, seed)
        for _ in range(1 + REPAIRS):
            reply = self.complete(request)
            if reply.cut:
                raise OutputCut(
                    f"The reply was cut after {reply.usage.forced + reply.usage.generated} tokens. "
                    "Raise max_tokens or the context, or ask for less.",
                    reply.value,
                )
            try:
                return shape.parse(reply.value)
            except ValueError as error:
                fault = str(error)
            repair = [Message("assistant", reply.text), Message("user", f"Correct this: {fault}")]
            request = replace(request, messages=[*request.messages, *repair])
        raise InvalidOutput(
            f"The model wrote {json.dumps(reply.value)[:200]}, which is invalid: {fault}. "
            "State the rule in the prompt, or simplify the schema."
        )
