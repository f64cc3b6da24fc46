"""Whether a recorded run goes on, and whether this agent may be the one to go on with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from onbelay.runtime.journal.settings import Settings, plain
from onbelay.runtime.journal.state import ENDED, RunState
from onbelay.runtime.limits import Limits
from onbelay.tools.access.permissions import (
    BASIC_COMMANDS,
    COMMANDS,
    PROTECTED,
    recorded_permissions,
)
from onbelay.tools.changes.approval import read_reply
from onbelay.tools.errors import SetupError
from onbelay.tools.executor import Toolbox
from onbelay.tools.text.display import some


@dataclass(frozen=True)
class Reply:
    """What a person says to a run that waits."""

    answer: str | None = None
    approve: bool | Sequence[str] | None = None


NO_REPLY = Reply()


def is_idle(run: RunState, limits: dict[str, object], reply: Reply, has_approver: bool) -> bool:
    """Whether a resume would only repeat the last result. Raises for a reply that fits nothing."""
    name, status = run.start.run_id, run.end.status if run.end else None
    if run.is_over:
        return True
    if run.taken_back:
        raise SetupError(f"Run {name} was undone, so it cannot go on. Start a new run.")
    if reply.approve is not None and not run.asked:
        cure = "Give it an answer instead" if run.question else "Resume it without one"
        raise SetupError(f"Run {name} is not waiting for a yes or a no. {cure}.")
    is_a_list = not isinstance(reply.approve, bool | None)
    if is_a_list and (
        isinstance(reply.approve, str) or not (run.asked and run.asked.approval.paths)
    ):
        raise SetupError("Approve with True or False. A review also takes a list of files.")
    if reply.answer is not None:
        if run.asked and not run.asked.approval.takes_feedback:
            raise SetupError(f"Run {name} waits for approval, not an answer. Approve or decline.")
        if not (run.question or run.asked) and status not in ("needs_human", *ENDED):
            raise SetupError(f"Run {name} has asked nothing. Resume it without an answer.")
        if not reply.answer.strip():
            raise SetupError("The answer is empty. Say what the run should know.")
        if run.asked and (reply.approve is not None or isinstance(read_reply(reply.answer), bool)):
            raise SetupError(
                "An answer to a review says what should be different. For a yes or a no, only "
                "approve or decline."
            )
    if status == "limit":
        return limits == (run.settings.limits if run.settings else plain(Limits()))
    unasked = run.asked and (run.asked.approval.in_doubt or not has_approver)
    return status == "needs_human" and reply == NO_REPLY and bool(run.question or unasked)


def goes_on(run: RunState, settings: Settings, box: Toolbox, reply: Reply) -> bool:
    """Raises SetupError if the agent lacks a tool or a safeguard that the run began with."""
    if is_idle(run, settings.limits, reply, box.approver is not None):
        return False
    name, before = run.start.run_id, run.settings or settings
    if Path(run.start.workspace) != box.paths.root:
        raise SetupError(f"Run {name} works in {run.start.workspace}. Use that workspace.")
    lacking = [tool for tool in before.tools or () if tool not in box.tools]
    if lacking := lacking or [tool for tool in before.own_tools if tool not in settings.own_tools]:
        raise SetupError(
            f"Run {name} has tools that are missing here: {some(lacking)}. Give the same tools "
            "again, with --tools, --agent or --mcp-config on the command line."
        )
    if before.has_policy and not settings.has_policy:
        raise SetupError(
            f"Run {name} has rules or filters. Resume it from Python, with the same Policy."
        )
    if before.has_checks and not settings.has_checks:
        raise SetupError(f"Run {name} has checks. Resume it from Python, with the same ones.")
    had, has = recorded_permissions(before.permissions), box.paths.permissions
    dropped = set(had.protected) - {*PROTECTED, *has.protected}
    opened = {pattern for pattern in has.protected if pattern.startswith("!")} - {*had.protected}
    bared = [p for p in dropped if p[0] != "!" and not box.paths.hides(p.lstrip("/"), False)]
    # The basic commands were the default of earlier releases, and so nobody's choice.
    commands = COMMANDS if tuple(had.commands) == BASIC_COMMANDS else had.commands
    loosened = {
        "read_only": had.read_only and not has.read_only,
        "tools": _widens(had.tools, has.tools),
        "paths": _widens(had.paths, has.paths),
        "commands": _widens(commands, has.commands),
        "protected": bool(opened or bared),
    }
    if names := [key for key, looser in loosened.items() if looser]:
        raise SetupError(f"Run {name} began with a stricter {names[0]}. Give the same Permissions.")
    return True


def _widens(old: Sequence[str] | None, new: Sequence[str] | None) -> bool:
    return old is not None and (new is None or not set(new) <= set(old))
