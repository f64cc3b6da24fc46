"""`onbelay run`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from onbelay.runtime.cli.options import (
    AgentOption,
    ApplyUnchecked,
    AsJson,
    Context,
    Effort,
    EscalateTo,
    GpuLayers,
    KeepAlive,
    MaxSteps,
    ModelOption,
    NoMemory,
    OwnTools,
    Plain,
    Readings,
    ReadOnly,
    Threads,
    Url,
    WorkspaceOption,
    Yes,
)


def run(
    goal: Annotated[
        str, Argument(help="What you want done.  [default: read from stdin]", show_default=False)
    ] = "-",
    model: ModelOption = None,
    url: Url = None,
    agent: AgentOption = None,
    workspace: WorkspaceOption = Path(),
    yes: Yes = False,
    apply_unchecked: ApplyUnchecked = False,
    read_only: ReadOnly = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show what would change, and change nothing.")
    ] = False,
    test_command: Annotated[
        str | None, Option(help="The command that runs the project's tests.  [default: pytest]")
    ] = None,
    as_json: AsJson = False,
    plan: Annotated[
        bool | None,
        Option(
            "--plan/--no-plan", help="Review a plan first, or never make one.", show_default=False
        ),
    ] = None,
    job: Annotated[
        str | None,
        Option(
            help="State the job: reply, look_up, edit, create, organise, remember or use_tools.",
            show_default=False,
        ),
    ] = None,
    schema: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="A JSON Schema file. The answer is JSON for it."),
    ] = None,
    effort: Effort = None,
    no_memory: NoMemory = False,
    tools: OwnTools = None,
    reading: Readings = None,
    stdin: Annotated[
        bool | None,
        Option(
            "--stdin/--no-stdin",
            help="Read stdin even if the calling script shares it, or leave it unread.",
            show_default=False,
        ),
    ] = None,
    max_steps: MaxSteps = None,
    max_seconds: Annotated[float | None, Option(help="The most time.")] = None,
    max_tokens: Annotated[int | None, Option(help="The most tokens, read and written.")] = None,
    max_tool_calls: Annotated[int | None, Option(help="The most tool calls.")] = None,
    max_reply_tokens: Annotated[
        int | None,
        Option(help="The most tokens in one decision.  [default: a fifth of the window]"),
    ] = None,
    context: Context = None,
    threads: Threads = None,
    gpu_layers: GpuLayers = None,
    keep_alive: KeepAlive = 0,
    escalate_to: EscalateTo = None,
    plain: Plain = False,
    think: Annotated[bool, Option("--think", help="Let the model reason first.")] = False,
    temperature: Annotated[float, Option(min=0, help="Above 0, sample.")] = 0.0,
    seed: Annotated[
        int | None, Option(min=-1, help="Makes sampling repeatable. -1 is any.")
    ] = None,
    chat_template: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A Jinja file to use instead.")
    ] = None,
) -> None:
    """Work on a goal, and on any text that is piped in.

    Exits with 0 if it is done, 1 if not, 2 for bad usage or input, 3 if it needs a person.
    """
    from onbelay.runtime.agent import Agent
    from onbelay.runtime.aids import Aids
    from onbelay.runtime.cli.piped import piped
    from onbelay.runtime.cli.setup import agent_options, described, schema_in
    from onbelay.runtime.cli.watch import Watcher
    from onbelay.runtime.jobs import checked_job
    from onbelay.runtime.run import state_of
    from onbelay.tools.access.sandbox_settings import Sandbox
    from onbelay.tools.errors import SetupError

    watcher, stated_job = Watcher(yes), checked_job(job)
    limits = {"max_steps": max_steps, "max_seconds": max_seconds, "max_tokens": max_tokens}
    limits |= {"max_tool_calls": max_tool_calls, "max_reply_tokens": max_reply_tokens}
    file = described(
        agent,
        tools,
        read_only,
        no_memory,
        limits,
        reading,
        effort,
        url,
        apply_unchecked,
        model=model,
        context=context,
        escalate_to=escalate_to,
    )
    if test_command:
        file = file.changed(sandbox=replace(file.sandbox or Sandbox(), test_command=test_command))
    given = "" if stdin is False else piped(bool(stdin) or goal == "-")
    goal, attachment = (given.strip(), "") if goal == "-" else (goal, given)
    if not goal.strip():
        raise SetupError("The goal is empty. Say what you want done.")

    output = schema_in(schema) if schema else None
    template = chat_template.read_text("utf-8", "replace") if chat_template else None
    engine = {"threads": threads, "gpu_layers": gpu_layers, "keep_alive": keep_alive}
    with ExitStack() as stack:
        parts = agent_options(
            stack, file, workspace, watcher, engine, thinking=think, chat_template=template
        )
        going = Agent(**parts, aids=Aids.without(Aids().names) if plain else None).stream(
            goal,
            output=output,
            temperature=temperature,
            seed=seed,
            plan=plan,
            job=stated_job,
            dry_run=dry_run,
            attachment=attachment,
            on_progress=watcher.on_progress,
        )
        watcher.follow(going)
    watcher.report(state_of(going), as_json)
