"""A served model thinks when it is asked to, and for no longer."""

import itertools
import time

import pytest

from onbelay import load_model
from tests.models.remote.mocks import (
    EVENTS,
    SEVEN,
    ask,
    event,
    in_turn,
    ollama,
    ollama_lines,
    openai,
    streamed,
)


def thinks(body):
    return body["chat_template_kwargs"]["enable_thinking"]


@pytest.mark.parametrize(
    ("loaded", "asked", "budget"),
    [(True, 0, 0), (True, 20, 20), (False, 20, 0)],
)
def test_the_model_and_the_request_set_the_budget(loaded, asked, budget):
    with openai(lambda body: streamed(SEVEN, reasoning="Hm." * thinks(body))) as server:
        reply = ask(server, loaded_thinking=loaded, thinking=asked)
        recipe = load_model("openai:tiny", url=server.url, thinking=loaded).recipe
        assert load_model(**recipe).recipe["thinking"] is loaded
    assert (reply.value, reply.thought) == ({"n": 7}, "Hm." if budget else "")
    assert [request["max_tokens"] for request in server.requests] == [50 + budget]


def test_the_budget_leaves_room_for_the_reply():
    with openai(lambda _: streamed(SEVEN)) as server:
        ask(server, thinking=100_000)
    assert 1500 < server.requests[0]["max_tokens"] < 2100


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning", "content"])
def test_reasoning_is_stopped_at_the_budget_and_handed_back(field):
    start = [event(content="<think>")] * (field == "content")
    # At a model's pace: a server that has filled the socket's buffer learns late of a hang-up.
    words = (time.sleep(0.002) or event(**{field: f"{n} "}) for n in itertools.count())
    endless = itertools.chain(start, words)
    with openai(in_turn((200, EVENTS, endless), streamed(SEVEN))) as server:
        reply = ask(server, thinking=5)
        assert server.was_left.wait(30)
    first, second = server.requests
    assert reply.value == {"n": 7} and reply.thought in ("0 1 2 3 4", "0 1 2 3 4 5")
    assert thinks(first) and not thinks(second) and second["max_tokens"] == 50
    [message] = second["messages"]
    assert message["content"].startswith("Go.") and reply.thought in message["content"]
    assert reply.usage.generated == 6 + len(SEVEN)


def test_a_model_that_only_thought_is_asked_for_its_reply():
    with openai(in_turn(streamed(reasoning="Hm."), streamed(SEVEN))) as server:
        assert ask(server, thinking=20).value == {"n": 7}


@pytest.mark.parametrize(
    "reply", [streamed("So: four", reasoning="2+2"), streamed("2+2\n</think>\nSo: four")]
)
@pytest.mark.parametrize("pattern", ["So: [a-z]+", "(?s:.+)"])
def test_reasoning_is_not_held_to_the_grammar_of_a_text(reply, pattern):
    with openai(in_turn(reply)) as server:
        completion = ask(server, thinking=20, pattern=pattern)
    assert (completion.value, completion.thought) == ("So: four", "2+2")
    assert server.requests[0]["messages"][-1]["role"] == "user"


@pytest.mark.parametrize("can", [False, True])
def test_ollama_is_asked_to_think_only_if_the_model_can(can, caplog):
    with ollama(
        in_turn(ollama_lines({"content": SEVEN})), capabilities=["thinking"] * can
    ) as server:
        ask(server, thinking=20)
    assert server.requests[0]["think"] is can and ("no thinking mode" in caplog.text) != can
