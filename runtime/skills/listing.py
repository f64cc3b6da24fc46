"""A folder's skills, as a person is shown them."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from onbelay.runtime.guidance import find_skills
from onbelay.runtime.journal.storage.place import Place, StrPath
from onbelay.tools.access.permissions import Permissions
from onbelay.tools.calling.calls import Record
from onbelay.tools.errors import SetupError
from onbelay.tools.files.paths import Paths
from onbelay.tools.skills.finding import Skill, Skills


class SkillView(Record):
    name: str
    description: str
    folder: str
    state: Literal["approved", "asks", "broken"]
    has_steps: bool
    values: dict[str, str] = Field(default_factory=dict)
    """With their defaults."""
    problem: str = ""


def list_skills(workspace: StrPath = ".") -> Skills:
    """Those of the workspace, the user's home and the installation, in `by_name`."""
    return find_skills(Paths(Path(workspace), Permissions()))


def describe_skill(skill: Skill) -> SkillView:
    known = {
        "name": skill.name,
        "description": skill.description,
        "folder": str(skill.folder),
        "has_steps": skill.is_saved,
    }
    try:
        state = "approved" if skill.is_approved(Place.of().home) else "asks"
        values = (
            {name: one.default for name, one in skill.recipe.values.items()}
            if skill.is_saved
            else {}
        )
        return SkillView.model_validate(known | {"state": state, "values": values})
    except SetupError as error:
        return SkillView.model_validate(known | {"state": "broken", "problem": str(error)})
