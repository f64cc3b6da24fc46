"""Telling whether a file has changed, without reading it."""

import os
import time
from pathlib import Path

Stamp = tuple[int, int, int, int] | None
_COARSEST_CLOCK = 2 * 10**9  # nanoseconds, on FAT


def stamp(path: Path | str) -> Stamp:
    """A value that changes whenever the file or folder does."""
    try:
        return stamp_of(os.stat(path))  # noqa: PTH116  (a Path costs as much again)
    except OSError:
        return None


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_settled(version: Stamp) -> bool:
    """Whether the last change is so long ago that another would give another stamp."""
    return version is not None and time.time_ns() - max(version[2:]) > _COARSEST_CLOCK
