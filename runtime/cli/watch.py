"""Following a run on the terminal, and asking the person at it."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import Timer
from typing import Any, NoReturn

from typer import Exit

from onbelay.memory.notes import RecallError
from onbelay.models.catalogue.store import Reporter, locate, pull
from onbelay.models.loading import is_embedded, load_model, url_for
from onbelay.models.model import Model, Progress
from onbelay.runtime.checks.report import DRY_RUN, UNDO
from onbelay.runtime.cli.progress import Meter
from onbelay.runtime.cli.terminal import confirm, emit, emit_json, read_line, say, someone_is_there
from onbelay.runtime.journal.events import ApprovalAsked, ChangesAccepted, Event
from onbelay.runtime.journal.result import Result
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.loop import Observer
from onbelay.runtime.recall.memory import Memory
from onbelay.runtime.run import Run
from onbelay.runtime.traces.narrate import narrate, spent, support
from onbelay.tools.changes.approval import Approval, Approver, read_reply
from onbelay.tools.text.display import plural

EXIT_CODES = {"done": 0, "needs_human": 3}
_QUIET_SECONDS = 0.2


class Watcher:
    def __init__(self, yes: bool, drafts: bool = False) -> None:
        """With `drafts`, an answer shows while it is written."""
        self._meter, self._yes, self._drafts = Meter(), yes, drafts
        self._started = time.monotonic()
        self.latest: dict[str, Event] = {}
        """The last event of each type."""
        self.reporter = Reporter(self._meter.say, self._meter.count)

    @property
    def approver(self) -> Approver | None:
        if self._yes:
            return lambda approval: True
        return _ask if someone_is_there() else None

    def fetch(self, name: str) -> None:
        if is_embedded(name):
            with self.metered():
                pull(name, self.reporter)

    def load(self, name: str, url: str | None = None, **options: Any) -> Model:
        self.fetch(name)
        notice = Timer(_QUIET_SECONDS, say, [f"Loading {name}."])  # not if it is kept loaded
        if is_embedded(name):
            notice.start()
        try:
            return load_model(name, url=url_for(name, url), **options)
        finally:
            notice.cancel()

    def memory(self, workspace: Path, model: str, location: str | None = None) -> Memory:
        """It warms up in the background. A missing embedder comes with the model, or at need."""
        memory, real = Memory(location, reporter=self.reporter), not model.startswith("script:")
        online = is_embedded(model) and not locate(model).exists()
        self.fetch(model)
        try:
            if online or (real and memory.is_in_use):
                memory.fetch_embedder()
        except RecallError as error:
            self._meter.say(f"Warning: {error}")
        self._meter.clear()
        memory.warm(workspace)
        return memory

    def on_progress(self, progress: Progress) -> None:
        if progress.answer and self._drafts:
            self._meter.draft(progress.answer)
        elif progress.phase == "reading":
            amount = f"{progress.done} of {progress.total} tokens"
            self._meter.show("reading", progress.done, progress.total, amount)
        elif progress.phase == "converting":
            amount = f"{progress.done} of {progress.total}"
            self._meter.show(f"converting {progress.text}", progress.done, progress.total, amount)
        elif progress.phase == "mapping":
            self._meter.count("documents", progress.done, progress.total)
        else:
            self._meter.show("writing", 0, None, f"{progress.done} tokens")

    def follow(self, run: Run, shown: Callable[[Event], bool] = lambda event: True) -> Result:
        try:
            with closing(run):
                for event in run:
                    self.latest[event.type] = event
                    self._meter.clear()
                    for line in narrate(event) if shown(event) else ():
                        say(line)
                    if isinstance(event, ApprovalAsked) and (
                        event.approval.in_doubt or not self._yes
                    ):
                        preview(event.approval)
        except KeyboardInterrupt:
            if not self.latest:
                raise
        finally:
            self._meter.clear()
        return run.result()

    @contextmanager
    def metered(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._meter.clear()

    @contextmanager
    def observers(self) -> Iterator[list[Observer]]:
        with ExitStack() as stack:
            found: list[Observer] = []
            if os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT"):
                from onbelay.runtime.traces.telemetry import exporting

                try:
                    found.append(stack.enter_context(exporting()))
                except ImportError:
                    say("No spans are sent without the otel extra: pip install 'onbelay[otel]'.")
            yield found

    def report(self, run: RunState, as_json: bool) -> NoReturn:
        result = run.result()
        if run.asked and not self.latest:  # it was asked in another process
            preview(run.asked.approval)
        if as_json:
            emit_json(result.as_json())
        elif result.answer is not None:
            emit(result.answer)
        if result.reason:
            say(f"{result.status}: {result.reason}")
        explain(run)
        advise(run)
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
            f"{seconds:.1f} s ({spent(result.usage)})."
        )
        raise Exit(EXIT_CODES.get(result.status, 1))


def _ask(approval: Approval) -> bool | str:
    if approval.takes_feedback:
        return read_reply(read_line("   Allow this? [y/N] Or say what should be different:"))
    return confirm("   Allow this?")


def explain(run: RunState) -> None:
    """Say whether the result can be trusted. A person's own call has nothing to check."""
    if run.end and not run.start.is_direct:
        for line in support(run.end):
            say(line)


def advise(run: RunState) -> None:
    """Say how the run can go on."""
    result = run.result()
    own = bool(run.settings and run.settings.own_tools)
    command = f"onbelay resume {result.run_id}{' --tools|--agent FILE' * own}"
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


def is_about_changes(event: Event) -> bool:
    return isinstance(event, ApprovalAsked | ChangesAccepted)


def preview(approval: Approval) -> None:
    say("\n".join(f"     | {line}" for line in approval.preview.split("\n")))
