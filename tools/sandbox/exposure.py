"""Which files code could read, so that their secrets can be hidden by value in its output."""

import pickletools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath

from onbelay.tools.access.redaction import Redaction
from onbelay.tools.access.secrets import REDACTED, find_secrets
from onbelay.tools.disk.stamps import stamp
from onbelay.tools.documents.reading import LARGEST_READ
from onbelay.tools.errors import ToolError
from onbelay.tools.files.paths import Paths
from onbelay.tools.tables import grids
from onbelay.tools.tables.sheet_text import read_sheets
from onbelay.tools.text.decoding import decode
from onbelay.tools.workspace import Workspace

_LARGEST_UNNAMED = 5_000_000
_ALL_UNNAMED = 50_000_000
_FEW_FILES = 5000
_START = 16_000  # bytes
_FIRST_ROWS, _MOST_ROWS = 10, 200_000
_READS_WORKBOOKS = re.compile(r"xls|excel|workbook|calamine|zip|\.py\b|pytest", re.IGNORECASE)
_LISTS_FILES = re.compile(
    r"\*\.\w|/\*|\s\*\s*(?:$|[|>;&])|glob|walk|"
    r"listdir|iterdir|scandir|\bfind\s|\bgrep\b[^|]* -\w*[rR]"
)


def extract_code_text(given: bytes, is_pickled: bool) -> str:
    """Of code, or of a function and its arguments: where the names of files stand."""
    if is_pickled:
        return "\n".join(arg for _, arg, _ in pickletools.genops(given) if isinstance(arg, str))
    return given.decode(errors="replace")


def find_reachable(names: Sequence[str], code: str) -> list[str]:
    """The files that the code names, or all if it lists files or runs the workspace's own code."""
    words = set(re.findall(r"\w+", code))
    modules = (re.findall(r"\w+", name[:-3]) for name in names if name.endswith(".py"))
    runs = words & {"pytest", "unittest"} or any(map(words.intersection, modules))
    is_open = runs or _LISTS_FILES.search(code)
    return [name for name in names if is_open or PurePosixPath(name).stem in code]


def note_printed(workspace: Workspace, names: Iterable[str], code: str, output: str) -> None:
    """A file that the code has printed whole has been seen."""
    for name in (name for name in names if PurePosixPath(name).name in code):
        with suppress(ToolError, OSError):
            fits = 0 < workspace.paths.at(name).stat().st_size <= 4 * len(output)
            if fits and decode(name, workspace.read_bytes(name))[0].strip() in output:
                workspace.shown.append((name, 1, 1))


def learn_secrets(paths: Paths, names: Sequence[str], code: str, redaction: Redaction) -> None:
    """From the files that the code names, and from those that it could come upon.

    Of very many or large ones, only those are read whose start tells of secrets. A value further
    down has its label beside it, and is known by that.
    """
    room = _ALL_UNNAMED
    for name in find_reachable(names, code) if names[_FEW_FILES:] else names:
        path = paths.locate(name)
        if (version := stamp(path)) is None or (name, version) in redaction.scanned:
            continue
        is_small = version[1] <= min(room, _LARGEST_UNNAMED)
        room -= version[1] * is_small
        with suppress(Exception):  # parsers fail in every way, and so would the code's own
            is_due = name.rpartition("/")[2] in code or (is_small and version[1] > _START)
            if is_due or _may_have_secrets(name, path, is_small, code):
                redaction.scanned.add((name, version))
                _learn_file(name, Path(path), redaction)


def _may_have_secrets(name: str, path: str, is_small: bool, code: str) -> bool:
    if name.lower().endswith(tuple(grids.WORKBOOKS)):  # a large one is slow to open at all
        return is_small or bool(_READS_WORKBOOKS.search(code))
    if name.lower().endswith(tuple(grids.DATABASES)):
        return is_small or any(map(find_secrets, _read_sheet_texts(Path(path), _FIRST_ROWS)))
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123  (a Path costs as much again)
        start = file.read(_START)
    text = start.decode() if start.isascii() and b"\0" not in start else decode(name, start)[0]
    return REDACTED in text or bool(find_secrets(text, name))


def _read_sheet_texts(path: Path, rows: int) -> Iterator[str]:
    for _, grid in read_sheets(path):
        lines = ("\t".join(row) for row in islice(grid.rows, rows))
        yield "\n".join(lines).replace(grids.NATIVE, "")


def _learn_file(name: str, path: Path, redaction: Redaction) -> None:
    if path.suffix.lower() in grids.WORKBOOKS | grids.DATABASES:
        for sheet in _read_sheet_texts(path, _MOST_ROWS):
            redaction.learn("sheet.tsv", sheet)
        return
    with path.open("rb") as file, suppress(ToolError):
        decode(name, file.read(1024))  # a binary file is not read further
        file.seek(0)
        redaction.learn(name, decode(name, file.read(LARGEST_READ))[0])
