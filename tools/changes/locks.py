"""The lock under which files are checked and changed.

It lies on the folders themselves, so it holds among all runs on a machine, whatever their state
folder. A run locks its workspace for itself, and shares the folders above. So two runs wait for
each other exactly when one's workspace holds the other's.
"""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PAUSE = 0.005


@contextmanager
def locked(
    root: Path, names: Iterable[str], state: Path, check: Callable[[], None]
) -> Iterator[None]:
    """For changing these paths of a workspace. `check` is called while waiting."""
    with ExitStack() as stack:
        for folder in reversed(root.parents):
            _flock(stack, folder, check, shared=True)
        if not _flock(stack, root, check):  # Windows and NFS cannot lock a folder
            _lock_file(stack, state / "locks" / "workspaces", check)
        for file in _find_hard_linked(root, names):  # its other name may be in any workspace
            _flock(stack, file, check)
        yield


def _find_hard_linked(root: Path, names: Iterable[str]) -> list[Path]:
    """Each file once, in an order that all processes share."""
    found = {}
    for path in (root / name for name in names):
        with suppress(OSError):
            if (status := path.lstat()).st_nlink > 1 and path.is_file():
                found[status.st_dev, status.st_ino] = path
    return [found[key] for key in sorted(found)]


def _flock(stack: ExitStack, path: Path, check: Callable[[], None], shared: bool = False) -> bool:
    if sys.platform == "win32":
        return False
    import fcntl

    with suppress(OSError):
        handle = os.open(path, os.O_RDONLY)
        stack.callback(os.close, handle)
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(handle, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
                stack.callback(fcntl.flock, handle, fcntl.LOCK_UN)  # a forked child has it too
                return True
            check()
            time.sleep(_PAUSE)
    return False


def _lock_file(stack: ExitStack, path: Path, check: Callable[[], None]) -> None:
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            check()
    stack.callback(lock.release)
