"""Moving, renaming, copying and deleting. The model shows the rule on a few of the files."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath

from onbelay.runtime.actions import AskHuman, GiveUp
from onbelay.runtime.checks.edits import Unclear
from onbelay.runtime.context import Context
from onbelay.runtime.jobs import Job
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.strategies.changes.calls import Failed, applied
from onbelay.runtime.strategies.changes.commands import commanded, most_listed
from onbelay.runtime.strategies.changes.create import create, edit_of_missing_file
from onbelay.runtime.strategies.changes.edit import edit
from onbelay.runtime.strategies.changes.path_rules import rules_behind
from onbelay.runtime.strategies.changes.selection import (
    MEDIA,
    Selection,
    kind_of,
    modified,
    selected,
    the_one,
)
from onbelay.runtime.strategies.steps import Steps, call, told
from onbelay.tools.access.permissions import lineage
from onbelay.tools.calling.calls import Call
from onbelay.tools.text.display import one_line, some
from onbelay.tools.text.words import plain_words, stems

_EXAMPLES = 3
_OPENING = "```bash\n"


def organise(context: Context, run: RunState) -> Steps:
    try:
        selection = selected(context)
        # The Grant does not cover the other jobs, so they ask.
        if selection == "create":
            yield from create(context, run)
        elif selection == "edit" or _is_about_rows(context, selection):
            yield from edit(context, run)
            yield from edit_of_missing_file(context, run)
        calls = _calls(context, selection) if isinstance(selection, Selection) else []
        if not calls:
            tried = f"I tried {selection.condition}. " if isinstance(selection, Selection) else ""
            files = some(context.overview.files, 8)
            raise Unclear(f"No file fits. {tried}Which do you mean: {files}?")
    except Unclear as unclear:
        yield AskHuman(question=str(unclear))
    except Failed as failed:
        yield GiveUp(reason=f"Nothing changed. {failed}")
    else:
        yield from applied(context, calls)


def copies(context: Context, run: RunState) -> Steps:
    """New files that are copies of those that are there."""
    if context.overview.files and not context.task.known and context.file_kind == "copies":
        yield from organise(context, run)


def _is_about_rows(context: Context, selection: Selection | Job) -> bool:
    """The goal's words lead to some rows of a table, and the condition takes unrelated files."""
    if not isinstance(selection, Selection) or selection.operation != "delete":
        return False
    best, *others = context.ranking.files
    rows = context.ranking.line_terms((best.text or "").splitlines()[1:])
    is_in_rows = best.is_data and any(rows) and not all(rows)
    return is_in_rows and any(not f.score and f.name in selection.names for f in others)


def edit_of_names(context: Context, run: RunState) -> Steps:
    """An edit that is about whole files after all. Its Grant does not cover a move, so it asks."""
    best = context.ranking.files[:1]
    is_media = any(f.score and kind_of(f.name) in MEDIA for f in best)
    alike = [f for f in context.ranking.files if f.name_terms & best[0].name_terms]
    if not context.ranking.named and (
        is_media or context.edit_kind == "file_names" or (context.edit_kind == "sort" and alike[2:])
    ):
        yield from organise(context, run)


def _calls(context: Context, selection: Selection) -> list[Call]:
    """By the condition and a rule. If that comes to nothing, the model sees each file."""
    every, operation = list(context.box.paths.files()), selection.operation
    spared = set(context.task.intent.to_read)
    is_by_name = selection.condition.startswith(("name = ", "name IN "))
    if operation == "copy" or (is_by_name and spared.issuperset(selection.names)):
        spared = set()
    names = [name for name in selection.names if name not in spared]
    if names and (calls := _by_the_condition(context, selection, names, every)):
        context.doubt(f"One attempt chose the files, by {selection.condition}.")
        return calls
    # A list of names tells the model nothing of dates.
    if operation == "delete" or len(every) > most_listed(context) or selection.is_by_date:
        return []
    free = [name for name in every if name not in spared]
    pairs = commanded(context, free, "cp" if operation == "copy" else "mv")
    placed = [(old, _placed(context, selection, old, new)) for old, new in pairs]
    is_renamed = any(PurePosixPath(old).name != PurePosixPath(new).name for old, new in placed)
    if operation == "move" and is_renamed:
        return []
    context.doubt("No one rule fits, so the model chose these files one by one.")
    if operation == "copy":
        return [call("copy_file", path=old, to=new) for old, new in placed]
    return [call("move_files", pattern=o, to=n) for o, n in dict(placed).items() if o != n]


def _by_the_condition(
    context: Context, selection: Selection, names: list[str], every: Sequence[str]
) -> list[Call]:
    folder = selection.whole_folder
    below = [name for name in every if folder and name.startswith(f"{folder}/")]
    deeper = [name for name in below if name not in selection.names]
    if selection.operation == "delete":
        _note_left(context, folder, deeper)
        return [call("delete_files", pattern=name) for name in names]
    targets = _targets(context, selection, names)
    first, named = targets[names[0]], context.task.intent.to_change
    if len({*targets.values()}) < len(names) and len(named) == 1 and first.endswith(named):
        targets = {the_one(context, names): first}
    if not (pairs := {old: new for old, new in targets.items() if old != new}):
        return []
    if place := _place_of_folder(context, selection, pairs):
        return [call("move_files", pattern=folder, to=place)]
    _note_left(context, folder, deeper)
    if selection.operation == "copy":
        return [call("copy_file", path=old, to=new) for old, new in pairs.items()]
    return [call("move_files", pattern=o, to=n) for o, n in _by_folders(pairs, every).items()]


def _place_of_folder(context: Context, selection: Selection, pairs: dict[str, str]) -> str | None:
    """Its new path, if it is the folder itself that is renamed or moved."""
    folder, place = selection.whole_folder, str(PurePosixPath(next(iter(pairs.values()))).parent)
    as_one = {name: f"{place}/{PurePosixPath(name).name}" for name in selection.names}
    is_itself = selection.operation == "rename" or place.endswith(f"/{folder}")
    is_free = not context.box.paths.exists(place) and folder not in lineage(place)
    is_moved = selection.operation != "copy" and pairs == as_one
    return place if folder and is_moved and is_itself and is_free else None


def _note_left(context: Context, folder: str | None, deeper: list[str]) -> None:
    if folder:
        (workspace := context.dependencies.workspace()).glob(folder)
        for note in workspace.left_out():
            context.caveat(f"In {folder}, {note}")
    if deeper:
        context.caveat(f"What is in subfolders was left: {some(deeper)}.")


def _targets(context: Context, selection: Selection, names: Sequence[str]) -> dict[str, str]:
    """The model places a few of each type. If no rule explains those, it does them all."""
    types = defaultdict(list)
    for name in names:
        types[PurePosixPath(name).suffix.lower()].append(name)
    first = [name for group in types.values() for name in _spread(group)]
    targets = _written(context, selection, first)
    for group in types.values():
        shown = {name: targets[name] for name in group if name in targets}
        if rest := [name for name in group if name not in shown]:
            if (found := _by_a_rule(context, selection, shown, rest)) is None:
                return _written(context, selection, names)
            targets |= found
    return targets


def _spread(names: list[str]) -> list[str]:
    return names if len(names) <= _EXAMPLES + 1 else [names[0], names[len(names) // 2], names[-1]]


def _by_a_rule(
    context: Context, selection: Selection, shown: dict[str, str], rest: Sequence[str]
) -> dict[str, str] | None:
    """A word that the examples took from their own names or texts may differ for the others."""
    own = {
        w for name in shown for w in plain_words(f"{name} {context.ranking.text_of(name) or ''}")
    }
    own -= {*plain_words(context.task.goal), *(PurePosixPath(n).suffix[1:].lower() for n in shown)}
    day_of = partial(modified, context) if selection.operation.endswith("date") else None
    for rule, literal in rules_behind(shown, day_of):
        with suppress(KeyError):  # a name without a month
            if own.isdisjoint(plain_words(literal)):
                return {name: rule(name) for name in rest}
    return None


def _written(context: Context, selection: Selection, names: Sequence[str]) -> dict[str, str]:
    if len(names) > (most := most_listed(context)):
        raise Failed(f"No one rule fits these {len(names)} files. Take {most} at a time.")
    command = "cp" if selection.operation == "copy" else "mv"
    listing = "\n".join(_described(context, selection, name) for name in names)
    if folders := _folders_named(context, names):
        listing += prompts.OTHER_FOLDERS.format(folders=some(folders))
    given = {"files": listing, "notes": told(context, "turn"), "goal": context.task.goal}
    starts = [f"{command} {json.dumps(name, ensure_ascii=False)} " for name in names]
    lines = " ".join(f'{json.dumps(start, ensure_ascii=False)} PATH "\\n"' for start in starts)
    reply = context.client.say(
        context.system(prompts.ORGANISE_SYSTEM),
        [prompts.ORGANISE.format(command=command, **given)],
        context.client.profile.short_reply,
        grammar=f'start: {json.dumps(_OPENING)} {lines} "```"\n' + r'PATH: /"[^"\\$`*\n]{1,200}"/',
    )
    if reply is None or reply.cut:
        raise Failed(prompts.CUT)
    written = str(reply.value).removeprefix(_OPENING).split("\n")
    return {
        name: _placed(context, selection, name, line.removeprefix(start).strip('"'))
        for name, start, line in zip(names, starts, written, strict=False)
    }


def _folders_named(context: Context, names: Sequence[str]) -> list[str]:
    """Those inside others that the goal calls by their last name, and that hold none of these."""
    goal, own = set(stems(context.task.goal)), {step for name in names for step in lineage(name)}
    inner = {step for name in context.overview.files for step in lineage(name)[1:-1]} - own
    words = {folder: set(stems(folder.rpartition("/")[2])) for folder in inner}
    return sorted(f"{folder}/" for folder in inner if words[folder] and words[folder] <= goal)


def _described(context: Context, selection: Selection, name: str) -> str:
    facts = [f"from {modified(context, name)}"] if selection.operation.endswith("date") else []
    facts += [one_line(text, 160)] if (text := context.ranking.text_of(name)) else []
    return f"{name} ({': '.join(facts)})" if facts else name


def _placed(context: Context, selection: Selection, source: str, target: str) -> str:
    """The whole path. A model leaves out the folder of a new name, and the name after a folder."""
    old, new = PurePosixPath(source), PurePosixPath(target.lstrip("/"))
    is_moved = selection.operation.startswith("move")
    is_folder = target.endswith("/") or os.path.isdir(context.box.paths.at(str(new)))  # noqa: PTH112
    is_folder |= (
        is_moved and new.suffix.lower() != old.suffix.lower() and not new.suffix[1:].isalpha()
    )
    if is_folder or (
        old.suffix and not new.suffix and not selection.operation.startswith("rename")
    ):
        return str(_grounded(context, new, old) / old.name)
    if old.suffix and not new.suffix:
        new = new.with_name(new.name + old.suffix)
    if not is_moved and "/" not in target:
        return str(old.parent / new)
    new = _grounded(context, new.parent, old) / new.name
    kept, had, asked = (
        set(plain_words(text.replace("_", " "))) for text in (new.name, old.name, context.task.goal)
    )
    is_unasked = asked.isdisjoint(had - kept) and new.name not in context.task.goal
    is_respelled = is_moved and kept <= had and is_unasked
    return str(new.with_name(old.name) if is_respelled and new.parent != old.parent else new)


def _grounded(context: Context, folder: PurePosixPath, source: PurePosixPath) -> PurePosixPath:
    """Without made-up folders, such as path/to, above one that the goal names."""
    at, goal = context.box.paths.at, context.task.goal
    is_named = folder.name in goal and str(folder) not in goal and folder.name not in source.parts
    is_beside_it = folder.parent == source.parent and not at(str(folder)).exists()
    if is_named and is_beside_it and at(folder.name).is_dir():
        return PurePosixPath(folder.name)
    if not folder.parts or at(folder.parts[0]).is_dir():
        return folder
    given = set(stems(f"{told(context, 'turn')} {context.task.goal}"))
    given -= set(stems(" ".join(source.parent.parts)))
    named = [place for place, part in enumerate(folder.parts) if given.intersection(stems(part))]
    is_a_date = any(character.isdigit() for character in folder.parts[0])
    return PurePosixPath(*folder.parts[named[0] :]) if named and not is_a_date else folder


def _by_folders(pairs: dict[str, str], files: Sequence[str]) -> dict[str, str]:
    """A folder whose files all move, and keep its name in their paths, moves whole."""
    for folder in sorted({step for name in pairs for step in lineage(name)[:-1]}, key=len):
        inside = [name for name in files if name.startswith(f"{folder}/")]
        places = {pairs.get(n, "").removesuffix(n.removeprefix(folder)) for n in inside}
        if len(places) == 1 and (place := places.pop()).endswith(f"/{PurePosixPath(folder).name}"):
            pairs = {old: new for old, new in pairs.items() if old not in inside}
            pairs[folder] = f"{place.rpartition('/')[0]}/"
    return pairs
