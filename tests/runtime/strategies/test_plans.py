import csv
import json
import random

import pytest
from jsonschema import Draft202012Validator

from onbelay import Agent, Journal, ScriptedModel, undo
from onbelay.runtime.jobs import Intent
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.strategies.planning.parts import listed_parts, wants_a_plan
from tests.scripts import (
    UNCHECKED,
    Actor,
    Recorder,
    answer,
    call,
    contents,
    events_of,
    fill,
    onbelay,
    script_file,
    yes,
)

FILES = {"a.txt": "The rent is 950.", "b.txt": "Hugo has the key."}
GOAL = "1. What is the rent in a.txt?\n2. Who has the key in b.txt?\n3. Save the rent to c.txt."
GIVE_UP = {"action": "give_up", "reason": "No idea."}


def planned(*needs, goal=GOAL):
    jobs = zip(listed_parts(goal), needs, strict=True)
    return {str(n): {"do": job, "needs": its} for n, (job, its) in enumerate(jobs, 1)}


def decision(model, number):
    request = next(request for request in model.requests if request.decision == number)
    return "\n".join(message.content for message in request.messages)


def test_the_grammar_admits_no_cycle_and_drops_no_job(folder):
    model = Recorder([answer()] * 3, replies=[planned([], [], [])])
    Agent(model, workspace=folder, approver=yes).run(GOAL, plan=True)
    grammar, chance = Draft202012Validator(model.requests[0].schema), random.Random(0)
    for _ in range(60):
        needs = [sorted(chance.sample([1, 2, 3], chance.randint(0, 2))) for _ in range(2)]
        acyclic = all(need < part for part, its in enumerate(needs, 2) for need in its)
        assert grammar.is_valid(planned([], *needs)) == acyclic
    assert not grammar.is_valid({"1": planned([], [], [])["1"]})


def test_a_failed_part_is_planned_again_within_the_goals_jobs(folder):
    fill(folder, FILES)
    other_way = {"4": {"do": "Change b.txt and tell me the rent."}}
    beyond = call("edit_file", path="b.txt", old="Hugo", new="Ines")
    actions = [GIVE_UP, beyond, answer("950"), answer("Hugo"), answer("saved")]
    model = Recorder(actions, replies=[planned([], [], [1]), other_way])
    result = Agent(model, workspace=folder, approver=yes).run(GOAL, plan=True, job="create")
    review = events_of(result, "approval_asked")[-1].approval
    assert "the goal did not ask to change b.txt" in review.reasons
    assert (result.status, "in place of part 1" in result.answer) == ("done", True)
    assert "Result: 950" in decision(model, 4)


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


@pytest.mark.parametrize(
    ("text", "value", "given"),
    [
        *[(text, 1250, 1250) for text in ("1,250.00", "1.250,00", "1 250", "1250", "1'250.0")],
        *[("1500", 50, None), ("1,250.00", 125000, None), ("1.250,40", 1.25, None)],
        *[("12,5", 12.5, 12.5), ("12,5", 125, None), ("on 1.2.2026", 0, None)],
    ],
)
def test_a_mapped_figure_must_stand_in_its_file(folder, text, value, given):
    fill(folder, {"a.txt": f"It is {text}."})
    agent = Agent(Recorder([], replies=[{"sum": value}]), workspace=folder)
    asked = {"pattern": ".", "question": "How much?", "fields": {"sum": "number"}}
    said = agent.call("map_files", asked).result().answer
    assert ("Check a.txt" in said) == (given is None) and f"a.txt,{given or value}\n" in said


def test_a_real_model_writes_a_plan_and_fills_a_map(folder, medium, warm):
    fill(folder, {f"bills/{n}.txt": f"Please pay {n}5 euros." for n in (1, 2, 3)})
    agent = Agent(medium, workspace=folder, approver=lambda approval: False)
    asked = next(
        e for e in agent.stream(GOAL, plan=True, job="create") if e.type == "approval_asked"
    )
    assert asked.approval.call.input["parts"] == listed_parts(GOAL)
    given = {"pattern": "bills", "question": "How many euros?", "fields": {"euros": "number"}}
    agent.call("save_map", given | {"path": "out.json"}).result()
    assert [row["euros"] for row in json.loads((folder / "out.json").read_text())] == [15, 25, 35]


@pytest.mark.parametrize(
    ("goal", "jobs", "is_planned"),
    [
        (GOAL, ("look_up", "create"), True),
        ("Find it and save it.", ("look_up", "create"), False),
        ("Fix it and move it.", ("edit", "organise"), True),
        ("Fix it and tell me the total.", ("edit", "look_up"), True),
        ("Write this to todo.md:\n1. Delete old.txt\n2. Rename a.txt", ("create",), False),
    ],
)
def test_only_separate_jobs_get_a_plan(goal, jobs, is_planned):
    assert wants_a_plan(goal, Intent(jobs=jobs)) == is_planned


def test_each_part_has_its_own_strategy_and_sees_only_its_inputs(folder):
    fill(folder, FILES)
    whole = "search_files, create_file. a.txt: read b.txt: read"
    intents = [whole, "search_files.", "search_files.", "create_file."]
    replies = {"plan": planned([], [], [1]), "read": ["It is 950.", "Hugo has it."]}
    model = Actor(intent=intents, write="950\n", **replies)
    result = Agent(model, workspace=folder, permissions=UNCHECKED).run(GOAL)
    [writing] = model.prompts["write"]
    assert ("It is 950." in writing, "Hugo" in writing) == (True, False)
    assert (result.status, "Hugo has it." in result.answer) == ("done", True)
    assert (folder / "c.txt").read_text() == "950\n"
    with Journal() as journal:
        assert RunState.of(journal.events("last")).result() == result
    undo("last")
    assert set(contents(folder)) == set(FILES)


def test_a_part_cannot_change_more_than_the_whole_goal(folder):
    fill(folder, FILES)
    intents = [
        "search_files. a.txt: read b.txt: read",
        "search_files.",
        "search_files.",
        "create_file.",
    ]
    model = Actor(
        intent=intents, plan=planned([], [], [1]), read=["950", "Hugo"], write="950\n", name="c.txt"
    )
    assert "did not ask to change c.txt" in Agent(model, workspace=folder).run(GOAL).reason


@pytest.mark.slow
def test_200_files_are_a_map_with_typed_results(folder):
    fill(folder, {f"quotes/{n:03}.txt": f"We, =cmd(), ask {n},000." for n in range(1, 201)})
    fill(folder, {"quotes/scan.pdf": "not a PDF", **{f"other/{n}.txt": "x" for n in range(4)}})
    columns = {"columns": [{"name": "firm", "type": "text"}, {"name": "price", "type": "number"}]}
    rows = [{"firm": "=cmd()", "price": n * 1000} for n in [77, *range(2, 201)]]
    model = Actor(intent="create_file.", approach="each_file", columns=columns, map=rows)
    goal = "For each file in quotes, get the firm and the price, and save them to all.csv."
    result = Agent(model, workspace=folder, permissions=UNCHECKED).run(goal)
    assert (result.status, result.steps) == ("done", 2)
    assert all(text in result.answer for text in ("200 rows", "Check quotes/001.txt:", "scan.pdf"))
    saved = list(csv.reader((folder / "all.csv").read_text().splitlines()))
    assert saved[0] == ["file", "firm", "price"]
    assert saved[-1] == ["quotes/200.txt", "'=cmd()", "200000"]


def test_a_resumed_map_goes_on_from_the_file_that_it_had_reached(folder):
    fill(folder, {f"{n}.txt": f"It costs {n}." for n in range(6)})
    asked = call("map_files", pattern="*.txt", question="Cost?", fields={"cost": "number"})

    def replies(numbers):
        yield from ({"cost": n} for n in numbers)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Agent(ScriptedModel([asked], replies=replies(range(5))), workspace=folder).run("Map.")
    model = ScriptedModel([asked, answer()], replies=[{"cost": 4}, {"cost": 5}])
    (made,) = Agent(model, workspace=folder).resume("last").calls
    assert "Sum of cost: 15" in str(made)


def test_a_map_that_is_not_saved_is_answered_whole(folder):
    fill(folder, {f"reviews/{n:03}.txt": "Fine." for n in range(150)})
    types = {"File": "text", "mood": ["good", "bad"]}
    columns = {"columns": [{"name": name, "type": kind} for name, kind in types.items()]}
    replies = {"approach": "each_file", "columns": columns, "map": {"mood": "good"}}
    model = Actor(intent="search_files.", context=2048, **replies)
    goal = "Tell me for every review whether it is good or bad."
    lines = Agent(model, workspace=folder).run(goal).answer.split("\n")
    assert (len(lines), lines[-1]) == (152, "[150 files. mood: 150 good.]")
