"""Requests in the shapes that Open WebUI 0.12 sends with its default settings."""

import socket

from onbelay import Agent
from tests.runtime.test_server import client_of, serving, user
from tests.scripts import Actor, answer, call, contents, fill, script_file, yes

NO_ARGUMENTS = {"properties": {}, "type": "object"}
TOOLS = [
    {
        "type": "function",
        "function": {"name": f"t{n}", "description": "", "parameters": NO_ARGUMENTS},
    }
    for n in range(36)
]
TITLE = (
    "### Task:\nGive this chat a short title.\n### Guidelines:\n"
    + "- Reply with one raw JSON object, and nothing around it.\n" * 6
    + "### Chat History:\n<chat_history>\nUSER: Remember that Ada has the key. Write a.txt.\n"
    "ASSISTANT: Done.\n</chat_history>"
)


def test_tools_are_taken_and_every_change_asks(folder, tmp_path):
    model = script_file(tmp_path / "s", [call("write_file", path="a.txt", content="x"), answer()])
    with serving(folder, model) as web:
        chat = client_of(web).chat.completions

        def streamed(messages):
            chunks = chat.create(model="onbelay", messages=messages, tools=TOOLS, stream=True)
            return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

        title = chat.create(model="onbelay", messages=[user(TITLE)], max_tokens=1000, seed=-1)
        asked = streamed(messages := [user("Write a.txt.")])
        assert title.onbelay["status"] == "needs_human" and "it changes a.txt" in asked
        assert not contents(folder)
        assert streamed([*messages, {"role": "assistant", "content": asked}, user("yes")]) == "done"
        assert contents(folder) == {"a.txt": b"x"}
        made = {"id": "1", "type": "function", "function": {"name": "t0", "arguments": "{}"}}
        earlier = [  # from another model, in the same chat
            {"role": "assistant", "content": None, "tool_calls": [made]},
            {"role": "tool", "tool_call_id": "1", "content": "noon"},
        ]
        assert streamed([user("Time?"), *earlier, user("Write a.txt.")])


def test_a_background_request_gets_a_plain_reply_and_opens_no_file(folder):
    fill(folder, {"chat history.txt": "A short title for this chat, as raw JSON."})
    model = Actor(author="template", reply='{"title": "Keys"}')
    result = Agent(model, workspace=folder).stream(TITLE, relayed=True).result()
    assert (result.answer, result.calls) == ('{"title": "Keys"}', ())
    assert list(model.prompts) == ["author", "reply"]


def test_one_that_is_taken_for_the_users_keeps_no_note(folder, memory):
    agent = Agent(
        Actor(author="person", intent="keep_note."), None, folder, memory=memory, approver=yes
    )
    assert "pasted" in agent.stream(TITLE, relayed=True).result().reason and not memory.notes()
    assert agent.stream("Remember that Ada has the key.", relayed=True).result().status == "done"


def test_a_client_that_sends_half_a_header_is_dropped(folder, tmp_path):
    with serving(folder, script_file(tmp_path / "s", [answer()])) as web:
        address = web.base_url.host, web.base_url.port
        with (
            socket.create_connection(address, 60) as half,
            socket.create_connection(address, 60) as mute,
        ):
            half.sendall(b"POST /runs HTTP/1.1\r\nHost: loc")
            assert (half.recv(1), mute.recv(1)) == (b"", b"")
