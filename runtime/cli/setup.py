"""From an agent file and the flags that override it to what `run`, `chat` and `serve` work with."""

import json
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from onbelay.models.grammar.shape import Shape
from onbelay.models.loading import check_url
from onbelay.models.scripted import ScriptedModel
from onbelay.runtime.agent import Agent
from onbelay.runtime.agent_file import AgentFile, Tools
from onbelay.runtime.aids import checked_effort
from onbelay.runtime.cli.terminal import say
from onbelay.runtime.cli.watch import Watcher
from onbelay.runtime.journal.store import Journal
from onbelay.tools.errors import SetupError
from onbelay.tools.tables.readings import checked_readings
from onbelay.tools.text.display import some


def described(
    file: Path | None,
    tools: Path | None,
    read_only: bool,
    no_memory: bool,
    limits: dict[str, Any],
    readings: list[str] | None,
    effort: str | None,
    url: str | None = None,
    apply_unchecked: bool = False,
    **flags: object,
) -> AgentFile:
    """A flag that is None leaves the file's value, or the default."""
    read = (AgentFile.read(file) if file else AgentFile()).changed(**flags, url=url)
    check_url([read.model, read.escalate_to], url)
    switches = {"read_only": read_only, "apply_unchecked": apply_unchecked}
    switched_on: dict[str, Any] = {name: True for name, is_on in switches.items() if is_on}
    return read.changed(
        readings=[*checked_readings(readings or ()), *read.readings],
        effort=effort and checked_effort(effort),
        memory=False if no_memory else None,
        tools=Tools(files=[tools]) if tools else None,
        permissions=replace(read.permissions, **switched_on),
        limits=replace(read.limits, **{k: v for k, v in limits.items() if v is not None}),
    )


def agent_options(
    stack: ExitStack,
    file: AgentFile,
    workspace: Path,
    watcher: Watcher,
    engine: dict[str, Any],
    **first: Any,
) -> dict[str, Any]:
    """The arguments for `Agent`. `engine` is for loading both models, `first` for the main one."""
    # Whatever is wrong with these should not take a download to find out.
    parts = file.options(workspace)
    Agent(ScriptedModel([]), workspace=workspace)
    parts["tools"] = file.open_tools(stack, workspace)
    usable = Agent(ScriptedModel([]), **parts).tools
    parts["tools"] = [tool for tool in parts["tools"] if tool in usable]
    if file.permissions.read_only and (unmarked := [t.name for t in usable if not t.states_risk]):
        say(f'Read-only, so not offered: {some(unmarked)}. Mark what only reads with risk="read".')
    Journal().close()

    keep, engine = stack.enter_context, engine | {"context": file.context, "url": file.url}
    if file.memory:
        parts["memory"] = keep(watcher.memory(workspace, file.model, file.memory_location))
    parts["model"] = keep(watcher.load(file.model, **engine, **first))
    if file.escalate_to:
        parts["escalate_to"] = keep(watcher.load(file.escalate_to, **engine))
    return parts | {"approver": watcher.approver, "observers": keep(watcher.observers())}


def schema_in(file: Path) -> dict[str, Any]:
    """Checked here, so that a bad one does not take loading a model to find out."""
    try:
        schema = {**json.loads(file.read_bytes())}
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise SetupError(f"{file} cannot be read as a JSON Schema object: {error}") from None
    Shape(schema).check_grammar()
    return schema
