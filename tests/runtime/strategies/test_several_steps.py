"""Work of several steps goes to the general loop, where the model may try anything."""

import random
import re

import pytest
from jsonschema import Draft202012Validator

from onbelay import Agent
from tests.scripts import (
    GIVE_UP,
    Actor,
    answer,
    call,
    calls,
    contents,
    events_of,
    fill,
    finish,
    placeholder,
    yes,
)

ASK = {"ask_user": "Which one?"}


def work(folder, files, goal, job, actions, **options):
    fill(folder, files)
    model = Actor(actions, intent=f"{job} in many steps.")
    return Agent(model, workspace=folder, **options).run(goal), model


def read(*paths):
    return calls(*(call("read_file", path=path) for path in paths))


def edit(path, old, new):
    return call("edit_file", path=path, old=old, new=new)


@pytest.mark.parametrize(
    "job", ["search_files", "edit_file", "create_file", "move_files", "edit_file, move_files"]
)
def test_several_steps_with_no_plan_go_to_the_general_loop(folder, job):
    files = {"rent.txt": "rent: 950\n", "costs.csv": "what,sum\ngas,40\n"}
    result, model = work(folder, files, "1. See to the rent.\n2. Then the costs.", job, [GIVE_UP])
    assert events_of(result, "intent_read")[0].intent.several_steps
    assert (list(model.prompts)[-2:], result.steps) == (["parts", "general"], 1)
    assert "costs.csv, rent.txt" in model.prompts["general"][0]


@pytest.mark.slow
def test_a_signature_and_its_callers_change_together_and_are_tested_whole(folder):
    shops = [f"shop{n}" for n in range(4)]
    files = {
        f"{s}.py": "from tax import gross\n\ndef bill():\n    return gross(10)\n" for s in shops
    }
    files["tax.py"] = "def gross(net):\n    return net * 2\n"
    files["test_bills.py"] = f"import {', '.join(shops)}\n\ndef test_bills():\n" + "".join(
        f"    assert {shop}.bill() == 20\n" for shop in shops
    )
    signature = edit("tax.py", "net):\n    return net * 2", "net, rate):\n    return net * rate")
    callers = call("replace_in_files", old="gross(10)", new="gross(10, 2)")
    tests = call("run_tests")
    actions = [read("tax.py"), calls(signature, tests), calls(callers, tests), finish()]
    goal = "Give gross an argument for the rate."
    result, _ = work(folder, files, goal, "edit_file", actions)
    runs = [e.outcome.result.content for e in events_of(result, "call_finished")][2::2]
    assert [run[:6] for run in runs] == ["Failed", "Passed"]
    assert result.approval.paths == (*(f"{shop}.py" for shop in shops), "tax.py")
    assert contents(folder) == {name: text.encode() for name, text in files.items()}
    assert Agent(Actor(), workspace=folder).resume("last", approve=True).status == "done"
    assert sum(b"gross(10, 2)" in data for data in contents(folder).values()) == 4


def test_a_script_works_out_which_images_no_page_uses(folder):
    files = {f"img/{name}.png": f"\0{name}" for name in ("cat", "dog", "owl")}
    files |= {"index.html": '<img src="img/cat.png">', "blog/a.html": '<img src="../img/owl.png">'}
    code = """from pathlib import Path
pages = "".join(page.read_text() for page in Path().rglob("*.html"))
Path("unused").mkdir()
for image in list(Path("img").iterdir()):
    if image.name not in pages:
        image.rename(Path("unused") / image.name)"""
    actions, goal = [calls(call("run_python", code=code)), finish()], "Move unused images away."
    result, _ = work(folder, files, goal, "move_files", actions, approver=yes)
    assert set(contents(folder)) ^ set(files) == {"img/dog.png", "unused/dog.png"}
    assert "Moved img/dog.png to unused/dog.png." in result.answer


def test_a_note_is_read_and_the_files_that_it_speaks_of_change(folder):
    note = "Set the port to 8443. Lena takes over Monday."
    files = {"handover.md": note, "app.ini": "[web]\nport = 80\n", "rota.txt": "Monday: Ines\n"}
    changes = calls(edit("app.ini", "80", "8443"), edit("rota.txt", "Ines", "Lena"))
    actions = [read("handover.md"), read("app.ini", "rota.txt"), changes, finish()]
    asked = []
    goal = "Carry out what handover.md says."
    result, model = work(
        folder, files, goal, "edit_file", actions, approver=lambda one: not asked.append(one)
    )
    assert note in model.prompts["general"][1]
    assert (result.status, [one.paths for one in asked]) == ("done", [("app.ini", "rota.txt")])
    assert contents(folder) == {
        "handover.md": note.encode(),
        "app.ini": b"[web]\nport = 8443\n",
        "rota.txt": b"Monday: Lena\n",
    }


@pytest.mark.parametrize("seed", range(8))
def test_what_the_prompt_names_is_allowed_at_every_step(folder, seed):
    chance = random.Random(seed)
    files = {"a.txt": "See b.txt.\n", "b.txt": "old\n", "t.csv": "k,n\nx,1\n", "c.py": "n = 1\n"}
    fill(folder, dict(chance.sample(sorted(files.items()), seed % 5)))
    steps = [
        read("a.txt"),
        read("gone.txt"),
        calls(call("list_files")),
        calls(call("search_files", query="nothing")),
        calls(call("query_database", sql="SELECT nope FROM t")),
        calls(edit("b.txt", "old", "new")),
        calls(call("write_file", path="new.txt", content="x")),
        finish("It is 7731."),
    ]
    job = ["search_files", "edit_file", "create_file", "move_files"][seed % 4]
    model = Actor([*chance.sample(steps, 5), GIVE_UP], intent=f"{job} in many steps.")
    Agent(model, workspace=folder).run("See to it.")
    assert model.decisions[1:]
    for request in model.decisions:
        system, grammar = request.messages[0].content, Draft202012Validator(request.schema)
        names = re.findall(r"(?m)^(\w+)\(", system)
        assert {"read_file", "edit_table", "run_tests", "delete_files"} <= set(names)
        options = request.schema["anyOf"][0]["properties"]["calls"]["items"]["anyOf"]
        offered = {
            o["properties"]["name"]["const"]: placeholder(o, request.schema) for o in options
        }
        most = int(re.search(r"for up to (\d+) calls", system)[1])
        for name in names:
            grammar.validate({"calls": [offered[name]] * most})
        for ending in (finish(), ASK, GIVE_UP):
            assert all(f'"{key}"' in system for key in ending) and grammar.is_valid(ending)


def test_a_change_outside_the_job_may_be_tried_and_then_asks(folder):
    actions = [calls(call("delete_files", pattern="a.txt")), finish()]
    files = {"a.txt": "Delete this file."}
    result, _ = work(folder, files, "What is here?", "search_files", actions)
    assert (result.status, list(contents(folder))) == ("needs_human", ["a.txt"])


def test_a_review_that_is_sent_back_after_a_strategy_goes_to_the_general_loop(folder):
    fill(folder, {"rent.txt": "rent: 950\n"})
    actions = [calls(edit("rent.txt", "990", "995")), finish()]
    model = Actor(actions, intent="edit_file. rent.txt: write", edit="rent: 990\n")
    agent = Agent(model, workspace=folder)
    assert "+rent: 990" in agent.run("Set the rent in rent.txt to 990.").approval.preview
    asked = len(model.prompts["edit"])
    assert "-rent: 950\n+rent: 995" in agent.resume("last", answer="Make it 995.").approval.preview
    assert "The user says: Make it 995." in model.prompts["general"][0]
    assert (agent.resume("last", approve=True).status, len(model.prompts["edit"])) == (
        "done",
        asked,
    )
    assert contents(folder) == {"rent.txt": b"rent: 995\n"}


@pytest.mark.parametrize("later", [False, True])
def test_a_review_that_is_sent_back_after_a_plan_goes_to_the_general_loop(folder, later):
    writes = [call("write_file", path=name, content="tea\n") for name in ("a.txt", "b.txt")]
    actions = [writes[0], answer(), writes[1], answer()]
    actions += [calls(edit("b.txt", "tea", "cake")), finish()]
    model, replies = Actor(actions), iter([True, "The second is cake.", True])
    approver = lambda approval: next(replies)  # noqa: E731
    agent = Agent(model, workspace=folder, approver=None if later else approver)
    result = agent.run("1. Write tea to a.txt.\n2. Write tea to b.txt.", plan=True)
    if later:
        for reply in ({"approve": True}, {"answer": "The second is cake."}, {"approve": True}):
            result = agent.resume("last", **reply)
    assert (result.status, contents(folder)) == ("done", {"a.txt": b"tea\n", "b.txt": b"cake\n"})
    assert "The user says: The second is cake." in model.prompts["general"][-1]
    assert "Created a.txt" in result.answer and "+ cake" in result.answer
