"""One run's dealings with long-term memory."""

import time
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path

from onbelay.memory.notes import Hit, Note, RecallError, stamps
from onbelay.memory.statements import is_preference, is_standing
from onbelay.runtime.actions import FinalAnswer, GiveUp
from onbelay.runtime.decider import Decider
from onbelay.runtime.focus import cues
from onbelay.runtime.journal.events import Decided, Event, Known, Recalled, Remembered, RunStarted
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.recall import dictation, relevance
from onbelay.runtime.recall.memory import Memory, new_note, reach, scope
from onbelay.tools.budget import Budget
from onbelay.tools.errors import ToolError
from onbelay.tools.executor import Toolbox
from onbelay.tools.text import is_writable, one_line, plural, some

MOST_TRACKED_FILES = 1000
_CANDIDATES = 20
_MOST_NOTES = 10
_MOST_STANDING = 3
_READ_ONLY = "The run is read-only, so no note is kept."


class Remembering:
    def __init__(self, memory: Memory, box: Toolbox, run_id: str, goal: str) -> None:
        self._memory, self._box, self._root = memory, box, box.paths.root
        self._source, self.location = f"run {run_id}", memory.location
        self._dictated, self.goal = dictation.split(goal)
        """The goal without what it says to remember."""
        self._recalled, self._given = Recalled(), set[str]()
        self._read_only = box.paths.permissions.read_only

    def known(self, budget: Budget) -> tuple[Known, ...]:
        """What the run starts with. A memory that fails does not stop it."""
        try:
            if self.goal and not self._memory.is_empty(reach(self._root)):
                self._recalled = self._look_up(self.goal, budget, self._standing())
        except RecallError as error:
            self._recalled = Recalled(problems=(f"Nothing was recalled. {error}",))
        return (*self._recalled.notes, *(Known(text=text, kind="fact") for text in self._dictated))

    def resume(self, known: Sequence[Known]) -> None:
        self._given |= {note.id for note in known if note.id}

    def opening(self) -> Iterator[Event]:
        if self._recalled.notes or self._recalled.problems:
            yield self._recalled
        if self._read_only and self._dictated and self.goal:
            yield Recalled(problems=(_READ_ONLY,))
        for text in () if self._read_only else self._dictated:
            where = None if dictation.is_global(text, is_preference(text)) else self._root
            note = new_note(text, where, self._source)
            self._keep(note)
            yield Remembered(id=note.id, text=note.text, everywhere=where is None)

    @property
    def receipt(self) -> FinalAnswer | GiveUp:
        """The end of a run that only dictates."""
        if self._read_only:
            return GiveUp(reason=_READ_ONLY)
        return FinalAnswer(
            answer="\n".join(prompts.REMEMBERED.format(text=t) for t in self._dictated)
        )

    def remember(self, text: str) -> str:
        """For the model, whose words may come from a file: never a preference, and never global."""
        if self._read_only:
            raise ToolError("not_allowed", _READ_ONLY)
        try:
            clean = self._box.policy.filter_answer(text)
            self._keep(new_note(clean, self._root, f"agent in {self._source}", "fact"))
        except RecallError as error:
            raise ToolError("not_remembered", str(error)) from None
        return prompts.REMEMBERED.format(text=text)

    def recall(self, query: str, budget: Budget) -> str:
        try:
            found = self._look_up(query, budget, [])
        except RecallError as error:
            raise ToolError("not_recalled", str(error)) from None
        lines = [f"{relevance.citation(n) if n.place else n.day}: {n.text}" for n in found.notes]
        return "\n".join([*lines, *found.problems]) or "No note is about that."

    def conclude(self, run: RunState, touched: Collection[str]) -> None:
        """Keep the summary of a run that is done, with the state of the files that it rests on."""
        if self._read_only:
            return
        used = [tool for name, tool in self._box.tools.items() if name in run.tools_used()]
        names = {*touched, *run.changed()}
        # Code may have read anything, and what an earlier process read is not known.
        earlier = run.resumed and not (run.resumed.start and run.resumed.answer is None)
        if earlier or any(tool.risk == "code" or tool.isolated for tool in used):
            names.update([".", *islice(self._box.paths.files(), MOST_TRACKED_FILES)])
        worked = any({"remember", "recall"}.isdisjoint(tool.needs) for tool in used)
        if not (worked and run.end and run.end.answer) or len(names) > MOST_TRACKED_FILES:
            return
        changed = some(sorted(run.changed()))
        text = prompts.RUN_SUMMARY.format(
            goal=one_line(self.goal, 160), answer=one_line(run.end.answer, 240)
        )
        note = Note(
            text=self._box.policy.filter_answer(text + f" Changed: {changed}" * bool(changed)),
            kind="summary",
            workspace=scope(self._root),
            source=self._source,
            at=time.time(),
            files=stamps(str(self._root / name) for name in names if is_writable(name)),
            draws_on=tuple(sorted(self._given)),
        )
        try:
            self._memory.jot(note.named(self.goal))
        except RecallError as error:
            self._memory.reporter.say(f"The run's summary was not kept. {error}")

    def _keep(self, note: Note) -> None:
        self._memory.jot(note)
        self._given.add(note.id)

    def _standing(self) -> list[Hit]:
        mine = (None, scope(self._root))
        notes = (n for n in self._memory.notes("preference") if n.workspace in mine)
        holding = (n for n in notes if is_standing(n.text) and not self._memory.superseded(n))
        return [Hit(n, n.text, 0, None, 0, False) for n in islice(holding, _MOST_STANDING)][::-1]

    def _look_up(self, query: str, budget: Budget, standing: list[Hit]) -> Recalled:
        hits, gap = self._memory.find(query, reach(self._root), _CANDIDATES)
        looks_back = "recall" in cues(self.goal)
        # What a user's tools said may have changed with no file to show it.
        hits = [h for h in hits if h.note.kind != "summary" or h.note.files or looks_back]
        hits = [hit for hit in hits if self._may_see(hit.note)]
        outdated = [hit for hit in hits if hit.note.outdated]
        fresh = relevance.relevant([hit for hit in hits if hit not in outdated], query)
        if looks_back and not fresh:  # "what did you do last time?" shares no word with it
            summaries = (
                n for n in self._memory.notes("summary") if n.workspace == scope(self._root)
            )
            fresh = [
                Hit(n, n.text, 0, None, 1, False) for n in islice(summaries, 1) if not n.outdated
            ]
        notes: list[Known] = []
        wanted = {hit.note.id: hit for hit in [*standing, *fresh]}.values()
        for hit in wanted:
            note = relevance.known(hit, self._root)
            note = note.model_copy(update={"text": self._box.policy.filter_result(note.text)})
            if len(notes) < _MOST_NOTES and budget.fits(relevance.listed([*notes, note])):
                notes.append(note)
        self._given |= {note.id for note in notes}
        problems = [gap] if gap and (notes or looks_back or self._memory.is_in_use) else []
        if stale := {h.note.source for h in relevance.relevant(outdated, query) if h.note.place}:
            problems.append(f"Changed since it was indexed, so not used: {some(sorted(stale))}.")
        if left_out := len(wanted) - len(notes):
            problems.append(f"There was no room for {plural(left_out, 'more note')}.")
        return Recalled(notes=tuple(notes), problems=tuple(problems))

    def _may_see(self, note: Note) -> bool:
        """The index is no way around this run's allow-list."""
        paths = self._box.paths
        try:
            for path in map(Path, note.files):
                if path.is_relative_to(self._root):
                    paths.resolve(path)
                elif paths.permissions.paths is not None:
                    return False
        except ToolError:
            return False
        return True


class WithMemory:
    """A decider before whose first decision comes what is recalled and dictated."""

    def __init__(self, inner: Decider, remembering: Remembering) -> None:
        self._inner, self._remembering = inner, remembering
        self.mandate, self.check = inner.mandate, inner.check

    def start(self) -> RunStarted:
        return self._inner.start().model_copy(update={"memory": self._remembering.location})

    def decide(self, run: RunState) -> Iterator[Event]:
        if not run.count:
            yield from self._remembering.opening()
        if self._remembering.goal:
            yield from self._inner.decide(run)
        else:
            yield Decided(action=self._remembering.receipt, by_rule=True)
