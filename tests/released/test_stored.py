"""What each release stored opens whole. `record.py` made the files."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from onbelay import Journal, Memory, load_agent, undo
from onbelay.models.catalogue.store import pull
from tests.released.record import FILES, TOP
from tests.scripts import contents, onbelay

RELEASES = sorted(file.parent.name for file in Path(__file__).parent.glob("*/runs.json"))
since_2102efa = pytest.mark.parametrize("top", ["2102efa"], indirect=True)


@pytest.fixture
def runs(top):
    return json.loads((top / "runs.json").read_text())


@pytest.fixture(params=RELEASES)
def top(request, tmp_path, monkeypatch):
    """A copy, with its paths moved here and the modes that git does not keep."""
    top = shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "top")
    for path in (top / "work").rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    for file in top.rglob("*.sqlite"):
        with closing(sqlite3.connect(file)) as database, database:
            for table, column in text_columns(database):
                update = f"UPDATE {table} SET {column} = replace({column}, ?1, ?2)"
                database.execute(f"{update} WHERE instr({column}, ?1)", (str(TOP), str(top)))
    monkeypatch.setenv("ONBELAY_HOME", str(top / "home"))
    return top


def text_columns(database):
    query = """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
        WHERE t.type = 'table' AND c.type = 'TEXT'"""
    return database.execute(query).fetchall()


def holds(now, stored):
    """Whether every stored field is there. New ones may stand beside them."""
    if isinstance(stored, dict):
        return all(key in now and holds(now[key], value) for key, value in stored.items())
    if isinstance(stored, list) and any(isinstance(item, dict) for item in stored):
        return len(now) == len(stored) and all(map(holds, now, stored))
    if isinstance(stored, list):  # some are sets
        return sorted(now, key=str) == sorted(stored, key=str)
    return now == stored


def test_every_event_is_read_whole(top):
    with closing(sqlite3.connect(top / "home/journal.sqlite")) as database:
        rows = [json.loads(data) for (data,) in database.execute("SELECT data FROM events")]
    with Journal() as journal:
        listed = journal.runs()[::-1]
        events = [event for run in listed for event in journal.events(run.run_id)]
    ends = [row["status"] for row in rows if row["type"] == "run_finished"]
    assert [run.status for run in listed] == ends and ends[:6] == ["done"] * 3 + ["needs_human"] * 3
    for event, row in zip(events, rows, strict=True):
        assert holds(event.model_dump(mode="json"), row), row


def test_a_finished_run_is_traced_replayed_and_gives_its_result_again(top, runs):
    run = runs["finished"]
    assert "entry 1999 was booked" in onbelay("trace", run, "--prompts").stdout
    assert onbelay("replay", run).stdout == "No difference in 3 decisions.\n"
    assert onbelay("resume", run).stdout == "30.5\n"


def test_a_run_is_undone(top, runs):
    names = set(FILES) - (set() if "doubt" in runs else {"rents.csv"})
    undo(runs["undoable"])
    assert contents(top / "work") == {name: FILES[name].encode() for name in names}


@pytest.mark.parametrize("resumed", [False, True])
def test_a_run_that_was_killed_while_it_applied_changes_goes_on_and_is_undone(top, runs, resumed):
    run, after = runs["undoable"], contents(top / "work")
    last = "SELECT max(id) FROM events WHERE run_id = ?1 AND type = 'changes_accepted'"
    with closing(sqlite3.connect(top / "home/journal.sqlite")) as database, database:
        database.execute(f"DELETE FROM events WHERE run_id = ?1 AND id > ({last})", (run,))
    if resumed:
        assert (onbelay("resume", run).returncode, contents(top / "work")) == (0, after)
    test_a_run_is_undone(top, runs)


def test_waiting_runs_go_on(top, runs):
    assert onbelay("resume", runs["question"], "--answer", "March").stdout == "March it is.\n"
    assert onbelay("resume", runs["approval"], "--approve").stdout == "Added.\n"
    assert (top / "work/todo.txt").read_text() == "dentist\nbank\n"
    undo(runs["approval"])
    assert (top / "work/todo.txt").read_text() == "dentist\n"


@since_2102efa
def test_a_table_edit_and_an_ambiguous_query_go_on(top, runs):
    assert onbelay("resume", runs["table"], "--approve").stdout == "Set.\n"
    assert (top / "work/bills.csv").read_text().count(",11") == 2
    assert onbelay("resume", runs["doubt"], "--answer", "day-first").stdout == "900.\n"


@since_2102efa
def test_a_chat_goes_on(top):
    [saved] = (top / "home/chats").iterdir()
    saved.rename(saved.with_stem(hashlib.sha256(bytes(top / "work")).hexdigest()[:16]))
    done = onbelay("chat", "--continue", "-m", f"script:{top}/chat.jsonl", "-w", top / "work")
    assert "> I am Ines.\nHello, Ines." in done.stderr


def test_the_agent_file_goes_on_with_its_run(top, runs):
    with load_agent(top / "work/agent.toml", top / "work") as agent:
        assert agent.resume(runs["desk"], answer="ORD1").answer == "Shipped."
        for name in ("private/pay.txt", "agent.toml", "desk.py"):
            assert "protected" in agent.call("read_file", {"path": name}).result().reason


def test_the_memory_and_its_export_hold_the_same_notes(top, tmp_path, monkeypatch):
    pull("minilm")
    exported = [json.loads(line) for line in (top / "export.jsonl").read_text().splitlines()]
    notes = {(line["id"], line["kind"], line["text"], line["at"]) for line in exported}
    with Memory() as memory:
        assert {(n.id, n.kind, n.text, n.at) for n in memory.notes()} == notes
        found = memory.search("What opens the door?", workspace=top / "work")
        assert found[0].text == "The door code is now 9876."
        [bicycle] = [line for line in exported if "bicycle" in line["text"]]
        elsewhere = memory.search("bicycle", workspace=tmp_path)
        assert ("bicycle" in elsewhere[0].text) == ("workspace" not in bicycle)
    monkeypatch.setenv("ONBELAY_MEMORY", str(tmp_path / "new"))
    onbelay("memory", "import", top / "export.jsonl")
    with Memory() as memory:
        assert {(n.id, n.kind, n.text, n.at) for n in memory.notes()} == notes


def test_saved_results_are_compared_with(top):
    (top / "idle.jsonl").write_text('{"action": "give_up", "reason": "No."}')
    for script, code in (("solver", 0), ("idle", 1)):
        model = f"script:{top / script}.jsonl"
        done = onbelay("eval", top / "tasks", "-m", model, "--compare", top / "results")
        assert done.returncode == code and ("No longer finished: rent" in done.stderr) == bool(code)
