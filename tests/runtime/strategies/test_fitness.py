"""Whether a user's tools fit the goal at all."""

import pytest

from onbelay import Agent, Aids, Tool, tool
from onbelay.models.model import Completion, Fork, Usage
from onbelay.runtime.journal import wire
from tests.scripts import Recorder, answer, call


class Doubter(Recorder):
    """It takes the first action that the grammar allows, and nearly took another."""

    def __init__(self, fits):
        super().__init__([])
        self.fits = fits

    def complete(self, request):
        self.requests = [request]
        if request.decision is None:
            return Completion("", {"answer": self.fits}, Usage())
        actions = [call("boil", liquid="hexagon")] * (request.decision == 0) + [answer("Six.")]
        value = wire.short_form(
            wire.read(next(a for a in actions if self.allows(request.decision, a)))
        )
        return Completion("", value, Usage(), forks=[Fork('{"give', 0.5)])


@pytest.mark.parametrize(("fits", "steps"), [("No", 1), ("Yes", 2)])
def test_a_doubtful_call_to_a_tool_that_does_not_fit_is_not_made(folder, fits, steps):
    def boil(liquid: str) -> str:
        """Give a liquid's boiling point."""
        return "hot"

    agent = Agent(Doubter(fits), [boil], folder, aids=Aids())
    assert agent.run("How many sides has a hexagon?").steps == steps


class Careless(Recorder):
    """It calls the first tool that the grammar allows."""

    def complete(self, request):
        self.requests = [request]
        calls = [call(name) for name in ("gym", "music_shop", "book_lesson")]
        action = next(a for a in calls if self.allows(request.decision, a))
        return Completion("", wire.short_form(wire.read(action)), Usage())


@pytest.mark.parametrize(
    ("other", "called"), [("music_shop", "music_shop"), ("book_lesson", "gym")]
)
def test_a_first_call_far_from_the_goal_gives_way_but_not_to_an_act(folder, other, called):
    texts = {"gym": "Find a gym.", other: "For violin lessons."}
    tools = [Tool.from_schema(name, text, {"type": "object"}, dict) for name, text in texts.items()]
    run = Agent(Careless([]), tools, folder, aids=Aids()).stream("I want violin lessons.")
    assert next(e for e in run if e.type == "decided").action.tool_name == called


def test_a_thing_is_looked_up_before_it_is_acted_on(folder):
    def get_order(order: str) -> str:
        return "on time"

    @tool(risk="high")
    def cancel(order: str) -> str:
        pytest.fail("It was cancelled.")

    model = Recorder([call("cancel", order="A1"), answer("It is on time.")])
    result = Agent(model, [get_order, cancel], folder, aids=Aids()).run("Cancel A1 if it is late.")
    assert (result.status, result.evidence[0].text) == ("done", "on time")
