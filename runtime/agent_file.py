"""An agent in one TOML file. It is read only when it is named."""

import difflib
import os
import tomllib
import typing
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields, is_dataclass, replace
from functools import partial
from pathlib import Path
from string import Template
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from onbelay.models.errors import ModelError
from onbelay.models.loading import (
    SERVED,
    URL_VARIABLE,
    check_url,
    load_model,
    load_when_needed,
    name_or_default,
    url_for,
)
from onbelay.runtime.agent import Agent
from onbelay.runtime.aids import Effort
from onbelay.runtime.limits import Limits
from onbelay.runtime.recall.memory import Memory
from onbelay.tools.access.permissions import Permissions, literal_pattern
from onbelay.tools.access.sandbox_settings import Sandbox
from onbelay.tools.builtin.defaults import builtin_tools
from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.files.paths import expanded, inside
from onbelay.tools.mcp.config import Connection, read_mcp_config
from onbelay.tools.mcp.server import McpServer
from onbelay.tools.tables.readings import checked_readings
from onbelay.tools.text.commands import split_command
from onbelay.tools.text.decoding import decode
from onbelay.tools.tool import Tool
from onbelay.tools.tool_files import tools_in

FORMAT = 1
LARGEST = 1_000_000
_SWITCHES = ("", "true", "false", "on", "off", "yes", "no")


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Tools(_Table):
    builtin: bool | list[str] | None = None
    files: list[Path] = Field(default_factory=list)


class Server(_Table, Connection):
    allow: bool | list[str] = False
    only: list[str] = Field(default_factory=lambda: ["*"])
    timeout: float = 60


class Contents(_Table):
    format: int = FORMAT
    model: str | None = None
    url: str | None = None
    context: int | None = None
    escalate_to: str | None = None
    effort: Effort = "normal"
    instructions: str = ""
    readings: list[str] = Field(default_factory=list)
    memory: bool | str = True
    tools: Tools = Tools()
    mcp: dict[str, Server] = Field(default_factory=dict)
    permissions: Permissions = Permissions()
    limits: Limits = Limits()
    sandbox: Sandbox | None = None


class AgentFile(Contents):
    path: Path | None = None
    sources: tuple[Path, ...] = ()
    """Itself, its tool files, even if a flag replaces those, and another client's MCP file."""
    other_servers: tuple[Any, ...] = ()
    """The `McpServer`s of that MCP file. Unlike those in `mcp`, they displace no built-in tool."""

    @classmethod
    def read(cls, file: str | os.PathLike[str]) -> Self:
        """Paths in it start at its own folder."""
        path = expanded(file).absolute()
        try:
            data = _parsed(path)
            if data.get("format", FORMAT) != FORMAT:
                raise SetupError(f"Its format is not {FORMAT}, so it needs a newer onbelay.")
            _check_keys(data, Contents, "")
            read = cls.model_validate({**data, "path": path})
            checked_readings(read.readings)
            read.check_url(read.url)
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(str(p) for p in fault["loc"] if p != "bool" and "[" not in str(p))
            said = fault["msg"].removeprefix("Value error, ").rstrip(".")
            raise SetupError(f"{file}, at {where.removesuffix('.str')}: {said}.") from None
        except (SetupError, ModelError) as error:
            raise SetupError(f"{file}: {error}") from None

        def placed(name: str) -> str:
            kind, rest = ("script:", name[7:]) if name.startswith("script:") else ("", name)
            is_path = kind or (rest.lower().endswith(".gguf") and ":" not in rest)
            return f"{kind}{path.parent / expanded(rest)}" if is_path else name

        memory = read.memory
        if isinstance(memory, str) and memory.lower() in _SWITCHES:
            raise SetupError(f"{file}: write memory = true or false, without quotes.")
        if isinstance(memory, str) and "://" not in memory:
            memory = str(path.parent / expanded(memory))
        files = [path.parent / expanded(name) for name in read.tools.files]
        return read.changed(
            sources=(path, *files),
            model=read.model and placed(read.model),
            escalate_to=read.escalate_to and placed(read.escalate_to),
            memory=memory,
            tools=Tools(builtin=read.tools.builtin, files=files),
        )

    def changed(self, **values: object) -> Self:
        """With those of the values that are not None."""
        return self.model_copy(update={k: v for k, v in values.items() if v is not None})

    def with_mcp_config(self, file: Path | None, workspace: Path) -> Self:
        if file is None:
            return self
        return self.changed(
            sources=(*self.sources, expanded(file).absolute()),
            other_servers=tuple(read_mcp_config(file, workspace)),
        )

    def main_model(self) -> tuple[str, str | None]:
        """Its name and URL. The default keeps its own URL if ours is that of `escalate_to`."""
        is_taken = self.model is None and (self.escalate_to or "").startswith(SERVED)
        name, url = name_or_default(self.model, None if is_taken else self.url)
        are_apart = is_taken and url and url != (self.url or os.environ.get(URL_VARIABLE) or url)
        if are_apart and os.environ.get("ONBELAY_API_KEY"):
            raise SetupError(
                f"{name} and {self.escalate_to} are on different servers, and both would get "
                "ONBELAY_API_KEY. Use one server, or no key."
            )
        return name, url_for(name, url)

    def check_url(self, url: str | None) -> None:
        if url:
            check_url([self.main_model()[0], self.escalate_to], url)

    @property
    def memory_location(self) -> str | None:
        return self.memory if isinstance(self.memory, str) else None

    def options(self, workspace: str | os.PathLike[str]) -> dict[str, Any]:
        """For `Agent`. An agent that could edit its own files could give itself any right."""
        root, own = expanded(workspace).resolve(), list(self.sources)
        for server in self._servers(root):
            named = (Path(server.folder or "", word) for word in server.command)
            own += filter(os.path.isfile, named)
        names = map(literal_pattern, inside(root, own))
        permissions = replace(self.permissions, protected=(*self.permissions.protected, *names))
        given = {"limits": self.limits, "sandbox": self.sandbox, "instructions": self.instructions}
        return given | {
            "workspace": workspace,
            "permissions": permissions,
            "readings": self.readings,
            "effort": self.effort,
        }

    def open_tools(self, stack: ExitStack, workspace: str | os.PathLike[str]) -> list[Tool]:
        """Runs the Python files, and starts the servers."""
        builtin, known = self.tools.builtin, {tool.name: tool for tool in builtin_tools()}
        builtin = not (self.tools.files or self.mcp) if builtin is None else builtin
        names = list(known) * builtin if isinstance(builtin, bool) else builtin
        for name in set(names) - known.keys():
            raise SetupError(f"There is no built-in tool {name}. {_closest(name, list(known))}")
        tools = [known[name] for name in names]
        tools += [tool for file in self.tools.files for tool in tools_in(file)]
        for server in self._servers(expanded(workspace)):
            tools += stack.enter_context(server).tools(tools)
        return list({(tool.name, tool.function): tool for tool in tools}.values())

    def _servers(self, workspace: Path) -> list[McpServer]:
        own = (self._server(name, table, workspace) for name, table in self.mcp.items())
        return [*own, *self.other_servers]

    def _server(self, name: str, given: Server, workspace: Path) -> McpServer:
        variables = {**os.environ, "workspace": str(workspace.resolve())}

        def filled(text: str) -> str:
            return Template(text).substitute(variables)

        options = given.model_dump(include={"allow", "only", "timeout"})
        options["folder"] = self.path and self.path.parent
        try:
            return given.make_server(name, split_command, filled, **options)
        except KeyError as error:
            raise SetupError(f"mcp.{name} uses the variable {error}, which is not set.") from None
        except ValueError as error:
            raise SetupError(f"mcp.{name}: {error}. Close quotes, and write $$ for $.") from None


@contextmanager
def load_agent(
    file: str | os.PathLike[str], workspace: str | os.PathLike[str] = ".", **options: Any
) -> Iterator[Agent]:
    """The agent that a TOML file describes. `options` are further arguments for `Agent`.

    Its model, memory and MCP servers are closed when the `with` block ends.
    """
    read = AgentFile.read(file).changed(permissions=options.pop("permissions", None))
    with ExitStack() as stack:
        keep: Callable[[Any], Any] = stack.enter_context
        parts = read.options(workspace)
        parts["tools"] = read.open_tools(stack, workspace)
        if "model" not in options:
            name, url = read.main_model()
            parts["model"] = keep(load_model(name, url=url, context=read.context))
        if read.escalate_to and "escalate_to" not in options:
            load = partial(load_model, url=url_for(read.escalate_to, read.url))
            parts["escalate_to"] = keep(load_when_needed(read.escalate_to, load, read.context))
        if read.memory and "memory" not in options:
            parts["memory"] = keep(Memory(read.memory_location))
        yield Agent(**parts | options)


def _parsed(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST + 1)
        if data[LARGEST:]:
            raise SetupError("It is over 1 MB, so it is no agent file.")
        return tomllib.loads(decode(path.name, data)[0] if data else "")
    except OSError as error:
        raise SetupError(f"It cannot be read: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, ToolError, RecursionError) as error:
        raise SetupError(f"It is not valid TOML: {error}. Mend that place.") from None


def _keys(table: Any) -> dict[str, Any]:
    """A table's keys, each with the table that it holds, if it holds one."""
    if is_dataclass(table):
        return dict.fromkeys(field.name for field in fields(table))
    keys = {}
    for key, field in table.model_fields.items():
        kinds = (field.annotation, *typing.get_args(field.annotation))
        keys[key] = next((k for k in kinds if is_dataclass(k) or k in (Tools, Server)), None)
    return keys


def _check_keys(data: dict[str, Any], table: Any, where: str) -> None:
    known = _keys(table)
    for key, value in data.items():
        if key not in known:
            # In TOML, a key that is meant for the top lands in whatever table stands above it.
            homes = [f"[{name}]" for name, t in _keys(Contents).items() if t and key in _keys(t)]
            homes += ["the top, before any table"] * (key in _keys(Contents))
            hint = f"It belongs under {homes[0]}." if homes else _closest(key, list(known))
            raise SetupError(f"There is no key {where}{key}. {hint}")
        if known[key] and isinstance(value, dict):
            named = known[key] is Server
            inner = {f"{key}.{name}": v for name, v in value.items()} if named else {key: value}
            for name, part in inner.items():
                if isinstance(part, dict):
                    _check_keys(part, known[key], f"{where}{name}.")


def _closest(word: str, choices: list[str]) -> str:
    return f"Did you mean {difflib.get_close_matches(word.lower(), choices, 1, 0)[0]}?"
