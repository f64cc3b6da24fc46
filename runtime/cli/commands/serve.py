"""`onbelay serve`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from onbelay.runtime.cli import options as o
from onbelay.runtime.cli.terminal import say


def serve(
    model: o.ModelOption = None,
    url: o.Url = None,
    agent: o.AgentOption = None,
    workspace: o.Root = Path(),
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="With 0, any free one.")] = 8765,
    token: Annotated[
        str | None,
        Option(
            envvar="ONBELAY_TOKEN",
            help="Clients send it as a bearer token.  [default: server-token in the state folder]",
        ),
    ] = None,
    no_token: Annotated[
        bool, Option("--no-token", help="Let in every user of this machine. Only on loopback.")
    ] = False,
    allow_origin: Annotated[
        list[str] | None, Option(help="A web page's origin that may send requests.")
    ] = None,
    max_queue: Annotated[int, Option(min=0, help="The most runs that wait for the model.")] = 8,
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
) -> None:
    """Keep a model warm behind an HTTP API, which includes OpenAI's chat completions."""
    from onbelay.runtime.cli.setup import agent_options, described
    from onbelay.runtime.cli.watch import Watcher
    from onbelay.tools.errors import SetupError

    try:
        from onbelay.runtime.server.access import Rules
        from onbelay.runtime.server.app import application, listen, serve_on
        from onbelay.runtime.server.scheduler import Scheduler
        from onbelay.runtime.server.token import own_token
    except ImportError:
        raise SetupError("This needs the serve extra: pip install '.[serve]' in a clone.") from None

    if token and no_token:
        raise SetupError("--no-token does not go with --token or ONBELAY_TOKEN. Leave one out.")
    limits, engine = {"max_steps": max_steps}, {"threads": threads, "gpu_layers": gpu_layers}
    flags = {"model": model, "context": context, "escalate_to": escalate_to}
    file = described(
        agent, tools, read_only, no_memory, limits, reading, effort, url, apply_unchecked, **flags
    )
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port, not no_token))
        parts = agent_options(stack, file, workspace, Watcher(yes), engine)
        parts["approver"] = parts["approver"] if yes else None  # clients answer, not the terminal
        scheduler = stack.enter_context(Scheduler(file, parts, max_queue))
        address, port = listener.getsockname()[:2]
        address = f"[{address}]" if ":" in address else address
        if not token and not no_token:
            token, kept_in = own_token()
            say(f"Clients need a token, as Authorization: Bearer TOKEN. It is in {kept_in}")
        app = application(scheduler, Rules(token, allow_origin or [], address))
        say(f"Listening on http://{address}:{port}. /openapi.json describes the routes.")
        serve_on(listener, app, scheduler)
