"""What a run has seen of each file, so that it cannot overwrite what it has not seen."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from onbelay.tools.changes.apply import Conflict
from onbelay.tools.changes.change_set import Change, moves
from onbelay.tools.changes.draft import Locate
from onbelay.tools.disk.stamps import Stamp, stamp
from onbelay.tools.errors import ToolError
from onbelay.tools.text.display import is_writable


@dataclass(frozen=True)
class SeenVersion:
    stamp: Stamp
    whole: bool = False
    pages: tuple[int, ...] = ()
    digest: str = ""
    """Of the content, if it was read. Two quick edits can leave a file's stamp the same."""

    def is_of(self, other: "SeenVersion") -> bool:
        if self.digest and other.digest:
            return self.digest == other.digest
        return self.stamp == other.stamp


class SeenFiles:
    def __init__(self, at: Locate) -> None:
        self._at, self._started_ns = at, time.time_ns()
        self._files: dict[str, SeenVersion] = {}
        self._news: set[str] = set()

    def take_news(self) -> dict[str, SeenVersion]:
        """What was seen since the last time, for the journal."""
        names = [self._news.pop() for _ in range(len(self._news))]
        return {name: self._files[name] for name in names if is_writable(name)}

    def restore(self, seen: Mapping[str, SeenVersion], started: float) -> None:
        self._files, self._started_ns = dict(seen), int(started * 1e9)

    def saw(self, name: str, version: SeenVersion, page: int | None, pages: int) -> None:
        """The model was shown a page of a file, word for word, or (None) some lesser view."""
        known = self._files.get(name)
        if known is None or not known.is_of(version):
            known = version
        if page is not None:
            read = tuple(sorted({*known.pages, page}))
            known = replace(version, whole=known.whole or len(read) == pages, pages=read)
        self._files[name] = known
        self._news.add(name)

    def wrote(self, changes: Sequence[Change], dictated: bool) -> None:
        """The run itself changed files. It knows as much of each as before, or all of one whose
        content it `dictated`. It does not know what others had changed since it looked."""
        moved, originals = moves(changes), {change.path: change.before for change in changes}
        earlier = dict(self._files)
        for change in changes:
            name, after = moved.get(change.path, change.path), change.after
            known, before = earlier.get(name), originals[name]
            current = known and before and known.digest in ("", before.content)
            whole = dictated or before is None or bool(known and known.whole and current)
            digest = after.content if after and not after.is_unread else ""
            self._files[change.path] = SeenVersion(
                None if digest else stamp(self._at(change.path)), whole, (), digest
            )
            self._news.add(change.path)

    def knows_content(self, name: str) -> bool:
        return name in self._files and bool(self._files[name].digest)

    def saw_whole(self, name: str, digest: str) -> bool:
        known = self._files.get(name)
        return bool(known and known.whole and known.digest in ("", digest))

    def check_overwrite(self, name: str, digest: str) -> None:
        """Raise if replacing all of an existing file would lose something unseen."""
        known, now = self._files.get(name), stamp(self._at(name))
        if known is None:
            if now and self._started_ns < now[3]:
                raise Conflict([name])
        elif not known.is_of(SeenVersion(now, digest=digest)):
            raise Conflict([name])
        elif not known.whole:
            raise ToolError(
                "would_lose_content",
                f"You have seen only part of {name}, so writing it whole would lose the rest.",
                "Use edit_file, or write to a new file.",
            )
