"""One task, tried once in a fresh workspace."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from onbelay.runtime.agent import Agent
from onbelay.runtime.evals.scoring import Ending, verdict
from onbelay.runtime.evals.tasks import Task
from onbelay.runtime.events import Event
from onbelay.runtime.state import RunState

MakeAgent = Callable[..., Agent]
"""Takes the arguments of `Agent` that depend on the task."""
Tried = tuple[list[Event], tuple[str, str] | None]


@dataclass(frozen=True)
class Trial:
    name: str
    seed: int
    group: str
    kind: str
    goal: str
    fingerprint: str
    attempt: Callable[[MakeAgent], Tried]
    """Gives the run's events, and the kind and detail of its failure."""


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


@contextmanager
def furnished(task: Task) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="onbelay-task-") as name:
        for file, content in task.files.items():
            Path(name, file).parent.mkdir(parents=True, exist_ok=True)
            Path(name, file).write_bytes(content.encode() if isinstance(content, str) else content)
        yield Path(name)


def contents(folder: Path) -> dict[str, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def task_trial(task: Task, seed: int) -> Trial:
    def attempt(make_agent: MakeAgent) -> Tried:
        approver = (lambda approval: True) if task.approve else None
        with furnished(task) as folder:
            before = contents(folder)
            agent = make_agent(
                tools=task.tools, workspace=folder, approver=approver, today=task.today
            )
            events = list(agent.stream(task.goal, seed=seed))
            ending = Ending.of(RunState.of(events))
            return events, verdict(task.check, ending, before, contents(folder))

    mark = fingerprint(task.model_dump(exclude={"tools"}))
    return Trial(task.id, seed, task.split, task.kind, task.goal, mark, attempt)
