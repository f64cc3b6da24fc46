"""A tool's input: its schema, and the way from JSON to the function's arguments."""

import inspect
import json
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from onbelay.tools.errors import SetupError, ToolError

NAMES = "x-names"
FilePath = Annotated[str, Field(json_schema_extra={NAMES: "file"})]
"""The path of an existing file. The grammar offers only those."""
NewPath = Annotated[str, Field(json_schema_extra={NAMES: "new"})]
Pattern = Annotated[str, Field(json_schema_extra={NAMES: "pattern"})]

_CONFIG = ConfigDict(extra="forbid", regex_engine="python-re")  # Rust's has no lookaheads


class Provided:
    """A parameter of such a type is filled in by the executor, and hidden from the model."""

    stages_changes: ClassVar[bool] = False


class Arguments:
    def __init__(self, tool_name: str, schema: Mapping[str, Any]) -> None:
        import jsonschema
        from referencing import Registry

        if not isinstance(schema, Mapping) or schema.get("type", "object") != "object":
            raise SetupError(f'Tool {tool_name}: its parameters must have "type": "object".')
        self.schema: dict[str, Any] = {"type": "object", **schema}
        if not self.schema.keys() & {"additionalProperties", "$ref", "allOf", "anyOf", "oneOf"}:
            self.schema = {"properties": {}, **self.schema, "additionalProperties": False}
        self.provided: dict[str, type[Provided]] = {}
        self._model: type[BaseModel] | None = None
        dialect = jsonschema.validators.validator_for(self.schema, jsonschema.Draft202012Validator)
        try:
            dialect.check_schema(self.schema)
        except jsonschema.SchemaError as error:
            where = ".".join(str(part) for part in error.absolute_path if part != "properties")
            raise SetupError(f"Tool {tool_name}, at {where}: {error.message}.") from None
        except RecursionError:
            raise SetupError(f"Tool {tool_name}: its schema is nested too deeply.") from None
        self._validator = dialect(
            self.schema, registry=Registry(), format_checker=dialect.FORMAT_CHECKER
        )

    @classmethod
    def of_function(
        cls, tool_name: str, function: Callable[..., Any], meanings: Mapping[str, str]
    ) -> Self:
        try:
            hints = typing.get_type_hints(function, include_extras=True)
        except (NameError, TypeError) as error:
            raise SetupError(
                f"Tool {tool_name}: its annotations cannot be read ({error}). Use a plain function "
                "and define its types at the top level of the module."
            ) from None
        provided: dict[str, type[Provided]] = {}
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            hint = hints.get(name)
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
        model = _model_of(tool_name, fields)
        arguments = cls(tool_name, model.model_json_schema())
        arguments.provided, arguments._model = provided, model
        return arguments

    def bind(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The function's keyword arguments. Raises ToolError for input that breaks any rule."""
        from jsonschema.exceptions import best_match

        if fault := best_match(self._validator.iter_errors(given)):
            raise _invalid(fault.absolute_path, fault.message)
        if self._model is None:
            return dict(json.loads(json.dumps(given)))  # a copy, which the function may change
        try:
            values = self._model.model_validate_json(json.dumps(given))
        except ValidationError as error:
            raise _invalid(error.errors()[0]["loc"], error.errors()[0]["msg"]) from None
        return {name.removeprefix("field_"): value for name, value in values}


def _model_of(tool_name: str, fields: dict[str, Any]) -> type[BaseModel]:
    for name, field in fields.items():  # one at a time, to name the one at fault
        try:
            create_model("Input", __config__=_CONFIG, **{name: field}).model_json_schema()
        except Exception as error:  # pydantic has no common base for these
            raise SetupError(
                f"Tool {tool_name}, argument {name.removeprefix('field_')}: its type cannot be "
                f"written as JSON Schema ({' '.join(str(error).split())[:200]})."
            ) from None
    return create_model("Input", __config__=_CONFIG, **fields)


def _invalid(path: typing.Iterable[object], message: str) -> ToolError:
    where = ".".join(map(str, path))
    return ToolError("invalid_input", f"{where or 'input'}: {message[-300:]}.", mendable=True)
