"""Which notes a goal needs, and how they are put to the model and cited to the user."""

import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from onbelay.memory.notes import Hit
from onbelay.runtime.journal.events import Known
from onbelay.runtime.prompt import prompts
from onbelay.tools.text.words import stems

_ID = re.compile(r"\b([A-Z]{1,6})-?(\d{2,})\b")
_STATED = ("fact", "preference")
_BEHIND_THE_BEST = 0.15


def relevant(hits: Sequence[Hit], goal: str) -> list[Hit]:
    """The thresholds come from `benchmarks/relevance.py`."""
    fitting = [hit for hit in hits if _fits(hit) and not _about_another(hit, goal)]
    return [hit for hit in fitting if hit.score >= fitting[0].score - _BEHIND_THE_BEST]


def _fits(hit: Hit) -> bool:
    if hit.similarity is None:
        return hit.coverage >= 0.4
    return hit.similarity + hit.coverage / 3 + hit.exact / 4 >= 0.36


def _about_another(hit: Hit, goal: str) -> bool:
    """To an embedder, ORD12 and ORD21 are the same thing."""
    asked, told = set(_ID.findall(goal)), set(_ID.findall(hit.text))
    return asked.isdisjoint(told) and bool({a for a, _ in asked} & {t for t, _ in told})


def known(hit: Hit, root: Path) -> Known:
    note, path = hit.note, Path(hit.note.source)
    source = path.relative_to(root).as_posix() if path.is_relative_to(root) else note.source
    return Known(
        text=hit.text,
        kind=note.kind,
        id=note.id,
        source=source,
        place=note.place,
        day=str(date.fromtimestamp(note.at)),
        sure=hit.exact or hit.coverage >= 0.7 or (hit.similarity or 0) >= 0.6,
    )


def listed(notes: Sequence[Known]) -> str:
    """A line each. Dates cost tokens, so facts have them only where one may outdate another."""
    days = {note.day for note in notes if note.kind in _STATED} - {""}

    def line(note: Known) -> str:
        dated = note.kind == "summary" or (note.kind in _STATED and len(days) > 1)
        label = Path(note.source).name if note.place else note.day * dated
        return f"- {f'({label}) ' * bool(label)}{' '.join(note.text.split())}"

    def entry(note: Known) -> str:
        return prompts.INPUT.format(text=note.text.rstrip()) if note.kind == "input" else line(note)

    return prompts.NOTES.format(notes="\n".join(map(entry, notes))) if notes else ""


def citation(note: Known, lines_in: int = 0) -> str:
    assert note.place
    unit, number = note.place
    return f"{note.source}, {unit} {number + lines_in * (unit != 'page')}"


def cited(answer: str, goal: str, notes: Sequence[Known]) -> str:
    """With the places of the passages that hold what it says. A model would invent them."""
    said, asked = set(stems(answer)), set(stems(goal))
    left, places = said - asked - {"yes"} or said | asked, []
    lines = [
        (set(stems(line)), citation(note, number))
        for note in notes
        if note.place
        for number, line in enumerate(note.text.split("\n"))
    ]
    wanted = len(left)
    while lines and len(left) * 2 > wanted:
        held, place = max(lines, key=lambda line: (len(line[0] & left), len(line[0] & said)))
        if len(held & left) * 4 < wanted:
            break
        places.append(place)
        left -= held
    return f"{answer}\nSource: {'; '.join(dict.fromkeys(places))}" if places else answer
