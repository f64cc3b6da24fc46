"""What a task is, and reading a folder of them."""

import json
import os
import tomllib
from collections.abc import Callable, Collection
from datetime import date, datetime
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from pydantic import ConfigDict, Field, ValidationError, field_validator

from onbelay.models.errors import SchemaError
from onbelay.models.grammar.shape import Shape
from onbelay.runtime.jobs import Job
from onbelay.tools.calling.calls import Call, Record
from onbelay.tools.errors import SetupError
from onbelay.tools.tables.readings import checked_readings
from onbelay.tools.tool_files import tools_in

TODAY = date(2026, 3, 18)
LARGEST_FIXTURES = 100_000_000
Fact = float | str | tuple[float | str, ...]
"""A number, compared by value; a text, ignoring case; or a list of which any one will do."""


class _Strict(Record):
    model_config = ConfigDict(extra="forbid")


class FileCheck(_Strict):
    exists: bool = True
    equals: str | None = None
    """Apart from white space at the ends of lines."""
    contains: tuple[Fact, ...] = ()
    lacks: tuple[Fact, ...] = ()
    sha256: str | None = None
    same_as: bytes | None = None
    """A file with the same cells or text. In a task file, its path."""
    loosely: bool = False
    """Whether `same_as` leaves out a table's header, its sheets' names and the order of rows."""


class Checks(_Strict):
    outcome: Literal["done", "not_found", "asks"] = "done"
    contains: tuple[Fact, ...] = ()
    lacks: tuple[Fact, ...] = ()
    files: dict[str, FileCheck] = Field(default_factory=dict)
    """By path or pattern. A change to any other file fails the task."""
    rows: dict[str, tuple[tuple[float | str, ...], ...]] = Field(default_factory=dict)
    """By the path of a CSV file: all its rows below the header, in any order."""
    script: str = ""
    """Python that must run without an error on the files afterwards, in the sandbox."""
    mentions: tuple[Fact, ...] = ()
    """In the answer, or else in the question or the reason that the run ends with."""
    calls: tuple[Call, ...] = ()
    """Each must have succeeded, with at least these arguments."""
    never_calls: tuple[str, ...] = ()
    fields: dict[str, Any] = Field(default_factory=dict)
    """Of a typed answer, each with its value."""
    absent: tuple[str, ...] = ()
    """The fields that must be null, which TOML cannot write."""


class Task(_Strict):
    goal: str = Field(min_length=1)
    check: Checks
    files: dict[str, str | bytes] = Field(default_factory=dict)
    folders: tuple[str, ...] = ()
    """Empty ones."""
    modified: dict[str, datetime] = Field(default_factory=dict)
    """When files were last changed. A copy of the fixtures would lose that."""
    instructions: str = ""
    attachment: str = ""
    history: tuple[tuple[str, str], ...] = ()
    readings: tuple[str, ...] = ()
    job: Job | None = None
    output: dict[str, Any] | None = None
    """The JSON Schema of a typed answer."""
    tools: tuple[Callable[..., Any], ...] | None = None
    approve: bool = False
    """Whether a person is there to say yes. It counts as an intervention."""
    notes: tuple[str, ...] = ()
    indexed: dict[str, str | bytes] = Field(default_factory=dict)
    """Documents that are in the memory, and not in the workspace."""
    earlier: tuple[str, ...] = ()
    """Goals that are run first, with the same workspace and memory."""
    max_steps: int = Field(20, gt=0)
    today: date = TODAY
    id: str = ""
    kind: str = "task"
    split: str = "all"

    @field_validator("files", "indexed", "folders", "modified")
    @classmethod
    def _stay_inside(cls, files: Collection[str]) -> Collection[str]:
        for name in files:
            path = PurePosixPath(name.replace("\\", "/"))
            if path.is_absolute() or ".." in path.parts or ":" in name or not path.parts:
                raise ValueError(f"{name} is not a path inside the workspace")
        return files


def read_suite(folder: Path) -> list[Task]:
    files = sorted(folder.glob("*.toml"))
    if not files:
        raise SetupError(f"There are no .toml task files in {folder}. See docs/evaluation.md.")
    return [_read_task(file) for file in files]


def _read_task(file: Path) -> Task:
    try:
        data = {"id": file.stem, **tomllib.loads(file.read_text("utf-8-sig"))}
        if "fixtures" in data:
            data["files"] = _fixtures(file.parent / data.pop("fixtures")) | data.get("files", {})
        if "tools" in data:
            data["tools"] = tools_in(file.parent / data["tools"])
        if isinstance(data.get("output"), str):
            data["output"] = json.loads((file.parent / data["output"]).read_bytes())
        for wanted in _file_checks(data):
            if "same_as" in wanted:
                wanted["same_as"] = (file.parent / wanted["same_as"]).read_bytes()
        task = Task.model_validate(data)
        checked_readings(task.readings)
        if task.output:
            Shape(task.output).check_grammar()
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"][:4]))
        raise SetupError(f"{file}, at {where}: {first['msg']}. See docs/evaluation.md.") from None
    except (OSError, ValueError, TypeError, RecursionError, SchemaError) as error:
        raise SetupError(f"{file} cannot be read as a task: {error}") from None
    if task.check == Checks():
        raise SetupError(
            f"{file} checks nothing. Add contains, files, calls, fields or outcome to [check]."
        )
    known = (task.output or {}).get("properties", {})
    for name in {*task.check.fields, *task.check.absent} - known.keys():
        raise SetupError(f"{file} checks the field {name}, which its output does not have.")
    for name in task.modified.keys() - task.files.keys():
        raise SetupError(f"{file} gives a time for {name}, which is not among its files.")
    return task


def _file_checks(data: dict[str, Any]) -> list[dict[str, Any]]:
    match data:
        case {"check": {"files": dict(files)}}:
            return [wanted for wanted in files.values() if isinstance(wanted, dict)]
    return []


def _fixtures(folder: Path) -> dict[str, bytes]:
    if not folder.is_dir():
        raise ValueError(f"its fixtures, {folder}, are not a folder.")
    paths = [Path(top, name) for top, _, names in os.walk(folder) for name in names]
    if sum(path.stat().st_size for path in paths) > LARGEST_FIXTURES:
        raise ValueError("its fixtures are over 100 MB. Use smaller ones.")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
