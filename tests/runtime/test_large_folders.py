"""Folders with more files than a prompt can name, or a ranking can open."""

import io
import os
import random

import docx
import pytest

from onbelay import Agent, Permissions
from onbelay.runtime.prompt.folder import candidates
from onbelay.tools.builtin import search
from onbelay.tools.disk import stamps
from onbelay.tools.files.paths import Paths
from tests.scripts import Actor, answer, call, fill, pdf, play, use, yes

GOAL = "What is the rent for the zeppelin hangar?"
FACT = "The rent for the zeppelin hangar is 4417."


def notes(count, suffix="txt", text="The current rent of shed {n} is due."):
    return {f"d{n // 100:02}/note{n:04}.{suffix}": text.format(n=n) for n in range(count)}


def word_file(text):
    document, file = docx.Document(), io.BytesIO()
    paragraph = document.add_paragraph()
    for start in range(0, len(text), 5):  # Word splits words into runs
        paragraph.add_run(text[start : start + 5])
    document.save(file)
    return file.getvalue()


def first_call(folder, goal=GOAL, **replies):
    model = Actor(intent="search_files.", read="4417", **replies)
    events = Agent(model, workspace=folder).stream(goal)
    return next(event.call.input for event in events if event.type == "call_started")


@pytest.fixture
def settled(monkeypatch):
    """As if the files had been made long ago."""
    monkeypatch.setattr(stamps, "_COARSEST_CLOCK", -(10**9))


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("txt", lambda: FACT),
        ("txt", lambda: FACT.encode("utf-16")),
        ("html", lambda: f"<p>{FACT.replace('zeppelin', 'z&#101;p<b>pelin</b>')}"),
        ("docx", lambda: word_file(FACT)),
        ("pdf", lambda: pdf(FACT)),
    ],
)
def test_the_last_of_many_files_is_the_first_candidate(folder, suffix, content):
    fill(folder, notes(300) | {f"z/z/z.{suffix}": content()})
    assert first_call(folder) == {"path": f"z/z/z.{suffix}"}


def test_the_last_of_many_documents_is_the_first_candidate(folder):
    fill(
        folder, dict.fromkeys(notes(13, "docx"), word_file("Sheds")) | {"z/z.docx": word_file(FACT)}
    )
    assert first_call(folder) == {"path": "z/z.docx"}


@pytest.mark.slow
def test_the_last_of_many_tables_is_queried(folder):
    fill(folder, notes(25, "csv", "shed,c{n}\n1,2\n") | {"z/z.csv": "hangar,rent\nzeppelin,4417\n"})
    sql = "SELECT sum(rent) FROM z"
    assert "FROM z" in first_call(folder, approach="calculate", sql=sql)["sql"]


@pytest.mark.slow
def test_a_named_file_or_folder_is_found_behind_6000_others(folder):
    deed = "z/z/z/taxes/deed.txt"
    fill(folder / "cache", dict.fromkeys(notes(6000), ""))
    fill(folder, {deed: FACT, "z/z/say": "a word of the goal"})
    for goal in ("What does deed.txt say?", "What is in the folder taxes?"):
        assert first_call(folder, goal, pick=deed) == {"path": deed}
    assert f"Closest: {deed}" in use(folder, "read_file", path="z/z/taxs/ded.txt").message


@pytest.mark.parametrize(
    "query", ["shed 7", "dying", "which lantern fee", "fee for Xanadu or Mars", "->", "ÉTÉ"]
)
def test_a_search_of_many_files_gives_what_reading_them_all_would(folder, monkeypatch, query):
    chance = random.Random(0)
    words = ["shed 7", "dying", "a lantern fee of 2.50", "a fee", "a -> b", "été", "x", "y", "z"]
    files = {name: chance.choice(words) for name in notes(90)}
    fill(folder, files | {"z/a.txt": "Xanadu", "z/b.bin": b"\0\1\2" * 9, "z/c.xlsx": "PK"})
    whole = use(folder, "search_files", query=query).content
    for limit in ("_ALL_READ", "_LIKELIEST", "_FOR_A_TERM"):
        monkeypatch.setattr(search, limit, 3)
    assert use(folder, "search_files", query=query).content == whole


def test_a_search_says_how_many_files_it_did_not_rank(folder, monkeypatch):
    fill(folder, notes(30, text="A fee of 2.50"))
    for limit in ("_ALL_READ", "_LIKELIEST", "_FOR_A_TERM", "_MOST_ADDED"):
        monkeypatch.setattr(search, limit, 5)
    found = use(folder, "search_files", query="lantern fee").content
    assert "20 more files with these words went unread" in found and "add up" not in found


@pytest.mark.slow
def test_a_run_reads_each_folder_once(folder, monkeypatch, settled):
    fill(folder, notes(600) | {"z/z.txt": FACT})
    read, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: read.append(str(path)) or scandir(path))
    result = Agent(Actor(intent="search_files.", read="4417"), workspace=folder).run(GOAL)
    inside = [path for path in read if path.startswith(str(folder))]
    assert result.answer == "4417" and len(inside) == len(set(inside)) == 8


def test_a_walk_sees_what_has_changed_since(folder):
    fill(folder, {"a/b.txt": "", "c.txt": "", ".gitignore": "d"})
    paths = Paths(folder, Permissions())
    assert list(paths.files()) == ["c.txt", "a/b.txt"]
    fill(folder, {"a/new.txt": "", ".gitignore": "c*"})
    assert [name for name, _ in paths.entries(ignoring=True)] == ["a", "a/b.txt", "a/new.txt"]


def test_a_run_sees_its_own_changes_where_folders_are_not_dated(folder, monkeypatch):
    monkeypatch.setattr("onbelay.tools.files.walk.stamp", lambda path: (1, 1, 1, 1))
    fill(folder, {"a/b.txt": "x"})
    move = call("move_files", pattern="a/b.txt", to="a/c.txt")
    actions = [call("list_files"), move, call("list_files", pattern="*.txt"), answer()]
    assert play(folder, actions, approver=yes)[1][2].content == "1 file\na/c.txt 1 B"


def edit_of_the_rent(folder):
    new = FACT.replace("4417", "4500") + "\n"
    model = Actor(intent="edit_file.", edit=new, planned_edit=new)
    run = Agent(model, workspace=folder).stream("Set the rent for the zeppelin hangar to 4500")
    return [event.call.input for event in run if event.type == "call_started"], run.result()


@pytest.mark.slow
@pytest.mark.parametrize("count", [3, 300])
def test_an_edit_finds_its_words_in_a_long_file(folder, count):
    fill(folder, notes(count) | {"z/z.txt": "Nothing of note.\n" * 20_000 + FACT})
    assert edit_of_the_rent(folder)[0][0] == {"path": "z/z.txt"}


def test_an_edit_names_the_texts_that_were_too_large_to_scan(folder, monkeypatch):
    monkeypatch.setattr(candidates, "_LARGEST_SCANNED_TO_EDIT", 100)
    fill(folder, {"a.txt": f"{FACT}\n", "long.txt": "words\n" * 50, "film.mp4": b"\0" * 200})
    assert "unless you name them: long.txt)" in edit_of_the_rent(folder)[1].reason
