"""Putting one run together: a new one, a direct call, or one that goes on from the journal."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from datetime import date

from onbelay.models.grammar.shape import Shape
from onbelay.models.model import Model, Progress
from onbelay.models.scripted import ScriptedModel
from onbelay.runtime.actions import CallTool
from onbelay.runtime.aids import Aids, Effort
from onbelay.runtime.checks.evidence import verdict_on_change
from onbelay.runtime.checks.gate import Gate
from onbelay.runtime.checks.review import Review
from onbelay.runtime.context import Dependencies
from onbelay.runtime.extensions import Extensions
from onbelay.runtime.guidance import Guidance
from onbelay.runtime.intent.scope import files_after, restrict
from onbelay.runtime.jobs import JOBS, Intent, grant_of
from onbelay.runtime.journal.events import (
    NO_MODEL,
    CallFinished,
    Event,
    Known,
    Resumed,
    RunStarted,
    Snapshot,
)
from onbelay.runtime.journal.exchanges import ExchangeLog
from onbelay.runtime.journal.lease import Lease
from onbelay.runtime.journal.resuming import Reply, goes_on
from onbelay.runtime.journal.settings import Settings
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.limits import Guard, Limits
from onbelay.runtime.loop import Decider, Loop, Observer
from onbelay.runtime.profile import Profile
from onbelay.runtime.prompt.client import ModelClient
from onbelay.runtime.prompt.conversation import Turn, attached, recent
from onbelay.runtime.prompt.folder.overview import first_files
from onbelay.runtime.recall.history import History
from onbelay.runtime.recall.memory import Memory
from onbelay.runtime.recall.remembering import Remembering
from onbelay.runtime.run import Work
from onbelay.runtime.strategies.direct import DirectDecider
from onbelay.runtime.strategies.goal import GoalDecider
from onbelay.runtime.strategies.skills.following import SkillFollower
from onbelay.tools.access.redaction import Redaction
from onbelay.tools.access.secrets import REDACTED
from onbelay.tools.calling.budget import Budget
from onbelay.tools.calling.policy import Policy
from onbelay.tools.calling.results import Store
from onbelay.tools.changes.approval import Asker
from onbelay.tools.changes.change_set import Blobs
from onbelay.tools.disk.caches import drop_stale
from onbelay.tools.documents.cache import Converter
from onbelay.tools.errors import SetupError
from onbelay.tools.executor import Executor, Mode, Toolbox
from onbelay.tools.services import Services
from onbelay.tools.skills.recipe import SkillUse
from onbelay.tools.text.display import writable
from onbelay.tools.workspace import Workspace

_LEAST_PROMPT = 100  # tokens, beside the goal


@dataclass(frozen=True)
class Assembly:
    model: Model
    larger: Model | None
    box: Toolbox
    limits: Limits
    aids: Aids
    effort: Effort
    extensions: Extensions
    memory: Memory | None
    observers: Sequence[Observer]
    lease: Lease
    on_guard: Callable[[Guard], None]
    on_progress: Callable[[Progress], None]
    guidance: Guidance

    def fresh(
        self, settings: Settings, output: Shape | None, history: Sequence[Turn], attachment: str
    ) -> Work:
        self.box.paths.take_goal(settings.goal)
        restrict(self.box.paths, settings.files)
        dependencies, policy = self._dependencies(), self.box.policy
        given, left_out = recent(history, dependencies.client, policy)
        given += [attached(attachment, dependencies.client, policy)] if attachment.strip() else []
        start = self._start(settings, dependencies, given, left_out)
        return self._work(RunState(start), start, settings, dependencies, output)

    def direct(self, settings: Settings, call: CallTool) -> Work:
        decider = DirectDecider(call, self.box.paths.root)
        start = decider.start().model_copy(update={"settings": settings})
        return self._work(RunState(start), start, settings, self._dependencies(True), None, decider)

    def follow(self, settings: Settings, skill: SkillUse) -> Work:
        self.box.paths.take_goal("\n".join([settings.goal, *skill.values.values()]))
        root, dependencies = str(self.box.paths.root), self._dependencies(True)
        start = RunStarted(goal=settings.goal, model=NO_MODEL, workspace=root, settings=settings)
        decider = SkillFollower(skill, dependencies)
        return self._work(RunState(start), start, settings, dependencies, None, decider)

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
        files = files_after(before, None if run.asked else reply.answer, self.box.paths)
        restrict(self.box.paths, files, run.changed())
        settings = settings.model_copy(
            update={"files": files, "files_are_fixed": before.files_are_fixed}
        )
        self.box.paths.take_goal("\n".join([run.typed, *run.sent_back, reply.answer or ""]))
        answer = reply.answer and writable(reply.answer)
        own = {"goal", "job", "output", "temperature", "seed", "plan", "yes", "dry_run", "relayed"}
        settings, direct = (
            settings.model_copy(update=before.model_dump(include=own)),
            run.start.is_direct,
        )
        said, given = reply.approve if answer is None else answer, None
        if run.asked and said is not None:  # it is recorded as the answer to that question
            given, answer = (run.asked.approval, said), None
        dependencies = self._dependencies(direct, run, Asker(self.box.approver, given))
        start = self._start(settings, dependencies) if run.start.is_queued else None
        name = writable(dependencies.client.model.name)
        last = run.steps[-1].attempts if run.steps else {}
        caught = {str(id): a.call.tool_name for id, a in last.items() if a.outcome is None}
        if answer is not None:  # it may settle their doubt
            caught |= {
                str(id): a.call.tool_name for id, a in last.items() if a.outcome and a.outcome.doubt
            }
        first = Resumed(model=name, settings=settings, answer=answer, start=start, caught=caught)
        decider: Decider | None = None
        if direct:
            decider = (
                SkillFollower(run.skill, dependencies) if run.skill else DirectDecider.again(run)
            )
        return self._work(run, first, settings, dependencies, output, decider, history)

    def _dependencies(
        self, direct: bool = False, run: RunState | None = None, ask: Asker | None = None
    ) -> Dependencies:
        guard = Guard(self.limits, run.usage.tokens, run.seconds) if run else Guard(self.limits)
        self.on_guard(guard)
        model = self.larger if run and (run.part or run).escalated and self.larger else self.model
        box, place, log = self.box, self.lease.place, ExchangeLog(self.box.policy.filter_answer)
        client = ModelClient(model, guard, log, self.on_progress, place.home / "prefixes")
        # Direct calls share their stored results, so that one can page through another's.
        results = Store((place.home if direct else place.folder(self.lease.run_id)) / "results")
        blobs, redaction = self._blobs, Redaction(box.policy.redact_secrets)
        box.paths.start_draft(blobs, place.folder(self.lease.run_id) / "draft")  # before any walk

        def converting(name: str, done: int, total: int) -> None:
            self.on_progress(Progress("converting", done, total, name))

        converter = Converter(box.state, converting, guard.check)
        return Dependencies(
            *(client, box, self.limits, self.aids, self.effort, self.model, self.larger, results),
            ask or Asker(box.approver, None),
            lambda: Workspace(box.paths, redaction, converter),
            converter,
            self.extensions,
            self.guidance.skills,
        )

    @property
    def _blobs(self) -> Blobs:
        return Blobs(self.lease.place.folder(self.lease.run_id) / "blobs")

    def _start(
        self,
        settings: Settings,
        dependencies: Dependencies,
        known: Sequence[Known] = (),
        turns_left_out: int = 0,
    ) -> RunStarted:
        """Raises SetupError at once for a goal that cannot be used."""
        model, box = dependencies.client.model, self.box
        if not settings.goal.strip():
            raise SetupError("The goal is empty. Say what you want done.")
        room = Budget(dependencies.client.profile.prompt - _LEAST_PROMPT, model.count)
        if not room.fits("\n".join([box.instructions, *(n.text for n in known), settings.goal])):
            raise SetupError(
                f"The goal and the instructions do not fit the window of {model.context} tokens. "
                "Put long text in a file and name it in the goal, or raise the context."
            )
        files, complete = first_files(box.paths) if dependencies.sees_files else ([], True)
        return RunStarted(
            goal=settings.goal,
            model=writable(model.name),
            workspace=str(box.paths.root),
            memory=self.memory.location if self.memory else None,
            settings=settings,
            guidance=self.guidance.notes,
            grounds=Snapshot(
                files=tuple(files) if complete else None,
                day=box.today or date.today(),
                known=tuple(known),
                turns_left_out=turns_left_out,
            ),
        )

    def _work(
        self,
        run: RunState,
        first: RunStarted | Resumed,
        settings: Settings,
        dependencies: Dependencies,
        output: Shape | None,
        direct: Decider | None = None,
        history: Sequence[Event] = (),
    ) -> Work:
        box, lease = self.box, self.lease
        notes = Remembering(self.memory, box, lease.run_id) if self.memory else None
        # A script has no model to read the goal, so it is granted every job.
        unread = JOBS if isinstance(self.model, ScriptedModel) else None
        jobs = (settings.job,) if settings.job else unread
        decider: Decider = direct or GoalDecider(settings, output, dependencies, notes, jobs)
        drop_stale(box.state)
        client = dependencies.client

        def step_budget() -> Budget:
            is_short = not direct and run.steps[-1].by_rule
            tokens = client.profile.short_result if is_short else client.profile.result
            return Budget(tokens, client.model.count)

        services = Services(
            state=box.state,
            budget=Budget(Profile(self.model.context, self.limits).result, self.model.count),
            step_budget=step_budget,
            results=dependencies.results,
            writer=dependencies.client,
            history=History(lease.events, dependencies.results),
            memory=notes,
            filtered=box.policy.filter_result,
            sandbox=box.sandbox,
            today=box.today,
            readings=lambda: (
                *run.readings,
                *box.readings,
                *(run.skill.recipe.readings if run.skill else ()),
            ),
            redaction=_redaction(run, box.policy),
            check=dependencies.client.guard.check,
            converter=dependencies.converter,
            run_folder=lease.place.folder(lease.run_id),
        )

        def is_users_own_step() -> bool:
            return bool(direct or (run.skill and not run.sent_back)) or isinstance(
                dependencies.client.model, ScriptedModel
            )

        for changes in run.drafted_sets():
            box.paths.draft.add(changes)
        executor = Executor(
            box,
            lambda: None if is_users_own_step() else verdict_on_change(run),
            services,
            dependencies.ask,
            Mode(
                by_a_person=direct is not None,
                checks=self.aids.checks and not direct,
                dry_run=settings.dry_run,
            ),
        )
        gate = Gate(
            box.paths, lambda: grant_of(Intent(jobs=JOBS) if direct else run.intent or Intent())
        )
        review = Review(
            *(run, box.paths, self._blobs, services.redaction, gate),
            *(dependencies.ask, dependencies.client.guard, lease),
            lambda changes: self.guidance.find_reasons_to_ask(run, changes, box),
        )
        if history and not run.start.is_queued:
            finished = (event for event in history if isinstance(event, CallFinished))
            seen = {name: how for event in finished for name, how in event.seen.items()}
            executor.seen.restore(seen, run.start.at)
            for attempt in run.attempts():
                if attempt.outcome:
                    executor.learn(attempt.call, attempt.outcome, attempt.trail)
        run.bounded = True
        loop = Loop(run, decider, executor, review, dependencies, lease, self.observers)
        work = Work(run, output, loop.events(first), cancel=dependencies.client.guard.cancelled.set)
        if notes and not (direct or settings.dry_run):
            return replace(work, on_done=lambda: notes.conclude(run, executor.consulted))
        return work


def _redaction(run: RunState, policy: Policy) -> Redaction:
    redaction = Redaction(policy.redact_secrets, wanted=REDACTED in run.start.goal)
    known = run.start.grounds.known if run.start.grounds else ()
    redaction.has_hidden = any(
        REDACTED in text for text in [*run.results(), *(n.text for n in known)]
    )
    return redaction
