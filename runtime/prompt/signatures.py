"""Schemas as short signatures, which cost a third of the tokens of JSON Schema."""

import json
from typing import Any

from onbelay.models.grammar.schema import Schema, follow
from onbelay.tools.tool import Tool

_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
_MOST_CHOICES = 12
_DEEPEST = 4


def signature(tool: Tool) -> str:
    """`name(a: str, b?: int): What it does.`"""
    head = f"{tool.name}({_fields(tool.parameters, tool.parameters, 0, not tool.needs)})"
    return f"{head}: {tool.description}" if tool.description else head


def type_text(schema: Schema) -> str:
    return _type(schema, schema, 0, True)


def _fields(node: Schema, root: Schema, depth: int, explain: bool) -> str:
    """Built-in tools do without `explain`: their arguments' names say enough."""
    parts = []
    for name, part in node.get("properties", {}).items():
        mark = "" if name in node.get("required", ()) else "?"
        meaning = part.get("description") if explain and isinstance(part, dict) else None
        note = f" ({' '.join(meaning.split()).rstrip('.')})" if meaning else ""
        parts.append(f"{name}{mark}: {_type(part, root, depth + 1, explain)}{note}")
    return ", ".join(parts)


def _type(node: Any, root: Schema, depth: int, explain: bool) -> str:
    if depth > _DEEPEST * 2:
        return "…"
    match node:
        case {"$ref": reference}:
            return _type(follow(root, reference), root, depth + 2, explain)
        case {"const": value}:
            return json.dumps(value, ensure_ascii=False)
        case {"enum": values}:
            shown = [json.dumps(value, ensure_ascii=False) for value in values[:_MOST_CHOICES]]
            return "|".join(shown + ["…"] * bool(values[_MOST_CHOICES:]))
        case {"anyOf": options} | {"oneOf": options} | {"allOf": options}:
            return "|".join(_type(option, root, depth, explain) for option in options)
        case {"type": [*kinds]}:
            return "|".join(_type({**node, "type": kind}, root, depth, explain) for kind in kinds)
        case {"type": "array"}:
            return f"[{_type(node.get('items'), root, depth + 1, explain)}]"
        case {"properties": _}:
            return f"{{{_fields(node, root, depth, explain)}}}"
        case {"type": "string", "format": str(form)}:
            return form
        case {"type": str(kind)}:
            return _TYPES.get(kind, kind)
    return "any"
