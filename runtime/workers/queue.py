"""Runs that wait for a worker. The journal holds them, so no failure of a broker loses one."""

import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from onbelay.runtime.aids import Effort, checked_effort
from onbelay.runtime.intent.scope import Files, with_files
from onbelay.runtime.journal.events import RunStarted
from onbelay.runtime.journal.lease import is_free
from onbelay.runtime.journal.settings import Settings, plain
from onbelay.runtime.journal.storage.place import Place, StrPath
from onbelay.runtime.journal.store import Journal, database_of, new_run_id
from onbelay.runtime.limits import Limits
from onbelay.tools.access.permissions import Permissions
from onbelay.tools.errors import SetupError
from onbelay.tools.files.paths import Paths
from onbelay.tools.tables.readings import checked_readings
from onbelay.tools.text.display import writable

DEFAULT_QUEUE = "onbelay"
LONGEST_GOAL = 1_000_000
_MOST_WORKERS = 500


def submit(
    goals: str | Iterable[str],
    workspace: StrPath = ".",
    limits: Limits | None = None,
    *,
    files: Files | None = None,
    permissions: Permissions | None = None,
    approve_all: bool = False,
    memory: bool = True,
    effort: Effort = "normal",
    readings: Sequence[str] = (),
    queue: str = DEFAULT_QUEUE,
    home: StrPath | None = None,
    journal: str | None = None,
) -> list[str]:
    """Queue a run for each goal, and return their ids. An idle worker finds them within seconds."""
    place, permissions = Place.of(home, journal), permissions or Permissions()
    paths = Paths(Path(workspace), permissions, [place.home])
    texts = [writable(g) for g in ([goals] if isinstance(goals, str) else goals)]
    if not texts or not all(text.strip() for text in texts):
        raise SetupError("The goal is empty. Say what you want done.")
    if any(text[LONGEST_GOAL:] for text in texts):
        raise SetupError("A goal has over a million characters. Put long text in a file.")
    common = Settings(
        goal="",
        limits=plain(limits or Limits()),
        permissions=plain(permissions),
        memory=memory,
        effort=checked_effort(effort),
        readings=checked_readings(readings),
        yes=approve_all,
    )
    runs = [with_files(common.model_copy(update={"goal": goal}), files, paths) for goal in texts]
    ids, root = [new_run_id() for _ in texts], str(paths.root)
    with Journal(place.home, place.url) as opened:
        for run_id, settings in zip(ids, runs, strict=True):
            start = RunStarted(goal=settings.goal, model="", workspace=root, settings=settings)
            # The run exists once its event does, and by then it is in the queue.
            database_of(opened).execute(
                "INSERT INTO leases (run_id, queue) VALUES (?, ?) ON CONFLICT DO NOTHING",
                *(run_id, queue),
            )
            opened.append(start.model_copy(update={"run_id": run_id, "at": time.time()}))
    return ids


def list_waiting(journal: Journal, queue: str) -> list[str]:
    """The oldest runs that no living process has. So those of a dead worker come first."""
    database = database_of(journal)
    rows = database.execute(
        f"""SELECT run_id, holder, expires - {database.now} FROM leases
        WHERE queue = ? AND EXISTS (SELECT 1 FROM events WHERE events.run_id = leases.run_id)
        ORDER BY id LIMIT ?""",
        *(queue, _MOST_WORKERS),
    )
    return [run for run, holder, left in rows if is_free(database, journal.home, holder, left)]
