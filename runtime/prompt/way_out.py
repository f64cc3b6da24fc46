"""The way out of a short cut: the model sees which files there are, and may say it needs more."""

import json
from collections.abc import Callable
from dataclasses import replace

from onbelay.models.grammar.schema import record
from onbelay.models.model import Completion, Request
from onbelay.runtime.prompt import prompts


class NeedsMore(Exception):
    """The model has left a short cut."""


class WayOut:
    def __init__(self, list_files: Callable[[], str]) -> None:
        self._list_files = list_files

    def offer(self, request: Request, is_first: bool) -> Request:
        """A later attempt only confirms the first, so it keeps its form."""
        messages = list(request.messages)
        messages[0] = replace(messages[0], content=messages[0].content + prompts.WAY_OUT)
        if request.fixed == 1 and messages[1:]:  # examples would not match the list
            messages[1] = replace(messages[1], content=self._list_files() + messages[1].content)
        request = replace(request, messages=messages)
        if not is_first:
            return request
        if request.pattern:
            return replace(request, pattern=f"{request.pattern}|{prompts.NEED_MORE}")
        if request.grammar:
            start, line_end, rules = request.grammar.partition("\n")
            grammar = f"{start} | {json.dumps(prompts.NEED_MORE)}{line_end}{rules}"
            return replace(request, grammar=grammar)
        leaving = record({"answer": {"const": prompts.NEED_MORE}})
        return replace(request, schema={"anyOf": [request.schema, leaving]})

    @staticmethod
    def check(reply: Completion) -> None:
        said = reply.value.get("answer") if isinstance(reply.value, dict) else reply.value
        if isinstance(said, str) and said.lstrip().startswith(prompts.NEED_MORE):
            raise NeedsMore
