"""What code shows of files. Its output has no headings, so their secrets are known by value."""

import pickletools
import re
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from itertools import islice
from pathlib import Path, PurePosixPath

from onbelay.tools.documents.converter import Converter
from onbelay.tools.documents.reading import LARGEST_READ
from onbelay.tools.errors import ToolError
from onbelay.tools.redaction import Redaction
from onbelay.tools.stamps import stamp
from onbelay.tools.tables import grids, sources
from onbelay.tools.tables.grids import Grid
from onbelay.tools.text import decode
from onbelay.tools.workspace import Workspace

_LARGEST_UNNAMED = 5_000_000
_ALL_UNNAMED = 50_000_000
_MOST_ROWS = 200_000
_LISTS_FILES = re.compile(
    r"\*\.\w|/\*|\s\*\s*(?:$|[|>;&])|glob|walk|"
    r"listdir|iterdir|scandir|\bfind\s|\bgrep\b[^|]* -\w*[rR]"
)


def text_of(given: bytes, is_pickled: bool) -> str:
    """Of code, or of a function and its arguments: where the names of files stand."""
    if is_pickled:
        return "\n".join(arg for _, arg, _ in pickletools.genops(given) if isinstance(arg, str))
    return given.decode(errors="replace")


def within_reach(names: Iterable[str], code: str) -> list[str]:
    """The files that the code names, or all if it lists files."""
    lists = _LISTS_FILES.search(code)
    return [name for name in names if lists or PurePosixPath(name).stem in code]


def note_printed(workspace: Workspace, names: Iterable[str], code: str, output: str) -> None:
    """A file that the code has printed whole has been seen."""
    for name in (name for name in names if PurePosixPath(name).name in code):
        with suppress(ToolError, OSError):
            fits = 0 < (workspace.paths.root / name).stat().st_size <= 4 * len(output)
            if fits and decode(name, workspace.read_bytes(name))[0].strip() in output:
                workspace.shown.append((name, 1, 1))


def learn_secrets(root: Path, names: Iterable[str], code: str, redaction: Redaction) -> None:
    """From the files that the code names, and from the smaller ones that it could come upon."""
    room = _ALL_UNNAMED
    for name in names:
        path, version = root / name, stamp(root / name)
        if version is None or not path.is_file():
            continue
        if path.name not in code:
            if version[1] > min(room, _LARGEST_UNNAMED):
                continue
            room -= version[1]
        if (name, version) not in redaction.scanned:
            redaction.scanned.add((name, version))
            with suppress(Exception):  # parsers fail in every way, and so would the code's own
                _learn(name, path, redaction)


def _learn(name: str, path: Path, redaction: Redaction) -> None:
    suffix = path.suffix.lower()
    if suffix in grids.WORKBOOKS | grids.DATABASES:
        for part in sources.parts(path, Converter()):
            with sources.grid_of(path, part, Converter()) or nullcontext(Grid(iter(()))) as grid:
                lines = ("\t".join(row) for row in islice(grid.rows, _MOST_ROWS))
                redaction.learn("sheet.tsv", "\n".join(lines).replace(grids.NATIVE, ""))
        return
    with path.open("rb") as file, suppress(ToolError):
        decode(name, file.read(1024))  # a binary file is not read further
        file.seek(0)
        redaction.learn(name, decode(name, file.read(LARGEST_READ))[0])
