"""On real PostgreSQL and Redis."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from onbelay import Agent, Journal, JournalError, Limits, ScriptedModel, prune, submit, undo
from onbelay.runtime.journal.storage.place import Place
from onbelay.runtime.workers.queue import list_waiting
from onbelay.runtime.workers.worker import Worker
from tests.scripts import answer, call, contents, fill, onbelay, script_file, yes
from tests.servers import Crew, Postgres, Redis, free_port, serving, until

TOOLS = """
import os, time
from onbelay import tool

@tool(repeatable=True)
def die() -> str:
    os._exit(9)

@tool(repeatable=True)
def wait(file: str) -> str:
    while not os.path.exists(file):
        time.sleep(0.05)
    return "there"
"""


@pytest.fixture(scope="module")
def postgres():
    with serving(Postgres) as server:
        yield server


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def crew(tmp_path, url):
    (tmp_path / "tools.py").write_text(TOOLS)
    with serving(Redis) as redis, Crew(tmp_path, url, redis.url) as made:
        yield made


def hire(crew, tmp_path, actions, lease=1):
    model = script_file(tmp_path / f"script{len(crew.workers)}", actions)
    return crew.hire("-m", model, "--tools", tmp_path / "tools.py", "--lease", lease, "--no-memory")


def types(url):
    with Journal(url=url) as journal:
        return [event.type for event in journal.events("last")]


def statuses(url):
    with Journal(url=url) as journal:
        return {run.status for run in journal.runs()}


def test_another_machine_has_the_results_the_staged_changes_and_the_undo(folder, tmp_path, url):
    fill(folder, {"big.txt": "0123456789" * 900_000})
    code = "print(*range(3000), sep='\\n'); open('big.txt', 'w').write('small')"
    actions = [call("run_python", code=code), call("read_result", id=1, page=2), answer("名\0")]
    one, two, three = ({"home": tmp_path / name, "journal": url} for name in "123")
    before = contents(folder)
    first = Agent(ScriptedModel(actions), None, folder, Limits(max_steps=1), **one)
    assert first.run("What?").status == "limit"
    events = list(
        Agent(ScriptedModel(actions), None, folder, approver=yes, **two).stream_resumed("last")
    )
    assert [e.outcome.result.status for e in events if e.type == "call_finished"] == ["ok"]
    assert (events[-1].answer, contents(folder)) == ("名\0", {"big.txt": b"small"})
    undo("last", **three)
    assert contents(folder) == before
    assert not [*tmp_path.glob("[123]/runs/*"), *tmp_path.glob("[123]/*.sqlite")]
    assert len(prune(["last"], **one)) == 1
    with Journal(url=url) as journal:
        assert journal.runs() == journal._database.execute("SELECT 1 FROM files") == []


def test_a_run_outlasts_a_restart_of_the_database(folder, postgres, url):
    def restart() -> str:
        postgres.stop()
        postgres.start()
        return "back"

    agent = Agent(ScriptedModel([call("restart"), answer()]), [restart], folder, journal=url)
    assert agent.run("Go.").status == "done"
    assert types(url).count("call_finished") == 1


def test_a_bad_journal_is_named_without_its_password():
    for url in (
        f"postgresql://me:hush@127.0.0.1:{free_port()}/x",
        "postgresql://me:hush@[",
        "my://hush",
        "postgresql://me:x@hush@127.0.0.1/x",
    ):
        with pytest.raises(JournalError, match="journal") as raised:
            Journal(url=url)
        assert "hush" not in str(raised.value)


def test_a_file_of_goals_is_queued_even_if_the_broker_is_down(folder, tmp_path):
    (tmp_path / "goals").write_bytes("Première.\r\n\r\nSecond.\r\n".encode("utf-16"))
    broker = f"redis://:hush@127.0.0.1:{free_port()}/0"
    done = onbelay("submit", "--file", tmp_path / "goals", "--broker", broker, "--json", cwd=folder)
    assert [run["goal"] for run in json.loads(done.stdout)] == ["Première.", "Second."]
    assert "cannot be reached" in done.stderr
    assert ("hush" not in done.stderr, statuses(None)) == (True, {"queued"})
    for arguments in (["", "--broker", broker], ["Go.", "--broker", "nonsense://x"], ["Go."]):
        assert onbelay("submit", *arguments, cwd=folder).returncode == 2


def test_a_waiting_run_is_left_to_the_workers_until_it_is_withdrawn(folder):
    submit("Go.", folder)
    assert "waits for a worker" in onbelay("resume", "last").stderr
    assert "out of the queue" in onbelay("undo", "last").stdout
    with Journal() as journal:
        assert (list_waiting(journal, "onbelay"), statuses(None)) == ([], {"cancelled"})


def test_a_run_that_cannot_be_read_does_not_hold_up_the_queue(folder):
    bad, good = submit(["One.", "Two."], folder)
    with Journal() as journal:
        insert = "INSERT INTO events (run_id, type, data) VALUES (?, 'new', '{}')"
        journal._database.execute(insert, bad)
        Worker(ScriptedModel([answer()]), None, None, (), Place.of(), "onbelay", 30, print).drain()
        assert (journal.events(good)[-1].status, list_waiting(journal, "onbelay")) == (
            "done",
            [bad],
        )


def test_a_frozen_worker_is_replaced_and_cannot_write_when_it_wakes(folder, tmp_path, url, crew):
    actions = [call("wait", file=str(tmp_path / "go")), answer()]
    first = hire(crew, tmp_path, actions)
    onbelay("submit", "Wait.", "-w", folder, env=crew.env)
    until(lambda: "call_started" in types(url))
    first.send_signal(signal.SIGSTOP)
    hire(crew, tmp_path, actions)
    until(lambda: types(url).count("resumed") == 2)
    (tmp_path / "go").touch()
    until(lambda: statuses(url) == {"done"})
    before = types(url)
    first.send_signal(signal.SIGCONT)
    until(lambda: "has taken over" in crew.log(first))
    assert (types(url), before.count("call_finished"), first.poll()) == (before, 1, None)


def test_a_worker_that_is_told_to_stop_hands_its_run_over(folder, tmp_path, url, crew):
    actions = [call("wait", file=str(tmp_path / "go")), answer()]
    first = hire(crew, tmp_path, actions, lease=3000)
    submit("Wait.", folder, journal=url)
    until(lambda: "call_started" in types(url))
    first.terminate()
    until(lambda: "Stopping" in crew.log(first))
    (tmp_path / "go").touch()
    assert (first.wait(60), statuses(url)) == (0, {"cancelled"})
    assert prune(["last"], journal=url) == []
    hire(crew, tmp_path, actions)
    until(lambda: statuses(url) == {"done"})


def test_a_run_that_kills_its_workers_is_set_aside(folder, tmp_path, url, crew):
    [run] = submit("Go.", folder, journal=url)
    for _ in range(3):
        assert hire(crew, tmp_path, [call("die"), answer()]).wait(60) == 9
    (tmp_path / "gone").mkdir()
    submit("Go.", tmp_path / "gone", journal=url)
    (tmp_path / "gone").rmdir()
    last = hire(crew, tmp_path, [call("die"), answer()])
    until(lambda: statuses(url) == {"failed"})
    with Journal(url=url) as journal:
        assert "3 workers in a row died or froze in a call to die" in journal.events(run)[-1].reason
        assert "is not a folder" in journal.events("last")[-1].reason
    assert last.poll() is None


def test_runs_finish_through_kills_a_freeze_and_restarts():
    command = [sys.executable, "-m", "benchmarks.workers", "18"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stdout + done.stderr


def test_two_workers_share_the_runs_on_a_real_model(folder, url, crew, small):
    fill(folder, {"a.txt": "The ferry leaves at nine."})
    workers = [crew.hire("-m", "smollm2-135m", "--threads", 1, "--no-memory") for _ in range(2)]
    until(lambda: all("Waiting" in crew.log(worker) for worker in workers))
    (folder.parent / "goals").write_text("When does the ferry in a.txt leave?\n" * 6)
    options = ["--max-steps", "4", "-w", folder]
    onbelay("submit", "--file", folder.parent / "goals", *options, env=crew.env)
    until(lambda: not statuses(url) & {"queued", "unfinished"}, 300)
    assert "failed" not in statuses(url)
    assert all(crew.log(w).count("Loading") == 1 and "begun" in crew.log(w) for w in workers)
