"""Which moves are open at a step. A small model fills in a call well, and chooses one badly.

Left alone, it asks the user what a tool could tell it, gives up after one error, and searches
what it has just read. Each way out is closed only while there is an obvious thing to try.
"""

import re
from dataclasses import dataclass

from onbelay.runtime.briefing import Briefing
from onbelay.runtime.journal.progress import staleness
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.topic import Topic
from onbelay.tools.calls import Call
from onbelay.tools.key_sentences import PARTICULAR, sentences
from onbelay.tools.text import stems
from onbelay.tools.tool import Tool

_AT_ANY_STAGE = {"dropped", "remember", "recall", "each"}
_SUMS = {"total", "counting"}
_PAGE = re.compile(r"\[(?:Page|Cut:) \d.*?\]")
_LOOKS = re.compile(
    r"(?:^|[._])(?:get|query|check|look|find|search|list|read|fetch|show|view|is|has)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Moves:
    tools: list[Tool]
    answer: bool = True
    give_up: bool = True
    ask: bool = True
    several: bool = True
    onward: tuple[Call, ...] = ()
    """On a chain, the only calls that their tool may get: the last one, with each new name."""

    @property
    def only_call(self) -> Call | None:
        """If nothing is left to choose but whether to go on, and going on only reads."""
        single = len(self.onward) == len(self.tools) == 1 and self.tools[0].risk == "read"
        return self.onward[0] if single and not self.answer else None


class Steering:
    def __init__(self, briefing: Briefing, run: RunState, topic: Topic) -> None:
        self._briefing, self._run, self._topic = briefing, run, topic
        self._own = [a for step in run.steps if not step.by_rule for a in step.attempts.values()]
        self._changed = run.changed()

    def moves(self) -> Moves:
        briefing, run = self._briefing, self._run
        stored = any(attempt.outcome and attempt.outcome.stored_as for attempt in run.attempts())
        tools = [
            tool
            for tool in briefing.tools
            if (run.dropped if "dropped" in tool.needs else stored or "stored" not in tool.needs)
        ]
        may_answer = not run.lacks(tools)
        if not briefing.aids.narrowing:
            return Moves(tools, may_answer)
        repeats = run.attempts(run.steps[-1:]) if staleness(run) else []
        repeats += _failing_alike(run)
        tools = [t for t in tools if all(a.call.tool_name != t.name for a in repeats)]
        tools = self._fitting(tools) or tools
        several = self._may_batch(tools)
        if finders := self._finders(tools):
            return Moves(finders, False, False, False, False)
        if self._should_retry():
            # None of a user's tools may fit a goal that the model answered out of thin air.
            unfit = not run.attempts() and not briefing.sees_files and not run.lacks(tools)
            return Moves(tools, False, unfit, False, several)
        if leads := self._leads():
            return self._onward(tools, leads, may_answer)
        if self._stuck():
            return Moves(tools, may_answer, several=several)
        if self._chain_has_ended():
            sums = {"python", "dropped"} if briefing.facts & _SUMS else set()
            spent = run.attempts()[-1].call.tool_name  # or it starts again from the top
            tools = [t for t in tools if sums & {*t.needs} or not (t.needs or t.name == spent)]
            return Moves(tools, may_answer, ask=False, several=False)
        if self._change_is_due(tools):
            return Moves(tools, False, False, briefing.subject.doubtful, several)
        if not briefing.sees_files or any(not tool.needs for tool in tools):
            specific = bool(re.search(r"\d", briefing.task.goal)) and not self._own
            # A condition that turns out false is an answer.
            checked = (
                "condition" in briefing.facts and bool(run.tools_used()) and not run.has_slipped
            )
            return Moves(tools, may_answer, not checked, not specific, several)
        untried = not self._own and bool(briefing.overview.files)
        asking = untried and not briefing.mandate.kinds
        told = briefing.is_told
        by_query = asking and self._topic == "tables" and not run.attempts() and not told
        ask = not (self._changed or (asking and briefing.mandate.understood))
        ask &= bool(briefing.mandate.kinds) or not run.leads(briefing.overview.files)
        return Moves(
            tools, may_answer and not by_query, not (untried or self._changed), ask, several
        )

    def _leads(self) -> set[str]:
        """On a chain, the new names in the last result, of the kind that its tool took."""
        run, results = self._run, self._run.results(self._run.steps[-1:])
        if "chain" not in self._briefing.facts or not results:
            return set()
        last = run.attempts()[-1].call
        given = {str(value) for attempt in run.attempts() for value in attempt.call.input.values()}
        named = set(PARTICULAR.findall(results[-1]))
        if last.tool_name == "read_file" and "read_file" in self._briefing.built_in:
            files = self._briefing.overview.files
            return {name for name in files if named & {name, name.rpartition("/")[2]}} - given
        kinds = {_kind(str(value)) for value in last.input.values()} - {"0"}
        return {name for name in named - given if _kind(name) in kinds}

    def _onward(self, tools: list[Tool], leads: set[str], may_answer: bool) -> Moves:
        """A small model takes any step of a long chain for the last."""
        briefing, last = self._briefing, self._run.attempts()[-1].call
        stops_early = bool(re.search(r"(?i)\b(?:until|first|stop)\b|直到", briefing.task.goal))
        more_to_do = briefing.mandate.kinds or len(briefing.own) > 1
        tools = [tool for tool in tools if more_to_do or tool.name == last.tool_name] or tools
        onward = tuple(call for lead in sorted(leads) for call in _with_lead(last, lead))
        if last.tool_name == "read_file" and "read_file" in briefing.built_in:  # from its start
            onward = tuple(Call(tool_name="read_file", input={"path": n}) for n in sorted(leads))
        onward = onward if any(tool.name == last.tool_name for tool in tools) else ()
        return Moves(tools, may_answer and stops_early, ask=False, several=False, onward=onward)

    def _chain_has_ended(self) -> bool:
        """For a question: the last of several results leads nowhere, and is whole or apt."""
        briefing, last = self._briefing, self._run.attempts()[-3:]
        if "chain" not in briefing.facts or briefing.mandate.kinds or not last[2:]:
            return False
        name = last[-1].call.tool_name
        read = all(attempt.succeeded and attempt.call.tool_name == name for attempt in last)
        read &= name == "read_file" or name in briefing.own
        whole = last[-1].outcome and last[-1].outcome.complete
        said = sentences(_PAGE.sub("", self._run.results()[-1])) if read else []
        asked = set(stems(briefing.subject.query))
        answers = (part for part in said if PARTICULAR.search(part) and asked & set(stems(part)))
        return read and bool(whole or any(answers))

    def _may_batch(self, tools: list[Tool]) -> bool:
        if self._conditional:
            return False
        wanted = "several" in self._briefing.facts or bool(self._run.tools_used())
        all_own = all(not tool.needs for tool in tools)
        return (wanted and all_own) or "move" in self._briefing.mandate.kinds

    @property
    def _conditional(self) -> bool:
        return "condition" in self._briefing.facts and not self._run.tools_used()

    def _finders(self, tools: list[Tool]) -> list[Tool]:
        """After an id was made up: the user's tools that can look for one, and need no guess."""
        if [step.slip for step in self._run.steps] != ["not_given"]:
            return []
        return [
            tool
            for tool in tools
            if not tool.needs and tool.risk == "read" and _LOOKS.search(tool.name)
            if not tool.parameters.get("required")
        ]

    def _fitting(self, tools: list[Tool]) -> list[Tool]:
        """The user's own tools, and the built-in ones for this stage of this kind of goal."""
        own = [tool for tool in tools if not tool.needs]
        if self._conditional:  # the condition is looked up before anything is done
            own = [t for t in own if t.risk == "read" and _LOOKS.search(t.name)] or own
        wanted = self._stage()
        wanted = None if wanted is None else wanted | _AT_ANY_STAGE
        built_in = [t for t in tools if t.needs and (wanted is None or wanted & set(t.needs))]
        return [
            tool
            for tool in tools
            if tool in own or tool in built_in or tool.name in self._briefing.task.goal
        ]

    def _stage(self) -> set[str] | None:
        """The needs that mark the useful tools, or None if all may be."""
        briefing, run, facts = self._briefing, self._run, self._briefing.facts
        kinds = set(briefing.mandate.kinds)
        if self._stuck() or not briefing.mandate.understood:
            return None
        if self._topic == "general":
            return kinds | {"python"}
        if kinds and kinds <= {"move", "delete"} and "by_content" not in facts:
            return kinds | ({"listing"} if not briefing.overview.complete else set())
        if self._changed:
            more = "edit" in kinds and re.search(r"\band\b|[,;，并和]", briefing.task.goal)
            return kinds | ({"text"} if more else set())
        if self._topic == "tables" and "edit" not in kinds:
            if "query_database" not in run.tools_used():
                return {"export"} if "export" in facts else {"query", "chart"}
            settled = "create" in kinds or not self._own  # a first look comes with its digest
            return kinds | {"query"} | (set() if settled else {"python", "stored"})
        read = run.read_whole()
        if kinds and briefing.subject.files and read >= set(briefing.subject.files):
            by_code = "command" if any("command" in t.needs for t in briefing.tools) else "python"
            return {by_code} if "mechanical" in facts else kinds | {"words"}
        if "edit" in kinds and not run.attempts():
            return {"text", "listing"}
        unread = briefing.overview.documents and not run.attempts()
        if unread and not briefing.builds_on_parts:  # it looks before it writes code
            return {
                need for tool in briefing.tools for need in tool.needs if "python" not in tool.needs
            }
        return None

    def _change_is_due(self, tools: list[Tool]) -> bool:
        """Whether the goal plainly asks for a change to known files, which is not yet made."""
        briefing, mandate = self._briefing, self._briefing.mandate
        able = any(tool.risk != "read" and tool.needs for tool in briefing.tools)
        if not (able and tools and mandate.kinds) or "condition" in briefing.facts:
            return False
        if "create" in mandate.kinds and (wanted := mandate.destinations & mandate.missing):
            return not all(any(path.endswith(name) for path in self._changed) for name in wanted)
        reporting = "create" in mandate.kinds and "plain_file" not in briefing.facts
        targets = mandate.kinds != {"create"} and briefing.subject.files
        return bool(reporting or targets) and not self._changed

    def _should_retry(self) -> bool:
        """After the first slip of a kind that can be mended."""
        slips = [step.slip for step in self._run.steps]
        return (
            bool(slips)
            and slips[-1] is not None
            and slips.count(slips[-1]) == 1
            and self._mendable()
        )

    def _mendable(self) -> bool:
        step = self._run.steps[-1]
        if step.rejection:
            return step.rejection.error_code in ("unsupported", "not_done", "too_soon", "required")
        outcomes = [attempt.outcome for attempt in step.attempts.values() if attempt.outcome]
        return step.slip != "repeated" and all(o.mendable for o in outcomes)

    def _stuck(self) -> bool:
        """From here on every way out is open, so that no wrong call is forced."""
        run = self._run
        slips = [step.slip for step in run.steps if step.slip]
        final = bool(run.steps and run.steps[-1].slip) and not self._mendable()
        fruitless = sum(not step.by_rule for step in run.steps) >= 5 and not self._changed
        return len(slips) >= 2 or final or fruitless or bool(staleness(run))


def _with_lead(last: Call, lead: str) -> list[Call]:
    keys = [key for key, value in last.input.items() if _kind(str(value)) == _kind(lead)]
    return [Call(tool_name=last.tool_name, input=last.input | {key: lead}) for key in keys]


def _kind(value: str) -> str:
    return re.sub(r"\d+", "0", value)


def _failing_alike(run: RunState) -> list[Attempt]:
    """The last two calls, if they got the very same error."""
    last = run.attempts(step for step in run.steps if step.number > run.forgiven)[-2:]
    results = [
        attempt.outcome.result for attempt in last if attempt.outcome and not attempt.succeeded
    ]
    return last if len(results) == 2 and results[0] == results[1] else []
