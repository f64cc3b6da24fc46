"""A run's steps and their calls, as its state holds them."""

import json
from dataclasses import dataclass, field
from functools import cached_property

from onbelay.runtime.journal import events
from onbelay.tools.calling.calls import Call, Failure, Outcome
from onbelay.tools.calling.results import Store, as_text
from onbelay.tools.changes.change_set import ChangeSet
from onbelay.tools.changes.recovery import Drafted, Trail


@dataclass
class Attempt:
    """A call, and as much as is known of what came of it."""

    call: Call
    outcome: Outcome | None = None
    drafted: Drafted | None = None
    trail: Trail = field(default_factory=Trail)

    @property
    def changes(self) -> ChangeSet | None:
        return self.drafted.changes if self.drafted else None

    @property
    def succeeded(self) -> bool:
        return self.outcome is not None and self.outcome.result.status == "ok"

    @property
    def text(self) -> str:
        """Its result, or its error's message."""
        if self.outcome is None:
            return ""
        result = self.outcome.result
        return as_text(result.content) if result.status == "ok" else result.message

    def whole_text(self, results: Store) -> str:
        stored = self.outcome and self.outcome.stored_as
        return results.fetch(stored) if stored else self.text

    @property
    def paths(self) -> tuple[str, ...]:
        """Those that it changed in the draft."""
        return tuple(c.path for c in self.changes.changes) if self.changes else ()

    @property
    def error_code(self) -> str | None:
        result = self.outcome.result if self.outcome else None
        return result.error_code if result and result.status == "error" else None

    @cached_property
    def mark(self) -> str:
        """For a finished call: the same text for the same call with the same result."""
        assert self.outcome
        result = self.outcome.fingerprint or self.outcome.result.model_dump()
        return json.dumps([self.call.model_dump(), result], sort_keys=True)


@dataclass
class Step:
    number: int
    text: str
    attempts: dict[str | None, Attempt] = field(default_factory=dict)
    rejection: Failure | None = None
    by_rule: bool = False
    checks: tuple[events.Evidence, ...] = ()
    reply: str | None = None
    """What a person said after it."""

    @property
    def slip(self) -> str | None:
        """The code of its error, if nothing in it succeeded."""
        results = [attempt.outcome.result for attempt in self.attempts.values() if attempt.outcome]
        errors = [result.error_code for result in results if result.status == "error"]
        if self.rejection:
            return self.rejection.error_code
        return errors[0] if errors and len(errors) == len(results) else None
