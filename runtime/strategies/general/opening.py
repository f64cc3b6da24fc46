"""The start of the general loop's prompt: the tools, the workspace and the goal."""

from collections.abc import Mapping, Sequence

from onbelay.models.grammar.signature import type_text
from onbelay.models.model import Message
from onbelay.models.typed.fields import asked
from onbelay.runtime.context import Context
from onbelay.runtime.intent.names import protected_files
from onbelay.runtime.prompt import own_tools, prompts
from onbelay.runtime.prompt.folder.listing import list_files, list_tables
from onbelay.runtime.prompt.signatures import signature
from onbelay.runtime.recall.relevance import listed
from onbelay.runtime.strategies.general.menu import Moves
from onbelay.runtime.strategies.general.native import describe, has_named_arguments
from onbelay.runtime.strategies.general.toolset import most_relevant
from onbelay.runtime.strategies.skills.choosing import describe_skills, list_likely
from onbelay.runtime.strategies.skills.prompts import LISTED
from onbelay.tools.calling.budget import Budget
from onbelay.tools.text.display import some
from onbelay.tools.tool import Tool

_MOST_DESCRIBED = 6


def native_system(context: Context, moves: Moves, wording: Mapping[str, str]) -> Message | None:
    """With the tools, for the model's own format. None if that cannot be used, or is too long."""
    client, tools = context.client, moves.tools
    is_free = context.box.tools.keys().isdisjoint(own_tools.ENDINGS)
    is_wanted = tools and context.dependencies.aids.native_calls
    if not (
        is_wanted and is_free and all(map(has_named_arguments, tools)) and client.model.calls_tools
    ):
        return None
    described = tuple(describe(_choose_described(context, tools), moves, context.task.output))
    system = Message("system", context.system(own_tools.NATIVE.format(**wording)), described)
    size = client.model.measure([system, Message("user", "")])
    return system if size <= client.profile.attachment else None


def _choose_described(context: Context, tools: Sequence[Tool]) -> list[Tool]:
    own, most = (
        [tool for tool in tools if not tool.needs],
        context.client.profile.scale(_MOST_DESCRIBED),
    )
    chosen = (
        most_relevant(own, context.task.goal, most) if context.dependencies.aids.narrowing else own
    )
    return [tool for tool in tools if tool.needs or tool in chosen]


def system_for(context: Context, tools: Sequence[Tool], wording: Mapping[str, str]) -> str:
    client, output = context.client, context.task.output
    # A result that is cut says itself how to get the rest, and so does a summary.
    shown = [tool for tool in tools if {"stored", "dropped"}.isdisjoint(tool.needs)]
    chosen = _choose_described(context, shown)
    lines = list(map(signature, chosen))
    if others := [tool.name for tool in shown if tool not in chosen]:
        names = Budget(client.profile.reminder, client.model.count).head(", ".join(others))
        lines.append(prompts.OTHER_TOOLS.format(names=names.rstrip(", ")))
    if context.is_for_own_tools:
        return _own_system(context, "\n".join(lines))
    system = (prompts.SYSTEM if shown else prompts.SYSTEM_WITHOUT_TOOLS).format(
        tools="\n".join(lines),
        most=client.profile.calls,
        answer=type_text(asked(output.schema)) if output else "TEXT",
        **wording,
    )
    return context.system(system)


def _own_system(context: Context, tools: str) -> str:
    """A small window gets no examples."""
    client, output = context.client, context.task.output
    rest = own_tools.TOOLS.format(tools=tools)
    rest += own_tools.TYPED.format(answer=type_text(asked(output.schema))) if output else ""
    whole = context.system(own_tools.RULES + own_tools.EXAMPLES + rest)
    fits = Budget(client.profile.attachment, client.model.count).fits(whole)
    return whole if fits else context.system(own_tools.RULES + rest)


def opening_of(context: Context, failure: str) -> str:
    """`failure` is what a strategy ended with."""
    task, overview = context.task, ""
    if context.dependencies.aids.overview and context.dependencies.sees_files:
        budget = Budget(context.client.profile.overview, context.client.model.count)
        overview = list_files(context.overview.by_name, budget)
        overview += list_tables(context.overview.tables, context.overview.files, budget.scaled(1.5))
        if protected := protected_files(task.goal, context.box.paths):
            overview += prompts.PROTECTED.format(names=some(protected))
    others = (one for one in context.dependencies.skills.by_name.values() if not one.is_saved)
    if likely := list_likely(others, task.goal, context.client):
        overview += LISTED.format(skills=describe_skills(likely))
    opening = prompts.OPENING.format(
        today=prompts.TODAY.format(today=task.day),
        overview=context.box.policy.filter_result(overview),
        notes=listed(task.known),
        goal=task.goal,
    )
    reason = Budget(context.client.profile.reminder, context.client.model.count).head(failure)
    return opening + prompts.HANDED_OVER.format(reason=reason) * bool(reason)
