import json
import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from onbelay import Agent, Journal, JournalError, ScriptedModel
from onbelay.runtime.journal.events import RunStarted
from onbelay.runtime.journal.state import RunState
from tests.scripts import answer, call, play, together, yes

FIRST_TABLES = """
PRAGMA journal_mode = WAL;
CREATE TABLE events (
    id INTEGER PRIMARY KEY, run_id TEXT NOT NULL, type TEXT NOT NULL, data TEXT NOT NULL
);
CREATE INDEX events_by_run ON events (run_id, id);
CREATE INDEX events_by_type ON events (type, id);
PRAGMA user_version = 1;
"""


@pytest.mark.parametrize("seed", range(15))
def test_the_journal_gives_back_the_events_and_the_result(folder, seed):
    chance = random.Random(seed)

    def text():
        return "".join(chance.choices("a \n\0\"'\\é名😀\x1b", k=chance.randint(0, 9)))

    def one_call():
        name = chance.choice(["a.txt", "b/c.txt", text()])
        writes = [call("write_file", path=name, content=text()), call("delete_files", pattern=name)]
        return chance.choice([*writes, call("read_file", path=name), call(text())])

    makers = [one_call, one_call, lambda: together(one_call(), one_call()), lambda: {"x": text()}]
    model = ScriptedModel([*(chance.choice(makers)() for _ in range(8)), answer(text())])
    run = Agent(model, workspace=folder, approver=yes).stream(f"Write {text()}")
    events = list(run)
    with Journal() as journal:
        stored = journal.events(events[0].run_id[:6])
    assert stored == events
    assert RunState.of(stored).result() == run.result()


def test_many_runs_share_a_new_journal(folder):
    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(lambda _: play(folder, [answer()])[0].run_id, range(16)))
    with Journal() as journal:
        assert sorted(run.run_id for run in journal.runs()) == sorted(ids)


def test_an_agent_can_have_its_own_state(folder, tmp_path):
    play(folder, [answer()], home=tmp_path / "own")
    with Journal() as usual, Journal(tmp_path / "own") as own:
        assert (len(usual.runs()), len(own.runs())) == (0, 1)


def test_a_newer_or_damaged_journal_is_refused_and_left_alone(home):
    with closing(sqlite3.connect(home / "journal.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(JournalError, match="format 99"):
        Journal()
    (home / "journal.sqlite").write_text("not a database" * 100)
    with pytest.raises(JournalError, match="damaged"):
        Journal()
    assert (home / "journal.sqlite").read_text() == "not a database" * 100


def test_a_full_disk_says_so():
    with Journal() as journal:
        journal._database.execute("PRAGMA max_page_count = 5")
        with pytest.raises(JournalError, match="disk is full"):
            journal.append(RunStarted(goal="x" * 100_000, model="m", workspace="."))


def test_a_journal_of_the_first_release_opens_whole(home):
    rows = Path(__file__).with_name("journal_format_1.jsonl").read_text().splitlines()
    with closing(sqlite3.connect(home / "journal.sqlite")) as database, database:
        database.executescript(FIRST_TABLES)
        for row in rows:
            values = (json.loads(row)["run_id"], json.loads(row)["type"], row)
            database.execute("INSERT INTO events (run_id, type, data) VALUES (?, ?, ?)", values)
    with Journal() as journal:
        events = journal.events("last")
        assert (journal.runs()[0].steps, len(journal.steps("last"))) == (5, 5)
    assert not (home / "journal.sqlite").stat().st_mode & 0o077
    for event, row in zip(events, map(json.loads, rows), strict=True):
        assert event.model_dump(mode="json", exclude_unset=True) == row
    run = RunState.of(events)
    assert (run.result().steps, run.dropped, run.changed()) == (5, 3, {"a.txt"})
