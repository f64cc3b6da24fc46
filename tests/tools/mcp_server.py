"""A server that pages, fails, hangs and dies. With a port as its argument, it speaks HTTP."""

import os
import sys
import time
from pathlib import Path

import anyio
import uvicorn
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

NAMES = [
    "pid",
    "fail",
    "hang",
    "die",
    "flood",
    "picture",
    "read_file",
    "2 words",
    "bad",
    "note",
    "odd",
    "data",
    "greet",
]
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
SCHEMAS = {"note": TEXT, "bad": {"type": "object", "properties": {"a": {"pattern": "[a-"}}}}
SCHEMAS["odd"] = {"type": "object", "properties": {"a": {"$ref": "#/$defs/gone"}}}
SCHEMAS["data"] = {"type": "object", "properties": {"fail": {"type": "boolean"}}}
SCHEMAS["greet"] = {"type": "object", "properties": {"name": {"pattern": r"^\p{L}+$"}}}
MET = []


async def list_tools(context, params):
    start = int(params.cursor) if params and params.cursor else 0
    tools = [
        types.Tool(
            name=name,
            description="Does a thing. It has much more to say.",
            input_schema=SCHEMAS.get(name, {"type": "object"}),
            annotations=types.ToolAnnotations(read_only_hint=name == "pid"),
        )
        for name in NAMES[start : start + 3]
    ]
    return types.ListToolsResult(
        tools=tools, next_cursor=str(start + 3) if NAMES[start + 3 :] else None
    )


async def call_tool(context, params):
    if params.name in ("note", "die"):
        with Path("calls.txt").open("a") as file:
            print(params.name, file=file)
    if params.name == "die":
        os._exit(1)
    if params.name == "hang":
        time.sleep(600)
    if params.name == "meet":  # not listed. It ends only once a second call has come
        MET.append(anyio.Event())
        MET[0].set() if MET[1:] else await MET[0].wait()
    if params.name == "block":  # not listed. Until the file is there, nothing else is answered
        Path("blocked").touch()
        while not Path("go").exists():
            time.sleep(0.01)
    if params.name == "data":
        failed = bool(params.arguments)
        return types.CallToolResult(content=[], structured_content={"left": 3}, is_error=failed)
    if params.name == "picture":
        return types.CallToolResult(
            content=[types.ImageContent(data="AA==", mime_type="image/png")]
        )
    texts = {"pid": str(os.getpid()), "fail": "No such order.", "flood": "line\n" * 50_000}
    text = types.TextContent(text=texts.get(params.name, params.name))
    return types.CallToolResult(content=[text], is_error=params.name == "fail")


async def over_stdio():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


def behind_a_failing_gateway(app):
    """A call to `note` runs, and its reply is lost."""

    async def gateway(scope, receive, send):
        before = Path("calls.txt").stat().st_size if Path("calls.txt").exists() else 0

        async def relay(message):
            if not Path("calls.txt").exists() or Path("calls.txt").stat().st_size == before:
                await send(message)
            elif message["type"] == "http.response.start":
                await send({"type": "http.response.start", "status": 502})
                await send({"type": "http.response.body"})

        await app(scope, receive, relay)

    return gateway


if __name__ == "__main__":
    server = Server("awkward", on_list_tools=list_tools, on_call_tool=call_tool)
    if sys.argv[1:]:
        app = behind_a_failing_gateway(server.streamable_http_app(json_response=True))
        uvicorn.run(app, port=int(sys.argv[1]), log_level="error")
    else:
        anyio.run(over_stdio)
