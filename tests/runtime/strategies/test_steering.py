"""With the user's own tools, some moves are closed while there is an obvious thing to try."""

from onbelay import Agent, Tool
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
    Agent(model, workspace=folder, **options).run(goal, job="use_tools")
    return model


def test_of_fifty_tools_few_are_described_and_all_can_be_called(folder):
    texts = {f"tool{n}": f"Polish widget number{n}." for n in range(50)} | {
        "wx": "Get the weather."
    }
    tools = [Tool.from_schema(name, text, {"type": "object"}, dict) for name, text in texts.items()]
    model = steered(folder, "How is the weather?", [answer()], tools=tools)
    assert "Get the weather." in model.prompt()
    assert "Polish" not in model.prompt()
    assert model.allows(0, call("tool49"))


def stock(count: int) -> str:
    """Say what is in stock."""
    return "Lamps."


def test_one_slip_gets_a_retry_and_a_second_opens_every_way_out(folder):
    slips = [call("stock", count=word) for word in ("some", "many")]
    model = steered(folder, "What is in stock?", [*slips, GIVE_UP], tools=[stock])
    assert [model.allows(step, GIVE_UP) for step in (1, 2)] == [False, True]
