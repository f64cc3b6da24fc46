"""`onbelay mcp`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from onbelay.runtime.cli import options as o
from onbelay.runtime.cli.stdout import reserve_for_protocol

_MOST_WAITING = 8


def mcp(
    model: o.ModelOption = None,
    url: o.Url = None,
    agent: o.AgentOption = None,
    workspace: o.Root = Path(),
    allow_changes: Annotated[
        bool, Option("--allow-changes", help="Also offer the tools `change` and `undo`.")
    ] = False,
    apply_unchecked: o.ApplyUnchecked = False,
    effort: o.Effort = None,
    no_memory: o.NoMemory = False,
    reading: o.Readings = None,
    escalate_to: o.EscalateTo = None,
    context: o.Context = None,
    threads: o.Threads = None,
    gpu_layers: o.GpuLayers = None,
) -> None:
    """Serve the agent to an MCP client over stdio. It only reads, unless --allow-changes."""
    import asyncio

    from onbelay.runtime.cli.setup import agent_options, described
    from onbelay.runtime.cli.watch import Watcher
    from onbelay.runtime.server.mcp import mcp_server
    from onbelay.runtime.server.scheduler import Scheduler

    requests, replies = reserve_for_protocol()
    flags = {"model": model, "context": context, "escalate_to": escalate_to}
    file = described(
        agent,
        None,
        not allow_changes,
        no_memory,
        {},
        reading,
        effort,
        url,
        apply_unchecked,
        **flags,
    )
    with ExitStack() as stack:
        engine = {"threads": threads, "gpu_layers": gpu_layers}
        parts = agent_options(stack, file, workspace, Watcher(yes=False), engine)
        scheduler = stack.enter_context(Scheduler(file, parts | {"approver": None}, _MOST_WAITING))
        asyncio.run(mcp_server(scheduler, not file.permissions.read_only).serve(requests, replies))
