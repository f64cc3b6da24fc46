"""What a tool is, and the two ways to make one."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack, get_args, overload

from onbelay.tools.calling.arguments import Arguments
from onbelay.tools.calling.callables import find_docstring, find_name
from onbelay.tools.errors import SetupError

Risk = Literal["read", "code", "write", "high"]
Format = Literal["text", "json"]
_NAME = re.compile(r"[^\W\d][\w.-]{0,127}")


class Options(TypedDict, total=False):
    """The settings of a `Tool` that `@tool` and `Tool.from_schema` accept."""

    risk: Risk
    timeout: float | None
    isolated: bool
    required: bool
    pure: bool
    repeatable: bool
    fallback: "Tool | None"
    returns: Format
    drop: tuple[str, ...]
    needs: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Tool:
    """A function that a model may call. Calling the tool directly calls the plain function."""

    name: str
    description: str
    arguments: Arguments = field(repr=False)
    function: Callable[..., Any] = field(repr=False)
    manual: str = field(repr=False)
    """The whole documentation, which the model sees only after a bad call."""
    risk: Risk = "read"
    """Anything but `read` asks before the call, unless its changes go through a `Workspace`."""
    timeout: float | None = 60.0
    """Seconds. A tool with a timeout runs in a thread of its own; with None, in the caller's."""
    isolated: bool = False
    """Run in the sandbox, in a copy of the workspace. Its changes are gated like those of code."""
    required: bool = False
    """No answer is accepted before a call to it has succeeded."""
    pure: bool = False
    """The result depends only on the input and the workspace, so it is cached within a run."""
    repeatable: bool = False
    """Running it twice does no harm, so a crash or a timeout is retried."""
    fallback: "Tool | None" = None
    """Gets the same input if this tool fails in a way that the model cannot mend."""
    returns: Format = "text"
    """With `json`, a string result must parse as JSON."""
    drop: tuple[str, ...] = ()
    """Fields to remove from a JSON result, at any depth."""
    needs: tuple[str, ...] = ()
    """Tags by which the runtime tells built-in tools apart. No other tool has any."""

    states_risk: bool = True
    """If not, `risk` is only the default, and nothing says that the tool changes nothing."""
    sources: frozenset[Path] = field(default=frozenset(), repr=False)
    """The files that it was loaded from. An agent that changed them could run any code."""
    allowed: bool | None = None
    """For a server's tool, whose risk is only its own claim: whether it runs without asking."""

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise SetupError(
                f"{self.name!r} is no name for a tool. Give it one of letters, digits and _, as "
                'in tool(function, name="look_up").'
            )
        for value, choices in ((self.risk, get_args(Risk)), (self.returns, get_args(Format))):
            if value not in choices:
                raise SetupError(f"Tool {self.name}: {value!r} is not one of {', '.join(choices)}.")
        if self.timeout is not None and not self.timeout > 0:
            raise SetupError(f"Tool {self.name}: the timeout must be above 0, or None.")
        spare = self.fallback
        if spare and (spare.risk not in ("read", self.risk) or spare.allowed is False):
            raise SetupError(f"Tool {self.name}: its fallback must have the same risk, or none.")
        if self.isolated and self.arguments.provided:
            raise SetupError(
                f"Tool {self.name}: an isolated tool takes no Workspace. It opens files by "
                "relative paths."
            )

    @property
    def stages_changes(self) -> bool:
        return self.isolated or any(k.stages_changes for k in self.arguments.provided.values())

    @property
    def runs_code(self) -> bool:
        return self.isolated or self.risk == "code"

    @property
    def suits_read_only(self) -> bool:
        """Whether it says that it only reads, or runs code whose changes can be discarded."""
        harmless = self.risk == "read" or (self.risk == "code" and self.stages_changes)
        return (
            self.states_risk and harmless and (not self.fallback or self.fallback.suits_read_only)
        )

    @property
    def is_safe_to_redo(self) -> bool:
        """After a crash during a call. A tool that declares nothing may have done anything."""
        staged = self.isolated or (self.stages_changes and self.risk in ("write", "code"))
        safe = self.pure or self.repeatable or staged or bool(self.needs)
        return safe and (self.fallback is None or self.fallback.is_safe_to_redo)

    @property
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema of the input, without the arguments that only strategies give."""
        schema = self.arguments.schema
        listed = {
            name: part
            for name, part in schema.get("properties", {}).items()
            if not (isinstance(part, dict) and part.get("x-unlisted"))
        }
        return schema | {"properties": listed} if "properties" in schema else schema

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    @classmethod
    def from_schema(
        cls,
        name: str,
        description: str,
        parameters: Mapping[str, Any],
        function: Callable[..., Any],
        **options: Unpack[Options],
    ) -> "Tool":
        """A tool whose input follows a JSON Schema. `function` gets it as keyword arguments."""
        arguments = Arguments.of_schema(name, parameters)
        meanings = [
            f"{key}: {part['description']}"
            for key, part in arguments.schema.get("properties", {}).items()
            if isinstance(part, dict) and "description" in part
        ]
        manual = "\n".join([description, *meanings])
        summary, stated = _first_paragraph(description), "risk" in options
        return cls(name, summary, arguments, function, manual, states_risk=stated, **options)


@overload
def tool(function: Callable[..., Any], /, **options: Unpack[Options]) -> Tool: ...
@overload
def tool(
    *, name: str | None = None, **options: Unpack[Options]
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    **options: Unpack[Options],
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a tool of any typed callable, which may be `async`. The options are fields of `Tool`.

    The docstring's first paragraph goes into the prompt. The rest (arguments, examples, result,
    errors) is shown when the model has to repair a call.
    """

    def make(function: Callable[..., Any]) -> Tool:
        import docstring_parser

        if not callable(function):
            raise SetupError(
                f"A tool must be callable, and this {type(function).__name__} is not. Pass the "
                'function itself, and a name as name="…".'
            )
        called, manual = name or find_name(function), find_docstring(function)
        parsed = docstring_parser.parse(manual)
        meanings = {part.arg_name: part.description or "" for part in parsed.params}
        arguments = Arguments.of_function(called, function, meanings)
        summary, stated = _first_paragraph(parsed.description or ""), "risk" in options
        return Tool(called, summary, arguments, function, manual, states_risk=stated, **options)

    return make if function is None else make(function)


def _first_paragraph(text: str) -> str:
    return " ".join(text.strip().split("\n\n")[0].split())
