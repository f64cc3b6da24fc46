"""Putting one run together: a new one, a direct call, or one that goes on from the journal."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace

from onbelay.models.grammar.shape import Shape
from onbelay.models.model import Model, Progress
from onbelay.runtime.actions import CallTool
from onbelay.runtime.aids import Aids
from onbelay.runtime.briefing import Task
from onbelay.runtime.decider import Decider, Dependencies, ModelDecider
from onbelay.runtime.direct import DirectDecider
from onbelay.runtime.journal.events import CallFinished, Event, Resumed, RunStarted, Snapshot
from onbelay.runtime.journal.exchanges import ExchangeLog
from onbelay.runtime.journal.lease import Lease
from onbelay.runtime.journal.resuming import Reply, goes_on
from onbelay.runtime.journal.settings import Settings
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.limits import Guard, Limits
from onbelay.runtime.loop import Loop, Observer
from onbelay.runtime.plans.outline import Outline
from onbelay.runtime.plans.planner import Planner
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.client import ModelClient
from onbelay.runtime.prompt.conversation import Turn, attached, recent
from onbelay.runtime.recall.history import History
from onbelay.runtime.recall.memory import Memory
from onbelay.runtime.recall.remembering import Remembering, WithMemory
from onbelay.runtime.run import Work
from onbelay.tools.budget import Budget
from onbelay.tools.changes.approval import Asker
from onbelay.tools.changes.change_set import Blobs
from onbelay.tools.errors import SetupError
from onbelay.tools.executor import Executor, Toolbox
from onbelay.tools.mandate import Mandate
from onbelay.tools.policy import Policy
from onbelay.tools.redaction import Redaction
from onbelay.tools.results import Store
from onbelay.tools.secrets import REDACTED
from onbelay.tools.services import Services
from onbelay.tools.tables.cache import drop_stale
from onbelay.tools.text import writable

MOST_NOTE_TOKENS = 340
_UNRECORDED = Snapshot(mandate=Mandate(understood=False))
"""For a run in the first format, whose settings are not known: every change asks."""


@dataclass(frozen=True)
class Assembly:
    model: Model
    larger: Model | None
    box: Toolbox
    limits: Limits
    aids: Aids
    memory: Memory | None
    observers: Sequence[Observer]
    lease: Lease
    on_guard: Callable[[Guard], None]
    on_progress: Callable[[Progress], None]

    def fresh(
        self, settings: Settings, output: Shape | None, history: Sequence[Turn], attachment: str
    ) -> Work:
        given, left_out = recent(history, self.model, self.box.policy)
        given += [attached(attachment, self.model, self.box.policy)] if attachment.strip() else []
        task = replace(_task(settings, output), known=tuple(given), turns_left_out=left_out)
        means, notes = self._means(), self._notes(settings.goal)
        decider = self._first_decider(settings, task, means, notes)
        start = decider.start().model_copy(update={"settings": settings})
        return self._work(RunState(start), start, decider, means, notes, output)

    def direct(self, settings: Settings, call: CallTool) -> Work:
        decider = DirectDecider(call, self.box.paths.root)
        start = decider.start().model_copy(update={"settings": settings})
        return self._work(RunState(start), start, decider, self._means(True), self._notes(None))

    def resumed(self, settings: Settings, output: Shape | None, reply: Reply) -> Work:
        """`settings` are the agent's, and take from the journal what belongs to the run."""
        history = self.lease.events()
        run = RunState.of(history)
        before = run.settings or Settings(goal=run.start.goal)
        output = output or (None if before.output is None else Shape(before.output))
        if not goes_on(run, settings, self.box, reply):
            return Work(run, output)
        if before.tools is not None and (more := set(settings.tools or ()) - set(before.tools)):
            box, names = copy(self.box), {"tools": before.tools, "own_tools": before.own_tools}
            box.tools = {name: tool for name, tool in box.tools.items() if name not in more}
            return replace(self, box=box).resumed(settings.model_copy(update=names), output, reply)
        if unstated := [r for r in before.readings if r not in self.box.readings]:
            box = copy(self.box)
            box.readings += tuple(unstated)
            settings = settings.model_copy(update={"readings": box.readings})
            return replace(self, box=box).resumed(settings, output, reply)
        self.lease.files.download()
        answer = reply.answer and writable(reply.answer)
        own = before.model_dump(include={"goal", "output", "temperature", "seed", "plan", "yes"})
        settings, start = settings.model_copy(update=own), None
        direct = run.start.is_direct
        given = (
            (run.asked.approval, reply.approve) if run.asked and reply.approve is not None else None
        )
        means = self._means(direct, run, Asker(self.box.approver, given))
        notes = self._notes(None if direct else settings.goal)
        if direct:
            decider: Decider = DirectDecider.again(run)
        elif run.start.is_queued:
            decider = self._first_decider(settings, _task(settings, output), means, notes)
            start = decider.start()
        else:
            decider, start = self._later_decider(run, settings, output, means, notes, answer)
        name = writable(means.client.model.name)
        last = run.steps[-1].attempts if run.steps else {}
        caught = {str(id): a.call.tool_name for id, a in last.items() if a.outcome is None}
        if answer is not None:  # it may settle their doubt
            caught |= {
                str(id): a.call.tool_name for id, a in last.items() if a.outcome and a.outcome.doubt
            }
        first = Resumed(model=name, settings=settings, answer=answer, start=start, caught=caught)
        return self._work(run, first, decider, means, notes, output, history)

    def _means(
        self, direct: bool = False, run: RunState | None = None, ask: Asker | None = None
    ) -> Dependencies:
        guard = Guard(self.limits, run.usage.tokens, run.seconds) if run else Guard(self.limits)
        self.on_guard(guard)
        model = self.larger if run and run.escalated and self.larger else self.model
        place, log = self.lease.place, ExchangeLog(self.box.policy.filter_answer)
        client = ModelClient(model, guard, log, self.on_progress, place.home / "prefixes")
        # Direct calls share their stored results, so that one can page through another's.
        results = Store((place.home if direct else place.folder(self.lease.run_id)) / "results")
        ask = ask or Asker(self.box.approver, None)
        return Dependencies(client, self.box, self.limits, self.aids, self.larger, results, ask)

    def _notes(self, goal: str | None) -> Remembering | None:
        if self.memory is None or (goal is not None and not goal.strip()):
            return None
        return Remembering(self.memory, self.box, self.lease.run_id, goal or "")

    def _first_decider(
        self, settings: Settings, task: Task, means: Dependencies, notes: Remembering | None
    ) -> Decider:
        output = task.output
        if notes:
            if output and not notes.goal:
                raise SetupError("This goal only dictates a note, so it has no typed answer.")
            room = Budget(min(self.model.context // 12, MOST_NOTE_TOKENS), self.model.count)
            task = replace(task, goal=notes.goal or task.goal, known=notes.known(room) + task.known)
        whole = ModelDecider(task, means)
        free = (
            settings.plan is None and self.aids.first_look and not (output or whole.has_own_tools)
        )
        planned = settings.plan or (free and Outline.of(task.goal).is_worth_a_plan)
        decider = Planner(task, whole, means, bool(settings.plan)) if planned else whole
        return WithMemory(decider, notes) if notes else decider

    def _later_decider(
        self,
        run: RunState,
        settings: Settings,
        output: Shape | None,
        means: Dependencies,
        notes: Remembering | None,
        answer: str | None,
    ) -> tuple[Decider, RunStarted | None]:
        """An answer to the run's question is the user's word, so it is read as part of the goal."""
        grounds, planned = run.start.grounds or _UNRECORDED, run.start.is_planned
        task = Task(run.start.goal, output, settings.temperature, settings.seed, grounds.known)
        asked = run.question and not run.doubt
        clarifies = answer is not None and asked and run.start.grounds and not planned
        if clarifies:
            goal = prompts.CLARIFIED.format(goal=task.goal, answer=answer)
            task = replace(task, goal=goal, clarified=True)
        else:
            task = replace(task, grounds=grounds, clarified=grounds.clarified)
        whole = ModelDecider(task, means)
        decider: Decider = Planner(task, whole, means, bool(settings.plan)) if planned else whole
        if notes:
            notes.resume(grounds.known)
            decider = WithMemory(decider, notes)
        return decider, decider.start() if clarifies else None

    def _work(
        self,
        run: RunState,
        first: RunStarted | Resumed,
        decider: Decider,
        means: Dependencies,
        notes: Remembering | None,
        output: Shape | None = None,
        history: Sequence[Event] = (),
    ) -> Work:
        box, lease = self.box, self.lease
        drop_stale(box.state)
        services = Services(
            state=box.state,
            budget=Budget(self.limits.result_tokens(self.model.context), self.model.count),
            results=means.results,
            writer=means.client,
            history=History(lease.events, means.results),
            memory=notes,
            filtered=box.policy.filter_result,
            sandbox=box.sandbox,
            today=box.today,
            readings=lambda: (*run.readings, *box.readings),
            redaction=_redaction(run, box.policy),
            check=means.client.guard.check,
        )
        blobs = Blobs(lease.place.folder(lease.run_id) / "blobs")
        executor = Executor(box, blobs, decider.mandate, services, lease, means.ask)
        if history and not run.start.is_queued:
            finished = (event for event in history if isinstance(event, CallFinished))
            seen = {name: how for event in finished for name, how in event.seen.items()}
            executor.sightings.restore(seen, run.start.at)
            for attempt in run.attempts():
                if attempt.outcome:
                    executor.learn(attempt.call, attempt.outcome, attempt.trail)
        run.bounded = True
        events = Loop(run, decider, executor, means, lease, self.observers).events(first)
        if notes and notes.goal:
            return Work(run, output, events, lambda: notes.conclude(run, executor.consulted))
        return Work(run, output, events)


def _redaction(run: RunState, policy: Policy) -> Redaction:
    redaction = Redaction(policy.redact_secrets, wanted=REDACTED in run.start.goal)
    known = run.start.grounds.known if run.start.grounds else ()
    redaction.has_hidden = any(
        REDACTED in text for text in [*run.results(), *(n.text for n in known)]
    )
    return redaction


def _task(settings: Settings, output: Shape | None) -> Task:
    return Task(settings.goal, output, settings.temperature, settings.seed)
