from datetime import date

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


def steered(folder, goal, actions, **options):
    fill(folder, FILES)
    model = Recorder(actions)
    Agent(model, workspace=folder, **options).run(goal)
    return model


@pytest.mark.parametrize(
    ("goal", "first"),
    [
        ("What does lease.txt say?", call("read_file", path="lease.txt")),
        ("When is the rent due?", call("search_files", query="When is the rent due?")),
        (
            "Analyse last month's takings.",
            call(
                "query_database",
                sql="SELECT * FROM takings WHERE day BETWEEN '2026-02-01' AND '2026-02-28'",
            ),
        ),
        (
            "Delete the plan.",
            {"action": "ask_human", "question": "Which file do you mean: plan-a.md, plan-b.md?"},
        ),
    ],
)
def test_a_rule_takes_an_obvious_first_step(folder, goal, first):
    fill(folder, FILES)
    agent = Agent(Recorder([GIVE_UP]), workspace=folder, aids=Aids(), today=date(2026, 3, 9))
    decided = next(event for event in agent.stream(goal) if event.type == "decided")
    assert (decided.by_rule, decided.action.model_dump()) == (True, first)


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
    model = steered(folder, "Write a greeting to note.txt.", [write, answer()])
    assert [model.allows(step, answer()) for step in (0, 1)] == [False, True]
    assert not model.allows(0, call("write_file", path="lease.txt", content="Hello"))


def test_of_fifty_tools_few_are_described_and_all_can_be_called(folder):
    texts = {f"tool{n}": f"Polish widget number{n}." for n in range(50)} | {
        "wx": "Get the weather."
    }
    tools = [Tool.from_schema(name, text, {"type": "object"}, dict) for name, text in texts.items()]
    model = steered(folder, "How is the weather?", [answer()], tools=tools)
    assert "Get the weather." in model.prompt()
    assert "Polish" not in model.prompt()
    assert model.allows(0, call("tool49"))


def test_without_aids_a_question_still_has_no_tool_that_writes(folder):
    model = steered(folder, "When is the rent due?", [answer()], aids=Aids.without(Aids().names))
    assert "lease.txt" not in model.prompt()
    assert model.allows(0, call("read_file", path="anything"))
    assert not model.allows(0, call("write_file", path="a.txt", content=""))


@pytest.mark.parametrize(("text", "may_ask"), [("See lease.txt.", False), ("See the rest.", True)])
def test_the_user_is_not_asked_while_a_file_points_to_an_unread_one(folder, text, may_ask):
    fill(folder, {"start.txt": text})
    model = steered(folder, "What is the rent?", [call("read_file", path="start.txt"), answer()])
    assert model.allows(1, {"action": "ask_human", "question": "Now?"}) == may_ask


@pytest.mark.parametrize(
    ("goal", "tool_name"),
    [("Which job failed in the log?", "read_file"), ("How many jobs failed?", "query_database")],
)
def test_a_log_is_a_table_only_for_a_tally(folder, goal, tool_name):
    fill(
        folder,
        {"job.log": "".join(f"2026-03-0{n} 10:00:00 ERROR job {n} failed\n" for n in "123456")},
    )
    model = Recorder([GIVE_UP], replies=["```sql\nSELECT count(*) FROM job;\n"])
    run = Agent(model, workspace=folder, aids=Aids()).stream(goal)
    assert next(e for e in run if e.type == "decided").action.tool_name == tool_name


def test_a_folder_of_forms_is_queried(folder):
    fill(folder, {f"bills/{n}.txt": f"Payer: P{n}\nTotal: {n}.50\n" for n in range(4)})
    model = Recorder([GIVE_UP], replies=["```sql\nSELECT sum(total) FROM bills;\n"])
    run = Agent(model, workspace=folder, aids=Aids()).stream("What do the bills come to?")
    assert next(e for e in run if e.type == "decided").action.tool_name == "query_database"
