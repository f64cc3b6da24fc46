"""Events as lines for a person: short ones while a run goes on, whole ones in a trace."""

from collections.abc import Iterator
from datetime import datetime

from onbelay.models.model import Usage
from onbelay.runtime.checks.faults import ONE_ATTEMPT
from onbelay.runtime.jobs import Intent
from onbelay.runtime.journal import events
from onbelay.tools.calling.calls import Outcome
from onbelay.tools.calling.results import as_text
from onbelay.tools.changes.approval import classify
from onbelay.tools.changes.change_set import ChangeSet
from onbelay.tools.text.display import as_clause, one_line, plural, some

_TELLING = ("quote", "query", "rows", "sum", "caveat")
_MOST_LINES = 6


def narrate(event: events.Event, whole: bool = False) -> Iterator[str]:
    def cut(text: str) -> str:
        return mark_lines(text) if whole else one_line(text)

    if isinstance(event, events.RunStarted) and event.grounds and event.grounds.turns_left_out:
        turns = plural(event.grounds.turns_left_out, "earlier turn")
        yield f"   Not shown whole to the model: {turns}."
    if isinstance(event, events.RunStarted):
        yield from (f"   {cut(note)}" for note in event.guidance)
    match event:
        case events.SkillChosen(skill=skill):
            given = "".join(f", {name}={value}" for name, value in skill.values.items())
            yield cut(f"   Using the skill {skill.name}{given}.")
        case events.SkillDropped():
            yield f"   Going on without the skill: {cut(event.reason)}"
        case events.RunStarted() if whole:
            model = event.model or "queued"
            yield f"Run {event.run_id}, {format_time(event.at)}, {model}, in {cut(event.workspace)}"
            yield f"Goal: {cut(event.goal)}"
            known = event.grounds.known if event.grounds else ()
            yield from (f"   {n.kind}: {cut(n.text)}" for n in known if n.kind in ("turn", "input"))
        case events.Resumed():
            where = f"after step {event.step}" if event.step else "at the start"
            yield f"Taken up {where} on {format_time(event.at)}, with {event.model}."
            if event.answer is not None:
                yield f"   the user says: {cut(event.answer)}"
        case events.ContextTrimmed():
            yield f"   The window is full: steps 1 to {event.dropped} are now a summary."
            if whole and event.summary:
                yield f"     | {cut(event.summary)}"
        case events.IntentRead() if whole or not event.intent.is_open or not event.intent.jobs:
            yield f"   job: {cut(_describe_intent(event.intent))}"
        case events.GoalRestated():
            yield f"   taken to mean: {cut(event.goal)}"
        case events.GoalInterpreted():
            found = event.interpretation
            yield cut(f"   read as: {found.describe(found.jobs[0])}. {found.meaning}".rstrip())
        case events.Recalled():
            yield from (f"   recalled {note.id}: {cut(note.text)}" for note in event.notes)
            yield from (f"   {problem}" for problem in event.problems)
        case events.Remembered():
            where = "everywhere" if event.everywhere else "for this workspace"
            yield f"   remembered {where}, as {event.id}: {cut(event.text)}"
            if event.replaces:
                yield f"   in place of: {cut(event.replaces)}"
        case events.Planned():
            yield "Revised plan:" if any(part.replaces for part in event.parts) else "Plan:"
            yield from (f"   {cut(str(part))}" for part in event.parts)
        case events.PartStarted():
            yield f"Part {event.part}: {cut(event.start.goal)}"
        case events.PartFinished():
            yield f"   part {event.part} {'is done' if event.done else 'failed'}: {cut(event.text)}"
        case events.Escalated():
            yield f"   {event.model} takes over."
        case events.HandedOver():
            yield f"   Going on step by step{f': {cut(event.reason)}' if event.reason else '.'}"
        case events.Decided():
            if event.thought:
                yield f"   thought: {cut(event.thought)}"
            if event.why:
                yield f"   why: {cut(event.why)}"
            if event.loops_broken:
                yield "   The model began to repeat itself, and was steered on."
            for call in event.left_out:
                yield f"   left out, with no ground: {call.tool_name} {cut(as_text(call.input))}"
            if whole:
                cost = format_usage(event.usage) if event.usage.tokens else "by a rule"
                by = f"{event.strategy}, " if event.strategy else ""
                yield f"Step {event.step}: {event.action.action} ({by}{cost})"
        case events.Rejected():
            yield f"{event.step}  rejected: {cut(event.text)}"
            yield f"   -> {event.error.error_code}: {cut(event.error.message)}"
        case events.CallStarted():
            number = event.call_id if whole else event.step
            yield f"{number}  {event.call.tool_name} {cut(as_text(event.call.input))}"
        case events.ApprovalAsked():
            yield from (f"   needs approval: {mark_lines(why)}" for why in event.approval.reasons)
            if whole:
                yield f"     | {mark_lines(event.approval.preview)}"
        case events.ApprovalAnswered():
            no = f"   sent back: {cut(event.feedback)}" if event.feedback else "   declined"
            yes = f"   approved only {cut(some([*event.only]))}" if event.only else "   approved"
            yield yes if event.approved else no
        case events.ChangesAccepted():
            yield f"   changes: {cut(_list_changes(event.changes, whole))}"
        case events.ApplyFinished(error=None):
            yield "   applied"
        case events.CallFinished():
            yield f"   -> {cut(_describe_outcome(event.outcome))}"
            if event.drafted:
                yield f"   in the draft: {cut(_list_changes(event.drafted.changes, whole))}"
            if event.outcome.withheld:
                yield "   not applied, as this is a dry run"
            if whole and event.usage.tokens:
                yield f"   ({format_usage(event.usage)})"
        case events.ReadingStated():
            yield f"   reading: {cut(event.reading or 'the answer names none')}"
        case events.RunFinished() if whole:
            yield f"Ended: {event.status}"
            if event.reason:
                yield f"Reason: {cut(event.reason)}"
            if event.answer is not None:
                yield f"Answer: {cut(event.answer)}"
            yield from describe_evidence(event, whole=True)
        case events.RunUndone():
            yield f"Undone on {format_time(event.at)}: {plural(event.paths, 'path')} restored."


def describe_verdict(end: events.RunFinished) -> str:
    """Whether a result is checked, and why or why not."""
    why = _find_ground(end) or ("" if end.checked else ONE_ATTEMPT)
    verdict = "Checked" if end.checked else "Not checked"
    return f"{verdict}: {as_clause(one_line(why, 300))}." if why else f"{verdict}."


def _find_ground(end: events.RunFinished) -> str:
    proofs = (item.source for item in end.evidence if item.kind == "check" and item.verified)
    caveats = (item.source for item in end.evidence if item.kind == "caveat")
    return next(proofs, "") if end.checked else end.doubt or next(caveats, "")


def describe_evidence(end: events.RunFinished, whole: bool = False) -> Iterator[str]:
    """The verdict, and what it rests on. In short, only what the steps have not shown."""
    if end.status != "done":
        return
    yield (verdict := describe_verdict(end))
    told = f"{verdict} {end.answer}".casefold()
    for item in end.evidence:
        is_told = item.kind in ("check", "caveat") and item.source[:-1].casefold() in told
        if is_told or not (whole or item.kind in _TELLING):
            continue
        label = "" if item.kind in ("caveat", "quote") else f"{item.kind}: "
        yield f"   {label}{one_line(item.source, 500)}"
        lines = item.text.split("\n") if item.text else []
        yield from (f"     | {line}" for line in (lines if whole else lines[:_MOST_LINES]))
        if not whole and lines[_MOST_LINES:]:
            yield "     | …"


def _list_changes(changes: ChangeSet, whole: bool) -> str:
    names = [f"{kind} {change.path}" for kind, change, _ in classify(changes)]
    return some(names, len(names) if whole else 5)


def _describe_intent(intent: Intent) -> str:
    if not intent.jobs:
        return "not understood, so every change asks"
    to_change = intent.to_change if intent.changing_jobs else ()
    files = [f"{path} to {'change' if path in to_change else 'read'}" for path in intent.named]
    return "; ".join([", ".join(intent.jobs), *files])


def mark_lines(text: str) -> str:
    """With a mark before each further line, so that a file's text cannot pass for a step."""
    return text.rstrip().replace("\n", "\n     | ")


def format_usage(usage: Usage) -> str:
    return (
        f"{usage.read} tokens read, {usage.cached} from cache, {usage.generated} generated, "
        f"{usage.forced} forced, {usage.seconds:.1f} s in the model"
    )


def format_time(at: float) -> str:
    return f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M:%S}"


def _describe_outcome(outcome: Outcome) -> str:
    result = outcome.result
    if result.status == "error":
        return f"{result.error_code}: {result.message}"
    return as_text(result.content)
