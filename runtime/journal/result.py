"""What a run gives its caller when it stops."""

from dataclasses import asdict, dataclass, field
from typing import Any, Generic

from typing_extensions import TypeVar

from onbelay.models.model import Usage
from onbelay.runtime.journal import events
from onbelay.runtime.limits import Status
from onbelay.tools.calling.calls import Failure
from onbelay.tools.changes.approval import Approval

Output = TypeVar("Output", default=Any)


@dataclass(frozen=True)
class MadeCall:
    tool_name: str
    input: dict[str, Any]
    result: Any = None
    """As the model was shown it. None if the call failed."""
    error: Failure | None = None


@dataclass(frozen=True)
class Result(Generic[Output]):
    run_id: str
    status: Status
    answer: str | None
    """The answer (as JSON, if it is typed). At a limit or without progress, what was found."""
    reason: str | None
    """Why the run is not done, or the question for a person."""
    steps: int
    usage: Usage
    output: Output | None = None
    """The typed answer, if `output=` was given and the run is done."""
    checked: bool = False
    """Whether code has verified evidence that bears on the result being right."""
    evidence: tuple[events.Evidence, ...] = ()
    calls: tuple[MadeCall, ...] = field(default=(), repr=False)
    """The last thousand that ended, in their order."""
    approval: Approval | None = field(default=None, repr=False)
    """What a `needs_human` run waits on, if it is a yes, a no or a review."""

    def as_json(self) -> dict[str, Any]:
        data = {key: value for key, value in vars(self).items() if key not in ("output", "calls")}
        data["evidence"] = [item.model_dump() for item in self.evidence]
        data["approval"] = self.approval and self.approval.model_dump(mode="json")
        return data | {"usage": asdict(self.usage) | {"tokens": self.usage.tokens}}
