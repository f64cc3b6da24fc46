"""Text that is piped or redirected into a command."""

import os
import select
import stat
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from onbelay.runtime.cli.terminal import say
from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.text.decoding import decode
from onbelay.tools.text.display import plural

_WRAPPERS = ("timeout", "time", "sudo", "uv", "strace", "unshare")
LARGEST = 1_000_000
_PATIENCE = 3  # seconds


def read_piped(expected: bool) -> str:
    """Unless it is `expected`, input that belongs to the calling program is left to it."""
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    if not expected:
        status = os.fstat(sys.stdin.fileno())
        if stat.S_ISCHR(status.st_mode):
            return ""
        if _is_inherited(status):
            say("stdin belongs to the calling program, so it is not read. --stdin reads it.")
            return ""
        if os.name != "nt" and not select.select([sys.stdin], [], [], _PATIENCE)[0]:
            say("Waiting for input on stdin. --no-stdin goes on without it.")
    data = sys.stdin.buffer.read(LARGEST + 1)
    if data[LARGEST:]:
        raise SetupError("The input is over 1 MB. Save it in the workspace, and name the file.")
    try:
        text = decode("The input", data)[0] if data else ""
    except ToolError as error:
        raise SetupError(f"{error.message} Save it in the workspace, and name the file.") from None
    if text:
        say(f"Read {plural(len(text.splitlines()), 'line')} from stdin.")
    return text


def _is_inherited(status: os.stat_result) -> bool:
    """Whether a caller reads it too, as a shell's `while read` loop does."""
    if stat.S_ISREG(status.st_mode) and sys.stdin.buffer.tell():
        return True
    with suppress(OSError, psutil.Error):  # only Linux has /proc
        for parent in psutil.Process().parents():
            if not os.path.samestat(status, Path(f"/proc/{parent.pid}/fd/0").stat()):
                break
            if parent.name() not in _WRAPPERS:
                return True
    return False
