"""Actions as a model writes them: half the tokens, and close to what models are trained on."""

import json
from collections.abc import Container
from typing import Any

from onbelay.runtime.actions import (
    Action,
    AskHuman,
    FinalAnswer,
    GiveUp,
    parse_action,
)


def read(value: Any, built_in: Container[str] = ()) -> Action:
    """Scripts use the long form, which is taken as it is. Raises ValueError for anything else."""
    match value:
        case {"action": _}:
            pass
        case {"calls": [*written]}:
            calls = _tidied(written, built_in)
            several = {"action": "call_tools", "calls": calls}
            value = {"action": "call_tool", **calls[0]} if len(calls) == 1 else several
        case {"answer": answer} | {"forbidden": answer}:
            value = {"action": "final_answer", "answer": answer}
        case {"give_up": reason}:
            value = {"action": "give_up", "reason": reason}
        case {"ask_user": question}:
            value = {"action": "ask_human", "question": question}
    return parse_action(value)


def _tidied(written: list[Any], built_in: Container[str]) -> list[dict[str, Any]]:
    """JSON for a file becomes its text, and a model that stutters makes each call once."""
    calls: list[dict[str, Any]] = []
    for name, given in ((call["name"], call["arguments"]) for call in written):
        if name in built_in and isinstance(content := given.get("content"), dict | list):
            given = given | {"content": json.dumps(content, ensure_ascii=False, indent=2) + "\n"}
        if (call := {"tool_name": name, "input": given}) not in calls:
            calls.append(call)
    return calls


def short_form(action: Action) -> dict[str, Any]:
    match action:
        case FinalAnswer():
            return {"answer": action.answer}
        case GiveUp():
            return {"give_up": action.reason}
        case AskHuman():
            return {"ask_user": action.question}
    return {"calls": [{"name": call.tool_name, "arguments": call.input} for call in action.calls]}


def reason_in(value: Any) -> str:
    return str(value.get("why", "")) if isinstance(value, dict) else ""


def written(action: Action, why: str = "") -> str:
    return json.dumps(({"why": why} if why else {}) | short_form(action), ensure_ascii=False)
