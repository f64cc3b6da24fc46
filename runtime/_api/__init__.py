"""An offline agent runtime for small local models. Only the names listed here are public."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onbelay.memory.notes import Note, RecallError
    from onbelay.models.catalogue.default import default_model
    from onbelay.models.errors import AmbiguousDate, ModelError, OutputCut, SchemaError
    from onbelay.models.loading import load_model, set_default_model
    from onbelay.models.model import Completion, Message, Model, Request, Usage
    from onbelay.models.scripted import ScriptedModel
    from onbelay.runtime.agent import Agent
    from onbelay.runtime.agent_file import load_agent
    from onbelay.runtime.aids import Aids
    from onbelay.runtime.evals.adding import add_task
    from onbelay.runtime.extensions import Proposal, Strategy
    from onbelay.runtime.journal.errors import JournalError, RunTaken, UndoError
    from onbelay.runtime.journal.events import Event
    from onbelay.runtime.journal.result import Result
    from onbelay.runtime.journal.store import Journal
    from onbelay.runtime.limits import Limits
    from onbelay.runtime.recall.memory import Memory
    from onbelay.runtime.skills.listing import list_skills
    from onbelay.runtime.skills.mending import mend_skill
    from onbelay.runtime.skills.saving import save_skill
    from onbelay.runtime.traces.changes import RunChanges
    from onbelay.runtime.traces.prune import prune
    from onbelay.runtime.traces.replay import replay
    from onbelay.runtime.traces.telemetry import Telemetry
    from onbelay.runtime.traces.undo import undo
    from onbelay.runtime.workers.queue import submit
    from onbelay.tools.access.permissions import Permissions
    from onbelay.tools.access.sandbox_settings import Sandbox
    from onbelay.tools.builtin.defaults import builtin_tools
    from onbelay.tools.calling.calls import Call
    from onbelay.tools.calling.policy import Policy
    from onbelay.tools.changes.approval import Approval
    from onbelay.tools.errors import SetupError, ToolError
    from onbelay.tools.mcp.config import read_mcp_config
    from onbelay.tools.mcp.server import McpServer
    from onbelay.tools.tool import Tool, tool
    from onbelay.tools.workspace import Workspace

__all__ = [
    "Agent",
    "Aids",
    "AmbiguousDate",
    "Approval",
    "Call",
    "Completion",
    "Event",
    "Journal",
    "JournalError",
    "Limits",
    "McpServer",
    "Memory",
    "Message",
    "Model",
    "ModelError",
    "Note",
    "OutputCut",
    "Permissions",
    "Policy",
    "Proposal",
    "RecallError",
    "Request",
    "Result",
    "RunChanges",
    "RunTaken",
    "Sandbox",
    "SchemaError",
    "ScriptedModel",
    "SetupError",
    "Strategy",
    "Telemetry",
    "Tool",
    "ToolError",
    "UndoError",
    "Usage",
    "Workspace",
    "add_task",
    "builtin_tools",
    "default_model",
    "list_skills",
    "load_agent",
    "load_model",
    "mend_skill",
    "prune",
    "read_mcp_config",
    "replay",
    "save_skill",
    "set_default_model",
    "submit",
    "tool",
    "undo",
]

# Imported on first use, so that `onbelay --help` is instant.
_HOMES = {
    "memory.notes": ("Note", "RecallError"),
    "models.catalogue.default": ("default_model",),
    "models.errors": ("AmbiguousDate", "ModelError", "OutputCut", "SchemaError"),
    "models.loading": ("load_model", "set_default_model"),
    "models.model": ("Completion", "Message", "Model", "Request", "Usage"),
    "models.scripted": ("ScriptedModel",),
    "runtime.agent": ("Agent",),
    "runtime.agent_file": ("load_agent",),
    "runtime.aids": ("Aids",),
    "runtime.evals.adding": ("add_task",),
    "runtime.extensions": ("Proposal", "Strategy"),
    "runtime.skills.listing": ("list_skills",),
    "runtime.skills.mending": ("mend_skill",),
    "runtime.skills.saving": ("save_skill",),
    "tools.mcp.config": ("read_mcp_config",),
    "runtime.traces.changes": ("RunChanges",),
    "runtime.traces.prune": ("prune",),
    "runtime.journal.errors": ("JournalError", "RunTaken", "UndoError"),
    "runtime.journal.events": ("Event",),
    "runtime.journal.store": ("Journal",),
    "runtime.limits": ("Limits",),
    "runtime.recall.memory": ("Memory",),
    "runtime.journal.result": ("Result",),
    "runtime.traces.replay": ("replay",),
    "runtime.traces.telemetry": ("Telemetry",),
    "runtime.traces.undo": ("undo",),
    "runtime.workers.queue": ("submit",),
    "tools.changes.approval": ("Approval",),
    "tools.builtin.defaults": ("builtin_tools",),
    "tools.calling.calls": ("Call",),
    "tools.errors": ("SetupError", "ToolError"),
    "tools.mcp.server": ("McpServer",),
    "tools.access.permissions": ("Permissions",),
    "tools.calling.policy": ("Policy",),
    "tools.access.sandbox_settings": ("Sandbox",),
    "tools.tool": ("Tool", "tool"),
    "tools.workspace": ("Workspace",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"onbelay.{module}"), name)
        raise AttributeError(f"module 'onbelay' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
