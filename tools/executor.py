"""From a call to its outcome, through every check: allow-list, input, rules, approval, draft."""

import difflib
import json
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import groupby
from pathlib import Path

from onbelay.tools.access.sandbox_settings import Sandbox
from onbelay.tools.access.secrets import REDACTED
from onbelay.tools.calling.calls import Call, Outcome
from onbelay.tools.calling.invoke import start_in_thread
from onbelay.tools.calling.policy import Policy
from onbelay.tools.calling.results import ResultPipeline, as_text
from onbelay.tools.changes.apply import Conflict
from onbelay.tools.changes.approval import Approval, Approver, Asker, Verdict
from onbelay.tools.changes.change_set import same
from onbelay.tools.changes.recovery import Drafted, Trail
from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.files.paths import Paths
from onbelay.tools.review.content_checks import check_content, check_placeholders
from onbelay.tools.review.losses import Knowledge, find_losses
from onbelay.tools.review.report import ChangeReport
from onbelay.tools.runner import CallResult, Runner
from onbelay.tools.services import Services
from onbelay.tools.text.display import writable
from onbelay.tools.tool import Tool

_MOST_ERRORS = 20
_SHORTEST_ERROR = 15  # characters
_IN_DOUBT = "the run stopped during this call, so it may already have had its effect"
_UNANSWERED = "the server gave no result for the same call, which may already have had its effect"


@dataclass(frozen=True)
class Asked:
    approval: Approval


@dataclass(frozen=True)
class Answered:
    approved: bool


Milestone = Asked | Answered | Drafted
"""What the caller has to record. A question and its answer come before they take effect."""
Execution = Generator[Milestone, None, Outcome]


@dataclass(frozen=True, kw_only=True)
class Mode:
    by_a_person: bool
    """Whether it is one call that a person made, who knows what it replaces."""
    checks: bool
    dry_run: bool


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
        if not listed and {"stored", "skill"}.isdisjoint(candidate.needs):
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
        verdict: Callable[[], Verdict | None],
        services: Services,
        ask: Asker,
        mode: Mode,
    ) -> None:
        """The user's own step has no verdict."""
        self._box, self._verdict, self._asker = toolbox, verdict, ask
        self._redaction, self._mode = services.redaction, mode
        self._pipeline = ResultPipeline(
            toolbox.policy, self._redaction, services.budget, services.results
        )
        self._runner = Runner(toolbox.paths, services, self._pipeline)
        self.consulted, self.seen = self._runner.consulted, self._runner.seen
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

    def needs_real_files(self, call: Call) -> bool:
        """Whether it is for a tool that does not see the draft."""
        tool = self._box.tools.get(call.tool_name)
        if tool and self._box.refusal(tool):
            return False
        while tool and (tool.needs or tool.stages_changes):
            tool = tool.fallback
        return tool is not None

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
                yield from self._ask(trail.approval)
            elif trail.approval and not trail.approved:
                raise _declined_error(trail.approval)
            chosen, reasons = self._admit(call)
            if not waiting and not chosen.is_safe_to_redo:
                yield from self._ask(_make_approval(call, [_IN_DOUBT, *reasons]))
            elif reasons and not trail.approval:
                yield from self._ask(_make_approval(call, reasons))
            return (yield from self._add_to_draft(call, self._runner.run(chosen, call)))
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
            call, reasons, start_in_thread(run).result if at_once and not reasons else run
        )

    def _refuse(self, error: ToolError) -> Execution:
        yield from ()
        return self._pipeline.failure(error)

    def _finish(self, call: Call, reasons: list[str], run: Callable[[], CallResult]) -> Execution:
        try:
            if reasons:
                yield from self._ask(_make_approval(call, reasons))
            return (yield from self._add_to_draft(call, run()))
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

    def _add_to_draft(self, call: Call, ran: CallResult) -> Execution:
        if (changes := ran.changes) is None:
            return ran.outcome
        draft, tool = self._box.paths.draft, self._box.tools[call.tool_name]
        workspace, notes = ran.workspace, list(dict.fromkeys(ran.workspace.notes))
        if self._box.paths.permissions.read_only:
            raise ToolError("read_only", "This run is read-only, so the changes were discarded.")
        # Calls that ran side by side have not seen each other's changes.
        files = (c for c in changes.changes if c.path in draft and not c.is_of_folder)
        if stale := [c.path for c in files if not same(draft.entry(c.path, False), c.before)]:
            raise Conflict(stale)
        check_placeholders(changes, draft, self._redaction)
        if self._mode.checks:
            check_content(changes, draft, self._errors)
        shown = ChangeReport(
            changes, draft.at, draft.blobs, self._redaction, workspace.changed_rows
        )
        clean = self._box.policy.filter_result
        report = writable(clean("\n".join([shown.summary(), *notes])))
        knowledge = Knowledge(self.seen.saw_whole)
        if not self._mode.by_a_person:
            code = " ".join(map(as_text, call.input.values())) if tool.runs_code else None
            knowledge = Knowledge(self.seen.saw_whole, workspace.replaced, code)
        lost = find_losses(changes, draft, knowledge)
        verdict = self._verdict() if tool.needs else None  # an own tool asks as its risk says
        notes += verdict.caveats if verdict else ()
        draft.add(changes)
        self.seen.wrote(changes.changes, dictated=call.tool_name == "write_file")
        yield Drafted(
            changes=changes,
            concerns=tuple(map(writable, [*lost, *workspace.concerns])),
            notes=tuple(writable(clean(note)) for note in notes),
            doubt=verdict.doubt if verdict else None,
            rows=tuple(workspace.changed_rows),
        )
        return ran.outcome.model_copy(update={"report": report})

    def _ask(self, approval: Approval) -> Generator[Milestone, None, None]:
        yield Asked(approval)
        approved = self._asker(approval) is True
        yield Answered(approved)
        if not approved:
            raise _declined_error(approval)


def _make_approval(call: Call, reasons: list[str]) -> Approval:
    shown = json.dumps(call.input, ensure_ascii=False, indent=2)
    once = tuple(dict.fromkeys(reasons))
    in_doubt = _IN_DOUBT in reasons or _UNANSWERED in reasons
    return Approval(call=call, reasons=once, preview=shown, in_doubt=in_doubt)


def _declined_error(approval: Approval) -> ToolError:
    if approval.in_doubt:
        return ToolError(
            "outcome_unknown",
            "This call may already have had its effect. The user said not to make it again.",
        )
    return ToolError("declined", "The user declined this, so nothing was changed.")
