"""Several changes as one, and the project's tests in the sandbox."""

import shlex
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from onbelay.tools.builtin import writing
from onbelay.tools.builtin.data import save_query
from onbelay.tools.builtin.table_editing import edit_table
from onbelay.tools.calling.calls import Call
from onbelay.tools.errors import ToolError
from onbelay.tools.sandbox.failures import shorten_output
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
        *(writing.write_file, writing.edit_file, edit_table, save_query),
        *(writing.move_files, writing.copy_file, writing.delete_files),
    )
}
_PYTEST = "-m pytest -q --tb=short --no-header -rfE --disable-warnings"
_BAD_USAGE, _NO_TESTS = 4, 5  # exit statuses of pytest


@tool(risk="write", needs=("strategy", "batch"), timeout=600)
def change_files(calls: list[Call], *, workspace: Workspace, services: Services) -> str:
    """Make several changes as one, so that all apply or none does.

    Args:
        calls: To write_file, edit_file, edit_table, save_query, move_files, copy_file or
            delete_files.
    """
    results = _stage_calls(calls, workspace, services)
    notes = (line for text in results for line in text.split("\n")[1:])
    return "\n".join([f"Made {len(calls)} changes.", *dict.fromkeys(notes)])


def _stage_calls(calls: Sequence[Call], workspace: Workspace, services: Services) -> list[str]:
    if len(calls) > MOST_BATCHED:
        raise ToolError("too_large", f"That is over {MOST_BATCHED} changes. Ask for fewer at once.")
    results = []
    for call in calls:
        if (writer := _WRITERS.get(call.tool_name)) is None:
            raise ToolError("unknown_tool", f"Only these can be combined: {', '.join(_WRITERS)}.")
        provided = writer.arguments.provide(workspace, services)
        results.append(writer(**writer.arguments.bind(call.input), **provided))
    return results


@tool(risk="code", needs=("command",), timeout=None)
def run_tests(
    script: list[str] | None = None,
    calls: Annotated[list[Call] | None, Field(json_schema_extra={"x-unlisted": True})] = None,
    only: str = "",
    *,
    workspace: Workspace,
    services: Services,
) -> str:
    """Run the project's tests, or `only` those in one path, or a `script`. It changes no file.

    Example: {"only": "tests/test_cart.py::test_total"}

    Args:
        script: A Python or shell script to run in their place, and its arguments.
        calls: Changes to make in the copy first, as for change_files.
        only: A file or folder of tests, or one test.
    """
    given = "" if script else services.sandbox.test_command
    is_shell = bool(script and not script[0].endswith(".py"))
    try:
        _stage_calls(calls or (), workspace, services)
        project = Project.of(workspace.paths, "bash" if is_shell else given)
        command = given or _build_command(project, script, is_shell, only)
        command += f" {shlex.quote(only)}" if only and not script else ""
        ended = run_in_sandbox("command", command.encode(), workspace, services, project=project)
    except ToolError as error:
        is_stopped = calls and error.code.endswith(("timeout", "_limit"))
        return f"{FAILED if is_stopped else NOT_RUN} {error.message}"
    finally:
        workspace.discard()
    output = shorten_output(f"{ended.output}\n{ended.errors}", services.step_budget().scaled(0.75))
    found_none = ended.status == _NO_TESTS and not script
    # A test file may consist of bare assertions, which held when it was imported.
    is_missing = found_none and (only or not workspace.glob("**/*test*.py"))
    if ended.status in (126, 127) or is_missing or (only and ended.status == _BAD_USAGE):
        return f"{NOT_RUN} {output}"
    if ended.status == 0 or found_none:
        return f"{PASSED}\n{output}"
    return f"{FAILED}\n{output}"


def _build_command(project: Project, script: list[str] | None, is_shell: bool, only: str) -> str:
    python = shlex.quote(project.python)
    if script:
        return f"{'bash' if is_shell else python} {shlex.join([f'./{script[0]}', *script[1:]])}"
    unittest = (
        "-m unittest" if only.endswith(".py") else f"-m unittest discover{' -s' * bool(only)}"
    )
    return f"{python} {_PYTEST if project.has_pytest else unittest}"
