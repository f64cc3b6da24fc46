"""`onbelay chat` in a real terminal, and piped input."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pexpect
from prompt_toolkit.document import Document

from onbelay import Journal, Permissions
from onbelay.runtime.cli.line_editor import NameCompleter
from onbelay.tools.files.paths import Paths
from tests.scripts import answer, call, fill, onbelay, script_file

UP, LEFT = "\x1b[A", "\x1b[D"


@contextmanager
def chatting(folder, model, *options):
    command = ["-m", "onbelay", "chat", "-m", model, "--no-memory", *options]
    env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    with pexpect.spawn(sys.executable, command, 120, cwd=folder, env=env, encoding="utf-8") as chat:

        def say(keys, *expected):
            chat.expect_exact("\x1b[?2004h")  # the line editor is listening
            chat.send(keys)
            for text in expected:
                chat.expect_exact(text)

        yield chat, say
        say("\x04")
        chat.expect(pexpect.EOF)
    assert chat.exitstatus == 0


def given(start):
    return " ".join(note.text for note in start.grounds.known)


def starts():
    with Journal() as journal:
        return [journal.events(run.run_id)[0] for run in journal.runs()][::-1]


def test_approval_undo_line_editing_and_history(folder, tmp_path):
    fill(folder, {"old.txt": "Keep me."})
    model = script_file(tmp_path / "s", [call("delete_files", pattern="old.txt"), answer("Gone.")])
    with chatting(folder, model) as (chat, say):
        say(f"Delete old.tx.{LEFT}t\r", "delete old.txt", "Allow this? [y/N]")
        chat.sendline("y")
        chat.expect_exact("/undo takes")
        assert not (folder / "old.txt").exists()
        say("/undo\r", "Undo this?")
        chat.sendline("y")
        chat.expect_exact("Restored 1 path")
        say("half a line\x03")
        say("/nonsense\r", "no command /nonsense")
    with chatting(folder, model) as (chat, say):
        say("")
        for key in (UP, UP, UP):
            chat.expect([pexpect.TIMEOUT], timeout=0.5)
            chat.send(key)
        chat.send("\r")
        chat.expect_exact("Allow this?")
        chat.sendintr()
        chat.expect_exact("Stopped.")
    assert (folder / "old.txt").read_text() == "Keep me."
    assert [start.goal for start in starts()] == ["Delete old.txt."] * 2


def test_a_question_is_answered_in_the_same_run_and_turns_carry_over(folder, tmp_path):
    model = script_file(
        tmp_path / "s", [{"action": "ask_human", "question": "Which?"}, answer("Ok!")]
    )
    with chatting(folder, model) as (_, say):
        say("Pick one.\r", "Which?")
        say("The red one.\r", "Ok!")
        say("/trace\r", "the user says: The red one.")
        say("And why?\r", "Which?")
        say("/new\r", "set aside")
        say("Hello.\r", "Which?")
    _, second, third = starts()
    assert "The red one." in given(second) and "red" not in given(third)


def test_several_lines_a_paste_and_a_completed_name(folder, tmp_path):
    fill(folder, {"Plans/trip plan.txt": "", ".env": ""})
    with chatting(folder, script_file(tmp_path / "s", [answer("Ok!")])) as (chat, say):
        say("one\x1b\rtwo\\\rthree\r", "Ok!")
        say("Sum: \x1b[200~4\r5\r\x1b[201~now\r", "Ok!")
        say("Read pl\t", "ans/")
        chat.send("trip p\t")
        chat.expect_exact("lan.txt")
        chat.send("\r")
    goals = [start.goal for start in starts()]
    assert goals == ["one\ntwo\nthree", "Sum: 4\n5\nnow", "Read Plans/trip plan.txt"]
    names = NameCompleter([], Paths(folder, Permissions(), []))
    assert [one.text for one in names.get_completions(Document("see "), None)] == ["Plans/"]
    for typed, offered in [("see @pl", ["Plans/"]), ('@"Plans/trip p', ["Plans/trip plan.txt"])]:
        assert [one.text for one in names.get_completions(Document(typed), None)] == offered
    assert not list(names.get_completions(Document("see @.e"), None))


def test_continue_takes_up_the_last_conversation_of_the_folder(folder, tmp_path):
    model = script_file(tmp_path / "s", [call("write_file", path="a.txt", content="x"), answer()])
    (other := tmp_path / "other").mkdir()

    def chat(where, text, *options):
        words = ["chat", "-m", model, "--no-memory", "-y", "-w", where, *options]
        return onbelay(*words, stdin=None, input=text).stderr

    chat(folder, "Write about herons.\n")
    assert "no earlier conversation" in chat(other, "Write about otters.\n", "--continue")
    assert "> Write about herons." in chat(folder, "/undo\nAnd now?\n", "--continue")
    assert "herons" in given(starts()[-1]) and "otters" not in given(starts()[-1])
    assert "It is undone." in given(starts()[-1])


def test_an_answer_streams_and_ctrl_c_stops_only_the_turn(folder, tmp_path, medium, warm):
    fill(tmp_path, {"a.toml": "tools.builtin = false"})
    with chatting(folder, "smollm2-360m", "--agent", str(tmp_path / "a.toml")) as (chat, say):
        say("Write a long story about a lighthouse keeper.\r")
        chat.expect(r"\x1b\[2m\w+ \w+")  # the dim draft
        chat.sendintr()
        chat.expect_exact("Stopped.")
        say("What is the capital of France?\r", "Paris")
    with Journal() as journal:
        assert [run.status for run in journal.runs()][1] == "cancelled"


def test_run_takes_its_goal_or_its_material_from_a_pipe(folder, tmp_path):
    run = ["run", "-m", script_file(tmp_path / "s", [answer()]), "-w", folder, "--json"]
    for goal, more in (([], []), (["Sum."], []), (["Sum."], ["--no-stdin"])):
        assert onbelay(*run, *goal, *more, stdin=None, input="4 and\n5\n").returncode == 0
    as_goal, as_input, unread = starts()
    assert (as_goal.goal, as_input.goal) == ("4 and\n5", "Sum.")
    assert "4 and\n5" in given(as_input) and "4 and" not in given(unread)
    for text, cause in (("", "empty"), ("x" * 1_000_001, "1 MB")):
        done = onbelay(*run, stdin=None, input=text)
        assert done.returncode == 2 and cause in done.stderr


def test_a_slow_pipe_is_waited_for(folder, tmp_path):
    run = ["run", "Go.", "-m", script_file(tmp_path / "s", [answer()]), "-w", folder]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "onbelay", *run], **pipes) as process:
        assert "--no-stdin" in process.stderr.readline()
        process.communicate("late news")
    assert "late news" in given(starts()[0])


def test_the_input_of_a_calling_script_is_left_to_it(folder, tmp_path):
    run = ["run", "Go.", "-m", script_file(tmp_path / "s", [answer()]), "-w", folder, "--json"]
    fill(tmp_path, {"goals": "one\ntwo\n"})
    loop = [
        "sh",
        "-c",
        'while read -r goal; do "$@"; done < goals',
        "-",
        sys.executable,
        "-m",
        "onbelay",
    ]
    subprocess.run([*loop, *map(str, run)], cwd=tmp_path, check=True, capture_output=True)
    loop[2] = 'cat goals | while read -r goal; do "$@"; done'
    subprocess.run([*loop, *map(str, run)], cwd=tmp_path, check=True, capture_output=True)
    loop[2] = 'cat goals | timeout 60 "$@"'
    subprocess.run([*loop, *map(str, run)], cwd=tmp_path, check=True, capture_output=True)
    assert ["two" in given(start) for start in starts()] == [False] * 4 + [True]


def test_rows_are_drawn_as_a_table_and_diff_shows_a_change_whole(folder, tmp_path):
    fill(folder, {"a.csv": "item,count\n" + "".join(f"thing{n},{n}\n" for n in range(300))})
    rows = "item,count\nthing0,0\nthing1,1"
    asking = [call("query_database", sql="SELECT * FROM a LIMIT 2"), answer(rows)]
    with chatting(folder, script_file(tmp_path / "s", asking)) as (_, say):
        say("Show two.\r", "0 s", "─────", " thing1       1", "Not checked: no second attempt")
        say("/diff\r", "No turn has changed a file.")
    editing = [call("edit_table", path="a.csv", sql="UPDATE a SET count = count + 1"), answer()]
    with chatting(folder, script_file(tmp_path / "s", editing), "--yes") as (_, say):
        say("Add one.\r", "/diff shows")
        say("/diff\r", "Changed a.csv.", "-thing0,0", "+thing0,1", "-thing299,299", "+thing299,300")


def test_save_keeps_the_last_turn_as_a_skill(folder, tmp_path):
    fill(folder, {"a.csv": "count\n20\n22\n"})
    asking = [call("query_database", sql="SELECT sum(count) AS n FROM a"), answer("42")]
    with chatting(folder, script_file(tmp_path / "s", asking)) as (chat, say):
        say("/save total\r", "After a turn")
        say("Add it up.\r", "Not checked")
        say("/save total\r", "sum(count)", "Save this?")
        chat.sendline("y")
        chat.expect_exact("Saved ")
    fill(folder, {"a.csv": "count\n1\n2\n"})
    assert onbelay("skills", "run", "total", cwd=folder).stdout == "n\n3\n"
