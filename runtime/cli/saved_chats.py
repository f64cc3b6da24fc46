"""What chats leave in the state folder."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from onbelay.runtime.journal.errors import JournalError
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.journal.store import Journal
from onbelay.tools.disk.private_file import write_private
from onbelay.tools.text.words import quotes

HISTORY_FILE = "chat_history"
"""The lines that were typed, which the arrow keys bring back."""
FORMAT = 1
MOST_RUNS = 50


def save_runs(home: Path, workspace: Path, runs: Sequence[str]) -> None:
    """Those of a folder's last conversation. Their words are only in the journal."""
    (file := _file(home, workspace)).parent.mkdir(mode=0o700, exist_ok=True)
    write_private(file, json.dumps({"format": FORMAT, "runs": list(runs[-MOST_RUNS:])}))


def load_runs(home: Path, workspace: Path) -> list[RunState]:
    """Without the runs that were pruned."""
    runs = []
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError), Journal() as journal:
        for run_id in json.loads(_file(home, workspace).read_bytes())["runs"]:
            with suppress(JournalError):
                runs.append(RunState.of(journal.events(run_id)))
    return runs


def _file(home: Path, workspace: Path) -> Path:
    return home / "chats" / f"{hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16]}.json"


def forget_lines(home: Path, texts: Sequence[str]) -> None:
    """Drop each entry of the history that quotes one of the texts."""
    file, quoted = home / HISTORY_FILE, quotes(texts)
    with suppress(FileNotFoundError):
        entries = re.split(r"(?=\n# )", file.read_text("utf-8", "replace"))
        write_private(file, "".join(e for e in entries if not quoted(e.replace("\n+", "\n"))))
