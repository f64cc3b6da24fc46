"""A run becomes a task that an equal result passes and another result fails."""

import os
import stat
import sys
import tomllib
from datetime import date
from functools import partial

import pexpect
import pytest

from onbelay import Agent, Permissions, Policy, ScriptedModel, SetupError, add_task, undo
from onbelay.runtime.evals import snapshot
from onbelay.runtime.evals.suite.builders import word_file, workbook
from onbelay.runtime.evals.tasks import read_suite
from onbelay.runtime.evals.trials import task_trial
from tests.scripts import Actor, answer, call, contents, fill, onbelay, script_file, yes
from tests.servers import Postgres, serving

FILES = {
    "lease.txt": "The tenant is Ines. The rent is 95 a month.\n",
    "app.ini": "port = 80\nhost = here\n",
    "stock.xlsx": workbook({"Stock": [("part", "units"), ("bolt", 4), ("nut", 7)]}),
    "costs.csv": "who,cost\nBo,2.5\nAnn,10\nBo,1\n",
    "offer.docx": word_file("The price is 950 a month."),
    "scan [1].BIN": b"\0\1\2",
}
READ = call("read_file", path="lease.txt")


def edit(path, old, new):
    return call("edit_file", path=path, old=old, new=new)


def write(path, content):
    return call("write_file", path=path, content=content)


def python(code):
    return call("run_python", code=code)


def move(source, target):
    return python(f"import os; os.renames({source!r}, {target!r})")


def units(count):
    return call(
        "edit_table", path="stock.xlsx", sql=f"UPDATE stock SET units = {count} WHERE part = 'nut'"
    )


@pytest.fixture
def suite(tmp_path):
    return tmp_path / "tasks"


@pytest.fixture
def run(folder):
    fill(folder, FILES)

    def run(*actions, goal="Do the job.", given=None, **options):
        actions = actions if actions[-1]["action"] != "call_tool" else [*actions, answer()]
        agent = Agent(ScriptedModel(actions), workspace=folder, approver=yes, **options)
        result = agent.run(goal, **given or {})
        assert not [made.error for made in result.calls if made.error]
        return result.run_id

    return run


def add(run_id, suite, **options):
    """The task as it is read back, and what the user was shown."""
    shown = []
    add_task(run_id, suite, confirm=lambda listing: not shown.append(listing), **options)
    [task] = read_suite(suite)
    return task, shown[0]


def passes(task, *actions):
    actions = actions if actions[-1]["action"] != "call_tool" else [*actions, answer()]
    return not task_trial(task, 0).attempt(partial(Agent, ScriptedModel(actions))).failure


SET_CELL = (
    "import openpyxl; book = openpyxl.load_workbook('stock.xlsx'); book.active['B3'] = 9; "
    "book.save('stock.xlsx')"
)
# What the run did, another way to the same result, and a wrong result.
WORK = {
    "answer": (
        [READ, answer("Ines pays 95, says lease.txt.")],
        [answer("$95.00, by Ines")],
        [answer("Ines pays 950, says lease.txt.")],
    ),
    "text edit": (
        [edit("app.ini", "80", "90")],
        [write("app.ini", "port = 90\nhost = here")],
        [edit("app.ini", "80", "900")],
    ),
    "xlsx edit": ([units(9)], [python(SET_CELL)], [units(90)]),
    "docx edit": (
        [edit("offer.docx", "950", "990")],
        [edit("offer.docx", "is 950 a", "is 990 a")],
        [edit("offer.docx", "950", "99")],
    ),
    "move": (
        [move("scan [1].BIN", "old/scan [1].BIN")],
        [move("scan [1].BIN", "x"), move("x", "old/scan [1].BIN")],
        [python("import os; os.renames('scan [1].BIN', n := 'old/scan [1].BIN'); open(n, 'w')")],
    ),
    "lower case": (
        [move("scan [1].BIN", "scan [1].bin")],
        [move("scan [1].BIN", "scan [1].bin")],
        [answer()],
    ),
    "deletion": (
        [call("delete_files", pattern="app.ini")],
        [python("import os; os.remove('app.ini')")],
        [call("delete_files", pattern="lease.txt")],
    ),
    "new table": (
        [write("sums.csv", "who,total\nAnn,10\nBo,3.5\n")],
        [write("sums.csv", 'name;sum\r\n"Bo";3.50\r\nAnn;10.0\r\n')],
        [write("sums.csv", "who,total\nAnn,3.5\nBo,10\n")],
    ),
    "sorted table": (
        [call("read_file", path="costs.csv"), write("by.csv", "who,cost\nBo,1\nBo,2.5\nAnn,10\n")],
        [write("by.csv", "who,cost\nBo,1.00\nBo,2.50\nAnn,10.00\n")],
        [write("by.csv", FILES["costs.csv"])],
    ),
    "letter": (
        [write("note.txt", "Dear Ines, your rent rises to 105 soon.")],
        [write("note.txt", "Hello! It will be 105.")],
        [write("note.txt", "Dear Ines, your rent rises to 1,105 soon.")],
    ),
}


@pytest.mark.parametrize("kind", WORK)
def test_an_equal_result_passes_and_a_wrong_one_fails(run, folder, suite, kind):
    made, equal, wrong = WORK[kind]
    before = contents(folder)
    task, shown = add(run(*made), suite)
    assert task.files == before
    assert [passes(task, *actions) for actions in (made, equal, wrong)] == [True, True, False]
    assert ("freely worded" in shown) == (kind == "letter")


def test_the_command_adds_a_task_once_and_eval_runs_it(run, suite, tmp_path):
    run(READ, answer("Ines pays 95."), goal="What is the rent?")
    unasked = onbelay("eval", "add", "last", suite)
    assert (unasked.returncode, suite.exists()) == (3, False)
    assert 'The answer has 95, "Ines".' in unasked.stderr and "--yes" in unasked.stderr
    assert onbelay("eval", "add", "last", suite, "--yes", "--contains", "95").returncode == 0
    written = contents(suite)
    again = onbelay("eval", "add", "last", suite, "--yes")
    assert (again.returncode, "already" in again.stderr, contents(suite)) == (2, True, written)
    [file] = suite.glob("what-is-the-rent-*.toml")
    assert tomllib.loads(file.read_text())["check"] == {"contains": [95]}
    right, wrong = (script_file(tmp_path / f"m{n}", [answer(f"It is {n}.")]) for n in (95, 950))
    done = onbelay("eval", suite, "-m", right, "-m", wrong)
    assert "1/1 100%" in done.stdout and "0/1 0%" in done.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("said", ["y", "n"])
def test_a_terminal_is_asked(run, suite, said):
    run(answer("95"))
    child = pexpect.spawn(sys.executable, ["-m", "onbelay", "eval", "add", "last", str(suite)])
    child.expect("result right", timeout=120)
    child.sendline(said)
    child.expect(pexpect.EOF, timeout=120)
    assert suite.exists() == (said == "y")


@pytest.mark.parametrize("words", [["add"], ["add", "last", "x", "-m", "m"], ["--contains", "5"]])
def test_a_mixed_up_command_says_how_to_write_it(words):
    done = onbelay("eval", *words)
    assert done.returncode == 2 and "eval add RUN FOLDER" in done.stderr


def test_a_strategys_answer_is_taken(folder, suite):
    fill(folder, FILES)
    model = Actor(intent="tell look_up", read="The tenant is Ines.")
    result = Agent(model, workspace=folder).run("Who is the tenant in lease.txt?", job="look_up")
    assert add(result.run_id, suite)[0].check.contains == ("Ines",)


def test_what_the_run_was_given_is_kept(run, folder, suite):
    os.utime(folder / "lease.txt", (1_000_000_000, 1_000_000_000))
    (folder / "archive").mkdir()
    fields = {"rent": {"type": "number"}, "why": {"type": "string"}}
    fields |= {"ref": {"type": ["string", "null"], "default": None}}
    value = {"rent": 95, "why": "as it " * 9, "ref": None}
    given = {"attachment": 'Rent: """95\\', "history": [("Hi", "Hello")], "job": "look_up"}
    given |= {"output": {"type": "object", "properties": fields}}
    options = {"instructions": "Be brief.", "readings": ["day-first"], "today": date(2020, 1, 2)}
    task, shown = add(run(answer(value), given=given, **options), suite)
    assert "why is not compared" in shown
    assert passes(task, answer(value | {"why": "So."}))
    assert not passes(task, answer(value | {"ref": "A"}))
    look = python("import os; print(os.stat('lease.txt').st_mtime, os.path.isdir('archive'))")
    events = (
        task_trial(task, 0).attempt(partial(Agent, ScriptedModel([look, answer(value)]))).events
    )
    start, [printed] = events[0], [e.outcome.result for e in events if e.type == "call_finished"]
    assert "1000000000.0 True" in printed.content
    assert [(n.source, n.answered) for n in start.grounds.known[:1]] == given["history"]
    assert start.grounds.known[1].text == given["attachment"]
    kept = start.settings
    assert (kept.instructions, list(kept.readings), kept.today) == tuple(options.values())
    assert (kept.job, list(kept.output["properties"])) == ("look_up", list(fields))


def test_recalled_notes_are_kept(run, suite, memory):
    memory.add("The door code is 9876.")
    task, _ = add(run(answer("9876"), goal="What is the door code?", memory=memory), suite)
    assert task.notes == ("The door code is 9876.",)


def test_later_runs_are_reversed(run, folder, suite):
    fill(folder, {"big.bin": b"\0a" * 600_000, "twin.bin": b"\0b" * 600_000})
    for name in ("big.bin", "twin.bin"):
        os.utime(folder / name, (1, 1))
    before = contents(folder)
    work = [READ, edit("app.ini", "80", "90"), move("big.bin", "a/big.bin")]
    first = run(*work)
    run(edit("app.ini", "90", "70"), edit("lease.txt", "95", "99"), write("new.txt", "x"))
    run(move("a/big.bin", "b.bin"), call("delete_files", pattern="*.csv"))
    task, shown = add(first, suite)
    assert task.files == before
    assert "Left out" not in shown and passes(task, *work)


def test_later_edits_by_hand_are_left_out_unless_the_run_used_the_file(run, folder, suite):
    asked, coded = run(READ, answer("95")), run(python("open('app.ini').read()"), answer("80"))
    edited, moved = run(edit("costs.csv", "10", "11")), run(move("offer.docx", "o.docx"))
    fill(folder, {"app.ini": "port = 1", "costs.csv": "a", "o.docx": "a", "new.txt": "95"})
    task, shown = add(asked, suite)
    assert "Left out (changed since the run): app.ini, new.txt, offer.docx." in shown
    assert task.files["costs.csv"].decode() == FILES["costs.csv"]
    assert add_task(edited, suite).exists()
    (folder / "lease.txt").unlink()
    for run_id, name in ((asked, "lease.txt"), (coded, "app.ini"), (moved, "o.docx")):
        with pytest.raises(SetupError, match=rf"{name} \(changed since"):
            add_task(run_id, suite / "more")
    assert not (suite / "more").exists()


def test_secrets_stay_out_and_the_rest_is_private(run, folder, tmp_path):
    secret, suite = "hunter2x9", folder / "tasks"
    fill(
        folder,
        {".env": secret, "pay/all.txt": secret, "app.ini": f"port = 80\npassword = {secret}\n"},
    )
    fill(folder, {"logins.xlsx": workbook({"A": [("user", "password"), ("ann", secret)]})})
    fill(folder, {"tasks/earlier/before/a.txt": "a", "../outside.txt": secret})
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    change = edit("app.ini", "80", "90")
    task, shown = add(run(change, permissions=Permissions(protected=["pay", "!.env"])), suite)
    assert task.files.keys() == FILES.keys() and passes(task, change)
    assert not [name for name, data in contents(suite).items() if secret.encode() in data]
    assert "Secrets are masked in: app.ini." in shown
    assert all(name in shown for name in (".env", "pay", "logins.xlsx", "link.txt", "tasks"))
    made = [*suite.glob("do-*"), *suite.glob("do-*/**/*.*")]
    assert os.name == "nt" or {stat.S_IMODE(path.stat().st_mode) for path in made} == {0o600, 0o700}


def test_a_large_workspace_needs_its_files_marked(run, suite, monkeypatch):
    monkeypatch.setattr(snapshot, "LARGEST_FIXTURES", 1000)
    with pytest.raises(SetupError, match="over 100 MB"):
        add_task(run(READ, answer("95")), suite)
    marked = run(READ, answer("95"), goal="The rent in @lease.txt?")
    run(call("delete_files", pattern="app.ini"))
    assert list(add(marked, suite)[0].files) == ["lease.txt"]


def look_up(order: str) -> str:
    """Find an order."""
    return "95"


def undone(run):
    undo(run_id := run(edit("app.ini", "80", "90")))
    return run_id


@pytest.mark.parametrize(
    ("make", "contains", "cause"),
    [
        (lambda run: run({"action": "give_up", "reason": "No."}), [], "gave_up"),
        (lambda run: run(write("a.txt", "1"), given={"dry_run": True}), [], "dry run"),
        (undone, [], "undone"),
        (lambda run: run(call("look_up", order="7"), tools=[look_up]), [], r"built in \(look_up"),
        (lambda run: run(answer("95"), policy=Policy(result_filters=[str])), [], "policy"),
        (lambda run: run(answer("95"), goal="Use password: hunter2x9"), [], "secret"),
        (lambda run: run(answer("Yes, 95."), goal="Is it 95?"), [], "no new figure"),
        (lambda run: run(answer("Yes, 95."), goal="Is it 95?"), ["95"], "could not fail"),
        (lambda run: run(answer("95")), [""], "could not fail"),
        (lambda run: run(answer("950")), ["95"], "itself fails"),
        (lambda run: run(write("poem.txt", "Roses are red.")), [], "freely worded"),
        (lambda run: run(edit("costs.csv", "2.5", "2.50")), [], "could not fail"),
    ],
)
def test_a_run_that_makes_no_fair_task_is_refused(run, suite, make, contains, cause):
    with pytest.raises(SetupError, match=cause):
        add_task(make(run), suite, contains=contains)
    assert not suite.exists()


def test_a_run_that_needed_an_answer_is_refused(folder, suite):
    script = [{"action": "ask_human", "question": "Which?"}, answer("95")]
    agent = Agent(ScriptedModel(script), workspace=folder)
    assert agent.resume(agent.run("The rent?").run_id, answer="March").status == "done"
    with pytest.raises(SetupError, match="your answer"):
        add_task("last", suite)


def test_stated_words_check_a_freely_worded_file(run, suite):
    task, _ = add(run(write("poem.txt", "Roses are red.")), suite, contains=["roses"])
    assert passes(task, write("poem.txt", "I like roses."))
    assert not passes(task, write("poem.txt", "I like tulips."))


@pytest.mark.slow
def test_a_shared_journal_has_the_copies(run, suite):
    with serving(Postgres) as server:
        url = server.new_database()
        first = run(edit("app.ini", "80", "90"), journal=url)
        run(edit("lease.txt", "95", "99"), journal=url)
        task, _ = add(first, suite, journal=url)
    assert (
        task.files["app.ini"] + task.files["lease.txt"]
        == (FILES["app.ini"] + FILES["lease.txt"]).encode()
    )
