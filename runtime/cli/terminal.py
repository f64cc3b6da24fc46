"""Writing to a terminal, such that text from files and models stays text."""

import json
import sys
from collections.abc import Sequence

from onbelay.runtime.cli.stdout import results
from onbelay.tools.text.display import spelled_out


def emit(text: str) -> None:
    """A result, on stdout."""
    print(spelled_out(text), file=results())


def emit_json(value: object) -> None:
    print(json.dumps(value, indent=2), file=results())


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


def someone_is_there() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()
