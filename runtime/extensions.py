"""What a program can add to an agent: its own strategies and checks."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from onbelay.runtime.journal.state import RunState
from onbelay.tools.calling.calls import Call
from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.workspace import Workspace


@dataclass(frozen=True)
class Proposal:
    """A result that is not final yet."""

    goal: str
    answer: Any
    """For a strategy's own check, the model's reply. None if the run has more to do."""
    changed: tuple[str, ...]
    """The files that the run has made or edited so far."""
    removed: tuple[str, ...]
    """Those that it has deleted or moved away."""
    read_text: Callable[[str], str]
    """A file's text, with the run's changes and with secrets hidden. Empty if it has none."""

    @classmethod
    def of(cls, run: RunState, answer: Any, workspace: Workspace) -> "Proposal":
        paths = sorted(run.changed())
        changed = tuple(path for path in paths if workspace.paths.at(path).is_file())
        removed = tuple(path for path in paths if not workspace.paths.exists(path))

        def read_text(path: str) -> str:
            try:
                return workspace.document(path, source=True).text
            except ToolError:
                return ""

        return cls(run.typed, answer, changed, removed, read_text)


Check = Callable[[Proposal], str | None]
"""Says what is wrong, in words for the model, or returns None to accept."""


@dataclass(frozen=True, kw_only=True)
class Strategy:
    """A short cut for one kind of goal.

    Args:
        description: What it does, in a few words. The model chooses it by this.
        prompt: The system message.
        sources: Paths or patterns of the files that the model is shown.
        pattern: A regular expression that the reply follows.
        checks: Each gets the reply as a proposal's `answer`.
        calls: Makes the reply into calls that change files. Without it, the reply is the answer.
    """

    description: str
    prompt: str
    sources: Sequence[str] = ()
    pattern: str = r"[^\n]+"
    checks: Sequence[Check] = ()
    calls: Callable[[str], Sequence[Call]] | None = None

    def __post_init__(self) -> None:
        from llguidance import LLMatcher

        if isinstance(self.sources, str):
            raise SetupError("sources must be a list of paths or patterns, not one text.")
        if error := LLMatcher.validate_grammar(LLMatcher.grammar_from_regex(f" {self.group}")):
            raise SetupError(f"The pattern {self.pattern!r} cannot be used: {error}")

    @property
    def group(self) -> str:
        """The pattern, to follow other text. The whole reply must match, so it needs no anchors."""
        inner = re.sub(r"\A\^|(?<!\\)\$\Z", "", self.pattern)
        return f"(?:{inner})"


@dataclass(frozen=True)
class Extensions:
    strategies: tuple[Strategy, ...] = ()
    checks: tuple[Check, ...] = ()

    def __post_init__(self) -> None:
        if not all(isinstance(one, Strategy) for one in self.strategies):
            raise SetupError("Each of the strategies must be a Strategy.")
        if not all(map(callable, self.checks)):
            raise SetupError("Each of the checks must be a function that takes a Proposal.")
