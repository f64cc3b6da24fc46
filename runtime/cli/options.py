"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from onbelay.models.catalogue.entries import DEFAULT_MODEL

WorkspaceOption = Annotated[
    Path, Option("--workspace", "-w", help="The only folder that tools can reach.")
]
Root = Annotated[
    Path, Option("--workspace", "--root", "-w", help="Requests work here, or in a folder below.")
]
Yes = Annotated[bool, Option("--yes", "-y", help="Approve everything without asking.")]
ReadOnly = Annotated[bool, Option("--read-only", help="Change no file.")]
ApplyUnchecked = Annotated[
    bool,
    Option("--apply-unchecked", help="Apply a change that the goal asks for, checked or not."),
]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
RunArgument = Annotated[str, Argument(help="A run's id, the start of one, or `last`.")]
MODEL_HELP = (
    "A name from `models list`, a GGUF path, owner/repo:file.gguf, openai:NAME or script:FILE."
)
Url = Annotated[
    str | None, Option(help="The server of a model named openai:NAME.  [default: ONBELAY_URL]")
]
Context = Annotated[
    int | None, Option(help="The window in tokens.  [default: 8192 on a CPU, else up to 32768]")
]
Threads = Annotated[int | None, Option(help="[default: the physical cores]")]
Plain = Annotated[bool, Option("--plain", help="Switch off all aids. The grammar stays.")]
EscalateTo = Annotated[str | None, Option(help="A larger model that takes over after a failure.")]
GpuLayers = Annotated[int | None, Option(help="[default: all, if there is a GPU]")]
KeepAlive = Annotated[
    float,
    Option(
        min=0,
        metavar="SECONDS",
        envvar="ONBELAY_KEEP_ALIVE",
        show_default=False,
        help="Leave the model loaded for later commands, until it has been unused for that long.",
    ),
]
NoMemory = Annotated[bool, Option("--no-memory", help="Recall and keep nothing.")]
OtherModel = Annotated[str | None, Option("--model", "-m", help="[default: the run's own]")]
OwnTools = Annotated[
    Path | None,
    Option(dir_okay=False, help="A Python file whose tools replace the built-in ones."),
]
ModelOption = Annotated[
    str | None, Option("--model", "-m", help=f"{MODEL_HELP}  [default: {DEFAULT_MODEL}]")
]
AgentOption = Annotated[
    Path | None, Option("--agent", help="A TOML file that describes the agent. Flags override it.")
]
Readings = Annotated[
    list[str] | None,
    Option(
        "--reading",
        help="How to read tables that leave it open, such as day-first or rent.csv=decimal-comma.",
    ),
]
Effort = Annotated[
    str | None,
    Option(help="How many attempts a result gets: low, normal or high.  [default: normal]"),
]
MaxSteps = Annotated[int | None, Option(help="The most decisions in a run.  [default: 20]")]
