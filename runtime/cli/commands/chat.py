"""`onbelay chat`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from onbelay.runtime.cli import options as o
from onbelay.runtime.cli.stdout import reserve_stdout


def chat(
    model: o.ModelOption = None,
    url: o.Url = None,
    agent: o.AgentOption = None,
    workspace: o.WorkspaceOption = Path(),
    goes_on: Annotated[
        bool, Option("--continue", "-c", help="Go on with the last conversation in this folder.")
    ] = False,
    yes: o.Yes = False,
    apply_unchecked: o.ApplyUnchecked = False,
    read_only: o.ReadOnly = False,
    effort: o.Effort = None,
    no_memory: o.NoMemory = False,
    tools: o.OwnTools = None,
    reading: o.Readings = None,
    max_steps: o.MaxSteps = None,
    escalate_to: o.EscalateTo = None,
    context: o.Context = None,
    threads: o.Threads = None,
    gpu_layers: o.GpuLayers = None,
    keep_alive: o.KeepAlive = 0,
) -> None:
    """Talk to the agent. Each turn is a run, and /help lists the commands."""
    from onbelay.runtime.agent import Agent
    from onbelay.runtime.cli.conversation import Conversation
    from onbelay.runtime.cli.setup import agent_options, described
    from onbelay.runtime.cli.watch import Watcher

    if not sys.stdout.isatty():  # the line editor needs a terminal's
        reserve_stdout()
    limits = {"max_steps": max_steps}
    engine = {"threads": threads, "gpu_layers": gpu_layers, "keep_alive": keep_alive}
    flags = {"model": model, "context": context, "escalate_to": escalate_to}
    file = described(
        agent, tools, read_only, no_memory, limits, reading, effort, url, apply_unchecked, **flags
    )
    watcher = Watcher(yes, drafts=True)
    with ExitStack() as stack:
        Conversation(
            Agent(**agent_options(stack, file, workspace, watcher, engine)), watcher, yes
        ).hold(goes_on)
