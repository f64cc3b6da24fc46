"""The files whose tables can be edited."""

from pathlib import PurePosixPath
from typing import Protocol

from onbelay.tools.errors import ToolError
from onbelay.tools.tables.catalogue import key
from onbelay.tools.tables.editing.delimited import Delimited
from onbelay.tools.tables.editing.sheet import Edit, Sheet
from onbelay.tools.tables.grids import DELIMITED

XLSX = {".xlsx", ".xlsm"}
EDITABLE = DELIMITED | XLSX


class TableFile(Protocol):
    sheets: list[Sheet]

    def edited(self, sheet: Sheet, edit: Edit) -> bytes:
        """What the file cannot keep is added to the edit's concerns."""


def table_file(name: str, data: bytes) -> TableFile:
    path = PurePosixPath(name)
    table = key(path.stem) if key(path.stem).isidentifier() else "sheet"
    if path.suffix.lower() in DELIMITED:
        return Delimited(name, table, data)
    if path.suffix.lower() not in XLSX:
        raise ToolError("not_supported", f"{name} cannot be edited. Save it as xlsx or CSV.")
    from onbelay.tools.tables.editing.workbook import Workbook

    return Workbook(name, table, data)
