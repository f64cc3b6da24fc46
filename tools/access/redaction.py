"""The secrets that a run has found in files, so that it can hide them in all that it shows."""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from os.path import commonprefix
from urllib.parse import quote, quote_plus

from onbelay.tools.access.secrets import (
    REDACTED,
    Span,
    find_secrets,
    hide_spans,
    lower_case,
    redact,
)
from onbelay.tools.errors import ToolError

_SHORTEST_KNOWN = 4
_TELLING_START = 20
"""So much of a secret gives it away, also where a display cuts off the rest."""
_FEW = 50
_WORD_START = 16
_WORD = re.compile(r"\w+")
_ENCODED = re.compile(r"(?:[\w+/-]{60,76}\r?\n)+[\w+/-]*=*|[\w+/-]{8,}=*", re.ASCII)


class Redaction:
    def __init__(self, enabled: bool = True, wanted: bool = False) -> None:
        """With `wanted`, the user's own words have the placeholder, so it may be written."""
        self.enabled, self._wanted = enabled, wanted
        self.has_hidden = False
        self.scanned: set[object] = set()
        """The versions of files that were searched for the sake of code."""
        self._known: set[str] = set()
        self._ordinary: defaultdict[str, set[str]] = defaultdict(set)
        """By file, the secrets that are plain words or numbers. Elsewhere they are just that."""
        self._literal: set[str] = set()
        """The lines of sources that have the placeholder by themselves."""

    @property
    def knows_any(self) -> bool:
        return bool(self._known or self._ordinary)

    def learn(self, name: str, text: str) -> list[Span]:
        """Take in the whole text of a file, and give the places of its secrets."""
        if not self.enabled:
            return []
        spans = find_secrets(text, name)
        parts = (line.strip() for start, end in spans for line in text[start:end].split("\n"))
        for part in (part for part in parts if len(part) >= _SHORTEST_KNOWN):
            is_ordinary = len(part) < _TELLING_START and (part.isalpha() or part.isdigit())
            (self._ordinary[name] if is_ordinary else self._known).add(part)
        self._literal.update(_find_placeholder_lines(text))
        return spans

    def source(self, name: str, text: str) -> str:
        """A file's text as it may be paged, searched or compared."""
        spans = self.learn(name, text)
        self.has_hidden |= bool(spans)
        return hide_spans(text, spans)

    def masker(self, sources: Iterable[str]) -> Callable[[str], str]:
        """For what code has made of these files. It hides their secrets wherever they stand.

        Another case, escapes, base64 and hex do not disguise one.
        """
        secrets = self._known.union(*(self._ordinary.get(name, ()) for name in sources))
        find = _Finder({lower_case(form) for secret in secrets for form in _spell(secret)})

        def mask(text: str) -> str:
            found = [*find.spans(lower_case(text))] if secrets else []
            runs = set(_ENCODED.findall(text)) if secrets else ()
            decoded = {run: lower_case(_decode_base64_and_hex(run)) for run in runs}
            if any(find.spans("\n".join(decoded.values()))):
                telling = {run for run in runs if any(find.spans(decoded[run]))}
                found += (run.span() for run in _ENCODED.finditer(text) if run[0] in telling)
            spans: list[Span] = []
            for start, end in sorted(found, key=lambda span: (span[0], -span[1])):
                if not spans or start >= spans[-1][1]:
                    spans.append((start, end))
            self.has_hidden |= bool(spans)
            return hide_spans(text, spans)

        return mask

    def writes_placeholder(self, name: str, old: str, new: str) -> bool:
        """Whether a text has a placeholder that stands for something hidden."""
        if not self.enabled or self._wanted or new.count(REDACTED) <= old.count(REDACTED):
            return False
        if _find_placeholder_lines(new) <= self._literal:  # it is copied from a file
            return False
        stand_in = "x7Kq9Zr2"
        return self.has_hidden or (
            redact(new.replace(REDACTED, stand_in), name).count(stand_in) < new.count(REDACTED)
        )

    def check_placeholder(self, name: str, old: str, new: str) -> None:
        if self.writes_placeholder(name, old, new):
            why = f"{REDACTED} stands for a hidden secret, so {name} was not written."
            raise ToolError("would_lose_content", why, "Leave that value out, or edit around it.")


class _Finder:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._by_start: defaultdict[str, list[str]] = defaultdict(list)
        for secret in secrets:
            self._by_start[secret[:_TELLING_START]].append(secret)
        self._by_word: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
        for start in self._by_start:
            if word := _WORD.search(start):
                self._by_word[word[0][:_WORD_START]].append((start, word.start()))

    def spans(self, text: str) -> Iterator[Span]:
        for start, place in self._find_starts(text):
            pairs = (
                [secret, text[place : place + len(secret)]] for secret in self._by_start[start]
            )
            shown = map(commonprefix, pairs)
            end = place + max(map(len, shown))
            whole_word = not (text[place - 1 : place].isalnum() or _WORD.match(text, end))
            if whole_word or len(start) == _TELLING_START:
                yield place, end

    def _find_starts(self, text: str) -> Iterator[tuple[str, int]]:
        if len(self._by_start) <= _FEW:
            for start in (start for start in self._by_start if start in text):
                yield from ((start, at.start()) for at in re.finditer(re.escape(start), text))
            return
        for word in _WORD.finditer(text):
            for start, lead in self._by_word.get(word[0][:_WORD_START], ()):
                if (place := word.start() - lead) >= 0 and text.startswith(start, place):
                    yield start, place


def _spell(secret: str) -> set[str]:
    if secret.isascii() and secret.isalnum():
        return {secret}
    data = secret.encode(errors="replace")
    escaped = (json.dumps(secret)[1:-1], repr(secret)[1:-1], repr(data)[2:-1])
    return {secret, *escaped, quote(data), quote_plus(data)}


def _decode_base64_and_hex(run: str) -> str:
    """What it says as base64, and as hex."""
    letters = "".join(run.split()).rstrip("=")
    parts = [base64.urlsafe_b64decode(f"{letters}A==" if len(letters) % 4 == 1 else f"{letters}==")]
    with suppress(ValueError):
        parts.append(bytes.fromhex(letters))
    return b"\n".join(parts).decode(errors="replace")


def _find_placeholder_lines(text: str) -> set[str]:
    if REDACTED not in text:
        return set()
    return {line.strip() for line in text.splitlines() if REDACTED in line}
