"""How a text file is saved, so that what replaces it is saved in the same way."""

import codecs
import re
from dataclasses import dataclass

from onbelay.tools.errors import ToolError
from onbelay.tools.text.decoding import decode

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


@dataclass(frozen=True)
class TextForm:
    name: str
    mark: bytes = b""
    """The byte order mark. It is set aside, so that it and the byte order come through."""
    encoding: str = "utf-8"

    @classmethod
    def of(cls, name: str, data: bytes) -> "TextForm":
        """Raises ToolError if the file is no text."""
        mark = next((mark for mark in _MARKS if data.startswith(mark)), b"")
        return cls(name, mark, _MARKS.get(mark) or decode(name, data)[1])

    def decode(self, data: bytes) -> str:
        return data[len(self.mark) :].decode(self.encoding, errors="surrogateescape")

    def text_to_edit(self, data: bytes) -> str:
        """Raises ToolError unless it gives the same bytes again."""
        if self.encode(text := self.decode(data)) != data:
            raise ToolError(
                "encoding", f"{self.name} cannot be edited without changing other bytes."
            )
        return text

    def encode(self, text: str) -> bytes:
        try:
            return self.mark + text.encode(self.encoding, errors="surrogateescape")
        except UnicodeEncodeError as error:
            raise ToolError(
                "encoding",
                f"{self.name} is saved as {self.encoding}, which has no "
                f"{error.object[error.start]!r}.",
                "Use another character, or first convert the file to UTF-8 with code.",
            ) from None


def encode_like(name: str, old: bytes, text: str) -> bytes:
    """New content for a file, with the old one's encoding, byte order mark and line ends."""
    try:
        form = TextForm.of(name, old)
        before = form.decode(old)
    except (ToolError, UnicodeError):
        return text.encode()
    both = before.count("\r\n")
    counts = {"\n": before.count("\n") - both, "\r\n": both, "\r": before.count("\r") - both}
    if "\n" in before:  # a lone \r is then a progress bar's
        del counts["\r"]
    usual = max(counts, key=counts.__getitem__)
    keeps_a_mixture = "\r" in text and sum(map(bool, counts.values())) > 1
    if usual != "\n" and not keeps_a_mixture:
        text = re.sub(r"\r?\n", usual, text)
    return form.encode(text.removeprefix("\ufeff") if form.mark else text)
