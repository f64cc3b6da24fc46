"""The skills that a bundle carries."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from onbelay.tools.access.permissions import Permissions
from onbelay.tools.access.secrets import find_secrets
from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.text.decoding import decode


def add_skills(skills: Sequence[Path], folder: Path) -> None:
    """Copy each to `folder`, under the name of its own folder."""
    for skill in map(Path.resolve, skills):
        if not (skill / "SKILL.md").is_file():
            raise SetupError(f"{skill} has no SKILL.md. Give --skill the folder of one skill.")
        if folder.is_relative_to(skill):
            raise SetupError(f"The bundle would lie inside {skill}. Put it somewhere else.")
        if (folder / skill.name).exists():
            raise SetupError(f"Two skills are called {skill.name}. Leave one out.")
        _copy_checked(skill, folder / skill.name)


def _copy_checked(source: Path, copy: Path) -> None:
    if source.is_symlink() or not (source.is_file() or source.is_dir()):
        raise SetupError(f"{source} is a link or a special file. Replace it with a plain copy.")
    if Permissions().protects(source.name, source.is_dir()):
        raise SetupError(
            f"{source} is protected, as it may hold secrets. Move it out of the skill."
        )
    if source.is_dir():
        copy.mkdir(parents=True)
        for entry in sorted(source.iterdir()):
            if entry.name != "__pycache__":
                _copy_checked(entry, copy / entry.name)
        return
    with suppress(ToolError):  # it is no text
        text = decode(source.name, source.read_bytes())[0]
        if spans := find_secrets(text, source.name):
            line = text.count("\n", 0, spans[0][0]) + 1
            raise SetupError(f"{source} seems to hold a secret in line {line}. Take it out.")
    shutil.copy(source, copy)
