"""A model's own chat template, rendered without ever seeing the content."""

import json
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from onbelay.models.errors import ModelError
from onbelay.models.model import Message

_SLOT = re.compile(r"@@(\d+)(\\*)@@")
_HARMLESS = re.compile(r"[\w .-]*", re.ASCII)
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
        environment.filters["tojson"] = partial(json.dumps, ensure_ascii=False)
        self._bare_system = _BARE_SYSTEM if _BARE_SYSTEM in source and not thinking else ""
        self._system_suffix = ""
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
        self.can_think = False
        """Many a template knows the markers of a thought, and is for a model that has none."""
        with suppress(ModelError):
            has_switch = (usual := self._end(_PROBE)) != self._end(_PROBE, thinking=True)
            always = (
                _OPEN_THOUGHT.search(usual) or _NO_THINKING in source or "<|channel|>" in source
            )
            self.can_think = has_switch or bool(always)
            if not (thinking or has_switch):
                self._system_suffix = _NO_THINKING if _NO_THINKING in source else ""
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
        elif thought := self._opening and _OPEN_THOUGHT.search(pieces[-1].text):
            pieces.append(Piece(f"\n</{thought[1]}>\n\n", False))
        return pieces

    def write_sample(self, messages: Sequence[Message]) -> str:
        """A finished conversation of our own making, with its content in the template's hands."""
        return self._run(as_chat_data(messages), messages[0].tools, add_generation_prompt=False)

    def _pieces(self, messages: Sequence[Message], **changed: bool) -> list[Piece]:
        try:
            return self._render(messages, changed)
        except ModelError:
            # Many templates refuse, drop or move a system turn. It then opens the first user turn.
            turns = [replace(m, role="user") if m.role == "system" else m for m in messages]
            return self._render(turns, changed)

    def _render(self, messages: Sequence[Message], changed: dict[str, bool]) -> list[Piece]:
        turns, tools = list(_merged(messages)), messages[0].tools
        slots = _Slots([turn.content for turn in turns])
        suffix = ("" if tools else self._bare_system) + self._system_suffix
        masked = [
            Message(
                turn.role,
                f"@@{i}@@{suffix * (turn.role == 'system')}" * bool(turn.content or not turn.calls),
                calls=tuple(slots.mask(turn.calls)),
            )
            for i, turn in enumerate(turns)
        ]
        text = self._run(as_chat_data(masked), slots.mask(tools), **changed)
        text = _DATE_SENTENCE.sub("", text)
        shown = dict.fromkeys(int(slot[1]) for slot in _SLOT.finditer(text) if not slot[2])
        if list(shown) != [i for i, turn in enumerate(masked) if turn.content]:
            raise _unusable("it leaves out a message, or changes their order")
        return list(slots.fill(text))

    def _run(self, messages: list[Any], tools: Sequence[Any], **changed: bool) -> str:
        functions = [{"type": "function", "function": tool} for tool in tools]
        given = self._variables | changed | ({"tools": functions} if tools else {})
        try:
            return self._template.render(messages=messages, **given)
        except Exception as error:  # a template is a program, and can fail in any way
            raise _unusable(error) from None


class _Slots:
    """The texts that placeholders stand for. The first are the messages' contents."""

    def __init__(self, contents: list[str]) -> None:
        self._texts, self._placeholders = contents, dict[str, str]()

    def mask(self, value: Any) -> Any:
        """For tools and calls. The backslash shows later whether the template has escaped one."""
        if isinstance(value, Mapping):
            return {self.mask(key): self.mask(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self.mask, value))
        if not isinstance(value, str) or _HARMLESS.fullmatch(value):
            return value
        if value not in self._placeholders:
            self._placeholders[value] = f"@@{len(self._texts)}\\@@"
            self._texts.append(value)
        return self._placeholders[value]

    def fill(self, text: str) -> Iterator[Piece]:
        first, *parts = _SLOT.split(text)
        yield Piece(first, False)
        for number, slashes, after in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            content = self._texts[int(number)]
            yield Piece(
                json.dumps(content, ensure_ascii=False)[1:-1] if slashes[1:] else content, True
            )
            yield Piece(after, False)


def _merged(messages: Sequence[Message]) -> Iterator[Message]:
    """Most templates want the roles to take turns."""
    for role, alike in groupby(messages, lambda message: message.role):
        group = list(alike)
        content = "\n\n".join(message.content for message in group)
        yield from group if role == "tool" else [replace(group[-1], content=content)]


def as_chat_data(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """In OpenAI's form, which templates and servers both take."""
    turns: list[dict[str, Any]] = []
    unanswered: list[dict[str, Any]] = []
    for place, message in enumerate(messages):
        turns.append(turn := dict[str, Any](role=message.role, content=message.content))
        if message.calls:
            turn["tool_calls"] = [  # Mistral takes only ids of nine letters and digits
                {"id": f"c{place:04}{n:04}", "type": "function", "function": call}
                for n, call in enumerate(message.calls)
            ]
            unanswered = list(turn["tool_calls"])
        elif message.role == "tool":
            call = unanswered.pop(0)
            turn |= {"tool_call_id": call["id"], "name": call["function"]["name"]}
    return turns


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _unusable(cause: Any) -> ModelError:
    return ModelError(
        f"The model's chat template cannot be used: {cause}. Supply another with --chat-template "
        "FILE (chat_template= in Python)."
    )
