"""A chain, where each result names the next link. A small model takes any link for the last."""

import re

from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.strategies.strategy import Steps, ToGeneralLoop, call, made, reads
from onbelay.tools.calls import Call
from onbelay.tools.key_sentences import PARTICULAR


def chain(context: Context, run: RunState) -> Steps:
    """Its first link. The general loop has the window that the rest needs."""
    if context.ranking.named and is_chain(context):
        yield from made(context, reads(context.ranking.named[:1]))
        raise ToGeneralLoop


def is_chain(context: Context) -> bool:
    return not {"follow_chain", "follow_until"}.isdisjoint(context.approaches)


def next_links(context: Context, run: RunState) -> list[Call]:
    """The last call again, with each new name in its result of the kind that it took."""
    if not (results := run.results(run.steps[-1:])):
        return []
    last, named = run.attempts()[-1].call, set(PARTICULAR.findall(results[-1]))
    given = {str(value) for attempt in run.attempts() for value in attempt.call.input.values()}
    if last.tool_name == "read_file" and context.dependencies.has_built_in("read_file"):
        files = (n for n in context.overview.files if named & {n, n.rpartition("/")[2]})
        return [call("read_file", path=name) for name in sorted(files) if name not in given]
    return [
        Call(tool_name=last.tool_name, input=last.input | {key: name})
        for name in sorted(named - given)
        for key, value in last.input.items()
        if _form(str(value)) == _form(name) != "0"
    ]


def _form(value: str) -> str:
    return re.sub(r"\d+", "0", value)
