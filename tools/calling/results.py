"""The one pipeline between every tool and the model: check, clean, filter, then fit the budget."""

import hashlib
import itertools
import json
import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from onbelay.tools.access.redaction import Redaction
from onbelay.tools.access.secrets import redact_value
from onbelay.tools.calling.budget import Budget, Page
from onbelay.tools.calling.calls import Ambiguous, Failure, Outcome, Success
from onbelay.tools.calling.policy import Policy, map_strings
from onbelay.tools.errors import ToolError
from onbelay.tools.text.display import writable
from onbelay.tools.text.key_sentences import find_standouts

_LAST_LINES = 3
_MANY_ITEMS = 10_000


@dataclass(frozen=True)
class Digested:
    """A result whose tool knows what to say of it if it is too long to show."""

    text: str
    digest: str


class Store:
    """A run's whole results, numbered from 1, outside the prompt."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._last = folder, 0

    def keep(self, text: str) -> int:
        self._folder.mkdir(parents=True, exist_ok=True)
        for number in itertools.count((self._last or len(os.listdir(self._folder))) + 1):  # noqa: PTH208
            with suppress(FileExistsError), (self._folder / f"{number}.txt").open("xb") as file:
                file.write(text.encode())
                break
        self._last = number
        return number

    def fetch(self, number: int) -> str:
        try:
            return (self._folder / f"{number}.txt").read_bytes().decode()
        except OSError:
            hint = "Use the id shown where the result was cut."
            raise ToolError("not_found", f"There is no stored result {number}.", hint) from None


class ResultPipeline:
    def __init__(self, policy: Policy, redaction: Redaction, budget: Budget, store: Store) -> None:
        self._policy, self._redaction, self._budget, self._store = policy, redaction, budget, store

    def success(
        self, value: Any, exposed: Collection[str] | None, budget: Budget
    ) -> tuple[Outcome, bool]:
        """What the model gets for a plain value, and whether that is all of it, unaltered.

        `exposed` are the files whose secrets it may hold. With None, they are hidden already.
        """
        page = value if isinstance(value, Page) else None
        digest = value.digest if isinstance(value, Digested) else ""
        raw = value.text if isinstance(value, Page | Digested) else value
        content = self._clean(raw, exposed)
        text = as_text(content)
        # A page was cut to size by an estimate, so it gets some slack.
        if not (self._budget.scaled(1.5) if page else budget).fits(text):
            return self._shorten(content, self._clean(digest, exposed), budget), False
        unaltered = content == raw
        if page and page.total > 1:
            more = f" Next: page={page.number + 1}" if page.number < page.total else ""
            content = f"{text.rstrip()}\n[Page {page.number} of {page.total}.{more}]"
        complete = page is None or page.total == 1
        return Outcome(result=Success(content=content), complete=complete), unaltered

    def failure(
        self, error: ToolError, exposed: Collection[str] = (), budget: Budget | None = None
    ) -> Outcome:
        message, budget = self._clean(writable(error.message), exposed), budget or self._budget
        if not budget.fits(message):
            message = budget.head(message) + " [The message is cut here.]"
        failure = Failure(error_code=writable(str(error.code)), message=message)
        doubt = error.doubt if isinstance(error, Ambiguous) else None
        return Outcome(result=failure, mendable=error.mendable, doubt=doubt)

    def _clean(self, value: Any, exposed: Collection[str] | None) -> Any:
        redaction = self._redaction
        if redaction.enabled and exposed is not None:
            redacted = redact_value(value)
            redaction.has_hidden |= redacted != value
            value = (
                map_strings(redacted, redaction.masker(exposed))
                if redaction.knows_any
                else redacted
            )
        for change in self._policy.result_filters:
            value = map_strings(value, change)
        return value

    def _shorten(self, content: Any, digest: str, budget: Budget) -> Outcome:
        text = _format_as_lines(content)
        number = self._store.keep(text)
        digest = budget.scaled(0.75).head(digest)
        digest = digest or quote_standouts(text, budget.scaled(0.3).head(text), budget)
        room = Budget(max(budget.tokens - budget.count(digest) - 50, 1), budget.count)
        share = 0.3 if digest else 1
        if not digest and (end := _take_last_lines(text, room.scaled(0.25))):
            digest, share = f"[It ends with:]\n{end}", 0.7
        head = room.scaled(share).head(text).rstrip()
        lines = text.count("\n") + 1
        note = (
            f"[Cut: {lines} lines in all. For the rest call read_result with id={number}, and a "
            "page or words to find.]"
        )
        shown = "\n".join(filter(None, [head, note, digest]))
        mark = hashlib.sha256(text.encode()).hexdigest()[:16]
        return Outcome(
            result=Success(content=shown), complete=False, stored_as=number, fingerprint=mark
        )


def _take_last_lines(text: str, budget: Budget) -> str:
    """Output ends with its totals, its error or its newest entries."""
    lines = text.rstrip().rsplit("\n", _LAST_LINES)[1:]
    endings = ("\n".join(lines[start:]) for start in range(len(lines)))
    return next(filter(budget.fits, endings), "")


def quote_standouts(text: str, start: str, budget: Budget) -> str:
    """What stands out in a long text, past the start that is shown."""
    found = " … ".join(part for part in find_standouts(text) if part not in start)
    return f"[Further on: {found}]" if found and budget.scaled(0.4).fits(found) else ""


def as_text(content: Any) -> str:
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


def _format_as_lines(content: Any) -> str:
    """JSON with one item to a line, so that it can be paged and searched."""
    if isinstance(content, list):
        quickly = (item if isinstance(item, str) else to_json(item).decode() for item in content)
        return "\n".join(quickly if len(content) > _MANY_ITEMS else map(as_text, content))
    if isinstance(content, dict):
        return "\n".join(f"{key}: {_format_as_lines(value)}" for key, value in content.items())
    return as_text(content)
