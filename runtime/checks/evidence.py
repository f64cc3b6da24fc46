"""What a result rests on, from the run's own record."""

import re
from collections.abc import Callable, Iterable, Iterator

from onbelay.runtime.actions import FinalAnswer
from onbelay.runtime.checks.faults import ONE_ATTEMPT
from onbelay.runtime.journal.events import Evidence, RunFinished
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.tools.calling.results import as_text
from onbelay.tools.changes.approval import Verdict, classify
from onbelay.tools.documents.reading import BY_OCR
from onbelay.tools.text.display import as_clause

MOST_EVIDENCE = 20
_LONGEST = 500  # characters
_GAP = re.compile(r"(?m)^\[?((?:Not read|Skipped): .*?)\]?$")


def finish(run: RunState, answer: str, clean: Callable[[str], str]) -> RunFinished:
    """The end of a run that is done, with its evidence and its verdict."""
    checked = is_checked(run, evidence := evidence_of(run, clean))
    doubt = doubt_about(run.applied + run.draft, run) or (run.decided and run.decided.doubt) or ""
    doubt = "" if checked else clean(doubt)
    return RunFinished(
        status="done", answer=answer, evidence=evidence, checked=checked, doubt=doubt
    )


def evidence_of(run: RunState, clean: Callable[[str], str]) -> tuple[Evidence, ...]:
    """A kept note is the user's own words, so it is verified. A call's result is only shown.

    A strategy names what its answer rests on. Otherwise it may rest on any call.
    """
    named = list(run.steps[-1].checks)
    found = [item for attempt in run.attempts() if attempt.succeeded for item in _of(attempt)]
    found = named if any(item.text for item in named) else found + named
    done = (step for step in run.steps if any(a.paths for a in step.attempts.values()))
    found += [check for step in done for check in step.checks]
    notes = [Evidence(kind="note", source=n.id, text=n.text) for n in run.notes]
    kept = [
        Evidence(kind="note", source=note.id, text=note.text, verified=not note.replaces)
        for note in run.remembered
    ]
    last = list(dict.fromkeys([*notes, *kept, *found, *_limits_of_reading(run)]))[-MOST_EVIDENCE:]
    return tuple(cleaned(item, clean) for item in last)


def _limits_of_reading(run: RunState) -> Iterator[Evidence]:
    """An answer need not repeat what its tools said that they could not read."""
    for attempt in run.attempts():
        if BY_OCR in attempt.text:
            yield Evidence(kind="caveat", source=BY_OCR)
        if attempt.call.tool_name in ("read_file", "search_files"):
            for gap in _GAP.findall(attempt.text)[:1]:
                path = attempt.call.input.get("path")
                yield Evidence(kind="caveat", source=_start(f"{path}: {gap}" if path else gap))


def cleaned(item: Evidence, clean: Callable[[str], str]) -> Evidence:
    return item.model_copy(update={"source": clean(item.source), "text": _start(clean(item.text))})


def is_checked(run: RunState, evidence: tuple[Evidence, ...]) -> bool:
    """A verified note or part says nothing of the goal's other jobs."""
    only_remembers = run.intent is not None and set(run.intent.jobs) == {"remember"}
    bearing = (item for item in evidence if item.kind != "note" or only_remembers)
    is_by_ocr = any(item.source == BY_OCR for item in evidence)  # two readings share its errors
    is_in_doubt = run.plan[1:] or is_by_ocr or doubt_about(run.applied + run.draft, run)
    return not is_in_doubt and any(item.verified for item in bearing)


def doubt_about(changes: Iterable[Attempt], run: RunState) -> str:
    """Why they are not checked as a whole. A check of the final answer bears on all of them."""
    if run.decided and isinstance(run.decided.action, FinalAnswer):
        doubt = verdict_on_change(run).doubt
        if run.decided.doubt or not doubt:
            return doubt
    doubts = [one.drafted.doubt for one in changes if one.drafted and one.drafted.doubt]
    return doubts[-1] if doubts else ""


def verdict_on_change(run: RunState) -> Verdict:
    """On that of the step under way."""
    checks, doubt = (run.decided.checks, run.decided.doubt) if run.decided else ((), "")
    caveats = [item.source for item in checks if item.kind == "caveat" and item.source != doubt]
    if not any(item.verified for item in checks):
        doubt = doubt or ONE_ATTEMPT
    elif run.plan[1:]:
        doubt = "It is a part of a plan, which nothing has confirmed."
    elif any(BY_OCR in attempt.text for attempt in run.attempts()):
        doubt = "It rests on text that was read by OCR."
    return Verdict(as_clause(doubt), caveats)


def _of(attempt: Attempt) -> Iterator[Evidence]:
    given, text = attempt.call.input, attempt.text[: 2 * _LONGEST]
    if attempt.changes:
        for kind, _, path in classify(attempt.changes):
            yield Evidence(kind="change", source=path, text=kind)
        return
    match attempt.call.tool_name, given:
        case "query_database", {"sql": str(sql)}:
            yield Evidence(kind="query", source=sql, text=text)
        case "read_file", {"path": str(path)}:
            yield Evidence(kind="file", source=path, text=text)
        case "search_files", {"query": str(query)}:
            yield Evidence(kind="search", source=query, text=text)
        case "run_python", {"code": str(code)}:
            yield Evidence(kind="code", source=code, text=text)
        case name, _:
            yield Evidence(kind="call", source=_start(f"{name} {as_text(given)}"), text=text)


def _start(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"
