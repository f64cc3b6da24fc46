"""The tool that changes a table by SQL."""

from onbelay.tools.services import Services
from onbelay.tools.tool import tool
from onbelay.tools.workspace import Workspace


@tool(risk="write", needs=("table", "edit"), timeout=600)
def edit_table(
    path: str, sql: str, table: str = "", *, workspace: Workspace, services: Services
) -> str:
    """Change a CSV or xlsx file in place by SQL: UPDATE, INSERT, DELETE or ALTER TABLE.

    Every other cell stays as it is.
    Example: {"path": "stock.csv", "sql": "UPDATE stock SET price = 5 WHERE item = 'nail'"}

    Args:
        path: The file.
        sql: DuckDB's UPDATE, INSERT, DELETE or ALTER TABLE. SELECT with ORDER BY sorts the rows.
            Also SWAP ROWS|COLUMNS x AND y, MOVE ROW|COLUMN x TO 2.
        table: Which sheet, if there are several.
    """
    from onbelay.tools.tables.editing.table_file import try_edits
    from onbelay.tools.tables.querying.loading import QuerySettings

    trials = try_edits(path, sql, table, workspace, QuerySettings.of(services))
    summaries = [trial.changed_rows.summary for trial in trials if not trial.is_empty]
    notes = [note for trial in trials for note in trial.notes]
    start = (
        f"Changed {path}: {', '.join(summaries)}." if summaries else f"Nothing changed in {path}."
    )
    return "\n".join([start, *(f"[{note}]" for note in dict.fromkeys(notes))])
