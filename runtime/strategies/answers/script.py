"""A file that is too long to read and is no table: the model sees its start, and writes Python."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from onbelay.runtime.checks.faults import Rejection
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.folder.ranking import RankedFile
from onbelay.runtime.prompt.forms import Form, fenced_form, text_in_fence
from onbelay.runtime.strategies.answers.reading import answer_from
from onbelay.runtime.strategies.pipeline import Candidate, propose
from onbelay.runtime.strategies.sources import show_notes
from onbelay.runtime.strategies.steps import Failed, Steps, Work, make_call
from onbelay.tools.builtin.code import NO_OUTPUT
from onbelay.tools.sandbox.confinement.choice import has_commands
from onbelay.tools.text.display import one_line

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
assert kept, "No line matches. Test with `in`, as the words may stand anywhere in a line."
with open({path!r}, "wb") as target:
    target.write(b"".join(kept))
"""
_WROTE_SOMETHING = """\
import io, os
[one.close() for one in list(globals().values()) if isinstance(one, io.IOBase)]
assert os.path.getsize({path!r}), "Nothing was written."
"""


def answer_by_script(context: Context, run: RunState, file: RankedFile) -> Steps:
    if attempt := (yield from run_script(context, file)):
        yield from answer_from(context, run, [attempt])


def run_script(context: Context, file: RankedFile, path: str = "") -> Work[Attempt | None]:
    """With `path` the script writes that file, and otherwise it prints."""
    others = [f for f in context.ranking.files if f is not file and f.name != path]
    rotated = _rotations(file, others)
    alike = [f for f in others if f.score >= file.score * 0.7 > 0 and f.name not in rotated]
    question = prompts.SCRIPT.format(
        sources="\n\n".join(start_of(context, one) for one in [file, *alike][:_MOST_FILES]),
        notes=show_notes(context),
        goal=context.task.goal,
        ending=prompts.SCRIPT_SAVES.format(path=path) if path else prompts.SCRIPT_PRINTS,
    )
    start = _first_lines(file, rotated, path)
    form = fenced_form(context.client.profile.short_reply, "python", start=start)

    def whole_script(reply: str) -> str:
        if path and has_commands(context.box.sandbox):  # and so a full Python
            return _folder_for(path) + text_in_fence(reply) + _WROTE_SOMETHING.format(path=path)
        return text_in_fence(reply)

    return (yield from _write_and_run(context, question, form, whole_script))


def extract_lines(context: Context, file: RankedFile, path: str) -> Steps:
    """Some of a file's lines, as they are. The model writes only the condition."""
    paths = sorted([file.name, *_rotations(file, context.ranking.files)], reverse=True)
    question = prompts.EXTRACT.format(sources=start_of(context, file), goal=context.task.goal)

    def whole_script(reply: str) -> str:
        condition = reply.partition("    if ")[2].rstrip(":\n")
        return _folder_for(path) + _EXTRACT.format(paths=paths, condition=condition, path=path)

    yield from _write_and_run(context, question, Form(120, _CONDITION), whole_script)


def _write_and_run(
    context: Context, question: str, form: Form, whole_script: Callable[[str], str]
) -> Work[Attempt | None]:
    def verify(reply: str) -> Work[Candidate[Attempt]]:
        ran = yield from make_call(context, "run_python", code=whole_script(reply))
        if not ran.succeeded or ran.text == NO_OUTPUT:
            raise Rejection(prompts.SCRIPT_AGAIN.format(error=ran.text[-400:]))
        return Candidate(ran)

    if context.dependencies.has_built_in("run_python"):
        with suppress(Failed):
            vote = yield from propose(context, prompts.SCRIPT_SYSTEM, question, [form], verify)
            return vote.value
    return None


def _folder_for(path: str) -> str:
    folder = path.rpartition("/")[0]
    return f"import os\nos.makedirs({folder!r}, exist_ok=True)\n" if folder else ""


def suits_a_script(context: Context, file: RankedFile) -> bool:
    """A long file in which code has found too few fields for a query."""
    if file.is_short or file.is_data or not context.dependencies.has_built_in("run_python"):
        return False
    return sum(len(line.description.columns) for line in file.tables) < _LEAST_LOG_COLUMNS


def _rotations(file: RankedFile, others: Sequence[RankedFile]) -> list[str]:
    """As app.log.1 is of app.log."""
    bases = {one.name: re.sub(r"\.\d+$", "", one.name) for one in (file, *others)}
    return [name for name, base in bases.items() if base == bases[file.name] and name != file.name]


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
