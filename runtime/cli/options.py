"""Options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Command = Callable[..., None]
MODEL_HELP = (
    "A name from `models list`, a GGUF path, owner/repo:file.gguf, openai:NAME or script:FILE."
)
Yes = Annotated[bool, Option("--yes", "-y", help="Approve everything without asking.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
RunArgument = Annotated[str, Argument(help="A run's id, the start of one, or `last`.")]
Plain = Annotated[bool, Option("--plain", help="Switch off all aids. The grammar stays.")]
OtherModel = Annotated[str | None, Option("--model", "-m", help="[default: the run's own]")]


@dataclass(frozen=True)
class Flags:
    """The options that set up an agent. One that a command does not take keeps its default."""

    model: Annotated[
        str | None, Option("--model", "-m", help=f"{MODEL_HELP}  [default: see `models default`]")
    ] = None
    url: Annotated[
        str | None, Option(help="The server of a model named openai:NAME.  [default: ONBELAY_URL]")
    ] = None
    agent: Annotated[
        Path | None, Option(help="A TOML file that describes the agent. Flags override it.")
    ] = None
    mcp_config: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Another client's JSON file of MCP servers, to add their tools."
        ),
    ] = None
    workspace: Annotated[
        Path, Option("--workspace", "-w", help="The only folder that tools can reach.")
    ] = Path()
    yes: Yes = False
    apply_unchecked: Annotated[
        bool,
        Option("--apply-unchecked", help="Apply a change that the goal asks for, checked or not."),
    ] = False
    read_only: Annotated[bool, Option("--read-only", help="Change no file.")] = False
    effort: Annotated[
        str | None,
        Option(help="How many attempts a result gets: low, normal or high.  [default: normal]"),
    ] = None
    think: Annotated[
        bool, Option("--think", help="Let the model reason before each step of the general loop.")
    ] = False
    no_memory: Annotated[bool, Option("--no-memory", help="Recall and keep nothing.")] = False
    no_skills: Annotated[bool, Option("--no-skills", help="Use no skill, and no AGENTS.md.")] = (
        False
    )
    tools: Annotated[
        Path | None,
        Option(dir_okay=False, help="A Python file whose tools replace the built-in ones."),
    ] = None
    reading: Annotated[
        list[str] | None,
        Option(
            help="How to read tables that leave it open, such as day-first or "
            "rent.csv=decimal-comma."
        ),
    ] = None
    max_steps: Annotated[int | None, Option(help="The most decisions in a run.  [default: 20]")] = (
        None
    )
    max_seconds: Annotated[float | None, Option(help="The most time.")] = None
    max_tokens: Annotated[int | None, Option(help="The most tokens, read and written.")] = None
    max_tool_calls: Annotated[int | None, Option(help="The most tool calls.")] = None
    max_reply_tokens: Annotated[
        int | None,
        Option(help="The most tokens in one decision.  [default: a fifth of the window]"),
    ] = None
    escalate_to: Annotated[
        str | None,
        Option(help="A larger model, which does what no short cut can. It is loaded only then."),
    ] = None
    context: Annotated[
        int | None, Option(help="The window in tokens.  [default: 8192 on a CPU, else up to 32768]")
    ] = None
    threads: Annotated[int | None, Option(help="[default: the physical cores]")] = None
    gpu_layers: Annotated[int | None, Option(help="[default: all, if there is a GPU]")] = None
    keep_alive: Annotated[
        float | None,
        Option(
            min=0,
            metavar="SECONDS",
            envvar="ONBELAY_KEEP_ALIVE",
            show_default=False,
            help="Leave the model loaded for later commands, until it has been unused for that "
            "long.",
        ),
    ] = 0

    @property
    def limits(self) -> dict[str, Any]:
        """Those that were given, as arguments for `Limits`."""
        return {k: v for k, v in vars(self).items() if k.startswith("max_") and v is not None}


ENGINE_FLAGS = ("model", "url", "context", "threads", "gpu_layers")
POLICY_FLAGS = ("workspace", "apply_unchecked", "effort", "no_memory", "reading")
AGENT_FLAGS = (
    *ENGINE_FLAGS,
    *POLICY_FLAGS,
    "agent",
    "mcp_config",
    "escalate_to",
    "think",
    "no_skills",
)
SESSION_FLAGS = (*AGENT_FLAGS, "yes", "read_only", "tools", "max_steps")


def with_flags(*names: str, **reworded: Any) -> Callable[[Command], Command]:
    """Give a command these fields of `Flags` as options, gathered in its first parameter.

    A keyword names a field too, with the annotation that this command shows for it.
    """
    shared = [
        inspect.Parameter(
            field.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=field.default,
            annotation=reworded.get(field.name, field.type),
        )
        for field in fields(Flags)
        if field.name in (*names, *reworded)
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gather(**values: Any) -> None:
            given = {parameter.name: values.pop(parameter.name) for parameter in shared}
            given.setdefault("keep_alive", None)  # without the option, no kept model is used
            command(Flags(**given), **values)

        _, *own = inspect.signature(command).parameters.values()
        parameters = [*shared, *(p.replace(kind=p.KEYWORD_ONLY) for p in own)]
        gather.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        gather.__annotations__ = {p.name: p.annotation for p in parameters}
        return gather

    return decorate
