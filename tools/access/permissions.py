"""The allow-lists: which tools, commands and paths an agent may use at all."""

import fnmatch
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from onbelay.tools.errors import SetupError

PROTECTED = (
    *(".git", ".hg", ".svn"),
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass"),
    *(".git-credentials", ".htpasswd", ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "credentials.json"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.kdbx", "*.tfstate"),
)
PYTHON_COMMANDS = {"pytest": "-m pytest", "python": "", "python3": ""}
"""They start the Python that runs onbelay, with these arguments."""
BASIC_COMMANDS = (
    *("cat", "cp", "cut", "date", "diff", "du", "echo", "find", "grep", "head", "ls", "mkdir"),
    *("mv", "pwd", "rm", "sed", "sort", "tail", "touch", "tr", "uniq", "wc"),
)
COMMANDS = (
    *BASIC_COMMANDS,
    *("awk", "basename", "cd", "cmp", "comm", "dirname", "join", "md5sum", "nl", "paste", "printf"),
    *("rmdir", "sha256sum", "stat", "tee", "test", "true", "xargs", *PYTHON_COMMANDS),
)


@dataclass(frozen=True)
class Permissions:
    """Patterns have the meaning that they have in `.gitignore`, and ignore case."""

    tools: Sequence[str] | None = None
    """The names of the tools that may be called. None allows all that the agent has."""
    commands: Sequence[str] = COMMANDS
    """The programs that `run_command` may start."""
    paths: Sequence[str] | None = None
    """Patterns for the only files and folders that exist for the agent. None allows all. They start
    at the workspace's root unless they begin with `*`, so `docs` does not open `private/docs`."""
    protected: Sequence[str] = PROTECTED
    """Patterns for what can be neither read nor changed, by tools or by code. They add to the
    built-in list, and one that starts with `!` opens what it matches."""
    read_only: bool = False
    apply_unchecked: bool = False
    """Whether a change that the goal's job covers applies unasked, also if it is not checked."""

    def __post_init__(self) -> None:
        for name in ("tools", "commands", "paths", "protected"):
            if isinstance(getattr(self, name), str):
                raise SetupError(f"Permissions.{name} must be a list of strings, not one string.")
        for name in ("paths", "protected"):
            for pattern in getattr(self, name) or ():
                if cure := _why_unmatchable(pattern):
                    raise SetupError(f"The pattern {pattern!r} in {name} matches no path. {cure}")

    def protects(self, path: str, is_folder: bool) -> bool:
        """Whether this very entry is protected. Its folders are the caller's to check."""
        verdict, as_windows_reads_it = self._protected.verdict, path.rstrip(". ").partition("::")[0]
        return bool(
            verdict(path, is_folder)
            or (as_windows_reads_it != path and verdict(as_windows_reads_it, is_folder))
        )

    def opens(self, path: str, is_folder: bool) -> bool:
        """Whether a pattern with `!` has the last word on this very entry."""
        return self._protected.verdict(path, is_folder) is False

    def lists(self, path: str) -> bool:
        """Whether a file is on the allow-list, by itself or by the nearest folder that is named."""
        if self.paths is None:
            return True
        verdicts = (self._listed.verdict(step, step != path) for step in reversed(lineage(path)))
        return next((verdict for verdict in verdicts if verdict is not None), False)

    @property
    def depends_on_root(self) -> bool:
        """Whether its patterns would mean something else in a folder below the workspace."""
        inner = (p.removeprefix("!").removeprefix("**/").rstrip("/") for p in self.protected)
        return self.paths is not None or any("/" in pattern for pattern in inner)

    @cached_property
    def _protected(self) -> "_Patterns":
        added = [pattern for pattern in self.protected if pattern not in PROTECTED]
        return _Patterns([*PROTECTED, *added])

    @cached_property
    def _listed(self) -> "_Patterns":
        return _Patterns(re.sub(r"^(!?+)(?![*/]|\./)", r"\1/", p) for p in self.paths or ())


class _Patterns:
    """The lines of a `.gitignore`."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._patterns = [_compile_pattern(line) for line in lines]
        self._last_names = compile_last_names(str(pattern.pattern) for pattern in self._patterns)

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """That of the last pattern to match the entry itself, or None if there is none."""
        name = _fold_name(path).replace("\n", " ")
        if not self._last_names.match(name.rpartition("/")[2]):
            return None
        name += "/" if is_folder else ""
        for pattern in reversed(self._patterns):
            found = pattern.regex.search(name) if pattern.regex else None
            above = found and found.lastgroup and found.end() < len(name)
            if found and not above:
                return pattern.include
        return None


def compile_last_names(lines: Iterable[str]) -> re.Pattern[str]:
    """What an entry's own name must match if one of these lines is to. Most do not, and this
    finds that out far sooner than the lines themselves."""
    ends = (line.removeprefix("!").rstrip().rstrip("/").rpartition("/")[2] for line in lines)
    # What follows a bracket or an escape is not worked out: it may be anything.
    loose = (re.sub(r"[\[\\].*|[*\s]+", "*", end or "*") for end in ends)
    each = (".*" if "]" in end else fnmatch.translate(end) for end in dict.fromkeys(loose))
    return re.compile("|".join(each) or "(?!)")


def recorded_permissions(fields: Mapping[str, Any]) -> Permissions:
    """Of a stored run. A pattern that matched nothing is left out, which changes nothing."""
    usable = {
        key: [pattern for pattern in fields[key] if not _why_unmatchable(pattern)]
        for key in ("paths", "protected")
        if key in fields
    }
    return Permissions(**{**fields, **usable})


def literal_pattern(path: str) -> str:
    """The pattern for this one path from the root."""
    return "/" + GitIgnoreSpecPattern.escape(path).replace("{", "\\{")


def lineage(path: str) -> list[str]:
    """`a/b/c` gives `a`, `a/b` and `a/b/c`."""
    parts = path.split("/")
    return ["/".join(parts[: i + 1]) for i in range(len(parts))]


def _fold_name(text: str) -> str:
    """One case, and one spelling of each accent."""
    return unicodedata.normalize("NFC", text).casefold()


def _compile_pattern(pattern: str) -> GitIgnoreSpecPattern:
    return GitIgnoreSpecPattern(re.sub(r"^(!?)\./", r"\1/", _fold_name(pattern)))


def _why_unmatchable(pattern: str) -> str | None:
    """The cure for a pattern that cannot mean what its writer meant."""
    if not isinstance(pattern, str):
        return "Write it as a string."
    bare = pattern.removeprefix("!")
    parts = bare.removeprefix("./").strip("/").split("/")
    if bare in (".", "./", "/"):
        return 'For the whole workspace, write "*".'
    if re.match(r"~\w*(?:/|$)|\$\{?HOME\b|[A-Za-z]:[/\\]", bare) or {"", ".", ".."} & set(parts):
        return "Write the path from the workspace's root, such as /private/notes.txt."
    if re.search(r"\\\w", bare):
        return "Write / between folders."
    if re.search(r"(?<!\\)\{[^{}]*,[^{}]*\}", bare):
        return "Write a pattern for each choice, or \\ before a literal {."
    try:
        valid = _compile_pattern(pattern).include is not None
    except (ValueError, re.error):
        valid = False
    return None if valid else "Write it as in .gitignore, with \\ before a literal # or [."
