"""What a strategy works with: the task, the run's dependencies, and what is known of the folder."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import cast, get_args

from onbelay.models.grammar.shape import Shape
from onbelay.models.model import Model
from onbelay.runtime.aids import Aids, Effort
from onbelay.runtime.extensions import Check, Extensions, Proposal
from onbelay.runtime.intent.approach import Approach, EditKind
from onbelay.runtime.intent.names import with_files_found
from onbelay.runtime.jobs import Intent, Interpretation, Job
from onbelay.runtime.journal.events import Evidence, Known
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.limits import Limits
from onbelay.runtime.prompt import examples, prompts
from onbelay.runtime.prompt.client import ModelClient
from onbelay.runtime.prompt.examples import FewShot
from onbelay.runtime.prompt.folder.listing import list_files
from onbelay.runtime.prompt.folder.overview import Overview
from onbelay.runtime.prompt.folder.ranking import RankedFile, Ranking
from onbelay.runtime.prompt.way_out import WayOut
from onbelay.tools.calling.budget import Budget
from onbelay.tools.calling.results import Store
from onbelay.tools.changes.approval import Asker
from onbelay.tools.documents.cache import Converter
from onbelay.tools.errors import SetupError
from onbelay.tools.executor import Toolbox
from onbelay.tools.skills.finding import Skills
from onbelay.tools.text.display import one_line, writable
from onbelay.tools.tool import Tool
from onbelay.tools.workspace import Workspace


@dataclass(frozen=True)
class Dependencies:
    """What every decision of one run has to work with."""

    client: ModelClient
    box: Toolbox
    limits: Limits
    aids: Aids
    effort: Effort
    model: Model
    larger: Model | None
    """It takes the general loop. The client has the model that is at work."""
    results: Store
    ask: Asker
    workspace: Callable[[], Workspace]
    """For looking into files to rank them. What an answer rests on is read by a tool."""
    converter: Converter
    extensions: Extensions
    skills: Skills

    @cached_property
    def tools(self) -> dict[str, Tool]:
        """Those that may be called."""
        return {name: tool for name, tool in self.box.tools.items() if not self.box.refusal(tool)}

    @property
    def own_tools(self) -> list[str]:
        return [name for name, tool in self.tools.items() if not tool.needs]

    @property
    def sees_files(self) -> bool:
        return any(Workspace in tool.arguments.provided.values() for tool in self.tools.values())

    def has_built_in(self, name: str) -> bool:
        return name in self.tools and bool(self.tools[name].needs)

    def find_fault(
        self, run: RunState, answer: object, checks: Sequence[Check] | None = None
    ) -> str | None:
        """What the user's checks, or else these, first have against the run so far."""
        for check in self.extensions.checks if checks is None else checks:
            fault = check(Proposal.of(run, answer, self.workspace()))
            if not isinstance(fault, str | None):
                raise SetupError(f"A check returns a sentence or None, but {check} gave {fault!r}.")
            if fault:
                return str(self.box.policy.filter_answer(writable(fault)))
        return None


@dataclass(frozen=True)
class Task:
    """A whole goal, or a part of a plan."""

    goal: str
    intent: Intent
    day: date
    files: tuple[str, ...] | None = None
    """Those of the workspace when the run began, if they were few."""
    known: tuple[Known, ...] = ()
    output: Shape | None = None
    temperature: float = 0.0
    seed: int | None = None
    job_is_given: bool = False
    """Whether the user has stated it, so that no interpretation may overrule it."""
    is_reworded: bool = False
    """Whether the model wrote it, as a part of a plan."""
    interpretation: Interpretation = field(default_factory=Interpretation)

    def read_as(self, found: Interpretation, job: Job) -> "Task":
        """As one of the interpretation's jobs. Its sentence and its function are for the first."""
        if job != found.jobs[0]:
            found = Interpretation(jobs=found.jobs, files=found.files)
        jobs = self.intent.jobs if job in self.intent.jobs[-1:] else (job,)
        intent = self.intent.model_copy(update={"jobs": jobs})
        return replace(self, intent=intent, interpretation=found)

    @property
    def explained(self) -> str:
        """The first attempt is not told this, so that a misreading cannot agree with itself."""
        meaning = self.interpretation.meaning
        return prompts.MEANING.format(goal=self.goal, meaning=meaning) if meaning else self.goal

    def notes(self, *kinds: str) -> list[Known]:
        return [note for note in self.known if note.kind in kinds]


class Context:
    """Each part is worked out when it is first needed, as most cost time."""

    def __init__(self, task: Task, dependencies: Dependencies) -> None:
        self.task = replace(task, intent=with_files_found(task.intent, dependencies.box.paths))
        self.dependencies = dependencies
        self.client, self.box = dependencies.client, dependencies.box
        if not task.is_reworded:  # a follow-up gets its names from earlier turns
            self.box.paths.take_goal(task.goal)
        self.checks: list[Evidence] = []
        """What a strategy has found and tested for the change or answer that it is to give."""
        self.first_doubt = ""
        self._labels: dict[FewShot, str] = {}

    def turn_to(self, task: Task) -> None:
        """Another reading of the same goal. What is known of the folder stays."""
        self.task = task
        self._labels.clear()

    def passed(self, finding: str, verified: bool = False) -> None:
        verified = verified and not self.first_doubt
        self.checks.append(Evidence(kind="check", source=finding, verified=verified))

    def caveat(self, sentence: str) -> None:
        self.checks.append(Evidence(kind="caveat", source=sentence))

    def conclude(self, finding: str, doubts: Iterable[str | None]) -> None:
        """Note a finding that makes the result `checked`, or else what speaks against it."""
        if found := list(filter(None, doubts)):
            self.doubt(*found)
        else:
            self.passed(finding, verified=True)

    def doubt(self, *sentences: str) -> None:
        """Caveats for which the result is not checked, whatever else has passed."""
        for sentence in sentences:
            self.first_doubt = self.first_doubt or sentence
            self.checks[:] = [check for check in self.checks if not check.verified]
            self.caveat(sentence)

    def clear_checks(self) -> None:
        self.checks.clear()
        self.first_doubt = ""

    def whole_result(self, attempt: Attempt) -> str:
        """Also where the model would be shown only a page of it."""
        return attempt.whole_text(self.dependencies.results)

    @property
    def effort(self) -> Effort:
        return self.dependencies.effort if self.dependencies.aids.checks else "low"

    @property
    def may_open_files(self) -> bool:
        """A user's rule can judge only a call, so with one, no file is opened without a call."""
        return self.dependencies.has_built_in("read_file") and not self.box.policy.rules

    @property
    def is_for_own_tools(self) -> bool:
        dependencies = self.dependencies
        is_meant = not dependencies.sees_files or "use_tools" in self.task.intent.jobs
        return dependencies.aids.first_look and bool(dependencies.own_tools) and is_meant

    @cached_property
    def overview(self) -> Overview:
        files = self.task.files if self.dependencies.sees_files else ()
        named = self.task.intent.named if self.dependencies.sees_files else ()
        count, converter = self.client.model.count, self.dependencies.converter
        seeks = "edit" in self.task.intent.jobs[-1:] and not self.task.intent.to_change
        return Overview(
            self.box,
            self.task.goal,
            count,
            files,
            named,
            converter,
            self._workspace,
            seeks,
            self.client.profile,
        )

    @cached_property
    def ranking(self) -> Ranking:
        named = self.task.intent.named
        return Ranking(self.task.goal, named, self.overview, self._workspace, self.box)

    @property
    def meant_files(self) -> list[RankedFile]:
        """Those that the model chose when it read the goal with the folder in view."""
        names = self.task.interpretation.files
        return [file for name in names for file in self.ranking.files if file.name == name]

    @property
    def meant_table(self) -> RankedFile | None:
        return next((file for file in self.meant_files if file.is_data), None)

    @cached_property
    def way_out(self) -> WayOut | None:
        return WayOut(self._few_files) if self.dependencies.sees_files else None

    def _few_files(self) -> str:
        """Once the model has chosen among them, the others would only distract it."""
        files = self.task.interpretation.files or self.overview.likeliest
        budget = Budget(self.client.profile.other_files, self.client.model.count)
        return f"{self.box.policy.filter_result(list_files(files, budget))}\n" * bool(files[1:])

    @cached_property
    def _workspace(self) -> Workspace | None:
        return self.dependencies.workspace() if self.may_open_files else None

    def label(self, prompt: FewShot, labels: Sequence[str] = ()) -> str:
        """The model's label for the goal. Each prompt is asked once."""
        if prompt not in self._labels:
            asked = one_line(self.task.goal, 600)
            self._labels[prompt] = self.client.classify(prompt, asked, labels)
        return self._labels[prompt]

    def choose(self, question: str, options: Sequence[str]) -> str:
        """The model's answer to a question about the goal. In doubt, the first option."""
        prompt = prompts.ABOUT_THE_GOAL.format(goal=self.task.goal, question=question)
        return self.client.choose(prompt, options)

    @property
    def approaches(self) -> list[Approach]:
        said = self.label(examples.APPROACH, [*get_args(Approach), "summarise, word_frequency"])
        if said in ("each_file", "word_frequency") and self.ranking.leads_to_a_table:
            return ["calculate"]  # "each" is then a row, not a file
        return cast(list[Approach], said.split(", "))

    @property
    def is_chain(self) -> bool:
        return not {"follow_chain", "follow_until"}.isdisjoint(self.approaches)

    @property
    def edit_kind(self) -> EditKind:
        return cast(EditKind, self.label(examples.EDIT_KIND))

    @property
    def file_kind(self) -> str:
        return self.label(examples.FILE_KIND)

    @cached_property
    def spelled_number(self) -> str:
        """Asked whether a goal gives a value, a small model says yes. So it has to name one."""
        goal, grammar = one_line(self.task.goal, 600), r'start: "none" | /[0-9][0-9.:]{0,9}/'
        return (self.client.ask(examples.NUMBER, goal, grammar=grammar) or "").removeprefix("none")

    @cached_property
    def is_general_knowledge(self) -> bool:
        question = prompts.GENERAL.format(goal=self.task.goal)
        return self.client.choose(question, ["private", "general knowledge"]) != "private"

    def system(self, text: str) -> str:
        """With the agent's standing orders."""
        instructions = self.box.instructions
        return text + prompts.INSTRUCTIONS + instructions if instructions else text
