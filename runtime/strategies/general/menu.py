"""The grammar of one step of the general loop."""

from dataclasses import dataclass

from onbelay.models.grammar.schema import Schema, record, relocate
from onbelay.models.grammar.shape import Shape
from onbelay.models.typed.fields import asked
from onbelay.runtime.actions import MOST_CALLS
from onbelay.tools.calling.calls import Call
from onbelay.tools.tool import Tool

TEXT: Schema = {"type": "string", "minLength": 1}
_WHY: Schema = {"type": "string", "maxLength": 300}
_PART = record({"part": {**TEXT, "maxLength": 200}, "done": {"type": "boolean"}})
_PARTS: Schema = {"type": "array", "items": _PART, "minItems": 1, "maxItems": 10}


@dataclass(frozen=True)
class Moves:
    """What the model may do at a step."""

    tools: list[Tool]
    answer: bool = True
    give_up: bool = True
    ask: bool = True
    most_calls: int = MOST_CALLS
    onward: tuple[Call, ...] = ()
    """On a chain, the only calls that their tool may get: the last one, with each new name."""
    forbidden: bool = False
    """Whether it may decline because of an instruction."""
    why: bool = False
    """Whether a reply starts with its reason."""
    parts: bool = False
    """Whether an answer may start with the goal's parts, and say of each if it is done."""
    needs_parts: bool = False

    @property
    def only_call(self) -> Call | None:
        """If nothing is left to choose but whether to go on, and going on only reads."""
        single = len(self.onward) == len(self.tools) == 1 and self.tools[0].risk == "read"
        return self.onward[0] if single and not self.answer else None


def schema_of(moves: Moves, output: Shape | None) -> Schema:
    definitions = {"answer": relocate(asked(output.schema) if output else TEXT, "#/$defs/answer")}
    calls = []
    for index, tool in enumerate(moves.tools):
        onward = [_exactly(call.input) for call in moves.onward if call.tool_name == tool.name]
        pointer, arguments = (
            f"#/$defs/tool{index}",
            {"anyOf": onward} if onward else tool.parameters,
        )
        definitions[f"tool{index}"] = relocate(arguments, pointer)
        calls.append(record({"name": {"const": tool.name}, "arguments": {"$ref": pointer}}))
    listed = {"type": "array", "items": {"anyOf": calls}, "minItems": 1}
    answer = {"answer": {"$ref": "#/$defs/answer"}}
    may_answer = moves.answer or not calls
    options: list[tuple[dict[str, Schema], bool]] = [
        ({"calls": listed | {"maxItems": moves.most_calls}}, bool(calls)),
        ({"parts": _PARTS, **answer}, may_answer and moves.parts),
        (answer, may_answer and not (moves.parts and moves.needs_parts)),
        ({"forbidden": TEXT}, moves.answer and moves.forbidden),
        ({"give_up": TEXT}, moves.give_up or not calls),
        ({"ask_user": TEXT}, moves.ask),
    ]
    why = {"why": _WHY} if moves.why else {}
    open_ones = [record(why | fields) for fields, is_open in options if is_open]
    return {"anyOf": open_ones, "$defs": definitions}


def _exactly(values: dict[str, object]) -> Schema:
    return record({name: {"const": value} for name, value in values.items()})
