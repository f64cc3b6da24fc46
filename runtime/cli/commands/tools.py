"""`onbelay tools`."""

import json
from contextlib import ExitStack
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option, Typer

import onbelay
from onbelay.runtime.cli.options import AsJson, Flags, with_flags
from onbelay.runtime.cli.terminal import emit, emit_json, reserve_stdout, say

app = Typer(help="List the tools, or call one.", no_args_is_help=True, rich_markup_mode=None)


@app.command("list")
@with_flags("workspace", "agent", "mcp_config")
def list_tools(flags: Flags, as_json: AsJson = False) -> None:
    """List the built-in tools, or those of an agent file."""
    from onbelay.runtime.cli.setup import read_agent_file
    from onbelay.runtime.prompt.signatures import signature

    reserve_stdout()
    with ExitStack() as stack:
        given = read_agent_file(flags).open_tools(stack, flags.workspace)
        tools = onbelay.Agent(onbelay.ScriptedModel([]), given, flags.workspace).tools
    keys = ("name", "description", "risk", "parameters", "manual")
    if as_json:
        emit_json([{key: getattr(tool, key) for key in keys} for tool in tools])
    else:
        emit("\n".join(map(signature, tools)))


@app.command()
@with_flags(
    *("url", "agent", "mcp_config", "workspace", "yes", "read_only", "reading"),
    model=Annotated[str | None, Option("--model", "-m", help="For summaries and maps.")],
)
def call(
    flags: Flags,
    name: Annotated[str, Argument(help="The tool.")],
    given: Annotated[str, Option("--input", "-i", help="Its input, as a JSON object.")] = "{}",
    as_json: AsJson = False,
) -> None:
    """Call one tool through the real executor, with no model deciding."""
    from onbelay.runtime.cli.setup import open_model, read_agent_file
    from onbelay.runtime.cli.watch import EXIT_CODES, Watcher, show_next_step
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
    reserve_stdout()
    watcher, file, model = Watcher(flags.yes), read_agent_file(flags), flags.model
    with ExitStack() as stack:
        tools = file.open_tools(stack, flags.workspace)
        loaded = stack.enter_context(open_model(flags, model, file.url)) if model else NoModel([])
        caller = onbelay.Agent(
            loaded, tools, approver=watcher.approver, **file.options(flags.workspace)
        )
        run = caller.call(name, arguments, on_progress=watcher.on_progress)
        end = watcher.follow(run, only=("approval_asked", "changes_accepted"))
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
    show_next_step(state_of(run))
    misuse = result.status == "error" and result.error_code in ("unknown_tool", "invalid_input")
    raise Exit(2 if misuse else EXIT_CODES.get(end.status, 1))
