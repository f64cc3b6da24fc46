"""A model's own chat template, rendered without ever seeing the content."""

import json
import re
from collections.abc import Sequence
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

    def render(self, messages: Sequence[Message]) -> list[Piece]:
        try:
            return self._render(messages)
        except ModelError:
            # Many templates refuse, drop or move a system turn. It then opens the first user turn.
            return self._render(
                [Message("user", m.content) if m.role == "system" else m for m in messages]
            )

    def _render(self, messages: Sequence[Message]) -> list[Piece]:
        turns = [
            (role, "\n\n".join(message.content for message in group))
            for role, group in groupby(messages, lambda message: message.role)
        ]
        slots = [
            {"role": role, "content": f"@@{i}@@{self._system_suffix if role == 'system' else ''}"}
            for i, (role, _) in enumerate(turns)
        ]
        try:
            text = self._template.render(messages=slots, **self._variables)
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
