"""Going back to a reply's closest choice, where the first try cannot be right."""

from collections.abc import Callable
from dataclasses import replace

from onbelay.models.model import Completion, Request
from onbelay.runtime.state import RunState

_MOST_FORKS = 2


def reconsidered(
    request: Request, ask: Callable[[Request], Completion], run: RunState
) -> Completion:
    """A small model repeats a call that has just failed. Its second choice is often the repair."""
    first = ask(request)
    usage = first.usage
    for fork in first.forks[:_MOST_FORKS] if _failed_before(first, run) else ():
        other = ask(replace(request, start=fork.start))
        usage += other.usage
        if not other.cut and not _failed_before(other, run):
            return replace(other, usage=usage)
    return replace(first, usage=usage)


def _failed_before(reply: Completion, run: RunState) -> bool:
    """Only errors that can be mended count: after any other, trying again is right."""
    return any(
        _bare(step.text) == _bare(reply.text)
        and all(a.outcome and a.outcome.mendable for a in step.attempts.values())
        for step in run.steps[-2:]
        if step.slip
    )


def _bare(text: str) -> str:
    return "".join(text.replace(";", "").split())
