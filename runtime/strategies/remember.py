"""A fact or a preference, kept in the user's own words. A correction replaces what it corrects."""

import re
from collections.abc import Iterator

from onbelay.memory.notes import Kind, Note
from onbelay.runtime.intent.reading import read_intent
from onbelay.runtime.jobs import Intent
from onbelay.runtime.journal.events import Remembered
from onbelay.runtime.prompt import examples
from onbelay.runtime.prompt.client import ModelClient
from onbelay.runtime.recall.remembering import Remembering
from onbelay.tools.access.secrets import REDACTED
from onbelay.tools.text.display import one_line
from onbelay.tools.text.key_sentences import sentences
from onbelay.tools.text.words import stems

_MOST_SENTENCES = 6
_LONGEST_COMPARED = 300  # characters
_LOCAL = ("fact", "preference_here")


def dictated(client: ModelClient, typed: str, intent: Intent) -> list[str]:
    """All that was typed. Beside other jobs, only the sentences that ask for nothing else."""
    parts = sentences(typed)
    if set(intent.jobs) == {"remember"} or not 1 < len(parts) <= _MOST_SENTENCES:
        return [typed.strip()]
    kept = [part for part in parts if "remember" in read_intent(client, part).jobs]
    return kept or [typed.strip()]


def remember(client: ModelClient, notes: Remembering, texts: list[str]) -> Iterator[Remembered]:
    for text in texts:
        old = next((n for n in notes.open_to_correction(text) if _corrects(client, text, n)), None)
        label = client.classify(examples.NOTE_KIND, one_line(text, _LONGEST_COMPARED))
        is_preference, standing = not label.startswith("fact"), label == "reply_style"
        everywhere = label not in _LOCAL and _holds_everywhere(client, text)
        if old:
            text, standing = _merged(client, text, old), standing or old.standing
            is_preference = old.kind == "preference"
            everywhere = old.workspace is None and (everywhere or is_preference)
        kind: Kind = "preference" if is_preference else "fact"
        kept = notes.dictate(text, kind, everywhere, standing, old)
        yield kept.model_copy(update={"usage": client.take_side_usage()})


def _holds_everywhere(client: ModelClient, text: str) -> bool:
    """Asked by itself, as one client's note in another's folder is worse than a note too few."""
    return client.classify(examples.NOTE_REACH, one_line(text, _LONGEST_COMPARED)) != "here"


def _corrects(client: ModelClient, text: str, old: Note) -> bool:
    if max(len(text), len(old.text)) > _LONGEST_COMPARED or old.text == text:
        return False
    both = examples.TWO_NOTES.format(old=one_line(old.text, 400), new=one_line(text, 400))
    return client.classify(examples.CORRECTS, both) == "replace"


def _merged(client: ModelClient, text: str, old: Note) -> str:
    """A correction seldom says what it is about. Each word must come from one of the two notes."""
    if REDACTED in old.text:  # the placeholder must not be kept as the value
        return text
    both = examples.TWO_NOTES.format(old=one_line(old.text, 400), new=one_line(text, 400))
    said = (client.ask(examples.MERGE, both, grammar=r"start: /[^\n]+/") or "").strip()
    words, before, now = set(stems(said)), set(stems(old.text)), set(stems(text))
    figures = {word for word in now - before if re.search(r"\d", word)}
    if words <= before | now and words - before and figures <= words:
        return said
    return text if len(before & now) * 2 >= len(before) else f"{old.text} Corrected to: {text}"
