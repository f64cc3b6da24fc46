"""An MCP server's tools as our own, so that they get the same grammar, checks and budget."""

import asyncio
import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from onbelay.tools.builtin.defaults import builtin_tools
from onbelay.tools.builtin.past import recall, remember, search_history
from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.text.display import one_line, some
from onbelay.tools.tool import Tool

if TYPE_CHECKING:
    from mcp import types

    from onbelay.tools.mcp.link import Link

_LONGEST_DESCRIPTION = 160
_log = logging.getLogger("onbelay")


@dataclass(eq=False)
class McpServer:
    """A server that is started with `command`, or reached at `url` over streamable HTTP.

    It runs with your rights, outside the sandbox. `close()` or a `with` block stops it.
    """

    name: str
    command: Sequence[str] = ()
    _: KW_ONLY
    url: str | None = field(default=None, repr=False)
    allow: Sequence[str] | bool = ()
    """Patterns for the tools that run without asking, or True for all."""
    only: Sequence[str] = ("*",)
    """Patterns for the tools that the agent gets."""
    timeout: float = 60.0
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    folder: str | Path | None = None
    _link: "Link | None" = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise SetupError(f"{self} needs either a command or a url.")
        for key in ("command", "allow", "only"):
            if isinstance(getattr(self, key), str):
                raise SetupError(f"{self}: {key} must be a list of strings, not one string.")
        if not self.timeout > 0:
            raise SetupError(f"{self}: the timeout must be above 0.")

    @property
    def _allowed(self) -> Sequence[str]:
        if isinstance(self.allow, bool):
            return ["*"] if self.allow else []
        return self.allow

    def __str__(self) -> str:
        return f"The MCP server {self.name}"

    def tools(self, beside: Iterable[Tool] = ()) -> list[Tool]:
        """Connect, and list the tools. A name that is built in, or `beside`, gets the server's."""
        from onbelay.tools.mcp.link import Link

        link = self._link = self._link or Link(self)
        try:
            listed = link.submit(link.listed()).result()
        except ToolError as error:
            self.close()
            raise SetupError(error.message) from None
        names = [entry.name for entry in listed]
        for pattern in {*self._allowed, *self.only} - {"*"}:
            if not any(_matches(name, [pattern]) for name in names):
                raise SetupError(f"{self} has no tool {pattern}. It has: {some(names, 30)}.")
        others = [*builtin_tools(), recall, remember, search_history, *beside]
        taken, made = {tool.name for tool in others}, []
        for entry in listed:
            if _matches(entry.name, self.only):
                name = next(name for name in self._propose_names(entry.name) if name not in taken)
                taken.add(name)
                try:
                    made.append(self._make_tool(name, entry))
                except SetupError as error:
                    _log.warning("%s: a tool is left out. %s", self, error)
        return made

    def _propose_names(self, own: str) -> Iterator[str]:
        plain, prefixed = (re.sub(r"[^\w.-]", "_", n)[:120] for n in (own, f"{self.name}_{own}"))
        prefixed = re.sub(r"^(?=[\d.-])", "_", prefixed)
        yield from [plain] * bool(re.match(r"[^\W\d]", plain))
        yield prefixed
        yield from (f"{prefixed}_{number}" for number in range(2, 10_000))

    def _make_tool(self, name: str, entry: "types.Tool") -> Tool:
        async def function(**arguments: Any) -> Any:
            if (link := self._link) is None:
                raise ToolError("server_down", f"{self} was closed.")
            result = await asyncio.wrap_future(link.submit(link.call(entry.name, arguments)))
            return _read_result(result)

        reads = bool(entry.annotations and entry.annotations.read_only_hint)
        about = entry.description or entry.title or ""
        tool = Tool.from_schema(name, about, entry.input_schema, function, timeout=self.timeout)
        # Servers describe at length. The rest is in the manual, which a bad call brings up.
        sentence = re.split(r"(?<=[a-z)]{2}\.) (?=[A-Z])", tool.description)[0]
        return replace(
            tool,
            description=one_line(sentence, _LONGEST_DESCRIPTION),
            risk="read" if reads else "write",
            states_risk=True,
            allowed=_matches(entry.name, self._allowed),
        )

    def close(self) -> None:
        link, self._link = self._link, None
        if link:
            link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _read_result(result: "types.CallToolResult") -> Any:
    parts, has_text = [], False
    for part in result.content:
        inner: Any = getattr(part, "resource", part)
        if hasattr(inner, "text"):
            parts.append(inner.text)
            has_text |= bool(inner.text)
        else:
            what = getattr(inner, "uri", None) or inner.mime_type
            parts.append(f"[Not shown, as it is no text: {what}]")
    text, data = "\n".join(parts), result.structured_content
    if data is not None and not has_text:
        if not (text.strip() or result.is_error):
            return data
        text = f"{json.dumps(data, ensure_ascii=False)}\n{text}".strip()
    if result.is_error:
        raise ToolError("tool_error", text or "The tool failed, and gave no reason.", mendable=True)
    return text or "Done."
