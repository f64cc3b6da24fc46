"""Text in a Markdown fence, which is the form in which models have seen files and code."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from onbelay.runtime.context import Context
from onbelay.runtime.prompt.client import Form
from onbelay.runtime.prompt.examples import FewShot
from onbelay.tools.text.display import fence_for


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
    sampled: bool = False,
) -> str | None:
    """What the model writes in a fence, beginning with `start`. None if it was cut."""
    form = replace(in_a_fence(context, language, draft, start), seed=int(sampled))
    [reply] = context.client.attempts(FewShot(context.system(system)), turns, [form])
    return inside_of(reply, language, draft)


def in_a_fence(
    context: Context, language: str, draft: str, start: str = "", plan: str = ""
) -> Form:
    """With `plan`, a line that starts with those words comes first."""
    fence = fence_for(draft)
    first = f"{literal(plan)}[^\n]+\n\n" if plan else ""
    return Form(
        context.client.profile.short_reply,
        f"{first}{fence}{language}\n{literal(start)}{_up_to(fence)}",
        draft=fenced(draft, language) if draft else "",
    )


def inside_of(reply: str | None, language: str, draft: str) -> str | None:
    fence = fence_for(draft)
    found = re.fullmatch(
        f"(?:[^`\n].*\n\n)?{fence}{language}\n((?s:.*?))\n?{fence}\n*", reply or ""
    )
    return found and f"{found[1]}\n"


def explained(
    context: Context, system: str, turns: Sequence[str], drafts: Mapping[str, str], seed: int
) -> tuple[str, str, str] | None:
    """A reason, and then one of these files anew: the whole reply, the file's name and its text."""
    fence, names = fence_for("".join(drafts.values())), "|".join(map(literal, drafts))
    reply = context.client.say(
        context.system(system),
        turns,
        context.client.profile.short_reply,
        pattern=f"[^\n]{{20,500}}\n\n({names}):\n{fence}[a-z]*\n{_up_to(fence)}",
        draft="\n".join(map(fenced, drafts.values())),
        seed=seed,
    )
    said = "" if reply is None or reply.cut else str(reply.value).rstrip("\n")
    found = re.fullmatch(f".*\n\n(.*):\n{fence}\\w*\n((?s:.*?))\n?{fence}", said)
    return found and (said, found[1], f"{found[2]}\n")


def _up_to(fence: str) -> str:
    """One token may end both the fence and its line."""
    inside = "|".join("`" * ticks + "[^`]" for ticks in range(len(fence)))
    return f"({inside})+{fence}\n{{0,2}}"


def literal(text: str) -> str:
    return re.sub(r"([\\.+*?()|\[\]{}^$])", r"\\\1", text)
