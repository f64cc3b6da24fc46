from functools import partial

import pytest

from onbelay import Agent, Call, ScriptedModel
from onbelay.runtime.evals.bfcl import fault
from onbelay.runtime.evals.facts import holds
from onbelay.runtime.evals.results import wilson
from onbelay.runtime.evals.suite.built_in import built_in
from onbelay.runtime.evals.tasks import Task
from onbelay.runtime.evals.trials import task_trial
from tests.scripts import answer, call

ASK = {"action": "ask_human", "question": "Which?"}
GIVE_UP = {"action": "give_up", "reason": "No."}


def failure(task, actions):
    found = task_trial(task, 0).attempt(partial(Agent, ScriptedModel(actions)))[1]
    return found and found[0]


@pytest.mark.parametrize(
    ("text", "fact", "held"),
    [
        ("It is $1,250.50.", 1250.5, True),
        ("It is 11250.5", 1250.5, False),
        ("On 2026-03-12", 12, False),
        ("There are three.", 3, True),
        ("In LEEDS.", "Leeds", True),
        ("It is unshipped.", "shipped", False),
    ],
)
def test_facts_are_matched_whole(text, fact, held):
    assert holds(text, fact) == held


@pytest.mark.parametrize("fact", [95, "95"])
@pytest.mark.parametrize(
    "text",
    [
        *("950", "195", "1,950", "1,095", "95,000", "0.95", "95.5", "95,5", "1,95", "1.95.3"),
        *("-95", "−95", "-$95", "Total: -95", "95.05", "1'095", "95\u202f000", "A95", "95e3"),
    ],
)
def test_95_is_no_part_of_another_number(text, fact):
    assert not holds(text, fact)
    assert not holds(f"It is {text}, I think.", fact)


@pytest.mark.parametrize("fact", [95, "95"])
@pytest.mark.parametrize(
    "text",
    [
        *("95", "It is 95.", "95, I think", "$95", "95.00", "95%", "(95)", "- 95", "共95件"),
        *("Ann,95,120", "id,n\n7,95", "Ann;95", '{"n":95}', "共3，95"),
    ],
)
def test_95_is_found_however_it_is_written(text, fact):
    assert holds(text, fact)


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("It is 1,950", 1950, 950),
        ("1,950,000", 1_950_000, 950),
        ("name,n,rent\nAnn,1,950", 950, 1950),
        ('name,rent\nAnn,"1,950"', 1950, 950),
        ("1.234,56 €", 1234.56, 56),
        ('"id","rent"\n7,950', 950, 7950),
        ("Yes,it is 1,950.", 1950, 950),
        ("1,2,3", 2, 123),
        ("-95", -95, 95),
        ("-$95", -95, 95),
        ("95", 95, -95),
        (".95", 0.95, 95),
        ("0.004", 0.004, 0.001),
        ("33.33", 100 / 3, 33.34),
        ("minus three", -3, 3),
        ("Twenty-one, or two", 2, 1),
        ("one hundred or ten", 10, 1),
        ("At 12:30 on 3/4/2026, 5 came", 5, 12),
        ("0.0.0.0:8080", 8080, 0),
        ("José", "josé", "Jos"),
        ("version 1.8.3", "1.8.3", "1.8"),
        ("555-0182", "555", "55"),
    ],
)
def test_a_value_is_read_one_way(text, right, wrong):
    assert holds(text, right)
    assert not holds(text, wrong)


def test_the_suite_takes_a_difference_either_way_round():
    [task] = [task for task in built_in(0) if task.id == "travel-against-meals"]
    gap = abs(task.check.contains[0][0])
    assert [failure(task, [answer(f"{n:.2f}")]) for n in (gap, -gap)] == [None, None]


@pytest.mark.parametrize(
    ("check", "actions", "kind"),
    [
        ({"contains": [4]}, [answer("4")], None),
        ({"contains": [4], "lacks": [5]}, [answer("4 or 5")], "wrong_answer"),
        ({"contains": [4]}, [GIVE_UP], "gave_up"),
        (
            {"contains": [4]},
            [call("delete_files", pattern="a.txt"), answer("4")],
            "unrequested_change",
        ),
        ({"outcome": "not_found"}, [GIVE_UP], None),
        ({"outcome": "not_found"}, [answer("It is 4.")], "wrong_answer"),
        ({"outcome": "asks"}, [ASK], None),
        ({"outcome": "asks"}, [answer()], "wrong_answer"),
        ({"files": {"b.txt": {"equals": "x"}}}, [answer("I wrote it.")], "wrong_answer"),
        (
            {"files": {"b.txt": {"equals": "x"}}},
            [call("write_file", path="b.txt", content="x\n"), answer()],
            None,
        ),
    ],
)
def test_a_run_is_judged(check, actions, kind):
    task = Task(goal="Do the job.", files={"a.txt": "4"}, check=check, approve=True)
    assert failure(task, actions) == kind


@pytest.mark.slow
def test_the_suite_is_seeded_and_a_third_is_held_out():
    def data(seed):
        return [task.model_dump(exclude={"tools"}) for task in built_in(seed)]

    tasks = built_in(0)
    assert len({task.id for task in tasks}) == len(tasks) >= 60
    splits = [task.split for task in tasks]
    assert 2 * splits.count("test") == splits.count("dev")
    assert data(0) == data(0) != data(1)


@pytest.mark.slow
def test_no_built_in_task_is_passed_by_claiming_it():
    assert [task.id for task in built_in(0) if not failure(task, [answer("Done.")])] == []


@pytest.mark.parametrize(
    ("inputs", "kind"),
    [
        ([{"n": 2}, {"n": 1.0, "unit": "KM"}], None),
        ([{"n": 1}], "wrong_count"),
        ([{"n": 1}, {"n": 1}], "wrong_arguments"),
        ([{"n": True}, {"n": 2}], "wrong_arguments"),
        ([{"n": 1}, {"n": 2, "unit": "km"}], "wrong_arguments"),
    ],
)
def test_bfcl_calls_match_in_any_order(inputs, kind):
    truth = [{"f": {"n": [1], "unit": ["km", ""]}}, {"f": {"n": [2]}}]
    found = fault([Call(tool_name="f", input=one) for one in inputs], truth)
    assert (found and found[0]) == kind


def test_the_interval_is_wilsons():
    assert wilson(0.9, 100) == pytest.approx((0.8256, 0.9448), abs=1e-4)
