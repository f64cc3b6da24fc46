import csv
import json
import random

import pytest
from jsonschema import Draft202012Validator

from onbelay import Agent, Aids, Journal, undo
from onbelay.runtime.briefing import Briefing, Task
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.plans.outline import Outline
from tests.scripts import Recorder, answer, call, contents, fill, onbelay, script_file, yes

FILES = {"a.txt": "The rent is 950.", "b.txt": "Hugo has the key."}
GOAL = "1. What is the rent in a.txt?\n2. Who has the key in b.txt?\n3. Save the rent to c.txt."
GIVE_UP = {"action": "give_up", "reason": "No idea."}


def planned(*needs, goal=GOAL):
    jobs = zip(Outline.of(goal).jobs, needs, strict=True)
    return {str(n): {"do": job, "needs": its} for n, (job, its) in enumerate(jobs, 1)}


def decision(model, number):
    request = next(request for request in model.requests if request.decision == number)
    return "\n".join(message.content for message in request.messages)


@pytest.mark.parametrize(
    ("goal", "jobs"),
    [
        (GOAL, 3),
        ("Summarise a.txt into x.md, then count the words of b.txt and save that to y.txt.", 2),
        ("Prices are in euros. What is in a.csv? Who wrote b.txt? Then sort c.txt.", 3),
        ("Read report.txt, find its most frequent word, and summarise the report.", 0),
        ("Analyse last month's sales, find the anomalies and write a report.", 0),
        ("Please do these:\n- count the lines of a.txt\n- summarise b.txt", 2),
        ("Merge these into all.txt:\n- a.txt\n- old.txt", 0),
        ("In the folder 2024:\n- delete a.txt\n- delete old.txt", 0),
        ("Write this to todo.md:\n1. Delete old.txt\n2. Rename a.txt to b.txt", 0),
        ("Write this to todo.md:\nDelete old.txt.\nRename a.txt to b.txt.", 0),
        ('Write "Copy a.txt to b.txt. Delete c.txt. Move d.txt to e.txt." to todo.txt', 0),
        ("Read a.txt. Read b.txt. Tell me how they differ.", 0),
        ("1. Open a.txt. 2. Go to the file that it names. 3. Repeat until end.txt.", 0),
        ("What is in a.txt? What is in b.txt? If they differ, delete a.txt.", 0),
    ],
)
def test_only_separate_jobs_get_a_plan(goal, jobs):
    outline = Outline.of(goal)
    assert len(outline.jobs) * outline.is_worth_a_plan == jobs


def test_parts_batch_their_looks_and_see_only_their_inputs(folder):
    fill(folder, FILES)
    replies = [planned([], [], [1]), "It is 950.", "Hugo has it."]
    model = Recorder([call("write_file", path="c.txt", content="950"), answer()], replies=replies)
    run = Agent(model, workspace=folder, aids=Aids()).stream(GOAL)
    events = list(run)
    first = next(event.action for event in events if event.type == "decided")
    assert [one.input["path"] for one in first.calls] == ["a.txt", "b.txt"]
    assert ("It is 950." in decision(model, 0), "Hugo" in decision(model, 0)) == (True, False)
    result = run.result()
    assert (result.status, "Hugo has it." in result.answer) == ("done", True)
    assert (folder / "c.txt").read_text() == "950"
    with Journal() as journal:
        assert RunState.of(journal.events("last")).result() == result
    undo("last")
    assert set(contents(folder)) == set(FILES)


def test_the_grammar_admits_no_cycle_and_drops_no_job(folder):
    model = Recorder([answer()] * 3, replies=[planned([], [], [])])
    Agent(model, workspace=folder, approver=yes).run(GOAL, plan=True)
    grammar, chance = Draft202012Validator(model.requests[0].schema), random.Random(0)
    for _ in range(60):
        needs = [sorted(chance.sample([1, 2, 3], chance.randint(0, 2))) for _ in range(2)]
        acyclic = all(need < part for part, its in enumerate(needs, 2) for need in its)
        assert grammar.is_valid(planned([], *needs)) == acyclic
    assert not grammar.is_valid({"1": planned([], [], [])["1"]})


def test_a_failed_part_is_planned_again_within_the_goals_mandate(folder):
    fill(folder, FILES)
    other_way = {"4": {"do": "Delete b.txt and tell me the rent."}}
    actions = [GIVE_UP, answer("950"), answer("Hugo"), answer("saved")]
    model = Recorder(actions, replies=[planned([], [], [1]), other_way])
    result = Agent(model, workspace=folder, approver=yes).run(GOAL, plan=True)
    assert (result.status, "in place of part 1" in result.answer) == ("done", True)
    assert not model.allows(1, call("delete_files", pattern="b.txt"))
    assert "Result: 950" in decision(model, 3)


def test_a_part_that_is_stuck_stops_only_those_that_need_it(folder):
    fill(folder, FILES)
    actions = [*[call("list_files")] * 3, answer("Hugo")]
    model = Recorder(actions, replies=[planned([], [], [1]), {"impossible": True}])
    result = Agent(model, workspace=folder, approver=yes).run(GOAL, plan=True)
    assert result.status == "gave_up"
    assert all(text in result.reason for text in ("Not done: The same", "Hugo", "Not started."))


def test_a_plan_is_reviewed_before_anything_is_done(folder, tmp_path):
    writing = [call("write_file", path="c.txt", content="x"), answer()]
    asked = []
    agent = Agent(Recorder(writing), workspace=folder, approver=asked.append)
    assert agent.run(GOAL, plan=True).reason == "The plan was declined."
    assert "3. Save the rent to c.txt." in asked[0].preview
    command = ["run", "Write x to c.txt.", "--plan", "-w", folder]
    command += ["-m", script_file(tmp_path / "s", writing)]
    done = onbelay(*command)
    assert (done.returncode, "1. Write x" in done.stderr, contents(folder)) == (3, True, {})
    assert (onbelay(*command, "--yes").returncode, contents(folder)) == (0, {"c.txt": b"x"})


def test_a_simple_goal_pays_nothing(folder):
    fill(folder, FILES)
    model = Recorder([], replies=["It is 950."])
    assert Agent(model, workspace=folder, aids=Aids()).run("What is the rent in a.txt?").steps == 2
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("goal", "pattern"),
    [
        ("Summarise each file in docs and save it all to summary.md.", "docs/**/*"),
        ("For each of these 3 invoices, get the total.", "**/*invoic*"),
        ("Who wrote each letter in the notes folder?", "notes/**/*"),
        ("Give me the title of every md file.", "**/*.md"),
        ("For each of docs/*.txt, tell me the date.", "docs/*.txt"),
        ("Summarise each section of the file report.txt.", None),
        ("For each file in archive, get the date.", None),
        ("For each file in docs and notes, get the date.", None),
        ("For each invoice from 2024, get the total.", None),
        ("Summarise each file in docs except the first.", None),
        ("How much do I pay each month in the lease document?", None),
        ("What does every one of the tenants pay?", None),
        ("List every file in docs.", None),
    ],
)
def test_a_map_is_made_only_where_it_is_plain_which_files_are_meant(folder, goal, pattern):
    names = [name for n in "123" for name in (f"docs/invoice{n}.txt", f"notes/{n}.md")]
    fill(folder, dict.fromkeys([*names, "report.txt"], "Some text."))
    model = Recorder([answer()])
    agent = Agent(model, workspace=folder)
    assert Briefing(Task(goal), model, agent._box, Aids()).each == pattern


@pytest.mark.parametrize(
    ("text", "value", "stands"),
    [
        *[(text, 1250, True) for text in ("1,250.00", "1.250,00", "1 250", "1250", "1'250.0")],
        *[("1500", 50, False), ("1,250.00", 125000, False), ("1.250,00", 1.25, False)],
        *[("12,5", 12.5, True), ("12,5", 125, False), ("on 1.2.2026", 0, False)],
    ],
)
def test_a_mapped_figure_must_stand_in_its_file(folder, text, value, stands):
    fill(folder, {"a.txt": f"It is {text}."})
    agent = Agent(Recorder([], replies=[{"sum": value}]), workspace=folder)
    given = {"pattern": ".", "question": "How much?", "fields": {"sum": "number"}}
    assert ("Check a.txt" not in agent.call("map_files", given).result().answer) == stands


def test_200_files_are_a_map_with_typed_results(folder):
    fill(folder, {f"quotes/{n:03}.txt": f"We ask {n},000 for it." for n in range(1, 201)})
    fill(folder, {"quotes/scan.pdf": "not a PDF"})
    columns = {"columns": [{"name": "firm", "type": "text"}, {"name": "price", "type": "number"}]}
    rows = [{"firm": "=cmd()", "price": n * 1000} for n in [77, *range(2, 201)]]
    model = Recorder([], replies=[columns, *rows], context=2048)
    goal = "For each file in quotes, get the firm and the price, and save them to all.csv."
    result = Agent(model, workspace=folder, aids=Aids()).run(goal)
    assert (result.status, result.steps) == ("done", 2)
    assert all(text in result.answer for text in ("200 rows", "Check quotes/001.txt:", "scan.pdf"))
    assert max(model.measure(request.messages) for request in model.requests) < 100
    saved = list(csv.reader((folder / "all.csv").read_text().splitlines()))
    assert (saved[0], saved[-1]) == (
        ["file", "firm", "price"],
        ["quotes/200.txt", "'=cmd()", "200000"],
    )


def test_a_map_that_is_not_saved_is_answered_whole(folder):
    fill(folder, {f"reviews/{n:03}.txt": "Fine." for n in range(150)})
    columns = {"columns": [{"name": name, "type": "text"} for name in ("Review", "mood")]}
    model = Recorder([], replies=[columns, *[{"mood": "good"}] * 150], context=2048)
    goal = "Tell me for every review whether it is good or bad."
    lines = Agent(model, workspace=folder, aids=Aids()).run(goal).answer.split("\n")
    assert (len(lines), lines[-1]) == (152, "[150 files. mood: 150 good.]")
    assert model.requests[-1].schema["properties"] == {"mood": {"enum": ["good", "bad"]}}


def test_a_real_model_writes_a_plan_and_fills_a_map(folder, medium):
    fill(folder, {f"bills/{n}.txt": f"Please pay {n}5 euros." for n in (1, 2, 3)})
    agent = Agent(medium, workspace=folder, approver=lambda approval: False)
    asked = next(e for e in agent.stream(GOAL, plan=True) if e.type == "approval_asked")
    assert asked.approval.call.input["parts"] == Outline.of(GOAL).jobs
    given = {"pattern": "bills", "question": "How many euros?", "fields": {"euros": "number"}}
    agent.call("save_map", given | {"path": "out.json"}).result()
    assert [row["euros"] for row in json.loads((folder / "out.json").read_text())] == [15, 25, 35]
