"""Which files are meant. The model writes a condition in SQL, and code tests each file."""

import json
import mimetypes
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatch
from functools import cache
from pathlib import PurePosixPath
from typing import Literal, get_args

import regex

from onbelay.runtime.checks.edits import Unclear
from onbelay.runtime.context import Context
from onbelay.runtime.jobs import Job
from onbelay.runtime.prompt import examples, prompts
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.changes.path_rules import date_in
from onbelay.runtime.strategies.steps import picked
from onbelay.tools.changes.change_set import digest_of
from onbelay.tools.errors import ToolError
from onbelay.tools.files.hidden import is_hidden
from onbelay.tools.tables.cells import literal
from onbelay.tools.text.display import one_line, plural, some, writable
from onbelay.tools.text.words import normalise, stems

Operation = Literal["move", "rename", "copy", "delete", "move by date", "rename by date"]
_MOST_GROUPS = 8
_MOST_NAMES, _MOST_PREVIEWS = 5, 3
_OTHER_JOBS: dict[str, Job] = {"edit inside a file": "edit", "write a new file": "create"}
MEDIA = ("image", "audio", "video")
_MOST_CHOICES = 200
_BY_DATE = re.compile(r"\bmodified(?= [<>=]+ (?:'\d|date\())")
_OTHER_PATTERN = re.compile(r"((?:name|folder)(?: NOT)?) LIKE ('[^']*[*\\][^']*')")
_TESTS = r"""
TEST: "NOT "? ("is_duplicate" | WORDS | NUMBER | DAY | CHOICE)
STRING: /'[^'\n]{0,80}'/
LIST: "(" STRING (", " STRING)* ")"
WORDS: ("name" | "text" | "folder") " NOT"? " LIKE " STRING | "name" (" = " | " != ") STRING
    | ("name" | "extension") " NOT"? " IN " LIST
ORDER: " < " | " <= " | " = " | " > " | " >= "
NUMBER: ("lines" | "bytes") ORDER /[0-9]{1,12}/
DAY: "modified" ORDER (/'[0-9-]{4,10}'/ | /date\('now', '-[0-9]{1,4} [a-z]{3,6}'\)/)
"""


@dataclass(frozen=True)
class Selection:
    operation: Operation
    names: list[str]
    condition: str

    @property
    def is_by_date(self) -> bool:
        return bool(_BY_DATE.search(self.condition))

    @property
    def whole_folder(self) -> str | None:
        """If that is all that the condition says."""
        folder = self.names[0].rpartition("/")[0]
        return folder if self.condition == f"folder = {literal(folder)}" else None


def selected(context: Context) -> Selection | Job:
    """It has no names if no file fits. The model may also find that the goal is another job."""
    if not (names := list(context.box.paths.files())):
        raise Unclear("The workspace has no files. Which folder do you mean?")
    goal = one_line(context.task.goal, 600)
    question = examples.WHICH_FILES.format(files=_listing(context, names), goal=goal)
    keeps_files = context.task.intent.keeps_files
    operations = [one for one in get_args(Operation) if one != "delete" or not keeps_files]
    grammar = _grammar(names, operations)
    said = context.client.ask(examples.SELECTION, question, grammar=grammar) or ""
    if said in _OTHER_JOBS:
        return _OTHER_JOBS[said]
    word, _, condition = said.removesuffix(" TO").removesuffix(";").partition(" WHERE ")
    operation: Operation = next((o for o in get_args(Operation) if o == word), "move")
    with suppress(ToolError):
        for wider in [condition] if operation == "delete" else [condition, _widened(condition)]:
            if found := _matching(context, names, wider):
                return _narrowed(context, Selection(operation, found, wider))
        # Words that the user has for one file need not stand in it.
        wider = " AND ".join(t for t in condition.split(" AND ") if not t.startswith("text "))
        names_one = len(context.task.intent.to_change) == 1 and operation != "delete"
        if wider and names_one and (found := _matching(context, names, wider)):
            return Selection(operation, [the_one(context, found)], wider)
    return Selection(operation, [], condition)


def _narrowed(context: Context, selection: Selection) -> Selection:
    """The model has taken a folder that the goal does not name, where the goal names one file."""
    folder, goal = selection.whole_folder, set(stems(context.task.goal))
    if not folder or not goal.isdisjoint(stems(folder)):
        return selection
    own = {name: set(stems(PurePosixPath(name).stem)) for name in selection.names}
    called = [name for name, words in own.items() if words and words <= goal]
    if len(called) != 1 or not selection.names[1:]:
        return selection
    return Selection(
        selection.operation, called, f"name = {literal(PurePosixPath(called[0]).name)}"
    )


def _widened(condition: str) -> str:
    """With subfolders, and with the dates in the files' names."""
    below = re.sub(r"folder = '([^'.][^']*)'", r"(\g<0> OR folder LIKE '\1/%')", condition)
    return _BY_DATE.sub("date_in_name", below)


def the_one(context: Context, names: Sequence[str]) -> str:
    """Only one of these can be meant. The model must pick the same in both orders."""
    files = [file for file in context.ranking.files if file.name in names and file.text]
    if files and len(files) == len(names) <= _MOST_GROUPS:
        first, second = (picked(context, one, prompts.PICK_ONE) for one in (files, files[::-1]))
        if first is second:
            return first.name
    raise Unclear(f"Which file do you mean: {some(list(names), 8)}?")


def _grammar(names: Sequence[str], operations: Sequence[str]) -> str:
    """A folder, an extension or a kind must be one that some file has."""
    values = {
        "folder": {name.rpartition("/")[0] or "." for name in names},
        "extension": {PurePosixPath(name).suffix[1:].lower() for name in names},
        "kind": set(map(kind_of, names)).intersection(MEDIA),
    }
    choices = [
        f"{column} {sign} {literal(value)}"
        for column, found in values.items()
        for value in sorted(found, key=lambda one: (len(one), one))[:_MOST_CHOICES]
        for sign in ("=", "!=")
    ]

    def any_of(texts: Iterable[str]) -> str:
        return " | ".join(json.dumps(writable(text), ensure_ascii=False) for text in texts)

    return (
        f"start: CHOSEN | {any_of(_OTHER_JOBS)}\n"
        f"CHOSEN: ({any_of(f'{one} WHERE ' for one in operations)}) "
        'PART ((" AND " | " OR ") PART){0,3} (" TO" | ";")\n'
        'PART: TEST | "(" TEST (" OR " TEST){1,3} ")"\n'
        f"CHOICE: {any_of(choices)}{_TESTS}"
    )


def kind_of(name: str) -> str:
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
        "kind": kind_of,
        "bytes": sizes.get,
        "modified": lambda name: str(modified(context, name)),
        "date_in_name": lambda name: _stated_date(context, name, condition),
        "lines": lines,
        "text": lambda name: text_of(name) and normalise(" ".join((text_of(name) or "").split())),
        "is_duplicate": is_duplicate,
    }
    condition = condition.replace("date('now'", f"date('{context.task.day}'")
    condition = _OTHER_PATTERN.sub(r"\1 REGEXP \2", condition)
    with scratch_database(context.client.guard.check) as database:
        for fact, function in facts.items():
            database.create_function(f"{fact}_of", 1, function, deterministic=True)
        database.create_function("regexp", 2, _fits, deterministic=True)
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
    may_be_serial = not parts[1:] or (not parts[2:] and kind_of(name) in MEDIA)
    if not found or (may_be_serial and parts[0] not in context.task.goal):
        return str(modified(context, name))
    # As a text, 2024 would come before 2024-01-01.
    return "-".join([*parts, "01", "01"][:3]) if f"'{found}-" in condition else found


def _fits(pattern: str, name: str) -> bool:
    """A model writes a shell's pattern or a regular expression after LIKE."""
    if "\\" not in pattern and ".*" not in pattern:
        return fnmatch(name.lower(), pattern.lower().replace("%", "*"))
    whole = pattern.replace("%", ".*")
    forms = (name, PurePosixPath(name).stem)
    return any(regex.fullmatch(whole, form, regex.IGNORECASE, timeout=1) for form in forms)


def modified(context: Context, name: str) -> date:
    return date.fromtimestamp(context.box.paths.at(name).stat().st_mtime)
