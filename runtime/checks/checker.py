"""Checking an action against what the run has really seen and done."""

import re
from collections.abc import Callable

from onbelay.runtime.actions import (
    Action,
    AskHuman,
    CallTool,
    CallTools,
    FinalAnswer,
    GiveUp,
    calling,
)
from onbelay.runtime.briefing import Briefing
from onbelay.runtime.checks import claims
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.topic import Topic
from onbelay.tools.builtin.data import NO_ROWS
from onbelay.tools.calls import Call, Failure
from onbelay.tools.results import as_text
from onbelay.tools.tables.query import SPLIT_BY_UNIT
from onbelay.tools.text import some

_DID = re.compile(
    r"\b(?:wrote|written|saved|created|updated|changed|edited|replaced|renamed|moved|deleted|"
    r"removed|added|fixed|set|sorted|done|complete)\b|已",
    re.IGNORECASE,
)
_FILE = re.compile(
    r"(?<![\w@./-])[\w./-]+\.(?:md|txt|csv|json|png|svg|html|py|xlsx|pdf)\b", re.ASCII
)
NOT_FOUND = re.compile(
    r"(?i)(?:\bnot|n't|\bno)\b.{0,40}(?:found|find|available|provide|mention|listed|specified|"
    r"stated|information|match|contain|include|specify|say|state)|没有?找到|未找到|未提"
)
_DENIES = re.compile(r"(?i)\b(?:no|not|none|nothing|nobody|never)\b|n't|没|未|无")
_MONEY = re.compile(r"[$€£¥] ?\d|\d ?(?:[€元]|dollars|euros|pounds sterling)")
_ID_NAME = re.compile(r"(?i:(?:^|_)id)$|[a-z]I[dD]$")
_DATA = (".txt", ".md", ".csv", ".json", ".ini", ".conf", ".cfg", ".toml", ".yaml", ".yml")
_WRITTEN = {"write_file": "content", "write_report": "text", "edit_file": "new"}


class Checker:
    def __init__(self, briefing: Briefing, is_general: Callable[[], bool]) -> None:
        self._briefing, self._is_general = briefing, is_general

    def objection(self, action: Action, run: RunState, topic: Topic) -> Failure | None:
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
        if isinstance(action, CallTool | CallTools) and (made_up := self._made_up(action, run)):
            return Failure(
                error_code="not_given", message=prompts.NOT_GIVEN.format(claims=some(made_up))
            )
        if isinstance(action, CallTool) and self._forgets_to_add(action, run):
            return Failure(error_code="not_added", message=prompts.NOT_ADDED)
        if not isinstance(action, FinalAnswer):
            return None
        answer, looked = as_text(action.answer), any(not step.by_rule for step in run.steps)
        if topic == "documents" and not looked and NOT_FOUND.search(answer[:300]):
            return Failure(error_code="too_soon", message=prompts.TOO_SOON)
        found = run.results()
        if found and all(f.startswith(NO_ROWS) for f in found) and not _DENIES.search(answer):
            return Failure(error_code="no_rows", message=prompts.NO_ROWS)
        # What the model knows of the world has no source here. Its arithmetic is still checked.
        known = topic == "general" or (topic == "unknown" and not run.attempts())
        invented = _unsupported(answer, run)
        if known and len(re.findall(r"\d+(?:[.,]\d+)*", run.start.goal)) < 2:
            asks = topic == "unknown" and invented and not self._briefing.mandate.kinds
            if not asks or (not _MONEY.search(answer) and self._is_general()):
                return None
        if not self._briefing.mandate.kinds:
            invented += claims.strangers(answer, run.start.goal, _sources(run))
        message = prompts.UNSUPPORTED.format(claims=some(invented))
        return Failure(error_code="unsupported", message=message) if invented else None

    def last_word(self, action: Action, objection: Failure, run: RunState) -> Action | None:
        """How the run ends if it has had this objection before, and has learnt nothing since."""
        made = [
            as_text(a.outcome.result.content)
            for a in run.attempts()
            if a.changes and a.outcome and a.outcome.result.status == "ok"
        ]
        plain = not self._briefing.task.output and objection.error_code == "unsupported"
        if made and plain and "?" not in run.start.goal:  # the work is done, and only misreported
            return FinalAnswer(answer="\n".join(made))
        codes = [step.rejection.error_code if step.rejection else "" for step in run.steps]
        if objection.error_code not in codes[-1:] and codes.count(objection.error_code) < 2:
            return None
        cause = objection.message.partition(". ")[0].rstrip(".")
        if isinstance(action, FinalAnswer):
            said = as_text(action.answer)
            return GiveUp(reason=f"The model's answer failed a check. {cause}. It said: {said}")
        return AskHuman(question=f"{cause}, which the model wants to write. What should it be?")

    def honest(self, action: Action, run: RunState, topic: Topic) -> Action:
        """An answer after nothing but failed calls to built-in tools is only an excuse."""
        own, tried = self._briefing.own, run.attempts()
        failed = bool(tried) and not any(a.succeeded or a.call.tool_name in own for a in tried)
        if (
            failed
            and self._briefing.aids.checks
            and topic != "general"
            and isinstance(action, FinalAnswer)
        ):
            return GiveUp(reason=as_text(action.answer))
        return action

    def with_every_unit(self, action: Action, run: RunState) -> Action:
        """A model gives one currency's total as the whole. Then the rows are the answer."""
        rows = "".join(run.results()[-1:])
        if not isinstance(action, FinalAnswer) or SPLIT_BY_UNIT not in rows:
            return action
        said, figures = as_text(action.answer), rows.partition("\n")[2].partition("\n[")[0]
        if self._briefing.task.output or run.changed() or not claims.figures(figures, said, "", 0):
            return action
        return FinalAnswer(answer=self._briefing.filtered_answer(rows))

    def grounded(self, action: Action, run: RunState) -> Action:
        """Of several calls, those that wait for an id or that nobody asked for are left out."""
        if not isinstance(action, CallTools) or not self._briefing.aids.checks:
            return action
        calls = [c for c in action.calls if not self._made_up(calling([c]), run)] or action.calls
        own = {name: t.parameters.get("required", ()) for name, t in self._briefing.own.items()}
        sources = f"{run.start.goal}\n{run.results_text()}"
        return calling(
            [
                call
                for call in calls
                if call.tool_name not in own
                or not claims.has_no_source(call, calls[0], sources, own[call.tool_name])
            ]
        )

    def _forgets_to_add(self, action: CallTool, run: RunState) -> bool:
        """The largest entry is taken for the largest total. This is said only once."""
        sql = str(action.input.get("sql")).lower()
        wrong = "total" in self._briefing.facts and "max(" in sql and "sum(" not in sql
        return wrong and all(step.slip != "not_added" for step in run.steps)

    def _undone(self, answer: str, run: RunState) -> str | None:
        """What the goal asks to have changed, or the answer says is, and is not."""
        briefing, mandate = self._briefing, self._briefing.mandate
        if not briefing.sees_files or not _DID.search(answer):
            return None
        changed = any(attempt.changes and attempt.succeeded for attempt in run.attempts())
        by_own_tool = briefing.own.keys() & run.tools_used()
        if mandate.kinds and briefing.overview.files and not changed and not by_own_tool:
            return "any file"
        results = run.results_text()
        absent = [
            name
            for name in _FILE.findall(answer)
            if name not in results and not any(f.endswith(name) for f in briefing.overview.files)
            if (mandate.kinds or name not in briefing.task.goal)
            and not (briefing.root / name).exists()
        ]
        return some(absent) or None

    def _made_up(self, action: CallTool | CallTools, run: RunState) -> list[str]:
        """Figures written into data files, and ids given to a user's tools, that have no source."""
        found = []
        for call in action.calls:
            if call.tool_name in self._briefing.own:
                ids = [str(value) for name, value in call.input.items() if _ID_NAME.search(name)]
                found += [value for value in ids if not claims.occurs(value, _sources(run))]
            elif call.tool_name == "edit_file" and "value_elsewhere" in self._briefing.facts:
                found += _guessed(call, run)
            # With nothing read, it is writing freely and not from data.
            elif run.attempts() and str(call.input.get("path")).endswith(_DATA):
                found += _unsupported(
                    str(call.input.get(_WRITTEN.get(call.tool_name, ""), "")), run
                )
        return found


def _sources(run: RunState) -> str:
    instructions = run.start.system.partition(prompts.INSTRUCTIONS)[2]
    return f"{instructions}\n{run.start.opening}\n{run.results_text()}"


def _guessed(edit: Call, run: RunState) -> list[str]:
    """New figures for a file that neither the goal nor another file gives."""
    path, others = str(edit.input.get("path")), [run.start.goal, str(edit.input.get("old"))]
    for attempt in run.attempts():
        result = attempt.outcome.result if attempt.outcome else None
        if result and result.status == "ok" and attempt.call.input.get("path") != path:
            others.append(as_text(result.content))
    operands = "\n".join(others[:2]) if re.search(r"\d", run.start.goal) else ""
    return claims.figures(str(edit.input.get("new")), "\n".join(others), operands)


def _unsupported(text: str, run: RunState) -> list[str]:
    notes = run.start.opening.partition(prompts.NOTES.partition("{")[0])[2]
    return claims.figures(
        text, _sources(run), f"{run.start.goal}\n{notes}\n{run.results_text(200)}"
    )
