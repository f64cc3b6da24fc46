"""The wheels of a bundle: onbelay itself, a portable engine, and all that they need."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Sequence
from importlib import resources
from importlib.metadata import distributions, version
from pathlib import Path

from platformdirs import user_cache_path

from onbelay.models.catalogue.installation import why_offline
from onbelay.runtime.airgap.target import LEVELS, Target
from onbelay.tools.errors import SetupError

# pip picks files for the target, but would judge "only on Windows" and the like by this machine.
_PIP_FOR_TARGET = """
import json, runpy, sys
from pip._vendor.packaging import markers
there = {**markers.default_environment(), **json.loads(sys.argv.pop(1))}
markers.default_environment = there.copy
runpy.run_module("pip", run_name="__main__")
"""
_WHEEL_FILE = "Wheel-Version: 1.0\nGenerator: onbelay\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def pack_own_wheel(folder: Path) -> Path:
    """Of the very code that is running, however that was installed."""
    # In a clone, a build's leftover egg-info may come first.
    installed = next(found for found in distributions(name="onbelay") if found.read_text("WHEEL"))
    with tempfile.TemporaryDirectory() as name:
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(str(resources.files("onbelay")), Path(name, "onbelay"), ignore=ignored)
        (info := Path(name, f"onbelay-{installed.version}.dist-info", "licenses").parent).mkdir()
        (info / "licenses").mkdir()
        for file in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
            (info / file).write_text(installed.read_text(file) or "", "utf-8")
        (info / "WHEEL").write_text(_WHEEL_FILE)
        _run_python("onbelay could not be packed.", "-m", "wheel", "pack", name, "-d", folder)
    return next(folder.glob("onbelay-*.whl"))


def build_portable_engine(target: Target, say: Callable[[str], None]) -> Path:
    """A folder with the wheel and llama.cpp's licence. It is kept, as a build takes minutes."""
    wanted = f"llama-cpp-python=={version('llama-cpp-python')}"
    name = f"{version('llama-cpp-python')}-{target.system}-{target.level}-{target.glibc}"
    kept = user_cache_path("onbelay", False) / "engines" / name
    if kept.exists():
        return kept
    say(f"Building the engine for {target.level}. This happens once, and takes some minutes.")
    kept.parent.mkdir(parents=True, exist_ok=True)
    every = dict.fromkeys(option for options in LEVELS.values() for option in options)
    defines = {f"GGML_{key}": key in LEVELS[target.level or ""] for key in every}
    # Without OpenMP, the target needs no library of the compiler's but the C++ runtime.
    defines |= dict.fromkeys(("GGML_NATIVE", "GGML_OPENMP", "LLAVA_BUILD"), False)
    settings = [f"{key}={'ON' if on else 'OFF'}" for key, on in defines.items()]
    shorter = Path(str(resources.files("onbelay.models") / "engine.cmake")).as_posix()
    settings.append(f"CMAKE_PROJECT_llama.cpp_INCLUDE={shorter}")
    env = {
        "SKBUILD_CMAKE_DEFINE": ";".join(settings),
        "CMAKE_ARGS": "",
        "CFLAGS": "",
        "CXXFLAGS": "",
    }
    failed = (
        "The engine could not be built. Check the network and the compiler, or give --engine-wheel."
    )
    with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
        only, built = ["--no-deps", *_index_options()], Path(scratch, "built")
        source = ["--no-binary", "llama-cpp-python", "-d", scratch, wanted]
        _run_python(failed, "-m", "pip", "download", *only, *source)
        archive = next(Path(scratch).glob("*.tar.gz"))
        _run_python(
            failed, "-m", "pip", "wheel", *only, "--no-cache-dir", "-w", built, archive, env=env
        )
        with tarfile.open(archive) as files:
            member = next(m for m in files if m.name.endswith("/vendor/llama.cpp/LICENSE"))
            if licence := files.extractfile(member):
                (built / "LICENSE").write_bytes(licence.read())
        if not kept.exists():
            built.rename(kept)
    return kept


def build_project_wheel(source: Path, folder: Path) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        failed = f"No wheel could be built from {source}."
        _run_python(
            failed,
            "-m",
            "pip",
            "wheel",
            "--no-deps",
            *_index_options(),
            "-w",
            scratch,
            source.absolute(),
        )
        return Path(shutil.copy(next(Path(scratch).iterdir()), folder))


def gather(wanted: Sequence[str], target: Target, folder: Path) -> None:
    """Download the wheels that these requirements need on the target."""
    options = ["--only-binary", ":all:", "--python-version", target.python, "-d", str(folder)]
    options += [f"--platform={tag}" for tag in target.platforms]
    failed = (
        f"The packages for {target} could not be gathered. Check the network and the names; for "
        "a package with no wheel, give its source archive to --with."
    )
    pip = ["-c", _PIP_FOR_TARGET, json.dumps(target.markers)]
    _run_python(failed, *pip, "download", *_index_options(), *options, "--", *wanted)


def _index_options() -> list[str]:
    return ["--disable-pip-version-check", *["--no-index"] * bool(why_offline())]


def _run_python(failed: str, *arguments: str | Path, env: dict[str, str] | None = None) -> None:
    done = subprocess.run(
        [sys.executable, "-P", *arguments],
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        said = [line for line in done.stderr.splitlines() if not line.startswith("WARNING")]
        offline = f" Also, {why_offline()}." * bool(why_offline())
        raise SetupError("\n".join([failed + offline, *(line[:300] for line in said[-8:])]))
