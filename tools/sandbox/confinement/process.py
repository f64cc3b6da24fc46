"""Running one confined program, under a watchdog for the limits that the kernel cannot keep."""

import marshal
import os
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

from onbelay.tools.access.sandbox_settings import MB, Finished, Sandbox, View
from onbelay.tools.errors import ToolError
from onbelay.tools.sandbox.confinement.backends import (
    MODULES,
    NATIVE,
    PYTHON,
    Launch,
    list_packages,
)

_JAIL = str(Path(__file__).with_name("jail.py"))
_DEEPEST = 100
_BLOCK = 4096
_OWN_PROCESSES = 2  # of bubblewrap
_SIGXFSZ = 128 + 25


def run_confined(
    backend: str, limits: Sandbox, view: View, command: list[str], check: Callable[[], None]
) -> Finished:
    """Returns only once the program and all of its children are dead."""
    launch = NATIVE[backend][1](view, command)
    folders = [view.scratch, *[view.folder] * view.writable]
    most_disk = _measure_disk(folders) + limits.disk_mb * MB
    rlimits = {"RLIMIT_CORE": 0, "RLIMIT_FSIZE": max(most_disk, limits.output_mb * MB) + 1}
    if sys.platform == "linux":
        rlimits["RLIMIT_DATA"] = limits.memory_mb * MB
    environment = _build_environment(launch, view)
    orders = (launch.command, environment, rlimits, launch.landlock, launch.seccomp)
    deadline = time.monotonic() + limits.seconds

    def inspect(processes: list[psutil.Process]) -> None:
        if _measure_file(output) + _measure_file(errors) > limits.output_mb * MB:
            raise limits.exceeded("output")
        if len(processes) > limits.processes + _OWN_PROCESSES * (backend == "bubblewrap"):
            raise limits.exceeded("process")
        if sum(map(_measure_memory, processes)) > limits.memory_mb * MB:
            raise limits.exceeded("memory")
        if _measure_disk(folders) + _measure_unlinked(processes, [output, errors]) > most_disk:
            raise limits.exceeded("disk")

    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        alive, held = os.pipe()  # `held` closes when the jail ends, which `select` sees at once
        with (
            open(alive, "rb") as ended,  # noqa: PTH123
            open(held, "wb") as lent,  # noqa: PTH123
            subprocess.Popen(
                [PYTHON, "-I", "-S", _JAIL, str(held)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                cwd=view.folder,
                env={},
                pass_fds=[held],
                start_new_session=True,
            ) as jail,
        ):
            lent.close()
            assert jail.stdin
            jail.stdin.write(marshal.dumps(orders))
            jail.stdin.flush()
            while not select.select([ended], [], [], 0.05)[0]:
                check()
                if time.monotonic() > deadline:
                    raise limits.exceeded("time")
                inspect(psutil.Process(jail.pid).children(recursive=True))
        inspect([])
        if jail.returncode == _SIGXFSZ:
            raise limits.exceeded("disk")
        return Finished(jail.returncode, _read_output(output, launch), _read_output(errors, launch))


def _build_environment(launch: Launch, view: View) -> dict[str, str]:
    folders = dict.fromkeys(str(Path(program).parent) for program in view.programs)
    return {
        "PATH": os.pathsep.join([f"{launch.scratch}/bin", *folders]),
        "HOME": launch.scratch,
        "TMPDIR": launch.scratch,
        "LANG": "C.UTF-8",
        "PYTHONPATH": os.pathsep.join([*list_packages(), str(MODULES), f"{launch.folder}/src"]),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTEST_ADDOPTS": "-p no:cacheprovider",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # those are onbelay's
        "ONBELAY_WORKSPACE": launch.folder,
        "USER": "sandbox",  # the list of users is out of reach
        **{name: os.environ[name] for name in ["TZ"] if name in os.environ},
        "MPLBACKEND": "Agg",
        "OPENBLAS_NUM_THREADS": "1",  # each thread would reserve memory
        **view.variables,
    }


def _measure_disk(folders: list[Path]) -> int:
    total, waiting = 0, [(os.fspath(folder), 0) for folder in folders]
    while waiting:
        folder, depth = waiting.pop()
        try:
            with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
                for entry in entries:
                    with suppress(FileNotFoundError):
                        total += _BLOCK + entry.stat(follow_symlinks=False).st_size
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append((entry.path, depth + 1))
        except OSError:
            depth = _DEEPEST
        if depth >= _DEEPEST:
            raise ToolError(
                "disk_limit", "A folder was nested too deep, or made unreadable. Nothing changed."
            )
    return total


def _measure_memory(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0


def _measure_unlinked(processes: list[psutil.Process], ours: list[IO[bytes]]) -> int:
    """The size of files that are open but have no name, which a walk would miss."""
    sizes = {}
    for process in processes:
        with suppress(OSError):
            for handle in Path(f"/proc/{process.pid}/fd").iterdir():
                if (status := handle.stat()).st_nlink == 0:
                    sizes[status.st_ino] = status.st_size
    for file in ours:
        sizes.pop(os.fstat(file.fileno()).st_ino, None)
    return sum(sizes.values())


def _measure_file(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _read_output(file: IO[bytes], launch: Launch) -> str:
    """Paths in the copy are given from its root, as other tools take them."""
    file.seek(0)
    text = file.read().decode(errors="replace")
    return text if launch.folder == "/workspace" else text.replace(launch.folder, ".")
