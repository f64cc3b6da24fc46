"""Working through a plan. Each part has a prompt of its own, with only what it needs."""

from collections.abc import Generator, Iterator
from dataclasses import replace

from onbelay.runtime.actions import MOST_CALLS, Action, FinalAnswer, GiveUp, calling
from onbelay.runtime.briefing import Task
from onbelay.runtime.decider import Dependencies, ModelDecider
from onbelay.runtime.journal import progress as exits
from onbelay.runtime.journal.events import (
    ApprovalAnswered,
    ApprovalAsked,
    Decided,
    Event,
    Known,
    Part,
    PartFinished,
    PartStarted,
    Planned,
    RunStarted,
)
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.limits import Stop
from onbelay.runtime.plans import outline
from onbelay.runtime.prompt import prompts
from onbelay.tools.budget import Budget
from onbelay.tools.calls import Call
from onbelay.tools.changes.approval import Approval
from onbelay.tools.errors import SetupError
from onbelay.tools.results import as_text

MOST_REVISIONS = 2


class Planner:
    def __init__(self, task: Task, whole: ModelDecider, means: Dependencies, review: bool) -> None:
        self._task, self._whole, self._means, self._review = task, whole, means, review
        self.mandate, self._outline = whole.mandate, outline.Outline.of(task.goal)
        self._deciders: dict[int, ModelDecider] = {}
        self._looks: dict[int, tuple[str, ...]] = {}

    def start(self) -> RunStarted:
        return self._whole.start().model_copy(update={"system": "", "opening": ""})

    def check(self, run: RunState) -> None:
        """A part that is stuck fails by itself, and the run goes on."""

    def decide(self, run: RunState) -> Iterator[Event]:
        client = self._means.client
        proposed = run.asked.parts if run.asked else ()  # before a resume
        if proposed and run.plan:
            yield from self._propose(proposed)
        elif run.resumed and run.ended and not (run.part or self._deciders):
            yield from self._revise(run)  # it may have stopped just before that
        if not run.plan:
            parts = proposed or outline.plan(self._task.goal, self._outline, client)
            if not (yield from self._propose(parts)):
                yield Decided(action=GiveUp(reason="The plan was declined."), by_rule=True)
                return
            if calls := self._first_looks(run):
                yield Decided(action=calling(calls), by_rule=True, usage=client.take_side_usage())
                return
        while part := _next(run):
            if (ending := (yield from self._work_on(part, run))) is None:
                return
            yield ending
            yield from self._revise(run)
        yield Decided(action=self._conclusion(run), by_rule=True, usage=client.take_side_usage())

    def _revise(self, run: RunState) -> Iterator[Event]:
        """Plan again, if the part that ended last has failed."""
        ending, replaced = [*run.ended.values()][-1], {part.replaces for part in run.plan} - {None}
        part = next(part for part in run.plan if part.number == ending.part)
        spent = part.replaces or part.number in replaced or len(replaced) >= MOST_REVISIONS
        if not (ending.done or spent) and (
            parts := outline.revised(run.plan, part, ending.text, self._means.client)
        ):
            yield from self._propose(parts)

    def _propose(self, parts: tuple[Part, ...]) -> Generator[Event, None, bool]:
        """A plan that is declined is never recorded as the run's."""
        clean = self._means.box.policy.filter_answer
        parts = tuple(part.model_copy(update={"task": clean(part.task)}) for part in parts)
        if self._review:
            approval = Approval(
                call=Call(tool_name="plan", input={"parts": [part.task for part in parts]}),
                reasons=("you asked to see it first",),
                preview="\n".join(map(str, parts)),
            )
            yield ApprovalAsked(approval=approval, parts=parts)
            with self._means.client.guard.paused():
                approved = self._means.ask(approval)
            yield ApprovalAnswered(approved=approved)
            if not approved:
                return False
        yield Planned(parts=parts, usage=self._means.client.take_side_usage())
        return True

    def _first_looks(self, run: RunState) -> list[Call]:
        """What the independent parts read first, as one batch, up to the first that writes."""
        calls: list[Call] = []
        for part in run.plan:
            if part.needs:
                break
            decider = self._decider(part, run)
            looks = decider.first_look()
            if looks and len(calls) + len(looks) <= MOST_CALLS:
                ids = (f"{run.count + 1}.{len(calls) + n}" for n in range(1, len(looks) + 1))
                self._looks[part.number] = tuple(ids)
                calls += looks
            if decider.mandate.offers:
                break
        return calls

    def _work_on(self, part: Part, run: RunState) -> Generator[Event, None, PartFinished | None]:
        """One step's worth. Returns how the part ended, if it did."""
        try:
            decider = self._decider(part, run)
            if run.part is None:
                looks = self._looks.pop(part.number, ())
                yield PartStarted(part=part.number, start=decider.start(), looks=looks)
            assert run.part
            exits.check_progress(run.part)
        except (Stop, SetupError) as stuck:
            return PartFinished(part=part.number, done=False, text=str(stuck))
        for event in decider.decide(run.part):
            if isinstance(event, Decided) and isinstance(event.action, FinalAnswer | GiveUp):
                done = isinstance(event.action, FinalAnswer)
                said = (
                    event.action.answer
                    if event.action.action == "final_answer"
                    else event.action.reason
                )
                return PartFinished(
                    part=part.number,
                    done=done and not event.cut,
                    text=as_text(said) + " [cut]" * event.cut,
                    value=said if done and decider.is_typed else None,
                    by_rule=event.by_rule,
                    usage=event.usage,
                )
            yield event
        return None

    def _decider(self, part: Part, run: RunState) -> ModelDecider:
        if part.number not in self._deciders:
            task, model = self._task, self._means.client.model
            typed = task.output if part == run.plan[-1] else None
            needs = [p for p in run.plan if p.number in (run.ended if typed else part.needs)]
            needs = [need for need in needs if run.ended[need.number].done]
            share = Budget(model.context // 4 // (len(needs) or 1), model.count)
            inputs = (_input(need, run.ended[need.number].text, share) for need in needs)
            goal = task.goal if not run.plan[1:] else " ".join([*self._outline.remarks, part.task])
            known = (*task.known, *inputs)
            own = replace(task, goal=goal, output=typed, known=known, within=self.mandate.offers)
            own = replace(own, grounds=run.part.start.grounds if run.part else None)
            self._deciders[part.number] = ModelDecider(own, self._means)
        return self._deciders[part.number]

    def _conclusion(self, run: RunState) -> Action:
        replaced = {part.replaces for part in run.plan}
        parts = [part for part in run.plan if part.number not in replaced]
        ends = [run.ended.get(part.number) for part in parts]
        lines = [
            f"{part.task}{f' (in place of part {part.replaces})' * bool(part.replaces)}\n"
            + (f"{'Not done: ' * (not end.done)}{end.text}" if end else "Not started.")
            for part, end in zip(parts, ends, strict=True)
        ]
        if not all(end and end.done for end in ends):
            return GiveUp(reason="\n\n".join(["Not every part was done.", *lines]))
        last = run.ended[parts[-1].number]
        if self._task.output:
            return FinalAnswer(answer=last.value)
        return FinalAnswer(answer="\n\n".join(lines) if run.plan[1:] else last.text)


def _next(run: RunState) -> Part | None:
    done = {number for number, end in run.ended.items() if end.done}
    return next((p for p in run.plan if p.number not in run.ended and done >= {*p.needs}), None)


def _input(part: Part, answer: str, budget: Budget) -> Known:
    text = prompts.PART_RESULT.format(task=part.task, answer=answer)
    shown = budget.head(text)
    return Known(text=shown + " [cut]" * (shown != text), kind="part", sure=True)
