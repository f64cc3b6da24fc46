"""The user's own strategies. The model chooses one by its description, or none."""

from collections.abc import Sequence
from contextlib import suppress

from onbelay.runtime.actions import FinalAnswer
from onbelay.runtime.checks.faults import Rejection
from onbelay.runtime.context import Context
from onbelay.runtime.extensions import Strategy
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.forms import Form, escape_pattern
from onbelay.runtime.strategies.changes.calls import make_changes
from onbelay.runtime.strategies.pipeline import Candidate, propose
from onbelay.runtime.strategies.sources import show_notes, show_results
from onbelay.runtime.strategies.steps import Failed, Steps, Work, call, make_calls
from onbelay.tools.calling.calls import Call
from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.text.display import some


def custom(context: Context, run: RunState) -> Steps:
    own, changes = context.dependencies.extensions.strategies, context.task.intent.changing_jobs
    if not (strategies := {one.description: one for one in own if one.calls or not changes}):
        return
    options = [prompts.SOMETHING_ELSE, *strategies]
    kinds = "\n".join(f"- {option}" for option in options[::-1])
    if strategy := strategies.get(
        context.choose(prompts.PICK_STRATEGY.format(kinds=kinds), options)
    ):
        yield from _follow(context, run, strategy)


def _follow(context: Context, run: RunState, strategy: Strategy) -> Steps:
    goal = context.task.goal
    read, doubts = yield from _read_sources(context, strategy.sources)

    def verify(reply: str) -> Candidate[str]:
        if reply.startswith(prompts.THINKING):
            reply = reply.partition(prompts.SHORT_ANSWER)[2]
        if fault := context.dependencies.find_fault(run, reply, strategy.checks):
            raise Rejection(fault)
        return Candidate(reply)

    question = prompts.REQUEST.format(sources=show_notes(context) + show_results(read), goal=goal)
    reasons = rf"{escape_pattern(prompts.THINKING)}[^\n]+{prompts.SHORT_ANSWER}"
    most = context.client.profile.short_reply
    forms = [Form(most, start + strategy.group) for start in ("", reasons)]
    vote = yield from propose(context, strategy.prompt, question.lstrip(), forms, verify)
    if strategy.calls and context.box.policy.result_filters:
        doubts.append("It may hold text that a filter has masked.")
    finding = "two attempts agree, and pass the strategy's checks"
    context.conclude(finding, [*vote.doubts(), *doubts])
    if strategy.calls:
        calls = strategy.calls(vote.value)
        if not (isinstance(calls, list | tuple) and all(isinstance(one, Call) for one in calls)):
            raise SetupError(f"A strategy's `calls` must return a list of Call, not {calls!r}.")
        yield from make_changes(context, calls)
    yield FinalAnswer(answer=vote.value)


def _read_sources(
    context: Context, patterns: Sequence[str]
) -> Work[tuple[list[Attempt], list[str]]]:
    """The best matches for the goal, as far as they fit, and a doubt for what was left out."""
    workspace, found = context.dependencies.workspace(), dict[str, list[str]]()
    for pattern in patterns:
        with suppress(ToolError):
            found[pattern] = workspace.glob(pattern)
    if missing := [pattern for pattern in patterns if not found.get(pattern)]:
        raise Failed(f"No file matches {some(missing)}.")
    places = {file.name: place for place, file in enumerate(context.ranking.files)}
    every = {name for names in found.values() for name in names}
    names = sorted(every, key=lambda name: (places.get(name, len(places)), name))
    calls = [call("read_file", path=name) for name in names[: context.client.profile.calls]]
    read = yield from make_calls(context, calls)
    whole = {a.call.input["path"] for a in read if a.succeeded and a.outcome and a.outcome.complete}
    unread = [name for name in names if name not in whole]
    return read, [f"Not read, or not in full: {some(unread)}."] * bool(unread)
