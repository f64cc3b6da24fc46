"""What a project's tests need beside its files: its own Python, its packages, and programs."""

import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from onbelay.tools.errors import ToolError
from onbelay.tools.files.paths import Paths
from onbelay.tools.sandbox.confinement.backends import PYTHON, list_packages

_ENVIRONMENTS = (".venv", "venv")
_PROGRAMS = ("/usr/local/bin", "/usr/bin", "/bin")
_SYSTEM = (*_PROGRAMS, "/usr/share", "/usr/include", "/usr/libexec")
_MOST_LINKS = 8


@dataclass(frozen=True)
class Project:
    python: str
    has_pytest: bool
    linked: tuple[str, ...]
    """Folders of the workspace that its copy lacks. It gets links to them."""
    readable: tuple[str, ...]
    variables: dict[str, str]

    @classmethod
    def of(cls, paths: Paths, command: str) -> "Project":
        """A `command` of the user's may start any of the system's programs."""
        linked = [name for name in (*_ENVIRONMENTS, "node_modules") if _is_open(paths, name)]
        folders = [paths.root / name for name in linked]
        own = next((folder for folder in folders if (folder / "bin/python").is_file()), None)
        readable = [folder for folder in folders if folder.name == "node_modules"]
        programs = [folder / ".bin" for folder in readable]
        variables = {"PYTHONPATH": os.pathsep.join([".", "src", *([] if own else list_packages())])}
        if own:
            readable += [own / part for part in ("bin", "lib", "lib64", "pyvenv.cfg")]
            readable += _find_installations(own / "bin/python")
            programs.append(own / "bin")
            variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = ""
        if command:
            first = shutil.which(next(iter(shlex.split(command)), ""))
            found = [Path(first)] if first and Path(first).is_absolute() else []
            readable += [*map(Path, _SYSTEM), *(f for f in found if str(f.parent) not in _PROGRAMS)]
            programs += [*(program.parent for program in found), *map(Path, _PROGRAMS)]
        if programs:
            variables["PATH"] = os.pathsep.join(map(str, programs))
        guarded = [paths.root, *paths.private]
        return cls(
            str(own / "bin/python") if own else PYTHON,
            own is None or any(own.glob("lib/python*/site-packages/pytest")),
            tuple(linked),
            tuple(
                str(path)
                for path in readable
                if path.exists() and not any(f.is_relative_to(path.resolve()) for f in guarded)
                if path.is_relative_to(paths.root) == path.resolve().is_relative_to(paths.root)
            ),
            variables,
        )


def _is_open(paths: Paths, name: str) -> bool:
    with suppress(ToolError):
        is_real = paths.resolve(name) == name and (paths.root / name).is_dir()
        return is_real and paths.permissions.lists(f"{name}/x") and not paths.is_beyond_reach(name)
    return False


def _find_installations(python: Path) -> Iterator[Path]:
    """Where its links lead. They are the workspace's, so they open only a real Python."""
    for _ in range(_MOST_LINKS):
        if not python.is_symlink():
            return
        python = Path(os.path.normpath(python.parent / python.readlink()))
        prefix = python.parent.parent
        if python.parent.name == "bin" and any(prefix.glob("lib/python3*/os.py")):
            yield from (python.parent, prefix / "lib")
