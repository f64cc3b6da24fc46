"""Which tools the general loop offers, and which of the user's own it describes in full."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence

from onbelay.runtime.context import Context
from onbelay.tools.sandbox.confinement.choice import has_commands
from onbelay.tools.text.words import stems
from onbelay.tools.tool import Tool

READERS = ("read_file", "search_files", "query_database", "run_python")
_ON_DEMAND = {"stored", "dropped", "remember"}


def offered_tools(context: Context, only: Collection[str] = ()) -> list[Tool]:
    """With `only`, other built-in tools are left out, unless the goal names them."""
    intent = context.task.intent

    def is_offered(tool: Tool) -> bool:
        if "strategy" in tool.needs:
            return False
        if "remember" in tool.needs:  # no approval stands between it and the memory
            return "remember" in intent.jobs[1:] and not intent.is_open
        if "command" in tool.needs and not has_commands(context.box.sandbox):
            return False
        is_always = not tool.needs or bool(_ON_DEMAND.intersection(tool.needs))
        return is_always or not only or tool.name in only or tool.name in context.task.goal

    return [tool for tool in context.dependencies.tools.values() if is_offered(tool)]


def most_relevant(tools: Sequence[Tool], goal: str, most: int) -> list[Tool]:
    """The tools to describe in full.

    If the goal shares no word with any tool, nothing can be left out.
    """
    if len(tools) <= 2 * most:
        return list(tools)
    scores = {tool: sum(hits.values()) for tool, hits in _shared_words(tools, goal).items()}
    best = set(sorted(filter(scores.get, tools), key=scores.__getitem__, reverse=True)[:most])
    return [tool for tool in tools if tool in best or tool.required or not best]


def _shared_words(tools: Sequence[Tool], goal: str) -> dict[Tool, dict[str, float]]:
    """For each tool, the words that it shares with the goal, weighed by how few tools have them."""
    texts = {tool: _words(f"{tool.name} {tool.description}") for tool in tools}
    spread = Counter(word for text in texts.values() for word in text)
    wanted = _words(goal)
    return {
        tool: {
            word: math.log(len(tools) / spread[word])
            for word in text
            # An id such as ORD12 points to the tools about orders.
            if any(given == word or _abbreviates(given, word) for given in wanted)
        }
        for tool, text in texts.items()
    }


def _words(text: str) -> set[str]:
    return set(stems(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)))  # getOrder


def _abbreviates(given: str, word: str) -> bool:
    letters = re.fullmatch(r"([a-z]{3,})\d+", given)
    return bool(letters and word.startswith(letters[1]))
