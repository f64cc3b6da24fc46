"""What a goal comes with: the turns before it, and text that was handed in beside it.

Both may hold a file's words, so they are notes. Only the user's messages reach the Intent.
"""

from collections.abc import Sequence

from onbelay.runtime.journal.events import Known
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.client import ModelClient
from onbelay.tools.calling.budget import Budget
from onbelay.tools.calling.policy import Policy
from onbelay.tools.errors import SetupError
from onbelay.tools.text.display import writable

Turn = tuple[str, str]
"""What the user said, and the answer."""


def recent(history: Sequence[Turn], client: ModelClient, policy: Policy) -> tuple[list[Known], int]:
    """The last turns that fit, and how many are left out or cut."""
    budget = Budget(client.profile.history, client.model.count)
    notes: list[Known] = []
    for asked, answered in reversed(history):
        asked, answered = (policy.filter_result(writable(text)) for text in (asked, answered))
        text = prompts.TURN.format(asked=asked, answered=answered)
        if budget.fits("\n".join([text, *(note.text for note in notes)])):
            notes.insert(0, Known(text=text, kind="turn", source=asked, answered=answered))
        elif notes:
            break
        else:
            asked = budget.scaled(0.4).head(asked)
            text = budget.head(prompts.TURN.format(asked=asked, answered=answered))
            start = f"{budget.scaled(0.6).head(answered)}…"
            return [Known(text=f"{text}…", kind="turn", source=asked, answered=start)], len(history)
    return notes, len(history) - len(notes)


def attached(text: str, client: ModelClient, policy: Policy) -> Known:
    room = Budget(client.profile.attachment, client.model.count)
    if not room.fits(text):
        raise SetupError(
            f"The input is over {room.tokens} tokens, half of the window. Save it in the workspace "
            "and name the file in the goal, or raise the context."
        )
    return Known(text=policy.filter_result(writable(text)), kind="input", sure=True)
