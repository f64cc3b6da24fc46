"""The tools with which a model uses other people's skills."""

import shlex
from pathlib import PurePosixPath

from onbelay.tools.builtin.code import report_command
from onbelay.tools.calling.budget import Page
from onbelay.tools.documents.reading import read_document
from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.sandbox.session import run_in_sandbox
from onbelay.tools.services import Services
from onbelay.tools.skills.finding import MANIFEST, Skills
from onbelay.tools.text.display import some
from onbelay.tools.tool import Tool, tool
from onbelay.tools.workspace import Workspace

READ_SKILL, RUN_SCRIPT = "read_skill", "run_skill_script"


def make_skill_tools(skills: Skills, may_run_commands: bool) -> list[Tool]:
    def find(name: str, file: str) -> tuple[str, dict[str, bytes]]:
        try:
            files = skills.get(name).files
        except SetupError as error:
            raise ToolError("not_found", str(error), mendable=True) from None
        if (path := str(PurePosixPath(file))) not in files:
            raise ToolError("not_found", f"{name} has no {file}.", f"It has: {some([*files], 30)}.")
        return path, files

    @tool(risk="read", needs=("skill",))
    def read_skill(name: str, file: str = MANIFEST, page: int = 1, *, services: Services) -> Page:
        """Read a skill's instructions, or another of its files."""
        path, files = find(name, file)
        text = services.redaction.source(path, read_document(path, files[path]).text)
        others = [other for other in files if other != path and path == MANIFEST]
        return services.budget.page(
            text + f"\n[Its files: {some(others, 30)}]" * bool(others), page
        )

    @tool(risk="code", needs=("skill", "command"), timeout=None)
    def run_skill_script(
        name: str,
        script: str,
        arguments: list[str] | None = None,
        *,
        workspace: Workspace,
        services: Services,
    ) -> str:
        """Run a skill's Python or shell script in the workspace, with no network.

        Example: {"name": "pdf-forms", "script": "scripts/fill.py", "arguments": ["form.pdf"]}
        """
        path, files = find(name, script)
        programs = {".py": "python"} | ({".sh": "/bin/sh"} if may_run_commands else {})
        program = programs.get(PurePosixPath(path).suffix)
        if not program or (
            program == "python" and program not in workspace.paths.permissions.commands
        ):
            raise ToolError("not_allowed", f"{script} is of a kind that may not run here.")
        command = f'{program} "$HOME"/brought/{shlex.join([path, *(arguments or ())])}'
        ended = run_in_sandbox("command", command.encode(), workspace, services, brought=files)
        return report_command(ended, not ended.status, workspace, services)

    return [read_skill, run_skill_script]
