"""A run's state, which is a fold over its events."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from onbelay.models.model import Usage
from onbelay.runtime.actions import AskHuman, calling
from onbelay.runtime.jobs import Intent, Interpretation
from onbelay.runtime.journal import events
from onbelay.runtime.journal.attempts import Attempt, Step
from onbelay.runtime.journal.changes import ChangeState
from onbelay.runtime.journal.events import Event, State
from onbelay.runtime.journal.result import MadeCall, Result
from onbelay.runtime.journal.settings import Settings
from onbelay.runtime.journal.wire import written
from onbelay.tools.calling.calls import Doubt, Outcome, Success
from onbelay.tools.calling.results import as_text
from onbelay.tools.changes.change_set import ChangeSet
from onbelay.tools.changes.recovery import Drafted, Trail
from onbelay.tools.skills.recipe import SkillUse
from onbelay.tools.text.display import some
from onbelay.tools.tool import Tool

__all__ = ["ENDED", "Attempt", "RunState", "Step"]

HORIZON = 50
"""The steps that a live run holds on to, if its window has fewer. The journal has them all."""
ENDED = ("done", "gave_up", "no_progress")
_MOST_CALLS = 1000
_AFTER_A_WAIT = (events.Resumed, events.ApprovalAnswered, events.UndoStarted, events.RunUndone)


@dataclass
class RunState(ChangeState):
    start: events.RunStarted
    bounded: bool = False
    """Whether to let go of steps past the horizon, so that a long run's cost stays flat."""
    state: State = "waiting"
    intent: Intent | None = None
    answers: tuple[str, ...] = ()
    """What a person has said to the run's questions. It counts as part of the goal."""
    answers_read: int = 0
    """How many of them the Intent was read from."""
    sent_back: tuple[str, ...] = ()
    """What a person has said should be different, each time that they sent the draft back."""
    restated: str | None = None
    interpretation: Interpretation | None = None
    skill: SkillUse | None = None
    notes: tuple[events.Known, ...] = ()
    remembered: tuple[events.Remembered, ...] = ()
    steps: list[Step] = field(default_factory=list)
    count: int = 0
    """Steps, of which `decisions` came from the model's main prompt."""
    decisions: int = 0
    calls: int = 0
    usage: Usage = field(default_factory=Usage)
    dropped: int = 0
    summary: str = ""
    recaps: tuple[events.Recap, ...] = ()
    plan: tuple[events.Part, ...] = ()
    part: "RunState | None" = None
    """The part under way, as if it were a run by itself."""
    ended: dict[int, events.PartFinished] = field(default_factory=dict)
    end: events.RunFinished | None = None
    readings: tuple[str, ...] = ()
    """What a person has said of ambiguous tables."""
    decided: events.Decided | None = None
    """The decision of the step under way."""
    asked: events.ApprovalAsked | None = None
    """An approval that has no answer yet."""
    spare_steps: int = 0
    """Those of a skill, or before the latest feedback. The step limit does not count them."""
    resumed: events.Resumed | None = None
    forgiven: int = 0
    """A person has seen the failures up to this step, and said to go on."""
    escalated: bool = False
    handed_over: events.HandedOver | None = None
    seconds: float = 0.0
    _at: float = 0.0
    _made: dict[str | None, MadeCall] = field(default_factory=dict)
    """By id. A call that waited for a person ends twice, and its last end counts."""
    _used: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, history: Iterable[Event]) -> Self:
        first, *rest = history
        assert isinstance(first, events.RunStarted)
        run = cls(first, _at=first.at)
        for event in rest:
            run.apply(event)
        return run

    def apply(self, event: Event) -> None:
        self.state = event.state
        self.usage += getattr(event, "usage", Usage())
        if self._at and not (self.asked or isinstance(event, _AFTER_A_WAIT)):
            self.seconds += max(event.at - self._at, 0)
        self._at = event.at
        if self.part and not isinstance(event, events.PartFinished | events.RunFinished):
            self.part.apply(event)
        super().apply(event)
        match event:
            case events.RunStarted():  # now with its id and its time
                self.start = event
            case events.ContextTrimmed():
                self.dropped, self.summary, self.recaps = event.dropped, event.summary, event.recaps
                if self.bounded:
                    del self.steps[: -max(HORIZON, len(self.shown))]
            case events.Resumed():
                self._resume(event)
            case events.IntentRead():
                self.intent, self.answers_read = event.intent, len(self.answers)
            case events.GoalRestated():
                self.restated = event.goal
            case events.GoalInterpreted():
                self.interpretation = event.interpretation
            case events.SkillChosen():
                self.skill, self.spare_steps = event.skill, len(event.skill.recipe.steps)
            case events.SkillDropped():
                self.skill, self.forgiven, self.spare_steps = None, self.count, self.count
            case events.Recalled():
                self.notes += event.notes
            case events.Remembered():
                self.remembered += (event,)
            case events.StepStarted():
                self.decided = None
            case events.Escalated():
                self.escalated = True
            case events.HandedOver():
                self.handed_over = event
            case events.Planned():
                self.plan = event.parts
            case events.PartStarted():
                self.part = self._new_part(event)
            case events.PartFinished():
                if self.part and self.part.draft:
                    self.parts_in_draft.add(event.part)
                self.ended[event.part], self.part = event, None
                self.decisions += not event.by_rule
            case events.Decided():
                self.decided = event
                self._add_step(
                    Step(
                        event.step,
                        written(event.action, event.why),
                        by_rule=event.by_rule,
                        checks=event.checks,
                    )
                )
            case events.Rejected():
                self._add_step(Step(event.step, event.text, rejection=event.error))
            case events.CallStarted():
                self.steps[-1].attempts[event.call_id] = Attempt(event.call)
                self.calls += 1
            case events.ApprovalAsked():
                if event.staged:
                    self._adopt_as_draft(event.call_id, event.staged.outcome, event.staged.changes)
                # The first format kept no staged changes, so such a call has to be made again.
                if event.staged or not (event.approval.paths and event.call_id):
                    self.asked = event
                    self._set_trail(event, Trail(event.approval))
            case events.ApprovalAnswered():
                if event.feedback:
                    self._send_back(event.feedback)
                elif self.asked and self.asked.approval.paths:
                    self.approved, self.only = event.approved, event.only
                    self.draft = self.draft if event.approved else []
                elif self.asked:
                    self._set_trail(event, Trail(self.asked.approval, event.approved))
                self.asked = None
            case events.ChangesAccepted() if event.call_id:
                self._adopt_as_draft(event.call_id, event.outcome, event.changes)
            case events.CallFinished():
                self.asked, attempt = None, self.steps[-1].attempts[event.call_id]
                if attempt.drafted:  # up to journal 3, this event ends the applying
                    result = event.outcome.result
                    self._end_applying(result if result.status == "error" else None)
                    attempt.drafted = attempt.drafted if result.status == "ok" else None
                    self.draft = []
                elif event.drafted:
                    attempt.drafted = event.drafted
                    self.draft.append(attempt)
                attempt.outcome = event.outcome
                self._record_call(event.call_id, attempt)
            case events.RunFinished():
                self.end = event
            case events.ReadingStated():
                self.readings += (event.reading,) if event.reading else ()
                for attempt in self._calls_in_doubt():
                    attempt.outcome = None

    def _set_trail(self, event: Event, trail: Trail) -> None:
        if event.call_id:
            self.steps[-1].attempts[event.call_id].trail = trail

    def _adopt_as_draft(
        self, call_id: str | None, outcome: Outcome | None, changes: ChangeSet
    ) -> None:
        """Up to journal 3, a call had its own approval and applying. It is a draft of one call."""
        attempt = self.steps[-1].attempts[call_id]
        attempt.outcome = outcome or Outcome(result=Success(content="Done."))
        attempt.drafted, self.draft = Drafted(changes=changes), [attempt]
        self._record_call(call_id, attempt)

    def _send_back(self, feedback: str) -> None:
        if feedback not in self.sent_back:  # an approver that repeats itself meets the limit
            self.spare_steps = self.count
        self.sent_back, self.was_sent_back = (*self.sent_back, feedback), True
        self.forgiven, self.decided = self.count, None
        for step in self.steps[-1:]:
            step.reply = feedback

    def _resume(self, event: events.Resumed) -> None:
        if self.end and self.end.status in ENDED:  # it goes on for the sake of its draft
            self.forgiven, self.decided = self.count, None
            if event.answer is not None:
                self._send_back(event.answer)
        if self.end and self.end.status == "needs_human" and not self.asked:
            self.forgiven = self.count
        if self.end and self.end.status == "limit" and self.decided and self.decided.cut:
            self.decided = None  # it is written anew
            self.steps.pop()
        if event.answer is not None and self.steps and not self.doubt:
            if self.question and not (self.plan or event.start):
                self.answers = (*self.answers, event.answer)
                self.restated = self.interpretation = None
            self.steps[-1].reply, self.decided = event.answer, None
        if event.start:
            began = event.at if self.start.is_queued else self.start.at
            self.start = event.start.model_copy(update={"run_id": event.run_id, "at": began})
        self.end, self.resumed = None, event

    @property
    def typed(self) -> str:
        """The user's own words."""
        return "\n".join([self.start.goal, *self.answers])

    @property
    def goal(self) -> str:
        return self.restated or self.typed

    @property
    def settings(self) -> Settings | None:
        return (self.resumed or self.start).settings

    @property
    def question(self) -> str | None:
        """What the run has asked a person, if that has no answer yet."""
        action = self.decided.action if self.decided else None
        if isinstance(action, AskHuman):
            return action.question
        return self.doubt.question if self.doubt else None

    @property
    def choices(self) -> tuple[str, ...]:
        """Some answers to its question."""
        return self.doubt.readings if self.doubt else self.decided.choices if self.decided else ()

    @property
    def doubt(self) -> Doubt | None:
        """The first on which a call of the last step waits."""
        return next((a.outcome.doubt for a in self._calls_in_doubt() if a.outcome), None)

    def _calls_in_doubt(self) -> list[Attempt]:
        return [a for a in self.attempts(self.steps[-1:]) if a.outcome and a.outcome.doubt]

    @property
    def totals(self) -> events.Totals:
        return events.Totals(steps=self.count, tokens=self.usage.tokens, seconds=self.seconds)

    def _add_step(self, step: Step) -> None:
        self.steps.append(step)
        self.count += 1
        self.decisions += not step.by_rule

    def _record_call(self, call_id: str | None, attempt: Attempt) -> None:
        if result := attempt.outcome and attempt.outcome.result:
            made = (result.content, None) if result.status == "ok" else (None, result)
            self._made[call_id] = MadeCall(attempt.call.tool_name, attempt.call.input, *made)
            if len(self._made) > _MOST_CALLS:
                del self._made[next(iter(self._made))]
        if attempt.succeeded:
            self._used.add(attempt.call.tool_name)

    def _new_part(self, event: events.PartStarted) -> "RunState":
        part = RunState(event.start, self.bounded, intent=event.intent, decisions=self.decisions)
        for step in self.steps:
            if looks := {id: look for id, look in step.attempts.items() if id in event.looks}:
                text = written(calling([look.call for look in looks.values()]))
                part._add_step(Step(step.number, text, dict(looks.items()), by_rule=True))
                for call_id, look in looks.items():
                    part._record_call(call_id, look)
        return part

    @property
    def shown(self) -> list[Step]:
        """The steps that are whole in the prompt."""
        return [step for step in self.steps if step.number > self.dropped]

    def attempts(self, steps: Iterable[Step] | None = None) -> list[Attempt]:
        chosen = self.steps if steps is None else steps
        return [attempt for step in chosen for attempt in step.attempts.values()]

    def with_files(self, reason: str | None) -> str | None:
        """Why the run is not done, and then where that leaves the files."""
        made = some(sorted(self.written()))
        kept = some(sorted({path for attempt in self.draft for path in attempt.paths}))
        lines = [f"Already changed: {made}." if made else "No file was changed."]
        if self.applying:
            lines = [*lines[: bool(made)], f"Some of the changes to {kept} may have been made."]
        elif kept and not self.is_dry:
            lines.append(f"The draft ({kept}) is kept for `resume`.")
        return f"{reason}\n{' '.join(lines)}" if made or kept else reason

    @property
    def is_dry(self) -> bool:
        return bool(self.settings and self.settings.dry_run)

    @property
    def is_over(self) -> bool:
        """One that gave up can go on if it has a draft."""
        return self.end is not None and self.end.status in ENDED and not self.keeps_a_draft

    @property
    def keeps_a_draft(self) -> bool:
        return bool(self.draft) and not (self.is_dry or self.taken_back)

    @property
    def is_in_review(self) -> bool:
        is_asked = self.asked and self.asked.approval.paths
        return bool(is_asked or self.applying or self.only) or self.approved is not None

    @property
    def has_slipped(self) -> bool:
        return any(step.slip for step in self.steps)

    def tools_used(self) -> set[str]:
        return self._used

    def lacks(self, tools: Iterable[Tool]) -> list[str]:
        """The required tools that have not yet succeeded."""
        return [t.name for t in tools if t.required and t.name not in self.tools_used()]

    def results(self, steps: Iterable[Step] | None = None) -> list[str]:
        results = (attempt.outcome.result for attempt in self.attempts(steps) if attempt.outcome)
        return [as_text(result.content) for result in results if result.status == "ok"]

    def results_text(self, longest: float = math.inf) -> str:
        texts = filter(None, [self.summary, *self.results(), *(step.reply for step in self.steps)])
        return "\n".join(text for text in texts if len(text) <= longest)

    def result(self, output: Any = None) -> Result:
        end = self.end
        assert end is not None
        return Result(
            *(end.run_id, end.status, end.answer, end.reason, self.count, self.usage, output),
            *(end.checked, end.evidence, tuple(self._made.values())),
            self.asked.approval if self.asked and end.status == "needs_human" else None,
        )
