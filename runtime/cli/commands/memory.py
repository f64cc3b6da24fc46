"""`onbelay memory`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option, Typer

import onbelay
from onbelay.runtime.cli.options import AsJson, Yes
from onbelay.runtime.cli.terminal import confirm_or_exit, emit, emit_json, emit_table, say
from onbelay.tools.disk.private_file import write_private
from onbelay.tools.text.decoding import encoding_of
from onbelay.tools.text.display import one_line, plural, some

app = Typer(
    help="Keep, find and forget notes. ONBELAY_MEMORY names another folder, or a Chroma server.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


def _folder(given: Path | None) -> Path | None:
    from onbelay.tools.files.paths import expanded

    if given and not expanded(given).is_dir():
        raise BadParameter(f"{given} is not a folder.")
    return given


Scope = Annotated[
    Path | None,
    Option("--workspace", "-w", callback=_folder, help="For this folder's runs only."),
]
Embedder = Annotated[
    str | None, Option(help="Change to minilm or minilm-multilingual, and index all notes again.")
]


@contextmanager
def _open_memory(embedder: str | None = None) -> Iterator["onbelay.Memory"]:
    from onbelay.runtime.cli.progress import meter

    with meter, onbelay.Memory(embedder=embedder, reporter=meter.reporter) as memory:
        yield memory


@app.command()
def add(
    text: Annotated[str, Argument(help="A fact or a preference, or - to read it from stdin.")],
    workspace: Scope = None,
    embedder: Embedder = None,
    as_json: AsJson = False,
) -> None:
    """Keep a note, and print its id. It is global unless a workspace is given."""
    if text == "-":
        data = sys.stdin.buffer.read()
        text = data.decode(encoding_of(data), errors="replace")
    with _open_memory(embedder) as memory:
        note = memory.add(text, workspace=workspace)
    if as_json:
        emit_json(_as_json(note))
    else:
        emit(note.id)


@app.command()
def search(
    query: str,
    workspace: Annotated[
        Path | None, Option("--workspace", "-w", help="Only this folder's and the global notes.")
    ] = None,
    limit: int = 5,
    embedder: Embedder = None,
    as_json: AsJson = False,
) -> None:
    """Find notes by meaning and by words, the best first."""
    with _open_memory(embedder) as memory:
        hits = memory.search(query, workspace=workspace, limit=limit)
    if as_json:
        emit_json([_as_json(h.note) | {"text": h.text, "score": round(h.score, 3)} for h in hits])
    elif hits:
        emit_table([_format_row(hit.note, hit.text) for hit in hits])
    else:
        say("Nothing was found.")


@app.command("list")
def list_notes(
    kind: Annotated[
        Literal["fact", "preference", "summary", "passage"] | None,
        Option(help="[default: all but the passages of documents]"),
    ] = None,
    workspace: Scope = None,
    limit: Annotated[int | None, Option(min=1, help="Only the newest few.")] = None,
    as_json: AsJson = False,
) -> None:
    """List notes, newest first."""
    from onbelay.runtime.recall.memory import scope

    with _open_memory() as memory:
        notes = [n for n in memory.notes(kind) if not workspace or n.workspace == scope(workspace)]
        shown = [note for note in notes if kind or note.kind != "passage"][:limit]
        newer = {note.id: other.id for note in shown if (other := memory.superseded(note))}
    if as_json:
        emit_json([_as_json(note) | {"superseded_by": newer.get(note.id)} for note in shown])
        return
    emit_table(
        [_format_row(note, "(superseded) " * (note.id in newer) + note.text) for note in shown]
    )
    if documents := {note.source for note in notes if note.kind == "passage" and not kind}:
        say(f"There are also passages of {plural(len(documents), 'document')}.")
    elif not shown:
        say("There are no notes. Keep one with `onbelay memory add TEXT`.")


@app.command()
def forget(
    ids: Annotated[list[str] | None, Argument(help="Ids of notes, or the starts of them.")] = None,
    source: Annotated[
        Path | None, Option(help="All that was indexed or imported from this file or folder.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Every note.")] = False,
    yes: Yes = False,
) -> None:
    """Erase notes from the memory's files, and name the traces that still quote them."""
    from onbelay.runtime.recall import chats
    from onbelay.tools.files.paths import expanded

    if bool(ids) + bool(source) + everything != 1:
        raise BadParameter("Give ids, --source or --all.")
    if everything and not yes:
        refusal = "Nothing was forgotten. Answer yes in a terminal, or add --yes."
        confirm_or_exit("Forget every note?", refusal)
    with _open_memory() as memory:
        notes = [] if ids else memory.notes()
        if source:
            notes = [n for n in notes if Path(n.source).is_relative_to(expanded(source).resolve())]
        gone = memory.forget(*ids) if ids else memory.erase(notes)
    emit(f"Forgot {plural(len(gone), 'note')}.")
    if ids and any(note.kind == "passage" for note in gone):
        say("Its document still has the passage, and indexing that again may bring it back.")
    with onbelay.Journal() as journal:
        chats.forget_lines(journal.home, [n.text for n in gone if n.kind != "passage"])
        runs = journal.quoting([part for note in gone for part in (note.id, note.text)])
    if runs:
        emit(f"Still quoted in the traces of: {', '.join(runs)}")


@app.command("import")
def import_notes(
    file: Annotated[Path, Argument(exists=True, dir_okay=False, allow_dash=True)],
    workspace: Scope = None,
    embedder: Embedder = None,
) -> None:
    """Keep the notes of a JSON Lines file. Each line needs only a text field."""
    from onbelay.runtime.recall import exchange

    piped = str(file) == "-"
    data = sys.stdin.buffer.read() if piped else file.read_bytes()
    notes = exchange.read("stdin" if piped else str(file.resolve()), data, workspace)
    with _open_memory(embedder) as memory:
        count = memory.put(notes)
    emit(f"Imported {plural(count, 'note')}.")


@app.command()
def export(
    file: Annotated[Path | None, Argument(dir_okay=False, help="[default: stdout]")] = None,
) -> None:
    """Write every note as JSON Lines, oldest first."""
    from onbelay.runtime.recall import exchange

    with _open_memory() as memory:
        lines = [f"{exchange.written(note)}\n" for note in reversed(memory.notes())]
    if file is None or str(file) == "-":
        sys.stdout.writelines(lines)
    else:
        write_private(file, "".join(lines))
        say(f"Wrote {plural(len(lines), 'note')} to {file}.")


@app.command()
def index(folder: Path, workspace: Scope = None, embedder: Embedder = None) -> None:
    """Make a folder's documents findable. Repeat it to take in what has changed."""
    with _open_memory(embedder) as memory:
        done = memory.index(folder, workspace=workspace)
    emit(f"Indexed {plural(done.read, 'file')}: {done.unchanged} unchanged, {done.removed} gone.")
    if done.skipped:
        emit(f"Skipped: {some(done.skipped, 20)}")


def _as_json(note: "onbelay.Note") -> dict[str, Any]:
    data = note.model_dump(mode="json", exclude={"files", "draws_on"})
    return data | {"outdated": note.outdated}


def _format_row(note: "onbelay.Note", text: str) -> tuple[str, ...]:
    from onbelay.runtime.traces.narrate import format_time

    where = f"{note.source}, {note.place[0]} {note.place[1]}: " if note.place else ""
    shown = "(outdated) " * note.outdated + where + one_line(text, 160)
    return note.id, format_time(note.at)[:10], note.kind, note.workspace or "global", shown
