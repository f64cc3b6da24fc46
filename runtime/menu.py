"""The grammar of one step: only the actions that can work now."""

from copy import deepcopy
from typing import TYPE_CHECKING

from onbelay.models.schema import Schema, relocate
from onbelay.runtime.actions import MOST_CALLS
from onbelay.runtime.exits import stale_steps
from onbelay.runtime.overview import first_files
from onbelay.runtime.state import RunState
from onbelay.tools.arguments import NAMES
from onbelay.tools.paths import Paths
from onbelay.tools.tool import Tool

if TYPE_CHECKING:
    from onbelay.runtime.briefing import Briefing

TEXT: Schema = {"type": "string", "minLength": 1}
CHANGING = frozenset({"file", "stored", "look"})
"""The needs of a tool that can come or go during a run."""


class Menu:
    def __init__(self, briefing: "Briefing", paths: Paths, run: RunState) -> None:
        self._briefing, self._run, self._mandate = briefing, run, briefing.mandate
        self._narrows = briefing.aids.narrowing
        self._files, self._complete = first_files(paths) if briefing.sees_files else ([], True)

    def schema(self) -> Schema:
        briefing, output = self._briefing, self._briefing.task.output
        answer = output.schema if output else TEXT
        answer = record(dict.fromkeys(briefing.parts, TEXT)) if briefing.parts else answer
        definitions, calls = {"answer": relocate(answer, "#/$defs/answer")}, []
        for index, tool in enumerate(briefing.tools):
            if self._usable(tool) and (schema := self._input(tool)):
                pointer = f"#/$defs/tool{index}"
                definitions[f"tool{index}"] = relocate(schema, pointer)
                calls.append(record({"name": {"const": tool.name}, "arguments": {"$ref": pointer}}))
        listed = {"type": "array", "items": {"anyOf": calls}, "minItems": 1, "maxItems": MOST_CALLS}
        options = [record({"calls": listed})] if calls else []
        if not calls or self._may_answer():
            options.append(record({"answer": {"$ref": "#/$defs/answer"}}))
        options += [record({"give_up": TEXT}), record({"ask_user": TEXT})]
        return {"anyOf": options, "$defs": definitions}

    def _may_answer(self) -> bool:
        """Not before the required tools have run, and the files that the goal asks for exist."""
        mandate, attempts = self._mandate, self._run.attempts()
        if self._run.lacks(self._briefing.tools):
            return False
        writes = any(tool.risk == "write" and tool.needs for tool in self._briefing.tools)
        reporting = "plain_file" not in self._briefing.facts
        due = writes and "create" in mandate.kinds and (mandate.destinations or reporting)
        tried = any(
            attempt.changes
            or (attempt.outcome and not attempt.succeeded and not attempt.outcome.mendable)
            for attempt in attempts
        )
        return not (self._narrows and due) or tried

    def _usable(self, tool: Tool) -> bool:
        run, facts = self._run, set()
        if any(attempt.outcome and attempt.outcome.stored_as for attempt in run.attempts()):
            facts.add("stored")
        if self._files or not self._complete or self._mandate.missing or not self._narrows:
            facts.add("file")
        if not self._narrows or not self._has_to_look():
            facts.add("look")
        last = run.attempts(len(run.steps) - 1) if self._narrows and stale_steps(run) else []
        repeated = any(attempt.call.tool_name == tool.name for attempt in last)
        return CHANGING.intersection(tool.needs) <= facts and not repeated

    def _has_to_look(self) -> bool:
        """Whether the goal is about files of which the model has seen nothing."""
        briefing = self._briefing
        can_look = any(
            tool.risk == "read" and "stored" not in tool.needs for tool in briefing.tools
        )
        about_files = self._mandate.existing or "edit" in self._mandate.kinds
        return bool(
            can_look
            and (about_files or briefing.overview.is_about_tables)
            and not self._run.attempts()
        )

    def _input(self, tool: Tool) -> Schema | None:
        """The tool's input with paths limited to real files, or None if no file is left for it."""
        schema = deepcopy(tool.parameters)
        if not self._narrows:
            return schema
        for name, part in schema.get("properties", {}).items():
            meaning = part.get(NAMES) if isinstance(part, dict) else None
            if meaning == "file" and self._complete:
                # A name from the goal may always be given, to learn that it is missing.
                named = sorted(self._mandate.missing | self._mandate.existing)
                spent = _read_whole(self._run) if tool.name == "read_file" else set()
                choices = [f for f in dict.fromkeys([*self._files, *named]) if f not in spent]
                if not choices:
                    return None
                schema["properties"][name] = {"enum": choices}
        return schema


def _read_whole(run: RunState) -> set[str]:
    """Files whose whole text is in the prompt, and has not been changed by the run since."""
    read: set[str] = set()
    for attempt in run.attempts(run.dropped):
        if attempt.outcome and attempt.succeeded:
            if attempt.changes:
                read -= {change.path for change in attempt.changes.changes}
            path = str(attempt.call.input.get("path"))
            whole = attempt.outcome.complete and not path.lower().endswith((".html", ".htm"))
            if attempt.call.tool_name == "read_file" and whole:
                read.add(path)
    return read


def record(fields: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": fields, "required": list(fields)}
