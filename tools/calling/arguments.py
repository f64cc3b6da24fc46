"""A tool's input: its schema, and the way from JSON to the function's arguments."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from onbelay.tools.calling.callables import list_parameters
from onbelay.tools.errors import SetupError, ToolError

_CONFIG = ConfigDict(extra="forbid", regex_engine="python-re")  # Rust's has no lookaheads


class Provided:
    """A parameter of such a type is filled in by the executor, and hidden from the model."""

    stages_changes: ClassVar[bool] = False


class Arguments:
    def __init__(self, tool_name: str, schema: Mapping[str, Any]) -> None:
        if not isinstance(schema, Mapping) or schema.get("type", "object") != "object":
            raise SetupError(f'Tool {tool_name}: its parameters must have "type": "object".')
        self.schema: dict[str, Any] = {"type": "object", **schema}
        if not self.schema.keys() & {"additionalProperties", "$ref", "allOf", "anyOf", "oneOf"}:
            self.schema = {"properties": {}, **self.schema, "additionalProperties": False}
        self.provided: dict[str, type[Provided]] = {}
        self._model: type[BaseModel] | None = None

    @classmethod
    def of_schema(cls, tool_name: str, schema: Mapping[str, Any]) -> Self:
        arguments = cls(tool_name, schema)
        dialect = arguments._dialect
        checker = dialect(dialect.META_SCHEMA, format_checker=dialect.FORMAT_CHECKER)
        try:
            for fault in checker.iter_errors(arguments.schema):
                if not (list(fault.path)[-1:] == ["pattern"] and _compiles(fault.instance)):
                    where = ".".join(str(part) for part in fault.path if part != "properties")
                    raise SetupError(f"Tool {tool_name}, at {where}: {fault.message}.")
        except RecursionError:
            raise SetupError(f"Tool {tool_name}: its schema is nested too deeply.") from None
        return arguments

    @property
    def _dialect(self) -> Any:
        from jsonschema import Draft202012Validator, validators

        return validators.validator_for(self.schema, Draft202012Validator)

    @cached_property
    def _validator(self) -> Any:
        from jsonschema.validators import extend
        from referencing import Registry

        dialect = extend(self._dialect, {"pattern": _check_pattern})
        schema = {key: value for key, value in self.schema.items() if key != "$schema"}
        return dialect(schema, registry=Registry(), format_checker=dialect.FORMAT_CHECKER)

    @classmethod
    def of_function(
        cls, tool_name: str, function: Callable[..., Any], meanings: Mapping[str, str]
    ) -> Self:
        provided: dict[str, type[Provided]] = {}
        fields: dict[str, Any] = {}
        for parameter in list_parameters(tool_name, function):
            name = parameter.name
            hint = None if parameter.annotation is parameter.empty else parameter.annotation
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise SetupError(f"Tool {tool_name}: {name} must be an ordinary named argument.")
            if hint is None and name in ("self", "cls") and not (fields or provided):
                raise SetupError(
                    f"Tool {tool_name} is a method. Leave @tool off it, and pass the bound "
                    f"method: tool(instance.{tool_name})."
                )
            if hint is None:
                raise SetupError(f"Tool {tool_name}: give its argument {name} a type annotation.")
            if isinstance(hint, type) and issubclass(hint, Provided):
                provided[name] = hint
                continue
            # The alias lets an argument be called `schema` or `_id`, which a field cannot.
            about = Field(alias=name)
            if meaning := meanings.get(name):
                about = Field(alias=name, description=meaning)
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[f"field_{name}"] = (Annotated[hint, about], default)
        model, schema = _build_model(tool_name, fields)
        arguments = cls(tool_name, schema)
        arguments.provided, arguments._model = provided, model
        return arguments

    def provide(self, *values: Provided) -> dict[str, Provided]:
        """The keyword arguments that the model does not give."""
        by_type = {type(value): value for value in values}
        return {name: by_type[kind] for name, kind in self.provided.items()}

    def bind(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The function's keyword arguments. Raises ToolError for input that breaks any rule."""
        from jsonschema.exceptions import best_match

        if fault := best_match(self._validator.iter_errors(given)):
            raise _input_error(fault.absolute_path, fault.message)
        if self._model is None:
            return dict(json.loads(json.dumps(given)))  # a copy, which the function may change
        try:
            values = self._model.model_validate_json(json.dumps(given))
        except ValidationError as error:
            raise _input_error(error.errors()[0]["loc"], error.errors()[0]["msg"]) from None
        return {name.removeprefix("field_"): value for name, value in values}


def _build_model(tool_name: str, fields: dict[str, Any]) -> tuple[type[BaseModel], dict[str, Any]]:
    try:
        model: type[BaseModel] = create_model("Input", __config__=_CONFIG, **fields)
        return model, model.model_json_schema()
    except Exception as error:  # pydantic has no common base for these
        for name in fields if len(fields) > 1 else ():  # one at a time, to name the one at fault
            _build_model(tool_name, {name: fields[name]})
        names = ", ".join(name.removeprefix("field_") for name in fields)
        raise SetupError(
            f"Tool {tool_name}, argument {names}: its type cannot be written as JSON Schema "
            f"({' '.join(str(error).split())[:200]})."
        ) from None


def _compiles(pattern: object) -> bool:
    """A schema's pattern may use \\p{L}, which `regex` knows and `re` does not."""
    import regex

    try:
        return isinstance(pattern, str) and bool(regex.compile(pattern))
    except regex.error:
        return False


def _check_pattern(validator: object, pattern: str, value: object, schema: object) -> Iterator[Any]:
    import regex
    from jsonschema import ValidationError as Fault

    if isinstance(value, str) and not regex.search(pattern, value):
        yield Fault(f"{value!r} does not match {pattern!r}")


def _input_error(path: Iterable[object], message: str) -> ToolError:
    where = ".".join(map(str, path))
    return ToolError("invalid_input", f"{where or 'input'}: {message[-300:]}.", mendable=True)
