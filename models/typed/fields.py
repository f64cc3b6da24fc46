"""A schema as a model is asked for it, and the places in a value that it describes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from onbelay.models.grammar.schema import MAX_DEPTH, Schema, follow, may_be_null, rewrite

_AS_WRITTEN = {"date": "the whole date", "date-time": "the whole date and time", "time": "the time"}
_TYPES = {str: ("string",), bool: ("boolean",), int: ("integer", "number"), float: ("number",)}
_TYPES |= {dict: ("object",), list: ("array",)}


def asked(schema: Schema) -> Schema:
    """Dates may be copied as they stand. A field that may be null is never just left out."""

    def loosened(node: Schema) -> Schema:
        if is_a_time(node):
            meaning = f"{node.get('description', '')} {_AS_WRITTEN[node['format']]}, as written"
            return {"type": "string", "maxLength": 60, "description": meaning.strip()}
        fields = node.get("properties", {})
        if nullable := [name for name, field in fields.items() if may_be_null(field)]:
            node["required"] = list(dict.fromkeys([*node.get("required", ()), *nullable]))
        return node

    result: Schema = rewrite(schema, loosened)
    return result


def reversed_fields(schema: Schema) -> Schema:
    def turned(node: Schema) -> Schema:
        fields = node.get("properties")
        return node | {"properties": dict(reversed(fields.items()))} if fields else node

    result: Schema = rewrite(schema, turned)
    return result


def optional_texts(schema: Schema) -> list[str]:
    """The names of an object's fields that take any text, or null."""
    nullable = {n: f for n, f in schema.get("properties", {}).items() if may_be_null(f)}
    nodes = {name: next(_fitting(field, "", schema), {}) for name, field in nullable.items()}
    return [n for n, node in nodes.items() if node and {"enum", "const", "format"}.isdisjoint(node)]


def is_a_time(node: Schema) -> bool:
    return node.get("type") == "string" and node.get("format") in _AS_WRITTEN


@dataclass(frozen=True)
class Leaf:
    """A text or a number in a value. It is `holder[key]`."""

    path: str
    holder: Any
    key: str | int
    node: Schema
    description: str
    is_optional: bool

    @property
    def value(self) -> Any:
        return self.holder[self.key]

    @property
    def is_a_choice(self) -> bool:
        """Whether the model picks it, and does not copy it."""
        return isinstance(self.value, bool) or "enum" in self.node or "const" in self.node


def leaves(box: list[Any], root: Schema) -> Iterator[Leaf]:
    """Of the one value in `box`, which is a list so that a bare value can be replaced too."""
    return _below(box, 0, root, root, "")


def _below(holder: Any, key: str | int, given: Any, root: Schema, path: str) -> Iterator[Leaf]:
    value = holder[key]
    node = next(_fitting(given, value, root), {})
    if isinstance(value, dict):
        for name in value:
            field = node.get("properties", {}).get(name, node.get("additionalProperties"))
            yield from _below(value, name, field, root, f"{path}.{name}".lstrip("."))
    elif isinstance(value, list):
        for index in range(len(value)):
            yield from _below(value, index, node.get("items"), root, f"{path}[{index}]")
    elif value is not None:
        meaning = given.get("description", "") if isinstance(given, dict) else ""
        yield Leaf(path or "value", holder, key, node, meaning, may_be_null(given))


def _fitting(node: Any, value: Any, root: Schema, depth: int = 0) -> Iterator[Schema]:
    """The options of a schema that are for a value of this kind."""
    if not isinstance(node, dict) or depth > MAX_DEPTH:
        return
    options = [follow(root, node["$ref"])] if "$ref" in node else []
    options += [*node.get("anyOf", ()), *node.get("oneOf", ()), *node.get("allOf", ())]
    for option in options:
        yield from _fitting(option, value, root, depth + 1)
    kinds = node["type"] if isinstance(node.get("type"), list) else [node.get("type")]
    is_of_kind = None in kinds or not set(kinds).isdisjoint(_TYPES.get(type(value), ()))
    has_fields = not isinstance(value, dict) or value.keys() >= set(node.get("required", ()))
    if not options and is_of_kind and has_fields:
        yield node
