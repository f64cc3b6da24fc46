"""What a value must look like, and checking one against it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, get_origin

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from onbelay.models.errors import SchemaError
from onbelay.models.grammar.schema import Schema, follow, rewrite


class Shape:
    """What a value must look like: a JSON Schema, or a type that pydantic can adapt."""

    def __init__(self, source: Any, formats: bool = True) -> None:
        import jsonschema
        from referencing import Registry

        self._type, self.schema = _adapted(source)
        dialect = jsonschema.validators.validator_for(self.schema, jsonschema.Draft202012Validator)
        rewrite(self.schema, self._check_reference)
        try:
            dialect.check_schema(rewrite(self.schema, _without_valid_pattern))
        except jsonschema.SchemaError as error:
            raise SchemaError(
                f"The schema is invalid at {error.json_path}: {error.message}."
            ) from None
        # pydantic checks its own formats.
        checker = dialect.FORMAT_CHECKER if formats and not self.is_a_type else None
        # An empty registry, because the default one fetches remote references.
        self._validator = jsonschema.validators.extend(dialect, {"pattern": _mismatches})(
            {key: value for key, value in self.schema.items() if key != "$schema"},
            format_checker=checker,
            registry=Registry(),
        )

    @property
    def is_a_type(self) -> bool:
        return self._type is not None

    def _check_reference(self, node: Schema) -> Schema:
        if isinstance(node.get("$ref"), str):
            follow(self.schema, node["$ref"])
        return node

    def check_grammar(self) -> None:
        """Raise SchemaError now if no grammar can be made from it."""
        from onbelay.models.grammar.lark import to_lark

        to_lark(self.schema)

    def parse(self, value: Any) -> Any:
        """The value, as an instance if there is a type. ValueError says which rule it breaks."""
        from jsonschema.exceptions import best_match

        text = json.dumps(value, allow_nan=False)
        if fault := best_match(self._validator.iter_errors(value)):
            raise ValueError(f"{fault.json_path}: {fault.message[-300:]}")
        if self._type is None:
            return value
        try:
            return self._type.validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            raise ValueError(f"{'.'.join(map(str, first['loc'])) or '$'}: {first['msg']}") from None


def _without_valid_pattern(node: Schema) -> Schema:
    """jsonschema tries patterns with `re`, which lacks \\p{L}. They are left to `regex`."""
    if isinstance(node.get("pattern"), str):
        import regex

        with suppress(regex.error):
            regex.compile(node["pattern"])
            del node["pattern"]
    return node


def _mismatches(_: object, pattern: str, text: object, schema: object) -> list[Any]:
    import jsonschema
    import regex

    fits = not isinstance(text, str) or regex.search(pattern, text)
    return [] if fits else [jsonschema.ValidationError(f"{text!r} does not match {pattern!r}")]


def _adapted(source: Any) -> tuple[TypeAdapter[Any] | None, Schema]:
    if isinstance(source, Mapping):
        return None, dict(source)
    if not (isinstance(source, type) or get_origin(source)):
        raise SchemaError(f"Expected a JSON Schema (a dict) or a type, not {source!r}.")
    try:
        return (adapter := TypeAdapter(source)), adapter.json_schema()
    except PydanticUserError as error:
        raise SchemaError(f"{source!r} has no JSON Schema: {error.message}") from None
