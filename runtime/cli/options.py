"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

WorkspaceOption = Annotated[
    Path, Option("--workspace", "-w", help="The only folder that tools can reach.")
]
Yes = Annotated[bool, Option("--yes", "-y", help="Approve everything without asking.")]
ReadOnly = Annotated[bool, Option("--read-only", help="Change no file.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
RunArgument = Annotated[str, Argument(help="A run's id, the start of one, or `last`.")]
MODEL_HELP = "A catalogue name, a GGUF path, owner/repo:file.gguf or script:FILE."
