"""Messages for a server that applies the chat template itself.

It would read a control marker in any text as such, so each gets an invisible character inside.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from onbelay.models.model import Message
from onbelay.models.remote.server import Query
from onbelay.models.template import as_chat_data

_MARKER = re.compile(
    r"<(?=[|｜][^\s<>]{1,40}>|\w{1,20}\|>"
    r"|/?(?:s|bos|eos|think|[a-zA-Z]{1,20}[_:][\w:]{1,30})>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_CALLS|TOOL_RESULTS|ARGS|CALL_ID|THINK)\])"
)
_JOINER = "\u2060"


def write_messages(query: Query, write_arguments: Callable[[Any], Any]) -> list[dict[str, Any]]:
    start = [Message("assistant", query.start)] if query.start else []
    turns: list[dict[str, Any]] = _guard(as_chat_data([*query.messages, *start]))
    for call in (call["function"] for turn in turns for call in turn.get("tool_calls", ())):
        call["arguments"] = write_arguments(call["arguments"])
    return turns


def write_tools(messages: Sequence[Message]) -> list[dict[str, Any]]:
    return [{"type": "function", "function": _guard(tool)} for m in messages for tool in m.tools]


def has_tools(messages: Sequence[Message]) -> bool:
    return any(message.tools or message.calls for message in messages)


def has_markers(query: Query) -> bool:
    said = [(message.content, message.tools, message.calls) for message in query.messages]
    return bool(_guard(said) != _map_texts(said, str))


def restore(value: Any) -> Any:
    """What the model copies must not bring the invisible character into a file."""
    return _map_texts(value, lambda text: text.replace(_JOINER, ""))


def append_text(query: Query, text: str) -> Query:
    """To the last message, since many templates refuse two of the user's in a row."""
    *earlier, last = query.messages
    return replace(query, messages=[*earlier, replace(last, content=last.content + text)])


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _guard(value: Any) -> Any:
    return _map_texts(value, lambda text: _MARKER.sub(rf"\g<0>{_JOINER}", text))


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, Mapping):
        return {_map_texts(key, change): _map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
