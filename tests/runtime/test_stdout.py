"""Whatever the user's tools print, stdout has only the command's result."""

import json
import subprocess
import sys

import pytest

from tests.scripts import answer, call, fill, onbelay, script_file

NOISY = '''
import atexit, ctypes, os, subprocess, sys
from onbelay import tool

def shout():
    print("noise")
    sys.__stdout__.write("noise")
    os.write(1, b"noise")
    subprocess.run([sys.executable, "-c", "print('noise')"])
    ctypes.CDLL(None).puts(b"noise")

shout()
sys.stdin.read()
atexit.register(shout)

@tool(risk="read")
def greet() -> str:
    """Say hello."""
    shout()
    return "Hello."
'''


@pytest.fixture
def options(folder, tmp_path):
    fill(tmp_path, {"noisy.py": NOISY, "a.toml": 'memory = false\n[tools]\nfiles = ["noisy.py"]'})
    model = script_file(tmp_path / "s", [call("greet"), answer("Hello.")])
    return ["--agent", str(tmp_path / "a.toml"), "-w", str(folder), "-m", model]


def test_only_the_protocol_reaches_an_mcp_client(options):
    client = {"name": "test", "version": "1"}
    opening = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    messages = [
        {"id": 1, "method": "initialize", "params": opening},
        {"method": "notifications/initialized"},
        {
            "id": 2,
            "method": "tools/call",
            "params": {"name": "ask", "arguments": {"question": "?"}},
        },
    ]
    command, pipe = [sys.executable, "-m", "onbelay", "mcp", *options], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as server:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0"} | message), file=server.stdin, flush=True)
            if "id" in message:
                reply = json.loads(server.stdout.readline())
        rest, errors = server.communicate()
    assert reply["result"]["structuredContent"]["answer"] == "Hello."
    assert (rest, errors.count("noise"), server.returncode) == ("", 15, 0)


def test_a_result_is_all_that_a_script_reads(options):
    assert json.loads(onbelay("run", "Greet.", "--json", *options).stdout)["answer"] == "Hello."
    assert onbelay("tools", "call", "greet", *options[:4]).stdout == "Hello.\n"
    assert json.loads(onbelay("tools", "list", "--json", *options[:4]).stdout)[0]["name"] == "greet"


def test_a_piped_chat_gives_only_its_answers(options, tmp_path):
    fill(tmp_path, {"noisy.py": NOISY.replace("sys.stdin.read()", "")})
    assert onbelay("chat", *options, input="Greet.\n", stdin=None).stdout == "Hello.\n"
