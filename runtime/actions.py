"""What a model can decide. Scripts, traces and the API all use these forms."""

import json
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from onbelay.tools.calling.calls import Call, Record

MOST_CALLS = 8
DEEPEST = 100


class _Action(Record):
    model_config = ConfigDict(extra="forbid")


class CallTool(_Action):
    action: Literal["call_tool"] = "call_tool"
    tool_name: str
    input: dict[str, Any] = Field(default_factory=dict)

    @property
    def calls(self) -> tuple[Call, ...]:
        return (Call(tool_name=self.tool_name, input=self.input),)


class CallTools(_Action):
    action: Literal["call_tools"] = "call_tools"
    calls: tuple[Call, ...] = Field(min_length=1, max_length=MOST_CALLS)


class FinalAnswer(_Action):
    action: Literal["final_answer"] = "final_answer"
    answer: Any


class GiveUp(_Action):
    action: Literal["give_up"] = "give_up"
    reason: str


class AskHuman(_Action):
    action: Literal["ask_human"] = "ask_human"
    question: str


Action = Annotated[
    CallTool | CallTools | FinalAnswer | GiveUp | AskHuman, Field(discriminator="action")
]
_ACTION: TypeAdapter[Action] = TypeAdapter(Action)


def calling(calls: Sequence[Call]) -> CallTool | CallTools:
    if calls[1:]:
        return CallTools(calls=tuple(calls))
    return CallTool(tool_name=calls[0].tool_name, input=calls[0].input)


def calls_of(action: Action) -> tuple[Call, ...]:
    return action.calls if isinstance(action, CallTool | CallTools) else ()


def parse_action(value: Any) -> Action:
    """Raises ValueError, with a message for the model, if the value is no action."""
    if _is_too_deep(value):
        raise ValueError(f"action: it is nested more than {DEEPEST} deep")
    try:
        # Through JSON text, which has no room for infinities or half characters.
        return _ACTION.validate_json(json.dumps(value, allow_nan=False))
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(
            f"{'.'.join(map(str, first['loc'])) or 'action'}: {first['msg']}"
        ) from None


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(DEEPEST + 1):
        inner = (
            v.values() if isinstance(v, dict) else v
            for v in level
            if isinstance(v, dict | list | tuple)
        )
        level = list({id(item): item for items in inner for item in items}.values())
    return bool(level)
