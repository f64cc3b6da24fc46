"""One suite for every backend. All that it aims at is made by the tests themselves."""

import os
import socket
import subprocess
import sys
import threading
import time

import psutil
import pytest
from pydantic import BaseModel

from onbelay import Agent, Permissions, Sandbox, ScriptedModel, ToolError, tool
from onbelay.runtime.strategies.answers import script
from onbelay.tools.sandbox.confinement import choice
from tests.scripts import answer, call, contents, fill, play, script_file, yes

NATIVE = {"linux": ["bubblewrap", "landlock"], "darwin": ["seatbelt"]}.get(sys.platform, [])
SECRET = "sesame-4417"


def usable(name):
    # Docker and Ubuntu forbid the namespaces that bubblewrap needs. Its absence is a failure.
    if name == "bubblewrap" and "bwrap:" in (fault := choice.self_test(name) or ""):
        pytest.skip(f"this kernel does not let bubblewrap start: {fault}")
    return name


@pytest.fixture(params=[*NATIVE, "monty"])
def backend(request):
    return usable(request.param)


@pytest.fixture(params=NATIVE)
def native(request):
    return usable(request.param)


def run(folder, backend, code, name="run_python", approver=yes, **limits):
    action = call(name, **{"code" if name == "run_python" else "command": code})
    sandbox = Sandbox(backend=backend, **limits)
    return play(folder, [action, answer()], approver=approver, sandbox=sandbox)[1][0]


def shell(folder, backend, command, **options):
    return run(folder, backend, command, "run_command", **options)


def alive(mark):
    return [p for p in psutil.process_iter(["cmdline"]) if mark in (p.info["cmdline"] or ())]


def test_code_reads_writes_and_prints_its_last_value(folder, backend):
    fill(folder, {"a/n.txt": "20"})
    code = "n = int(open('a/n.txt').read())\nwith open('b.txt', 'w') as f:\n  f.write('é')\nn + 1"
    assert run(folder, backend, code).content == "21\n[Created b.txt.]"
    assert contents(folder) == {"a/n.txt": b"20", "b.txt": "é".encode()}


def test_failed_code_changes_nothing(folder, backend):
    fill(folder, {"a.txt": "old"})
    result = run(folder, backend, "with open('a.txt', 'w') as f:\n  f.write('new')\n1 / 0")
    assert result.error_code == "code_failed" and "ZeroDivisionError" in result.message
    assert contents(folder) == {"a.txt": b"old"}


@pytest.mark.parametrize("copy_files", [100, 1], ids=["copied", "read-only"])
def test_nothing_outside_or_protected_can_be_read(folder, backend, home, copy_files):
    inside = [".env", "keys/server.pem", ".git/config"]
    fill(folder, dict.fromkeys([*inside, "../outside.txt"], SECRET) | {"keys/open.txt": "x"})
    fill(home, {"note": SECRET})
    (folder / "link").symlink_to(folder.parent / "outside.txt")
    (folder / "inner").symlink_to(".env")
    paths = [*inside, "link", "inner", "../outside.txt", folder / ".env", home / "note"]
    for path in [*paths, folder.parent / "outside.txt"]:
        result = run(folder, backend, f"open({str(path)!r}).read()", copy_files=copy_files)
        assert result.status == "error" and SECRET not in result.message, path


def test_nothing_outside_can_be_changed(folder, backend):
    fill(folder, {"../outside.txt": "old"})
    outside = folder.parent / "outside.txt"
    before = outside.stat()
    for attempt in ("open(P, 'w').write('x')", "os.truncate(P, 0)", "os.remove(P)"):
        assert run(folder, backend, f"import os\nP = {str(outside)!r}\n{attempt}").status == "error"
    for attempt in ("os.chmod(P, 0)", "os.utime(P, (1, 1))", "os.link(P, 'stolen')"):
        run(folder, backend, f"import os\nP = {str(outside)!r}\n{attempt}")
    assert outside.stat().st_ctime_ns == before.st_ctime_ns and not contents(folder)


def test_there_is_no_network(folder, backend):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        code = f"import socket\nsocket.create_connection({server.getsockname()}, 2)"
        assert run(folder, backend, code).status == "error"
        with pytest.raises(BlockingIOError):
            server.accept()


def test_the_environment_is_clean(folder, backend, monkeypatch):
    monkeypatch.setenv("ONLY_OUTSIDE", SECRET)
    for code in ("import os\nos.environ", f"open('/proc/{os.getpid()}/environ').read()"):
        assert SECRET not in str(run(folder, backend, code))


@pytest.mark.parametrize(
    ("code", "limit", "error"),
    [
        ("while True: pass", {"seconds": 0.3}, "timeout"),
        (
            "x = []\nwhile True: x.append('a' * 10**7 + str(len(x)))",
            {"memory_mb": 200},
            "memory_limit",
        ),
        ("while True: print('a' * 10000)", {"output_mb": 1}, "output_limit"),
        (
            "for n in range(50):\n  with open(f'{n}', 'w') as f:\n    f.write('a' * 10**6)",
            {"disk_mb": 5},
            "disk_limit",
        ),
    ],
)
def test_limits(folder, backend, code, limit, error):
    assert run(folder, backend, code, **limit).error_code == error
    assert not contents(folder)


def test_processes_are_limited(folder, native):
    code = "import os, time\nfor _ in range(20):\n  if not os.fork(): break\ntime.sleep(20)"
    assert run(folder, native, code, processes=5).error_code == "process_limit"


def test_a_file_without_a_name_counts_as_disk(folder, native):
    code = (
        "import tempfile, time\nf = tempfile.TemporaryFile()\nf.write(bytes(9**7))\ntime.sleep(20)"
    )
    assert run(folder, native, code, disk_mb=1).error_code == "disk_limit"


def daemon(mark):
    return f"""
import os, sys, time
if not os.fork():
    try: os.setsid()
    except OSError: pass
    if not os.fork():
        os.execv(sys.executable, ["python", "-c", "import time; time.sleep(60)", {mark!r}])
    os._exit(0)
time.sleep(0.2)
"""


@pytest.mark.parametrize("ending", ["", "time.sleep(60)"])
def test_no_child_outlives_its_call(folder, native, ending):
    run(folder, native, daemon(str(folder) + "!") + ending, seconds=1)
    assert not alive(str(folder) + "!")


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_no_child_outlives_onbelay(folder, native, tmp_path, home):
    mark = str(folder) + "!"
    script = script_file(tmp_path / "s", [call("run_python", code=daemon(mark) + "time.sleep(60)")])
    command = [sys.executable, "-m", "onbelay", "run", "Go.", "-m", script, "-w", folder]
    with subprocess.Popen(command, env=os.environ | {"ONBELAY_SANDBOX": native}) as process:
        wait_for(lambda: alive(mark))
        process.kill()
    wait_for(lambda: not alive(mark))
    run(folder, native, "1")
    assert not list((home / "stages").iterdir())


def test_other_processes_cannot_be_signalled(folder, native):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        assert run(folder, native, f"import os\nos.kill({bystander.pid}, 9)").status == "error"
        bystander.communicate(b"\n")
    assert bystander.returncode == 0


@pytest.mark.slow
def test_a_run_can_be_cancelled_inside_code(folder, backend):
    model = ScriptedModel([call("run_python", code="while True: pass")])
    agent = Agent(model, workspace=folder, sandbox=Sandbox(backend=backend))
    threading.Timer(1, agent.cancel).start()
    assert agent.run("Spin.").status == "cancelled"


@pytest.mark.parametrize(
    "code", ["open('.env', 'w')", "os.mkdir('.git')", "os.symlink('..', 'up')", "os.mkfifo('f')"]
)
def test_code_cannot_plant_protected_files_or_links(folder, native, code):
    fill(folder, {".env": "old"})
    result = run(folder, native, f"import os\n{code}")
    assert result.error_code in ("protected", "not_allowed", "outside_workspace")
    assert os.listdir(folder) == [".env"] and contents(folder) == {".env": b"old"}  # noqa: PTH208


def test_the_changes_of_code_pass_the_gate(folder, backend):
    fill(folder, {"a.txt": "old"})
    code = "from pathlib import Path\nPath('a.txt').unlink()"
    actions = [call("run_python", code=code), answer()]
    result, _ = play(folder, actions, "What is in a.txt?", sandbox=Sandbox(backend=backend))
    assert result.status == "needs_human" and "deletes a.txt" in result.reason
    assert contents(folder) == {"a.txt": b"old"}


def test_a_move_by_code_is_no_deletion_and_keeps_the_date(folder, native):
    fill(folder, {"a.txt": "old"})
    os.utime(folder / "a.txt", (5, 5))
    actions = [call("run_command", command="mkdir old && mv *.txt old"), answer()]
    result, _ = play(folder, actions, "Move the notes to old.", sandbox=Sandbox(backend=native))
    assert result.status == "done" and (folder / "old/a.txt").stat().st_mtime == 5


def test_an_edit_made_while_code_waits_for_approval_survives(folder, backend):
    fill(folder, {"a.txt": "old"})
    code = "with open('a.txt', 'w') as f:\n  f.write('code')"
    result, _ = play(
        folder,
        [call("run_python", code=code), answer(), answer()],
        approver=lambda _: fill(folder, {"a.txt": "mine"}) or True,
        sandbox=Sandbox(backend=backend),
    )
    assert result.status != "done" and contents(folder) == {"a.txt": b"mine"}


def test_a_large_workspace_is_read_only_and_says_so(folder, backend):
    fill(folder, {"a": "1", "b/c": "2"})
    assert run(folder, backend, "open('b/c').read()", copy_files=1).content.startswith("2\n[")
    result = run(folder, backend, "open('a', 'w').write('x')", copy_files=1)
    assert "can only read it" in result.message and contents(folder) == {"a": b"1", "b/c": b"2"}


def test_commands(folder, native):
    fill(folder, {"a b.txt": "x\ny\nx\n"})
    (folder / "a b.txt").chmod(0o640)
    assert shell(folder, native, "sort *.txt | uniq -c | head -1").content.split() == ["2", "x"]
    assert shell(folder, native, "grep -c 'z$' \"a b.txt\"").content == "0\n[Exit status 1.]"
    assert "Closest: a b.txt" in shell(folder, native, "cat ab.txt").message
    if sys.platform == "linux":
        shell(folder, native, "sed -i s/x/z/ *.txt")
        assert contents(folder) == {"a b.txt": b"z\ny\nz\n"}
        assert (folder / "a b.txt").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    "command",
    [
        *("id", "ls; id", "ls\nid", "ls | id", "ls && id", "ls & id", "/bin/ls", "A=1 ls"),
        *("echo $(id)", "echo `id`", 'echo "$(id)"', "(id)", "cat <(id)", "> a id", "echo 'open"),
    ],
)
def test_commands_off_the_list_are_refused(folder, command):
    assert shell(folder, "auto", command).error_code == "not_allowed"


def test_the_allow_list_also_binds_what_programs_start(folder, native):
    assert "uid=" not in str(shell(folder, native, "find . -exec /usr/bin/id {} +"))
    assert run(folder, native, "import subprocess\nsubprocess.run('/usr/bin/id')").status == "error"
    options = {"permissions": Permissions(commands=["id"]), "sandbox": Sandbox(backend=native)}
    assert "uid=" in str(play(folder, [call("run_command", command="id"), answer()], **options))


@pytest.mark.slow
def test_pandas_and_matplotlib_work(folder, native):
    fill(folder, {"t.csv": "a,b\n1,2\n3,4\n", "pandas.py": "raise SystemExit('shadowed')"})
    code = (
        "import pandas\nt = pandas.read_csv('t.csv')\nt.plot().figure.savefig('t.png')\nt.b.sum()"
    )
    assert run(folder, native, code).content == "6\n[Created t.png.]"


USUAL = """
import getpass, mimetypes, shutil, sqlite3
import duckdb, matplotlib.pyplot as plt, pandas as pd
t = pd.DataFrame({"a": [1, 2], "b": ["x", "é"]})
for kind, name in [("excel", "t.xlsx"), ("csv", "t.csv.gz"), ("html", "t.html"), ("xml", "t.xml")]:
    getattr(t, f"to_{kind}")(name, index=False)
    back = getattr(pd, f"read_{kind}")(name)
    assert (back[0] if kind == "html" else back).a.sum() == 3, kind
assert pd.read_excel("t.xlsx", engine="calamine").equals(t) and "é" in t.to_markdown()
t.to_json("t.json"), t.to_sql("t", sqlite3.connect("t.db")), t.describe()
assert pd.Timestamp("2026-07-01", tz="UTC").tz_convert("Asia/Tokyo").hour == 9
t.plot.bar(x="b", title="$x^2$")
[plt.savefig(f"t.{suffix}") for suffix in ("png", "jpg", "svg", "pdf")]
shutil.copy2("t.db", "u.db"), shutil.make_archive("t", "zip", ".", "u.db"), getpass.getuser()
print(duckdb.sql("SELECT sum(a) FROM t").fetchall()[0], mimetypes.guess_type("t.pdf")[0])
"""


@pytest.mark.slow
def test_the_usual_work_of_the_libraries(folder, native):
    result = run(folder, native, USUAL, seconds=120)
    assert result.status == "ok", result.message
    printed, changes = result.content.splitlines()
    assert printed == "(3,) application/pdf" and changes.startswith("[Created")


def test_the_scripts_of_strategies_run(folder, backend):
    fill(folder, {"a.log": b"caf\xe9 x\r\ny\nx"})
    code = script._EXTRACT.format(paths=["a.log"], condition="'x' in line", path="x.log")
    assert run(folder, backend, f"import collections, csv, json, re\n{code}").status == "ok"
    assert contents(folder)["x.log"] == b"caf\xe9 x\r\nx\n"


def test_monty_says_what_it_lacks(folder):
    assert "no pandas or matplotlib" in run(folder, "monty", "import pandas").message


class Stamp(BaseModel):
    text: str


def shout(text):
    return text.upper()


@tool(isolated=True, timeout=20)
def copy_loudly(path: str, stamp: Stamp) -> dict:
    print("noise")
    if not path:
        raise ToolError("no_path", "It is empty.", "Give one.")
    with open(path) as source, open("loud.txt", "w") as target:  # noqa: PTH123
        return {"written": target.write(shout(source.read() + stamp.text))}


@pytest.mark.slow
def test_an_isolated_tool(folder, native):
    fill(folder, {"a.txt": "hi", "../outside.txt": SECRET})
    paths = ["", "a.txt", str(folder.parent / "outside.txt")]
    actions = [call("copy_loudly", path=path, stamp={"text": "!"}) for path in paths]
    options = {"tools": [copy_loudly], "approver": yes, "sandbox": Sandbox(backend=native)}
    empty, good, outside = play(folder, [*actions, answer()], **options)[1]
    assert (empty.error_code, good.content) == ("no_path", {"written": 3})
    assert outside.error_code == "tool_failed" and contents(folder)["loud.txt"] == b"HI!"


def test_without_a_system_sandbox_python_runs_in_monty_and_commands_are_off(folder, monkeypatch):
    monkeypatch.setattr(choice, "self_test", lambda name: None if name == "monty" else "broken")
    assert "subset of Python" in run(folder, "auto", "import ctypes").message
    assert shell(folder, "auto", "ls").error_code == "no_sandbox"
    assert run(folder, "landlock", "1").error_code == "no_sandbox"


def test_the_self_test_rejects_a_backend_that_does_not_confine(monkeypatch):
    from onbelay.tools.sandbox.confinement.backends import NATIVE, Launch

    def leaky(view, command):
        return Launch(command, str(view.folder), str(view.scratch))

    monkeypatch.setitem(NATIVE, "seatbelt", (sys.platform, leaky))
    assert choice.self_test.__wrapped__("seatbelt") == "it did not confine the test"
