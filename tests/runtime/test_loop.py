import asyncio
import itertools
import threading
from dataclasses import replace

import pytest
from pydantic import BaseModel

from onbelay import Agent, Journal, Limits, ScriptedModel, SetupError, ToolError, tool
from tests.scripts import Recorder, answer, call, contents, fill, play, together


@tool
def echo(text: str) -> str:
    """Say it back.

    Args:
        text: What to say.

    Returns:
        The very same text.
    """
    return text


def echoes(count):
    return [call("echo", text=f"fact {number}") for number in range(count)]


def test_a_run_passes_through_five_states_and_is_journalled(folder):
    agent = Agent(ScriptedModel([call("echo", text="hi"), answer("hi")]), [echo], folder)
    events = list(agent.stream("Say hi."))
    states = [state for state, _ in itertools.groupby(event.state for event in events)]
    assert states == ["waiting", "planning", "acting", "observing", "planning", "finished"]
    assert {event.call_id for event in events} == {None, "1.1"}
    with Journal() as journal:
        assert journal.events(events[0].run_id) == events


def test_the_intent_is_journalled_before_the_call(folder):
    def peek() -> str:
        with Journal() as journal:
            return journal.events("last")[-1].type

    assert play(folder, [call("peek"), answer()], tools=[peek])[1][0].content == "call_started"


@pytest.mark.parametrize(
    ("action", "status", "reason"),
    [
        ({"action": "give_up", "reason": "no data"}, "gave_up", "no data"),
        ({"action": "ask_human", "question": "Which?"}, "needs_human", "Which?"),
        (call("echo", text="x"), "failed", "ran out"),
    ],
)
def test_exits(folder, action, status, reason):
    result, _ = play(folder, [action], tools=[echo])
    assert (result.status, result.answer) == (status, None)
    assert reason in result.reason


@pytest.mark.parametrize(
    ("limits", "calls"),
    [(Limits(), 20), (Limits(max_steps=1), 1), (Limits(max_tool_calls=3), 3)],
)
def test_a_limit_ends_with_what_was_found(folder, limits, calls):
    result, results = play(folder, [*echoes(25), answer()], tools=[echo], limits=limits)
    assert (result.status, len(results)) == ("limit", calls)
    assert f"fact {calls - 1}" in result.answer


def test_limits_on_tokens_and_time(folder):
    result, _ = play(folder, echoes(25), tools=[echo], limits=Limits(max_tokens=500))
    assert result.status == "limit"
    assert result.reason.startswith(
        "The limit of 500 tokens was reached. Raise it with --max-tokens"
    )
    never = threading.Event()

    def hang() -> bool:
        return never.wait(30)

    result, results = play(folder, [call("hang")], tools=[hang], limits=Limits(max_seconds=0.2))
    never.set()
    assert (result.status, results) == ("limit", [])


@pytest.mark.parametrize(("cycle", "steps"), [("a", 3), ("ab", 4), ("abc", 5)])
def test_repeats_and_cycles_are_no_progress(folder, cycle, steps):
    result, _ = play(folder, [call("echo", text=text) for text in cycle * 10], tools=[echo])
    assert (result.status, result.steps) == ("no_progress", steps)


def test_repeating_a_long_result_is_no_progress_too(folder):
    assert (
        play(folder, [call("echo", text="w " * 4000)] * 9, tools=[echo], context=90_000)[0].steps
        == 3
    )


def test_polling_that_brings_news_is_progress(folder):
    ticks = itertools.count()

    def poll() -> int:
        return next(ticks)

    assert play(folder, [*[call("poll")] * 6, answer()], tools=[poll])[0].status == "done"


def test_a_change_is_not_made_twice(folder):
    fill(folder, {"list.txt": "a\n"})
    add = call("edit_file", path="list.txt", old="", new="b")
    result, _ = play(folder, [add] * 9, "Add b.")
    assert (result.status, contents(folder)) == ("no_progress", {"list.txt": b"a\n"})
    result, _ = play(folder, [add, add, answer()], "Add b.")
    assert (result.status, contents(folder)) == ("done", {"list.txt": b"a\nb\n"})


@pytest.mark.parametrize(
    ("error", "attempts"),
    [(OSError("down"), 2), (ToolError("down", "Down."), 2), (ToolError("sql", "Bad.", "Mend."), 3)],
)
def test_a_failing_tool_is_handed_to_a_person(folder, error, attempts):
    def flaky(number: int) -> str:
        raise error

    result, results = play(folder, [call("flaky", number=n) for n in range(9)], tools=[flaky])
    assert (result.status, len(results)) == ("needs_human", attempts)


def test_a_bad_call_is_repaired_with_the_whole_manual(folder):
    model = Recorder([call("echo", text=1), call("echo"), call("echo", text="ok"), answer()])
    assert Agent(model, [echo], folder).run("Go.").status == "done"
    assert "The very same text" not in model.prompt(0)
    assert "Error (invalid_input)" in model.prompt(1)
    assert model.prompt().count("The very same text") == 1


@pytest.mark.parametrize(
    "bad", [{"action": "dance"}, {}, answer(float("nan")), answer("\ud800"), together()]
)
def test_what_is_no_action_gets_two_repairs(folder, bad):
    assert play(folder, [bad, bad, answer()])[0].status == "done"
    assert play(folder, [bad, bad, bad, answer()])[0].status == "needs_human"


class Cutting(ScriptedModel):
    def complete(self, request):
        return replace(super().complete(request), cut=True)


def test_a_cut_write_is_not_made_and_a_cut_answer_is_not_done(folder):
    model = Cutting([call("write_file", path="a.txt", content="hal"), answer("hal")])
    result = Agent(model, workspace=folder).run("Write a.txt.")
    assert (result.status, result.answer, contents(folder)) == ("limit", "hal", {})
    assert "cut" in result.reason


class Total(BaseModel):
    amount: int


def test_a_typed_answer_is_checked_and_repaired(folder):
    model = ScriptedModel([answer({"amount": "many"}), answer({"amount": 3})])
    result = Agent(model, [], folder).run("Total?", output=Total)
    assert (result.output, result.answer, result.steps) == (Total(amount=3), '{"amount": 3}', 2)


def test_a_run_is_cancelled_from_another_thread(folder):
    stopped = threading.Event()

    async def wait() -> None:
        try:
            threading.Thread(target=agent.cancel).start()
            await asyncio.sleep(30)
        finally:
            stopped.set()

    agent = Agent(ScriptedModel([call("wait"), answer()]), [wait], folder)
    assert agent.run("Wait.").status == "cancelled"
    assert stopped.wait(10)


def test_closing_a_stream_is_journalled_as_cancelled(folder):
    run = Agent(ScriptedModel(echoes(5)), [echo], folder).stream("Go.")
    next(run)
    run.close()
    with Journal() as journal:
        assert journal.runs()[0].status == run.result().status == "cancelled"


@pytest.mark.parametrize(("goal", "cause"), [(" \n", "empty"), ("word " * 9000, "do not fit")])
def test_an_unusable_goal_starts_no_run(folder, goal, cause):
    with pytest.raises(SetupError, match=cause):
        Agent(ScriptedModel([]), workspace=folder).run(goal)
    with Journal() as journal:
        assert journal.runs() == []


def test_the_library_prints_nothing(folder, small, capfd):
    Agent(small, [echo], folder, Limits(max_steps=1, max_reply_tokens=40)).run("Say hi.")
    assert capfd.readouterr() == ("", "")


def test_a_real_model_calls_a_tool_and_reads_no_token_twice(folder, medium):
    asked = []

    def query_order(order_id: str) -> str:
        """Look up the status of an order."""
        asked.append(order_id)
        return "shipped"

    # At a higher effort, a step's usage also has its side calls.
    agent = Agent(medium, [query_order], folder, Limits(max_steps=2), effort="low")
    steps = [e.usage for e in agent.stream("Call query_order for ORD123.") if e.type == "decided"]
    assert asked[0] == "ORD123"
    assert steps[1].cached >= steps[0].read + steps[0].cached
