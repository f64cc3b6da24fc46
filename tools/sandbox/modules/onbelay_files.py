"""For code in the sandbox: files and tables as read_file and query_database give them.

    from onbelay_files import query, read_table, read_text

    policy = read_text("policy.docx")
    orders = read_table("orders")
    totals = query("SELECT region, sum(amount) AS total FROM orders GROUP BY region")

Notes on what was unusual in a file go to stderr.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from onbelay.tools.tables.querying.answer import Answer
    from onbelay.tools.workspace import Workspace

__all__ = ["query", "read_table", "read_text"]

_SCRATCH = Path.home()
# Of an installation from source, only this folder can be read here.
for _name, _folders in (("onbelay", []), ("onbelay.tools", [str(Path(__file__).parents[2])])):
    vars(sys.modules.setdefault(_name, ModuleType(_name))).setdefault("__path__", _folders)


def read_text(path: str | os.PathLike[str]) -> str:
    """All the text of a file: plain, PDF, Word, slides, mail, a workbook and so on."""
    from onbelay.tools.tables.sheet_text import read_any_file

    with _open_workspace() as workspace:
        document = read_any_file(workspace, os.path.abspath(path))  # noqa: PTH100
    for note in document.notes:
        _tell(f"{path}: {note}")
    return document.text


def read_table(name: str | os.PathLike[str]) -> Any:
    """A DataFrame, by a table's name, a file's path, "book.xlsx:Sheet" or a pattern."""
    from onbelay.tools.tables.grids import quoted

    return query(f"SELECT * FROM {quoted(os.fspath(name))}")


def query(sql: str) -> Any:
    """The rows of a DuckDB SELECT, as a DataFrame."""
    from onbelay.tools.calling.budget import Budget
    from onbelay.tools.calling.calls import Ambiguous
    from onbelay.tools.errors import ToolError
    from onbelay.tools.tables.querying.loading import QuerySettings
    from onbelay.tools.tables.querying.query import querying

    given, budget = _read_settings(), Budget(2000, len)
    today = date.fromisoformat(given["today"]) if given["today"] else None
    state = _SCRATCH / str(os.getpid())  # other processes cannot be looked up here
    settings = QuerySettings(state, given["readings"], today, budget, lambda: None)
    try:
        with _open_workspace() as workspace, querying(workspace, settings) as engine:  # noqa: SIM117
            with engine.explaining(sql):
                return _make_frame(engine.run(sql, "show"))
    except Ambiguous as doubt:
        hint = "Run this SQL with query_database first, which asks the user."
        raise ToolError(doubt.code, doubt.message, hint) from None


def _make_frame(answer: "Answer") -> Any:
    """A column that is shown as its file spells it stays text: as a number it could be wrong."""
    from onbelay.tools.tables.cells import cell_text
    from onbelay.tools.tables.querying.answer import RESULT, Cell

    frame = answer.database.sql(f"FROM {RESULT}").df().iloc[:, : len(answer.names)]
    rows: list[list[Cell]] = []
    while answer.beside and len(rows) < answer.count:
        rows += answer.cells(f"rowid >= {len(rows)}")
    for index in dict(answer.beside):
        cells = [row[index] for row in rows]
        if any(cell.text or cell.unit or cell.zone is not None for cell in cells):
            frame.isetitem(index, [cell.spelled(cell_text(cell.value)) or None for cell in cells])
            _tell(f"{answer.names[index]} is text, as the file has it. Compute with it in SQL.")
    for note in answer.notes:
        _tell(note)
    return frame.set_axis(answer.names, axis="columns")


@contextmanager
def _open_workspace() -> Iterator["Workspace"]:
    """A new one each time, as the code may have written files. The sandbox does the confining."""
    from onbelay.tools.access.permissions import Permissions
    from onbelay.tools.access.redaction import Redaction
    from onbelay.tools.documents.cache import Converter
    from onbelay.tools.files.paths import Paths
    from onbelay.tools.workspace import Workspace

    given = _read_settings()
    root, redaction = Path(os.environ["ONBELAY_WORKSPACE"]), Redaction(given["redacts"])
    paths = Paths(root, Permissions(protected=["!*"]), sources=[root / n for n in given["hidden"]])
    try:
        yield Workspace(paths, redaction, Converter())
    finally:
        if redaction.has_hidden:  # so that a placeholder which the code writes is refused
            (_SCRATCH / "redacted").write_bytes(b"")


@cache
def _read_settings() -> Any:
    return json.loads((_SCRATCH / "settings.json").read_bytes())


@cache
def _tell(note: str) -> None:
    print(f"[{note}]", file=sys.stderr)
