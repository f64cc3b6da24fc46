"""Where runs are kept: a state folder on this machine, and perhaps a shared database."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from platformdirs import user_state_path

from onbelay.runtime.journal.errors import JournalError

StrPath = str | os.PathLike[str]
PERCENT_ENCODE = "In a password, write @ as %40, / as %2F, ? as %3F and # as %23."
_FOLDERS = ("runs", "results", "stages", "tables", "locks", "prefixes")


def state_folder(chosen: StrPath | None = None) -> Path:
    chosen = chosen or os.environ.get("ONBELAY_HOME") or user_state_path("onbelay", False)
    return Path(chosen).expanduser().resolve()


@dataclass(frozen=True)
class Place:
    home: Path
    url: str | None = field(repr=False)

    @classmethod
    def of(cls, home: StrPath | None = None, url: str | None = None) -> Self:
        """A caller that names its own folder is kept apart from ONBELAY_JOURNAL too."""
        url = url or (None if home else os.environ.get("ONBELAY_JOURNAL"))
        if url and not url.startswith(("postgresql://", "postgres://")):
            raise JournalError(
                "The journal's URL must start with postgresql://. To keep it in the state folder, "
                "leave ONBELAY_JOURNAL unset."
            )
        if url and has_stray_password(url):
            raise JournalError(f"The journal's URL cannot be read. {PERCENT_ENCODE}")
        return cls(state_folder(home), url or None)

    def folder(self, run_id: str) -> Path:
        """For a run's stored results and its copies for undo."""
        return self.home / "runs" / run_id

    def seal(self) -> None:
        """Make our folders, for their owner only. A home that exists keeps its own mode."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in _FOLDERS:
            (self.home / name).mkdir(mode=0o700, exist_ok=True)
            keep_private(self.home / name)


def has_stray_password(url: str) -> bool:
    """Whether part of a password would be taken for the host or the path, and shown in errors."""
    login = url.partition("://")[2].rpartition("@")[0]
    return bool({*"@/?#"} & {*login})


def keep_private(path: Path) -> None:
    with suppress(FileNotFoundError, PermissionError):  # some file systems have no modes
        if (mode := path.stat().st_mode) & 0o077:
            path.chmod(mode & 0o700)
