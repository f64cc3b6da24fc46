"""Python and commands, in the sandbox."""

import re

from onbelay.tools.access.sandbox_settings import Finished
from onbelay.tools.calling.budget import Budget
from onbelay.tools.changes.approval import PAST_TENSE, classify
from onbelay.tools.errors import ToolError
from onbelay.tools.sandbox.commands import check_command
from onbelay.tools.sandbox.failures import shorten_output
from onbelay.tools.sandbox.session import run_in_sandbox
from onbelay.tools.services import Services
from onbelay.tools.text.display import some
from onbelay.tools.tool import tool
from onbelay.tools.workspace import Workspace

NO_OUTPUT = "It printed nothing."
_STARTS_PYTHON = re.compile(r"(?:^|[|;&\n])\s*(?:python3?|pytest)\b")


@tool(risk="code", needs=("python",), timeout=None)
def run_python(code: str, *, workspace: Workspace, services: Services) -> str:
    """Run Python in the workspace and get what it prints. It has pandas, matplotlib, openpyxl,
    docx and pptx. `from onbelay_files import read_text, read_table, query` gives any file's text,
    and a table or a SELECT as a DataFrame.

    It can import the workspace's modules, and has no network. Files that it writes are kept, and
    variables are not.
    Example: {"code": "print(sum(range(10)))"}

    Args:
        code: The program. The value of a last expression is printed.

    Raises:
        code_failed: It raised an exception. No file is changed.
    """
    if "\b" in code:
        hint = r"For a word boundary, write \\b in JSON."
        raise ToolError("invalid_input", "The code has a backspace in it.", hint, mendable=True)
    ended = run_in_sandbox("code", code.encode(errors="replace"), workspace, services)
    if ended.status:
        raise _failure_error("code_failed", ended, workspace, services.step_budget())
    return _format_result(ended, workspace)


@tool(risk="code", needs=("command",), timeout=None)
def run_command(command: str, *, workspace: Workspace, services: Services) -> str:
    """Run a shell command such as grep, sort, mv or python x.py.

    Example: {"command": "sort names.txt | uniq -c"}

    Args:
        command: Allowed programs, with pipes, redirects, wildcards and &&.

    Raises:
        not_allowed: A program is not on the allow-list, which the message gives.
    """

    def succeeded(ended: Finished) -> bool:  # grep and diff answer "no" with a silent 1
        says_no = ended.status == 1 and not ended.errors and not _STARTS_PYTHON.search(command)
        return ended.status == 0 or says_no

    check_command(command, workspace.paths.permissions.commands)
    given = command.encode(errors="replace")
    ended = run_in_sandbox("command", given, workspace, services, succeeded)
    return report_command(ended, succeeded(ended), workspace, services)


def report_command(
    ended: Finished, succeeded: bool, workspace: Workspace, services: Services
) -> str:
    if not succeeded:
        raise _failure_error("command_failed", ended, workspace, services.step_budget())
    return _format_result(ended, workspace)


def _format_result(ended: Finished, workspace: Workspace) -> str:
    changed: dict[str, list[str]] = {}
    for kind, change, _ in classify(workspace.change_set()):
        changed.setdefault(PAST_TENSE[kind], []).append(change.path)
    notes = [f"{verb} {some(names)}." for verb, names in changed.items()]
    notes += [f"Exit status {ended.status}."] if ended.status else []
    notes += [some(workspace.skipped, 3)] if workspace.skipped else []
    parts = [ended.output.rstrip("\n"), ended.errors.strip(), *(f"[{note}]" for note in notes)]
    return "\n".join(filter(None, parts)) or NO_OUTPUT


def _failure_error(code: str, ended: Finished, workspace: Workspace, budget: Budget) -> ToolError:
    errors = shorten_output(ended.errors, budget.scaled(0.55))
    message = errors or f"It ended with status {ended.status}."
    if output := ended.output.strip():
        room = budget.scaled(0.25 if errors else 0.8)
        output = output if room.fits(output) else shorten_output(output, room)
        message += f"\nPrinted before that: {output}"
    hints = [some(workspace.skipped, 3)] if workspace.skipped else []
    if missing := re.search(r"([^\s'\"]+)'?: No such file|No such file[\w ]*: '(.*)'", message):
        hints.append(workspace.closest(missing[1] or missing[2]))
    return ToolError(code, f"{message}\n", " ".join([*hints, "No file was changed."]))
