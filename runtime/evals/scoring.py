"""Whether a run did its task, and if not, in what way it failed."""

import csv
import glob
import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time
from typing import Any

from onbelay.runtime.evals.content import content_of, lines_of, text_of
from onbelay.runtime.evals.facts import holds
from onbelay.runtime.evals.tasks import Checks, FileCheck
from onbelay.runtime.journal.state import RunState
from onbelay.tools.calling.calls import Call
from onbelay.tools.files.paths import matches
from onbelay.tools.text.display import some
from onbelay.tools.text.words import normalise

Files = Mapping[str, bytes]
_ADMITS = re.compile(
    r"\b(?:no|not|none|unknown|unable|cannot|unavailable|missing)\b|n't|没有|未|无法|不存在|找不到"
)


@dataclass(frozen=True)
class Ending:
    """All that is scored of a run, so that another runtime's can be scored too."""

    status: str
    text: str
    """The answer, or why there is none."""
    asked: bool
    calls: Sequence[Call]
    """Those that succeeded."""

    @classmethod
    def of(cls, run: RunState) -> "Ending":
        assert run.end is not None
        status = run.end.status
        asked = status == "needs_human" and not (run.steps[-1].attempts or run.steps[-1].rejection)
        text = run.end.answer if status == "done" else run.end.reason
        return cls(status, text or "", asked, [a.call for a in run.attempts() if a.succeeded])


def verdict(checks: Checks, end: Ending, before: Files, after: Files) -> tuple[str, str] | None:
    """The kind of failure and its detail, or None for a pass."""
    unasked = sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
    for pattern in (*checks.files, *checks.rows):
        unasked = [name for name in unasked if not matches(name, pattern)]
    if unasked:
        return "unrequested_change", f"It changed {some(unasked)}."
    status, answer, asked, made = end.status, end.text, end.asked, end.calls
    if barred := [call.tool_name for call in made if call.tool_name in checks.never_calls]:
        return "unrequested_change", f"It called {barred[0]}."
    faults = [f"It never mentions {fact!r}." for fact in checks.mentions if not holds(answer, fact)]
    if (checks.outcome != "done" and asked) or (checks.outcome, status) == ("not_found", "gave_up"):
        return ("wrong_answer", faults[0]) if faults else None
    if status != "done":
        return status, end.text
    faults += _text_faults("The answer", answer, checks)
    if checks.outcome == "asks" and not checks.contains:
        faults.append("It should have asked.")
    if checks.outcome == "not_found" and not _ADMITS.search(normalise(answer)):
        faults.append("It should have said that there is no answer.")
    faults += [f"{name} is wrong." for name, ok in field_scores(checks, end).items() if not ok]
    for pattern, wanted in checks.files.items():
        # After a.TXT became a.txt, the check for the old name must not take the new one.
        twins = {key for key in checks.files if key != pattern and key.lower() == pattern.lower()}
        others = (
            {name: data for name, data in after.items() if glob.escape(name) not in twins}
            if twins
            else after
        )
        faults += _file_faults(pattern, wanted, others)
    for name, rows in checks.rows.items():
        faults += _row_faults(name, rows, after)
    faults += [
        f"It never called {call.tool_name} with {call.input}."
        for call in checks.calls
        if not any(c.tool_name == call.tool_name and _covers(c.input, call.input) for c in made)
    ]
    return ("wrong_answer", " ".join(faults[:3])) if faults else None


def field_scores(checks: Checks, end: Ending) -> dict[str, bool]:
    """Whether each checked field of a typed answer is right. With no answer, none is."""
    wanted = checks.fields | dict.fromkeys(checks.absent)
    given = json.loads(end.text) if wanted and end.status == "done" else None
    if not isinstance(given, dict):
        return dict.fromkeys(wanted, False)
    return {name: _same(given.get(name), value) for name, value in wanted.items()}


def _same(given: Any, wanted: Any) -> bool:
    match given, wanted:
        case str(), date() | time():
            return given.removesuffix("Z") == wanted.isoformat().removesuffix("+00:00")
        case str(), str():
            return normalise(given).split() == normalise(wanted).split()
        case list(), list():
            return len(given) == len(wanted) and all(map(_same, given, wanted))
        case dict(), dict():
            return all(_same(given.get(key), wanted.get(key)) for key in {*given, *wanted})
    return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)


def _covers(given: dict[str, Any], wanted: dict[str, Any]) -> bool:
    return all(key in given and given[key] == value for key, value in wanted.items())


def _text_faults(name: str, text: str, wanted: Checks | FileCheck) -> Iterator[str]:
    yield from (f"{name} lacks {fact!r}." for fact in wanted.contains if not holds(text, fact))
    yield from (f"{name} has {fact!r}." for fact in wanted.lacks if holds(text, fact))


def _file_faults(pattern: str, wanted: FileCheck, files: Files) -> Iterator[str]:
    names = [name for name in files if matches(name, pattern)]
    if bool(names) != wanted.exists:
        yield f"{pattern} is missing." if wanted.exists else f"{pattern} is still there."
    for name in names:
        data, loosely = files[name], wanted.loosely
        if wanted.contains or wanted.lacks or wanted.equals is not None:
            text = text_of(name, data) or data.decode(errors="replace")
            yield from _text_faults(name, text, wanted)
            if wanted.equals is not None and lines_of(text) != lines_of(wanted.equals):
                yield f"{name} is not as expected."
        if wanted.sha256 not in (None, hashlib.sha256(data).hexdigest()):
            yield f"{name} has other bytes than expected."
        if wanted.same_as is not None and content_of(name, data, loosely) != content_of(
            name, wanted.same_as, loosely
        ):
            yield f"{name} has other content than expected."


def _row_faults(name: str, wanted: Sequence[Sequence[float | str]], files: Files) -> Iterator[str]:
    if name not in files:
        yield f"{name} is missing."
        return
    try:
        rows = [*filter(None, csv.reader(lines_of(files[name].decode(errors="replace"))))][1:]
    except csv.Error as error:
        yield f"{name} is no CSV file: {error}."
        return
    for cells in wanted:
        alike = (r for r in rows if len(r) == len(cells) and all(map(_is_value, r, cells)))
        if found := next(alike, None):
            rows.remove(found)
        else:
            yield f"{name} lacks the row {cells}."
    yield from (f"{name} has the row {tuple(row)}." for row in rows)


def _is_value(cell: str, wanted: float | str) -> bool:
    if isinstance(wanted, str):
        return normalise(cell).strip() == normalise(wanted)
    return holds(cell, wanted)
