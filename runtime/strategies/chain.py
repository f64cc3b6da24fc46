"""A chain, where each result names the next link. A small model takes any link for the last."""

import re

from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import own_tools
from onbelay.runtime.strategies.sources import read_files
from onbelay.runtime.strategies.steps import Steps, ToGeneralLoop, call
from onbelay.tools.calling.calls import Call
from onbelay.tools.text.display import one_line
from onbelay.tools.text.key_sentences import PARTICULAR
from onbelay.tools.text.words import has_digits

_LONGEST_READ = 2000  # characters


def chain(context: Context, run: RunState) -> Steps:
    """Its first link. The general loop has the window that the rest needs."""
    if context.ranking.named and context.is_chain:
        yield from read_files(context, context.ranking.named[:1])
        writers = ("write_file", "edit_file") if context.task.intent.changing_jobs else ()
        raise ToGeneralLoop("read_file", "run_python", *writers)


def next_links(context: Context, run: RunState) -> list[Call]:
    """On a chain: the last call again, with each new name that its result may give as the next."""
    if not (results := run.results(run.steps[-1:])):
        return []
    last, named = run.attempts()[-1].call, set(PARTICULAR.findall(results[-1]))
    given = {str(value) for attempt in run.attempts() for value in attempt.call.input.values()}
    if last.tool_name == "read_file" and context.dependencies.has_built_in("read_file"):
        files = (n for n in context.overview.files if named & {n, n.rpartition("/")[2]})
        links = [call("read_file", path=name) for name in sorted(files) if name not in given]
    else:
        links = [
            _with(last, key, name)
            for name in sorted(named - given)
            for key, value in last.input.items()
            if _form(str(value)) == _form(name) != "0"
        ]
    may_be_read = last.tool_name in context.dependencies.own_tools and len(last.input) == 1
    if not (links or may_be_read) or not context.is_chain:
        return []
    if len(links) == 1 or not may_be_read:
        return links
    [(key, value)] = last.input.items()
    name = _name_read(context, value, results[-1], given - {str(value)})
    is_of_their_kind = name and any(has_digits(name) == has_digits(one) for one in given)
    return [_with(last, key, name)] if name and is_of_their_kind and name not in given else links


def _name_read(context: Context, value: object, result: str, earlier: set[str]) -> str | None:
    """Where no id of the same form singles it out, the model reads which link is next."""
    for name in filter(None, earlier):  # or it goes back to one
        result = _whole(name).sub(own_tools.EARLIER, result)
    shown = one_line(result, context.client.profile.scale(_LONGEST_READ))
    asked = own_tools.TO_LINK.format(value=value, result=shown)
    name = "/[0-9]{1,18}/" if isinstance(value, int) else r"/[^\n]{1,80}/"
    said = context.client.ask(own_tools.LINK, asked, grammar=f'start: "{own_tools.END}" | {name}')
    return said if said and said != own_tools.EARLIER and _whole(said).search(result) else None


def _whole(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")


def _with(last: Call, key: str, name: str) -> Call:
    value = int(name) if isinstance(last.input[key], int) and name.isdecimal() else name
    return Call(tool_name=last.tool_name, input=last.input | {key: value})


def _form(value: str) -> str:
    return re.sub(r"\d+", "0", value)
