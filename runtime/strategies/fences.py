"""Text in a Markdown fence, which is the form in which models have seen files and code."""

import re
from collections.abc import Sequence

from onbelay.runtime.context import Context
from onbelay.tools.text import fence_for


def fenced(text: str, language: str = "") -> str:
    fence = fence_for(text)
    return f"{fence}{language}\n{text.removesuffix(chr(10))}\n{fence}"


def written(
    context: Context,
    system: str,
    turns: Sequence[str],
    language: str = "",
    draft: str = "",
    start: str = "",
) -> str | None:
    """What the model writes in a fence, beginning with `start`. None if it was cut."""
    fence = fence_for(draft)
    inside = "|".join("`" * ticks + "[^`]" for ticks in range(len(fence)))
    opening = f"{fence}{language}\n"
    reply = context.client.say(
        context.system(system),
        turns,
        context.dependencies.limits.max_reply_tokens,
        # One token may end both the fence and its line.
        pattern=f"{opening}{_literal(start)}({inside})+{fence}\n{{0,2}}",
        draft=fenced(draft, language) if draft else "",
    )
    text = "" if reply is None or reply.cut else str(reply.value).rstrip("\n")
    if not (text.startswith(opening) and text.endswith(fence)):
        return None
    return text[len(opening) : -len(fence)].removesuffix("\n") + "\n"


def _literal(text: str) -> str:
    return re.sub(r"([\\.+*?()|\[\]{}^$])", r"\\\1", text)
