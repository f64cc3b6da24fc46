"""A model behind a server. Whatever the server promises, each reply is validated here."""

import json
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from onbelay.models.errors import ContextOverflow, ModelError
from onbelay.models.grammar.schema import Schema, record
from onbelay.models.grammar.shape import Shape
from onbelay.models.model import Completion, Message, Model, Progress, Request, Usage, check_request
from onbelay.models.remote.checked_text import CheckedText
from onbelay.models.remote.connection import Refused, Tick
from onbelay.models.remote.grammars import as_lark, portable, to_gbnf
from onbelay.models.remote.server import Query, Server
from onbelay.models.window import LARGE_WINDOW, SMALL_WINDOW

MOST_STEERS = 24
REASONING_TOKENS = 2048
CHOOSE = "\n\nYour reply so far is {text}. Choose what comes next in it, out of {choices}."
START_WITH = "\n\nStart your reply with exactly this, and go on from there:\n{text}"
_WIDEST_TOKEN = 32  # characters
_CHOICE_TOKENS = 80
_START_TOKENS = 2
_log = logging.getLogger("onbelay")


class ServedModel(Model):
    """Made by `load_model`. Threads may share it."""

    def __init__(self, name: str, server: Server, context: int | None) -> None:
        if context and server.window and context > server.window:
            raise ModelError(
                f"The server holds {server.window} tokens for {server.model}, not {context}. "
                "Lower the context, or start the server with a larger window."
            )
        self.name, self.server = name, server
        self.context = context or min(LARGE_WINDOW, server.window or SMALL_WINDOW)
        self._may_shrink = server.takes_window and not context
        self.recipe = {"name": name, "url": server.connection.url, "context": context}
        self.spare_tokens = 0
        """For a model that the server cannot keep from reasoning."""
        self._is_closed = False
        self._continues = True if server.takes_gbnf else None
        self._said: set[str] = set()
        if not server.takes_gbnf:
            self.warn(
                f"{server.kind} takes a JSON Schema but no grammar, so replies in plain text are "
                "checked and corrected here."
            )
        if not (context or server.window):
            self.warn(
                f"The server does not say how large its window is, so {SMALL_WINDOW} tokens are "
                "assumed. State it with --context."
            )
        if server.takes_window:
            server.window = self.context

    def complete(self, request: Request) -> Completion:
        if self._is_closed:
            raise ModelError(f"{self.name} was closed. Load it again.")
        try:
            return _Exchange(self, request).completion()
        except (KeyError, TypeError, AttributeError) as error:
            raise self.server.connection.broken(f"a reply of an unknown form: {error}") from None
        except Refused as refusal:
            # Servers have no common code for either.
            if self._may_shrink and "memory" in refusal.said and self.context > SMALL_WINDOW:
                self.context = self.server.window = max(self.context // 2, SMALL_WINDOW)
                self.warn(f"The server is short of memory, so the window is {self.context} tokens.")
                return self.complete(request)
            if "context" in refusal.said and refusal.status in (200, 400, 413, 500):
                raise ContextOverflow(
                    f"The prompt does not fit the server's window ({refusal.said}). Shorten the "
                    "prompt, or give the server a larger window and state it with --context."
                ) from None
            raise

    def count(self, text: str) -> int:
        return self.server.count(text)

    def measure(self, messages: Sequence[Message]) -> int:
        return self.server.measure(messages)

    def close(self) -> None:
        self._is_closed = True

    def can_continue(self, tick: Tick) -> bool:
        """Whether the server goes on from a reply's start, or ends that turn and opens another.

        That hangs on the model's template. The length of the prompt shows it.
        """

        def size(start: str) -> int:
            query = Query([Message("user", "Count.")], 1, 0, None, start)
            return max((c.prompt_tokens or 0 for c in self.server.stream(query, tick)), default=0)

        if self._continues is None:
            try:
                self._continues = 0 < size("1") - size("") <= _START_TOKENS
            except Refused:
                self._continues = False
        return self._continues

    def warn(self, text: str) -> None:
        """Once."""
        if text not in self._said:
            self._said.add(text)
            _log.warning(text)


class _Exchange:
    """One request, which may take several queries."""

    def __init__(self, model: ServedModel, request: Request) -> None:
        self._model, self._server, self._request = model, model.server, request
        self._started, self._reading_seconds, self._usage = time.perf_counter(), 0.0, Usage()
        self._progress = Progress("reading", 0, 0)
        self._size = model.measure(request.messages)
        check_request(request, self._size, model.context)
        most = min(request.max_tokens, model.context - self._size)
        self._query = Query(request.messages, most, request.temperature, request.random_seed)

    def completion(self) -> Completion:
        if self._request.is_plain_text:
            text, cut = self._plain_text()
            value = text
        else:
            value, cut = self._json(self._query, self._request.schema)
            text = json.dumps(value, ensure_ascii=False)
        return Completion(
            text,
            value,
            replace(self._usage, seconds=time.perf_counter() - self._started),
            cut,
            prompt=self._server.prompt(self._request.messages),
            reading_seconds=self._reading_seconds,
        )

    def _json(self, query: Query, schema: Schema) -> tuple[Any, bool]:
        sent = portable(schema)
        text, cut = self._ask(replace(query, schema=sent), lambda more: True)
        try:
            value = from_json(text, allow_inf_nan=False, allow_partial=cut and "trailing-strings")
            return (value if cut else Shape(sent, formats=False).parse(value)), cut
        except ValueError as fault:
            if cut and text.lstrip()[:1] in '{["':
                return None, True
            raise ModelError(
                f"The server at {self._server.connection.url} ignored the JSON Schema that it was "
                f"sent ({fault}). Use one with structured output, such as llama-server or Ollama."
            ) from None

    def _plain_text(self) -> tuple[str, bool]:
        """Where the reply leaves the grammar, it is put back on it, and goes on from there."""
        lark = as_lark(self._request.pattern, self._request.grammar)
        reply, query = CheckedText(lark), self._query
        if self._server.takes_gbnf:
            query = replace(query, gbnf=to_gbnf(lark))
        else:
            reply.add_forced()
        for _ in range(MOST_STEERS):
            if reply.is_finished:
                break
            cut = self._go_on(reply, query)
            if cut or reply.is_whole:
                return reply.text, cut
            if not self._steer(reply):
                break
            left = self._query.max_tokens - self._server.count(reply.text)
            query = replace(self._query, max_tokens=max(left, 1))
        if not reply.is_whole:
            self._model.warn("A reply did not keep to the form that was asked for, and was cut.")
        return reply.text, not reply.is_whole

    def _go_on(self, reply: CheckedText, query: Query) -> bool:
        """Add to the reply for as long as the model keeps to the grammar. True if it was cut."""
        if reply.text and not self._model.can_continue(self._tick):
            start = START_WITH.format(text=reply.text)
            text, cut = self._ask(replace(query, messages=self._with_last(start)), lambda _: True)
            return reply.add(_after(reply.text, text)) and cut and not reply.is_finished

        def take(text: str) -> bool:
            return reply.add(text) and not reply.is_finished

        _, cut = self._ask(replace(query, start=reply.text), take)
        if query.gbnf and not (cut or reply.is_whole):
            self._model.warn("The server let a reply leave its grammar, so it was corrected here.")
        return cut and not reply.is_finished

    def _with_last(self, text: str) -> list[Message]:
        *earlier, last = self._request.messages
        return [*earlier, replace(last, content=last.content + text)]

    def _steer(self, reply: CheckedText) -> bool:
        """Get past the place where the model stopped or strayed. False if there is no way."""
        before = reply.text
        reply.close_free_text()
        if reply.text != before or not reply.has_strayed:
            reply.add_forced()
        if reply.text != before:
            return True
        if not (choices := reply.back_to_a_choice()):
            return False
        chosen = choices[0]
        if choices[1:]:
            text, listed = (json.dumps(one, ensure_ascii=False) for one in (reply.text, choices))
            messages = self._with_last(CHOOSE.format(text=text, choices=listed))
            query = replace(self._query, messages=messages, max_tokens=_CHOICE_TOKENS)
            value, cut = self._json(query, record({"next": {"enum": choices}}))
            if cut:
                return False
            chosen = value["next"]
        reply.add(chosen.rstrip(" ") or chosen)
        reply.add_forced()
        return True

    def _ask(self, query: Query, take: Callable[[str], bool]) -> tuple[str, bool]:
        """The text, and whether it was cut. `take` gets each piece, and says whether to go on."""
        most = query.max_tokens + (spare := self._model.spare_tokens)
        text, pieces, has_reasoned, cut, is_over = "", 0, False, False, False
        size, cached, generated = self._size, 0, 0
        tick, self._progress = self._tick, Progress("reading", 0, size)
        with closing(self._server.stream(replace(query, max_tokens=most), tick)) as chunks:
            for chunk in chunks:
                size, cached = chunk.prompt_tokens or size, chunk.cached or cached
                generated = chunk.generated or generated
                pieces += bool(chunk.text or chunk.is_reasoning)
                text, has_reasoned = text + chunk.text, has_reasoned or chunk.is_reasoning
                cut, is_over = cut or chunk.cut, is_over or chunk.is_last
                self._progress = Progress("reading", max(chunk.read - cached, 0), size - cached)
                if pieces:
                    self._progress = Progress("writing", pieces, most, query.start + text)
                    self._reading_seconds = self._reading_seconds or self._seconds
                tick()
                cut |= len(text) > most * _WIDEST_TOKEN
                if (chunk.text and not take(chunk.text)) or (cut and not is_over):
                    is_over = True
                    break
        if not is_over:
            raise self._server.connection.broken("its reply has no end")
        self._usage += Usage(read=size - cached, cached=cached, generated=generated or pieces)
        if has_reasoned and not spare:
            self._model.spare_tokens = REASONING_TOKENS
            self._model.warn("The model reasons before each reply, which takes time.")
            if cut and not text:
                return self._ask(query, take)
        return text, cut

    def _tick(self) -> None:
        self._request.watch(self._progress)

    @property
    def _seconds(self) -> float:
        return time.perf_counter() - self._started


def _after(start: str, text: str) -> str:
    """What a model wrote after the start that it was given. All of it, if it left that out."""
    _, found, rest = text.partition(start.strip().rpartition("\n")[2])
    if not (found or start.endswith("\n")):
        return f" {text.lstrip()}"
    if not found:
        return text
    return rest.partition("\n")[2] if start.endswith("\n") else rest
