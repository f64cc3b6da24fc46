"""The grammar of one step: the open moves, with names limited to those that exist."""

from collections.abc import Iterator
from copy import deepcopy
from pathlib import PurePosixPath

from onbelay.models.grammar.schema import Schema, relocate
from onbelay.runtime.actions import MOST_CALLS
from onbelay.runtime.briefing import Briefing
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt.overview import first_files
from onbelay.runtime.steering import Moves
from onbelay.tools.arguments import NAMES
from onbelay.tools.paths import Paths, matches
from onbelay.tools.tool import Tool
from onbelay.tools.wording import Kind

TEXT: Schema = {"type": "string", "minLength": 1}
_LISTS = {"", ".txt", ".md", ".csv", ".tsv"}


class Menu:
    def __init__(self, briefing: Briefing, paths: Paths, run: RunState) -> None:
        self._briefing, self._run, self._mandate = briefing, run, briefing.mandate
        self._files, self._complete = first_files(paths) if briefing.sees_files else ([], True)

    def schema(self, moves: Moves) -> Schema:
        briefing, output = self._briefing, self._briefing.task.output
        answer = output.schema if output else TEXT
        answer = record(dict.fromkeys(briefing.parts, TEXT)) if briefing.parts else answer
        definitions, calls = {"answer": relocate(answer, "#/$defs/answer")}, []
        for index, tool in enumerate(moves.tools):
            onward = [_exactly(call.input) for call in moves.onward if call.tool_name == tool.name]
            if schema := {"anyOf": onward} if onward else self._input(tool):
                pointer = f"#/$defs/tool{index}"
                definitions[f"tool{index}"] = relocate(schema, pointer)
                calls.append(record({"name": {"const": tool.name}, "arguments": {"$ref": pointer}}))
        most = MOST_CALLS if moves.several else 1
        listed = {"type": "array", "items": {"anyOf": calls}, "minItems": 1, "maxItems": most}
        options: list[tuple[str, Schema, bool]] = [
            ("calls", listed, bool(calls)),
            ("answer", {"$ref": "#/$defs/answer"}, moves.answer or not calls),
            ("give_up", TEXT, moves.give_up or not calls),
            ("ask_user", TEXT, moves.ask),
        ]
        open_ones = [record({key: value}) for key, value, is_open in options if is_open]
        return {"anyOf": open_ones, "$defs": definitions}

    def _input(self, tool: Tool) -> Schema | None:
        """The tool's input with names limited, or None if nothing is left for it to work on."""
        schema = deepcopy(tool.parameters)
        if not self._briefing.aids.narrowing or not self._complete:
            return schema
        if "file" in tool.needs and not self._files and not self._mandate.missing:
            return None
        for name, part in schema.get("properties", {}).items():
            meaning = part.get(NAMES) if isinstance(part, dict) else None
            if (choices := self._choices(meaning, tool)) == []:
                return None
            if choices:
                schema["properties"][name] = {"enum": list(dict.fromkeys(choices))}
        self._content(tool, schema.get("properties", {}))
        return schema

    def _choices(self, meaning: str | None, tool: Tool) -> list[str] | None:
        mandate = self._mandate
        # A name from the goal may always be given, to learn that it is missing.
        named = sorted(mandate.existing | (mandate.missing - mandate.destinations))
        match meaning:
            case "file":
                spent = self._run.read_whole() if tool.name == "read_file" else set()
                return [name for name in [*self._files, *named] if name not in spent]
            case "new" if mandate.destinations:
                return sorted(mandate.destinations | mandate.missing)
            case "pattern" if not self._run.has_slipped:
                return self._meant_patterns("move" if "move" in tool.needs else "delete", named)
        return None

    def _meant_patterns(self, kind: Kind, named: list[str]) -> list[str]:
        """Those that take no file which the goal does not mean, or which has been moved."""
        patterns, mandate = [*dict.fromkeys(self._patterns()), *self._files], self._mandate
        if not mandate.kinds or "by_content" in self._briefing.facts:
            return patterns + named
        before = set(self._briefing.overview.files)
        meant = {name for name in self._files if name in before and mandate.covers(kind, name)}

        def taken(pattern: str) -> set[str]:
            tries = (pattern, f"{pattern.rstrip('/')}/**", f"**/{pattern}")
            found = ({name for name in self._files if matches(name, one)} for one in tries)
            return next(filter(None, found), set())

        absent = [name for name in named if name in mandate.missing and not self._run.attempts()]
        return [pattern for pattern in patterns if set() < taken(pattern) <= meant] + absent

    def _content(self, tool: Tool, fields: Schema) -> None:
        """JSON is written as such, and not in a string. What is to be added replaces nothing."""
        mandate, facts = self._mandate, self._briefing.facts
        targets = mandate.destinations or self._briefing.subject.files
        suffixes = {PurePosixPath(name).suffix.lower() for name in targets}
        if tool.name == "write_file" and tool.needs and "empty" not in self._briefing.task.goal:
            fields["content"] = TEXT
        if self._run.has_slipped or not tool.needs:
            return
        if tool.name == "read_file":  # or it takes a line's number for a page's
            whole = all(a.outcome and a.outcome.complete for a in self._run.attempts())
            if whole and "page" not in facts:
                del fields["page"]
            if not any(name.lower().endswith((".html", ".htm")) for name in self._files):
                del fields["source"]
        if tool.name == "write_file" and mandate.destinations and suffixes == {".json"}:
            fields["content"] = {"type": ["object", "array"]}
        adding = "adding" in facts and "placed" not in facts
        if tool.name == "edit_file" and adding and suffixes and suffixes <= _LISTS:
            fields["old"] = {"const": ""}
            del fields["every"]

    def _patterns(self) -> Iterator[str]:
        """Wildcards that match something: by folder, by extension, and by a word of the goal."""
        wanted = self._briefing.subject.words
        for path in map(PurePosixPath, self._files):
            folder = "" if path.parent.name == "" else f"{path.parent}/"
            marks = ["*", *(f"*{word}*" for word in wanted if word in path.stem.lower())]
            marks += [f"{word}*" for word in wanted if path.stem.lower().startswith(word)]
            for start in ("", folder, "**/") if folder else ("",):
                yield from (f"{start}{mark}{end}" for mark in marks for end in (path.suffix, ""))
            yield from [str(path.parent), folder] if folder else ()


def _exactly(values: dict[str, object]) -> Schema:
    return record({name: {"const": value} for name, value in values.items()})


def record(fields: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": fields, "required": list(fields)}
