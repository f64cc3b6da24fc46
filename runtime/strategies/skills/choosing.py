"""Whether a skill fits a goal. The model names one, fills in its values, and confirms the fit."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path

from onbelay.runtime.prompt.client import ModelClient
from onbelay.runtime.recall import embedders
from onbelay.runtime.strategies.skills import prompts
from onbelay.runtime.strategies.skills.following import goal_of, prepare_skill
from onbelay.tools.errors import SetupError
from onbelay.tools.skills.finding import Skill
from onbelay.tools.skills.placeholders import PLACEHOLDER
from onbelay.tools.skills.recipe import SkillUse
from onbelay.tools.text.display import one_line
from onbelay.tools.text.words import normalise, stems

_MOST_NAMED, _LONGEST_SHOWN, _LONGEST_GOAL = 6, 300, 1000
_ALIKE = 0.25  # the cosine from which two texts may be on one subject
_CHOSEN = "The model chose the skill {name} for this request."
_ANY = r"[^\n]{1,100}"
_PATTERNS = {"month": r"[12][0-9]{3}-[01][0-9]", "number": r"-?[0-9]{1,15}(\.[0-9]{1,9})?"}


def list_likely(skills: Iterable[Skill], goal: str, client: ModelClient) -> list[Skill]:
    """All of a few. Of many, the nearest to the goal."""
    every, most = list(skills), client.profile.scale(_MOST_NAMED)
    return _rank(every, goal)[:most] if every[most:] else every


def _rank(skills: list[Skill], goal: str) -> list[Skill]:
    """By rare words and by meaning, without those that are about something else."""
    texts = [f"{one.name.replace('-', ' ')}: {one.description}" for one in skills]
    words, wanted = [set(stems(text)) for text in texts], set(stems(goal))
    spread = Counter(word for own in words for word in own)
    shared = [sum(1 / spread[word] for word in own & wanted) / (len(wanted) or 1) for own in words]
    alike = embedders.compare(goal, texts) or [0.0] * len(texts)
    rows = zip(shared, alike, skills, strict=True)
    near = [(share / 2 + like, one) for share, like, one in rows if share or like >= _ALIKE]
    return [one for _, one in sorted(near, key=lambda pair: -pair[0])]


def describe_skills(skills: Sequence[Skill]) -> str:
    shown = ((one.name, one_line(one.description, _LONGEST_SHOWN)) for one in skills)
    return "\n".join(prompts.LINE.format(name=name, description=text) for name, text in shown)


def choose_skill(skills: Iterable[Skill], goal: str, client: ModelClient) -> Skill | None:
    most = client.profile.scale(_MOST_NAMED)
    if goal[_LONGEST_GOAL:] or not (likely := _rank(list(skills), goal)[:most]):
        return None
    asked = prompts.TO_CHOOSE.format(skills=describe_skills(likely), goal=goal)
    # A small model says "none" too readily. A saved skill is confirmed later, so it need not.
    way_out = [] if all(one.is_saved for one in likely) else [prompts.NONE]
    name = client.classify(prompts.CHOOSE, asked, [*way_out, *(one.name for one in likely)])
    return next((one for one in likely if one.name == name), None)


def fit_skill(
    skill: Skill, goal: str, client: ModelClient, today: date, home: Path
) -> SkillUse | None:
    """None if it does not do what the goal asks. Raises SetupError if its steps cannot be read."""
    if (given := _fill_values(skill, goal, client, today)) is None:
        return None
    try:
        use = prepare_skill(skill, given, today, home)
    except SetupError:
        return None
    asked = prompts.TO_CONFIRM.format(today=today, job=goal_of(use), goal=goal)
    if not (client.ask(prompts.CONFIRM, asked, grammar=prompts.CONFIRM_GRAMMAR) or "").endswith(
        "yes"
    ):
        return None
    return use.model_copy(update={"doubt": use.doubt or _CHOSEN.format(name=skill.name)})


def _fill_values(
    skill: Skill, goal: str, client: ModelClient, today: date
) -> dict[str, str] | None:
    """Only a month or a file may be left to its default. A name or a number is the goal's own."""
    if not (values := skill.recipe.values):
        return {}
    lines = (
        f'{json.dumps(f"{name}: ")} (/{_PATTERNS.get(value.kind, _ANY)}/ | "{prompts.MISSING}")'
        for name, value in values.items()
    )
    pattern = PLACEHOLDER.sub(r"<\1>", skill.recipe.goal)
    asked = prompts.TO_FILL.format(today=today, pattern=pattern, goal=goal)
    said = client.ask(prompts.FILL, asked, grammar="start: " + ' "\\n" '.join(lines)) or ""
    pairs = (line.partition(": ") for line in said.split("\n"))
    given = {name: text.strip() for name, _, text in pairs if text and text != prompts.MISSING}
    words = normalise(f"{goal}\n{goal.replace(',', '')}")  # as 1,250 is given as 1250
    for name, value in values.items():
        is_there = name in given and normalise(given[name]) in words
        if value.kind == "file" and not is_there:
            given.pop(name, None)
        elif value.kind != "month" and not is_there:
            return None
    return given
