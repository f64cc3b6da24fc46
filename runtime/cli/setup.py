"""From a command's flags to the models, memory, tools and observers that it works with."""

import json
import os
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Timer
from typing import Any

from onbelay.memory.notes import RecallError
from onbelay.models.catalogue.store import Reporter, locate, pull
from onbelay.models.grammar.shape import Shape
from onbelay.models.loading import SERVED, is_embedded, load_model, load_when_needed, url_for
from onbelay.models.model import Model
from onbelay.models.scripted import ScriptedModel
from onbelay.runtime.agent import Agent
from onbelay.runtime.agent_file import AgentFile, Tools
from onbelay.runtime.aids import checked_effort
from onbelay.runtime.cli.options import Flags
from onbelay.runtime.cli.progress import meter
from onbelay.runtime.cli.terminal import say
from onbelay.runtime.journal.store import Journal
from onbelay.runtime.loop import Observer
from onbelay.runtime.recall.memory import Memory
from onbelay.tools.errors import SetupError
from onbelay.tools.tables.readings import checked_readings
from onbelay.tools.text.display import some

_QUIET_SECONDS = 0.2


def read_agent_file(flags: Flags) -> AgentFile:
    """With the flags laid over it. One that is not given leaves the file's value."""
    file = AgentFile.read(flags.agent) if flags.agent else AgentFile()
    file = file.with_mcp_config(flags.mcp_config, flags.workspace)
    if not (file.model or flags.model):  # or the default would inherit the larger model's URL
        file = file.changed(url="" if is_embedded(flags.escalate_to or SERVED) else None)
    file = file.changed(
        model=flags.model, url=flags.url, context=flags.context, escalate_to=flags.escalate_to
    )
    file.check_url(flags.url)
    switches = {"read_only": flags.read_only, "apply_unchecked": flags.apply_unchecked}
    switched_on: dict[str, Any] = {name: True for name, is_on in switches.items() if is_on}
    return file.changed(
        readings=[*checked_readings(flags.reading or ()), *file.readings],
        effort=flags.effort and checked_effort(flags.effort),
        memory=False if flags.no_memory else None,
        tools=Tools(files=[flags.tools]) if flags.tools else None,
        permissions=replace(file.permissions, **switched_on),
        limits=replace(file.limits, **flags.limits),
    )


def open_agent_parts(
    stack: ExitStack,
    flags: Flags,
    file: AgentFile,
    chat_template: str | None = None,
) -> dict[str, Any]:
    """The arguments for `Agent`, but for its approver. The template is the main model's."""
    parts = open_all_but_the_model(stack, flags, file)
    name, url = file.main_model()
    model = open_main_model(flags, file, parts.get("memory"), name, url, None, chat_template)
    return parts | {"model": stack.enter_context(model)}


def open_all_but_the_model(stack: ExitStack, flags: Flags, file: AgentFile) -> dict[str, Any]:
    # Whatever is wrong with these should not take a download to find out.
    parts = file.options(flags.workspace)
    Agent(ScriptedModel([]), workspace=flags.workspace)
    parts["tools"] = file.open_tools(stack, flags.workspace)
    usable = Agent(ScriptedModel([]), **parts).tools
    parts["tools"] = [tool for tool in parts["tools"] if tool in usable]
    if file.permissions.read_only and (unmarked := [t.name for t in usable if not t.states_risk]):
        say(f'Read-only, so not offered: {some(unmarked)}. Mark what only reads with risk="read".')
    Journal().close()

    if file.memory:
        parts["memory"] = stack.enter_context(Memory(file.memory_location, reporter=meter.reporter))
    if file.escalate_to:
        file.main_model()  # which refuses one key for two servers
        flags = replace(flags, url=None)  # the file has it, and knows which model it is for
        larger = open_larger_model(flags, file.escalate_to, file.url, file.context, flags.think)
        parts["escalate_to"] = stack.enter_context(larger)
    return parts | {"observers": open_observers(stack), "skills": not flags.no_skills}


def open_main_model(
    flags: Flags,
    file: AgentFile,
    memory: Memory | None,
    name: str,
    url: str | None,
    reporter: Reporter | None = None,
    chat_template: str | None = None,
) -> Model:
    """`reporter` hears of a download, in place of the terminal."""
    if memory:
        _prepare_memory(memory, flags.workspace, name, reporter)
    fetch_model(name, reporter)
    thinking = flags.think and not file.escalate_to  # it is for the model of the general loop
    options = {"context": file.context, "thinking": thinking, "chat_template": chat_template}
    return open_model(replace(flags, url=None), name, url, **options)


def fetch_model(name: str, reporter: Reporter | None = None) -> None:
    if is_embedded(name):
        with meter:
            pull(name, reporter or meter.reporter)


def open_model(flags: Flags, name: str, url: str | None = None, **options: Any) -> Model:
    """The flags say how this machine runs it, and their URL goes before `url`."""
    fetch_model(name)
    options |= {key: getattr(flags, key) for key in ("threads", "gpu_layers", "keep_alive")}
    notice = Timer(_QUIET_SECONDS, say, [f"Loading {name}."])  # not if it is kept loaded
    if is_embedded(name):
        notice.start()
    try:
        return load_model(name, url=url_for(name, flags.url or url), **options)
    finally:
        notice.cancel()


def open_larger_model(
    flags: Flags,
    name: str,
    url: str | None = None,
    context: int | None = None,
    thinking: bool = False,
    **options: Any,
) -> Model:
    """It is fetched now, and loaded when it is first used."""
    fetch_model(name)
    return load_when_needed(name, partial(open_model, flags, url=url, **options), context, thinking)


def open_memory(workspace: Path, model: str, location: str | None = None) -> Memory:
    _prepare_memory(memory := Memory(location, reporter=meter.reporter), workspace, model, None)
    return memory


def _prepare_memory(memory: Memory, workspace: Path, model: str, reporter: Reporter | None) -> None:
    """It warms up in the background. A missing embedder comes with the model, or at need."""
    real = not model.startswith("script:")
    online = is_embedded(model) and not locate(model).exists()
    fetch_model(model, reporter)
    try:
        if online or (real and memory.is_in_use):
            memory.fetch_embedder()
    except RecallError as error:
        meter.say(f"Warning: {error}")
    meter.clear()
    memory.warm(workspace)


def open_observers(stack: ExitStack) -> list[Observer]:
    if os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT"):
        from onbelay.runtime.traces.telemetry import export_to_endpoint

        try:
            return [stack.enter_context(export_to_endpoint())]
        except ImportError:
            say("No spans are sent without the otel extra: pip install 'onbelay[otel]'.")
    return []


def read_schema(file: Path) -> dict[str, Any]:
    """Checked here, so that a bad one does not take loading a model to find out."""
    try:
        schema = {**json.loads(file.read_bytes())}
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise SetupError(f"{file} cannot be read as a JSON Schema object: {error}") from None
    Shape(schema).check_grammar()
    return schema
