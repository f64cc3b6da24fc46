"""One run's secrets: found once, in each whole source, and then kept out of all that it shows."""

import re
from collections import defaultdict
from collections.abc import Iterator

from onbelay.tools.secrets import REDACTED, Span, find_secrets, hidden, redact

_SHORTEST_KNOWN = 4
_FEW = 50
_WORD = re.compile(r"\w+")


class Redaction:
    def __init__(self, enabled: bool = True, wanted: bool = False) -> None:
        """With `wanted`, the user's own words have the placeholder, so it may be written."""
        self.enabled, self._wanted = enabled, wanted
        self.has_hidden = False
        self.scanned: set[object] = set()
        """The versions of files that were searched for the sake of code."""
        self._known: set[str] = set()
        self._literal: set[str] = set()
        """The lines of sources that have the placeholder by themselves."""

    @property
    def knows_any(self) -> bool:
        return bool(self._known)

    def learn(self, name: str, text: str) -> list[Span]:
        """Take in the whole text of a file, and give the places of its secrets."""
        if not self.enabled:
            return []
        spans = find_secrets(text, name)
        parts = (line.strip() for start, end in spans for line in text[start:end].split("\n"))
        self._known.update(part for part in parts if len(part) >= _SHORTEST_KNOWN)
        self._literal.update(_marked_lines(text))
        return spans

    def source(self, name: str, text: str) -> str:
        """A file's text as it may be paged, searched or compared."""
        spans = self.learn(name, text)
        self.has_hidden |= bool(spans)
        return hidden(text, spans)

    def mask(self, text: str) -> str:
        """For what code makes of files: a secret that was found is hidden wherever it stands."""
        spans: list[Span] = []
        for start, end in sorted(self._occurrences(text), key=lambda span: (span[0], -span[1])):
            if not spans or start >= spans[-1][1]:
                spans.append((start, end))
        self.has_hidden |= bool(spans)
        return hidden(text, spans)

    def _occurrences(self, text: str) -> Iterator[Span]:
        known = tuple(self._known)
        if len(known) <= _FEW:
            for secret in known:
                for found in re.finditer(rf"{re.escape(secret)}(?!\w)", text):
                    if not text[found.start() - 1 : found.start()].isalnum():
                        yield found.span()
            return
        by_word = defaultdict(list)
        for secret in known:
            if first := _WORD.search(secret):
                by_word[first[0]].append((secret, first.start()))
        for word in _WORD.finditer(text):
            for secret, lead in by_word.get(word[0], ()):
                if (start := word.start() - lead) >= 0 and text.startswith(secret, start):
                    yield start, start + len(secret)

    def writes_placeholder(self, name: str, old: str, new: str) -> bool:
        """Whether a text has a placeholder that stands for something hidden."""
        if not self.enabled or self._wanted or new.count(REDACTED) <= old.count(REDACTED):
            return False
        if _marked_lines(new) <= self._literal:  # it is copied from a file
            return False
        stand_in = "x7Kq9Zr2"
        return self.has_hidden or (
            redact(new.replace(REDACTED, stand_in), name).count(stand_in) < new.count(REDACTED)
        )


def _marked_lines(text: str) -> set[str]:
    if REDACTED not in text:
        return set()
    return {line.strip() for line in text.splitlines() if REDACTED in line}
