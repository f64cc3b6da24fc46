"""`onbelay resume`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from onbelay.models.catalogue.entries import DEFAULT_MODEL
from onbelay.runtime.cli.options import (
    AsJson,
    GpuLayers,
    KeepAlive,
    OtherModel,
    OwnTools,
    RunArgument,
    Threads,
    Url,
    Yes,
)
from onbelay.runtime.cli.terminal import confirm, read_line, say, someone_is_there

if TYPE_CHECKING:
    from onbelay.runtime.journal.resuming import Reply
    from onbelay.runtime.journal.state import RunState


def resume(
    run: RunArgument,
    answer: Annotated[
        str | None,
        Option(help="The answer to its question, or what should be different in its draft."),
    ] = None,
    approve: Annotated[
        bool | None,
        Option("--approve/--decline", help="Answer the one approval that it waits for."),
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
    model: OtherModel = None,
    url: Url = None,
    tools: OwnTools = None,
    agent: Annotated[Path | None, Option(help="The run's agent file, for its tools.")] = None,
    max_steps: Annotated[int | None, Option(help="A new limit, for the whole run.")] = None,
    max_seconds: Annotated[float | None, Option(help="Likewise.")] = None,
    max_tokens: Annotated[int | None, Option(help="Likewise.")] = None,
    max_tool_calls: Annotated[int | None, Option(help="Likewise.")] = None,
    max_reply_tokens: Annotated[int | None, Option(help="For one decision.")] = None,
    threads: Threads = None,
    gpu_layers: GpuLayers = None,
    keep_alive: KeepAlive = 0,
) -> None:
    """Go on from a run's last step. A run that is over gives its result again.

    The exit codes are those of `run`.
    """
    from onbelay.models.loading import check_url
    from onbelay.runtime.agent_file import AgentFile
    from onbelay.runtime.cli.watch import Watcher
    from onbelay.runtime.journal.lease import Lease
    from onbelay.runtime.journal.resuming import Reply, is_idle
    from onbelay.runtime.journal.settings import Settings, plain
    from onbelay.runtime.journal.state import RunState
    from onbelay.runtime.journal.storage.place import Place
    from onbelay.runtime.journal.store import Journal
    from onbelay.runtime.limits import Limits
    from onbelay.runtime.run import state_of
    from onbelay.runtime.strategies.direct import NoModel
    from onbelay.runtime.workers.revival import continued
    from onbelay.tools.tool_files import tools_in

    watcher = Watcher(yes)
    with Journal() as journal:
        state = RunState.of(journal.events(run))
    if state.is_over:
        watcher.report(state, as_json)
    given = {"steps": max_steps, "seconds": max_seconds, "tokens": max_tokens}
    given |= {"tool_calls": max_tool_calls, "reply_tokens": max_reply_tokens}
    new: dict[str, Any] = {f"max_{key}": value for key, value in given.items() if value is not None}
    with ExitStack() as stack:
        # From here on nobody else can change what the person is asked about.
        lease = stack.enter_context(Lease(Place.of(), state.start.run_id))
        state, reply = RunState.of(lease.events()), Reply(answer, approve)
        if lease.is_in_queue and not model:
            say(f"Run {lease.run_id} waits for a worker. To run it here instead, give --model.")
            raise Exit(1)
        settings = state.settings or Settings(goal=state.start.goal)
        settings = settings.model_copy(update={"limits": plain(Limits(**settings.limits | new))})
        if reply == Reply() and someone_is_there() and not state.taken_back:
            reply = _ask(state)
        if is_idle(state, settings.limits, reply, bool(watcher.approver)):
            watcher.report(state, as_json)

        here: dict[str, Any] = {
            "threads": threads,
            "gpu_layers": gpu_layers,
            "keep_alive": keep_alive,
        }
        here |= {"url": url} if url else {}
        recipe: dict[str, Any] = {"name": (state.resumed or state.start).model or DEFAULT_MODEL}
        recipe |= (
            {"name": model, "context": settings.model.get("context")} if model else settings.model
        )
        check_url([recipe["name"], settings.escalate_to.get("name")], url)
        own, keep = tools_in(tools) if tools else None, stack.enter_context
        if agent:
            own = [*AgentFile.read(agent).open_tools(stack, state.start.workspace), *(own or ())]
        options: dict[str, object] = {"approver": watcher.approver}
        options["observers"] = keep(watcher.observers())
        if state.start.memory or (state.start.is_queued and settings.memory):
            workspace = Path(state.start.workspace)
            options["memory"] = keep(watcher.memory(workspace, recipe["name"], state.start.memory))
        if settings.escalate_to and not (model and state.escalated):
            options["escalate_to"] = keep(watcher.load(**settings.escalate_to | here))
        direct = state.start.is_direct and not (model or settings.model)
        loaded = NoModel([]) if direct else keep(watcher.load(**recipe | here))
        going = continued(lease, state, settings, loaded, own, options, reply, watcher.on_progress)
        watcher.follow(going)
    watcher.report(state_of(going), as_json)


def _ask(run: "RunState") -> "Reply":
    """What only a person can settle. Other approvals go to the approver, in the run."""
    from onbelay.runtime.cli.watch import preview
    from onbelay.runtime.journal.resuming import Reply

    if run.question:
        return Reply(answer=read_line(run.question) or None)
    if run.asked and run.asked.approval.in_doubt:
        say(f"{run.asked.approval.call.tool_name}: {'; '.join(run.asked.approval.reasons)}.")
        preview(run.asked.approval)
        return Reply(approve=confirm("Make the call again?"))
    return Reply()
