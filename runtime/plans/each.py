""" "Do this for each file": which files are meant, and the one call that does it."""

import re
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from onbelay.models.grammar.schema import Schema
from onbelay.runtime.actions import CallTool
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.client import ModelClient
from onbelay.runtime.prompt.overview import MOST_NAMES, Overview
from onbelay.tools.builtin.mapping import FORMATS, MOST_FIELDS
from onbelay.tools.mandate import Mandate
from onbelay.tools.paths import matches
from onbelay.tools.permissions import lineage
from onbelay.tools.tables.catalogue import is_data
from onbelay.tools.text import stems, words
from onbelay.tools.wording import without_names

if TYPE_CHECKING:
    from onbelay.runtime.briefing import Briefing

_LEAST_FILES = 3
_EACH = re.compile(
    r"(?i)\b(?:each|every|(?:classify|summari[sz]e|categori[sz]e|label) all)(?: one)?(?: of)?"
    r"(?: (?:the|these|those|my|our))?(?: \d+)? (?P<phrase>.*)"
    r"|(?:每一?[个份篇封条]|各个?)(?P<zh>.*)"
)
_ANY_FILE = {"file", "document", "doc", "pdf", "文件", "文档"}
_PLACE = re.compile(
    r"(?i)^(?:in|under|inside) (?:the |my |our )?([\w./*-]*[\w*])/?(?: folder| directory)?"
)
_THIS_FOLDER = {"this", "folder", "directory", "workspace", "here"}
_NARROWS = re.compile(
    r"(?i)(?:from|that|which|whose|with|since|before|after|dated|by|older|newer)\b"
)
_EXCEPTS = re.compile(
    r"(?i)\b(?:except|but not|apart from|other than|skip\w*)\b|除了|^list (?:each|every)"
)
_EITHER = re.compile(r"\b(?:is|it's|are|as) (?:an? )?((?:\w+, )*\w+,? or \w+)\W*(?:$|and )")
_GLOB = re.compile(r"[\w./-]*\*[\w./*-]*(?<!\.)")
_NAME: Schema = {"type": "string", "pattern": r"^[^\s\d\"\\][^\"\\\n]{0,29}$"}


def pattern_of(goal: str, mandate: Mandate, overview: Overview) -> str | None:
    """For a goal that wants something told of each of several documents, if it is plain which."""
    each, saved = _EACH.search(goal), mandate.destinations
    if not each or _EXCEPTS.search(goal) or mandate.kinds - {"create"} or len(saved) > 1:
        return None
    if mandate.existing - saved or (mandate.kinds and not "".join(saved).lower().endswith(FORMATS)):
        return None
    documents = [name for name in overview.files if not is_data(name) and not mandate.names(name)]
    subject = _subject(each["phrase"] or " ".join(words(each["zh"])), documents)
    if subject is None or _NARROWS.match(_PLACE.sub("", subject[1]).strip()):
        return None
    nouns, after = subject
    place, glob = _PLACE.match(after), _GLOB.search(goal)
    said = set(stems(without_names(goal)))
    folders = {folder for name in documents for folder in lineage(name)[:-1]}
    named = {f for f in folders if set() < set(stems(PurePosixPath(f).name)) <= said}
    if place and not glob:
        exact = {f for f in folders if f"/{f}".lower().endswith(f"/{place[1].lower()}")}
        if not exact and (place[1].lower() not in _THIS_FOLDER or not nouns & _ANY_FILE):
            return None
        named = exact | {f for f in named if re.search(rf"(?:and|,) {re.escape(f)}\b", after)}
    if len(named) > 1:
        return None
    start = "".join(f"{folder}/" for folder in named)
    suffixes = {PurePosixPath(name).suffix for name in documents}
    ending = next((s for s in sorted(suffixes) if s[1:].lower() in nouns), "")
    kinds = sorted(nouns - _ANY_FILE - {ending[1:].lower()} - set(stems(start)))
    marks = [*(f"*{kind}*" for kind in kinds), *["*"] * (not kinds or bool(place and start))]
    for pattern in [glob[0]] if glob else [f"{start}**/{mark}{ending}" for mark in marks]:
        if (
            sum(matches(n, pattern) or matches(n, f"**/{pattern}") for n in documents)
            >= _LEAST_FILES
        ):
            return pattern
    return None


def _subject(phrase: str, documents: list[str]) -> tuple[set[str], str] | None:
    """The one or two words after "each" if they mean files, as stems, and what follows them."""
    theirs = _ANY_FILE | set(stems(re.sub(r"\d", " ", " ".join(documents[:MOST_NAMES]))))
    first, second, rest = [*phrase.split(" ", 2), "", ""][:3]
    if set() < set(stems(second)) <= _ANY_FILE and first.lower() not in ("in", "of"):
        return set(stems(f"{first} {second}")), rest
    after = f"{second} {rest}"
    meant = "*" in first or set() < set(stems(first)) <= theirs or _PLACE.match(after)
    return (set(stems(first)), after) if meant else None


def map_call(briefing: "Briefing", client: ModelClient) -> CallTool | None:
    """The model names the columns. None if the files already form a table that has them all."""
    goal, pattern = briefing.task.goal, briefing.each
    choices = {"type": "array", "items": _NAME, "minItems": 2, "maxItems": 8}
    kind = {"anyOf": [{"enum": ["text", "number", "yes/no", "date"]}, choices]}
    column = {
        "type": "object",
        "properties": {"name": _NAME, "type": kind},
        "required": ["name", "type"],
    }
    columns = {"type": "array", "items": column, "minItems": 1, "maxItems": MOST_FIELDS}
    schema = {"type": "object", "properties": {"columns": columns}, "required": ["columns"]}
    written = client.fill(prompts.COLUMNS_SYSTEM, goal, schema) or {}
    fields: dict[str, Any] = {
        column["name"].strip(): column["type"]
        for column in written.get("columns", ())
        if not _is_the_file(column["name"], pattern or "")
    } or {"answer": "text"}
    if (either := _EITHER.search(goal)) and list(fields.values()) == ["text"]:
        fields = dict.fromkeys(fields, re.split(r",? or |, ", either[1]))
    for line in briefing.overview.tables:
        held = {stem for column in line.description.columns for stem in stems(column.name)}
        theirs = matches(line.tables[0].files[0], pattern or "")
        if theirs and all(held >= set(stems(name)) for name in fields):
            return None
    arguments = {"pattern": pattern, "question": goal, "fields": fields}
    for path in briefing.mandate.destinations:
        return CallTool(tool_name="save_map", input=arguments | {"path": path})
    return CallTool(tool_name="map_files", input=arguments)


def _is_the_file(column: str, pattern: str) -> bool:
    """Such a column would be a guess at the file's name, or a copy of its text."""
    named = set(stems(column))
    return named <= set(stems(pattern)) or set() < named - {"name"} <= {
        *_ANY_FILE,
        "filenam",
        "文件名",
    }
