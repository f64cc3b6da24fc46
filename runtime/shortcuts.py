"""Steps that need no choice of tool. A rule takes them, or a short prompt made for that one job.

Most questions end here: a look or a query, then an answer from it. At the first doubt, the model
gets the whole prompt and decides by itself.
"""

import re

from onbelay.runtime.actions import Action, CallTool, FinalAnswer, GiveUp, calls_of
from onbelay.runtime.briefing import Briefing
from onbelay.runtime.checks.checker import NOT_FOUND, Checker
from onbelay.runtime.first_look import first_action
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.plans.each import map_call
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.client import ANY_TEXT, ModelClient
from onbelay.runtime.query_writer import write_query
from onbelay.runtime.recall.relevance import listed
from onbelay.runtime.topic import TALLIES, Topic
from onbelay.tools.builtin.data import NO_ROWS
from onbelay.tools.calls import Call
from onbelay.tools.results import Store

_MOST_QUERIES = 2
_ANSWER_TOKENS = 200
_NEEDS_MORE = {"words", "summary", "mechanical", "analysis", "command", "chain"}
_SELF_EXPLAINING = ("save_query", "map_files", "save_map")
_ABSENT = re.compile(r"^No match in|\[No file mentions", re.MULTILINE)


class Shortcuts:
    def __init__(
        self,
        briefing: Briefing,
        client: ModelClient,
        checker: Checker,
        topic: Topic,
        results: Store,
    ) -> None:
        self._results = results
        self._briefing, self._client, self._checker, self._topic = briefing, client, checker, topic
        self._offered, self._alone = briefing.built_in, not briefing.own
        self._denied: tuple[set[str], str] | None = None

    def denial(self, run: RunState) -> str | None:
        """What a reading of these very results said, if it found no answer in them."""
        return self._denied[1] if self._denied and self._denied[0] == set(run.results()) else None

    def next_action(self, run: RunState) -> Action | None:
        if not all(step.by_rule for step in run.steps):
            return None
        if not run.steps:
            return self._first(run)
        if run.steps[-1].slip in ("bad_sql", "no_such_table", "read_only"):
            return self._query(run) if len(run.steps) < _MOST_QUERIES else None
        return None if run.steps[-1].slip or not self._alone else self._answer(run)

    def first_look(self) -> tuple[Call, ...]:
        """What the first step will read, where that takes no writing by the model."""
        apart = self._briefing.each or self._trusts_notes
        action = None if apart else first_action(self._briefing, self._topic)
        return calls_of(action) if action else ()

    @property
    def _trusts_notes(self) -> bool:
        briefing = self._briefing
        # Beside tables, a fact is more often a term for the query than its answer.
        queried = self._topic == "tables" and TALLIES.search(briefing.task.goal)
        asked = "recall" in briefing.facts or not (briefing.subject.named or queried)
        return asked and briefing.is_told

    def _first(self, run: RunState) -> Action | None:
        briefing = self._briefing
        mapped = briefing.each and "map_files" in self._offered and self._alone
        if mapped and (call := map_call(briefing, self._client)):
            return call if call.tool_name in self._offered else None
        if self._trusts_notes and (answer := self._read(run, "")):
            return answer
        action = first_action(briefing, self._topic) or self._query(run)
        noted = any(note.kind not in ("preference", "turn") for note in briefing.task.known)
        return action or (self._read(run, "") if noted and not self._trusts_notes else None)

    def _query(self, run: RunState) -> Action | None:
        briefing = self._briefing
        fits = self._topic == "tables" and briefing.mandate.kinds <= {"create"} and self._alone
        if not fits or "chart" in briefing.facts or "query_database" not in self._offered:
            return None
        if not briefing.overview.tables:
            return None
        if (sql := write_query(briefing, self._client, run.attempts())) is None:
            return None
        paths = list(briefing.mandate.destinations)
        if "save_query" in self._offered and len(paths) == 1:
            return CallTool(tool_name="save_query", input={"sql": sql, "path": paths[0]})
        return CallTool(tool_name="query_database", input={"sql": sql})

    def _answer(self, run: RunState) -> Action | None:
        briefing, results, last = self._briefing, run.results(), run.attempts()[-1]
        if last.call.tool_name in _SELF_EXPLAINING and "chart" not in briefing.facts:
            stored = last.outcome and last.outcome.stored_as
            whole = self._results.fetch(stored) if stored else results[-1]
            finished = not briefing.task.output and "remember" not in self._offered
            return FinalAnswer(answer=briefing.filtered_answer(whole)) if finished else None
        if results[-1].startswith(NO_ROWS) or self._points_elsewhere(run):
            return None
        sources = "\n\n".join(results)
        if last.call.tool_name == "query_database":
            sources = prompts.QUERIED.format(sql=last.call.input["sql"], rows=sources)
        return self._read(run, sources)

    def _read(self, run: RunState, sources: str) -> Action | None:
        """The answer from results and notes, by a prompt that has nothing else."""
        briefing, known = self._briefing, self._briefing.task.known
        more = briefing.facts & _NEEDS_MORE or "remember" in self._offered or not self._alone
        if briefing.mandate.offers or briefing.task.output or more:
            return None
        # Beside a fresh result, what an earlier run made of it would only be copied.
        passed_over = ("preference", "summary") if sources else ("preference",)
        notes = listed([note for note in known if note.kind not in passed_over])
        # Told of no match, the model denies what a note says.
        found = "" if all(r.startswith("No match in") for r in run.results()) else sources
        prompt = prompts.READ.format(
            sources=(notes + found).rstrip("\n") if notes else sources,
            today=briefing.today,
            goal=briefing.task.goal,
            wishes="".join(f"\n{note.text}" for note in known if note.kind == "preference"),
        )
        system = prompts.READ_SYSTEM + briefing.instructions
        if not (text := self._client.say(system, [prompt], ANY_TEXT, _ANSWER_TOKENS)):
            return None
        text = briefing.filtered_answer(text.strip())
        if NOT_FOUND.search(text):
            denies = sources and self._topic == "documents"
            self._denied = (set(run.results()), text) if denies else None
            return GiveUp(reason=text) if _ABSENT.search(sources) else None
        action = FinalAnswer(answer=text)
        return None if self._checker.objection(action, run, self._topic) else action

    def _points_elsewhere(self, run: RunState) -> bool:
        """Whether only part of a file was read, or it names another that has not been."""
        partial = any(a.outcome and not a.outcome.complete for a in run.attempts())
        return partial or run.leads(self._briefing.overview.files)
