import pytest

from onbelay import Agent, tool
from tests.scripts import Actor, answer, call, fill, yes

STOPS = {"S10": "Next is S44.", "S44": "From S10, on to S27.", "S27": "The end."}


def stop_at(stop_id: str) -> str:
    return STOPS[stop_id]


def follow(folder, approach, risk="read"):
    model = Actor([call("stop_at", stop_id="S10"), answer()], intent="stop_at.", approach=approach)
    agent = Agent(model, [tool(stop_at, risk=risk)], folder, approver=yes)
    return [event.by_rule for event in agent.stream("From S10.") if event.type == "decided"], model


def test_code_takes_each_step_that_has_one_way_on_and_only_reads(folder):
    by_rule, model = follow(folder, "follow_chain")
    assert by_rule == [False, True, True, False]
    assert (model.allows(1, call("stop_at", stop_id="S10")), model.allows(1, answer())) == (
        False,
        True,
    )


@pytest.mark.parametrize(
    ("approach", "risk", "may_answer"),
    [("follow_until", "read", True), ("follow_chain", "write", False)],
)
def test_otherwise_the_model_does_and_the_tool_takes_only_the_new_id(
    folder, approach, risk, may_answer
):
    by_rule, model = follow(folder, approach, risk)
    allowed = [model.allows(1, call("stop_at", stop_id=id)) for id in ("S10", "S44", "S45")]
    assert (by_rule, allowed) == ([False, False], [False, True, False])
    assert model.allows(1, answer()) == may_answer


@pytest.mark.parametrize(
    "stops",
    [
        {"Ash Hall": "Not Elm, but Oak.", "Oak": "On to Yew.", "Yew": "It is here."},
        {7: "After 3 days it went to 41.", 41: "From 7 to 19.", 19: "It is here."},
    ],
)
def test_the_model_reads_a_link_that_has_no_form_of_its_own(folder, stops):
    def visit(name: str | int) -> str:
        return stops[name]

    first, *later = stops
    links = [*map(str, later), "99"]  # the last stands in no result
    model = Actor([call("visit", name=first), answer()], approach="follow_chain", link=links)
    result = Agent(model, [tool(visit, risk="read")], folder).run("Follow it.")
    assert (result.status, [made.input["name"] for made in result.calls]) == ("done", [*stops])


def test_a_chain_of_files_is_read_to_its_end(folder):
    fill(folder, {"a.txt": "See b.txt.", "b.txt": "See c.txt.", "c.txt": "It is 77.", "d.txt": "5"})
    model = Actor([answer("77")], intent="search_files. a.txt: read", approach="follow_chain")
    result = Agent(model, workspace=folder).run("Follow the notes from a.txt.")
    assert [item.source for item in result.evidence] == ["a.txt", "b.txt", "c.txt"]
    assert not model.allows(0, call("read_file", path="d.txt"))
