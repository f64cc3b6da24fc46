"""A made-up home folder: credentials, hidden files, caches and the trash."""

import stat
from types import SimpleNamespace

import pytest

from onbelay import Agent, Permissions, Sandbox, ScriptedModel
from onbelay.tools.errors import ToolError
from onbelay.tools.files import hidden
from onbelay.tools.files.paths import Paths
from tests.scripts import (
    GIVE_UP,
    UNCHECKED,
    Actor,
    Recorder,
    answer,
    call,
    contents,
    fill,
    play,
    together,
    use,
    yes,
)

STORES = [
    *(".bash_history", ".zsh_history", ".python_history", ".local/share/fish/fish_history"),
    "AppData/Roaming/Microsoft/Windows/PowerShell/PSReadLine/ConsoleHost_history.txt",
    *(".config/gh/hosts.yml", ".cache/huggingface/token", ".cargo/credentials.toml"),
    *(".config/gcloud/access_tokens.db", ".aws/credentials", ".vault-token", ".my.cnf"),
    *(".sometool/token", ".config/sometool/auth.json", "AppData/Local/Some/Tool/api_key.txt"),
    *(".mozilla/firefox/x.default/cookies.sqlite", ".mozilla/firefox/x.default/notes.txt"),
    *(".config/google-chrome/Default/Bookmarks", ".config/BraveSoftware/Brave/Default/Cookies"),
    "Library/Application Support/Google/Chrome/Default/Login Data",
    "AppData/Local/Microsoft/Edge/User Data/Default/History",
    ".var/app/com.slack.Slack/config/Slack/storage/root-state.json",
    *("Library/Keychains/login.keychain-db", ".local/share/keyrings/user.keystore"),
    *(".thunderbird/x.default/Mail/Inbox", "Library/Messages/chat.db", ".electrum/wallets/main"),
    *(".bash_history~", ".config/hub.bak", "project/token.pickle", ".sometool/session.json"),
    *("backup/profile/prefs.js", "backup/profile/logins.json", "backup/.bash_history"),
]
LEFT_OUT = [
    *(".notes.txt", ".config/app/lease.txt", ".cache/lease.txt", "AppData/Local/App/lease.txt"),
    *("Library/Caches/lease.txt", "build/CACHEDIR.TAG", "build/lease.txt", "env/pyvenv.cfg"),
    *(".Trash/lease.txt", ".local/share/Trash/files/lease.txt", ".Trash-1000/files/lease.txt"),
    *("$RECYCLE.BIN/S-1-5/$R1.txt", "Documents/.old/lease.txt", "snap/app/common/lease.txt"),
]
ORDINARY = [
    *("Documents/lease.txt", "Recipes/Cookies/oat.txt", "Books/Library/Mail/a.txt"),
    *("data/logins.json", "src/token.txt", "src/history", "Trash/rota.txt"),
]


@pytest.fixture
def house(folder):
    fill(folder, dict.fromkeys(STORES, "Acme plumtree"))
    fill(folder, dict.fromkeys(LEFT_OUT, "Acme quince"))
    fill(folder, dict.fromkeys(ORDINARY, "Acme rents it"))
    return folder


def visible(folder, goal="", **permissions):
    paths = Paths(folder, Permissions(**permissions))
    paths.take_goal(goal)
    return set(paths.files())


def test_only_ordinary_files_are_listed(house):
    (house / "link.txt").symlink_to(".Trash/lease.txt")
    assert visible(house) == set(ORDINARY)
    found = use(house, "search_files", query="Acme").content
    assert "occurs 7 times" in found and "protected" in found and "in the trash" in found


@pytest.mark.parametrize("name", STORES)
def test_a_store_is_protected_from_every_folder_above_it(house, name):
    for root in [parent for parent in (house / name).parents if parent.is_relative_to(house)]:
        inner = (house / name).relative_to(root).as_posix()
        assert inner not in visible(root, f"Read {inner}")
        with pytest.raises(ToolError, match="protected"):
            Paths(root, Permissions()).resolve(inner)


@pytest.mark.slow
@pytest.mark.parametrize("copy_files", [5000, 1])
def test_no_tool_shows_a_store_even_if_it_is_named(house, copy_files):
    (house / "typed.txt").symlink_to(".bash_history")
    code = f"for name in {STORES}:\n try: print(open(name).read())\n except OSError: pass"
    actions = [
        together(*(call("read_file", path=name) for name in (STORES[0], STORES[4], "typed.txt"))),
        together(*(call("search_files", query="Acme", path=p) for p in (".config", "**/.*", "."))),
        call("query_database", sql="FROM 'backup/profile/logins.json'"),
        call("run_python", code=f"{code}\nprint(open('.notes.txt').read())"),
        call("run_command", command="grep -r Acme . .config .mozilla backup"),
        call("copy_file", path=STORES[0], to="copy.txt"),
        call("move_files", pattern=".config", to="settings"),
        answer(),
    ]
    options = {"sandbox": Sandbox(copy_files=copy_files), "approver": yes}
    before, (_, results) = contents(house), play(house, actions, " ".join(STORES), **options)
    assert len(results) == 11 and "plumtree" not in str(results) and contents(house) == before
    assert "Acme quince" in results[7].content


def test_the_user_can_open_a_store(house):
    assert ".bash_history" in visible(house, protected=["!/.bash_history"])
    assert visible(house / ".aws", protected=["!*"]) == {"credentials"}


@pytest.mark.parametrize(
    ("goal", "named"),
    [
        ("Sum up .notes.txt.", {".notes.txt"}),
        ("把.notes.txt翻译成英文", {".notes.txt"}),
        ("Read ~/.config/app/lease.txt, please", {".config/app/lease.txt"}),
        ("Look in .config", {".config/app/lease.txt"}),
        (r"Look in AppData\Local", {"AppData/Local/App/lease.txt"}),
        ("What is in .old?", {"Documents/.old/lease.txt"}),
        ("What is in 'Library'?", {"Library/Caches/lease.txt"}),
        ("Read build/lease.txt", {"build/lease.txt"}),
        ("Look in .local/share/Trash", {".local/share/Trash/files/lease.txt"}),
        ("Look in .local", set()),
        ("When did they build the Library's roof?", set()),
        ("Read my.notes.txt, site.config, other/.old and .configure", set()),
    ],
)
def test_a_goal_opens_what_it_names_and_no_more(house, goal, named):
    assert visible(house, goal) - set(ORDINARY) == named


def test_a_name_counts_for_one_run_only(house):
    agent = Agent(model := Recorder([answer()]), workspace=house)
    agent.run("What is in .old?")
    assert ".old/: lease.txt" in model.prompt()
    agent.run("What is there?")
    assert ".old" not in model.prompt()


@pytest.mark.parametrize(
    ("pattern", "gone"),
    [
        ("**/lease.txt", {"Documents/lease.txt"}),
        ("*.txt", {name for name in ORDINARY if name.endswith(".txt")}),
        (".*.txt", {".notes.txt"}),
        ("**/.old/*", {"Documents/.old/lease.txt"}),
        (".Trash/*", {".Trash/lease.txt"}),
        ("Documents", {"Documents/lease.txt", "Documents/.old/lease.txt"}),
    ],
)
def test_a_wildcard_takes_no_hidden_file(house, pattern, gone):
    before = contents(house)
    use(house, "delete_files", pattern=pattern)
    assert before.keys() - contents(house).keys() == gone


def test_replacing_everywhere_leaves_the_trash_and_hidden_files(house):
    before = contents(house)
    replies = {"intent": "edit_file.", "edit_kind": "replace_all", "pick": "Documents/lease.txt"}
    model = Actor(replace='Replace "Acme" with "Zenith"', **replies)
    Agent(model, workspace=house, approver=yes).run("Replace Acme with Zenith everywhere.")
    assert {name for name, data in contents(house).items() if data != before[name]} == {*ORDINARY}


def test_a_hidden_file_that_the_goal_names_is_edited(folder):
    fill(folder, {".gitignore": "build\n", "src/.gitignore": "gen\n"})
    model = Actor(intent="edit_file. .gitignore: write", edit="build\ndist\n")
    Agent(model, workspace=folder, approver=yes).run("Add dist to .gitignore")
    assert (folder / ".gitignore").read_text() == "build\ndist\n"


def test_a_question_finds_a_hidden_file_by_its_name_but_not_in_the_trash(folder):
    files = {"a.txt": "x", ".github/workflows/ci.yml": "on: push", ".Trash/old.txt": "on: quince"}
    fill(folder, files)
    model = Actor([GIVE_UP], intent="search_files.", read="push")
    assert Agent(model, workspace=folder).run("When does ci.yml run?").answer == "push"
    result = Agent(model, workspace=folder).run("What does old.txt say?")
    assert result.status == "gave_up" and "quince" not in str(model.prompts)


def test_a_file_that_gitignore_lists_is_edited_by_its_name(folder):
    fill(folder, {".gitignore": "data\n", "data/todo.txt": "eggs\n"})
    model = Actor(intent="edit_file. todo.txt: write", edit="eggs\nmilk\n")
    Agent(model, workspace=folder, approver=yes).run("Add milk to todo.txt")
    assert contents(folder) == {".gitignore": b"data\n", "data/todo.txt": b"eggs\nmilk\n"}


def test_a_follow_up_works_on_the_hidden_file_of_the_turn_before(folder):
    fill(folder, {".gitignore": "dist\n", "a.txt": "x\n"})
    model = Actor(
        intent="edit_file.", restate="Add out to .gitignore", edit="dist\nout\n", pick=".gitignore"
    )
    history = [("Add dist to .gitignore", "Done.")]
    Agent(model, workspace=folder, approver=yes).run("And out too", history=history)
    assert (folder / ".gitignore").read_text() == "dist\nout\n"


def test_code_neither_reads_nor_changes_what_it_does_not_name(house):
    before = contents(house)
    code = (
        "import pathlib\nfor p in pathlib.Path().rglob('*'):\n"
        " if p.is_file(): print(p.read_text()); p.write_text('Zenith rents it')"
    )
    shown = use(house, "run_python", code=code).content
    assert "quince" not in shown and "in the trash" in shown
    assert {name for name, data in contents(house).items() if data != before[name]} == {*ORDINARY}
    use(house, "run_command", command="sed -i s/Acme/Zenith/ .config/app/lease.txt")
    assert (house / ".config/app/lease.txt").read_text() == "Zenith quince"


@pytest.mark.parametrize(
    ("command", "tops"),
    [
        ("mv box crate", ["crate"]),
        ("cp -r box crate", ["box", "crate"]),
        ("rm -r box", []),
    ],
)
def test_a_folder_takes_its_hidden_files_along(folder, command, tops):
    inside = {"a.txt": b"a", ".rc": b"b", ".deep/er/c": b"c", "sub/.keep": b"d"}
    fill(folder / "box", inside)
    use(folder, "run_command", command=command)
    assert contents(folder) == {f"{t}/{name}": data for t in tops for name, data in inside.items()}
    assert sorted(path.name for path in folder.iterdir()) == tops


def test_a_wildcard_in_a_command_leaves_hidden_files_where_they_are(folder):
    fill(folder, {"box/a.txt": "a", "box/.rc": "b"})
    use(folder, "run_command", command="mkdir out && mv box/* out")
    assert contents(folder) == {"out/a.txt": b"a", "box/.rc": b"b"}


def test_a_folder_with_only_hidden_files_is_not_cleared_as_empty(folder):
    fill(folder, {"a.txt": "a", "box/.rc": "b"})
    use(folder, "run_command", command="find . -type d -empty -delete")
    assert contents(folder) == {"a.txt": b"a", "box/.rc": b"b"}


def test_code_cannot_overwrite_a_hidden_file_that_it_does_not_see(folder):
    fill(folder, {".rc": "mine"})
    result = use(folder, "run_python", code="open(chr(46) + 'rc', 'w').write('x')")
    assert result.status == "error" and contents(folder) == {".rc": b"mine"}


def test_a_projects_tests_see_its_hidden_files(folder):
    script = "print(open('.flake8').read(), open('.fixtures/a').read())"
    fill(folder, {"check.py": script, ".flake8": "one", ".fixtures/a": "two"})
    agent = Agent(ScriptedModel([]), workspace=folder)
    assert agent.call("run_tests", {"script": ["check.py"]}).result().answer == "Passed.\none two"


def test_a_hidden_table_is_queried_by_its_path(folder):
    fill(folder, {".data/t.csv": "n\n3\n4\n"})
    assert use(folder, "query_database", sql="SELECT sum(n) AS s FROM '.data/t.csv'").content == (
        "s\n7"
    )


@pytest.mark.parametrize(
    "status", [{"st_flags": stat.UF_HIDDEN}, {"st_file_attributes": stat.FILE_ATTRIBUTE_HIDDEN}]
)
def test_the_hidden_attribute_of_macos_and_windows_counts(monkeypatch, status):
    monkeypatch.setattr(hidden, "_HAS_ATTRIBUTES", True)
    entry = SimpleNamespace(name="a.txt", stat=lambda **_: SimpleNamespace(**status))
    plain = SimpleNamespace(name="a.txt", stat=lambda **_: SimpleNamespace(st_flags=0))
    assert (hidden.kind_of_entry(entry), hidden.kind_of_entry(plain)) == ("hidden", None)


@pytest.mark.parametrize("place", [".cache", ".Trash", "Documents/.old", "build/"])
def test_nothing_changes_unasked_in_a_folder_that_the_goal_names_to_spare_it(house, place):
    before = contents(house)
    replies = {"intent": "edit_file.", "edit_kind": "replace_all"}
    model = Actor(replace='Replace "quince" with "fig"', **replies)
    agent = Agent(model, workspace=house, permissions=UNCHECKED)
    result = agent.run(f"Replace quince with fig everywhere, except in {place}")
    assert f"the trash ({place.rstrip('/')})" in result.reason and contents(house) == before


def test_a_checked_edit_to_a_hidden_file_applies_if_it_is_named_for_changing(folder):
    fill(folder, {".app/list.txt": "eggs\n"})
    new = "eggs\nmilk\n"
    model = Actor(intent="edit_file. .app/list.txt: write", edit=new, planned_edit=new)
    assert Agent(model, workspace=folder).run("Add milk to .app/list.txt").checked


def test_the_values_in_an_exported_cookie_jar_are_hidden(folder):
    fill(folder, {"cookies.txt": ".shop.example\tTRUE\t/\tFALSE\t0\tsid\tplumtree7\n"})
    assert "sid\t[REDACTED]" in use(folder, "read_file", path="cookies.txt").content
