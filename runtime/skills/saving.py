"""Saving a finished run as a skill, once its steps have given the same result again."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import yaml

from onbelay.models.model import Model
from onbelay.models.scripted import ScriptedModel
from onbelay.runtime.evals.snapshot import take_snapshot
from onbelay.runtime.journal.events import Event
from onbelay.runtime.journal.settings import Settings
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.journal.storage.place import Place, StrPath
from onbelay.runtime.journal.store import Journal
from onbelay.runtime.skills.guards import Start
from onbelay.runtime.skills.literals import list_texts
from onbelay.runtime.skills.replica import open_replica
from onbelay.runtime.skills.steps import Distiller
from onbelay.runtime.skills.variables import add_value, guess_kind, propose_values
from onbelay.runtime.strategies.skills.following import goal_of
from onbelay.tools.access.permissions import Permissions
from onbelay.tools.access.secrets import REDACTED, redact
from onbelay.tools.calling.results import Store
from onbelay.tools.errors import SetupError
from onbelay.tools.files.paths import Paths
from onbelay.tools.skills.finding import FOLDER, MANIFEST, Skill
from onbelay.tools.skills.recipe import FILE, MOST_STEPS, Recipe, SkillUse
from onbelay.tools.skills.values import settle_values
from onbelay.tools.text.display import one_line

_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_BODY = """
# {name}

This job was done once, reviewed and saved. To do it again, run this in its folder:

```sh
onbelay skills run {command}
```

Without onbelay, follow the steps in [{file}]({file}) in order. There, `{{{{name}}}}` stands for
a value or for an earlier step's result. Stop if a step whose tool starts with `expect_` does not
hold.
"""


@dataclass(frozen=True)
class SkillDraft:
    """A skill that is not yet written."""

    recipe: Recipe
    words: dict[str, str]
    """For each value, what the run had."""
    notes: list[str]

    def describe(self) -> str:
        lines = [f"May vary: {name} = {one.default}" for name, one in self.recipe.values.items()]
        return "\n".join([self.recipe.as_toml(), *(lines or ["Nothing varies."]), *self.notes])


def save_skill(
    run: str,
    name: str,
    *,
    values: Mapping[str, str] | None = None,
    model: Model | None = None,
    everywhere: bool = False,
    overwrite: bool = False,
    confirm: Callable[[str], bool] = lambda listing: True,
    home: StrPath | None = None,
) -> Skill:
    """Keep a finished run's steps as a skill, which then counts as approved.

    Args:
        run: Its id, the start of its id, or `last`.
        values: What may vary: for each name, its words in the goal, or a file.
        model: It proposes the values if none are given, and runs any step that needs one.
        everywhere: Keep it in the user's home, and not in the run's workspace.
        confirm: Gets the steps and the values, and says yes or no.

    Raises:
        SetupError: Its steps do not give the same result again, or `confirm` said no.
    """
    state = _load(run, place := Place.of(home))[0]
    root = Path(state.start.workspace)
    folder = _find_folder(Path.home() if everywhere else root, name, overwrite)
    draft = propose_skill(state.start.run_id, values, model, place)
    if not confirm(f"{draft.describe()}\nIt goes into {folder}."):
        raise SetupError("Nothing was saved.")
    use = SkillUse(
        name=name, recipe=draft.recipe, values=settle_values(draft.recipe, {}, _day_of(state))
    )
    front = {"name": name, "description": one_line(goal_of(use), 1000)}
    command = " ".join([name, *(f"{value}=…" for value in use.values)])
    body = _BODY.format(name=name, command=command, file=FILE)
    folder.mkdir(parents=True, exist_ok=True)
    head = yaml.safe_dump(front, allow_unicode=True, sort_keys=False, width=1000).replace(
        "---", "- -"
    )
    for file, text in ((FILE, draft.recipe.as_toml()), (MANIFEST, f"---\n{head}---\n{body}")):
        (folder / file).unlink(missing_ok=True)  # it may be a link
        (folder / file).write_text(text, "utf-8", newline="\n")
    skill = Skill(name, front["description"], folder.resolve(), Paths(folder, Permissions()))
    skill.approve(place.home)
    return skill


def _find_folder(top: Path, name: str, overwrite: bool) -> Path:
    if not _NAME.fullmatch(name) or name[64:]:
        raise SetupError("A skill's name has up to 64 lower-case letters, digits and hyphens.")
    if not (folder := top / FOLDER / name).resolve().is_relative_to(top.resolve()):
        raise SetupError(f"{folder} is behind a link that leads elsewhere. Remove the link.")
    if folder.exists() and not (
        overwrite and {p.name for p in folder.iterdir()} <= {FILE, MANIFEST}
    ):
        raise SetupError(
            f"There is a skill {name} already, in {folder}. Choose another name, or delete it."
        )
    return folder


def _load(run: str, place: Place) -> tuple[RunState, Settings, list[Event]]:
    with Journal(place.home, place.url) as journal:
        state = RunState.of(events := journal.events(run))
    settings = state.settings or Settings(goal="")
    called = {attempt.call.tool_name for attempt in state.attempts() if attempt.succeeded}
    causes = {
        "it is not done": not state.end or state.end.status != "done",
        "an older onbelay made it": state.settings is None,
        "it was a dry run, or was undone": state.is_dry or state.taken_back,
        "it used no file": not called,
        "it called tools that are not built in": called.intersection(settings.own_tools),
        "it used the memory or another's skill": called
        & {"remember", "recall", "run_skill_script"},
        "it had a policy, which only its own program can supply": settings.has_policy,
    }
    for cause in filter(causes.get, causes):
        raise SetupError(
            f"Run {state.start.run_id} cannot become a skill: {cause}. Choose another."
        )
    return state, settings, events


def _day_of(run: RunState) -> date:
    given = run.settings and run.settings.today
    return (
        given or (run.start.grounds and run.start.grounds.day) or date.fromtimestamp(run.start.at)
    )


def propose_skill(
    run: str, values: Mapping[str, str] | None, model: Model | None, place: Place
) -> SkillDraft:
    """Raises SetupError unless it gives the run's result again, on the run's own starting files."""
    state, settings, events = _load(run, place)
    shot, today = take_snapshot(events, settings, place), _day_of(state)
    results = Store(
        (place.home if state.start.is_direct else place.folder(state.start.run_id)) / "results"
    )
    with open_replica(shot, state, settings, today, model) as replica:
        guarded = (
            a.call.input["path"] for a in state.attempts() if a.call.tool_name == "expect_text"
        )
        start = Start(
            sorted(shot.before), {*shot.used, *guarded} & shot.before.keys(), replica.read
        )
        steps = Distiller(state, start, lambda attempt: attempt.whole_text(results)).distil()
        if steps[MOST_STEPS:]:
            raise SetupError(
                f"A skill has up to {MOST_STEPS} steps. Save a smaller part of the job."
            )
        recipe = Recipe(
            goal=state.goal, readings=replica.readings, steps=tuple(replica.record_columns(steps))
        )
        files = sorted(start.used)
        wanted = [
            (name, guess_kind(name, str(words), files), str(words))
            for name, words in (values or {}).items()
        ]
        if values is None and model and not isinstance(model, ScriptedModel):
            wanted = [
                one
                for one in propose_values(model, state.goal, files)
                if one[2] in state.goal or one[2] in files
            ]
        words, notes = {}, []
        for name, kind, given in wanted:
            try:
                recipe, words[name] = add_value(recipe, name, kind, given, today), given
            except SetupError as error:
                if values is not None:
                    raise
                notes.append(f"Not offered: {name}. {error}")
        if _has_a_secret(recipe):
            raise SetupError(
                "The run's goal or steps hold a secret, which no skill may. Run it again without."
            )
        recipe = replica.replay(recipe)
    if recipe.may_need_a_model:
        notes.append("A step may need a model.")
    return SkillDraft(recipe, words, notes)


def _has_a_secret(recipe: Recipe) -> bool:
    texts = (text for _, text in list_texts(recipe.model_dump()))
    return any(REDACTED in text or redact(text) != text for text in texts)
