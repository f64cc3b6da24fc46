"""The record of every run. Events are appended before they take effect."""

import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import ConfigDict, TypeAdapter
from pydantic_core import to_json

from onbelay.runtime.journal.errors import JournalError, Unreadable
from onbelay.runtime.journal.events import Event, Resumed, RunFinished, RunStarted, Totals
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.journal.steps import StepTrace, trace_steps
from onbelay.runtime.journal.storage.database import Database
from onbelay.runtime.journal.storage.place import Place, StrPath
from onbelay.runtime.journal.storage.sqlite import Sqlite, explain_errors
from onbelay.tools.errors import SetupError
from onbelay.tools.text.display import one_line, writable
from onbelay.tools.text.words import quotes

_EVENT: TypeAdapter[Event] = TypeAdapter(Event, config=ConfigDict(defer_build=True))
_PAGE = 500


@dataclass(frozen=True)
class RunSummary:
    run_id: str
    started: float
    status: str
    """`unfinished` for a run that is still going, or was killed. `queued` before it begins."""
    goal: str
    model: str
    workspace: str
    steps: int = 0
    tokens: int = 0
    seconds: float = 0.0
    """Of work: the time between a stop and a resume is left out, as is waiting for a person."""


class Journal:
    """The runs in a state folder: `home`, or else ONBELAY_HOME, or else the platform's.

    With `url`, or with ONBELAY_JOURNAL and no `home`, those in a PostgreSQL database.
    """

    def __init__(self, home: StrPath | None = None, url: str | None = None) -> None:
        self._place = Place.of(home, url)
        self.home, self._database = self._place.home, _connect(self._place)

    def append(self, event: Event) -> None:
        """For an event of a run that no process is advancing."""
        self._database.execute(
            "INSERT INTO events (run_id, type, data, token) VALUES (?, ?, ?, ?) "
            "ON CONFLICT DO NOTHING",
            *(event.run_id, event.type, serialise_event(event), secrets.token_hex(12)),
        )

    def find(self, run: str) -> str:
        """The id of a run. `run` is its id, the start of its id, or `last`."""
        start = "" if run == "last" else writable(run).replace("\0", "?")
        query = (
            "SELECT run_id FROM events WHERE type = 'run_started' AND {} ORDER BY id DESC LIMIT 2"
        )
        found = self._database.execute(query.format("run_id = ?"), start) if start else []
        found = found or self._database.execute(
            query.format("substr(run_id, 1, ?) = ?"), len(start), start
        )
        if not found or not run:
            where = "the shared journal" if self._place.url else self.home
            raise JournalError(f"There is no run {run!r} in {where}. See `onbelay runs`.")
        if found[1:] and start:
            raise JournalError(f"Several runs start with {run!r}. Give more of the id.")
        return str(found[0][0])

    def events(self, run: str) -> list[Event]:
        """A run's events. `run` is its id, the start of its id, or `last`."""
        query = "SELECT data FROM events WHERE run_id = ? ORDER BY id"
        return [
            self._parse_event(data) for (data,) in self._database.execute(query, self.find(run))
        ]

    def steps(self, run: str) -> list[StepTrace]:
        """A run step by step, with each prompt whole."""
        return trace_steps(self.events(run))

    def runs(
        self, limit: int | None = None, *, workspace: StrPath | None = None, skip: int = 0
    ) -> list[RunSummary]:
        """Newest first. With `workspace`, only those in that very folder."""
        latest = """(SELECT data FROM events WHERE id = (SELECT max(id) FROM events AS e
            WHERE e.run_id = start.run_id AND e.type IN ({})))"""
        resumed, last = latest.format("'resumed'"), latest.format("'resumed', 'run_finished'")
        folder = to_json(str(Path(workspace).resolve())).decode() if workspace else ""
        rows = self._database.execute(
            f"""SELECT data, {resumed}, {last} FROM events AS start
            WHERE type = 'run_started' AND replace(data, ?, '') <> data
            ORDER BY id DESC LIMIT ? OFFSET ?""",
            f'"workspace":{folder}',
            2**62 if limit is None or limit < 0 else limit,
            skip,
        )
        return [self._summarise(*row) for row in rows]

    def _summarise(self, *texts: str | None) -> RunSummary:
        run, resumed, last = (self._parse_event(text) if text else None for text in texts)
        assert isinstance(run, RunStarted)
        status, totals = "unfinished", None
        if isinstance(last, RunFinished):
            status, totals = last.status, last.totals
        elif run.is_queued and not last:
            status, totals = "queued", Totals()
        totals = totals or RunState.of(self.events(run.run_id)).totals
        model = resumed.model if isinstance(resumed, Resumed) else run.model
        return RunSummary(
            run.run_id, run.at, status, run.goal, model, run.workspace, **dict(totals)
        )

    def quoting(self, texts: Sequence[str]) -> list[str]:
        """The runs that have the start of one of these texts in an event, in any letter case."""
        quoted, found, rows = quotes(texts), dict[str, None](), [(0, "", "")]
        query = "SELECT id, run_id, data FROM events WHERE id > ? ORDER BY id LIMIT ?"
        while rows := self._database.execute(query, rows[-1][0], _PAGE):
            for _, run, data in rows:
                if run not in found and quoted(re.sub(r"\\+[nrt]", " ", data)):
                    found[run] = None
        return list(found)

    def _parse_event(self, data: str) -> Event:
        try:
            return _EVENT.validate_python(json.loads(data))  # pydantic's reader stops at 200 deep
        except (ValueError, RecursionError):
            where = "The shared journal" if self._place.url else self.home / "journal.sqlite"
            raise Unreadable(
                f"{where} is damaged, or was written by a newer onbelay. Upgrade, or use another "
                "ONBELAY_HOME or ONBELAY_JOURNAL."
            ) from None

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _connect(place: Place) -> Database:
    with explain_errors(place.home):
        place.seal()
    if place.url is None:
        return Sqlite(place.home)
    try:
        from onbelay.runtime.journal.storage.postgres import Postgres
    except ImportError:
        raise JournalError(
            "A journal in PostgreSQL needs the workers extra: pip install 'onbelay[workers]'."
        ) from None
    return Postgres(place.url)


def serialise_event(event: Event) -> str:
    """Raises SetupError for an event that could not be read back."""
    try:
        data = event.model_dump_json()
        json.loads(data)
    except (ValueError, RecursionError) as error:
        raise SetupError(
            f"The run cannot be recorded: its {event.type} event holds bad bytes, a huge number or "
            f"too deep a nesting ({one_line(writable(str(error)), 120)})."
        ) from None
    return data


def new_run_id() -> str:
    return secrets.token_hex(6)


def database_of(journal: Journal) -> Database:
    """For the lease, the queue and pruning. It is no part of the public class."""
    return journal._database
