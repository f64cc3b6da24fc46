"""The JSON files in which other clients list their MCP servers. One is read only when named."""

import json
import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.files.paths import expanded
from onbelay.tools.mcp.server import McpServer
from onbelay.tools.text.decoding import decode

_VARIABLE = re.compile(
    r"\$\{(?:(?P<kind>env|input|command|config):)?(?P<name>[A-Za-z_][\w.-]*|/)"
    r"(?::-(?P<default>[^}]*))?\}"
)


class Connection(BaseModel):
    """How a server is reached, in these files and in an agent file."""

    command: str | list[str] = Field(default_factory=list)
    args: list[str] = Field(default_factory=list)
    url: str | None = None
    env: dict[str, str] = Field(default_factory=dict)
    headers: dict[str, str] = Field(default_factory=dict)

    def make_server(
        self,
        name: str,
        split: Callable[[str], Sequence[str]],
        fill: Callable[[str], str],
        **options: Any,
    ) -> McpServer:
        """`split` reads a command that is one string, and `fill` puts in the variables."""
        words = split(self.command) if isinstance(self.command, str) else self.command
        command, url = [*map(fill, [*words, *self.args])], self.url and fill(self.url)
        env, headers = ({k: fill(v) for k, v in d.items()} for d in (self.env, self.headers))
        return McpServer(name, command, url=url, env=env, headers=headers, **options)


class _Entry(Connection):
    """Other keys are ignored, so a client's own approvals count for nothing here."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: str = ""
    cwd: str = ""
    env_file: str | None = Field(None, alias="envFile")
    is_sandboxed: bool = Field(False, alias="sandboxEnabled")


def read_mcp_config(
    file: str | os.PathLike[str], workspace: str | os.PathLike[str] = "."
) -> list[McpServer]:
    """The servers in an `mcpServers` or `servers` file. None is started yet, or allowed."""
    path = expanded(file).absolute()
    fill = partial(_fill, workspace=expanded(workspace).resolve())
    # Not the workspace: there, `python -m` or `npx` would run code that others have put in it.
    folder = path.parent.parent if path.parent.name in (".vscode", ".cursor") else path.parent
    servers = []
    for name, given in _read_entries(path).items():
        try:
            if not (isinstance(given, dict) and given.get("disabled")):
                servers.append(_make_server(name, _Entry.model_validate(given), fill, folder))
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, [name, *fault["loc"][:1]]))
            said = fault["msg"] if fault["loc"] else "Write it as an object"
            raise SetupError(f"{file}, at {where}: {said}.") from None
        except SetupError as error:
            other = 'To leave this server out, give it "disabled": true.'
            raise SetupError(f"{file}, at {name}: {error} {other}") from None
    return servers


def _read_entries(path: Path) -> dict[str, Any]:
    try:
        text = decode(path.name, path.read_bytes())[0]
        try:
            data = json.loads(text)
        except ValueError:
            import json5  # only now, as it is far slower

            data = json5.loads(text)
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, ToolError, RecursionError) as error:
        said = str(error).replace("<string>:", "line ").rstrip(".")
        raise SetupError(f"{path} is not valid JSON: {said}. Mend that place.") from None
    entries = data.get("mcpServers", data.get("servers")) if isinstance(data, dict) else None
    if not isinstance(entries, dict):
        raise SetupError(f'{path} lists no MCP servers. Put them in an object "mcpServers".')
    return entries


def _make_server(name: str, entry: _Entry, fill: Callable[[str], str], folder: Path) -> McpServer:
    if entry.env_file:
        raise SetupError('envFile is not read. Name each variable in "env", as "KEY": "${KEY}".')
    if entry.is_sandboxed:
        raise SetupError("It would run with no sandbox here. To accept that, drop sandboxEnabled.")
    cwd = folder / expanded(fill(entry.cwd))
    server = entry.make_server(name, lambda program: [program] * bool(program), fill, folder=cwd)
    url = (server.url or "").lower()
    if entry.type == "sse" or (not entry.type and re.search(r"/sse/?(?:\?|$)", url)):
        raise SetupError(
            'The old SSE transport is not supported. Give "type": "http" and the server\'s URL '
            "for streamable HTTP, which often ends in /mcp."
        )
    if url and not url.startswith(("http://", "https://")):
        raise SetupError("Its url must start with http:// or https://.")
    return server


def _fill(text: str, workspace: Path) -> str:
    editors = {
        "workspaceFolder": str(workspace),
        "workspaceFolderBasename": workspace.name,
        "userHome": str(expanded("~")),
        **dict.fromkeys(("pathSeparator", "/"), os.sep),
    }

    def look_up(found: re.Match[str]) -> str:
        kind, name, default = found.groups()
        if kind not in (None, "env"):
            raise SetupError(
                f"Only an editor can fill in {found[0]}. Put the value in an environment "
                "variable, and write ${env:NAME}."
            )
        value = os.environ.get(name) if kind else editors.get(name, os.environ.get(name))
        if value is None and default is None:
            raise SetupError(f"The variable {name} is not set. Set it.")
        return value or default or ""

    return _VARIABLE.sub(look_up, text)
