"""`onbelay bundle` and `onbelay doctor`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from onbelay.models.catalogue.entries import DEFAULT_EMBEDDER
from onbelay.runtime.cli.options import AsJson, Flags, with_flags
from onbelay.runtime.cli.terminal import emit, emit_json, say


def bundle(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    models: Annotated[
        list[str] | None,
        Option(
            "--model",
            "-m",
            help="Repeat it for more. The first is the default there.  [default: the one here]",
        ),
    ] = None,
    extras: Annotated[
        list[str] | None,
        Option("--with", help="A package, a wheel, a project, or a file or folder of your own."),
    ] = None,
    skills: Annotated[
        list[Path] | None,
        Option("--skill", metavar="FOLDER", help="A folder with a SKILL.md. Repeat it for more."),
    ] = None,
    python: Annotated[
        str | None,
        Option(
            "--python", "--python-version", help="The target's, such as 3.13.  [default: this one]"
        ),
    ] = None,
    cpu: Annotated[
        str | None,
        Option(help="The processor level: x86-64-v2, -v3 or -v4, or armv8.  [default: x86-64-v3]"),
    ] = None,
    engine_wheel: Annotated[
        Path | None,
        Option(
            exists=True,
            dir_okay=False,
            help="A llama-cpp-python wheel, whose platform is the target's.",
        ),
    ] = None,
    embedder: Annotated[str, Option(help="For the memory.")] = DEFAULT_EMBEDDER,
) -> None:
    """Gather everything for a machine with no network and no compiler."""
    from onbelay.models.catalogue.default import default_model
    from onbelay.runtime.airgap.bundle import make_bundle
    from onbelay.runtime.airgap.target import Target
    from onbelay.runtime.cli.progress import meter

    target, models = Target.of(python, cpu, engine_wheel), models or [default_model().name]
    with meter:
        size = make_bundle(
            folder, target, models, embedder, extras or [], skills or [], meter.reporter
        )
    say(f"Made a bundle of {size / 1e9:.1f} GB, for {target}. On that machine, run:")
    emit(f"python3 {folder / 'install.py'} PREFIX")


@with_flags("context")
def doctor(flags: Flags, as_json: AsJson = False) -> None:
    """Check the engine, the models, the sandbox and the stores. Exits with 1 on a fault."""
    from onbelay.runtime.airgap.doctor import examine

    findings = examine(flags.context)
    if as_json:
        emit_json([asdict(finding) for finding in findings])
    else:
        for found in findings:
            emit(f"{found.state:6}{found.subject}: {found.text}")
            if found.cure:
                emit(f"      -> {found.cure}")
    raise Exit(any(found.state == "fault" for found in findings))
