"""A run's stored results and its copies for undo, where the journal is shared.

Tools work on the run's folder on this machine. The database has the lasting copy.
"""

import re
import shutil
from pathlib import Path

from onbelay.runtime.journal.storage.database import Database
from onbelay.runtime.journal.storage.place import Place

_PART = 4_000_000
_NAME = re.compile(r"blobs/[0-9a-f]{64}|results/\d+\.txt")


class Files:
    def __init__(self, database: Database, place: Place, run_id: str, epoch: int) -> None:
        self._database, self._run_id, self._epoch = database, run_id, epoch
        self._shared, self._folder = place.url is not None, place.folder(run_id)
        self._stored: set[str] = set()

    def upload_blobs(self) -> None:
        for file in self._folder.glob("blobs/*") if self._shared else ():
            self._upload(f"blobs/{file.name}")

    def upload_result(self, number: int) -> None:
        if self._shared:
            self._upload(f"results/{number}.txt")

    def _upload(self, name: str) -> None:
        file = self._folder / name
        if name in self._stored or not _NAME.fullmatch(name) or not file.exists():
            return
        parts = file.stat().st_size // _PART + 1
        for part in reversed(range(parts)):  # so a file that has its first part is whole
            self._database.execute(
                f"""INSERT INTO files (run_id, name, part, parts, data)
                SELECT run_id, ?, ?, ?, ? FROM leases
                WHERE run_id = ? AND epoch = ?{self._database.row_lock}
                ON CONFLICT (run_id, name, part)
                DO UPDATE SET parts = excluded.parts, data = excluded.data""",
                *(name, part, parts, _read_part(file, part), self._run_id, self._epoch),
            )
        self._stored.add(name)

    def download(self) -> None:
        whole = "SELECT name, parts FROM files WHERE run_id = ? AND part = 0"
        one = "SELECT data FROM files WHERE run_id = ? AND name = ? AND part = ?"
        for name, parts in self._database.execute(whole, self._run_id):
            if _NAME.fullmatch(name):
                (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
                with (self._folder / name).open("wb") as file:
                    for part in range(parts):
                        file.write(self._database.execute(one, self._run_id, name, part)[0][0])
                self._stored.add(name)

    def drop_copies(self) -> None:
        if self._shared:
            shutil.rmtree(self._folder, ignore_errors=True)


def _read_part(path: Path, part: int) -> bytes:
    with path.open("rb") as file:
        file.seek(part * _PART)
        return file.read(_PART)
