import pytest

from onbelay import Agent, Aids, Tool
from tests.scripts import Recorder, answer, call, fill

GIVE_UP = {"action": "give_up", "reason": "No."}
FILES = {
    "lease.txt": "The rent is due on the first.",
    "takings.csv": "day,amount\n2026-01-05,10\n2026-02-05,20\n",
    "plan-a.md": "A",
    "plan-b.md": "B",
}


def steered(folder, goal, actions, job="look_up", **options):
    fill(folder, FILES)
    model = Recorder(actions)
    Agent(model, workspace=folder, **options).run(goal, job=job)
    return model


def test_a_question_to_a_table_is_queried_before_it_is_answered(folder):
    query = call("query_database", sql="SELECT sum(amount) FROM takings")
    model = steered(folder, "What do the takings amount to?", [query, answer()])
    assert [model.allows(step, answer()) for step in (0, 1)] == [False, True]


def test_one_slip_gets_a_retry_and_a_second_opens_every_way_out(folder):
    slips = [call("query_database", sql=f"SELECT {name} FROM takings") for name in ("x", "y")]
    model = steered(folder, "What do the takings amount to?", [*slips, GIVE_UP])
    assert [model.allows(step, GIVE_UP) for step in (1, 2)] == [False, True]


def test_a_change_that_is_asked_for_comes_before_the_answer(folder):
    write = call("write_file", path="note.txt", content="Hello")
    model = steered(folder, "Write a greeting to note.txt.", [write, answer()], "create")
    assert [model.allows(step, answer()) for step in (0, 1)] == [False, True]
    assert not model.allows(0, call("write_file", path="lease.txt", content="Hello"))


def test_of_fifty_tools_few_are_described_and_all_can_be_called(folder):
    texts = {f"tool{n}": f"Polish widget number{n}." for n in range(50)} | {
        "wx": "Get the weather."
    }
    tools = [Tool.from_schema(name, text, {"type": "object"}, dict) for name, text in texts.items()]
    model = steered(folder, "How is the weather?", [answer()], "use_tools", tools=tools)
    assert "Get the weather." in model.prompt()
    assert "Polish" not in model.prompt()
    assert model.allows(0, call("tool49"))


@pytest.mark.parametrize(("text", "may_ask"), [("See lease.txt.", False), ("See the rest.", True)])
def test_the_user_is_not_asked_while_a_file_points_to_an_unread_one(folder, text, may_ask):
    fill(folder, {"start.txt": text})
    model = steered(folder, "What is the rent?", [call("read_file", path="start.txt"), answer()])
    assert model.allows(1, {"action": "ask_human", "question": "Now?"}) == may_ask


@pytest.mark.parametrize("narrowing", [True, False])
def test_the_intent_narrows_the_tools(folder, narrowing):
    model = steered(
        folder,
        "When is the rent due?",
        [answer()],
        aids=Aids.without(name for name in Aids().names if name != "narrowing" or not narrowing),
    )
    assert "lease.txt" not in model.prompt()
    assert model.allows(0, call("write_file", path="a.txt", content="")) != narrowing
