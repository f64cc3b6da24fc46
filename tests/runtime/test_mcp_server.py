"""`onbelay mcp` as a process, with the SDK's client."""

import asyncio
import json
import os
import sys

import pytest
from mcp import Client, StdioServerParameters, types

from tests.scripts import answer, call, fill, onbelay, script_file

pytestmark = pytest.mark.slow

ASK = {"action": "ask_human", "question": "Which one?"}
DELETE = [call("delete_files", pattern="old.txt"), answer("Gone.")]


def session(folder, model, options, work, **client):
    words = ["-m", "onbelay", "mcp", "-m", model, "-w", str(folder), *options]
    server = StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))

    async def talk():
        async with Client(server, **client) as connected:
            await work(connected)

    asyncio.run(talk())


def test_it_only_reads_unless_told_otherwise(folder, tmp_path, memory):
    fill(folder, {"old.txt": "x", "team/a.txt": ""})
    memory.add("The boiler is serviced in May.", workspace=folder)
    memory.add("The boiler at the depot leaks.", workspace=tmp_path)

    async def work(client):
        assert [t.name for t in (await client.list_tools()).tools] == ["ask", "search_memory"]
        await client.call_tool("ask", {"question": "Delete old.txt."})
        outside = await client.call_tool("ask", {"question": "Go.", "folder": ".."})
        assert outside.is_error and "root" in outside.content[0].text
        found = await client.call_tool("search_memory", {"query": "boiler"})
        notes = found.structured_content["notes"]
        assert [note["text"] for note in notes] == ["The boiler is serviced in May."]

    session(folder, script_file(tmp_path / "s", DELETE), [], work)
    assert (folder / "old.txt").exists()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_questions_and_approvals_go_to_the_user_and_a_change_is_undone(folder, tmp_path, mode):
    fill(folder, {"old.txt": "x"})
    asked, actions = [], ["accept", "decline", "accept", "accept"]

    async def user(context, form):
        asked.append(form.message)
        is_question = "answer" in form.requested_schema["properties"]
        content = {"answer": "The old one."} if is_question else {"approve": True}
        return types.ElicitResult(action=actions.pop(0), content=content)

    async def work(client):
        await client.call_tool("change", {"request": "Delete it."})
        assert (folder / "old.txt").exists()
        done = (await client.call_tool("change", {"request": "Delete it."})).structured_content
        assert done["status"] == "done" and "evidence" in done and not (folder / "old.txt").exists()
        undone = await client.call_tool("undo", {"run_id": done["run_id"]})
        assert undone.structured_content == {"restored": ["old.txt"]}

    model, options = script_file(tmp_path / "s", [ASK, *DELETE]), ["--allow-changes", "--no-memory"]
    session(folder, model, options, work, mode=mode, elicitation_callback=user)
    assert asked[0] == "Which one?" and "deletes old.txt" in asked[1] and not actions
    assert (folder / "old.txt").read_text() == "x"


def test_a_client_that_cannot_ask_is_refused_approvals(folder, tmp_path):
    fill(folder, {"old.txt": "x"})
    writing = script_file(tmp_path / "w", [call("write_file", path="a.txt", content="a"), answer()])
    other = json.loads(onbelay("run", "Write.", "-m", writing, "-w", folder, "--json").stdout)

    async def work(client):
        for name, given in (("change", {"request": "Go."}), ("undo", {"run_id": other["run_id"]})):
            refused = await client.call_tool(name, given)
            assert refused.is_error and "no elicitation" in refused.content[0].text

    session(folder, script_file(tmp_path / "s", DELETE), ["--allow-changes", "--no-memory"], work)
    assert sorted(path.name for path in folder.iterdir()) == ["a.txt", "old.txt"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_only_an_explicit_yes_approves(folder, tmp_path, mode):
    fill(folder, {"old.txt": "x"})
    forms = [None, {}, {"approve": False}, {"approve": "false"}, {"approve": 1}, {"answer": "yes"}]
    replies = [types.ElicitResult(action="accept", content=form) for form in forms]
    replies += [types.ElicitResult(action="cancel", content={"approve": True})]

    async def user(context, form):
        return replies.pop()

    async def work(client):
        while replies:
            await client.call_tool("change", {"request": "Delete it."})
            assert (folder / "old.txt").exists()

    model, options = script_file(tmp_path / "s", DELETE), ["--allow-changes", "--no-memory"]
    session(folder, model, options, work, mode=mode, elicitation_callback=user)


def test_a_review_is_sent_back_and_then_accepted(folder, tmp_path):
    fill(folder, {"old.txt": "x"})
    forms = [{"approve": True, "feedback": "Leave a note."}, {"approve": True, "feedback": ""}]

    async def user(context, form):
        assert "feedback" in form.requested_schema["properties"] and (folder / "old.txt").exists()
        return types.ElicitResult(action="accept", content=forms.pop(0))

    async def work(client):
        await client.call_tool("change", {"request": "Delete it."})

    note = call("write_file", path="note.txt", content="Gone.")
    model = script_file(tmp_path / "s", [*DELETE, note, answer()])
    session(folder, model, ["--allow-changes", "--no-memory"], work, elicitation_callback=user)
    assert [path.name for path in folder.iterdir()] == ["note.txt"] and not forms
