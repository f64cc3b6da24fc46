"""A model as one run uses it: watched by the run's guard, and with its tokens counted."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from onbelay.models.errors import ContextOverflow
from onbelay.models.grammar.schema import Schema
from onbelay.models.model import Completion, Message, Model, Progress, Request, Usage
from onbelay.runtime.journal.exchanges import ExchangeLog
from onbelay.runtime.limits import Guard
from onbelay.tools.errors import ToolError

ANY_TEXT = "(?s:.+)"


class ModelClient:
    def __init__(
        self,
        model: Model,
        guard: Guard,
        log: ExchangeLog,
        on_progress: Callable[[Progress], None],
        prefixes: Path,
    ) -> None:
        self.model, self.guard, self.log, self._on_progress = model, guard, log, on_progress
        self._prefixes, self._side_usage = prefixes, Usage()

    @property
    def context(self) -> int:
        return self.model.context

    def complete(self, request: Request, shown: Progress | None = None) -> Completion:
        """With `shown`, that is reported in place of the tokens."""
        read = 0

        def watch(progress: Progress) -> None:
            nonlocal read
            read = progress.total if progress.phase == "reading" else read
            self.guard.check(progress.done + (read if progress.phase == "writing" else 0))
            answer = _answer_so_far(request, progress.text)
            answer = answer and self.log.clean(answer)
            self._on_progress(shown or replace(progress, answer=answer))

        self.guard.check()
        started = time.time()
        prefixes = None if shown else self._prefixes  # a map's system message quotes the goal
        completion = self.model.complete(replace(request, watch=watch, prefixes=prefixes))
        self.log.note(self.model, request, completion, started)
        self.guard.tokens += completion.usage.tokens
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

    def fill(
        self, system: str, text: str, schema: Schema, among: tuple[int, int] | None = None
    ) -> Any:
        """A side call for JSON. None if the prompt or the reply is too long."""
        request = Request([Message("system", system), Message("user", text)], schema)
        try:
            reply = self.complete(request, Progress("mapping", *among) if among else None)
        except ContextOverflow:
            return None
        self._side_usage += reply.usage
        return None if reply.cut else reply.value

    def say(self, system: str, turns: Sequence[str], pattern: str, max_tokens: int) -> str | None:
        """A side call for plain text. None if the prompt or the reply is too long."""
        messages = [Message("assistant" if i % 2 else "user", t) for i, t in enumerate(turns)]
        messages.insert(0, Message("system", system))
        if self.model.measure(messages) + max_tokens > self.context:
            return None
        reply = self.complete(Request(messages, {"type": "string"}, max_tokens, pattern=pattern))
        self._side_usage += reply.usage
        return None if reply.cut else str(reply.value)

    def choose(self, prompt: str, options: list[str]) -> str:
        """A side call that picks one option."""
        return str(self._pick(prompt, options).value["answer"])

    def odds(self, question: str) -> float:
        """A side call for the log odds of a yes."""
        reply = self._pick(question, ["Yes", "No"])
        yes = reply.value["answer"] == "Yes"
        other = (
            f.odds for f in reply.forks if f.start.endswith(("N", "No") if yes else ("Y", "Yes"))
        )
        return math.log(max(other, default=1e-6)) * (-1 if yes else 1)

    def _pick(self, prompt: str, options: list[str]) -> Completion:
        schema = {
            "type": "object",
            "properties": {"answer": {"enum": options}},
            "required": ["answer"],
        }
        reply = self.complete(Request([Message("user", prompt)], schema))
        self._side_usage += reply.usage
        return reply

    def take_side_usage(self) -> Usage:
        usage, self._side_usage = self._side_usage, Usage()
        return usage


def _answer_so_far(request: Request, text: str) -> str:
    if request.decision is not None and text.startswith('{"answer": "'):
        with suppress(ValueError):
            return str(from_json(text, allow_partial="trailing-strings").get("answer", ""))
    return text if request.pattern == ANY_TEXT else ""
