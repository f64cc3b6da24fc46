"""What a run has seen of each file, so that it cannot overwrite what it has not seen."""

import time
from dataclasses import dataclass, field
from pathlib import Path

from onbelay.tools.apply import Conflict
from onbelay.tools.errors import ToolError

Stamp = tuple[int, int, int, int] | None


def stamp(path: Path) -> Stamp:
    """A value that changes whenever the file or folder does."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@dataclass
class _Sighting:
    stamp: Stamp
    whole: bool = False
    pages: set[int] = field(default_factory=set)


class Sightings:
    def __init__(self, root: Path) -> None:
        self._root, self._started_ns = root, time.time_ns()
        self._files: dict[str, _Sighting] = {}

    def saw(self, name: str, at: Stamp, page: int | None, pages: int) -> None:
        """The model was shown a page of a file, word for word, or (None) some lesser view."""
        known = self._files.get(name)
        if known is None or known.stamp != at:
            known = self._files[name] = _Sighting(at)
        if page is not None:
            known.pages.add(page)
            known.whole |= len(known.pages) == pages

    def wrote(self, name: str, source: str | None, new: bool) -> None:
        """The run itself changed a file, or moved it here. It knows as much of it as before."""
        known = self._files.get(source or name)
        self._files[name] = _Sighting(stamp(self._root / name), known.whole if known else new)

    def saw_whole(self, name: str) -> bool:
        return name in self._files and self._files[name].whole

    def check_overwrite(self, name: str) -> None:
        """Raise if replacing all of an existing file would lose something unseen."""
        known, now = self._files.get(name), stamp(self._root / name)
        if known is None:
            if now and self._started_ns < now[3]:
                raise Conflict([name])
        elif known.stamp != now:
            raise Conflict([name])
        elif not known.whole:
            raise ToolError(
                "would_lose_content",
                f"You have seen only part of {name}, so writing it whole would lose the rest.",
                "Use edit_file, or write to a new file.",
            )
