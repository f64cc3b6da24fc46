"""The agent as a server of the Model Context Protocol."""

from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any, TextIO

from anyio import wrap_file
from anyio.to_thread import run_sync
from mcp import types
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.stdio import stdio_server
from pydantic import Field

from onbelay.memory.notes import RecallError
from onbelay.models.errors import ModelError
from onbelay.models.model import Progress
from onbelay.runtime.journal.errors import JournalError, UndoError
from onbelay.runtime.journal.settings import Settings
from onbelay.runtime.server.errors import ApiError
from onbelay.runtime.server.scheduler import Job, Scheduler
from onbelay.runtime.server.views import RunView, view_job, view_run
from onbelay.runtime.traces import undo as undoing
from onbelay.runtime.traces.narrate import narrate
from onbelay.tools.changes.approval import read_reply
from onbelay.tools.errors import SetupError
from onbelay.tools.text.display import plural

Reply = types.CallToolResult | types.InputRequiredResult
Folder = Annotated[str, Field(description="A folder in the server's root.")]
_ROUND_TRIPS = "2026-07-28"  # from this version on, a server asks by returning its question
_KEY = "reply"
# Some clients accept a form with no fields by themselves, so a yes has to be filled in.
_APPROVE = {"type": "boolean", "title": "Allow this", "default": False}
_YES_OR_NO = {"type": "object", "properties": {"approve": _APPROVE}, "required": ["approve"]}
_REVIEW = _YES_OR_NO | {
    "properties": {
        "approve": _APPROVE,
        "feedback": {"type": "string", "title": "Or say what should be different"},
    }
}
_ANSWER = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}
_CANNOT_ASK = "It was refused, as this client cannot ask its user (it has no elicitation)."
_READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
_WRITES = types.ToolAnnotations(read_only_hint=False, open_world_hint=False)


class _Server(MCPServer):
    async def serve(self, requests: TextIO, replies: TextIO) -> None:
        """On streams that are its own for good. The SDK guards stdout only while it serves."""
        inner = self._lowlevel_server
        async with stdio_server(wrap_file(requests), wrap_file(replies)) as (read, write):
            await inner.run(read, write, inner.create_initialization_options())


def make_mcp_server(scheduler: Scheduler, may_change: bool) -> _Server:
    server = _Server("onbelay", version=version("onbelay"), log_level="ERROR")
    tools = _Tools(scheduler)
    server.add_tool(tools.ask, annotations=_READS)
    if scheduler.has_memory:
        server.add_tool(tools.search_memory, annotations=_READS)
    if may_change:
        server.add_tool(tools.change, annotations=_WRITES)
        server.add_tool(tools.undo, annotations=_WRITES)
    return server


class _Tools:
    """Each public method is a tool, and its docstring is what a client's model reads."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._own_runs: set[str] = set()

    async def ask(self, question: str, context: Context, folder: Folder = ".") -> Reply:
        """Ask a local agent about the documents, tables and code in a folder. It changes nothing.

        The answer comes with its evidence, and `checked` says whether code has verified it.
        """
        return await self._run(question, folder, True, context)

    async def change(self, request: str, context: Context, folder: Folder = ".") -> Reply:
        """Have a local agent edit, create or organise files. `undo` takes the run back."""
        return await self._run(request, folder, False, context)

    async def search_memory(
        self, query: str, folder: Folder = ".", limit: Annotated[int, Field(ge=1, le=50)] = 5
    ) -> dict[str, Any]:
        """Search the user's notes and indexed documents, by meaning and by words."""
        with _as_tool_error():
            notes = await run_sync(self._scheduler.recall, query, folder, limit)
        return {"notes": notes}

    async def undo(self, run_id: str, context: Context) -> Reply:
        """Restore all that a run changed. Edits that were made since are never overwritten."""
        with _as_tool_error():
            await run_sync(self._scheduler.history, run_id)  # which refuses one outside the root
            if run_id not in self._own_runs:
                message = f"Undo run {run_id}, which was not made through this connection?"
                said = await _elicit(context, message, _YES_OR_NO, run_id)
                if isinstance(said, types.InputRequiredResult):
                    return said
                if _read_field(said, "approve") is not True:
                    cause = "The user did not approve." if said else _CANNOT_ASK
                    raise ToolError(f"Undoing another's run needs approval. {cause}")
            done = await run_sync(undoing.undo, run_id)
        text = f"Restored {plural(len(done.restored), 'path')}."
        return _result(text, {"restored": list(done.restored)}, False)

    async def _run(self, goal: str, folder: str, read_only: bool, context: Context) -> Reply:
        scheduler, note = self._scheduler, ""
        with _as_tool_error():
            if context.request_state:  # the client is back with its user's reply
                run = await run_sync(view_run, scheduler, context.request_state.partition("/")[0])
            else:
                wishes = Settings(goal="", permissions={"read_only": read_only})
                agent = await run_sync(scheduler.make_agent, folder, wishes, None)
                run = await self._follow(scheduler.start(agent, goal), context)
            while run.approval or run.question:
                message = (
                    f"{run.reason}\n\n{run.approval.preview}" if run.approval else run.question
                )
                is_review = run.approval is not None and run.approval.takes_feedback
                schema = _REVIEW if is_review else _YES_OR_NO if run.approval else _ANSWER
                name = f"{run.run_id}/{run.wait_id}"
                said = await _elicit(context, message or "", schema, name)
                if isinstance(said, types.InputRequiredResult):
                    return said
                accepted = _read_field(said, "approve") is True
                given = _read_field(said, "feedback" if is_review else "answer")
                answer = "" if given is None else str(given)
                if not (run.approval or answer.strip()):
                    break
                if run.approval and said is None:
                    note = f"{run.reason} {_CANNOT_ASK}"
                # With both, nothing is applied before the user has seen the draft again.
                is_text = isinstance(read_reply(answer), str) if is_review else not run.approval
                reply = {"answer": answer} if is_text else {"approve": accepted}
                job = await run_sync(partial(scheduler.resume, run.run_id, run.wait_id, **reply))
                run = await self._follow(job, context)
        return _report(run, note)

    async def _follow(self, job: Job, context: Context) -> RunView:
        """Progress keeps a client from timing out. One that cancels the call cancels the run."""
        self._own_runs.add(job.run_id)
        count = 0
        async with aclosing(job.follow(job.earlier)) as news:
            async for item in news:
                if item is not None:
                    told = item.phase if isinstance(item, Progress) else " ".join(narrate(item))
                    await context.report_progress(count := count + 1, message=told.strip() or None)
        return await view_job(self._scheduler, job)


async def _elicit(
    context: Context, message: str, schema: dict[str, Any], name: str
) -> types.ElicitResult | types.InputRequiredResult | None:
    """None if the client cannot ask. A reply counts only for the question that has this name."""
    modes = context.client_capabilities.elicitation if context.client_capabilities else None
    if modes is None or (modes.form is None and modes.url is not None):
        return None
    if (context.protocol_version or "") < _ROUND_TRIPS:
        return await context.session.elicit_form(message, schema, context.request_id)  # type: ignore[no-any-return]
    said = (context.input_responses or {}).get(_KEY)
    if context.request_state == name and isinstance(said, types.ElicitResult):
        return said
    form = types.ElicitRequestFormParams(message=message, requested_schema=schema)
    questions: types.InputRequests = {_KEY: types.ElicitRequest(params=form)}
    return types.InputRequiredResult(input_requests=questions, request_state=name)


def _read_field(said: types.ElicitResult | None, field: str) -> object:
    return (said.content or {}).get(field) if said and said.action == "accept" else None


def _report(run: RunView, note: str) -> types.CallToolResult:
    lines = [run.answer, note]
    if run.status != "done":
        lines.append(f"Not done ({run.status}): {run.reason}")
    else:
        lines.append(run.verdict)
    lines += (f"- {one.kind} {one.source}: {one.text}" for one in run.evidence)
    lines.append(f"Run {run.run_id}.")
    shown = {"run_id", "status", "answer", "reason", "question", "checked", "evidence"}
    data = run.model_dump(mode="json", include=shown)
    return _result("\n".join(filter(None, lines)), data, run.status != "done" or bool(note))


def _result(text: str, data: dict[str, Any], failed: bool) -> types.CallToolResult:
    content: list[types.ContentBlock] = [types.TextContent(text=text)]
    return types.CallToolResult(content=content, structured_content=data, is_error=failed)


@contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except (ApiError, SetupError, ModelError, JournalError, RecallError, UndoError) as error:
        raise ToolError(str(error)) from None
