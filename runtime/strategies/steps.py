"""What a strategy is, and the few moves that most of them share."""

from collections.abc import Generator, Iterable, Sequence
from typing import Any, Protocol

from onbelay.runtime.actions import MOST_CALLS, Action, calling
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.recall.relevance import listed
from onbelay.runtime.strategies.fences import fenced
from onbelay.tools.calling.calls import Call

Steps = Generator[Action, list[Attempt], None]
_MOST_OFFERED = 8
_CLEAR_LEAD = 2.0


class Strategy(Protocol):
    """One way to do one kind of job.

    It yields actions, and is sent what came of their calls. A call that the run has already made
    is not made again. It ends the run by an answer, a question or a change, which it makes in
    one step. If it returns instead, the next strategy is tried.
    """

    __name__: str

    def __call__(self, context: Context, run: RunState) -> Steps: ...


class ToGeneralLoop(Exception):
    """Raised by a strategy to pass over those after it."""

    def __init__(self, *tools: str) -> None:
        """With `tools`, the loop starts with only those, as a small model errs among many."""
        self.tools = tools


def call(tool_name: str, /, **arguments: Any) -> Call:
    return Call(tool_name=tool_name, input=arguments)


def made(
    context: Context, calls: Iterable[Call]
) -> Generator[Action, list[Attempt], list[Attempt]]:
    """Make those of the calls for which the agent has a tool."""
    possible = [one for one in calls if context.dependencies.has_built_in(one.tool_name)]
    return (yield calling(possible[:MOST_CALLS])) if possible else []


def reads(files: Iterable[RankedFile]) -> list[Call]:
    return [call("read_file", path=file.name) for file in files]


def labelled(attempts: Iterable[Attempt]) -> str:
    """The results, each under the name of its file."""
    return "\n\n".join(_labelled(attempt) for attempt in attempts if attempt.succeeded)


def _labelled(attempt: Attempt) -> str:
    given, text = attempt.call.input, attempt.text.strip()
    if "code" in given:
        return prompts.QUERIED.format(sql=fenced(given["code"], "python"), rows=text)
    is_of_a_file = attempt.call.tool_name != "search_files" and "path" in given
    return prompts.SOURCE.format(name=given["path"], text=text) if is_of_a_file else text


def told(context: Context, *kinds: str) -> str:
    """The notes, piped text and results of earlier parts, and those of these other kinds."""
    return listed(context.task.notes("fact", "passage", "part", "input", *kinds))


def chosen_file(context: Context, among: Sequence[RankedFile], question: str) -> RankedFile | None:
    """The best by the goal's words. Where that is close, the model picks."""
    if not among:
        return None
    best, *others = among
    is_clear = len(best.terms) > 1 and all(best.score >= _CLEAR_LEAD * f.score for f in others)
    if (
        not others
        or is_clear
        or (best in context.ranking.named and others[0].score < best.score / 2)
    ):
        return best
    shown = [file for file in among if file.score or len(best.terms) < 2]
    return picked(context, shown[: context.client.profile.scale(_MOST_OFFERED)], question)


def picked(context: Context, shown: Sequence[RankedFile], question: str) -> RankedFile:
    files = "\n".join(f"- {file.name}: {context.ranking.preview(file)}" for file in shown)
    prompt = prompts.PICK_FILE.format(files=files, goal=context.task.goal, question=question)
    name = context.client.choose(prompt, [file.name for file in shown], may_leave=True)
    return next(file for file in shown if file.name == name)


def within(files: Iterable[RankedFile], room: int) -> list[RankedFile]:
    """The first short files that have no more than `room` characters together."""
    taken: list[RankedFile] = []
    for file in files:
        if file.is_short and file not in taken and file.length <= room:
            taken.append(file)
            room -= file.length
    return taken[: MOST_CALLS - 2]
