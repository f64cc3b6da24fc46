"""`onbelay serve` as a process on loopback, with the real `openai` client."""

import json
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2
import openai
import pytest
from pydantic import BaseModel

from onbelay import Journal
from tests.runtime.test_review import RENT, TWO_TRIES
from tests.scripts import answer, call, fill, onbelay, script_file
from tests.servers import until

SLOW = '''
import time
from onbelay import builtin_tools, tool

@tool
def dawdle() -> str:
    """Take long."""
    time.sleep(50)

tools = builtin_tools()
'''
ASK = {"action": "ask_human", "question": "Which one?"}


@contextmanager
def serving(folder, model, *options):
    command = [sys.executable, "-m", "onbelay", "serve", "-m", model, "--port", "0", "--no-memory"]
    with subprocess.Popen(
        [*command, *options], cwd=folder, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            headers = {}
            for line in server.stderr:
                if file := re.search(r"It is in (.*)", line):
                    headers["Authorization"] = f"Bearer {Path(file[1]).read_text()}"
                if url := re.search(r"http://[\d.]+:\d+", line):
                    break
            with httpx2.Client(
                base_url=url[0], headers=headers, timeout=120, trust_env=False
            ) as web:
                yield web
        finally:
            server.send_signal(signal.SIGTERM)
            said = server.stderr.read()
    assert (server.returncode, said) == (0, "")


def client_of(web, key=None):
    key = key or web.headers["Authorization"].removeprefix("Bearer ")
    return openai.OpenAI(base_url=f"{web.base_url}/v1", api_key=key, max_retries=0)


def events(web, run, **headers):
    lines = web.get(f"/runs/{run}/events", headers=headers).text.splitlines()
    return [json.loads(line[6:]) for line in lines if line.startswith("data: ")]


def status(web, run):
    return web.get(f"/runs/{run}").json()["status"]


def user(text):
    return {"role": "user", "content": text}


def test_a_run_is_started_followed_answered_and_approved_across_a_restart(folder, tmp_path):
    fill(folder, {"team/old.txt": "x"})
    model = script_file(tmp_path / "s", [ASK, call("delete_files", pattern="old.txt"), answer()])
    with serving(folder, model) as web:
        run = web.post("/runs", json={"goal": "Delete it.", "workspace": "team"}).json()["run_id"]
        seen = events(web, run)
        assert (seen[0]["type"], seen[-1]["status"]) == ("run_started", "needs_human")
        assert events(web, run, **{"Last-Event-ID": "2"}) == seen[2:]
        assert (
            web.post(
                f"/runs/{run}/approve",
                json={"approve": True, "wait_id": web.get(f"/runs/{run}").json()["wait_id"]},
            ).status_code
            == 409
        )
        waiting = web.post(f"/runs/{run}/answer", json={"answer": "old.txt", "wait": True}).json()
        assert waiting["approval"]["paths"] == ["old.txt"] and (folder / "team/old.txt").exists()
        missing = web.post("/runs", json={"goal": "Go.", "files": ["old.txt"], "wait": True})
        assert missing.status_code == 400 and "team/old.txt" in missing.text
        assert "/runs/{run_id}/cancel" in web.get("/openapi.json").json()["paths"]
    with serving(folder, model) as web:
        assert web.post(f"/runs/{run}/approve", json={"approve": True}).status_code == 400
        verdict = {"approve": True, "wait": True, "wait_id": waiting["wait_id"]}
        done = web.post(f"/runs/{run}/approve", json=verdict).json()
        assert done["status"] == "done" and not (folder / "team/old.txt").exists()


def test_pages_strangers_and_bad_requests_are_refused(folder, tmp_path):
    fill(tmp_path, {"outside/a.txt": "x", "work/.git/config": "x"})
    (folder / "link").symlink_to(tmp_path / "outside")
    model, goal = script_file(tmp_path / "s", [answer()]), {"goal": "Go.", "wait": True}
    other = json.loads(
        onbelay("run", "Go.", "-m", model, "-w", tmp_path / "outside", "--json").stdout
    )
    as_json = {"Content-Type": "application/json"}
    with serving(folder, model, "--no-token", "--allow-origin", "http://localhost:3000") as web:
        for code, request in [
            *(
                (403, {"json": goal, "headers": {"Origin": page}})
                for page in ("http://a.example", "null")
            ),
            (403, {"json": goal, "headers": {"Host": "localhost.a.example"}}),
            (403, {"json": goal, "headers": {"Sec-Fetch-Site": "cross-site"}}),
            *(
                (403, {"json": goal | {"workspace": w}})
                for w in ("..", "link", "/", ".git", "gone", "\0")
            ),
            (415, {"content": json.dumps(goal), "headers": {"Content-Type": "text/plain"}}),
            (413, {"json": {"goal": "x" * 1_000_000}}),
            (413, {"content": iter([b" " * 600_000] * 2), "headers": as_json}),
            *(
                (400, {"content": body, "headers": as_json})
                for body in ("{", "[" * 50_000, b"\xff")
            ),
            *(
                (400, {"json": goal | more})
                for more in ({"goal": " "}, {"yes": 1}, {"goal": "a " * 99_999})
            ),
            (400, {"json": goal | {"output": {"type": "nonsense"}}}),
        ]:
            reply = web.post("/runs", **request)
            assert (reply.status_code, bool(reply.json()["error"]["message"])) == (code, True), (
                request
            )
        for run in (other["run_id"], "last"):
            assert web.get(f"/runs/{run}").status_code == 404
            assert web.post(f"/runs/{run}/resume").status_code == 404
        allowed = web.post("/runs", json=goal, headers={"Origin": "http://localhost:3000"})
        assert allowed.headers["access-control-allow-origin"] == "http://localhost:3000"
    with Journal() as journal:
        assert len(journal.runs()) == 2


def test_it_has_a_token_unless_told_otherwise(folder, tmp_path, home):
    model, file, tokens = script_file(tmp_path / "s", [answer()]), home / "server-token", []
    for mode in (0o600, 0o644, 0o600):
        with serving(folder, model) as web:
            assert web.post("/runs", json={"goal": "Go.", "wait": True}).json()["status"] == "done"
            del web.headers["Authorization"]
            assert web.post("/runs", json={"goal": "Go."}).status_code == 401
            assert {web.get(url).status_code for url in ("/v1/models", "/runs/last")} == {401}
        assert not file.stat().st_mode & 0o077
        tokens.append(file.read_text())
        file.chmod(mode)
    assert tokens[0] == tokens[1] != tokens[2]
    for options in (["--host", "0.0.0.0"], ["--token", "s3cret"]):
        refused = onbelay("serve", "-m", model, "--no-token", "--port", "0", *options)
        assert refused.returncode == 2 and "--no-token" in refused.stderr
    with serving(folder, model, "--token", "s3cret") as web:
        with pytest.raises(openai.AuthenticationError):
            client_of(web, "wrong").models.list()
        assert [model.id for model in client_of(web, "s3cret").models.list()] == ["onbelay"]


def test_a_request_states_a_reading_or_answers_for_it(folder, tmp_path):
    fill(folder, {"t.csv": "day\n01/02/2026"})
    actions = [call("query_database", sql="SELECT month(day) FROM t"), answer()]
    goal = {"goal": "Which month?", "wait": True}
    with serving(folder, script_file(tmp_path / "s", actions)) as web:
        waiting = web.post("/runs", json=goal).json()
        assert "day-first" in waiting["question"]
        reply = {"answer": "day-first", "wait": True}
        assert web.post(f"/runs/{waiting['run_id']}/answer", json=reply).json()["status"] == "done"
        assert web.post("/runs", json=goal | {"readings": ["day-first"]}).json()["status"] == "done"
        assert web.post("/runs", json=goal | {"readings": ["odd"]}).status_code == 400


def test_the_queue_is_bounded_and_a_client_that_leaves_frees_the_model(folder, tmp_path):
    fill(tmp_path, {"slow.py": SLOW})
    model = script_file(tmp_path / "s", [call("dawdle"), answer()])
    with serving(folder, model, "--tools", tmp_path / "slow.py", "--max-queue", "1") as web:

        def start(**more):
            return web.post("/runs", json={"goal": "Go.", **more})

        def leave(run):
            with web.stream("GET", f"/runs/{run}/events") as stream:
                assert any("call_started" in line for line in stream.iter_lines())

        first, second = start(detach=True).json()["run_id"], start().json()["run_id"]
        leave(first)
        assert start().status_code == 429
        assert web.post(f"/runs/{second}/cancel").json()["status"] == "cancelled"
        assert status(web, first) == "running"
        third = start().json()["run_id"]
        assert web.post(f"/runs/{first}/cancel").json()["status"] == "cancelled"
        leave(third)
        until(lambda: status(web, third) == "cancelled", 20)
        chat = client_of(web).chat.completions
        with chat.create(model="onbelay", messages=[user("Go.")], stream=True) as stream:
            run = next(c.id for c in stream if "dawdle" in c.model_dump_json())[-12:]
        until(lambda: status(web, run) == "cancelled", 20)
        with pytest.raises(openai.APITimeoutError):
            chat.create(model="onbelay", messages=[user("Go.")], timeout=2)
        with Journal() as journal:
            until(lambda: [run.status for run in journal.runs()] == ["cancelled"] * 4, 20)
        start()  # stopping the server does not wait for it


def test_a_chat_front_end_can_answer_and_approve(folder, tmp_path):
    fill(folder, {"old.txt": "x"})
    model = script_file(
        tmp_path / "s", [ASK, call("delete_files", pattern="old.txt"), answer("Gone.")]
    )
    with serving(folder, model) as web:
        chat, messages = (
            client_of(web).chat.completions,
            [{"role": "system", "content": "Be kind."}],
        )
        for said, expected in (
            ("Delete it.", "Which one?"),
            ("old.txt", "yes or no"),
            ("Yes.", "Gone."),
        ):
            assert (folder / "old.txt").exists()
            messages.append(user([{"type": "text", "text": said}]))
            reply = chat.create(model="any", messages=messages).choices[0].message.content
            messages.append({"role": "assistant", "content": reply})
            assert expected in reply
        assert not (folder / "old.txt").exists()
        as_json = {"type": "json_object"}
        later = chat.create(
            model="any", messages=[*messages, user("More.")], response_format=as_json
        )
        assert later.choices[0].message.content is None and later.choices[0].message.refusal
        with Journal() as journal:
            prompt = journal.steps(later.onbelay["run_id"])[0].prompt
        assert "Be kind." in prompt and "Gone." in prompt
        with pytest.raises(openai.BadRequestError, match="its own tools"):
            chat.create(model="any", messages=[user("Go.")], tool_choice="required")


def test_a_yes_settles_only_what_was_seen_and_no_request_widens_a_run(folder, tmp_path):
    fill(folder, {"a.txt": "", "b.txt": "", "secrets/data.csv": ""})
    fill(tmp_path, {"a.toml": 'permissions.protected = ["secrets/*.csv"]'})
    fill(tmp_path, {"own.py": SLOW.replace("time.sleep(50)", 'return "ok"')})
    first, second = (call("delete_files", pattern=name) for name in ("a.txt", "b.txt"))
    # Before the user's own tool, the draft has a review of its own.
    model = script_file(tmp_path / "s", [first, call("dawdle"), second, answer()])
    setup = ["--agent", tmp_path / "a.toml", "--tools", tmp_path / "own.py"]
    with serving(folder, model, *setup) as web:
        assert web.post("/runs", json={"goal": "Go.", "workspace": "secrets"}).status_code == 403
        chat, messages = client_of(web).chat.completions, [user("Delete them.")]
        first = chat.create(model="a", messages=messages)
        messages += [first.choices[0].message, user("yes please")]
        assert "b.txt" in chat.create(model="a", messages=messages).choices[0].message.content
        with pytest.raises(openai.ConflictError):
            chat.create(model="a", messages=messages)
        run = first.onbelay["run_id"]
        verdict = {
            "approve": True,
            "wait": True,
            "wait_id": web.get(f"/runs/{run}").json()["wait_id"],
        }
        assert web.post(f"/runs/{run}/cancel").json()["status"] == "cancelled"
        assert web.post(f"/runs/{run}/approve", json=verdict).status_code == 409
        assert sorted(path.name for path in folder.glob("*.txt")) == ["b.txt"]

        fill(folder, {"a.txt": ""})
        limited = ["-m", model, *setup, "--max-tool-calls", "2", "--json"]
        run = json.loads(onbelay("run", "Delete them.", *limited, cwd=folder).stdout)["run_id"]
        verdict["wait_id"] = web.get(f"/runs/{run}").json()["wait_id"]
        assert web.post(f"/runs/{run}/approve", json=verdict).json()["status"] == "limit"


class City(BaseModel):
    capital: str


def test_the_openai_client_on_a_real_model(folder, tmp_path, medium, warm):
    fill(tmp_path, {"a.toml": "tools.builtin = false"})
    asked = {"model": "onbelay", "messages": [user("What is the capital of France?")]}
    with serving(folder, "smollm2-360m", "--agent", tmp_path / "a.toml") as web:
        chat = client_of(web).chat.completions
        whole = chat.create(**asked)
        *chunks, last = chat.create(**asked, stream=True, stream_options={"include_usage": True})
        assert "Paris" in whole.choices[0].message.content
        assert "Paris" in "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
        assert chunks[-1].choices[0].finish_reason == "stop" and last.usage.total_tokens > 20
        assert (
            "Paris" in chat.parse(**asked, response_format=City).choices[0].message.parsed.capital
        )
        story = [user("Write a long story about a lighthouse keeper.")]
        assert (
            chat.create(model="a", messages=story, max_tokens=8).choices[0].finish_reason
            == "length"
        )


@pytest.mark.quick
def test_a_token_limit_below_one_is_no_limit(folder, tmp_path):
    model = script_file(tmp_path / "s", [answer("Hello.")])
    given = [{"max_tokens": n} for n in (-1, -2, 0, None, 10**12)]
    given += [{"max_completion_tokens": -1, "seed": -2}, {"max_completion_tokens": 0}]
    given += [{"max_completion_tokens": -1, "max_tokens": 77}]
    with serving(folder, model) as web, Journal() as journal:
        for fields in given:
            reply = web.post("/v1/chat/completions", json={"messages": [user("Hi.")]} | fields)
            assert reply.json()["choices"][0]["message"]["content"] == "Hello.", fields
            limits = journal.events(reply.json()["onbelay"]["run_id"])[0].settings.limits
            wanted = {77: 77, 10**12: 8192 // 5}.get(fields.get("max_tokens"))
            assert limits.get("max_reply_tokens") == wanted, fields


def test_a_run_that_gave_up_with_a_draft_takes_an_answer(folder, tmp_path):
    fill(folder, RENT)
    actions = [TWO_TRIES[0], {"action": "give_up", "reason": "I cannot."}, *TWO_TRIES[2:]]
    with serving(folder, script_file(tmp_path / "s", actions)) as web:
        run = web.post("/runs", json={"goal": "Raise it.", "wait": True}).json()
        assert run["status"] == "gave_up"
        said = {"answer": "It is 995.", "wait": True}
        run = web.post(f"/runs/{run['run_id']}/answer", json=said).json()
        assert "-rent: 950\n+rent: 995" in run["approval"]["preview"]


def test_a_review_is_sent_back_and_then_accepted(folder, tmp_path):
    fill(folder, RENT)
    with serving(folder, script_file(tmp_path / "s", TWO_TRIES)) as web:
        run = web.post("/runs", json={"goal": "Raise it.", "job": "look_up", "wait": True}).json()
        assert run["approval"]["takes_feedback"] and "+rent: 990" in run["approval"]["preview"]
        route = f"/runs/{run['run_id']}"
        run = web.post(f"{route}/answer", json={"answer": "It is 995.", "wait": True}).json()
        assert "-rent: 950\n+rent: 995" in run["approval"]["preview"]
        assert (folder / "rent.txt").read_text() == "rent: 950\n"
        verdict = {"approve": True, "wait_id": run["wait_id"], "wait": True}
        assert web.post(f"{route}/approve", json=verdict).json()["status"] == "done"
    assert (folder / "rent.txt").read_text() == "rent: 995\n"
