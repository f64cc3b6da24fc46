"""`onbelay ui`, `onbelay serve` and `onbelay mcp`."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Annotated

from typer import Option

from onbelay.runtime.cli.options import AGENT_FLAGS, SESSION_FLAGS, Flags, with_flags
from onbelay.runtime.cli.terminal import emit, real_stdout, reserve_for_protocol, say
from onbelay.tools.errors import SetupError

Root = Annotated[
    Path, Option("--workspace", "--root", "-w", help="Requests work here, or in a folder below.")
]
_MOST_WAITING = 8
_PAGE_PORT = 8766


@with_flags(*(name for name in SESSION_FLAGS if name != "yes"))
def ui(
    flags: Flags,
    port: Annotated[
        int | None, Option(min=0, max=65535, help=f"[default: {_PAGE_PORT}, or any free one]")
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Work on a folder in the browser: ask, watch, review and undo."""
    import webbrowser

    from onbelay.runtime.cli import setup
    from onbelay.runtime.server.app import listen, serve_on
    from onbelay.runtime.server.scheduler import Scheduler
    from onbelay.runtime.ui.access import PageRules
    from onbelay.runtime.ui.app import make_page_app
    from onbelay.runtime.ui.models import ModelSwitch

    file = setup.read_agent_file(flags)
    with ExitStack() as stack:
        try:
            listener = listen("127.0.0.1", _PAGE_PORT if port is None else port, True)
        except SetupError:
            listener = listen("127.0.0.1", port or 0, True)
        stack.enter_context(listener)
        parts = setup.open_all_but_the_model(stack, flags, file)
        load = partial(setup.open_main_model, flags, file, parts.get("memory"))
        switch = ModelSwitch(scheduler := Scheduler(file, parts, _MOST_WAITING), load)
        stack.callback(switch.close)
        stack.enter_context(scheduler)
        stack.callback(switch.stop)
        app = make_page_app(scheduler, switch, rules := PageRules.new())
        switch.choose(*file.main_model())
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/#key="
        say("The page is at this address, which also signs you in. Ctrl-C stops it.")
        emit(address + str(rules.token))
        real_stdout().flush()
        if not no_browser:  # a browser in the terminal would not return
            Thread(target=webbrowser.open, args=[address + rules.new_ticket()], daemon=True).start()
        serve_on(listener, app, scheduler)


@with_flags(*SESSION_FLAGS, workspace=Root)
def serve(
    flags: Flags,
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
) -> None:
    """Keep a model warm behind an HTTP API, which includes OpenAI's chat completions."""
    from onbelay.runtime.cli.setup import open_agent_parts, read_agent_file
    from onbelay.runtime.server import completions
    from onbelay.runtime.server.access import AccessRules, load_token
    from onbelay.runtime.server.app import listen, make_app, serve_on
    from onbelay.runtime.server.scheduler import Scheduler

    if token and no_token:
        raise SetupError("--no-token does not go with --token or ONBELAY_TOKEN. Leave one out.")
    file = read_agent_file(flags)
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port, not no_token))
        parts = open_agent_parts(stack, flags, file)
        parts["approver"] = (lambda approval: True) if flags.yes else None  # else clients answer
        scheduler = stack.enter_context(Scheduler(file, parts, max_queue))
        address, port = listener.getsockname()[:2]
        address = f"[{address}]" if ":" in address else address
        if not token and not no_token:
            token, kept_in = load_token()
            say(f"Clients need a token, as Authorization: Bearer TOKEN. It is in {kept_in}")
        rules = AccessRules(token, allow_origin or [], address)
        app = make_app(scheduler, rules, completions.make_router(scheduler))
        say(f"Listening on http://{address}:{port}. /openapi.json describes the routes.")
        serve_on(listener, app, scheduler)


@with_flags(*AGENT_FLAGS, workspace=Root)
def mcp(
    flags: Flags,
    allow_changes: Annotated[
        bool, Option("--allow-changes", help="Also offer the tools `change` and `undo`.")
    ] = False,
) -> None:
    """Serve the agent to an MCP client over stdio. It only reads, unless --allow-changes."""
    import asyncio

    from onbelay.runtime.cli.setup import open_agent_parts, read_agent_file
    from onbelay.runtime.server.mcp import make_mcp_server
    from onbelay.runtime.server.scheduler import Scheduler

    requests, replies = reserve_for_protocol()
    file = read_agent_file(replace(flags, read_only=not allow_changes))
    with ExitStack() as stack:
        parts = open_agent_parts(stack, flags, file)
        scheduler = stack.enter_context(Scheduler(file, parts, _MOST_WAITING))
        asyncio.run(
            make_mcp_server(scheduler, not file.permissions.read_only).serve(requests, replies)
        )
