"""The loop: decide, act, observe, review. It owns the order of things and nothing else."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import nullcontext, suppress
from typing import Protocol

from onbelay.memory.notes import RecallError
from onbelay.models.errors import ModelError
from onbelay.runtime.actions import AskHuman, CallTool, CallTools, FinalAnswer, GiveUp
from onbelay.runtime.checks.evidence import finish
from onbelay.runtime.checks.review import Review
from onbelay.runtime.context import Dependencies
from onbelay.runtime.intent.answers import stated_reading
from onbelay.runtime.journal import events, progress
from onbelay.runtime.journal.errors import JournalError
from onbelay.runtime.journal.events import Decided, Event, RunFinished
from onbelay.runtime.journal.lease import Lease
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.limits import Stop, how_to_raise
from onbelay.tools.calling.calls import Call, Outcome
from onbelay.tools.calling.results import as_text
from onbelay.tools.changes.approval import Unanswered
from onbelay.tools.changes.recovery import Drafted
from onbelay.tools.executor import Answered, Asked, Execution, Executor

Observer = Callable[[Event], None]


class Decider(Protocol):
    def check(self, run: RunState) -> None:
        """Raises Stop if the run gets nowhere."""

    def decide(self, run: RunState) -> Iterator[Event]:
        """Ends with Decided or Rejected. Each event is applied to `run` before the next is made."""


class Loop:
    """One run. Every event is journalled, then applied to the state, then yielded."""

    def __init__(
        self,
        run: RunState,
        decider: Decider,
        executor: Executor,
        review: Review,
        dependencies: Dependencies,
        lease: Lease,
        observers: Sequence[Observer],
    ) -> None:
        self.run, self._decider, self._executor = run, decider, executor
        self._client, self._guard, self._limits = (
            dependencies.client,
            dependencies.client.guard,
            dependencies.limits,
        )
        self._review, self._lease, self._observers = review, lease, observers
        self._step, self._find_fault = run.count, dependencies.find_fault

    def events(self, first: events.RunStarted | events.Resumed) -> Generator[Event, None, None]:
        started = self._record(first)
        try:
            yield started
            if self.run.doubt and isinstance(first, events.Resumed) and first.answer is not None:
                yield self._record(stated_reading(self.run.doubt, first.answer, self._client))
            if self.run.is_in_review:
                yield from self._settle()
            end = yield from self._carry_out(self.run.decided)
            while end is None:
                self._decider.check(self.run)
                progress.check_room_for_step(self.run, self._limits)
                self._guard.check()
                end = yield from self._take_step()
        except Stop as stop:
            found = progress.findings(self.run) if stop.status in ("limit", "no_progress") else None
            end = RunFinished(status=stop.status, reason=str(stop), answer=found)
        except Unanswered as question:
            end = RunFinished(status="needs_human", reason=str(question))
        except (ModelError, RecallError, OSError) as error:
            end = RunFinished(status="failed", reason=str(error))
        except (KeyboardInterrupt, GeneratorExit):
            with suppress(JournalError):
                self._record(RunFinished(status="cancelled", reason="The run was interrupted."))
            raise
        except JournalError:  # the run stays unfinished, for whoever can write to it
            raise
        except Exception as error:  # from a rule, a filter or an approver: the caller's own code
            with suppress(JournalError):
                self._record(RunFinished(status="failed", reason=repr(error)))
            raise
        finally:
            self._review.close()
        yield self._record(end)

    def _take_step(self) -> Generator[Event, None, RunFinished | None]:
        self._step += 1
        yield self._record(events.StepStarted())
        for event in self._decider.decide(self.run):
            yield self._record(event)
        return (yield from self._carry_out(self.run.decided))

    def _carry_out(self, decided: Decided | None) -> Generator[Event, None, RunFinished | None]:
        if decided is None:
            return None
        match decided.action:
            case FinalAnswer(answer=answer) if decided.cut:
                reason = "The answer was cut: it reached the token limit, or kept repeating itself."
                reason += f" {how_to_raise('max_reply_tokens')}"
                return RunFinished(status="limit", answer=as_text(answer), reason=reason)
            case FinalAnswer(answer=answer):
                yield from self._settle()
                if self.run.decided is None:  # the draft was sent back
                    return None
                return finish(self.run, as_text(answer), self._client.log.clean)
            case GiveUp(reason=reason):
                return RunFinished(
                    status="gave_up", reason=f"{reason} [cut]" if decided.cut else reason
                )
            case AskHuman(question=question):
                return RunFinished(
                    status="needs_human", reason=f"{question} [cut]" if decided.cut else question
                )
            case CallTool() | CallTools():
                yield from self._act(decided.action.calls)
                progress.check_settled(self.run)
        return None

    def _settle(self) -> Iterator[Event]:
        if not self.run.is_dry:
            yield from map(self._record, self._review.settle())

    def _act(self, calls: Sequence[Call]) -> Iterator[Event]:
        """Neighbouring calls that only read run together. The others run alone, in order."""
        attempts = self.run.steps[-1].attempts
        for call_id, caught in [(id, a) for id, a in attempts.items() if a.outcome is None]:
            yield from self._follow(call_id, self._executor.recover(caught.call, caught.trail))
        for group in self._executor.groups(calls[len(attempts) :]):
            progress.check_settled(self.run)
            self._guard.check()
            progress.check_room_for_calls(self.run, self._limits, len(group))
            if self.run.draft and any(map(self._executor.needs_real_files, group)):
                if fault := self._find_fault(self.run, None):
                    raise Stop("gave_up", f"The changes so far failed a check: {fault}")
                yield from self._settle()
                if self.run.decided is None:
                    return
            ids = [f"{self._step}.{len(attempts) + i}" for i in range(1, len(group) + 1)]
            for call_id, call in zip(ids, group, strict=True):
                yield self._record(events.CallStarted(call_id=call_id, call=call))
            for call_id, execution in zip(ids, self._executor.start(group), strict=True):
                yield from self._follow(call_id, execution)

    def _follow(self, call_id: str | None, execution: Execution) -> Iterator[Event]:
        attempt, milestone, drafted = self.run.steps[-1].attempts[call_id], None, None
        refusal = progress.repeated_change(self.run, attempt.call)
        outcome = Outcome.of_error(refusal) if refusal else None
        while outcome is None:
            try:
                with self._guard.paused() if isinstance(milestone, Asked) else nullcontext():
                    milestone = next(execution)
            except StopIteration as finished:
                outcome = finished.value
                continue
            match milestone:
                case Asked(approval):
                    yield self._record(events.ApprovalAsked(call_id=call_id, approval=approval))
                case Answered(approved):
                    yield self._record(events.ApprovalAnswered(call_id=call_id, approved=approved))
                    self._guard.check()
                case Drafted():
                    drafted = milestone
        self._executor.learn(attempt.call, outcome, attempt.trail)
        usage, seen = self._client.take_side_usage(), self._executor.seen.take_news()
        yield self._record(
            events.CallFinished(
                call_id=call_id, outcome=outcome, usage=usage, seen=seen, drafted=drafted
            )
        )

    def _record(self, event: Event) -> Event:
        stamp: dict[str, object] = {"run_id": self._lease.run_id, "step": self._step}
        stamp |= {"at": time.time(), "exchanges": self._client.log.take()}
        if isinstance(event, RunFinished):
            stamp["totals"] = self.run.totals
            if event.status != "done":
                stamp["reason"] = self.run.with_files(event.reason)
        event = event.model_copy(update=stamp)
        self._lease.append(event)
        self.run.apply(event)
        for observe in self._observers:
            observe(event)
        return event
