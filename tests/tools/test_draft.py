import os
import random
import shutil

import pytest

from onbelay import Permissions, builtin_tools
from onbelay.tools.budget import Budget
from onbelay.tools.calls import Call
from onbelay.tools.changes.apply import apply
from onbelay.tools.changes.approval import classify
from onbelay.tools.changes.change_set import LARGEST_HASHED_TO_MOVE, Blobs
from onbelay.tools.documents.converter import Converter
from onbelay.tools.paths import Paths
from onbelay.tools.policy import Policy
from onbelay.tools.redaction import Redaction
from onbelay.tools.results import Pipeline, Store
from onbelay.tools.runner import Runner
from onbelay.tools.sandbox_settings import Sandbox
from onbelay.tools.services import Services
from tests.scripts import fill

TOOLS = {one.name: one for one in builtin_tools()}
LARGE = "n\n" + "1\n" * LARGEST_HASHED_TO_MOVE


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
        pipeline = Pipeline(Policy(), redaction, budget, results)
        self.runner = Runner(self.paths, self.blobs, services, pipeline)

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
            self.runner.sightings.wrote(ran.changes.changes, chosen.name == "write_file")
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
    small = [name for name in files if (root / name).stat().st_size < 1000]
    head, *rows = run("list_files").split("\n")
    return {
        "listing": (head.partition("Newest")[0], rows),
        "entries": [name for name, _ in run.paths.entries(everything=True)],
        "reads": {name: run("read_file", path=name) for name in ["a.csv", "f/b.txt", *small]},
    }


@pytest.mark.parametrize(
    "seed", range(int(os.environ.get("DRAFT_FROM", 0)), int(os.environ.get("DRAFT_TO", 4)))
)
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
