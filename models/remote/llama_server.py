"""llama-server's own routes, which take a grammar and the tokens that our engine would read."""

import re
from collections.abc import Generator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from onbelay.models.model import Message
from onbelay.models.remote.connection import Connection, Tick
from onbelay.models.remote.server import Chunk, Query, Server
from onbelay.models.template import ChatTemplate

_LIKE_A_MARKER = re.compile(r"<[^\s<>]{1,40}>|\[[A-Z_/]{2,20}\]")


class LlamaServer(Server):
    kind = "llama-server"
    takes_gbnf = True

    def __init__(
        self, connection: Connection, model: str, props: dict[str, Any], template: str | None
    ) -> None:
        super().__init__(connection, model, props["default_generation_settings"].get("n_ctx"))
        self._template = ChatTemplate(
            template or props["chat_template"],
            props.get("bos_token", ""),
            props.get("eos_token", ""),
        )
        self._tokens = lru_cache(maxsize=256)(self._tokenize)

    def stream(self, query: Query, tick: Tick) -> Generator[Chunk, None, None]:
        tokens = self._prompt_tokens(query.messages, query.start)
        body = {
            "model": self.model,
            "prompt": tokens,
            "n_predict": query.max_tokens,
            "temperature": query.temperature,
            "seed": -1 if query.seed is None else query.seed % 2**31,
            "samplers": ["temperature"],  # and no penalty, whatever the server was started with
            "stream": True,
            "cache_prompt": True,
            "return_progress": True,
        }
        if query.gbnf:
            body["grammar"] = query.gbnf
        if query.schema is not None:
            body["json_schema"] = query.schema
        for message in self.connection.stream("/completion", body, tick):
            progress = message.get("prompt_progress", {})
            yield Chunk(
                message.get("content", ""),
                is_last=bool(message.get("stop")),
                cut=message.get("stop_type") == "limit" or bool(message.get("truncated")),
                prompt_tokens=len(tokens),
                cached=progress.get("cache"),
                read=progress.get("processed", 0),
                generated=message.get("tokens_predicted"),
            )

    def count(self, text: str) -> int:
        return len(self._tokens((text,), False))

    def measure(self, messages: Sequence[Message]) -> int:
        return len(self._prompt_tokens(messages, ""))

    def prompt(self, messages: Sequence[Message]) -> str:
        return "".join(piece.text for piece in self._template.render(messages))

    def _prompt_tokens(self, messages: Sequence[Message], start: str) -> list[int]:
        """The server tokenises each part by itself. So a marker in content is cut in two."""
        text, cuts = "", []
        for piece in self._template.render(messages):
            if piece.is_content:
                found = _LIKE_A_MARKER.finditer(piece.text)
                cuts += [len(text) + m.start() + 1 for m in found if self._is_a_marker(m[0])]
            text += piece.text
        text += start
        tokens = self._tokens(tuple(text[a:b] for a, b in pairwise([0, *cuts, len(text)])), True)
        has_two_starts = tokens[1:2] == self._tokens(("",), True)[:1] == tokens[:1]
        return tokens[1:] if has_two_starts else tokens

    def _is_a_marker(self, text: str) -> bool:
        return len(self._tokens((text,), True)) == len(self._tokens(("",), True)) + 1

    def _tokenize(self, parts: tuple[str, ...], special: bool) -> list[int]:
        body = {"content": parts, "add_special": special, "parse_special": special}
        return list(self.connection.fetch("/tokenize", body | {"model": self.model})["tokens"])
