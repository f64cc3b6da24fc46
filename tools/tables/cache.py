"""Converted tables, kept in the state folder so that a file is parsed once."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from onbelay.tools.changes.sightings import stamp
from onbelay.tools.errors import ToolError
from onbelay.tools.tables.convert import convert
from onbelay.tools.tables.description import Description
from onbelay.tools.work_folder import work_folder

FORMAT = 3  # an entry of any other format is dropped
LARGEST = 2 * 10**9


@dataclass(frozen=True)
class Loaded:
    file: Path
    description: Description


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


def drop_stale(state: Path) -> None:
    """Delete each copy whose file is gone or has changed."""
    for place in (state / "tables").glob("*"):
        try:
            recorded = (place / "version.json").read_text("ascii")
            paths = [Path(path) for path, *_ in json.loads(recorded)["files"]]
        except (OSError, ValueError):
            recorded, paths = "", []
        if recorded != _version(paths):
            shutil.rmtree(place, ignore_errors=True)


def _version(paths: Sequence[Path]) -> str:
    files = [(str(path), stamp(path), stamp(Path(f"{path}-wal"))) for path in paths]
    return json.dumps({"format": FORMAT, "files": files})


class Cache:
    def __init__(self, state: Path, check: Callable[[], None], hides_secrets: bool) -> None:
        self.state, self._folder, self._check = state, state / "tables", check
        self._hides_secrets = hides_secrets
        self._in_use: set[Path] = set()

    def find(self, paths: Sequence[Path], part: str) -> Loaded | None:
        place = self._place(paths, part)
        with suppress(OSError, ValueError):
            description = Description.model_validate_json((place / "table.json").read_bytes())
            os.utime(place / "table.parquet")
            self._in_use.add(place)
            return Loaded(place / "table.parquet", description)
        return None

    def load(self, paths: Sequence[Path], part: str) -> Loaded:
        if found := self.find(paths, part):
            return found
        place = self._place(paths, part)
        with work_folder(self.state) as scratch:
            (draft := scratch / "table").mkdir()
            (draft / "version.json").write_text(_version(paths), "ascii")
            target = draft / "table.parquet"
            description = convert(paths, part, target, scratch, self._check, self._hides_secrets)
            if self._place(paths, part) != place:
                raise ToolError(
                    "conflict", f"{paths[0].name} changed while it was read.", "Try again."
                )
            (draft / "table.json").write_text(description.model_dump_json(), "utf-8")
            self._folder.mkdir(exist_ok=True)
            if found := self.find(paths, part):  # another process was quicker
                return found
            for old in self._folder.glob(place.name.partition("-")[0] + "-*"):
                shutil.rmtree(old, ignore_errors=True)
            with suppress(OSError):
                draft.rename(place)
        self._in_use.add(place)
        self._evict()
        return Loaded(place / "table.parquet", description)

    def _place(self, paths: Sequence[Path], part: str) -> Path:
        table = ascii((paths[0], part, self._hides_secrets))
        keys = (hashlib.sha256(key.encode()).hexdigest() for key in (table, _version(paths)))
        return self._folder / "-".join(key[:24] for key in keys)

    def _evict(self) -> None:
        stamps = {file.parent: stamp(file) for file in self._folder.glob("*/table.parquet")}
        total = 0
        for _, size, place in sorted(
            ((s[2], s[1], p) for p, s in stamps.items() if s), reverse=True
        ):
            total += size
            if total > LARGEST and place not in self._in_use:
                shutil.rmtree(place, ignore_errors=True)
