"""Working on one task: its job's strategies in turn, and then the general loop."""

from collections.abc import Callable, Iterator
from functools import cached_property

from onbelay.runtime.actions import Action, AskHuman, FinalAnswer, GiveUp, calling, calls_of
from onbelay.runtime.checks.evidence import cleaned
from onbelay.runtime.checks.report import left_unchanged, outcome_of_changes
from onbelay.runtime.context import Context, Task
from onbelay.runtime.jobs import FUNCTIONS, Intent, Job
from onbelay.runtime.journal.events import (
    Decided,
    Escalated,
    Event,
    GoalInterpreted,
    HandedOver,
    Rejected,
)
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt.way_out import NeedsMore
from onbelay.runtime.recall.relevance import cited
from onbelay.runtime.strategies.analysis import analysis
from onbelay.runtime.strategies.answers.arithmetic import arithmetic
from onbelay.runtime.strategies.answers.look_up import from_notes, look_up
from onbelay.runtime.strategies.answers.typed import typed
from onbelay.runtime.strategies.chain import chain
from onbelay.runtime.strategies.changes.create import create
from onbelay.runtime.strategies.changes.edit import edit
from onbelay.runtime.strategies.changes.passage import copy_passage
from onbelay.runtime.strategies.changes.tables.labels import label_rows
from onbelay.runtime.strategies.changes.tables.split import split_table
from onbelay.runtime.strategies.custom import custom
from onbelay.runtime.strategies.general.loop import GeneralLoop, filtered
from onbelay.runtime.strategies.interpretation import interpret
from onbelay.runtime.strategies.map import each_file
from onbelay.runtime.strategies.organising.organise import copies, organise
from onbelay.runtime.strategies.reply import (
    CutAnswer,
    from_files,
    general_knowledge,
    plain_reply,
    reply,
)
from onbelay.runtime.strategies.steps import Failed, Steps, ToGeneralLoop, Unclear

Solve = Callable[[Context, RunState], Steps]
STRATEGIES: dict[Job, tuple[Solve, ...]] = {
    "reply": (typed, arithmetic, from_files, reply),
    "look_up": (arithmetic, from_notes, each_file, chain, analysis, look_up, general_knowledge),
    "edit": (edit,),
    "create": (each_file, chain, analysis, copies, create),
    "organise": (organise,),
}
SHAPES: dict[str, tuple[Solve, ...]] = {
    "copy_passage": (copy_passage,),
    "move_passage": (copy_passage,),
    "classify_rows": (label_rows,),
    **dict.fromkeys(("create_table", "convert_table", "merge_table"), (create,)),
    "split_table": (split_table,),
}
"""By the function that the goal's interpretation names. They come before those of its job."""
_LEAST_STEPS = 4


class Solver:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._steps: Iterator[Decided | HandedOver] | None = None
        self._general: GeneralLoop | None = None
        self._has_interpreted = False

    def decide(self, run: RunState) -> Iterator[Event]:
        """Ends with Decided or Rejected."""
        for event in self._next(run):
            yield self._finished(event) if isinstance(event, Decided | Rejected) else event

    def interpret(self, run: RunState) -> Iterator[GoalInterpreted]:
        """Once, for a goal on files. One that is then said in one step may take a short cut."""
        context, job = self.context, self._job
        is_due = not (self._has_interpreted or run.interpretation or run.changed())
        self._has_interpreted = True
        is_on_files = job in FUNCTIONS.values() and context.dependencies.sees_files
        if is_due and job and is_on_files and (found := interpret(context, job)):
            found = found.model_copy(
                update={"meaning": context.box.policy.filter_answer(found.meaning)}
            )
            yield GoalInterpreted(interpretation=found, usage=context.client.take_side_usage())

    def _next(self, run: RunState) -> Iterator[Event]:
        is_open = not (run.handed_over or run.sent_back) and all(s.by_rule for s in run.steps)
        if is_open and self._steps is None:
            yield from self.interpret(run)
        if is_open and (short_cut := self._by_strategy(run)):
            yield short_cut
            if isinstance(short_cut, Decided):
                return
        if larger := self.context.dependencies.larger:
            if not run.escalated:
                yield Escalated(model=larger.name)
            self.context.client.model = larger
        self._general = self._general or GeneralLoop(self.context, run)
        for event in self._general.decide(run):
            if (
                isinstance(event, Decided)
                and isinstance(event.action, GiveUp)
                and self._general.is_narrowed
            ):
                yield HandedOver(reason=event.action.reason, usage=event.usage)
                self._general = None
                yield from self._next(run)
                return
            yield event

    def _by_strategy(self, run: RunState) -> Decided | HandedOver | None:
        """After a resume, the strategies start again, and get the recorded results."""
        is_long = self.context.task.intent.several_steps and not run.interpretation
        if not ((self._job and not is_long) or self._first):
            return None
        last = run.attempts(run.steps[-1:])
        if run.changed() and (left := left_unchanged(run, self.context)):
            return HandedOver(reason=left)
        if run.changed() or any(attempt.error_code == "declined" for attempt in last):
            ending = outcome_of_changes(run, self.context)
            is_typed = self.context.task.output and isinstance(ending, FinalAnswer)
            return None if is_typed else Decided(action=ending, by_rule=True)
        self._steps = self._steps or self._in_turn(run)
        return next(self._steps, None)

    @cached_property
    def _may_take_short_cuts(self) -> bool:
        dependencies, limits = self.context.dependencies, self.context.dependencies.limits
        most = min(limits.max_steps, limits.max_tool_calls or limits.max_steps)
        is_barred = self.context.task.intent.barred or most < _LEAST_STEPS
        is_required = any(tool.required for tool in dependencies.tools.values() if not tool.needs)
        return dependencies.aids.first_look and not (is_barred or is_required)

    @cached_property
    def _first(self) -> tuple[Solve, ...]:
        """The strategies that come before those of its job."""
        task = self.context.task
        if task.intent.by_a_program:
            return (typed, plain_reply)
        has_own = self.context.dependencies.extensions.strategies and not task.output
        return (custom,) if has_own and self._may_take_short_cuts else ()

    @cached_property
    def _job(self) -> Job | None:
        """The Intent's, if strategies may do it."""
        dependencies, intent = self.context.dependencies, self.context.task.intent
        job = _only_job(intent) if self._may_take_short_cuts and not intent.by_a_program else None
        # The model may take a question for one of the user's tools as small talk.
        is_for_own = dependencies.own_tools and (job == "reply" or not dependencies.sees_files)
        return None if is_for_own else job

    def _ways(self, run: RunState) -> Iterator[tuple[Task, tuple[Solve, ...]]]:
        """Each reading of the goal, with its strategies."""
        task, found = self.context.task, run.interpretation
        if not found:
            job = None if task.intent.several_steps else self._job
            yield task, (*self._first, *(STRATEGIES[job] if job else ()))
            return
        if self._first:
            yield task, self._first
        if own := SHAPES.get(found.function):
            yield task.read_as(found, found.jobs[0]), own
        for job in found.jobs:
            yield (
                task.read_as(found, job),
                tuple(s for s in STRATEGIES[job] if s not in (own or ())),
            )

    def _in_turn(self, run: RunState) -> Iterator[Decided | HandedOver]:
        """If no reading leads to a result, the first one's ending counts."""
        endings = []
        for task, strategies in list(self._ways(run)):
            self.context.turn_to(task)
            try:
                for strategy in strategies:
                    yield from self._follow(strategy(self.context, run), strategy.__name__, run)
            except NeedsMore:
                yield HandedOver()
            except ToGeneralLoop as leaving:
                yield HandedOver(tools=leaving.tools)
            except (Unclear, Failed) as ending:
                endings.append(ending)
        said = self.context.box.policy.filter_answer(str(endings[0])) if endings else ""
        if endings and isinstance(endings[0], Unclear):
            choices = tuple(map(self.context.box.policy.filter_answer, endings[0].choices))
            yield Decided(action=AskHuman(question=said), by_rule=True, choices=choices)
        elif endings and not (
            self.context.dependencies.sees_files or self.context.dependencies.larger
        ):
            yield Decided(action=GiveUp(reason=said), by_rule=True)
        yield HandedOver(reason=said)

    def _follow(self, steps: Steps, name: str, run: RunState) -> Iterator[Decided]:
        context, attempts = self.context, None
        context.clear_checks()
        while True:
            with context.client.offering(context.way_out):
                try:
                    action = next(steps) if attempts is None else steps.send(attempts)
                except StopIteration:
                    return
            checks = self._take_checks(action)
            if new := _not_yet_made(action, run):
                cut, new = isinstance(new, CutAnswer), filtered(new, context)
                decided = Decided(action=new, by_rule=True, strategy=name, cut=cut)
                yield decided.model_copy(update=checks)
            attempts = _attempts_of(action, run)

    def _take_checks(self, action: Action) -> dict[str, object]:
        """They hold for one change or answer, and not for what is tried after it."""
        context, clean = self.context, self.context.box.policy.filter_answer
        risks = (context.box.tools[call.tool_name].risk for call in calls_of(action))
        if not ("write" in risks or isinstance(action, FinalAnswer)):
            return {}
        found = context.task.interpretation
        if self._job and self._job not in context.task.intent.jobs:
            context.doubt(f"The request may also mean: {found.describe(self._job)}.")
        if (context.task.intent.several_steps and found.jobs) or context.task.is_reworded:
            context.doubt("The request may take more steps than this one.")
        checks = tuple(cleaned(one, clean) for one in dict.fromkeys(context.checks))
        doubt = clean(context.first_doubt)
        context.clear_checks()
        return {"checks": checks, "doubt": doubt}

    def _finished(self, event: Decided | Rejected) -> Decided | Rejected:
        task, usage = self.context.task, event.usage + self.context.client.take_side_usage()
        update: dict[str, object] = {"usage": usage}
        action = event.action if isinstance(event, Decided) else None
        if isinstance(action, FinalAnswer) and isinstance(action.answer, str) and not task.output:
            update["action"] = FinalAnswer(answer=cited(action.answer, task.goal, task.known))
        return event.model_copy(update=update)


def _only_job(intent: Intent) -> Job | None:
    """The one that a strategy can do, beside keeping a note and looking something up for it."""
    jobs = intent.jobs[1:] if intent.jobs[:1] == ("remember",) else intent.jobs
    if intent.is_open or intent.has_separate_jobs:
        return None
    if "use_tools" in jobs or "remember" in jobs:
        return None
    return next(iter(intent.changing_jobs), "look_up" if "look_up" in jobs else "reply")


def _not_yet_made(action: Action, run: RunState) -> Action | None:
    if not (calls := calls_of(action)):
        return action
    before = [attempt.call for attempt in run.attempts()]
    new = [call for call in calls if call not in before]
    return calling(new) if new else None


def _attempts_of(action: Action, run: RunState) -> list[Attempt]:
    attempts = run.attempts()
    return [next(a for a in attempts if a.call == call) for call in calls_of(action)]
