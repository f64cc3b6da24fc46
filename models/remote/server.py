"""What every kind of server offers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass

from onbelay.models.grammar.schema import Schema
from onbelay.models.model import Message
from onbelay.models.remote.connection import Connection, Tick

# Too many, for most texts and tokenizers. A single space is part of the word after it.
_TOKEN = re.compile(r"[A-Za-z]{1,6}|\s{2,8}|[^ ]")
_TURN_TOKENS, _TEMPLATE_TOKENS = 5, 80


@dataclass(frozen=True)
class Query:
    messages: Sequence[Message]
    max_tokens: int
    temperature: float
    seed: int | None
    start: str = ""
    """The reply so far, which the model goes on from."""
    schema: Schema | None = None
    gbnf: str | None = None


@dataclass(frozen=True)
class Chunk:
    """A piece of a reply, and what the server has said with it."""

    text: str = ""
    is_reasoning: bool = False
    is_last: bool = False
    cut: bool = False
    prompt_tokens: int | None = None
    cached: int | None = None
    read: int = 0
    """How far it is in the prompt."""
    generated: int | None = None


class Server(ABC):
    kind: str
    takes_gbnf = False
    takes_window = False
    """Whether each request says how large the window is to be."""

    def __init__(self, connection: Connection, model: str, window: int | None = None) -> None:
        """`window` is the most tokens that it holds for a request, if it says."""
        self.connection, self.model, self.window = connection, model, window

    @abstractmethod
    def stream(self, query: Query, tick: Tick) -> Generator[Chunk, None, None]: ...

    def count(self, text: str) -> int:
        """An estimate, unless the server can tokenise."""
        return len(_TOKEN.findall(text))

    def measure(self, messages: Sequence[Message]) -> int:
        return _TEMPLATE_TOKENS + sum(self.count(m.content) + _TURN_TOKENS for m in messages)

    def prompt(self, messages: Sequence[Message]) -> str:
        """As the model reads it. Empty where only the server knows."""
        return ""
