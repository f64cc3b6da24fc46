"""Finding, starting and stopping keepers. Each has a socket in a folder private to its user."""

import hashlib
import json
import os
import socket
import stat
import struct
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

from onbelay.models.gguf.settings import Settings

SILENT_SECONDS = 20
_STOP_SECONDS = 10


def folder() -> Path:
    """Raises OSError if another user could have a hand in it."""
    if os.name != "posix":
        raise OSError("this system has no Unix sockets")
    top = os.environ.get("XDG_RUNTIME_DIR", "")
    path = Path(top if os.access(top, os.W_OK) else tempfile.gettempdir(), f"onbelay-{os.getuid()}")
    path.mkdir(mode=0o700, exist_ok=True)
    status = path.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise OSError(f"{path} is not a folder for this user alone")
    return path


def address(settings: Settings) -> Path:
    """A keeper of another version, another file or other settings is never met."""
    files = [settings.path, *sorted(Path(__file__).parents[1].rglob("*.py"))]
    stamps = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    same = replace(settings, path=settings.path.resolve())  # as a resumed run spells it
    key = hashlib.sha256(ascii((same, stamps, sys.prefix)).encode()).hexdigest()
    return folder() / f"{key[:16]}.sock"


def connect(path: Path) -> Connection:
    with socket.socket(socket.AF_UNIX) as client:
        patience = struct.pack("ll", SILENT_SECONDS, 0)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, patience)
        client.connect(os.fspath(path))
        return Connection(client.detach())


def connect_or_start(path: Path, settings: Settings) -> Connection:
    """The socket is made here and handed over, so calls can queue while the keeper starts."""
    from filelock import FileLock

    with FileLock(path.parent / "starting.lock"):
        with suppress(OSError):
            return connect(path)
        path.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(os.fspath(path))
            listener.listen()
            given = {"socket": listener.fileno(), "settings": vars(settings)}
            subprocess.run(
                [sys.executable, "-P", "-m", f"{__package__}.keeper"],
                input=json.dumps(given, default=str).encode(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[listener.fileno()],
                cwd="/",
                start_new_session=True,
                check=False,
            )
            return connect(path)


def stop_all() -> int:
    """How many keepers were running. One of any version exits once its socket is gone."""
    stopped = 0
    with suppress(OSError):
        for path in list(folder().glob("*.sock")):
            with suppress(OSError), connect(path) as connection:
                path.unlink()
                connection.poll(_STOP_SECONDS)
                stopped += 1
            path.unlink(missing_ok=True)
    return stopped
