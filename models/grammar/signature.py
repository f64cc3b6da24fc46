"""Schemas as short signatures, which cost a third of the tokens of JSON Schema."""

import json
from typing import Any

from onbelay.models.grammar.schema import Schema, follow

_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
_MOST_CHOICES = 30
_DEEPEST = 4


def type_text(schema: Schema) -> str:
    return _type(schema, schema, 0, True)


def field_lines(schema: Schema) -> str:
    """An object's fields, one on a line. Of any other schema, its type."""
    return "\n".join(field_list(schema, schema, 0, True)) or type_text(schema)


def field_list(node: Schema, root: Schema, depth: int, explain: bool) -> list[str]:
    """With `explain`, each has its description. The required come first, as in the grammar."""
    parts, fields, required = [], node.get("properties", {}), node.get("required", ())
    for name in sorted(fields, key=lambda name: name not in required):
        part, mark = fields[name], "" if name in required else "?"
        options = [part, *part.get("anyOf", ())] if explain and isinstance(part, dict) else []
        meanings = (one.get("description") for one in options if isinstance(one, dict))
        meaning = "; ".join(filter(None, meanings))
        note = f" ({' '.join(meaning.split()).rstrip('.')})" if meaning else ""
        parts.append(f"{name}{mark}: {_type(part, root, depth + 1, explain)}{note}")
    return parts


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
            return f"{{{', '.join(field_list(node, root, depth, explain))}}}"
        case {"type": "string", "format": str(form)}:
            return form
        case {"type": str(kind)}:
            return _TYPES.get(kind, kind)
    return "any"
