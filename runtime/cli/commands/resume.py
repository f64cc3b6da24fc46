"""`onbelay resume`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Exit, Option

import onbelay
from onbelay.runtime.cli.options import AsJson, Flags, OtherModel, RunArgument, with_flags
from onbelay.runtime.cli.terminal import confirm, is_interactive, read_line, reserve_stdout, say

if TYPE_CHECKING:
    from onbelay.runtime.journal.resuming import Reply
    from onbelay.runtime.journal.state import RunState


@with_flags(
    *("url", "yes", "tools", "threads", "gpu_layers", "keep_alive"),
    model=OtherModel,
    agent=Annotated[Path | None, Option(help="The run's agent file, for its tools.")],
    mcp_config=Annotated[
        Path | None, Option(metavar="FILE", help="The run's file of MCP servers.")
    ],
    max_steps=Annotated[int | None, Option(help="A new limit, for the whole run.")],
    max_seconds=Annotated[float | None, Option(help="Likewise.")],
    max_tokens=Annotated[int | None, Option(help="Likewise.")],
    max_tool_calls=Annotated[int | None, Option(help="Likewise.")],
    max_reply_tokens=Annotated[int | None, Option(help="For one decision.")],
)
def resume(
    flags: Flags,
    run: RunArgument,
    answer: Annotated[
        str | None,
        Option(help="The answer to its question, or what should be different in its draft."),
    ] = None,
    approve: Annotated[
        bool | None,
        Option("--approve/--decline", help="Answer the one approval that it waits for."),
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="Approve only this file of the draft. It can be repeated."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Go on from a run's last step. A run that is over gives its result again.

    The exit codes are those of `run`.
    """
    from onbelay.models.loading import check_url, name_or_default
    from onbelay.runtime.agent_file import AgentFile
    from onbelay.runtime.cli.setup import open_larger_model, open_memory, open_model, open_observers
    from onbelay.runtime.cli.watch import Watcher
    from onbelay.runtime.journal.lease import Lease
    from onbelay.runtime.journal.resuming import Reply, is_idle
    from onbelay.runtime.journal.settings import Settings, plain
    from onbelay.runtime.journal.state import RunState
    from onbelay.runtime.journal.storage.place import Place
    from onbelay.runtime.run import state_of
    from onbelay.runtime.strategies.direct import NoModel
    from onbelay.runtime.workers.resume import resume_recorded
    from onbelay.tools.tool_files import tools_in

    if only and approve is False:
        raise BadParameter("--only does not go with --decline. Leave one out.")
    reserve_stdout()
    watcher, model = Watcher(flags.yes), flags.model
    with onbelay.Journal() as journal:
        state = RunState.of(journal.events(run))
    if state.is_over:
        watcher.report(state, as_json)
    with ExitStack() as stack:
        # From here on nobody else can change what the person is asked about.
        lease = stack.enter_context(Lease(Place.of(), state.start.run_id))
        state, reply = RunState.of(lease.events()), Reply(answer, only or approve)
        if lease.is_in_queue and not model:
            say(f"Run {lease.run_id} waits for a worker. To run it here instead, give --model.")
            raise Exit(1)
        settings = state.settings or Settings(goal=state.start.goal)
        limits = plain(onbelay.Limits(**settings.limits | flags.limits))
        settings = settings.model_copy(update={"limits": limits})
        if reply == Reply() and is_interactive() and not state.taken_back:
            reply = _ask(state)
        if is_idle(state, settings.limits, reply, bool(watcher.approver)):
            watcher.report(state, as_json)

        recipe: dict[str, Any] = {"name": model, "context": settings.model.get("context")}
        if not model:
            name, url = name_or_default((state.resumed or state.start).model or None, None)
            recipe = {"name": name, "url": url} | settings.model
        check_url([recipe["name"], settings.escalate_to.get("name")], flags.url)
        own, keep = tools_in(flags.tools) if flags.tools else None, stack.enter_context
        workspace = Path(state.start.workspace)
        if flags.agent or flags.mcp_config:
            file = AgentFile.read(flags.agent) if flags.agent else AgentFile()
            file = file.with_mcp_config(flags.mcp_config, workspace)
            own = [*file.open_tools(stack, workspace), *(own or ())]
        options: dict[str, Any] = {"approver": watcher.approver, "observers": open_observers(stack)}
        if state.start.memory or (state.start.is_queued and settings.memory):
            options["memory"] = keep(open_memory(workspace, recipe["name"], state.start.memory))
        if settings.escalate_to and not (model and state.escalated):
            options["escalate_to"] = keep(open_larger_model(flags, **settings.escalate_to))
        direct = state.start.is_direct and not (model or settings.model)
        loaded = NoModel([]) if direct else keep(open_model(flags, **recipe))
        going = resume_recorded(
            lease, state, settings, loaded, own, options, reply, watcher.on_progress
        )
        watcher.follow(going)
    watcher.report(state_of(going), as_json)


def _ask(run: "RunState") -> "Reply":
    """What only a person can settle. Other approvals go to the approver, in the run."""
    from onbelay.runtime.cli.watch import show_preview
    from onbelay.runtime.journal.resuming import Reply

    if run.question:
        return Reply(answer=read_line(run.question) or None)
    if run.asked and run.asked.approval.in_doubt:
        say(f"{run.asked.approval.call.tool_name}: {'; '.join(run.asked.approval.reasons)}.")
        show_preview(run.asked.approval)
        return Reply(approve=confirm("Make the call again?"))
    return Reply()
