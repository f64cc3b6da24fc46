"""Deleting old runs, with all that is stored for them."""

import shutil
from collections.abc import Iterable

from onbelay.runtime.journal.errors import RunTaken
from onbelay.runtime.journal.lease import Lease
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.journal.storage.place import Place, StrPath
from onbelay.runtime.journal.store import Journal, database_of


def prune(
    runs: Iterable[str],
    *,
    home: StrPath | None = None,
    journal: str | None = None,
    drafts: bool = False,
) -> list[str]:
    """Delete these runs, and return their ids. They can then be neither traced nor undone.

    A run that is queued, going on or was killed is spared, unless it was undone. So is one that
    keeps a draft for `resume`, unless `drafts` is set.
    """
    place, gone = Place.of(home, journal), []
    with Journal(place.home, place.url) as opened:
        database = database_of(opened)
        for run_id in dict.fromkeys([opened.find(run) for run in runs]):
            try:
                with Lease(place, run_id) as lease:
                    run = RunState.of(lease.events())
                    if (run.end is None or lease.is_in_queue) and not run.taken_back:
                        continue
                    if run.keeps_a_draft and not drafts:
                        continue
                    _remove_files(place, run)
                    for table in ("files", "events", "leases"):
                        database.execute(f"DELETE FROM {table} WHERE run_id = ?", run_id)
            except RunTaken:
                continue
            gone.append(run_id)
        if gone:
            database.compact()
    return gone


def _remove_files(place: Place, run: RunState) -> None:
    shutil.rmtree(place.folder(run.start.run_id), ignore_errors=True)
    for attempt in run.attempts() if run.start.is_direct else ():
        if attempt.outcome and attempt.outcome.stored_as:
            (place.home / "results" / f"{attempt.outcome.stored_as}.txt").unlink(missing_ok=True)
