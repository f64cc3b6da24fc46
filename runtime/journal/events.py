"""Everything that can happen in a run. The journal, the terminal and the trace all read these."""

from datetime import date
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from onbelay.models.model import Usage
from onbelay.runtime.actions import Action
from onbelay.runtime.jobs import Intent, Interpretation
from onbelay.runtime.journal.exchanges import Exchange
from onbelay.runtime.journal.settings import Settings
from onbelay.runtime.limits import Status
from onbelay.tools.calling.calls import Call, Failure, Outcome, Record
from onbelay.tools.changes.approval import Approval
from onbelay.tools.changes.change_set import ChangeSet
from onbelay.tools.changes.recovery import Drafted, Staged
from onbelay.tools.changes.seen_files import SeenVersion
from onbelay.tools.skills.recipe import SkillUse

NO_MODEL = "none"
State = Literal["waiting", "planning", "acting", "observing", "finished"]


class Known(Record):
    """Something that a run is told beside its goal: a note, a part's result, an earlier turn."""

    text: str
    kind: Literal["fact", "preference", "summary", "passage", "part", "turn", "input"]
    id: str = ""
    source: str = ""
    place: tuple[str, int] | None = None
    day: str = ""
    sure: bool = False
    """Whether it fits so well that it is read before any file."""
    answered: str = ""
    """Of an earlier turn, whose `source` is what the user said."""


class Evidence(Record):
    """Something that a result rests on."""

    kind: Literal[
        "quote",
        "query",
        "rows",
        "sum",
        "file",
        "search",
        "code",
        "call",
        "change",
        "note",
        "check",
        "caveat",
    ]
    source: str
    """A place in a file, the query, the call, the note's id, or what a check found."""
    text: str = ""
    """The quotation, or the start of what it gave."""
    verified: bool = False
    """Whether code has tested it, in a way that bears on the result being right."""


class Recap(Record):
    """A call in the summary of earlier steps. Once it has no `gist`, only its figures are told."""

    step: int
    tool: str
    input: str
    gist: str
    figures: tuple[str, ...]
    about: tuple[str, ...]
    """The goal's words that the result had."""
    changed: bool


class Part(Record):
    number: int
    task: str
    needs: tuple[int, ...] = ()
    replaces: int | None = None

    def __str__(self) -> str:
        needs = f" (needs {', '.join(map(str, self.needs))})" * bool(self.needs)
        return f"{self.number}. {' '.join(self.task.split())}{needs}"


class Snapshot(Record):
    """What was settled before the first step. A resume does not judge it from changed files."""

    mandate: dict[str, Any] | None = None
    """With `clarified`, what journal 2 stored in place of an Intent. It grants nothing."""
    files: tuple[str, ...] | None = None
    """The workspace's, if they are few."""
    day: date | None = None
    known: tuple[Known, ...] = ()
    clarified: bool = False
    turns_left_out: int = 0


class Totals(Record):
    steps: int = 0
    tokens: int = 0
    seconds: float = 0.0


class _Event(Record):
    state: ClassVar[State]
    """The state that the run is in once this has happened."""

    run_id: str = ""
    step: int = 0
    call_id: str | None = None
    """The step and the call's place in it, such as `3.1`."""
    at: float = 0.0
    """Seconds since 1970."""
    exchanges: tuple[Exchange, ...] = Field(default=(), repr=False)
    """The calls to the model since the event before."""

    @property
    def step_id(self) -> str:
        return f"{self.run_id}-{self.step}"


class RunStarted(_Event):
    state = "waiting"
    type: Literal["run_started"] = "run_started"
    goal: str
    model: str
    workspace: str
    system: str = ""
    opening: str = ""
    """With `system`, the first prompt of a run in journal 2. Later ones have it in an exchange."""
    memory: str | None = None
    """The folder or URL of its long-term memory."""
    settings: Settings | None = Field(default=None, repr=False)
    grounds: Snapshot | None = Field(default=None, repr=False)
    guidance: tuple[str, ...] = ()
    """Whether it follows `AGENTS.md`, and which skills it cannot read."""

    @property
    def is_queued(self) -> bool:
        """Whether it was only submitted. Whoever takes it up starts it."""
        return not self.model

    @property
    def is_direct(self) -> bool:
        """Whether it is a call or a saved skill that a person started, with no goal to be read."""
        return self.model == NO_MODEL


class Resumed(_Event):
    """A process goes on with the run, or takes it from the queue."""

    state = "waiting"
    type: Literal["resumed"] = "resumed"
    model: str
    settings: Settings | None = Field(default=None, repr=False)
    answer: str | None = None
    """What a person said."""
    start: RunStarted | None = None
    """In place of the earlier one, for a run that was queued."""
    caught: dict[str, str] = Field(default_factory=dict)
    """The calls that have no result yet: each one's tool, by its id."""


class IntentRead(_Event):
    """What the goal asks for. A later one, after a person's answer, takes its place."""

    state = "planning"
    type: Literal["intent_read"] = "intent_read"
    intent: Intent
    usage: Usage = Usage()


class GoalRestated(_Event):
    """A follow-up, in words that stand alone. It has no bearing on what may change."""

    state = "planning"
    type: Literal["goal_restated"] = "goal_restated"
    goal: str
    usage: Usage = Usage()


class GoalInterpreted(_Event):
    state = "planning"
    type: Literal["goal_interpreted"] = "goal_interpreted"
    interpretation: Interpretation
    usage: Usage = Usage()


class SkillChosen(_Event):
    """The run follows these steps, also if the skill's files change meanwhile."""

    state = "planning"
    type: Literal["skill_chosen"] = "skill_chosen"
    skill: SkillUse
    usage: Usage = Usage()


class SkillDropped(_Event):
    """The skill that the model chose no longer fits, so the goal is worked out anew."""

    state = "planning"
    type: Literal["skill_dropped"] = "skill_dropped"
    reason: str


class Recalled(_Event):
    state = "planning"
    type: Literal["recalled"] = "recalled"
    notes: tuple[Known, ...] = ()
    problems: tuple[str, ...] = ()


class Remembered(_Event):
    """The goal dictated a note."""

    state = "planning"
    type: Literal["remembered"] = "remembered"
    id: str
    text: str
    everywhere: bool
    replaces: str | None = None
    """The text of the note that it corrects."""
    usage: Usage = Usage()


class Planned(_Event):
    """The whole plan, in the order of work. A later one is a revision."""

    state = "planning"
    type: Literal["planned"] = "planned"
    parts: tuple[Part, ...]
    usage: Usage = Usage()


class PartStarted(_Event):
    state = "planning"
    type: Literal["part_started"] = "part_started"
    part: int
    start: RunStarted
    """Its goal."""
    intent: Intent = Intent()
    """It chooses the part's strategy. What may change is the whole goal's to say."""
    usage: Usage = Usage()
    looks: tuple[str, ...] = ()
    """In journal 2, the ids of calls that were made for it beforehand."""


class PartFinished(_Event):
    state = "planning"
    type: Literal["part_finished"] = "part_finished"
    part: int
    done: bool
    text: str
    """The answer, or why there is none."""
    value: Any = None
    """The answer, if it is typed."""
    by_rule: bool = True
    usage: Usage = Usage()


class StepStarted(_Event):
    state = "planning"
    type: Literal["step_started"] = "step_started"


class ContextTrimmed(_Event):
    state = "planning"
    type: Literal["context_trimmed"] = "context_trimmed"
    dropped: int
    """Steps up to this one are no longer whole in the prompt."""
    summary: str = ""
    """What stands there instead."""
    recaps: tuple[Recap, ...] = ()


class Escalated(_Event):
    """A larger model takes the general loop."""

    state = "planning"
    type: Literal["escalated"] = "escalated"
    model: str
    usage: Usage = Usage()
    """In a run of an earlier release, that of a decision which was set aside."""


class HandedOver(_Event):
    """The strategies have left the goal to the general loop."""

    state = "planning"
    type: Literal["handed_over"] = "handed_over"
    reason: str = ""
    """What the last of them ended with."""
    tools: tuple[str, ...] = ()
    """If there are any, the only ones that the loop is first offered."""
    usage: Usage = Usage()


class Decided(_Event):
    state = "planning"
    type: Literal["decided"] = "decided"
    action: Action
    usage: Usage = Usage()
    cut: bool = False
    loops_broken: int = 0
    thought: str = ""
    why: str = ""
    """The few words in which the model explained the step, if it was asked to."""
    by_rule: bool = False
    """Whether it came from a strategy or from code, and not from the general loop's prompt."""
    strategy: str = ""
    checks: tuple[Evidence, ...] = ()
    """What its strategy has found and tested for the change or the answer."""
    doubt: str = ""
    """The caveat that says why the result is not checked, if there is one."""
    choices: tuple[str, ...] = ()
    """Some answers to the question that it asks."""
    left_out: tuple[Call, ...] = ()
    """Up to journal 3: further calls that the model wrote, and that were not made."""


class Rejected(_Event):
    """A reply that could not be acted on. The model gets the error."""

    state = "observing"
    type: Literal["rejected"] = "rejected"
    text: str
    error: Failure
    usage: Usage = Usage()


class CallStarted(_Event):
    state = "acting"
    type: Literal["call_started"] = "call_started"
    call: Call


class ApprovalAsked(_Event):
    state = "waiting"
    type: Literal["approval_asked"] = "approval_asked"
    approval: Approval
    staged: Staged | None = Field(default=None, repr=False)
    """Up to journal 3, what a yes would apply. Since then, that is the draft."""
    parts: tuple[Part, ...] = ()
    """If it is about a plan."""


class ApprovalAnswered(_Event):
    state = "acting"
    type: Literal["approval_answered"] = "approval_answered"
    approved: bool
    feedback: str | None = None
    """What should be different, if the draft is sent back."""
    only: tuple[str, ...] = ()
    """The files that are accepted, if not all are."""


class ChangesAccepted(_Event):
    """Recorded before the draft is applied."""

    state = "acting"
    type: Literal["changes_accepted"] = "changes_accepted"
    changes: ChangeSet
    outcome: Outcome | None = None
    """Up to journal 3, where each call applied its own changes, that call's."""


class ApplyFinished(_Event):
    """The draft is applied and empty again, or with an `error`, the files are as they were."""

    state = "acting"
    type: Literal["apply_finished"] = "apply_finished"
    error: Failure | None = None


class CallFinished(_Event):
    state = "observing"
    type: Literal["call_finished"] = "call_finished"
    outcome: Outcome
    usage: Usage = Usage()
    """What the tool itself asked of the model."""
    seen: dict[str, SeenVersion] = Field(default={}, repr=False)
    drafted: Drafted | None = Field(default=None, repr=False)


class ReadingStated(_Event):
    """What a person's answer says of an ambiguous table. The calls that asked are made again."""

    state = "acting"
    type: Literal["reading_stated"] = "reading_stated"
    reading: str | None
    """None if the answer did not settle it."""
    usage: Usage = Usage()


class RunFinished(_Event):
    state = "finished"
    type: Literal["run_finished"] = "run_finished"
    status: Status
    answer: str | None = None
    reason: str | None = None
    totals: Totals | None = None
    evidence: tuple[Evidence, ...] = ()
    checked: bool = False
    doubt: str = ""
    """Why a result is not checked."""


class UndoStarted(_Event):
    """Recorded before these paths are restored, so that a crash in between can be mended."""

    state = "finished"
    type: Literal["undo_started"] = "undo_started"
    paths: tuple[str, ...]


class RunUndone(_Event):
    state = "finished"
    type: Literal["run_undone"] = "run_undone"
    paths: int
    partly: bool = False


Event = Annotated[
    RunStarted
    | Resumed
    | IntentRead
    | GoalRestated
    | GoalInterpreted
    | SkillChosen
    | SkillDropped
    | Recalled
    | Remembered
    | Planned
    | PartStarted
    | PartFinished
    | StepStarted
    | ContextTrimmed
    | Escalated
    | HandedOver
    | Decided
    | Rejected
    | CallStarted
    | ApprovalAsked
    | ApprovalAnswered
    | ChangesAccepted
    | ApplyFinished
    | CallFinished
    | ReadingStated
    | RunFinished
    | UndoStarted
    | RunUndone,
    Field(discriminator="type"),
]
