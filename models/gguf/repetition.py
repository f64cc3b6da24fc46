"""Text that repeats: a loop to break, or a copy whose next tokens can be guessed."""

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


def copied_on(tokens: Sequence[int], unread: int, written: int) -> list[int]:
    """What followed the last few tokens where they stood before. Paths and figures are copies.

    On a CPU, a pass of four tokens costs as much as two of one, and one of eight as much as four.
    So a guess fills a batch up to fours, and needs a match long enough to repay that. It must lie
    in the `written` last tokens: the prompt's end matches that of every example, and says nothing.
    """
    text = _as_text(tokens)
    for matched, least in ((8, 7), (3, 3), (1, 0)):
        if matched <= written and (found := text.rfind(text[-matched:], 0, -1)) >= 0:
            least = least if unread == 1 else min(least, 1)
            count = least + -(unread + least) % 4 if least or unread > 1 else 0
            return list(tokens[found + matched :][:count])
    return []


def drafted_on(draft: Sequence[int], reply: Sequence[int]) -> list[int]:
    """What follows the reply's end in a text that it is expected to copy."""
    text, written = _as_text(draft), _as_text(reply)
    for matched, count in ((32, 31), (16, 15), (4, 7), (2, 3)):
        if len(written) >= matched and (found := text.find(written[-matched:])) >= 0:
            return list(draft[found + matched :][:count])
    return []


def _as_text(tokens: Sequence[int]) -> str:
    return "".join(map(chr, tokens))
