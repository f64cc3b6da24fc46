"""The skills of a workspace, of the user and of an installation, and which the user trusts."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from onbelay.tools.access.permissions import Permissions
from onbelay.tools.access.secrets import redact
from onbelay.tools.disk.private_file import write_private
from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.files.paths import Paths
from onbelay.tools.skills.recipe import FILE, Recipe
from onbelay.tools.text.display import is_writable, one_line, some

FOLDER, MANIFEST = ".agents/skills", "SKILL.md"
_APPROVED, _FORMAT = "approved-skills.json", 1
_MOST_SKILLS, _MOST_FILES, _LARGEST = 1000, 1000, 20_000_000
_LONGEST_FRONT_MATTER, _LONGEST_DESCRIPTION = 20_000, 1024


@dataclass(frozen=True)
class Skill:
    """A folder in the Agent Skills format. A saved one also has steps."""

    name: str
    description: str
    folder: Path
    _paths: Paths = field(repr=False)
    """Those of the workspace that it lies in, or of its own folder. They say what is protected."""

    @property
    def is_saved(self) -> bool:
        return (self.folder / FILE).is_file()

    @cached_property
    def files(self) -> dict[str, bytes]:
        """Read once, so that what runs is what was approved. Protected ones are left out."""
        files, size = dict[str, bytes](), 0
        for path in self.folder.rglob("*"):
            with suppress(ToolError, OSError):
                if path.is_file() and "__pycache__" not in path.parts and self._paths.resolve(path):
                    if (size := size + path.stat().st_size) > _LARGEST or len(files) == _MOST_FILES:
                        limit = f"{_MOST_FILES} files or {_LARGEST // 10**6} MB"
                        raise SetupError(
                            f"The skill {self.name} has over {limit}. Make it smaller."
                        )
                    files[path.relative_to(self.folder).as_posix()] = path.read_bytes()
        return dict(sorted(files.items()))

    @cached_property
    def recipe(self) -> Recipe:
        if FILE not in self.files:
            raise SetupError(
                f"{self.name} has instructions for a model, and no saved steps. Ask for what it "
                "does with `onbelay run`."
            )
        text = self.files[FILE].decode("utf-8-sig", "replace")
        return Recipe.parse(text, self.folder / FILE)

    @property
    def _digest(self) -> str:
        parts = [(name, hashlib.sha256(data).hexdigest()) for name, data in self.files.items()]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()

    def is_approved(self, home: Path) -> bool:
        return _read_approvals(home).get(str(self.folder)) == self._digest

    def approve(self, home: Path) -> None:
        """As it is now. The record is in the state folder, which no tool can reach."""
        home.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(home / f"{_APPROVED}.lock"):
            approved = _read_approvals(home) | {str(self.folder): self._digest}
            text = json.dumps({"format": _FORMAT, "approved": approved}, indent=1)
            write_private(new := home / f"{_APPROVED}.new", text)
            new.replace(home / _APPROVED)


def _read_approvals(home: Path) -> dict[str, str]:
    """Without a record that can be read, every skill asks."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (stored := json.loads((home / _APPROVED).read_bytes()))["format"] == _FORMAT:
            return dict(stored["approved"])
    return {}


@dataclass(frozen=True)
class Skills:
    by_name: dict[str, Skill] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """Why others were left out."""

    @classmethod
    def find(cls, paths: Paths, more: Sequence[Path] = ()) -> "Skills":
        """Of two with one name, the workspace's counts. `more` are further folders of skills."""
        found = cls()
        for place in (paths.root / FOLDER, Path.home() / FOLDER, *more):
            for folder in _list_folders(place):
                try:
                    is_own = place == paths.root / FOLDER
                    within = paths.for_run() if is_own else Paths(folder, Permissions())
                    found.by_name.setdefault(
                        folder.name, _read_skill(folder.resolve(), folder.name, within)
                    )
                except (ToolError, SetupError, OSError) as error:
                    found.problems.append(f"The skill in {folder} is left out: {error}")
        return found

    def get(self, name: str) -> Skill:
        if name not in self.by_name:
            has = f"There are: {some([*self.by_name], 20)}." if self.by_name else "There are none."
            raise SetupError(" ".join([f"There is no skill {name}.", has, *self.problems[:3]]))
        return self.by_name[name]


def _list_folders(place: Path) -> Iterator[Path]:
    with suppress(OSError):
        for name in filter(is_writable, sorted(os.listdir(place))[:_MOST_SKILLS]):  # noqa: PTH208
            if name[0] != "." and (place / name / MANIFEST).is_file():
                yield place / name


def _read_skill(folder: Path, name: str, paths: Paths) -> Skill:
    import yaml

    with paths.at(paths.resolve(folder / MANIFEST)).open("rb") as file:
        start = file.read(_LONGEST_FRONT_MATTER).decode("utf-8-sig", "replace")
    front = re.match(r"(?s)\s*---\s*\n(.*?)\n---", start)
    try:
        fields = yaml.load(front[1] if front else "", yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, OverflowError, ValueError):
        # Many in the wild have a colon and no quotes.
        fields = dict(re.findall(r"(?m)^(description): *(.+)", start))
    description = fields.get("description") if isinstance(fields, dict) else None
    if not (isinstance(description, str) and description.strip()):
        raise SetupError(f"its {MANIFEST} has no description between two lines of ---. Add one.")
    return Skill(name, redact(one_line(description, _LONGEST_DESCRIPTION)), folder, paths)
