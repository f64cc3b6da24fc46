"""The `onbelay` command. Commands import the library inside themselves, so `--help` is instant."""

import io
import os
import sys
from typing import Annotated

import typer

from onbelay.runtime.cli.commands import (
    airgap,
    evaluate,
    memory,
    models,
    resume,
    run,
    runs,
    serve,
    skills,
    tools,
    workers,
)
from onbelay.runtime.cli.terminal import emit, real_stdout, say

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        emit(f"onbelay {version('onbelay')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Show the version.")
    ] = False,
    offline: Annotated[
        bool, typer.Option("--offline", help="Download nothing. Every command takes it.")
    ] = False,
) -> None:
    """Run agents on a local model, offline."""


app.command()(run.run)
app.command()(run.chat)
app.command()(serve.ui)
app.command()(serve.serve)
app.command()(serve.mcp)
app.command()(resume.resume)
app.command()(runs.runs)
app.command()(runs.trace)
app.command()(runs.replay)
app.command()(runs.undo)
app.command()(workers.submit)
app.command()(workers.worker)
app.command("eval")(evaluate.evaluate)
app.command()(airgap.bundle)
app.command()(airgap.doctor)
app.add_typer(memory.app, name="memory")
app.add_typer(models.app, name="models")
app.add_typer(skills.app, name="skills")
app.add_typer(tools.app, name="tools")


def _take_offline_option(words: list[str]) -> list[str]:
    """The option may stand before or after any command."""
    end = words.index("--") if "--" in words else len(words)
    if "--offline" in words[:end]:
        os.environ["HF_HUB_OFFLINE"] = "1"
    return [word for word in words[:end] if word != "--offline"] + words[end:]


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    try:
        try:
            app(_take_offline_option(sys.argv[1:]), prog_name="onbelay")
        finally:
            real_stdout().flush()
    except Exception as error:
        from onbelay.memory.notes import RecallError
        from onbelay.models.errors import ModelError
        from onbelay.runtime.journal.errors import JournalError, UndoError
        from onbelay.tools.errors import SetupError

        known = (ModelError, SetupError, JournalError, RecallError, UndoError, OSError)
        if not isinstance(error, known):
            raise
        if not isinstance(error, BrokenPipeError):
            say(f"Error: {error}")
        if isinstance(error, OSError):  # what stdout could not take would fail again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), real_stdout().fileno())
        sys.exit(1 if isinstance(error, UndoError | OSError) else 2)
