"""A message that leans on earlier turns, put in words that stand alone."""

import re
from collections.abc import Sequence

from onbelay.runtime.journal.events import Known
from onbelay.runtime.prompt import examples, prompts
from onbelay.runtime.prompt.client import ModelClient
from onbelay.tools.text.display import one_line
from onbelay.tools.text.words import plain_words

_MOST_TURNS = 3
_MOST_TOKENS = 80
_LONGEST_FOLLOW_UP = 300  # characters


def restated(client: ModelClient, goal: str, turns: Sequence[Known]) -> str:
    """The model rewrites it. If that loses a figure, the message before it is put in front."""
    if len(goal) > _LONGEST_FOLLOW_UP:
        return goal
    earlier = "".join(
        examples.TURN.format(asked=one_line(turn.source), answered=_without_undo(turn.answered))
        for turn in turns[-_MOST_TURNS:]
    )
    text = earlier + examples.LAST_TURN.format(asked=goal)
    grammar = rf'start: "{examples.RESTATED.strip()}" /[^\n]+/'
    said = client.ask(examples.RESTATE, text, grammar=grammar, max_tokens=_MOST_TOKENS) or ""
    said = said.removeprefix(examples.RESTATED.strip())
    figures = {word for word in plain_words(goal) if re.search(r"\d", word)}
    if said.strip() and figures <= set(plain_words(said)):
        return said.strip()
    return f"{turns[-1].source}\n{goal}"


def _without_undo(answer: str) -> str:
    """The model would copy that command into the goal."""
    return one_line(answer.partition(prompts.UNDO.format(run=""))[0])
