"""A goal as a plan: its jobs in the user's own words, and what each needs from those before it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from onbelay.models.grammar.schema import Schema
from onbelay.runtime.journal.events import Part
from onbelay.runtime.menu import record
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.client import ModelClient
from onbelay.tools import wording

MOST_PARTS = 8
_MOST_INVENTED = 4
_ITEM = re.compile(r"(?m)^\s*(?:[-*•]|\(?\d[.)])\s+|(?<=[\s:：])\(?\d[.)] (?=[^\W\d])")
_BREAK = re.compile(
    r"(?<=[.?!;])\s+|(?<=[。？！；])|\n|,? (?:and )?(?=then |after that)|，(?=然后)"
)
_LINK = re.compile(
    r"(?i)^(?:(?:first|second|third|then|next|finally|also|and|after that),? |然后)+"
)
_QUOTES = re.compile(r"```|[\"“][^\"”]*[.?!;\n]\s[^\"”]*[\"”]|[^\n]:\s*\n(?!\s*(?:[-*•]|\(?\d))")
_NEUTRAL = re.compile(
    r"(?i)(?:\W|\b(?:please|can|could|you|i|need|have|do|to|todo|these|this|the|following|a|few|some|"
    r"two|three|four|five|things|tasks|jobs|steps|questions|for|me|in|order|help|with)\b)*"
)
_OPENS_A_REMARK = re.compile(r"(?i)do not|don't|never|thanks|please be|[^.]* (?:is|are) ")
_ONLY_OPENS = re.compile(r"(?i)(?:read|open|look at) \S+\W*")
_LOOPS = re.compile(
    r"(?i)\b(?:if|unless|otherwise|until|repeat|keep (?:going|\w+ing)|follow\w*|"
    r"and so on)\b|如果|直到"
)
_REFERS = re.compile(
    r"(?i)\b(?:it|its|them|they|their|(?<!\ws )that|those|these|"
    r"the (?:result|answer|same))\b|它|结果"
)
_GATHERS = re.compile(
    r"(?i)\b(?:both|the two|all three|the (?:results|answers)|together|these)\b|两"
)
_TEXT: Schema = {"type": "string", "minLength": 8, "maxLength": 200}


@dataclass(frozen=True)
class Outline:
    jobs: list[str]
    remarks: list[str]
    """What holds for every job, such as "Prices are in euros"."""
    is_list: bool

    @classmethod
    def of(cls, goal: str) -> "Outline":
        head, *items = (part.strip(" \n,;") for part in _ITEM.split(goal))
        is_list = len(items) > 1
        # The items may be what the head is about, as in "Write this to todo.md:".
        if _QUOTES.search(goal) or (is_list and not _NEUTRAL.fullmatch(head)):
            return cls([goal], [], False)
        pieces = items if is_list else [part.strip() for part in _BREAK.split(goal)]
        jobs, remarks, carried = [], [], ""
        for piece in filter(None, (_LINK.sub("", piece) for piece in pieces)):
            if _ONLY_OPENS.fullmatch(piece):  # an answer to that would lose most of the file
                carried += f"{piece.rstrip('.;')}. "
            elif any(clause.kinds or clause.looks for clause in wording.clauses(piece)):
                jobs.append(carried + piece.rstrip(";"))
                carried = ""
            elif _OPENS_A_REMARK.match(piece):
                remarks.append(piece)
            else:  # an order that the rules do not know, or the end of another
                return cls([goal], [], False)
        return cls(jobs + [carried.strip()] * bool(carried), remarks, is_list)

    @property
    def is_worth_a_plan(self) -> bool:
        """Only for jobs that plainly stand apart. One job in three sentences is better whole."""
        if not 2 <= len(self.jobs) <= MOST_PARTS or _LOOPS.search(
            " ".join(self.jobs + self.remarks)
        ):
            return False
        named = {frozenset(_files(job)) for job in self.jobs} - {frozenset()}
        written = {name for job in self.jobs for name in _files(job, "destination")}
        asked = sum(job.endswith(("?", "？")) for job in self.jobs)
        several = self.is_list or len(self.jobs) > 2 or len(written) > 1
        return (several and len(named) > 1) or (self.is_list and asked > 2)


def plan(goal: str, outline: Outline, client: ModelClient) -> tuple[Part, ...]:
    """Valid by construction: a part can only need parts that come before it."""
    given = 2 <= len(outline.jobs) <= MOST_PARTS
    if given:
        shapes = [_shape([{"const": job} for job in outline.jobs], 1)]
    else:
        shapes = [_shape([_TEXT] * size, 1) for size in range(1, _MOST_INVENTED + 1)]
    parts = _parts(client.fill(prompts.PLAN_SYSTEM, goal, {"anyOf": shapes[::-1]}))
    if not parts[1:]:
        return (Part(number=1, task=goal),)
    return tuple(
        part.model_copy(update={"needs": tuple(sorted({*part.needs, *_plain_needs(part, parts)}))})
        for part in parts
    )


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
    new = _parts(client.fill(prompts.PLAN_SYSTEM, question, {"anyOf": shapes}))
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


def _parts(written: object) -> list[Part]:
    items = written.items() if isinstance(written, dict) else ()
    return [
        Part(number=int(number), task=part["do"], needs=tuple(part.get("needs", ())))
        for number, part in items
        if number.isdigit()
    ]


def _plain_needs(part: Part, parts: Sequence[Part]) -> set[int]:
    """What the wording shows, and a small model often misses."""
    earlier = parts[: part.number - 1]
    if _GATHERS.search(part.task):
        return {other.number for other in earlier}
    writers = {o.number for o in earlier if _files(o.task, "destination") & _files(part.task)}
    own_subject = _files(part.task) - _files(part.task, "destination")
    refers = bool(earlier and _REFERS.search(part.task) and not own_subject)
    return writers | ({part.number - 1} if refers else set())


def _files(job: str, role: str | None = None) -> set[str]:
    names = (pair for clause in wording.clauses(job) for pair in clause.names)
    return {name.casefold() for name, its_role in names if role in (None, its_role)}
