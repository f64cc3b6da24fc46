"""Indexing a folder's documents as passages that know their file and place."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from onbelay.memory.notes import Note, RecallError, stamps
from onbelay.memory.passages import passages
from onbelay.memory.search import Searcher
from onbelay.memory.store import MemoryStore
from onbelay.models.catalogue.store import Reporter, models_folder
from onbelay.runtime.journal.storage.place import state_folder
from onbelay.tools.access.credentials import is_store
from onbelay.tools.access.permissions import Permissions
from onbelay.tools.access.redaction import Redaction
from onbelay.tools.documents.cache import Converter
from onbelay.tools.documents.reading import DOCUMENTS, PAGE_MARK, PAGES, PICTURES
from onbelay.tools.errors import ToolError
from onbelay.tools.files.hidden import kind_of_folder, kind_of_name
from onbelay.tools.files.paths import Paths
from onbelay.tools.text.display import is_writable, writable
from onbelay.tools.workspace import Workspace

LONGEST_DOCUMENT = 5_000_000  # characters
_FILES_AT_ONCE = 16


@dataclass
class Indexed:
    """Numbers of files."""

    read: int = 0
    unchanged: int = 0
    removed: int = 0
    skipped: list[str] = field(default_factory=list)
    """What could not be read, and why."""


def index(
    folder: Path, scope: str | None, store: MemoryStore, searcher: Searcher, reporter: Reporter
) -> Indexed:
    if not folder.expanduser().is_dir():
        raise RecallError(f"{folder} is not a folder. Name the folder that holds the documents.")
    paths = Paths(folder, Permissions(), [state_folder(), models_folder()])
    workspace = Workspace(paths, Redaction(), Converter())
    known = defaultdict(list)
    for note in store.notes("passage"):
        if note.workspace == scope and Path(note.source).is_relative_to(paths.root):
            known[note.source].append((note.id, note.files))
    done, names = Indexed(skipped=workspace.skipped), workspace.glob(".", ignoring=True)
    for number, name in enumerate(names):
        reporter.progress("documents", number, len(names))
        path = str(paths.root / name)
        old, now = known.pop(path, []), stamps([path])
        if old and all(files == now for _, files in old):
            done.unchanged += 1
            continue
        try:
            found = list(_passages(workspace, name, done.skipped))
            done.read += 1
        except ToolError as error:
            found = []
            done.skipped.append(error.message.removesuffix(error.hint or "").strip())
        kept = partial(Note, kind="passage", workspace=scope, source=path, files=now)
        notes = (kept(text=text, place=place, at=time.time()) for place, text in found)
        entries = [searcher.entry(note.named(path, n)) for n, note in enumerate(notes)]
        store.put(entries, [key for key, _ in old])
        if found[100:] or done.read % _FILES_AT_ONCE == 0:
            store.embed_new(partial(reporter.progress, "indexing"))
    # One that still exists was indexed from a folder that this walk leaves out.
    if gone := [old for p, old in known.items() if is_withheld(p) or not Path(p).is_file()]:
        done.removed = len(gone)
        store.erase([key for old in gone for key, _ in old])
    done.skipped += workspace.left_out()
    return done


def is_withheld(source: str) -> bool:
    """Whether it is in the trash or a store of credentials, which earlier releases indexed."""
    file = Path(source)
    return any(
        is_store(path.as_posix(), path != file)
        or "trash" in (kind_of_name(path.name), kind_of_folder(path.as_posix(), ()))
        for path in (file, *file.parents[:-1])
    )


def _passages(
    workspace: Workspace, name: str, skipped: list[str]
) -> Iterator[tuple[tuple[Literal["line", "page", "paragraph"], int], str]]:
    if not is_writable(name):
        raise ToolError("bad_path", f"The name {name!a} is not valid text.")
    if name.lower().endswith(PICTURES):
        raise ToolError("not_text", f"{name} is a picture.")
    document, suffix = workspace.document(name), Path(name).suffix.lower()
    if document.text[LONGEST_DOCUMENT:]:
        raise ToolError("too_large", f"{name} has over {LONGEST_DOCUMENT:,} characters.")
    skipped += (f"{name}: {note}" for note in document.notes)
    text = writable(document.text)
    if suffix in (".pdf", ".pptx", ".odp"):
        _, *pages = PAGE_MARK.split(text)
        for page, content in zip(pages[::2], pages[1::2], strict=True):
            yield from ((("page", int(page)), part) for _, part in passages(content))
    elif suffix in (*DOCUMENTS, *PAGES):
        yield from ((("paragraph", line), part) for line, part in passages(text))
    else:
        yield from ((("line", line), part) for line, part in passages(text))
