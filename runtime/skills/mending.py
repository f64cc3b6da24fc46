"""Having the model fit a saved skill to files that have changed."""

from collections.abc import Callable, Iterator, Mapping
from datetime import date
from typing import Any

from onbelay.models.grammar.schema import record
from onbelay.runtime.agent import Agent, OnProgress
from onbelay.runtime.guidance import find_skills
from onbelay.runtime.run import Run, state_of
from onbelay.runtime.skills.literals import EVERYDAY, find_literals, mentions
from onbelay.runtime.skills.saving import save_skill
from onbelay.runtime.strategies.skills import prompts
from onbelay.runtime.strategies.skills.following import prepare_skill
from onbelay.tools.errors import SetupError
from onbelay.tools.skills.finding import FOLDER, Skill
from onbelay.tools.skills.placeholders import QUOTED, map_texts
from onbelay.tools.skills.recipe import SkillUse, Step
from onbelay.tools.text.display import some

_TEXT = {"type": "string", "minLength": 1, "maxLength": 300}
_REPLACEMENTS = record(
    {"replace": {"type": "array", "items": record({"old": _TEXT, "new": _TEXT}), "maxItems": 10}}
)


def mend_skill(
    agent: Agent,
    name: str,
    values: Mapping[str, object] | None = None,
    *,
    confirm: Callable[[str], bool] = lambda listing: True,
    follow: Callable[[Run], object] = Run.result,
    on_progress: OnProgress | None = None,
) -> Skill:
    """The agent's model changes the steps, they are run with a review, and the skill is saved anew.

    Args:
        confirm: Gets the new steps, and says whether they replace the old ones.
        follow: Takes the run of the new steps to its end.

    Raises:
        SetupError: It still fits, or could not be mended. The skill is then as it was.
    """
    skill = find_skills(agent._box.paths).get(name)
    use = prepare_skill(skill, values or {}, agent._box.today or date.today(), agent.home)
    tests = [_soften(step) for step in use.recipe.steps if _is_a_test(step)]
    checked = agent._follow(_with_steps(use, tests)).result().calls if tests else ()
    if not (faults := [one for one in checked if one.error]):
        raise SetupError(f"The files are as {name} expects them, so there is nothing to mend.")
    cure = f"Do the job with `onbelay run --no-skills`, and save it again, or edit {skill.folder}."
    if any(one.tool_name not in ("expect_text", "expect_columns") for one in faults):
        raise SetupError(f"Its steps were written for other files, and cannot be mended. {cure}")
    changes = "\n".join(one.error.message for one in faults if one.error)
    work = [_mend_step(agent, s, changes) for s in use.recipe.steps if not _is_a_test(s)]
    if stale := list(_find_stale(work, changes)):
        raise SetupError(f"The model left {some(stale)} in the steps, which is out of date. {cure}")
    mended = _with_steps(use, tests + work).model_copy(
        update={"doubt": "A model has changed its steps."}
    )
    follow(run := agent._follow(mended, on_progress))
    if not (end := state_of(run).end) or end.status != "done":
        raise SetupError(f"The skill stays as it was. {end.reason if end else ''}")
    # A relative month that is still its value stays relative.
    defaults = {n: v.default for n, v in use.recipe.values.items() if n not in (values or {})}
    return save_skill(
        end.run_id,
        name,
        values=use.values | defaults,
        model=agent.model,
        everywhere=not skill.folder.is_relative_to(agent._box.paths.root / FOLDER),
        overwrite=True,
        confirm=confirm,
        home=agent.home,
    )


def _is_a_test(step: Step) -> bool:
    """One with a name also gives something to a later step."""
    return step.tool.startswith("expect_") and not step.name


def _soften(step: Step) -> Step:
    return step.model_copy(update={"on_failure": "ask"})


def _with_steps(use: SkillUse, steps: list[Step]) -> SkillUse:
    return use.model_copy(update={"recipe": use.recipe.model_copy(update={"steps": tuple(steps)})})


def _mend_step(agent: Agent, step: Step, changes: str) -> Step:
    def mend(field: str, text: str) -> str:
        if field not in (*QUOTED, "new"):
            return text
        asked = prompts.TO_MEND.format(changes=changes, step=text)
        said: Any = agent.model.generate(asked, _REPLACEMENTS, system=prompts.MEND)
        for one in said["replace"]:
            text = text.replace(one["old"], one["new"])
        return text

    return step.model_copy(update={"input": map_texts(step.input, mend)})


def _find_stale(steps: list[Step], changes: str) -> Iterator[str]:
    """The figures that only what a document no longer says has."""
    for line in (line for line in changes.split("\n") if " no longer says “" in line):
        was, _, now = line.partition(" no longer says “")[2].partition(" It now says “")
        for literal in {one for step in steps for one in find_literals(step.input)} - EVERYDAY:
            if mentions(was, literal, shares=True) and not mentions(now, literal, shares=True):
                yield literal
