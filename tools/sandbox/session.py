"""One call in the sandbox: copy the workspace, run, and stage what changed."""

import json
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from onbelay.tools.access.permissions import PYTHON_COMMANDS
from onbelay.tools.access.sandbox_settings import Finished, View
from onbelay.tools.disk.work_folder import work_folder
from onbelay.tools.errors import ToolError
from onbelay.tools.sandbox.confinement.backends import (
    PYTHON,
    SHELL,
    list_libraries,
    locate_programs,
)
from onbelay.tools.sandbox.confinement.choice import backend_for
from onbelay.tools.sandbox.confinement.monty import run_monty
from onbelay.tools.sandbox.confinement.process import run_confined
from onbelay.tools.sandbox.exposure import (
    extract_code_text,
    find_reachable,
    learn_secrets,
    note_printed,
)
from onbelay.tools.sandbox.project import Project
from onbelay.tools.sandbox.stage import Stage
from onbelay.tools.services import Services
from onbelay.tools.workspace import Workspace

Kind = Literal["code", "command", "function"]
_METADATA = re.compile(rb"chmod|chown|utime|touch")
_SEARCHES = re.compile(
    rb"\bgrep\b[^|]* -\w*[rR]|(?<![.\w])(?:find|du)\s|\b(?:r?glob|walk|make_archive)\("
)


def run_in_sandbox(
    kind: Kind,
    given: bytes,
    workspace: Workspace,
    services: Services,
    succeeded: Callable[[Finished], bool] = lambda ended: ended.status == 0,
    project: Project | None = None,
    brought: Mapping[str, bytes] | None = None,
) -> Finished:
    """Changes are staged only on success. What the code could not see or do is in `skipped`.

    With a `project` it is a trial: the copy has the changes staged so far, and none comes back.
    The files that are `brought` along are in `$HOME/brought`.
    """
    limits, paths = services.sandbox, workspace.paths
    backend = backend_for(limits)
    if backend == "monty" and kind != "code":
        raise ToolError(
            "no_sandbox",
            "Commands and isolated tools are off: no system sandbox is in use. On Linux, install "
            "bubblewrap.",
        )
    for library in map(Path, list_libraries()) if backend != "monty" else ():
        if any(f.is_relative_to(library.resolve()) for f in (paths.root, *paths.private)):
            raise ToolError(
                "no_sandbox",
                f"Code cannot run: the workspace or onbelay's state is inside {library}, all of "
                "which it could read. Move it.",
            )
    code = extract_code_text(given, is_pickled=kind == "function")
    scripts = (data for name, data in (brought or {}).items() if name.endswith((".py", ".sh")))
    code = "\n".join([code, *(data.decode(errors="replace") for data in scripts)])
    with work_folder(services.state) as place:
        stage = Stage(workspace, place / "work", limits, code, is_trial=project is not None)
        view = View(stage.folder, place / "scratch", stage.writable, stage.hidden)
        view.scratch.mkdir()
        for name, data in (brought or {}).items():
            (file := view.scratch / "brought" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
        if project:
            stage.prepare_trial(project.linked)
            view = replace(view, readable=project.readable, variables=project.variables)
        if backend == "monty":
            if view.hidden:
                raise ToolError(
                    "too_large",
                    "Code cannot run: the workspace is too large to copy, and this sandbox cannot "
                    "hide its protected files. Use a smaller folder.",
                )
            ended = run_monty(limits, view, given.decode(), services.check)
        else:
            view = replace(view, programs=locate_programs(paths.permissions.commands))
            _prepare_python(view, paths.permissions.commands, services)
            command = _build_command(kind, given, view)
            ended = run_confined(backend, limits, view, command, services.check)
            services.redaction.has_hidden |= os.path.lexists(view.scratch / "redacted")
        workspace.skipped += stage.notes
        ended = _drop_hidden_errors(ended, stage.hidden)
        workspace.exposed.update(
            stage.names if kind == "function" or project else find_reachable(stage.names, code)
        )
        if kind != "function":
            note_printed(workspace, stage.names, code, ended.output)
        if services.redaction.enabled:
            learn_secrets(paths, stage.names, code, services.redaction)
        if kind != "function" and _SEARCHES.search(given):
            workspace.skipped += workspace.left_out()
        if backend == "landlock" and kind != "function" and _METADATA.search(given):
            workspace.skipped.append("This sandbox ignores changes to permissions and dates.")
        elif kind != "function" and re.search(rb"\b(?:utime|touch)\b", given):
            workspace.skipped.append("A change to nothing but a file's date is not kept.")
        if ended.status and re.search(r"^(?:\w*MemoryError|.*bad_alloc)", ended.errors, re.M):
            raise limits.exceeded("memory")
        if succeeded(ended) and not project:
            stage.collect(workspace.exposed, real_modes=backend != "landlock")
        return ended


def _drop_hidden_errors(ended: Finished, hidden: Sequence[str]) -> Finished:
    """In the real folder, what is hidden refuses to be read. That does not fail a search."""
    names = tuple(name.rpartition("/")[2] for name in hidden)
    refused = (
        re.fullmatch(r"(?:grep|find|du): (.*?)'?: Permission denied", line)
        for line in ended.errors.splitlines()
    )
    if names and ended.errors and all(found and found[1].endswith(names) for found in refused):
        return Finished(0, ended.output, "")
    return ended


def _prepare_python(view: View, allowed: Sequence[str], services: Services) -> None:
    """The commands that start it, and the run's settings for `onbelay_files`."""
    (programs := view.scratch / "bin").mkdir()
    for name in PYTHON_COMMANDS.keys() & set(allowed):
        start = f"{shlex.quote(PYTHON)} {PYTHON_COMMANDS[name]}"
        (programs / name).write_text(f'#!{SHELL}\nexec {start} "$@"\n', "utf-8")
        (programs / name).chmod(0o700)
    settings = {"readings": services.readings(), "today": services.today, "hidden": view.hidden}
    text = json.dumps({**settings, "redacts": services.redaction.enabled}, default=str)
    (view.scratch / "settings.json").write_text(text, "ascii")


def _build_command(kind: Kind, given: bytes, view: View) -> list[str]:
    if kind == "command":
        return [SHELL, "-c", given.decode()]
    (view.scratch / "input").write_bytes(given)
    script = Path(__file__).with_name("inside.py").read_text("utf-8")
    return [PYTHON, "-S", "-B", "-P", "-X", "utf8", "-c", script, kind]
