"""The general loop: the model sees the tools and every step so far, and chooses the next action."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from onbelay.models.errors import AmbiguousDate, ModelError
from onbelay.models.model import Completion, Message, Request
from onbelay.models.typed.extraction import Extracted
from onbelay.runtime.actions import Action, AskHuman, FinalAnswer, GiveUp, calling, calls_of
from onbelay.runtime.checks.actions import doubt_about_figures, objection, sources_of
from onbelay.runtime.context import Context
from onbelay.runtime.intent.reading import read_intent
from onbelay.runtime.journal import wire
from onbelay.runtime.journal.events import Decided, Event, Rejected
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import own_tools, prompts
from onbelay.runtime.prompt.window import Window
from onbelay.runtime.strategies.answers.typed import extraction_for
from onbelay.runtime.strategies.general import ending, native
from onbelay.runtime.strategies.general.menu import Moves, schema_of
from onbelay.runtime.strategies.general.opening import native_system, opening_of, system_for
from onbelay.runtime.strategies.general.steering import is_fruitless, objection_to_tools, steer
from onbelay.runtime.strategies.general.toolset import READERS, offered_tools
from onbelay.tools.calling.calls import Failure
from onbelay.tools.calling.results import as_text
from onbelay.tools.text.display import some, writable


class GeneralLoop:
    def __init__(self, context: Context, run: RunState) -> None:
        self._context, self._client, self._task = context, context.client, context.task
        self._aids, intent = context.dependencies.aids, context.task.intent
        only = run.handed_over.tools if run.handed_over and not run.sent_back else ()
        is_simple = not (intent.several_steps or intent.changing_jobs or run.handed_over)
        if context.is_for_own_tools and is_simple and not intent.is_open:
            only = READERS
        self._tools = offered_tools(context, only if self._aids.narrowing else ())
        self.is_narrowed = len(self._tools) < len(offered_tools(context))
        """Whether it has a few tools. If it then gives up, it gets another turn with all."""
        self._is_on_files = context.dependencies.sees_files and not context.is_for_own_tools
        self._is_steered = self._aids.narrowing and (
            not self._is_on_files or (bool(only) and context.is_chain)
        )
        # With a few tools for writing, a small model would rather answer that it has written.
        self._writes_first = self.is_narrowed and self._is_on_files and bool(intent.changing_jobs)
        wording = prompts.ON_FILES if self._is_on_files else prompts.OFF_FILES
        wording = prompts.TO_WRITE if self._writes_first else wording
        has_orders = context.is_for_own_tools and bool(context.box.instructions)
        self._all_moves = Moves(
            self._tools,
            forbidden=has_orders and not self._task.output,
            parts=self._is_on_files and not self._writes_first,
        )
        system = native_system(context, self._all_moves, wording)
        self._is_native = system is not None
        system = system or Message("system", system_for(context, self._tools, wording))
        opening = opening_of(context, run.handed_over.reason if run.handed_over else "")
        self._window = Window(self._client, context.box.tools, system, opening)

    def decide(self, run: RunState) -> Iterator[Event]:
        if trimmed := self._window.trim(run):
            yield trimmed
        moves = self._moves(run)
        if moves.only_call:
            yield Decided(action=calling([moves.only_call]), by_rule=True, strategy="chain")
        else:
            yield self._judge(self._reply(run, moves), run)

    def _moves(self, run: RunState) -> Moves:
        context = self._context
        stored = any(attempt.outcome and attempt.outcome.stored_as for attempt in run.attempts())
        tools = [
            tool
            for tool in self._tools
            if (run.dropped if "dropped" in tool.needs else stored or "stored" not in tool.needs)
        ]
        if self._is_steered:
            moves = steer(context, tools, run)
        else:
            may_answer = not run.lacks(tools) and bool(run.changed() or not self._writes_first)
            moves = Moves(tools, may_answer, most_calls=self._client.profile.calls)
        is_hard = bool(self._task.intent.several_steps or run.handed_over or run.sent_back)
        return replace(
            moves,
            forbidden=self._all_moves.forbidden and not is_fruitless(run),
            why=context.is_for_own_tools,
            parts=self._all_moves.parts,
            needs_parts=is_hard,
        )

    def _reply(self, run: RunState, moves: Moves) -> Completion:
        task, number = self._task, run.decisions
        request = Request(
            self._window.messages(run),
            schema_of(moves, task.output),
            self._client.profile.reply,
            task.temperature,
            None if task.seed is None or task.seed < 0 else task.seed + number,
            decision=number,
            thinking=self._client.profile.thought,
            call_form=native.form_of(moves, task.output) if self._is_native else None,
        )
        reply = self._client.complete(request)
        return native.in_short_form(reply, self._context.box.tools) if self._is_native else reply

    def _judge(self, reply: Completion, run: RunState) -> Decided | Rejected:
        context, output = self._context, self._task.output
        code = "cut" if reply.cut else "invalid_action"
        as_written = None
        try:
            action = filtered(wire.read(reply.value), context)
            if reply.cut and not isinstance(action, FinalAnswer | GiveUp | AskHuman):
                raise ValueError
            if isinstance(action, FinalAnswer) and output and not reply.cut:
                code = "invalid_answer"
                fitted = _fitting(action.answer, run, context)
                action = FinalAnswer(answer=fitted.value)
                as_written = FinalAnswer(answer=fitted.as_written) if fitted.converted else None
        except AmbiguousDate as doubt:
            action = AskHuman(question=doubt.question)
        except ValueError as error:
            message = prompts.CUT if reply.cut else str(error)
            return self._rejected(reply, Failure(error_code=code, message=message))
        called = {call.tool_name for call in calls_of(action)}
        if self._is_native and (early := called.intersection(own_tools.ENDINGS)):
            message = own_tools.END_ALONE.format(name=min(early))
            return self._rejected(reply, Failure(error_code=code, message=message))
        self._check_names(action)
        if isinstance(action, GiveUp) and self._is_on_files:
            protected = chain(*ending.describe_protected(run, context))
            action = filtered(GiveUp(reason="\n".join([action.reason, *protected])), context)
        obeys = "forbidden" in reply.value  # which may sound like an apology
        context.clear_checks()
        if isinstance(action, FinalAnswer) and not (reply.cut or obeys):
            # A script's long form is the user's own word.
            is_held = self._is_on_files and "action" not in reply.value
            if is_held and (fault := ending.objection_to_ending(run, context)):
                return self._rejected(reply, fault)
            parts = reply.value.get("parts", []) if is_held else None
            action = ending.conclude(action, parts, run, context)
        if isinstance(action, FinalAnswer) and not obeys and self._needs_a_call(run):
            failure = Failure(error_code="unsupported", message=own_tools.CALL_FIRST)
            return self._rejected(reply, failure)
        if called and not run.steps and (unfit := objection_to_tools(self._tools, called, context)):
            return self._rejected(reply, unfit)
        claimed = as_written if as_written and isinstance(action, FinalAnswer) else action
        if not reply.cut and (fault := self._fault(claimed, run)):
            if (last_word := _last_word(action, fault, run)) is None:
                return self._rejected(reply, fault)
            action = last_word
        if self._aids.checks and (made_up := doubt_about_figures(action, run, context)):
            context.doubt(made_up)
        if isinstance(action, GiveUp) and run.handed_over and not run.changed():
            reasons = dict.fromkeys(filter(None, [run.handed_over.reason, action.reason]))
            action = GiveUp(reason="\n".join(reasons))
        return Decided(
            action=action,
            usage=reply.usage,
            why=context.box.policy.filter_answer(wire.reason_in(reply.value)),
            cut=reply.cut,
            checks=tuple(context.checks),
            doubt=context.first_doubt,
            loops_broken=reply.loops_broken,
            thought=context.box.policy.filter_answer(reply.thought) if reply.thought else "",
        )

    def _check_names(self, action: Action) -> None:
        """The grammar has only real ones, so another comes from a script."""
        tools = self._context.box.tools
        if missing := [call.tool_name for call in calls_of(action) if call.tool_name not in tools]:
            raise ModelError(
                f"The script calls {some(missing)}, but the agent has only {some([*tools], 30)}."
            )

    def _needs_a_call(self, run: RunState) -> bool:
        """For an answer at once, out of nothing: whether the goal is one for the user's tools."""
        context = self._context
        if run.steps or self._task.known or not (context.is_for_own_tools and self._aids.checks):
            return False
        own = context.dependencies.own_tools
        jobs = read_intent(self._client, run.typed, [], {}, own, []).jobs
        return "use_tools" in jobs or "look_up" in jobs

    def _fault(self, action: Action, run: RunState) -> Failure | None:
        if isinstance(action, FinalAnswer) and (missing := run.lacks(self._tools)):
            message = prompts.REQUIRED.format(names=some(missing))
            return Failure(error_code="required", message=message)
        if isinstance(action, FinalAnswer) and run.changed() and not self._task.output:
            return None  # code has reported the change
        return objection(action, run, self._context)

    def _rejected(self, reply: Completion, failure: Failure) -> Rejected:
        text = self._context.box.policy.filter_answer(writable(reply.text))
        return Rejected(text=text[:200] if reply.cut else text, error=failure, usage=reply.usage)


def filtered(action: Action, context: Context) -> Action:
    clean = context.box.policy.filter_answer
    match action:
        case FinalAnswer():
            return FinalAnswer(answer=clean(action.answer))
        case GiveUp():
            return GiveUp(reason=clean(action.reason))
        case AskHuman():
            return AskHuman(question=clean(action.question))
    return action


def _last_word(action: Action, fault: Failure, run: RunState) -> Action | None:
    """How the run ends if it has had this objection before, and has learnt nothing since."""
    codes = [step.rejection.error_code if step.rejection else "" for step in run.steps]
    if fault.error_code not in codes[-1:] and codes.count(fault.error_code) < 2:
        return None
    cause = fault.message.partition(". ")[0].rstrip(".")
    if isinstance(action, FinalAnswer):
        said = as_text(action.answer)
        return GiveUp(reason=f"The model's answer failed a check. {cause}. It said: {said}")
    return AskHuman(
        question=f"{cause.replace(' you ', ' ')}, which the model needs. What should it be?"
    )


def _fitting(answer: Any, run: RunState, context: Context) -> Extracted:
    """The answer as data that fits. A script may give an object as a string of JSON."""
    output = context.task.output
    if isinstance(answer, str) and output and output.schema.get("type") in ("object", "array"):
        with suppress(ValueError, RecursionError):
            answer = json.loads(answer)
    return extraction_for(context, run).settled(answer, sources_of(run, context), run.goal)
