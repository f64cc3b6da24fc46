"""Choosing among 20 saved skills: `python -m benchmarks.skills tune|test [THREADS]`.

The skills and the goals are model-written and model-labelled. A goal counts as right if it gets its
skill with its values, or rightly none.
"""

import json
import sys
import tempfile
import time
from collections import Counter
from datetime import date
from pathlib import Path

from onbelay import Limits, list_skills, load_model
from onbelay.runtime.journal.exchanges import ExchangeLog
from onbelay.runtime.limits import Guard
from onbelay.runtime.prompt.client import ModelClient
from onbelay.runtime.skills.variables import guess_kind
from onbelay.runtime.strategies.skills.choosing import choose_skill, fit_skill
from onbelay.runtime.strategies.skills.following import goal_of
from onbelay.tools.skills.recipe import Recipe, SkillUse, Step, Value

DATA, TODAY = Path(__file__).with_name("skill_choice"), date(2026, 6, 15)


def read(name):
    return [json.loads(line) for line in (DATA / f"{name}.jsonl").read_text("utf-8").splitlines()]


def write_skills(root):
    for skill in read("skills"):
        given = skill["values"]
        files = [words for words in given.values() if words.endswith((".csv", ".xlsx"))]
        values = {
            n: Value(kind=guess_kind(n, words, files), default=words) for n, words in given.items()
        }
        goal = skill["goal"].replace("{{month}}", "{{month.name}} {{month.year}}")
        recipe = Recipe(goal=goal, values=values, steps=(Step(tool="list_files"),))
        description = json.dumps(goal_of(SkillUse(name="", recipe=recipe, values=given)))
        (folder := root / ".agents/skills" / skill["name"]).mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\ndescription: {description}\n---\n", "utf-8")
        (folder / "steps.toml").write_text(recipe.as_toml(), "utf-8")


def main(half, threads=None):
    with (
        tempfile.TemporaryDirectory() as top,
        load_model(threads=threads and int(threads)) as model,
    ):
        write_skills(root := Path(top))
        skills, counts, started = list_skills(root).by_name.values(), Counter(), time.monotonic()
        client = ModelClient(
            model, Guard(Limits()), ExchangeLog(str), lambda _: None, root / "kept"
        )
        for case in (cases := read(half)):
            skill = choose_skill(skills, case["goal"], client)
            use = skill and fit_skill(skill, case["goal"], client, TODAY, root)
            got = (use.name, use.values) if use else (None, {})
            is_right = (
                str(got).casefold()
                == str((case["skill"], {n: case["values"].get(n) for n in got[1]})).casefold()
            )
            counts["right" if is_right else "wrong" if use else "missed"] += 1
            if half == "tune" and not is_right:
                print(
                    case,
                    skill and skill.name,
                    got,
                    [one.output for one in client.log.take()[-3:]],
                    flush=True,
                )
        print(dict(counts), f"{(time.monotonic() - started) / len(cases):.1f} s a goal")


if __name__ == "__main__":
    main(*sys.argv[1:])
