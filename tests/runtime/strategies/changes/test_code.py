"""With the real sandbox and pytest."""

import subprocess
import sys

import pytest

from onbelay import Sandbox
from onbelay.tools.sandbox.confinement.choice import self_test
from tests.runtime.strategies.changes.acting import change, changed
from tests.scripts import answer, call, fill, play

pytestmark = pytest.mark.slow

BUG, FIX = "def twice(n):\n    return n + 2\n", "def twice(n):\n    return n * 2\n"
PROJECT = {
    "sums.py": BUG,
    "test_sums.py": "from sums import twice\n\n\ndef test_twice():\n    assert twice(3) == 6\n",
}


def patch(text, name="sums.py"):
    return f"It adds where it should multiply.\n\n{name}:\n```python\n{text}```"


def fix(folder, *patches, goal="Fix the bug, the tests fail", files=PROJECT, **options):
    fill(folder, files)
    replies = {"edit_kind": "fix_bug", "repair": list(patches)}
    return change(folder, goal, "edit_file.", options=options, **replies)


def test_a_patch_is_tried_before_it_applies_and_the_result_is_checked(folder):
    result, model, _ = fix(folder, patch(BUG.replace("2\n", "1\n")), patch(FIX))
    assert (changed(folder, PROJECT), result.checked) == ({"sums.py": FIX}, True)
    assert "assert 5 == 6" in model.prompts["repair"][0]
    assert "assert 4 == 6" in model.prompts["repair"][1]
    assert "the tests that failed now pass" in [item.source for item in result.evidence]


def test_if_no_patch_helps_nothing_changes(folder):
    result, model, _ = fix(folder, patch(BUG.replace("2\n", "1\n")))
    assert (result.status, changed(folder, PROJECT)) == ("gave_up", {})
    assert "After 4 attempts" in result.reason and len(model.prompts["repair"]) == 4


def test_the_grammar_has_no_room_for_changing_a_test(folder):
    with pytest.raises(AssertionError, match="repair"):
        fix(folder, patch("def test_twice():\n    pass\n", "test_sums.py"))


def test_a_script_that_crashes_is_mended_in_the_file_at_fault(folder):
    files = {"main.py": "import sums\nprint(sums.twice('a'))\n", "sums.py": BUG}
    result, *_ = fix(folder, patch(FIX), goal="main.py crashes", files=files, approver=bool)
    assert (changed(folder, files), result.checked) == ({"sums.py": FIX}, False)


def test_a_module_of_a_package_is_not_run_as_a_script(folder):
    start = "from . import rates\n\n"
    files = {"shop/__init__.py": "", "shop/rates.py": "", "shop/sums.py": start + BUG}
    fill(folder, files)
    replies = {"edit_kind": "fix_bug", "edit": start + FIX}
    _, model, _ = change(folder, "twice in the sums is wrong", "edit_file.", **replies)
    assert (changed(folder, files), model.prompts["repair"]) == ({"shop/sums.py": start + FIX}, [])


def test_a_name_changes_in_all_code_and_nowhere_else(folder):
    files = PROJECT | {"sums.py": f"{FIX}\n\ntwice_more = 1\n", "notes.md": "twice\n"}
    fill(folder, files)
    replies = {"edit_kind": "replace_all", "replace": 'Replace "twice" with "double"'}
    result, *_ = change(folder, "Call twice double", "edit_file.", pick="sums.py", **replies)
    assert changed(folder, files) == {
        "sums.py": files["sums.py"].replace("twice(", "double("),
        "test_sums.py": files["test_sums.py"].replace(" twice", " double"),
    }
    assert "The tests pass, as they did before" in result.answer and not result.checked


@pytest.mark.parametrize(
    ("new", "said"),
    [(FIX.replace("2", "3"), "These tests fail"), (FIX.replace("2", "None"), "TypeError")],
)
def test_an_edit_may_outdate_a_test_but_not_crash_it(folder, new, said):
    fill(folder, files := PROJECT | {"sums.py": FIX})
    result, *_ = change(folder, "Let twice triple", "edit_file.", edit=new)
    assert said in (result.answer or result.reason)
    assert changed(folder, files) == ({"sums.py": new} if result.answer else {})


def test_where_the_tests_cannot_run_the_answer_says_so(folder):
    fill(folder, PROJECT)
    replies = {
        "edit_kind": "fix_bug",
        "edit": FIX,
        "options": {"sandbox": Sandbox(backend="monty")},
    }
    result, *_ = change(folder, "twice is wrong", "edit_file.", **replies)
    assert (changed(folder, PROJECT), result.checked) == ({"sums.py": FIX}, False)
    assert "The tests could not be run" in result.answer


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_the_users_command_has_the_projects_environment_and_no_more(folder, tmp_path, backend):
    assert self_test(backend) is None
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / ".venv"], check=True)
    fill(next(folder.glob(".venv/lib/*/site-packages")), {"only_here.py": "print('found')"})
    fill(tmp_path, {"outside.txt": "private"})
    fill(folder, {".env": "private"})
    command = f"cat {tmp_path}/outside.txt {folder}/.env; touch made .venv/lib/made; "
    sandbox = Sandbox(backend=backend, test_command=f"{command}python -c 'import only_here'")
    _, [ran] = play(folder, [call("run_tests"), answer()], sandbox=sandbox)
    assert ran.content.startswith("Passed.\nfound") and "private" not in ran.content
    assert not list(folder.rglob("made"))


def test_a_rewrite_that_drops_another_function_goes_back(folder):
    kept, old = "def half(n):\n    return n / 2\n\n\n", "def share(a, b):\n    return a / b\n"
    new = "def share(a, b):\n    if not b:\n        return 0\n    return a / b\n"
    fill(folder, {"sums.py": kept + old})
    change(
        folder,
        "share in sums.py gives 0 for no b",
        "edit_file. sums.py: write",
        edit=[new, kept + new],
    )
    assert changed(folder)["sums.py"] == kept + new
