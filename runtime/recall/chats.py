"""What chats leave in the state folder."""

import hashlib
import json
import os
import re
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from onbelay.runtime.journal.errors import JournalError
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.journal.store import Journal
from onbelay.tools.disk.private_file import write_private
from onbelay.tools.errors import SetupError
from onbelay.tools.text.words import quotes

HISTORY_FILE = "chat_history"
"""The lines that were typed, which the arrow keys bring back."""
FORMAT = 1
MOST_RUNS = 50
_UNDONE = ("Undo the last change.", "It is undone.")


class Chats:
    """A folder's conversations. Each is a list of runs, whose words are only in the journal."""

    def __init__(self, home: Path, workspace: Path) -> None:
        self._folder = home / "chats"
        self._start = hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16]

    def names(self) -> list[str]:
        """The latest first."""
        files = sorted(
            self._folder.glob(f"{self._start}*.json"), key=lambda f: -f.stat().st_mtime_ns
        )
        return [file.stem for file in files]

    def new_name(self) -> str:
        return f"{self._start}-{secrets.token_hex(6)}"

    def run_ids(self, name: str) -> list[str]:
        file = self._file(name)
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            return list(map(str, json.loads(file.read_bytes())["runs"]))
        return []

    def add(self, name: str, run_id: str) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self._folder / "lock"):
            runs = list(dict.fromkeys([*self.run_ids(name), run_id]))
            write_private(new := self._folder / "new", json.dumps({"format": FORMAT, "runs": runs}))
            new.replace(self._file(name))

    def load(self, name: str) -> list[RunState]:
        """The last runs, without those that were pruned or have not begun."""
        runs = []
        with Journal() as journal:
            for run_id in self.run_ids(name)[-MOST_RUNS:]:
                with suppress(JournalError):
                    runs.append(RunState.of(journal.events(run_id)))
        return runs

    def _file(self, name: str) -> Path:
        if not re.fullmatch(rf"{self._start}(-[0-9a-f]{{12}})?", name):
            raise SetupError("This folder has no such conversation. Start a new one.")
        return self._folder / f"{name}.json"


def turns_of(runs: Iterable[RunState]) -> list[tuple[str, str]]:
    """Each message with its answer, as the `history` of a further run."""
    turns = []
    for run in runs:
        if run.end and run.end.status != "cancelled":
            turns.append((run.typed, run.question or run.end.answer or run.end.reason or ""))
        turns += [_UNDONE] * run.undone
    return turns


def forget_lines(home: Path, texts: Sequence[str]) -> None:
    """Drop each entry of the history that quotes one of the texts."""
    file, quoted = home / HISTORY_FILE, quotes(texts)
    with suppress(FileNotFoundError):
        entries = re.split(r"(?=\n# )", file.read_text("utf-8", "replace"))
        write_private(file, "".join(e for e in entries if not quoted(e.replace("\n+", "\n"))))
