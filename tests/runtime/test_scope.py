import asyncio

import pytest

from onbelay import Agent, Journal, Permissions, ScriptedModel, SetupError, submit
from onbelay.runtime.intent.scope import with_files
from onbelay.runtime.journal.settings import Settings
from onbelay.tools.files.paths import Paths
from tests.scripts import Actor, Recorder, answer, call, contents, fill, yes

FILES = {
    "a.md": "heron\n",
    "b.md": "otter\n",
    "my file.csv": "n\n1\n",
    "docs/c.md": "heron\n",
    "docs/wages.csv": "who,n\nheron,4711\n",
    "private/diary.txt": "heron 4711\n",
    ".notes/d.md": "wren\n",
    ".env": "KEY=4711\n",
}
ASK = {"action": "ask_human", "question": "Which?"}


@pytest.fixture(autouse=True)
def filled(folder):
    fill(folder, FILES)


def read(folder, goal, files=None, **permissions):
    paths = Paths(folder, Permissions(**permissions))
    settings = with_files(Settings(goal=goal), files, paths)
    return settings.goal, settings.files and set(settings.files)


def results(run):
    return [event.outcome.result for event in run if event.type == "call_finished"]


@pytest.mark.parametrize(
    ("goal", "files"),
    [
        ("Read @a.md.", {"a.md"}),
        ("What is @a.md's point (see @docs/c.md)?", {"a.md", "docs/c.md"}),
        ('Sum @"my file.csv", please', {"my file.csv"}),
        ("Sum @my file.csv now", {"my file.csv"}),
        (r"Sum @my\ file.csv", {"my file.csv"}),
        ("Look in @docs/, and @.notes", {"docs", ".notes"}),
        ("总结@a.md的内容", {"a.md"}),
        ("Add @a.md to b.md and new.md", {"a.md", "b.md", "new.md"}),
    ],
)
def test_marked_paths_become_ordinary_names(folder, goal, files):
    assert read(folder, goal) == (goal.replace("@", ""), files)


@pytest.mark.parametrize(
    "goal",
    [
        "Mail ann@docs or x@a.md, ask @bruno, and meet @ 5 or @.",
        "Add @property, @pytest.fixture and @app.html('/') to a.md",
        "Send @ann my file.csv, and tell @bruno about b.md",
        'Install @types/node, and import "@/lib/x.js"',
        "Explain `curl -d @a.md` and\n```\n@docs\n```",
    ],
)
def test_other_signs_are_plain_text(folder, goal):
    assert read(folder, goal) == (goal, None)


@pytest.mark.parametrize(
    ("goal", "files", "error"),
    [
        ("Sum @wage.csv.", None, "no 'wage.csv'.*docs/wages.csv"),
        ("Sum @docs/wages", None, "no 'docs/wages'.*docs/wages.csv"),
        ('Sum @"my fil.csv"', None, "Closest: my file.csv"),
        ("Sum @my fil.csv by day", None, "no 'my fil.csv'.*Closest: my file.csv"),
        ("Look in @privat, please", None, "no 'privat'"),
        ("Read @privat/diary", None, "no 'privat/diary'"),
        ('Sum @"my papers"', None, "no 'my papers'"),
        ("Read @.env", None, "protected"),
        ("Read @../a.md", None, "outside the workspace"),
        ("Sum", ["docs/wage.csv"], "Closest: docs/wages.csv"),
        ("Sum", [""], "no ''"),
        ("Sum", "a.md", "a list"),
        ("Read @b.md", ["a.md"], "not among the files given"),
    ],
)
def test_a_path_that_cannot_be_used_is_an_error(folder, goal, files, error):
    with pytest.raises(SetupError, match=error):
        Agent(ScriptedModel([]), workspace=folder).run(goal, files=files)


def test_permissions_are_never_widened(folder):
    with pytest.raises(SetupError, match="not among the allowed"):
        read(folder, "Read @b.md", paths=["a.md"])
    model = ScriptedModel([call("read_file", path="docs/wages.csv"), answer()])
    agent = Agent(model, workspace=folder, permissions=Permissions(paths=["docs/c.md"]))
    assert results(agent.stream("Read @docs"))[0].error_code == "not_allowed"


def test_given_files_are_named_and_the_goal_adds_none(folder):
    goal, files = read(folder, "Compare a.md and b.md", ["a.md", folder / "my file.csv", "docs"])
    assert goal == 'Compare a.md and b.md (Files: "docs/", "my file.csv")'
    assert files == {"a.md", "my file.csv", "docs"}


@pytest.mark.parametrize(
    "look",
    [
        call("list_files", pattern="**/*"),
        call("search_files", query="heron"),
        call("run_command", command="grep -r heron ."),
        call("run_python", code="import glob; glob.glob('**', recursive=True)"),
    ],
    ids=lambda look: look["tool_name"],
)
def test_nothing_else_is_seen(folder, look):
    model = Recorder([look, answer()])
    (found,) = results(Agent(model, workspace=folder).stream("Look at @a.md and @docs/c.md"))
    assert "docs/c.md" in found.content and "protected" not in found.content
    assert not [word for word in ("b.md", "wages", "private", "4711") if word in model.prompt()]


@pytest.mark.parametrize(
    "attempt",
    [
        call("read_file", path="b.md"),
        call("query_database", sql="SELECT * FROM wages"),
        call("query_database", sql="SELECT * FROM 'docs/wages.csv'"),
        call("write_file", path="b.md", content="x"),
        call("move_files", pattern="a.md", to="b.md"),
        call("move_files", pattern="docs", to="papers"),
        call("delete_files", pattern="private"),
        call("run_python", code="open('b.md', 'w').write('x')"),
    ],
)
def test_nothing_else_is_read_or_changed(folder, attempt):
    before = contents(folder)
    agent = Agent(ScriptedModel([attempt, answer()]), workspace=folder, approver=yes)
    (refused,) = results(agent.stream("Do the job.", files=["a.md", "docs/c.md"]))
    assert refused.status == "error" and contents(folder) == before
    assert "diary" not in refused.message and "4711" not in refused.message


def test_a_strategy_is_shown_only_the_given_files(folder):
    model = Actor([answer()], intent="search_files.", read="heron")
    Agent(model, workspace=folder).run("Which bird is it about?", files=["a.md"])
    shown = str(dict(model.prompts))
    assert "a.md" in model.prompts["intent"][0] and "heron" in shown
    assert not [word for word in ("c.md", "wages", "diary", "4711") if word in shown]


def test_new_files_are_made_and_read_again_also_in_a_folder_left_out(folder):
    code = "import os; os.makedirs('private', exist_ok=True); open('private/x.md', 'w').write('x')"
    actions = [
        call("run_python", code=code),
        call("write_file", path="docs/y.md", content="y"),
        call("list_files", pattern="**/*"),
        answer(),
    ]
    agent = Agent(ScriptedModel(actions), workspace=folder, approver=yes)
    listing = results(agent.stream("Work on @a.md"))[-1].content
    assert "private/x.md" in listing and "docs/y.md" in listing and "diary" not in listing
    assert contents(folder).keys() - FILES.keys() == {"private/x.md", "docs/y.md"}


@pytest.mark.parametrize(("files", "status"), [(None, "ok"), (["a.md"], "error")])
def test_it_holds_on_resume_and_an_answer_adds_only_to_marked_files(folder, files, status):
    reads = [call("read_file", path=name) for name in ("new.md", "b.md", "docs/c.md")]
    actions = [call("write_file", path="new.md", content="x"), ASK, *reads, answer()]
    agent = Agent(ScriptedModel(actions), workspace=folder, approver=yes)
    waiting = agent.run("Work on @a.md", files=files)
    found = results(agent.stream_resumed(waiting.run_id, answer="Use @b.md."))
    assert [one.status for one in found][:2] == ["ok", status]
    assert all(one.status == "error" for one in found[2:])


@pytest.mark.parametrize("later", [False, True])
def test_what_is_said_at_a_review_adds_no_file(folder, later):
    actions = [call("write_file", path="new.md", content="x"), answer()]
    model = ScriptedModel([*actions, call("read_file", path="b.md"), answer()])
    replies = ["Use @b.md.", True]
    agent = Agent(model, workspace=folder, approver=None if later else lambda _: replies.pop(0))
    result = agent.run("Work on @a.md", job="look_up")
    result = agent.resume("last", answer=replies[0]) if later else result
    assert result.calls[-1].error.error_code == "not_allowed"


def test_it_holds_for_one_run(folder):
    agent = Agent(ScriptedModel([call("read_file", path="b.md"), answer()]), workspace=folder)
    first = asyncio.run(agent.arun("Look.", files=[]))
    with Journal() as journal:
        assert results(journal.events(first.run_id))[0].error_code == "not_allowed"
    assert results(agent.stream("Look."))[0].status == "ok"


def test_a_queued_run_keeps_its_files(folder):
    (run_id,) = submit("Look.", folder, files=["a.md"])
    agent = Agent(ScriptedModel([call("read_file", path="b.md"), answer()]), workspace=folder)
    assert results(agent.stream_resumed(run_id))[0].error_code == "not_allowed"
