"""`onbelay tools`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option, Typer

from onbelay.runtime.cli.options import (
    AgentOption,
    AsJson,
    Readings,
    ReadOnly,
    Url,
    WorkspaceOption,
    Yes,
)
from onbelay.runtime.cli.stdout import with_stdout_reserved
from onbelay.runtime.cli.terminal import emit, emit_json, say

app = Typer(help="List the tools, or call one.", no_args_is_help=True, rich_markup_mode=None)


@app.command("list")
@with_stdout_reserved
def list_tools(
    as_json: AsJson = False, workspace: WorkspaceOption = Path(), agent: AgentOption = None
) -> None:
    """List the built-in tools, or those of an agent file."""
    from onbelay.models.scripted import ScriptedModel
    from onbelay.runtime.agent import Agent
    from onbelay.runtime.agent_file import AgentFile
    from onbelay.runtime.prompt.signatures import signature

    file = AgentFile.read(agent) if agent else AgentFile()
    with ExitStack() as stack:
        tools = Agent(ScriptedModel([]), file.open_tools(stack, workspace), workspace).tools
    keys = ("name", "description", "risk", "parameters", "manual")
    if as_json:
        emit_json([{key: getattr(tool, key) for key in keys} for tool in tools])
    else:
        emit("\n".join(map(signature, tools)))


@app.command()
@with_stdout_reserved
def call(
    name: Annotated[str, Argument(help="The tool.")],
    given: Annotated[str, Option("--input", "-i", help="Its input, as a JSON object.")] = "{}",
    workspace: WorkspaceOption = Path(),
    yes: Yes = False,
    read_only: ReadOnly = False,
    as_json: AsJson = False,
    model: Annotated[str | None, Option("--model", "-m", help="For summaries and maps.")] = None,
    url: Url = None,
    agent: AgentOption = None,
    reading: Readings = None,
) -> None:
    """Call one tool through the real executor, with no model deciding."""
    from onbelay.runtime.agent import Agent
    from onbelay.runtime.cli.setup import described
    from onbelay.runtime.cli.watch import EXIT_CODES, Watcher, advise, is_about_changes
    from onbelay.runtime.journal.events import ApplyFinished, CallFinished
    from onbelay.runtime.run import state_of
    from onbelay.runtime.strategies.direct import NoModel
    from onbelay.tools.calling.calls import Failure
    from onbelay.tools.calling.results import as_text

    try:
        arguments = {**json.loads(given)}
    except (ValueError, TypeError, RecursionError):
        example = '{"path": "notes.txt"}'
        raise BadParameter(f"--input must be a JSON object, such as '{example}'.") from None
    watcher = Watcher(yes)
    file = described(agent, None, read_only, True, {}, reading, None, url, model=model)
    with ExitStack() as stack:
        tools = file.open_tools(stack, workspace)
        loaded = stack.enter_context(watcher.load(model, file.url)) if model else NoModel([])
        caller = Agent(loaded, tools, approver=watcher.approver, **file.options(workspace))
        run = caller.call(name, arguments, on_progress=watcher.on_progress)
        end = watcher.follow(run, is_about_changes)
    finished = watcher.latest.get("call_finished")
    result = finished.outcome.result if isinstance(finished, CallFinished) else None
    if result is None or (result.status == "ok" and end.status != "done"):  # it was not applied
        applying = watcher.latest.get("apply_finished")
        code = "declined" if end.status == "gave_up" else end.status
        unfinished = Failure(error_code=code, message=end.reason or "")
        result = (
            applying.error if isinstance(applying, ApplyFinished) and applying.error else unfinished
        )
    if as_json:
        emit_json(result.model_dump())
    elif result.status == "ok":
        emit(as_text(result.content))
    else:
        say(f"{result.error_code}: {result.message}")
    advise(state_of(run))
    misuse = result.status == "error" and result.error_code in ("unknown_tool", "invalid_input")
    raise Exit(2 if misuse else EXIT_CODES.get(end.status, 1))
