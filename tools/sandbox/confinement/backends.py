"""How each system's own isolation is told what code may reach."""

import json
import mimetypes
import os
import shutil
import site
import sys
import sysconfig
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from onbelay.tools.access.permissions import PYTHON_COMMANDS, lineage
from onbelay.tools.access.sandbox_settings import View
from onbelay.tools.sandbox.confinement.seccomp import build_filter

PYTHON = os.path.realpath(sys.executable)
SHELL = "/bin/sh"
MODULES = Path(__file__).resolve().parents[1] / "modules"
_SYSTEM = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache"),
    *("/etc/alternatives", "/etc/localtime", "/usr/share/zoneinfo"),
    *("/System/Library", "/private/var/db/timezone", "/private/var/select"),
    *map(str, mimetypes.knownfiles),  # openpyxl reads them, and Landlock cannot hide one
)
# DuckDB does not start if it sees these and cannot read them.
_QUOTAS = (
    "cpu.max",
    "memory.max",
    "cpu.cfs_quota_us",
    "cpu.cfs_period_us",
    "memory.limit_in_bytes",
)
_DEVICES = ("/dev/zero", "/dev/random", "/dev/urandom")


@dataclass(frozen=True)
class Launch:
    command: list[str]
    folder: str
    """With `scratch`, where the view's folders are from the inside."""
    scratch: str
    landlock: dict[str, list[str]] = field(default_factory=dict)
    seccomp: bytes = b""


@cache
def list_packages() -> list[str]:
    user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [folder for folder in [*site.getsitepackages(), *user] if Path(folder).is_dir()]


@cache
def list_libraries() -> list[str]:
    """The interpreter and what it loads, with our own readers for `onbelay_files`."""
    own = [sysconfig.get_path("stdlib"), f"{sys.base_prefix}/lib", f"{sys.base_prefix}/Python"]
    own.append(str(MODULES.parents[1]))
    found = sorted({path for path in (*_SYSTEM, *own, *list_packages()) if Path(path).exists()})
    return [path for path in found if not any(path.startswith(f"{top}/") for top in found)]


def locate_programs(programs: Sequence[str]) -> list[str]:
    """Only these are visible inside, so the allow-list also binds what a program starts."""
    others = (name for name in programs if name not in PYTHON_COMMANDS)
    paths = (shutil.which(name, path=os.defpath) or shutil.which(name) for name in others)
    return [path for path in paths if path and Path(path).is_absolute()]


def _list_readable(view: View) -> list[str]:
    files = [PYTHON, SHELL, *view.programs]
    covered = tuple(f"{folder}/" for folder in view.readable)
    return [*list_libraries(), *view.readable, *(f for f in files if not f.startswith(covered))]


def bubblewrap(view: View, command: list[str]) -> Launch:
    if (program := shutil.which("bwrap")) is None:
        raise OSError("bwrap is not installed")
    options = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--dev", "/dev"]
    options += ["--bind", str(view.scratch), "/tmp", "--bind", str(view.scratch), "/dev/shm"]
    for path in dict.fromkeys(_list_readable(view)):
        options += ["--ro-bind", path, path]
    options += ["--bind" if view.writable else "--ro-bind", str(view.folder), "/workspace"]
    for name in view.hidden:
        inside = f"/workspace/{name}"
        if (view.folder / name).is_symlink():
            continue  # what it points to is out of reach already, or is no secret
        if (view.folder / name).is_dir():
            options += ["--tmpfs", inside, "--remount-ro", inside]
        else:
            options += ["--ro-bind", os.devnull, inside]
    options += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/workspace", "--"]
    return Launch([program, *options, *command], "/workspace", "/tmp", {}, build_filter())


def landlock(view: View, command: list[str]) -> Launch:
    from onbelay.tools.sandbox.confinement.jail import landlock_version

    if (version := landlock_version()) < 3:  # before that, any file could be truncated
        raise OSError("Landlock needs Linux 6.2 or later")
    rules = {"read": [*_list_readable(view), *_DEVICES], "write": [str(view.scratch), os.devnull]}
    rules["read"] += _list_quota_files()
    if view.writable:
        rules["write"].append(str(view.folder))
    else:
        rules["list"] = [str(view.folder)]
        rules["read"] += _list_all_but_hidden(view.folder, view.hidden)
    return Launch(command, str(view.folder), str(view.scratch), rules, build_filter(version))


@cache
def _list_quota_files() -> list[str]:
    """The limits of this process's control groups, and nothing else of them."""
    own, top = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
    lines = own.read_text().splitlines() if own.exists() else []
    groups = {"", *(line.split(":", 2)[2].lstrip("/") for line in lines)}
    folders = [top / kind / group for kind in ("", "cpu", "memory") for group in groups]
    return [str(own), *(str(folder / name) for folder in folders for name in _QUOTAS)]


def _list_all_but_hidden(root: Path, hidden: Sequence[str]) -> list[str]:
    """Landlock can only allow, so a folder with something hidden is allowed piece by piece."""
    if not hidden:
        return [str(root)]
    split = {root, *(root / step for name in hidden for step in lineage(name)[:-1])}
    barred = split | {root / name for name in hidden}
    pieces = (path for folder in split for path in folder.iterdir())
    return [str(path) for path in pieces if path not in barred and not path.is_symlink()]


def seatbelt(view: View, command: list[str]) -> Launch:
    def below(*paths: str | Path) -> str:
        real = (json.dumps(os.path.realpath(path), ensure_ascii=False) for path in paths)
        return " ".join(f"(subpath {path})" for path in real)

    # A framework's launcher starts the real interpreter, and macOS's sh starts bash.
    starters = (f"{sys.base_prefix}/Resources", "/bin/bash", view.scratch / "bin")
    runnable = below(*_list_readable(view), *starters)
    hidden = [view.folder / name for name in view.hidden if not (view.folder / name).is_symlink()]
    rules = [
        "(version 1) (deny default) (allow process-fork sysctl-read file-read-metadata)",
        '(allow signal (target same-sandbox)) (allow file-read-data (literal "/"))',
        f"(allow process-exec file-read* file-map-executable {runnable})",
        f"(allow file-read* {below(view.folder, view.scratch, os.devnull, *_DEVICES)})",
        f"(allow file-write* {below(view.scratch, os.devnull, *[view.folder] * view.writable)})",
        f"(deny file-read* {below(*hidden)})" if hidden else "",
    ]
    wrapped = ["/usr/bin/sandbox-exec", "-p", "\n".join(rules), *command]
    return Launch(wrapped, str(view.folder), str(view.scratch))


NATIVE: dict[str, tuple[str, Callable[[View, list[str]], Launch]]] = {
    "bubblewrap": ("linux", bubblewrap),
    "landlock": ("linux", landlock),
    "seatbelt": ("darwin", seatbelt),
}
