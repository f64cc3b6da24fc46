"""Doing a job under every reading that its tables leave open, and asking only if that matters."""

from collections.abc import Callable, Sequence
from itertools import islice, product
from typing import TypeVar

from onbelay.tools.calling.calls import Ambiguous, Doubt
from onbelay.tools.errors import ToolError
from onbelay.tools.tables.querying.views import Choice, View

_MOST_CHOICES = 36
Result = TypeVar("Result")


def try_readings(
    views: Sequence[View],
    attempt: Callable[[Choice], Result],
    fingerprint: Callable[[Result], object],
) -> Result:
    """The result, if its fingerprint is the same under all the readings. Else raises Ambiguous."""
    import duckdb

    doubts = {doubt: found for view in views for doubt, found in view.doubts.items()}
    if not doubts:
        return attempt({})
    combinations = product(*(ambiguity.meanings for ambiguity in doubts.values()))
    choices = [
        dict(zip(doubts, one, strict=True)) for one in islice(combinations, _MOST_CHOICES + 1)
    ]
    marks: list[object] = []
    result = None
    for choice in choices if len(choices) <= _MOST_CHOICES else []:
        try:
            result = attempt(choice)
            marks.append(fingerprint(result))
        except (duckdb.ConversionException, duckdb.InvalidInputException, ToolError):
            marks.append("error")
    for doubt, ambiguity in doubts.items():
        others = [tuple(name for other, name in c.items() if other != doubt) for c in choices]
        if not marks or len(set(zip(others, marks, strict=True))) > len(set(others)):
            question, readings = ambiguity.question(doubt.subject), tuple(ambiguity.meanings)
            raise Ambiguous(Doubt(subject=doubt.subject, question=question, readings=readings))
    return result or attempt(choices[0])
