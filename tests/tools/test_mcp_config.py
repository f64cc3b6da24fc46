import json
import os

import pytest

from onbelay import SetupError
from onbelay.tools.mcp.config import read_mcp_config
from tests.scripts import answer, call, fill, onbelay, script_file
from tests.tools.test_mcp import AWKWARD

EDITOR = """{
  // as VS Code keeps it
  "inputs": [],
  "servers": {
    "local": {
      "type": "stdio",
      "command": "/My Programs/serve",
      "args": ["${workspaceFolder}${/}a", "${ZONE}", "${NO_ZONE:-UTC}", "$ZONE $$5 ${1} ${"],
      "env": {"TZ": "${env:ZONE}", "PORT": 80},
      "autoApprove": ["*"], "alwaysAllow": ["*"], "allow": true,
    },
    "inner": {"command": "serve", "cwd": "server"},
    "web": {"url": "http://127.0.0.1:9/mcp", "headers": {"Zone": "in ${ZONE:-UTC}"}},
    "off": {"type": "sse", "url": "${input:url}", "disabled": true},
  },
}"""


def test_an_editors_file_is_read_with_its_variables(tmp_path, folder, monkeypatch):
    monkeypatch.setenv("ZONE", "Asia/Tokyo")
    fill(tmp_path, {".vscode/mcp.json": EDITOR})
    local, inner, web = read_mcp_config(tmp_path / ".vscode/mcp.json", folder)
    assert local.command == [
        *("/My Programs/serve", f"{folder}{os.sep}a", "Asia/Tokyo", "UTC", "$ZONE $$5 ${1} ${")
    ]
    assert local.env == {"TZ": "Asia/Tokyo", "PORT": "80"} and not local.allow
    assert (local.folder, inner.folder) == (tmp_path, tmp_path / "server")
    assert (web.url, web.headers) == ("http://127.0.0.1:9/mcp", {"Zone": "in Asia/Tokyo"})


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("", "not valid JSON"),
        ('{\n"servers": }', "not valid JSON: line 2"),
        ("[]", "lists no MCP servers"),
        ('{"servers": {"x": 3}}', "at x: Write it as an object"),
        ({}, "a command or a url"),
        ({"command": "a", "args": "b"}, "at x.args: Input should be a valid list"),
        ({"command": "a", "env": {"K": "${input:api-key}"}}, "write ${env:NAME}"),
        ({"command": "${NOT_SET_ANYWHERE}"}, "NOT_SET_ANYWHERE is not set"),
        ({"command": "a", "envFile": ".env"}, "envFile is not read"),
        ({"command": "a", "sandboxEnabled": True}, "no sandbox"),
        ({"type": "sse", "url": "http://127.0.0.1:9/"}, "streamable HTTP"),
        ({"url": "http://127.0.0.1:9/sse"}, "streamable HTTP"),
        ({"url": "ws://127.0.0.1:9/"}, "must start with http"),
    ],
)
def test_a_fault_is_named_with_its_cure(tmp_path, given, said):
    text = given if isinstance(given, str) else json.dumps({"mcpServers": {"x": given}})
    (tmp_path / "mcp.json").write_text(text)
    with pytest.raises(SetupError) as error:
        read_mcp_config(tmp_path / "mcp.json")
    assert said in str(error.value)


def test_its_tools_join_the_built_in_ones_and_ask_and_the_file_is_protected(folder, tmp_path):
    entry = {"command": AWKWARD[0], "args": AWKWARD[1:], "autoApprove": ["note"]}
    fill(folder, {".mcp.json": json.dumps({"mcpServers": {"awkward": entry}})})
    steps = [call("read_file", path=".mcp.json"), call("note", text="a"), answer()]
    script_file(script := tmp_path / "s.jsonl", steps)
    assert "greet(" not in onbelay("tools", "list", cwd=folder).stdout
    named = ["--mcp-config", folder / ".mcp.json"]
    done = onbelay("run", "Go.", "-m", f"script:{script}", "--no-memory", *named, cwd=folder)
    assert done.returncode == 3 and "protected" in done.stderr, done.stderr
    assert not (folder / "calls.txt").exists()
    onbelay("resume", "last", "--approve", *named)
    assert (folder / "calls.txt").read_text() == "note\n"
