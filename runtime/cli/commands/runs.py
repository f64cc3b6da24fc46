"""`onbelay runs`."""

import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from typer import BadParameter, Exit, Option

from onbelay.runtime.cli.options import AsJson, Yes
from onbelay.runtime.cli.terminal import confirm, emit, emit_json, emit_table, say, someone_is_there
from onbelay.tools.text.display import one_line, plural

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
    from onbelay.runtime.journal.store import Journal
    from onbelay.runtime.limits import Status
    from onbelay.runtime.traces.narrate import when

    known = (*get_args(Status), "unfinished", "queued")
    if unknown := set(status or ()).difference(known):
        raise BadParameter(f"There is no status {min(unknown)}. There are: {', '.join(known)}.")
    if prune and older_than is None:
        raise BadParameter("Say which runs to prune, as in --prune --older-than 30.")
    filtered = any((status, workspace, model, goal)) or (newer_than, older_than) != (None, None)
    with Journal() as journal:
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
        emit_json(_totals(found) if totals else [asdict(run) for run in found])
    elif totals:
        emit(_in_words(_totals(found)))
    elif found:
        emit_table([(r.run_id, when(r.started), r.status, one_line(r.goal, 70)) for r in found])
        say(_in_words(_totals(found)))
    else:
        say(
            "No run fits."
            if listed
            else "There are no runs yet. Start one with `onbelay run GOAL`."
        )


def _totals(found: "list[RunSummary]") -> dict[str, Any]:
    sums = {key: sum(getattr(run, key) for run in found) for key in ("steps", "tokens", "seconds")}
    return {"runs": len(found), "statuses": dict(Counter(run.status for run in found))} | sums


def _in_words(totals: dict[str, Any]) -> str:
    statuses = ", ".join(f"{count} {name}" for name, count in totals["statuses"].items())
    steps = plural(totals["steps"], "step")
    return (
        f"{plural(totals['runs'], 'run')}{f' ({statuses})' * bool(statuses)}: "
        f"{steps}, {totals['tokens']:,} tokens, {totals['seconds']:.0f} s."
    )


def _prune(found: "list[RunSummary]", named: list[str], yes: bool, as_json: bool) -> None:
    from onbelay.runtime.journal.pruning import prune
    from onbelay.runtime.journal.state import ENDED

    chosen = [run.run_id for run in found if run.status in (*ENDED, "limit", *named)]
    question = f"Delete {plural(len(chosen), 'run')}? They can then be neither traced nor undone."
    if chosen and not yes and not (someone_is_there() and confirm(question)):
        say(f"Nothing was pruned. To delete {plural(len(chosen), 'run')}, answer yes or add --yes.")
        raise Exit(3)
    meant = {run.run_id for run in found if run.status in named}
    gone = prune([run for run in chosen if run in meant], drafts=True)
    gone += prune([run for run in chosen if run not in meant])
    if as_json:
        emit_json(gone)
    else:
        emit(f"Pruned {plural(len(gone), 'run')}.")
    if spared := len(found) - len(gone):
        say(f"Spared {spared} that can still go on. A stopped one goes if --status names it.")
