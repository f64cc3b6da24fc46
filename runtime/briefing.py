"""All that is settled about a run before its first step, and the prompt that says it."""

from dataclasses import dataclass, replace
from datetime import date

from onbelay.models.grammar.shape import Shape
from onbelay.models.model import Model
from onbelay.runtime import goals
from onbelay.runtime.aids import Aids
from onbelay.runtime.focus import facts_of, most_relevant
from onbelay.runtime.journal.events import Known, RunStarted, Snapshot
from onbelay.runtime.plans.each import pattern_of
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.conversation import with_antecedent
from onbelay.runtime.prompt.overview import Overview
from onbelay.runtime.prompt.signatures import signature, type_text
from onbelay.runtime.recall.relevance import listed as noted
from onbelay.runtime.topic import Subject
from onbelay.tools.budget import Budget
from onbelay.tools.executor import Toolbox
from onbelay.tools.mandate import ALL_KINDS, Mandate
from onbelay.tools.sandbox.choice import has_commands
from onbelay.tools.text import writable
from onbelay.tools.tool import Tool
from onbelay.tools.wording import Kind
from onbelay.tools.workspace import Workspace

_OVERVIEW_TOKENS = 160
_ON_REQUEST = {"remember", "recall", "each"}


@dataclass(frozen=True)
class Task:
    goal: str
    output: Shape | None = None
    temperature: float = 0.0
    seed: int | None = None
    known: tuple[Known, ...] = ()
    within: frozenset[Kind] = ALL_KINDS
    """For a part of a plan, whose words may come from a file: what the whole goal may change."""
    grounds: Snapshot | None = None
    """For a run that is resumed."""
    clarified: bool = False
    """Whether the goal holds a person's answer, so that no rule asks again."""
    turns_left_out: int = 0


class Briefing:
    def __init__(self, task: Task, model: Model, box: Toolbox, aids: Aids) -> None:
        self.task, self.aids, self._model, self._box = task, aids, model, box
        grounds = task.grounds
        self.root, self.day = box.paths.root, box.today or (grounds and grounds.day) or date.today()
        self.filtered, self.filtered_answer = box.policy.filter_result, box.policy.filter_answer
        allowed = [tool for tool in box.tools.values() if not box.refusal(tool)]
        self.sees_files = any(Workspace in tool.arguments.provided.values() for tool in allowed)
        budget = Budget(min(_OVERVIEW_TOKENS, model.context // 16), model.count)
        queries = any("table" in tool.needs for tool in allowed)
        files = grounds.files if grounds else None
        about = with_antecedent(task.goal, task.known)
        self.instructions = prompts.INSTRUCTIONS + box.instructions if box.instructions else ""
        self.overview = Overview(box, about, budget, self.sees_files, queries, files)
        self.mandate = (
            grounds.mandate
            if grounds
            else Mandate.of_goal(task.goal, box.paths, self.overview.files)
        )
        if not self.mandate.offers <= task.within:
            kinds = self.mandate.kinds & task.within
            self.mandate = replace(self.mandate, kinds=kinds, understood=True)
        self.subject = Subject(about, self.mandate, self.overview, box.paths.root)
        self.facts = facts_of(task.goal, self.mandate, self.overview)
        chained = "chain" in self.facts
        self.each = None if chained else pattern_of(task.goal, self.mandate, self.overview)
        """The files, if the goal wants the same from each of them."""
        self.facts |= {"each"} if self.each else set()
        self.tools = [tool for tool in allowed if self._offers(tool)]
        self.own = {tool.name: tool for tool in self.tools if not tool.needs}
        """The user's tools among them, by name."""
        self.built_in = {tool.name for tool in self.tools if tool.needs}
        whole = task.output or self.mandate.kinds or not aids.narrowing
        self.parts = [] if whole else goals.parts(task.goal)

    @property
    def builds_on_parts(self) -> bool:
        """Whether it works from piped input or other parts' results, and from no file."""
        given = any(note.kind in ("part", "input") for note in self.task.known)
        return given and not self.subject.named

    @property
    def is_told(self) -> bool:
        """Whether a note seems to hold the answer. An earlier run may have erred, so its word
        counts only if the goal asks for it."""
        passed_over = ("preference",) if "recall" in self.facts else ("preference", "summary")
        return any(note.sure for note in self.task.known if note.kind not in passed_over)

    def _offers(self, tool: Tool) -> bool:
        needs = set(tool.needs) - {"file", "stored", "dropped"}  # these come and go in a run
        if not needs & ALL_KINDS <= self.mandate.offers or not needs & _ON_REQUEST <= self.facts:
            return False  # not an aid: an order planted in a file must find nothing to use
        helps = not self.aids.narrowing or needs <= self.facts or tool.name in self.task.goal
        return helps and ("command" not in needs or has_commands(self._box.sandbox))

    @property
    def _names_data(self) -> bool:
        """Whether the files behind the tables matter, and not only their rows."""
        return bool(self.mandate.offers - {"create"} or self.facts & {"listing", "command"})

    @property
    def today(self) -> str:
        """Told the date for no reason, a small model puts it into its queries."""
        helped = self.aids.overview
        if helped and self.overview.tables and self.mandate.understood and "time" not in self.facts:
            return ""
        periods = "".join(
            prompts.PERIOD.format(name=name.capitalize(), first=first, last=last)
            for name, first, last in goals.periods(self.task.goal, self.day)
        )
        return prompts.TODAY.format(today=self.day, periods=periods * helped)

    def start(self) -> RunStarted:
        goal, output = self.task.goal, self.task.output
        # A result that is cut says itself how to get the rest.
        listed = [tool for tool in self.tools if "stored" not in tool.needs]
        own = list(self.own.values())
        chosen = most_relevant(own, goal) if self.aids.narrowing else own
        lines = [signature(tool) for tool in listed if tool.needs or tool in chosen]
        if others := [tool.name for tool in own if tool not in chosen]:
            names = Budget(self._model.context // 20, self._model.count).head(", ".join(others))
            lines.append(prompts.OTHER_TOOLS.format(names=names.rstrip(", ")))
        system = (prompts.SYSTEM if listed else prompts.SYSTEM_WITHOUT_TOOLS).format(
            tools="\n".join(lines),
            answer=type_text(output.schema) if output else "TEXT",
            **(prompts.SEVERAL if own else dict.fromkeys(prompts.SEVERAL, "")),
        )
        overview = self.filtered(self.overview.text(self._names_data)) if self.aids.overview else ""
        return RunStarted(
            goal=goal,
            model=writable(self._model.name),
            workspace=str(self._box.paths.root),
            system=system + self.instructions,
            opening=prompts.OPENING.format(
                today=self.today, overview=overview, notes=noted(self.task.known), goal=goal
            ),
            grounds=Snapshot(
                mandate=self.mandate,
                files=tuple(self.overview.files) if self.overview.complete else None,
                day=self.day,
                known=self.task.known,
                clarified=self.task.clarified,
                turns_left_out=self.task.turns_left_out,
            ),
        )
