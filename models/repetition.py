"""Telling a model that is stuck in a loop from text that merely repeats."""

from collections.abc import Sequence

LONGEST_PERIOD = 64
LEAST_REPEATS = 3
LEAST_SPAN = 48  # tokens: a rule of dashes or a row of zeros is shorter


def looping_token(tokens: Sequence[int], prompt: Sequence[int]) -> int | None:
    """The token that would carry on a loop at the end of `tokens`, if there is one.

    A repeating stretch that also stands in the prompt is being copied, and is left alone.
    """
    for period in range(1, min(LONGEST_PERIOD, len(tokens) // LEAST_REPEATS) + 1):
        span = max(period * LEAST_REPEATS, LEAST_SPAN)
        tail = tokens[-span:]
        if len(tail) == span and tail[period:] == tail[:-period]:
            copied = _as_text([*tail, tail[-period]]) in _as_text(prompt)
            return None if copied else tail[-period]
    return None


def _as_text(tokens: Sequence[int]) -> str:
    return "".join(map(chr, tokens))
