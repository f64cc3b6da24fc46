"""Moving, copying and deleting. The model judges each file by itself, then writes shell commands.

Shown a whole folder at once, a small model takes every file in it.
"""

import json
import mimetypes
import shlex
from pathlib import PurePosixPath

from onbelay.runtime.actions import MOST_CALLS, AskHuman
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import examples, prompts
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.edit import edit
from onbelay.runtime.strategies.strategy import Steps, call, made, told
from onbelay.tools.calls import Call
from onbelay.tools.text import one_line, plural, some, stems

_MOST_FILES = 20
_OPENING = "```bash\n"


def organise(context: Context, run: RunState) -> Steps:
    """For more files than it can judge one by one, the general loop has patterns."""
    ranking, goal = context.ranking, context.task.goal
    intent = context.task.intent
    named = [file for file in ranking.named if file.name in intent.to_change]
    if not named and len(ranking.named) == 1 and _is_meant(context, ranking.named[0]):
        named = ranking.named  # the source of a copy is only read
    wanted = stems(goal)
    others = [
        file
        for file in ranking.files
        if file not in ranking.named and (not named or file.suffix[1:] in wanted)
        if all(file.suffix != one.suffix for one in named)
    ]
    if others[_MOST_FILES:] or not (named or context.overview.complete):
        return
    files = sorted([*named, *others] or ranking.named, key=lambda file: file.name)
    if not files or any(set(file.name) & set('"\\$`') for file in files):
        return
    taken = [file for file in files if [file] == named or _is_meant(context, file)]
    # A file of another type than those that the goal's words fit is a slip.
    types = {_type_of(file) for file in taken if file.score}
    taken = [file for file in taken if not types or _type_of(file) in types or named]
    if not taken:
        if ranking.leads_to_a_file:  # it may be about what a file holds. The edit asks
            yield from edit(context, run)
        yield AskHuman(question=f"Which files do you mean: {some([f.name for f in files], 8)}?")
    if not 0 < len(taken) <= MOST_CALLS:
        return
    listing = "\n".join(_described(context, file) for file in taken)
    prompt = prompts.ORGANISE.format(files=listing, notes=told(context, "turn"), goal=goal)
    system, most = context.system(prompts.ORGANISE_SYSTEM), context.dependencies.limits
    reply = context.client.say(system, [prompt], most.max_reply_tokens, grammar=_grammar(taken))
    if reply is None or reply.cut:
        return
    lines = str(reply.value).removeprefix(_OPENING).removesuffix("```").splitlines()
    calls = [one for line in lines if (one := _as_call(line))]
    if _have_one_name(calls):
        yield AskHuman(question=f"Which file do you mean: {some([f.name for f in taken], 8)}?")
    yield from made(context, calls)


def _type_of(file: RankedFile) -> str:
    return (mimetypes.guess_type(file.name)[0] or "text").partition("/")[0]


def _is_meant(context: Context, file: RankedFile) -> bool:
    given = {"goal": one_line(context.task.goal, 400), "file": _described(context, file)}
    return context.client.classify(examples.IS_MEANT, examples.ONE_FILE.format(**given)) == "yes"


def _described(context: Context, file: RankedFile) -> str:
    if file.text is None:
        return file.name
    lines = plural(len(file.text.strip().splitlines()), "line")
    return f"{file.name} ({lines}: {context.ranking.preview(file)})"


def _grammar(files: list[RankedFile]) -> str:
    """A line for each file, all with the same command."""
    sources = [json.dumps(f'"{file.name}"', ensure_ascii=False) for file in files]
    forms = ('"mv " {} " " PATH "\\n"', '"cp " {} " " PATH "\\n"', '"rm " {} "\\n"')
    ways = " | ".join(" ".join(map(form.format, sources)) for form in forms)
    return rf"""start: {json.dumps(_OPENING)} ({ways}) "```"
PATH: /"[^"\\$`*\n]{{1,200}}"/"""


def _as_call(line: str) -> Call | None:
    words = shlex.split(line)
    match [*words[:2], *(_with_its_spaces(words[1], target) for target in words[2:])]:
        case ["mv", source, target] if source != target:
            return call("move_files", pattern=source, to=target)
        case ["cp", source, target] if source != target:
            return call("copy_file", path=source, to=target)
        case ["rm", source]:
            return call("delete_files", pattern=source)
    return None


def _with_its_spaces(source: str, target: str) -> str:
    """Used to the shell, a model replaces the spaces in a name that it only moves."""
    name, new = PurePosixPath(source).name, PurePosixPath(target)
    is_moved = new.parent != PurePosixPath(source).parent
    return str(new.with_name(name)) if is_moved and new.name == name.replace(" ", "_") else target


def _have_one_name(calls: list[Call]) -> bool:
    """Whether several files would get the same path, so that only one of them can be meant."""
    targets = [one.input["to"] for one in calls if PurePosixPath(one.input.get("to", "")).suffix]
    return len(set(targets)) < len(targets)
