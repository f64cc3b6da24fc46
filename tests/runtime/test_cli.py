import json
import signal
import subprocess
import sys

import pytest

from tests.scripts import answer, call, fill, onbelay, script_file


def test_help_imports_nothing_heavy():
    code = "import sys, onbelay.runtime.cli.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "typer" in loaded.split()
    assert not {"pydantic", "numpy", "llama_cpp", "outlines", "duckdb"} & set(loaded.split())


def test_a_run_is_shown_listed_and_traced(folder, tmp_path):
    fill(folder, {"a.txt": "[red]alarm\x1b[2J"})
    model = script_file(
        tmp_path / "s", [call("read_file", path="a.txt"), answer("It\x1b]0;x\a rang")]
    )
    done = onbelay("run", "What?", "--model", model, "--workspace", folder)
    assert (done.returncode, done.stdout) == (0, "It\\x1b]0;x\\x07 rang\n")
    assert "[red]alarm\\x1b[2J" in done.stderr
    assert "tokens read" in done.stderr
    second = json.loads(onbelay("run", "Again?", "-m", model, "-w", folder, "--json").stdout)
    keys = {"run_id", "status", "answer", "reason", "steps", "usage", "checked", "evidence"}
    assert {*keys, "approval"} == second.keys()
    runs = json.loads(onbelay("runs", "--json").stdout)
    assert [run["goal"] for run in runs] == ["Again?", "What?"]
    trace = onbelay("trace", second["run_id"]).stdout
    assert 'read_file {"path": "a.txt"}' in trace
    assert "\x1b" not in trace


@pytest.mark.parametrize(
    ("action", "code"),
    [({"action": "give_up", "reason": "no"}, 1), ({"action": "ask_human", "question": "?"}, 3)],
)
def test_exit_codes(folder, tmp_path, action, code):
    done = onbelay("run", "Go", "-m", script_file(tmp_path / "s", [action]), "-w", folder)
    assert (done.returncode, done.stdout) == (code, "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", ""], "goal is empty"),
        (["run", "x", "--workspace", "no/such"], "not a folder"),
        (["run", "x", "--model", "gone.gguf"], "no model file"),
        (["run", "x", "--model", "script:gone"], "cannot be read"),
        (["run", "x", "--max-steps", "0"], "above 0"),
        (["run", "word " * 9000, "--model", "smollm2-135m"], "do not fit"),
        (["trace", "nothing"], "no run"),
        (["tools", "call", "read_file", "--input", "{"], "JSON object"),
        (["tools", "call", "red_file"], "Use read_file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_message(folder, arguments, cause):
    done = onbelay(*arguments, cwd=folder)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


@pytest.mark.quick
def test_a_tool_is_called_without_a_model(folder):
    fill(folder, {"a.txt": "b a b"})
    assert "count_word_frequency(path: str" in onbelay("tools", "list").stdout

    def tool(name):
        done = onbelay("tools", "call", name, "--input", '{"path": "a.txt"}', "--json", cwd=folder)
        return done.returncode, json.loads(done.stdout)

    content = "3 words. Most frequent: b (2), a (1)"
    assert tool("count_word_frequency") == (0, {"status": "ok", "content": content})
    assert tool("generate_summary")[1]["error_code"] == "no_model"


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_during_a_long_prompt_ends_the_run_as_cancelled(folder, medium):
    command = [sys.executable, "-m", "onbelay", "run", "Why so? " * 950, "-m", "smollm2-360m"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": folder}
    with subprocess.Popen([*command, "--threads", "1", "--json"], **options) as process:
        assert any("reading" in line for line in iter(process.stderr.readline, ""))
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=60)
    assert json.loads(output)["status"] == "cancelled"
    assert "Traceback" not in errors
