"""From a run's calls to the steps that led to its result, with tests of what they relied on.

A step has facts written into it. One that a query gave is computed again. For one that was read
somewhere, a step goes before it that tests whether it still stands there.
"""

import posixpath
import re
from calendar import monthrange
from collections.abc import Callable, Iterator, Mapping

from onbelay.runtime import guidance
from onbelay.runtime.checks import claims
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.skills import literals
from onbelay.runtime.skills.edits import loosen_edit
from onbelay.runtime.skills.filing import loosen_filing
from onbelay.runtime.skills.guards import Guards, Start, is_named
from onbelay.runtime.skills.literals import DATE, EVERYDAY, list_texts, mentions, replace_whole
from onbelay.runtime.skills.prose import fit_to_rows
from onbelay.runtime.strategies.skills.following import as_rows, digest_rows
from onbelay.tools.access.secrets import REDACTED
from onbelay.tools.calling.calls import Call
from onbelay.tools.changes.change_set import moves
from onbelay.tools.skills.expectations import list_sentences
from onbelay.tools.skills.placeholders import PLACEHOLDER, map_texts
from onbelay.tools.skills.recipe import ANSWER, Step
from onbelay.tools.skills.values import NUMBER
from onbelay.tools.tables.schema.catalogue import is_data, is_table
from onbelay.tools.text.words import has_digits, stems

_CODE = ("run_python", "run_command")
_COMPUTING = (*_CODE, "query_database", "count_word_frequency", "map_files", "generate_summary")
_SOURCES = (*_COMPUTING, "read_file", "search_files", "list_files")
_PROSE = {"write_file": "content", "write_report": "text"}
_WRITING = (*_PROSE, "save_query", "save_map")
_MOST_LOOSENED = 10  # edits of one call
_TELLING_START = 30  # characters of a sentence
_SMALL_TABLE = 30  # lines: it may be one of rates, and not data
_MOST_LINES = 3  # that have a fact. A word in more is a kind of thing, and no finding


class Distiller:
    def __init__(self, run: RunState, start: Start, result_of: Callable[[Attempt], str]) -> None:
        self._run, self._start = run, start
        self._calls = [one for one in run.attempts() if one.succeeded]
        self._results = [result_of(one) for one in self._calls]
        self._told = "\n".join([run.typed, run.goal, *run.sent_back])
        # A test that failed, in the run of a mended skill, has told what its passage now is.
        tests = (
            f"{one.text} {one.call.input}"
            for one in run.attempts()
            if one.call.tool_name == "expect_text"
        )
        self._orders = [guidance.FILE] if run.start.guidance else []
        seen = [*self._results, *tests, *map(start.read, self._orders)]
        self._seen = " ".join(" ".join(seen).replace("\\n", " ").split())
        self._traced: set[str] = set()
        self._steps: dict[int, Step] = {}
        self._guards = Guards(start)

    def distil(self) -> list[Step]:
        for place, attempt in enumerate(self._calls):
            if attempt.paths or attempt.call.tool_name in _WRITING:  # also the same text again
                self._keep(place)
        answer = self._explain_answer()
        steps = [part for n in sorted(self._steps) for part in self._generalise(self._steps[n], n)]
        self._guard_reading(steps)
        return [*self._guards.list_for(steps), *steps, *answer]

    def _guard_reading(self, steps: list[Step]) -> None:
        """A file that no step reads again, and that no fact was traced to, may still have told
        the model what to do."""
        work = " ".join(text for step in steps for _, text in list_texts(step.input))
        read = [*self._orders]
        for n, one in enumerate(self._calls):
            if one.call.tool_name in ("read_file", "expect_same"):
                read.append(posixpath.normpath(one.call.input["path"]))
            elif one.call.tool_name == "search_files" and n not in self._steps:
                read += (name for name in sorted(self._start.used) if name in self._results[n])
        rewritten = {step.input["path"] for step in steps if step.tool == "write_file"}
        for name in dict.fromkeys(read):
            if is_data(name):
                is_followed = (
                    is_named(name, work) or self._start.read(name).count("\n") > _SMALL_TABLE
                )
            else:
                is_followed = name in work or name in self._traced
            if name in rewritten or not is_followed:
                self._guards.add_file(name, "ask")

    def _keep(self, place: int) -> None:
        if place in self._steps:
            return
        call = self._calls[place].call
        self._steps[place] = Step(tool=call.tool_name, input=call.input)
        for literal in dict.fromkeys(literals.find_literals(call.input)):
            if not mentions(self._told, literal, shares=True):
                self._trace(literal, place)
        for inner in _unbatch(call):
            if inner.tool_name == "edit_file" and inner.input.get("old"):
                self._guards.add_file(inner.input["path"], "ask")
        if field := _PROSE.get(call.tool_name):
            self._steps[place] = self._explain_text(self._steps[place], field, place)

    def _update(self, place: int, **fields: object) -> None:
        self._keep(place)
        self._steps[place] = self._steps[place].model_copy(update=fields)

    def _name(self, place: int) -> str:
        self._update(place, name=f"step{place + 1}")
        return self._steps[place].name

    def _earlier(self, place: int, tools: tuple[str, ...]) -> Iterator[int]:
        """The latest first."""
        calls = ((n, self._calls[n]) for n in reversed(range(place)))
        return (n for n, one in calls if one.call.tool_name in tools)

    def _trace(self, literal: str, place: int) -> None:
        """Find where a fact came from. One that stands nowhere is the model's own knowledge."""
        call, is_figure = self._calls[place].call, has_digits(literal)
        own = " ".join(text for field, text in list_texts(call.input) if field in ("code", "path"))
        # A script that opens a document itself looks for such words in it.
        documents = [
            n
            for n in {*self._start.used, *self._orders}
            if not is_data(n) and (n not in own or (is_figure and "code" in call.input))
        ]
        found = {name: self._find_sentences(name, literal) for name in sorted(documents)}
        for name in filter(found.get, found):
            self._guards.add_passages(name, found[name])
        if literal in EVERYDAY:
            return
        self._traced.update(filter(found.get, found))
        if any(found.values()) or literal in self._start.names:
            return
        if not self._trace_to_result(literal, place) and _may_be_from_data(literal):
            if NUMBER.fullmatch(literal):  # the model may have worked it out in its head
                self._pin_last(place)
            for name in sorted(filter(is_table, self._start.used)):
                if DATE.match(literal) or mentions(self._start.read(name), literal):
                    self._guards.add_file(name, "stop")

    def _trace_to_result(self, literal: str, place: int) -> bool:
        """A fact that a call gave is taken from it again, or else expected of it."""
        for n in self._earlier(place, _COMPUTING):
            call, result = self._calls[n].call, self._results[n]
            if any(mentions(text, literal) for _, text in list_texts(call.input)):
                continue
            rows = as_rows(result) if call.tool_name == "query_database" else []
            cells = rows[0] if len(rows) == 1 else {"": result.strip()}
            if columns := [column for column in cells if cells[column] == literal]:
                reference = "{{" + ".".join(filter(None, [self._name(n), columns[0]])) + "}}"
                self._update(place, input=_replace_in(self._steps[place].input, literal, reference))
                return True
            lines = [line for line in result.split("\n")[bool(rows) :] if mentions(line, literal)]
            if 0 < len(lines) <= (_MOST_LINES if has_digits(literal) else 1):
                self._keep(n)
                self._update(n, expect=tuple(dict.fromkeys([*self._steps[n].expect, *lines])))
                if not has_digits(literal):  # it may be the first row, or one of all that there are
                    self._pin(n)
                return True
            if len(rows) == 1 and NUMBER.fullmatch(literal) and not _lacks(result, literal):
                self._pin(n)  # the model rounded it
                return True
        return False

    def _pin(self, place: int) -> None:
        self._update(place, gave=digest_rows(self._results[place]))

    def _pin_last(self, place: int) -> None:
        if (last := next(self._earlier(place, _COMPUTING), None)) is not None:
            self._pin(last)

    def _find_sentences(self, name: str, literal: str) -> list[str]:
        every = list_sentences(self._start.read(name))
        found = [
            one for one in every if mentions(one, literal, shares=True) and REDACTED not in one
        ]
        found = [one for one in found if one[:_TELLING_START] in self._seen]
        return found if has_digits(literal) or not found[_MOST_LINES:] else []

    def _find_sources(self, text: str, place: int) -> list[int]:
        """The earlier calls that gave this text something that the goal does not have."""
        news = set(stems(text)) - set(stems(self._told))
        found, inputs = [], []
        for n in self._earlier(place, _SOURCES):
            shared = news.intersection(stems(self._results[n]))
            if (len(shared) > 1 or any(map(has_digits, shared))) and self._results[n] not in inputs:
                found.append(n)
                inputs.append(self._results[n])
        return found

    def _explain_text(self, step: Step, field: str, place: int) -> Step:
        """With placeholders for what queries gave. If other facts are left, a model writes it."""
        text, used = str(step.input[field]), list[int]()
        for n in self._earlier(place, ("query_database",)):
            fitted = fit_to_rows(text, f"step{n + 1}", as_rows(self._results[n]), self._told)
            if fitted != text:
                text, used = fitted, [*used, n]
        left = [one for one in literals.list_particulars(text) if not mentions(self._told, one)]
        results = [self._results[n].partition("\n")[2] for n in self._earlier(place, _SOURCES)]
        sources = self._find_sources(PLACEHOLDER.sub(" ", text), place)
        is_from_files = any(self._calls[n].call.tool_name != "query_database" for n in sources)
        has_facts = any(
            (has_digits(one) and results) or any(mentions(r, one) for r in results) for one in left
        )
        cells = (cell for n in used for row in as_rows(self._results[n]) for cell in row.values())
        rest = PLACEHOLDER.sub(" ", text)  # a figure of the goal may also be a result
        has_facts |= any(NUMBER.fullmatch(cell) and mentions(rest, cell) for cell in cells)
        if is_from_files or has_facts:
            for n in [*sources, *used] or self._earlier(place, _SOURCES):
                self._keep(n)
            return step.model_copy(update={"written": field})
        for n in used:
            self._name(n)
        if not used:
            self._pin_last(place)  # "There are none" has no figure
        return step.model_copy(update={"input": step.input | {field: text}})

    def _explain_answer(self) -> list[Step]:
        """The results that it told, or else a model's words on its sources."""
        run, end = self._run, len(self._calls)
        said = run.end.answer or "" if run.end else ""
        reported = [prompts.UNDO.format(run=run.start.run_id)] if run.changed() else []
        reported += (
            line
            for one in self._calls
            if one.paths and one.outcome
            for line in f"{one.outcome.report}\n{one.text}".split("\n")
        )
        lines = [line for line in said.split("\n") if line not in reported]
        if reported:
            lines = [line for line in lines if not line.startswith(("+ ", "- "))]
        places = self._find_told("\n".join(lines))
        if run.changed():  # what its scripts printed is told too
            places += [n for n in self._steps if self._calls[n].call.tool_name in _CODE]
        if places:
            text = "\n".join("{{" + self._name(n) + "}}" for n in sorted(set(places)))
            return [Step(tool=ANSWER, input={"text": text})]
        if run.changed():
            return []
        for n in self._find_sources(said, end) or self._earlier(end, _SOURCES):
            self._keep(n)
        for n in set(self._earlier(end, ("read_file",))) - self._steps.keys():
            self._update(n, on_failure="skip")  # next time, the answer may stand there
        return [Step(tool=ANSWER, input={"text": said}, written="text")]

    def _find_told(self, said: str) -> list[int]:
        """The computing calls that have all of an answer's facts, and not much more."""
        computing = [
            n for n in self._earlier(len(self._calls), _COMPUTING) if not self._calls[n].paths
        ]
        checks = () if self._run.changed() else self._run.steps[-1].checks
        cited = [item.source for item in checks if item.kind == "query"]
        if named := [n for n in computing if self._calls[n].call.input.get("sql") in cited]:
            return named[:1]
        known = self._run.results_text()
        facts = [one for one in literals.list_particulars(said) if not mentions(self._told, one)]
        facts, chosen = [f for f in facts if f[0].isdigit() or (f in known)], list[int]()
        for n in computing:
            result = self._results[n]
            left = [fact for fact in facts if _lacks(result, fact)]
            if len(result) < 2 * len(said) + 200 and (left != facts or result in said):
                facts, chosen = left, [*chosen, n]
        return [] if facts and not self._run.changed() else chosen

    def _generalise(self, step: Step, place: int) -> list[Step]:
        calls = _unbatch(Call(tool_name=step.tool, input=step.input))
        if all(one.tool_name == "edit_file" for one in calls) and len(calls) <= _MOST_LOOSENED:
            parts: list[Step] = []
            for number, one in enumerate(calls, 1):
                text = self._start.read(one.input["path"])
                parts += loosen_edit(one, f"step{place + 1}_{number}", self._told, text)
            return parts
        changes = (one.changes.changes for one in self._calls if one.changes)
        moved = {old: new for some in changes for new, old in moves(some).items()}
        return loosen_filing(calls, moved, self._told, self._start, self._guards) or [step]


def _lacks(text: str, fact: str) -> bool:
    return bool(claims.figures(fact, text, "", -1)) if fact[0].isdigit() else fact not in text


def _replace_in(given: Mapping[str, object], old: str, new: str) -> object:
    return map_texts(
        given, lambda field, text: text if field == "old" else replace_whole(text, old, new)
    )


def _unbatch(call: Call) -> list[Call]:
    return (
        [Call(**one) for one in call.input["calls"]] if call.tool_name == "change_files" else [call]
    )


def _may_be_from_data(literal: str) -> bool:
    """Such as an id, or a table's last day. Round numbers, months and their ends are not."""
    if day := DATE.match(literal):
        year, month, number = map(int, day[0].split("-"))
        return month in range(1, 13) and number not in (1, monthrange(year, month)[1])
    is_a_period = re.fullmatch(r"(?:19|20)\d\d-\d\d-?", literal)
    return has_digits(literal) and len(literal) > 2 and not (literal.endswith("00") or is_a_period)
