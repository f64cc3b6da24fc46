"""What code in the sandbox can read and run, and what it is told when it fails."""

import io
import sqlite3
from contextlib import closing

import docx
import openpyxl
import pytest

from onbelay import Permissions, Sandbox
from tests.scripts import answer, call, contents, fill, pdf, play, use, yes
from tests.tools.sandbox.test_conformance import NATIVE, run, shell, usable

pytestmark = pytest.mark.slow

IMPORT = "from onbelay_files import query, read_table, read_text\n"
PROJECT = {
    "shop/__init__.py": "",
    "shop/prices.py": "def net(gross):\n    return gross / RATES['vat']\n\nRATES = {}\n",
    "tests/test_net.py": "from shop.prices import net\ndef test_net():\n    assert net(2) == 1\n",
    "tests/test_other.py": "def test_other():\n    assert True\n",
}


@pytest.fixture(params=NATIVE)
def native(request):
    return usable(request.param)


def fill_with_every_kind(folder):
    word, book = docx.Document(), openpyxl.Workbook()
    word.add_paragraph("Refunds take 14 days.")
    word.save(folder / "policy.docx")
    for row in [["Stock list"], [], ["item", "count"], ["nail", 2], ["bolt", "=B4*3"]]:
        book.active.append(row)
    book.save(folder / "stock.xlsx")
    with closing(sqlite3.connect(folder / "crm.db")) as database, database:
        database.execute("CREATE TABLE clients AS SELECT 7 AS id, 'Ana' AS name")
    sales = "Day;Zip;Netto\n30.01.2026;01067;1.200,50\n02.02.2026;80331;3,25\nTotal;;1.203,75\n"
    fill(folder, {"in/sales.csv": sales.encode("cp1252"), "rent.pdf": pdf("Rent is due")})


def test_code_gets_the_text_and_tables_that_the_tools_give(folder, native):
    fill_with_every_kind(folder)
    names = ["policy.docx", "stock.xlsx", "crm.db", "rent.pdf", "in/sales.csv"]
    texts = [use(folder, "read_file", path=name).content for name in names]
    code = f"""{IMPORT}
assert [read_text(name) for name in {names}] == {texts}
sales = read_table("sales")
assert sales.equals(read_table("in/sales.csv")) and sales.Netto.sum() == 1203.75
assert list(sales.Zip) == ["01067", "80331"] and list(sales.Day.dt.month) == [1, 2]
assert list(read_table("stock.xlsx")["count"]) == [2, 6]
open("new.csv", "w").write("id,due\\n7,5\\n")
print(query("SELECT name, due FROM clients JOIN new USING (id)").values.tolist())
"""
    result = run(folder, native, code, seconds=120)
    assert result.status == "ok", result.message
    assert result.content.startswith("[['Ana', 5]]\n") and "[Created new.csv.]" in result.content


def test_what_is_in_doubt_is_not_guessed(folder, native):
    fill(folder, {"t.csv": "day,paid\n01/02/2026,€5\n03/04/2026,$7\n"})
    code = f"{IMPORT}print(read_table('t').values.tolist())\nquery('SELECT month(day) FROM t')"
    said = run(folder, native, code, seconds=120).message
    assert "01/02/2026" in said.partition("Printed")[2] and "day is text" in said
    assert "paid is text" in said and "query_database first" in said


@pytest.mark.parametrize("copy_files", [100, 1], ids=["copied", "read-only"])
def test_the_module_shows_no_secret_and_no_protected_file(folder, native, copy_files):
    word = docx.Document()
    word.add_paragraph("password = sesame-4417")
    word.save(file := io.BytesIO())
    users = "name,password\nana,sesame-4417\n"
    fill(folder, {"a.docx": file.getvalue(), "users.csv": users, "old/users.csv": "x\nsesame\n"})
    code = f"""{IMPORT}
print(read_text("a.docx")[::-1], read_table("users").password[0][::-1])
read_text("old/users.csv")
"""
    options = {
        "permissions": Permissions(protected=["old"]),
        "sandbox": Sandbox(backend=native, copy_files=copy_files, seconds=120),
    }
    said = play(folder, [call("run_python", code=code), answer()], **options)[1][0].message
    assert said.count("[REDACTED]"[::-1]) == 2 and "emases" not in said and "sesame" not in said


def test_a_placeholder_from_the_module_is_not_written(folder, native):
    fill(folder, {"a.ini": "password = sesame-4417\n"})
    code = f"{IMPORT}open('b.txt', 'w').write(read_text('a.ini').split()[-1])"
    assert run(folder, native, code).error_code == "would_lose_content"


def test_scripts_and_pytest_run_and_leave_no_litter(folder, native):
    fill(folder, PROJECT | {"make.py": "import shop.prices\nopen('out.txt', 'w').write('x')"})
    command = "python make.py && cd tests && pytest -q test_other.py | tail -1"
    assert "1 passed" in shell(folder, native, command).content
    code = """import subprocess, sys, docx, pptx, shop.prices
for python in (sys.executable, "python3"):
    subprocess.run([python, "-c", "import openpyxl, onbelay_files, shop"], check=True)"""
    assert run(folder, native, code).status == "ok"
    assert {path.name for path in folder.iterdir()} == {"shop", "tests", "make.py", "out.txt"}
    assert contents(folder).keys() == {*PROJECT, "make.py", "out.txt"}


def test_what_a_script_of_the_workspace_prints_is_redacted(folder, native):
    script = "print(open('db.ini').read().split()[-1])"
    fill(folder, {"db.ini": "password = sesame\n", "show.py": script})
    assert shell(folder, native, "python show.py").content == "[REDACTED]"
    assert run(folder, native, "import show").content == "[REDACTED]"


def test_touch_makes_a_file(folder, native):
    run(folder, native, "from pathlib import Path\nPath('a').touch()\nPath('a').touch()")
    shell(folder, native, "touch a b")
    assert contents(folder) == {"a": b"", "b": b""}


def test_a_script_that_fails_silently_changes_nothing(folder, native):
    fill(folder, {"half.py": "open('out.txt', 'w').write('x')\nraise SystemExit(1)"})
    assert shell(folder, native, "python half.py").error_code == "command_failed"
    assert contents(folder).keys() == {"half.py"}


def test_an_error_shows_the_line_that_matters(folder, native):
    fill(folder, PROJECT | {"go.py": "import json\nprint('a\\n' * 999)\njson.loads('{')"})
    said = run(folder, native, "from shop.prices import net\nnet(3)").message
    assert said.startswith(
        "Line 2: net(3)\nshop/prices.py, line 2: return gross / RATES['vat']\nKeyError: 'vat'"
    )
    said = run(folder, native, "raise ValueError('The cause. ' + 'detail\\n' * 999)").message
    assert "ValueError: The cause." in said
    said = shell(folder, native, "python go.py").message
    assert 'go.py", line 3' in said and "JSONDecodeError" in said and "decoder.py" not in said
    said = shell(folder, native, "python -m pytest -q").message
    assert "KeyError" in said and "1 failed, 1 passed" in said


def test_tests_can_be_chosen_and_many_failures_fit_a_result(folder):
    assert use(folder, "run_tests").content.startswith("Not run:")
    many = "".join(f"def test_{n}():\n    assert {n} == -1\n" for n in range(60))
    fill(folder, PROJECT | {"tests/test_many.py": many})
    actions = [call("run_tests"), call("run_tests", only="tests/test_other.py"), answer()]
    every, chosen = (result.content for result in play(folder, actions, approver=yes)[1])
    assert every.startswith("Failed.") and "assert 0 == -1" in every and "[Cut" not in every
    assert every.endswith("61 failed, 1 passed") and chosen == "Passed.\n1 passed"
