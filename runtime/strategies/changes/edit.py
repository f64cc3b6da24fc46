"""A change inside files: which files, and the way that suits each."""

from collections import defaultdict

from onbelay.runtime.checks.claims import new_figures
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.folder.ranking import RankedFile
from onbelay.runtime.strategies.changes.calls import FileEdit, make_changes
from onbelay.runtime.strategies.changes.create import create
from onbelay.runtime.strategies.changes.repair import repair
from onbelay.runtime.strategies.changes.replace import replace_everywhere
from onbelay.runtime.strategies.changes.rewrite import rewrite_text
from onbelay.runtime.strategies.changes.tables.rows import edit_rows
from onbelay.runtime.strategies.changes.testing import TESTS_PASS, is_test
from onbelay.runtime.strategies.sources import choose_file, read_files, short_files, show_results
from onbelay.runtime.strategies.steps import Failed, Steps, Work
from onbelay.tools.tables.grids import DELIMITED, WORKBOOKS
from onbelay.tools.text.display import some

_MOST_FILES = 5
_CLEAR_LEAD = 1.5
_SOURCE_ROOM = 700  # characters


def edit(context: Context, run: RunState) -> Steps:
    # What a user's filter has masked must not be copied into a file.
    if not context.dependencies.has_built_in("edit_file") or context.box.policy.result_filters:
        return
    to_change = context.task.intent.to_change
    if to_change and not any(map(context.box.paths.exists, to_change)):
        yield from create(context, run)  # the Grant of an edit does not cover that, so it asks
    elif {file.name for file in context.ranking.named}.issuperset(to_change):
        try:
            yield from _edit(context, run)
        except Failed as failed:
            raise Failed(f"Nothing changed. {failed} {_unscanned(context)}".rstrip()) from None


def _edit(context: Context, run: RunState) -> Steps:
    if context.edit_kind == "fix_bug":
        yield from repair(context, run)
    if not (files := _choose_files(context)) or files[_MOST_FILES:]:
        return
    if context.edit_kind == "replace_all":
        yield from replace_everywhere(context, files[0])
    sources = show_results((yield from read_files(context, _choose_sources(context, files))))
    changes = []
    for file in files:
        changes.append((yield from _change(context, run, file, sources)))
    doubts = [_unscanned(context), *(doubt for change in changes for doubt in change.doubts)]
    if files[1:]:
        doubts.append("Nothing has confirmed the changes to these files together.")
    elif changes[0].finding != TESTS_PASS and not _is_the_only_one(context, files[0]):
        doubts.append("Another file may be meant.")
    context.conclude(changes[0].finding, doubts)
    yield from make_changes(context, [one for change in changes for one in change.calls])


def _choose_files(context: Context) -> list[RankedFile]:
    """One for each name that is to change, as several folders may have it. Else the likeliest."""
    intent, ranking, kind = context.task.intent, context.ranking, context.edit_kind

    def may_change(file: RankedFile) -> bool:
        """A failing test is never mended by changing it."""
        is_meant = kind == "write_test" or (kind != "fix_bug" and file in ranking.named)
        return is_meant or not (file.is_code and is_test(file.name))

    files, groups = list(filter(may_change, ranking.files)), defaultdict(list)
    for file in (file for file in files if file.name in intent.to_change):
        is_spelled_out = "/" in file.name and file.name in context.task.goal
        groups[file.name if is_spelled_out else file.name.rpartition("/")[2]].append(file)
    free = [file for file in files if file.name not in intent.to_read] or files
    if ranking.named and not any(file.score for file in free):  # a source may lead on to it
        linked = [file for file in ranking.linked_to(ranking.named[0]) if file in free]
        free = linked[:2] or [file for file in ranking.named if not is_test(file.name)]
    if meant := [file for file in context.meant_files if file in free and not groups]:
        return meant
    chosen = (choose_file(context, one, prompts.PICK_TO_EDIT) for one in groups.values() or [free])
    return list(filter(None, chosen))


def _choose_sources(context: Context, files: list[RankedFile]) -> list[RankedFile]:
    """Other files that the goal names. If it gives no new figure, also those that it hints at."""
    ranking, to_change = context.ranking, context.task.intent.to_change
    beside = [file for file in ranking.named if file.name not in to_change]
    beside += [file for file in ranking.files if file.name == context.task.interpretation.using]
    has_figures = new_figures(context.task.goal, files[0].text or "")
    if not (beside or has_figures or context.edit_kind == "replace_all"):
        beside = [other for other in ranking.files if other.name_terms - files[0].terms]
    others = (file for file in beside if file not in files)
    return short_files(context, others, _SOURCE_ROOM)[: context.client.profile.scale(2)]


def _change(context: Context, run: RunState, file: RankedFile, sources: str) -> Work[FileEdit]:
    is_a_table = file.suffix in DELIMITED | WORKBOOKS and context.may_open_files
    if is_a_table and context.dependencies.has_built_in("edit_table"):
        return (yield from edit_rows(context, run, file, sources))
    return (yield from rewrite_text(context, run, file, sources))


def _is_the_only_one(context: Context, file: RankedFile) -> bool:
    """Two attempts that agree say nothing of whether it was the right file."""
    others = (other for other in context.ranking.files if other is not file)
    leads = all(file.score > _CLEAR_LEAD * other.score for other in others)
    return leads or file.name in context.task.intent.to_change


def _unscanned(context: Context) -> str:
    names = context.overview.scan.unscanned if context.overview.seeks_a_file_to_edit else []
    return f"Too large or too many to search, unless you name them: {some(names)}." * bool(names)
