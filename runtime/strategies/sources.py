"""Gathering: which files a strategy works from, and how their text goes into its prompt."""

from collections.abc import Iterable, Sequence

from onbelay.runtime.actions import MOST_CALLS
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import Attempt
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.folder.ranking import RankedFile
from onbelay.runtime.prompt.forms import fenced
from onbelay.runtime.recall.relevance import listed
from onbelay.runtime.strategies.steps import Work, call, make_calls
from onbelay.tools.calling.calls import Call

_MOST_OFFERED = 8
_CLEAR_LEAD = 2.0


def choose_file(context: Context, among: Sequence[RankedFile], question: str) -> RankedFile | None:
    """The one that the model has chosen, or else the best by the goal's words if that is clear."""
    if meant := [file for file in context.meant_files if file in among]:
        return meant[0]
    if not among[1:]:
        return next(iter(among), None)
    best, *others = among
    is_clear = len(best.terms) > 1 and all(best.score >= _CLEAR_LEAD * f.score for f in others)
    if is_clear or (best in context.ranking.named and others[0].score < best.score / 2):
        return best
    likely = [file for file in among if file.score or len(best.terms) < 2]
    shown = {file.name: file for file in likely[: context.client.profile.scale(_MOST_OFFERED)]}
    files = "\n".join(f"- {name}: {context.ranking.preview(file)}" for name, file in shown.items())
    prompt = prompts.PICK_FILE.format(files=files, goal=context.task.goal, question=question)
    return shown[context.client.choose(prompt, list(shown), may_leave=True)]


def short_files(context: Context, files: Iterable[RankedFile], room: int) -> list[RankedFile]:
    """The first short ones that fit together. `room` is in characters, for a small window."""
    taken: list[RankedFile] = []
    room = context.client.profile.scale(room)
    for file in files:
        if file.is_short and file not in taken and file.length <= room:
            taken.append(file)
            room -= file.length
    return taken[: MOST_CALLS - 2]


def read_files(context: Context, files: Iterable[RankedFile], *more: Call) -> Work[list[Attempt]]:
    """In one step with the other calls. Gives those that succeeded."""
    calls = [*(call("read_file", path=file.name) for file in files), *more]
    return [attempt for attempt in (yield from make_calls(context, calls)) if attempt.succeeded]


def show_results(attempts: Iterable[Attempt]) -> str:
    """Each under the name of its file, or under its code."""
    return "\n\n".join(_show_result(attempt) for attempt in attempts if attempt.succeeded)


def _show_result(attempt: Attempt) -> str:
    given, text = attempt.call.input, attempt.text.strip()
    if "code" in given:
        return prompts.QUERIED.format(sql=fenced(given["code"], "python"), rows=text)
    is_of_a_file = attempt.call.tool_name != "search_files" and "path" in given
    return prompts.SOURCE.format(name=given["path"], text=text) if is_of_a_file else text


def show_notes(context: Context, *kinds: str) -> str:
    """The notes, piped text and results of earlier parts, and those of these other kinds."""
    return listed(context.task.notes("fact", "passage", "part", "input", *kinds))
