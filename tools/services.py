"""What a run lends to the built-in tools."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from onbelay.tools.access.redaction import Redaction
from onbelay.tools.access.sandbox_settings import Sandbox
from onbelay.tools.calling.arguments import Provided
from onbelay.tools.calling.budget import Budget
from onbelay.tools.calling.results import Store
from onbelay.tools.documents.cache import Converter


class Sizes(Protocol):
    """How many tokens a model reads in one call."""

    @property
    def piece(self) -> int:
        """Of a text to summarise."""

    @property
    def item(self) -> int:
        """Of each file of a map."""


class Question(NamedTuple):
    """For a reply in plain text."""

    turns: Sequence[str]
    """The system message, and then the user's and the model's in turn."""
    grammar: str
    max_tokens: int
    wants_odds: bool = False


class Writer(Protocol):
    """A model, for tools that need one."""

    @property
    def context(self) -> int: ...

    @property
    def profile(self) -> Sizes: ...

    @property
    def gives_odds(self) -> bool:
        """If so, text that a grammar forces also costs no more than a prompt's."""

    def write(self, prompt: str, field: str, max_tokens: int) -> tuple[str, bool]:
        """Text for the named field of a JSON reply, and whether it was cut."""

    def read_ahead(
        self, system: str, texts: Sequence[str], schema: dict[str, Any], among: tuple[int, int]
    ) -> None:
        """Work on these texts together, so that `extract` is quick for each."""

    def extract(
        self,
        system: str,
        text: str,
        schema: dict[str, Any],
        among: tuple[int, int],
        readings: Sequence[str],
    ) -> Any:
        """A value from one of several texts, or None if it was cut or invalid."""

    def answer_together(
        self, questions: Sequence[Question], rows: tuple[int, int]
    ) -> list[tuple[str | None, Mapping[str, float]]]:
        """Each reply, or None if it was cut, and its odds. `rows` are those done, and all."""


class History(Protocol):
    """Search by meaning. Both raise ToolError if nothing is close."""

    def search(self, query: str, budget: Budget, check: Callable[[], None]) -> str: ...

    def closest(self, text: str, query: str, budget: Budget, check: Callable[[], None]) -> str: ...


class Notes(Protocol):
    def remember(self, text: str) -> str: ...

    def recall(self, query: str, budget: Budget) -> str: ...


@dataclass(frozen=True)
class Services(Provided):
    state: Path
    budget: Budget
    """For a page. It stays the same through a run, so that a page's number means one thing."""
    step_budget: Callable[[], Budget]
    """For any other result of the step that is under way. A strategy's steps get less."""
    results: Store
    writer: Writer
    history: History
    memory: Notes | None
    filtered: Callable[[Any], Any]
    """The policy's filters, for text that a tool gives to the model by itself."""
    sandbox: Sandbox
    today: date | None
    readings: Callable[[], Sequence[str]]
    """How the user has said that ambiguous tables are to be read."""
    redaction: Redaction
    converter: Converter
    run_folder: Path
    check: Callable[[], None]
    """Long work calls this often. It raises Interrupt once the call is cancelled or timed out."""
