"""A file that is too long to read and is no table: the model sees its start, and writes Python."""

from collections.abc import Generator

from onbelay.runtime.actions import Action
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.fences import fenced, written
from onbelay.runtime.strategies.passages import answer_from
from onbelay.runtime.strategies.strategy import Steps, call, made, told
from onbelay.tools.text import one_line

_MOST_SCRIPTS = 2
_MOST_FILES = 4
_LINES_SHOWN = 3


def computed(context: Context, run: RunState, file: RankedFile) -> Steps:
    if attempt := (yield from _tried(context, file, prompts.SCRIPT_PRINTS)):
        code = fenced(attempt.call.input["code"], "python")
        yield from answer_from(context, run, prompts.QUERIED.format(sql=code, rows=attempt.text))


def produced(context: Context, file: RankedFile, path: str) -> Steps:
    yield from _tried(context, file, prompts.SCRIPT_SAVES.format(path=path))


def _tried(
    context: Context, file: RankedFile, ending: str
) -> Generator[Action, list[Attempt], Attempt | None]:
    if not context.dependencies.has_built_in("run_python"):
        return None
    alike = (f for f in context.ranking.files if f is not file and f.score >= file.score * 0.7 > 0)
    sources = _start_of(context, file)
    for other in list(alike)[:_MOST_FILES]:
        is_twin = other.terms == file.terms and not other.is_short
        more = prompts.ALSO.format(name=other.name) if is_twin else _start_of(context, other)
        sources += f"\n\n{more}"
    given = {"sources": sources, "notes": told(context), "goal": context.task.goal}
    turns = [prompts.SCRIPT.format(**given, ending=ending)]
    for _ in range(_MOST_SCRIPTS):
        if (code := written(context, prompts.SCRIPT_SYSTEM, turns, "python")) is None:
            break
        [attempt] = yield from made(context, [call("run_python", code=code)])
        if attempt.succeeded:
            return attempt
        turns += [fenced(code, "python"), prompts.SCRIPT_AGAIN.format(error=attempt.text[-400:])]
    return None


def _start_of(context: Context, file: RankedFile) -> str:
    if file.text is None:
        return f"{file.name}: {context.ranking.preview(file)}"
    lines = file.text.split("\n")
    shown = lines[:_LINES_SHOWN]
    if (closest := context.ranking.closest_line(file)) not in shown:
        shown.append(closest)
    text = "\n".join(one_line(line, 200) for line in shown)
    if file.suffix == ".json":
        text = one_line(file.text, 400)
    return prompts.START_OF.format(name=file.name, text=text)
