"""Which runs made up the last conversation in a folder. Their words are only in the journal."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from onbelay.runtime.journal.errors import JournalError
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.journal.store import Journal
from onbelay.tools.disk.private_file import write_private

FORMAT = 1
MOST_RUNS = 50


def save(home: Path, workspace: Path, runs: Sequence[str]) -> None:
    (file := _file(home, workspace)).parent.mkdir(mode=0o700, exist_ok=True)
    write_private(file, json.dumps({"format": FORMAT, "runs": list(runs[-MOST_RUNS:])}))


def load(home: Path, workspace: Path) -> list[RunState]:
    """Without the runs that were pruned."""
    runs = []
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError), Journal() as journal:
        for run_id in json.loads(_file(home, workspace).read_bytes())["runs"]:
            with suppress(JournalError):
                runs.append(RunState.of(journal.events(run_id)))
    return runs


def _file(home: Path, workspace: Path) -> Path:
    return home / "chats" / f"{hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16]}.json"
