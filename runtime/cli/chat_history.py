"""The lines that were typed in chats, which the arrow keys bring back."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from onbelay.tools.disk.private_file import write_private
from onbelay.tools.text.words import quotes

FILE = "chat_history"


def forget(home: Path, texts: Sequence[str]) -> None:
    """Drop each entry that quotes one of the texts."""
    file, quoted = home / FILE, quotes(texts)
    with suppress(FileNotFoundError):
        entries = re.split(r"(?=\n# )", file.read_text("utf-8", "replace"))
        write_private(file, "".join(e for e in entries if not quoted(e.replace("\n+", "\n"))))
