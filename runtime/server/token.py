"""The token that the server asks for when it is given none."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from onbelay.runtime.journal.storage.place import Place
from onbelay.tools.disk.private_file import write_private


def own_token() -> tuple[str, Path]:
    """And its file. It lasts across restarts, unless another user could have read it."""
    place = Place.of()
    place.seal()
    file = place.home / "server-token"
    with FileLock(f"{file}.lock"):
        with suppress(FileNotFoundError, UnicodeError):
            is_private = os.name == "nt" or not file.stat().st_mode & 0o077
            if is_private and (token := file.read_text("ascii").strip()):
                return token, file
        write_private(file, token := secrets.token_urlsafe(32))
    return token, file
