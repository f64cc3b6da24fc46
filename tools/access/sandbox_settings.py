"""The sandbox's settings, and what goes into and comes out of it."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from onbelay.tools.errors import SetupError, ToolError

BACKENDS = ("bubblewrap", "landlock", "seatbelt", "monty")
MB = 10**6


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    """The limits of one call. A call that passes one is stopped, and its changes are discarded."""

    backend: str = field(default_factory=lambda: os.environ.get("ONBELAY_SANDBOX") or "auto")
    """`auto` takes the first of `bubblewrap`, `landlock`, `seatbelt` and `monty` that works."""
    seconds: float = 30
    memory_mb: int = 1500
    processes: int = 32
    disk_mb: int = 200
    output_mb: int = 64
    copy_mb: int = 200
    """Above this size, or `copy_files` files and folders, code sees the workspace read-only."""
    copy_files: int = 5000
    test_command: str = ""
    """The shell command that runs the project's tests. By default, pytest does."""

    def __post_init__(self) -> None:
        if self.backend not in ("auto", *BACKENDS):
            raise SetupError(
                f"There is no sandbox {self.backend!r}. Use auto, or one of {', '.join(BACKENDS)}."
            )
        try:
            shlex.split(self.test_command)
        except ValueError as error:
            raise SetupError(f"The test command cannot be read: {error}.") from None
        for name, value in vars(self).items():
            if not isinstance(value, str) and not value > 0:
                raise SetupError(f"The sandbox's {name} must be above 0, not {value}.")

    def exceeded(self, limit: str) -> ToolError:
        amount = {
            "time": f"{self.seconds:g} seconds",
            "memory": f"{self.memory_mb} MB of memory",
            "process": f"{self.processes} processes",
            "disk": f"{self.disk_mb} MB of disk",
            "output": f"{self.output_mb} MB of output",
        }[limit]
        code = "timeout" if limit == "time" else f"{limit}_limit"
        return ToolError(code, f"Stopped at the limit of {amount}. No file was changed.")


@dataclass(frozen=True)
class View:
    """The files that code can reach, apart from the interpreter."""

    folder: Path
    """The working folder: a copy of the workspace, or the real one if it is not `writable`."""
    scratch: Path
    writable: bool = True
    hidden: Sequence[str] = ()
    """Paths in a real workspace that must stay out of reach."""
    programs: Sequence[str] = ()
    readable: Sequence[str] = ()
    """Further files and folders. With `variables`, they are a project's own environment."""
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Finished:
    status: int
    output: str
    errors: str
