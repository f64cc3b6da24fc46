import asyncio
import json
import socket
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil
import pytest
from filelock import FileLock
from platformdirs import user_cache_path

from onbelay import Agent, McpServer, Permissions, ScriptedModel, SetupError, tool
from onbelay.models.model import Message, Request
from onbelay.tools.access.loopback import is_on_this_machine
from onbelay.tools.mcp.link import Link
from tests.programs import program
from tests.scripts import answer, call, play, yes
from tests.servers import free_port, until

AWKWARD = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]


@cache
def real_servers():
    """The reference servers, apart from our environment: they may need another SDK."""
    folder = user_cache_path("onbelay", False) / "tests" / "mcp-{}.{}".format(*sys.version_info)
    with FileLock(f"{folder}.lock"):
        if not (folder / "ready").exists():
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
            pip = [sys.executable, "-m", "pip", "--python", folder, "install", "--quiet"]
            subprocess.run([*pip, "mcp-server-time", "mcp-server-git"], check=True)
            npm = [program("npm"), "install", "--silent", "--prefix", folder]
            subprocess.run([*npm, "@modelcontextprotocol/server-filesystem"], check=True)
            (folder / "ready").touch()
    return {
        "time": str(folder / "bin/mcp-server-time"),
        "git": str(folder / "bin/mcp-server-git"),
        "files": str(folder / "node_modules/.bin/mcp-server-filesystem"),
    }


@pytest.fixture
def awkward(tmp_path):
    with McpServer("awkward", AWKWARD, allow=["*"], timeout=8, folder=tmp_path) as server:
        yield server


def results(folder, tools, *calls, **options):
    agent = Agent(ScriptedModel([]), tools, folder, **options)
    runs = [agent.call(one["tool_name"], one["input"]) for one in calls]
    return [e.outcome.result for run in runs for e in run if e.type == "call_finished"]


def test_the_real_servers_work_and_every_schema_decodes(folder, small, caplog):
    subprocess.run(["git", "init", "-q", folder], check=True)
    (folder / "plan.txt").write_text("Climb on Sunday.")
    found = real_servers()
    with (
        McpServer("time", [found["time"]], allow=["*"]) as time,
        McpServer("git", [found["git"]], allow=["git_status"]) as git,
        McpServer("files", [found["files"], str(folder)], allow=["read_*"]) as files,
    ):
        tools = [*time.tools(), *git.tools(), *files.tools()]
        assert len(tools) >= 26 and "left out" not in caplog.text
        assert {"files_read_file", "files_write_file"} <= {tool.name for tool in tools}
        for made in tools:
            reply = small.complete(Request([Message("user", "Go.")], made.parameters, 12))
            assert set(made.parameters.get("required", ())) <= reply.value.keys(), made.name
        zones = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
        converted, status, text, wrong = results(
            folder,
            tools,
            call("convert_time", **zones),
            call("git_status", repo_path=str(folder)),
            call("read_text_file", path=str(folder / "plan.txt")),
            call("get_current_time", timezone="Mars/Olympus"),
        )
        assert "21:00" in converted.content and "plan.txt" in status.content
        assert (text.content, wrong.error_code) == ("Climb on Sunday.", "tool_error")
        writing = call("files_write_file", path=str(folder / "plan.txt"), content="")
        assert play(folder, [writing], tools=tools)[0].status == "needs_human"
    assert (folder / "plan.txt").read_text() == "Climb on Sunday."


def test_a_real_model_uses_a_real_server(folder, medium, warm):
    with McpServer("time", [real_servers()["time"]], allow=True, only=["get_*"]) as server:
        run = Agent(medium, server.tools(), folder).stream("Get the current time in Asia/Tokyo.")
        found = [e.outcome.result for e in run if e.type == "call_finished"]
    assert json.loads(found[0].content)["datetime"].endswith("+09:00")


@pytest.mark.slow
def test_pages_clashes_and_a_broken_schema(awkward, caplog):
    @tool
    def pid() -> int:
        return 0

    tools = awkward.tools(beside=[pid])
    assert [tool.name for tool in tools] == [
        *("awkward_pid", "fail", "hang", "die", "flood", "picture"),
        *("awkward_read_file", "awkward_2_words", "note", "odd", "data", "greet"),
    ]
    assert tools[-3] not in Agent(ScriptedModel([]), tools).tools and "odd is left" in caplog.text
    assert "left out" in caplog.text and "bad" in caplog.text
    assert tools[0].description == "Does a thing." and "much more" in tools[0].manual


def test_results_errors_and_input_are_treated_like_ours(awkward, folder, tmp_path):
    calls = [call(name) for name in ("fail", "flood", "picture", "awkward_2_words")]
    failed, long, picture, renamed, invalid = results(
        folder, awkward.tools(), *calls, call("note", text=5)
    )
    assert (failed.error_code, failed.message) == ("tool_error", "No such order.")
    assert len(long.content) < 6000 and "read_result" in long.content
    assert "image/png" in picture.content and renamed.content == "2 words"
    assert invalid.error_code == "invalid_input" and not (tmp_path / "calls.txt").exists()


@pytest.mark.slow
def test_a_tool_asks_unless_it_is_allowed_whatever_the_server_claims(folder, tmp_path):
    with McpServer("awkward", AWKWARD, allow=["note"], folder=tmp_path) as server:
        tools, noting = server.tools(), [call("note", text="a"), answer()]
        assert "not allowed" in play(folder, [call("pid")], tools=tools)[0].reason
        assert play(folder, [call("pid"), answer()], tools=tools, approver=yes)[0].status == "done"
        assert play(folder, noting, tools=tools)[1][0].content == "note"
        _, (refused,) = play(folder, noting, tools=tools, permissions=Permissions(read_only=True))
    assert refused.error_code == "read_only"
    assert (tmp_path / "calls.txt").read_text() == "note\n"


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["die", "hang"])
def test_a_server_that_fails_is_started_again_and_the_call_is_not_repeated(
    awkward, folder, tmp_path, fault
):
    before, failed, after = results(folder, awkward.tools(), call("pid"), call(fault), call("pid"))
    assert failed.error_code == "outcome_unknown"
    assert after.status == "ok" and after.content != before.content
    assert fault == "hang" or (tmp_path / "calls.txt").read_text() == "die\n"
    awkward.close()
    assert not any(psutil.pid_exists(int(result.content)) for result in (before, after))


@pytest.fixture
def send(awkward):
    """Starts a call, and returns once the link has taken it up."""

    async def text_of(name):
        return (await link.call(name, {})).content[0].text

    def start(name):
        future = link.submit(text_of(name))
        link.submit(asyncio.sleep(0)).result()
        return future

    with closing(Link(awkward)) as link:
        yield start


def test_calls_run_side_by_side(send):
    assert [future.result(60) for future in (send("meet"), send("meet"))] == ["meet", "meet"]


def test_a_busy_server_is_not_probed_and_a_hung_one_is_replaced(send, tmp_path, monkeypatch):
    pid, blocking = send("pid").result(60), send("block")
    until((tmp_path / "blocked").exists)
    with monkeypatch.context() as patch:
        patch.setattr("onbelay.tools.mcp.link._PROBE_SECONDS", 0)  # any probe would fail
        beside = send("pid")
        (tmp_path / "go").touch()
        assert (blocking.result(60), beside.result(60)) == ("block", pid)

    for name in ("go", "blocked"):
        (tmp_path / name).unlink()
    first = send("block")
    until((tmp_path / "blocked").exists)
    second = send("fail")
    first.cancel()
    send("fail").cancel()
    later = send("pid")  # the calls overlap, so the server has not been idle
    second.cancel()
    assert later.result(60) != pid


@contextmanager
def listening(port, folder=None):
    def is_up():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen([*AWKWARD, str(port)], cwd=folder) as process:
        try:
            until(is_up)
            yield str(process.pid)
        finally:
            process.kill()


def test_streamable_http_across_a_restart_and_past_a_proxy(folder, proxy):
    port = free_port()
    with McpServer("web", url=f"http://127.0.0.1:{port}/mcp", allow=["*"]) as server:
        with listening(port) as first:
            tools = server.tools()
            assert results(folder, tools, call("pid"))[0].content == first
        assert results(folder, tools, call("pid"))[0].error_code == "server_down"
        with listening(port) as second:
            assert results(folder, tools, call("pid"))[0].content == second


def test_which_servers_are_on_this_machine():
    here = ["localhost", "LOCALHOST.", "a.localhost", "127.0.0.9", "[::1]", "0.0.0.0"]
    assert all(is_on_this_machine(f"http://{host}:1/mcp") for host in here)
    elsewhere = ["localhost.example", "127.0.0.1.example", "localhost@example", "192.0.2.1", "["]
    assert not any(is_on_this_machine(f"http://{host}/mcp") for host in elsewhere)


def test_a_call_that_may_have_run_is_not_sent_again_whatever_the_approver_says(folder, tmp_path):
    port, noting = free_port(), call("note", text="a")
    with (
        listening(port, tmp_path),
        McpServer("web", url=f"http://127.0.0.1:{port}/mcp", allow=True) as server,
    ):
        result, (first,) = play(folder, [noting] * 3, tools=server.tools(), approver=yes)
    assert first.error_code == "outcome_unknown" and result.status == "needs_human"
    assert (tmp_path / "calls.txt").read_text() == "note\n"


@pytest.mark.slow
def test_structured_content_alone_and_a_pattern_with_a_unicode_class(awkward, folder):
    calls = [
        call("data"),
        call("data", fail=True),
        call("greet", name="Zoë"),
        call("greet", name="4"),
    ]
    data, failed, greeted, refused = results(folder, awkward.tools(), *calls)
    assert data.content == {"left": 3} and failed.message == '{"left": 3}'
    assert (greeted.content, refused.error_code) == ("greet", "invalid_input")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"command": ["no-such-program"]}, "no-such-program"),
        ({"command": [sys.executable, "-c", "exit('Set the key first.')"]}, "Set the key first"),
        ({"command": [sys.executable, "-c", "import time; time.sleep(60)"]}, "no answer"),
        ({"command": AWKWARD, "allow": ["notes"]}, "no tool notes"),
        ({}, "a command or a url"),
    ],
)
def test_a_server_that_cannot_be_used_says_why(options, cause, monkeypatch):
    if cause == "no answer":
        monkeypatch.setattr("onbelay.tools.mcp.link.START_SECONDS", 1)
    children = psutil.Process().children()
    with pytest.raises(SetupError, match=cause), McpServer("x", **options) as server:
        server.tools()
    assert psutil.Process().children() == children
