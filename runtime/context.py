"""A run's state as a prompt. It grows only at its end, so no token is read twice."""

from collections.abc import Mapping

from onbelay.models.model import Message, Model
from onbelay.runtime import prompts
from onbelay.runtime.exits import stale_steps
from onbelay.runtime.limits import Stop
from onbelay.runtime.state import RunState, Step
from onbelay.tools.budget import Budget
from onbelay.tools.results import as_text
from onbelay.tools.tool import Tool

REMIND_EVERY = 4


class Context:
    def __init__(self, model: Model, tools: Mapping[str, Tool], reply_tokens: int) -> None:
        self._model, self._tools = model, tools
        self.room = model.context - min(reply_tokens, model.context // 5)
        """The most tokens for a prompt. The rest of the window is kept for the reply."""
        self._brief = Budget(min(model.context // 20, 200), model.count)

    def messages(self, run: RunState, dropped: int | None = None) -> list[Message]:
        dropped = run.dropped if dropped is None else dropped
        opening = run.start.opening + (prompts.DROPPED.format(dropped=dropped) if dropped else "")
        messages = [Message("system", run.start.system), Message("user", opening)]
        explained: set[str] = set()
        for step in run.steps[dropped:]:
            observation = self._observation(run, step, explained)
            messages += [Message("assistant", step.text), Message("user", observation)]
        return messages

    def steps_to_drop(self, run: RunState) -> int:
        """Each cut costs a re-read, so it frees half of the room that steps can have."""

        def size(dropped: int) -> int:
            return self._model.measure(self.messages(run, dropped))

        if size(run.dropped) <= self.room:
            return run.dropped
        last = len(run.steps) - 1
        target = (size(len(run.steps)) + self.room) // 2
        dropped = next((n for n in range(run.dropped + 1, last) if size(n) <= target), last)
        if size(dropped) > self.room:
            raise Stop(
                "limit",
                f"The goal and the last step no longer fit the window of {self._model.context} "
                "tokens. Raise the context.",
            )
        return dropped

    def _observation(self, run: RunState, step: Step, explained: set[str]) -> str:
        outcomes = [(a.call, a.outcome) for a in step.attempts.values() if a.outcome]
        results = [(call.tool_name, outcome.result) for call, outcome in outcomes]
        text = "\n".join(
            prompts.RESULT.format(name=name, text=as_text(result.content))
            if result.status == "ok"
            else prompts.ERROR.format(code=result.error_code, message=result.message)
            for name, result in ([("", step.rejection)] if step.rejection else results)
        )
        for call, outcome in outcomes:
            tool = self._tools.get(call.tool_name)
            bad = outcome.result.status == "error" and outcome.result.error_code == "invalid_input"
            if tool and bad and tool.manual and tool.name not in explained:
                explained.add(tool.name)
                manual = self._brief.scaled(3).head(tool.manual)
                text += prompts.MANUAL.format(name=tool.name, manual=manual)
        if stale_steps(RunState(run.start, steps=run.steps[: step.number], dropped=run.dropped)):
            text += prompts.REPEATED
        # A small model answers whatever it read last, so the goal comes again after a long result.
        long = not self._brief.scaled(0.15).fits(text) and not step.rejection
        if (long or step.number % REMIND_EVERY == 0) and self._brief.fits(run.start.goal):
            text += prompts.REMINDER.format(goal=run.start.goal)
        return text
