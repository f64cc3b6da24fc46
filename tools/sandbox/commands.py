"""The part of the shell's language that `run_command` takes, and its allow-list."""

import re
from collections.abc import Sequence

from onbelay.tools.errors import ToolError

LONGEST = 20_000
_TOKEN = re.compile(
    r"""[ \t]*(?:(?P<joint>&&|\|\||[|;\n])
    |(?P<redirect>[12]>&[12]|>&2|[12]?>>?|<(?![<(]))
    |(?P<word>(?:'[^']*'|"(?:[^"\\`$]|\\.|\$(?![({\['])|\$(?='))*+"|\\[^\n]|\{\}
        |[^\s'"\\`$(){}<>|&;])++))""",
    re.VERBOSE | re.DOTALL,
)


def check_command(command: str, allowed: Sequence[str]) -> None:
    """Raise unless it is only allowed programs, joined by pipes, `&&`, `||` or `;`."""
    if not command.strip() or len(command) > LONGEST or "\0" in command:
        raise ToolError("invalid_input", "The command is empty or too long.", "Give a short one.")
    command, position, starts = command.rstrip(), 0, True
    while position < len(command):
        if (token := _TOKEN.match(command, position)) is None:
            raise ToolError(
                "not_allowed",
                f"This shell syntax is not allowed: {command[position:].strip()[:40]}.",
                "Use plain commands, pipes and redirects, or run_python.",
            )
        if starts and not token["joint"] and token[0].strip() not in allowed:
            raise ToolError(
                "not_allowed",
                f"{token[0].strip()} is not an allowed command.",
                f"Allowed: {', '.join(allowed) or 'none'}.",
            )
        position, starts = token.end(), bool(token["joint"])
