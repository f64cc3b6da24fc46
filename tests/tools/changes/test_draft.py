import os
import random
import shutil
import sqlite3
from contextlib import closing

import docx
import openpyxl
import pytest

from onbelay import Permissions, Workspace, builtin_tools, tool
from onbelay.tools.access.redaction import Redaction
from onbelay.tools.access.sandbox_settings import Sandbox
from onbelay.tools.calling.budget import Budget
from onbelay.tools.calling.calls import Call
from onbelay.tools.calling.policy import Policy
from onbelay.tools.calling.results import ResultPipeline, Store
from onbelay.tools.changes.apply import Conflict, apply
from onbelay.tools.changes.approval import classify
from onbelay.tools.changes.change_set import Blobs
from onbelay.tools.documents.cache import Converter
from onbelay.tools.files.paths import Paths
from onbelay.tools.runner import Runner
from onbelay.tools.services import Services
from tests.scripts import contents, fill

TOOLS = {one.name: one for one in builtin_tools()}
LARGE = "n\n" + "1\n" * 100


class Bench:
    """Runs the real tools. With `direct`, each call's changes are applied at once."""

    def __init__(self, root, state, direct=False, permissions=None, **limits):
        self.root, self.blobs, self.direct, self.sets = root, Blobs(state / "blobs"), direct, []
        self.paths = Paths(root, permissions or Permissions(commands=["mv", "cat", "cp"]))
        self.draft = self.paths.start_draft(self.blobs, state / "draft")
        budget, redaction, results = Budget(4000, len), Redaction(), Store(state / "results")
        services = Services(
            *(state, budget, lambda: budget, results, None, None, None, lambda value: value),
            *(Sandbox(**limits), None, tuple, redaction, Converter(state), state, lambda: None),
        )
        pipeline = ResultPipeline(Policy(), redaction, budget, results)
        self.runner = Runner(self.paths, services, pipeline)

    def __call__(self, chosen, /, **arguments):
        """The result's text, or the error's code."""
        chosen = TOOLS.get(chosen, chosen)
        ran = self.runner.run(chosen, Call(tool_name=chosen.name, input=arguments))
        if ran.changes:
            self.sets.append(ran.changes)
            if self.direct:
                apply(self.root, ran.changes.changes, self.blobs)
                self.draft.clear()
            else:
                self.draft.add(ran.changes)
            self.runner.seen.wrote(ran.changes.changes, chosen.name == "write_file")
        result = ran.outcome.result
        return result.error_code if result.status == "error" else result.content

    def kinds(self):
        return [(kind, change.path, to) for kind, change, to in classify(self.draft.change_set())]

    def apply(self):
        changes = self.draft.change_set().changes
        apply(self.root, changes, self.blobs)
        self.draft.clear()
        return changes

    def undo(self, changes):
        apply(self.root, [change.reversed() for change in changes], self.blobs)


@pytest.fixture
def run(folder, home):
    return Bench(folder, home)


@pytest.fixture(autouse=True)
def low_limit(monkeypatch):
    monkeypatch.setattr("onbelay.tools.changes.change_set.LARGEST_HASHED_TO_MOVE", 100)


def tree(root):
    def state(path):
        if path.is_symlink():
            return path.readlink()
        return path.stat().st_mode, path.is_file() and path.read_bytes()

    return {path.relative_to(root).as_posix(): state(path) for path in root.rglob("*")}


def seed_folder(root):
    fill(root, {"a.csv": "n\n1\n2\n", "b.txt": "red\n", "d/a.csv": "n\n3\n", "d/e/c.txt": "red\n"})
    fill(root, {"d/.hid": "x\n", "big.txt": LARGE, "empty.txt": "", ".gitignore": "#\n"})
    (root / "b.txt").chmod(0o751)
    (root / "d/e").chmod(0o700)
    (root / "link.txt").symlink_to("b.txt")
    (root / "d/up.csv").symlink_to("../a.csv")


def random_call(pick, root, number):
    """Mostly on names that exist, so that the changes pile up."""
    folders = ["d", "d/e", "f", "f/g"]
    new = pick(["", "", *(f"{name}/" for name in folders)]) + pick(["a.csv", "b.txt", "c.txt"])
    names = sorted(tree(root))
    old = pick([name for name in names if (root / name).is_file()] or [new])
    any_old, any_new = pick(names or [new]), pick([new, new, *folders])
    scripts = [
        f"os.rename({any_old!r}, {any_new!r})",
        f"os.makedirs({pick(folders)!r})",
        f"os.chmod({old!r}, {pick([0o600, 0o644, 0o755])})",
        f"open({old!r}, 'a').write('{number}\\n')",
        f"shutil.copy({old!r}, {new!r})",
        f"shutil.rmtree({pick(folders)!r})",
    ]
    return pick(
        [
            ("write_file", {"path": new, "content": f"n\n{pick([1, 2, number])}\n"}),
            ("write_file", {"path": ".gitignore", "content": pick(["*.csv", "e/", "#"])}),
            ("edit_file", {"path": old, "old": "", "new": f"{number}\n"}),
            ("edit_file", {"path": old, "old": "red", "new": "tan"}),
            ("edit_file", {"path": old, "old": "tan", "new": "red"}),
            *[("move_files", {"pattern": any_old, "to": any_new})] * 4,
            ("copy_file", {"path": old, "to": new}),
            ("delete_files", {"pattern": any_old}),
            ("run_python", {"code": f"import os, shutil\n{pick(scripts)}"}),
        ]
    )


def sights(run, root):
    files = [name for name in tree(root) if (root / name).is_file()]
    small = [name for name in files if (root / name).stat().st_size < 100]
    head, *rows = run("list_files").split("\n")
    return {
        "listing": (head.partition("Newest")[0], rows),
        "entries": [name for name, _ in run.paths.entries(everything=True)],
        "reads": {name: run("read_file", path=name) for name in ["a.csv", "f/b.txt", *small]},
    }


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2, 3])
def test_a_draft_looks_and_ends_as_the_same_changes_made_for_real(tmp_path, seed):
    pick, roots = random.Random(seed).choice, [tmp_path / "drafted", tmp_path / "real"]
    for root in roots:
        root.mkdir()
        seed_folder(root)
    drafted = Bench(roots[0], tmp_path / "one")
    real, start = Bench(roots[1], tmp_path / "two", direct=True), tree(roots[0])
    for number in range(16):
        name, arguments = random_call(pick, real.root, number)
        print(name, arguments)
        assert drafted(name, **arguments) == real(name, **arguments)
        assert sights(drafted, real.root) == sights(real, real.root)
        if number == 8:
            shutil.rmtree(tmp_path / "one/draft", ignore_errors=True)
    for name, arguments in [
        ("query_database", {"sql": "SELECT count(*), max(n) FROM '**/a.csv'"}),
        ("search_files", {"query": "red"}),
    ]:
        assert drafted(name, **arguments) == real(name, **arguments)
    resumed = Bench(drafted.root, tmp_path / "one")
    for changes in drafted.sets:
        resumed.draft.add(changes)
    assert sights(resumed, real.root) == sights(real, real.root)
    assert tree(drafted.root) == start
    applied = resumed.apply()
    assert tree(drafted.root) == tree(real.root)
    assert sights(resumed, real.root) == sights(real, real.root)
    resumed.undo(applied)
    assert tree(drafted.root) == start


def test_changes_that_cancel_out_leave_nothing(run, folder):
    fill(folder, {"a.txt": "red\n", "big.txt": LARGE})
    run("write_file", path="new/b.txt", content="x")
    run("edit_file", path="a.txt", old="red", new="tan")
    run("move_files", pattern="big.txt", to="huge.txt")
    assert run.draft and run("read_file", path="huge.txt").startswith("n\n1")
    run("move_files", pattern="huge.txt", to="big.txt")
    run("edit_file", path="a.txt", old="tan", new="red")
    run("delete_files", pattern="new")
    assert not run.draft and not run.draft.change_set().changes


def test_a_large_file_is_moved_twice_and_queried_without_a_copy(run, folder, home):
    fill(folder, {"big.dat": LARGE})
    inode = (folder / "big.dat").stat().st_ino
    run("move_files", pattern="big.dat", to="x/big.dat")
    run("read_file", path="x/big.dat")
    run("run_command", command="mv x/big.dat sales.csv")
    assert "100" in run("query_database", sql="SELECT count(*) FROM sales")
    assert ("move", "big.dat", "sales.csv") in run.kinds()
    assert run.paths.at("sales.csv").samefile(folder / "big.dat")
    run.apply()
    assert (folder / "sales.csv").stat().st_ino == inode and not (home / "blobs").exists()


def test_large_files_of_one_size_and_date_are_swapped(run, folder):
    fill(folder, start := {"a.txt": b"a" * 200, "b.txt": b"b" * 200})
    for name in start:
        os.utime(folder / name, (1, 1))
    for old, new in [("a", "c"), ("b", "a"), ("c", "b")]:
        run("move_files", pattern=f"{old}.txt", to=f"{new}.txt")
    applied = run.apply()
    assert contents(folder) == {"a.txt": start["b.txt"], "b.txt": start["a.txt"]}
    run.undo(applied)
    assert contents(folder) == start


@pytest.mark.parametrize("first", ["red\n", "red\n" * 100])
@pytest.mark.parametrize("then", ["edit_file", "delete_files"])
@pytest.mark.parametrize("moved", [False, True])
def test_a_file_that_the_user_edits_meanwhile_survives(run, folder, first, then, moved):
    fill(folder, {"a.txt": first})
    name = "b.txt" if moved else "a.txt"
    if moved:
        run("move_files", pattern="a.txt", to=name)
    else:
        run("edit_file", path=name, old="", new="one\n")
    fill(folder, {"a.txt": first + "mine\n"})
    run(then, **({"pattern": name} if "delete" in then else {"path": name, "old": "", "new": "2"}))
    with pytest.raises(Conflict):
        run.apply()
    assert contents(folder) == {"a.txt": f"{first}mine\n".encode()}


@pytest.mark.slow
def test_tables_are_read_anew_after_each_change_and_no_other_run_sees_them(run, folder, home):
    fill(folder, {f"m/{n}.csv": "item,price\nnail,1\n" for n in range(12)})
    book = openpyxl.Workbook()
    book.active.append(["item", "price"])
    book.active.append(["nail", 1])
    book.save(folder / "stock.xlsx")

    def totals(bench):
        sql = "SELECT (SELECT sum(price) FROM stock) + 100 * (SELECT sum(price) FROM m)"
        return bench("query_database", sql=sql).split()[-1]

    assert totals(run) == "1201"
    for expected in ("1302", "1403"):
        run("edit_table", path="stock.xlsx", sql="UPDATE stock SET price = price + 1")
        run("edit_table", path="m/3.csv", sql="UPDATE sheet SET price = price + 1")
        assert totals(run) == expected
    assert "m/3.csv" in run("query_database", sql="SELECT file FROM m WHERE price = 3")
    assert totals(Bench(folder, home)) == "1201"


def test_documents_and_databases_are_read_under_their_new_names(run, folder, home):
    word = docx.Document()
    word.add_paragraph("The boiler is old.")
    word.save(folder / "a.docx")
    with closing(sqlite3.connect(folder / "a.db")) as database:
        database.executescript("CREATE TABLE parts (n); INSERT INTO parts VALUES (41)")
    run("move_files", pattern="a.docx", to="b.docx")
    run("move_files", pattern="a.db", to="b.sqlite")
    assert "41" in run("query_database", sql="SELECT n FROM parts")
    assert run("read_file", path="b.docx") == "The boiler is old."
    run("edit_file", path="b.docx", old="old", new="new")
    assert "b.docx:1: The boiler is new" in run("search_files", query="boiler")
    assert Bench(folder, home)("read_file", path="a.docx") == "The boiler is old."


def test_scripts_and_tests_see_the_draft(run, folder):
    fill(folder, {"cart.py": "TOTAL = 1\n", "test_old.py": "assert False\n"})
    run("edit_file", path="cart.py", old="1", new="2")
    run("delete_files", pattern="test_old.py")
    test = "import cart\ndef test_it():\n    assert cart.TOTAL == 2\n"
    run("write_file", path="test_cart.py", content=test)
    assert run("run_tests").startswith("Passed.")
    run("run_python", code="import os; os.chmod('test_cart.py', 0o755)")
    run.apply()
    assert (folder / "test_cart.py").stat().st_mode & 0o777 == 0o755


def test_tests_say_that_they_cannot_see_a_change_to_the_projects_packages(run, folder):
    fill(folder, {"node_modules/a.js": "1", "test_a.py": "def test_it(): pass"})
    run("edit_file", path="node_modules/a.js", old="1", new="2")
    assert "cannot see this run's changes to node_modules/a.js" in run("run_tests")


def test_code_in_a_workspace_too_large_to_copy_never_reads_replaced_content(folder, home):
    fill(folder, {"first.txt": "old", "second.txt": "same"})
    run = Bench(folder, home, copy_files=1)
    run("edit_file", path="first.txt", old="old", new="new")
    assert run("run_command", command="cat first.txt") == "too_large"
    assert run("run_command", command="cat *") == "too_large"
    said = run("run_command", command="cat second.txt")
    assert "same" in said and "cannot see this run's changes to first.txt" in said


def test_the_rules_for_names_hold_for_drafted_ones(folder, home):
    fill(folder, {"a.log": "x", "b.txt": "x", "keep/secret.txt": "x"})
    run = Bench(folder, home, permissions=Permissions(protected=["secret.txt"]))
    for name in (".notes/n.txt", "env/pyvenv.cfg", "env/lib.txt", "keep/new.txt"):
        run("write_file", path=name, content="x")
    run("write_file", path=".gitignore", content="*.log")
    listing = run("list_files")
    assert [row.split()[0] for row in listing.split("\n")[2:]] == ["b.txt", "keep/new.txt"]
    assert "6 files left out" in listing
    assert run("move_files", pattern="b.txt", to="new/secret.txt") == "protected"
    assert run("move_files", pattern="keep", to="new") == "protected"


def test_an_edit_shows_through_the_other_name_of_a_file(run, folder):
    fill(folder, {"a.txt": "1"})
    (folder / "b.txt").hardlink_to(folder / "a.txt")
    run("edit_file", path="a.txt", old="1", new="2")
    run("edit_file", path="b.txt", old="2", new="3")
    assert run("read_file", path="a.txt") == "3"
    applied = run.apply()
    assert contents(folder) == {"a.txt": b"3", "b.txt": b"3"}
    run.undo(applied)
    assert contents(folder) == {"a.txt": b"1", "b.txt": b"1"}


def test_a_tool_of_the_users_own_sees_the_draft(run, folder):
    @tool(risk="read", pure=True)
    def gather(workspace: Workspace) -> str:
        """Join the notes."""
        return "+".join(map(workspace.read_text, workspace.glob("**/*.txt")))

    fill(folder, {"a.txt": "1", "b.txt": "2"})
    assert run(gather) == "1+2"
    run("delete_files", pattern="a.txt")
    run("write_file", path="d/cafe\u0301.txt", content="3")
    assert run(gather) == "2+3" and run("read_file", path="d/caf\u00e9.txt") == "3"


def test_where_case_is_ignored_two_spellings_are_one_file(folder, home, monkeypatch):
    monkeypatch.setattr("onbelay.tools.changes.draft._ignores_case", lambda root: True)
    fill(folder, {"Plan.txt": "1"})
    run = Bench(folder, home)
    run("edit_file", path="Plan.txt", old="1", new="2")
    run("edit_file", path="plan.TXT", old="2", new="3")
    assert run("read_file", path="PLAN.txt") == "3" and list(run.paths.files()) == ["Plan.txt"]
    assert run.kinds() == [("edit", "Plan.txt", "Plan.txt")]
    run("move_files", pattern="Plan.txt", to="other.txt")
    assert run("move_files", pattern="other.txt", to="plan.txt") == "exists"


def test_a_link_is_replaced_by_a_folder(run, folder):
    fill(folder, {"real/a.txt": "real"})
    (folder / "link").symlink_to("real")
    start = tree(folder)
    run("run_python", code="import os; os.unlink('link')")
    assert run("read_file", path="link/a.txt") == "not_found"
    run("write_file", path="link/a.txt", content="new")
    applied = run.apply()
    assert contents(folder) == {"real/a.txt": b"real", "link/a.txt": b"new"}
    run.undo(applied)
    assert tree(folder) == start
