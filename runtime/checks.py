"""Checking an action against what the run has really seen and done."""

import re
from collections.abc import Callable
from pathlib import Path

from onbelay.runtime import claims, prompts
from onbelay.runtime.actions import Action, AskHuman, CallTool, CallTools, FinalAnswer, GiveUp
from onbelay.runtime.briefing import Briefing
from onbelay.runtime.state import RunState
from onbelay.tools.calls import Failure
from onbelay.tools.results import as_text
from onbelay.tools.text import some

_DID = re.compile(
    r"\b(?:wrote|written|saved|created|updated|changed|edited|replaced|renamed|moved|deleted|"
    r"removed|added|fixed|set|sorted|done|complete)\b|已",
    re.IGNORECASE,
)
_FILE = re.compile(
    r"(?<![\w@./-])[\w./-]+\.(?:md|txt|csv|json|png|svg|html|py|xlsx|pdf)\b", re.ASCII
)
_DATA = (".txt", ".md", ".csv", ".json", ".ini", ".conf", ".cfg", ".toml", ".yaml", ".yml")
_WRITTEN = {"write_file": "content", "write_report": "text", "edit_file": "new"}


class Checker:
    def __init__(self, briefing: Briefing, root: Path, is_general: Callable[[], bool]) -> None:
        self._briefing, self._root, self._is_general = briefing, root, is_general

    def objection(self, action: Action, run: RunState) -> Failure | None:
        tools = self._briefing.tools
        if isinstance(action, FinalAnswer) and (missing := run.lacks(tools)):
            return Failure(
                error_code="required", message=prompts.REQUIRED.format(names=some(missing))
            )
        if not self._briefing.aids.checks or all("stored" in tool.needs for tool in tools):
            return None
        if isinstance(action, FinalAnswer) and (
            undone := self._undone(as_text(action.answer), run)
        ):
            return Failure(error_code="not_done", message=prompts.NOT_DONE.format(what=undone))
        if invented := self._invented(action, run):
            message = prompts.UNSUPPORTED.format(claims=some(invented))
            return Failure(error_code="unsupported", message=message)
        return None

    def last_word(self, action: Action, objection: Failure, run: RunState) -> Action | None:
        """How the run ends if it has had this objection before, and has learnt nothing since."""
        codes = [step.rejection.error_code if step.rejection else "" for step in run.steps]
        if objection.error_code not in codes[-1:] and codes.count(objection.error_code) < 2:
            return None
        cause = objection.message.partition(". ")[0].rstrip(".")
        if isinstance(action, FinalAnswer):
            said = as_text(action.answer)
            return GiveUp(reason=f"The model's answer failed a check. {cause}. It said: {said}")
        return AskHuman(question=f"{cause}, which the model wants to write. What should it be?")

    def _undone(self, answer: str, run: RunState) -> str | None:
        """What the goal asks to have changed, or the answer says is, and is not."""
        briefing, mandate = self._briefing, self._briefing.mandate
        if not briefing.sees_files or not _DID.search(answer):
            return None
        changed = any(attempt.changes and attempt.succeeded for attempt in run.attempts())
        by_own_tool = {t.name for t in briefing.tools if not t.needs} & run.tools_used()
        if mandate.kinds and briefing.overview.files and not changed and not by_own_tool:
            return "any file"
        results = run.results_text()
        absent = [
            name
            for name in _FILE.findall(answer)
            if name not in results and not any(f.endswith(name) for f in briefing.overview.files)
            if (mandate.kinds or name not in briefing.task.goal)
            and not (self._root / name).exists()
        ]
        return some(absent) or None

    def _invented(self, action: Action, run: RunState) -> list[str]:
        goal, results = run.start.goal, run.results_text()
        sources = f"{run.start.opening}\n{results}"
        operands = f"{goal}\n{results}"
        if isinstance(action, CallTool | CallTools):
            texts = [
                str(call.input.get(_WRITTEN[call.tool_name], ""))
                for call in action.calls
                if call.tool_name in _WRITTEN and str(call.input.get("path")).endswith(_DATA)
            ]
            # With nothing read, it is writing freely and not from data.
            return claims.figures("\n".join(texts), sources, operands) if results else []
        if not isinstance(action, FinalAnswer):
            return []
        answer = as_text(action.answer)
        found = claims.figures(answer, sources, operands) + claims.strangers(answer, goal, sources)
        looked = any(
            a.succeeded for step in run.steps if not step.by_rule for a in step.attempts.values()
        )
        about_files = looked or self._briefing.mandate.existing or len(re.findall(r"\d+", goal)) > 1
        return [] if found and not about_files and self._is_general() else found
