"""The manual's examples, with a small real model standing in for the default."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import docx
import httpx2
import pytest

from onbelay.models.catalogue.store import pull
from tests.runtime.ui.pages import serving_page
from tests.scripts import answer, call, contents, onbelay, script_file
from tests.tools.test_mcp import real_servers

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture
def clone(folder, tmp_path, medium, warm, monkeypatch):
    shutil.copytree(ROOT / "examples", folder / "examples")
    (tmp_path / "smollm3-3b.gguf").symlink_to(medium.path)
    (tmp_path / "minilm").symlink_to(pull("minilm"))
    monkeypatch.setenv("ONBELAY_MODELS", str(tmp_path))
    monkeypatch.chdir(folder)
    return folder


def test_the_commands_run_and_leave_the_examples_as_they_were(clone):
    before = contents(clone)
    lines = "".join(blocks("README.md", "sh")).splitlines()
    commands = [shlex.split(line)[2:] for line in lines if "start.py test" not in line]
    assert [command[0] for command in commands] == ["run", "ui", "run", "trace", "undo", "chat"]
    with serving_page(*commands.pop(1)) as address:
        assert "onbelay" in httpx2.get(address, trust_env=False).text
    lines = "".join(blocks("examples/README.md", "sh")).splitlines()
    commands += [words for line in lines if (words := shlex.split(line)[2:]) not in commands]
    for command in commands:
        brief = ["--max-steps", "4", "--max-reply-tokens", "100"] * (command[0] == "run")
        done = onbelay(*command, *brief)
        assert done.returncode in ((0, 1, 3) if brief else (0,)), done.stderr
        # What so small a model then does differs from one processor to the next.
        assert not brief or re.search(r"(?ms)^   job: \w.*^Run \w+: \w+ after [1-4] ", done.stderr)
        if "To take it back" in done.stdout + done.stderr and "examples/sales" not in command:
            assert onbelay("undo", "last", "--yes").returncode == 0
    assert contents(clone) == before


@pytest.mark.parametrize(
    ("page", "shown"),
    [
        ("README.md", r"^(done|needs_human) "),
        ("docs/python.md", "run_finished"),
        ("docs/extending.md", r"^\d\d?:\d\d$"),
        ("docs/memory.md", "port 8443"),
        ("docs/resume.md", "done March"),
    ],
)
def test_python_examples_run(clone, page, shown):
    code = "\n".join(blocks(page, "python"))
    for test in re.findall(r"(?m)^def (test_\w+)", code):
        code += f"\nimport pathlib\n{test}(pathlib.Path.cwd())"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search(shown, done.stdout)


def test_the_example_engine_runs_an_agent(folder):
    (folder / "model.gguf").symlink_to(pull("smollm2-135m"))
    [code] = blocks("docs/models.md", "python")
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=folder)
    assert re.match(r"(True|False)\ndone .*Paris", done.stdout), done.stderr


@pytest.mark.parametrize("page", ["documents", "folders", "safety", "tables", "tools"])
def test_tool_calls_print_what_the_page_shows(page, folder):
    shutil.copytree(ROOT / "examples/report", folder / "examples/report")
    (folder / ".cache").mkdir()
    for name in (".env", ".notes", ".cache/page"):
        (folder / name).write_text("rent")
    (folder / "lease.txt").write_text("The rent is 950 a month.\n")
    (folder / "prices.csv").write_text("item,price\nTea,£2.50\nCake,£3.20\n", "utf-8")
    offer = docx.Document()
    for line in ("Offer", "Acme pays 950 a month."):
        offer.add_paragraph(line)
    offer.save(folder / "offer.docx")

    sessions = "".join(blocks(f"docs/{page}.md", "console"))
    examples = re.findall(r"(?m)^\$ onbelay (tools call .*)\n((?:[^$].*\n)+)", sessions)
    assert examples
    for command, shown in examples:
        done = onbelay(*shlex.split(command), cwd=folder)
        assert done.stderr + done.stdout == shown


def test_the_command_reference_is_up_to_date():
    reference = runpy.run_path(str(ROOT / "docs/make_reference.py"))["reference"]
    assert (ROOT / "docs/cli.md").read_text("utf-8") == reference()


def test_the_example_agent_file_works(folder, monkeypatch):
    (folder / "clock.toml").write_text(blocks("docs/agents.md", "toml")[0])
    monkeypatch.setenv("PATH", str(Path(real_servers()["time"]).parent), prepend=os.pathsep)
    asked = ["get_current_time", "-i", '{"timezone": "Asia/Tokyo"}']
    assert "+09:00" in onbelay("tools", "call", *asked, "--agent", folder / "clock.toml").stdout


def test_the_example_task_can_be_finished(folder, tmp_path):
    (folder / "rent.toml").write_text(blocks("docs/evaluation.md", "toml")[0])
    actions = [call("write_file", path="rent.txt", content="950"), answer()]
    assert "1/1" in onbelay("eval", folder, "-m", script_file(tmp_path / "s", actions)).stdout


@pytest.mark.parametrize(
    "page",
    [*ROOT.glob("*.md"), ROOT / "examples/README.md", *ROOT.glob("docs/*.md")],
    ids=lambda p: p.name,
)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        text = (page.parent / (name or page.name)).read_text("utf-8", "replace")  # or a picture
        headings = re.findall(r"(?m)^#+ (.*)", re.sub("[,']", "", text.lower()))
        anchors = [heading.replace(" ", "-") for heading in headings]
        assert not anchor or anchor in anchors, (name, anchor)
