"""Reading from and writing to a terminal, such that text from files and models stays text.

stdout is kept for a command's result, whatever the user's tools and their libraries print.
"""

import io
import json
import os
import sys
from collections.abc import Sequence
from typing import TextIO

from typer import Exit

from onbelay.tools.text.display import spelled_out

_reserved: list[TextIO] = []


def real_stdout() -> TextIO:
    return _reserved[0] if _reserved else sys.stdout


def reserve_stdout() -> None:
    """From now on, all that is not written to `real_stdout()` goes to stderr.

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


def reserve_for_protocol() -> tuple[TextIO, TextIO]:
    """The real stdin and stdout. Whatever else reads stdin finds it empty."""
    reserve_stdout()
    requests = os.fdopen(os.dup(0), encoding="utf-8", errors="replace", closefd=False)
    with open(os.devnull) as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    replies = os.fdopen(real_stdout().fileno(), "w", encoding="utf-8", newline="\n", closefd=False)
    return requests, replies


def emit(text: str) -> None:
    """A result, on stdout."""
    print(spelled_out(text), file=real_stdout())


def emit_json(value: object) -> None:
    print(json.dumps(value, indent=2), file=real_stdout())


def emit_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        emit("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def say(text: str) -> None:
    """Progress or an error, on stderr."""
    print(spelled_out(text), file=sys.stderr, flush=True)


def read_line(question: str) -> str:
    print(f"{spelled_out(question)} ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()


def confirm(question: str) -> bool:
    return read_line(f"{question} [y/N]").lower() in ("y", "yes")


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def confirm_or_exit(question: str, otherwise: str) -> None:
    """Exits with 3 unless a person says yes."""
    if not (is_interactive() and confirm(question)):
        say(otherwise)
        raise Exit(3)
