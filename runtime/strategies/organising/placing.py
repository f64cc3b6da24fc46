"""Where files are to go. The model places a few, and code follows the rule behind them."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath

from onbelay.runtime.checks.faults import Concern
from onbelay.runtime.context import Context
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.forms import Form, one_of
from onbelay.runtime.prompt.organising import PLACING, TO_PLACE
from onbelay.runtime.strategies.organising.path_rules import rules_behind
from onbelay.runtime.strategies.organising.selection import Selection, modified
from onbelay.runtime.strategies.pipeline import Candidate, propose
from onbelay.runtime.strategies.sources import show_notes
from onbelay.runtime.strategies.steps import Failed, Unclear, Work
from onbelay.tools.access.permissions import lineage
from onbelay.tools.text.display import one_line, some
from onbelay.tools.text.words import has_digits, plain_words, stems

_EXAMPLES = 3
_MOST_LISTED = 40
_OPENING = "```bash\n"


def place_files(context: Context, selection: Selection) -> Work[dict[str, str]]:
    """The new path of each file that gets one. If no rule fits the few, the model does them all."""
    types = defaultdict(list)
    for name in selection.names:
        types[PurePosixPath(name).suffix.lower()].append(name)
    first = [name for group in types.values() for name in _spread(group)]
    targets = yield from _write_commands(context, selection, first)
    for group in types.values():
        shown = {name: targets[name] for name in group if name in targets}
        if rest := [name for name in group if name not in shown]:
            if (found := _follow_rule(context, selection, shown, rest)) is None:
                targets = yield from _write_commands(context, selection, selection.names)
                break
            targets |= found
    if targets.keys() - selection.names[:1] and len({*targets.values()}) == 1:
        raise Unclear(f"Which file do you mean: {some(selection.names, 8)}?", selection.names)
    return {old: new for old, new in targets.items() if old != new}


def _spread(names: list[str]) -> list[str]:
    return names if len(names) <= _EXAMPLES + 1 else [names[0], names[len(names) // 2], names[-1]]


def _follow_rule(
    context: Context, selection: Selection, shown: dict[str, str], rest: Sequence[str]
) -> dict[str, str] | None:
    """A word that the examples took from their own names or texts may differ for the others."""
    own = set(plain_words(" ".join(f"{n} {context.ranking.text_of(n) or ''}" for n in shown)))
    own -= {*plain_words(context.task.goal), *(PurePosixPath(n).suffix[1:].lower() for n in shown)}
    day_of = partial(modified, context) if selection.operation.endswith("date") else None
    for rule, literal in rules_behind(shown, day_of):
        with suppress(KeyError):  # a name without a month
            if own.isdisjoint(plain_words(literal)):
                return {name: rule(name) for name in rest}
    return None


def _write_commands(
    context: Context, selection: Selection, names: Sequence[str]
) -> Work[dict[str, str]]:
    if len(names) > (most := context.client.profile.scale(_MOST_LISTED)):
        raise Failed(f"No one rule fits these {len(names)} files. Take {most} at a time.")
    command = "cp" if selection.operation == "copy" else "mv"
    files = "\n".join(_describe(context, selection, name) for name in names)
    if folders := _folders_named(context, names):
        files += prompts.OTHER_FOLDERS.format(folders=some(folders))
    starts = [f"{command} {json.dumps(name, ensure_ascii=False)} " for name in names]
    lines = " ".join(f'{one_of([start])} PATH "\\n"' for start in starts)
    grammar = f'start: {one_of([_OPENING])} {lines} "```"\n' + r'PATH: /"[^"\\$`*\n]{1,200}"/'

    def verify(reply: str) -> Candidate[dict[str, str]]:
        written = zip(names, starts, reply.removeprefix(_OPENING).split("\n"), strict=False)
        targets = {name: line.removeprefix(start).strip('"') for name, start, line in written}
        paths = {old: _whole_path(context, selection, old, targets[old]) for old in targets}
        return Candidate(paths, list(_check_paths(context, selection, paths)))

    form = Form(context.client.profile.short_reply, grammar=grammar)
    question = TO_PLACE.format(
        files=files, notes=show_notes(context, "turn"), goal=context.task.goal
    )
    if selection.to and selection.operation == "rename" and not selection.names[1:]:
        question += prompts.MEANING.format(goal="", meaning=f"Call it {selection.to}.")
    vote = yield from propose(context, PLACING, question, [form], verify)
    context.doubt(*vote.concerns)
    return vote.value


def _folders_named(context: Context, names: Sequence[str]) -> list[str]:
    """Those whose last name has a word of the goal, and that hold none of these."""
    goal, own = set(stems(context.task.goal)), {step for name in names for step in lineage(name)}
    others = {step for name in context.overview.files for step in lineage(name)[:-1]} - own
    return sorted(f"{one}/" for one in others if goal.intersection(stems(one.rpartition("/")[2])))


def _describe(context: Context, selection: Selection, name: str) -> str:
    facts = [f"from {modified(context, name)}"] if selection.operation.endswith("date") else []
    lines = (context.ranking.text_of(name) or "").split("\n")
    facts += filter(None, [one_line(" / ".join(filter(str.strip, lines)), 160)])
    return f"{name} ({': '.join(facts)})" if facts else name


def _whole_path(context: Context, selection: Selection, source: str, target: str) -> str:
    """A target is a path, a folder to go into, or the new name of a renamed or copied file."""
    old, new = PurePosixPath(source), PurePosixPath(target.lstrip("/"))
    is_moved = selection.operation.startswith("move")
    is_no_file = new.suffix.lower() != old.suffix.lower() and not new.suffix[1:].isalpha()
    is_folder = target.endswith("/") or os.path.isdir(context.box.paths.at(str(new)))  # noqa: PTH112
    if is_folder or (
        is_no_file and (is_moved or (selection.operation == "copy" and not new.suffix))
    ):
        return str(new / old.name)
    return str(new if is_moved or "/" in target else old.parent / new)


def _check_paths(
    context: Context, selection: Selection, paths: dict[str, str]
) -> Iterator[Concern]:
    """A model drops an ending, respells a name that it is only to move, or starts at path/to."""
    said = f"{show_notes(context, 'turn')} {context.task.goal}"
    pairs = [(PurePosixPath(old), PurePosixPath(new)) for old, new in paths.items()]
    given = {f".{word}" for word in plain_words(said)}
    lost = {
        old.suffix for old, new in pairs if new.suffix.lower() not in {old.suffix.lower(), *given}
    }
    if endings := some(sorted(lost - {""})):
        yield Concern(f"It drops {endings}.", prompts.LOST_ENDING.format(endings=endings))
    renamed = [old.name for old, new in pairs if new.name != old.name and new.name not in said]
    if renamed and selection.operation == "move":
        yield Concern(f"It renames {some(renamed)}.", prompts.RENAMED.format(names=some(renamed)))
    first, words = pairs[0][1], set(stems(said))
    named = [n for n, part in enumerate(first.parent.parts) if words.intersection(stems(part))]
    above = "/".join(first.parts[: named[0]]) if named else ""
    if above and not has_digits(above) and not context.box.paths.exists(first.parts[0]):
        yield Concern(f"Nobody named {above}.", prompts.NO_FOLDER.format(folder=above))
