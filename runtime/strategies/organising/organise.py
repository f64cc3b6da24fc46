"""Moving, renaming, copying and deleting: from the chosen files and their places to calls."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.strategies.changes.calls import make_changes
from onbelay.runtime.strategies.changes.create import create
from onbelay.runtime.strategies.changes.edit import edit
from onbelay.runtime.strategies.organising.placing import place_files
from onbelay.runtime.strategies.organising.selection import Selection, select_files
from onbelay.runtime.strategies.steps import Failed, Steps, call
from onbelay.tools.access.permissions import lineage
from onbelay.tools.text.display import some


def organise(context: Context, run: RunState) -> Steps:
    selection = yield from select_files(context)
    if not isinstance(selection, Selection):  # the Grant does not cover the other jobs, so they ask
        yield from (create if selection == "create" else edit)(context, run)
        return
    folder, every = selection.whole_folder, list(context.box.paths.files())
    context.doubt(f"One attempt chose the files, by {selection.condition}.")
    if selection.operation == "delete":
        calls = [call("delete_files", pattern=name) for name in selection.names]
    elif not (pairs := (yield from place_files(context, selection))):
        raise Failed("Nothing changed. The files would stay where they are.")
    elif place := _new_path_of_folder(context, selection, pairs):
        calls, folder = [call("move_files", pattern=folder, to=place)], None
    elif selection.operation == "copy":
        calls = [call("copy_file", path=old, to=new) for old, new in pairs.items()]
    else:
        calls = [call("move_files", pattern=o, to=n) for o, n in _by_folders(pairs, every).items()]
    if folder:
        chosen = set(selection.names)
        _note_what_is_left(context, folder, [name for name in every if name not in chosen])
    yield from make_changes(context, calls)


def copies(context: Context, run: RunState) -> Steps:
    """New files that are copies of those that are there."""
    if context.overview.files and not context.task.known and context.file_kind == "copies":
        yield from organise(context, run)


def _new_path_of_folder(
    context: Context, selection: Selection, pairs: dict[str, str]
) -> str | None:
    """If it is the folder itself that is renamed or moved."""
    folder, place = selection.whole_folder, str(PurePosixPath(next(iter(pairs.values()))).parent)
    as_one = {name: f"{place}/{PurePosixPath(name).name}" for name in selection.names}
    is_itself = selection.operation == "rename" or place.endswith(f"/{folder}")
    is_free = not context.box.paths.exists(place) and folder not in lineage(place)
    is_moved = selection.operation != "copy" and pairs == as_one
    return place if folder and is_moved and is_itself and is_free else None


def _by_folders(pairs: dict[str, str], files: Sequence[str]) -> dict[str, str]:
    """A folder whose files all move, and keep its name in their paths, moves whole."""
    for folder in sorted({step for name in pairs for step in lineage(name)[:-1]}, key=len):
        inside = [name for name in files if name.startswith(f"{folder}/")]
        places = {pairs.get(n, "").removesuffix(n.removeprefix(folder)) for n in inside}
        if len(places) == 1 and (place := places.pop()).endswith(f"/{PurePosixPath(folder).name}"):
            pairs = {old: new for old, new in pairs.items() if old not in inside}
            pairs[folder] = f"{place.rpartition('/')[0]}/"
    return pairs


def _note_what_is_left(context: Context, folder: str, others: list[str]) -> None:
    (workspace := context.dependencies.workspace()).glob(folder)
    for note in workspace.left_out():
        context.caveat(f"In {folder}, {note}")
    if deeper := [name for name in others if name.startswith(f"{folder}/")]:
        context.caveat(f"What is in subfolders was left: {some(deeper)}.")
