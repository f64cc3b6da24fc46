"""From a person's answer about an ambiguous table to the reading that they mean."""

from collections.abc import Sequence

from onbelay.runtime.journal.events import ReadingStated
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.client import ModelClient
from onbelay.tools.calling.calls import Doubt
from onbelay.tools.errors import ToolError
from onbelay.tools.text.words import plain_words

_NEITHER = "neither"


def stated_reading(doubt: Doubt, answer: str, client: ModelClient) -> ReadingStated:
    chosen = read_choice(client, doubt.question, answer, doubt.readings)
    reading = f"{doubt.subject}={chosen}" if chosen in doubt.readings else None
    return ReadingStated(reading=reading, usage=client.take_side_usage())


def read_choice(client: ModelClient, question: str, answer: str, options: Sequence[str]) -> str:
    """An option's own name needs no model."""
    if named := [option for option in options if plain_words(option) == plain_words(answer)]:
        return named[0]
    try:
        prompt = prompts.READING.format(question=question, answer=answer)
        return client.choose(prompt, [_NEITHER, *options])
    except ToolError:  # a direct call has no model
        return _NEITHER
