"""What is written down of how a run was set up, so that another process can go on with it."""

from datetime import date
from typing import Any

from pydantic import Field
from pydantic_core import to_jsonable_python

from onbelay.runtime.aids import Effort
from onbelay.runtime.jobs import Job
from onbelay.tools.calling.calls import Record


class Settings(Record):
    goal: str
    files: tuple[str, ...] | None = None
    """The only files and folders that the run may use."""
    files_are_fixed: bool = False
    """Whether a program chose them, so that no goal or answer can add to them."""
    job: Job | None = None
    dry_run: bool = False
    relayed: bool = False
    """Whether the goal came through a front end, which may have added to it or written it."""
    output: Any = None
    temperature: float = 0.0
    seed: int | None = None
    plan: bool | None = None
    model: dict[str, Any] = Field(default_factory=dict)
    """Arguments for `load_model`, as is `escalate_to`. Empty if it cannot make this model."""
    escalate_to: dict[str, Any] = Field(default_factory=dict)
    tools: tuple[str, ...] | None = None
    own_tools: tuple[str, ...] = ()
    """Those of `tools` that are not built in."""
    instructions: str = ""
    limits: dict[str, Any] = Field(default_factory=dict)
    permissions: dict[str, Any] = Field(default_factory=dict)
    sandbox: dict[str, Any] = Field(default_factory=dict)
    aids: dict[str, bool] | None = None
    effort: Effort = "normal"
    today: date | None = None
    readings: tuple[str, ...] = ()
    has_policy: bool = False
    """Whether it has rules or filters, which only its own program can supply again."""
    has_checks: bool = False
    memory: bool = False
    skills: bool = True
    yes: bool = False
    """For a queued run: approve everything."""


def plain(options: object) -> dict[str, Any]:
    """The fields of a dataclass, as JSON gives them back. One that is None is left out."""
    data = to_jsonable_python(options, fallback=list, inf_nan_mode="null")
    return {key: value for key, value in data.items() if value not in (None, float("inf"))}
