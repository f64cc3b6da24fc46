"""Writing a file that only its owner can read."""

import os
from pathlib import Path


def write_private(path: Path, text: str) -> None:
    """A file that exists loses its wider rights before it gets the text."""
    with open(
        path, "w", encoding="utf-8", opener=lambda p, flags: os.open(p, flags, 0o600)
    ) as file:
        if path.is_file():  # and not a device, such as /dev/stdout
            path.chmod(0o600)
        file.write(text)
