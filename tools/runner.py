"""Running one approved call: cache, timeout, retries, fallback, and the result pipeline."""

import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from onbelay.tools.calling.budget import Page
from onbelay.tools.calling.calls import Call, Outcome
from onbelay.tools.calling.invoke import TimedOut, await_value, invoke
from onbelay.tools.calling.results import Digested, ResultPipeline
from onbelay.tools.calling.values import to_plain_value
from onbelay.tools.changes.change_set import ChangeSet
from onbelay.tools.changes.seen_files import SeenFiles, SeenVersion
from onbelay.tools.disk.stamps import Stamp, stamp
from onbelay.tools.errors import ToolError
from onbelay.tools.files.paths import Paths
from onbelay.tools.sandbox.isolated import call_isolated
from onbelay.tools.services import Services
from onbelay.tools.text.display import writable
from onbelay.tools.tool import Tool
from onbelay.tools.workspace import Workspace

RETRY_WAITS = (0.25, 1.0)
_PASSING_FAULTS = ("timeout", "tool_failed", "bad_result")
_CACHE_SIZE = 64
_log = logging.getLogger("onbelay.tools")


@dataclass(frozen=True)
class CallResult:
    outcome: Outcome
    workspace: Workspace
    """As the call left it."""
    changes: ChangeSet | None = None
    """Those that the call staged, if it succeeded."""


class Runner:
    def __init__(self, paths: Paths, services: Services, pipeline: ResultPipeline) -> None:
        self._paths, self._services, self._pipeline = paths, services, pipeline
        self.seen = SeenFiles(paths.at)
        self.consulted: set[str] = set()
        """The files and folders that the run's results rest on."""
        self._cache: dict[str, tuple[Outcome, dict[str, Stamp]]] = {}

    def run(self, tool: Tool, call: Call) -> CallResult:
        key = json.dumps([tool.name, call.input, self._paths.draft.version], sort_keys=True)
        known = self._cache.pop(key, None)
        if known and all(stamp(self._paths.at(name)) == at for name, at in known[1].items()):
            self._cache[key] = known
            return CallResult(known[0].model_copy(update={"cached": True}), self._open_workspace())
        started, attempts = time.perf_counter(), 0
        errors: list[ToolError] = []
        changes = None
        for candidate in self._choose_attempts(tool, errors):
            attempts += 1
            workspace = self._open_workspace()
            try:
                outcome = self._attempt(candidate, call, workspace)
            except ToolError as failed:
                errors.append(failed)
                continue
            changes = workspace.change_set()
            self.consulted.update(workspace.consulted)
            if tool.pure and candidate is tool and not changes.changes:
                self._cache[key] = (outcome, workspace.consulted)
                for oldest in list(self._cache)[:-_CACHE_SIZE]:
                    self._cache.pop(oldest, None)
            break
        else:
            outcome = self._pipeline.failure(
                errors[-1], workspace.exposed, self._services.step_budget()
            )
        spent = {"attempts": attempts, "seconds": time.perf_counter() - started}
        changes = changes if changes and changes.changes else None
        return CallResult(outcome.model_copy(update=spent), workspace, changes)

    def _open_workspace(self) -> Workspace:
        return Workspace(self._paths, self._services.redaction, self._services.converter, self.seen)

    def _choose_attempts(self, tool: Tool, errors: list[ToolError]) -> Iterator[Tool]:
        """The tool, again after each passing fault if that is safe, and then its fallback."""
        yield tool
        for pause in RETRY_WAITS if tool.repeatable else ():
            if errors[-1].mendable or errors[-1].code not in _PASSING_FAULTS:
                break
            time.sleep(pause)
            self._services.check()
            yield tool
        if tool.fallback and not errors[-1].mendable and errors[-1].code != "outcome_unknown":
            yield from self._choose_attempts(tool.fallback, errors)

    def _attempt(self, tool: Tool, call: Call, workspace: Workspace) -> Outcome:
        provided = tool.arguments.provided

        def work(check: Callable[[], None]) -> Any:
            workspace.converter = replace(self._services.converter, check=check)
            services = replace(self._services, check=check, converter=workspace.converter)
            value = await_value(_call_function(tool, call, workspace, services), check)
            if isinstance(value, Page | Digested):
                return replace(value, text=writable(value.text))
            return to_plain_value(value, tool.returns, tool.drop, check)

        if tool.pure and not provided:  # it may open the files that its input names by itself
            for value in call.input.values():
                with suppress(ToolError, TypeError):
                    workspace.consult(self._paths.resolve(value))
        timeout = None if tool.isolated else tool.timeout  # the sandbox keeps its own time
        try:
            polls = Services in provided.values()
            value = invoke(work, timeout, self._services.check, polls)
        except ToolError:
            raise
        except TimedOut:
            raise _timeout_error(tool) from None
        except (Exception, SystemExit) as error:
            self._services.check()
            _log.debug("%s failed", tool.name, exc_info=True)
            raise ToolError("tool_failed", f"{type(error).__name__}: {error}") from None
        from_sources = tool.needs and not tool.runs_code
        outcome, unaltered = self._pipeline.success(
            value, None if from_sources else workspace.exposed, self._services.step_budget()
        )
        for name, page, pages in workspace.shown:
            version = SeenVersion(workspace.consulted[name], digest=workspace.digests.get(name, ""))
            self.seen.saw(name, version, page if unaltered else None, pages)
        return outcome


def _call_function(tool: Tool, call: Call, workspace: Workspace, services: Services) -> Any:
    arguments = tool.arguments.bind(call.input)
    if tool.isolated:
        return call_isolated(tool, arguments, workspace, services)
    return tool.function(**arguments, **tool.arguments.provide(workspace, services))


def _timeout_error(tool: Tool) -> ToolError:
    late = f"{tool.name} did not finish within {tool.timeout:g} seconds."
    staged = Services in tool.arguments.provided.values()
    if tool.pure or tool.repeatable or staged:
        return ToolError("timeout", late)
    return ToolError("outcome_unknown", f"{late} Outcome unknown: it may have had its effect.")
