"""Two runs that change the same files lose no acknowledged change."""

import random
import subprocess
import sys
from contextlib import suppress

import pytest

from onbelay import Agent, ScriptedModel, UndoError, undo
from tests.scripts import answer, call, contents, fill

APPENDER = """
import sys
from onbelay import Agent, ScriptedModel
workspace, path, home = sys.argv[1:]
agent = Agent(ScriptedModel([]), workspace=workspace, home=home)
for n in range(40):
    line = f"{path} {n}"
    if agent.call("edit_file", {"path": path, "old": "", "new": line}).result().status == "done":
        print(line)
"""


def test_processes_in_nested_workspaces_keep_each_edit_or_refuse_it(folder, tmp_path):
    fill(folder, {"sub/a.txt": ""})
    sides = [(folder, "sub/a.txt", tmp_path / "h1"), (folder / "sub", "a.txt", tmp_path / "h2")]
    processes = [
        subprocess.Popen([sys.executable, "-c", APPENDER, *side], stdout=subprocess.PIPE, text=True)
        for side in sides
    ]
    acknowledged = [line for p in processes for line in p.communicate()[0].splitlines()]
    assert len(acknowledged) >= 40
    assert sorted((folder / "sub/a.txt").read_text().splitlines()) == sorted(acknowledged)


def edits(folder, prefix, side, chance):
    """One side's runs, stopping after each event. It gives each line that holds, or its undo."""
    for number in range(5):
        line, name = f"{side}{number}", chance.choice(["a.txt", "b.txt"])
        edit = call("edit_file", path=prefix + name, old="", new=line)
        move = call("move_files", pattern=prefix + name, to=prefix + chance.choice("abc") + ".txt")
        action = edit if chance.random() < 0.75 else move
        model = ScriptedModel([action, answer()])
        run = Agent(model, workspace=folder, approver=lambda approval: True).stream("Do it.")
        for event in run:
            made = event.type == "apply_finished" and event.error is None
            yield ("add", line) if made and action is edit else None
        while chance.random() < 0.6:
            yield None
        if chance.random() < 0.5:
            with suppress(UndoError):
                undo(run.result().run_id, keep_edits=False)
                yield "discard", line


@pytest.mark.parametrize("seed", range(12))
def test_any_interleaving_of_edits_and_undos_loses_nothing(folder, seed):
    chance, expected = random.Random(seed), {"first", "second"}
    fill(folder, {"sub/a.txt": "first\n", "sub/b.txt": "second\n"})
    sides = [edits(folder, "sub/", "x", chance), edits(folder / "sub", "", "y", chance)]
    while sides:
        side = chance.choice(sides)
        match next(side, "over"):
            case "over":
                sides.remove(side)
            case (change, line):
                getattr(expected, change)(line)
        lines = b"".join(contents(folder).values()).decode().split()
        assert sorted(lines) == sorted(expected)
