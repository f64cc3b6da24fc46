"""Whether a user's tools fit the goal at all. A small model tends to use whatever it is given."""

import re
from dataclasses import replace

from onbelay.models.model import Completion
from onbelay.runtime.actions import Action, CallTool
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.client import ModelClient
from onbelay.runtime.strategies.steering import Moves, only_looks
from onbelay.runtime.strategies.toolset import MOST_DESCRIBED, shared_words
from onbelay.tools.tool import Tool

_DOUBT = 0.02  # the odds of another kind of action, from which it is worth a question
_SURELY_NOT, _SURELY = -1.0, 1.0  # log odds
_OPENING = len('{"answer')
_ACTS = re.compile(
    r"(?i)(?:^|[._])(?:send|create|delete|cancel|refund|book|set|update|add|remove|pay|post|email)"
)
_KEY = re.compile(r"(?i)(?:^|_)(?:id|ticket|key|ref\w*)$")
_ID = re.compile(r"\b[A-Z]+-?\d+\b", re.ASCII)


def without_strays(moves: Moves, reply: Completion, goal: str) -> Moves | None:
    """For a first call to a tool that fits the goal's words far worse than another: the rest.

    A tool that acts, or needs an id, may well need another's result first, so it displaces none.
    """
    if any(tool.needs or tool.required for tool in moves.tools) or reply.cut:
        return None
    shared = shared_words(moves.tools, goal)
    counts = {tool: sum(weight > 0 for weight in words.values()) for tool, words in shared.items()}
    best = max(counts, key=counts.__getitem__, default=None)
    if best is None or best.risk != "read" or _ACTS.search(best.name):
        return None
    if any(map(_KEY.search, best.parameters.get("required", ()))):
        return None
    close = [t for t in moves.tools if counts[t] > min(counts[best] - 2, counts[best] / 2)]
    called = [call["name"] for call in reply.value.get("calls", ()) if "name" in call]
    strayed = called and all(tool.name not in called for tool in close)
    return replace(moves, tools=close) if strayed else None


def look_before(action: Action, tools: list[Tool]) -> Action:
    """A first call that acts gives way to a tool that looks the same thing up.

    A small model acts at once, even where the goal sets a condition.
    """
    if not isinstance(action, CallTool) or not action.input:
        return action
    if not any(t.name == action.tool_name and not t.needs and t.risk != "read" for t in tools):
        return action
    for tool in filter(only_looks, tools):
        if set(tool.parameters.get("required", ())) == set(action.input):
            return CallTool(tool_name=tool.name, input=action.input)
    return action


def corrected(moves: Moves, reply: Completion, goal: str, client: ModelClient) -> Moves | None:
    """For a first decision in doubt: the moves that are left, if the reply took the wrong kind."""
    tools = moves.tools
    doubt = max((fork.odds for fork in reply.forks if len(fork.start) <= _OPENING), default=0)
    own = all(not tool.needs and not tool.required and tool.description for tool in tools)
    if doubt < _DOUBT or not own or not 0 < len(tools) <= MOST_DESCRIBED:
        return None
    calling = "calls" in (reply.value or ())
    if "ask_user" in (reply.value or ()) or any(name in reply.text for name in _ID.findall(goal)):
        return None  # looking up an id may be only the first of several steps
    form = prompts.FITS_SEVERAL if tools[1:] else prompts.FITS
    odds = client.odds(form.format(tools="\n".join(t.description for t in tools), goal=goal))
    if calling and odds <= _SURELY_NOT:
        return replace(moves, tools=[])
    if not calling and odds >= _SURELY:
        return replace(moves, answer=False, give_up=False)
    return None
