"""The same question for each of many files: which files are meant, and the one call for them."""

from collections import defaultdict
from pathlib import PurePosixPath
from typing import Any

from onbelay.models.grammar.schema import Schema, record
from onbelay.runtime.actions import FinalAnswer
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.strategies.changes.create import new_paths
from onbelay.runtime.strategies.steps import Steps, ToGeneralLoop, call, make_calls
from onbelay.tools.builtin.mapping import FORMATS, MOST_FIELDS
from onbelay.tools.files.paths import matches
from onbelay.tools.tables.schema.catalogue import is_data
from onbelay.tools.text.display import plural
from onbelay.tools.text.words import stems

_LEAST_FILES = 3
_MOST_GROUPS = 8
_NAME: Schema = {"type": "string", "pattern": r"^[^\s\d\"\\][^\"\\\n]{0,29}$"}


def each_file(context: Context, run: RunState) -> Steps:
    if "each_file" not in context.approaches or (pattern := _pattern(context)) is None:
        return
    saves = "create" in context.task.intent.jobs
    path, *others = ((yield from new_paths(context)) if saves else []) or [""]
    if others or (saves and not path):
        return
    if (path and not path.lower().endswith(FORMATS)) or not (fields := _fields(context, pattern)):
        return
    given = {"pattern": pattern, "question": context.task.goal, "fields": fields}
    wanted = call("save_map", **given, path=path) if path else call("map_files", **given)
    for attempt in (yield from make_calls(context, [wanted])):
        if not attempt.succeeded or context.task.output:
            raise ToGeneralLoop
        yield FinalAnswer(answer=context.whole_result(attempt))


def _pattern(context: Context) -> str | None:
    """One that stands in the goal, a folder, or the files that are named with a word of it."""
    goal, named = context.task.goal, context.task.intent.named
    documents = [name for name in context.overview.files if not is_data(name) and name not in named]
    for word in (word.strip("\"'`,;:").rstrip(".?!") for word in goal.split() if "*" in word):
        if any(matches(name, word) or matches(name, f"**/{word}") for name in documents):
            return word
    groups: defaultdict[str, set[str]] = defaultdict(set)
    wanted = stems(goal)
    for name in documents:
        path = PurePosixPath(name)
        folder = "" if path.parent.name == "" else f"{path.parent}/"
        groups[f"{folder}*"].add(name)
        for stem in (stem for stem in wanted if stem[2:] and stem in path.stem.lower()):
            groups[f"{folder}*{stem}*"].add(name)
    large = {frozenset(names): one for one, names in reversed(groups.items()) if names}
    sizes = {one: len(names) for names, one in large.items() if len(names) >= _LEAST_FILES}
    likeliest = {file.name for file in context.ranking.files[:1] if file.score}
    meant = [one for one in sizes if set(stems(one)) & set(wanted)]
    meant = meant or [one for one in sizes if likeliest <= groups[one]]
    if not meant[1:]:
        return next(iter(meant), None)
    options = {f"{one} ({plural(sizes[one], 'file')})": one for one in meant[:_MOST_GROUPS]}
    question = f"{prompts.PICK_GROUP} {'; '.join(options)}"
    return options[context.choose(question, list(options))]


def _fields(context: Context, pattern: str) -> dict[str, Any] | None:
    """The model names the columns. None if the files already form a table that has them all."""
    choices = {"type": "array", "items": _NAME, "minItems": 2, "maxItems": 8}
    kind = {"anyOf": [{"enum": ["text", "number", "yes/no", "date"]}, choices]}
    column = record({"name": _NAME, "type": kind})
    columns = {"type": "array", "items": column, "minItems": 1, "maxItems": MOST_FIELDS}
    reply = context.client.fill(
        prompts.COLUMNS_SYSTEM, context.task.goal, record({"columns": columns})
    )
    fields: dict[str, Any] = {
        column["name"].strip(): column["type"]
        for column in (reply or {}).get("columns", ())
        if column["name"].strip().lower() != "file"  # the table has that one already
    } or {"answer": "text"}
    for line in context.overview.tables:
        held = {stem for column in line.description.columns for stem in stems(column.name)}
        theirs = matches(line.tables[0].files[0], pattern)
        if theirs and all(held >= set(stems(name)) for name in fields):
            return None
    return fields
