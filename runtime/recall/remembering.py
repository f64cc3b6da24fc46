"""One run's dealings with long-term memory."""

import time
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

from onbelay.memory.notes import Hit, Kind, Note, RecallError, stamps
from onbelay.memory.statements import is_standing
from onbelay.runtime.journal.events import Known, Recalled, Remembered
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.recall import relevance
from onbelay.runtime.recall.documents import is_withheld
from onbelay.runtime.recall.memory import Memory, new_note, reach, scope
from onbelay.tools.calling.budget import Budget
from onbelay.tools.errors import ToolError
from onbelay.tools.executor import Toolbox
from onbelay.tools.text.display import is_writable, one_line, plural, some

MOST_TRACKED_FILES = 1000
_CANDIDATES = 20
_MOST_NOTES = 10
_MOST_STANDING = 3  # that go before the notes about the goal
_MOST_CORRECTED = 2
_SAME_SITTING = 3600  # seconds


class Remembering:
    def __init__(self, memory: Memory, box: Toolbox, run_id: str) -> None:
        self._memory, self._box, self._root = memory, box, box.paths.root
        self._source, self.location = f"run {run_id}", memory.location
        self._given: set[str] = set()
        self._read_only = box.paths.permissions.read_only

    def recalled(self, goal: str, budget: Budget) -> Recalled:
        """What a run starts with. A memory that fails does not stop it.

        What an earlier run answered is no fact, so only `recall` gives it.
        """
        try:
            if self._memory.is_empty(reach(self._root)):
                return Recalled()
            return self._look_up(goal, budget, self._standing(), summaries=False)
        except RecallError as error:
            return Recalled(problems=(f"Nothing was recalled. {error}",))

    def open_to_correction(self, text: str) -> list[Note]:
        """The notes that are most like a new one, and the last one that was dictated here."""
        within = reach(self._root)
        if self._memory.is_empty(within):
            return []
        hits = [h for h in self._memory.find(text, within, _CANDIDATES)[0] if h.note.is_stated]
        alike = [hit.note for hit in relevance.relevant(hits, text)[:_MOST_CORRECTED]]
        stated = [*self._memory.notes("fact"), *self._memory.notes("preference")]
        here = [note for note in stated if note.workspace in (None, scope(self._root))]
        last = max(here, key=lambda note: note.at, default=None)
        recent = [last] if last and time.time() - last.at < _SAME_SITTING else []
        clean, notes = self._box.policy.filter_result, {n.id: n for n in [*alike, *recent]}
        return [note.model_copy(update={"text": clean(note.text)}) for note in notes.values()]

    def dictate(
        self, text: str, kind: Kind, everywhere: bool, standing: bool, corrects: Note | None
    ) -> Remembered:
        """Keep the user's own words. A correction of a global note may hold only here."""
        note = new_note(text, None if everywhere else self._root, self._source, kind)
        old = corrects if corrects and corrects.id != note.id else None
        self._keep(note.model_copy(update={"standing": standing, "replaces": old and old.id}))
        return Remembered(
            id=note.id, text=note.text, everywhere=everywhere, replaces=old.text if old else None
        )

    def remember(self, text: str) -> str:
        """For the model, whose words may come from a file: never a preference, and never global."""
        if self._read_only:
            raise ToolError("not_allowed", prompts.READ_ONLY_NOTE)
        try:
            clean = self._box.policy.filter_answer(text)
            self._keep(new_note(clean, self._root, f"agent in {self._source}", "fact"))
        except RecallError as error:
            raise ToolError("not_remembered", str(error)) from None
        return prompts.REMEMBERED.format(text=text)

    def recall(self, query: str, budget: Budget) -> str:
        try:
            found = self._look_up(query, budget, [], summaries=True)
        except RecallError as error:
            raise ToolError("not_recalled", str(error)) from None
        lines = [
            f"{relevance.citation(note) if note.place else note.day}: {note.text}"
            + (prompts.UNCHECKED if note.kind == "summary" else "")
            for note in found.notes
        ]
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
            goal=one_line(run.goal, 160), answer=one_line(run.end.answer, 240)
        )
        note = Note(
            text=self._box.policy.filter_answer(text + f" Changed: {changed}" * bool(changed)),
            kind="summary",
            workspace=scope(self._root),
            source=self._source,
            at=time.time(),
            files=stamps(str(self._root / name) for name in names if is_writable(name)),
            draws_on=tuple(sorted(self._given | {note.id for note in run.notes})),
        )
        try:
            self._memory.jot(note.named(run.goal))
        except RecallError as error:
            self._memory.reporter.say(f"The run's summary was not kept. {error}")

    def search(self, query: str, limit: int) -> list[dict[str, Any]]:
        """For a client of the agent. Protected files and secrets stay as hidden as in a run."""
        hits, _ = self._memory.find(query, reach(self._root), limit + _CANDIDATES)
        usable = [hit for hit in hits if self._may_see(hit.note) and not hit.note.outdated]
        return [
            {"text": self._box.policy.filter_result(hit.text)}
            | hit.note.model_dump(mode="json", include={"id", "kind", "source", "place"})
            for hit in usable[:limit]
        ]

    def _keep(self, note: Note) -> None:
        self._memory.jot(note)
        self._given.add(note.id)

    def _standing(self) -> list[Hit]:
        mine = (None, scope(self._root))
        notes = (n for n in self._memory.notes("preference") if n.workspace in mine)
        always = (n for n in notes if n.standing or is_standing(n.text))
        holding = (n for n in always if not self._memory.superseded(n))
        return [Hit(n, n.text, 0, None, 0, False) for n in holding]

    def _look_up(
        self, query: str, budget: Budget, standing: list[Hit], summaries: bool
    ) -> Recalled:
        hits, gap = self._memory.find(query, reach(self._root), _CANDIDATES)
        hits = [hit for hit in hits if hit.note.kind != "summary" or summaries]
        hits = [hit for hit in hits if self._may_see(hit.note)]
        outdated = [hit for hit in hits if hit.note.outdated]
        fresh = relevance.relevant([hit for hit in hits if hit not in outdated], query)
        if summaries and not fresh:  # "what did you do last time?" shares no word with it
            here = (n for n in self._memory.notes("summary") if n.workspace == scope(self._root))
            fresh = [Hit(n, n.text, 0, None, 1, False) for n in islice(here, 1) if not n.outdated]
        notes: list[Known] = []
        first, older = standing[:_MOST_STANDING][::-1], standing[_MOST_STANDING:]
        wanted = {hit.note.id: hit for hit in [*first, *fresh, *older]}.values()
        for hit in wanted:
            note = relevance.known(hit, self._root)
            note = note.model_copy(update={"text": self._box.policy.filter_result(note.text)})
            if len(notes) < _MOST_NOTES and budget.fits(relevance.listed([*notes, note])):
                notes.append(note)
        self._given |= {note.id for note in notes}
        problems = [gap] if gap and (notes or summaries or self._memory.is_in_use) else []
        if stale := {h.note.source for h in relevance.relevant(outdated, query) if h.note.place}:
            problems.append(f"Changed since it was indexed, so not used: {some(sorted(stale))}.")
        if left_out := len(wanted) - len(notes):
            problems.append(f"There was no room for {plural(left_out, 'more note')}.")
        return Recalled(notes=tuple(notes), problems=tuple(problems))

    def _may_see(self, note: Note) -> bool:
        """The index is no way around this run's allow-list."""
        if note.kind == "passage" and is_withheld(note.source):
            return False
        paths = self._box.paths
        try:
            for path in map(Path, note.files):
                if path.is_relative_to(self._root):
                    paths.resolve(path)
                elif paths.permissions.paths is not None or paths.reach:
                    return False
        except ToolError:
            return False
        return True
