"""A model's own chat template, rendered without ever seeing the content."""

import json
import re
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from onbelay.models.errors import ModelError
from onbelay.models.model import Message

_SLOT = re.compile(r"@@(\d+)@@")
_TODAY = "\ue000"
# A date near the start would spoil the cached prefix every midnight, so its sentence goes.
_DATE_SENTENCE = re.compile(rf"[^\n<>\[\]@.]*{_TODAY}[^\n<>\[\]@.]*\.?\n?")
_GENERATION_TAG = re.compile(r"(\{%-?\s*)(end)?generation(\s*-?%\})")
# SmolLM3's switch that leaves out its preamble. Without it the system turn is never closed.
_BARE_SYSTEM = "/system_override"
# Nemotron's switch, which its template looks for in the system text.
_NO_THINKING = "/no_think"
_OPEN_THOUGHT = re.compile(r"<([\w|:]*think[\w|:]*)>\s*$")
_THOUGHT_ENDS = {
    "<channel|>": ("<channel|>", ""),  # Gemma 4
    "<|channel|>": ("<|end|>", "<|start|>assistant<|channel|>final<|message|>"),  # gpt-oss
    "</think>": ("</think>", "\n\n"),
}
_PROBE = (Message("system", ""), Message("user", ""))


def thought_end(source: str, markers: Container[str]) -> tuple[str, str] | None:
    """The marker that ends a model's reasoning, and what stands between that and its reply."""
    signs = (sign for sign in _THOUGHT_ENDS if sign in source or sign in markers)
    return next((_THOUGHT_ENDS[sign] for sign in signs), None)


@dataclass(frozen=True)
class Piece:
    text: str
    is_content: bool


class ChatTemplate:
    """The template is run on placeholders, so content can neither steer it nor pass for it."""

    def __init__(self, source: str, bos: str, eos: str, thinking: bool = False) -> None:
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = lambda value, **options: json.dumps(value, **options)
        self._system_suffix = _BARE_SYSTEM if _BARE_SYSTEM in source and not thinking else ""
        self._variables = {
            "bos_token": bos,
            "eos_token": eos,
            "add_generation_prompt": True,
            "enable_thinking": thinking,
            "thinking": thinking,
            "raise_exception": _refuse,
            "strftime_now": lambda pattern: _TODAY,
        }
        source = _GENERATION_TAG.sub(
            lambda tag: tag[1] + ("endif" if tag[2] else "if true") + tag[3], source
        )
        try:
            self._template = environment.from_string(source)
        except jinja2.TemplateError as error:
            raise _unusable(error) from None
        self._opening: str | None = None
        with suppress(ModelError):
            if not thinking and self._end(_PROBE) == self._end(_PROBE, thinking=True):
                self._system_suffix += _NO_THINKING if _NO_THINKING in source else ""
                self._opening = self._opening_without_thought()

    def _opening_without_thought(self) -> str | None:
        """For a template that ignores the usual switch: what follows the user's last word."""
        usual = self._end(_PROBE)
        if thought := _OPEN_THOUGHT.search(usual):
            return f"{usual}\n</{thought[1]}>\n\n"
        if usual != self._end(_PROBE[1:]):  # the switch in the system text has worked
            return usual
        # An earlier reply shows how one starts once the reasoning is over, such as with a channel.
        answered = self._pieces([*_PROBE, Message("assistant", "")], add_generation_prompt=False)
        return None if usual.strip().endswith(answered[-3].text.strip()) else answered[-3].text

    def _end(self, messages: Sequence[Message], thinking: bool = False) -> str:
        return self._pieces(messages, enable_thinking=thinking, thinking=thinking)[-1].text

    def render(self, messages: Sequence[Message]) -> list[Piece]:
        pieces = self._pieces(messages)
        if self._opening and messages[-1].role == "user":
            pieces[-1] = Piece(self._opening, False)
        return pieces

    def _pieces(self, messages: Sequence[Message], **changed: bool) -> list[Piece]:
        try:
            return self._render(messages, changed)
        except ModelError:
            # Many templates refuse, drop or move a system turn. It then opens the first user turn.
            turns = [Message("user", m.content) if m.role == "system" else m for m in messages]
            return self._render(turns, changed)

    def _render(self, messages: Sequence[Message], changed: dict[str, bool]) -> list[Piece]:
        turns = [
            (role, "\n\n".join(message.content for message in group))
            for role, group in groupby(messages, lambda message: message.role)
        ]
        slots = [
            {"role": role, "content": f"@@{i}@@{self._system_suffix if role == 'system' else ''}"}
            for i, (role, _) in enumerate(turns)
        ]
        try:
            text = self._template.render(messages=slots, **self._variables | changed)
        except Exception as error:  # a template is a program, and can fail in any way
            raise _unusable(error) from None
        parts = _SLOT.split(_DATE_SENTENCE.sub("", text))
        if list(dict.fromkeys(map(int, parts[1::2]))) != list(range(len(turns))):
            raise _unusable("it leaves out a message, or changes their order")
        return [
            Piece(turns[int(part)][1], True) if i % 2 else Piece(part, False)
            for i, part in enumerate(parts)
        ]


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _unusable(cause: Any) -> ModelError:
    return ModelError(
        f"The model's chat template cannot be used: {cause}. Supply another with --chat-template "
        "FILE (chat_template= in Python)."
    )
