"""`onbelay submit` and `onbelay worker`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from onbelay.models.catalogue.entries import DEFAULT_MODEL
from onbelay.runtime.cli.options import (
    MODEL_HELP,
    ApplyUnchecked,
    AsJson,
    Context,
    Effort,
    GpuLayers,
    NoMemory,
    OwnTools,
    Readings,
    ReadOnly,
    Threads,
    Url,
    WorkspaceOption,
    Yes,
)
from onbelay.runtime.cli.terminal import emit, emit_json, say

if TYPE_CHECKING:
    from onbelay.runtime.workers.broker import Broker

BrokerUrl = Annotated[
    str, Option("--broker", envvar="ONBELAY_BROKER", help="Celery's, such as redis://HOST:6379/0.")
]
QueueName = Annotated[str, Option("--queue", help="Keeps apart workers of different kinds.")]
LARGEST_GOAL_FILE = 20_000_000


def submit(
    broker: BrokerUrl,
    goal: Annotated[str | None, Argument(help="What you want done.")] = None,
    file: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="A text file with a goal on each line."),
    ] = None,
    workspace: WorkspaceOption = Path(),
    yes: Yes = False,
    apply_unchecked: ApplyUnchecked = False,
    read_only: ReadOnly = False,
    effort: Effort = None,
    no_memory: NoMemory = False,
    reading: Readings = None,
    max_steps: Annotated[int, Option(help="The most decisions in each run.")] = 20,
    max_seconds: Annotated[float | None, Option(help="The most time for each run.")] = None,
    queue: QueueName = "onbelay",
    as_json: AsJson = False,
) -> None:
    """Queue goals for workers, and print the id of each run."""
    from onbelay.runtime.aids import checked_effort
    from onbelay.runtime.limits import Limits
    from onbelay.runtime.workers import queue as library
    from onbelay.tools.access.permissions import Permissions
    from onbelay.tools.text.display import plural

    if (goal is None) == (file is None):
        raise BadParameter("Give a goal, or --file.")
    goals, bell = _goals_in(file) if file else [goal or ""], _broker(broker, queue)
    ids = library.submit(
        goals,
        workspace,
        Limits(max_steps=max_steps, max_seconds=max_seconds),
        permissions=Permissions(read_only=read_only, apply_unchecked=apply_unchecked),
        approve_all=yes,
        effort=checked_effort(effort or "normal"),
        memory=not no_memory,
        readings=reading or (),
        queue=queue,
    )
    if as_json:
        emit_json([{"run_id": id, "goal": text} for id, text in zip(ids, goals, strict=True)])
    else:
        emit("\n".join(ids))
    if not bell.wake(len(ids)):
        say(f"Warning: {bell.name} cannot be reached. Workers will start once it is back.")
    say(f"Queued {plural(len(ids), 'run')}. `onbelay runs` shows how far they are.")


def worker(
    broker: BrokerUrl,
    model: Annotated[str, Option("--model", "-m", help=MODEL_HELP)] = DEFAULT_MODEL,
    url: Url = None,
    tools: OwnTools = None,
    queue: QueueName = "onbelay",
    lease: Annotated[
        float, Option(min=1, max=86_400, help="Seconds of silence before another takes its run.")
    ] = 30,
    no_memory: NoMemory = False,
    context: Context = None,
    threads: Threads = None,
    gpu_layers: GpuLayers = None,
) -> None:
    """Load a model once, and advance queued runs until Ctrl-C or SIGTERM."""
    from onbelay.models.loading import check_url
    from onbelay.runtime.cli.watch import Watcher
    from onbelay.runtime.journal.storage.place import Place
    from onbelay.runtime.journal.store import Journal
    from onbelay.runtime.workers.worker import Worker
    from onbelay.tools.tool_files import tools_in

    watcher, bell, own = (
        Watcher(yes=False),
        _broker(broker, queue),
        tools_in(tools) if tools else None,
    )
    check_url([model], url)
    Journal().close()
    with ExitStack() as stack:
        keep = stack.enter_context
        memory = None if no_memory else keep(watcher.memory(Path(), model))
        loaded = keep(
            watcher.load(model, url, context=context, threads=threads, gpu_layers=gpu_layers)
        )
        observers = keep(watcher.observers())
        say(f"Waiting for runs in the queue {queue}, on {bell.name}.")
        bell.serve(Worker(loaded, own, memory, observers, Place.of(), queue, lease, say))


def _broker(url: str, queue: str) -> "Broker":
    from onbelay.tools.errors import SetupError

    if not (queue.isascii() and queue.replace("-", "").replace("_", "").isalnum()):
        raise BadParameter("A queue's name is made of letters, digits, - and _.")
    try:
        from onbelay.runtime.workers.broker import Broker
    except ImportError:
        raise SetupError("This needs the workers extra: pip install 'onbelay[workers]'.") from None
    return Broker(url, queue)


def _goals_in(file: Path) -> list[str]:
    from onbelay.tools.errors import SetupError, ToolError
    from onbelay.tools.text.decoding import decode

    with file.open("rb") as source:
        data = source.read(LARGEST_GOAL_FILE + 1)
    if data[LARGEST_GOAL_FILE:]:
        raise SetupError(f"{file} is over 20 MB. Split it.")
    try:
        goals = [line.strip() for line in decode(file.name, data)[0].splitlines() if line.strip()]
    except ToolError as error:
        raise SetupError(f"{error.message} Give a text file with a goal on each line.") from None
    if not goals:
        raise SetupError(f"{file} is empty. Put a goal on each line.")
    return goals
