"""A copy of a run's starting files, on which a skill has to give the run's result."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path

from onbelay.models.model import Model
from onbelay.runtime.agent import Agent
from onbelay.runtime.evals.content import content_of
from onbelay.runtime.evals.snapshot import Snapshot
from onbelay.runtime.journal.settings import Settings
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.run import state_of
from onbelay.runtime.skills.literals import list_texts
from onbelay.runtime.strategies.direct import NoModel
from onbelay.runtime.strategies.skills.following import find_basis, list_values
from onbelay.tools.access.permissions import recorded_permissions
from onbelay.tools.access.redaction import Redaction
from onbelay.tools.access.sandbox_settings import Sandbox
from onbelay.tools.calling.results import Store
from onbelay.tools.documents.cache import Converter
from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.skills.expectations import digest
from onbelay.tools.skills.placeholders import fill
from onbelay.tools.skills.recipe import MODEL_TOOLS, Recipe, SkillUse, Step
from onbelay.tools.skills.values import settle_values
from onbelay.tools.tables.schema.catalogue import key
from onbelay.tools.tables.sheet_text import read_any_file
from onbelay.tools.text.display import some
from onbelay.tools.workspace import Workspace

_DIFFERS = "Nothing was saved: on the run's own files, its steps"
_WHY = "It may depend on the time, on chance or on the model. Do the job in a way that does not."


class Replica:
    def __init__(self, agent: Agent, shot: Snapshot, today: date, results: dict[str, str]) -> None:
        """`results` are what the run's queries and scripts gave, by their input."""
        self._agent, self._shot, self._today, self._results = agent, shot, today, results
        self.readings, self.read = agent._box.readings, cache(self._read)

    def _read(self, name: str) -> str:
        with suppress(ToolError):
            return read_any_file(
                Workspace(self._agent._box.paths, Redaction(), Converter()), name
            ).text
        return ""

    def record_columns(self, steps: Sequence[Step]) -> Iterator[Step]:
        """Each test of a table gets the columns that a step names. Without any, it goes."""
        work = (
            text for s in steps if s.tool != "expect_columns" for _, text in list_texts(s.input)
        )
        named = f"_{key(' '.join(work))}_"
        for step in steps:
            if step.tool != "expect_columns":
                yield step
                continue
            run = self._agent._follow(
                SkillUse(name="", recipe=Recipe(goal="Look.", steps=(step,)), values={})
            )
            found = run.result().calls[0].result
            every = found if isinstance(found, dict) else {}
            if columns := {name: kind for name, kind in every.items() if f"_{name}_" in named}:
                yield step.model_copy(update={"input": step.input | {"columns": columns}})

    def replay(self, recipe: Recipe) -> Recipe:
        """With its digests. Raises SetupError if the result is not the run's."""
        use = SkillUse(name="", recipe=recipe, values=settle_values(recipe, {}, self._today))
        steps = [self._with_digest(step, use) for step in recipe.steps]
        use = use.model_copy(update={"recipe": recipe.model_copy(update={"steps": tuple(steps)})})
        if (result := (run := self._agent._follow(use)).result()).status != "done":
            raise SetupError(f"{_DIFFERS} fail. {result.reason}")
        made, store = state_of(run).attempts(), Store(self._agent.home / "results")
        texts = [attempt.whole_text(store) for attempt in made]
        for attempt, text in zip(made, texts, strict=True):
            had = self._results.get(str(attempt.call.input), text)
            if sorted(had.split("\n")) != sorted(text.split("\n")):
                raise SetupError(
                    f"{_DIFFERS} give another result in {attempt.call.tool_name}. {_WHY}"
                )
        self._compare_files()
        for place, step in enumerate(steps):
            if step.written:
                steps[place] = step.model_copy(
                    update={"basis": find_basis(use, made[:place], texts[:place])}
                )
        return recipe.model_copy(update={"steps": tuple(steps)})

    def _with_digest(self, step: Step, use: SkillUse) -> Step:
        """A fact that was taken from a file may have been picked for one of the values."""
        if step.tool != "expect_same":
            return step
        given = " ".join(f"{{{{{name}}}}}" for name in use.values) * (step.on_failure == "stop")
        path, said = (fill("", text, list_values(use)) for text in (step.input["path"], given))
        more = {"content": digest(self.read(path), said)} | ({"given": given} if given else {})
        return step.model_copy(update={"input": step.input | more})

    def _compare_files(self) -> None:
        root, wanted = self._agent._box.paths.root, self._shot.after
        files = (path for path in root.rglob("*") if path.is_file())
        found = {path.relative_to(root).as_posix(): path.read_bytes() for path in files}
        differing = [
            name
            for name in sorted({name for name, _ in found.items() ^ wanted.items()})
            if name not in found
            or name not in wanted
            or content_of(name, found[name]) != content_of(name, wanted[name])
        ]
        if differing:
            raise SetupError(f"{_DIFFERS} give another {some(differing)}. {_WHY}")


@contextmanager
def open_replica(
    shot: Snapshot, run: RunState, settings: Settings, today: date, model: Model | None
) -> Iterator[Replica]:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "work")
        for folder in (".", *shot.empty_folders):
            (root / folder).mkdir(parents=True, exist_ok=True)
        for name, data in shot.before.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data)
            os.utime(root / name, (shot.modified[name].timestamp(),) * 2)
        needs_one = run.tools_used().intersection(MODEL_TOOLS)
        agent = Agent(
            model if model and needs_one else NoModel([]),
            workspace=root,
            approver=lambda approval: True,
            permissions=replace(recorded_permissions(settings.permissions), tools=None),
            sandbox=Sandbox(**settings.sandbox),
            today=today,
            home=Path(scratch, "home"),
            readings=[
                *run.readings,
                *settings.readings,
                *(run.skill.recipe.readings if run.skill else ()),
            ],
            skills=False,
        )
        told = (
            one for one in run.attempts() if one.succeeded and one.outcome and one.outcome.complete
        )
        results = {
            str(a.call.input): a.text
            for a in told
            if a.call.tool_name in ("query_database", "run_python") and not a.paths
        }
        yield Replica(agent, shot, today, results)
