"""`onbelay models`."""

from typing import Annotated, Any

from typer import Argument, Typer

from onbelay.models.catalogue.entries import CATALOGUE, DEFAULT_MODEL, EMBEDDERS
from onbelay.runtime.cli.options import AsJson
from onbelay.runtime.cli.terminal import emit, emit_json, emit_table, say

app = Typer(
    help="List, fetch, stop and remove models.", no_args_is_help=True, rich_markup_mode=None
)
Name = Annotated[str, Argument(help="A catalogue name, or owner/repo:file.gguf.")]


@app.command("list")
def list_models(as_json: AsJson = False) -> None:
    """List the catalogue, other downloads, and what Ollama, LM Studio and Hugging Face hold."""
    from onbelay.models.catalogue.found import found_models, owner_of
    from onbelay.models.catalogue.store import locate, other_models
    from onbelay.models.shards import shards

    rows: list[dict[str, Any]] = []
    own = dict.fromkeys([*CATALOGUE, *EMBEDDERS, *other_models()])
    for name, file in (found_models() | {name: locate(name) for name in own}).items():
        entry = CATALOGUE.get(name) or EMBEDDERS.get(name)
        note = entry.note if entry else "" if name in own else f"in place: {owner_of(name)}"
        note = "the default" if name == DEFAULT_MODEL else note
        if entry and not file.is_file():
            size = entry.gigabytes
        else:
            size = sum(shard.stat().st_size for shard in shards(file)) / 1e9
        rows.append(
            {"name": name, "gigabytes": round(size, 2), "downloaded": file.exists(), "note": note}
        )
    rows.sort(key=lambda row: row["name"] not in own)
    if as_json:
        emit_json(rows)
    else:
        emit_table([_format_row(**row) for row in rows])


def _format_row(name: str, gigabytes: float, downloaded: bool, note: str) -> tuple[str, ...]:
    size = f"{gigabytes:.1f} GB" if gigabytes >= 0.1 else f"{gigabytes * 1000:.0f} MB"
    return name, size, "downloaded" * downloaded, note


@app.command()
def pull(name: Name = DEFAULT_MODEL) -> None:
    """Download a model and print its path. An interrupted download resumes."""
    from onbelay.models.catalogue import store
    from onbelay.runtime.cli.progress import meter

    with meter:
        file = store.pull(name, meter.reporter)
    emit(str(file))


@app.command()
def path(name: Name = DEFAULT_MODEL) -> None:
    """Print the path of a downloaded model."""
    from onbelay.models.catalogue.store import locate
    from onbelay.models.errors import ModelError

    if not (file := locate(name)).exists():
        raise ModelError(f"{name} is not downloaded. Fetch it with `onbelay models pull {name}`.")
    emit(str(file))


@app.command()
def stop() -> None:
    """End the background processes that --keep-alive has left, and free their memory."""
    from onbelay.models.kept.sockets import stop_all
    from onbelay.tools.text.display import plural

    stopped = stop_all()
    say(f"Stopped {plural(stopped, 'model')}." if stopped else "No model is kept loaded.")


@app.command()
def rm(name: Name) -> None:
    """Delete a downloaded model."""
    from onbelay.models.catalogue.store import remove

    say(f"Removed {remove(name)}.")
