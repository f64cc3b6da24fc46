"""Running a user's own function in the sandbox."""

import json
import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from onbelay.tools import errors
from onbelay.tools.calling import values
from onbelay.tools.calling.callables import unwrap_callable
from onbelay.tools.errors import ToolError
from onbelay.tools.sandbox.confinement.backends import list_libraries
from onbelay.tools.sandbox.session import run_in_sandbox
from onbelay.tools.services import Services
from onbelay.tools.text import display
from onbelay.tools.tool import Tool
from onbelay.tools.tool_files import list_neighbour_modules
from onbelay.tools.workspace import Workspace

_PICKLING = threading.Lock()  # cloudpickle's list of modules is global


def call_isolated(
    tool: Tool, arguments: dict[str, Any], workspace: Workspace, services: Services
) -> Any:
    limits = replace(services.sandbox, seconds=tool.timeout or services.sandbox.seconds)
    given = _pickle_call(tool.function, arguments)
    ended = run_in_sandbox("function", given, workspace, replace(services, sandbox=limits))
    if ended.status or not ended.output:
        raise ToolError("tool_failed", ended.errors.strip()[-1000:] or "It gave no result.")
    reply = json.loads(ended.output)
    if error := reply.get("error"):
        raise ToolError(str(error["code"]), str(error["message"]), mendable=bool(error["mendable"]))
    return reply["value"]


def _pickle_call(function: Callable[..., Any], arguments: dict[str, Any]) -> bytes:
    """The function's own package travels with it, as only installed ones can be read inside."""
    import cloudpickle

    home = getattr(unwrap_callable(function), "__module__", "") or ""
    own = sys.modules.get(home.partition(".")[0]) or sys.modules.get(home)
    file = getattr(own, "__file__", None) or ""
    installed = file.startswith(tuple(f"{folder}/" for folder in list_libraries()))
    with _PICKLING:
        known = cloudpickle.list_registry_pickle_by_value()
        wanted = {errors, display, values, *list_neighbour_modules()}
        wanted |= {own} if own and not installed else set()
        carried = [module for module in wanted if module.__name__ not in known]
        for module in carried:
            cloudpickle.register_pickle_by_value(module)
        try:
            return bytes(cloudpickle.dumps((function, arguments, values.ValueConverter)))
        except Exception as error:  # each kind of object fails in its own way
            raise ToolError(
                "tool_failed",
                f"The tool cannot be sent into the sandbox ({error}). An isolated tool may not use "
                "open files, locks or connections from outside its function.",
            ) from None
        finally:
            for module in carried:
                cloudpickle.unregister_pickle_by_value(module)
