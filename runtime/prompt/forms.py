"""The grammar of a plain-text reply, and the Markdown fence in which models know files and code."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from onbelay.models.model import CANDIDATE_TEMPERATURE, TEXT, Message, Request
from onbelay.runtime.prompt.examples import FewShot
from onbelay.tools.text.display import fence_for, writable


@dataclass(frozen=True)
class Form:
    """How one attempt's reply must go. Attempts that start differently come to it in other ways."""

    max_tokens: int
    """In a small window. A large one allows more."""
    pattern: str | None = None
    grammar: str | None = None
    draft: str = ""
    seed: int = 0
    """With one, the reply is sampled."""
    prompt: FewShot | None = None
    question: str = ""
    """With these, the attempt is asked in a way of its own, in which it can err differently."""

    def request(self, messages: Sequence[Message], fixed: int = 1) -> Request:
        request = Request(messages, TEXT, self.max_tokens, fixed=fixed, draft=self.draft)
        if self.seed:
            request = replace(request, temperature=CANDIDATE_TEMPERATURE, seed=self.seed)
        return replace(request, pattern=self.pattern, grammar=self.grammar)


def fenced(text: str, language: str = "") -> str:
    fence = fence_for(text)
    return f"{fence}{language}\n{text.removesuffix(chr(10))}\n{fence}"


def fenced_form(
    max_tokens: int, language: str, draft: str = "", start: str = "", plan: str = ""
) -> Form:
    """A fence whose text begins with `start`. With `plan`, a line with those words comes first."""
    fence = fence_for(draft)
    first = f"{escape_pattern(plan)}[^\n]+\n\n" if plan else ""
    # A model tends to open with blank lines, which would end up in the file.
    begins = escape_pattern(start) or ("" if draft[:1] in ("\n", "`") else "([^\n`]|`[^`])")
    pattern = f"{first}{fence}{language}\n{begins}{up_to(fence)}"
    return Form(max_tokens, pattern, draft=fenced(draft, language) if draft else "")


def text_in_fence(reply: str) -> str:
    """Of a reply that ends with one."""
    found = re.search(r"(?ms)^(`{3,})[a-z]*\n(.*?)\n?\1\n*\Z", reply)
    return f"{found[2]}\n" if found else ""


def up_to(fence: str) -> str:
    """A pattern for the rest of a fence. One token may end both the fence and its line."""
    inside = "|".join("`" * ticks + "[^`]" for ticks in range(len(fence)))
    return f"({inside})+{fence}\n{{0,2}}"


def escape_pattern(text: str) -> str:
    """For a pattern. The grammar engine does not take all of `re.escape`'s escapes."""
    return re.sub(r"([\\.+*?()|\[\]{}^$])", r"\\\1", text)


def one_of(texts: Iterable[str]) -> str:
    """For a Lark grammar."""
    quoted = (json.dumps(writable(text), ensure_ascii=False) for text in texts)
    return " | ".join(quoted).replace("\x7f", r"\u007f")
