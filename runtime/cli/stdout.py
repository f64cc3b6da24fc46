"""Keeping stdout for a command's result, whatever the user's tools and their libraries print."""

import io
import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TextIO

P = ParamSpec("P")
_reserved: list[TextIO] = []


def results() -> TextIO:
    """The real stdout."""
    return _reserved[0] if _reserved else sys.stdout


def reserve_stdout() -> None:
    """From now on, all that is not written to `results()` goes to stderr.

    The descriptor is moved too, for child processes and native code. It is never moved back, as
    threads and exit handlers may still print.
    """
    if not _reserved and isinstance(real := sys.stdout, io.TextIOWrapper):
        real.flush()
        _reserved.append(
            os.fdopen(os.dup(1), "w", 1, encoding=real.encoding, errors=real.errors, closefd=False)
        )
        os.dup2(2, 1)
        real.reconfigure(line_buffering=True)


def with_stdout_reserved(command: Callable[P, None]) -> Callable[P, None]:
    """For a command that may load the user's tools. Its `--help` still goes to stdout."""

    @wraps(command)
    def reserving(*args: P.args, **kwargs: P.kwargs) -> None:
        reserve_stdout()
        command(*args, **kwargs)

    return reserving


def reserve_for_protocol() -> tuple[TextIO, TextIO]:
    """The real stdin and stdout. Whatever else reads stdin finds it empty."""
    reserve_stdout()
    requests = os.fdopen(os.dup(0), encoding="utf-8", errors="replace", closefd=False)
    with open(os.devnull) as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    replies = os.fdopen(results().fileno(), "w", encoding="utf-8", newline="\n", closefd=False)
    return requests, replies
