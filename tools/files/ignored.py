"""What the `.gitignore` files in a workspace list."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from onbelay.tools.access.permissions import compile_last_names, lineage
from onbelay.tools.changes.draft import Draft
from onbelay.tools.disk.stamps import Stamp, stamp

IGNORE_FILE = ".gitignore"
_LARGEST = 200_000


@dataclass(frozen=True)
class Ignored:
    draft: Draft
    files: tuple[tuple[str, GitIgnoreSpec, re.Pattern[str]], ...] = ()
    """Each with the start of the names that it is for, the outermost first."""
    versions: tuple[Stamp, ...] = ()

    @classmethod
    def at(cls, draft: Draft, folder: str) -> "Ignored":
        """From the folders above. They do not hold inside a named folder that they list."""
        ignored, steps = cls(draft), lineage(folder) if folder != "." else []
        for parent, step in zip([".", *steps], steps, strict=False):
            ignored = ignored.with_file_in(parent)
            if ignored.lists(step, True):
                ignored = cls(draft)
        return ignored

    def with_file_in(self, folder: str) -> "Ignored":
        start = "" if folder == "." else f"{folder}/"
        file = self.draft.at(name := start + IGNORE_FILE)
        text, version = "", stamp(file)
        with suppress(OSError):
            is_plain = file.is_file() and not self.draft.is_link(name)
            if is_plain and file.stat().st_size <= _LARGEST:
                text = file.read_text("utf-8-sig", "replace")
        if not text:
            return self
        files = (*self.files, (start, *_parse_patterns(text)))
        return Ignored(self.draft, files, (*self.versions, version))

    def lists(self, name: str, is_folder: bool) -> bool:
        base = name.rpartition("/")[2]
        for start, spec, last in reversed(self.files):
            path = name.removeprefix(start) + ("/" if is_folder else "")
            if last.match(base) and (said := spec.check_file(path).include) is not None:
                return said
        return False


@lru_cache(2000)
def _parse_patterns(text: str) -> tuple[GitIgnoreSpec, re.Pattern[str]]:
    patterns = []
    for line in text.splitlines():
        with suppress(ValueError, re.error):  # git passes over a bad line too
            patterns.append(GitIgnoreSpecPattern(line))
    return GitIgnoreSpec(patterns), compile_last_names(str(p.pattern) for p in patterns if p.regex)
