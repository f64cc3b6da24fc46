"""The tool that changes a table by SQL."""

from onbelay.tools.arguments import FilePath
from onbelay.tools.errors import ToolError
from onbelay.tools.text import some
from onbelay.tools.tool import tool
from onbelay.tools.workspace import Workspace


@tool(risk="write", needs=("strategy", "edit"), timeout=600)
def edit_table(path: FilePath, sql: str, table: str = "", *, workspace: Workspace) -> str:
    """Change rows or columns of a CSV, TSV or xlsx file. Every other cell stays as it is.

    Args:
        path: The file.
        sql: SQLite's UPDATE, INSERT, DELETE or ALTER TABLE. SELECT with ORDER BY sorts the rows.
        table: Which sheet, if there are several.
    """
    from onbelay.tools.tables.editing.files import table_file
    from onbelay.tools.tables.editing.statements import edit_of

    file = table_file(path, workspace.read_bytes(path))
    names = [sheet.name for sheet in file.sheets]
    if (table or names[1:]) and table not in names:
        raise ToolError("not_found", f"Say which table of {path}.", f"There are: {some(names)}.")
    sheet = file.sheets[names.index(table) if table else 0]
    if (edit := edit_of(sheet, sql)).is_empty(sheet):
        return f"Nothing changed in {path}."
    workspace.write_bytes(path, file.edited(sheet, edit))
    workspace.concerns += [f"it {concern} {path}" for concern in edit.concerns]
    return "\n".join([f"Changed {path}.", *(f"[{note}]" for note in edit.notes)])
