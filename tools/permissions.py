"""The allow-lists: which tools, commands and paths an agent may use at all."""

import fnmatch
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from onbelay.tools.errors import SetupError

PROTECTED = (
    *(".git", ".hg", ".svn"),
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass"),
    *(".git-credentials", ".htpasswd", ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "credentials.json"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.kdbx", "*.tfstate"),
)
COMMANDS = (
    *("cat", "cp", "cut", "date", "diff", "du", "echo", "find", "grep", "head", "ls", "mkdir"),
    *("mv", "pwd", "rm", "sed", "sort", "tail", "touch", "tr", "uniq", "wc"),
)


@dataclass(frozen=True)
class Permissions:
    """Patterns ignore case. They start at the workspace's root, and `*` crosses folders."""

    tools: Sequence[str] | None = None
    """The names of the tools that may be called. None allows all that the agent has."""
    commands: Sequence[str] = COMMANDS
    """The programs that `run_command` may start."""
    paths: Sequence[str] | None = None
    """Patterns for the only files and folders that exist for the agent. None allows all."""
    protected: Sequence[str] = PROTECTED
    """Patterns for what can be neither read nor changed, by tools or by code. These also match a
    name in any folder. They replace the default list, `Permissions().protected`."""
    read_only: bool = False

    def __post_init__(self) -> None:
        for name in ("tools", "commands", "paths", "protected"):
            if isinstance(getattr(self, name), str):
                raise SetupError(f"Permissions.{name} must be a list of strings, not one string.")

    def protects(self, path: str) -> bool:
        """Whether this very entry is protected. Its folders are the caller's to check."""
        name = path.rpartition("/")[2].rstrip(". ").partition("::")[0]  # as Windows reads it
        return bool(self._protected.match(name) or self._protected.match(path))

    def lists(self, path: str) -> bool:
        """Whether the path, or a folder above it, is on the allow-list."""
        return self.paths is None or any(self._listed.match(step) for step in lineage(path))

    @cached_property
    def _protected(self) -> re.Pattern[str]:
        return _compile(self.protected)

    @cached_property
    def _listed(self) -> re.Pattern[str]:
        return _compile(self.paths or ())


def lineage(path: str) -> list[str]:
    """`a/b/c` gives `a`, `a/b` and `a/b/c`."""
    parts = path.split("/")
    return ["/".join(parts[: i + 1]) for i in range(len(parts))]


def _compile(patterns: Iterable[str]) -> re.Pattern[str]:
    bare = (pattern.removeprefix("./").removesuffix("/**").rstrip("/") for pattern in patterns)
    return re.compile("|".join(map(fnmatch.translate, bare)) or "(?!)", re.IGNORECASE)
