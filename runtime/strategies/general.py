"""The general loop: the model sees the tools and every step so far, and chooses the next action."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from onbelay.models.errors import AmbiguousDate, ModelError
from onbelay.models.grammar.signature import type_text
from onbelay.models.model import Completion, Request
from onbelay.models.typed.extraction import Extracted
from onbelay.models.typed.fields import asked
from onbelay.runtime.actions import Action, AskHuman, FinalAnswer, GiveUp, calling, calls_of
from onbelay.runtime.checks import claims
from onbelay.runtime.checks.actions import made_up_in, objection, sources_of
from onbelay.runtime.checks.answers import honest
from onbelay.runtime.context import Context
from onbelay.runtime.intent.reading import read_intent
from onbelay.runtime.journal import wire
from onbelay.runtime.journal.events import Decided, Event, Rejected
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import own_tools, prompts
from onbelay.runtime.prompt.signatures import signature
from onbelay.runtime.prompt.window import Window
from onbelay.runtime.recall.relevance import listed
from onbelay.runtime.strategies.answers.typed import extraction_for
from onbelay.runtime.strategies.menu import Menu
from onbelay.runtime.strategies.steering import Moves, Steering
from onbelay.runtime.strategies.toolset import most_relevant, offered_tools
from onbelay.tools.budget import Budget
from onbelay.tools.calls import Failure
from onbelay.tools.results import as_text
from onbelay.tools.text import some, writable

_OVERVIEW_TOKENS = 160


class GeneralLoop:
    def __init__(self, context: Context) -> None:
        self._context, self._client, self._task = context, context.client, context.task
        self._limits, self._aids = context.dependencies.limits, context.dependencies.aids
        self._tools = offered_tools(context)
        self._window = Window(
            *(self._client.model, context.box.tools, self._limits.max_reply_tokens),
            *(self._system(), self._opening()),
        )

    def decide(self, run: RunState) -> Iterator[Event]:
        if trimmed := self._window.trim(run):
            yield trimmed
        moves = Steering(self._context, self._tools, run).moves()
        if moves.only_call:
            yield Decided(action=calling([moves.only_call]), by_rule=True, strategy="chain")
        else:
            yield self._judge(self._reply(run, moves), run)

    def _system(self) -> str:
        # A result that is cut says itself how to get the rest.
        shown = [tool for tool in self._tools if "stored" not in tool.needs]
        own, output = [tool for tool in shown if not tool.needs], self._task.output
        chosen = most_relevant(own, self._task.goal) if self._aids.narrowing else own
        lines = [signature(tool) for tool in shown if tool.needs or tool in chosen]
        if others := [tool.name for tool in own if tool not in chosen]:
            budget = Budget(self._client.context // 20, self._client.model.count)
            lines.append(
                prompts.OTHER_TOOLS.format(names=budget.head(", ".join(others)).rstrip(", "))
            )
        if self._context.is_for_own_tools:
            return self._own_system("\n".join(lines))
        system = (prompts.SYSTEM if shown else prompts.SYSTEM_WITHOUT_TOOLS).format(
            tools="\n".join(lines),
            answer=type_text(asked(output.schema)) if output else "TEXT",
            **(prompts.SEVERAL if own else dict.fromkeys(prompts.SEVERAL, "")),
        )
        return self._context.system(system)

    def _own_system(self, tools: str) -> str:
        """A small window gets no examples."""
        output = self._task.output
        rest = own_tools.TOOLS.format(tools=tools)
        rest += own_tools.TYPED.format(answer=type_text(asked(output.schema))) if output else ""
        whole = self._context.system(own_tools.RULES + own_tools.EXAMPLES + rest)
        fits = Budget(self._client.context // 2, self._client.model.count).fits(whole)
        return whole if fits else self._context.system(own_tools.RULES + rest)

    def _opening(self) -> str:
        context, task, overview = self._context, self._task, ""
        if self._aids.overview and context.dependencies.sees_files:
            budget = Budget(
                min(_OVERVIEW_TOKENS, context.client.context // 16), context.client.model.count
            )
            with_data = bool(set(task.intent.changing_jobs) - {"create"})
            overview = context.box.policy.filter_result(context.overview.text(budget, with_data))
        return prompts.OPENING.format(
            today=prompts.TODAY.format(today=task.day),
            overview=overview,
            notes=listed(task.known),
            goal=task.goal,
        )

    def _reply(self, run: RunState, moves: Moves) -> Completion:
        task, number, menu = self._task, run.decisions, Menu(self._context, run)
        request = Request(
            self._window.messages(run),
            menu.schema(moves),
            self._limits.max_reply_tokens,
            task.temperature,
            None if task.seed is None or task.seed < 0 else task.seed + number,
            decision=number,
        )
        return self._client.complete(request)

    def _judge(self, reply: Completion, run: RunState) -> Decided | Rejected:
        context, output = self._context, self._task.output
        code = "cut" if reply.cut else "invalid_action"
        as_written = None
        try:
            built_in = [tool.name for tool in self._tools if tool.needs]
            action = filtered(wire.read(reply.value, built_in), context)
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
        self._check_names(action)
        written, action = action, self._grounded(action, run)
        left_out = [call for call in calls_of(written) if call not in calls_of(action)]
        obeys = "forbidden" in reply.value  # which may sound like an apology
        if isinstance(action, FinalAnswer) and not (reply.cut or obeys):
            action = honest(action, run, context)
        if calls_of(action) and (name := self._imagined_tool(wire.reason_in(reply.value), run)):
            message = own_tools.NO_SUCH_TOOL.format(name=name)
            return self._rejected(reply, Failure(error_code="unknown_tool", message=message))
        if isinstance(action, FinalAnswer) and not obeys and self._needs_a_call(run):
            failure = Failure(error_code="unsupported", message=own_tools.CALL_FIRST)
            return self._rejected(reply, failure)
        claimed = as_written if as_written and isinstance(action, FinalAnswer) else action
        if not reply.cut and (fault := self._fault(claimed, run)):
            if (ending := _last_word(action, fault, run)) is None:
                return self._rejected(reply, fault)
            action = ending
        return Decided(
            action=action,
            usage=reply.usage,
            why=context.box.policy.filter_answer(wire.reason_in(reply.value)),
            cut=reply.cut,
            left_out=tuple(left_out),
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
        return "use_tools" in read_intent(self._client, run.typed, [], {}, own, []).jobs

    def _imagined_tool(self, why: str, run: RunState) -> str | None:
        """A model that wants a tool which it lacks is forced by the grammar to call another."""
        name = why.partition(" ")[0]
        if "_" not in name or not name.isidentifier():
            return None
        known = "\n".join([*map(signature, self._tools), sources_of(run, self._context)])
        return None if name in known else name

    def _fault(self, action: Action, run: RunState) -> Failure | None:
        if isinstance(action, FinalAnswer) and (missing := run.lacks(self._tools)):
            message = prompts.REQUIRED.format(names=some(missing))
            return Failure(error_code="required", message=message)
        if isinstance(action, FinalAnswer) and run.changed() and not self._task.output:
            return None  # code has reported the change
        return objection(action, run, self._context)

    def _grounded(self, action: Action, run: RunState) -> Action:
        """Of several calls, those that wait for a result or that nobody asked for are left out."""
        calls, context = calls_of(action), self._context
        if not calls[1:] or not self._aids.checks:
            return action
        calls = tuple(call for call in calls if not made_up_in(call, run, context)) or calls
        own = {
            tool.name: tool.parameters.get("required", ()) for tool in self._tools if not tool.needs
        }
        first, sources = calls[0], f"{run.goal}\n{run.results_text()}"
        return calling(
            [
                call
                for call in calls
                if call.tool_name not in own
                or (
                    (call.tool_name == first.tool_name or bool(run.attempts()))
                    and not claims.has_no_source(call, first, sources, own[call.tool_name])
                )
            ]
        )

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
