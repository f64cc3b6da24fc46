"""A new file: rows from a query, the output of a script, or text that the model writes."""

import re
from pathlib import PurePosixPath

from onbelay.runtime.checks.faults import Rejection
from onbelay.runtime.context import Context
from onbelay.runtime.intent.names import is_a_file_type, protected_files
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.examples import FewShot
from onbelay.runtime.prompt.folder.ranking import RankedFile, is_code
from onbelay.runtime.prompt.forms import Form
from onbelay.runtime.strategies.answers.script import (
    extract_lines,
    run_script,
    start_of,
    suits_a_script,
)
from onbelay.runtime.strategies.answers.table import export, fetch_figures
from onbelay.runtime.strategies.changes.calls import make_changes
from onbelay.runtime.strategies.changes.compose import compose, read_sources
from onbelay.runtime.strategies.pipeline import Candidate, propose
from onbelay.runtime.strategies.sources import choose_file
from onbelay.runtime.strategies.steps import Failed, Steps, ToGeneralLoop, Work
from onbelay.tools.builtin.writing import NOT_TEXT
from onbelay.tools.tables.saving.files import FORMATS
from onbelay.tools.text.display import some
from onbelay.tools.text.words import COMMON_WORDS

_NAME = r"`(\.?[\w-]{1,40}( [\w-]{1,20}){0,5}\.[a-z]{1,7}|\.[a-z]{2,14}|[A-Z][a-zA-Z]{3,12})`"
_MOST_FILES = 4
_OF_TABLES = (".csv", ".tsv", ".xlsx", ".jsonl")


def create(context: Context, run: RunState) -> Steps:
    if not context.dependencies.has_built_in("write_file"):
        return
    paths = yield from new_paths(context)
    suffixes = {PurePosixPath(path).suffix.lower() for path in paths}
    if suffixes & NOT_TEXT - {".docx", ".xlsx"} or paths[_MOST_FILES:]:
        return
    if unread := protected_files(context.task.goal, context.box.paths):
        context.caveat(f"Not read, as it is protected: {some(unread)}.")
    calls = []
    for path in paths:
        sources = yield from _sources_or_file(context, path, is_alone=not paths[1:])
        calls.append((yield from compose(context, run, path, sources)))
    yield from make_changes(context, calls)


def _sources_or_file(context: Context, path: str, is_alone: bool) -> Work[str]:
    """Make the file by code, which ends the run, or return what the model is to write it from."""
    ranking, suffix = context.ranking, PurePosixPath(path).suffix.lower()
    if (
        context.task.notes("turn", "part", "input")
        and not ranking.named
        and suffix not in _OF_TABLES
    ):
        return ""
    kind = _kind_of(context, suffix)
    files = [file for file in ranking.named or ranking.files if file.name != path]
    meant = [
        one for n, one in enumerate(context.meant_files) if one in files and (one.score or not n)
    ]
    related = meant or [file for file in files if file.score or (kind != "text" and file.tables)]
    if is_code(path):
        return "\n\n".join(start_of(context, file) for file in related[:2] if file.score)
    if (file := choose_file(context, related, prompts.PICK_TO_READ)) is None:
        return ""
    has_rows = bool(file.tables) and not suits_a_script(context, file)
    may_be_written = suffix == ".json" and has_rows and file.is_short
    if may_be_written and context.choose(prompts.PICK_SHAPE, prompts.SHAPES) != prompts.SHAPES[0]:
        kind = "text"  # a query can only give a list of records
    if kind in ("table", "lines") and (has_rows or not file.is_short or kind == "lines"):
        if not is_alone:
            raise ToGeneralLoop
        if kind == "lines" and not file.is_data and suffix not in NOT_TEXT:
            yield from extract_lines(context, file, path)
            context.doubt("No line was copied as it stands.")
        if has_rows and suffix in FORMATS:
            yield from export(context, file, path)
        if not file.is_short or (has_rows and suffix in _OF_TABLES):
            yield from run_script(context, file, path)
            raise Failed(f"No query or script gave the content of {path}.")
    computed = ""
    if has_rows and (kind == "report" or not file.is_short):
        computed = yield from fetch_figures(context, file)
    others = [
        one for one in files if one is not file and (one in meant or _goes_with(file, one, files))
    ]
    read = yield from read_sources(context, others if computed else [file, *others])
    return f"{computed}\n\n{read}".strip()


def _kind_of(context: Context, suffix: str) -> str:
    is_a_table = context.task.interpretation.function.endswith("_table") and context.meant_table
    if is_a_table or (suffix in _OF_TABLES and context.file_kind != "lines"):
        return "table"
    return context.file_kind


def _goes_with(file: RankedFile, other: RankedFile, files: list[RankedFile]) -> bool:
    """If it fits nearly as well, has other words of the goal, or is in a folder that is meant."""
    folder, more = file.name.rpartition("/")[0], other.terms - file.terms
    if other.score >= file.score * 0.6 > 0 or len(more) > 1 or not all(map(str.isalpha, more)):
        return True
    inside = [one for one in files if folder and one.name.startswith(f"{folder}/")]
    return other in inside and all(one.name_terms for one in inside)


def new_paths(context: Context) -> Work[list[str]]:
    """Those that the goal names. If it names none, the model makes one up."""
    intent, at = context.task.intent, context.box.paths.at
    missing = [path for path in intent.named if not at(path).exists()]
    if named := missing or intent.to_change:
        return [_whole_name(context, path) if missing else path for path in named]
    if is_a_file_type(meant := context.task.interpretation.to) and not at(meant).exists():
        return [meant]

    def verify(reply: str) -> Candidate[str]:
        if at(name := reply.strip("`")).exists():
            raise Rejection(prompts.NAME_TAKEN.format(name=name))
        return Candidate(name)

    asked = (FewShot(prompts.NAME_SYSTEM), context.task.goal, [Form(30, _NAME)])
    return [(yield from propose(context, *asked, verify, retries=0)).value]


def _whole_name(context: Context, path: str) -> str:
    """Without quotes, the words before `totals.csv` may be a part of its name."""
    before = re.search(rf"((?:[\w-]+ ){{1,3}}){re.escape(path)}", context.task.goal)
    words = before[1].split() if before and "/" not in path else []
    if not words or words[-1].lower() in COMMON_WORDS:
        return path
    names = [" ".join([*words[start:], path]) for start in range(len(words), -1, -1)]
    return context.choose(prompts.PICK_NAME, names)
