"""Servers that take messages and a JSON Schema, and apply the chat template themselves."""

import re
from collections.abc import Generator
from typing import Any

from onbelay.models.remote.connection import Connection, Tick
from onbelay.models.remote.server import Chunk, Query, Server

# The control tokens of the known families. A server would read them as such in any message.
_MARKER = re.compile(
    r"<(?=[|｜][^\s<>]{1,40}>|\w{1,20}\|>|SPECIAL_\d+>"
    r"|/?(?:s|bos|eos|think|tool_call|tool_response|start_of_turn|end_of_turn)>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|TOOL_CALLS|TOOL_RESULTS|THINK)\])"
)
_JOINER = "\u2060"


class _Turns:
    """A query's messages, with an invisible character inside each marker."""

    def __init__(self, query: Query) -> None:
        said: list[tuple[str, str]] = [(one.role, one.content) for one in query.messages]
        said += [("assistant", query.start)] if query.start else []
        self._has_markers = any(_MARKER.search(text) for _, text in said)
        self.messages = [
            {"role": role, "content": _MARKER.sub(rf"\g<0>{_JOINER}", text)} for role, text in said
        ]

    def restored(self, text: str | None) -> str:
        """What the model copies must not bring that character into a file."""
        return (text or "").replace(_JOINER, "") if self._has_markers else text or ""


class OpenAiServer(Server):
    kind = "This server"

    def stream(self, query: Query, tick: Tick) -> Generator[Chunk, None, None]:
        turns = _Turns(query)
        body: dict[str, Any] = {
            "model": self.model,
            "messages": turns.messages,
            "max_tokens": query.max_tokens,
            "temperature": query.temperature,
            "stream": True,
            "stream_options": {"include_usage": True},
            "chat_template_kwargs": {"enable_thinking": False},
        }
        if query.seed is not None:
            body["seed"] = query.seed % 2**31
        if query.start:
            body |= {"continue_final_message": True, "add_generation_prompt": False}
        if query.schema is not None:
            named = {"name": "reply", "schema": query.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": named}
        for message in self.connection.stream("/v1/chat/completions", body, tick):
            choice, usage = (message.get("choices") or [{}])[0], message.get("usage") or {}
            said = choice.get("delta") or choice.get("message") or {}
            yield Chunk(
                turns.restored(said.get("content")),
                is_reasoning=bool(said.get("reasoning_content") or said.get("reasoning")),
                is_last=bool(choice.get("finish_reason")),
                cut=choice.get("finish_reason") == "length",
                prompt_tokens=usage.get("prompt_tokens"),
                cached=(usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
                generated=usage.get("completion_tokens"),
            )


class Ollama(Server):
    """Its own route is used, since its OpenAI route drops what does not fit, and does not say."""

    kind = "Ollama"
    takes_window = True

    def __init__(
        self, connection: Connection, model: str, shown: dict[str, Any], context: int | None
    ) -> None:
        super().__init__(connection, model)
        facts = shown["model_info"]
        self.window = facts.get(f"{facts.get('general.architecture')}.context_length")
        stated = re.search(r"(?m)^num_ctx\s+([1-9]\d*)", shown.get("parameters") or "")
        if stated and not context:  # in its Modelfile
            self.window = min(int(stated[1]), self.window or int(stated[1]))

    def stream(self, query: Query, tick: Tick) -> Generator[Chunk, None, None]:
        turns = _Turns(query)
        options: dict[str, Any] = {
            "num_predict": query.max_tokens,
            "temperature": query.temperature,
        }
        options |= {"repeat_penalty": 1, "presence_penalty": 0, "num_ctx": self.window}
        if query.seed is not None:
            options["seed"] = query.seed % 2**31
        body = {"model": self.model, "messages": turns.messages, "options": options}
        switches = {"think": False, "truncate": False, "shift": False}
        shape = {} if query.schema is None else {"format": query.schema}
        for message in self.connection.stream("/api/chat", body | switches | shape, tick):
            said = message.get("message", {})
            yield Chunk(
                turns.restored(said.get("content")),
                is_reasoning=bool(said.get("thinking")),
                is_last=bool(message.get("done")),
                cut=message.get("done_reason") == "length",
                prompt_tokens=message.get("prompt_eval_count"),
                generated=message.get("eval_count"),
            )
