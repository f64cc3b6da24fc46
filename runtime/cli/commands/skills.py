"""`onbelay skills`."""

from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option, Typer

import onbelay
from onbelay.runtime.cli.options import ENGINE_FLAGS, AsJson, Flags, RunArgument, with_flags
from onbelay.runtime.cli.terminal import (
    confirm,
    confirm_or_exit,
    emit,
    emit_json,
    emit_table,
    is_interactive,
    reserve_stdout,
    say,
)
from onbelay.tools.text.display import one_line

if TYPE_CHECKING:
    from onbelay.models.model import Model

app = Typer(no_args_is_help=True, help="Save a run's steps, and repeat them with no model.")
Name = Annotated[str, Argument(help="Lower-case letters, digits and hyphens.")]
Values = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", show_default=False)]
NO_LONGER_FITS = 4


def _read_values(words: list[str] | None) -> dict[str, str]:
    for word in (word for word in words or () if "=" not in word):
        raise BadParameter(f"Write a value as KEY=VALUE, such as month=2026-05, and not {word!r}.")
    return dict(word.split("=", 1) for word in words or ())


def _confirm_steps(listing: str, yes: bool) -> bool:
    say(listing)
    if not yes:
        confirm_or_exit("Save this?", "Nothing was saved. Answer yes in a terminal, or add --yes.")
    return True


def _open_when_needed(stack: ExitStack, flags: Flags) -> "Model":
    from onbelay.models.lazy import LazyModel
    from onbelay.models.loading import name_or_default
    from onbelay.runtime.cli.setup import open_model

    name, url = name_or_default(flags.model, flags.url)
    return stack.enter_context(
        LazyModel(name, None, lambda: open_model(flags, name, url, context=flags.context))
    )


@app.command("list")
@with_flags("workspace")
def list_(flags: Flags, as_json: AsJson = False) -> None:
    """List the skills of the workspace and of your home."""
    from onbelay.runtime.skills.listing import describe_skill

    found = onbelay.list_skills(flags.workspace)
    listed = [describe_skill(skill) for skill in found.by_name.values()]
    if as_json:
        emit_json([one.model_dump() for one in listed])
    elif listed:
        emit_table(
            [
                (
                    one.name,
                    one.state,
                    " ".join(f"{k}={v}" for k, v in one.values.items()),
                    one_line(one.problem or one.description, 80),
                )
                for one in listed
            ]
        )
    else:
        say("There are no skills yet. Save a run as one with `onbelay skills save last NAME`.")
    for problem in found.problems:
        say(problem)


@app.command()
@with_flags(*ENGINE_FLAGS, "yes")
def save(
    flags: Flags,
    run: RunArgument,
    name: Name,
    values: Values = None,
    fixed: Annotated[bool, Option("--fixed", help="Let nothing vary.")] = False,
    everywhere: Annotated[
        bool, Option("--everywhere", help="Keep it in your home, for every folder.")
    ] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a saved skill of that name.")
    ] = False,
) -> None:
    """Keep a finished run as a skill.

    Each KEY=VALUE names words of its goal, or a file, that may vary. Without any, the model
    proposes some.
    """
    given = _read_values(values) if values or fixed else None
    with ExitStack() as stack:
        model = _open_when_needed(stack, flags)
        skill = onbelay.save_skill(
            run,
            name,
            values=given,
            model=model,
            everywhere=everywhere,
            overwrite=overwrite,
            confirm=lambda listing: _confirm_steps(listing, flags.yes),
        )
    emit(f"Saved {skill.folder}. To repeat it: onbelay skills run {name}")


@app.command()
@with_flags(*ENGINE_FLAGS, "workspace", "yes", "reading", "read_only", "agent")
def run(
    flags: Flags,
    name: Name,
    values: Values = None,
    mend: Annotated[
        bool, Option("--mend", help="If it no longer fits, have the model mend it.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Repeat a saved skill.

    Exits with 0 if it is done, 1 if not, 2 for bad usage or input, 3 if it waits for a review, and
    4 if it no longer fits the files.
    """
    from onbelay.runtime.cli.setup import read_agent_file
    from onbelay.runtime.cli.watch import Watcher
    from onbelay.runtime.run import state_of
    from onbelay.runtime.strategies.direct import NoModel
    from onbelay.runtime.strategies.skills.following import MISFIT

    reserve_stdout()
    watcher, file, given = Watcher(flags.yes), read_agent_file(flags), _read_values(values)
    options = file.options(flags.workspace)
    options.update(approver=watcher.approver, skills=False)
    needs_one = onbelay.list_skills(flags.workspace).get(name).recipe.may_need_a_model
    with ExitStack() as stack:
        model = _open_when_needed(stack, replace(flags, model=file.model, url=file.url))
        tools = file.open_tools(stack, flags.workspace) if flags.agent else None
        agent = onbelay.Agent(model if needs_one else NoModel([]), tools, **options)
        going = agent.run_skill(name, given, on_progress=watcher.on_progress)
        result = watcher.follow(going)
        if not (result.reason or "").startswith(MISFIT):
            watcher.report(state_of(going), as_json)
        if not mend and not (
            is_interactive()
            and not as_json
            and confirm(f"{result.reason}\nHave the model mend it?")
        ):
            say("To have the model mend it, give the same command with --mend.")
            watcher.report(state_of(going), as_json, NO_LONGER_FITS)
        onbelay.mend_skill(
            onbelay.Agent(model, tools, **options),
            name,
            given,
            confirm=lambda listing: _confirm_steps(listing, flags.yes),
            follow=lambda run: emit(watcher.follow(run).answer or ""),
        )
    say(f"{name} is mended.")


@app.command()
@with_flags("workspace", "yes")
def approve(flags: Flags, name: Name) -> None:
    """Let a skill, as it is now, apply its changes with no review."""
    from onbelay.runtime.journal.storage.place import Place

    skill = onbelay.list_skills(flags.workspace).get(name)
    for file, data in skill.files.items():
        text = f"({len(data)} bytes)" if b"\0" in data else data.decode(errors="replace")
        say(f"--- {file}\n{text}")
    if not flags.yes:
        confirm_or_exit(
            "Approve this?", "It is not approved. Answer yes in a terminal, or add --yes."
        )
    skill.approve(Place.of().home)
    emit(f"Approved {skill.folder}.")
