"""The journal's tables in each format. The same statements run on SQLite and PostgreSQL."""

from onbelay.runtime.journal.errors import JournalError

MIGRATIONS = (
    """
    CREATE TABLE events (
        id {key}, run_id TEXT NOT NULL, type TEXT NOT NULL, data TEXT NOT NULL
    );
    CREATE INDEX events_by_run ON events (run_id, id);
    CREATE INDEX events_by_type ON events (type, id);
    """,
    """
    ALTER TABLE events ADD COLUMN token TEXT;
    CREATE UNIQUE INDEX events_once ON events (token);
    CREATE INDEX events_by_run_and_type ON events (run_id, type, id);
    CREATE TABLE leases (
        id {key}, run_id TEXT NOT NULL UNIQUE, queue TEXT, epoch INTEGER NOT NULL DEFAULT 0,
        holder TEXT, expires DOUBLE PRECISION NOT NULL DEFAULT 0,
        deaths INTEGER NOT NULL DEFAULT 0, calls INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX leases_by_queue ON leases (queue, id);
    CREATE TABLE files (
        run_id TEXT NOT NULL, name TEXT NOT NULL, part INTEGER NOT NULL, parts INTEGER NOT NULL,
        data {bytes} NOT NULL, PRIMARY KEY (run_id, name, part)
    );
    """,
    "",  # 3 has further events and fields, which a release that reads only 2 would misread
    "",  # in 4, a call only drafts its changes. A reader of 3 could not undo them
)
"""From each format to the next, starting with none."""
FORMAT = len(MIGRATIONS)


def too_new(where: object, found: int) -> JournalError:
    return JournalError(
        f"{where} has format {found}, and this onbelay reads up to format {FORMAT}. "
        "Upgrade onbelay, or use another ONBELAY_HOME or ONBELAY_JOURNAL."
    )
