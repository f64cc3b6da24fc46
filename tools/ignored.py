"""What the `.gitignore` files in a workspace list."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from onbelay.tools.permissions import lineage

IGNORE_FILE = ".gitignore"
_LARGEST = 200_000


@dataclass(frozen=True)
class Ignored:
    root: Path
    files: tuple[tuple[str, GitIgnoreSpec], ...] = ()
    """Each with the start of the names that it is for, the outermost first."""

    @classmethod
    def at(cls, root: Path, folder: str) -> "Ignored":
        """From the folders above. They do not hold inside a named folder that they list."""
        ignored, steps = cls(root), lineage(folder) if folder != "." else []
        for parent, step in zip([".", *steps], steps, strict=False):
            ignored = ignored.with_file_in(parent)
            if ignored.lists(step, True):
                ignored = cls(root)
        return ignored

    def with_file_in(self, folder: str) -> "Ignored":
        file = self.root / folder / IGNORE_FILE
        patterns = []
        with suppress(OSError):
            if file.is_file() and not file.is_symlink() and file.stat().st_size <= _LARGEST:
                for line in file.read_text("utf-8-sig", "replace").splitlines():
                    with suppress(ValueError):  # git passes over a bad line too
                        patterns.append(GitIgnoreSpecPattern(line))
        start = "" if folder == "." else f"{folder}/"
        return Ignored(self.root, (*self.files, (start, GitIgnoreSpec(patterns))))

    def lists(self, name: str, is_folder: bool) -> bool:
        for start, spec in reversed(self.files):
            said = spec.check_file(name.removeprefix(start) + ("/" if is_folder else "")).include
            if said is not None:
                return said
        return False
