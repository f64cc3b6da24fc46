"""A goal as a plan: its parts, and what each needs from those before it."""

import re
from collections.abc import Sequence
from itertools import combinations

from onbelay.models.grammar.schema import Schema, record
from onbelay.runtime.context import Context
from onbelay.runtime.jobs import Intent
from onbelay.runtime.journal.events import Part
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.client import ModelClient
from onbelay.runtime.prompt.forms import one_of
from onbelay.runtime.prompt.interpreting import NO_PLAN, PARTS, TO_INTERPRET
from onbelay.runtime.strategies.interpretation import show_folder

MOST_PARTS = 8
_MOST_INVENTED = 4
_LIST_MARK = re.compile(r"(?m)^\s*(?:[-*•]|\(?\d[.)])\s+|(?<=[\s:：])\(?\d[.)] (?=[^\W\d])")
_PARTS = (
    rf'start: {one_of([NO_PLAN])} | PART ("\n" PART){{0,{_MOST_INVENTED}}}'
    "\nPART: /- [^\\n]{8,300}/"
)
_TEXT: Schema = {"type": "string", "minLength": 8, "maxLength": 200}


def wants_a_plan(goal: str, intent: Intent) -> bool:
    if intent.is_open or intent.several_steps or "use_tools" in intent.jobs:
        return False
    return bool(listed_parts(goal)) or intent.has_separate_jobs


def listed_parts(goal: str) -> list[str]:
    """The items of a goal that is only a list. After other words, they may be its content."""
    head, *items = (part.strip(" \n,;") for part in _LIST_MARK.split(goal))
    return items if not head and 2 <= len(items) <= MOST_PARTS else []


def plan(goal: str, client: ModelClient) -> tuple[Part, ...]:
    """Valid by construction: a part can only need parts that come before it."""
    if items := listed_parts(goal):
        shapes = [_shape([{"const": item} for item in items], 1)]
    else:
        shapes = [_shape([_TEXT] * size, 1) for size in range(1, _MOST_INVENTED + 1)]
    parts = _write_parts(client, goal, shapes[::-1])
    return tuple(parts) if parts[1:] else (Part(number=1, task=goal),)


def cut_into_parts(context: Context) -> tuple[Part, ...]:
    """For a goal of several steps. Empty if the model says that no plan can be made beforehand."""
    asked = TO_INTERPRET.format(files=show_folder(context), goal=context.task.goal)
    said = context.client.ask(PARTS, asked, grammar=_PARTS, max_tokens=400) or NO_PLAN
    tasks = [line.removeprefix("- ") for line in said.splitlines() if said != NO_PLAN]
    return tuple(Part(number=n, task=t, needs=tuple(range(1, n))) for n, t in enumerate(tasks, 1))


def revised(
    parts: Sequence[Part], failed: Part, reason: str, client: ModelClient
) -> tuple[Part, ...]:
    """The plan with one or two parts in the failed one's place. Empty if there is no other way."""
    first = max(part.number for part in parts) + 1
    shapes = [
        *(_shape([_TEXT] * size, first) for size in (1, 2)),
        record({"impossible": {"const": True}}),
    ]
    question = prompts.REPLAN.format(task=failed.task, reason=reason[:400])
    new = _write_parts(client, question, shapes)
    if not new or any(part.task == failed.task for part in new):
        return ()
    new = [
        part.model_copy(update={"needs": (*failed.needs, *part.needs), "replaces": failed.number})
        for part in new
    ]

    def renumbered(part: Part) -> Part:
        needs = (new[-1].number if need == failed.number else need for need in part.needs)
        return part.model_copy(update={"needs": tuple(needs)})

    place = list(parts).index(failed) + 1
    return (*parts[:place], *new, *map(renumbered, parts[place:]))


def _shape(tasks: Sequence[Schema], first: int) -> Schema:
    def needs(number: int) -> Schema:
        earlier = range(first, number)
        sets = (combinations(earlier, size) for size in range(len(earlier) + 1))
        return {"enum": [list(chosen) for group in sets for chosen in group]}

    return record(
        {
            str(number): record({"do": task} | ({"needs": needs(number)} if number > first else {}))
            for number, task in enumerate(tasks, first)
        }
    )


def _write_parts(client: ModelClient, question: str, shapes: list[Schema]) -> list[Part]:
    written = client.fill(prompts.PLAN_SYSTEM, question, {"anyOf": shapes})
    items = written.items() if isinstance(written, dict) else ()
    return [
        Part(number=int(number), task=part["do"], needs=tuple(part.get("needs", ())))
        for number, part in items
        if number.isdigit()
    ]
