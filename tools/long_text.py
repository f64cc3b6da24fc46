"""A large text file in pieces, so that it is never in memory whole."""

from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from onbelay.tools.errors import ToolError
from onbelay.tools.text import encoding_of

LARGE = 2_000_000  # bytes
_PIECE = 1 << 18
_LONGEST_KEY = 20_000


def open_text(path: Path, errors: str = "strict", newline: str | None = "") -> TextIO:
    """The encoding is judged by the first part that is not plain ASCII."""
    with path.open("rb") as file:
        chunks = iter(lambda: file.read(_PIECE) + file.readline(_PIECE), b"")
        first = next(chunks, b"")
        telling = first if b"\0" in first or not first.isascii() else None
        telling = telling or next((chunk for chunk in chunks if not chunk.isascii()), first)
    return path.open(encoding=encoding_of(telling), errors=errors, newline=newline)


def pieces(path: Path, name: str) -> Iterator[tuple[int, str]]:
    """Each with the number of its first line. None ends inside a line or a private key."""
    line = 1
    try:
        with open_text(path, "replace", None) as file:
            while piece := file.read(_PIECE) + file.readline(_PIECE):
                if line == 1 and "\0" in piece[:8192]:
                    raise ToolError("not_text", f"{name} is a binary file, not text.")
                end = piece[-_LONGEST_KEY:]
                if end.rfind("-----BEGIN") > end.rfind("-----END"):
                    piece += file.read(_LONGEST_KEY) + file.readline(_PIECE)
                yield line, piece
                line += piece.count("\n")
    except OSError as error:
        raise ToolError(
            "unreadable", f"{name} is locked or unreadable ({error.strerror})."
        ) from None
