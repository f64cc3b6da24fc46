"""Putting questions to the model a few at a time. A resumed run finds the replies it has had.

Each row is a question of its own, so no cell can reach the answer for another row.
"""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from onbelay.tools.services import Question, Services
from onbelay.tools.text.display import writable

TOGETHER = 4
Cells = tuple[str, ...]
Examples = Sequence[tuple[Cells, str]]


class Reply(NamedTuple):
    text: str | None
    """None if it was cut."""
    odds: Mapping[str, float]


class Value(NamedTuple):
    text: str | None
    """None if the model gave none that can be used."""
    is_doubtful: bool = False


class Asker:
    def __init__(self, services: Services) -> None:
        self._writer, self._folder = services.writer, services.run_folder / "filled"
        self.gives_odds = services.writer.gives_odds
        self.rows = (0, 0)
        """Those that are done, and all, for the progress that is shown."""

    def ask(self, questions: Sequence[Question]) -> list[Reply]:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        files = [self._folder / hashlib.sha256(ascii(q).encode()).hexdigest() for q in questions]
        replies = [_load_reply(file) for file in files]
        due = [index for index, reply in enumerate(replies) if reply is None]
        for start in range(0, len(due), TOGETHER):
            batch = due[start : start + TOGETHER]
            given = self._writer.answer_together([questions[index] for index in batch], self.rows)
            for index, reply in zip(batch, given, strict=True):
                files[index].write_text(json.dumps(reply), "ascii")
                replies[index] = Reply(*reply)
        return [reply for reply in replies if reply is not None]


def _load_reply(file: Path) -> Reply | None:
    with suppress(OSError, ValueError):
        return Reply(*json.loads(file.read_bytes()))
    return None


def flatten(text: str) -> str:
    """On one line, and without the control characters that no grammar can hold."""
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", writable(text)).strip()


def quote(text: str) -> str:
    """For a grammar, or as a cell in a prompt, which then cannot end its own quotation."""
    return json.dumps(text, ensure_ascii=False)
