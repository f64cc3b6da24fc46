"""A model as one run uses it: watched by the run's guard, and with its tokens counted."""

from collections.abc import Callable
from dataclasses import replace

from onbelay.models.errors import ContextOverflow
from onbelay.models.model import Completion, Message, Model, Progress, Request, Usage
from onbelay.runtime.limits import Guard
from onbelay.tools.errors import ToolError


class Voice:
    def __init__(self, model: Model, guard: Guard, on_progress: Callable[[Progress], None]) -> None:
        self.model, self._guard, self._on_progress = model, guard, on_progress
        self._side_usage = Usage()

    @property
    def context(self) -> int:
        return self.model.context

    def complete(self, request: Request) -> Completion:
        read = 0

        def watch(progress: Progress) -> None:
            nonlocal read
            read = progress.total if progress.phase == "reading" else read
            self._guard.check(progress.done + (read if progress.phase == "writing" else 0))
            self._on_progress(progress)

        self._guard.check()
        completion = self.model.complete(replace(request, watch=watch))
        self._guard.tokens += completion.usage.tokens
        return completion

    def write(self, prompt: str, field: str, max_tokens: int) -> tuple[str, bool]:
        """A side call for a tool."""
        schema = {"type": "object", "properties": {field: {"type": "string"}}, "required": [field]}
        try:
            reply = self.complete(Request([Message("user", prompt)], schema, max_tokens))
        except ContextOverflow as error:
            raise ToolError("too_large", str(error)) from None
        self._side_usage += reply.usage
        value = reply.value
        return str(value.get(field, "") if isinstance(value, dict) else value or ""), reply.cut

    def choose(self, prompt: str, options: list[str]) -> str:
        """A side call that picks one option."""
        schema = {
            "type": "object",
            "properties": {"answer": {"enum": options}},
            "required": ["answer"],
        }
        reply = self.complete(Request([Message("user", prompt)], schema))
        self._side_usage += reply.usage
        return str(reply.value["answer"])

    def take_side_usage(self) -> Usage:
        usage, self._side_usage = self._side_usage, Usage()
        return usage
