"""The way of a goal: its Intent, a follow-up restated, its notes, and then the work."""

from collections.abc import Generator, Iterator
from datetime import date
from typing import TYPE_CHECKING

from onbelay.models.grammar.shape import Shape
from onbelay.runtime.actions import AskHuman, CallTool, FinalAnswer, GiveUp
from onbelay.runtime.context import Context, Dependencies, Task
from onbelay.runtime.intent.follow_up import restated
from onbelay.runtime.intent.names import named_files, protected_files
from onbelay.runtime.intent.reading import is_by_a_program, read_intent
from onbelay.runtime.jobs import Intent, Job
from onbelay.runtime.journal.events import (
    Decided,
    Event,
    GoalRestated,
    HandedOver,
    IntentRead,
    Known,
    Part,
    Recalled,
    Rejected,
    SkillChosen,
    SkillDropped,
    Snapshot,
)
from onbelay.runtime.journal.progress import check_progress
from onbelay.runtime.journal.settings import Settings
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.journal.wire import written
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.folder.overview import first_files
from onbelay.runtime.recall.remembering import Remembering
from onbelay.runtime.strategies.planning.parts import cut_into_parts, wants_a_plan
from onbelay.runtime.strategies.remember import dictated, remember
from onbelay.runtime.strategies.skills.choosing import choose_skill, fit_skill
from onbelay.runtime.strategies.skills.following import SkillFollower
from onbelay.tools.calling.budget import Budget
from onbelay.tools.calling.calls import Failure
from onbelay.tools.errors import SetupError
from onbelay.tools.skills.using import READ_SKILL
from onbelay.tools.text.words import stems

if TYPE_CHECKING:
    from onbelay.runtime.strategies.planning.plan import Planner
    from onbelay.runtime.strategies.solver import Solver

_LONGEST_TYPED = 300  # characters
_FAILED_CHECK = "failed_check"


class GoalDecider:
    def __init__(
        self,
        settings: Settings,
        output: Shape | None,
        dependencies: Dependencies,
        notes: Remembering | None,
        jobs: tuple[Job, ...] | None,
    ) -> None:
        """With `jobs`, the model is not asked for them."""
        self._settings, self._output, self._dependencies = settings, output, dependencies
        self._client, self._notes, self._jobs = dependencies.client, notes, jobs
        self._worker: Solver | Planner | SkillFollower | None = None
        self._is_planning = self._has_chosen = False

    def check(self, run: RunState) -> None:
        if not (run.plan or run.skill) or _was_sent_back(run):  # those know when they are stuck
            check_progress(run)

    def decide(self, run: RunState) -> Iterator[Event]:
        if self._is_planning and _was_sent_back(run):  # what is to change is no part of the plan
            self._worker, self._is_planning = None, False
        if self._worker is None:
            # A run from journal 2 has steps and no Intent, so each further change asks.
            is_due = run.answers_read < len(run.answers) if run.intent else not run.count
            if is_due:
                yield IntentRead(intent=self._intent(run), usage=self._client.take_side_usage())
            intent = run.intent or Intent()
            if self._is_a_follow_up(run, intent):
                goal = restated(self._client, run.typed, _turns(run))
                yield GoalRestated(goal=goal, usage=self._client.take_side_usage())
            if intent.jobs == ("remember",) and len(stems(run.typed)) < 2:  # "Remember that."
                question = AskHuman(question="What should I remember? Say it in your own words.")
                yield Decided(action=question, by_rule=True, strategy="remember")
                return
            if intent.jobs[:1] == ("remember",):
                yield from self._keep_notes(run, intent)
            if set(intent.jobs) == {"remember"} and self._may_be_an_update(run, intent):
                intent = intent.model_copy(update={"jobs": ("edit",)})
            if set(intent.jobs) == {"remember"}:
                yield Decided(action=self._receipt(run), by_rule=True, strategy="remember")
                return
            if not intent.by_a_program:
                yield from self._recall(run)
            if (yield from self._begin_with_a_skill(run, intent)):
                return
            self._worker = yield from self._worker_for(run, intent)
        for event in self._worker.decide(run):
            action = event.action if isinstance(event, Decided) else None
            if isinstance(action, GiveUp) and run.skill and not (run.draft or run.sent_back):
                yield SkillDropped(reason=action.reason)
                self._worker, self._is_planning = None, False
                yield from self.decide(run)
                return
            yield self._apply_checks(event, run) if isinstance(event, Decided) else event

    def _begin_with_a_skill(self, run: RunState, intent: Intent) -> Generator[Event, None, bool]:
        """Whether a step was decided: reading another's skill, which the general loop follows."""
        box, client, skills = self._dependencies.box, self._client, self._dependencies.skills
        is_due, self._has_chosen = not (self._has_chosen or run.count or run.skill), True
        is_free = not (self._jobs or self._output or self._settings.plan or intent.by_a_program)
        if not (is_due and is_free and skills.by_name and self._settings.files is None):
            return False
        if not (skill := choose_skill(skills.by_name.values(), run.goal, client)):
            return False
        if not skill.is_saved:
            yield HandedOver(usage=client.take_side_usage())
            reading = CallTool(tool_name=READ_SKILL, input={"name": skill.name})
            yield Decided(action=reading, by_rule=True, strategy="skill")
            return True
        try:
            if use := fit_skill(skill, run.goal, client, self._task(run, intent).day, box.state):
                yield SkillChosen(skill=use, usage=client.take_side_usage())
        except SetupError as error:
            yield SkillDropped(reason=str(error))
        return False

    def _apply_checks(self, decided: Decided, run: RunState) -> Decided | Rejected:
        """The user's own. A result that fails goes to the general loop, with its draft."""
        action = decided.action
        if not isinstance(action, FinalAnswer) or decided.cut:
            return decided
        if not (fault := self._dependencies.find_fault(run, action.answer)):
            return decided
        if sum(step.slip == _FAILED_CHECK for step in run.steps if step.number > run.forgiven) > 1:
            reason = f"The result kept failing a check: {fault}"
            return Decided(action=GiveUp(reason=reason), by_rule=True, usage=decided.usage)
        failure = Failure(error_code=_FAILED_CHECK, message=fault)
        return Rejected(text=written(action, decided.why), error=failure, usage=decided.usage)

    def _intent(self, run: RunState) -> Intent:
        dependencies, snapshot = self._dependencies, _snapshot(run)
        paths, named = dependencies.box.paths, {}
        if dependencies.sees_files:
            files = first_files(paths)[0] if snapshot.files is None else snapshot.files
            named = named_files(run.typed, paths, files)
        if self._jobs is not None:
            everything = tuple(path for places in named.values() for path in places)
            return Intent(jobs=self._jobs, to_change=everything)
        if self._may_be_composed and is_by_a_program(self._client, run.typed):
            return Intent(jobs=("reply",), by_a_program=True)
        stages = any(tool.stages_changes for tool in dependencies.tools.values())
        if not (dependencies.sees_files or stages or self._notes):  # there is no other job to do
            if dependencies.own_tools:
                return Intent(jobs=("use_tools",))
            if self._output:
                return Intent(jobs=("reply",))
        earlier = [turn.source for turn in _turns(run)]
        present = {name: at for name, at in named.items() if paths.at(at[0]).exists()}
        missing = [places[0] for name, places in named.items() if name not in present]
        own, protected = dependencies.own_tools, protected_files(run.typed, paths)
        return read_intent(self._client, run.typed, earlier, present, own, missing, protected)

    def _is_a_follow_up(self, run: RunState, intent: Intent) -> bool:
        """A reply and the general loop see the turns themselves."""
        by_strategy = self._dependencies.aids.first_look and self._dependencies.sees_files
        on_files = set(intent.jobs) & {"look_up", "edit", "create", "organise"}
        return bool(by_strategy and on_files and _turns(run)) and not (
            intent.is_open or intent.several_steps or run.restated
        )

    def _keep_notes(self, run: RunState, intent: Intent) -> Iterator[Event]:
        if self._notes and self._may_keep_notes and not run.remembered:
            yield from remember(
                self._client, self._notes, dictated(self._client, run.typed, intent)
            )
        elif not run.remembered and set(intent.jobs) != {"remember"}:
            yield Recalled(problems=(self._why_not_kept,))

    def _may_be_an_update(self, run: RunState, intent: Intent) -> bool:
        """With no memory to keep it in, news about what a file holds is offered as an edit.

        The Grant stays that of a note, so the edit asks.
        """
        may_edit = not self._dependencies.box.paths.permissions.read_only
        if self._notes or self._jobs or not (may_edit and self._dependencies.aids.first_look):
            return False
        ranking = Context(self._task(run, intent), self._dependencies).ranking
        return bool(run.attempts() or ranking.named) or ranking.leads_to_a_file

    def _receipt(self, run: RunState) -> FinalAnswer | GiveUp:
        if not run.remembered:
            return GiveUp(reason=self._why_not_kept)
        if self._output:
            return GiveUp(reason="The note was kept, but this goal has no typed answer.")
        lines = (prompts.REMEMBERED.format(text=note.text) for note in run.remembered)
        return FinalAnswer(answer=self._dependencies.box.policy.filter_answer("\n".join(lines)))

    @property
    def _may_be_composed(self) -> bool:
        """Whether a front end may have written the goal, or pasted other text into it."""
        goal = self._settings.goal.strip()
        return self._settings.relayed and "\n" in goal and len(goal) > _LONGEST_TYPED

    @property
    def _may_keep_notes(self) -> bool:
        read_only = self._dependencies.box.paths.permissions.read_only or self._settings.dry_run
        return not (read_only or self._may_be_composed)

    @property
    def _why_not_kept(self) -> str:
        if not self._notes:
            return prompts.NO_MEMORY
        return prompts.PASTED_NOTE if self._may_be_composed else prompts.READ_ONLY_NOTE

    def _recall(self, run: RunState) -> Iterator[Event]:
        if self._notes and not (run.count or run.notes):
            room = Budget(self._client.profile.notes, self._client.model.count)
            recalled = self._notes.recalled(run.goal, room)
            if recalled.notes or recalled.problems:
                yield recalled

    def _task(self, run: RunState, intent: Intent) -> Task:
        settings, snapshot, dependencies = self._settings, _snapshot(run), self._dependencies
        kept = (Known(text=note.text, kind="fact", id=note.id) for note in run.remembered)
        known = {
            note.id or index: note
            for index, note in enumerate([*run.notes, *kept, *snapshot.known])
        }
        return Task(
            goal=run.goal,
            intent=intent,
            day=dependencies.box.today or snapshot.day or date.today(),
            files=snapshot.files,
            known=tuple(known.values()),
            output=self._output,
            temperature=settings.temperature,
            seed=settings.seed,
            job_is_given=self._jobs is not None,
        )

    def _worker_for(
        self, run: RunState, intent: Intent
    ) -> "Generator[Event, None, Solver | Planner | SkillFollower]":
        if run.skill and not _was_sent_back(run):
            self._is_planning = True
            return SkillFollower(run.skill, self._dependencies)
        # The strategies are slow to import, and the model can read the goal without them.
        from onbelay.runtime.strategies.planning.plan import Planner
        from onbelay.runtime.strategies.solver import Solver

        settings, dependencies, task = self._settings, self._dependencies, self._task(run, intent)
        is_free = settings.plan is None and dependencies.aids.first_look and not run.count
        is_free = is_free and not (self._output or dependencies.own_tools or _was_sent_back(run))
        solver, parts = Solver(Context(task, dependencies)), tuple[Part, ...]()
        has_own = dependencies.extensions.strategies  # they see the whole goal first
        if is_free and intent.several_steps and not (run.plan or has_own):
            yield from solver.interpret(run)
            parts = () if run.interpretation else cut_into_parts(solver.context)
        is_planned = settings.plan or run.plan or (is_free and wants_a_plan(run.goal, intent))
        if parts or (is_planned and not _was_sent_back(run)):
            self._is_planning = True
            return Planner(task, dependencies, bool(settings.plan), self._jobs is None, parts)
        return solver


def _was_sent_back(run: RunState) -> bool:
    return bool(run.sent_back) or any(step.slip == _FAILED_CHECK for step in run.steps)


def _snapshot(run: RunState) -> Snapshot:
    return run.start.grounds or Snapshot()


def _turns(run: RunState) -> list[Known]:
    return [note for note in _snapshot(run).known if note.kind == "turn"]
