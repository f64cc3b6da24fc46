"""JSON Schemas as users give them: walked, followed and moved."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote

from onbelay.models.errors import SchemaError

Schema = dict[str, Any]
MAX_DEPTH = 32

_ONE = {
    *("items", "additionalItems", "additionalProperties", "contains", "propertyNames"),
    *("not", "if", "then", "else", "unevaluatedItems", "unevaluatedProperties"),
}
_LIST = {"anyOf", "oneOf", "allOf", "prefixItems", "items"}
_MAP = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}


def rewrite(schema: Any, change: Callable[[Schema], Schema], depth: int = 0) -> Any:
    """Copy a schema, passing each subschema (innermost first) through `change`."""
    if not isinstance(schema, Mapping):
        return schema
    if depth > MAX_DEPTH:
        raise SchemaError(f"The schema is nested more than {MAX_DEPTH} levels deep. Flatten it.")
    copy = dict(schema)
    for key, value in schema.items():
        if key in _LIST and isinstance(value, list):
            copy[key] = [rewrite(item, change, depth + 1) for item in value]
        elif key in _MAP and isinstance(value, Mapping):
            copy[key] = {name: rewrite(item, change, depth + 1) for name, item in value.items()}
        elif key in _ONE:
            copy[key] = rewrite(value, change, depth + 1)
    return change(copy)


def follow(root: Schema, reference: str) -> Any:
    """The subschema that a `$ref` points at."""
    if reference != "#" and not reference.startswith("#/"):
        raise SchemaError(
            f"The schema refers to {reference}, which is not fetched. Put it under $defs."
        )
    node: Any = root
    for part in reference.split("/")[1:]:
        key = unquote(part).replace("~1", "/").replace("~0", "~")
        try:
            node = node[int(key)] if isinstance(node, list) else node[key]
        except (LookupError, TypeError, ValueError):
            raise SchemaError(f"The schema refers to {reference}, but has no such part.") from None
    return node


def relocate(schema: Schema, pointer: str) -> Schema:
    """A copy whose references still hold once it is placed at `pointer` in a larger schema."""

    def move(node: Schema) -> Schema:
        node.pop("$id", None)
        node.pop("$schema", None)
        if "$ref" in node:
            node["$ref"] = pointer + node["$ref"][1:]
        return node

    moved: Schema = rewrite(schema, move)
    return moved


def record(fields: dict[str, Schema]) -> Schema:
    """An object that has all these fields."""
    return {"type": "object", "properties": fields, "required": list(fields)}


def may_be_null(node: Any) -> bool:
    if not isinstance(node, dict):
        return False
    kinds = node.get("type")
    return "null" in (kinds if isinstance(kinds, list) else [kinds]) or any(
        map(may_be_null, node.get("anyOf", ()))
    )
