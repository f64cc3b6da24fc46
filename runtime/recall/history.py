"""Finding, by meaning, what a run saw before: its journalled steps and its stored results."""

import heapq
from collections.abc import Callable, Iterator

from onbelay.memory.passages import passages
from onbelay.runtime.journal.events import Event
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.recall import embedders
from onbelay.tools.calling.budget import Budget
from onbelay.tools.calling.results import Store, as_text
from onbelay.tools.errors import ToolError
from onbelay.tools.text.display import one_line
from onbelay.tools.text.words import normalise, stems

MOST_COMPARED = 1000  # passages, by meaning: about ten seconds
_SHOWN = 3
_ALIKE = 0.25


class History:
    def __init__(self, events: Callable[[], list[Event]], results: Store) -> None:
        self._events, self._results = events, results

    def search(self, query: str, budget: Budget, check: Callable[[], None]) -> str:
        return self._best(self._passages(), query, budget, check)

    def closest(self, text: str, query: str, budget: Budget, check: Callable[[], None]) -> str:
        parts = ((f"{line}:", part) for line, part in passages(text))
        return self._best(parts, query, budget, check)

    def _passages(self) -> Iterator[tuple[str, str]]:
        for step in RunState.of(self._events()).steps:
            for attempt in step.attempts.values():
                call, outcome = attempt.call, attempt.outcome
                if outcome is None or call.tool_name in ("search_history", "read_result"):
                    continue
                result = outcome.result
                text = as_text(result.content) if result.status == "ok" else result.message
                text = self._results.fetch(outcome.stored_as) if outcome.stored_as else text
                given = as_text(call.input)
                label = f"Step {step.number}, {call.tool_name} {one_line(given, 60)}:"
                whole = f"{given}\n{text}" if given[60:] else text
                yield from ((label, part) for _, part in passages(whole))

    def _best(
        self,
        parts: Iterator[tuple[str, str]],
        query: str,
        budget: Budget,
        check: Callable[[], None],
    ) -> str:
        wanted, total = stems(query), 0

        def by_words() -> Iterator[tuple[float, int, str, str]]:
            nonlocal total
            for total, (label, text) in enumerate(parts, 1):
                check()
                plain = normalise(f"{label} {text}")
                yield sum(stem in plain for stem in wanted) / (len(wanted) or 1), total, label, text

        ranked = heapq.nlargest(MOST_COMPARED, by_words())
        alike = embedders.compare(query, [text for *_, text in ranked], check)
        if alike is not None:
            pairs = zip(ranked, alike, strict=True)
            ranked = [(r[0] / 2 + a, *r[1:]) for r, a in pairs if r[0] or a >= _ALIKE]
            note = f"[Only {MOST_COMPARED} of {total} passages were compared by meaning.]"
            notes = [note] * (total > MOST_COMPARED)
        else:
            notes = ["[Only words were compared: no embedder for this is on the machine.]"]
        best = heapq.nlargest(_SHOWN, (row for row in ranked if row[0]))
        if not best:
            raise ToolError(
                "no_match", " ".join(["Nothing like that.", *notes]), "Try other words."
            )
        lines: list[str] = []
        for score, _, label, text in best:
            longer = [*lines, f"{label} {text}"]
            if not lines or (score >= best[0][0] * 0.7 and budget.fits("\n".join(longer + notes))):
                lines = longer
        return "\n".join(lines + notes)
