"""From a call to its outcome, through every check: allow-list, input, rules, approval, apply."""

import difflib
import json
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import groupby
from pathlib import Path

from onbelay.tools.calls import Call, Outcome
from onbelay.tools.change_report import ChangeReport
from onbelay.tools.changes.apply import Conflict, after_crash, apply
from onbelay.tools.changes.approval import Approval, Approver, Asker, Gate
from onbelay.tools.changes.change_set import Blobs
from onbelay.tools.changes.losses import Knowledge, check_placeholders, losses
from onbelay.tools.changes.recovery import Hold, Staged, Trail
from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.invoke import in_thread
from onbelay.tools.paths import Paths
from onbelay.tools.policy import Policy
from onbelay.tools.results import Pipeline, as_text
from onbelay.tools.runner import Ran, Runner
from onbelay.tools.sandbox_settings import Sandbox
from onbelay.tools.secrets import REDACTED
from onbelay.tools.services import Services
from onbelay.tools.syntax import check_content
from onbelay.tools.text import some, writable
from onbelay.tools.tool import Tool

_MOST_ERRORS = 20
_SHORTEST_ERROR = 15  # characters
_IN_DOUBT = "the run stopped during this call, so it may already have had its effect"
_UNANSWERED = "the server gave no result for the same call, which may already have had its effect"


@dataclass(frozen=True)
class Asked:
    approval: Approval
    staged: Staged | None


@dataclass(frozen=True)
class Answered:
    approved: bool


Milestone = Asked | Answered | Staged
"""Yielded before it takes effect, so that the caller can record it first."""
Execution = Generator[Milestone, None, Outcome]


@dataclass(frozen=True, kw_only=True)
class Mode:
    by_a_person: bool
    """Whether it is one call that a person made, who knows what it replaces."""
    checks: bool
    dry_run: bool
    asks_first: bool = False


class Toolbox:
    """What stays the same from run to run."""

    def __init__(
        self,
        tools: Iterable[Tool],
        paths: Paths,
        state: Path,
        policy: Policy,
        approver: Approver | None,
        sandbox: Sandbox,
        today: date | None,
        instructions: str = "",
        readings: tuple[str, ...] = (),
    ) -> None:
        self.readings = readings
        self.sandbox, self.today, self.instructions = sandbox, today, instructions
        self.paths, self.state, self.policy, self.approver = paths, state, policy, approver
        self.tools: dict[str, Tool] = {}
        for made in tools:
            if self.tools.setdefault(made.name, made).function is not made.function:
                raise SetupError(f"Two tools are called {made.name}. Rename one.")
        if unknown := set(paths.permissions.tools or ()) - self.tools.keys():
            raise SetupError(
                f"The allow-list names {min(unknown)}, which is no tool. "
                f"There are: {', '.join(self.tools)}."
            )

    def refusal(self, candidate: Tool) -> ToolError | None:
        """Why a tool may never be called, if so."""
        permissions = self.paths.permissions
        listed = permissions.tools is None or candidate.name in permissions.tools
        if not listed and "stored" not in candidate.needs:
            return ToolError("not_allowed", f"{candidate.name} is not on the allow-list.")
        keeps_a_note = "remember" in candidate.needs
        if permissions.read_only and (keeps_a_note or not candidate.suits_read_only):
            cure = "" if candidate.states_risk else ' If it only reads, mark it risk="read".'
            return ToolError(
                "read_only", f"{candidate.name} is off, as this run is read-only.{cure}"
            )
        return None


class Executor:
    """Carries out the calls of one run."""

    def __init__(
        self,
        toolbox: Toolbox,
        blobs: Blobs,
        gate: Gate,
        services: Services,
        hold: Hold,
        ask: Asker,
        mode: Mode,
    ) -> None:
        self._box, self._gate, self._blobs = toolbox, gate, blobs
        self._hold, self._asker, self._check = hold, ask, services.check
        self._redaction, self._mode = services.redaction, mode
        self._pipeline = Pipeline(
            toolbox.policy, self._redaction, services.budget, services.results
        )
        self._runner = Runner(toolbox.paths, self._blobs, services, self._pipeline)
        self.consulted, self.sightings = self._runner.consulted, self._runner.sightings
        self._timed_out: list[Call] = []
        self._in_doubt: list[Call] = []
        self._errors: deque[str] = deque(maxlen=_MOST_ERRORS)

    def learn(self, call: Call, outcome: Outcome, trail: Trail) -> None:
        """Take note of a finished call, also of one from before a resume."""
        if trail.approval and trail.approval.in_doubt:
            others = [other for other in self._in_doubt if other != call]
            self._in_doubt = others if trail.approved else [*others, call]
        if outcome.result.status == "error":
            if len(start := outcome.result.message.partition(". ")[0]) >= _SHORTEST_ERROR:
                self._errors.append(start.rstrip("."))
            unknown = outcome.result.error_code == "outcome_unknown"
            self._timed_out += [call] * (unknown and trail.approved is not False)
        elif trail.staged:
            self._gate.passed(trail.staged.changes, bool(trail.approval and trail.approval.paths))

    def groups(self, calls: Sequence[Call]) -> Iterator[list[Call]]:
        """The calls in order, with neighbours that only read in one group."""
        for together, group in groupby(calls, self._only_reads):
            members = list(group)
            yield from [members] if together else ([call] for call in members)

    def start(self, group: Sequence[Call]) -> list[Execution]:
        """A generator for each call. Several run in parallel; a single one waits for `next`.

        The generators raise Unanswered if approval is needed and there is no approver.
        """
        return [self._start(call, at_once=len(group) > 1) for call in group]

    def recover(self, call: Call, trail: Trail) -> Execution:
        """Go on with a call that has no recorded result, so that it has its effect at most once."""
        try:
            waiting = trail.approval is not None and trail.approved is None
            if trail.approval and waiting:
                yield from self._ask(trail.approval, trail.staged)
            elif trail.approval and not trail.approved:
                raise _declined(trail.approval)
            if trail.staged:
                return (yield from self._apply(call, trail.staged, begun=trail.accepted))
            chosen, reasons = self._admit(call)
            if not waiting and not chosen.is_safe_to_redo:
                yield from self._ask(_about(call, [_IN_DOUBT, *reasons]))
            elif reasons and not trail.approval:
                yield from self._ask(_about(call, reasons))
            return (yield from self._settle(call, self._runner.run(chosen, call)))
        except ToolError as error:
            return self._pipeline.failure(error)

    def _only_reads(self, call: Call) -> bool:
        known = self._box.tools.get(call.tool_name)
        return bool(known and known.risk == "read" and known.timeout and not known.isolated)

    def _start(self, call: Call, at_once: bool) -> Execution:
        try:
            chosen, reasons = self._admit(call)
        except ToolError as error:
            return self._refuse(error)
        run = partial(self._runner.run, chosen, call)
        return self._finish(
            call, reasons, in_thread(run).result if at_once and not reasons else run
        )

    def _refuse(self, error: ToolError) -> Execution:
        yield from ()
        return self._pipeline.failure(error)

    def _finish(self, call: Call, reasons: list[str], run: Callable[[], Ran]) -> Execution:
        try:
            if reasons:
                yield from self._ask(_about(call, reasons))
            return (yield from self._settle(call, run()))
        except ToolError as error:
            return self._pipeline.failure(error)

    def _admit(self, call: Call) -> tuple[Tool, list[str]]:
        """The tool for a valid call, and the reasons to ask before it runs."""
        tools = self._box.tools
        if (chosen := tools.get(call.tool_name)) is None:
            close = difflib.get_close_matches(call.tool_name, tools, 1) or tools
            raise ToolError(
                "unknown_tool", f"There is no tool {call.tool_name}.", f"Use {', '.join(close)}."
            )
        if refusal := self._box.refusal(chosen):
            raise refusal
        chosen.arguments.bind(call.input)
        # The changes that a call stages are checked for this later, in their files.
        stores = not chosen.stages_changes and not chosen.suits_read_only
        if self._mode.dry_run and (stores or "remember" in chosen.needs):
            raise ToolError(
                "dry_run",
                f"This is a dry run, so {chosen.name} was not called with {as_text(call.input)}.",
            )
        if stores and self._redaction.writes_placeholder("", "", as_text(call.input)):
            raise ToolError(
                "would_lose_content",
                f"{REDACTED} only stands for a hidden secret, so the call was not made.",
                "Leave that value out.",
            )
        said = filter(None, (rule(call) for rule in self._box.policy.rules))
        reasons = [reason if isinstance(reason, str) else "a rule says so" for reason in said]
        if chosen.allowed is not None:
            reasons += ["it is an MCP tool that you have not allowed"] * (not chosen.allowed)
        elif chosen.risk == "high":
            reasons.append("it is a high-risk tool")
        elif chosen.risk != "read" and not chosen.stages_changes:
            reasons.append("it makes changes that cannot be undone")
        for inner in call.input["calls"] if "batch" in chosen.needs else ():
            reasons += self._admit_part(Call(**inner))
        if call in self._timed_out and chosen.allowed is not None and chosen.risk != "read":
            reasons.append(_UNANSWERED)
        elif call in self._timed_out:
            reasons.append("the same call timed out, and may already have had its effect")
        if call in self._in_doubt:
            reasons.append(_IN_DOUBT)
        return chosen, reasons

    def _admit_part(self, call: Call) -> list[str]:
        """The allow-list and the user's rules hold for each call of a batch."""
        chosen, reasons = self._admit(call)
        if not chosen.needs:
            raise ToolError("not_allowed", f"{chosen.name} cannot be combined with other calls.")
        return reasons

    def _settle(self, call: Call, ran: Ran) -> Execution:
        if (changes := ran.changes) is None:
            return ran.outcome
        root = self._box.paths.root
        self._check_writable()
        check_placeholders(changes, root, self._blobs, self._redaction)
        if self._mode.checks:
            check_content(changes, root, self._blobs, self._errors)
        shown = ChangeReport(changes, root, self._blobs, self._redaction, ran.changed_rows)
        told = self._box.policy.filter_result("\n".join([shown.summary(), *ran.notes]))
        staged = Staged(ran.outcome.model_copy(update={"report": writable(told)}), changes)
        paths = tuple(change.path for change in changes.changes)
        if self._mode.dry_run:
            return staged.outcome.model_copy(update={"withheld": paths})
        knowledge, tool = Knowledge(self.sightings.saw_whole), self._box.tools[call.tool_name]
        if not self._mode.by_a_person:
            code = " ".join(map(as_text, call.input.values())) if tool.runs_code else None
            knowledge = Knowledge(self.sightings.saw_whole, ran.replaced, code)
        lost = losses(changes, root, self._blobs, knowledge)
        reasons = (*self._gate.reasons(changes), *lost, *ran.concerns)
        notes = ran.notes
        if tool.needs and (verdict := self._gate.verdict()):  # an own tool asks as its risk says
            reasons += tuple(self._gate.doubts(changes, verdict))
            notes = [*notes, *verdict.caveats]
        if self._mode.asks_first and not reasons:
            reasons = (f"it changes {some(list(paths))}",)
        if reasons:
            preview = "\n".join([shown.preview(), *notes])
            approval = Approval(call=call, reasons=reasons, preview=writable(preview), paths=paths)
            yield from self._ask(approval, staged)
        return (yield from self._apply(call, staged, begun=False))

    def _check_writable(self) -> None:
        if self._box.paths.permissions.read_only:
            raise ToolError("read_only", "This run is read-only, so the changes were discarded.")

    def _apply(self, call: Call, staged: Staged, begun: bool) -> Execution:
        root, changes = self._box.paths.root, staged.changes.changes
        if not begun:
            self._check_writable()
            yield staged
        try:
            with self._hold.locked(root, [change.path for change in changes], self._check):
                todo = after_crash(root, changes, self._blobs) if begun else changes
                apply(root, todo, self._blobs, self._hold.secure)
                self.sightings.wrote(changes, dictated=call.tool_name == "write_file")
        except OSError as error:
            raise ToolError("write_failed", f"Nothing was changed: {error.strerror}.") from None
        except Conflict as conflict:
            if not begun:
                raise
            raise ToolError(
                "unfinished",
                f"The run stopped while it made these changes, and {some(list(conflict.paths))} "
                "changed since. Some may have been made.",
                "Look at the files first.",
            ) from None
        return staged.outcome

    def _ask(
        self, approval: Approval, staged: Staged | None = None
    ) -> Generator[Milestone, None, None]:
        yield Asked(approval, staged)
        approved = self._asker(approval)
        yield Answered(approved)
        if not approved:
            raise _declined(approval)


def _about(call: Call, reasons: list[str]) -> Approval:
    shown, once = (
        json.dumps(call.input, ensure_ascii=False, indent=2),
        tuple(dict.fromkeys(reasons)),
    )
    in_doubt = _IN_DOUBT in reasons or _UNANSWERED in reasons
    return Approval(call=call, reasons=once, preview=shown, in_doubt=in_doubt)


def _declined(approval: Approval) -> ToolError:
    if approval.in_doubt:
        return ToolError(
            "outcome_unknown",
            "This call may already have had its effect. The user said not to make it again.",
        )
    return ToolError("declined", "The user declined this, so nothing was changed.")
