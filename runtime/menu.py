"""The grammar of one step: only the actions that can work now."""

from collections.abc import Sequence
from copy import deepcopy

from onbelay.models.schema import Schema, relocate
from onbelay.runtime.actions import MOST_CALLS
from onbelay.runtime.exits import stale_steps
from onbelay.runtime.state import RunState
from onbelay.tools.arguments import NAMES
from onbelay.tools.tool import Tool

TEXT: Schema = {"type": "string", "minLength": 1}
_CHANGING = {"file", "stored"}  # the facts that can change during a run


def tools_for_goal(tools: Sequence[Tool], facts: set[str]) -> list[Tool]:
    """Without the built-in tools that the goal and the workspace give no reason for."""
    return [tool for tool in tools if set(tool.needs) - _CHANGING <= facts]


def action_schema(
    tools: Sequence[Tool],
    run: RunState,
    facts: set[str],
    files: Sequence[str] | None,
    answer: Schema,
) -> Schema:
    """`files` are the names that a path may have, or None if there are too many to list."""
    repeats = (
        {a.call.tool_name for a in run.attempts(len(run.steps) - 1)} if stale_steps(run) else ()
    )
    inputs: dict[str, Schema] = {}
    for tool in tools:
        usable = tool.name not in repeats and set(tool.needs) & _CHANGING <= facts
        if usable and (schema := _narrowed(tool, run, files)):
            inputs[tool.name] = schema
    definitions = {"answer": relocate(answer, "#/$defs/answer")}
    calls = []
    for index, (name, schema) in enumerate(inputs.items()):
        pointer = f"#/$defs/tool{index}"
        definitions[f"tool{index}"] = relocate(schema, pointer)
        calls.append({"tool_name": {"const": name}, "input": {"$ref": pointer}})
    options = [_action("call_tool", **call) for call in calls]
    if calls:
        one = {"anyOf": [record(call) for call in calls]}
        several = {"type": "array", "items": one, "minItems": 2, "maxItems": MOST_CALLS}
        options.append(_action("call_tools", calls=several))
    options += [
        _action("final_answer", answer={"$ref": "#/$defs/answer"}),
        _action("give_up", reason=TEXT),
        _action("ask_human", question=TEXT),
    ]
    return {"anyOf": options, "$defs": definitions}


def _narrowed(tool: Tool, run: RunState, files: Sequence[str] | None) -> Schema | None:
    """The tool's input with paths limited to real files, or None if no file is left for it."""
    schema = deepcopy(tool.parameters)
    for name, part in schema.get("properties", {}).items():
        if files is not None and isinstance(part, dict) and part.get(NAMES) == "file":
            spent = _read_whole(run) if tool.name == "read_file" else set()
            if not (choices := [file for file in files if file not in spent]):
                return None
            schema["properties"][name] = {"enum": choices}
    return schema


def _read_whole(run: RunState) -> set[str]:
    """Files whose whole text is in the prompt, and has not been changed by the run since."""
    read: set[str] = set()
    for attempt in run.attempts(run.dropped):
        if attempt.outcome and attempt.succeeded:
            read -= (
                {change.path for change in attempt.changes.changes} if attempt.changes else set()
            )
            path = str(attempt.call.input.get("path"))
            has_markup = path.lower().endswith((".html", ".htm"))
            if (
                attempt.call.tool_name == "read_file"
                and attempt.outcome.complete
                and not has_markup
            ):
                read.add(path)
    return read


def _action(name: str, /, **fields: Schema) -> Schema:
    return record({"action": {"const": name}, **fields})


def record(fields: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": fields, "required": list(fields)}
