"""A file that is too long to read and is no table: the model sees its start, and writes Python."""

import re
from collections.abc import Generator

from onbelay.runtime.actions import Action
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.answers.reading import answer_from
from onbelay.runtime.strategies.fences import fenced, written
from onbelay.runtime.strategies.steps import Steps, call, made, told
from onbelay.tools.builtin.code import NO_OUTPUT
from onbelay.tools.sandbox.confinement.choice import has_commands
from onbelay.tools.text.display import one_line

_MOST_SCRIPTS = 2
_MOST_FILES = 3
_LINES_SHOWN = 3
_LEAST_LOG_COLUMNS = 3
_CONDITION = r"```python\nfor line in lines:\n    if [^\n]{3,300}:\n"
_EXTRACT = """\
import re
kept = []
for path in {paths!r}:
    for piece in open(path, "rb"):
        for whole in piece.splitlines(True):
            line = whole.decode("utf-8", "replace").rstrip("\\r\\n")
            if {condition}:
                kept.append(whole if whole[-1:] in (b"\\r", b"\\n") else whole + b"\\n")
assert kept, "No line matches."
with open({path!r}, "wb") as target:
    target.write(b"".join(kept))
"""
_WROTE_SOMETHING = """\
import io, os
[one.close() for one in list(globals().values()) if isinstance(one, io.IOBase)]
assert os.path.getsize({path!r}), "Nothing was written."
"""


def computed(context: Context, run: RunState, file: RankedFile) -> Steps:
    if attempt := (yield from _tried(context, file, "")):
        yield from answer_from(context, run, [attempt])


def produced(context: Context, file: RankedFile, path: str) -> Steps:
    yield from _tried(context, file, path)


def extracted(context: Context, file: RankedFile, path: str) -> Steps:
    """Some of a file's lines, as they are. The model writes only the condition."""
    rotated = [other.name for other in context.ranking.files if _is_rotation_of(other, file)]
    turns = [prompts.EXTRACT.format(sources=start_of(context, file), goal=context.task.goal)]
    for _ in range(_MOST_SCRIPTS):
        reply = context.client.say(prompts.SCRIPT_SYSTEM, turns, 120, pattern=_CONDITION)
        if reply is None or reply.cut:
            return
        condition = str(reply.value).partition("    if ")[2].rstrip(":\n")
        paths = sorted([file.name, *rotated], reverse=True)
        code = _folder_for(path) + _EXTRACT.format(paths=paths, condition=condition, path=path)
        for attempt in (yield from made(context, [call("run_python", code=code)])):
            turns += [str(reply.value), prompts.SCRIPT_AGAIN.format(error=attempt.text[:600])]


def _folder_for(path: str) -> str:
    folder = path.rpartition("/")[0]
    return f"import os\nos.makedirs({folder!r}, exist_ok=True)\n" if folder else ""


def suits_a_script(context: Context, file: RankedFile) -> bool:
    """A long file in which code has found too few fields for a query."""
    if file.is_short or file.is_data or not context.dependencies.has_built_in("run_python"):
        return False
    return sum(len(line.description.columns) for line in file.tables) < _LEAST_LOG_COLUMNS


def _tried(
    context: Context, file: RankedFile, path: str
) -> Generator[Action, list[Attempt], Attempt | None]:
    """With `path` the script writes that file, and otherwise it prints."""
    if not context.dependencies.has_built_in("run_python"):
        return None
    others = [f for f in context.ranking.files if f is not file and f.name != path]
    rotated = [other.name for other in others if _is_rotation_of(other, file)]
    alike = [f for f in others if f.score >= file.score * 0.7 > 0 and f.name not in rotated]
    sources = "\n\n".join(start_of(context, one) for one in [file, *alike][:_MOST_FILES])
    ending = prompts.SCRIPT_SAVES.format(path=path) if path else prompts.SCRIPT_PRINTS
    start = _first_lines(file, rotated, path)
    given = {"sources": sources, "notes": told(context), "goal": context.task.goal}
    turns = [prompts.SCRIPT.format(**given, ending=ending)]
    for _ in range(_MOST_SCRIPTS):
        if (code := written(context, prompts.SCRIPT_SYSTEM, turns, "python", start=start)) is None:
            break
        whole = code
        if path and has_commands(context.box.sandbox):  # and so a full Python
            whole = _folder_for(path) + code + _WROTE_SOMETHING.format(path=path)
        [attempt] = yield from made(context, [call("run_python", code=whole)])
        if attempt.succeeded and (path or attempt.text != NO_OUTPUT):
            return attempt
        turns += [fenced(code, "python"), prompts.SCRIPT_AGAIN.format(error=attempt.text[-400:])]
    return None


def _is_rotation_of(other: RankedFile, file: RankedFile) -> bool:
    """As app.log.1 is of app.log."""
    return other is not file and len({re.sub(r"\.\d+$", "", f.name) for f in (other, file)}) == 1


def _first_lines(file: RankedFile, rotated: list[str], path: str) -> str:
    """Left to itself, the model gets the paths wrong."""
    lines = ["import collections, csv, json, re"]
    if rotated:
        lines.append(f"paths = {sorted([file.name, *rotated])!r}")
    elif file.suffix == ".json":
        lines.append(f"data = json.load(open({file.name!r}))")
    else:
        lines.append(f"source = {file.name!r}")
    if path:
        lines.append(f"target = {path!r}")
    return "\n".join(lines) + "\n"


def start_of(context: Context, file: RankedFile) -> str:
    if file.text is None:
        return f"{file.name}: {context.ranking.preview(file)}"
    lines = file.text.split("\n")
    shown = lines[:_LINES_SHOWN]
    if (closest := context.ranking.closest_line(file)) not in shown:
        shown.append(closest)
    text = "\n".join(one_line(line, 200) for line in shown)
    if file.suffix == ".json":
        text = one_line(file.text, 400)
    return prompts.START_OF.format(name=file.name, text=text)
