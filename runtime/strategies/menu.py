"""The grammar of one step: the open moves, with names limited to those that exist."""

from collections.abc import Iterator
from copy import deepcopy
from pathlib import PurePosixPath

from onbelay.models.grammar.schema import Schema, record, relocate
from onbelay.models.typed.fields import asked
from onbelay.runtime.actions import MOST_CALLS
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt.overview import first_files
from onbelay.runtime.strategies.steering import Moves, is_fruitless
from onbelay.tools.arguments import NAMES
from onbelay.tools.text import stems, words
from onbelay.tools.tool import Tool

TEXT: Schema = {"type": "string", "minLength": 1}
_WHY: Schema = {"type": "string", "maxLength": 300}


class Menu:
    def __init__(self, context: Context, run: RunState) -> None:
        self._context, self._run, self._intent = context, run, context.task.intent
        sees_files = context.dependencies.sees_files
        self._files, self._complete = first_files(context.box.paths) if sees_files else ([], True)
        self._missing = [name for name in self._intent.named if name not in context.overview.files]

    def schema(self, moves: Moves) -> Schema:
        output = self._context.task.output
        definitions = {
            "answer": relocate(asked(output.schema) if output else TEXT, "#/$defs/answer")
        }
        calls = []
        for index, tool in enumerate(moves.tools):
            onward = [_exactly(call.input) for call in moves.onward if call.tool_name == tool.name]
            if schema := {"anyOf": onward} if onward else self._input(tool):
                pointer = f"#/$defs/tool{index}"
                definitions[f"tool{index}"] = relocate(schema, pointer)
                calls.append(record({"name": {"const": tool.name}, "arguments": {"$ref": pointer}}))
        most = MOST_CALLS if moves.several else 1
        listed = {"type": "array", "items": {"anyOf": calls}, "minItems": 1, "maxItems": most}
        has_orders = self._context.is_for_own_tools and bool(self._context.box.instructions)
        options: list[tuple[str, Schema, bool]] = [
            ("calls", listed, bool(calls)),
            ("answer", {"$ref": "#/$defs/answer"}, moves.answer or not calls),
            (
                "forbidden",
                TEXT,
                moves.answer and has_orders and not (output or is_fruitless(self._run)),
            ),
            ("give_up", TEXT, moves.give_up or not calls),
            ("ask_user", TEXT, moves.ask),
        ]
        why = {"why": _WHY} if self._context.is_for_own_tools else {}
        open_ones = [record(why | {key: value}) for key, value, is_open in options if is_open]
        return {"anyOf": open_ones, "$defs": definitions}

    def _input(self, tool: Tool) -> Schema | None:
        """The tool's input with names limited, or None if nothing is left for it to work on."""
        schema = deepcopy(tool.parameters)
        if not self._context.dependencies.aids.narrowing or not self._complete:
            return schema
        if "file" in tool.needs and not self._files and not self._missing:
            return None
        for name, part in schema.get("properties", {}).items():
            meaning = part.get(NAMES) if isinstance(part, dict) else None
            if (choices := self._choices(meaning, tool)) == []:
                return None
            if choices:
                schema["properties"][name] = {"enum": list(dict.fromkeys(choices))}
        if tool.needs:
            self._content(tool, schema.get("properties", {}))
        return schema

    def _choices(self, meaning: str | None, tool: Tool) -> list[str] | None:
        match meaning:
            case "file":  # a name from the goal may always be given, to learn that it is missing
                spent = self._run.read_whole() if tool.name == "read_file" else set()
                return [name for name in [*self._files, *self._missing] if name not in spent]
            case "new" if self._missing:
                return [*self._missing, *self._intent.to_change]
            case "pattern" if not self._run.has_slipped:
                return [*dict.fromkeys(self._patterns()), *self._files, *self._missing]
        return None

    def _content(self, tool: Tool, fields: Schema) -> None:
        """JSON is written as such, and not in a string."""
        if self._run.has_slipped:
            return
        if tool.name == "read_file":  # or it takes a line's number for a page's
            if all(a.outcome and a.outcome.complete for a in self._run.attempts()):
                del fields["page"]
            if not any(name.lower().endswith((".html", ".htm")) for name in self._files):
                del fields["source"]
        is_json = self._missing and all(name.lower().endswith(".json") for name in self._missing)
        if tool.name == "write_file" and is_json:
            fields["content"] = {"type": ["object", "array"]}

    def _patterns(self) -> Iterator[str]:
        """Wildcards that match something: by folder, by extension, and by a word of the goal."""
        goal = self._context.task.goal
        wanted = sorted({word for word in [*stems(goal), *words(goal)] if word[2:]})
        for path in map(PurePosixPath, self._files):
            folder = "" if path.parent.name == "" else f"{path.parent}/"
            marks = ["*", *(f"*{word}*" for word in wanted if word in path.stem.lower())]
            marks += [f"{word}*" for word in wanted if path.stem.lower().startswith(word)]
            for start in ("", folder, "**/") if folder else ("",):
                yield from (f"{start}{mark}{end}" for mark in marks for end in (path.suffix, ""))
            yield from [str(path.parent), folder] if folder else ()


def _exactly(values: dict[str, object]) -> Schema:
    return record({name: {"const": value} for name, value in values.items()})
