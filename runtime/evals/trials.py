"""One task, tried once in a fresh workspace."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from onbelay.models.scripted import ScriptedModel
from onbelay.runtime.agent import Agent
from onbelay.runtime.evals.scoring import Ending, field_scores, verdict
from onbelay.runtime.evals.tasks import Task
from onbelay.runtime.journal.events import Event
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.limits import Limits
from onbelay.runtime.recall.memory import Memory
from onbelay.tools.calling.calls import Record

MakeAgent = Callable[..., Agent]
"""Takes the arguments of `Agent` that depend on the task."""
# Results that were saved without these keys must still compare.
_UNMARKED_IF_UNUSED = {"notes", "indexed", "earlier", "max_steps"}
_UNMARKED_IF_UNUSED |= {"instructions", "attachment", "output", "fields", "absent"}
_UNMARKED_IF_UNUSED |= {"rows", "script", "mentions", "sha256", "same_as", "loosely"}
_UNMARKED_IF_UNUSED |= {"folders", "modified", "history", "readings", "job"}


class Tried(NamedTuple):
    events: list[Event]
    failure: tuple[str, str] | None
    """Its kind and its detail."""
    fields: Mapping[str, bool] = MappingProxyType({})


@dataclass(frozen=True)
class Trial:
    name: str
    seed: int
    group: str
    kind: str
    goal: str
    fingerprint: str
    attempt: Callable[[MakeAgent], Tried]


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


@contextmanager
def furnished(files: Mapping[str, str | bytes]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="onbelay-task-") as name:
        for file, content in files.items():
            Path(name, file).parent.mkdir(parents=True, exist_ok=True)
            Path(name, file).write_bytes(content.encode() if isinstance(content, str) else content)
        yield Path(name)


def contents(folder: Path) -> dict[str, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@contextmanager
def _memory(task: Task) -> Iterator[Memory | None]:
    if not (task.notes or task.indexed or task.earlier):
        yield None
        return
    with furnished({}) as home, furnished(task.indexed) as documents, Memory(home) as memory:
        for text in task.notes:
            memory.add(text)
        memory.index(documents)
        yield memory


def _script_failure(script: str, folder: Path) -> tuple[str, str] | None:
    """In the sandbox, as it may import code that a model wrote."""
    with furnished({}) as home:
        agent = Agent(ScriptedModel([]), workspace=folder, home=home)
        run = RunState.of(list(agent.call("run_python", {"code": script})))
    if all(attempt.succeeded for attempt in run.attempts()) and run.results():
        return None
    return "wrong_answer", f"The check's script failed: {' '.join(run.results())}"


def _unused(record: Record) -> dict[str, Any]:
    return dict.fromkeys(_UNMARKED_IF_UNUSED - record.model_fields_set, True)


def task_trial(task: Task, seed: int) -> Trial:
    has_own_limit = "max_steps" in task.model_fields_set

    def attempt(make_agent: MakeAgent) -> Tried:
        with furnished(task.files) as folder, _memory(task) as memory:
            for name in task.folders:
                (folder / name).mkdir(parents=True, exist_ok=True)
            for name, time in task.modified.items():
                os.utime(folder / name, (time.timestamp(), time.timestamp()))
            before = contents(folder)
            agent = make_agent(
                tools=task.tools,
                workspace=folder,
                instructions=task.instructions,
                limits=Limits(max_steps=task.max_steps) if has_own_limit else None,
                approver=(lambda approval: True) if task.approve else None,
                memory=memory,
                today=task.today,
                **({"readings": task.readings} if task.readings else {}),
            )
            for goal in task.earlier:
                agent.run(goal, seed=seed)
            run = agent.stream(
                task.goal,
                seed=seed,
                output=task.output,
                attachment=task.attachment,
                history=task.history,
                job=task.job,
            )
            events = list(run)
            ending = Ending.of(RunState.of(events))
            failure = verdict(task.check, ending, before, contents(folder))
            if task.check.script and not failure:
                failure = _script_failure(task.check.script, folder)
            return Tried(events, failure, field_scores(task.check, ending))

    files = {name: _unused(wanted) for name, wanted in task.check.files.items()}
    unused = _unused(task)
    unused |= {"tools": True, "check": _unused(task.check) | {"files": files}}
    mark = fingerprint(task.model_dump(exclude=unused))
    return Trial(task.id, seed, task.split, task.kind, task.goal, mark, attempt)
