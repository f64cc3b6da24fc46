"""A plain-text reply from a server, held to its grammar here, character by character."""

from collections import deque

from llguidance import LLMatcher, LLTokenizer

from onbelay.models.errors import SchemaError

_NARROW = 24  # bytes: more than that may come next only in free text
_MOST_CHOICES = 100
_DELIMITERS = b"\n;:."


class CheckedText:
    def __init__(self, lark: str) -> None:
        self._start = LLMatcher(LLTokenizer("byte"), LLMatcher.grammar_from_lark(lark), log_level=0)
        if self._start.is_error():
            raise SchemaError(f"The grammar is invalid: {self._start.get_error().splitlines()[0]}")
        self.text, self._matcher = "", self._start.deep_copy()
        self.has_strayed = False

    @property
    def is_whole(self) -> bool:
        return self._matcher.is_accepting()

    @property
    def is_finished(self) -> bool:
        return self.is_whole and not _allowed(self._matcher)

    def add(self, text: str) -> bool:
        """Take text up to where it leaves the grammar, and say whether all of it was taken.

        Where the grammar fixes the letter case or the white space, the grammar's is taken.
        """
        self.has_strayed = not all(map(self._add_character, text))
        return not self.has_strayed

    def _add_character(self, character: str) -> bool:
        if self._take(character):
            return True
        if self.is_whole:
            return False
        forced = self._forced()
        gap = forced[: len(forced) - len(forced.lstrip())]
        is_spare_space = character.isspace() and not self.text[-1:].isalnum()
        return any(map(self._take, (character.swapcase(), gap + character))) or is_spare_space

    def add_forced(self) -> None:
        """But for a last space, which a model writes as part of the next word."""
        self._take(self._forced().rstrip(" "))

    def close_free_text(self) -> None:
        """End a line, a statement or a sentence that is open."""
        if len(allowed := _allowed(self._matcher)) <= _NARROW:
            return
        for byte in (byte for byte in _DELIMITERS if byte in allowed):
            if len(_allowed(_after(self._matcher, bytes([byte])))) <= _NARROW:
                self._take(chr(byte))
                return

    def back_to_a_choice(self) -> list[str]:
        """The words that may stand here. Empty if they are too many, as in free text.

        A word that was begun is dropped: its first letters may fit a choice by chance.
        """
        text = self.text
        while text and _is_in_a_word(text[-1]):
            text = text[:-1]
        for kept in (text, self.text):
            matcher = _after(self._start, kept.encode())
            if choices := _words(matcher):
                self.text, self._matcher = kept, matcher
                return choices
        return []

    def _forced(self) -> str:
        return "" if self.is_whole else self._matcher.compute_ff_bytes().decode(errors="ignore")

    def _take(self, text: str) -> bool:
        data = list(text.encode(errors="replace"))
        if self._matcher.is_stopped() or self._matcher.validate_tokens(data) < len(data):
            return False
        self._matcher.consume_tokens(data)
        self.text += text
        return True


def _words(start: LLMatcher) -> list[str]:
    words: list[str] = []
    open_ones = deque([(b"", start)])
    while open_ones and len(words) + len(open_ones) <= _MOST_CHOICES:
        data, matcher = open_ones.popleft()
        word, allowed = data.decode(errors="replace"), _allowed(matcher)
        has_ended = any(map(str.isalnum, word)) and not _is_in_a_word(word[-1])
        is_open = not has_ended and len(allowed) <= _NARROW
        if not (is_open or word):
            return []
        if word and (not is_open or matcher.is_accepting()):
            words.append(word)
        if is_open:
            open_ones += ((data + bytes([b]), _after(matcher, bytes([b]))) for b in allowed)
    return [] if open_ones else words


def _is_in_a_word(character: str) -> bool:
    return character.isalnum() or character in "_\ufffd"


def _allowed(matcher: LLMatcher) -> list[int]:
    if matcher.is_stopped():
        return []
    return [
        byte for byte, bias in enumerate(matcher.deep_copy().compute_logit_bias()[:255]) if bias
    ]


def _after(matcher: LLMatcher, data: bytes) -> LLMatcher:
    copy = matcher.deep_copy()
    copy.consume_tokens(list(data))
    return copy
