"""Trials on models, one at a time, saved as they end so that an interruption loses none."""

import hashlib
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from onbelay.models.catalogue.store import pull
from onbelay.models.loading import SERVED, is_embedded
from onbelay.models.model import Model
from onbelay.runtime.agent import Agent
from onbelay.runtime.agent_file import AgentFile
from onbelay.runtime.aids import Aids, Effort
from onbelay.runtime.evals.page import render_report
from onbelay.runtime.evals.results import Case, Report, Setup
from onbelay.runtime.evals.scoring import Ending
from onbelay.runtime.evals.trials import Trial, Tried
from onbelay.runtime.journal.events import Event
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.traces.narrate import narrate
from onbelay.tools.access.permissions import Permissions
from onbelay.tools.errors import SetupError

_SAMPLE_SECONDS = 0.1


@dataclass(frozen=True)
class Evaluation:
    models: Sequence[str]
    trials: Sequence[Trial]
    folder: Path
    """For the results, and for the journal that holds the traces."""
    load: Callable[[str], Model]
    aids: Aids | None = None
    context: int | None = None
    escalate_to: str | None = None
    warm: bool = False
    """Whether a task finds the prefixes that earlier ones left on disk."""
    effort: Effort = "normal"
    agent: AgentFile | None = None

    def cases(self) -> Iterator[tuple[Case, bool]]:
        """Each case, and whether it was run now. One that is saved with this setup is not."""
        self.folder.mkdir(parents=True, exist_ok=True)
        saved = {(case.setup, case.key): case for case in self._read_saved()}
        for name in self.models:
            with ExitStack() as stack:
                load = cache(lambda name, keep=stack.enter_context: keep(self.load(name)))
                setup = self._describe_setup(name, load)
                for trial in self.trials:
                    if case := saved.get((setup, (trial.name, trial.seed, trial.fingerprint))):
                        yield case, False
                        continue
                    models = [load(each) for each in (name, self.escalate_to) if each]
                    case = self._run_trial(trial, setup, models)
                    with (self.folder / "cases.jsonl").open("a", encoding="utf-8") as file:
                        file.write(f"\n{case.model_dump_json()}")  # after a torn line, too
                    yield case, True

    def save(self, report: Report) -> None:
        (self.folder / "results.json").write_text(report.model_dump_json(indent=1), "utf-8")
        (self.folder / "report.html").write_text(render_report(report), "utf-8")

    def _read_saved(self) -> Iterator[Case]:
        with suppress(FileNotFoundError):
            for line in (self.folder / "cases.jsonl").read_bytes().split(b"\n"):
                with suppress(ValueError):
                    yield Case.model_validate_json(line)

    def _describe_setup(self, name: str, load: Callable[[str], Model]) -> Setup:
        if name.startswith(SERVED):  # its weights cannot be seen from here
            digest, engine = "", str(load(name).recipe["url"])
        else:
            path = pull(name) if is_embedded(name) else Path(name.removeprefix("script:"))
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            engine = f"llama-cpp-python {version('llama-cpp-python')}"
        return Setup(
            model=name,
            sha256=digest,
            engine=engine,
            runtime=f"{version('onbelay')}+{_source_hash()}",
            aids=(self.aids or Aids()).names,
            context=self.context,
            escalate_to=self.escalate_to,
            warm=self.warm,
            effort=self.effort,
            agent=_hash(self.agent.sources) if self.agent else "",
        )

    def _make_agent(self, stack: ExitStack, models: list[Model], **given: Any) -> Agent:
        """What a task gives goes before the agent file's, but their instructions add up."""
        options = self.agent.options(given["workspace"]) if self.agent else {}
        if self.agent and given["tools"] is None:
            options["tools"] = self.agent.open_tools(stack, given["workspace"])
        orders = "\n".join(one.get("instructions", "") for one in (options, given))
        options |= {key: value for key, value in given.items() if value is not None}
        options |= {"instructions": orders, "aids": self.aids, "effort": self.effort}
        # A task works on a copy, and is judged by its result.
        permissions = options.get("permissions") or Permissions()
        options["permissions"] = replace(permissions, apply_unchecked=True)
        options["skills"] = False  # the user's own would make the results differ between machines
        larger = models[1] if models[1:] else None
        return Agent(models[0], escalate_to=larger, home=self.folder / "state", **options)

    def _run_trial(self, trial: Trial, setup: Setup, models: list[Model]) -> Case:
        for model in models:
            model.forget()
        for cached in ("tables", "runs", *["prefixes"] * (not self.warm)):
            shutil.rmtree(self.folder / "state" / cached, ignore_errors=True)
        started = time.perf_counter()
        with ExitStack() as stack, _sample_memory() as sizes:
            try:
                events, failure, fields = trial.attempt(partial(self._make_agent, stack, models))
            except SetupError as error:  # such as a window too small for this task
                events, failure, fields = Tried([], ("refused", str(error)))
        run = RunState.of(events) if events else None
        return Case(
            setup=setup,
            task=trial.name,
            seed=trial.seed,
            fingerprint=trial.fingerprint,
            group=trial.group,
            kind=trial.kind,
            goal=trial.goal,
            failure=failure[0] if failure else None,
            detail=failure[1] if failure else "",
            intervention=any(map(_needs_a_person, events)),
            steps=len(run.steps) if run else 0,
            tokens=run.usage.tokens if run else 0,
            seconds=time.perf_counter() - started,
            run_id=run.start.run_id if run else "",
            checked=bool(run and run.end and run.end.checked),
            answer=Ending.of(run).text if run and run.end else "",
            fields=dict(fields),
            peak_memory=0 if setup.model.startswith(SERVED) else max(sizes),
            trace="\n".join(line for e in events if failure for line in narrate(e, whole=True)),
        )


@contextmanager
def _sample_memory() -> Iterator[list[int]]:
    """In bytes, as the work goes on. The system's own peak would include the earlier models."""
    sizes, is_over = list[int](), threading.Event()

    def sample() -> None:
        is_last = False
        while not is_last:
            is_last = is_over.wait(_SAMPLE_SECONDS)
            sizes.append(psutil.Process().memory_info().rss)

    (thread := threading.Thread(target=sample, daemon=True)).start()
    try:
        yield sizes
    finally:
        is_over.set()
        thread.join()


def _needs_a_person(event: Event) -> bool:
    handed_over = event.type == "run_finished" and event.status == "needs_human"
    return handed_over or event.type == "approval_asked"


@cache
def _source_hash() -> str:
    return _hash(sorted(Path(__file__).parents[2].rglob("*.py")))


def _hash(files: Sequence[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]
