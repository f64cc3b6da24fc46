"""Going on with a run in a process that knows only what the journal says of it."""

from collections.abc import Mapping, Sequence
from typing import Any

from onbelay.models.model import Model
from onbelay.runtime.agent import Agent, OnProgress
from onbelay.runtime.aids import Aids
from onbelay.runtime.journal.lease import Lease
from onbelay.runtime.journal.resuming import NO_REPLY, Reply
from onbelay.runtime.journal.settings import Settings
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.limits import Limits
from onbelay.runtime.run import Run
from onbelay.tools.access.permissions import recorded_permissions
from onbelay.tools.access.sandbox_settings import Sandbox
from onbelay.tools.builtin.defaults import builtin_tools
from onbelay.tools.tool import Tool


def resume_recorded(
    lease: Lease,
    run: RunState,
    settings: Settings,
    model: Model,
    own: Sequence[Tool] | None,
    options: Mapping[str, Any],
    reply: Reply = NO_REPLY,
    on_progress: OnProgress | None = None,
) -> Run:
    """`own` are the user's tools, which no journal can hold. `options` go to the Agent."""
    tools = own
    if settings.tools is not None:
        at_hand = {tool.name: tool for tool in [*builtin_tools(), *(own or ())]}
        tools = [at_hand[name] for name in settings.tools if name in at_hand]
    agent = Agent(
        model,
        tools,
        run.start.workspace,
        Limits(**settings.limits),
        permissions=recorded_permissions(settings.permissions),
        sandbox=Sandbox(**settings.sandbox),
        aids=None if settings.aids is None else Aids(**settings.aids),
        effort=settings.effort,
        skills=settings.skills,
        today=settings.today,
        readings=settings.readings,
        instructions=settings.instructions,
        home=lease.place.home,
        journal=lease.place.url,
        **{**options, **({"approver": lambda approval: True} if settings.yes else {})},
    )
    return agent._continued(lease, reply, None, on_progress)
