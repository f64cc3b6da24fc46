"""JSON Schemas as users give them: checked, walked, and used to validate a value."""

import json
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote

from pydantic import BaseModel, PydanticUserError, ValidationError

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


class Shape:
    """What a value must look like: a JSON Schema, or a pydantic class and its schema."""

    def __init__(self, source: type[BaseModel] | Mapping[str, Any]) -> None:
        import jsonschema
        from referencing import Registry

        self._class = source if isinstance(source, type) else None
        self.schema = _schema_of(source)
        dialect = jsonschema.validators.validator_for(self.schema, jsonschema.Draft202012Validator)
        try:
            rewrite(self.schema, self._check_reference)
            dialect.check_schema(self.schema)
        except jsonschema.SchemaError as error:
            raise SchemaError(
                f"The schema is invalid at {error.json_path}: {error.message}."
            ) from None
        # An empty registry, because the default one fetches remote references.
        self._validator = dialect(
            self.schema, format_checker=dialect.FORMAT_CHECKER, registry=Registry()
        )

    def _check_reference(self, node: Schema) -> Schema:
        if isinstance(node.get("$ref"), str):
            follow(self.schema, node["$ref"])
        return node

    def check_grammar(self) -> None:
        """Raise SchemaError now if no grammar can be made from it."""
        from onbelay.models.grammar.lark import to_lark

        to_lark(self.schema)

    def parse(self, value: Any) -> Any:
        """The value, as an instance if there is a class. ValueError says which rule it breaks."""
        from jsonschema.exceptions import best_match

        text = json.dumps(value, allow_nan=False)
        if fault := best_match(self._validator.iter_errors(value)):
            raise ValueError(f"{fault.json_path}: {fault.message[-300:]}")
        if self._class is None:
            return value
        try:
            return self._class.model_validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            raise ValueError(f"{'.'.join(map(str, first['loc'])) or '$'}: {first['msg']}") from None


def _schema_of(source: object) -> Schema:
    if isinstance(source, Mapping):
        return dict(source)
    if not (isinstance(source, type) and issubclass(source, BaseModel)):
        raise SchemaError(f"Expected a JSON Schema (a dict) or a pydantic class, not {source!r}.")
    try:
        return source.model_json_schema()
    except PydanticUserError as error:
        raise SchemaError(f"{source.__name__} has no JSON Schema: {error.message}") from None
