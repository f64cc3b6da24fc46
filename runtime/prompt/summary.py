"""The rolling summary of steps that have left the prompt.

Code writes it: it costs no model time, and a figure in it is never misremembered. As it fills up,
the steps that matter least shrink to their figures, and then go.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from onbelay.runtime.journal.events import Recap
from onbelay.runtime.journal.state import RunState, Step
from onbelay.tools.calling.budget import Budget
from onbelay.tools.calling.results import as_text
from onbelay.tools.text.display import one_line
from onbelay.tools.text.key_sentences import PARTICULAR, gist, sentences
from onbelay.tools.text.words import stems

_MOST_FIGURES = 4
_LONGEST_GIST = 300
_RARE = 3
_ALWAYS_WHOLE = 3


def rolled(run: RunState, leaving: Sequence[Step], budget: Budget) -> tuple[Recap, ...]:
    seen = Counter(part for result in run.results(run.shown) for part in sentences(result))
    usual, wanted = {part for part in seen if seen[part] > 1}, set(stems(run.goal))
    recaps = [*run.recaps, *(r for step in leaving for r in _recaps(step, wanted, usual))]
    worth = [recap.changed or rare for recap, rare in zip(recaps, _rare(recaps), strict=True)]
    order = sorted(range(len(recaps)), key=worth.__getitem__)
    shrinking = order[: len(order) - min(sum(worth), _ALWAYS_WHOLE)]

    def after(cuts: int) -> list[Recap]:
        short, gone = set(shrinking[:cuts]), set(order[: max(cuts - len(shrinking), 0)])
        return [
            recap.model_copy(update={"gist": ""}) if recap.gist and i in short else recap
            for i, recap in enumerate(recaps)
            if i not in gone
        ]

    possible = range(len(shrinking) + len(order))
    return tuple(after(bisect_left(possible, True, key=lambda n: budget.fits(written(after(n))))))


def written(recaps: Sequence[Recap]) -> str:
    lines = []
    for (tool, whole), group in groupby(recaps, lambda recap: (recap.tool, bool(recap.gist))):
        if whole:
            lines += [f"{recap.step}. {tool} {recap.input} → {recap.gist}" for recap in group]
            continue
        run = list(group)
        inputs = {recap.input for recap in run}  # a figure that was passed on stands there already
        told = (
            " → ".join(filter(None, [r.input, " ".join(f for f in r.figures if f not in inputs)]))
            for r in run
        )
        lines.append(f"{tool}: {'; '.join(told)}")
    return "\n".join(lines)


def highlights(recaps: Sequence[Recap]) -> str:
    """What only one or two steps said about the goal."""
    found = [recap.gist for recap, rare in zip(recaps, _rare(recaps), strict=True) if rare]
    return " ".join(filter(None, found[-_ALWAYS_WHOLE:]))


def _rare(recaps: Sequence[Recap]) -> list[bool]:
    """What every step says of the goal does not make one of them stand out."""
    spread = Counter(stem for recap in recaps for stem in recap.about)
    most = min(_RARE, len(recaps) // 2)
    return [any(spread[stem] <= most for stem in recap.about) for recap in recaps]


def _recaps(step: Step, wanted: set[str], usual: set[str]) -> list[Recap]:
    found = []
    for attempt in step.attempts.values():
        if attempt.outcome is None:
            continue
        given = attempt.call.input
        values = [given["path"]] if attempt.changes and "path" in given else given.values()
        said, result = one_line(", ".join(map(as_text, values)), 80), attempt.outcome.result
        if result.status == "error":
            told, figures = f"failed: {one_line(result.message, 80)}", ["failed"]
        else:
            parts = gist(as_text(result.content), wanted, usual)
            parts = [part for part in parts if not part.startswith(("[Cut", "[Page"))]
            while parts[1:] and len(" ".join(parts)) > _LONGEST_GIST:  # those with no figure first
                parts.remove(min(parts, key=lambda part: bool(PARTICULAR.search(part))))
            told = " ".join(parts)
            figures = [f for f in dict.fromkeys(PARTICULAR.findall(told)) if f not in said.split()]
        found.append(
            Recap(
                step=step.number,
                tool=attempt.call.tool_name,
                input=said,
                gist=told,
                figures=tuple(figures[:_MOST_FIGURES]),
                about=tuple(sorted(wanted.intersection(stems(told)))),
                changed=bool(attempt.changes and attempt.succeeded),
            )
        )
    return found
