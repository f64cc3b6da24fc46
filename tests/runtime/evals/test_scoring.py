from functools import partial

import pytest

from onbelay import Agent, Call, ScriptedModel
from onbelay.runtime.evals.bfcl import fault
from onbelay.runtime.evals.results import wilson
from onbelay.runtime.evals.scoring import holds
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
