"""A large text file in pieces, so that it is never in memory whole."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TextIO

from onbelay.tools.access.redaction import Redaction
from onbelay.tools.access.secrets import find_secrets
from onbelay.tools.errors import ToolError
from onbelay.tools.text.decoding import encoding_note, encoding_of
from onbelay.tools.text.words import normalise

LARGE = 2_000_000  # bytes
_PIECE = 1 << 18
_LONGEST_KEY, _HEADER = 20_000, 5000  # characters


def open_text(path: Path, errors: str = "strict", newline: str | None = "") -> TextIO:
    return path.open(encoding=encoding_of(_read_sample(path)), errors=errors, newline=newline)


def file_encoding_note(path: Path) -> str:
    """Names the encoding that `open_text` takes, if that is in doubt."""
    return encoding_note(_read_sample(path))


def _read_sample(path: Path) -> bytes:
    """The encoding is judged by the first part that is not plain ASCII."""
    with path.open("rb") as file:
        chunks = iter(lambda: file.read(_PIECE) + file.readline(_PIECE), b"")
        first = next(chunks, b"")
        telling = first if b"\0" in first or not first.isascii() else None
        return telling or next((chunk for chunk in chunks if not chunk.isascii()), first)


@dataclass(frozen=True)
class Piece:
    name: str
    first_line: int
    text: str
    header: str
    """The file's first lines, which may name a column of secrets."""

    @cached_property
    def plain(self) -> str:
        return self.text.lower() if self.text.isascii() else normalise(self.text)

    def hidden(self, redaction: Redaction) -> "Piece":
        text = redaction.source(self.name, self.header + self.text)
        return replace(self, text=text.split("\n", self.header.count("\n"))[-1])

    def lines_with(self, literal: str) -> tuple[list[str], int]:
        """And the number of the last."""
        text, plain = self.text, self.plain
        if not text.isascii():  # then the places in the two differ
            pairs = enumerate(
                zip(text.split("\n"), plain.split("\n"), strict=True), self.first_line
            )
            found = {number: line for number, (line, folded) in pairs if literal in folded}
            return list(found.values()), max(found, default=0)
        lines, end = [], 0
        for hit in re.finditer(f"{re.escape(literal)}.*", plain):
            lines.append(text[plain.rfind("\n", 0, hit.start()) + 1 : (end := hit.end())])
        return lines, self.first_line + text.count("\n", 0, end)

    def may_have_a_secret_in(self, lines: list[str]) -> bool:
        """Much quicker than hiding all. Only two kinds of secret are known by the line before."""
        has_longer_ones = "private key" in self.plain or "value:" in self.plain
        return has_longer_ones or bool(find_secrets(self.header + "\n".join(lines), self.name))


def read_pieces(path: Path, name: str) -> Iterator[Piece]:
    """None ends inside a line or a private key."""
    line, header = 1, ""
    try:
        with open_text(path, "replace", None) as file:
            while piece := file.read(_PIECE) + file.readline(_PIECE):
                if line == 1 and "\0" in piece[:8192]:
                    raise ToolError("not_text", f"{name} is a binary file, not text.")
                end = piece[-_LONGEST_KEY:]
                if end.rfind("-----BEGIN") > end.rfind("-----END"):
                    piece += file.read(_LONGEST_KEY) + file.readline(_PIECE)
                yield Piece(name, line, piece, header)
                if line == 1:
                    header = "".join(f"{top}\n" for top in piece[:_HEADER].split("\n")[:-1][:5])
                line += piece.count("\n")
    except OSError as error:
        raise ToolError(
            "unreadable", f"{name} is locked or unreadable ({error.strerror})."
        ) from None
