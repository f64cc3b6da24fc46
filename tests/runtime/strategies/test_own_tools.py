import pytest

from onbelay import Agent
from onbelay.runtime.checks.claims import is_a_stand_in
from tests.scripts import Actor, answer, call

ASK = {"action": "ask_human", "question": "Which?"}
GIVE_UP = {"action": "give_up", "reason": "No."}


def find_guest(name: str) -> list:
    return [{"guest_id": "G7"}] if name == "Noor" else []


def list_rooms() -> list:
    return []


def move_guest(guest_id: str, room: str) -> str:
    if room != "attic_2":
        raise ValueError(f"There is no room {room}. There are: attic_2, garden_1.")
    return "Moved."


def run(folder, actions, goal="Move Noor to the attic.", refusal="delivers", **options):
    model = Actor(actions, refusal=refusal)
    return Agent(model, [find_guest, list_rooms, move_guest], folder, **options).run(goal), model


def test_an_id_is_looked_up_before_the_user_is_asked(folder):
    invented = call("move_guest", guest_id="G123", room="attic_2")
    result, model = run(
        folder, [invented, call("list_rooms"), call("find_guest", name="Noor"), ASK]
    )
    assert [made.tool_name for made in result.calls] == ["list_rooms", "find_guest"]
    assert [model.allows(step, ASK) for step in range(4)] == [False, False, False, True]
    assert [model.allows(step, invented) for step in range(4)] == [True, False, False, True]
    assert run(folder, [ASK], "Move G7.")[1].allows(0, ASK)


@pytest.mark.parametrize(("room", "may_give_up"), [("attic", False), ("cellar", True)])
def test_an_error_that_lists_a_match_gets_another_call(folder, room, may_give_up):
    actions = [call("move_guest", guest_id="G7", room=room), GIVE_UP]
    assert run(folder, actions, f"Move G7 to the {room}.")[1].allows(1, GIVE_UP) == may_give_up


@pytest.mark.parametrize(
    ("value", "name", "stands_in"),
    [
        *[("New Address", "address", True), ("new_address", "address", True)],
        *[("noor@example.com", "to", True), ("ann@hall.org", "to", False)],
        *[("Cobble Street", "street", False), ("New York, NY", "city", False), (5, "n", False)],
    ],
)
def test_a_stand_in_is_told_from_a_value(value, name, stands_in):
    assert is_a_stand_in(value, name, "Tell ann@hall.org of 5 Cobble Street, NYC") == stands_in


def test_a_call_with_a_stand_in_is_not_made(folder):
    result, _ = run(folder, [call("move_guest", guest_id="G7", room="other room"), ASK], "Move G7.")
    assert (result.status, result.calls) == ("needs_human", ())


def test_no_other_tool_is_called_for_one_that_the_model_imagines(folder):
    calls = [{"name": "list_rooms", "arguments": {}}]
    actions = [{"why": f"{name} does it", "calls": calls} for name in ("paint_room", "list_rooms")]
    result, model = run(folder, [*actions, answer()])
    assert (len(result.calls), result.steps) == (1, 3)
    assert "There is no tool paint_room" in model.prompts["general"][1]


def test_keeping_to_an_instruction_is_an_answer_and_no_apology(folder):
    said = {"why": "a rule", "forbidden": "I cannot, as the attic is being painted."}
    result, _ = run(folder, [said], refusal="cannot", instructions="Move nobody to the attic.")
    assert (result.status, result.answer) == ("done", said["forbidden"])


@pytest.mark.parametrize(("intent", "said"), [("find_guest.", "In G7."), ("chat.", "At home.")])
def test_what_only_a_tool_knows_is_not_answered_without_it(folder, intent, said):
    actions = [answer("At home."), call("find_guest", name="Noor"), answer("In G7.")]
    agent = Agent(Actor(actions, intent=intent), [find_guest], folder)
    assert agent.run("Where is Noor?").answer == said
