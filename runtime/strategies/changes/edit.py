"""A change inside files: which files, and the way that suits each."""

import re
from collections import defaultdict
from collections.abc import Generator
from pathlib import PurePosixPath

from onbelay.runtime.actions import Action, AskHuman, GiveUp
from onbelay.runtime.checks.claims import new_figures
from onbelay.runtime.checks.edits import Unclear, gives_a_value
from onbelay.runtime.context import Context
from onbelay.runtime.intent.approach import EditKind
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.changes.calls import Change, Failed, applied
from onbelay.runtime.strategies.changes.repair import DEFINITION, repair
from onbelay.runtime.strategies.changes.replace import replaced_everywhere
from onbelay.runtime.strategies.changes.rewrite import rewritten
from onbelay.runtime.strategies.changes.rows import edited_rows
from onbelay.runtime.strategies.changes.testing import is_test
from onbelay.runtime.strategies.steps import (
    Steps,
    chosen_file,
    labelled,
    made,
    picked,
    reads,
    within,
)
from onbelay.tools.tables.grids import DELIMITED, WORKBOOKS
from onbelay.tools.text.display import some
from onbelay.tools.text.words import plain_words, stems

_MOST_FILES = 5
_CLEAR_LEAD = 1.5
_SOURCE_ROOM, _TELLING = 700, 5  # characters


def edit(context: Context, run: RunState) -> Steps:
    # What a user's filter has masked must not be copied into a file.
    if not context.dependencies.has_built_in("edit_file") or context.box.policy.result_filters:
        return
    present = {file.name for file in context.ranking.named}
    if not present.issuperset(context.task.intent.to_change):
        return
    try:
        yield from _edit(context, run)
    except Unclear as unclear:
        yield AskHuman(question=str(unclear))
    except Failed as failed:
        context.clear_checks()
        if not (run.answers or context.edit_kind == "fix_bug" or gives_a_value(context)):
            yield AskHuman(question="What exactly should change, and to what?")
        cause = prompts.SAME_TEXT if str(failed) == prompts.UNCHANGED else failed
        yield GiveUp(reason=f"Nothing changed. {cause} {_unscanned(context)}".rstrip())


def _edit(context: Context, run: RunState) -> Steps:
    intent, ranking, goal = context.task.intent, context.ranking, context.task.goal
    kind, scale = context.edit_kind, context.client.profile.scale
    if kind == "fix_bug":
        yield from repair(context, run)
    files = [file for file in ranking.files if _may_be_edited(context, file, kind)]
    named = _one_for_each_name(context, [f for f in files if f.name in intent.to_change])
    free = [file for file in files if file.name not in intent.to_read] or files
    if not named and not context.task.known and len(stems(goal)) < 2 < len(free):
        raise Unclear("What should I change, and in which file?")
    if named[_MOST_FILES:] or not (file := named[0] if named else _likeliest(context, free)):
        return
    if kind == "replace_all":
        yield from replaced_everywhere(context, file)
    if unscanned := _unscanned(context):
        context.doubt(unscanned)
    beside = [other for other in ranking.named if other not in named]
    if not beside and kind != "replace_all" and not new_figures(goal, file.text or ""):
        beside = [other for other in ranking.files if other.name_terms - file.terms]
    sources = within((f for f in beside if f is not file), scale(_SOURCE_ROOM))[: scale(2)]
    shown = labelled((yield from made(context, reads(sources))))
    first = yield from _changed(context, run, file, kind, shown)
    calls = list(first.calls)
    others = named[1:] if named else _also_meant(context, file, first, free, kind)
    if left := [other.name for other in others[_MOST_FILES:]]:
        raise Failed(f"It may concern too many files, such as {some(left)}. Name the old text.")
    for other in others:
        try:
            more = yield from _changed(context, run, other, kind, "" if other in sources else shown)
            calls += more.calls
        except Failed as failed:
            if named or str(failed) != prompts.UNCHANGED:
                raise Failed(f"In {other.name}: {failed}") from None
    if others:
        context.doubt("Nothing has confirmed the changes to these files together.")
    elif not any(check.verified for check in context.checks):  # by tests
        is_certain = kind != "file_names" and (named or _is_the_only_one(context, file))
        caveats = [check.source for check in context.checks if check.kind == "caveat"]
        doubts = [*caveats, first.doubt, None if is_certain else "Another file may be meant."]
        context.conclude("a second attempt made the same change", doubts)
    yield from applied(context, calls)


def _unscanned(context: Context) -> str:
    names = context.overview.scan.unscanned if context.overview.seeks_a_file_to_edit else []
    return f"Too large or too many to search, unless you name them: {some(names)}." * bool(names)


def _is_the_only_one(context: Context, file: RankedFile) -> bool:
    """Two attempts that agree say nothing of whether it was the right file."""
    others = (other for other in context.ranking.files if other is not file)
    return all(file.score > _CLEAR_LEAD * other.score for other in others)


def _changed(
    context: Context, run: RunState, file: RankedFile, kind: EditKind, sources: str
) -> Generator[Action, list[Attempt], Change]:
    """A short table that SQL did not serve is written again as text."""
    if file.suffix in DELIMITED | WORKBOOKS and context.may_open_files:
        try:
            if context.dependencies.has_built_in("edit_table"):
                return edited_rows(context, run, file, kind, sources)
        except Failed as failed:
            if not file.is_short or str(failed).startswith("No row of"):
                raise
    return (yield from rewritten(context, run, file, kind, sources))


def _may_be_edited(context: Context, file: RankedFile, kind: EditKind) -> bool:
    """A failing test is never mended by changing it."""
    if is_test(file.name) and file.is_code:
        return kind == "write_test" or (kind != "fix_bug" and file in context.ranking.named)
    return True


def _one_for_each_name(context: Context, files: list[RankedFile]) -> list[RankedFile]:
    """A bare name may be that of files in several folders."""
    namesakes = defaultdict(list)
    for file in files:
        is_spelled_out = "/" in file.name and file.name in context.task.goal
        namesakes[file.name if is_spelled_out else file.name.rpartition("/")[2]].append(file)
    chosen = (chosen_file(context, same, prompts.PICK_TO_EDIT) for same in namesakes.values())
    return [file for file in chosen if file]


def _likeliest(context: Context, files: list[RankedFile]) -> RankedFile | None:
    """Where the goal's words lead to a file that is only to be read, those that it leads on to."""
    ranking = context.ranking
    if ranking.named and not any(file.score for file in files):
        files = [file for file in ranking.linked_to(ranking.named[0]) if file in files][:2]
        files = files or [file for file in ranking.named if not is_test(file.name)]
    defining = [file for file in files if _defines_a_name(context, file)]
    if context.edit_kind == "fix_bug" and len(defining) == 1:
        return defining[0]
    file = chosen_file(context, files, prompts.PICK_TO_EDIT)
    # Editing the wrong file does harm. So one with none of the goal's words must win twice.
    if file and not file.score and (words := [w for w in files[0].terms if w.isalpha()]):
        hint = prompts.HAS_WORDS.format(name=files[0].name, words=some(sorted(words)))
        return picked(context, [file, files[0]], f"{hint} {prompts.PICK_TO_EDIT}")
    called = [other for other in files if _is_called(context, other)]
    if file and len(called) == 1 and file not in called:
        hint = prompts.HAS_NAME.format(name=called[0].name, words=_base(called[0]))
        return picked(context, [called[0], file], f"{hint} {prompts.PICK_TO_EDIT}")
    return file


def _defines_a_name(context: Context, file: RankedFile) -> bool:
    """One that the goal has, and that is no plain word, such as page_size or parseDate."""
    names = DEFINITION.findall(file.text or "") if file.is_code else []
    given = re.findall(r"\w+", context.task.goal)
    return any(name in given and not (name.isalpha() and name.islower()) for name in names)


def _base(file: RankedFile) -> str:
    return PurePosixPath(file.name).stem.lower()


def _is_called(context: Context, file: RankedFile) -> bool:
    """Whether the goal has every word of its name."""
    own = plain_words(_base(file).replace("_", " "))
    return bool(file.name_terms) and set(own) <= set(plain_words(context.task.goal))


def _also_meant(
    context: Context,
    file: RankedFile,
    first: Change,
    files: list[RankedFile],
    kind: EditKind,
) -> list[RankedFile]:
    """Others that the goal speaks of, if it asks for several things or they have the old value."""
    gone = first.words_gone

    def is_meant(other: RankedFile) -> bool:
        has_it = bool(gone) and gone.issubset(plain_words(other.text or ""))
        if other.name_terms - file.name_terms:
            if kind == "several" and _base(other) == _base(file):
                return False  # the model has chosen between the two
            return has_it or (kind == "several" and bool(other.name_terms - file.terms))
        is_alike = other.name_terms == file.name_terms and other.suffix == file.suffix
        return kind == "replace_all" and has_it and is_alike and len("".join(gone)) > _TELLING

    return [other for other in files if other is not file and is_meant(other)]
