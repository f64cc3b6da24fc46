"""The routes that look into runs: their list, changes, evidence and trace, and their undo."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from onbelay.runtime.journal.errors import UndoError
from onbelay.runtime.journal.events import Evidence
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.journal.storage.place import Place
from onbelay.runtime.journal.store import Journal
from onbelay.runtime.server.errors import ApiError
from onbelay.runtime.server.scheduler import Scheduler
from onbelay.runtime.traces.changes import ChangedFile, RunChanges
from onbelay.runtime.traces.output import trace_as_lines
from onbelay.runtime.traces.undo import Undone, undo
from onbelay.runtime.ui.files import Folder
from onbelay.runtime.ui.previews import Preview, Sheet, preview_quote, read_picture
from onbelay.runtime.ui.turns import Turn, load_turn
from onbelay.tools.errors import ToolError
from onbelay.tools.review.comparison import Comparison, Form, Row
from onbelay.tools.tables.cells import read_result
from onbelay.tools.workspace import Workspace

Start = Annotated[int, Query(ge=0, le=10**9)]
_RUNS, _ROWS = 30, 200  # on a page


class Runs(BaseModel):
    runs: list[Turn]
    more: bool


class ChangedSheet(BaseModel):
    title: str
    summary: str
    columns: list[tuple[str | None, str | None]]
    rows: list[Row]
    total: int


class FileChange(BaseModel):
    form: Form = "text"
    notes: list[str] = []
    sheets: list[ChangedSheet] = []
    picture: str | None = None


class Undoing(BaseModel):
    keep_edits: bool = False
    """Leave the files that were edited since, and restore the rest."""


def make_router(scheduler: Scheduler, folder: Folder) -> APIRouter:
    router = APIRouter(prefix="/runs", tags=["runs"])

    def load(run_id: str) -> RunState:
        if not (history := scheduler.history(run_id)):
            raise ApiError(409, "not_begun", "The run has not begun. Wait for it.")
        return RunState.of(history)

    @lru_cache(4)
    def load_changes(run_id: str, events: int) -> RunChanges:
        return RunChanges(load(run_id), Place.of())

    @lru_cache(4)
    def compare(changes: RunChanges, path: str) -> Comparison:
        return changes.compare(path)

    def changes_of(run_id: str) -> RunChanges:
        return load_changes(run_id, len(scheduler.history(run_id)))

    @router.get("")
    def runs(start: Start = 0) -> Runs:
        """Those in the folder, newest first."""
        with Journal() as journal:
            found = journal.runs(_RUNS + 1, workspace=folder.root, skip=start)
        turns = [load_turn(scheduler, run.run_id) for run in found[:_RUNS]]
        return Runs(runs=turns, more=len(found) > _RUNS)

    @router.get("/{run_id}/turn")
    def turn(run_id: str) -> Turn:
        return load_turn(scheduler, run_id)

    @router.get("/{run_id}/changes")
    def changes(run_id: str) -> list[ChangedFile]:
        """The files of its draft, or else those that it changed."""
        return changes_of(run_id).files

    @router.get("/{run_id}/change")
    def change(run_id: str, path: str, start: Start = 0) -> FileChange:
        """One of those files before and after, 200 rows at a time."""
        changes = changes_of(run_id)
        folder.open().paths.resolve(changes.root / path, follow=False)  # it may be protected now
        sides = changes.change_of(path)
        picture = read_picture(path, changes.locate(path, sides.after or sides.before))
        if picture and not (sides.before and sides.after and path.lower().endswith(".svg")):
            return FileChange(picture=picture)
        found = compare(changes, path)
        sheets = [
            ChangedSheet(
                title=sheet.title,
                summary=sheet.summary,
                columns=sheet.columns,
                rows=sheet.rows(start, start + _ROWS),
                total=len(sheet),
            )
            for sheet in found.sheets
        ]
        return FileChange(form=found.form, notes=found.notes, sheets=sheets, picture=picture)

    @router.get("/{run_id}/evidence/{number}")
    def evidence(run_id: str, number: int) -> Preview:
        """A quotation in its file, or the rows of a query. They are counted from 0."""
        run = load(run_id)
        if not (run.end and 0 <= number < len(run.end.evidence)):
            raise ApiError(
                404, "no_such_evidence", "The run has no such evidence. Reload the page."
            )
        item = run.end.evidence[number]
        return _show_quote(item, folder.open()) if item.kind == "quote" else _show_result(item, run)

    @router.get("/{run_id}/trace")
    def trace(run_id: str, prompts: bool = False) -> list[str]:
        """The lines of `onbelay trace`."""
        history = scheduler.history(run_id)
        return list(trace_as_lines(history, prompts)) if history else []

    @router.post("/{run_id}/undo")
    def take_back(run_id: str, undoing: Undoing) -> Undone:
        """Restore all that it changed. Later edits are never overwritten."""
        folder.require_writable()
        try:
            return undo(load(run_id).start.run_id, keep_edits=undoing.keep_edits)
        except UndoError as error:
            cause = str(error).replace("use --keep-edits to ", "")
            raise ApiError(409, "not_undone", cause) from None
        finally:
            scheduler.revision += 1

    return router


def _show_quote(item: Evidence, workspace: Workspace) -> Preview:
    """Its source is a file's name, and then any place in it."""
    name, _, place = item.source.rpartition(", ")
    line = int(found[1]) if (found := re.fullmatch(r"line (\d+)", place)) else 1
    for path in filter(None, (item.source, name)):
        with suppress(ToolError):
            words = item.text.removesuffix("…")
            return preview_quote(workspace, workspace.existing_file(path), words, line)
    return Preview(
        notes=["Its source cannot be opened. This is what was quoted."], text=[item.text]
    )


def _show_result(item: Evidence, run: RunState) -> Preview:
    """The evidence has only the start of a result, and the run's calls have more."""
    made = (
        one for one in run.attempts() if one.succeeded and item.source in one.call.input.values()
    )
    text = [item.text, *(one.text for one in made)][-1]
    table, length = read_result(lines := text.split("\n"))
    if item.kind not in ("query", "rows") or not table:
        return Preview(text=[text])
    notes = [line.strip("[]") for line in lines[length:]]
    return Preview(notes=notes, sheets=[Sheet(title="", header=0, rows=table)])
