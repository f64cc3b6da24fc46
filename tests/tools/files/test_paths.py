import random

import pytest

from onbelay import Permissions, SetupError, ToolError
from onbelay.tools.files.paths import Paths
from tests.scripts import answer, call, contents, fill, play, use


@pytest.fixture
def traps(folder):
    fill(folder.parent, {"outside/secret.txt": "HIDDEN", "work2/secret.txt": "HIDDEN"})
    fill(folder, {"a/b.txt": "fine", ".env": "HIDDEN", ".git/config": "HIDDEN", "k.PEM": "HIDDEN"})
    (folder / "out").symlink_to(folder.parent / "outside")
    (folder / "env").symlink_to(".env")
    (folder / "a/up").symlink_to("..")
    (folder / "loop").symlink_to("loop")
    return folder


@pytest.mark.slow
def test_no_path_leads_to_what_is_hidden(traps):
    parts = ["..", ".", "a", "up", "out", "env", ".env", ".git", "config", "secret.txt", "b.txt"]
    parts += ["outside", "work", "work2", "loop", "", "k.PEM", "\0", str(traps), "x" * 300]
    paths, chance, reached = Paths(traps, Permissions()), random.Random(0), set()
    for _ in range(20_000):
        given = chance.choice("/\\").join(chance.choices(parts, k=chance.randint(1, 4)))
        try:
            file = traps / paths.resolve(given)
        except ToolError:
            continue
        assert file.resolve().is_relative_to(traps), given
        if file.is_file():
            reached.add(file.read_text())
    assert reached == {"fine"}


def test_tools_see_nothing_hidden(traps):
    assert "HIDDEN" not in use(traps, "search_files", query="hidde").content
    assert (
        use(traps, "list_files").content == "1 file\n[3 files left out: 3 protected.]\na/b.txt 4 B"
    )
    for path in ("../outside/secret.txt", "out/secret.txt", "env", ".git/config"):
        assert use(traps, "read_file", path=path).status == "error"
        assert use(traps, "write_file", path=path, content="x").status == "error"
    assert set(contents(traps.parent).values()) == {b"HIDDEN", b"fine"}


def test_our_own_state_is_protected_inside_the_workspace(folder):
    actions = [call("read_file", path="state/journal.sqlite"), answer()]
    assert play(folder, actions, home=folder / "state")[1][0].error_code == "protected"


def test_allow_lists_for_paths_and_tools(folder):
    fill(folder, {"docs/a.txt": "one", "b.txt": "two"})
    permissions = Permissions(paths=["docs"], tools=["read_file"])
    reads = [call("read_file", path=path) for path in ("docs/a.txt", "b.txt")]
    _, results = play(folder, [*reads, call("list_files"), answer()], permissions=permissions)
    assert results[0].content == "one"
    assert [result.error_code for result in results[1:]] == ["not_allowed", "not_allowed"]


def test_a_workspace_may_lie_beside_our_state_but_not_in_it(home):
    fill(home, {"work/a.txt": "a", "runs/1/b.txt": "b", "evals/1/c.txt": "c"})
    assert use(home / "work", "run_python", code="print(open('a.txt').read())").content == "a"
    for inside in (home, home / "runs" / "1", home / "evals" / "1"):
        with pytest.raises(SetupError, match="own state"):
            use(inside, "list_files")
