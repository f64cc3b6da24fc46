"""The package as users get it: built, and installed far from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.specifiers import SpecifierSet

import start
from tests.scripts import answer, call, script_file

ROOT = Path(__file__).parent.parent
SOURCE = ["runtime", "models", "tools", "memory"]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    copy = tmp_path_factory.mktemp("clone")
    for name in SOURCE:
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "Test"]):
        run(*git, *command)
    return copy


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_an_install_is_whole_and_runs_the_example(clone, tmp_path, kind, small):
    source = f"git+{clone.as_uri()}"
    if kind == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", clone)
        source = next(tmp_path.glob("dist/*.whl"))
    venv.create(tmp_path / "env")
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    run(sys.executable, "-m", "pip", "--python", tmp_path / "env", "install", "--no-deps", source)
    package = next(tmp_path.glob("env/**/site-packages/onbelay"))
    # The dependencies are borrowed, to spare a second build of the engine.
    (package.parent / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert (package / "py.typed").exists()
    for name in SOURCE:
        for file in (clone / name).rglob("*"):
            assert "_api" in file.parts or (package / file.relative_to(clone)).exists(), file

    work = shutil.copytree(ROOT / "examples/report", tmp_path / "work")
    actions = [call("count_word_frequency", path="report.txt"), answer("ferry")]
    model = script_file(tmp_path / "script", actions)
    assert "ferry (8)" in run(scripts / "onbelay", "run", "Count.", "-m", model, cwd=work).stderr
    summary = ["tools", "call", "generate_summary", "-i", '{"path": "report.txt", "length": 10}']
    assert run(scripts / "onbelay", *summary, "-m", "smollm2-135m", cwd=work).stdout.strip()


@pytest.fixture
def too_new(tmp_path, monkeypatch):
    """start.py as another Python runs it, in a fresh clone. The folder that is all of PATH."""
    python = tmp_path / "python3.14"
    python.write_text("#!/bin/sh\nexit 1\n")
    python.chmod(0o755)
    monkeypatch.setattr(start, "sys", SimpleNamespace(**vars(sys) | {"executable": str(python)}))
    monkeypatch.setattr(start, "VENV", tmp_path / ".venv")
    monkeypatch.setattr(start, "PYTHON", tmp_path / ".venv/bin/python")
    for name in ("PATH", "HOME", "PYENV_ROOT"):
        monkeypatch.setenv(name, str(tmp_path))
    return tmp_path


def test_a_python_that_is_too_new_is_named_before_anything_is_made(too_new):
    with pytest.raises(SystemExit, match=r"needs Python 3\.11 to 3\.13"):
        start.install(for_tests=False)
    assert not start.VENV.exists()


def test_a_python_that_is_too_new_finds_an_older_one(too_new):
    older = too_new / "python{}.{}".format(*sys.version_info)
    older.symlink_to(os.path.realpath(sys.executable))
    assert start.find_python() == [str(older)]


@pytest.mark.parametrize("package", ["runtime", "models", "tools", "memory"])
def test_no_folder_has_more_than_fifteen_modules(package):
    sizes = Counter(module.parent for module in (ROOT / package).rglob("*.py"))
    assert max(sizes.values()) <= 15, sizes.most_common(1)


def test_start_py_and_the_package_ask_for_the_same_pythons():
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"]
    allowed = SpecifierSet(wanted).filter(f"3.{minor}" for minor in range(30, 0, -1))
    assert list(allowed) == start.VERSIONS
