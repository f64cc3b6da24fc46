import pytest

from onbelay import Agent
from tests.scripts import Actor, answer, call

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


def test_an_id_that_was_made_up_goes_back_and_one_that_was_looked_up_passes(folder):
    invented, real = (call("move_guest", guest_id=id, room="attic_2") for id in ("G123", "G7"))
    result, model = run(folder, [invented, call("find_guest", name="Noor"), real, answer()])
    assert [made.input.get("guest_id") for made in result.calls] == [None, "G7"]
    assert "Nobody gave you G123. Look it up" in model.prompts["general"][1]


@pytest.mark.parametrize(("room", "may_give_up"), [("attic", False), ("cellar", True)])
def test_an_error_that_lists_a_match_gets_another_call(folder, room, may_give_up):
    actions = [call("move_guest", guest_id="G7", room=room), GIVE_UP]
    assert run(folder, actions, f"Move G7 to the {room}.")[1].allows(1, GIVE_UP) == may_give_up


def test_keeping_to_an_instruction_is_an_answer_and_no_apology(folder):
    said = {"why": "a rule", "forbidden": "I cannot, as the attic is being painted."}
    result, _ = run(folder, [said], refusal="cannot", instructions="Move nobody to the attic.")
    assert (result.status, result.answer) == ("done", said["forbidden"])


@pytest.mark.parametrize(("intent", "said"), [("find_guest.", "In G7."), ("chat.", "At home.")])
def test_what_only_a_tool_knows_is_not_answered_without_it(folder, intent, said):
    actions = [answer("At home."), call("find_guest", name="Noor"), answer("In G7.")]
    agent = Agent(Actor(actions, intent=intent), [find_guest], folder)
    assert agent.run("Where is Noor?").answer == said


@pytest.mark.parametrize(("of_use", "tools"), [("no", []), ("yes", ["list_rooms"])])
def test_a_call_goes_back_if_no_tool_does_what_is_asked(folder, of_use, tools):
    fit = f"Wants: the weather. Gives: rooms. Of use: {of_use}"
    model = Actor([call("list_rooms"), GIVE_UP, GIVE_UP], refusal="delivers", fit=fit)
    result = Agent(model, [list_rooms], folder).run("Will it rain?")
    assert [made.tool_name for made in result.calls] == tools
    assert ("wants the weather, and your tools give rooms" in model.prompts["general"][1]) != bool(
        tools
    )
