"""Choosing the few tools that a task can use. Each other one costs tokens and tempts the model."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from onbelay.runtime.context import Context
from onbelay.runtime.jobs import JOBS
from onbelay.tools.sandbox.choice import has_commands
from onbelay.tools.text import stems
from onbelay.tools.tool import Tool

_MOST_DESCRIBED = 6
_COME_AND_GO = {"file", "stored", "dropped"}
_OF_JOBS = {
    "edit": {"edit"},
    "create": {"create"},
    "organise": {"move", "copy", "delete"},
    "remember": {"remember"},
}
_OF_APPROACHES = {
    "calculate": {"export"},
    "summarise": {"summary"},
    "word_frequency": {"words"},
    "analyse": {"report"},
    "draw_chart": {"chart"},
    "list_files": {"listing"},
    "each_file": {"each"},
    "recall_run": {"recall"},
}


def offered_tools(context: Context) -> list[Tool]:
    """The user's own, and the built-in ones whose `needs` are met."""
    dependencies, jobs = context.dependencies, context.task.intent.jobs
    is_open = context.task.intent.is_open
    met = _needs_met(context) if dependencies.aids.narrowing else None
    granted = {need for job in jobs or JOBS for need in _OF_JOBS.get(job, ())}
    changing = {need for needs in _OF_JOBS.values() for need in needs}

    def is_offered(tool: Tool) -> bool:
        needs = set(tool.needs) - _COME_AND_GO
        if "strategy" in needs:
            return False
        if "remember" in needs:  # no approval stands between it and the memory
            return "remember" in jobs and jobs[0] != "remember" and not is_open
        if "command" in needs and not has_commands(context.box.sandbox):
            return False
        if met is None:
            return True
        is_named = tool.name in context.task.goal
        return needs & changing <= granted and (needs - changing <= met or is_named)

    return [tool for tool in dependencies.tools.values() if is_offered(tool)]


def _needs_met(context: Context) -> set[str]:
    overview, intent = context.overview, context.task.intent
    met = {"python", "query", "plain_file"}
    if overview.tables or not overview.complete:
        met.add("table")
    if overview.documents or intent.changing_jobs or not overview.complete:
        met.add("text")
    if not overview.complete:
        met.add("listing")
    if intent.is_open or not context.dependencies.aids.first_look:
        return met.union({"command"}, *_OF_APPROACHES.values())
    if context.dependencies.sees_files and {"look_up", "create"} & set(intent.jobs):
        met = met.union(*(_OF_APPROACHES.get(approach, ()) for approach in context.approaches))
    if {"table", "report"} <= met and all(p.endswith((".md", ".txt")) for p in intent.to_change):
        met -= {"plain_file", "chart"}  # a report brings its own chart
    return met


def most_relevant(tools: Sequence[Tool], goal: str) -> list[Tool]:
    """The tools to describe in full.

    If the goal shares no word with any tool, nothing can be left out.
    """
    if len(tools) <= 2 * _MOST_DESCRIBED:
        return list(tools)
    scores = {tool: sum(hits.values()) for tool, hits in _shared_words(tools, goal).items()}
    best = set(
        sorted(filter(scores.get, tools), key=scores.__getitem__, reverse=True)[:_MOST_DESCRIBED]
    )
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
