"""A file as the page shows it, with the protection and the redaction of a tool."""

import base64
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath

from pydantic import BaseModel

from onbelay.runtime.traces.answers import split_markdown
from onbelay.runtime.ui.markdown import Node, to_nodes
from onbelay.tools.access.redaction import Redaction
from onbelay.tools.builtin.reading import is_large_text
from onbelay.tools.files import long_text
from onbelay.tools.review.comparison import read_header, read_rows
from onbelay.tools.review.versions import format_grid
from onbelay.tools.tables.converting.cache import explained
from onbelay.tools.tables.grids import DATABASES, DELIMITED, WORKBOOKS
from onbelay.tools.tables.sheet_text import read_any_file, read_sheets
from onbelay.tools.text.passages import span_of
from onbelay.tools.workspace import Workspace

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 500, 100, 100_000
_LARGEST_PICTURE = 10_000_000
_BEFORE_A_QUOTE = 20_000  # characters
_PICTURES = {f".{kind}": kind for kind in ("png", "jpeg", "gif", "webp", "bmp")}
_PICTURES |= {".jpg": "jpeg", ".svg": "svg+xml"}


class Sheet(BaseModel):
    title: str
    header: int | None
    """The place of the row with the headings."""
    rows: list[list[str]]


class Preview(BaseModel):
    """It has `sheets`, a `picture`, Markdown as `nodes`, or `text`."""

    path: str = ""
    notes: list[str] = []
    sheets: list[Sheet] = []
    picture: str | None = None
    nodes: list[Node] = []
    text: list[str] = []
    """With a quotation: what comes before it, the quotation, and what follows."""


def preview(workspace: Workspace, path: str) -> Preview:
    name = workspace.existing_file(path)
    file, suffix = workspace.paths.at(name), PurePosixPath(name).suffix.lower()
    if picture := read_picture(name, file):
        return Preview(path=name, picture=picture)
    if suffix in DELIMITED | WORKBOOKS | DATABASES:
        with explained(name):
            return _preview_tables(name, file, workspace.redaction)
    text, notes = next(_read_texts(workspace, name), ("", []))
    if text[MOST_CHARACTERS:]:
        text, notes = text[:MOST_CHARACTERS], [*notes, "Only its start is shown."]
    if suffix in (".md", ".markdown", ".docx") and text.strip():
        return Preview(path=name, notes=notes, nodes=to_nodes(split_markdown(text)))
    return Preview(path=name, notes=notes, text=[text])


def preview_quote(workspace: Workspace, name: str, quote: str, line: int) -> Preview:
    """Where the words stand several times, `line` says which is meant."""
    for text, notes in _read_texts(workspace, name):
        skipped = len("\n".join(text.split("\n", line)[: line - 1]))
        for offset in (skipped, 0):
            if span := span_of(quote, text[offset:]):
                start, end = span[0] + offset, span[1] + offset
                first = max(start - _BEFORE_A_QUOTE, 0)
                parts = [text[first:start], text[start:end], text[end : first + MOST_CHARACTERS]]
                is_cut = sum(map(len, parts)) < len(text) or is_large_text(workspace, name)
                cut = ["Only the part around the quotation is shown."] * is_cut
                return Preview(path=name, notes=notes + cut, text=parts)
    note = "The file does not have these very words now. This is what was quoted."
    return Preview(path=name, notes=[note], text=[quote])


def read_picture(name: str, file: Path) -> str | None:
    """As a data URL, in which it can neither run a script nor fetch anything."""
    kind = _PICTURES.get(PurePosixPath(name).suffix.lower())
    if not (kind and file.is_file()) or file.stat().st_size > _LARGEST_PICTURE:
        return None
    data = file.read_bytes()
    if kind == "svg+xml":
        data = Redaction().source(name, data.decode(errors="replace")).encode()
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _read_texts(workspace: Workspace, name: str) -> Iterator[tuple[str, list[str]]]:
    """With notes. A large file comes in pieces."""
    if is_large_text(workspace, name):
        for piece in long_text.read_pieces(workspace.paths.at(name), name):
            yield piece.hidden(workspace.redaction).text, []
    else:
        document = read_any_file(workspace, name)
        yield document.text, document.notes


def _preview_tables(name: str, file: Path, redaction: Redaction) -> Preview:
    shown = Preview(path=name)
    for title, grid in read_sheets(file):
        first = format_grid(replace(grid, rows=islice(grid.rows, MOST_ROWS)))
        rows = read_rows(redaction.source(f"{name}.csv", first).splitlines())
        if next(grid.rows, None) is not None or any(row[MOST_COLUMNS:] for row in rows):
            most = f"{MOST_ROWS} rows and {MOST_COLUMNS} columns"
            shown.notes.append(f"Only the first {most} of {title or 'it'} are shown.")
        rows = [row[:MOST_COLUMNS] for row in rows]
        shown.sheets.append(Sheet(title=title, header=read_header(rows)[0], rows=rows))
    return shown
