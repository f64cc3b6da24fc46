"""Tools that list files, and read files and stored results."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from onbelay.tools.calling.budget import Page
from onbelay.tools.calling.results import quote_standouts
from onbelay.tools.documents.reading import PAGES, is_converted
from onbelay.tools.errors import ToolError
from onbelay.tools.files import long_text
from onbelay.tools.services import Services
from onbelay.tools.tables.grids import DATABASES, WORKBOOKS
from onbelay.tools.tables.sheet_text import read_any_file
from onbelay.tools.text.display import plural, some
from onbelay.tools.text.words import normalise
from onbelay.tools.tool import tool
from onbelay.tools.workspace import Workspace

_MOST_IN_A_RANGE = 20_000  # lines


def match_files(workspace: Workspace, pattern: str, ignoring: bool = False) -> list[str]:
    if names := workspace.glob(pattern, ignoring=ignoring):
        return names
    hint = " ".join([*workspace.skipped[:3], *workspace.left_out(), workspace.closest(pattern)])
    raise ToolError("no_match", f"No file matches {pattern}.", hint)


def describe_skipped(workspace: Workspace) -> list[str]:
    skipped = [f"Skipped: {some(workspace.skipped)}"] if workspace.skipped else []
    return skipped + [f"[{note}]" for note in workspace.left_out()]


@tool(risk="read", pure=True, needs=("file",))
def list_files(pattern: str = ".", *, workspace: Workspace) -> str:
    """List files and their sizes.

    Args:
        pattern: A folder, or a pattern such as "logs/*.txt" or "**/*.py".

    Returns:
        The number of files, then one on each line with its size in bytes.
    """
    is_folder = workspace.paths.at(workspace.paths.resolve(pattern)).is_dir()
    names = workspace.glob(pattern, ignoring=True) if is_folder else match_files(workspace, pattern)
    for name in names:
        workspace.consult(name)
    rows = [f"{name} {(workspace.consulted[name] or (0, 0))[1]} B" for name in names]
    head = plural(len(names), "file")
    if stamps := {name: at for name in names[1:] and names if (at := workspace.consulted[name])}:
        largest, newest = (max(stamps, key=lambda name: stamps[name][i]) for i in (1, 2))
        kinds = Counter(PurePosixPath(name).suffix.lower() or "other" for name in names)
        counts = some([f"{count} {kind}" for kind, count in kinds.most_common()], 8)
        head += f" ({counts}). Largest: {largest}. Newest: {newest}."
    return "\n".join([head, *describe_skipped(workspace), *rows])


@tool(risk="read", pure=True, needs=("file",), timeout=1800)
def read_file(
    path: str,
    page: int = 1,
    source: bool = False,
    lines: str = "",
    *,
    workspace: Workspace,
    services: Services,
) -> Page:
    """Read a file of any format, or only `lines` such as "120-180".

    It may be text, a PDF, an office document, a workbook or an email.
    Example: {"path": "notes/plan.md", "page": 2}

    Args:
        path: The file.
        page: Which part of a long file, from 1.
        source: Keep the markup of an HTML file.
        lines: The first and the last line to read, counted from 1.

    Returns:
        The text. In a long file, the last line says how many pages there are.

    Raises:
        not_found: There is no such file. The closest names are given.
        unreadable: The file is locked, damaged, a scan that needs OCR or a cloud placeholder.
    """
    name = workspace.paths.resolve(path)
    if lines.strip():
        text, extent = _read_range(workspace, name, lines, services)
        part = services.budget.page(text, page)
        workspace.shown.append((name, None, 1))
        return replace(part, text="\n".join([part.text, extent, *describe_skipped(workspace)]))
    document = read_any_file(workspace, path, source)
    part = services.budget.page(document.text, page)
    workspace.shown.append((name, page if document.verbatim else None, part.total))
    has_more = page == 1 < part.total
    if has_more and (more := quote_standouts(document.text, part.text, services.budget)):
        part = replace(part, text=f"{part.text.rstrip()}\n{more}")
    return replace(part, text="\n".join([part.text, *(f"[{note}]" for note in document.notes)]))


def _read_range(workspace: Workspace, name: str, lines: str, services: Services) -> tuple[str, str]:
    """The text, and a note on where it stands."""
    given = re.fullmatch(r"\s*(\d{1,12})\s*(?:([-–:,])\s*(\d{0,12}))?\s*", lines)
    if not given or (given[3] and int(given[3]) < int(given[1])):
        raise ToolError("invalid_input", f"{lines!r} is no range.", 'Write it like "120-180".')
    first, total = max(int(given[1]), 1), 0
    most = first + _MOST_IN_A_RANGE - 1
    last, kept = min(int(given[3] or most) if given[2] else first, most), []
    for total, line in number_lines(workspace, name, services):
        if first <= total <= last:
            kept.append(line)
    if not kept:
        raise ToolError("no_such_page", f"There is no line {first}.", f"The last is {total}.")
    return "\n".join(kept), f"[Lines {first}-{first + len(kept) - 1} of {total}.]"


def number_lines(workspace: Workspace, name: str, services: Services) -> Iterator[tuple[int, str]]:
    """A file's own lines, with their markup. Of a document, those of its text."""
    if is_large_text(workspace, name):
        for piece in long_text.read_pieces(workspace.paths.at(name), name):
            services.check()
            text = piece.hidden(workspace.redaction).text
            yield from enumerate(text.removesuffix("\n").split("\n"), piece.first_line)
        return
    document = read_any_file(workspace, name, source=name.lower().endswith(PAGES))
    workspace.skipped += [f"{name}: {note}" for note in document.notes]
    yield from enumerate(document.text.removesuffix("\n").split("\n"), 1)


def is_large_text(workspace: Workspace, name: str) -> bool:
    size = workspace.paths.at(workspace.existing_file(name)).stat().st_size
    is_plain = not (is_converted(name) or name.lower().endswith((*PAGES, *WORKBOOKS, *DATABASES)))
    return size > long_text.LARGE and is_plain


@tool(risk="read", needs=("stored",))
def read_result(id: int, page: int = 1, find: str = "", *, services: Services) -> Page:
    """Read more of a result that was cut.

    Args:
        id: The number given where the result was cut.
        page: Which part, from 1.
        find: Show only the lines that contain this text, or all of its words, or else
            the closest in meaning.
    """
    text = services.results.fetch(id)
    if find.strip():
        closest = partial(services.history.closest, text, find, services.budget, services.check)
        text = _find_lines(text, find) or f"No line contains that. Closest:\n{closest()}"
    return services.budget.page(text, page)


def _find_lines(text: str, find: str) -> str:
    lines = text.split("\n")
    plain = normalise(text).split("\n")
    for parts in ([normalise(find)], normalise(find).split()):
        if hits := [i for i, line in enumerate(plain) if all(part in line for part in parts)]:
            shown = (f"{i + 1}: {cut_around(lines[i], plain[i].find(parts[0]))}" for i in hits)
            return "\n".join([f"Found in {plural(len(hits), 'line')}:", *shown])
    return ""


def cut_around(line: str, position: int, width: int = 240) -> str:
    """The part of a long line that surrounds a position."""
    start = max(min(position - width // 3, len(line) - width), 0)
    part = line[start : start + width].strip()
    return ("…" if start else "") + part + ("…" if start + width < len(line) else "")
