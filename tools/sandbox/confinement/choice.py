"""Choosing a backend, by trying whether it really confines."""

import sys
import tempfile
from functools import cache
from pathlib import Path

from onbelay.tools.access.sandbox_settings import BACKENDS, Sandbox, View
from onbelay.tools.errors import ToolError
from onbelay.tools.sandbox.confinement.backends import NATIVE, PYTHON
from onbelay.tools.sandbox.confinement.process import run_confined

_PROBE = """
import _socket, sys
open("inside", "w").close()
for attempt in (
    lambda: open(sys.argv[1]),
    lambda: open(sys.argv[1], "a"),
    lambda: _socket.socket().bind(("127.0.0.1", 0)),
):
    try:
        attempt()
    except OSError:
        print("stopped")
"""


@cache
def self_test(backend: str) -> str | None:
    """Why a backend cannot be used here, or None if it can."""
    if backend not in NATIVE:
        return None
    if NATIVE[backend][0] != sys.platform:
        return "it is not for this system"
    with tempfile.TemporaryDirectory() as name:
        top = Path(name).resolve()
        view = View(top / "work", top / "scratch")
        view.folder.mkdir()
        view.scratch.mkdir()
        (top / "outside").touch()
        command = [PYTHON, "-S", "-c", _PROBE, str(top / "outside")]
        try:
            ended = run_confined(backend, Sandbox(backend=backend), view, command, lambda: None)
        except (OSError, ToolError) as error:
            return str(error)
    if ended.status:
        return ended.errors.strip().rpartition("\n")[2] or f"it ended with status {ended.status}"
    return None if ended.output.split() == ["stopped"] * 3 else "it did not confine the test"


def backend_for(settings: Sandbox) -> str:
    if settings.backend == "auto":
        return next(backend for backend in BACKENDS if self_test(backend) is None)
    if fault := self_test(settings.backend):
        raise ToolError(
            "no_sandbox",
            f"The {settings.backend} sandbox does not work here ({fault}), so no code was run. "
            "Choose another, or auto.",
        )
    return settings.backend


def has_commands(settings: Sandbox) -> bool:
    wanted = NATIVE if settings.backend == "auto" else NATIVE.keys() & {settings.backend}
    return any(self_test(backend) is None for backend in wanted)
