"""A new file that the model writes from its sources: a letter, a report, settings or a script."""

from collections.abc import Generator, Sequence

from onbelay.runtime.actions import Action
from onbelay.runtime.checks.edits import Review, without_blanks
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.changes.calls import Failed
from onbelay.runtime.strategies.changes.mending import without_label
from onbelay.runtime.strategies.changes.testing import trial
from onbelay.runtime.strategies.fences import fenced, written
from onbelay.runtime.strategies.steps import (
    ToGeneralLoop,
    call,
    labelled,
    made,
    reads,
    told,
    within,
)
from onbelay.tools.builtin.batch import FAILED, PASSED
from onbelay.tools.calling.calls import Call
from onbelay.tools.text.display import one_line

_MOST_TRIES = 3
_SOURCE_ROOM = 2500  # characters
_MOST_GLANCED = 30
_LANGUAGES = {".py": "python", ".sh": "bash"}


def sources_from(
    context: Context, files: Sequence[RankedFile]
) -> Generator[Action, list[Attempt], str]:
    """Short files whole, a summary of the first if it is long, and the first line of the others."""
    long = [file for file in files[:1] if not file.is_short and not file.is_data]
    scale = context.client.profile.scale
    short = within(files, scale(_SOURCE_ROOM))
    rest = [file for file in files if file not in (*long, *short)]
    if any(file in context.ranking.named for file in rest):
        raise ToGeneralLoop  # a source that the user named would go unread
    summaries = [call("generate_summary", path=file.name, length=120) for file in long]
    text = labelled((yield from made(context, [*summaries, *reads(short)])))
    if rest:
        context.caveat(f"Of {len(rest)} more files, at most a line each was read.")
    glances = (f"{f.name}: {context.ranking.preview(f)}" for f in rest[: scale(_MOST_GLANCED)])
    return "\n\n".join(filter(None, [text, *glances]))


def composed(
    context: Context, run: RunState, path: str, sources: str
) -> Generator[Action, list[Attempt], Call]:
    """Raises Failed if no try passes the checks."""
    if path.lower().endswith(".xlsx"):
        raise ToGeneralLoop
    before = told(context, "turn", "preference") + (f"{sources}\n\n" if sources else "")
    turns = [prompts.WRITE.format(sources=before, goal=context.task.goal, name=path)]
    language = _LANGUAGES.get(f".{path.rpartition('.')[2]}", "")
    review = Review(context, run, "add")
    for attempt in range(_MOST_TRIES):
        sampled = attempt == _MOST_TRIES - 1
        if (
            reply := written(context, prompts.WRITE_SYSTEM, turns, language, sampled=sampled)
        ) is None:
            raise Failed(prompts.CUT)
        text = without_blanks(context, path, without_label(path, reply), before)
        wanted = call("write_file", path=path, content=text)
        fault = review.fault_in_new(path, text, before)
        if not fault and language and context.dependencies.aids.checks:
            fault = yield from _fault_in_running(context, path, wanted)
        if not fault:
            return wanted
        turns = turns[:1] if attempt else [*turns, fenced(reply, language), fault]
    raise Failed(fault)


def _fault_in_running(
    context: Context, path: str, wanted: Call
) -> Generator[Action, list[Attempt], str | None]:
    ran = yield from trial(context, [path], [wanted], wanted.input["content"])
    if ran.status == PASSED:
        context.doubt("It runs on a copy of the folder, but its result was not tested.")
    elif ran.status == FAILED and "No such file" not in ran.output:
        return prompts.RUN_FAILED.format(output=ran.output)
    else:
        context.doubt(f"It could not be tried: {one_line(ran.cause)}")
    return None
