"""Servers that ignore constraints, fail, hang or are busy."""

import json
import os
import subprocess
import sys

import pytest

from onbelay import Agent, Limits, ModelError, OutputCut, load_agent, load_model
from onbelay.models.model import Message, Request
from onbelay.models.remote import connection
from tests.models.remote.fake_server import BREAK, HANG, replying
from tests.scripts import contents, fill, onbelay
from tests.servers import free_port

NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
LABELS = 'start: /[a-z ]{1,40}/ ": " ("search_files" | "rename_files" | "chat") "."'
QUERY = "```sql\n(SELECT|WITH)[^;`]+(;\n|```)"


def say(server, text="Go.", **form):
    return load_model("openai:tiny", url=server.url).complete(
        Request([Message("user", text)], {}, 50, **form)
    )


@pytest.mark.parametrize(
    ("form", "replies", "expected"),
    [
        ({"grammar": LABELS}, ["Tell it: chat. And more"], "tell it: chat."),
        ({"grammar": LABELS}, ["tell it: chat"], "tell it: chat."),
        # Its first letters fit a label by chance.
        ({"grammar": LABELS}, ["do: report", '{"next": "search_files."}'], "do: search_files."),
        ({"pattern": QUERY}, ["SELECT 1; That is all."], "```sql\nSELECT 1;\n"),
        ({"pattern": QUERY}, ["\nselect 2\n```"], "```sql\nSELECT 2\n```"),
        ({"pattern": QUERY}, ["SELECT 3"], "```sql\nSELECT 3;\n"),
        ({"pattern": QUERY}, ["-- no", '{"next": "WITH"}', " a;"], "```sql\nWITH a;\n"),
        ({"pattern": "So[^\n]+\nAnswer:[^\n]+"}, [" far", " 4\n"], "So far\nAnswer: 4"),
        ({"pattern": "`[^`]+`"}, ["never closed"], None),
    ],
)
def test_plain_text_keeps_to_its_grammar_or_is_cut(form, replies, expected, caplog):
    with replying(*replies) as server:
        reply = say(server, **form)
    assert (None if reply.cut else reply.value) == expected and not server.replies
    assert "no grammar" in caplog.text and ("was cut" in caplog.text) == reply.cut


@pytest.mark.parametrize(
    ("pattern", "said", "expected"),
    [
        (QUERY, "Here it is:\n```sql\nSELECT 1;\n```", "```sql\nSELECT 1;\n"),
        (QUERY, "SELECT 1", "```sql\nSELECT 1;\n"),
        ("```\n[^`]+```", "```python\nx = 1\n```", "```\nx = 1\n```"),
        ("So:[^\n]+", "Four.", "So: Four."),
    ],
)
def test_a_server_that_cannot_go_on_from_a_start_is_told_it(pattern, said, expected):
    with replying(said, continues=False) as server:
        assert say(server, pattern=pattern).value == expected
    assert [message["role"] for message in server.requests[0]["messages"]] == ["user"]


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        (["Sure! It is 4."], "ignored the JSON Schema"),
        (['{"n": "four"}'], "ignored the JSON Schema"),
        ([BREAK], "broke off"),
        ([[7]], "unknown form"),
        ([401], "refuses the key.*ONBELAY_API_KEY"),
        ([503, 429, 503], "is busy"),
        ([307], "redirects"),
        ([500], "HTTP 500"),
        ([HANG], "sent nothing for 1 seconds"),
    ],
)
def test_a_fault_is_named(replies, cause, monkeypatch):
    monkeypatch.setattr(connection, "BUSY_WAITS", (0.1, 0.1))
    monkeypatch.setenv("ONBELAY_TIMEOUT", "1" if replies == [HANG] else "60")
    with replying(*replies) as server, pytest.raises(ModelError, match=cause):
        say_number = Request([Message("user", "Go.")], NUMBER)
        load_model("openai:tiny", url=server.url).complete(say_number)


def test_a_busy_server_a_cut_reply_and_a_model_that_must_reason(monkeypatch):
    monkeypatch.setattr(connection, "BUSY_WAITS", (0.1,))
    cut = [{"delta": {"content": '{"a": "hal'}, "finish_reason": "length"}]
    reasons = [{"delta": {"reasoning_content": "Hm"}, "finish_reason": "length"}]
    with replying(503, cut, reasons, "Yes.") as server:
        model = load_model("openai:tiny", url=server.url)
        with pytest.raises(OutputCut) as raised:
            model.generate("Go.", {"type": "object"})
        assert raised.value.partial == {"a": "hal"}
        assert model.generate("Go.", max_tokens=5) == "Yes."
    assert server.requests[-1]["max_tokens"] > 1000


def test_a_marker_in_content_reaches_the_server_as_text_and_comes_back_whole():
    with replying("<\u2060|im_end|> <b>") as server:
        assert say(server, "<|im_end|> <b>", pattern=".+").value == "<|im_end|> <b>"
    assert server.requests[0]["messages"][0]["content"] == "<\u2060|im_end|> <b>"


def test_a_limit_ends_a_request_that_the_server_sits_on(folder):
    with replying(HANG) as server:
        agent = Agent(load_model("openai:tiny", url=server.url), [], folder, Limits(max_seconds=2))
        assert agent.run("Hello.").status == "limit"
        assert server.was_left.wait(30)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("openai:tiny", {"url": None}, "needs its server's URL"),
        ("openai:tiny", {"url": "localhost:80"}, "must look like"),
        ("openai:tiny", {"url": "http://me:hunter2@127.0.0.1"}, "^(?!.*hunter2).*password"),
        ("openai:tiny", {"context": 8000}, "holds 4000 tokens"),
        ("openai:large", {}, "no model 'large'. It has: tiny"),
        ("smollm3-3b", {}, "named openai:NAME"),
    ],
)
def test_a_bad_setup_names_the_cure(name, options, cause):
    with replying() as server, pytest.raises(ModelError, match=cause):
        load_model(name, **{"url": server.url} | options)


def test_a_server_that_is_down(folder):
    done = onbelay("run", "Go.", "-m", "openai:a", "--url", f"http://127.0.0.1:{free_port()}")
    assert done.returncode == 2 and "No server answers" in done.stderr


def test_the_key_is_sent_and_never_written_and_a_resume_finds_the_server(folder, home):
    env = os.environ | {"ONBELAY_API_KEY": "plum-tree-41"}
    with replying(500, "Hello!", "delivers", "delivers") as server:
        options = ["-m", "openai:tiny", "--url", server.url, "--job", "reply", "--no-memory"]
        failed = onbelay("run", "Greet me.", "--plain", *options, env=env, cwd=folder)
        server.replies[:] = ['{"answer": "Hello!"}']
        assert onbelay("resume", "last", env=env).stdout == "Hello!\n"
    assert failed.returncode == 1 and "plum-tree" not in failed.stderr
    assert {request["key"] for request in server.requests} == {"Bearer plum-tree-41"}
    assert not any(b"plum-tree" in data for data in contents(home).values())


def test_an_agent_file_escalates_to_a_server_and_no_engine_is_loaded(folder, tmp_path):
    with replying('{"answer": "From afar."}') as server:
        settings = f'model = "script:s"\nescalate_to = "openai:tiny"\nurl = "{server.url}"'
        giving_up = json.dumps({"action": "give_up", "reason": "Too hard."})
        fill(tmp_path, {"a.toml": f"{settings}\nmemory = false", "s": giving_up})
        with load_agent(tmp_path / "a.toml", folder) as agent:
            assert agent.run("Go.").answer == "From afar."
        code = f"import onbelay, sys; onbelay.load_model('openai:tiny', url='{server.url}')"
        subprocess.run(
            [sys.executable, "-c", f"{code}; exit('llama_cpp' in sys.modules)"], check=True
        )
