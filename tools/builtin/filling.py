"""The tool that has the model label, extract or rewrite for each row of a table."""

from pathlib import PurePosixPath

from onbelay.tools.errors import ToolError
from onbelay.tools.services import Services
from onbelay.tools.tables.filling.asking import flatten
from onbelay.tools.text.display import writable
from onbelay.tools.tool import tool
from onbelay.tools.workspace import Workspace

MOST_CHOICES = 100


@tool(risk="write", needs=("table", "each"), timeout=None)
def fill_column(
    path: str,
    column: str,
    task: str,
    using: list[str],
    choices: list[str] | None = None,
    table: str = "",
    to: str = "",
    *,
    workspace: Workspace,
    services: Services,
) -> str:
    """Label, extract or rewrite for each row of a CSV or xlsx file, where SQL cannot.

    Example: {"path": "a.csv", "column": "mood", "task": "Is the guest happy?", "using": ["review"],
    "choices": ["happy", "unhappy"]}

    Args:
        path: The file.
        column: It is made if missing. If it is in `using`, it is rewritten, and else only its
            empty cells are filled.
        task: What to do with each row.
        using: The columns to read. Name only those that are needed: equal rows are asked once.
        choices: The labels. With none, each value is a line of text.
        table: Which sheet, if there are several.
        to: Save a copy here, and leave the file as it is.
    """
    from onbelay.tools.tables.editing.table_file import open_table_file
    from onbelay.tools.tables.filling.column import Filling
    from onbelay.tools.tables.filling.target import Target
    from onbelay.tools.tables.querying.loading import QuerySettings

    labels = list(dict.fromkeys(map(flatten, choices or ())))
    if not (column.strip() and task.strip() and using):
        raise ToolError("invalid_input", "Give a column, a task, and the columns to read.")
    if labels and not (all(labels) and 2 <= len(labels) <= MOST_CHOICES):
        raise ToolError("invalid_input", f"Give 2 to {MOST_CHOICES} choices, none of them empty.")
    with open_table_file(path, workspace, QuerySettings.of(services)) as file:
        source, saved = file.name, workspace.paths.resolve(to or path)
        if (suffix := PurePosixPath(source).suffix).lower() != PurePosixPath(saved).suffix.lower():
            cure = f"End it with {suffix}. save_query can convert it afterwards."
            raise ToolError("bad_path", f"{to} would be a copy of {source}.", cure)
        target = Target(file, table, column.strip(), using)
        workspace.write_bytes(saved, file.data)  # what would stop the saving is found at once
        filling = Filling(target, writable(task), labels, services)
        filling.run()
        if not filling.values:
            raise ToolError("no_match", "No row got a value.", " ".join(filling.list_notes()))
        trial = target.write(filling.values, saved)
    workspace.notes += (notes := filling.list_notes())
    where = source if saved == source else f"{saved}, a copy of {source}"
    lines = [filling.sum_up(where), *(f"[{n}]" for n in [*notes, *trial.notes])]
    return "\n".join(lines)
