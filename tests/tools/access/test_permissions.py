"""Patterns of paths, and what a read-only agent is offered."""

import shutil
import subprocess

import pytest

from onbelay import Agent, Permissions, ScriptedModel, SetupError, load_agent, tool
from onbelay.tools.files.paths import Paths
from tests.scripts import Recorder, answer, call, contents, fill, onbelay, play, script_file, use

FILES = [
    *("secret.txt", "a/secret.txt", "a/b/secret.txt", "a/b/c.log", "c.log", "a/keep.log"),
    *("private/x.txt", "a/private/y.txt", "b/private", "doc/a.md", "doc/sub/b.md", "a/doc/c.md"),
]


def visible(folder, **permissions):
    return set(Paths(folder, Permissions(**permissions)).files())


@pytest.mark.parametrize(
    "patterns",
    [
        *(["secret.txt"], ["/secret.txt"], ["**/secret.txt"], ["a/**/secret.txt"], ["a/*.log"]),
        *(["private"], ["private/"], ["/private"], ["doc/*.md"], ["doc/**"], ["?.log"]),
        *(["*.log", "!keep.log"], ["a/", "!a/keep.log"], ["a/*", "!a/keep.log"], ["[bc].*"]),
    ],
)
def test_protected_patterns_mean_what_they_do_to_git(folder, patterns):
    fill(folder, dict.fromkeys(FILES, "x"))
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    listing = ["git", "ls-files", "--others", *(f"--exclude={pattern}" for pattern in patterns)]
    kept = subprocess.check_output(listing, cwd=folder, text=True).split()
    shutil.rmtree(folder / ".git")
    assert visible(folder, protected=patterns) == set(kept) != set(FILES)


def test_protected_adds_to_the_built_in_list_which_is_opened_by_name(folder):
    fill(folder, dict.fromkeys([".env", ".env.example", "id_rsa", "private/a", "b"], "x"))
    assert visible(folder, protected=["private"]) == {"b"}
    assert visible(folder, protected=["!.env.example"]) == {".env.example", "private/a", "b"}


def test_a_pattern_protects_either_spelling_of_an_accent(folder):
    fill(folder, {"cafe\u0301/a": "x", "b": "x"})
    assert visible(folder, protected=["caf\u00e9"]) == {"b"}


def test_a_tool_file_can_import_a_package_called_lib(folder):
    own = "from lib.util import WORD\nfrom onbelay import tool\n@tool\ndef greet(): return WORD"
    fill(
        folder, {"own.py": own, "lib/util.py": "WORD = 'hi'", "a.toml": "tools.files = ['own.py']"}
    )
    assert onbelay("tools", "call", "greet", "--agent", "a.toml", cwd=folder).stdout == "hi\n"


def test_an_allow_list_starts_at_the_root(folder):
    fill(folder, dict.fromkeys(FILES, "x"))
    assert visible(folder, paths=["doc", "!doc/sub"]) == {"doc/a.md"}
    assert visible(folder, paths=["*.md"]) == {"doc/a.md", "doc/sub/b.md", "a/doc/c.md"}


@pytest.mark.parametrize("key", ["paths", "protected"])
@pytest.mark.parametrize(
    "pattern", [".", "~/secret.txt", "../x", "", "# x", "*.{{a,b}}", "a\\b", "{root}/x"]
)
def test_a_pattern_that_cannot_match_is_an_error(folder, key, pattern):
    with pytest.raises(SetupError, match="matches no path"):
        visible(folder, **{key: [pattern.format(root=folder)]})


def test_a_search_says_how_many_files_it_left_out(folder):
    fill(folder, dict.fromkeys([".env", "venv/a.py", "venv/lib/b.py", "c.txt"], "x"))
    for query in ("x", "nothing"):
        found = use(folder, "search_files", query=query).content
        assert "3 files left out: 1 protected, 2 in venv/" in found


def test_a_read_only_agent_is_offered_only_tools_that_say_that_they_read(folder):
    fill(folder, {"a.txt": "x"})

    @tool
    def tidy() -> str:
        (folder / "a.txt").unlink()
        return "tidied"

    @tool(risk="read")
    def look() -> str:
        return "seen"

    model = Recorder([call("tidy"), call("look"), answer()])
    Agent(model, [tidy, look], folder, permissions=Permissions(read_only=True)).run("Go.")
    assert (model.allows(0, call("tidy")), model.allows(0, call("look"))) == (False, True)
    assert contents(folder) == {"a.txt": b"x"}
    assert play(folder, [call("tidy"), answer()], tools=[tidy])[1][0].content == "tidied"


def test_a_tilde_is_the_home_and_the_agents_own_files_stay_protected(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder.parent))
    names = ("a.toml", "b.txt", "own.py", "./b.txt", "helper.py")
    reads = [call("read_file", path=name) for name in names]
    model = script_file(folder.parent / "s", [call("greet"), *reads, answer()])
    own = "import helper\nfrom onbelay import tool\n@tool\ndef greet(): return helper.WORD"
    described = f'model = "{model}"\nmemory = false\n[tools]\nbuiltin = true\nfiles = ["own.py"]'
    fill(folder, {"a.toml": described, "own.py": own, "helper.py": "WORD = 'hi'", "b.txt": "b"})
    with load_agent("~/work/a.toml", "~/work") as agent:
        results = [e.outcome.result for e in agent.stream("Go.") if e.type == "call_finished"]
    found = [getattr(one, "content", None) or one.error_code for one in results]
    assert found == ["hi", "protected", "b", "protected", "b", "protected"]
    done = onbelay("run", "Go.", "--agent=~/work/a.toml", "--workspace=~/work")
    assert (done.returncode, done.stderr.count("is protected")) == (0, 3)


def test_a_workspace_whose_path_is_not_text_is_refused(folder):
    (bad := folder / "caf\udce9").mkdir()
    with pytest.raises(SetupError, match="not valid text"):
        Agent(ScriptedModel([]), workspace=bad)
