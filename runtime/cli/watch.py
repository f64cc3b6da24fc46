"""Following a run on the terminal, and asking the person at it."""

import re
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from typing import NoReturn

from typer import Exit

from onbelay.models.model import Progress
from onbelay.runtime.checks.report import DRY_RUN
from onbelay.runtime.cli.progress import meter
from onbelay.runtime.cli.terminal import confirm, emit, emit_json, is_interactive, read_line, say
from onbelay.runtime.journal.events import Event
from onbelay.runtime.journal.result import Result
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt.prompts import UNDO
from onbelay.runtime.run import Run
from onbelay.runtime.traces.answers import without_verdict
from onbelay.runtime.traces.narrate import describe_evidence, format_usage, narrate
from onbelay.tools.changes.approval import Approval, Approver, read_reply
from onbelay.tools.text.display import plural

EXIT_CODES = {"done": 0, "needs_human": 3}


class Watcher:
    def __init__(self, yes: bool, drafts: bool = False) -> None:
        """With `drafts`, an answer shows while it is written."""
        self.yes, self._drafts = yes, drafts
        self._started = time.monotonic()
        self.latest: dict[str, Event] = {}
        """The last event of each type."""

    @property
    def approver(self) -> Approver | None:
        if self.yes:
            return lambda approval: True
        return _ask if is_interactive() else None

    def on_progress(self, progress: Progress) -> None:
        if progress.answer and self._drafts:
            meter.show_draft(progress.answer)
        elif progress.phase == "reading":
            amount = f"{progress.done} of {progress.total} tokens"
            meter.show("reading", progress.done, progress.total, amount)
        elif progress.phase == "converting":
            amount = f"{progress.done} of {progress.total}"
            meter.show(f"converting {progress.text}", progress.done, progress.total, amount)
        elif progress.phase == "mapping":
            meter.count("documents", progress.done, progress.total)
        elif progress.phase == "filling":
            meter.count("filling", progress.done, progress.total)
        else:
            meter.show("writing", 0, None, f"{progress.done} tokens")

    def follow(self, run: Run, only: Sequence[str] = ()) -> Result:
        """With `only`, events of other types are not told."""
        meter.since = time.monotonic()
        try:
            with meter, closing(run):
                for event in run:
                    self.latest[event.type] = event
                    meter.clear()
                    for line in narrate(event) if not only or event.type in only else ():
                        say(line)
                    if event.type == "approval_asked" and (event.approval.in_doubt or not self.yes):
                        show_preview(event.approval)
                    if event.type != "approval_asked":
                        meter.show_time()
        except KeyboardInterrupt:
            if not self.latest:
                raise
        return run.result()

    def report(self, run: RunState, as_json: bool, code: int | None = None) -> NoReturn:
        result = run.result()
        if run.asked and not self.latest:  # it was asked in another process
            show_preview(run.asked.approval)
        if as_json:
            emit_json(result.as_json())
        elif result.answer is not None:
            emit(without_verdict(result.answer, run) if sys.stdout.isatty() else result.answer)
        if result.reason:
            say(f"{result.status}: {result.reason}")
        show_evidence(run)
        show_next_step(run)
        undo = UNDO.format(run=result.run_id)
        if run.has_changed_files and not run.undone and undo not in (result.answer or ""):
            say(undo)
        if run.is_dry and run.draft and DRY_RUN not in (result.answer or ""):
            say(DRY_RUN)
        seconds = (
            run.seconds if run.resumed or not self.latest else time.monotonic() - self._started
        )
        say(
            f"Run {result.run_id}: {result.status} after {plural(result.steps, 'step')} and "
            f"{seconds:.1f} s ({format_usage(result.usage)})."
        )
        raise Exit(code or EXIT_CODES.get(result.status, 1))


def _ask(approval: Approval) -> bool | str:
    if approval.takes_feedback:
        return read_reply(read_line("   Allow this? [y/N] Or say what should be different:"))
    return confirm("   Allow this?")


def show_evidence(run: RunState) -> None:
    """Say whether the result can be trusted. A person's own call has nothing to check."""
    if run.end and (run.skill or not run.start.is_direct):
        for line in describe_evidence(run.end):
            say(line)


def show_next_step(run: RunState) -> None:
    """Say how the run can go on."""
    result = run.result()
    own = bool(run.settings and run.settings.own_tools)
    command = f"onbelay resume {result.run_id}{' --tools|--agent|--mcp-config FILE' * own}"
    if result.status == "needs_human" and run.asked and run.asked.approval.in_doubt:
        say(f"Check that, then: {command} --approve to make the call again, or --decline not to.")
    elif result.status == "needs_human" and run.asked:
        say(f"To approve it: {command} --approve")
        say("--decline refuses it, and --yes approves all further changes too.")
        if run.asked.approval.takes_feedback:
            say("--answer TEXT sends it back, with what should be different.")
    elif run.question:
        say(f"To answer: {command} --answer TEXT")
    elif result.status in ("needs_human", "cancelled", "failed"):
        say(f"To go on: {command}")
    elif result.status == "limit" and (flag := re.search(r"--max-[a-z-]+", result.reason or "")):
        say(f"To go on: {command} {flag[0]} N")
    elif run.keeps_a_draft:
        say(f"To go on: {command} --answer TEXT, with what it should do next")


def show_preview(approval: Approval) -> None:
    say("\n".join(f"     | {line}" for line in approval.preview.split("\n")))
