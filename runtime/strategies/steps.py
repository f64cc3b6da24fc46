"""How a strategy acts, and the ways in which it can end without a result.

A strategy is a generator. It yields actions, and is sent what came of their calls. A call that the
run has already made is not made again. An answer, a question or a change ends the run. If it
returns instead, the job's next strategy is tried.
"""

from collections.abc import Generator, Iterable, Sequence
from typing import Any, TypeVar

from onbelay.runtime.actions import MOST_CALLS, Action, calling
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import Attempt
from onbelay.tools.calling.calls import Call

T = TypeVar("T")
Work = Generator[Action, list[Attempt], T]
Steps = Work[None]

_MOST_CHOICES = 8


class Failed(Exception):
    """The general loop takes over. It is told the message, and so is the user if it fails too."""


class Unclear(Exception):
    """The message is a question for the user."""

    def __init__(self, question: str, choices: Sequence[str] = ()) -> None:
        super().__init__(question)
        self.choices = choices[:_MOST_CHOICES]


class ToGeneralLoop(Exception):
    """No strategy suits the goal."""

    def __init__(self, *tools: str) -> None:
        """With `tools`, the loop starts with only those, as a small model errs among many."""
        self.tools = tools


def call(tool_name: str, /, **arguments: Any) -> Call:
    return Call(tool_name=tool_name, input=arguments)


def make_calls(context: Context, calls: Iterable[Call]) -> Work[list[Attempt]]:
    """Those for which the agent has a tool."""
    possible = [one for one in calls if context.dependencies.has_built_in(one.tool_name)]
    return (yield calling(possible[:MOST_CALLS])) if possible else []


def make_call(context: Context, tool_name: str, /, **arguments: Any) -> Work[Attempt]:
    """Raises ToGeneralLoop if the agent lacks the tool."""
    for attempt in (yield from make_calls(context, [call(tool_name, **arguments)])):
        return attempt
    raise ToGeneralLoop
