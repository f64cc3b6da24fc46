"""A real bundle, installed and used in a network namespace, under strace."""

import ast
import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

from onbelay import SetupError
from onbelay.runtime.airgap import install
from onbelay.runtime.airgap.target import Target
from tests.programs import program
from tests.scripts import fill, onbelay, pdf

TOOLS = '''
import humanize
from onbelay import tool

@tool
def query_order(order_id: str) -> str:
    """Look up the status of an order."""
    return f"shipped {humanize.ordinal(3)}"
'''


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    fill(folder, {"desk.py": TOOLS})
    extras = ["--with", folder / "desk.py", "--with", "humanize"]
    done = onbelay("bundle", folder / "out", "--model", "smollm2-360m", *extras, timeout=3000)
    assert done.returncode == 0, done.stderr
    yield folder / "out"
    shutil.rmtree(folder)


def test_a_bundle_installs_and_works_with_no_network_and_an_empty_home(bundle, tmp_path, folder):
    (tmp_path / "home").mkdir()
    log, prefix = tmp_path / "calls", tmp_path / "prefix"

    def cut_off(*command, code=0):
        watch = [program("strace"), "-f", "--seccomp-bpf", "-A", "-o", log, "-e", "connect,sendto"]
        done = subprocess.run(
            [program("unshare"), "--map-root-user", "--net", *watch, *command],
            env={"HOME": str(tmp_path / "home"), "PATH": str(tmp_path / "nothing")},
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert code is None or done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    cut_off(sys._base_executable, bundle / "install.py", prefix)
    command, book = prefix / "bin/onbelay", openpyxl.Workbook()
    for row in (["item", "price"], ["rope", 89], ["helmet", 45]):
        book.active.append(row)
    book.save(folder / "stock.xlsx")
    fill(folder, {"manuals/boiler.pdf": pdf("Cover", "The boiler is serviced every March.")})

    tools = prefix / "share/onbelay/files/desk.py"
    assert "shipped 3rd" in cut_off(
        command, "run", "Where is order ORD123?", "--tools", tools, code=None
    )
    cut_off(command, "memory", "add", "The spare key is under the blue pot.")
    assert "blue pot" in cut_off(command, "memory", "search", "how do I unlock the door?")
    cut_off(command, "memory", "index", "manuals")
    assert "page 2" in cut_off(command, "memory", "search", "heating maintenance")
    query = json.dumps({"sql": "SELECT sum(price) FROM stock"})
    assert "134" in cut_off(command, "tools", "call", "query_database", "-i", query)
    assert "HF_HUB_OFFLINE=0" in cut_off(command, "models", "pull", "smollm3-3b", code=2)
    report = cut_off(command, "doctor")
    assert platform.machine() != "x86_64" or ("AVX2" in report and "AVX512" not in report)
    assert "AF_INET" not in log.read_text()

    attempt = "import socket; socket.socket().connect_ex(('127.0.0.1', 9))"  # in the namespace
    cut_off(prefix / "bin/python", "-c", attempt)
    assert "AF_INET" in log.read_text()
    shutil.rmtree(prefix)


def test_it_has_licences_and_names_no_path_of_this_machine(bundle):
    index = (bundle / "licences/INDEX.txt").read_text()
    assert all(
        f"\n{name}" in index for name in ("chromadb ", "smollm2-360m: Apache", "minilm: Apache")
    )
    assert "MIT License" in (bundle / "licences/llama.cpp.txt").read_text()
    assert "Apache License" in (bundle / "licences/onbelay.txt").read_text()
    assert str(Path.home()) + "/" not in index + (bundle / "manifest.json").read_text()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"python": "3.99"}, "for Python 3.99, and this is Python 3."),
        ({"machine": "riscv64"}, "riscv64"),
        ({"flags": ["avx9000"]}, "lacks avx9000"),
        ({"glibc": "2.999"}, "needs glibc 2.999"),
        ({"files": {"install.py": "0" * 64}}, "install.py is damaged"),
        ({"files": {"models/a.gguf": "0"}}, "models/a.gguf is missing"),
        ({"format": 2}, "another format"),
    ],
)
def test_the_installer_names_a_mismatch_and_writes_nothing(bundle, tmp_path, change, said):
    manifest = json.loads((bundle / "manifest.json").read_text()) | {"files": {}} | change
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    command = [sys.executable, shutil.copy(bundle / "install.py", tmp_path), tmp_path / "prefix"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and said in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "prefix").exists()


def test_an_old_python_can_read_the_installer():
    source = Path(install.__file__).read_text()
    assert ast.parse(source, feature_version=(3, 6)) and "__future__" not in source


def test_a_supplied_engine_sets_the_platform():
    def target(tags, python="3.12"):
        return Target.of(python, None, Path(f"llama_cpp_python-0.3.38-{tags}.whl"))

    arm, windows = target("py3-none-linux_aarch64"), target("cp312-cp312-win_amd64")
    assert "manylinux_2_17_aarch64" in arm.platforms and arm.flags == []
    assert (windows.markers["sys_platform"], windows.machine) == ("win32", "x86_64")
    assert "Linux on aarch64" in install.mismatches(vars(arm) | {"flags": []})[-1]
    with pytest.raises(SetupError, match=r"not for Python 3\.13"):
        target("cp312-cp312-win_amd64", "3.13")


def test_bad_input_is_refused_before_any_work(tmp_path):
    fill(tmp_path, {"full/mine.txt": "x"})
    for words, said in (
        (["full"], "not empty"),
        (["new", "--python", "3.9"], "3.11 to 3.13"),
        (["new", "--python", "3.14"], "3.11 to 3.13"),
        (["new", "--cpu", "fast"], "no level"),
        (["new", "--with", "gone.py"], "no gone.py"),
        (["new", "--offline", "--with", "a @ http://127.0.0.1:9/a.whl"], "forbids downloads"),
        (["new", "-m", "smollm"], "Did you mean"),
    ):
        done = onbelay("bundle", *words, cwd=tmp_path)
        assert done.returncode == 2 and said in done.stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["full", "mine.txt"]


def test_the_doctor_finds_faults_and_gives_cures(home, tmp_path, small):
    def findings(**env):
        done = onbelay("doctor", "--json", env=os.environ | {"ONBELAY_MODELS": str(tmp_path)} | env)
        found = {finding["subject"]: finding for finding in json.loads(done.stdout)}
        assert all(finding["cure"] for finding in found.values() if finding["state"] != "ok")
        return done.returncode, found

    (tmp_path / "smollm2-135m.gguf").symlink_to(small.path)
    code, found = findings()
    assert code == 0 and found["sandbox"]["state"] == found["journal"]["state"] == "ok"
    assert found["smollm2-135m"]["text"] == "needs about 1.0 GB of RAM"
    fill(tmp_path, {"smollm3-3b.gguf": "GGUF, cut"})
    (home / "journal.sqlite").write_text("torn" * 2000)
    code, found = findings(ONBELAY_SANDBOX="seatbelt")
    faults = {subject for subject, finding in found.items() if finding["state"] == "fault"}
    assert (code, faults) == (1, {"smollm3-3b", "journal", "sandbox"})
