"""A connection to one MCP server, made anew when the server has died or hangs."""

import asyncio
import logging
import tempfile
import threading
from collections.abc import AsyncIterator, Coroutine, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from onbelay.tools.access.loopback import is_on_this_machine
from onbelay.tools.errors import ToolError
from onbelay.tools.text.display import one_line


class Server(Protocol):
    """What a link needs to know of its server."""

    name: str
    command: Sequence[str]
    env: Mapping[str, str]
    folder: str | Path | None
    url: str | None
    headers: Mapping[str, str]
    timeout: float


T = TypeVar("T")
MOST_TOOLS = 1000
START_SECONDS = 60
# After any other error, an HTTP 5xx too, the tool may have run.
_NOT_RUN = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND, types.PARSE_ERROR)
_PROBE_SECONDS, _STOP_SECONDS = 5, 15
logging.getLogger("mcp").addHandler(logging.NullHandler())  # or it prints tracebacks


class Link:
    """The SDK's client lives in one task, on an event loop in a thread of its own."""

    def __init__(self, server: Server) -> None:
        self._server, self._loop, self._turn = server, asyncio.new_event_loop(), asyncio.Lock()
        self._client: Client | None = None
        self._holders: set[asyncio.Task[None]] = set()
        self._calls: set[Future[Any]] = set()
        self._running: set[asyncio.Future[None]] = set()
        self._in_doubt = False
        self._leave = asyncio.Event()
        self._stderr = tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace")  # noqa: SIM115
        self._thread = threading.Thread(
            target=self._loop.run_forever, name="onbelay-mcp", daemon=True
        )
        self._thread.start()

    def submit(self, work: Coroutine[Any, Any, T]) -> "Future[T]":
        self._calls.add(future := asyncio.run_coroutine_threadsafe(work, self._loop))
        future.add_done_callback(self._calls.discard)
        return future

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._stderr.close()

    async def listed(self) -> list[types.Tool]:
        async with self._connected() as client:
            try:
                async with asyncio.timeout(START_SECONDS):
                    page = await client.list_tools()
                    tools = list(page.tools)
                    while page.next_cursor and not tools[MOST_TOOLS:]:
                        page = await client.list_tools(cursor=page.next_cursor)
                        tools += page.tools
            except Exception as error:
                raise self._down_error(error) from None
        if tools[MOST_TOOLS:]:
            raise ToolError("too_large", f"{self._server} lists over {MOST_TOOLS} tools.")
        return tools

    async def call(self, name: str, arguments: Mapping[str, Any]) -> types.CallToolResult:
        async with self._connected() as client:
            try:
                return await client.call_tool(name, dict(arguments))
            except Exception as error:
                if isinstance(error, MCPError) and error.code in _NOT_RUN:
                    raise ToolError("tool_error", str(error), mendable=True) from None
                raise ToolError(
                    "outcome_unknown",
                    f"{self._server} failed during the call ({_describe_cause(error)}), which "
                    "may have had its effect.",
                ) from None

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Client]:
        """A call is never sent twice, so an idle server must first show that it is there.

        A busy one is not probed, as it may answer one thing at a time. Once a call has failed or
        was given up, new ones wait for the rest to end, or a hung server might never be idle.
        """
        async with self._turn:
            if self._in_doubt and self._running:
                await asyncio.wait(self._running)
            self._in_doubt = False
            if self._client and not self._running:
                try:
                    async with asyncio.timeout(min(_PROBE_SECONDS, self._server.timeout / 4)):
                        await self._client.list_tools(cache_mode="bypass")
                except Exception:
                    self._client = None
            client = self._client or await self._connect()
            self._running.add(ended := self._loop.create_future())
        try:
            yield client
        except BaseException as error:
            self._in_doubt |= not (isinstance(error, ToolError) and error.mendable)
            raise
        finally:
            self._running.remove(ended)
            ended.set_result(None)

    async def _connect(self) -> Client:
        self._leave.set()  # a server that hangs takes seconds to stop, which is not waited for
        self._stderr.truncate(0)
        ready: asyncio.Future[Client] = self._loop.create_future()
        self._leave = asyncio.Event()
        self._holders.add(holder := asyncio.create_task(self._keep_open(ready, self._leave)))
        holder.add_done_callback(self._holders.discard)
        try:
            self._client = await asyncio.wait_for(ready, START_SECONDS)
        except BaseException as error:
            holder.cancel()
            raise (self._down_error(error) if isinstance(error, Exception) else error) from None
        return self._client

    async def _keep_open(self, ready: "asyncio.Future[Client]", leave: asyncio.Event) -> None:
        try:
            async with AsyncExitStack() as stack:
                transport = await self._open_transport(stack)
                client = await stack.enter_async_context(Client(transport))
                if not ready.done():
                    ready.set_result(client)
                    await leave.wait()
        except Exception as error:
            if not ready.done():
                ready.set_exception(error)

    async def _open_transport(self, stack: AsyncExitStack) -> Any:
        server = self._server
        if server.url:
            # A client that is given a transport takes no proxy from the environment.
            direct = httpx2.AsyncHTTPTransport() if is_on_this_machine(server.url) else None
            http = httpx2.AsyncClient(headers=dict(server.headers), timeout=None, transport=direct)
            return streamable_http_client(
                server.url, http_client=await stack.enter_async_context(http)
            )
        program, *arguments = server.command
        start = StdioServerParameters(
            command=program, args=arguments, env=dict(server.env), cwd=server.folder
        )
        return stdio_client(start, self._stderr)

    async def _shut_down(self) -> None:
        for call in list(self._calls):
            call.cancel()
        self._leave.set()
        if self._holders:
            await asyncio.wait(self._holders, timeout=_STOP_SECONDS)

    def _down_error(self, error: Exception) -> ToolError:
        said = ""
        with suppress(OSError, IndexError):
            self._stderr.seek(0)
            said = f" It said: {one_line(self._stderr.read(100_000).strip().splitlines()[-1])}"
        what = "URL and that it runs" if self._server.url else "command"
        return ToolError(
            "server_down",
            f"{self._server} cannot be reached ({_describe_cause(error)}). Check its {what}.{said}",
        )


def _describe_cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"no answer in {START_SECONDS} seconds"
    return one_line(str(error) or type(error).__name__)
