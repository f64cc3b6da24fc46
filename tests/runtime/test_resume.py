import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from pydantic import BaseModel

from onbelay import (
    Agent,
    Journal,
    Limits,
    Permissions,
    Policy,
    RunTaken,
    ScriptedModel,
    SetupError,
    builtin_tools,
    prune,
    tool,
    undo,
)
from onbelay.runtime.journal.events import StepStarted
from onbelay.runtime.journal.lease import Lease
from onbelay.runtime.journal.storage.place import Place
from tests.scripts import (
    Recorder,
    answer,
    call,
    contents,
    fill,
    onbelay,
    script_file,
    together,
    yes,
)

ASK = {"action": "ask_human", "question": "Which one?"}


class Crash(BaseException):
    """Ends a run with no further write, as a kill does."""


def crash_after(kind, number=1):
    seen = []

    def observe(event):
        seen.extend([event] * (event.type == kind))
        if len(seen) == number:
            raise Crash

    return observe


def agent(folder, actions, **options):
    return Agent(ScriptedModel(actions), workspace=folder, **options)


def crashed(folder, actions, kind, number=1, goal="Do the job.", **options):
    with pytest.raises(Crash):
        agent(folder, actions, observers=[crash_after(kind, number)], **options).run(goal)


def events(kind=None):
    with Journal() as journal:
        return [event for event in journal.events("last") if kind in (None, event.type)]


def errors():
    return [getattr(e.outcome.result, "error_code", None) for e in events("call_finished")]


def counting(calls, **options):
    def send() -> str:
        calls.append(1)
        return "sent"

    return [tool(send, **options)]


@pytest.mark.slow
def test_a_crash_after_any_event_changes_nothing_in_the_end(tmp_path):
    actions = [
        call("edit_file", path="a.txt", old="", new="more"),
        together(call("read_file", path="a.txt"), call("move_files", pattern="b.txt", to="c")),
        {"no": "action"},
        call("delete_files", pattern="d.txt"),
        answer(),
        call("edit_file", path="a.txt", old="more", new="most"),
        call("send"),
        call("edit_file", path="c/b.txt", old="b", new="B"),
        answer(),
    ]

    def finish(number):
        folder, seen = tmp_path / str(number), []
        fill(folder, {"a.txt": "a\n", "b.txt": "b", "d.txt": "d"})

        def observe(event):
            seen.append(event)
            if len(seen) == number:
                raise Crash

        model = Recorder(actions)
        tools = [*builtin_tools(), *counting([], repeatable=True)]

        def review(approval):
            return "+most" in approval.preview or "Say most."

        working = Agent(model, tools, folder, approver=review, observers=[observe])
        try:
            result = working.run("Do the job.")
        except Crash:
            result = working.resume("last")
        calls = [event.call_id for event in events("call_finished")]
        return result.status, result.steps, contents(folder), calls, errors(), model.prompt()

    whole = finish(0)
    assert whole[:3] == ("done", 9, {"a.txt": b"a\nmost\n", "c/b.txt": b"B"})
    for number in range(1, len(events()) + 1):
        assert finish(number) == whole, number
        undo("last")
        assert contents(tmp_path / str(number)) == {"a.txt": b"a\n", "b.txt": b"b", "d.txt": b"d"}


def test_real_kills_lose_no_step_and_double_no_effect():
    command = [sys.executable, "-m", "benchmarks.kills", "25", "1"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stderr


def test_half_made_changes_are_completed_and_no_draft_stays(folder):
    fill(folder, {"swap": "a file"})
    code = "import os\nos.remove('swap'); os.mkdir('swap')\nfor n in 'abc': open(n, 'a').write(n)"
    actions = [call("run_python", code=code), answer()]
    crashed(folder, actions, "changes_accepted", approver=yes)
    fill(folder, {"a": "a", ".onbelay-" + "0" * 32: "torn"})
    (folder / "swap").unlink()
    assert agent(folder, actions).resume("last").status == "done"
    assert (contents(folder), errors()) == ({"a": b"a", "b": b"b", "c": b"c"}, [None])
    assert (folder / "swap").is_dir()


@pytest.mark.parametrize("options", [{"repeatable": True}, {"pure": True}])
def test_a_call_that_is_safe_is_made_again(folder, options):
    calls, actions = [], [call("send"), answer()]
    crashed(folder, actions, "call_started", tools=counting(calls, **options))
    assert agent(folder, actions, tools=counting(calls, **options)).resume("last").status == "done"
    assert calls == [1]


@pytest.mark.parametrize(("again", "code"), [(True, None), (False, "outcome_unknown")])
def test_of_any_other_call_a_person_is_asked_and_no_approver(folder, again, code):
    calls, actions = [], [call("send"), answer()]
    crashed(folder, actions, "call_started", tools=counting(calls))
    later = agent(folder, actions, tools=counting(calls), approver=yes)
    for _ in range(2):
        result = later.resume("last")
        assert (result.status, calls) == ("needs_human", [])
        assert "may already have had its effect" in result.reason
    assert later.resume("last", approve=again).status == "done"
    assert (calls, errors()) == ([1] * again, [code])


def test_a_call_that_waited_for_approval_is_not_in_doubt(folder):
    calls, actions = [], [call("send"), call("send"), answer()]
    waiting = agent(folder, actions, tools=counting(calls, risk="high"))
    assert waiting.run("Send.").status == "needs_human"
    assert waiting.resume("last", approve=True).status == "needs_human"  # one yes, for one call
    assert waiting.resume("last", approve=False).status == "done"
    assert (calls, errors()) == ([1], [None, "declined"])


@pytest.mark.parametrize("edited", [False, True])
def test_a_late_yes_applies_the_very_changes_that_were_shown(folder, edited):
    fill(folder, {"a.txt": "old"})
    code = "import random\nopen('a.txt', 'w').write(str(random.random()))"
    waiting = agent(folder, [call("run_python", code=code), answer()])
    assert waiting.run("What is in a.txt?").status == "needs_human"
    shown = events("approval_asked")[0].approval.preview.rpartition("+")[2]
    if edited:
        fill(folder, {"a.txt": "mine"})
    result = waiting.resume("last", approve=True)
    expected = ("mine", "failed") if edited else (shown, "done")
    assert ((folder / "a.txt").read_text(), result.status) == expected


def test_a_plan_is_approved_later_and_goes_on_after_a_crash(folder):
    fill(folder, {"a.txt": "1", "b.txt": "2"})
    actions = [
        call("read_file", path="a.txt"),
        answer("1"),
        call("read_file", path="b.txt"),
        answer("2"),
    ]
    parts = [{"do": "Read a.txt", "needs": []}, {"do": "Read b.txt", "needs": []}]
    first = Agent(
        ScriptedModel(actions, replies=[{"1": parts[0], "2": parts[1]}]), workspace=folder
    )
    assert first.run("1. Read a.txt. 2. Read b.txt.", plan=True).status == "needs_human"
    proposed = events("approval_asked")[0].parts
    with pytest.raises(Crash):
        agent(folder, actions, observers=[crash_after("call_finished", 2)]).resume(
            "last", approve=True
        )
    result = agent(folder, actions).resume("last")
    assert [event.parts for event in events("planned")] == [proposed]
    assert (result.status, [event.text for event in events("part_finished")]) == (
        "done",
        ["1", "2"],
    )


def test_an_answer_reaches_the_model_and_says_what_may_change(folder):
    fill(folder, {"a.txt": "x", "b.txt": "x"})
    model = Recorder([ASK, call("edit_file", path="b.txt", old="x", new="y"), answer()])
    asking = Agent(model, workspace=folder)
    first = asking.run("What should I do?")
    assert asking.resume(first.run_id) == first
    assert asking.resume("last", answer="Change x to y in b.txt").status == "done"
    assert "The user says: Change x to y in b.txt" in model.prompt()
    assert contents(folder) == {"a.txt": b"x", "b.txt": b"y"}


def test_a_run_whose_tool_kept_failing_tries_again(folder):
    faults = [1, 1, 1]

    def send(to: str) -> str:
        return str(1 / (not (faults and faults.pop())))

    model = Recorder([*[call("send", to="a")] * 4, answer()])
    sending = Agent(model, [send], folder)
    assert sending.run("Send.").status == "needs_human"
    assert sending.resume("last", answer="It is back \udce9").status == "done"
    assert model.allows(2, call("send", to="a"))


def test_what_was_seen_only_in_part_is_still_protected(folder):
    fill(folder, {"a.txt": "A line of it.\n" * 3000})
    actions = [
        call("read_file", path="a.txt"),
        call("write_file", path="a.txt", content="x"),
        answer(),
    ]
    crashed(folder, actions, "call_finished")
    agent(folder, actions, approver=yes).resume("last")
    assert errors() == [None, "would_lose_content"]


def test_what_may_change_is_not_judged_anew(folder):
    actions = [call("write_file", path="a.txt", content=text) for text in "12"]
    crashed(folder, actions, "call_finished", goal="Create a.txt.")
    assert agent(folder, [*actions, answer()]).resume("last").status == "done"
    assert contents(folder) == {"a.txt": b"2"}


def test_limits_count_for_the_whole_run_and_can_be_raised(folder):
    actions = [call("list_files"), call("list_files", pattern="*"), answer()]
    short = agent(folder, actions, limits=Limits(max_steps=1))
    first = short.run("Look.")
    assert (first.status, short.resume("last")) == ("limit", first)
    assert agent(folder, actions, limits=Limits(max_steps=2)).resume("last").steps == 2
    assert agent(folder, actions).resume("last").status == "done"


def test_a_finished_run_gives_its_typed_result_and_is_left_alone(folder):
    class Total(BaseModel):
        total: int

    first, before = agent(folder, [answer({"total": 3})]).run("Add.", output=Total), events()
    assert agent(folder, []).resume("last", output=Total) == first
    assert (agent(folder, []).resume("last").output, events()) == ({"total": 3}, before)


@pytest.mark.parametrize(
    ("began", "cause"),
    [
        ({"permissions": Permissions(read_only=True)}, "read_only"),
        ({"permissions": Permissions(paths=["a"])}, "paths"),
        ({"permissions": Permissions(protected=["pay.txt"])}, "protected"),
        ({"permissions": Permissions(commands=["ls"])}, "commands"),
        ({"tools": [tool(lambda: "mine", name="read_file")]}, "missing here: read_file"),
        ({"policy": Policy(rules=[lambda call: None])}, "Policy"),
        ({"tools": counting([])}, "missing here: send"),
    ],
)
def test_a_resume_drops_no_safeguard(folder, began, cause):
    crashed(folder, [answer()], "step_started", **began)
    with pytest.raises(SetupError, match=cause):
        agent(folder, [answer()]).resume("last")
    assert agent(folder, [answer()], **began).resume("last").status == "done"


def test_a_resume_adds_no_tool_and_a_read_only_one_applies_nothing(folder):
    fill(folder, {"a.txt": "a"})
    actions = [call("delete_files", pattern="a.txt"), answer()]
    crashed(folder, actions, "step_started", tools=[])
    result = agent(folder, actions, approver=yes).resume("last")
    assert "calls delete_files, but the agent has only" in result.reason
    agent(folder, actions).run("Delete a.txt.")
    reading = agent(folder, actions, permissions=Permissions(read_only=True))
    assert "read-only" in reading.resume("last", approve=True).reason
    assert contents(folder) == {"a.txt": b"a"}


def test_a_declined_call_stays_in_doubt_if_the_model_repeats_it(folder):
    calls, actions = [], [call("send"), call("send"), answer()]
    crashed(folder, actions, "call_started", tools=counting(calls))
    later = agent(folder, actions, tools=counting(calls), approver=yes)
    later.resume("last")
    assert (later.resume("last", approve=False).status, calls) == ("needs_human", [])


def test_a_failed_part_is_planned_again_after_a_crash(folder):
    actions = [{"action": "give_up", "reason": "no"}, answer()]
    with pytest.raises(Crash):
        agent(folder, actions, approver=yes, observers=[crash_after("part_finished")]).run(
            "Go.", plan=True
        )
    model = Recorder(actions)
    Agent(model, workspace=folder, approver=yes).resume("last")
    assert "That failed: no" in model.prompt(0)


def test_waiting_for_a_person_is_not_time_spent(folder, monkeypatch):
    clock = time.time

    def dither(approval):
        monkeypatch.setattr(time, "time", lambda: clock() + 1000)
        raise KeyboardInterrupt

    options = {"tools": counting([], risk="high"), "limits": Limits(max_seconds=500)}
    with pytest.raises(KeyboardInterrupt):
        agent(folder, [call("send")], approver=dither, **options).run("Send.")
    assert agent(folder, [{}, answer()], **options).resume("last", approve=True).status == "done"


def test_a_run_that_was_undone_in_part_cannot_go_on(folder):
    writes = together(*(call("write_file", path=name, content="x") for name in "ab"))
    crashed(folder, [writes, answer()], "apply_finished", approver=yes)
    fill(folder, {"a": "mine"})
    undo("last", keep_edits=True)
    with pytest.raises(SetupError, match="was undone"):
        agent(folder, [writes, answer()]).resume("last")


def test_a_resume_that_makes_no_sense_names_the_cause(folder, tmp_path):
    actions = [call("write_file", path="a.txt", content="a"), answer()]
    crashed(folder, actions, "apply_finished", approver=yes)
    for where, reply, cause in [
        (tmp_path, {}, "works in"),
        (folder, {"answer": "x"}, "asked nothing"),
        (folder, {"approve": True}, "not waiting"),
    ]:
        with pytest.raises(SetupError, match=cause):
            agent(where, actions).resume("last", **reply)
    undo("last")
    with pytest.raises(SetupError, match="was undone"):
        agent(folder, actions).resume("last")


def test_a_run_under_way_is_neither_resumed_nor_undone_nor_pruned(folder):
    going = agent(folder, [answer()]).stream("Go.")
    run_id = next(going).run_id
    for attempt in (agent(folder, [answer()]).resume, undo):
        with pytest.raises(RunTaken, match="Another process"):
            attempt(run_id)
    assert prune([run_id]) == []
    assert going.result().status == "done"


def test_the_heartbeat_keeps_a_lease_and_a_replaced_holder_cannot_write(folder):
    agent(folder, [answer()]).run("Go.")
    with Lease(Place.of(), events()[0].run_id, seconds=1) as first:
        time.sleep(1.3)
        with pytest.raises(RunTaken), Lease.on(Place.of(), "last"):
            pass
        first._database.execute("UPDATE leases SET epoch = epoch + 1")
        with pytest.raises(RunTaken):
            first.append(StepStarted(run_id=first.run_id))
    assert events()[-1].type == "run_finished"


def test_a_replaced_holder_applies_no_changes(folder):
    def lose_the_lease(event):
        if event.type == "changes_accepted":
            with Journal() as journal:
                journal._database.execute("UPDATE leases SET epoch = epoch + 1")

    actions = [call("write_file", path="a.txt", content="a"), answer()]
    with pytest.raises(RunTaken):
        agent(folder, actions, observers=[lose_the_lease]).run("Create a.txt.")
    assert (contents(folder), events()[-1].type) == ({}, "changes_accepted")


def test_the_command_answers_and_approves_from_anywhere(folder, tmp_path):
    fill(folder, {"a.txt": "a"})
    script_file(tmp_path / "s", [ASK, call("delete_files", pattern="a.txt"), answer("gone")])
    first = onbelay("run", "Tidy up.", "-m", "script:s", "-w", "work", cwd=tmp_path)
    assert (first.returncode, "--answer TEXT" in first.stderr) == (3, True)
    second = onbelay("resume", "last", "--answer", "a.txt")
    assert (second.returncode, "--approve" in second.stderr) == (3, True)
    for options in (["--yes"], []):
        done = onbelay("resume", "last", "--json", *options)
        assert (done.returncode, json.loads(done.stdout)["answer"]) == (0, "gone")
    assert contents(folder) == {}


def test_a_direct_call_is_approved_later(folder):
    fill(folder, {"a.txt": "a"})
    asked = onbelay("tools", "call", "delete_files", "-i", '{"pattern": "a.txt"}', cwd=folder)
    assert (asked.returncode, onbelay("resume", "last", "--approve").returncode) == (3, 0)
    assert contents(folder) == {}


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_a_real_model_goes_on_at_once_after_a_kill(folder, small):
    fill(folder, {"a.txt": "The ferry leaves at nine."})
    goal = "When does the ferry in a.txt leave?"
    options = ["-m", "smollm2-135m", "--max-steps", "4", "--max-reply-tokens", "60", "--no-memory"]
    options += ["--effort", "low"]  # so small a model picks its quotation by a rounding error
    command = [sys.executable, "-m", "onbelay", "run", goal, "--job", "look_up", *options]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        assert any("-> The ferry" in line for line in process.stderr)
        process.send_signal(signal.SIGSTOP)
        refused = onbelay("resume", "last")
        process.kill()
    assert "is working on run" in refused.stderr
    done = onbelay("resume", "last", "--json")
    assert json.loads(done.stdout)["steps"] > 1, done.stderr
    assert [event.call_id for event in events("call_finished")].count("1.1") == 1
    assert onbelay("replay", "last").returncode == 0


@pytest.mark.parametrize("reply", [{"answer": "day-first"}, {"approve": True}, {"approve": False}])
def test_a_resumed_run_lists_each_call_once(folder, reply):
    fill(folder, {"a.txt": "x", "rent.csv": "day,rent\n01/02/2026,5\n01/03/2026,6\n"})
    waits = call("delete_files", pattern="a.txt")
    if "answer" in reply:
        waits = call("query_database", sql="SELECT sum(rent) FROM rent WHERE month(day) = 2")
    agent = Agent(ScriptedModel([call("list_files"), waits, answer()]), workspace=folder)
    waiting = agent.run("Do the job.")
    assert waiting.status == "needs_human"
    asked = json.loads(json.dumps(waiting.as_json()))["approval"]
    assert (asked and asked["paths"]) == (None if "answer" in reply else ["a.txt"])
    for result in (agent.resume(waiting.run_id, **reply), agent.resume(waiting.run_id)):
        assert [one.tool_name for one in result.calls] == ["list_files", waits["tool_name"]]
        assert result.calls[1].error is None
        assert (result.status == "done") == reply.get("approve", True)
