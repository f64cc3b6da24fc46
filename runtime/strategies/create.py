"""A new file: rows from a query, the output of a script, or text that the model writes."""

from pathlib import PurePosixPath

from onbelay.runtime.actions import AskHuman
from onbelay.runtime.checks.actions import DATA_SUFFIXES, unsupported
from onbelay.runtime.checks.edits import syntax_error
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.fences import fenced, written
from onbelay.runtime.strategies.script import produced
from onbelay.runtime.strategies.strategy import (
    Steps,
    ToGeneralLoop,
    call,
    chosen_file,
    labelled,
    made,
    reads,
    told,
    within,
)
from onbelay.runtime.strategies.table import exported
from onbelay.tools.builtin.writing import NOT_TEXT
from onbelay.tools.text import some

_SOURCE_ROOM = 2500  # characters
_NAME = r"[\w-]{1,40}\.[a-z]{1,5}"


def create(context: Context, run: RunState) -> Steps:
    if not context.dependencies.has_built_in("write_file") or not (path := new_path(context)):
        return
    suffix, ranking = PurePosixPath(path).suffix.lower(), context.ranking
    if suffix in NOT_TEXT:
        return
    if (meant := _mistyped(path, context.overview.files)) and not run.answers:
        yield AskHuman(question=f"There is no {path}. Do you mean {meant}, or a new file?")
    files = [file for file in ranking.named or ranking.files if file.name != path]
    if context.task.notes("turn", "part", "input") and not ranking.named and suffix != ".csv":
        yield from _composed(context, run, path, [])
        return
    may_compute = suffix == ".csv" or "calculate" in context.approaches
    related = [file for file in files if file.score or (may_compute and file.tables)]
    file = chosen_file(context, related, prompts.PICK_TO_READ)
    alike = [other for other in related if file and other.score >= file.score * 0.6]
    if file and file.tables and suffix == ".csv":
        yield from exported(context, file, path)
    if file and not file.is_short and "summarise" not in context.approaches:
        yield from produced(context, file, path)
        return
    folder = file.name.rpartition("/")[0] if file else ""
    siblings = [f for f in files if folder and f.name.startswith(f"{folder}/") and f.name_terms]
    yield from _composed(context, run, path, [file, *alike, *siblings] if file else [])


def edit_of_missing_file(context: Context, run: RunState) -> Steps:
    """The Grant of an edit does not cover a new file, so it asks."""
    paths = context.task.intent.to_change
    if paths and not any((context.box.paths.root / path).exists() for path in paths):
        yield from create(context, run)


def new_path(context: Context) -> str | None:
    """The one that the goal names. If it names none, the model makes one up."""
    intent, root = context.task.intent, context.box.paths.root
    missing = [path for path in intent.named if not (root / path).exists()]
    if named := missing or intent.to_change:
        if named[1:]:  # a strategy makes one file
            raise ToGeneralLoop
        return named[0]
    reply = context.client.say(prompts.NAME_SYSTEM, [context.task.goal], 30, pattern=_NAME)
    name = None if reply is None or reply.cut else str(reply.value)
    return None if name is None or (root / name).exists() else name


def _mistyped(path: str, files: list[str]) -> str | None:
    """The file whose name has the same letters in another order. Digits differ on purpose."""
    if any(character.isdigit() for character in path):
        return None
    return next((name for name in files if name != path and sorted(name) == sorted(path)), None)


def _composed(context: Context, run: RunState, path: str, files: list[RankedFile]) -> Steps:
    long = [call("generate_summary", path=f.name, length=120) for f in files[:1] if not f.is_short]
    short = within(files, _SOURCE_ROOM)
    if any(file in context.ranking.named for file in files[len(long) :] if file not in short):
        raise ToGeneralLoop  # a source that the user named would go unread
    sources = labelled((yield from made(context, [*long, *reads(short)])))
    before = told(context, "turn", "preference") + (f"{sources}\n\n" if sources else "")
    turns = [prompts.WRITE.format(sources=before, goal=context.task.goal, name=path)]
    for _ in range(2):
        if (text := written(context, prompts.WRITE_SYSTEM, turns)) is None:
            return
        if (fault := _fault(context, run, path, text, bool(before))) is None:
            yield from made(context, [call("write_file", path=path, content=text)])
            return
        turns += [fenced(text), fault]


def _fault(context: Context, run: RunState, path: str, text: str, has_sources: bool) -> str | None:
    if not context.dependencies.aids.checks:
        return None
    if error := syntax_error(path, text):
        return prompts.BROKEN.format(error=error)
    if (
        has_sources
        and path.endswith(DATA_SUFFIXES)
        and (made_up := unsupported(text, run, context))
    ):
        return prompts.NO_SOURCE.format(claims=some(made_up))
    return None
