"""Converted tables, kept in the state folder so that a file is parsed once."""

import json
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from onbelay.tools.disk import caches
from onbelay.tools.disk.work_folder import work_folder
from onbelay.tools.documents.cache import Converter
from onbelay.tools.errors import ToolError
from onbelay.tools.tables.cells import literal
from onbelay.tools.tables.converting.convert import convert
from onbelay.tools.tables.description import Description
from onbelay.tools.tables.reading import series

LARGEST = 2 * 10**9
_LARGEST_SUMMED = 20_000_000


@dataclass(frozen=True)
class Loaded:
    file: Path
    description: Description
    copy: str = ""
    """The name of a table in the engine that stands in for the file, while it is edited."""

    @property
    def relation(self) -> str:
        return self.copy or f"read_parquet({literal(self.file)})"


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Any failure to read a file, as an error that names it."""
    try:
        yield
    except ToolError:
        raise
    except PermissionError:
        raise ToolError("unreadable", f"{name} is locked or unreadable.") from None
    except UnicodeError:
        raise ToolError("unreadable", f"{name} mixes encodings. Save it again as UTF-8.") from None
    except Exception as error:  # parsers fail on damaged files in every way
        cause = re.sub(r' in file "[^"]*"', "", str(error).partition("\n")[0])  # our own copy
        cause = cause[:300].rstrip(". ")
        raise ToolError("unreadable", f"{name} cannot be read as a table: {cause}.") from None


class Cache:
    def __init__(self, state: Path, converter: Converter, hides_secrets: bool) -> None:
        self.state, self.converter, self._hides_secrets = state, converter, hides_secrets
        self._in_use: set[Path] = set()

    def find(self, paths: Sequence[Path], part: str) -> Loaded | None:
        """A copy that is not as it was left is damaged, and counts as missing."""
        place = self._place(paths, part, caches.describe_version(paths))
        with suppress(OSError, ValueError):
            seal, _, described = (place / "table.json").read_text("utf-8").partition("\n")
            if seal == _seal(place / "content"):
                description = Description.model_validate_json(described)
                caches.mark_used(place)
                self._in_use.add(place)
                return Loaded(place / "content", description)
        return None

    def load(self, paths: Sequence[Path], part: str) -> Loaded:
        if found := self.find(paths, part):
            return found
        place = self._place(paths, part, version := caches.describe_version(paths))
        with work_folder(self.state) as scratch:
            (draft := scratch / "table").mkdir()
            target = draft / "content"
            description = convert(paths, part, target, scratch, self.converter, self._hides_secrets)
            if caches.describe_version(paths) != version:
                message = f"{paths[0].name} changed while it was read."
                raise ToolError("conflict", message, "Try again.")
            if found := self.find(paths, part):  # another process was quicker
                return found
            sealed = f"{_seal(target)}\n{description.model_dump_json()}"
            (draft / "table.json").write_text(sealed, "utf-8")
            caches.store_entry(draft, place, version, LARGEST, self._in_use)
        self._in_use.add(place)
        return Loaded(place / "content", description)

    def load_series(self, paths: Sequence[Path], names: Sequence[str]) -> Loaded | None:
        """Many small files in one conversion. None if any might read differently by itself."""
        if not series.can_join(paths):
            return None
        with suppress(ValueError):
            table = (loaded := self.load(paths, json.dumps(names))).description
            is_mixed = any(column.unordered or column.notes[1:] for column in table.columns)
            return None if is_mixed or table.ambiguities else loaded
        return None

    def _place(self, paths: Sequence[Path], part: str, version: str) -> Path:
        return caches.locate_entry(
            self.state / "tables", (paths[0], part, self._hides_secrets), version
        )


def _seal(file: Path) -> str:
    """A large file is not read through for each query, so its size and date stand in."""
    status = file.stat()
    content = zlib.crc32(file.read_bytes()) if status.st_size < _LARGEST_SUMMED else 0
    return f"{status.st_size} {status.st_mtime_ns} {content}"
