"""A JSON reply in the making: its tokens, its place in the grammar, and how to close it."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import numpy as np
from llguidance import LLMatcher, LLTokenizer
from numpy.typing import NDArray

from onbelay.models.call_format import MARK
from onbelay.models.errors import ModelError

_QUOTE, _BACKSLASH = b'"\\'
# Tried when nothing can be closed: what leads to the shortest values comes first.
_FILLERS = bytes(dict.fromkeys(b'0"f[' + bytes(range(32, 256))))
_LONGEST_CLOSING = 2_000
_BIAS = np.array([-np.inf, 0], np.float32)


class Reply:
    def __init__(self, matcher: LLMatcher, tokenizer: LLTokenizer) -> None:
        self._matcher, self._tokenizer = matcher, tokenizer
        self.tokens: list[int] = []
        self.data = bytearray()
        self.string_start: int | None = None
        """Inside a string, the index of the token that opened it."""
        self.inner_quotes = 0
        self.after_backslash = False
        self._bias: NDArray[np.float32] | None = None

    @property
    def finished(self) -> bool:
        return self._matcher.is_stopped()

    @property
    def may_end(self) -> bool:
        return self._matcher.is_accepting()

    @property
    def text(self) -> str:
        return self.data.decode(errors="ignore")

    @property
    def marked_text(self) -> str:
        """With its markers, each after a `MARK`."""
        runs = groupby(self.tokens, self._tokenizer.is_special_token)
        return "".join(
            "".join(MARK + self._spell_out([token]) for token in run)
            if are_markers
            else self._spell_out([*run])
            for are_markers, run in runs
        )

    def _spell_out(self, tokens: list[int]) -> str:
        return self._tokenizer.decode_bytes(tokens).decode(errors="ignore")

    def allowed(self) -> NDArray[np.bool_]:
        mask: NDArray[np.bool_] = (
            np.frombuffer(self._matcher.compute_logit_bias(), dtype=np.uint8) != 0
        )
        self._check()
        # A model that would rather write a number takes the space alone. The string then has to
        # open with a token such as `":`, whose rest ends up in the value.
        if self._matcher.compute_ff_bytes() == b' "' and len(self.spell(b' "')) == 1:
            mask[self.spell(b" ")] = False
        return mask

    def bias(self) -> NDArray[np.float32]:
        """To add to the scores: 0 for each token that may come next, and -inf for the others."""
        if self._bias is None:
            self._bias = _BIAS.take(self.allowed())
        return self._bias

    def bytes_of(self, token: int) -> bytes:
        special = self._tokenizer.is_special_token(token)
        return b"" if special else self._tokenizer.decode_bytes([token])

    def spell(self, data: bytes) -> list[int]:
        """Tokens for these bytes if the grammar takes them all now, or else none."""
        tokens = self._tokenizer.tokenize_bytes(data)
        if b"".join(map(self.bytes_of, tokens)) != data:
            return []
        return tokens if self._matcher.validate_tokens(tokens) == len(tokens) else []

    def add(self, tokens: Sequence[int]) -> None:
        self._bias = None if tokens else self._bias
        self._matcher.consume_tokens(list(tokens))
        self._check()
        for token in tokens:
            data = self.bytes_of(token)
            for byte in data:
                self._scan(byte)
            self.data += data
            self.tokens.append(token)

    def add_forced(self) -> int:
        """Add the tokens about which the grammar leaves no choice, and say how many."""
        before = len(self.tokens)
        if not self.finished:
            self.add(self._matcher.compute_ff_tokens())
        # llguidance holds back a last token that might merge with what follows it. At the very
        # end nothing follows, and asking the model would waste a pass.
        if not self.finished and (rest := self.spell(self._matcher.compute_ff_bytes())):
            trial = self._matcher.deep_copy()
            if trial.consume_tokens(rest) and trial.is_stopped():
                self.add(rest)
        return len(self.tokens) - before

    def close(self) -> bool:
        """Complete the value in few bytes, without the model. False if no way was found."""
        singles = {
            data[0]: token
            for token in range(self._tokenizer.vocab_size)
            if len(data := self.bytes_of(token)) == 1
        }
        used: Counter[int] = Counter()
        for _ in range(_LONGEST_CLOSING):
            self.add_forced()
            if self._matcher.is_accepting():
                return True
            allowed = self.allowed()
            possible = [byte for byte in _FILLERS if byte in singles and allowed[singles[byte]]]
            closers = b"}],n" if self.string_start is None else b'"'
            if not possible:  # the grammar insists on one longer token
                self.add([int(allowed.argmax())])
            elif ways_out := [byte for byte in closers if byte in possible]:
                self.add([singles[ways_out[0]]])
            else:
                # Taking turns gets out of `[a-z]+@`, where one letter could go on for ever.
                byte = min(possible, key=used.__getitem__)
                used[byte] += 1
                self.add([singles[byte]])
        return False

    def _scan(self, byte: int) -> None:
        if self.after_backslash:
            self.after_backslash = False
            self.inner_quotes += byte == _QUOTE
        elif byte == _BACKSLASH:
            self.after_backslash = True
        elif byte == _QUOTE:
            self.string_start = len(self.tokens) if self.string_start is None else None
            self.inner_quotes = 0

    def _check(self) -> None:
        if self._matcher.is_error():
            cause = self._matcher.get_error().splitlines()[0]
            raise ModelError(f"The grammar could not go on: {cause}. Simplify the schema.")
