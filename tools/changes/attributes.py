"""A file's extended attributes: tags, comments and access control lists. Windows has none."""

import sys
from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path


def read_attributes(path: Path) -> dict[str, str]:
    """By name, in base 64. Security labels are left out: the system gives them, by its rules."""
    if sys.platform == "win32":
        return {}
    import xattr

    found = {}
    with suppress(OSError, UnicodeError):
        for name in xattr.listxattr(path, symlink=True):
            if not name.startswith("security."):
                with suppress(OSError):
                    found[name] = b64encode(xattr.getxattr(path, name, symlink=True)).decode()
    return found


def set_attributes(path: Path, wanted: Mapping[str, str]) -> None:
    """As far as the file system and this user's rights allow."""
    if (present := read_attributes(path)) == wanted or sys.platform == "win32":
        return
    import xattr

    for name in present.keys() - wanted.keys():
        with suppress(OSError):
            xattr.removexattr(path, name, symlink=True)
    for name, value in wanted.items():
        with suppress(OSError):
            xattr.setxattr(path, name, b64decode(value), symlink=True)
