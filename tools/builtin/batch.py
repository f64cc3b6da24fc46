"""Tools that only strategies call: several changes as one, and a trial of them in the sandbox."""

import re
import shlex
from collections.abc import Sequence

from onbelay.tools.builtin import writing
from onbelay.tools.builtin.table_editing import edit_table
from onbelay.tools.calls import Call
from onbelay.tools.errors import ToolError
from onbelay.tools.sandbox.project import Project
from onbelay.tools.sandbox.session import run_in_sandbox
from onbelay.tools.services import Services
from onbelay.tools.tool import tool
from onbelay.tools.workspace import Workspace

MOST_BATCHED = 1000
PASSED, FAILED, NOT_RUN = "Passed.", "Failed.", "Not run:"
_WRITERS = {
    one.name: one
    for one in (
        *(writing.write_file, writing.edit_file, edit_table),
        *(writing.move_files, writing.copy_file, writing.delete_files),
    )
}
_PYTEST = "-m pytest -q -p no:cacheprovider --tb=short --no-header -rfE --disable-warnings"
_NO_TESTS = 5  # the exit status of pytest and unittest
_MOST_OUTPUT = 1200  # characters


@tool(risk="write", needs=("strategy", "batch"), timeout=600)
def change_files(calls: list[Call], *, workspace: Workspace, services: Services) -> str:
    """Make several changes as one, so that all apply or none does.

    Args:
        calls: To write_file, edit_file, edit_table, move_files, copy_file or delete_files.
    """
    notes = (line for text in stage(calls, workspace, services) for line in text.split("\n")[1:])
    return "\n".join([f"Made {len(calls)} changes.", *dict.fromkeys(notes)])


def stage(calls: Sequence[Call], workspace: Workspace, services: Services) -> list[str]:
    if len(calls) > MOST_BATCHED:
        raise ToolError("too_large", f"That is over {MOST_BATCHED} changes. Ask for fewer at once.")
    results = []
    for call in calls:
        if (writer := _WRITERS.get(call.tool_name)) is None:
            raise ToolError("unknown_tool", f"Only these can be combined: {', '.join(_WRITERS)}.")
        lent = {"workspace": workspace, "services": services}
        provided = {name: lent[name] for name in writer.arguments.provided}
        results.append(writer(**writer.arguments.bind(call.input), **provided))
    return results


@tool(risk="code", needs=("strategy",), timeout=None)
def run_tests(
    script: list[str] | None = None,
    calls: list[Call] | None = None,
    *,
    workspace: Workspace,
    services: Services,
) -> str:
    """Run the project's tests in a copy of the workspace. No change is kept.

    Args:
        script: A Python or shell script to run in their place, and its arguments.
        calls: Changes to make in the copy first, as for change_files.
    """
    given = "" if script else services.sandbox.test_command
    is_shell = bool(script and not script[0].endswith(".py"))
    try:
        stage(calls or (), workspace, services)
        project = Project.of(workspace.paths, "bash" if is_shell else given)
        command = given or _command(project, script, is_shell)
        ended = run_in_sandbox("command", command.encode(), workspace, services, project=project)
    except ToolError as error:
        is_stopped = calls and error.code.endswith(("timeout", "_limit"))
        return f"{FAILED if is_stopped else NOT_RUN} {error.message}"
    finally:
        workspace.discard()
    output = _shortened(f"{ended.output}\n{ended.errors}")
    if ended.status in (126, 127):
        return f"{NOT_RUN} {output}"
    if ended.status == 0 or (ended.status == _NO_TESTS and not script):
        return f"{PASSED}\n{output}"
    return f"{FAILED}\n{output}"


def _command(project: Project, script: list[str] | None, is_shell: bool) -> str:
    python = shlex.quote(project.python)
    if script:
        return f"{'bash' if is_shell else python} {shlex.join([f'./{script[0]}', *script[1:]])}"
    return f"{python} {_PYTEST if project.has_pytest else '-m unittest discover'}"


def _shortened(output: str) -> str:
    """Without rulers, times and the frames of libraries. The first failure and the end stay."""
    output = re.sub(
        r"(?m)^(?:/|\.\./|<)\S.*: in .*\n(?: .*\n)*", "", output.replace("/workspace/", "")
    )
    output = re.sub(r"(?m)^[\s^~.FEs]*(?:\[ *\d+%\])?$|[=_!-]{4,}| in [\d.]+s\b", "", output)
    text = "\n".join(filter(str.strip, output.split("\n")))
    if len(text) <= _MOST_OUTPUT:
        return text
    return f"{text[: _MOST_OUTPUT * 2 // 3]}\n…\n{text[-_MOST_OUTPUT // 3 :]}"
