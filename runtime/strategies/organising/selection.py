"""Which files are meant. The model writes a condition in SQL, and code tests each file."""

import mimetypes
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import PurePosixPath
from typing import Literal, get_args

from onbelay.runtime.checks.faults import Concern, Rejection
from onbelay.runtime.context import Context
from onbelay.runtime.jobs import Job
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.folder.ranking import RankedFile
from onbelay.runtime.prompt.forms import Form
from onbelay.runtime.prompt.organising import SELECTION, WHICH_FILES
from onbelay.runtime.strategies.organising.conditions import grammar_for
from onbelay.runtime.strategies.organising.path_rules import date_in
from onbelay.runtime.strategies.pipeline import Candidate, propose
from onbelay.runtime.strategies.steps import Failed, Unclear, Work
from onbelay.tools.changes.change_set import digest_of
from onbelay.tools.errors import ToolError
from onbelay.tools.files.hidden import is_hidden
from onbelay.tools.tables.cells import literal
from onbelay.tools.text.display import one_line, plural, some
from onbelay.tools.text.words import normalise

Operation = Literal["move", "rename", "copy", "delete", "move by date", "rename by date"]
_MOST_GROUPS = 8
_MOST_NAMES, _MOST_PREVIEWS = 5, 3
_OTHER_JOBS: dict[str, Job] = {"edit inside a file": "edit", "write a new file": "create"}
_MEDIA = ("image", "audio", "video")


@dataclass(frozen=True)
class Selection:
    operation: Operation
    names: list[str]
    condition: str
    to: str = ""

    @property
    def whole_folder(self) -> str | None:
        """If that is all that the condition says."""
        folder = self.names[0].rpartition("/")[0]
        return folder if self.condition == f"folder = {literal(folder)}" else None


def select_files(context: Context) -> Work[Selection | Job]:
    """The model may also find that the goal is another job. Raises Unclear if no file fits."""
    intent, names = context.task.intent, list(context.box.paths.files())
    if not names:
        raise Unclear("The workspace has no files. Which folder do you mean?")
    operations = {o: o for o in get_args(Operation) if o != "delete" or not intent.keeps_files}
    tried = []

    def verify(reply: str) -> Candidate[Selection | Job]:
        if reply in _OTHER_JOBS:
            return Candidate(_OTHER_JOBS[reply])
        head, _, condition = reply.removesuffix(";").partition(" WHERE ")
        word, _, to = head.partition(" TO ")
        tried.append(condition)
        try:
            found = _matching(context, names, condition)
        except ToolError as error:
            raise Rejection(prompts.SQL_AGAIN.format(error=error.message)) from None
        if not found:
            raise Rejection(prompts.NO_FILE_FITS)
        selection = Selection(operations[word], found, condition, to)
        spared = [name for name in found if name in intent.to_read and word != "copy"]
        if spared and found != spared:
            hint = prompts.SPARED.format(names=some(spared))
            return Candidate(selection, [Concern(f"It also takes {some(spared)}.", hint)])
        return Candidate(selection)

    goal, meant = one_line(context.task.goal, 600), _interpreted(context, operations)
    question = WHICH_FILES.format(files=_listing(context, names), goal=goal)
    form = Form(200, grammar=grammar_for(operations, _OTHER_JOBS, names))
    try:
        vote = yield from propose(context, SELECTION, question, [form], verify, retries=not meant)
    except Failed:
        if meant:
            return meant
        said = f"I tried {', and then '.join(dict.fromkeys(tried))}. " * bool(tried)
        question = f"No file fits. {said}Which do you mean: {some(names, 8)}?"
        raise Unclear(question, names) from None
    context.doubt(*vote.concerns)
    found = vote.value
    if not (meant and isinstance(found, Selection)) or found.names == meant.names:
        return found
    # A condition is more often too wide than a single name is wrong.
    first, second = (found, meant) if meant.names[1:] else (meant, found)
    context.doubt(f"The request may also mean: {second.operation} {some(second.names)}.")
    return first


def _interpreted(context: Context, operations: Mapping[str, Operation]) -> Selection | None:
    """What the model chose by name, when it read the goal with the folder in view."""
    found = context.task.interpretation
    operation = operations.get(found.function.removesuffix("_files"))
    return Selection(operation, sorted(found.files), "name") if operation and found.files else None


def _kind_of(name: str) -> str:
    return (mimetypes.guess_type(name)[0] or "").partition("/")[0]


def _listing(context: Context, names: Sequence[str]) -> str:
    """A line for each folder and type, with the likeliest first and the start of their texts."""
    ranked = {file.name: file for file in context.ranking.files}
    order = {name: place for place, name in enumerate(ranked)}
    groups: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for name in sorted(names, key=lambda name: order.get(name, len(order))):
        groups[name.rpartition("/")[0], PurePosixPath(name).suffix.lower()].append(name)
    lines = []
    for place, ((folder, _), members) in enumerate(list(groups.items())[:_MOST_GROUPS]):
        best = ranked.get(members[0])
        is_likely = best and best.text and ((best.score and place < 2) or members[2:])
        shown = [
            _described(context, ranked[name])
            if is_likely and name in ranked
            else PurePosixPath(name).name
            for name in members[: _MOST_PREVIEWS if is_likely else _MOST_NAMES]
        ]
        more = f" and {len(members) - len(shown)} more" if members[len(shown) :] else ""
        more += f" [{kind}]" if (kind := _kind_of(members[0])) in _MEDIA else ""
        lines.append(f"{folder or '.'}/ {', '.join(shown)}{more}")
    others = dict.fromkeys(
        f"{folder or '.'}/*{suffix}" for folder, suffix in list(groups)[_MOST_GROUPS:]
    )
    return "\n".join([*lines, *([some(list(others), 20)] if others else [])])


def _described(context: Context, file: RankedFile) -> str:
    lines = plural(len((file.text or "").strip().splitlines()), "line")
    return f"{PurePosixPath(file.name).name} ({lines}: {context.ranking.preview(file)})"


def _matching(context: Context, names: Sequence[str], condition: str) -> list[str]:
    """A file is opened only if the condition gets as far as its text."""
    from onbelay.tools.tables.scratch import ANY_CASE, scratch_database

    paths, text_of = context.box.paths, cache(context.ranking.text_of)
    sizes = {name: paths.at(name).stat().st_size for name in names}
    digest = cache(lambda name: digest_of(paths.at(name)))
    by_size = defaultdict(list)
    links = {name for name in names if paths.draft.is_link(name)}
    targets = {paths.resolve(name) for name in links}
    ranks = {n: (is_hidden(n), n not in targets, len(n), n) for n in set(names) - links}
    for name in sorted(ranks, key=ranks.__getitem__):
        by_size[sizes[name]].append(name)

    def lines(name: str) -> int | None:
        return None if (text := text_of(name)) is None else len(text.strip().splitlines())

    def is_duplicate(name: str) -> bool:
        """The original is a visible one: one that a link leads to, or else the shortest path.

        Links and empty files are no copies.
        """
        if not sizes[name] or name in links or name in targets:
            return False
        others = by_size[sizes[name]]
        return any(digest(one) == digest(name) for one in others[: others.index(name)])

    facts: dict[str, Callable[[str], str | int | None]] = {
        "folder": lambda name: name.rpartition("/")[0] or ".",
        "name": lambda name: PurePosixPath(name).name,
        "extension": lambda name: PurePosixPath(name).suffix[1:],
        "kind": _kind_of,
        "bytes": sizes.get,
        "modified": lambda name: str(modified(context, name)),
        "dated": lambda name: _stated_date(context, name, condition),
        "lines": lines,
        "text": lambda name: text_of(name) and normalise(" ".join((text_of(name) or "").split())),
        "is_duplicate": is_duplicate,
    }
    condition = condition.replace("date('now'", f"date('{context.task.day}'")
    with scratch_database(context.client.guard.check) as database:
        for fact, function in facts.items():
            database.create_function(f"{fact}_of", 1, function, deterministic=True)
        database.execute("CREATE TABLE listed (path TEXT)")
        database.executemany("INSERT INTO listed VALUES (?)", ((name,) for name in names))
        columns = ", ".join(f"{fact}_of(path) {ANY_CASE} AS {fact}" for fact in facts)
        database.execute(f"CREATE TEMP VIEW files AS SELECT path, {columns} FROM listed")
        rows = database.execute(f"SELECT path FROM files WHERE {condition}")
        return sorted({name for (name,) in rows}.intersection(names))


def _stated_date(context: Context, name: str, condition: str) -> str:
    """That in its name, or else that of its last change.

    A camera's serial number may look like a year and a month, and any number like a year. Those
    count only if the goal has that year too.
    """
    parts = (found := date_in(name) or "").split("-")
    may_be_serial = not parts[1:] or (not parts[2:] and _kind_of(name) in _MEDIA)
    if not found or (may_be_serial and parts[0] not in context.task.goal):
        return str(modified(context, name))
    # As a text, 2024 would come before 2024-01-01.
    return "-".join([*parts, "01", "01"][:3]) if f"'{found}-" in condition else found


def modified(context: Context, name: str) -> date:
    return date.fromtimestamp(context.box.paths.at(name).stat().st_mtime)
