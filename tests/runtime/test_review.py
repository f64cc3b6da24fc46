"""A run's changes gather in a draft, which is reviewed once and applied whole."""

import sys

import pexpect
import pytest

from onbelay import (
    Agent,
    Aids,
    Journal,
    Limits,
    ScriptedModel,
    SetupError,
    Workspace,
    builtin_tools,
    prune,
    tool,
    undo,
)
from onbelay.runtime.actions import FinalAnswer
from onbelay.runtime.checks.evidence import doubt_about
from onbelay.runtime.journal.events import Decided, Evidence, RunStarted
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.tools.calling.calls import Call
from onbelay.tools.changes.approval import read_reply
from onbelay.tools.changes.change_set import ChangeSet
from onbelay.tools.changes.recovery import Drafted
from tests.scripts import (
    Actor,
    Recorder,
    answer,
    call,
    contents,
    fill,
    onbelay,
    play,
    script_file,
    together,
    yes,
)

FIVE = {f"{n}.txt": b"old\n" for n in range(5)}
EDITS = [call("edit_file", path=name, old="old", new="new") for name in FIVE]
GIVE_UP = {"action": "give_up", "reason": "I cannot."}
ASK = {"action": "ask_human", "question": "Which one?"}
RENT = {"rent.txt": "rent: 950\n"}
TWO_TRIES = [
    call("edit_file", path="rent.txt", old="950", new="990"),
    answer(),
    call("edit_file", path="rent.txt", old="990", new="995"),
    answer(),
]
CHECKS = Aids(first_look=False)


class Reviewer:
    def __init__(self, *replies):
        self.replies, self.asked = list(replies), []

    def __call__(self, approval):
        self.asked.append(approval)
        return self.replies.pop(0)


@pytest.mark.parametrize(
    ("ending", "status", "reply"),
    [
        ([GIVE_UP], "gave_up", {}),
        ([GIVE_UP], "gave_up", {"answer": "Go on."}),
        ([ASK], "needs_human", {"answer": "All."}),
        ([], "failed", {}),
        ([], "limit", {}),
        ([call("list_files")] * 3, "no_progress", {}),
    ],
)
def test_a_run_that_stops_after_three_of_five_changes_has_changed_no_file(
    folder, ending, status, reply
):
    fill(folder, FIVE)
    limits = Limits(max_steps=3 if status == "limit" else 20)
    result, _ = play(folder, [*EDITS[:3], *ending], limits=limits, approver=yes)
    assert (result.status, contents(folder)) == (status, FIVE)
    assert "No file was changed. The draft (0.txt, 1.txt, 2.txt) is kept" in result.reason
    assert "edit_file" not in (result.answer or "")
    assert undo("last").restored == () and prune(["last"]) == []
    script = ScriptedModel([*EDITS[:3], *ending, *EDITS[3:], answer()])
    assert Agent(script, workspace=folder, approver=yes).resume("last", **reply).status == "done"
    assert contents(folder) == dict.fromkeys(FIVE, b"new\n")
    undo("last")
    assert contents(folder) == FIVE


def test_a_draft_is_pruned_only_if_that_is_asked_for(folder):
    fill(folder, FIVE)
    first, second = (play(folder, [EDITS[0], GIVE_UP])[0].run_id for _ in range(2))
    assert prune([first], drafts=True) == [first]
    assert "Spared 1" in onbelay("runs", "--prune", "--yes", "--older-than", "0").stderr
    assert (
        second
        in onbelay(
            "runs", "--prune", "--yes", "--older-than", "0", "--status", "gave_up", "--json"
        ).stdout
    )


def test_one_review_shows_the_sum_of_all_changes(folder):
    fill(folder, FIVE)
    reviewer = Reviewer(False)
    scratch = [call("write_file", path="t.txt", content="t"), call("delete_files", pattern="t.txt")]
    again = call("edit_file", path="0.txt", old="new", new="newer")
    actions = [*EDITS[:2], *scratch, again, answer()]
    result, _ = play(folder, actions, job="look_up", approver=reviewer)
    [asked] = reviewer.asked
    assert (asked.paths, asked.call.tool_name) == (("0.txt", "1.txt"), "draft")
    assert asked.reasons == ("the goal did not ask to change 0.txt, 1.txt",)
    assert "-old\n+newer" in asked.preview and "t.txt" not in asked.preview
    assert (result.status, result.answer, contents(folder)) == ("gave_up", None, FIVE)
    assert result.reason == "The user declined this, so nothing was changed."
    assert Agent(ScriptedModel([]), workspace=folder).resume("last") == result


@pytest.mark.parametrize("later", [False, True])
def test_a_review_is_sent_back_and_then_accepted(folder, later):
    fill(folder, RENT)
    model, reviewer = Recorder(TWO_TRIES), Reviewer("It is 995.", True)
    limits = Limits(max_steps=2)
    agent = Agent(model, workspace=folder, limits=limits, approver=None if later else reviewer)
    result = agent.run("Raise the rent.", job="look_up")
    if later:
        for wrong in ({"answer": "No."}, {"answer": "It is 995.", "approve": True}):
            with pytest.raises(SetupError, match="approve or decline"):
                agent.resume("last", **wrong)
        reviewer.asked.append(agent.resume("last", answer="It is 995.").approval)
        assert contents(folder) == {"rent.txt": b"rent: 950\n"}
        result = agent.resume("last", approve=True)
    assert "-rent: 950\n+rent: 995" in reviewer.asked[-1].preview
    assert "you sent it back" in reviewer.asked[-1].reasons
    assert "The user says: It is 995." in model.prompt()
    assert (result.status, contents(folder)) == ("done", {"rent.txt": b"rent: 995\n"})


def test_a_strategys_draft_that_is_sent_back_goes_to_the_general_loop(folder):
    fill(folder, RENT)
    model = Actor(TWO_TRIES[2:], intent="edit_file.", edit="rent: 990\n")
    reviewer = Reviewer("It is 995.", True)
    agent = Agent(model, workspace=folder, approver=reviewer, effort="low")
    result = agent.run("The rent is now 990")
    assert "It is 995." in model.prompts["general"][0] and not result.checked
    assert "Changed rent.txt.\n- rent: 950\n+ rent: 995\n" in result.answer
    assert contents(folder) == {"rent.txt": b"rent: 995\n"}


def test_a_draft_that_was_sent_back_asks_again_though_nothing_else_would(folder):
    fill(folder, FIVE)
    reviewer = Reviewer("Keep that file.", False)
    new = call("write_file", path="new.txt", content="x")
    moves = [
        call("move_files", pattern=a, to=b) for a, b in (("0.txt", "x.txt"), ("x.txt", "0.txt"))
    ]
    play(folder, [new, moves[0], answer(), moves[1], answer()], job="create", approver=reviewer)
    assert reviewer.asked[1].reasons == ("you sent it back",) and contents(folder) == FIVE


def test_an_approver_that_always_says_the_same_meets_the_step_limit(folder):
    fill(folder, RENT)
    options = {"limits": Limits(max_steps=3), "approver": lambda approval: "Better."}
    result, _ = play(folder, [TWO_TRIES[0], *[answer()] * 9], job="look_up", **options)
    assert (result.status, result.steps) == ("limit", 5)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *((text, False) for text in ("", " ", "n", "No.", "NO!", "nope", "no thanks", "?")),
        *((text, True) for text in ("y", "Yes", "yes, please")),
        *((text, text) for text in ("no, 995", "yes but keep a.txt", "995", "不要删除")),
    ],
)
def test_only_more_than_a_yes_or_a_no_is_feedback(typed, meant):
    assert read_reply(typed) == meant


def test_a_review_is_sent_back_and_then_accepted_in_the_terminal(folder, tmp_path):
    fill(folder, RENT)
    model = script_file(tmp_path / "s", TWO_TRIES)
    command = ["-m", "onbelay", "run", "Raise it.", "-m", model, "--job", "look_up", "--no-memory"]
    with pexpect.spawn(sys.executable, command, 120, cwd=folder, encoding="utf-8") as run:
        for shown, typed in (("+rent: 990", "It is 995."), ("+rent: 995", "y")):
            run.expect_exact(shown)
            run.expect_exact("what should be different")
            assert contents(folder) == {"rent.txt": b"rent: 950\n"}
            run.sendline(typed)
        run.expect(pexpect.EOF)
    assert (run.exitstatus, contents(folder)) == (0, {"rent.txt": b"rent: 995\n"})
    assert "sent back: It is 995." in onbelay("trace", "last").stdout


@pytest.mark.parametrize("when", ["call_finished", "approval_asked", "changes_accepted"])
def test_a_file_that_the_user_edits_meanwhile_survives(folder, when):
    fill(folder, FIVE)

    def edit(event):
        if event.type == when and event.step > 1:
            fill(folder, {"0.txt": "mine"})

    options = {"job": "look_up", "approver": yes, "observers": [edit]}
    result, _ = play(folder, [*EDITS[:2], answer()], **options)
    assert result.status == "failed" and "Someone else changed 0.txt" in result.reason
    assert undo("last").restored == () and contents(folder) == FIVE | {"0.txt": b"mine"}


@pytest.mark.parametrize(
    ("reply", "dry_run", "seen"),
    [(True, False, ["new\n"]), (False, False, []), ("No, 1.", False, []), (True, True, ["old\n"])],
)
def test_the_draft_is_settled_before_a_tool_that_cannot_see_it(folder, reply, dry_run, seen):
    fill(folder, FIVE)
    looked, reviewer = [], Reviewer(reply)

    @tool(risk="read")
    def look() -> None:
        looked.append((folder / "0.txt").read_text())

    model = ScriptedModel([together(EDITS[0], call("look")), EDITS[1], GIVE_UP])
    agent = Agent(model, [*builtin_tools(), look], folder, approver=reviewer)
    result = agent.run("Go.", job="look_up", dry_run=dry_run)
    is_applied = seen == ["new\n"]
    assert (result.status, looked, len(reviewer.asked)) == ("gave_up", seen, int(not dry_run))
    assert contents(folder) == FIVE | ({"0.txt": b"new\n"} if is_applied else {})
    assert ("Already changed: 0.txt. The draft (1.txt)" in result.reason) == is_applied


def test_a_dry_run_sees_its_own_changes_and_applies_none(folder):
    made = call("write_file", path="a.csv", content="n\n1\n2\n")
    model = ScriptedModel([made, call("query_database", sql="SELECT sum(n) FROM a"), answer()])
    result = Agent(model, workspace=folder).run("Go.", dry_run=True)
    assert (result.status, contents(folder)) == ("done", {}) and "3" in result.calls[1].result
    assert prune(["last"]) == [result.run_id]


def test_calls_side_by_side_do_not_overwrite_each_other(folder):
    fill(folder, {"a.txt": ""})

    def add(text: str, workspace: Workspace) -> None:
        workspace.write_text("a.txt", workspace.read_text("a.txt") + text)

    both = together(call("add", text="x"), call("add", text="y"))
    _, results = play(folder, [both, answer()], tools=[add])
    added = [text for text, result in zip("xy", results, strict=True) if result.status == "ok"]
    assert (folder / "a.txt").read_text() == "".join(added)


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        (["move", "edit"], None),
        (["delete", "write"], "it deletes 0.txt, and puts another file there"),
        (["move", "delete moved", "write moved"], "it deletes 0.txt"),
        (["move and write"], "it deletes 0.txt"),
    ],
)
def test_a_deletion_cannot_hide_in_the_sum_and_a_move_is_none(folder, steps, reason):
    fill(folder, FIVE)
    code = "import os; os.rename('0.txt', 'x.txt'); open('x.txt', 'w').write('other')"
    calls = {
        "move": call("move_files", pattern="0.txt", to="x.txt"),
        "edit": call("edit_file", path="x.txt", old="old", new="new"),
        "delete": call("delete_files", pattern="0.txt"),
        "write": call("write_file", path="0.txt", content="other"),
        "delete moved": call("delete_files", pattern="x.txt"),
        "write moved": call("write_file", path="x.txt", content="other"),
        "move and write": call("run_python", code=code),
    }
    result, _ = play(folder, [*map(calls.get, steps), answer()])
    assert (result.approval and result.approval.reasons) == (reason and (reason,))


@pytest.mark.parametrize(
    ("pairs", "shown"),
    [
        ("A:a", "move A -> a"),
        ("b:c A:b", "move A -> b\nmove b -> c"),
        ("A:t b:A t:b", "move A -> b\nmove b -> A"),
        ("b:c A:t t:b", "move A -> b\nmove b -> c"),
    ],
)
def test_files_that_take_each_others_names_are_shown_as_moved(folder, pairs, shown):
    fill(folder, before := {"A": b"one", "b": b"two"})
    steps = [pair.split(":") for pair in pairs.split()]
    actions = [*(call("move_files", pattern=old, to=new) for old, new in steps), answer()]
    reviewer, after = Reviewer(True), dict(before)
    play(folder, actions, job="look_up", approver=reviewer)
    for old, new in steps:
        after[new] = after.pop(old)
    assert (reviewer.asked[0].preview, contents(folder)) == (shown, after)
    undo("last")
    assert contents(folder) == before


def test_the_answer_tells_the_sum_of_the_changes(folder):
    fill(folder, RENT)
    move = call("move_files", pattern="rent.txt", to="flat.txt")
    actions = [*TWO_TRIES[::2], move, answer("All sorts of things.")]
    goal = "Raise it to 990, then 995, as flat.txt."
    result, _ = play(folder, actions, goal, aids=CHECKS, approver=yes)
    told = "Changed rent.txt.\n- rent: 950\n+ rent: 995\nMoved rent.txt to flat.txt.\n"
    assert told in result.answer and "990" not in result.answer
    undo("last")
    assert contents(folder) == {"rent.txt": b"rent: 950\n"}


def test_a_workbook_that_is_edited_twice_is_shown_as_rows_and_no_secret_is_journalled(folder):
    from openpyxl import Workbook

    book = Workbook()
    for row in (["name", "password", "n"], ["Ada", "hunter2222", 1], ["Bo", "swordfish9", 2]):
        book.active.append(row)
    book.save(folder / "t.xlsx")
    edits = [
        call("edit_table", path="t.xlsx", sql=f"UPDATE t SET n = {n}0 WHERE n = {n}") for n in "12"
    ]
    preview = play(folder, [*edits, answer()], job="look_up")[0].approval.preview
    assert "@@ row 2 @@\n-Ada,[REDACTED],1\n+Ada,[REDACTED],10" in preview and ",20" in preview
    with Journal() as journal:
        assert not any("hunter" in event.model_dump_json() for event in journal.events("last"))


@pytest.mark.parametrize(
    ("doubts", "tested", "doubt"),
    [(["", ""], False, ""), (["", "one try"], False, "one try"), (["one try", ""], True, "")],
)
def test_a_draft_is_checked_if_each_change_is_or_the_whole(doubts, tested, doubt):
    empty = ChangeSet(changes=(), folder_dates={})
    draft = [Attempt(Call(tool_name="x"), None, Drafted(changes=empty, doubt=d)) for d in doubts]
    checks = (Evidence(kind="check", source="tests pass", verified=tested),)
    run = RunState(RunStarted(goal="Go.", model="m", workspace="."))
    run.decided = Decided(action=FinalAnswer(answer="Done."), checks=checks)
    assert doubt_about(draft, run) == doubt


def test_a_plan_that_fails_does_not_report_the_change_of_an_earlier_part(folder):
    fill(folder, RENT)
    parts = {"1": {"do": "Raise it to 990"}, "2": {"do": "Tell the tenant", "needs": []}}
    model = ScriptedModel([*TWO_TRIES[:2], GIVE_UP], replies=[parts, {"impossible": True}])
    agent = Agent(model, workspace=folder, approver=yes, aids=CHECKS)
    result = agent.run("1. Raise it to 990 2. Tell the tenant", plan=True)
    assert (result.status, contents(folder)) == ("gave_up", {"rent.txt": b"rent: 950\n"})
    assert "Done in the draft" in result.reason and "Changed" not in result.reason
