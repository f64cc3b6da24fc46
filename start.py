#!/usr/bin/env python3
"""Run onbelay from a clone, with nothing installed but Python and a C++ compiler.

    python3 start.py ARGUMENTS       the same as `onbelay ARGUMENTS`
    python3 start.py test            run the tests; further arguments go to pytest
    python3 start.py test --quick    about a minute of them, with no model, download or server

The first use makes `.venv` beside this file and builds the engine, and the first full `test`
fetches the programs that the tests need. Later ones start at once.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PIP = [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
VERSIONS = ["3.13", "3.12", "3.11"]  # as `requires-python` in pyproject.toml


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def step(what: str, command: list[str], cure: str, env: dict[str, str] | None = None) -> None:
    say(what)
    started = time.monotonic()
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, env=env)
    while process.poll() is None:
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            say(f"   still working ({time.monotonic() - started:.0f} s)")
    if process.returncode:
        sys.exit(f"That failed, as shown above. {cure}")


def has(module: str, version: str = "") -> bool:
    probe = f"import importlib.metadata as m; assert m.version({module!r}).startswith({version!r})"
    return (
        PYTHON.exists()
        and subprocess.run([str(PYTHON), "-c", probe], capture_output=True).returncode == 0
    )


def is_supported(python: list[str]) -> bool:
    probe = f"import sys; assert '%d.%d' % sys.version_info[:2] in {VERSIONS}"
    try:
        return subprocess.run([*python, "-I", "-c", probe], capture_output=True).returncode == 0
    except OSError:
        return False


def find_python() -> list[str]:
    """The command of a Python that onbelay runs on. This one comes first."""
    home = Path.home()
    folders = [
        *map(Path, os.get_exec_path()),
        *sorted(Path(os.environ.get("PYENV_ROOT", home / ".pyenv")).glob("versions/*/bin")),
        *sorted(home.glob(".local/share/uv/python/*/bin")),
    ]
    candidates = [[sys.executable]]
    for version in VERSIONS:
        candidates += [[str(folder / f"python{version}")] for folder in folders]
        candidates += [["py", f"-{version}"]] if os.name == "nt" else []
    for python in filter(is_supported, candidates):
        return python
    sys.exit(
        f"onbelay needs Python {VERSIONS[-1]} to {VERSIONS[0]}. This is {sys.version.split()[0]}, "
        f"and no other was found. Install Python {VERSIONS[0]}, and run this command again."
    )


def build_engine(version: str) -> None:
    compilers = [os.environ.get("CXX", "c++").split()[0], "g++", "clang++"]
    prebuilt = "PIP_EXTRA_INDEX_URL" in os.environ
    if os.name != "nt" and not prebuilt and not any(map(shutil.which, compilers)):
        sys.exit("No C++ compiler was found. Install one, or use a prebuilt engine: see README.md.")
    settings = (ROOT / "models" / "engine.cmake").as_posix()
    shorter = f"LLAVA_BUILD=OFF;CMAKE_PROJECT_llama.cpp_INCLUDE={settings}"
    # pip's cache does not tell a CPU build from one made with other flags.
    fresh = ["--no-cache-dir"] if os.environ.get("CMAKE_ARGS") else []
    step(
        "Building the inference engine, llama.cpp. This happens once, and takes about three "
        "minutes on two cores.",
        [*PIP, *fresh, f"llama-cpp-python=={version}"],
        "Check the network and the compiler, or use a prebuilt engine: see README.md.",
        {"SKBUILD_CMAKE_DEFINE": shorter, **os.environ},
    )


def install(for_tests: bool) -> None:
    project = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    # The install links to each source file, so it has to be redone when one comes or goes.
    folders = ("runtime", "models", "tools", "memory")
    files = sorted(str(path) for name in folders for path in (ROOT / name).rglob("*.py"))
    files += sorted(map(str, (ROOT / "runtime" / "ui" / "page").glob("*")))
    mark = hashlib.sha256(repr([project, files]).encode()).hexdigest()
    stamp = VENV / "installed"
    is_whole = stamp.exists() and PYTHON.exists() and (ROOT / "build").exists()
    done = stamp.read_text() if is_whole else ""
    if done == f"{mark} tests" or (done == mark and not for_tests):
        return
    if not (is_supported([str(PYTHON)]) and has("pip")):
        python = find_python()
        # One that another Python made would keep its link to that Python.
        anew = [] if is_supported([str(PYTHON)]) else ["--clear"]
        step(
            f"Making a new virtual environment in {VENV}, with {' '.join(python)}.",
            [*python, "-m", "venv", *anew, str(VENV)],
            "On Debian and Ubuntu, install the python3-venv package.",
        )
    version = re.findall(r"llama-cpp-python==([\d.]+)", project)[0]
    if not has("llama-cpp-python", version):
        build_engine(version)
    target = f"{ROOT}[dev]" if for_tests else str(ROOT)
    step(
        "Installing onbelay and what it needs.",
        [*PIP, "--editable", target, "--config-settings", "editable_mode=strict"],
        "Check the network, and try again.",
    )
    # pip compiles nothing of an editable install, and Python may be set never to.
    subprocess.run([str(PYTHON), "-m", "compileall", "-q", str(ROOT / "build")], check=False)
    stamp.write_text(f"{mark} tests" if for_tests else mark)


def main() -> None:
    testing = sys.argv[1:2] == ["test"]
    install(testing)
    # -P keeps a module in the user's folder from standing in for a library.
    command = [str(PYTHON), "-P", "-m", "onbelay", *sys.argv[1:]]
    if testing:
        os.chdir(ROOT)
        if "--quick" not in sys.argv:
            subprocess.run([str(PYTHON), "-m", "tests.programs"], check=False)
        workers = ["-n", "2", "--dist", "loadfile"]
        command = [str(PYTHON), "-P", "-m", "pytest", *workers, *sys.argv[2:]]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
