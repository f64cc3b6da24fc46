"""A new file: rows from a query, the output of a script, or text that the model writes."""

import re
from collections.abc import Generator
from pathlib import PurePosixPath

from onbelay.runtime.actions import Action, AskHuman, GiveUp
from onbelay.runtime.context import Context
from onbelay.runtime.intent.names import protected_files
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.ranking import RankedFile, is_code
from onbelay.runtime.strategies.answers.script import extracted, produced, start_of, suits_a_script
from onbelay.runtime.strategies.answers.table import exported, figures
from onbelay.runtime.strategies.changes.calls import Failed, applied
from onbelay.runtime.strategies.changes.compose import composed, sources_from
from onbelay.runtime.strategies.steps import Steps, ToGeneralLoop, chosen_file
from onbelay.tools.builtin.writing import NOT_TEXT
from onbelay.tools.tables.saving.files import FORMATS
from onbelay.tools.text.display import some
from onbelay.tools.text.words import COMMON_WORDS

_NAME = r"`(\.?[\w-]{1,40}( [\w-]{1,20}){0,5}\.[a-z]{1,7}|\.[a-z]{2,14}|[A-Z][a-zA-Z]{3,12})`"
_MOST_FILES = 4
_OF_TABLES = (".csv", ".tsv", ".xlsx", ".jsonl")


def create(context: Context, run: RunState) -> Steps:
    if not context.dependencies.has_built_in("write_file") or not (paths := new_paths(context)):
        return
    suffixes = {PurePosixPath(path).suffix.lower() for path in paths}
    if suffixes & NOT_TEXT - {".docx", ".xlsx"} or paths[_MOST_FILES:]:
        return
    for path in paths:
        if (meant := _mistyped(path, context.overview.files)) and not run.answers:
            yield AskHuman(question=f"There is no {path}. Do you mean {meant}, or a new file?")
    if unread := protected_files(context.task.goal, context.box.paths):
        context.caveat(f"Not read, as it is protected: {some(unread)}.")
    try:
        calls = []
        for path in paths:
            sources = yield from _sources_or_file(context, path, is_alone=not paths[1:])
            calls.append((yield from composed(context, run, path, sources)))
    except Failed as failed:
        context.clear_checks()
        yield GiveUp(reason=f"Nothing was written. {failed}")
    else:
        yield from applied(context, calls)


def _sources_or_file(
    context: Context, path: str, is_alone: bool
) -> Generator[Action, list[Attempt], str]:
    """Make the file by code, which ends the run, or return what the model is to write it from."""
    ranking, suffix = context.ranking, PurePosixPath(path).suffix.lower()
    if (
        context.task.notes("turn", "part", "input")
        and not ranking.named
        and suffix not in _OF_TABLES
    ):
        return ""
    kind = "table" if suffix in _OF_TABLES and context.file_kind != "lines" else context.file_kind
    files = [file for file in ranking.named or ranking.files if file.name != path]
    related = [file for file in files if file.score or (kind != "text" and file.tables)]
    if is_code(path):
        return "\n\n".join(start_of(context, file) for file in related[:2] if file.score)
    if (file := chosen_file(context, related, prompts.PICK_TO_READ)) is None:
        return ""
    has_rows = bool(file.tables) and not suits_a_script(context, file)
    if suffix == ".json" and has_rows and file.is_short and not _wants_records(context):
        kind = "text"
    if kind in ("table", "lines") and (has_rows or not file.is_short or kind == "lines"):
        if not is_alone:
            raise ToGeneralLoop
        if kind == "lines" and not file.is_data and suffix not in NOT_TEXT:
            yield from extracted(context, file, path)
        if has_rows and suffix in FORMATS:
            yield from exported(context, file, path)
        if not file.is_short or (has_rows and suffix in _OF_TABLES):
            yield from produced(context, file, path)
            raise Failed(f"No query or script gave the content of {path}.")
    computed = ""
    if has_rows and (kind == "report" or not file.is_short):
        computed = yield from figures(context, file)
    others = _beside(file, files)
    read = yield from sources_from(context, others if computed else [file, *others])
    return f"{computed}\n\n{read}".strip()


def _wants_records(context: Context) -> bool:
    """A query can only give a list of them."""
    question = prompts.PICK_SHAPE.format(goal=context.task.goal)
    return context.client.choose(question, prompts.SHAPES) == prompts.SHAPES[0]


def _beside(file: RankedFile, files: list[RankedFile]) -> list[RankedFile]:
    """Those that fit nearly as well or have other words of the goal, and the rest of its folder."""
    folder = file.name.rpartition("/")[0]
    is_meant = (
        folder
        and file.name_terms
        and all(f.name_terms for f in files if f.name.startswith(f"{folder}/"))
    )
    return [
        other
        for other in files
        if other is not file
        if other.score >= file.score * 0.6 > 0
        or len(other.terms - file.terms) > 1
        or not all(term.isalpha() for term in other.terms - file.terms)
        or (is_meant and other.name.startswith(f"{folder}/"))
    ]


def edit_of_missing_file(context: Context, run: RunState) -> Steps:
    """The Grant of an edit does not cover a new file, so it asks."""
    paths = context.task.intent.to_change
    if paths and not any(context.box.paths.at(path).exists() for path in paths):
        yield from create(context, run)


def new_paths(context: Context) -> list[str]:
    """Those that the goal names. If it names none, the model makes one up."""
    intent, at = context.task.intent, context.box.paths.at
    missing = [path for path in intent.named if not at(path).exists()]
    if named := missing or intent.to_change:
        return [_whole_name(context, path) if missing else path for path in named]
    reply = context.client.say(prompts.NAME_SYSTEM, [context.task.goal], 30, pattern=_NAME)
    name = None if reply is None or reply.cut else str(reply.value).strip("`")
    return [] if name is None or at(name).exists() else [name]


def _whole_name(context: Context, path: str) -> str:
    """Without quotes, the words before `totals.csv` may be a part of its name."""
    before = re.search(rf"((?:[\w-]+ ){{1,3}}){re.escape(path)}", context.task.goal)
    words = before[1].split() if before and "/" not in path else []
    if not words or words[-1].lower() in COMMON_WORDS:
        return path
    names = [" ".join([*words[start:], path]) for start in range(len(words), -1, -1)]
    return context.client.choose(prompts.PICK_NAME.format(goal=context.task.goal), names)


def _mistyped(path: str, files: list[str]) -> str | None:
    """The file whose name has the same letters in another order. Digits differ on purpose."""
    if any(character.isdigit() for character in path):
        return None
    return next((name for name in files if name != path and sorted(name) == sorted(path)), None)
