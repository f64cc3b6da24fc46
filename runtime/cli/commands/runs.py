"""Commands about past runs: `runs`, `trace`, `replay` and `undo`."""

import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from typer import BadParameter, Exit, Option

import onbelay
from onbelay.runtime.cli.options import AsJson, Flags, OtherModel, RunArgument, Yes, with_flags
from onbelay.runtime.cli.terminal import (
    confirm,
    confirm_or_exit,
    emit,
    emit_json,
    emit_table,
    is_interactive,
    say,
)
from onbelay.tools.disk.private_file import write_private
from onbelay.tools.text.display import one_line, plural, some

if TYPE_CHECKING:
    from onbelay.runtime.journal.store import RunSummary

_DAY = 86_400
Days = Annotated[float | None, Option(min=0, metavar="DAYS")]


def runs(
    as_json: AsJson = False,
    limit: Annotated[int | None, Option(min=1, max=10**9, help="Only the newest few.")] = None,
    status: Annotated[
        list[str] | None, Option(help="Only this status. It can be repeated.")
    ] = None,
    workspace: Annotated[
        Path | None, Option("--workspace", "-w", help="Only in or below this folder.")
    ] = None,
    model: Annotated[str, Option("--model", "-m", help="Only with this in the model's name.")] = "",
    goal: Annotated[str, Option(help="Only with this in the goal.")] = "",
    newer_than: Days = None,
    older_than: Days = None,
    totals: Annotated[bool, Option("--totals", help="Give only the totals.")] = False,
    prune: Annotated[
        bool, Option("--prune", help="Delete them, with their results and their copies for undo.")
    ] = False,
    yes: Yes = False,
) -> None:
    """List runs, newest first, or prune old ones."""
    from onbelay.runtime.limits import Status
    from onbelay.runtime.traces.narrate import format_time

    known = (*get_args(Status), "unfinished", "queued")
    if unknown := set(status or ()).difference(known):
        raise BadParameter(f"There is no status {min(unknown)}. There are: {', '.join(known)}.")
    if prune and older_than is None:
        raise BadParameter("Say which runs to prune, as in --prune --older-than 30.")
    filtered = any((status, workspace, model, goal)) or (newer_than, older_than) != (None, None)
    with onbelay.Journal() as journal:
        listed = journal.runs(None if filtered else limit)
    now, folder = time.time(), workspace and workspace.expanduser().resolve()
    found = [
        run
        for run in listed
        if run.status in (status or known)
        if not folder or Path(run.workspace).is_relative_to(folder)
        if model.casefold() in run.model.casefold() and goal.casefold() in run.goal.casefold()
        if newer_than is None or now - run.started < newer_than * _DAY
        if older_than is None or now - run.started >= older_than * _DAY
    ][:limit]
    if prune:
        _prune(found, status or [], yes, as_json)
    elif as_json:
        emit_json(_sum_runs(found) if totals else [asdict(run) for run in found])
    elif totals:
        emit(_format_totals(_sum_runs(found)))
    elif found:
        emit_table(
            [(r.run_id, format_time(r.started), r.status, one_line(r.goal, 70)) for r in found]
        )
        say(_format_totals(_sum_runs(found)))
    else:
        say(
            "No run fits."
            if listed
            else "There are no runs yet. Start one with `onbelay run GOAL`."
        )


def _sum_runs(found: "list[RunSummary]") -> dict[str, Any]:
    sums = {key: sum(getattr(run, key) for run in found) for key in ("steps", "tokens", "seconds")}
    return {"runs": len(found), "statuses": dict(Counter(run.status for run in found))} | sums


def _format_totals(totals: dict[str, Any]) -> str:
    statuses = ", ".join(f"{count} {name}" for name, count in totals["statuses"].items())
    steps = plural(totals["steps"], "step")
    return (
        f"{plural(totals['runs'], 'run')}{f' ({statuses})' * bool(statuses)}: "
        f"{steps}, {totals['tokens']:,} tokens, {totals['seconds']:.0f} s."
    )


def _prune(found: "list[RunSummary]", named: list[str], yes: bool, as_json: bool) -> None:
    from onbelay.runtime.journal.state import ENDED

    chosen = [run.run_id for run in found if run.status in (*ENDED, "limit", *named)]
    if chosen and not yes:
        count = plural(len(chosen), "run")
        confirm_or_exit(
            f"Delete {count}? They can then be neither traced nor undone.",
            f"Nothing was pruned. To delete {count}, answer yes or add --yes.",
        )
    meant = {run.run_id for run in found if run.status in named}
    gone = onbelay.prune([run for run in chosen if run in meant], drafts=True)
    gone += onbelay.prune([run for run in chosen if run not in meant])
    if as_json:
        emit_json(gone)
    else:
        emit(f"Pruned {plural(len(gone), 'run')}.")
    if spared := len(found) - len(gone):
        say(f"Spared {spared} that can still go on. A stopped one goes if --status names it.")


def trace(
    run: RunArgument,
    as_json: AsJson = False,
    html: Annotated[
        Path | None, Option(dir_okay=False, help="Write it to this file, as a page.")
    ] = None,
    prompts: Annotated[bool, Option("--prompts", help="Show each prompt and raw output.")] = False,
) -> None:
    """Show everything that happened in a run."""
    from onbelay.runtime.traces.output import trace_as_data, trace_as_lines

    with onbelay.Journal() as journal:
        events = journal.events(run)
    if html:
        from onbelay.runtime.traces.page import render_trace

        if html.suffix.lower() not in (".html", ".htm"):
            raise BadParameter("--html takes the name of a file that ends in .html.")
        write_private(html, render_trace(events))
        say(f"Wrote {html}.")
    if as_json:
        emit_json(trace_as_data(events))
    elif not html:
        for line in trace_as_lines(events, prompts):
            emit(line)


@with_flags("url", "threads", model=OtherModel)
def replay(flags: Flags, run: RunArgument, as_json: AsJson = False) -> None:
    """Give a model a run's prompts again, and show the first decision that differs.

    No tool runs. Exits with 0 if every decision is the same, and 1 if not.
    """
    from onbelay.models.loading import check_url
    from onbelay.runtime.cli.progress import meter
    from onbelay.runtime.cli.setup import open_model
    from onbelay.runtime.cli.watch import Watcher
    from onbelay.runtime.journal.state import RunState
    from onbelay.runtime.traces.narrate import mark_lines
    from onbelay.runtime.traces.replay import recorded_decisions

    with onbelay.Journal() as journal:
        events = journal.events(run)
    asked, model = recorded_decisions(events), flags.model
    at, first = asked[0][0].at, asked[0][1].exchange
    settings = RunState.of(event for event in events if event.at <= at).settings
    recipe: dict[str, Any] = {"name": model or first.model}
    recipe |= settings.model if settings and not model else {}
    recipe["context"] = first.window
    check_url([recipe["name"]], flags.url)
    of, on_progress = None if model else first.model, Watcher(yes=False).on_progress
    with open_model(flags, **recipe) as loaded, meter:
        found = onbelay.replay(events[0].run_id, loaded, of=of, on_progress=on_progress)
    if as_json:
        emit_json(asdict(found))
    elif differs := found.difference:
        emit(f"Step {differs.step} differs, after {plural(found.same, 'decision')} the same.")
        emit(f"Recorded: {mark_lines(differs.recorded)}\nReplayed: {mark_lines(differs.replayed)}")
    else:
        emit(f"No difference in {plural(found.same, 'decision')}.")
    if found.skipped:
        say(f"{found.skipped} were left out, as filtered or made by another model.")
    raise Exit(1 if found.difference else 0)


def undo(
    run: RunArgument,
    yes: Yes = False,
    keep_edits: Annotated[
        bool, Option("--keep-edits", help="Leave files that were edited since, and undo the rest.")
    ] = False,
) -> None:
    """Restore everything that a run changed. Later edits are never overwritten."""

    def ask(listing: str) -> bool:
        say(listing)
        if not yes and not is_interactive():
            say("Nothing was undone. Run it in a terminal to be asked, or add --yes.")
            raise Exit(3)
        return yes or confirm("Undo this?")

    done = onbelay.undo(run, keep_edits=keep_edits, confirm=ask)
    if done.withdrawn:
        emit("Taken out of the queue. It had changed nothing.")
        return
    emit(f"Restored {plural(len(done.restored), 'path')}." if done.restored else "Nothing to undo.")
    if run == "last" and not done.restored and not done.kept:
        say("`last` is the newest run of any kind. `onbelay runs` lists the earlier ones.")
    if done.kept:
        say(f"Left as they are: {some(list(done.kept), 20)}.")
