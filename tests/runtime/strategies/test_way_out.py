"""A strategy that lacks something, or fails, leaves the goal to the general loop."""

import pytest

from onbelay import Agent
from onbelay.runtime.prompt.prompts import NEED_MORE
from tests.scripts import GIVE_UP, Actor, call, calls, events_of, fill, finish

FILES = {
    "trips.csv": "who,km\nInes,100\nInes,50\nNoor,20\n",
    "lease.txt": "The rent is 950.\n",
    "hr/handbook.md": "Staff get 0.30 for each unit driven.\n",
}
QUERY = call("query_database", sql="SELECT sum(km) * 0.30 FROM trips WHERE who = 'Ines'")
HANDBOOK = call("read_file", path="hr/handbook.md")
OWED = "What is Ines owed for her trips?"


def start(folder, actions, **replies):
    fill(folder, FILES)
    model = Actor(actions, **{"intent": "search_files."} | replies)
    return Agent(model, workspace=folder), model


@pytest.mark.parametrize(
    ("prompt", "goal", "replies", "was_read"),
    [
        ("sql", OWED, {"approach": "calculate"}, False),
        ("read", "What is the rent?", {}, True),
        (
            "edit",
            "Set the rent in lease.txt to 990.",
            {"intent": "edit_file. lease.txt: write"},
            True,
        ),
        ("write", "Write about the rent in lease.txt to a.md.", {"intent": "create_file."}, True),
        ("pick", "Change it to 990.", {"intent": "edit_file."}, False),
        ("select", "Move what is no longer used.", {"intent": "move_files."}, False),
    ],
)
def test_each_prompt_has_a_way_out_and_what_was_seen_is_kept(
    folder, prompt, goal, replies, was_read
):
    agent, model = start(folder, [GIVE_UP], **replies, **{prompt: NEED_MORE})
    assert agent.run(goal).reason == GIVE_UP["give_up"]
    [asked] = model.prompts[prompt]
    with_the_folder = model.prompts["interpret"][0] if prompt == "edit" else asked
    assert NEED_MORE in model.systems[prompt] and "handbook.md" in with_the_folder
    assert not was_read or "Result of read_file:\nThe rent is 950." in model.prompts["general"][0]


def test_the_model_fetches_a_rule_that_the_goals_words_do_not_lead_to(folder):
    actions = [calls(HANDBOOK), calls(QUERY), finish("She is owed 45.")]
    agent, model = start(folder, actions, approach="calculate", sql=NEED_MORE)
    result = agent.run(OWED)
    assert "0.30" not in model.prompts["sql"][0]
    assert (result.status, result.answer, result.checked) == ("done", "She is owed 45.", False)


def test_the_general_loop_hears_why_a_strategy_failed_and_has_the_last_word(folder):
    agent, model = start(folder, [calls(HANDBOOK), finish("It is 0.30.")])
    result = agent.run("What is the rate in rates.txt?")
    [event] = events_of(result, "handed_over")
    assert "rates.txt" in event.reason and event.reason in model.prompts["general"][0]
    assert (result.status, result.answer) == ("done", "It is 0.30.")


@pytest.mark.parametrize(
    ("actions", "said"),
    [([GIVE_UP], GIVE_UP["give_up"]), ([calls(HANDBOOK)] * 3, "The same calls kept")],
)
def test_if_the_loop_gets_no_further_the_user_hears_both_reasons(folder, actions, said):
    result = start(folder, actions)[0].run("What is the rate in rates.txt?")
    first, _, last = result.reason.rpartition("\n")
    assert result.status == "gave_up" and "rates.txt" in first and last.startswith(said)


@pytest.mark.parametrize("stop", ["handed_over", "call_finished"])
def test_a_resume_after_a_handover_stays_in_the_general_loop(folder, stop):
    actions = [calls(HANDBOOK), calls(QUERY), finish("She is owed 45.")]
    agent, model = start(folder, actions, approach="calculate", sql=NEED_MORE)
    run = agent.stream(OWED)
    next(event for event in run if event.type == "handed_over")
    if stop != "handed_over":
        next(event for event in run if event.type == stop)
    run.close()
    result = agent.resume("last")
    assert (result.status, result.answer) == ("done", "She is owed 45.")
    assert len(model.prompts["sql"]) == len(events_of(result, "handed_over")) == 1


def test_an_analysis_starts_with_few_tools_and_gets_all_if_the_model_gives_up(folder):
    agent, model = start(folder, [GIVE_UP, GIVE_UP], approach="analyse")
    result = agent.run("What stands out in the trips?")
    first, second = (request.messages[0].content for request in model.decisions)
    assert ("read_file(" in first, "read_file(" in second) == (False, True)
    assert [bool(event.tools) for event in events_of(result, "handed_over")] == [True, False]
    assert result.status == "gave_up"
