"""Which files are meant. The model writes a condition in SQL, and code tests each file."""

import mimetypes
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from itertools import islice
from pathlib import PurePosixPath
from typing import Literal, get_args

from onbelay.runtime.checks.edits import Unclear
from onbelay.runtime.context import Context
from onbelay.runtime.prompt import examples
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.tools.changes.change_set import digest_of
from onbelay.tools.errors import ToolError
from onbelay.tools.text import normalise, one_line, plural, some

Operation = Literal["move", "rename", "copy", "delete", "move by date", "rename by date"]
MOST_FILES = 5000
_MOST_GROUPS = 8
_MOST_NAMES, _MOST_PREVIEWS = 5, 3
_MOST_TRIES = 2
_STARTS = " | ".join(f'"{operation} WHERE "' for operation in get_args(Operation))
_GRAMMAR = rf"start: ({_STARTS}) /[^;\n]+/"


@dataclass(frozen=True)
class Selection:
    operation: Operation
    names: list[str]
    condition: str


def every_file(context: Context) -> tuple[list[str], bool]:
    """The first files of the workspace, and whether they are all."""
    names = list(islice(context.box.paths.files(), MOST_FILES + 1))
    return names[:MOST_FILES], not names[MOST_FILES:]


def selected(context: Context) -> Selection | None:
    """None if the model's conditions match no file."""
    names, is_complete = every_file(context)
    if not is_complete:
        raise Unclear(f"The workspace has over {MOST_FILES:,} files. Which folder do you mean?")
    goal, failed = one_line(context.task.goal, 600), ""
    for _ in range(_MOST_TRIES):
        question = examples.WHICH_FILES.format(files=_listing(context, names), goal=goal) + failed
        said = context.client.ask(examples.SELECTION, question, grammar=_GRAMMAR) or ""
        word, _, condition = said.partition(" WHERE ")
        with suppress(ToolError):
            if condition and (found := _matching(context, names, condition)):
                operation = next(known for known in get_args(Operation) if known == word)
                return Selection(operation, found, condition)
        failed = examples.NO_FILE.format(condition=condition)
    return None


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

    root, text_of = context.box.paths.root, cache(context.ranking.text_of)
    sizes = {name: (root / name).stat().st_size for name in names}
    digest = cache(lambda name: digest_of(root / name))
    by_size = defaultdict(list)
    for name in sorted(names, key=lambda name: (len(name), name)):
        by_size[sizes[name]].append(name)

    def lines(name: str) -> int | None:
        return None if (text := text_of(name)) is None else len(text.strip().splitlines())

    def is_duplicate(name: str) -> bool:
        """The one with the shortest path is the original."""
        others = by_size[sizes[name]]
        return any(digest(one) == digest(name) for one in others[: others.index(name)])

    facts: dict[str, Callable[[str], str | int | None]] = {
        "folder": lambda name: name.rpartition("/")[0] or ".",
        "name": lambda name: PurePosixPath(name).name,
        "extension": lambda name: PurePosixPath(name).suffix[1:],
        "kind": lambda name: (mimetypes.guess_type(name)[0] or "text").partition("/")[0],
        "bytes": sizes.get,
        "modified": lambda name: str(modified(context, name)),
        "lines": lines,
        "text": lambda name: text_of(name) and normalise(" ".join((text_of(name) or "").split())),
        "is_duplicate": is_duplicate,
    }
    condition = re.sub(r"(?i)'now'|\bcurrent_date\b", f"'{context.task.day}'", condition)
    with scratch_database(context.client.guard.check) as database:
        for fact, function in facts.items():
            database.create_function(f"{fact}_of", 1, function, deterministic=True)
        database.execute("CREATE TABLE listed (path TEXT)")
        database.executemany("INSERT INTO listed VALUES (?)", ((name,) for name in names))
        columns = ", ".join(f"{fact}_of(path) {ANY_CASE} AS {fact}" for fact in facts)
        database.execute(f"CREATE TEMP VIEW files AS SELECT path, {columns} FROM listed")
        rows = database.execute(f"SELECT path FROM files WHERE {condition}")
        return sorted({name for (name,) in rows}.intersection(names))


def modified(context: Context, name: str) -> date:
    return date.fromtimestamp((context.box.paths.root / name).stat().st_mtime)
