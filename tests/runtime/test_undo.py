import json
import os
import random

import pytest

from onbelay import Agent, ScriptedModel, UndoError, undo
from tests.scripts import answer, call, contents, fill, onbelay, play, yes

FILES = {"a.txt": "one\r\n", "b.txt": "two", "d/c.txt": "one\r\n", "d/e/f.bin": b"\0\xff"}


def snapshot(folder):
    return {
        path: (status.st_mode, status.st_mtime_ns, path.is_file() and path.read_bytes())
        for path in [folder, *folder.rglob("*")]
        for status in [path.lstat()]
    }


@pytest.fixture
def before(folder):
    fill(folder, FILES)
    (folder / "b.txt").chmod(0o750)
    (folder / "empty").mkdir(0o700)
    for age, path in enumerate([*folder.rglob("*"), folder]):
        os.utime(path, ns=(10**18, 10**18 + age))
    return snapshot(folder)


def change(folder, *actions):
    return play(folder, [*actions, answer()], approver=yes)[0].run_id


@pytest.mark.parametrize("seed", range(25))
def test_any_run_is_undone_exactly(folder, before, seed):
    chance = random.Random(seed)

    def action():
        a, b = chance.sample([*FILES, "d", "empty", "new/g.txt", "h.txt"], 2)
        code = ["os.replace(a, b)", "os.chmod(a, 0o711)", "shutil.rmtree(a); open(a, 'w')"]
        return chance.choice(
            [
                call("write_file", path=a, content=chance.choice(["two", "new"])),
                call("edit_file", path=a, old="", new="more"),
                call("move_files", pattern=a, to=b),
                call("delete_files", pattern=a),
                call("run_python", code=f"import os, shutil\na, b = {a, b}\n{chance.choice(code)}"),
            ]
        )

    undo(change(folder, *(action() for _ in range(8))))
    assert snapshot(folder) == before


def test_a_swap_is_undone(folder, before):
    moves = [("a.txt", "t.txt"), ("b.txt", "a.txt"), ("t.txt", "b.txt")]
    run = change(folder, *(call("move_files", pattern=old, to=new) for old, new in moves))
    assert contents(folder)["a.txt"] == b"two"
    assert undo(run).restored == ("a.txt", "b.txt")
    assert snapshot(folder) == before


def test_a_later_edit_stops_all_of_it_unless_it_is_kept(folder, before):
    run = change(
        folder,
        call("move_files", pattern="a.txt", to="z.txt"),
        call("delete_files", pattern="b.txt"),
    )
    fill(folder, {"z.txt": "mine"})
    edited = snapshot(folder)
    with pytest.raises(UndoError, match=r"z\.txt changed"):
        undo(run)
    assert snapshot(folder) == edited
    assert undo(run, keep_edits=True).restored == ("b.txt",)
    assert (contents(folder)["z.txt"], contents(folder)["b.txt"]) == (b"mine", b"two")


@pytest.mark.parametrize("edited", ["a.txt", "b.txt", "z.txt"])
def test_keeping_an_edit_at_one_end_of_a_move_loses_no_file(folder, before, edited):
    moves = [("b.txt", "z.txt"), ("a.txt", "b.txt")]
    run = change(folder, *(call("move_files", pattern=old, to=new) for old, new in moves))
    fill(folder, {edited: "mine"})
    held = set(contents(folder).values())
    undo(run, keep_edits=True)
    assert set(contents(folder).values()) >= held


def test_an_edit_between_two_steps_is_not_lost(folder, before):
    actions = [call("edit_file", path="b.txt", old="", new=text) for text in "xy"]
    run = Agent(ScriptedModel([*actions, answer()]), workspace=folder, approver=yes).stream("Go.")
    for event in run:
        if event.type == "call_finished" and event.step == 1:
            fill(folder, {"b.txt": "mine"})
    assert run.result().status == "failed" and "Someone else changed b.txt" in run.result().reason
    assert undo("last").restored == () and contents(folder)["b.txt"] == b"mine"


def test_a_run_that_stopped_before_writing_has_nothing_to_undo(folder, before):
    model = ScriptedModel([call("delete_files", pattern="a.txt"), answer()])
    run = Agent(model, workspace=folder, approver=yes).stream("Go.")
    next(event for event in run if event.type == "changes_accepted")
    run.close()
    assert undo("last").restored == () and snapshot(folder) == before


def test_the_command_asks_first(folder, before):
    onbelay("tools", "call", "delete_files", "-i", '{"pattern": "d"}', "-w", folder, "--yes")
    run = json.loads(onbelay("runs", "--json").stdout)[0]["run_id"]
    asked = onbelay("undo", run)
    assert asked.returncode == 3 and "bring back d/c.txt" in asked.stderr
    assert not (folder / "d").exists()
    assert onbelay("undo", run, "--yes").returncode == 0 and snapshot(folder) == before
    assert onbelay("undo", run, "--yes").stdout == "Nothing to undo.\n"
