"""Commands about past runs."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Exit, Option

from onbelay.runtime.cli.options import AsJson, OtherModel, RunArgument, Threads, Url, Yes
from onbelay.runtime.cli.terminal import (
    confirm,
    emit,
    emit_json,
    say,
    someone_is_there,
)
from onbelay.tools.disk.private_file import write_private
from onbelay.tools.text.display import plural, some


def trace(
    run: RunArgument,
    as_json: AsJson = False,
    html: Annotated[
        Path | None, Option(dir_okay=False, help="Write it to this file, as a page.")
    ] = None,
    prompts: Annotated[bool, Option("--prompts", help="Show each prompt and raw output.")] = False,
) -> None:
    """Show everything that happened in a run."""
    from onbelay.runtime.journal.store import Journal
    from onbelay.runtime.traces.output import as_data, as_lines

    with Journal() as journal:
        events = journal.events(run)
    if html:
        from onbelay.runtime.traces.page import page

        if html.suffix.lower() not in (".html", ".htm"):
            raise BadParameter("--html takes the name of a file that ends in .html.")
        write_private(html, page(events))
        say(f"Wrote {html}.")
    if as_json:
        emit_json(as_data(events))
    elif not html:
        for line in as_lines(events, prompts):
            emit(line)


def replay(
    run: RunArgument,
    model: OtherModel = None,
    url: Url = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Give a model a run's prompts again, and show the first decision that differs.

    No tool runs. Exits with 0 if every decision is the same, and 1 if not.
    """
    from onbelay.models.loading import check_url
    from onbelay.runtime.cli.watch import Watcher
    from onbelay.runtime.journal.state import RunState
    from onbelay.runtime.journal.store import Journal
    from onbelay.runtime.traces import replay as library
    from onbelay.runtime.traces.narrate import marked

    with Journal() as journal:
        events = journal.events(run)
    asked, watcher = library.decisions(events), Watcher(yes=False)
    at, first = asked[0][0].at, asked[0][1].exchange
    settings = RunState.of(event for event in events if event.at <= at).settings
    recipe: dict[str, Any] = {"name": model or first.model}
    recipe |= settings.model if settings and not model else {}
    recipe["context"] = first.window
    recipe |= {"url": url} if url else {}
    check_url([recipe["name"]], url)
    with watcher.load(**recipe, threads=threads) as loaded, watcher.metered():
        found = library.replay(
            events[0].run_id,
            loaded,
            of=None if model else first.model,
            on_progress=watcher.on_progress,
        )
    if as_json:
        emit_json(asdict(found))
    elif differs := found.difference:
        emit(f"Step {differs.step} differs, after {plural(found.same, 'decision')} the same.")
        emit(f"Recorded: {marked(differs.recorded)}\nReplayed: {marked(differs.replayed)}")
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
    from onbelay.runtime.traces import undo as library

    def ask(listing: str) -> bool:
        say(listing)
        if not yes and not someone_is_there():
            say("Nothing was undone. Run it in a terminal to be asked, or add --yes.")
            raise Exit(3)
        return yes or confirm("Undo this?")

    done = library.undo(run, keep_edits=keep_edits, confirm=ask)
    if done.withdrawn:
        emit("Taken out of the queue. It had changed nothing.")
        return
    emit(f"Restored {plural(len(done.restored), 'path')}." if done.restored else "Nothing to undo.")
    if run == "last" and not done.restored and not done.kept:
        say("`last` is the newest run of any kind. `onbelay runs` lists the earlier ones.")
    if done.kept:
        say(f"Left as they are: {some(list(done.kept), 20)}.")
