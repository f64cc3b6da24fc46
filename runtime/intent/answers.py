"""From a person's answer about an ambiguous table to the reading that they mean."""

from onbelay.runtime.journal.events import ReadingStated
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.client import ModelClient
from onbelay.tools.calling.calls import Doubt
from onbelay.tools.errors import ToolError
from onbelay.tools.text.words import plain_words

_NEITHER = "neither"


def stated_reading(doubt: Doubt, answer: str, client: ModelClient) -> ReadingStated:
    """A reading's own name needs no model."""
    chosen = next((r for r in doubt.readings if plain_words(r) == plain_words(answer)), None)
    if chosen is None:
        prompt = prompts.READING.format(question=doubt.question, answer=answer)
        try:
            chosen = client.choose(prompt, [_NEITHER, *doubt.readings])
        except ToolError:  # a direct call has no model
            chosen = None
    reading = f"{doubt.subject}={chosen}" if chosen in doubt.readings else None
    return ReadingStated(reading=reading, usage=client.take_side_usage())
